// The register tile: the multiply-add loop behind matrix products, convolutions and recurrent layers, on floats and on
// bytes. It computes `start + left * right` for Height rows and Vectors vectors of columns, all held in registers.
//
//     for each tile of Height rows:
//       sums = start                           a bias, a matrix, or zeros
//       for each segment of a row:             a matrix has one; a convolution has one for each tap or row of taps
//         for each k in the segment:
//           load row k of `right`              Vectors vectors, from packed panels (panels.hpp)
//           for each of the Height rows:
//             sums[row] += broadcast(left[row][k]) * those vectors
//       hand the sums to the target            which activates or requantizes them, and stores them
//
// `left` is never packed. The tile finds it by indirection, at base + row offset + segment offset + k, so a convolution
// needs no im2col copy. multiply.hpp and integer_tile.hpp cover a whole block of results with these tiles.
#pragma once

#include <cstdint>
#include <type_traits>

#include "call.hpp"
#include "panels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The rows of the left-hand side: row i begins at `base + offsets[i]`. One table of offsets serves many blocks.
template <class T>
struct Rows {
    const T* base;
    const Index* offsets;
    Index count;
};

/// The dense pieces that make up each row of the left-hand side. All have `length` elements.
struct Segments {
    const Index* offsets;
    Index count;
    Index length;
};

/// What a block's sums start from. With a stride of 0 every row starts alike, as from a bias. With any other, the tile
/// reads whole vectors and whole tiles, so the memory must extend that far.
struct InitialSums {
    const float* data = nullptr;
    Index stride = 0;
};

/// The operands of one block of a product. `T` is float or, for quantized inputs, std::uint8_t.
template <class T>
struct Multiplication {
    Rows<T> left;
    Segments segments;
    Panels right;
    InitialSums start{};
    /// Set where `left` is one dense run that comes from main memory, and `right` is small. The tile then prefetches
    /// the rows of `left`, and not the panels.
    bool streams_left = false;
};

/// The columns of a block that one tile covers. They may span several panels, of which the last may be narrow.
struct TileColumns {
    /// Counted from the block's first column.
    Index first;
    Index count;
    InitialSums start;
    /// The first panel and the last: where their row 0 lies, and their row strides.
    const float* panel;
    Index stride;
    const float* last_panel;
    Index last_stride;
    /// From one full panel to the next.
    Index panel_step;

    /// Finds the panels under `vectors` vectors from `column` on.
    ZANT_INLINE void find_panels(const Panels& panels, Index column, Index vectors) {
        const Index last_column = column + (vectors * lanes - 1) / panel_width * panel_width;
        panel = panels.data + panels.offset(column);
        stride = panels.stride(column);
        last_panel = panels.data + panels.offset(last_column);
        last_stride = panels.stride(last_column);
        panel_step = panels.offset(panel_width);
    }
};

/// Calls `function.operator()<Vectors>()` with the fewest vectors that hold `columns`, which fit in `Most` of them.
template <Index Most>
ZANT_INLINE void with_fewest_vectors(Index columns, auto function) {
    if constexpr (Most > 1) {
        if (columns <= (Most - 1) * lanes) {
            with_fewest_vectors<Most - 1>(columns, function);
            return;
        }
    }
    function.template operator()<Most>();
}

/// Reads the right-hand side row after row, `Vectors` vectors at a time.
template <Index Vectors>
class PanelCursor {
public:
    /// Row strides in bytes: [0] of a full panel, [1] of the last panel. They are kept outside the cursor, because a
    /// member that is `InMemory` would force the cursor's pointers into memory too.
    using Strides = std::conditional_t<(Vectors > 1), InMemory<Index>, Index>[2];

    ZANT_INLINE PanelCursor(const TileColumns& columns, const Strides& strides) : strides_{strides} {
        ZANT_UNROLL
        for (Index p = 0; p < panels; ++p)
            rows_[p] = p == panels - 1 ? columns.last_panel : columns.panel + p * columns.panel_step;
    }

    ZANT_INLINE void next(Floats (&row)[Vectors]) {
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) row[v] = load(rows_[v * lanes / panel_width] + v * lanes % panel_width);
        if constexpr (panels > 1) {
            const Index stride = strides_[0];
            ZANT_UNROLL
            for (Index p = 0; p < panels - 1; ++p) rows_[p] = after(rows_[p], stride);
        }
        rows_[panels - 1] = after(rows_[panels - 1], strides_[1]);
    }

private:
    ZANT_INLINE static const float* after(const float* row, Index bytes) {
        return reinterpret_cast<const float*>(reinterpret_cast<const char*>(row) + bytes);
    }

    static constexpr Index panels = ceil_div(Vectors * lanes, panel_width);
    const float* rows_[panels];
    const Strides& strides_;
};

/// How a tile loads and multiplies floats. simd/words.hpp has the same for bytes.
struct FloatArithmetic {
    ZANT_INLINE static Floats start(const float* sums) { return load(sums); }
    ZANT_INLINE static Floats left(const float* input) { return load_one(input); }
    ZANT_INLINE static Floats right(Floats weights) { return weights; }
    ZANT_INLINE static Floats add(Floats sum, Floats a, Floats b) { return fma(a, b, sum); }
};

/// Loads the initial sums of the tile that begins at `row`.
template <class Arithmetic, Index Height, Index Vectors>
ZANT_INLINE void start_tile(auto (&sums)[Height * Vectors], const InitialSums& start, Index row) {
    if (start.stride == 0) [[likely]] {
        ZANT_UNROLL
        for (Index i = 0; i < Height * Vectors; ++i) sums[i] = Arithmetic::start(start.data + i % Vectors * lanes);
    } else {
        const float* from = start.data + row * start.stride;
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r, from = untracked(from + start.stride)) {
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) sums[r * Vectors + v] = Arithmetic::start(from + v * lanes);
        }
    }
}

/// Finds the rows of a tile. If only `count` < Height remain, the last is repeated, and its extra results are dropped.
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

/// The tiles of these columns prefetch the panels of the next columns between them, so the more tiles there are, the
/// more slowly each advances. This is by how much. (Prefetching the output gains nothing.)
constexpr std::uintptr_t prefetch_divisor(Index rows, Index height) {
    return rows <= height ? 1 : (rows <= 3 * height ? 2 : (rows <= 7 * height ? 4 : 8));
}

/// Computes `rows` of the given columns, a tile at a time, and calls `target.write<Height, Vectors>(sums, block)`.
template <class Arithmetic, Index Height, Index Vectors, class T, class Target>
ZANT_NOINLINE void multiply_tiles(const Multiplication<T>& product, const TileColumns& tile_columns, Range rows,
                                  const Target& results) {
    constexpr bool is_float = std::is_same_v<T, float>;
    constexpr Index step = is_float ? 1 : 4;
    // If it can follow k, GCC may advance every row's pointer in its place. On floats with 32 registers it does not.
    constexpr bool hides_k = !is_float || registers < 32;
    // Whatever the innermost loop does not need stays in memory, to leave it the registers.
    const InMemory<const Multiplication<T>*> m = &product;
    const InMemory<const TileColumns*> columns = &tile_columns;
    const InMemory<const Target*> target = &results;
    const InMemory<Index> end_row = rows.end;
    using LoopConstant = std::conditional_t<is_float, InMemory<Index>, Index>;
    const typename PanelCursor<Vectors>::Strides strides{tile_columns.stride * float_bytes,
                                                         tile_columns.last_stride * float_bytes};

    constexpr bool prefetches = lanes > 1 && (is_float ? Vectors > 1 : Vectors == Target::widest);
    auto ahead = reinterpret_cast<std::uintptr_t>(tile_columns.last_panel + tile_columns.panel_step);
    LoopConstant ahead_step = Vectors * lanes * float_bytes / (is_float ? prefetch_divisor(rows.end, Height) : 8);
    if (is_float && product.streams_left) {
        // Two tiles and 2 KiB ahead, which covers the latency of main memory even where rows are short.
        ahead = reinterpret_cast<std::uintptr_t>(product.left.base + product.left.offsets[0]) +
                (2 * Height * product.segments.length + 512) * float_bytes;
        ahead_step = Height * float_bytes;
    }

    for (InMemory<Index> row = rows.begin; row < end_row;) {
        decltype(Arithmetic::start(nullptr)) sums[Height * Vectors];
        start_tile<Arithmetic, Height, Vectors>(sums, columns->start, row);
        const T* left[Height];
        find_rows(m->left.base, m->left.offsets + row, end_row - row, left);

        PanelCursor<Vectors> cursor{*columns, strides};
        const auto add = [&](Index k) ZANT_LAMBDA_INLINE {
            Floats packed[Vectors];
            cursor.next(packed);
            decltype(Arithmetic::right(Floats{})) right[Vectors];
            // Three vectors of floats leave no register to spare, and GCC would load them again for every row.
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v)
                right[v] = Arithmetic::right(is_float && Vectors == 3 ? opaque(packed[v]) : packed[v]);
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const auto a = Arithmetic::left(left[r] + k);
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v)
                    sums[r * Vectors + v] = Arithmetic::add(sums[r * Vectors + v], a, right[v]);
            }
        };
        const InMemory<const Index*> segments_end = m->segments.offsets + m->segments.count;
        if (is_float && m->segments.length == 1) {
            ZANT_NO_UNROLL
            for (const Index *segment = m->segments.offsets, *last = segments_end; segment != last; ++segment)
                add(*segment);
        } else {
            for (InMemory<const Index*> segment = m->segments.offsets; segment != segments_end;) {
                Index k = *segment;
                segment = segment + 1;
                const LoopConstant end = k + m->segments.length;
                // GCC would ignore the pragma if the loop's condition read `end` from memory.
                ZANT_NO_UNROLL
                for (bool more = k != end; more; more = k != end) {
                    add(k);
                    if constexpr (prefetches) prefetch(ahead += ahead_step);
                    k = hides_k ? untracked(k + step) : k + step;
                }
            }
        }
        target->template write<Height, Vectors>(sums, {row, end_row - row, columns->first, columns->count});
        row = row + Height;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
