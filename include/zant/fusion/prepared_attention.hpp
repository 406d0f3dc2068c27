// `Attention` as `Fuse` holds it. The rules make it before any shape is known, so where its kernel does not apply, it
// runs as the operators that it stands for.
#pragma once

#include "prepared.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class Op>
class PreparedAttention;

template <class... Steps>
class PreparedAttention<AttentionWith<Steps...>> {
    using Kinds = List<Steps...>;
    using Product = PreparedAnchor<MatMul, KernelSet::all>;
    using Weighting = PreparedAnchor<Softmax, KernelSet::all>;
    static constexpr bool multiplies = std::is_same_v<Kinds, List<Mul>> || std::is_same_v<Kinds, List<Mul, Add>>;
    static constexpr bool divides = std::is_same_v<Kinds, List<Div>> || std::is_same_v<Kinds, List<Div, Add>>;
    static constexpr bool masks = (std::is_same_v<Steps, Add> || ...);

public:
    static constexpr Index most_weights = 2;
    static constexpr Index plan_bytes = Product::plan_bytes + Weighting::plan_bytes;

    explicit PreparedAttention(const AttentionWith<Steps...>& op)
        : scores_{MatMul{op.k}}, softmax_{Softmax{op.axis}}, mix_{MatMul{op.v}}, scale_{op.scale}, axis_{op.axis} {
        static_assert(Index{multiplies} + Index{divides} + Index{masks} == Kinds::size,
                      "zant: AttentionWith takes a Mul or a Div, an Add, or both in that order");
    }

    [[nodiscard]] Index missing_weights() const { return scores_.missing_weights() + mix_.missing_weights(); }

    /// `given` are the queries, an operand for each of `Steps`, and those of the keys and values that the call passes.
    ZANT_COLD CallTensor plan(CallPlanner& planner, CallTensors given, const StageCall& stage,
                              NoActivation /*none*/) const {
        planner.check_weights(std::ssize(given) - 1 - Kinds::size, missing_weights());
        const CallTensor keys = scores_.missing_weights() > 0 ? given[1 + Kinds::size] : CallTensor{};
        const CallTensor values = mix_.missing_weights() > 0 ? given.back() : CallTensor{};
        const CallTensor first[]{given[0], keys};
        const CallTensors first_factors{first, keys ? 2U : 1U};

        AttentionFacts facts{given[0].shape(),
                             keys.shape(),
                             values.shape(),
                             scores_.result_shape(planner, first_factors),
                             {},
                             axis_,
                             whole_scale(planner, given),
                             !keys || !values};
        facts.weights = facts.scores;
        for (Index i = 1; i <= Kinds::size; ++i) facts.weights = planner.common_shape(facts.weights, given[i].shape());
        CallTensor second[]{CallTensor::at(nullptr, dense(facts.weights)), values};
        const CallTensors second_factors{second, values ? 2U : 1U};

        if (facts.obstacle() == nullptr) {
            CallTensor inputs[]{given[0], keys, masks ? given[Kinds::size] : CallTensor{}, values};
            const OperandLayouts operands{given[0].layout, keys.layout, inputs[2].layout, values.layout,
                                          mix_.result_shape(planner, second_factors)};
            return planner.add_anchor(
                lower(AttentionAnchor{facts.scale.value_or(1)}, operands, native_target, LoweringOptions{}),
                KernelCall::no_activation, operands.result, inputs, stage);
        }
        CallTensor operands[2 + Kinds::size]{scores_.plan(planner, first_factors, {}), CallTensor::at(&scale_)};
        for (Index i = 1; i <= Kinds::size; ++i) operands[1 + i] = given[i];
        const CallTensor scaled =
            planner.add_map({operands, TailCode::of(steps_, Section<Scaling, 0, Scaling::size, false>::inputs)});
        second[0] = softmax_.plan(planner, {&scaled, 1}, {});
        return mix_.plan(planner, second_factors, stage);
    }

private:
    using Scaling = Written<Mul, Steps...>;

    ZANT_COLD std::optional<float> whole_scale([[maybe_unused]] CallPlanner& planner,
                                               [[maybe_unused]] CallTensors given) const {
        if constexpr (multiplies || divides) {
            const std::optional<float> factor = planner.value_of(given[1]);
            if (!factor) return std::nullopt;
            return multiplies ? scale_ * *factor : scale_ / *factor;
        }
        return scale_;
    }

    Product scores_;
    Scaling steps_;
    Weighting softmax_;
    Product mix_;
    float scale_;
    Index axis_;
};

}  // namespace zant::inline ZANT_TARGET::detail
