// The primitive behind reductions, Softmax and the normalizations.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `Kernel` over the lines of its one input along `axes`. The result has the input's shape, or those axes reduced.
template <class Kernel>
using AlongAxesNode = AnchorNode<LinesAnchor<Kernel>>;

using ReduceNode = AlongAxesNode<ReduceKernel>;
using SoftmaxNode = AlongAxesNode<SoftmaxKernel>;
using NormalizeNode = AlongAxesNode<NormalizeKernel>;

/// Adds an anchor of ops/along_axes.hpp on a float value, and checks its axes.
template <AlongAxes Op>
ZANT_COLD ValueId along_axes(Builder& builder, ValueId x, const Op& op) {
    OperandLayouts operands{dense(builder.shape(x))};
    Fault fault;
    const auto anchor = anchor_of(op, operands, fault);
    fault.raise_if_any();
    return builder.add(AnchorNode{anchor, label_of<Op>()}, {x}, ElementType::float32, operands.result);
}

/// Checks the axis. Before opset 13, that axis and all after it count as one.
ZANT_COLD inline ValueId softmax(Builder& builder, ValueId x, std::int64_t axis, std::int64_t opset, bool logarithm) {
    const Shape shape = builder.shape(x);
    SoftmaxNode node;
    node.label = logarithm ? "LogSoftmax" : "Softmax";
    node.axes = opset < 13 ? axes_from(checked_axis(axis, shape), shape) : Dims{checked_axis(axis, shape)};
    node.kernel.logarithm = logarithm;
    return builder.add(node, {x}, ElementType::float32, shape);
}

ZANT_COLD inline void import_softmax(Import& in) {
    const std::int64_t axis = in.integer("axis", in.opset() < 13 ? 1 : -1);
    in.output(softmax(in, in.float_input(0), axis, in.opset(), in.node.op_type == "LogSoftmax"));
}

inline constexpr OperatorEntry along_axes_operators[]{
    {"Softmax", import_softmax},
    {"LogSoftmax", import_softmax},
    {"GlobalAveragePool", [](Import& in) { in.output(along_axes(in, in.float_input(0), GlobalAveragePool{})); }},
    {"GlobalMaxPool", [](Import& in) { in.output(along_axes(in, in.float_input(0), GlobalMaxPool{})); }},
};

}  // namespace zant::inline ZANT_TARGET::detail
