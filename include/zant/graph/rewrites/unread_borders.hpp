// A pool whose windows do not reach the last rows and columns of its input never reads them, so the convolution before
// it need not compute them.
#pragma once

#include "../operators/pool.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline void drop_unread_borders(Builder& builder) {
    Graph& graph = builder.graph();
    for (const Node& node : graph.nodes) {
        auto* pool = node.as<PoolNode>();
        if (pool == nullptr || !builder.options().fuse) continue;
        ValueIds images{node.inputs[0]};
        while (graph.is_private(images.back()) && graph.producer<ElementwiseNode>(images.back()) != nullptr &&
               graph.node_of(images.back()).inputs.size() == 1) {
            images.push_back(graph.node_of(images.back()).inputs[0]);
        }
        auto* conv = graph.producer<ConvNode>(images.back());
        if (conv == nullptr || !graph.is_private(images.back())) continue;
        for (Index i = 0; i < pool->spatial.rank; ++i) {
            Axis& axis = pool->spatial.axes[i];
            const Index read = axis.span(axis.output) - axis.pad;
            if (read < 1 || read >= axis.input) continue;
            axis.input = conv->geometry.spatial.axes[i].output = read;
            for (const ValueId id : images) graph.values[id].shape[2 + i] = read;
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
