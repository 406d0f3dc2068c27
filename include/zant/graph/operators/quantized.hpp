// ONNX's quantized operators.
#pragma once

#include <vector>

#include "../quantized/anchors.hpp"
#include "cast.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline ElementType byte_type(const Import& in, Index position) {
    if (!is_byte(in.type(position))) fail("input ", position, " is ", in.type(position), ", but must be uint8 or int8");
    return in.type(position);
}

ZANT_COLD inline Quantized byte_input(const Import& in, Index position, const ParameterInputs& where) {
    return {in.input(position), read_quantization(in, byte_type(in, position), in.shape(position), where), {}};
}

/// Quantizes the result of a QLinear operator. Its scale is input `scale`, and its zero point the next. Without a zero
/// point it has the type of input `like`.
ZANT_COLD inline void output_bytes(Import& in, ValueId real, Index scale, Index like = 0) {
    const ElementType type = byte_type(in, in.has_input(scale + 1) ? scale + 1 : like);
    in.output(quantize(in, real, read_quantization(in, type, in.builder.shape(real), {scale, scale + 1})));
}

ZANT_COLD inline ParameterInputs linear_parameters(const Import& in) {
    const std::int64_t block_size = in.integer("block_size", 0);
    if (block_size < 0) fail("block_size is ", block_size);
    return {1, 2, in.integer("axis", 1), block_size};
}

ZANT_COLD inline void import_quantize(Import& in) {
    const std::int64_t code = in.integer("output_dtype", 0);
    const ElementType given = in.has_input(2) ? in.type(2) : ElementType::uint8;
    const Precision precision = code == 0 && in.has_input(2) ? in.graph()[in.input(2)].precision : precision_of(code);
    ElementType type = precision == Precision::int4 ? ElementType::int8 : ElementType::uint8;
    if (!has_four_bits(precision)) {
        if (code != 0 && (code < 2 || code > 5)) fail("output_dtype is ", code, "; zant quantizes to 4, 8 and 16 bits");
        type = code != 0 ? static_cast<ElementType>(code) : given;
    }
    if (!is_quantized(type)) fail("the zero point is ", type, "; zant quantizes to 4, 8 and 16 bits");
    const ValueId x =
        in.type(0) == ElementType::int32 ? cast(in, in.input(0), ElementType::float32) : in.float_input(0);
    ValueId y = quantize(in, x, read_quantization(in, type, in.shape(0), linear_parameters(in)));
    if (has_four_bits(precision)) {
        const std::int64_t lowest = precision == Precision::int4 ? -8 : 0;
        y = arithmetic(in, Operation::maximum, y, typed_scalar(in, type, lowest));
        y = arithmetic(in, Operation::minimum, y, typed_scalar(in, type, lowest + 15));
        in.graph().values[y].precision = precision;
    }
    in.output(y);
}

ZANT_COLD inline void import_dequantize(Import& in) {
    if (!is_quantized(in.type(0)) && in.type(0) != ElementType::int32)
        fail("the input is ", in.type(0), ", but must be integers of 4, 8, 16 or 32 bits");
    const std::int64_t code = in.integer("output_dtype", 0);
    if (code > 1 && !is_half(precision_of(code))) fail("output_dtype is ", code, ", but must be a float type");
    const ValueId real =
        dequantize(in, {in.input(0), read_quantization(in, in.type(0), in.shape(0), linear_parameters(in)), {}});
    in.output(code > 1 ? round_to_half(in, real, precision_of(code)) : real);
}

ZANT_COLD inline void import_dynamic_quantize(Import& in) {
    using enum ElementType;
    const ValueId x = in.float_input(0);
    const auto range = in.builder.add_node(Builder::make_primitive(DynamicRangeNode{}), {x},
                                           {{float32, {}}, {uint8, {}}, {int32, {}}, {float32, {}}});
    in.output(quantize(in, x, {uint8, range[0], range[1]}));
    in.output(range[0], 1);
    in.output(range[1], 2);
}

/// The real value of one unit of a sum, for each output channel or for all.
ZANT_COLD inline ValueId sum_scales(Builder& builder, const Quantized& x, const Quantized& weights) {
    const ValueId scales =
        reshape(builder, weights.parameters.scale, {builder.shape(weights.parameters.scale).product()});
    return apply<Mul>(builder, {x.parameters.scale, scales});
}

/// Input `position`, an int32 bias in the units of the sums, as floats.
ZANT_COLD inline ValueId real_bias(Import& in, Index position, ValueId scales) {
    if (!in.has_input(position)) return no_value;
    return apply<Mul>(in, {cast(in, in.input(position, ElementType::int32), ElementType::float32), scales});
}

/// Whether the int32 bias at `position` has to be added to the sums as an integer. The kernels add it as a float, which
/// is as good unless it is thousands of output steps large and a sum of `depth` products can cancel it.
ZANT_COLD inline bool needs_integer_bias(Import& in, Index position, ValueId scales, Index depth, Index output_scale) {
    if (!in.has_input(position)) return false;
    // Below this many steps, float32 errs by less than a thousandth of a step.
    constexpr float most_steps = 1 << 13;
    // A float result has no step, so the bias is held to the integers that float32 has exactly.
    constexpr float most_units = 1 << 24;
    ValueId size = apply<Abs>(in, {cast(in, in.input(position, ElementType::int32), ElementType::float32)});
    size = apply<Min>(in, {size, in.builder.scalar(255 * 255 * static_cast<float>(depth))});
    const bool is_rounded = in.has_input(output_scale);
    if (is_rounded) size = apply<Div>(in, {apply<Mul>(in, {size, scales}), in.float_input(output_scale)});
    const Tensor sizes = in.graph()[size].constant;
    const auto is_large = [&](float x) { return std::abs(x) > (is_rounded ? most_steps : most_units); };
    return !sizes || std::ranges::any_of(sizes.values<float>(), is_large);
}

/// (sums + bias) * scales, where the sum is exact.
ZANT_COLD inline ValueId add_and_scale(Builder& builder, ValueId sums, ValueId bias, ValueId scales) {
    return apply<Mul>(builder, {typed_map(builder, Operation::add, {sums, bias}, ElementType::float32), scales});
}

ZANT_COLD inline void import_qlinear_conv(Import& in) {
    const Quantized x = byte_input(in, 0, {1, 2});
    const Quantized weights = byte_input(in, 3, {4, 5, 0});
    const Shape shape = in.shape(3);
    if (in.has_input(8) && (shape.empty() || in.shape(8) != part(shape, 0, 1)))
        fail("the bias is ", in.shape(8), ", but the weights are ", shape);
    const ValueId scales = sum_scales(in, x, weights);
    if (!needs_integer_bias(in, 8, scales, shape.product(1, shape.size()), 6)) {
        output_bytes(in, convolve_bytes(in, x, weights, {true, 1, real_bias(in, 8, scales)}), 6);
        return;
    }
    const ValueId sums = convolve_bytes(in, x, weights, {false});
    const auto by_channel = [&](ValueId id) { return along_axis(in, id, in.builder.shape(sums), 1, "bias"); };
    output_bytes(in, add_and_scale(in, sums, by_channel(in.input(8)), by_channel(scales)), 6);
}

ZANT_COLD inline void import_conv_integer(Import& in) {
    in.output(convolve_bytes(in, byte_input(in, 0, {-1, 2}), byte_input(in, 1, {-1, 3, 0}), {false}));
}

/// A quantized factor of a matrix product. Its scale and zero point may change along `where.axis`, which is -2 for rows
/// and -1 for columns, and from matrix to matrix of a batch.
ZANT_COLD inline Quantized factor_input(const Import& in, Index position, ParameterInputs where) {
    const Shape shape = in.shape(position);
    Shape batched = shape;
    if (shape.size() > 2) batched[shape.size() - 3 - *where.axis] = 1;
    const auto is_batched = [&](Index at) {
        return at >= 0 && shape.size() > 2 && in.has_input(at) && in.shape(at) == batched;
    };
    if (is_batched(where.scale) || is_batched(where.zero_point)) {
        // Parameters for each matrix are read as blocked ones, with a single block that spans the summed axis.
        where.axis = -3 - *where.axis;
        where.block_size = INT32_MAX;
    }
    return byte_input(in, position, where);
}

/// Any product of bytes: as int32 sums, or with the scales.
ZANT_COLD inline ValueId product_of_bytes(Builder& builder, const Quantized& a, const Quantized& b, bool is_real) {
    if (is_integer_product(builder, a, b)) return multiply_bytes(builder, a, b, {is_real});
    const Shape left = builder.shape(a.integers);
    const Shape right = builder.shape(b.integers);
    const Shape result = checked(product_shape, left, right);

    // The integer kernel takes one right-hand matrix, so a batch takes a step for each. Beyond this many the plan would
    // be too long.
    constexpr Index most_matrices = 256;
    const Shape batch = part(result, 0, result.size() - 2);
    if (left.size() >= 2 && right.size() > 2 && batch.product() <= most_matrices &&
        left.product() * result.product() > 0 && is_per_tensor(builder.graph(), a.parameters) &&
        varies_only_along(builder.graph(), b, right.size() - 1)) {
        const auto matrix = [&](Quantized x, const Shape& shape, Index position) {
            const Layout matrices = expanded(dense(part(shape, 0, shape.size() - 2)), batch);
            const Shape one = part(shape, shape.size() - 2, shape.size());
            const ValueId all = reshape(builder, x.integers, concatenated({shape.product() / one.product()}, one));
            x.integers = reshape(
                builder, narrow(builder, all, 0, offset_of(position, batch, matrices.strides, batch.size()), 1), one);
            return x;
        };
        ValueIds products(batch.product());
        for (Index i = 0; i < batch.product(); ++i)
            products[i] = multiply_bytes(builder, matrix(a, left, i), matrix(b, right, i), {is_real});
        return reshape(builder, concat(builder, products, 0), result);
    }
    if (is_real) return matmul(builder, dequantize(builder, a), dequantize(builder, b));
    const auto centred = [&](const Quantized& x) {
        return typed_map(builder, Operation::subtract, {x.integers, x.parameters.zero_point}, ElementType::int32);
    };
    return integer_matmul(builder, centred(a), centred(b));
}

ZANT_COLD inline void import_qlinear_matmul(Import& in) {
    output_bytes(in, product_of_bytes(in, factor_input(in, 0, {1, 2, -2}), factor_input(in, 3, {4, 5, -1}), true), 6);
}

ZANT_COLD inline void import_matmul_integer(Import& in) {
    in.output(product_of_bytes(in, factor_input(in, 0, {-1, 2, -2}), factor_input(in, 1, {-1, 3, -1}), false));
}

inline constexpr OperatorEntry quantized_operators[]{
    {"QuantizeLinear", import_quantize, 3},
    {"DequantizeLinear", import_dequantize, 3},
    {"DynamicQuantizeLinear", import_dynamic_quantize},
    {"QLinearConv", import_qlinear_conv, 9},
    {"QLinearMatMul", import_qlinear_matmul, 8},
    {"ConvInteger", import_conv_integer, 4},
    {"MatMulInteger", import_matmul_integer, 4},
};

}  // namespace zant::inline ZANT_TARGET::detail
