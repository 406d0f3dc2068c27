// A model's local functions and opsets, and what names and attributes mean inside one call.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "../graph/limits.hpp"
#include "onnx_schema.hpp"
#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Positions or versions by name. All tables of the reader use this one type, so that the map is compiled only once.
using IndexByName = std::unordered_map<std::string, Index>;

inline std::string_view normal_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// The opset versions that a model or a function imports, by domain.
ZANT_COLD inline IndexByName read_opsets(std::string_view message, std::uint32_t tag) {
    IndexByName opsets;
    for (WireField opset{message}; opset.next(tag);) {
        const std::string domain{normal_domain(bytes_field(opset.bytes(), proto::Opset::domain))};
        opsets[domain] = static_cast<Index>(integer_field(opset.bytes(), proto::Opset::version));
    }
    return opsets;
}

[[noreturn]] ZANT_COLD inline void fail_nesting(const Limits& limits) {
    fail("subgraphs and calls of functions nest deeper than Limits::nesting, ", limits.nesting);
}

struct LocalFunction {
    static constexpr Index uncounted = -1;
    static constexpr Index being_counted = -2;

    std::string_view message;
    std::string_view name;
    IndexByName opsets;
    Index node_count = uncounted;
};

class LocalFunctions {
public:
    ZANT_COLD LocalFunctions(std::string_view model, const Limits& limits) : limits_{limits} {
        for (WireField field{model}; field.next(proto::Model::functions);) {
            const std::string_view message = field.bytes();
            const std::string_view name = bytes_field(message, proto::Function::name);
            const std::string identity = key(bytes_field(message, proto::Function::domain), name,
                                             bytes_field(message, proto::Function::overload));
            if (!positions_.try_emplace(identity, std::ssize(functions_)).second) {
                fail("the function ", in_quotes(name), " is defined twice");
            }
            functions_.push_back({message, name, read_opsets(message, proto::Function::opset_import)});
        }
        if (!functions_.empty()) choose_marker(model);
    }

    /// The function that a NodeProto calls, or null.
    ZANT_COLD LocalFunction* callee(std::string_view node) {
        if (functions_.empty()) return nullptr;
        const auto entry =
            positions_.find(key(bytes_field(node, proto::Node::domain), bytes_field(node, proto::Node::op_type),
                                bytes_field(node, proto::Node::overload)));
        return entry == positions_.end() ? nullptr : &functions_[entry->second];
    }

    /// How many nodes a call becomes, subgraphs aside. A few functions that each call the next twice make billions,
    /// so they are counted before any is made. Past the limit, the count is not exact.
    ZANT_COLD Index inlined_nodes(LocalFunction& function, Index depth) {
        if (function.node_count >= 0) return function.node_count;
        if (function.node_count == LocalFunction::being_counted)
            fail("the function ", in_quotes(function.name), " calls itself");
        if (depth > limits_.nesting) fail_nesting(limits_);
        function.node_count = LocalFunction::being_counted;
        Index count = 0;
        for (WireField node{function.message}; count <= limits_.nodes && node.next(proto::Function::node);) {
            LocalFunction* const inner = callee(node.bytes());
            // Even an empty function takes time to inline.
            const Index more = inner != nullptr ? greater(1, inlined_nodes(*inner, depth + 1)) : 1;
            count += lesser(more, PTRDIFF_MAX - count);
        }
        return function.node_count = count;
    }

    /// A suffix for the tensor names inside the next call, which no other name in the file has.
    ZANT_COLD std::string fresh_suffix() { return text(marker_, ++calls_); }

private:
    ZANT_COLD static std::string key(std::string_view domain, std::string_view name, std::string_view overload) {
        return text(normal_domain(domain).size(), ":", normal_domain(domain), name.size(), ":", name, overload);
    }

    /// Lengthens the marker until it occurs nowhere in the file.
    ZANT_COLD void choose_marker(std::string_view model) {
        for (std::size_t at = model.find(marker_); at != std::string_view::npos; at = model.find(marker_, at)) {
            const std::size_t end = model.find_first_not_of('_', at + marker_.size());
            marker_.resize((end == std::string_view::npos ? model.size() : end) - at + 1, '_');
        }
    }

    Limits limits_;
    std::vector<LocalFunction> functions_;
    IndexByName positions_;
    std::string marker_ = "@call_";
    Index calls_ = 0;
};

/// Where nodes are being read: in the model's own graph, or in one call of a function.
class CallScope {
public:
    /// An AttributeProto, and the scope that gives the names in its subgraph their meaning.
    struct Argument {
        std::string_view message;
        const CallScope* scope = nullptr;
    };

    /// Null outside functions.
    const LocalFunction* function = nullptr;
    std::string node_prefix;
    std::string tensor_suffix;

    /// Makes the function's name `formal` stand for the caller's `actual`. Returns false if it is bound already.
    ZANT_COLD bool bind_tensor(std::string_view formal, const std::string& actual) {
        actuals_.push_back(actual);
        return tensors_.try_emplace(std::string{formal}, std::ssize(actuals_) - 1).second;
    }

    /// The scope of a subgraph, which must not outlive this one.
    [[nodiscard]] ZANT_COLD CallScope nested() const {
        CallScope scope;
        scope.function = function;
        scope.node_prefix = node_prefix;
        scope.tensor_suffix = tensor_suffix;
        scope.enclosing_ = this;
        return scope;
    }

    /// A subgraph's own input or initializer hides the function's parameter of the same name.
    ZANT_COLD void hide_tensor(std::string_view formal) {
        if (function != nullptr) bind_tensor(formal, text(formal, tensor_suffix));
    }

    ZANT_COLD void bind_attribute(std::string_view name, const Argument& argument) {
        attributes_[std::string{name}] = std::ssize(arguments_);
        arguments_.push_back(argument);
    }

    /// What a tensor is called once functions are inlined.
    [[nodiscard]] ZANT_COLD std::string tensor_name(std::string_view name) const {
        std::string result{name};
        if (function == nullptr || name.empty()) return result;
        const auto entry = tensors_.find(result);
        if (entry != tensors_.end()) return actuals_[entry->second];
        return enclosing_ != nullptr ? enclosing_->tensor_name(name) : result + tensor_suffix;
    }

    /// Follows an AttributeProto's reference, if it has one. The scope is null if the call leaves the attribute out.
    [[nodiscard]] ZANT_COLD Argument argument(std::string_view attribute) const {
        const std::string_view reference = bytes_field(attribute, proto::Attribute::ref_attr_name);
        if (reference.empty()) return {attribute, this};
        if (function == nullptr) fail("an attribute outside any function refers to ", in_quotes(reference));
        if (enclosing_ != nullptr) return enclosing_->argument(attribute);
        const auto entry = attributes_.find(std::string{reference});
        return entry == attributes_.end() ? Argument{} : arguments_[entry->second];
    }

private:
    const CallScope* enclosing_ = nullptr;
    IndexByName tensors_;
    std::vector<std::string> actuals_;
    IndexByName attributes_;
    std::vector<Argument> arguments_;
};

}  // namespace zant::inline ZANT_TARGET::detail
