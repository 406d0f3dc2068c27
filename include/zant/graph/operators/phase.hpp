// The phase of a spectrum. ONNX has no atan2, so exporters write it as
//
//     angle = Atan(imaginary / real)
//     phase = Where(real < 0, Where(imaginary > 0, angle + pi, angle - pi), angle)
//
// That differs from atan2 where `imaginary` is exactly 0: it gives -pi for pi, and NaN if `real` is 0 too. A transform
// that leaves a rounding error there hides this, but ours gives exact zeros in the first and the last bin of a real
// signal. So for the parts of a transform, and for nothing else, both cases follow atan2, as the model did in training.
#pragma once

#include "../../kernels/fourier.hpp"
#include "dense_kernel.hpp"
#include "gather.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether a value's elements are picked from the result of a transform.
ZANT_COLD inline bool is_part_of_spectrum(const Graph& graph, ValueId id) {
    while (graph.producer<ViewNode>(id) != nullptr || graph.producer<GatherNode>(id) != nullptr)
        id = graph.node_of(id).inputs[0];
    const auto* source = graph.producer<DenseKernelNode>(id);
    return source != nullptr && source->kernel.type == &kernel_type_of<FourierKernel>;
}

/// An operand of the operator `op` if that computes `id`, or else `no_value`.
ZANT_COLD inline ValueId operand_if(const Graph& graph, ValueId id, const Operator& op, Index position) {
    const auto* source = graph.producer<ElementwiseNode>(id);
    return source != nullptr && source->instance.op == &op ? graph.node_of(id).inputs[position] : no_value;
}

ZANT_COLD inline void import_atan(Import& in) {
    const Graph& graph = in.graph();
    const ValueId x = in.float_input(0);
    const ValueId angle = apply<onnx_ops::Atan>(in, {x});
    const ValueId imaginary = operand_if(graph, x, operator_of<Div>, 0);
    const bool is_phase =
        is_part_of_spectrum(graph, imaginary) && is_part_of_spectrum(graph, operand_if(graph, x, operator_of<Div>, 1));
    in.output(is_phase ? apply<Where>(in, {imaginary, angle, imaginary}) : angle);
}

/// The condition for a Where that chooses `yes`: imaginary >= 0 if it is the inner one above, or else `condition`.
ZANT_COLD inline ValueId phase_condition(Builder& builder, ValueId condition, ValueId yes) {
    const Graph& graph = builder.graph();
    const ValueId angle = operand_if(graph, yes, operator_of<Add>, 0);
    const ValueId imaginary = operand_if(graph, angle, operator_of<Where>, 0);
    const auto* test = graph.producer<TypedMapNode>(condition);
    if (!is_part_of_spectrum(graph, imaginary) || test == nullptr || test->operation != Operation::less)
        return condition;
    const ValueIds sides = graph.node_of(condition).inputs;
    if (graph.scalar(sides[0]) != 0.0F || sides[1] != imaginary) return condition;
    return compare(builder, Operation::less_or_equal, sides[0], sides[1]);
}

inline constexpr OperatorEntry phase_operators[]{
    {"Atan", import_atan},
};

}  // namespace zant::inline ZANT_TARGET::detail
