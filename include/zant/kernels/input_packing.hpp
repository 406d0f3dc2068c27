// Packs the input of a spatial tile: copies it to scratch, with its halo, so that a kernel's inner loop finds it dense,
// channels last and already padded, whatever the layout of the image. No pass converts a whole image.
//
//     packed input: [tap along the depth][row][pixel][channel]
//
//     one row:      | padding | pixels of the image | padding |
//
// For a transposed convolution, zeros are also put between the pixels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_INLINE void fill(std::uint8_t* to, Index count, std::uint8_t value) {
    if (count > 0) __builtin_memset(to, value, static_cast<std::size_t>(count));
}

/// Writes the padding. For each row, `copy(offset, to, count)` packs `count` pixels from `offset` of the input.
template <class T>
ZANT_INLINE void pack_rows(const Window& window, const SpatialTile& tile, T* packed, const PixelStrides& strides,
                           T padding, auto copy) {
    const Overlap row = window.width.overlap(tile.x, tile.columns);
    const Index size = strides.pixel;
    const Index first = tile.image * window.batch_step + row.first * window.width.step;
    for (Index tap = 0; tap < window.depth.kernel; ++tap) {
        const Index z = window.depth.input_at(window.depth.origin(tile.plane) + tap * window.depth.dilation);
        for (Index i = 0; i < window.height.span(tile.rows); ++i) {
            const Index y = window.height.input_at(window.height.origin(tile.y) + i);
            T* const to = packed + tap * strides.plane + i * strides.row;
            const bool has_input = z >= 0 && y >= 0 && row.count > 0;
            if (has_input && window.width.spacing == 1) {
                fill(to, row.before * size, padding);
                fill(to + (row.before + row.count) * size, (row.span - row.before - row.count) * size, padding);
            } else {
                fill(to, row.span * size, padding);
            }
            if (has_input)
                copy(first + z * window.depth.step + y * window.height.step, to + row.before * size, row.count);
        }
    }
}

/// Packs floats.
ZANT_NOINLINE inline void pack_input(const Window& window, const float* input, const SpatialTile& tile, float* packed,
                                     const PixelStrides& strides, float padding) {
    const Axis& width = window.width;
    const Index channels = window.channels;
    const bool is_dense_row = width.spacing == 1 && width.step == channels && window.channel_step == 1;
    pack_rows(window, tile, packed, strides, padding, [&](Index offset, float* to, Index count) ZANT_LAMBDA_INLINE {
        if (is_dense_row) {
            copy_row(input + offset, to, count * channels);
        } else {
            copy_rect(input_rect(input + offset, width.step, window.channel_step), {to, width.spacing * channels, 1},
                      count, channels);
        }
    });
}

}  // namespace zant::inline ZANT_TARGET::detail
