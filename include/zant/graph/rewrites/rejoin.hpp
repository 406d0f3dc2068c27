// Where a Concat joins all the parts of a Split again in order, it reads the tensor that was split instead. That tensor
// can then be computed directly in the Concat's result.
#pragma once

#include "../builder.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The value of which `id` is the part that begins at `start` along `axis`, or `no_value`.
ZANT_COLD inline ValueId whole_of(Graph& graph, ValueId id, Index axis, Index start) {
    const auto* view = graph.producer<ViewNode>(id);
    if (view == nullptr || view->kind != ViewNode::Kind::slice || view->starts[axis] != start) return no_value;
    const ValueId whole = graph.node_of(id).inputs[0];
    Shape shape = graph[id].shape;
    shape[axis] = graph[whole].shape[axis];
    return shape == graph[whole].shape && view->steps == Dims::filled(shape.size(), 1) ? whole : no_value;
}

ZANT_COLD inline void rejoin_splits(Builder& builder) {
    Graph& graph = builder.graph();
    for (Node& node : graph.nodes) {
        auto* concat = node.as<ConcatNode>();
        if (concat == nullptr) continue;
        ValueIds inputs;
        Indices starts;
        for (std::size_t first = 0, end = 0; first < node.inputs.size(); first = end) {
            const ValueId whole = whole_of(graph, node.inputs[first], concat->axis, 0);
            Index covered = 0;
            for (end = first; whole != no_value && end < node.inputs.size() &&
                              whole_of(graph, node.inputs[end], concat->axis, covered) == whole;
                 ++end) {
                covered += graph[node.inputs[end]].shape[concat->axis];
            }
            const bool is_complete = whole != no_value && covered == graph[whole].shape[concat->axis];
            if (!is_complete) end = first + 1;
            inputs.push_back(is_complete ? whole : node.inputs[first]);
            starts.push_back(concat->starts[first]);
        }
        node.inputs = std::move(inputs);
        concat->starts = std::move(starts);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
