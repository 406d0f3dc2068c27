// Replaces the nodes that spell attention with one anchor, where the attention kernel can run them. Files have more
// spellings than the rules of fusion/attention_pattern.hpp:
//
//     MatMul
//     Mul or Div by constants
//     Tanh, and Mul or Div by constants      optional: a soft cap
//     up to two masks                        each an Add, or a Where between the scores and a number
//     Softmax
//     Where(IsNaN(weights), 0, weights)      optional
//     MatMul
//
// Reshapes in between may split the batch axes, so that a mask can broadcast along the heads or the windows.
#pragma once

#include "../obstacle.hpp"
#include "../operators/attention.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline bool have_same_matrices(const Shape& a, const Shape& b) {
    return a.size() > 1 && b.size() > 1 && a.back() == b.back() && a[a.size() - 2] == b[b.size() - 2];
}

/// Follows the result of the product `first` from reader to reader, up to the next product.
class SpelledAttention {
public:
    ZANT_COLD SpelledAttention(const Graph& graph, Index first)
        : inputs{graph.nodes[first].inputs[0], graph.nodes[first].inputs[1], no_value, no_value, no_value},
          nodes{first},
          graph_{&graph},
          current_{graph.nodes[first].output()},
          scores_{graph[current_].shape} {
        obstacle = is_plain_product(graph.nodes[first]) ? follow() : Obstacle{other_nodes};
    }

    /// Why the nodes cannot become one anchor. If there is no reason, the other members describe that anchor.
    Obstacle obstacle;
    AttentionNode anchor;
    ValueIds inputs;
    /// From the first product to the second.
    Indices nodes;

private:
    static constexpr std::size_t most_nodes = 14;
    static constexpr const char* other_nodes =
        "only a constant scale, a soft cap and then up to two masks may stand between plain products";

    static bool is_plain_product(const Node& node) {
        const auto* product = node.as<MatMulNode>();
        return product != nullptr && node.input(2) == no_value && !product->attributes.transA &&
               !product->attributes.transB && product->attributes.alpha == 1;
    }

    ZANT_COLD Obstacle follow() {
        const Graph& graph = *graph_;
        while (nodes.size() < most_nodes) {
            if (!graph.is_private(current_) && !take_nan_test()) return {"{escape}", current_};
            const Graph::Use use = graph.uses[current_].back();
            const Node& reader = graph.nodes[use.node];
            nodes.push_back(use.node);
            if (softmax_axis_ && use.position == 0 && is_plain_product(reader)) return finish(reader);
            if (!take(reader, use.position)) break;
            current_ = reader.output();
        }
        return {other_nodes};
    }

    /// Whether the weights have only the two readers of Where(IsNaN(weights), 0, weights).
    ZANT_COLD bool take_nan_test() {
        const Graph& graph = *graph_;
        const std::span<const Graph::Use> uses = graph.uses[current_];
        if (!softmax_axis_ || uses.size() != 2 || graph.output_position[current_] >= 0) return false;
        const Node& test = graph.nodes[uses[0].node];
        const Node& choice = graph.nodes[uses[1].node];
        if (!is<onnx_ops::IsNaN>(test) || !is<Where>(choice) || !graph.is_private(test.output())) return false;
        if (choice.inputs[0] != test.output() || graph.scalar(choice.inputs[1]) != 0.0F) return false;
        nodes.push_back(uses[0].node);
        anchor.options.undefined_rows = UndefinedRows::become_zero;
        return true;
    }

    template <class Op>
    static bool is(const Node& node) {
        return node.as<ElementwiseNode>() != nullptr && node.as<ElementwiseNode>()->is<Op>();
    }

    /// Takes a node that has the current value as its input `position`.
    ZANT_COLD bool take(const Node& node, Index position) {
        if (!node.is_alive()) return false;
        const Graph& graph = *graph_;
        const Shape& shape = graph[node.output()].shape;
        if (const auto* view = node.as<ViewNode>())
            return view->kind == ViewNode::Kind::reshape && have_same_matrices(shape, scores_);
        is_enlarged_ = is_enlarged_ || shape != graph[current_].shape;
        // A float16 model may cast to float32 for its Softmax, and back. The kernel keeps float32 throughout.
        if (is<RoundToFloat16>(node)) return graph[inputs[AttentionNode::queries]].precision == Precision::float16;
        // After the Softmax, a value has two readers only if `take_nan_test` has accepted them.
        if (softmax_axis_) return !graph.is_private(current_);
        if (const auto* softmax = node.as<SoftmaxNode>()) {
            softmax_axis_ = softmax->axes == Dims{shape.size() - 1} ? -1 : 0;
            return !softmax->kernel.logarithm;
        }
        if (is<Add>(node)) return take_mask(node.inputs[1 - position], {});
        if (is<Where>(node) && position > 0) {
            using enum AttentionMask::Kind;
            const std::optional<float> fill = graph.scalar(node.inputs[3 - position]);
            return fill && take_mask(node.inputs[0], {position == 1 ? fills_where_false : fills_where_true, *fill});
        }
        return inputs[AttentionNode::first_mask] == no_value && take_scale_or_cap(node, position);
    }

    /// b tanh(a x) is the soft cap b of the scores a b x, so a factor after the Tanh goes into both numbers.
    ZANT_COLD bool take_scale_or_cap(const Node& node, Index position) {
        float& cap = anchor.options.softcap;
        if (is<Tanh>(node)) return std::exchange(cap, 1.0F) == 0;
        const bool scales = is<Mul>(node) || (is<Div>(node) && position == 0);
        if (!scales) return false;
        const float factor = graph_->scalar(node.inputs[1 - position]).value_or(0);
        has_scale_ = has_scale_ && AttentionFacts::is_moderate(factor);
        if (!has_scale_) return true;
        anchor.scale = is<Mul>(node) ? anchor.scale * factor : anchor.scale / factor;
        if (cap == 0) return true;
        cap = is<Mul>(node) ? cap * factor : cap / factor;
        return AttentionFacts::is_moderate(cap);
    }

    ZANT_COLD bool take_mask(ValueId id, AttentionMask mask) {
        if (anchor.options.has_second_mask) return false;
        const Shape& shape = (*graph_)[current_].shape;
        Dims batch;
        if (shape != scores_ && !is_enlarged_) {
            // With a gap after each axis, strides can express a reshape only if it joins no axes.
            Layout spaced{scores_, {}};
            for (Index axis = 0; axis < scores_.size(); ++axis)
                spaced.strides.push_back(scores_.product(axis + 1, scores_.size()) << (scores_.size() - 1 - axis));
            batch = part(shape, 0, shape.size() - 2);
            const Dims& earlier = anchor.first_mask_batch;
            if (!reshaped(spaced, shape) || (!earlier.empty() && earlier != batch)) return false;
        }
        anchor.add_mask(inputs, id, mask, batch);
        return true;
    }

    ZANT_COLD Obstacle finish(const Node& last) {
        const Graph& graph = *graph_;
        inputs[AttentionNode::values] = last.inputs[1];
        const Value& keys = graph[inputs[AttentionNode::keys]];
        const Value& values = graph[last.inputs[1]];
        const AttentionFacts facts{graph[inputs[AttentionNode::queries]].shape,
                                   keys.shape,
                                   values.shape,
                                   scores_,
                                   is_enlarged_ ? Shape{} : scores_,
                                   *softmax_axis_,
                                   has_scale_ ? std::optional{anchor.scale} : std::nullopt,
                                   keys.constant || values.constant};
        if (facts.obstacle() != nullptr)
            return {facts.obstacle(), (keys.constant ? graph.nodes[nodes[0]] : last).output()};
        const Shape& result = graph[last.output()].shape;
        const bool has_same_batch = part(result, 0, result.size() - 1) == part(scores_, 0, scores_.size() - 1);
        if (graph[current_].shape != scores_ || (anchor.splits_batch() && !has_same_batch))
            return {"its two products have different batch axes"};
        return {graph[last.output()].must_be_exact ? rounded_later : nullptr};
    }

    const Graph* graph_;
    ValueId current_;
    Shape scores_;
    /// -1 for the last axis. Absent until the Softmax has been met.
    std::optional<Index> softmax_axis_;
    bool has_scale_ = true;
    bool is_enlarged_ = false;
};

/// Lists the ONNX nodes behind `id` with `node`, which does their work, unless something else reads `id` too.
ZANT_COLD inline bool list_with(Graph& graph, Node& node, ValueId id) {
    if (!graph.is_private(id) || graph[id].producer < 0) return false;
    for (const Index source : graph.node_of(id).sources) {
        if (std::find(node.sources.begin(), node.sources.end(), source) == node.sources.end())
            node.sources.insert(std::upper_bound(node.sources.begin(), node.sources.end(), source), source);
    }
    return true;
}

ZANT_COLD inline void fuse_attention_from(Graph& graph, Index first) {
    // Most products are a layer's own, and are turned down here at little cost.
    if (graph[graph.nodes[first].inputs[1]].constant) return;
    SpelledAttention found{graph, first};
    if (found.obstacle) return;
    Node& last = graph.nodes[found.nodes.back()];
    found.nodes.pop_back();
    last.inputs = std::move(found.inputs);
    last.primitive = Builder::make_primitive(found.anchor);
    for (const Index position : found.nodes) {
        const Node gone = std::exchange(graph.nodes[position], {});
        last.sources.insert(last.sources.end(), gone.sources.begin(), gone.sources.end());
    }
    std::sort(last.sources.begin(), last.sources.end());
}

}  // namespace zant::inline ZANT_TARGET::detail
