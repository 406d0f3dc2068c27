// The rewrites for a transformer's layers, in one pass over the graph.
#pragma once

#include "../operators/rotary.hpp"
#include "attention_operands.hpp"
#include "rejoin.hpp"
#include "statistics.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A product whose batch was flattened for it, as Gemm needs, takes the batch as the reshape `after` it has it. Then
/// nothing stands between the product and an activation or a residual Add, and they are one step.
ZANT_COLD inline void unflatten_product(Graph& graph, Node& after) {
    // If the batch does not lie evenly in memory, each of its matrices reads the weights again.
    constexpr Index fewest_rows = 16;
    const ValueId result = after.inputs[0];
    const auto* product = graph.producer<MatMulNode>(result);
    if (product == nullptr || product->attributes.transA || !graph.is_private(result)) return;
    const std::span<const Graph::Use> readers = graph.uses[after.output()];
    if (readers.empty() || graph.nodes[readers[0].node].as<ElementwiseNode>() == nullptr) return;
    Node& node = graph.node_of(result);
    const ValueId rows = node.inputs[0];
    const auto* flattening = graph.producer<ViewNode>(rows);
    if (flattening == nullptr || flattening->kind != ViewNode::Kind::reshape || !graph.is_private(rows)) return;
    const bool has_plain_bias = node.input(2) == no_value || graph[node.inputs[2]].shape.size() < 2;
    Shape shape = graph[after.output()].shape;
    const Index last = shape.size() - 1;
    if (!has_plain_bias || graph[node.inputs[1]].shape.size() != 2 || last < 1 ||
        shape[last] != graph[result].shape.back()) {
        return;
    }
    if (shape[last - 1] > 1 && shape[last - 1] < fewest_rows && shape.product(0, last - 1) > 1) return;
    shape[last] = graph[rows].shape.back();
    graph.values[rows].shape = shape;
    graph.values[rows].name = {};
    graph.absorb_follower(result, after);
}

/// Replaces y = x * cos + Concat(-(second half of x), first half of x) * sin with one node.
ZANT_COLD inline void fuse_rotary(Graph& graph, ValueId y) {
    const StatisticsReader reader{graph};
    for (Index sides = 0; sides < 4; ++sides) {
        const ValueId turned = reader.operand<Add>(y, sides / 2);
        const ValueId swapped = reader.operand<Mul>(turned, sides % 2);
        const auto* concat = graph.producer<ConcatNode>(swapped);
        if (concat == nullptr || concat->starts.size() != 2) continue;
        const Shape& shape = graph[y].shape;
        const Index axis = shape.size() - 1;
        const Index half = concat->starts[1];
        if (graph[swapped].shape != shape || concat->axis != axis || shape[axis] != 2 * half) continue;
        const ValueIds& halves = graph.node_of(swapped).inputs;
        const ValueId second = reader.operand<Neg>(halves[0]);
        const ValueId x = whole_of(graph, halves[1], axis, 0);
        if (x == no_value || whole_of(graph, second, axis, half) != x || graph[x].shape != shape) continue;
        const ValueId straight = reader.operand<Add>(y, 1 - sides / 2);
        const ValueId cosines = reader.partner<Mul>(straight, x);
        const ValueId sines = reader.operand<Mul>(turned, 1 - sides % 2);
        const auto spans_features = [&](ValueId id) {
            return id != no_value && !graph[id].shape.empty() && graph[id].shape.back() == shape[axis];
        };
        if (!spans_features(cosines) || !spans_features(sines) || graph[y].must_be_exact) continue;
        Node& node = graph.node_of(y);
        for (const ValueId id : {straight, turned, swapped, halves[0], halves[1], second}) list_with(graph, node, id);
        node.primitive = Builder::make_primitive(RotaryNode{});
        node.inputs = {x, cosines, sines};
        return;
    }
}

ZANT_COLD inline void fuse_transformers(Builder& builder) {
    Graph& graph = builder.graph();
    SharedMasks masks;
    for (Index i = 0; builder.options().fuse && i < std::ssize(graph.nodes); ++i) {
        Node& node = graph.nodes[i];
        if (const auto* op = node.as<ElementwiseNode>(); op != nullptr && op->is<Add>())
            fuse_rotary(graph, node.output());
        if (const auto* view = node.as<ViewNode>(); view != nullptr && view->kind == ViewNode::Kind::reshape)
            unflatten_product(graph, node);
        if (node.as<MatMulNode>() != nullptr) fuse_attention_from(graph, i);
        if (node.as<AttentionNode>() != nullptr) {
            simplify_factors(graph, node);
            masks.share(graph, node);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
