// The register tile: the one multiply-add loop behind GEMM, pointwise and direct convolution, and Winograd.
#pragma once

#include "call.hpp"
#include "panels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The widest tile, in vectors.
inline constexpr Index tile_vectors = registers >= 32 ? 4 : 2;

/// As many rows as leave registers for the operands. Beyond eight their pointers no longer fit.
constexpr Index tile_rows(Index vectors) { return lanes == 1 ? 4 : lesser(8, registers * 3 / 4 / vectors); }

/// Pointers to a block's rows of the left-hand side. Short tails reuse the tile by repeating the last one.
struct RowTable {
    const float* rows[block_rows + 8];
    Index count;

    void end_at(Index size) {
        count = size;
        for (Index i = 0; i < 7; ++i) rows[size + i] = rows[size - 1];
    }

    void assign(const float* first, Index stride, Index size) {
        for (Index i = 0; i < size; ++i) rows[i] = first + i * stride;
        end_at(size);
    }
};

/// How many rows each block takes, so that `rows` splits into blocks of about 48 that are whole tiles.
constexpr Index rows_per_block(Index rows) { return rows <= block_rows ? greater(rows, 1) : 48; }

/// The pieces of memory that make up a row of the left-hand side: one for a matrix, several for a window.
struct Segments {
    const Index* offsets;
    Index count;
    Index length;
};

inline constexpr Index no_offset[1]{0};

/// One block of a product.
struct Multiplication {
    const RowTable* left;
    Segments segments;
    Panels right;
    /// What the sums start from, or null. With a row stride, whole tiles of it must be readable.
    const float* start;
    Index start_stride;
};

/// The columns of a block that one tile covers.
struct Strip {
    Index column;
    /// How many lanes of the last vector are results.
    Index last_lanes;
    const float* start;
    float* out;
    Index out_stride;
};

/// Walks down the rows of the panels that `Vectors` vectors span.
template <Index Vectors>
class PanelCursor {
public:
    ZANT_INLINE PanelCursor(const Panels& panels, Index column)
        : stride_{panels.stride(column)}, last_stride_{panels.stride(column + (count - 1) * panel_width)} {
        ZANT_UNROLL
        for (Index p = 0; p < count; ++p) rows_[p] = panels.data + panels.offset(column + p * panel_width);
    }

    ZANT_INLINE void next(Floats (&row)[Vectors]) {
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) row[v] = load(rows_[v * lanes / panel_width] + v * lanes % panel_width);
        ZANT_UNROLL
        for (Index p = 0; p < count; ++p) rows_[p] += p == count - 1 ? last_stride_ : stride_;
    }

private:
    static constexpr Index count = ceil_div(Vectors * lanes, panel_width);
    const float* rows_[count];
    Index stride_;
    Index last_stride_;
};

template <Index Vectors, class Activation>
ZANT_INLINE void store_row(float* out, const Floats (&sums)[Vectors], Index last_lanes, const Activation& activation) {
    ZANT_UNROLL
    for (Index v = 0; v < Vectors - 1; ++v) store(out + v * lanes, activation(sums[v]));
    store_up_to(out + (Vectors - 1) * lanes, activation(sums[Vectors - 1]), last_lanes);
}

/// Rows 0 to `rows - 1` of a strip, a tile at a time.
template <Index Vectors, class Activation>
ZANT_NOINLINE void multiply_tiles(const Multiplication& m, const Strip& strip, Index rows,
                                  const Activation& activation) {
    constexpr Index height = tile_rows(Vectors);
    const PanelCursor<Vectors> top{m.right, strip.column};
    for (Index first = 0; first < rows; first += height) {
        Floats sums[height][Vectors];
        const float* left[height];
        const float* start = strip.start + first * m.start_stride;
        ZANT_UNROLL
        for (Index r = 0; r < height; ++r, start += m.start_stride) {
            left[r] = m.left->rows[first + r];
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) sums[r][v] = load(start + v * lanes);
        }
        PanelCursor<Vectors> cursor = top;
        for (Index s = 0; s < m.segments.count; ++s) {
            const Index end = m.segments.offsets[s] + m.segments.length;
            ZANT_NO_UNROLL
            for (Index k = m.segments.offsets[s]; k != end; ++k) {
                Floats right[Vectors];
                cursor.next(right);
                ZANT_UNROLL
                for (Index r = 0; r < height; ++r) {
                    const Floats a = load_one(left[r] + k);
                    ZANT_UNROLL
                    for (Index v = 0; v < Vectors; ++v) sums[r][v] = fma(a, right[v], sums[r][v]);
                }
            }
        }
        const Index stride = strip.out_stride;
        const Index last_lanes = strip.last_lanes;
        float* out = strip.out + first * stride;
        ZANT_UNROLL
        for (Index r = 0; r < height; ++r) {
            if (first + r < rows) store_row(out + r * stride, sums[r], last_lanes, activation);
        }
    }
}

/// One row of a strip. Several sums take turns along the depth, or each would wait for the one before.
template <Index Vectors, class Activation>
ZANT_NOINLINE void multiply_row(const Multiplication& m, const Strip& strip, Index row, const Activation& activation) {
    constexpr Index turns = Vectors > 2 ? 2 : 4;
    Floats sums[turns][Vectors];
    ZANT_UNROLL
    for (Index i = 0; i < turns * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] = i < Vectors ? load(strip.start + row * m.start_stride + i * lanes) : 0;
    }
    PanelCursor<Vectors> cursor{m.right, strip.column};
    const auto add = [&](Floats(&to)[Vectors], Floats a) ZANT_LAMBDA_INLINE {
        Floats right[Vectors];
        cursor.next(right);
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) to[v] = fma(a, right[v], to[v]);
    };
    for (Index s = 0; s < m.segments.count; ++s) {
        const float* left = m.left->rows[row] + m.segments.offsets[s];
        Index k = 0;
        for (; k + turns <= m.segments.length; k += turns) {
            ZANT_UNROLL
            for (Index turn = 0; turn < turns; ++turn) add(sums[turn], load_one(left + k + turn));
        }
        ZANT_NO_UNROLL
        for (; k < m.segments.length; ++k) add(sums[0], load_one(left + k));
    }
    ZANT_UNROLL
    for (Index i = Vectors; i < turns * Vectors; ++i) {
        sums[0][i % Vectors] = sums[0][i % Vectors] + sums[i / Vectors][i % Vectors];
    }
    store_row(strip.out + row * strip.out_stride, sums[0], strip.last_lanes, activation);
}

/// Matrix times vector: with one column the vectors run along the depth, and four rows share each.
ZANT_NOINLINE inline void multiply_column(const Multiplication& m, float* results) {
    constexpr Index height = 4;
    for (Index first = 0; first < m.left->count; first += height) {
        Floats sums[height]{0, 0, 0, 0};
        for (Index s = 0; s < m.segments.count; ++s) {
            const float* right = m.right.data + s * m.segments.length;
            const auto add = [&](Index k, auto read) ZANT_LAMBDA_INLINE {
                const Floats b = read(right + k);
                ZANT_UNROLL
                for (Index r = 0; r < height; ++r) {
                    sums[r] = fma(read(m.left->rows[first + r] + m.segments.offsets[s] + k), b, sums[r]);
                }
            };
            Index k = 0;
            for (; k + lanes <= m.segments.length; k += lanes) add(k, [](const float* at) { return load(at); });
            if (const Index rest = m.segments.length - k) add(k, [=](const float* at) { return load_first(at, rest); });
        }
        ZANT_UNROLL
        for (Index r = 0; r < height; ++r) {
            const float start = m.start != nullptr ? load_one(m.start + (first + r) * m.start_stride) : 0;
            results[first + r] = first_lane(sum_of_lanes(sums[r])) + start;
        }
    }
}

template <Index Vectors, class Activation>
ZANT_INLINE void multiply_strip(const Multiplication& m, Strip& strip, Index columns, const Activation& activation) {
    if constexpr (Vectors > 1) {
        if (columns <= (Vectors - 1) * lanes) {
            multiply_strip<Vectors - 1>(m, strip, columns, activation);
            return;
        }
    }
    strip.last_lanes = columns - (Vectors - 1) * lanes;
    // A row or two left over go faster alone than in a tile.
    const Index left_over = m.left->count % tile_rows(Vectors);
    const Index tiled = left_over <= 2 ? m.left->count - left_over : m.left->count;
    if (tiled > 0) multiply_tiles<Vectors>(m, strip, tiled, activation);
    for (Index row = tiled; row < m.left->count; ++row) multiply_row<Vectors>(m, strip, row, activation);
}

/// out = activation(start + left * right) for `columns` columns from `column`, a multiple of 64 or of all tiles.
template <class Activation>
ZANT_NOINLINE void multiply(const Multiplication& m, Index column, Index columns, Rect out,
                            const Activation& activation) {
    if (lanes > 1 && m.right.columns == 1 && m.segments.length >= lanes) {
        float results[block_rows + 16]{};
        multiply_column(m, results);
        for (Index i = 0; i < m.left->count; i += lanes) store(results + i, activation(load(results + i)));
        copy_rect({results, 1, 1}, out, m.left->count, 1);
        return;
    }
    constexpr Index width = tile_vectors * lanes;
    static constexpr float zeros[width]{};
    for (Index done = 0; done < columns; done += width) {
        const Index count = lesser(width, columns - done);
        Strip strip{column + done, 0, m.start != nullptr ? m.start + done : zeros, out.data + done, out.row_stride};
        float padded[width];
        if (count % lanes != 0 && m.start != nullptr && m.start_stride == 0) {
            for (Index i = 0; i < count; i += lanes) store(padded + i, load_up_to(strip.start + i, count - i));
            strip.start = padded;
        }
        multiply_strip<tile_vectors>(m, strip, count, activation);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
