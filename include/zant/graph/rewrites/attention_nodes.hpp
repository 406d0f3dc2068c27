// Replaces the nodes that spell attention with one anchor, where the attention kernel can run them.
#pragma once

#include "../../fusion/attention_pattern.hpp"
#include "../obstacle.hpp"
#include "../operators/along_axes.hpp"
#include "../operators/matmul.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: Q, K (transposed, as the first product takes it), an optional mask, and V.
using AttentionNode = AnchorNode<AttentionAnchor>;

/// The graph as `find_attention` reads it.
struct NodePath {
    const Graph* graph;

    [[nodiscard]] ZANT_COLD Link link(Index position) const {
        const Node& node = graph->nodes[position];
        Link result;
        if (const auto* op = node.as<ElementwiseNode>()) result = op->instance.op->link;
        if (const auto* softmax = node.as<SoftmaxNode>(); softmax != nullptr && !softmax->kernel.logarithm)
            result = link_of<Softmax>();
        if (const auto* product = node.as<MatMulNode>(); product != nullptr && node.input(2) == no_value) {
            const GemmAttributes& attributes = product->attributes;
            if (!attributes.transA && !attributes.transB && attributes.alpha == 1) result = link_of<MatMul>();
        }
        for (Index i = 0; i < result.arity; ++i) {
            const std::optional<float> number = graph->scalar(node.inputs[i]);
            result.operands[i] =
                number ? Operand::constant(*number) : Operand::result((*graph)[node.inputs[i]].producer);
        }
        return result;
    }

    [[nodiscard]] Index next(Index position) const {
        const Node& node = graph->nodes[position];
        return node.is_alive() && graph->is_private(node.output()) ? graph->uses[node.output()][0].node : -1;
    }
};

/// Exporters often scale the queries and the keys instead of the scores. If `id` is such a product or quotient, its
/// factor joins `scale` and its node joins `absorbed`. Returns the value before that.
ZANT_COLD inline ValueId without_scale(Graph& graph, ValueId id, float& scale, std::vector<Index>& absorbed) {
    const auto* op = graph.producer<ElementwiseNode>(id);
    if (op == nullptr || !graph.is_private(id) || !(op->is<Mul>() || op->is<Div>())) return id;
    const std::vector<ValueId>& inputs = graph.node_of(id).inputs;
    const Index side = op->is<Mul>() && graph.scalar(inputs[0]) ? 1 : 0;
    const float factor = graph.scalar(inputs[1 - side]).value_or(0);
    if (!AttentionFacts::is_moderate(factor) || graph[inputs[side]].shape != graph[id].shape) return id;
    scale = op->is<Mul>() ? scale * factor : scale / factor;
    absorbed.push_back(graph[id].producer);
    return inputs[side];
}

/// Why the nodes from `first` on cannot become one anchor. If they can, `match` lists them.
ZANT_COLD inline Obstacle match_attention(const Graph& graph, Index first, std::optional<AttentionMatch>& match) {
    const NodePath path{&graph};
    match = find_attention(path, first, AttentionRules{});
    if (!match) {
        // The search ends at a value that something else needs too, so that is the reason if it precedes the next
        // product.
        for (Index node = first, count = 1; count < AttentionMatch::longest; ++count) {
            if (path.next(node) < 0) return {"{escape}", graph.nodes[node].output()};
            node = path.next(node);
            if (graph.nodes[node].as<MatMulNode>() != nullptr) break;
        }
        return {"only a constant scale and then an added mask may stand between plain products"};
    }
    const Node& product = graph.nodes[first];
    const Node& softmax = graph.nodes[match->softmax()];
    const Node& last = graph.nodes[match->last()];
    const Dims& axes = softmax.as<SoftmaxNode>()->axes;
    const Value& keys = graph[product.inputs[1]];
    const Value& values = graph[last.inputs[1]];
    const AttentionFacts facts{graph[product.inputs[0]].shape,
                               keys.shape,
                               values.shape,
                               graph[product.output()].shape,
                               graph[softmax.output()].shape,
                               axes.size() == 1 ? axes[0] : 0,
                               match->scale,
                               keys.constant || values.constant};
    if (facts.obstacle() != nullptr) return {facts.obstacle(), (keys.constant ? product : last).output()};
    return {graph[last.output()].must_be_exact ? rounded_later : nullptr};
}

ZANT_COLD inline void fuse_attention_from(Graph& graph, Index first) {
    const Node& product = graph.nodes[first];
    std::optional<AttentionMatch> match;
    if (product.as<MatMulNode>() == nullptr || match_attention(graph, first, match)) return;
    Node& last = graph.nodes[match->last()];
    float scale = match->scale.value_or(1);
    std::vector<Index> absorbed{match->nodes, match->nodes + match->count - 1};
    last.inputs = {without_scale(graph, product.inputs[0], scale, absorbed),
                   without_scale(graph, product.inputs[1], scale, absorbed),
                   match->masking >= 0 ? graph.nodes[match->masking].inputs[match->mask_side] : no_value,
                   last.inputs[1]};
    last.primitive = Builder::make_primitive(AttentionNode{{scale}, Attention::label});
    for (const Index position : absorbed) {
        const Node gone = std::exchange(graph.nodes[position], {});
        last.sources.insert(last.sources.end(), gone.sources.begin(), gone.sources.end());
    }
    std::sort(last.sources.begin(), last.sources.end());
}

ZANT_COLD inline void fuse_attention(Builder& builder) {
    for (Index i = 0; builder.options().fuse && i < std::ssize(builder.graph().nodes); ++i)
        fuse_attention_from(builder.graph(), i);
}

}  // namespace zant::inline ZANT_TARGET::detail
