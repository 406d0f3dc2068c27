// Writes a model again with each chain as a local function. Nodes, weights and metadata keep their bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chain_bodies.hpp"
#include "self_contained.hpp"

namespace zant::inline ZANT_TARGET::detail {

class OnnxExport {
public:
    /// `model` is one that `read_onnx` accepts, and `folder` has its external data.
    ZANT_COLD static std::string write(std::string_view model, const std::filesystem::path& folder,
                                       std::span<const ListedChain> chains, const Limits& limits) {
        const std::string whole = SelfContained::copy_of(model, folder, limits);
        return OnnxExport{whole, chains, limits}.model_message();
    }

private:
    static constexpr std::string_view domain = "zant";
    /// The versions of the format that brought constant initializers, and local functions.
    static constexpr std::int64_t ir_with_constants = 4;
    static constexpr std::int64_t ir_with_functions = 8;

    ZANT_COLD OnnxExport(std::string_view model, std::span<const ListedChain> chains, const Limits& limits)
        : model_{model},
          ir_version_{integer_field(model, proto::Model::ir_version)},
          chains_{chains},
          graph_{model, limits},
          bodies_{ChainBodies::find(graph_, chains)} {
        for (WireField function{model}; function.next(proto::Model::functions);)
            taken_names_.emplace(bytes_field(function.bytes(), proto::Function::name));
        for (const StoredNode& node : graph_.nodes())
            taken_names_.emplace(bytes_field(node.message, proto::Node::name));
    }

    ZANT_COLD std::string model_message() {
        std::string result;
        append_integer(result, proto::Model::ir_version, std::max(ir_version_, ir_with_functions));
        result += edited(model_, [](const WireField& field, std::string& /*copy*/) {
            return field.tag() == proto::Model::ir_version || field.tag() == proto::Model::graph;
        });
        append_bytes(result, proto::Model::graph, graph_message());
        if (!functions_.empty() && !read_opsets(model_, proto::Model::opset_import).contains(std::string{domain})) {
            std::string opset;
            append_bytes(opset, proto::Opset::domain, domain);
            append_integer(opset, proto::Opset::version, 1);
            append_bytes(result, proto::Model::opset_import, opset);
        }
        for (const std::string& function : functions_) append_bytes(result, proto::Model::functions, function);
        return result;
    }

    ZANT_COLD std::string graph_message() {
        const std::vector<char> needed = needed_nodes();
        std::string result;
        for (Index i = 0; i < std::ssize(needed); ++i) {
            if (needed[i] == 0) continue;
            append_bytes(result, proto::Graph::node,
                         bodies_[i].nodes.empty() ? std::string{graph_.nodes()[i].message} : add_function(bodies_[i]));
        }
        const std::string_view graph = bytes_field(model_, proto::Model::graph);
        // Old files have to list their weights as inputs. In a newer one that would make them variables.
        std::set<std::string_view> constants;
        for (WireField field{graph}; ir_version_ < ir_with_constants && field.next(proto::Graph::initializer);)
            constants.insert(bytes_field(field.bytes(), proto::Tensor::name));
        return result + edited(graph, [&](const WireField& field, std::string& /*copy*/) {
                   if (field.tag() != proto::Graph::input && field.tag() != proto::Graph::value_info)
                       return field.tag() == proto::Graph::node;
                   const std::string name{bytes_field(field.bytes(), proto::ValueInfo::name)};
                   if (field.tag() == proto::Graph::input) return constants.contains(name);
                   return graph_.producer(name) >= 0 && needed[graph_.producer(name)] == 0;
               });
    }

    /// The nodes and calls that the outputs need. A node that only bodies read is not among them.
    [[nodiscard]] ZANT_COLD std::vector<char> needed_nodes() const {
        std::vector<char> needed(graph_.nodes().size());
        const auto need = [&](const std::vector<std::string>& names) {
            for (const std::string& name : names) {
                if (const Index node = graph_.producer(name); node >= 0) needed[node] = 1;
            }
        };
        need(graph_.outputs());
        for (Index i = std::ssize(needed) - 1; i >= 0; --i) {
            if (needed[i] != 0) need(bodies_[i].nodes.empty() ? graph_.nodes()[i].inputs : inputs_of(bodies_[i]));
        }
        return needed;
    }

    [[nodiscard]] ZANT_COLD std::vector<std::string> inputs_of(const ChainBody& body) const {
        std::vector<std::string> inputs;
        std::set<std::string_view> seen;
        for (const Index node : body.nodes) {
            for (const std::string& name : graph_.nodes()[node].inputs) {
                if (!std::binary_search(body.nodes.begin(), body.nodes.end(), graph_.producer(name)) &&
                    seen.insert(name).second) {
                    inputs.push_back(name);
                }
            }
        }
        return inputs;
    }

    /// "Conv_Sigmoid_Mul_3" for step 3.
    ZANT_COLD std::string name_of(const ChainBody& body) {
        constexpr std::size_t most_operators = 8;
        std::string name;
        for (std::size_t i = 0; i < std::min(body.nodes.size(), most_operators); ++i)
            name += text(graph_.nodes()[body.nodes[i]].op_type, "_");
        name += text(body.nodes.size() > most_operators ? "etc_" : "", body.chain);
        while (!taken_names_.insert(name).second) name += '_';
        return name;
    }

    /// Returns the NodeProto of its call. The parameters are named as the arguments are, so no node changes.
    ZANT_COLD std::string add_function(const ChainBody& body) {
        std::string function;
        std::string call;
        const auto add_to_both = [&](std::uint32_t function_tag, std::uint32_t call_tag, std::string_view value) {
            append_bytes(function, function_tag, value);
            append_bytes(call, call_tag, value);
        };
        for (const std::string& input : inputs_of(body)) add_to_both(proto::Function::input, proto::Node::input, input);
        for (const std::string& output : graph_.nodes()[body.nodes.back()].outputs)
            add_to_both(proto::Function::output, proto::Node::output, output);
        const std::string name = name_of(body);
        add_to_both(proto::Function::name, proto::Node::op_type, name);
        add_to_both(proto::Function::domain, proto::Node::domain, domain);
        append_bytes(call, proto::Node::name, name);
        append_bytes(function, proto::Function::doc_string, chains_[body.chain].kernel);
        for (const Index node : body.nodes) append_bytes(function, proto::Function::node, graph_.nodes()[node].message);
        for (WireField opset{model_}; opset.next(proto::Model::opset_import);)
            append_bytes(function, proto::Function::opset_import, opset.bytes());
        functions_.push_back(std::move(function));
        return call;
    }

    std::string_view model_;
    std::int64_t ir_version_;
    std::span<const ListedChain> chains_;
    StoredGraph graph_;
    std::vector<ChainBody> bodies_;
    std::set<std::string> taken_names_;
    std::vector<std::string> functions_;
};

}  // namespace zant::inline ZANT_TARGET::detail
