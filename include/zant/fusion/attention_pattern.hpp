// The ways in which attention is spelled. `Fuse` applies them as rules, and `Model` finds them in its graph.
#pragma once

#include <optional>

#include "../lowering/lower_product.hpp"
#include "rewrite.hpp"

namespace zant::inline ZANT_TARGET::detail {

// clang-format off
using AttentionRules = List<
    Rule<When<MatMul, Softmax, MatMul>, Attention>,
    Rule<When<MatMul, Add, Softmax, MatMul>, AttentionWith<Add>>,
    Rule<When<MatMul, Mul, Softmax, MatMul>, AttentionWith<Mul>>,
    Rule<When<MatMul, Div, Softmax, MatMul>, AttentionWith<Div>>,
    Rule<When<MatMul, Mul, Add, Softmax, MatMul>, AttentionWith<Mul, Add>>,
    Rule<When<MatMul, Div, Add, Softmax, MatMul>, AttentionWith<Div, Add>>>;
// clang-format on

/// Nodes of a graph that spell attention.
struct AttentionMatch {
    static constexpr Index longest = 5;

    /// From the first product to the second.
    Index nodes[longest]{};
    Index count = 0;
    /// Absent if the scores are scaled by a tensor.
    std::optional<float> scale = 1.0F;
    /// The node that adds the mask, or -1, and which of its operands the mask is.
    Index masking = -1;
    Index mask_side = 0;

    [[nodiscard]] constexpr Index softmax() const { return nodes[count - 2]; }
    [[nodiscard]] constexpr Index last() const { return nodes[count - 1]; }
};

/// Matches the rules against the nodes of a graph from `first` on. `graph.link(node)` is a node's link, in which a
/// `result` is the number of a node. `graph.next(node)` is the node's only reader, or -1.
template <class Graph, class... Rules>
constexpr std::optional<AttentionMatch> find_attention(const Graph& graph, Index first, List<Rules...> /*rules*/) {
    if (!is<MatMul>(graph.link(first))) return std::nullopt;
    AttentionMatch found;
    Link chain[AttentionMatch::longest];
    for (Index node = first; node >= 0 && found.count < AttentionMatch::longest; node = graph.next(node)) {
        chain[found.count] = graph.link(node);
        for (Index i = 0; i < max_arity; ++i) {
            Operand& operand = chain[found.count].operands[i];
            if (!operand.is(Operand::Kind::result)) continue;
            const bool continues = found.count > 0 && operand.index == found.nodes[found.count - 1];
            operand = continues ? Operand::result(found.count - 1) : Operand::argument(found.count * max_arity + i);
        }
        found.nodes[found.count++] = node;
    }
    const Links patterns[]{Links{RuleTraits<Rules>::pattern}...};
    const Match match = first_match({chain, chain + found.count}, patterns);
    if (match.rule < 0 || match.position > 0) return std::nullopt;

    found.count = size_of(patterns[match.rule]);
    for (Index i = 1; i < found.count - 2; ++i) {
        const Index side = chain[i].operands[0] == Operand::result(i - 1) ? 1 : 0;
        const Operand& other = chain[i].operands[side];
        if (is<Add>(chain[i])) {
            found.masking = found.nodes[i];
            found.mask_side = side;
        } else if (other.is(Operand::Kind::constant) && AttentionFacts::is_moderate(other.value)) {
            found.scale = std::optional{is<Mul>(chain[i]) ? other.value : 1 / other.value};
        } else {
            found.scale = std::optional<float>{};
        }
    }
    return found;
}

}  // namespace zant::inline ZANT_TARGET::detail
