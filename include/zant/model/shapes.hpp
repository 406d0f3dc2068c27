// Gives each kind of layer its parameters and its shape, by the rules in ops/.
#pragma once

#include "builder.hpp"
#include "layers.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

constexpr ConvAttributes attributes_of(const ConvOptions& options) {
    return {options.strides,  options.pads,           options.dilations,    options.group,
            options.auto_pad, options.output_padding, options.output_shape, options.winograd};
}

constexpr void check_channels(Index channels, Fault& fault) {
    if (channels < 1) fault.report("it needs its number of output channels: Layer<..., \"name\", {.channels = N}>");
}

constexpr void add_conv(Builder& builder, Node node, const ConvOptions& options, Index rank, bool transposed) {
    Fault& fault = builder.fault;
    const Shape x = builder.shape(node.link.operands[0]);
    check_channels(options.channels, fault);
    const Dims kernel = options.kernel_shape.empty() ? Dims::filled(rank, 1) : options.kernel_shape;
    if (kernel.size() != rank) fault.report("kernel_shape has ", kernel.size(), " values, but ", rank, " are needed");
    if (x.size() != rank + 2) fault.report("the input is ", x, ", but must be N x C x ", rank, " spatial axes");
    const Index group = options.group;
    if (group < 1 || x[1] % group != 0 || options.channels % group != 0) {
        fault.report("group is ", group, ", but there are ", x[1], " input and ", options.channels, " output channels");
    }
    if (fault) return;
    const Shape weights = concatenated(
        transposed ? Shape{x[1], options.channels / group} : Shape{options.channels, x[1] / group}, kernel);
    node.shape = resolve_conv(x, weights, nullptr, attributes_of(options), transposed, fault).output_shape(x);
    if (!transposed) builder.bypass_conversion(node);
    builder.learn_weights(node, weights, Learned::Form::exact, options.channels);
    if (options.bias) node.bias = builder.learn({options.channels}, Learned::Form::exact, true);
    builder.add(node);
}

/// Where B is not learned, it is the node's second operand.
constexpr void add_product(Builder& builder, Node node, const GemmOptions& options, bool learns, bool takes_matrices) {
    Fault& fault = builder.fault;
    auto& operands = node.link.operands;
    Shape a = builder.shape(operands[0]);
    if (takes_matrices && a.size() != 2)
        fault.report("the input is ", a, ", but must be a matrix. Is Flatten missing?");
    if (a.empty()) fault.report("the input is a scalar");
    if (learns) check_channels(options.channels, fault);
    if (fault) return;
    a = oriented(dense(a), options.transA).shape;
    if (learns) {
        if (node.link.arity == 1) builder.bypass_conversion(node);
        builder.learn_weights(node, oriented(dense({a.back(), options.channels}), options.transB).shape,
                              options.transB ? Learned::Form::transposed_matrix : Learned::Form::matrix,
                              options.channels);
        if (options.bias) {
            (node.link.arity == 2 ? operands[1] : node.bias) =
                builder.learn({options.channels}, Learned::Form::broadcast, true);
        }
    } else {
        node.weights = operands[1];
        operands = {operands[0], operands[2]};
    }
    const Shape b = builder.shape(node.weights);
    if (takes_matrices && b.size() != 2) fault.report("B is ", b, ", but must be a matrix");
    if (fault) return;
    node.shape = product_shape(a, oriented(dense(b), options.transB).shape, fault);
    if (!broadcasts_to(builder.shape(operands[1]), node.shape)) {
        fault.report("a bias of ", builder.shape(operands[1]), " does not broadcast to the product, ", node.shape);
    }
    builder.add(node);
}

constexpr void add_pool(Builder& builder, Node node, const PoolAttributes& attributes) {
    const Shape x = builder.shape(node.link.operands[0]);
    node.shape = resolve_pool(x, attributes, builder.fault).output_shape(x[0], x[1]);
    builder.add(node);
}

template <AlongAxes Op>
constexpr void add_along_axes(Builder& builder, Node node, const Op& op) {
    const Shape x = builder.shape(node.link.operands[0]);
    const Dims axes = op.along(x, builder.fault);
    node.shape = op.output_shape(x, axes);
    node.axis = axes[0];
    node.leaves_floats = true;
    builder.add(node);
}

/// Returns the first of the three parameters, since all are packed together.
constexpr Operand learn_recurrence(Builder& builder, const auto& shapes) {
    const Operand weights = builder.learn(shapes.weights, Learned::Form::exact, false);
    builder.learn(shapes.recurrence, Learned::Form::exact, false);
    builder.learn(shapes.bias, Learned::Form::exact, true);
    return weights;
}

template <Composite Op>
constexpr void add_composite(Builder& builder, Node node, const Op& op) {
    const Shape x = builder.shape(node.link.operands[0]);
    const auto plan = op.plan(dense(x), builder.fault);
    if (builder.fault) return;
    node.shape = plan.result;
    node.leaves_floats = true;
    if (node.shape.product() == 0) builder.fault.report("the result is ", node.shape, ", which is empty");
    if constexpr (Recurs<Op>) node.weights = learn_recurrence(builder, Op::parameter_shapes(plan.kernel, x));
    builder.add(node);
}

constexpr void add_elementwise(Builder& builder, Node node) {
    bool reads_tensor = false;
    for (Index i = 0; i < node.link.arity; ++i) {
        const Shape shape = builder.shape(node.link.operands[i]);
        const std::optional<Shape> wider = i == 0 ? shape : broadcast_shapes(node.shape, shape);
        if (!wider) {
            builder.fault.report("the shapes ", node.shape, " and ", shape, " do not broadcast");
            return;
        }
        node.shape = *wider;
        reads_tensor = reads_tensor || node.link.operands[i].is(Operand::Kind::result);
    }
    if (!reads_tensor) builder.fault.report("it reads only constants");
    builder.add(node);
}

constexpr void add_conversion(Builder& builder, Node node, const DequantizeLinear& op) {
    check_scale(op.scale, builder.fault);
    node.dequantize = op;
    add_elementwise(builder, node);
}

constexpr void add_conversion(Builder& builder, Node node, const QuantizeLinear& op) {
    check_scale(op.scale, builder.fault);
    node.type = op.result_type().value_or(ElementType::float32);
    if (node.type == ElementType::float32) builder.fault.report("its range fits no type of 8 or 16 bits");
    add_elementwise(builder, node);
}

/// Learns the operands after the first.
constexpr void add_learned(Builder& builder, Node node, Index axis, Shape shape) {
    const Shape x = builder.shape(node.link.operands[0]);
    if (shape.empty()) {
        axis = resolve_axis(axis, x, builder.fault);
        shape = concatenated({x[axis]}, Dims::filled(x.size() - axis - 1, 1));
    }
    for (const Index size : shape) {
        if (size < 1) builder.fault.report("the shape is ", shape, ", but every size must be at least 1");
    }
    for (Index i = 1; i < node.link.arity; ++i) {
        const bool is_bias = i == 2 || node.link.op == qualified_name<Add>();
        node.link.operands[i] = builder.learn(shape, Learned::Form::broadcast, is_bias);
    }
    add_elementwise(builder, node);
}

constexpr void add_reshape(Builder& builder, const Shape& sizes) {
    Node node = builder.reading_current(Node::Kind::reshape);
    const Shape x = node.shape;
    node.shape = sizes;
    Index open = -1;
    bool sound = true;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] == 0 && axis < x.size()) node.shape[axis] = x[axis];
        if (sizes[axis] == -1 && open < 0) node.shape[open = axis] = 1;
        sound = sound && node.shape[axis] > 0;
    }
    if (sound && open >= 0) node.shape[open] = x.product() / node.shape.product();
    if (!sound || node.shape.product() != x.product()) builder.fault.report("cannot reshape ", x, " to ", sizes);
    builder.add(node);
}

constexpr void add_flatten(Builder& builder, Index axis) {
    const Shape x = builder.shape(builder.current());
    if (axis != x.size()) axis = resolve_axis(axis, x, builder.fault);
    add_reshape(builder, {x.product(0, axis), -1});
}

constexpr void add_transpose(Builder& builder, const Dims& permutation) {
    Node node = builder.reading_current(Node::Kind::transpose);
    const Index rank = node.shape.size();
    node.permutation = permutation;
    for (Index axis = rank - 1; axis >= 0 && permutation.empty(); --axis) node.permutation.push_back(axis);
    bool sound = node.permutation.size() == rank;
    for (Index axis = 0; axis < rank; ++axis) sound = sound && contains(node.permutation, axis);
    if (!sound) {
        builder.fault.report("the permutation must list each axis of ", node.shape, " once");
        return;
    }
    node.shape = permuted(node.shape, node.permutation);
    builder.add(node);
}

}  // namespace zant::inline ZANT_TARGET::detail::network
