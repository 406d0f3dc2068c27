// The primitive behind reductions, Softmax and the normalizations.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `Kernel` over the lines of its one input along `axes`. The result has the input's shape, or those axes reduced.
template <class Kernel>
struct AlongAxesNode : Primitive {
    Dims axes;
    /// All but its `lines`, which depend on the layout.
    Kernel kernel;

    ZANT_COLD void lower(Lowering& lowering, const Node& node) const override {
        Placed x = lowering.input(node.inputs[0]);
        const LinePlan plan = plan_lines(x.layout, axes);
        if (plan.copies) x = lowering.input(node.inputs[0], plan.order);
        Kernel planned = kernel;
        planned.lines = plan.lines;
        lowering.emit(planned, {surviving_order(plan.order, axes, lowering.graph()[node.output()].shape.size())}, {x});
    }
};

using ReduceNode = AlongAxesNode<ReduceKernel>;
using SoftmaxNode = AlongAxesNode<SoftmaxKernel>;
using NormalizeNode = AlongAxesNode<NormalizeKernel>;

/// Adds an anchor of ops/along_axes.hpp on a float value, and checks its axes.
template <AlongAxes Op>
ZANT_COLD ValueId along_axes(Builder& builder, ValueId x, const Op& op) {
    const Shape shape = builder.shape(x);
    Fault fault;
    AlongAxesNode<decltype(op.kernel(Lines{}))> node;
    node.axes = op.along(shape, fault);
    fault.raise_if_any();
    node.kernel = op.kernel({.length = permuted(shape, node.axes).product()});
    node.is_anchor = true;
    node.label = label_of<Op>();
    return builder.add(node, {x}, ElementType::float32, op.output_shape(shape, node.axes));
}

/// Before opset 13, the axis and all after it count as one.
ZANT_COLD inline void import_softmax(Import& in) {
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", in.opset() < 13 ? 1 : -1), shape);
    SoftmaxNode node;
    node.axes = in.opset() < 13 ? axes_from(axis, shape) : Dims{axis};
    node.kernel.logarithm = in.node.op_type == "LogSoftmax";
    node.is_anchor = true;
    in.output(in.builder.add(node, {in.float_input(0)}, ElementType::float32, shape));
}

inline constexpr OperatorEntry along_axes_operators[]{
    {"Softmax", import_softmax},
    {"LogSoftmax", import_softmax},
    {"GlobalAveragePool", [](Import& in) { in.output(along_axes(in, in.float_input(0), GlobalAveragePool{})); }},
    {"GlobalMaxPool", [](Import& in) { in.output(along_axes(in, in.float_input(0), GlobalMaxPool{})); }},
};

}  // namespace zant::inline ZANT_TARGET::detail
