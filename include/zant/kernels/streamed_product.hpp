// A product whose weights come from main memory, and are used so few times that the memory sets its speed.
//
// One core reads about a quarter faster from four places in turn than from one. So:
//
//     one row:       the four panels under 64 columns advance together, with all their sums in registers
//     more rows:     for each panel:
//                      for each tile of rows:     it prefetches its share of the next panel, from four places in turn
#pragma once

#include "call.hpp"
#include "panels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The columns of one panel that a tile covers: all 16, or two vectors.
inline constexpr Index strip_vectors = lesser(2, panel_width / lanes);
inline constexpr Index strip_width = strip_vectors * lanes;

/// Calls `tile.operator()<Height>()` with `height`, which is from 1 to `Tallest`.
template <Index Tallest>
ZANT_INLINE void with_height(Index height, auto tile) {
    if constexpr (Tallest > 1) {
        if (height < Tallest) {
            with_height<Tallest - 1>(height, tile);
            return;
        }
    }
    tile.template operator()<Tallest>();
}

/// How `StreamedProduct` reads weights of float32.
struct Float32Weights {
    static constexpr Index bytes = float_bytes;
    ZANT_INLINE static Floats read(const std::byte* from) { return load(reinterpret_cast<const float*>(from)); }
};

/// Walks over memory in four parts at once, to prefetch it.
class FourWayPrefetch {
public:
    FourWayPrefetch(const std::byte* first, Index bytes)
        : next_{reinterpret_cast<std::uintptr_t>(first)},
          part_{static_cast<std::uintptr_t>(bytes / 4)},
          end_{next_ + bytes} {}

    /// Four calls move on by `step` bytes in every part.
    ZANT_INLINE void advance(std::uintptr_t step) {
        prefetch(next_);
        next_ += part_;
        next_ = next_ >= end_ ? next_ + step - 4 * part_ : next_;
    }

private:
    std::uintptr_t next_;
    std::uintptr_t part_;
    std::uintptr_t end_;
};

/// sums += x weights. `x` and `sums` have dense rows, and `panels` are whole ones.
template <class Weights>
struct StreamedProduct {
    static constexpr Index row_bytes = panel_width * Weights::bytes;

    Rect x;
    const std::byte* panels;
    Rect sums;
    Index rows;
    Index depth;

    /// Computes `block_columns` columns.
    ZANT_NOINLINE void add_block() const {
        const Index panel_bytes = depth * row_bytes;
        if (rows == 1) {
            constexpr Index vectors = lesser(8, block_columns / lanes);
            for (Index column = 0; column < block_columns; column += vectors * lanes)
                add_tile<1, vectors>(0, column, [] {});
            return;
        }
        for (Index panel = 0; panel < block_columns / panel_width; ++panel)
            add_panel(panel * panel_width, {panels + (panel + 1) * panel_bytes, panel_bytes}, row_bytes);
    }

    /// Computes the panel at `column`. For each of its rows, `ahead` moves on by `ahead_bytes`.
    ZANT_NOINLINE void add_panel(Index column, FourWayPrefetch ahead, Index ahead_bytes) const {
        // The tiles are about equally tall, since the few sums of a low one would wait on each other.
        constexpr Index tallest = 6;
        const Index tiles = ceil_div(rows, tallest);
        const auto step = static_cast<std::uintptr_t>(ceil_div(ahead_bytes, tiles * (panel_width / strip_width)));
        for (Index strip = column; strip < column + panel_width; strip += strip_width) {
            for (Index row = 0, left = tiles; left > 0; --left) {
                const Index height = ceil_div(rows - row, left);
                with_height<tallest>(height, [&]<Index Height>() ZANT_LAMBDA_INLINE {
                    add_tile<Height, strip_vectors>(row, strip, [&]() ZANT_LAMBDA_INLINE { ahead.advance(step); });
                });
                row += height;
            }
        }
    }

    template <Index Height, Index Vectors>
    ZANT_INLINE void add_tile(Index row, Index column, auto prefetch_next) const {
        const Index panel_bytes = depth * row_bytes;
        const std::byte* weights = panels + Panels{nullptr, depth, block_columns}.offset(column) * Weights::bytes;
        const Index stride = sums.row_stride;
        float* const first = sums.data + row * stride + column;
        const float* ends[Height];
        Floats tile[Height][Vectors];
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r) {
            ends[r] = untracked(x.data + (row + r) * x.row_stride + depth);
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) tile[r][v] = load(first + r * stride + v * lanes);
        }
        ZANT_NO_UNROLL
        for (Index k = -depth; k != 0; k = untracked(k + 1), weights += row_bytes) {
            Floats right[Vectors];
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) {
                right[v] = Weights::read(weights + v * lanes / panel_width * panel_bytes +
                                         v * lanes % panel_width * Weights::bytes);
            }
            if constexpr (lanes > 1) prefetch_next();
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const Floats factor = load_one(ends[r] + k);
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v) tile[r][v] = fma(factor, right[v], tile[r][v]);
            }
        }
        float* to = first;
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r, to = untracked(to + stride)) {
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) store(to + v * lanes, tile[r][v]);
        }
    }
};

/// The work items of a product that has one for each block of results, with the columns running fastest.
struct ResultBlocks {
    Index rows;
    Index columns;

    [[nodiscard]] constexpr Index across() const { return ceil_div(columns, block_columns); }
    [[nodiscard]] constexpr Index count() const { return ceil_div(rows, rows_per_block(rows)) * across(); }

    [[nodiscard]] constexpr Block operator[](Index item) const {
        const Index row = item / across() * rows_per_block(rows);
        const Index column = item % across() * block_columns;
        return {row, lesser(rows_per_block(rows), rows - row), column, lesser(block_columns, columns - column)};
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
