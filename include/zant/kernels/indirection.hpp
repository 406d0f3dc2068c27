// The tables of offsets by which the register tile (tile.hpp) reads the windows of a convolution as the rows of a
// matrix. They are relative to the input of a spatial tile, so one pair of tables serves all tiles.
//
//     element k of segment s of pixel p's window:   input + pixels[p] + segments.offsets[s] + k
#pragma once

#include "tile.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How a window is cut into dense segments of `length` elements. Either `joined` neighbouring taps of a row make one
/// segment, or each tap makes `per_tap` of them, which are `step` apart.
struct SegmentShape {
    Index length = 1;
    Index joined = 1;
    Index per_tap = 1;
    Index step = 0;
};

struct Indirection {
    const Index* pixels;
    Segments segments;
};

/// The scratch that the tables take, if a window has at most `segments`.
constexpr Index indirection_floats(const Window& window, Index segments) {
    return floats_for<Index>(window.box_rows * window.box_columns) + floats_for<Index>(segments);
}

/// Writes the tables at the start of `scratch`.
ZANT_NOINLINE inline Indirection make_indirection(const Window& window, const PixelStrides& input,
                                                  const SegmentShape shape, float* scratch) {
    auto* const pixels = reinterpret_cast<Index*>(scratch);
    Index* next = pixels;
    const Index across = window.width.stride * input.pixel;
    for (Index y = 0; y < window.box_rows; ++y) {
        Index offset = y * window.height.stride * input.row;
        for (const Index* end = next + window.box_columns; next != end; offset += across) *next++ = offset;
    }
    const Index* const segments = next;
    for (Index z = 0; z < window.depth.kernel; ++z) {
        for (Index y = 0; y < window.height.kernel; ++y) {
            const Index row = z * input.plane + y * window.height.dilation * input.row;
            for (Index x = 0; x < window.width.kernel; x += shape.joined) {
                const Index tap = row + x * window.width.dilation * input.pixel;
                for (Index i = 0; i < shape.per_tap; ++i) *next++ = tap + i * shape.step;
            }
        }
    }
    return {pixels, {segments, next - segments, shape.length}};
}

}  // namespace zant::inline ZANT_TARGET::detail
