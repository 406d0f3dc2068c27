// The primitive for the layers of a microcontroller: one, or several that run in strips.
#pragma once

#include "../../lowering/pack_micro.hpp"
#include "../../memory/overlaps.hpp"
#include "../emitter.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the first layer's input, a second operand or none, and each layer's packed constants.
struct MicroNode : Primitive {
    static constexpr Index first_packed = 2;
    StripKernel strips;
    Dims input_order;
    Dims second_order;
    Dims result_order;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        if (strips.count > 1) {
            emit_with(strips, emitter, node);
        } else {
            emit_with(MicroKernel{strips.unit, strips.layers[0]}, emitter, node);
        }
    }

private:
    template <class Kernel>
    ZANT_COLD void emit_with(const Kernel& kernel, Emitter& emitter, const Node& node) const {
        Placement<ValueGraph>& placement = emitter.placement();
        const Placed x = emitter.input(node.inputs[0], input_order);
        const Placed second = node.inputs[1] != no_value ? emitter.input(node.inputs[1], second_order) : Placed{};
        const Placed wanted = placement.choose(node.output(), result_order, Fit::exact);
        const bool is_in_order = is_dense(wanted.layout, result_order);
        const Placed y = is_in_order ? wanted : placement.temporary(wanted.type, dense(wanted.shape(), result_order));
        SmallVector<Placed> inputs{x, second, placement.temporary(ElementType::int8, dense({kernel.work_bytes()}))};
        for (Index i = first_packed; i < std::ssize(node.inputs); ++i) inputs.push_back(emitter.input(node.inputs[i]));
        note_overwrites(placement.storages(), kernel, y, x, second);
        emitter.emit_into(kernel, y, inputs);
        emitter.copy(y, wanted);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
