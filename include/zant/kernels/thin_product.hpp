// Products that would not repay the packing of B, because each element of it is used only a few times, or because the
// matrices are tiny. They read both factors where they lie, and B in the order of its memory:
//
//     B has dense rows:        for each 4 rows of B: add them, times their elements of A, to the result in L1
//     B has dense columns:     a dot product for each element of the result
//     otherwise:               one element at a time
#pragma once

#include "multiply.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// out = alpha A B, or out += that. `out` has dense rows.
struct ThinProduct {
    static constexpr Index most_rows = 4;

    Rect a;
    Rect b;
    Rect out;
    Index rows;
    /// At least 1.
    Index depth;
    Index columns;
    float alpha;
    bool adds;

    /// Adds `Count` rows of B, from row `k` on.
    template <Index Count>
    ZANT_INLINE void add_rows(Index k) const {
        const bool continues = adds || k > 0;
        const Index width = columns;
        const Index stride = b.row_stride;
        const float* const right = b.at(k, 0);
        for (Index row = 0; row < rows; ++row) {
            Floats factors[Count];
            ZANT_UNROLL
            for (Index i = 0; i < Count; ++i) factors[i] = alpha * load_one(a.at(row, k + i));
            float* const y = out.data + row * out.row_stride;
            const auto add = [&](Index j, Index count) ZANT_LAMBDA_INLINE {
                Floats sum = factors[0] * load_up_to(right + j, count);
                ZANT_UNROLL
                for (Index i = 1; i < Count; ++i) sum = fma(factors[i], load_up_to(right + i * stride + j, count), sum);
                store_up_to(y + j, continues ? sum + load_up_to(y + j, count) : sum, count);
            };
            Index j = 0;
            // With a single term, the loop itself would cost more than its body.
            for (; Count == 1 && j + 4 * lanes <= width; j += 4 * lanes) {
                ZANT_UNROLL
                for (Index v = 0; v < 4; ++v) add(j + v * lanes, lanes);
            }
            for (; j + lanes <= width; j += lanes) add(j, lanes);
            if (j < width) add(j, width - j);
        }
    }

    ZANT_INLINE void write(Index row, Index column, float sum) const {
        float* const y = out.data + row * out.row_stride + column;
        *y = adds ? *y + alpha * sum : alpha * sum;
    }

    /// B's columns are the rows of a matrix, which multiplies each row of A while it is in cache.
    ZANT_NOINLINE void take_dot_products() const {
        constexpr Index piece = 32;
        const MatrixRows left{b.column_stride, piece};
        for (Index first = 0; first < columns; first += piece) {
            const Index count = lesser(piece, columns - first);
            for (Index row = 0; row < rows; ++row) {
                float sums[piece + 16];
                multiply_column(left.times(b.at(0, first), count, {a.at(row, 0), depth, 1}), sums);
                for (Index j = 0; j < count; ++j) write(row, first + j, sums[j]);
            }
        }
    }

    ZANT_NOINLINE void compute() const {
        if (lanes > 1 && b.column_stride == 1 && columns >= 4) {
            Index k = 0;
            for (; k + 4 <= depth; k += 4) add_rows<4>(k);
            for (; k < depth; ++k) add_rows<1>(k);
        } else if (lanes > 1 && b.row_stride == 1 && a.column_stride == 1 && depth >= 8) {
            take_dot_products();
        } else {
            for (Index row = 0; row < rows; ++row) {
                for (Index j = 0; j < columns; ++j) {
                    float sum = 0;
                    for (Index k = 0; k < depth; ++k) sum += load_one(a.at(row, k)) * load_one(b.at(k, j));
                    write(row, j, sum);
                }
            }
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
