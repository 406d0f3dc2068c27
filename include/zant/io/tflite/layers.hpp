// TFLite's convolutions, pools, products and normalizations.
#pragma once

#include "operation.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

// The options of convolutions and pools all begin with the padding and the strides. Widths come before heights.

ZANT_COLD inline Attribute padding_of(const Operation& op) {
    return {"auto_pad", op.options.byte(0) == 0 ? "SAME_UPPER" : "VALID"};
}

ZANT_COLD ZANT_NOINLINE inline Dims height_and_width(const Operation& op, int field, std::int32_t fallback = 0) {
    return {op.options.number(field + 1, fallback), op.options.number(field, fallback)};
}

/// The filters are [output][height][width][input], and a depthwise one's [1][height][width][output].
template <bool IsDepthwise>
ZANT_COLD void write_conv(Operation& op) {
    constexpr int activation = IsDepthwise ? 4 : 3;
    const Index channels = op.input(0, 4).shape[3];
    const Index groups = channels / greater(op.input(1, 4).shape[IsDepthwise ? 0 : 3], 1);
    const Id filters = op.transpose(op.weights(1), IsDepthwise ? Dims{3, 0, 1, 2} : to_nchw);
    const Id y = op.node("Conv", {op.real(0, Axes::nchw), filters, op.bias(2, 0, 1)},
                         {padding_of(op),
                          {"strides", height_and_width(op, 1)},
                          {"dilations", height_and_width(op, activation + 1, 1)},
                          {"group", groups}});
    op.set(op.activated(y, activation), Axes::nchw);
}

/// The inputs are the result's shape, the filters, the image and the bias.
ZANT_COLD inline void write_transposed_conv(Operation& op) {
    const Shape result = op.input(0).is_constant() ? op.numbers(0) : op.output().shape;
    const Dims strides = height_and_width(op, 1);
    if (result.size() != 4 || strides[0] < 1 || strides[1] < 1) fail("its shape or its strides are invalid");
    Dims pads = Dims::filled(4, 0);
    Dims extra = Dims::filled(2, 0);
    for (Index i = 0; i < 2; ++i) {
        // The padding is that of a convolution from the result to the image.
        const Index kernel = op.input(1, 4).shape[1 + i];
        const Index padding = (ceil_div(result[1 + i], strides[i]) - 1) * strides[i] + kernel - result[1 + i];
        pads[i] = op.options.byte(0) == 0 ? greater(padding, 0) / 2 : 0;
        const Index surplus = (op.input(2, 4).shape[1 + i] - 1) * strides[i] + kernel - pads[i] - result[1 + i];
        (surplus > 0 ? pads[2 + i] : extra[i]) = magnitude(surplus);
    }
    const Id filters = op.transpose(op.weights(1, 2), {3, 0, 1, 2});
    const Id y = op.node("ConvTranspose", {op.real(2, Axes::nchw), filters, op.bias(3, 2, 1)},
                         {{"strides", strides}, {"pads", pads}, {"output_padding", extra}});
    op.set(op.activated(y, 3), Axes::nchw);
}

ZANT_COLD inline void write_pool(Operation& op) {
    const bool is_l2 = op.onnx_name == nullptr;
    op.input(0, 4);
    const Id x = op.real(0, Axes::nchw);
    const Id y =
        op.node(is_l2 ? "AveragePool" : op.onnx_name, {is_l2 ? op.node("Mul", {x, x}) : x},
                {padding_of(op), {"strides", height_and_width(op, 1)}, {"kernel_shape", height_and_width(op, 3)}});
    op.set(op.activated(is_l2 ? op.node("Sqrt", {y}) : y, 5), Axes::nchw);
}

/// The input is taken as rows as long as those of the weights, whatever its shape.
ZANT_COLD inline void write_fully_connected(Operation& op) {
    if (op.options.byte(1) != 0) fail("its weights are shuffled, which is not supported");
    const Known& x = op.input(0);
    const Index depth = op.input(1, 2).shape[1];
    const bool has_rows = x.rank() > 0 && x.shape.back() == depth && (x.rank() == 2 || op.options.byte(2) != 0);
    const Id rows = has_rows ? op.real(0) : op.reshape(op.real(0), {-1, depth});
    const Id bias = op.bias(2, 0, 1);
    if (!has_rows || x.rank() == 2) {
        op.set(op.activated(op.node("Gemm", {rows, op.weights(1), bias}, {{"transB", 1}}), 0));
        return;
    }
    const Id y = op.node("MatMul", {rows, op.transpose(op.weights(1), {1, 0})});
    op.set(op.activated(bias == Id::none ? y : op.node("Add", {y, bias}), 0));
}

ZANT_COLD inline void write_batch_matmul(Operation& op) {
    Id factors[2]{op.real(0), op.weights(1)};
    for (const int i : {0, 1}) {
        Dims order = row_major_order(op.input(i).rank());
        if (op.options.byte(i) == 0 || order.size() < 2) continue;
        std::swap(order[order.size() - 2], order[order.size() - 1]);
        factors[i] = op.transpose(factors[i], order);
    }
    op.set(op.node("MatMul", factors));
}

ZANT_COLD inline void write_softmax(Operation& op) {
    const auto beta = op.options.number<float>(0);
    op.set(op.node("Softmax", {beta == 1 ? op.real(0) : op.node("Mul", {op.real(0), op.scalar(beta)})}));
}

ZANT_COLD inline void write_l2_normalization(Operation& op) {
    constexpr float least_norm = 1e-6F;
    const Id x = op.real(0);
    const Id norm = op.node("Max", {op.node("ReduceL2", {x, op.integers({-1})}), op.scalar(least_norm)});
    op.set(op.activated(op.node("Div", {x, norm}), 0));
}

ZANT_COLD inline void write_reduction(Operation& op) {
    const bool keeps_axes = op.options.byte(0) != 0;
    const Dims given = op.numbers(1);
    // Without `keeps_axes` the result's axes must come in the file's order, as they do if the image's are reduced.
    const Axes axes = keeps_axes || given == Dims{1, 2} ? op.input(0).axes : Axes::as_in_file;
    Dims along;
    for (const Index axis : given) along.push_back(Operation::axis_in(axes, axis));
    const Id y = op.node(op.onnx_name, {op.real(0, axes), op.integers(along)},
                         {{"keepdims", keeps_axes}, {"noop_with_empty_axes", 1}});
    op.set(y, keeps_axes ? axes : Axes::as_in_file);
}

template <bool IsNearest>
ZANT_COLD void write_resize(Operation& op) {
    const bool aligns_corners = op.options.byte(IsNearest ? 0 : 2) != 0;
    const bool has_half_pixels = op.options.byte(IsNearest ? 1 : 3) != 0;
    if (aligns_corners && has_half_pixels) fail("it has both align_corners and half_pixel_centers");
    const char* const centered = IsNearest ? "tf_half_pixel_for_nn" : "half_pixel";
    op.input(0, 4);
    const Id y = op.node("Resize", {op.real(0, Axes::nchw), Id::none, Id::none, op.indices(1)},
                         {{"axes", Dims{2, 3}},
                          {"mode", IsNearest ? "nearest" : "linear"},
                          {"nearest_mode", aligns_corners ? "round_prefer_ceil" : "floor"},
                          {"coordinate_transformation_mode",
                           aligns_corners ? "align_corners" : (has_half_pixels ? centered : "asymmetric")}});
    op.set(y, Axes::nchw);
}

inline constexpr Translator layer_translators[]{
    {1, write_pool, "AveragePool", 5},
    {3, write_conv<false>, nullptr, 1},
    {4, write_conv<true>, nullptr, 2},
    {9, write_fully_connected, nullptr, 8},
    {11, write_l2_normalization, nullptr, 12},
    {12, write_pool, nullptr, 5},
    {17, write_pool, "MaxPool", 5},
    {23, write_resize<false>, nullptr, 15},
    {25, write_softmax, nullptr, 9},
    {40, write_reduction, "ReduceMean", 27},
    {50, [](Operation& op) { op.set(op.node("LogSoftmax", {op.real(0)})); }},
    {67, write_transposed_conv, nullptr, 49},
    {74, write_reduction, "ReduceSum", 27},
    {81, write_reduction, "ReduceProd", 27},
    {82, write_reduction, "ReduceMax", 27},
    {89, write_reduction, "ReduceMin", 27},
    {91, write_reduction, "ReduceMax", 27},
    {97, write_resize<true>, nullptr, 74},
    {126, write_batch_matmul, nullptr, 101},
    {140, write_reduction, "ReduceMin", 27},
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
