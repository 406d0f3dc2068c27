// Gives each kind of layer the parameters that it learns and the shape of its result, and adds its node to the network.
#pragma once

#include "../lowering/lower_weightless.hpp"
#include "layers.hpp"
#include "network_builder.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

constexpr ConvAttributes attributes_of(const ConvOptions& options) {
    return {options.strides,  options.pads,           options.dilations,    options.group,
            options.auto_pad, options.output_padding, options.output_shape, options.winograd};
}

constexpr void check_channels(Index channels, Fault& fault) {
    if (channels < 1) fault.report("it needs its number of output channels: Layer<..., \"name\", {.channels = N}>");
}

/// Adds an anchor whose learned parameters are set. The lowering checks its operands' shapes and gives the result's.
template <class Op>
constexpr void add_anchor(Builder& builder, Node& node, const Op& op) {
    if (builder.fault) return;
    OperandLayouts operands{.x = dense(builder.input_shape(node))};
    if constexpr (Convolves<Op> || Multiplies<Op>) operands.weights = dense(builder.shape(node.weights));
    if constexpr (Multiplies<Op>) operands.addend = std::optional{dense(builder.shape(node.link.operands[1]))};
    [[maybe_unused]] const auto anchor = anchor_of(op, operands, builder.fault);
    if constexpr (AlongAxes<Op>) node.axis = anchor.axes[0];
    node.shape = operands.result;
    node.tail_runs_in_place = AlongAxes<Op> || Composite<Op>;
    if (Composite<Op> && node.shape.product() == 0)
        builder.fault.report("the result is ", node.shape, ", which is empty");
    builder.add(node);
}

/// How many spatial axes a convolution has. A transposed one takes the number from its input.
template <Index Rank>
constexpr Index spatial_rank(const Conv<Rank>& /*op*/, const Shape& /*x*/) {
    return Rank;
}
constexpr Index spatial_rank(const ConvTranspose& /*op*/, const Shape& x) { return clamped(x.size() - 2, 1, 3); }

/// Declares the filters and the bias of a convolution with `rank` spatial axes.
constexpr void learn_filters(Builder& builder, Node& node, const ConvOptions& options, Index rank, bool transposed) {
    Fault& fault = builder.fault;
    const Shape x = builder.input_shape(node);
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
    if (!transposed) builder.bypass_conversion(node);
    builder.learn_weights(node, weights, Learned::Form::exact, options.channels);
    if (options.bias) node.bias = builder.learn({options.channels}, Learned::Form::exact, true);
}

/// Gives a matrix product its B and its bias. With `learns`, they are parameters. Otherwise the node was opened with B
/// as its second operand, which moves to `weights`.
constexpr void set_factors(Builder& builder, Node& node, const GemmOptions& options, bool learns, bool takes_matrices) {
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
}

/// Declares W, R and B of a recurrent layer that reads `x`. `weights` is the first, since one call packs all three.
template <Recurs Op>
constexpr void learn_recurrence(Builder& builder, Node& node, const Op& op, const Shape& x) {
    const auto plan = op.plan(dense(x), builder.fault);
    if (builder.fault) return;
    const auto shapes = recurrent_shapes(plan.kernel.recurrence, x[2]);
    node.weights = builder.learn(shapes.weights, Learned::Form::exact, false);
    builder.learn(shapes.recurrence, Learned::Form::exact, false);
    builder.learn(shapes.bias, Learned::Form::exact, true);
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

/// Adds an elementwise operator whose operands after the first are learned. They have `shape`, or if that is empty, one
/// value for each index of `axis`.
constexpr void add_learned(Builder& builder, Node node, Index axis, Shape shape) {
    const Shape x = builder.input_shape(node);
    if (shape.empty()) {
        axis = resolve_axis(axis, x, builder.fault);
        shape = concatenated({x[axis]}, Dims::filled(x.size() - axis - 1, 1));
    }
    check_sizes(shape, builder.fault);
    for (Index i = 1; i < node.link.arity; ++i) {
        const bool is_bias = i == 2 || is<Add>(node.link);
        node.link.operands[i] = builder.learn(shape, Learned::Form::broadcast, is_bias);
    }
    add_elementwise(builder, node);
}

constexpr void add_reshape(Builder& builder, const Shape& sizes) {
    Node node = builder.reading_current(Node::Kind::reshape);
    const Shape x = node.shape;
    node.shape = sizes;
    Index inferred = -1;
    bool is_valid = true;
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] == 0 && axis < x.size()) node.shape[axis] = x[axis];
        if (sizes[axis] == -1 && inferred < 0) node.shape[inferred = axis] = 1;
        is_valid = is_valid && node.shape[axis] > 0;
    }
    if (is_valid && inferred >= 0) node.shape[inferred] = x.product() / node.shape.product();
    if (!is_valid || node.shape.product() != x.product()) builder.fault.report("cannot reshape ", x, " to ", sizes);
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
    bool is_valid = node.permutation.size() == rank;
    for (Index axis = 0; axis < rank; ++axis) is_valid = is_valid && contains(node.permutation, axis);
    if (!is_valid) {
        builder.fault.report("the permutation must list each axis of ", node.shape, " once");
        return;
    }
    node.shape = permuted(node.shape, node.permutation);
    builder.add(node);
}

}  // namespace zant::inline ZANT_TARGET::detail::network
