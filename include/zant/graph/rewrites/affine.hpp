// Folds a scale and a shift along the output channels into the weights and bias of a convolution or a product.
// An integer one keeps its weights, and gets new scales.
#pragma once

#include <cmath>

#include "../operators/conv.hpp"
#include "../operators/matmul.hpp"
#include "../quantized/anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

class AffineFolder {
public:
    explicit AffineFolder(Builder& builder)
        : builder_{&builder}, graph_{&builder.graph()}, folds_(builder.graph().nodes.size()) {}

    /// The anchor takes the place of the elementwise node at `position`, so a run of such nodes folds one by one.
    ZANT_COLD void fold(Index position) {
        const Node follower = graph_->nodes[position];
        const auto* op = follower.as<ElementwiseNode>();
        if (op == nullptr || (*graph_)[follower.output()].must_be_exact) return;
        for (Index side = 0; side < (op->instance.op->link.commutes || op->is<Sub>() ? 2 : 1); ++side) {
            const ValueId x = follower.inputs[side];
            if (graph_->producer<ConvNode>(x) == nullptr && graph_->producer<MatMulNode>(x) == nullptr &&
                graph_->producer<IntegerNode>(x) == nullptr)
                continue;
            const Index folds = folds_[(*graph_)[x].producer];
            if (folds == most_folds || !graph_->is_private(x)) continue;
            Node anchor = graph_->node_of(x);
            if (!may_join(anchor, follower, builder_->options().fuse) ||
                builder_->shape(x) != builder_->shape(follower.output()) || !absorb(anchor, follower, side)) {
                continue;
            }
            folds_[position] = folds + 1;
            graph_->node_of(x) = {};
            anchor.outputs = follower.outputs;
            anchor.sources.insert(anchor.sources.end(), follower.sources.begin(), follower.sources.end());
            graph_->nodes[position] = std::move(anchor);
            return;
        }
    }

private:
    /// Each fold makes new weights, so a longer run of arithmetic stays in the anchor's tail.
    static constexpr Index most_folds = 16;

    ZANT_COLD bool absorb(Node& anchor, const Node& follower, Index side) {
        const ElementwiseNode& op = *follower.as<ElementwiseNode>();
        const bool scales = op.is<Mul>() || op.is<Div>() || op.is<MulAdd>() || (op.is<Sub>() && side == 1);
        if (!scales && !op.is<Add>() && !op.is<Sub>()) return false;
        const Shape result = builder_->shape(anchor.output());
        const auto* integer = anchor.as<IntegerNode>();
        const bool convolves = anchor.as<ConvNode>() != nullptr || (integer != nullptr && integer->geometry);
        const Index axis = convolves ? 1 : result.size() - 1;
        const Index scaled = integer != nullptr ? integer_input::scales : 1;
        const Index added = integer != nullptr ? integer_input::bias : 2;
        if (builder_->rank(anchor.inputs[1]) < 2 || (scales && !builder_->is_constant(anchor.inputs[scaled])))
            return false;
        ValueId bias = anchor.input(added);
        if (bias != no_value &&
            !(builder_->is_constant(bias) && runs_along(bias, result, result.size() - 1, result[axis]))) {
            return false;
        }
        std::vector<ValueId> terms;
        for (Index i = 0; i < std::ssize(follower.inputs); ++i) {
            const ValueId id = follower.inputs[i];
            if (i == side) continue;
            if (!builder_->is_constant(id) || !runs_along(id, result, axis, result[axis]) || !is_tame(id, op.is<Div>()))
                return false;
            terms.push_back(id);
        }
        for (ValueId& id : terms) id = per_channel(id, result[axis]);
        bias = bias == no_value ? per_channel(builder_->scalar(0), result[axis]) : per_channel(bias, result[axis]);
        if (auto* product = anchor.as<MatMulNode>(); product != nullptr && product->attributes.beta != 1) {
            bias = apply<Mul>(*builder_, {bias, builder_->scalar(std::exchange(product->attributes.beta, 1))});
        }
        if (scales)
            scale_weights(anchor, op.is<Sub>() ? per_channel(builder_->scalar(-1), result[axis]) : terms[0],
                          op.is<Div>());
        terms.insert(terms.begin() + side, bias);
        anchor.inputs.resize(greater(std::ssize(anchor.inputs), 3));
        anchor.inputs[added] = elementwise(*builder_, op.instance, terms);
        return true;
    }

    /// Whether a value that broadcasts to `result` changes along `axis` alone.
    [[nodiscard]] bool runs_along(ValueId id, const Shape& result, Index axis, Index channels) const {
        const Shape shape = builder_->shape(id);
        const Index own = axis - (result.size() - shape.size());
        return shape.product() == 1 || (own >= 0 && shape[own] == channels && shape.product() == channels);
    }

    /// An infinite factor would turn a zero weight into NaN.
    [[nodiscard]] ZANT_COLD bool is_tame(ValueId id, bool divides) const {
        const std::span<float> values = (*graph_)[id].constant.values<float>();
        return std::all_of(values.begin(), values.end(),
                           [&](float x) { return std::abs(x) < 1e18F && (!divides || std::abs(x) > 1e-18F); });
    }

    ZANT_COLD ValueId per_channel(ValueId id, Index channels) {
        const std::span<float> values = (*graph_)[id].constant.values<float>();
        if (std::ssize(values) == channels) return reshape(*builder_, id, {channels});
        return builder_->constant({channels}, std::vector<float>(channels, values[0]).data());
    }

    /// Makes new weights, since another node may share the old.
    ZANT_COLD void scale_weights(Node& anchor, ValueId factors, bool divides) {
        if (anchor.as<IntegerNode>() != nullptr) {
            ValueId& scales = anchor.inputs[integer_input::scales];
            scales = divides ? apply<Div>(*builder_, {scales, factors}) : apply<Mul>(*builder_, {scales, factors});
            return;
        }
        const Shape shape = builder_->shape(anchor.inputs[1]);
        const Index channels = builder_->shape(factors)[0];
        // The weights as [groups][rows][output channels of a group][taps].
        Shape grouped{1, shape.product() / channels, channels, 1};
        const auto* conv = anchor.as<ConvNode>();
        if (conv != nullptr && conv->geometry.transposed) {
            grouped = {conv->geometry.groups, shape[0] / conv->geometry.groups, shape[1],
                       shape.product(2, shape.size())};
        } else if (conv != nullptr || anchor.as<MatMulNode>()->attributes.transB) {
            grouped = {1, 1, channels, shape.product() / channels};
        }
        const std::vector<ValueId> operands{reshape(*builder_, anchor.inputs[1], grouped),
                                            reshape(*builder_, factors, {grouped[0], 1, grouped[2], 1})};
        anchor.inputs[1] =
            reshape(*builder_, divides ? apply<Div>(*builder_, operands) : apply<Mul>(*builder_, operands), shape);
    }

    Builder* builder_;
    Graph* graph_;
    /// For each node, how many others have been folded into it.
    std::vector<Index> folds_;
};

ZANT_COLD inline void fold_affine(Builder& builder) {
    AffineFolder folder{builder};
    for (Index position = 0; position < std::ssize(builder.graph().nodes); ++position) folder.fold(position);
}

}  // namespace zant::inline ZANT_TARGET::detail
