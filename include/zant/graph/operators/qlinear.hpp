// The operators of the com.microsoft domain that ONNX Runtime's quantizer writes.
#pragma once

#include <vector>

#include "pool.hpp"
#include "quantized.hpp"
#include "recurrent.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Dequantizes the input at `position`. The next two inputs are its scale and zero point.
ZANT_COLD inline ValueId real_input(Import& in, Index position) {
    return dequantize(in, byte_input(in, position, {position + 1, position + 2}));
}

ZANT_COLD inline void import_qgemm(Import& in) {
    if (in.shape(0).size() != 2 || in.shape(3).size() != 2)
        fail("A and B must be matrices, but they are ", in.shape(0), " and ", in.shape(3));
    const Quantized a = oriented(in, byte_input(in, 0, {1, 2}), in.flag("transA"));
    const Quantized b = oriented(in, byte_input(in, 3, {4, 5, in.flag("transB") ? 0 : 1}), in.flag("transB"));
    if (!is_integer_product(in, a, b)) fail("B is ", in.shape(3), ", which is empty");
    const float alpha = in.real("alpha", 1);
    ValueId scales = sum_scales(in, a, b);
    if (alpha != 1) scales = apply<Mul>(in, {scales, in.builder.scalar(alpha)});
    const Shape result{in.builder.shape(a.integers)[0], in.builder.shape(b.integers)[1]};
    const bool adds_integers = in.has_input(6) && broadcasts_to(in.shape(6), result) &&
                               needs_integer_bias(in, 6, scales, in.builder.shape(b.integers)[0], 7);
    const ValueId real = adds_integers ? add_and_scale(in, multiply_bytes(in, a, b, {false}), in.input(6), scales)
                                       : gemm_of_bytes(in, a, b, alpha, real_bias(in, 6, scales));
    in.has_input(7) ? output_bytes(in, real, 7) : in.output(real);
}

template <class Op>
ZANT_COLD void import_qlinear_binary(Import& in) {
    output_bytes(in, apply<Op>(in, {real_input(in, 0), real_input(in, 3)}), 6);
}

ZANT_COLD inline void import_qlinear_concat(Import& in) {
    ValueIds pieces{real_input(in, 2)};
    for (Index position = 5; position < std::ssize(in.inputs()); position += 3)
        pieces.push_back(real_input(in, position));
    output_bytes(in, concat(in, pieces, checked_axis(in.integer("axis"), in.shape(2))), 0, 2);
}

ZANT_COLD inline void import_qlinear_softmax(Import& in) {
    output_bytes(in, softmax(in, real_input(in, 0), in.integer("axis", -1), in.integer("opset"), false), 3);
}

/// Unlike AveragePool, this operator also counts the cells that `ceil_mode` lets hang over the padding.
ZANT_COLD inline PoolNode read_qlinear_pool(const Import& in, const Shape& image) {
    PoolNode node = read_pool(in, image, true);
    for (Axis& axis : node.spatial.axes)
        axis.pad_after = greater(axis.pad_after, axis.span(axis.output) - axis.pad - axis.input);
    return node;
}

ZANT_COLD inline void import_qlinear_pool(Import& in) {
    const Index rank = in.shape(0).size();
    if (rank < 3) fail("the input is ", in.shape(0), ", but must have a batch, channels and spatial axes");
    const Dims order = in.flag("channels_last") ? channels_last_order(rank) : row_major_order(rank);
    const ValueId x = transpose(in, real_input(in, 0), inverse(order));
    const ValueId pooled = in.node.op_type == "QLinearAveragePool"
                               ? pool(in, x, read_qlinear_pool(in, in.builder.shape(x)))
                               : along_axes(in, x, GlobalAveragePool{});
    output_bytes(in, transpose(in, pooled, order), 3);
}

ZANT_COLD inline void import_qlinear_where(Import& in) {
    output_bytes(in, where(in, in.input(0, ElementType::boolean), real_input(in, 1), real_input(in, 4)), 7, 1);
}

/// Dequantizes the weights and runs in floats. ONNX Runtime also rounds the input and the state to bytes.
ZANT_COLD inline void import_quantized_lstm(Import& in) {
    ValueIds inputs = in.inputs();
    for (const Index position : {1, 2}) {
        const Shape shape = in.shape(position);
        if (shape.size() != 3) fail("input ", position, " is ", shape, ", but must have three axes");
        const auto parameter = [&](Index at, ElementType type) {
            const Shape own = in.shape(at);
            if (own != Shape{shape[0]} && own != Shape{shape[0], shape[2]})
                fail("input ", at, " is ", own, ", but must be ", shape[0], " or ", Shape{shape[0], shape[2]});
            return reshape(in, in.input(at, type), {shape[0], 1, own.size() == 2 ? shape[2] : 1});
        };
        const ElementType type = byte_type(in, position);
        const Quantization parameters{type, parameter(6 + 2 * position, ElementType::float32),
                                      parameter(7 + 2 * position, type)};
        check_scales(in.graph(), parameters.scale);
        inputs[position] = transpose(in, dequantize(in, {in.input(position), parameters, {}}), {0, 2, 1});
    }
    inputs.resize(8);
    SourceNode node = in.node;
    node.op_type = "LSTM";
    Import in_floats{in.builder, in.scope, node, std::move(inputs)};
    import_recurrent(in_floats);
    for (Index i = 0; i < std::ssize(in.outputs()); ++i) in.output(in_floats.outputs()[i], i);
}

inline constexpr std::string_view microsoft = "com.microsoft";

inline constexpr OperatorEntry qlinear_operators[]{
    {"QuantizeLinear", import_quantize, 3, microsoft},
    {"DequantizeLinear", import_dequantize, 3, microsoft},
    {"QGemm", import_qgemm, 9, microsoft},
    {"QLinearAdd", import_qlinear_binary<Add>, 8, microsoft},
    {"QLinearMul", import_qlinear_binary<Mul>, 8, microsoft},
    {"QLinearConcat", import_qlinear_concat, -1, microsoft},
    {"QLinearSigmoid", [](Import& in) { output_bytes(in, apply<Sigmoid>(in, {real_input(in, 0)}), 3); }, 5, microsoft},
    {"QLinearLeakyRelu",
     [](Import& in) { output_bytes(in, apply(in, {real_input(in, 0)}, LeakyRelu{in.real("alpha", 0.01F)}), 3); }, 5,
     microsoft},
    {"QLinearSoftmax", import_qlinear_softmax, 5, microsoft},
    {"QLinearWhere", import_qlinear_where, 9, microsoft},
    {"DynamicQuantizeLSTM", import_quantized_lstm, 12, microsoft},
    {"QLinearAveragePool", import_qlinear_pool, 5, microsoft},
    {"QLinearGlobalAveragePool", import_qlinear_pool, 5, microsoft},
};

}  // namespace zant::inline ZANT_TARGET::detail
