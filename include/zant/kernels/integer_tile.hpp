// Computes one block of a product of bytes by covering it with register tiles (tile.hpp), as multiply.hpp does for
// floats. The panels have the same shape, but in the place of a float stands a word: four successive weights of one
// column, which one dot product instruction consumes.
//
//     packed weights: [panel][k / 4][16 columns][k % 4]
#pragma once

#include <cstdint>

#include "integer_sink.hpp"
#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Offsets and segment lengths count bytes, and a segment is a whole number of words.
using ByteMultiplication = Multiplication<std::uint8_t>;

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
            if (height >= 3 && tiled < rows) multiply_tiles<Arithmetic, 1, Vectors>(m, columns, {tiled, rows}, target);
        });
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
