// An anchor of floats as `Fuse` holds it: its weights are packed once, and it is lowered when a call is planned.
//
// The classes for the other heads of a stage have the same members: `most_weights` that a call may pass to it, the
// `missing_weights()` that a call must pass, the `plan_bytes` that its steps take, and `plan`.
#pragma once

#include "../lowering/lower_weightless.hpp"
#include "kept_weights.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Room for an anchor's step, and for those around it: a copy of its input, a tail apart, and a copy to the output.
template <class Anchor, KernelSet Set>
inline constexpr Index anchor_plan_bytes = 3 * copy_step_bytes + step_bytes(KernelsOf<Anchor, Set>{});

template <class Op>
using AnchorOf = decltype(anchor_of(std::declval<Op>(), std::declval<OperandLayouts&>(), std::declval<Fault&>()));

template <Convolves Op>
ZANT_COLD void check_filters(const Op& op, Fault& fault) {
    const Weights weights = op.weights;
    if (weights.data == nullptr && !weights.is_quantized())
        fault.report("the weights are missing; pass them to the chain's constructor");
    check_conv_weights(weights.shape(), op.bias.data != nullptr ? &op.bias.shape() : nullptr, op.attributes.group,
                       Op::is_transposed, fault);
}

/// A `Gemm` of a chain takes only matrices, although the one that a `Model` makes of `Dense` does not.
template <class Op>
void check_ranks(const OperandLayouts& operands, Fault& fault) {
    if (std::is_same_v<Op, Gemm> && (operands.x.rank() != 2 || operands.weights.rank() != 2))
        fault.report("A and B must be matrices, but they are ", operands.x.shape, " and ", operands.weights.shape);
}

template <class Op, KernelSet Set>
class PreparedAnchor {
public:
    static constexpr Index most_weights = Multiplies<Op> ? 2 : 0;
    static constexpr Index plan_bytes = anchor_plan_bytes<AnchorOf<Op>, Set>;

    ZANT_COLD explicit PreparedAnchor(const Op& op) : op_{op} {
        Fault fault;
        if constexpr (Convolves<Op>) {
            keep_filters(op, fault);
        } else if constexpr (requires { op.conv; }) {
            keep_filters(op.conv, fault);
        } else if constexpr (Multiplies<Op>) {
            keep_matrix(op);
        } else if constexpr (Recurs<Op>) {
            const auto kernel = op.plan_packing(fault);
            raise_if_any(label_of<Op>(), fault);
            const OwnedTensor copies[]{OwnedTensor{op.weights}, OwnedTensor{op.recurrence}, OwnedTensor{op.bias}};
            const float* const arrays[]{copies[0].data(), copies[1].data(), copies[2].data()};
            packed_.add({}, kernel, +arrays);
        }
        raise_if_any(label_of<Op>(), fault);
    }

    [[nodiscard]] Index missing_weights() const { return Multiplies<Op> && !has_weights() ? 1 : 0; }

    /// `given` are the anchor's operands, and then the weights that came with the call.
    [[nodiscard]] ZANT_COLD Shape result_shape(CallPlanner& planner, CallTensors given) const {
        return resolve(planner, given).operands.result;
    }

    template <class Activation = NoActivation>
    ZANT_COLD CallTensor plan(CallPlanner& planner, CallTensors given, const StageCall& stage,
                              const Activation& activation = KernelCall::no_activation) const {
        auto [inputs, operands, anchor] = resolve(planner, given);
        const auto lowered = lower(anchor, operands, native_target, LoweringOptions<Set>{});
        if (lowered.packs) inputs[1] = packed_.chosen(lowered.choice);
        return planner.add_anchor(lowered, activation, operands.result, inputs, stage);
    }

private:
    struct Resolved {
        /// The input, the weights and the addend.
        CallTensor inputs[3];
        OperandLayouts operands;
        AnchorOf<Op> anchor;
    };

    [[nodiscard]] bool has_weights() const { return !packed_.empty() || unpacked_.data() != nullptr; }

    ZANT_COLD ZANT_NOINLINE Resolved resolve(CallPlanner& planner, CallTensors given) const {
        Resolved found{{given[0], unpacked_.tensor(), arity_of<Op>() == 2 ? given[1] : addend_.tensor()}, {}, {}};
        auto& [x, weights, addend] = found.inputs;
        if (!packed_.empty()) weights.layout = packed_layout_;
        if constexpr (Multiplies<Op>) {
            Index next = arity_of<Op>();
            if (!has_weights() && next == std::ssize(given))
                planner.fail("B is missing; pass it to the chain's constructor, or in the call after A");
            if (!has_weights()) weights = given[next++];
            if (std::is_same_v<Op, Gemm> && !addend && next < std::ssize(given)) addend = given[next++];
            planner.check_weights(std::ssize(given), next);
        }
        found.operands = {.x = x.layout,
                          .weights = weights.layout,
                          .addend = addend ? std::optional{addend.layout} : std::nullopt,
                          .x_type = x.type,
                          .constant_weights = !packed_.empty()};
        Fault fault;
        check_ranks<Op>(found.operands, fault);
        found.anchor = anchor_of(op_, found.operands, fault);
        planner.check(fault);
        if (!found.operands.addend) addend = {};
        return found;
    }

    void pack(const auto& op, const View<const float>& weights, Fault& fault) {
        packed_layout_ = weights.layout;
        packed_.add_all<Set>(op, weights.layout, weights.data, fault,
                             [&](OperandLayouts& operands, Fault& found) { return anchor_of(op_, operands, found); });
    }

    void keep_filters(const auto& conv, Fault& fault) {
        check_filters(conv, fault);
        if (fault) return;
        addend_ = OwnedTensor{conv.bias};
        pack(conv, RealWeights{label_of<Op>(), conv.weights, 0}.view(), fault);
    }

    /// A B that is no single matrix is kept as it is. If it makes no sense, the call will say so.
    void keep_matrix(const Op& op) {
        if constexpr (std::is_same_v<Op, Gemm>) addend_ = OwnedTensor{op.c};
        const Index rank = op.b.layout.rank();
        const RealWeights real{label_of<Op>(), op.b, gemm_attributes(op).transB ? 0 : rank - 1};
        if (is_absent(real.view())) return;
        Fault left_to_the_call;
        if (rank == 2 || (rank > 0 && !std::is_same_v<Op, Gemm>)) pack(op, real.view(), left_to_the_call);
        if (packed_.empty()) unpacked_ = OwnedTensor{real.view()};
    }

    /// Of its views, only the shapes are read after the constructor.
    Op op_;
    /// The layout that the weights were packed from.
    Layout packed_layout_{};
    PackedWeights packed_;
    OwnedTensor unpacked_;
    OwnedTensor addend_;
};

}  // namespace zant::inline ZANT_TARGET::detail
