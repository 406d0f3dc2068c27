// `Attention` as `Fuse` holds it. The rules that make it hold for every shape and axis; its kernel does not.
#pragma once

#include "../kernels/attention.hpp"
#include "chain.hpp"
#include "prepared.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class... Steps>
class PreparedAttention<AttentionWith<Steps...>> {
    using Kinds = List<Steps...>;
    static constexpr bool multiplies = std::is_same_v<Kinds, List<Mul>> || std::is_same_v<Kinds, List<Mul, Add>>;
    static constexpr bool divides = std::is_same_v<Kinds, List<Div>> || std::is_same_v<Kinds, List<Div, Add>>;
    static constexpr bool masks = (std::is_same_v<Steps, Add> || ...);

public:
    static constexpr Index most_weights = 2;

    explicit PreparedAttention(const AttentionWith<Steps...>& op)
        : scores_{MatMul{op.k}}, softmax_{Softmax{op.axis}}, mix_{MatMul{op.v}}, scale_{op.scale}, axis_{op.axis} {
        static_assert(Index{multiplies} + Index{divides} + Index{masks} == Kinds::size,
                      "zant: AttentionWith takes a Mul or a Div, an Add, or both in that order");
    }

    [[nodiscard]] Index missing_weights() const { return scores_.missing_weights() + mix_.missing_weights(); }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        return dense(plan(call, inputs).result);
    }

    void run(const Invocation& call, AnchorInputs inputs, NoActivation none) const {
        const Plan found = plan(call, inputs);
        if (!suits_kernel(found, inputs)) {
            run_in_turn(call, found, inputs);
            return;
        }
        const Shape& shape = found.result;
        const auto batched = [&](const Layout& layout, Index rows, Index columns) {
            return expanded(layout, concatenated(part(shape, 0, shape.size() - 2), {rows, columns}));
        };
        const Input* const mask = masks ? inputs[Kinds::size] : nullptr;
        const Index queries = shape[shape.size() - 2];
        const Index depth = found.q->shape().back();
        const Index keys = found.k->shape().back();
        call.launch(plan_attention(batched(found.q->layout, queries, depth), batched(found.k->layout, depth, keys),
                                   batched(masks ? mask->layout : Layout{}, queries, keys),
                                   batched(found.v->layout, keys, shape.back()), whole_scale(inputs)),
                    none,
                    {shape,
                     {row_major_order(shape.size()), Traversal::Columns::last_axis},
                     {found.q->data, found.k->data, masks ? mask->data : nullptr, found.v->data},
                     {found.q, found.k, mask, found.v}});
    }

private:
    struct Plan {
        const Input* q = nullptr;
        /// Null where the constructor took them.
        const Input* k = nullptr;
        const Input* v = nullptr;
        Shape product{};
        /// The product's shape after the steps.
        Shape weights{};
        Shape result{};
    };

    /// The inputs of one of the two products.
    struct Factors {
        const Input* both[2];

        [[nodiscard]] AnchorInputs inputs() const { return {both, both[1] != nullptr ? 2U : 1U}; }
    };

    Plan plan(const Invocation& call, AnchorInputs inputs) const {
        const AnchorInputs given = inputs.subspan(1 + Kinds::size);
        call.check_weights(std::ssize(given), missing_weights());
        Plan found{inputs[0], scores_.missing_weights() > 0 ? given.front() : nullptr,
                   mix_.missing_weights() > 0 ? given.back() : nullptr};
        found.weights = found.product = scores_.result(call, Factors{found.q, found.k}.inputs()).shape;
        for (Index i = 1; i <= Kinds::size; ++i) found.weights = call.common_shape(found.weights, inputs[i]->shape());
        const Input weights{nullptr, dense(found.weights)};
        found.result = mix_.result(call, Factors{&weights, found.v}.inputs()).shape;
        return found;
    }

    [[nodiscard]] float whole_scale(AnchorInputs inputs) const {
        if constexpr (multiplies) return scale_ * *inputs[1]->data;
        if constexpr (divides) return scale_ / *inputs[1]->data;
        return scale_;
    }

    /// Weights from the constructor are better packed once, by the products themselves.
    [[nodiscard]] bool suits_kernel(const Plan& found, AnchorInputs inputs) const {
        for (const Input* matrices : {found.q, found.k, found.v}) {
            if (matrices == nullptr || matrices->layout.rank() < 2 || matrices->shape().product() == 0) return false;
        }
        if (found.weights != found.product || (axis_ != -1 && axis_ != found.weights.size() - 1)) return false;
        if ((multiplies || divides) && inputs[1]->shape().product() != 1) return false;
        // The kernel scales K and not the product, which is the same only while nothing overflows.
        const float scale = whole_scale(inputs);
        return scale * scale > 1e-12F && scale * scale < 1e12F;
    }

    void run_in_turn(const Invocation& call, const Plan& found, AnchorInputs inputs) const {
        const Index room = round_up(greater(found.product.product(), found.weights.product()), 16);
        float* const memory = workspace(Workspace::scores, dense({2, room})).data;
        const Output first{memory, dense(found.product)};
        const Output second{memory + room, dense(found.weights)};
        const Output third{memory, second.layout};
        const Input product = first;
        const Input scaled = second;
        const Input weights = third;
        scores_.run(call.writing(first), Factors{found.q, found.k}.inputs(), NoActivation{});

        const Written<Mul, Steps...> steps;
        const Pass pass = steps.pass(false);
        const Input scale{&scale_, {}};
        Invocation map = call.writing(second);
        map.operands[map.operand_count++] = &product;
        map.operands[map.operand_count++] = &scale;
        for (Index i = 1; i <= Kinds::size; ++i) map.operands[map.operand_count++] = inputs[i];
        map.pass = &pass;
        map.map();

        softmax_.run(call.writing(third), Factors{&scaled, nullptr}.inputs(), NoActivation{});
        mix_.run(call, Factors{&weights, found.v}.inputs(), NoActivation{});
    }

    PreparedProduct scores_;
    PreparedWithoutWeights<Softmax> softmax_;
    PreparedProduct mix_;
    float scale_;
    Index axis_;
};

}  // namespace zant::inline ZANT_TARGET::detail
