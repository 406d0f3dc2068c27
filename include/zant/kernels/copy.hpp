// The strided copy that every change of layout comes down to.
#pragma once

#include <cstddef>

#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Makes `count` dense pixels, at least 32, from planes that are `plane_step` elements apart. The compiler turns the
/// loop over a group into shuffles. The last group overlaps the one before it.
template <class T, Index Channels>
ZANT_NOINLINE void join_planes(const std::byte* __restrict from, Index plane_step, std::byte* __restrict to,
                               Index count) {
    constexpr Index group = sizeof(T) == 1 ? 32 : 8;
    for (Index next = 0; next < count; next += group) {
        const Index first = lesser(next, count - group);
        for (Index i = 0; i < group; ++i) {
            ZANT_UNROLL
            for (Index c = 0; c < Channels; ++c)
                store_as(to, (first + i) * Channels + c, load_as<T>(from, c * plane_step + first + i));
        }
    }
}

/// The reverse. Each plane has a pointer of its own, which tells the compiler that they do not overlap.
template <class T, class... Bytes>
ZANT_NOINLINE void split_pixels(const std::byte* __restrict from, Index count, Bytes* __restrict... planes) {
    constexpr Index group = sizeof(T) == 1 ? 32 : 8;
    for (Index next = 0; next < count; next += group) {
        const Index first = lesser(next, count - group);
        for (Index i = 0; i < group; ++i) {
            Index position = (first + i) * Index{sizeof...(planes)};
            (store_as(planes, first + i, load_as<T>(from, position++)), ...);
        }
    }
}

/// Copies `count` pixels of two to four channels. One side has planes, and the other dense pixels.
template <class T>
void shuffle_channels(RawRect from, RawRect to, Index count, Index channels) {
    const auto plane = [&](Index c) { return to.data + c * to.column_stride * Index{sizeof(T)}; };
    if (from.row_stride == 1) {
        const auto join = channels == 2 ? join_planes<T, 2> : (channels == 3 ? join_planes<T, 3> : join_planes<T, 4>);
        join(from.data, from.column_stride, to.data, count);
    } else if (channels == 2) {
        split_pixels<T>(from.data, count, plane(0), plane(1));
    } else if (channels == 3) {
        split_pixels<T>(from.data, count, plane(0), plane(1), plane(2));
    } else {
        split_pixels<T>(from.data, count, plane(0), plane(1), plane(2), plane(3));
    }
}

/// `copy_raw_rect`, with a faster way for pixels of a few channels. That also serves nearest upsampling, whose "planes"
/// are all the same one.
ZANT_NOINLINE inline void copy_matrix(Index bytes, RawRect from, RawRect to, Index rows, Index columns) {
    if ((bytes == 1 || bytes == float_bytes) && rows <= 4 && from.row_stride == 1 && from.column_stride == rows) {
        from = from.flipped();
        to = to.flipped();
        rows = std::exchange(columns, rows);
    }
    const auto is_pixels = [&](const RawRect& rect) { return rect.column_stride == 1 && rect.row_stride == columns; };
    const bool shuffles = lanes > 1 && rows >= 32 && columns >= 2 && columns <= 4 &&
                          ((is_pixels(to) && from.row_stride == 1) || (is_pixels(from) && to.row_stride == 1));
    if (shuffles && bytes == 1) {
        shuffle_channels<std::uint8_t>(from, to, rows, columns);
    } else if (shuffles && bytes == float_bytes) {
        shuffle_channels<std::uint32_t>(from, to, rows, columns);
    } else {
        copy_raw_rect(bytes, from, to, rows, columns);
    }
}

/// Copies the grid's tensor 1 to its tensor 0.
struct CopyKernel {
    Elements elements;
    Index element_bytes = float_bytes;

    /// The target's own order, except that the source's dense axis is moved to become the grid's rows. A transposition
    /// then reads and writes whole vectors.
    ZANT_COLD ZANT_NOINLINE static constexpr Traversal traversal(const Layout& target, const Layout& source) {
        Dims order = order_of(target);
        Index inner = -1;
        for (Index i = 0; i < order.size(); ++i) {
            if (source.shape[order[i]] > 1 && source.strides[order[i]] == 1) inner = i;
        }
        // Axes that merge in both tensors move together.
        const auto merges = [&](Index i) {
            const Index slow = order[i];
            const Index fast = order[i + 1];
            return target.shape[slow] == 1 || target.shape[fast] == 1 ||
                   (target.strides[slow] == target.strides[fast] * target.shape[fast] &&
                    source.strides[slow] == source.strides[fast] * source.shape[fast]);
        };
        Index columns = order.size() - 1;
        while (columns > 0 && merges(columns - 1)) --columns;
        if (inner < 0 || inner >= columns - 1) return {order};
        Index rows = inner;
        while (rows > 0 && merges(rows - 1)) --rows;
        const Dims others = concatenated(part(order, 0, rows), part(order, inner + 1, columns));
        return {concatenated(concatenated(others, part(order, rows, inner + 1)), part(order, columns, order.size()))};
    }

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        const Epilogue& both = call.epilogue;
        const Grid& grid = *both.grid;
        const Index bytes = element_bytes;
        const Index matrix = grid.run() * grid.columns();
        Range left = elements.of(items);
        while (left.begin < left.end) {
            // Whole matrices that follow each other along the third axis from the end share the work of finding them.
            const Index axis = grid.sizes.size() - 3;
            const Index first = left.begin / matrix;
            const bool is_whole = axis >= 0 && left.begin == first * matrix && left.end - left.begin >= matrix;
            const Index count =
                is_whole ? lesser(left.end / matrix - first, grid.sizes[axis] - first % grid.sizes[axis]) : 1;
            const Index end = lesser((first + count) * matrix, left.end);
            if (is_whole) {
                const Block block{first * grid.run(), grid.run(), 0, grid.columns()};
                copy_matrices(raw_rect(both, 1, bytes, block), grid.strides[1][axis], raw_rect(both, 0, bytes, block),
                              grid.strides[0][axis], count, block);
            } else {
                for_each_block(grid, {left.begin, end}, [&](const Block& block) {
                    copy_matrix(bytes, raw_rect(both, 1, bytes, block), raw_rect(both, 0, bytes, block), block.rows,
                                block.columns);
                });
            }
            left.begin = end;
        }
    }

    /// Copies `count` matrices of the size of `block`, which are the steps apart.
    void copy_matrices(RawRect from, Index from_step, RawRect to, Index to_step, Index count,
                       const Block& block) const {
        // A tiny matrix would not repay a call, so each call takes one row of a band of them.
        constexpr Index band = 64;
        const bool are_tiny = block.rows * block.columns <= 32 && count > block.rows;
        const Index bytes = element_bytes;
        for (Index i = 0; i < count; i += are_tiny ? band : 1) {
            std::byte* const source = from.data + i * from_step * bytes;
            std::byte* const target = to.data + i * to_step * bytes;
            if (!are_tiny) {
                copy_matrix(bytes, {source, from.row_stride, from.column_stride},
                            {target, to.row_stride, to.column_stride}, block.rows, block.columns);
                continue;
            }
            for (Index row = 0; row < block.rows; ++row) {
                copy_matrix(bytes, {source + row * from.row_stride * bytes, from_step, from.column_stride},
                            {target + row * to.row_stride * bytes, to_step, to.column_stride}, lesser(band, count - i),
                            block.columns);
            }
        }
    }
};
ZANT_FIELDS(CopyKernel, elements, element_bytes)

}  // namespace zant::inline ZANT_TARGET::detail
