// Attention's two products for a few queries against a long cache. The cache is read where it lies, once, in the order
// of its memory. The queries of all the heads that share it take their turns while a piece of it is in L1.
//
//     for each vector's worth of keys:       for each 16 values:
//       for each query:                        for each query:
//         one dot product for each key           add the values, times their weights, to the result in registers
#pragma once

#include "attention_scores.hpp"
#include "thin_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A decoder's weights pass through the processor's caches between two tokens, so its keys and values come from main
/// memory. This many rows ahead covers that latency. A single query reads them without a pause, and needs no help.
inline constexpr Index cache_rows_ahead = 16;

/// Prefetches `count` rows of `width` floats, which begin `cache_rows_ahead` after `first`.
ZANT_INLINE void prefetch_cache_rows(const float* first, Index stride, Index count, Index width) {
    for (Index row = cache_rows_ahead; row < cache_rows_ahead + count; ++row) {
        const auto start = reinterpret_cast<std::uintptr_t>(first) + row * stride * float_bytes;
        for (Index byte = 0; byte < width * float_bytes; byte += alignment) prefetch(start + byte);
    }
}

/// out = alpha A B, where A is the queries and each column of B is a key.
ZANT_NOINLINE inline void score_cached_keys(const ThinProduct& product) {
    const Rect queries = product.a;
    const Rect keys = product.b;
    const Index depth = product.depth;
    const Index count = product.columns;
    if (queries.column_stride != 1 || keys.row_stride != 1 || count < lanes) {
        product.compute();
        return;
    }
    const Index stride = keys.column_stride;
    for (Index next = 0; next < count; next += lanes) {
        // The last keys overlap those before them, and so fill their vector.
        const Index first = lesser(next, count - lanes);
        const float* const key = keys.at(0, first);
        if (product.rows > 1) prefetch_cache_rows(key, stride, lanes, depth);
        for (Index row = 0; row < product.rows; ++row) {
            const float* const query = queries.at(row, 0);
            Floats sums[lanes];
            ZANT_UNROLL
            for (Floats& sum : sums) sum = 0;
            const auto add = [&](Index k, Index left) ZANT_LAMBDA_INLINE {
                const Floats q = load_up_to(query + k, left);
                ZANT_UNROLL
                for (Index i = 0; i < lanes; ++i) sums[i] = fma(q, load_up_to(key + i * stride + k, left), sums[i]);
            };
            Index k = 0;
            for (; k + lanes <= depth; k += lanes) add(k, lanes);
            if (k < depth) add(k, depth - k);
            store(product.out.at(row, first), each_across_lanes(sums, Plus{}) * product.alpha);
        }
    }
}

/// Adds `count` values, times their weights, to `Vectors` vectors of `y`. Each has at most `left` lanes.
template <Index Vectors>
ZANT_INLINE void add_weighted(const float* weights, const Rect& values, Index count, float* y, Index left) {
    Floats sums[Vectors];
    ZANT_UNROLL
    for (Index v = 0; v < Vectors; ++v) sums[v] = 0;
    for (Index k = 0; k < count; ++k) {
        const Floats weight = weights[k];
        const float* const value = values.data + k * values.row_stride;
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) sums[v] = fma(weight, load_up_to(value + v * lanes, left), sums[v]);
    }
    ZANT_UNROLL
    for (Index v = 0; v < Vectors; ++v) store_up_to(y + v * lanes, sums[v] + load_up_to(y + v * lanes, left), left);
}

/// out = A B, where A is the weights, with dense rows, and each row of B is a value.
ZANT_NOINLINE inline void mix_cached_values(const ThinProduct& product) {
    constexpr Index piece = 16;
    const Rect values = product.b;
    const Rect out = product.out;
    const Index rows = product.rows;
    const Index count = product.depth;
    const Index width = product.columns;
    if (values.column_stride != 1) {
        product.compute();
        return;
    }
    for (Index row = 0; row < rows; ++row) fill(out.at(row, 0), width, 0);
    for (Index first = 0; first < count; first += piece) {
        const Index taken = lesser(piece, count - first);
        if (rows > 1) prefetch_cache_rows(values.at(first, 0), values.row_stride, taken, width);
        for (Index row = 0; row < rows; ++row) {
            const float* const factors = product.a.at(row, first);
            float* const y = out.at(row, 0);
            Index j = 0;
            for (; j + 8 * lanes <= width; j += 8 * lanes)
                add_weighted<8>(factors, values.from(first, j), taken, y + j, lanes);
            for (; j + 4 * lanes <= width; j += 4 * lanes)
                add_weighted<4>(factors, values.from(first, j), taken, y + j, lanes);
            for (; j < width; j += lanes) add_weighted<1>(factors, values.from(first, j), taken, y + j, width - j);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
