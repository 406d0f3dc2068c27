// Folds a scale and a shift along the output channels into the weights and bias of a convolution or a product:
//
//     (W x + b) * s + t   ->   (W s) x + (b s + t)
//
// An integer anchor keeps its weights, and gets new scales instead.
#pragma once

#include <cmath>

#include "../obstacle.hpp"
#include "../quantized/anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Constants beyond this, and divisors below its inverse, are not folded: an infinite factor would turn a zero weight
/// into NaN. It is about the square root of the largest float32.
inline constexpr float largest_folded_constant = 1e18F;

/// It does not stop early, so that the compiler can vectorize it.
ZANT_NOINLINE inline bool magnitudes_lie_between(std::span<const float> values, float least, float most) {
    constexpr std::size_t group = 8;
    int outside = 0;
    const auto count = [&](float x) { outside += std::abs(x) > least && std::abs(x) < most ? 0 : 1; };
    std::size_t i = 0;
    for (; i + group <= values.size(); i += group) {
        for (std::size_t lane = 0; lane < group; ++lane) count(values[i + lane]);
    }
    for (; i < values.size(); ++i) count(values[i]);
    return outside == 0;
}

/// An elementwise node, the `follower`, whose operand `side` may be the result of an anchor with weights.
struct AffineFold {
    /// Each fold makes new weights, so a longer run of arithmetic stays in the anchor's tail.
    static constexpr Index most_folds = 16;

    const Graph& graph;
    const Node& follower;
    Index side;

    static bool is_affine(const ElementwiseNode* op) {
        return op != nullptr && (op->is<Add>() || op->is<Sub>() || op->is<Mul>() || op->is<Div>() || op->is<MulAdd>());
    }

    static bool has_weights(const Graph& graph, ValueId id) {
        return graph.producer<ConvNode>(id) != nullptr || graph.producer<MatMulNode>(id) != nullptr ||
               graph.producer<IntegerNode>(id) != nullptr;
    }

    [[nodiscard]] const ElementwiseNode& op() const { return *follower.as<ElementwiseNode>(); }
    [[nodiscard]] const Node& anchor() const { return graph.node_of(follower.inputs[side]); }
    [[nodiscard]] bool scales() const { return !op().is<Add>() && (!op().is<Sub>() || side == 1); }
    /// The anchor's inputs that take the scale and the shift.
    [[nodiscard]] Index scaled_input() const { return anchor().as<IntegerNode>() ? integer_input::scales : 1; }
    [[nodiscard]] Index bias_input() const { return anchor().as<IntegerNode>() ? integer_input::bias : 2; }

    [[nodiscard]] Index channel_axis() const {
        const auto* integer = anchor().as<IntegerNode>();
        const bool convolves = anchor().as<ConvNode>() != nullptr || (integer != nullptr && integer->geometry);
        return convolves ? 1 : graph[follower.output()].shape.size() - 1;
    }

    /// Whether a value that broadcasts to the result changes along `axis` at most, with an element for each channel.
    [[nodiscard]] ZANT_COLD bool runs_along(ValueId id, Index axis) const {
        const Shape& result = graph[follower.output()].shape;
        const Shape& shape = graph[id].shape;
        const Index own = axis - (result.size() - shape.size());
        return shape.product() == 1 ||
               (own >= 0 && shape[own] == result[channel_axis()] && shape.product() == shape[own]);
    }

    [[nodiscard]] ZANT_COLD Obstacle obstacle() const {
        constexpr const char* extreme = "a constant is extreme, or the bias is not one for each channel";
        const ValueId x = follower.inputs[side];
        const Shape& result = graph[follower.output()].shape;
        if (!has_weights(graph, x)) return {"{node} stands between them", x};
        if (!graph.is_private(x) || graph[x].shape != result) return {"that result is needed as it is"};
        if (side > 0 && op().is<Div>()) return {"it divides by that result"};
        if (side > 0 && op().is<MulAdd>()) return {"that result is its scale or its shift"};
        if (graph[anchor().inputs[1]].shape.size() < 2) return {"those are a vector"};
        bool is_moderate = true;
        for (const ValueId id : follower.inputs) {
            if (id == x) continue;
            if (!graph[id].constant) return {"its other operand comes at run time"};
            if (!runs_along(id, channel_axis()))
                return {"its constant of {shape} does not run along the output channels of {other}", id, result};
            const float least = op().is<Div>() ? 1 / largest_folded_constant : -1;
            is_moderate = is_moderate &&
                          magnitudes_lie_between(graph[id].constant.values<float>(), least, largest_folded_constant);
        }
        if (scales() && !graph[anchor().inputs[scaled_input()]].constant) return {"those come at run time"};
        const ValueId bias = anchor().input(bias_input());
        if (bias != no_value && !graph[bias].constant) return {"the bias comes at run time"};
        if (!is_moderate || (bias != no_value && !runs_along(bias, result.size() - 1))) return {extreme};
        if (graph[follower.output()].must_be_exact) return {rounded_later};
        return anchor().folds < most_folds ? Obstacle{} : Obstacle{"too many nodes are folded into them already"};
    }
};

/// Multiplies or divides the weights by one factor for each output channel. The old weights stay, since another node
/// may read them.
ZANT_COLD inline ValueId scaled_weights(Builder& builder, const Node& anchor, const Instance& op, ValueId factors) {
    if (anchor.as<IntegerNode>()) return elementwise(builder, op, {anchor.inputs[integer_input::scales], factors});
    const Shape shape = builder.shape(anchor.inputs[1]);
    const Index channels = builder.shape(factors)[0];
    // The weights as [groups][rows][output channels of a group][taps].
    Shape grouped{1, shape.product() / channels, channels, 1};
    const auto* conv = anchor.as<ConvNode>();
    if (conv != nullptr && conv->geometry.transposed) {
        grouped = {conv->geometry.groups, shape[0] / conv->geometry.groups, shape[1], shape.product(2, shape.size())};
    } else if (conv != nullptr || anchor.as<MatMulNode>()->attributes.transB) {
        grouped = {1, 1, channels, shape.product() / channels};
    }
    const ValueIds operands{reshape(builder, anchor.inputs[1], grouped),
                            reshape(builder, factors, {grouped[0], 1, grouped[2], 1})};
    return reshape(builder, elementwise(builder, op, operands), shape);
}

/// The anchor with its new weights and bias.
ZANT_COLD inline Node folded_anchor(Builder& builder, const AffineFold& fold) {
    const Index channels = builder.shape(fold.follower.output())[fold.channel_axis()];
    const auto per_channel = [&](ValueId id) {
        const std::optional<float> number = builder.graph().scalar(id);
        return number ? builder.constant({channels}, std::vector<float>(channels, *number).data())
                      : reshape(builder, id, {channels});
    };
    Node anchor = fold.anchor();
    anchor.inputs.resize(greater(std::ssize(anchor.inputs), 3), no_value);
    ValueId& bias = anchor.inputs[fold.bias_input()];
    if (bias == no_value) bias = builder.scalar(0);
    if (auto* product = anchor.as<MatMulNode>(); product != nullptr && product->attributes.beta != 1)
        bias = apply<Mul>(builder, {per_channel(bias), builder.scalar(std::exchange(product->attributes.beta, 1))});
    // The follower, applied to the bias in the place of the anchor's result, gives the new bias.
    ValueIds operands = fold.follower.inputs;
    operands[fold.side] = bias;
    for (ValueId& id : operands) id = per_channel(id);
    bias = elementwise(builder, fold.op().instance, operands);
    if (fold.scales()) {
        const ValueId factors = fold.op().is<Sub>() ? per_channel(builder.scalar(-1)) : operands[1 - fold.side];
        anchor.inputs[fold.scaled_input()] =
            scaled_weights(builder, anchor, fold.op().is<Div>() ? instance_of<Div>() : instance_of<Mul>(), factors);
    }
    ++anchor.folds;
    return anchor;
}

/// The anchor takes the place of its follower, so a run of followers is folded one by one.
ZANT_COLD inline void fold_affine(Builder& builder) {
    Graph& graph = builder.graph();
    for (Node& follower : graph.nodes) {
        for (Index side = 0; side < 2 && AffineFold::is_affine(follower.as<ElementwiseNode>()); ++side) {
            const AffineFold fold{graph, follower, side};
            if (fold.obstacle() || !may_join(fold.anchor(), follower, builder.options().fuse)) continue;
            const ValueId x = follower.inputs[side];
            graph.node_of(x) = folded_anchor(builder, fold);
            graph.absorb_follower(x, follower);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
