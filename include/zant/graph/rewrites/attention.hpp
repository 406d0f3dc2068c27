// MatMul, scale, mask, Softmax, MatMul as one step.
#pragma once

#include <cmath>

#include "../../kernels/attention.hpp"
#include "../operators/along_axes.hpp"
#include "../operators/matmul.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: Q, K (transposed, as the first product takes it), an optional mask, and V.
struct AttentionNode : Primitive {
    float scale = 1;

    ZANT_COLD void lower(Lowering& lowering, const Node& node) const override {
        const Shape result = lowering.graph()[node.output()].shape;
        const Index rank = result.size();
        const Placed q = lowering.input(node.inputs[0]);
        const Placed k = lowering.input(node.inputs[1]);
        const Placed mask = lowering.input(node.inputs[2]);
        const Placed v = lowering.input(node.inputs[3]);
        const auto batched = [&](const Placed& tensor, Index rows, Index columns) {
            return expanded(tensor.layout, concatenated(part(result, 0, rank - 2), {rows, columns}));
        };
        const Index queries = result[rank - 2];
        const Index depth = q.shape().back();
        const Index keys = k.shape().back();
        lowering.emit(plan_attention(batched(q, queries, depth), batched(k, depth, keys), batched(mask, queries, keys),
                                     batched(v, keys, result.back()), scale),
                      {row_major_order(rank), Traversal::Columns::last_axis}, {q, k, mask, v});
    }
};

/// Follows the pattern backwards from its last product.
class AttentionMatcher {
public:
    explicit AttentionMatcher(Graph& graph) : graph_{&graph} {}

    ZANT_COLD void fuse(Node& last) {
        if (!is_plain_product(last) || !graph_->is_private(last.inputs[0]) || (*graph_)[last.output()].must_be_exact)
            return;
        const auto* softmax = graph_->producer<SoftmaxNode>(last.inputs[0]);
        const Shape shape = (*graph_)[last.inputs[0]].shape;
        if (softmax == nullptr || softmax->kernel.logarithm || softmax->axes != Dims{shape.size() - 1}) return;
        const ValueId masked = graph_->node_of(last.inputs[0]).inputs[0];
        const auto* sum = graph_->producer<ElementwiseNode>(masked);
        const bool has_mask = sum != nullptr && sum->is<Add>() && graph_->is_private(masked);
        for (Index side = 0; side < (has_mask ? 2 : 1); ++side) {
            absorbed_ = {last.inputs[0]};
            scale_ = 1;
            if (has_mask) absorbed_.push_back(masked);
            const ValueId product = without_scale(has_mask ? graph_->node_of(masked).inputs[side] : masked);
            if (!graph_->is_private(product) || (*graph_)[product].shape != shape ||
                graph_->producer<MatMulNode>(product) == nullptr || !is_plain_product(graph_->node_of(product))) {
                continue;
            }
            absorbed_.push_back(product);
            const std::vector<ValueId> factors = graph_->node_of(product).inputs;
            replace(last, {without_scale(factors[0]), without_scale(factors[1]),
                           has_mask ? graph_->node_of(masked).inputs[1 - side] : no_value, last.inputs[1]});
            return;
        }
    }

private:
    /// Constant weights are better packed once, by the product itself.
    [[nodiscard]] bool is_plain_product(const Node& node) const {
        const auto* product = node.as<MatMulNode>();
        if (product == nullptr || node.input(2) != no_value) return false;
        const GemmAttributes& attributes = product->attributes;
        const Value& right = (*graph_)[node.inputs[1]];
        return !attributes.transA && !attributes.transB && attributes.alpha == 1 && !right.constant &&
               (*graph_)[node.inputs[0]].shape.size() >= 2 && right.shape.size() >= 2;
    }

    /// The value before a multiplication or division by a moderate constant, which joins the scale.
    ZANT_COLD ValueId without_scale(ValueId id) {
        const auto* op = graph_->producer<ElementwiseNode>(id);
        if (op == nullptr || !graph_->is_private(id) || !(op->is<Mul>() || op->is<Div>())) return id;
        const std::vector<ValueId>& inputs = graph_->node_of(id).inputs;
        const Index side = op->is<Mul>() && graph_->scalar(inputs[0]) ? 1 : 0;
        const float factor = graph_->scalar(inputs[1 - side]).value_or(0);
        const bool is_moderate = std::abs(factor) > 1e-6F && std::abs(factor) < 1e6F;
        if (!is_moderate || (*graph_)[inputs[side]].shape != (*graph_)[id].shape) return id;
        scale_ = op->is<Mul>() ? scale_ * factor : scale_ / factor;
        absorbed_.push_back(id);
        return inputs[side];
    }

    ZANT_COLD void replace(Node& last, std::vector<ValueId> inputs) {
        for (const ValueId id : absorbed_) {
            const Node gone = std::exchange(graph_->node_of(id), {});
            last.sources.insert(last.sources.end(), gone.sources.begin(), gone.sources.end());
        }
        std::sort(last.sources.begin(), last.sources.end());
        AttentionNode attention;
        attention.scale = scale_;
        attention.label = "Attention";
        attention.is_anchor = attention.writes_once = true;
        last.primitive = Builder::boxed(attention);
        last.inputs = std::move(inputs);
    }

    Graph* graph_;
    /// The results of the nodes that the step takes over.
    std::vector<ValueId> absorbed_;
    float scale_ = 1;
};

ZANT_COLD inline void fuse_attention(Builder& builder) {
    if (!builder.options().fuse) return;
    AttentionMatcher matcher{builder.graph()};
    for (Node& node : builder.graph().nodes) matcher.fuse(node);
}

}  // namespace zant::inline ZANT_TARGET::detail
