// Turns a Pad before a convolution or a pool into that operator's own padding.
#pragma once

#include "../operators/pad.hpp"
#include "../operators/pool.hpp"
#include "../quantized/anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The window of a node whose own padding has the same effect as cells of `cell`, or null.
ZANT_COLD inline Spatial* window_padding_with(const Graph& graph, const Node& node, ValueId cell) {
    if (auto* conv = node.as<IntegerNode>(); conv != nullptr && conv->geometry) {
        const std::optional<std::int64_t> zero = integer_scalar(graph, node.inputs[integer_input::x_zero]);
        return zero && zero == integer_scalar(graph, cell) ? &conv->geometry->spatial : nullptr;
    }
    const std::optional<float> value = graph.scalar(cell);
    if (auto* conv = node.as<ConvNode>()) {
        return value == 0 && !conv->geometry.transposed ? &conv->geometry.spatial : nullptr;
    }
    auto* pool = node.as<PoolNode>();
    if (pool == nullptr) return nullptr;
    if (!pool->averages) return value == -unbounded ? &pool->spatial : nullptr;
    // A Pad's cells count in the average, so any that the pool adds must count too.
    const auto is_bare = [](const Axis& axis) { return axis.pad == 0 && axis.pad_after == 0; };
    const bool agrees = pool->counts_padding || std::all_of(pool->spatial.axes, pool->spatial.axes + 3, is_bare);
    return value == 0 && agrees ? &pool->spatial : nullptr;
}

ZANT_COLD inline void fold_padding(Builder& builder) {
    Graph& graph = builder.graph();
    for (Node& node : graph.nodes) {
        const auto* pad = graph.producer<PadNode>(node.input(0));
        if (pad == nullptr || pad->mode != PadMode::constant) continue;
        const Node& padding = graph.node_of(node.inputs[0]);
        Spatial* spatial = window_padding_with(graph, node, padding.inputs[1]);
        if (spatial == nullptr || !may_join(padding, node, builder.options().fuse)) continue;
        const Shape bare = builder.shape(padding.inputs[0]);
        const Shape padded = builder.shape(padding.output());
        bool fits = part(bare, 0, 2) == part(padded, 0, 2);
        for (Index axis = 2; axis < bare.size(); ++axis) fits = fits && padded[axis] - bare[axis] <= largest_attribute;
        if (!fits) continue;
        for (Index i = 0; i < spatial->rank; ++i) {
            Axis& axis = spatial->axes[i];
            axis.input = bare[2 + i];
            axis.pad += pad->before[2 + i];
            axis.pad_after += padded[2 + i] - bare[2 + i] - pad->before[2 + i];
        }
        if (auto* pool = node.as<PoolNode>()) pool->counts_padding = true;
        node.inputs[0] = padding.inputs[0];
        node.sources.insert(node.sources.begin(), padding.sources.begin(), padding.sources.end());
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
