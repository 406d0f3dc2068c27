// Bypasses two Transposes that cancel. As views they would cost no step, but they would keep the nodes on either side
// from fusing.
#pragma once

#include "../builder.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline void cancel_transposes(Builder& builder) {
    if (!builder.options().fuse) return;
    Graph& graph = builder.graph();
    const auto transposition = [&](ValueId id) {
        const auto* view = graph.producer<ViewNode>(id);
        return view != nullptr && view->kind == ViewNode::Kind::transpose ? view : nullptr;
    };
    for (Node& node : graph.nodes) {
        for (ValueId& id : node.inputs) {
            const ViewNode* second = transposition(id);
            const ValueId between = second != nullptr ? graph.node_of(id).inputs[0] : no_value;
            const ViewNode* first = transposition(between);
            if (first == nullptr || first->permutation != inverse(second->permutation)) continue;
            for (const ValueId skipped : {between, id}) node.sources.push_back(graph.node_of(skipped).sources[0]);
            id = graph.node_of(between).inputs[0];
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
