// A small fully connected layer whose sizes are known to the compiler: straight-line code, with no tests for edges.
//
//     for each 8 vectors of columns:     packed weights: [panel][k][16], as for any product
//       for each k:                      unrolled, if the layer is shallow
//         sums += broadcast(x[k]) * row k of the weights
#pragma once

#include "product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The code grows with the weights, so their number is limited.
constexpr bool is_small_dense(const ProductKernel& kernel) {
    return kernel.packed && kernel.batch.product() == 1 && kernel.rows <= 2 && kernel.depth > 0 && kernel.c_is_bias() &&
           kernel.depth * kernel.columns <= 8192;
}

/// Computes `Vectors` vectors of columns from `First` on, for one row.
template <const ProductKernel& Kernel, Index First, Index Vectors, bool HasBias, class Finish>
ZANT_INLINE void small_dense_columns(const float* x, const float* weights, const float* bias, float* y,
                                     const Finish& finish) {
    constexpr Panels panels{nullptr, Kernel.depth, Kernel.columns};
    // It takes eight independent sums to keep the multipliers busy, so with fewer columns each is split into parts.
    constexpr Index parts = lanes == 1 ? 1 : lesser(8 / Vectors, Kernel.depth);
    Floats sums[parts][Vectors];
    ZANT_UNROLL
    for (Index i = 0; i < parts * Vectors; ++i) {
        const Index column = First + i * lanes;
        sums[i / Vectors][i % Vectors] =
            HasBias && i < Vectors ? load_up_to(bias + column, Kernel.columns - column) : 0;
    }
    const auto add_row = [&](Index k, Floats(&to)[Vectors]) ZANT_LAMBDA_INLINE {
        const Floats a = load_one(x + k * Kernel.a.column);
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) {
            const Index column = First + v * lanes;
            to[v] = fma(a, load(weights + panels.offset(column) + k * panels.stride(column)), to[v]);
        }
    };
    // A processor without vectors is likely a microcontroller, where code size matters more than unrolling.
    if constexpr (lanes > 1 && Kernel.depth <= 64) {
        ZANT_UNROLL
        for (Index k = 0; k < Kernel.depth; ++k) add_row(k, sums[k % parts]);
    } else {
        ZANT_NO_UNROLL
        for (Index k = 0; k + parts <= Kernel.depth; k += parts) {
            ZANT_UNROLL
            for (Index p = 0; p < parts; ++p) add_row(k + p, sums[p]);
        }
        ZANT_UNROLL
        for (Index p = 0; p < Kernel.depth % parts; ++p) add_row(Kernel.depth - 1 - p, sums[p]);
    }
    ZANT_UNROLL
    for (Index i = parts * Vectors - 1; i >= Vectors; --i) {
        Floats& sum = sums[i / Vectors / 2][i % Vectors];
        sum = sum + sums[i / Vectors][i % Vectors];
    }
    ZANT_UNROLL
    for (Index v = 0; v < Vectors; ++v)
        store_up_to(y + First + v * lanes, finish(sums[0][v]), Kernel.columns - First - v * lanes);
}

/// Computes one row of `Kernel`, from column `First` on; `finish` is everything elementwise that follows.
template <const ProductKernel& Kernel, bool HasBias, Index First = 0, class Finish>
ZANT_INLINE void small_dense(const float* x, const float* weights, const float* bias, float* y, const Finish& finish) {
    constexpr Index vectors = lesser(8, ceil_div(Kernel.columns - First, lanes));
    small_dense_columns<Kernel, First, vectors, HasBias>(x, weights, bias, y, finish);
    if constexpr (First + vectors * lanes < Kernel.columns) {
        small_dense<Kernel, HasBias, First + vectors * lanes>(x, weights, bias, y, finish);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
