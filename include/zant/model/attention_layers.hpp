// Replaces the layers of a network that spell attention with one anchor, where the attention kernel can run them.
#pragma once

#include "../fusion/attention_pattern.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The nodes as `find_attention` reads them.
struct NodePath {
    const Node* nodes;

    [[nodiscard]] constexpr Link link(Index id) const { return nodes[id].computes() ? nodes[id].link : Link{}; }
    [[nodiscard]] constexpr Index next(Index id) const { return nodes[id].readers == 1 ? nodes[id].last_reader : -1; }
};

/// If attention begins at the node `first`, its last product becomes the anchor, and its other nodes are absorbed.
constexpr void fuse_attention(Node* nodes, Index first) {
    const std::optional<AttentionMatch> match = find_attention(NodePath{nodes}, first, AttentionRules{});
    if (!match) return;
    const Node product = nodes[first];
    const Node& softmax = nodes[match->softmax()];
    Node& mix = nodes[match->last()];
    const auto is_value = [](const Operand& operand) { return operand.is(Operand::Kind::result); };
    if (!is_value(product.link.operands[0]) || !is_value(product.weights) || !is_value(mix.weights)) return;
    const AttentionFacts facts{nodes[product.source()].shape,
                               nodes[product.weights.index].shape,
                               nodes[mix.weights.index].shape,
                               product.shape,
                               softmax.shape,
                               softmax.axis,
                               match->scale};
    if (facts.obstacle() != nullptr) return;

    for (Index i = 0; i < match->count - 1; ++i) nodes[match->nodes[i]].kind = Node::Kind::absorbed;
    mix.link = link_of<Attention>();
    mix.link.operands[0] = product.link.operands[0];
    mix.attention = {mix.weights, facts.scale.value_or(1)};
    mix.weights = product.weights;
    if (match->masking >= 0) mix.bias = nodes[match->masking].link.operands[match->mask_side];
}

}  // namespace zant::inline ZANT_TARGET::detail::network
