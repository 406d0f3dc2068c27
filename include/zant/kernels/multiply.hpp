// Computes one block of a product of floats by covering it with register tiles (tile.hpp).
//
//     for each group of columns as wide as a tile:     the last group takes a narrower tile
//       full tiles down the rows                       the group's panels stay in cache meanwhile
//       the rows left over                             one at a time, or in a tile of 4 rows
//
// A block of a single column is a matrix times a vector, and has a loop of its own.
#pragma once

#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The usual tile's width, in vectors. With AVX-512 that is 64 columns; 48 gain 3% at most.
inline constexpr Index tile_vectors = registers >= 32 ? 4 : 2;
/// With AVX2, the last tile may take a third vector, which would spend its time on loads in a tile of its own.
inline constexpr Index widest_tile = registers >= 32 || lanes != 8 ? tile_vectors : 3;

/// The sums take three quarters of the vector registers. More than 8 row pointers would not fit the general ones.
constexpr Index tile_rows(Index vectors) { return lanes == 1 ? 4 : lesser(8, registers * 3 / 4 / vectors); }

/// The row offsets of a plain matrix, for blocks of up to `count` rows.
class MatrixRows {
public:
    // NOLINTNEXTLINE(*-member-init): only the first `count` offsets are read.
    MatrixRows(Index stride, Index count) {
        for (Index i = 0; i < count; ++i) offsets_[i] = i * stride;
    }

    /// The product of the `count` rows at `first` with `right`. A row is one segment, at offset 0 as row 0 is.
    [[nodiscard]] Multiplication<float> times(const float* first, Index count, const Panels& right) const {
        return {{first, offsets_, count}, {offsets_, right.depth > 0 ? 1 : 0, right.depth}, right};
    }

private:
    Index offsets_[block_rows];
};

ZANT_NOINLINE inline void copy_tile(const float* tile, Index width, float* out, Index stride, Index rows,
                                    Index columns) {
    for (Index row = 0; row < rows; ++row) copy_row(tile + row * width, out + row * stride, columns);
}

/// Where a tile leaves its sums, after their activation.
template <class Activation>
struct FloatTarget {
    static constexpr Index widest = widest_tile;
    float* data;
    Index stride;
    Activation activation;

    /// A tile at the edge of the block goes by way of a buffer, so that the usual case needs no masks.
    template <Index Height, Index Vectors>
    ZANT_INLINE void write(Floats (&sums)[Height * Vectors], const Block& at) const {
        activate(sums, activation);
        constexpr Index width = Vectors * lanes;
        float buffer[Height * width];
        float* const out = data + at.row * stride + at.column;
        const bool is_whole = at.rows >= Height && at.columns == width;
        float* to = is_whole ? out : buffer;
        const Index step = is_whole ? stride : width;
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r, to = untracked(to + step)) {
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) store(to + v * lanes, sums[r * Vectors + v]);
        }
        if (!is_whole) [[unlikely]] {
            copy_tile(buffer, width, out, stride, lesser(at.rows, Height), at.columns);
        }
    }
};

/// Computes one row of a tile, without its activation. Each result is split over several partial sums, since a single
/// chain of multiply-adds would wait on its own latency.
template <Index Vectors>
ZANT_NOINLINE void multiply_row(const Multiplication<float>& m, const TileColumns& columns, Index row, float* results) {
    constexpr Index parts = Vectors > 2 ? 2 : 4;
    Floats sums[parts][Vectors];
    const float* const start = columns.start.data + row * columns.start.stride;
    ZANT_UNROLL
    for (Index i = 0; i < parts * Vectors; ++i)
        sums[i / Vectors][i % Vectors] = i < Vectors ? load(start + i * lanes) : 0;
    const typename PanelCursor<Vectors>::Strides strides{columns.stride * float_bytes,
                                                         columns.last_stride * float_bytes};
    PanelCursor<Vectors> cursor{columns, strides};
    const auto add = [&](Floats(&to)[Vectors], Floats a) ZANT_LAMBDA_INLINE {
        Floats right[Vectors];
        cursor.next(right);
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) to[v] = fma(a, right[v], to[v]);
    };
    for (Index s = 0; s < m.segments.count; ++s) {
        const float* left = m.left.base + m.left.offsets[row] + m.segments.offsets[s];
        Index k = 0;
        for (; k + parts <= m.segments.length; k += parts) {
            ZANT_UNROLL
            for (Index p = 0; p < parts; ++p) add(sums[p], load_one(left + k + p));
        }
        ZANT_NO_UNROLL
        for (; k < m.segments.length; ++k) add(sums[0], load_one(left + k));
    }
    ZANT_UNROLL
    for (Index i = Vectors; i < parts * Vectors; ++i)
        sums[0][i % Vectors] = sums[0][i % Vectors] + sums[i / Vectors][i % Vectors];
    ZANT_UNROLL
    for (Index v = 0; v < Vectors; ++v) store(results + v * lanes, sums[0][v]);
}

/// Matrix times vector, without the activation. Vectors run along the depth, and four rows share each load of `right`.
ZANT_NOINLINE inline void multiply_column(const Multiplication<float>& m, float* results) {
    constexpr Index height = 4;
    const Rows<float>& rows = m.left;
    for (Index first = 0; first < rows.count; first += height) {
        Floats sums[height]{0, 0, 0, 0};
        const float* left[height];
        ZANT_UNROLL
        for (Index r = 0; r < height; ++r) left[r] = rows.base + rows.offsets[lesser(first + r, rows.count - 1)];
        for (Index s = 0; s < m.segments.count; ++s) {
            const float* right = m.right.data + s * m.segments.length;
            const auto add = [&](Index k, auto read) ZANT_LAMBDA_INLINE {
                const Floats b = read(right + k);
                ZANT_UNROLL
                for (Index r = 0; r < height; ++r) sums[r] = fma(read(left[r] + m.segments.offsets[s] + k), b, sums[r]);
            };
            Index k = 0;
            for (; k + lanes <= m.segments.length; k += lanes) add(k, [](const float* at) { return load(at); });
            if (const Index rest = m.segments.length - k) add(k, [=](const float* at) { return load_first(at, rest); });
        }
        // Each fold adds neighbouring lanes, until the first four lanes hold the four rows' totals.
        const auto fold = [](Floats a, Floats b) ZANT_LAMBDA_INLINE { return evens(a, b) + odds(a, b); };
        Floats all = fold(fold(sums[0], sums[1]), fold(sums[2], sums[3]));
        ZANT_UNROLL
        for (Index round = height; round < lanes; round *= 2) all = fold(all, all);
        store(results + first, all);
    }
    for (Index r = 0; r < rows.count && m.start.data != nullptr; ++r)
        results[r] += load_one(m.start.data + r * m.start.stride);
}

template <class Activation>
ZANT_NOINLINE void store_activated(const float* results, float* out, Index count, Activation activation) {
    for (Index i = 0; i < count; i += lanes) store_up_to(out + i, activation(load(results + i)), count - i);
}

/// Computes every row of the given columns.
template <Index Vectors, class Activation>
ZANT_INLINE void multiply_rows(const Multiplication<float>& m, const TileColumns& columns,
                               const FloatTarget<Activation>& target) {
    // Rows that do not fill a tile are computed singly or in a short tile, if the product is deep enough to repay the
    // call. They are activated afterwards, so that those two routines are compiled once for all activations.
    constexpr Index most_single_rows = 2;
    constexpr Index short_height = 4;
    constexpr Index least_depth = 32;
    constexpr Index height = tile_rows(Vectors);
    constexpr Index width = Vectors * lanes;
    const Index left_over = m.left.count % height;
    const bool is_deep = m.segments.length >= least_depth || (m.segments.length > 1 && m.left.count == 1);
    const bool are_few = left_over <= (height > short_height ? short_height : most_single_rows);
    const Index tiled = is_deep && are_few ? m.left.count - left_over : m.left.count;
    if (tiled > 0) multiply_tiles<FloatArithmetic, height, Vectors>(m, columns, {0, tiled}, target);
    if (tiled == m.left.count) return;

    float results[short_height * width];
    if (left_over <= most_single_rows) {
        for (Index r = 0; r < left_over; ++r) multiply_row<Vectors>(m, columns, tiled + r, results + r * width);
    } else if constexpr (height > short_height) {
        const Multiplication<float> rest{{m.left.base, m.left.offsets + tiled, left_over}, m.segments, m.right};
        TileColumns whole = columns;
        whole.first = 0;
        whole.count = width;
        whole.start.data += tiled * whole.start.stride;
        multiply_tiles<FloatArithmetic, short_height, Vectors>(rest, whole, {0, left_over},
                                                               FloatTarget<NoActivation>{results, width, {}});
    }
    float* const out = target.data + tiled * target.stride + columns.first;
    for (Index r = 0; r < left_over; ++r)
        store_activated(results + r * width, out + r * target.stride, columns.count, target.activation);
}

/// out = activation(start + left * right), for `count` columns of `right` from `column` on. `column` is a multiple of
/// 64, or of every tile's width. `out` and `start` begin at that column, and a null start means zeros.
template <class Activation>
ZANT_NOINLINE void multiply(const Multiplication<float>& m, Index column, Index count, const Rect& out,
                            const Activation& activation) {
    if constexpr (lanes > 1) {
        if (m.right.columns == 1 && m.segments.length >= lanes) {
            float results[block_rows + 16];
            multiply_column(m, results);
            store_activated(results, results, m.left.count, activation);
            copy_rect({results, 1, 1}, out, m.left.count, 1);
            return;
        }
    }
    constexpr Index widest = widest_tile * lanes;
    static constexpr float zeros[widest]{};
    const FloatTarget<Activation> target{out.data, out.row_stride, activation};
    TileColumns columns;
    for (Index done = 0; done < count; done += columns.count) {
        columns.first = done;
        columns.count = count - done <= widest ? count - done : tile_vectors * lanes;
        columns.start = {m.start.data != nullptr ? m.start.data + done : zeros, m.start.stride};
        // The tile reads whole vectors, but nothing may be read beyond the user's bias.
        float padded[widest];
        if (columns.count % lanes != 0 && m.start.data != nullptr && m.start.stride == 0) {
            for (Index i = 0; i < columns.count; i += lanes)
                store(padded + i, load_up_to(columns.start.data + i, columns.count - i));
            columns.start.data = padded;
        }
        with_fewest_vectors<widest_tile>(columns.count, [&]<Index Vectors>() ZANT_LAMBDA_INLINE {
            columns.find_panels(m.right, column + done, Vectors);
            multiply_rows<Vectors>(m, columns, target);
        });
    }
}

/// With 16 registers a long activation would spill the sums anyway, so it runs afterwards, over the results in L1.
template <IsLong Activation>
    requires(registers < 32 || lanes == 1)
void multiply(const Multiplication<float>& m, Index column, Index count, const Rect& out,
              const Activation& activation) {
    Multiplication<float> part = m;
    for (Index done = 0; done < count; done += block_columns) {
        const Index columns = lesser(block_columns, count - done);
        if (m.start.data != nullptr) part.start.data = m.start.data + done;
        multiply(part, column + done, columns, out.from(0, done), NoActivation{});
        activate(out.from(0, done), m.left.count, columns, activation);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
