// Turns a Pad before a convolution or a pool into that operator's own padding.
#pragma once

#include "../obstacle.hpp"
#include "../operators/pad.hpp"
#include "../operators/pool.hpp"
#include "../quantized/anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The window of a convolution or of a float pool, or null.
ZANT_COLD inline Spatial* window_of(const Node& node) {
    if (auto* conv = node.as<IntegerNode>()) return conv->geometry ? &conv->geometry->spatial : nullptr;
    if (auto* conv = node.as<ConvNode>()) return &conv->geometry.spatial;
    return node.as<PoolNode>() != nullptr ? &node.as<PoolNode>()->spatial : nullptr;
}

/// Why `padding` cannot become the padding of `reader`, which has a window.
ZANT_COLD inline Obstacle padding_obstacle(const Graph& graph, const Node& padding, const Node& reader) {
    const auto* pad = padding.as<PadNode>();
    if (pad == nullptr) return {"it crops"};
    if (pad->mode != PadMode::constant) return {"its mode is not constant"};
    const ValueId cell = padding.inputs[1];
    const auto* pool = reader.as<PoolNode>();
    const std::optional<float> value = graph.scalar(cell);
    if (reader.as<IntegerNode>() != nullptr) {
        const std::optional<std::int64_t> zero = integer_scalar(graph, reader.inputs[integer_input::x_zero]);
        if (!zero || zero != integer_scalar(graph, cell))
            return {"it does not pad with that one's constant zero point"};
    } else if (!value) {
        return {"its value is not a constant float"};
    } else if (pool != nullptr && !pool->averages) {
        if (*value != -unbounded) return {"it pads with {number}, not with -inf", cell};
    } else if (*value != 0) {
        return {"it pads with {number}, not with 0", cell};
    }
    if (const auto* conv = reader.as<ConvNode>(); conv != nullptr && conv->geometry.transposed)
        return {"that one's padding crops its result"};
    // A Pad's cells count in an average, so any padding that the pool adds must count too.
    const auto is_padded = [](const Axis& axis) { return axis.pad != 0 || axis.pad_after != 0; };
    if (pool != nullptr && pool->averages && !pool->counts_padding &&
        std::ranges::any_of(pool->spatial.axes, is_padded))
        return {"that leaves its own padding out of the average"};
    const Shape& before = graph[padding.inputs[0]].shape;
    const Shape& after = graph[padding.output()].shape;
    for (Index axis = 0; axis < before.size(); ++axis) {
        if (after[axis] - before[axis] > (axis < 2 ? 0 : largest_attribute))
            return {"it pads the batch or the channels, or too far"};
    }
    return {};
}

ZANT_COLD inline void fold_padding(Builder& builder) {
    Graph& graph = builder.graph();
    for (Node& node : graph.nodes) {
        const auto* pad = graph.producer<PadNode>(node.input(0));
        Spatial* const window = window_of(node);
        if (pad == nullptr || window == nullptr) continue;
        const Node& padding = graph.node_of(node.inputs[0]);
        if (padding_obstacle(graph, padding, node) || !may_join(padding, node, builder.options().fuse)) continue;
        for (Index i = 0; i < window->rank; ++i) {
            Axis& axis = window->axes[i];
            const Index added = axis.input - builder.shape(padding.inputs[0])[2 + i];
            axis.input -= added;
            axis.pad += pad->before[2 + i];
            axis.pad_after += added - pad->before[2 + i];
        }
        if (auto* pool = node.as<PoolNode>()) pool->counts_padding = true;
        node.inputs[0] = padding.inputs[0];
        node.sources.insert(node.sources.begin(), padding.sources.begin(), padding.sources.end());
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
