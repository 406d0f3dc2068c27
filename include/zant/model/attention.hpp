// Finds MatMul, [scale], [mask], Softmax, MatMul in a network, and makes it one anchor. Here the shapes are known, so
// only what the attention kernel can run is taken.
#pragma once

#include "../kernels/attention.hpp"
#include "../ops/arithmetic.hpp"
#include "../ops/attention.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// Follows the pattern backwards from its last product.
class AttentionFinder {
public:
    constexpr explicit AttentionFinder(Node* nodes) : nodes_{nodes} {}

    constexpr void fuse(Node& mix) {
        const Node* const softmax =
            multiplies_values(mix) ? sole_source(qualified_name<Softmax>(), mix.link.operands[0]) : nullptr;
        if (softmax == nullptr || softmax->axis != softmax->shape.size() - 1) return;
        const Node* const sum = sole_source(qualified_name<Add>(), softmax->link.operands[0]);
        for (std::size_t side = 0; side < (sum != nullptr ? 2 : 1); ++side) {
            const Operand scaled = sum != nullptr ? sum->link.operands[side] : softmax->link.operands[0];
            float scale = 1;
            const Operand scores = without_scale(scaled, scale);
            const Node* const product = sole_source(qualified_name<MatMul>(), scores);
            if (product == nullptr || !multiplies_values(*product) || product->shape != softmax->shape) continue;
            for (const Operand& gone : {mix.link.operands[0], softmax->link.operands[0], scaled, scores})
                nodes_[gone.index].kind = Node::Kind::absorbed;
            mix.link = link_of<Attention>();
            mix.link.operands[0] = product->link.operands[0];
            mix.attention = {mix.weights, scale};
            mix.weights = product->weights;
            if (sum != nullptr) mix.bias = sum->link.operands[1 - side];
            return;
        }
    }

private:
    /// The node of `operand`, if it is an `op` that nothing else reads.
    [[nodiscard]] constexpr const Node* sole_source(std::string_view op, const Operand& operand) const {
        if (!operand.is(Operand::Kind::result)) return nullptr;
        const Node& node = nodes_[operand.index];
        return node.readers == 1 && node.link.op == op ? &node : nullptr;
    }

    /// Learned weights are better packed once, by the product itself.
    [[nodiscard]] constexpr bool multiplies_values(const Node& node) const {
        const auto is_matrices = [&](const Operand& operand) {
            return operand.is(Operand::Kind::result) && nodes_[operand.index].shape.size() >= 2;
        };
        return node.link.op == qualified_name<MatMul>() && is_matrices(node.link.operands[0]) &&
               is_matrices(node.weights);
    }

    /// The value before a multiplication or division by a moderate constant.
    constexpr Operand without_scale(const Operand& operand, float& scale) const {
        const Node* const product = sole_source(qualified_name<Mul>(), operand);
        const Node* const node = product != nullptr ? product : sole_source(qualified_name<Div>(), operand);
        if (node == nullptr) return operand;
        const std::size_t side = product != nullptr && node->link.operands[0].is(Operand::Kind::constant) ? 1 : 0;
        const float factor = node->link.operands[1 - side].value;
        const float size = factor < 0 ? -factor : factor;
        if (size < 1e-6F || size > 1e6F) return operand;
        scale = product != nullptr ? factor : 1 / factor;
        return node->link.operands[side];
    }

    Node* nodes_;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
