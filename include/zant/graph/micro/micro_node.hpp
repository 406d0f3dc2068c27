// The primitive for the layers of a microcontroller: one, or several that run in strips.
#pragma once

#include "../../memory/overlaps.hpp"
#include "../emitter.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the first layer's input, a second operand or none, and each layer's packed constants.
struct MicroNode : Primitive {
    static constexpr Index first_packed = 2;
    MicroGroup group;

    explicit MicroNode(const MicroGroup& layers) : group{layers} { label = group.label(); }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const auto copy = [&](const Placed& from, const Placed& to) { emitter.copy(from, to); };
        const auto add = [&](StepTensors tensors) {
            SmallVector<Placed> inputs{tensors[micro_tensor::x], tensors[micro_tensor::second],
                                       tensors[micro_tensor::work]};
            for (Index i = first_packed; i < std::ssize(node.inputs); ++i)
                inputs.push_back(emitter.input(node.inputs[i]));
            group.visit([&](const auto& kernel) { emitter.emit_into(kernel, tensors[micro_tensor::result], inputs); });
        };
        place_micro_step(emitter.placement(), group, node.output(), emitter.input(node.inputs[0]),
                         emitter.input(node.inputs[1]), copy, add);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
