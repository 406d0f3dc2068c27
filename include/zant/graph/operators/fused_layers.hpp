// The operators into which ONNX Runtime's optimizer fuses a transformer's layers. They are written out again, and then
// fuse as any other nodes do.
#pragma once

#include "matmul.hpp"
#include "normalization.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `x` plus an optional input, which must not enlarge it.
ZANT_COLD inline ValueId plus_input(Import& in, ValueId x, Index position) {
    if (!in.has_input(position)) return x;
    if (!broadcasts_to(in.shape(position), in.builder.shape(x)))
        fail("input ", position, " is ", in.shape(position), ", which does not broadcast to ", in.builder.shape(x));
    return apply<Add>(in, {x, in.float_input(position)});
}

ZANT_COLD inline void import_fused_matmul(Import& in) {
    // The product itself transposes a matrix of weights, so that they are not stored twice.
    const bool flips_weights = in.shape(1).size() == 2 && in.flag("transB") && in.builder.is_constant(in.input(1));
    const auto factor = [&](Index position, bool moves_first_axis, bool flips) {
        const Index rank = in.shape(position).size();
        if (moves_first_axis && rank < 3) fail("input ", position, " is ", in.shape(position), ", and has no batch");
        Dims order = row_major_order(rank);
        if (moves_first_axis) order = concatenated(part(order, 1, rank - 1), {0, rank - 1});
        if (flips && rank > 1) order = permuted(order, last_axes_swapped(rank));
        const bool stays_narrow = in.type(position) == ElementType::float16;
        return transpose(in, stays_narrow ? in.input(position) : in.float_input(position), order);
    };
    const ValueId a = factor(0, in.flag("transBatchA"), in.flag("transA"));
    const ValueId b = factor(1, in.flag("transBatchB"), in.flag("transB") && !flips_weights);
    const ValueId product = matmul(in, a, b, no_value, {.transB = flips_weights});
    const float alpha = in.real("alpha", 1);
    in.output(alpha == 1 ? product : apply<Mul>(in, {product, in.builder.scalar(alpha)}));
}

ZANT_COLD inline void import_bias_gelu(Import& in) {
    static_cast<void>(in.input(1));
    in.output(apply<Gelu>(in, {plus_input(in, in.float_input(0), 1)}));
}

/// Inputs: x, the residual, the scale, and an optional shift and bias.
ZANT_COLD inline void import_skip_layer_normalization(Import& in) {
    static_cast<void>(in.input(1));
    // The bias comes first, where it can fold into the product that gives x.
    const ValueId sum = plus_input(in, plus_input(in, in.float_input(0), 4), 1);
    normalize_layer(in, sum, {checked_axis(-1, in.shape(0)), in.real("epsilon", 1e-12F)}, 2);
    in.output(sum, 3);
}

inline constexpr OperatorEntry fused_layer_operators[]{
    {"FusedMatMul", import_fused_matmul, 2, "com.microsoft"},
    {"FastGelu", [](Import& in) { in.output(apply<GeluTanh>(in, {plus_input(in, in.float_input(0), 1)})); }, 2,
     "com.microsoft"},
    {"BiasGelu", import_bias_gelu, 2, "com.microsoft"},
    {"SkipLayerNormalization", import_skip_layer_normalization, 5, "com.microsoft"},
};

}  // namespace zant::inline ZANT_TARGET::detail
