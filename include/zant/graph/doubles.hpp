// The primitive for elementwise work in float64.
#pragma once

#include <vector>

#include "../kernels/double_map.hpp"
#include "builder.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct DoubleMapNode : Primitive {
    Operation operation = Operation::identity;
    DoubleFunction function = DoubleFunction::none;

    bool describe(Recipe& recipe) const override {
        recipe.add(operation, function);
        return true;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const SmallVector<Placed> tensors = place_map(emitter, node);
        DoubleMapKernel kernel{{tensors[0].shape().product()}, operation, function, {}, std::ssize(tensors)};
        for (Index t = 0; t < kernel.tensors; ++t) kernel.types[t] = tensors[t].type;
        emitter.emit_over(kernel, {order_of(tensors[0].layout)}, tensors, {});
    }

    /// The result of an elementwise node, in the axis order of its operands, and then those operands.
    ZANT_COLD static SmallVector<Placed> place_map(Emitter& emitter, const Node& node) {
        const Dims order = order_of_operands(emitter, node.inputs, emitter.graph()[node.output()].shape);
        SmallVector<Placed> tensors{emitter.placement().choose(node.output(), order, Fit::any)};
        for (const ValueId id : node.inputs) tensors.push_back(emitter.input(id));
        return tensors;
    }
};

/// function(operation(operands...)), computed in float64 and converted to `result`. Checks that the operands broadcast.
ZANT_COLD inline ValueId double_map(Builder& builder, Operation operation, const ValueIds& operands, ElementType result,
                                    DoubleFunction function = DoubleFunction::none) {
    DoubleMapNode node;
    node.operation = operation;
    node.function = function;
    return builder.add(node, operands, result, broadcast_shape(builder, operands));
}

ZANT_COLD inline ValueId double_map(Builder& builder, DoubleFunction function, ValueId x, ElementType result) {
    return double_map(builder, Operation::identity, {x}, result, function);
}

}  // namespace zant::inline ZANT_TARGET::detail
