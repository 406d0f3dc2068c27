// One ONNX node, as the function that translates its operator sees it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "doubles.hpp"
#include "sequences.hpp"
#include "source.hpp"
#include "specialization.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What a node's translation may ask of the graph around it.
class Scope {
public:
    /// The elements of a value that the plan depends on, such as the target shape of a Reshape. If only a run can give
    /// them, this does not return: the node is deferred to a later plan.
    virtual Tensor require_known(ValueId id) = 0;
    /// The same for one int64 that the node itself has just computed. A node may ask for one.
    virtual Index require_count(ValueId id) = 0;
    /// Leaves the node's results to runs of a subgraph between this plan and the next. It does not return.
    virtual void call(SubgraphCall made, const SourceGraph& graph, const ValueIds& operands) = 0;
    virtual Sequences& sequences() = 0;
    /// Declines a subgraph that has an operator or a tensor which zant lacks.
    virtual void check(const SourceGraph& graph) const = 0;
    /// Translates a subgraph without inputs in place, and returns its outputs.
    virtual ValueIds inline_graph(const SourceGraph& graph) = 0;

    Scope() = default;
    Scope(const Scope&) = delete;
    Scope(Scope&&) = delete;
    Scope& operator=(const Scope&) = delete;
    Scope& operator=(Scope&&) = delete;
    virtual ~Scope() = default;
};

class Import {
public:
    Import(Builder& target, Scope& surroundings, const SourceNode& source, ValueIds inputs)
        : builder{target},
          scope{surroundings},
          node{source},
          inputs_{std::move(inputs)},
          outputs_(source.outputs.size(), no_value) {}

    Builder& builder;
    Scope& scope;
    const SourceNode& node;

    // NOLINTNEXTLINE(google-explicit-constructor): lets a translation write reshape(in, x, shape).
    operator Builder&() const { return builder; }

    /// The same node on other inputs.
    [[nodiscard]] ZANT_NOINLINE Import with_input(Index position, ValueId id) const {
        Import copy = *this;
        copy.inputs_.resize(greater(std::ssize(inputs_), position + 1), no_value);
        copy.inputs_[position] = id;
        return copy;
    }

    void replace_input(Index position, ValueId id) { inputs_[position] = id; }

    [[nodiscard]] Graph& graph() const { return builder.graph(); }
    [[nodiscard]] std::int64_t opset() const { return node.opset; }
    [[nodiscard]] const ValueIds& inputs() const { return inputs_; }
    [[nodiscard]] const ValueIds& outputs() const { return outputs_; }
    [[nodiscard]] ValueIds take_outputs() { return std::move(outputs_); }
    [[nodiscard]] bool has_input(Index position) const {
        return position < std::ssize(inputs_) && inputs_[position] != no_value;
    }

    [[nodiscard]] ZANT_NOINLINE ValueId input(Index position) const {
        if (!has_input(position)) fail("input ", position, " is missing");
        return inputs_[position];
    }

    /// Converts between float32 and float64, so an operator that asks for float32 runs on a narrowed float64 input.
    [[nodiscard]] ZANT_NOINLINE ValueId input(Index position, ElementType wanted) const {
        if (type(position) != wanted && is_real(type(position)) && is_real(wanted))
            inputs_[position] = double_map(builder, DoubleFunction::none, inputs_[position], wanted);
        if (type(position) != wanted) fail("input ", position, " is ", type(position), ", but must be ", wanted);
        return inputs_[position];
    }

    /// An optional input, or `no_value`.
    [[nodiscard]] ValueId optional_input(Index position, ElementType wanted = ElementType::float32) const {
        return has_input(position) ? input(position, wanted) : no_value;
    }

    [[nodiscard]] ValueId float_input(Index position) const { return input(position, ElementType::float32); }
    [[nodiscard]] Shape shape(Index position) const { return builder.shape(input(position)); }
    [[nodiscard]] ElementType type(Index position) const { return builder.type(input(position)); }

    [[nodiscard]] bool wants_output(Index position) const {
        return position < std::ssize(outputs_) && !node.outputs[position].empty();
    }

    void output(ValueId id, Index position = 0) {
        if (wants_output(position)) outputs_[position] = id;
    }

    /// The elements of an integer input that the plan depends on; see `Scope::require_known`.
    [[nodiscard]] ZANT_NOINLINE SmallVector<std::int64_t> known_integers(Index position) const {
        if (type(position) != ElementType::int64 && type(position) != ElementType::int32) {
            fail("input ", position, " is ", type(position), ", but must be int64 or int32");
        }
        const Tensor tensor = scope.require_known(input(position));
        if (tensor.type() == ElementType::int64)
            return {tensor.values<std::int64_t>().begin(), tensor.values<std::int64_t>().end()};
        return {tensor.values<std::int32_t>().begin(), tensor.values<std::int32_t>().end()};
    }

    [[nodiscard]] ZANT_NOINLINE const SourceAttribute* find(std::string_view name) const {
        for (const SourceAttribute& attribute : node.attributes) {
            if (attribute.name == name) return &attribute;
        }
        return nullptr;
    }

    [[nodiscard]] ZANT_NOINLINE const SourceAttribute& attribute(std::string_view name) const {
        const SourceAttribute* found = find(name);
        if (found == nullptr) fail("the attribute ", name, " is missing");
        return *found;
    }

    [[nodiscard]] ZANT_NOINLINE std::int64_t integer(std::string_view name) const {
        if (attribute(name).ints.size() != 1) fail("the attribute ", name, " must be one integer");
        return attribute(name).ints[0];
    }

    [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback) const {
        return find(name) != nullptr ? integer(name) : fallback;
    }
    [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const {
        return integer(name, fallback ? 1 : 0) != 0;
    }

    [[nodiscard]] ZANT_NOINLINE float real(std::string_view name, float fallback) const {
        if (find(name) == nullptr) return fallback;
        if (attribute(name).floats.size() != 1) fail("the attribute ", name, " must be one float");
        return attribute(name).floats[0];
    }

    /// The position of a string attribute among `choices`, the first of which is its default.
    [[nodiscard]] ZANT_NOINLINE Index choice(std::string_view name,
                                             std::initializer_list<std::string_view> choices) const {
        if (find(name) == nullptr) return 0;
        if (attribute(name).strings.size() != 1) fail("the attribute ", name, " must be one string");
        const std::string& given = attribute(name).strings[0];
        const auto* found = std::find(choices.begin(), choices.end(), given);
        if (found == choices.end() && !given.empty()) fail(name, " = ", in_quotes(given), " is not supported");
        return given.empty() ? 0 : found - choices.begin();
    }

    /// A list attribute; empty if it is absent.
    [[nodiscard]] ZANT_NOINLINE SmallVector<std::int64_t> integers(std::string_view name) const {
        if (find(name) == nullptr) return {};
        if (!attribute(name).floats.empty() || !attribute(name).strings.empty())
            fail("the attribute ", name, " must hold integers");
        return attribute(name).ints;
    }

    /// A list that was an attribute until opset `since`, and is an optional input from then on.
    [[nodiscard]] ZANT_NOINLINE SmallVector<std::int64_t> integers(std::string_view name, Index position,
                                                                   std::int64_t since) const {
        if (opset() < since) return integers(name);
        return has_input(position) ? known_integers(position) : SmallVector<std::int64_t>{};
    }

private:
    mutable ValueIds inputs_;
    ValueIds outputs_;
};

/// An ONNX operator. `translate` checks the node and writes it in primitives.
struct OperatorEntry {
    std::string_view name;
    void (*translate)(Import& in);
    /// -1 stands for any number of inputs.
    Index most_inputs = 1;
    std::string_view domain{};
};

ZANT_NOINLINE inline Dims to_dims(const SmallVector<std::int64_t>& values) {
    Dims dims;
    for (const std::int64_t value : values) dims.push_back(static_cast<Index>(value));
    return dims;
}

/// Calls one of the shape rules of ops/, which report to a `Fault` so that they can run in the compiler, and throws.
template <class Rule, class... Arguments>
ZANT_NOINLINE auto checked(Rule rule, const Arguments&... arguments) {
    Fault fault;
    const auto result = rule(arguments..., fault);
    fault.raise_if_any();
    return result;
}

/// An axis of `shape`, counted from the front.
inline Index checked_axis(std::int64_t axis, const Shape& shape) {
    return checked(resolve_axis, static_cast<Index>(axis), shape);
}

/// Distinct axes of a tensor with `rank` axes, counted from the front, in the order given.
ZANT_NOINLINE inline Dims checked_axes(const SmallVector<std::int64_t>& axes, Index rank) {
    Dims result;
    for (const std::int64_t axis : axes) {
        if (axis < -rank || axis >= rank) fail("axis ", axis, " is out of range for ", rank, " axes");
        const auto resolved = static_cast<Index>(axis < 0 ? axis + rank : axis);
        if (contains(result, resolved)) fail("axis ", axis, " is named twice");
        result.push_back(resolved);
    }
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail
