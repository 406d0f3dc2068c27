// Computes one block of a product of bytes by covering it with register tiles (tile.hpp), as multiply.hpp does for
// floats. The panels have the same shape, but in the place of a float stands a word: four successive weights of one
// column, which one dot product instruction consumes.
//
//     packed weights: [panel][k / 4][16 columns][k % 4]
#pragma once

#include <cstdint>
#include <type_traits>

#include "../simd/halves.hpp"
#include "integer_sink.hpp"
#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Offsets and segment lengths count bytes, and a segment is a whole number of words.
using ByteMultiplication = Multiplication<std::uint8_t>;

/// Computes single rows where bytes have no dot product. Widening each weight would take longer than its one use, so
/// the inputs are cut into halves of four bits instead, whose products can be summed in 16 bits for a while.
template <Index Vectors>
ZANT_NOINLINE void multiply_by_nibbles(const ByteMultiplication& m, const TileColumns& columns, Range rows,
                                       const SumTarget& target) {
    // In bytes of the sum. Each half of a lane gets every other product.
    constexpr Index longest_run = Index{2} * (32768 / (15 * 128) / 2 * 2);
    const typename PanelCursor<Vectors>::Strides strides{columns.stride * float_bytes,
                                                         columns.last_stride * float_bytes};
    for (Index row = rows.begin; row < rows.end; ++row) {
        Words sums[Vectors];
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v)
            sums[v] = load_words(columns.start.data + row * columns.start.stride + v * lanes);
        PanelCursor<Vectors> cursor{columns, strides};
        for (Index s = 0; s < m.segments.count; ++s) {
            const std::uint8_t* left = m.left.base + m.left.offsets[row] + m.segments.offsets[s];
            for (Index rest = m.segments.length; rest > 0; rest -= longest_run) {
                Words low[Vectors]{};
                Words high[Vectors]{};
                ZANT_NO_UNROLL
                for (const std::uint8_t* const end = left + lesser(rest, longest_run); left != end; left += 4) {
                    Floats right[Vectors];
                    cursor.next(right);
                    const Words x = in_register(ByteArithmetic::broadcast(left));
                    ZANT_UNROLL
                    for (Index v = 0; v < Vectors; ++v) {
                        const Words weights = in_register(as_words(right[v]));
                        low[v] = add_halves(low[v], byte_pair_products(x & 0x0F0F0F0FU, weights));
                        high[v] = add_halves(high[v], byte_pair_products(x >> 4U & 0x0F0F0F0FU, weights));
                    }
                }
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v) {
                    sums[v] = add_pair_products(sums[v], low[v], all_words(0x10001U));
                    sums[v] = add_pair_products(sums[v], high[v], all_words(0x100010U));
                }
            }
        }
        target.write<1, Vectors>(sums, {row, 1, columns.first, columns.count});
    }
}

/// Computes `count` columns of `right` from `column` on, which is a multiple of 16.
template <class Arithmetic>
ZANT_NOINLINE void multiply_bytes(const ByteMultiplication& m, Index column, Index count, const SumTarget& target) {
    const Index rows = m.left.count;
    TileColumns columns;
    for (Index done = 0; done < count; done += columns.count) {
        columns.first = done;
        columns.count = lesser(dot_vectors * lanes, count - done);
        columns.start = {m.start.data + done, m.start.stride};
        with_fewest_vectors<dot_vectors>(columns.count, [&]<Index Vectors>() ZANT_LAMBDA_INLINE {
            columns.find_panels(m.right, column + done, Vectors);
            constexpr Index height = lanes == 1 ? 2 : lesser(8, dot_accumulators / Vectors);
            // Rows that would fill only a third of a tile go faster one at a time.
            const Index tiled = rows % height <= height / 3 ? rows - rows % height : rows;
            if (tiled > 0) multiply_tiles<Arithmetic, height, Vectors>(m, columns, {0, tiled}, target);
            if (height < 3 || tiled == rows) return;
            if constexpr (has_byte_pair_products && std::is_same_v<Arithmetic, ByteArithmetic>) {
                multiply_by_nibbles<Vectors>(m, columns, {tiled, rows}, target);
            } else {
                multiply_tiles<Arithmetic, 1, Vectors>(m, columns, {tiled, rows}, target);
            }
        });
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
