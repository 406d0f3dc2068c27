// How a step's result and the operands of its tail are addressed together.
#pragma once

#include "../core/element.hpp"
#include "../core/layout.hpp"
#include "rect.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The most tensors that the elementwise operators of one step read.
inline constexpr Index max_operands = 7;

/// Tensors of one shape, as rows of columns: the last axis is the columns, and the others number the rows.
/// Tensor 0 is the step's result.
struct Grid {
    Dims sizes;
    Index tensors = 0;
    Dims strides[1 + max_operands];
    /// Set only for the tensors of 8 or 16 bits that a tail converts.
    ElementType types[1 + max_operands]{};

    [[nodiscard]] constexpr bool is_converted(Index tensor) const { return types[tensor] != ElementType{}; }
    [[nodiscard]] constexpr bool converts() const {
        bool any = false;
        for (Index tensor = 0; tensor < tensors; ++tensor) any = any || is_converted(tensor);
        return any;
    }

    [[nodiscard]] constexpr Index columns() const { return sizes.back(); }
    [[nodiscard]] constexpr Index column_stride(Index tensor) const { return strides[tensor].back(); }
    [[nodiscard]] constexpr Index row_stride(Index tensor) const { return strides[tensor][sizes.size() - 2]; }
    /// How many rows in succession are a `row_stride` apart.
    [[nodiscard]] constexpr Index run() const { return sizes[sizes.size() - 2]; }

    [[nodiscard]] constexpr Index offset(Index tensor, Index row, Index column) const {
        return offset_of(row, sizes, strides[tensor], sizes.size() - 1) + column * column_stride(tensor);
    }
};
ZANT_FIELDS(Grid, sizes, tensors, strides, types)

/// The order in which a kernel produces its result.
struct Traversal {
    /// The result's axes, slowest first.
    Dims order;
    /// Which axis must be the grid's columns. `any`: the kernel does not care, so axes merge freely. `last_axis`: the
    /// last of `order`, unmerged. `omitted`: the kernel has one column, for which the shape has no axis.
    enum class Columns : char { any, last_axis, omitted } columns = Columns::any;
};

/// Makes the grid of tensors that broadcast to the first one's shape. Neighbouring axes merge where all strides allow.
ZANT_COLD ZANT_NOINLINE constexpr Grid make_grid(const Traversal& traversal, const Layout* tensors, Index count) {
    Grid grid;
    grid.tensors = count;
    const Shape& shape = tensors[0].shape;
    const auto stride = [&](Index tensor, Index axis) {
        const Index own = axis - (shape.size() - tensors[tensor].rank());
        return own < 0 || tensors[tensor].shape[own] == 1 ? 0 : tensors[tensor].strides[own];
    };
    for (Index i = 0; i < traversal.order.size(); ++i) {
        const Index axis = traversal.order[i];
        const bool stands_alone = traversal.columns == Traversal::Columns::last_axis && i == traversal.order.size() - 1;
        if (shape[axis] == 1 && !stands_alone) continue;
        bool merges = !stands_alone && !grid.sizes.empty();
        for (Index t = 0; t < count && merges; ++t) merges = grid.strides[t].back() == stride(t, axis) * shape[axis];
        if (merges) {
            grid.sizes[grid.sizes.size() - 1] *= shape[axis];
            for (Index t = 0; t < count; ++t) grid.strides[t][grid.sizes.size() - 1] = stride(t, axis);
        } else {
            grid.sizes.push_back(shape[axis]);
            for (Index t = 0; t < count; ++t) grid.strides[t].push_back(stride(t, axis));
        }
    }
    if (traversal.columns == Traversal::Columns::omitted) {
        grid.sizes.push_back(1);
        for (Index t = 0; t < count; ++t) grid.strides[t].push_back(0);
    }
    while (grid.sizes.size() < 2) {
        grid.sizes = concatenated({1}, grid.sizes);
        for (Index t = 0; t < count; ++t) grid.strides[t] = concatenated({0}, grid.strides[t]);
    }
    if (grid.columns() == 1) grid.strides[0][grid.sizes.size() - 1] = 1;
    return grid;
}

/// A rectangle of a grid.
struct Block {
    Index row;
    Index rows;
    Index column;
    Index columns;
};

/// Positions from `begin` up to `end`.
struct Range {
    Index begin;
    Index end;
};

/// Covers a range of the grid's elements with blocks, none of which crosses the end of a `run` of rows.
template <class Function>
ZANT_INLINE void for_each_block(const Grid& grid, Range range, Function function) {
    const Index columns = grid.columns();
    while (range.begin < range.end) {
        const Index left = range.end - range.begin;
        Block block{0, 1, 0, left};
        if (range.end > columns) {  // Spares small tensors the divisions.
            block = {range.begin / columns, 1, range.begin % columns, 0};
            block.columns = lesser(columns - block.column, left);
            if (block.columns == columns) block.rows = lesser(left / columns, grid.run() - block.row % grid.run());
        } else {
            block.column = range.begin;
        }
        function(block);
        range.begin += block.rows * block.columns;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
