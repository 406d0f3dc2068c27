// Rectangles of floats, and the one routine that moves them between layouts.
#pragma once

#include <cstdint>
#include <utility>

#include "../simd/batch.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A matrix in memory. A stride of 0 repeats an element. Inputs use this type too, although they are never written.
struct Rect {
    float* data;
    Index row_stride;
    Index column_stride;

    [[nodiscard]] float* at(Index row, Index column) const { return data + row * row_stride + column * column_stride; }
    [[nodiscard]] Rect from(Index row, Index column) const { return {at(row, column), row_stride, column_stride}; }
    [[nodiscard]] Rect flipped() const { return {data, column_stride, row_stride}; }
};

ZANT_INLINE Rect input_rect(const float* data, Index row_stride, Index column_stride) {
    return {const_cast<float*>(data), row_stride, column_stride};
}

ZANT_INLINE void fill(float* to, Index count, float value) {
    Index i = 0;
    // `opaque`, so that the compiler does not call memset, which is slower on runs this short.
    for (const Floats values = opaque(value); i + lanes <= count; i += lanes) store(to + i, values);
    if (i < count) store_first(to + i, value, count - i);
}

/// The last vector overlaps the one before it, and needs no mask.
ZANT_INLINE void copy_row(const float* from, float* to, Index count) {
    if (count < lanes) {
        if (count > 0) store_first(to, load_first(from, count), count);
        return;
    }
    for (Index i = 0; i + lanes < count; i += lanes) store(to + i, opaque(load(from + i)));
    store(to + count - lanes, load(from + count - lanes));
}

/// to[i] = from[2 i], for more than `lanes` elements. The last load begins one place early, to stay inside the source.
ZANT_INLINE void copy_every_other(const float* from, float* to, Index count) {
    for (Index i = 0; i + lanes < count; i += lanes)
        store(to + i, evens(load(from + 2 * i), load(from + 2 * i + lanes)));
    const float* last = from + 2 * (count - lanes) - 1;
    store(to + count - lanes, odds(load(last), load(last + lanes)));
}

/// Transposes in squares of `lanes`, which both sizes must reach. `from` has dense columns, and `to` dense rows.
ZANT_NOINLINE inline void transpose_rect(Rect from, Rect to, Index rows, Index columns) {
    // A square uses only part of each cache line. Bands of columns keep the rest cached for the next square.
    constexpr Index band = 64;
    // Short pieces of many long rows are more streams than the hardware follows. The next call mostly continues them.
    constexpr Index line = 16;
    const bool prefetches = lanes > 1 && to.row_stride >= columns + 4 * band;
    for (Index first = 0; first < columns; first += band) {
        for (Index i = 0; i < rows; i += lanes) {
            const Index row = lesser(i, rows - lanes);
            for (Index j = first; j < lesser(first + band, columns); j += lanes) {
                const Index column = lesser(j, columns - lanes);
                Floats square[lanes];
                load_transposed(from.data + row + column * from.column_stride, from.column_stride, square);
                ZANT_UNROLL
                for (Index k = 0; k < lanes; ++k) store(to.data + (row + k) * to.row_stride + column, square[k]);
                if (!prefetches || (j - first) % line != 0) continue;
                const auto next =
                    reinterpret_cast<std::uintptr_t>(to.data + row * to.row_stride + column) + band * float_bytes;
                ZANT_UNROLL
                for (Index k = 0; k < lanes; ++k) prefetch(next + k * to.row_stride * float_bytes);
            }
        }
    }
}

/// The same for fewer columns than `lanes`.
inline void transpose_thin_rect(Rect from, Rect to, Index rows, Index columns) {
    float padded[lanes * lanes];
    fill(padded + columns * lanes, (lanes - columns) * lanes, 0);
    for (Index i = 0; i < rows; i += lanes) {
        const Index row = lesser(i, rows - lanes);
        for (Index k = 0; k < columns; ++k)
            store(padded + k * lanes, opaque(load(from.data + row + k * from.column_stride)));
        Floats square[lanes];
        load_transposed(padded, lanes, square);
        ZANT_UNROLL
        for (Index k = 0; k < lanes; ++k) store_first(to.data + (row + k) * to.row_stride, square[k], columns);
    }
}

inline void copy_elements(Rect from, Rect to, Index rows, Index columns) {
    for (Index row = 0; row < rows; ++row) {
        const float* source = from.at(row, 0);
        float* target = to.at(row, 0);
        const auto copy = [&](Index i) ZANT_LAMBDA_INLINE {
            store_one(target + i * to.column_stride, load_one(source + i * from.column_stride));
        };
        // Two at a time, since a loop of one runs at half speed wherever its code crosses a cache line.
        for (Index i = 1; i < columns; i += 2) {
            copy(i - 1);
            copy(i);
        }
        if (columns % 2 != 0) copy(columns - 1);
    }
}

/// Gives a copy the longest inner loop: makes the target's dense axis the columns, and joins adjacent rows.
template <class R>
ZANT_INLINE void simplify_copy(R& from, R& to, Index& rows, Index& columns) {
    if (columns == 1 || (to.column_stride != 1 && to.row_stride == 1 && rows > 1)) {
        from = from.flipped();
        to = to.flipped();
        rows = std::exchange(columns, rows);
    }
    if (from.row_stride == columns * from.column_stride && to.row_stride == columns * to.column_stride)
        columns *= std::exchange(rows, 1);
}

/// Copies bits unchanged between rectangles that do not overlap.
ZANT_NOINLINE inline void copy_rect(Rect from, Rect to, Index rows, Index columns) {
    if (rows == 0 || columns == 0) return;
    simplify_copy(from, to, rows, columns);
    const bool forward = to.column_stride == 1;
    if (forward && from.column_stride == 1) {
        for (Index row = 0; row < rows; ++row) copy_row(from.at(row, 0), to.at(row, 0), columns);
    } else if (forward && from.column_stride == 0) {
        for (Index row = 0; row < rows; ++row) fill(to.at(row, 0), columns, load_one(from.at(row, 0)));
    } else if (forward && from.column_stride == 2 && columns > lanes) {
        for (Index row = 0; row < rows; ++row) copy_every_other(from.at(row, 0), to.at(row, 0), columns);
    } else if (forward && from.row_stride == 1 && rows >= lanes && columns >= lanes) {
        transpose_rect(from, to, rows, columns);
    } else if (lanes > 8 && forward && from.row_stride == 1 && rows >= lanes && columns >= 4) {
        transpose_thin_rect(from, to, rows, columns);
    } else if (columns >= lesser(rows, 16)) {
        copy_elements(from, to, rows, columns);
    } else {
        // Short rows are copied column by column, in bands of rows that stay in cache.
        constexpr Index band = 512;
        for (Index row = 0; row < rows; row += band) {
            copy_elements(from.from(row, 0).flipped(), to.from(row, 0).flipped(), columns, lesser(band, rows - row));
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
