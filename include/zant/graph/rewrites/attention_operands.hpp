// Lets attention read its operands from before the nodes that exporters put in front of it: scales, transposes, the
// repetition of key heads, and the conversion of one mask for every layer.
#pragma once

#include "attention_nodes.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Keys or values, as found by going back from the operand that attention had.
struct AttentionFactor {
    ValueId id = no_value;
    /// What has been left out: a factor, a transposition of each matrix, and the repetition of each.
    float scale = 1;
    bool is_transposed = false;
    Index group = 1;
    /// The results of those nodes, the last first.
    ValueIds skipped{};
};

/// Steps over a product or quotient with a constant, which nothing else reads.
ZANT_COLD inline bool skip_scale(Graph& graph, AttentionFactor& factor) {
    const auto* op = graph.producer<ElementwiseNode>(factor.id);
    if (op == nullptr || !graph.is_private(factor.id) || !(op->is<Mul>() || op->is<Div>())) return false;
    const ValueIds& inputs = graph.node_of(factor.id).inputs;
    const Index side = op->is<Mul>() && graph.scalar(inputs[0]) ? 1 : 0;
    const float number = graph.scalar(inputs[1 - side]).value_or(0);
    const float scale = op->is<Mul>() ? factor.scale * number : factor.scale / number;
    if (!AttentionFacts::is_moderate(number) || !AttentionFacts::is_moderate(scale) ||
        graph[inputs[side]].shape != graph[factor.id].shape) {
        return false;
    }
    factor.scale = scale;
    factor.skipped.push_back(std::exchange(factor.id, inputs[side]));
    return true;
}

/// Steps over a view that keeps the matrices whole and in their order. With `ungroups`, it may repeat each of them.
ZANT_COLD inline bool skip_view(Graph& graph, AttentionFactor& factor, bool ungroups) {
    const auto* view = graph.producer<ViewNode>(factor.id);
    if (view == nullptr) return false;
    const ValueId input = graph.node_of(factor.id).inputs[0];
    const Shape& from = graph[input].shape;
    Shape to = graph[factor.id].shape;
    const Index rank = to.size();
    if (view->kind == ViewNode::Kind::transpose && view->permutation == last_axes_swapped(rank)) {
        factor.is_transposed = !factor.is_transposed;
    } else if (view->kind == ViewNode::Kind::expand && ungroups && rank > 2) {
        const Index copies = std::exchange(to[rank - 3], 1);
        if (to != from) return false;
        factor.group *= copies;
    } else if (view->kind != ViewNode::Kind::reshape || !have_same_matrices(from, to)) {
        return false;
    }
    factor.skipped.push_back(std::exchange(factor.id, input));
    return true;
}

/// The earliest value that can stand for the keys, or the values, `id`.
ZANT_COLD inline AttentionFactor earliest_factor(Graph& graph, ValueId id, bool are_keys, bool ungroups) {
    constexpr std::size_t most_nodes = 12;
    const Shape batch = part(graph[id].shape, 0, graph[id].shape.size() - 2);
    AttentionFactor best{id};
    for (AttentionFactor next{id}; next.skipped.size() < most_nodes;) {
        if (!skip_view(graph, next, ungroups && !batch.empty()) && !(are_keys && skip_scale(graph, next))) break;
        // Reshapes on the way may have merged the batch axes.
        Shape own = part(graph[next.id].shape, 0, graph[next.id].shape.size() - 2);
        if (!own.empty()) own[own.size() - 1] *= next.group;
        if (own == batch && (are_keys || !next.is_transposed)) best = next;
    }
    return best;
}

ZANT_COLD inline void simplify_factors(Graph& graph, Node& node) {
    AttentionNode& attention = *node.as<AttentionNode>();
    if (graph[node.output()].must_be_exact) return;
    AttentionFactor queries{node.inputs[AttentionNode::queries]};
    skip_scale(graph, queries);
    AttentionFactor keys;
    AttentionFactor values;
    // The groups would be one more batch axis.
    const bool has_room = graph[node.output()].shape.size() < max_rank && !attention.splits_batch();
    for (const bool ungroups : {has_room, false}) {
        keys = earliest_factor(graph, node.inputs[AttentionNode::keys], true, ungroups);
        values = earliest_factor(graph, node.inputs[AttentionNode::values], false, ungroups);
        if (keys.group == values.group) break;
    }
    attention.scale *= queries.scale * keys.scale;
    attention.has_key_rows = attention.has_key_rows != keys.is_transposed;
    attention.group *= keys.group;
    node.inputs[AttentionNode::queries] = queries.id;
    node.inputs[AttentionNode::keys] = keys.id;
    node.inputs[AttentionNode::values] = values.id;
    for (const AttentionFactor* factor : {&queries, &keys, &values}) {
        for (const ValueId id : factor->skipped) {
            if (!list_with(graph, node, id)) break;
        }
    }
}

/// Finds the masks that an earlier attention has computed already.
class SharedMasks {
public:
    ZANT_COLD void share(Graph& graph, Node& node) {
        for (const Index position : {AttentionNode::first_mask, AttentionNode::last_mask}) {
            ValueId& id = node.inputs[position];
            bool is_new = id != no_value;
            for (const ValueId known : latest_) {
                if (!is_new || known == no_value || !are_alike(graph, id, known, deepest)) continue;
                if (id != known) list_with(graph, node, id);
                id = known;
                is_new = false;
            }
            if (is_new) latest_[count_++ % std::size(latest_)] = id;
        }
    }

private:
    static constexpr Index deepest = 4;

    ZANT_COLD static bool are_alike(const Graph& graph, ValueId a, ValueId b, Index depth) {
        if (a == b) return true;
        if (graph[a].shape != graph[b].shape || graph[a].type != graph[b].type) return false;
        if (const std::optional<float> number = graph.scalar(a)) return number == graph.scalar(b);
        if (depth == 0 || graph[a].producer < 0 || graph[b].producer < 0) return false;
        const Node& one = graph.node_of(a);
        const Node& other = graph.node_of(b);
        if (!one.is_alive() || !other.is_alive() || one.primitive->type != other.primitive->type) return false;
        bool alike = false;
        if (const auto* op = one.as<ElementwiseNode>())
            alike = op->is<Where>() && other.as<ElementwiseNode>()->is<Where>();
        if (const auto* map = one.as<TypedMapNode>()) alike = map->operation == other.as<TypedMapNode>()->operation;
        if (const auto* view = one.as<ViewNode>()) {
            const ViewNode& twin = *other.as<ViewNode>();
            alike = view->kind == twin.kind && view->permutation == twin.permutation && view->starts == twin.starts &&
                    view->steps == twin.steps;
        }
        for (std::size_t i = 0; alike && i < one.inputs.size(); ++i)
            alike = are_alike(graph, one.inputs[i], other.inputs[i], depth - 1);
        return alike;
    }

    /// Layers may take turns between a few masks.
    ValueId latest_[4]{no_value, no_value, no_value, no_value};
    std::size_t count_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
