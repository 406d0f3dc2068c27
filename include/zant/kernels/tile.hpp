// The register tile: the one multiply-add loop behind GEMM, pointwise and direct convolution, and Winograd.
#pragma once

#include "call.hpp"
#include "panels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The usual tile's width, in vectors.
inline constexpr Index tile_vectors = registers >= 32 ? 4 : 2;
/// With 16 registers, a last strip may be wider: one vector alone would spend its time on loads.
inline constexpr Index widest_tile = registers >= 32 || lanes != 8 ? tile_vectors : 3;

/// As many rows as leave registers for the operands. Beyond eight their pointers no longer fit.
constexpr Index tile_rows(Index vectors) { return lanes == 1 ? 4 : lesser(8, registers * 3 / 4 / vectors); }

/// A block's rows of the left-hand side. The offsets stay the same from block to block, and only the base moves.
struct Rows {
    const float* base;
    const Index* offsets;
    Index count;
};

/// Rows at even steps.
struct RowTable : Rows {
    Index table[block_rows];

    void assign(const float* first, Index stride, Index size) {
        for (Index i = 0; i < size; ++i) table[i] = i * stride;
        base = first;
        offsets = table;
        count = size;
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
    const Rows* left;
    Segments segments;
    Panels right;
    /// What the sums start from, or null. With a row stride, whole tiles of it must be readable.
    const float* start;
    Index start_stride;
    /// Whether the rows follow one another in far memory, and the panels are few. The tiles then prefetch the rows.
    bool streams_left = false;
};

/// The columns of a block that one tile covers.
struct Strip {
    /// Row 0 of the first panel, and its step; the same for the last, which may be narrower.
    const float* right;
    Index stride;
    const float* last_right;
    Index last_stride;
    /// From one whole panel to the next.
    Index panel_step;
    Index columns;
    const float* start;
    float* out;
    Index out_stride;

    ZANT_INLINE void aim(const Panels& panels, Index column, Index vectors) {
        const Index last_panel = column + (vectors * lanes - 1) / panel_width * panel_width;
        right = panels.data + panels.offset(column);
        stride = panels.stride(column);
        last_right = panels.data + panels.offset(last_panel);
        last_stride = panels.stride(last_panel);
    }
};

/// Walks down the rows of the panels that `Vectors` vectors span.
template <Index Vectors>
class PanelCursor {
public:
    /// Those of a whole panel and of the last, in bytes. Not members, or the pointers would lie in memory with them.
    using Strides = std::conditional_t<(Vectors > 1), InMemory<Index>, Index>[2];

    ZANT_INLINE PanelCursor(const Strip& strip, const Strides& strides) : strides_{strides} {
        ZANT_UNROLL
        for (Index p = 0; p < count; ++p)
            rows_[p] = p == count - 1 ? strip.last_right : strip.right + p * strip.panel_step;
    }

    ZANT_INLINE void next(Floats (&row)[Vectors]) {
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) row[v] = load(rows_[v * lanes / panel_width] + v * lanes % panel_width);
        if constexpr (count > 1) {
            const Index stride = strides_[0];
            ZANT_UNROLL
            for (Index p = 0; p < count - 1; ++p) rows_[p] = after(rows_[p], stride);
        }
        rows_[count - 1] = after(rows_[count - 1], strides_[1]);
    }

private:
    ZANT_INLINE static const float* after(const float* row, Index bytes) {
        return reinterpret_cast<const float*>(reinterpret_cast<const char*>(row) + bytes);
    }

    static constexpr Index count = ceil_div(Vectors * lanes, panel_width);
    const float* rows_[count];
    const Strides& strides_;
};

/// The part of a tile that is results, from a buffer with rows of `width`.
ZANT_NOINLINE inline void store_part(const float* tile, Index width, float* out, Index stride, Index rows,
                                     Index columns) {
    for (Index row = 0; row < rows; ++row) copy_row(tile + row * width, out + row * stride, columns);
}

/// Points at a tile's rows, of which `count` are left. A short tile repeats its last.
template <class T, Index Height>
ZANT_INLINE void find_rows(const T* base, const Index* offsets, Index count, const T* (&rows)[Height]) {
    Index repeated[Height];
    if (count < Height) [[unlikely]] {
        ZANT_NO_UNROLL
        for (Index r = 0; r < Height; ++r) repeated[r] = offsets[lesser(r, count - 1)];
        offsets = repeated;
    }
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r) rows[r] = untracked(base + offsets[r]);
}

/// Loads what the sums of the tile at `row` start from.
template <Index Height, Index Vectors>
ZANT_INLINE void start_tile(Floats (&sums)[Height * Vectors], const Multiplication& m, const Strip& strip, Index row) {
    if (m.start_stride == 0) [[likely]] {
        ZANT_UNROLL
        for (Index i = 0; i < Height * Vectors; ++i) sums[i] = load(strip.start + i % Vectors * lanes);
    } else {
        const float* start = strip.start + row * m.start_stride;
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r, start = untracked(start + m.start_stride)) {
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) sums[r * Vectors + v] = load(start + v * lanes);
        }
    }
}

template <Index Height, Index Vectors>
ZANT_INLINE void store_tile(const Floats (&sums)[Height * Vectors], const Strip& strip, Index row, Index count) {
    constexpr Index width = Vectors * lanes;
    float spare[Height * width];
    float* const out = strip.out + row * strip.out_stride;
    const bool is_whole = count >= Height && strip.columns == width;
    float* to = is_whole ? out : spare;
    const Index stride = is_whole ? strip.out_stride : width;
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r, to = untracked(to + stride)) {
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) store(to + v * lanes, sums[r * Vectors + v]);
    }
    if (!is_whole) [[unlikely]] {
        store_part(spare, width, out, strip.out_stride, lesser(count, Height), strip.columns);
    }
}

/// Rows 0 to `height - 1` of a strip, a tile at a time.
template <Index Height, Index Vectors, class Activation>
ZANT_NOINLINE void multiply_tiles(const Multiplication& product, const Strip& whole, Index height,
                                  const Activation& activation) {
    constexpr Index width = Vectors * lanes;
    const InMemory<const Multiplication*> m = &product;
    const InMemory<const Strip*> strip = &whole;
    const InMemory<Index> rows = height;
    const typename PanelCursor<Vectors>::Strides strides{whole.stride * float_bytes, whole.last_stride * float_bytes};
    // The tiles take turns to fetch the panels that follow this strip's, which may be as far away as main memory.
    auto ahead = reinterpret_cast<std::uintptr_t>(whole.last_right + whole.panel_step);
    constexpr std::uintptr_t row_bytes = width * float_bytes;
    InMemory<std::uintptr_t> ahead_step =
        height <= Height
            ? row_bytes
            : (height <= 3 * Height ? row_bytes / 2 : (height <= 7 * Height ? row_bytes / 4 : row_bytes / 8));
    if (product.streams_left) {
        ahead = reinterpret_cast<std::uintptr_t>(product.left->base + product.left->offsets[0]) +
                (2 * Height * product.segments.length + 512) * float_bytes;
        ahead_step = Height * float_bytes;
    }

    for (InMemory<Index> row = 0; row < rows;) {
        Floats sums[Height * Vectors];
        start_tile<Height, Vectors>(sums, *m, *strip, row);
        const float* left[Height];
        find_rows(m->left->base, m->left->offsets + row, rows - row, left);

        PanelCursor<Vectors> cursor{*strip, strides};
        const auto add = [&](Index k) ZANT_LAMBDA_INLINE {
            Floats right[Vectors];
            cursor.next(right);
            if constexpr (Vectors == 3) {
                // With no register to spare, GCC would load these again for every row.
                ZANT_UNROLL
                for (Floats& vector : right) vector = opaque(vector);
            }
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const Floats a = load_one(left[r] + k);
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v) sums[r * Vectors + v] = fma(a, right[v], sums[r * Vectors + v]);
            }
        };
        const InMemory<const Index*> segments_end = m->segments.offsets + m->segments.count;
        if (m->segments.length == 1) {
            ZANT_NO_UNROLL
            for (const Index *segment = m->segments.offsets, *last = segments_end; segment != last; ++segment)
                add(*segment);
        } else {
            for (InMemory<const Index*> segment = m->segments.offsets; segment != segments_end;) {
                Index k = *segment;
                segment = segment + 1;
                const InMemory<Index> end = k + m->segments.length;
                ZANT_NO_UNROLL
                for (bool more = k != end; more; more = ++k != end) {
                    add(k);
                    if constexpr (Vectors > 1 && lanes > 1) prefetch(ahead += ahead_step);
                }
            }
        }
        activate(sums, activation);
        store_tile<Height, Vectors>(sums, *strip, row, rows - row);
        row = row + Height;
    }
}

/// One row of a strip, before its activation. Several sums take turns along the depth, or each would wait for the last.
template <Index Vectors>
ZANT_NOINLINE void multiply_row(const Multiplication& m, const Strip& strip, Index row, float* results) {
    constexpr Index turns = Vectors > 2 ? 2 : 4;
    Floats sums[turns][Vectors];
    ZANT_UNROLL
    for (Index i = 0; i < turns * Vectors; ++i) {
        sums[i / Vectors][i % Vectors] = i < Vectors ? load(strip.start + row * m.start_stride + i * lanes) : 0;
    }
    const typename PanelCursor<Vectors>::Strides strides{strip.stride * float_bytes, strip.last_stride * float_bytes};
    PanelCursor<Vectors> cursor{strip, strides};
    const auto add = [&](Floats(&to)[Vectors], Floats a) ZANT_LAMBDA_INLINE {
        Floats right[Vectors];
        cursor.next(right);
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) to[v] = fma(a, right[v], to[v]);
    };
    for (Index s = 0; s < m.segments.count; ++s) {
        const float* left = m.left->base + m.left->offsets[row] + m.segments.offsets[s];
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
    ZANT_UNROLL
    for (Index v = 0; v < Vectors; ++v) store(results + v * lanes, sums[0][v]);
}

/// Matrix times vector: with one column the vectors run along the depth, and four rows share each.
ZANT_NOINLINE inline void multiply_column(const Multiplication& m, float* results) {
    constexpr Index height = 4;
    const Rows& rows = *m.left;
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
        // Each round adds neighbours and halves the lanes that a row takes.
        const auto fold = [](Floats a, Floats b) ZANT_LAMBDA_INLINE { return evens(a, b) + odds(a, b); };
        Floats all = fold(fold(sums[0], sums[1]), fold(sums[2], sums[3]));
        ZANT_UNROLL
        for (Index round = height; round < lanes; round *= 2) all = fold(all, all);
        store(results + first, all);
    }
    for (Index r = 0; r < rows.count && m.start != nullptr; ++r) results[r] += load_one(m.start + r * m.start_stride);
}

template <class Activation>
ZANT_NOINLINE void store_activated(const float* results, float* out, Index count, const Activation& activation) {
    for (Index i = 0; i < count; i += lanes) store_up_to(out + i, activation(load(results + i)), count - i);
}

template <Index Vectors, class Activation>
ZANT_INLINE void multiply_strip(const Multiplication& m, Strip& strip, Index column, const Activation& activation) {
    if constexpr (Vectors > 1) {
        if (strip.columns <= (Vectors - 1) * lanes) {
            multiply_strip<Vectors - 1>(m, strip, column, activation);
            return;
        }
    }
    strip.aim(m.right, column, Vectors);

    // The rows left over go faster in a lower tile, or alone. Those routines serve every activation.
    constexpr Index height = tile_rows(Vectors);
    constexpr Index low = 4;
    const Index left_over = m.left->count % height;
    const bool has_low_tile = height > low || left_over <= 2;
    const bool is_deep = m.segments.length >= 32 || (m.segments.length > 1 && m.left->count == 1);
    const Index tiled = is_deep && has_low_tile && left_over <= low ? m.left->count - left_over : m.left->count;
    if (tiled > 0) multiply_tiles<height, Vectors>(m, strip, tiled, activation);
    if (tiled == m.left->count) return;
    float results[low * Vectors * lanes];
    if (left_over <= 2) {
        for (Index r = 0; r < left_over; ++r) multiply_row<Vectors>(m, strip, tiled + r, results + r * Vectors * lanes);
    } else if constexpr (height > low) {
        const Rows rest{m.left->base, m.left->offsets + tiled, left_over};
        Strip lower = strip;
        lower.columns = lower.out_stride = Vectors * lanes;
        lower.start += tiled * m.start_stride;
        lower.out = results;
        multiply_tiles<low, Vectors>({&rest, m.segments, m.right, m.start, m.start_stride}, lower, left_over,
                                     NoActivation{});
    }
    for (Index r = 0; r < left_over; ++r) {
        store_activated(results + r * Vectors * lanes, strip.out + (tiled + r) * strip.out_stride, strip.columns,
                        activation);
    }
}

/// out = activation(start + left * right) for `columns` columns from `column`, a multiple of 64 or of all tiles.
template <class Activation>
ZANT_NOINLINE void multiply(const Multiplication& m, Index column, Index columns, const Rect& out,
                            const Activation& activation) {
    if constexpr (lanes > 1) {
        if (m.right.columns == 1 && m.segments.length >= lanes) {
            float results[block_rows + 16];
            multiply_column(m, results);
            store_activated(results, results, m.left->count, activation);
            copy_rect({results, 1, 1}, out, m.left->count, 1);
            return;
        }
    }
    constexpr Index width = tile_vectors * lanes;
    constexpr Index widest = widest_tile * lanes;
    static constexpr float zeros[widest]{};
    Strip strip;
    strip.panel_step = m.right.offset(panel_width);
    strip.out_stride = out.row_stride;
    for (Index done = 0; done < columns; done += strip.columns) {
        strip.columns = columns - done <= widest ? columns - done : width;
        strip.start = m.start != nullptr ? m.start + done : zeros;
        strip.out = out.data + done;
        float padded[widest];
        if (strip.columns % lanes != 0 && m.start != nullptr && m.start_stride == 0) {
            for (Index i = 0; i < strip.columns; i += lanes)
                store(padded + i, load_up_to(strip.start + i, strip.columns - i));
            strip.start = padded;
        }
        multiply_strip<widest_tile>(m, strip, column + done, activation);
    }
}

/// With 16 registers a long activation would spill the sums anyway, so it runs over the block in L1, and is no slower.
template <IsLong Activation>
    requires(registers < 32 || lanes == 1)
void multiply(const Multiplication& m, Index column, Index columns, const Rect& out, const Activation& activation) {
    Multiplication part = m;
    for (Index done = 0; done < columns; done += block_columns) {
        const Index count = lesser(block_columns, columns - done);
        if (m.start != nullptr) part.start = m.start + done;
        multiply(part, column + done, count, out.from(0, done), NoActivation{});
        activate(out.from(0, done), m.left->count, count, activation);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
