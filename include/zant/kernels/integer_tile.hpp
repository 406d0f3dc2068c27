// The register tile for bytes. Its panels are those of the float tile, with a quad of four rows in place of a float.
#pragma once

#include <cstdint>
#include <type_traits>

#include "integer_sink.hpp"
#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// One block of a product. The offsets and the segments count bytes, and a segment is whole quads.
struct IntegerMultiplication {
    const std::uint8_t* left;
    const Index* offsets;
    Segments segments;
    Panels right;
    bool has_small_weights;
    SumStart start;
    SumTarget target;
};

/// The rows of a strip that begins at `column` of the block, a tile at a time.
template <class Factors, Index Height, Index Vectors>
ZANT_NOINLINE void multiply_integer_tiles(const IntegerMultiplication& product, const Strip& whole, Index first_column,
                                          Range rows) {
    const InMemory<const IntegerMultiplication*> m = &product;
    const InMemory<const Strip*> strip = &whole;
    const InMemory<Index> column = first_column;
    const InMemory<Index> last_row = rows.end;
    const typename PanelCursor<Vectors>::Strides strides{whole.stride * float_bytes, whole.last_stride * float_bytes};
    // The tiles take turns to fetch the panels that follow this strip's.
    auto ahead = reinterpret_cast<std::uintptr_t>(whole.last_right + whole.panel_step);
    constexpr std::uintptr_t ahead_step = Vectors * lanes * float_bytes / 8;

    for (InMemory<Index> row = rows.begin; row < last_row;) {
        Sums sums[Height * Vectors];
        start_sums<Height, Vectors>(sums, m->start, row, column);
        const std::uint8_t* left[Height];
        find_rows(m->left, m->offsets + row, last_row - row, left);

        PanelCursor<Vectors> cursor{*strip, strides};
        const InMemory<const Index*> segments_end = m->segments.offsets + m->segments.count;
        for (InMemory<const Index*> segment = m->segments.offsets; segment != segments_end;) {
            Index k = *segment;
            segment = segment + 1;
            const Index end = k + m->segments.length;
            ZANT_NO_UNROLL
            for (; k != end; k = untracked(k + 4)) {
                Floats packed[Vectors];
                cursor.next(packed);
                decltype(Factors::right(Words{})) right[Vectors];
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v) right[v] = Factors::right(as_words(packed[v]));
                ZANT_UNROLL
                for (Index r = 0; r < Height; ++r) {
                    const auto a = Factors::left(
                        all_words(load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(left[r] + k))));
                    ZANT_UNROLL
                    for (Index v = 0; v < Vectors; ++v)
                        sums[r * Vectors + v] = Factors::add(sums[r * Vectors + v], a, right[v]);
                }
                if constexpr (Vectors == quad_vectors && lanes > 1) prefetch(ahead += ahead_step);
            }
        }
        write_sums<Height, Vectors>(sums, m->target, row, last_row - row, column,
                                    strip->columns - (Vectors - 1) * lanes);
        row = row + Height;
    }
}

template <class Factors, Index Vectors>
ZANT_INLINE void multiply_integer_strip(const IntegerMultiplication& m, Strip& strip, Index first, Index column,
                                        Index rows) {
    if constexpr (Vectors > 1) {
        if (strip.columns <= (Vectors - 1) * lanes) {
            multiply_integer_strip<Factors, Vectors - 1>(m, strip, first, column, rows);
            return;
        }
    }
    strip.aim(m.right, first + column, Vectors);
    constexpr Index height = lanes == 1 ? 2 : lesser(8, quad_sums / Vectors);
    const Index alone = rows % height <= height / 3 ? rows % height : 0;
    if (rows > alone) multiply_integer_tiles<Factors, height, Vectors>(m, strip, column, {0, rows - alone});
    if (alone > 0) multiply_integer_tiles<Factors, 1, Vectors>(m, strip, column, {rows - alone, rows});
}

/// A block of `rows` rows, and `columns` columns of the panels from `first` on, which is a multiple of 16.
ZANT_NOINLINE inline void multiply_integers(const IntegerMultiplication& m, Index rows, Index first, Index columns) {
    Strip strip{};
    strip.panel_step = m.right.offset(panel_width);
    for (Index column = 0; column < columns; column += strip.columns) {
        strip.columns = lesser(quad_vectors * lanes, columns - column);
        if (!std::is_same_v<SmallWeights, AnyWeights> && m.has_small_weights) {
            multiply_integer_strip<SmallWeights, quad_vectors>(m, strip, first, column, rows);
        } else {
            multiply_integer_strip<AnyWeights, quad_vectors>(m, strip, first, column, rows);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
