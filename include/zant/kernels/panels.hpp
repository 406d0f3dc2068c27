// The packed form of a product's right-hand side, which is the same on every instruction set.
//
// A matrix of `depth` rows is cut into panels of 16 columns, and each panel is stored row after row. For 40 columns:
//
//     columns     0 .. 15      16 .. 31     32 .. 39
//     memory    [depth x 16] [depth x 16] [depth x 8] [slack]
//
// The last panel has its true width. A vector read there runs into the next row; those lanes are computed and dropped.
#pragma once

#include "rect.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index panel_width = 16;

/// Floats that follow packed weights, so that the last vector read stays inside them.
inline constexpr Index packing_slack = 16;

struct Panels {
    const float* data;
    Index depth;
    Index columns;
    /// If not 0, `data` is a plain matrix with this row stride, and `columns` is a multiple of `lanes`.
    Index plain_stride = 0;

    [[nodiscard]] static constexpr Index first_of_panel(Index column) { return column & -panel_width; }

    /// The row stride of the panel that holds `column`.
    [[nodiscard]] constexpr Index stride(Index column) const {
        return plain_stride != 0 ? plain_stride : lesser(panel_width, columns - first_of_panel(column));
    }

    /// Where row 0 of `column` lies.
    [[nodiscard]] constexpr Index offset(Index column) const {
        return plain_stride != 0 ? column : first_of_panel(column) * (depth - 1) + column;
    }
};

/// Packs the matrix whose entries `entry(row, column)` gives. It can run at compile time.
template <class Entry>
constexpr void pack_panels(float* to, Index depth, Index columns, Entry entry) {
    for (Index first = 0; first < columns; first += panel_width) {
        const Index last = lesser(first + panel_width, columns);
        for (Index row = 0; row < depth; ++row) {
            for (Index column = first; column < last; ++column) *to++ = entry(row, column);
        }
    }
}

/// The same for a matrix in memory, with vectors.
inline void pack_panels(float* to, Index depth, Index columns, Rect from) {
    for (Index first = 0; first < columns; first += panel_width) {
        const Index width = lesser(panel_width, columns - first);
        copy_rect(from.from(0, first), {to + first * depth, width, 1}, depth, width);
    }
}

constexpr void clear_slack(float* end) {
    for (Index i = 0; i < packing_slack; ++i) end[i] = 0;
}

}  // namespace zant::inline ZANT_TARGET::detail
