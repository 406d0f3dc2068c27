// The loop nest of windows that treat each channel alone: depthwise convolution and pooling.
//
// Vectors run along the channels, and a tile is eight neighbouring outputs. Padding is skipped, not multiplied.
// A *reducer* says what a window computes:
//
//     Floats start(channel, read)            Floats weight(tap, channel, read)
//     Floats add(sum, x, weight)             void finish(sums, their position in the run)
#pragma once

#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index slide_width = 8;
/// The most outputs of one run.
inline constexpr Index slide_run = 64;

/// A row of the window that lies on the input.
struct WindowRow {
    /// Pixel 0 of that input row.
    const float* input;
    /// The position of the row's first tap in the window.
    Index tap;
};

/// Neighbouring outputs of one row.
struct Slide {
    const WindowRow* rows;
    Index row_count;
    const Axis* axis;
    /// Where the first window begins, and how many pixels the input rows have.
    Index first;
    Index pixels;
    Index pixel_step;
    Block block;
    Rect out;
    /// Added to every row's pointer.
    Index offset = 0;
    /// How many floats ahead to prefetch the input, or 0.
    Index ahead = 0;

    /// Every `gap`th output from `phase` on, over every `gap`th input.
    [[nodiscard]] ZANT_NOINLINE Slide every(Index gap, Index phase, const Axis& new_axis) const {
        const Index residue = ((first + phase) % gap + gap) % gap;
        Slide part = *this;
        part.axis = &new_axis;
        part.ahead = 0;
        part.first = (first + phase - residue) / gap;
        part.pixels = ceil_div(greater(pixels - residue, 0), gap);
        part.pixel_step = gap * pixel_step;
        part.offset = residue * pixel_step;
        part.block.rows = ceil_div(block.rows - phase, gap);
        part.out = {out.at(phase, 0), gap * out.row_stride, 1};
        return part;
    }
};

struct WholeVector {
    ZANT_INLINE Floats operator()(const float* from) const { return load(from); }
    ZANT_INLINE static void write(float* to, Floats x) { store(to, x); }
};

struct PartialVector {
    Index count;
    ZANT_INLINE Floats operator()(const float* from) const { return load_first(from, count); }
    ZANT_INLINE void write(float* to, Floats x) const { store_first(to, x, count); }
};

/// A bit for each of `count` pixels from `first` that lies on a row of `pixels`.
ZANT_INLINE unsigned pixels_present(Index first, Index count, Index pixels) {
    return ((1U << clamped(pixels - first, 0, count)) - 1) & ~((1U << clamped(-first, 0, count)) - 1);
}

/// One row of a window whose shape is known: each input is loaded once and serves every output that sees it.
template <Index Kernel, Index Stride, bool Edge, class Reducer, class Vector>
ZANT_INLINE void add_known_row(Floats (&sums)[slide_width], const Reducer& reducer, const WindowRow& row, Index offset,
                               Index step, Index channel, unsigned present, Vector vector) {
    Floats weights[Kernel];
    ZANT_UNROLL
    for (Index k = 0; k < Kernel; ++k) weights[k] = reducer.weight(row.tap + k, channel, vector);
    const float* pixel = row.input + offset;
    ZANT_UNROLL
    for (Index i = 0; i < (slide_width - 1) * Stride + Kernel; ++i, pixel = untracked(pixel + step)) {
        if (Edge && (present >> i & 1U) == 0) continue;
        const Floats x = opaque(vector(pixel));
        ZANT_UNROLL
        for (Index k = i % Stride; k < Kernel; k += Stride) {
            const Index output = (i - k) / Stride;
            if (k <= i && output < slide_width) sums[output] = reducer.add(sums[output], x, weights[k]);
        }
    }
}

template <bool Edge, class Reducer, class Vector>
ZANT_INLINE void add_any_row(Floats (&sums)[slide_width], const Reducer& reducer, const WindowRow& row,
                             const Slide& slide, Index first, Index count, Index channel, Vector vector) {
    const Axis& axis = *slide.axis;
    const Index step = axis.stride * slide.pixel_step;
    for (Index k = 0; k < axis.kernel; ++k, first += axis.dilation) {
        const Floats weight = reducer.weight(row.tap + k, channel, vector);
        const float* pixel = row.input + (slide.offset + first * slide.pixel_step + channel);
        ZANT_UNROLL
        for (Index i = 0; i < slide_width; ++i, pixel = untracked(pixel + step)) {
            const auto position = static_cast<std::size_t>(first + i * axis.stride);
            if (Edge && i >= count) continue;  // Clang does not unroll a loop with a break.
            if (Edge && position >= static_cast<std::size_t>(slide.pixels)) continue;
            sums[i] = reducer.add(sums[i], vector(pixel), weight);
        }
    }
}

/// A vector's share of the input that is new to a later tile. The tiles' order defeats the hardware's prefetcher.
template <Index Stride>
ZANT_INLINE void prefetch_new_rows(const Slide& slide, Index offset) {
    for (Index r = greater(slide.row_count - Stride, 0); r < slide.row_count; ++r) {
        const auto next = reinterpret_cast<std::uintptr_t>(slide.rows[r].input) + (offset + slide.ahead) * float_bytes;
        ZANT_UNROLL
        for (Index i = 0; i < slide_width * Stride * lanes; i += 16) prefetch(next + i * float_bytes);
    }
}

/// `count` outputs from `position` of the run, for all of the block's channels. A `Kernel` of 0 is any window.
template <Index Kernel, Index Stride, bool Edge, class Vector, class Reducer>
ZANT_NOINLINE void slide_tile(const Slide& slide, Index position, Index count, Reducer reducer, Vector vector) {
    const Index first = slide.first + position * slide.axis->stride;
    const Index step = slide.pixel_step;
    const unsigned present =
        Kernel > 0 && Edge ? pixels_present(first, (count - 1) * Stride + Kernel, slide.pixels) : 0;
    const Index columns = slide.block.columns;
    for (Index done = 0; done < columns; done += lanes) {
        // The last vector overlaps the one before it, and needs no mask.
        const Index column = greater(lesser(done, columns - lanes), 0);
        const Index channel = slide.block.column + column;
        if constexpr (Kernel > 0 && lanes > 1) {
            if (slide.ahead != 0) prefetch_new_rows<Stride>(slide, first * step + channel * slide_width * Stride);
        }
        Floats sums[slide_width];
        const Floats start = reducer.start(channel, vector);
        ZANT_UNROLL
        for (Floats& sum : sums) sum = start;
        ZANT_NO_UNROLL
        for (const WindowRow* row = slide.rows; row != slide.rows + slide.row_count; ++row) {
            if constexpr (Kernel > 0) {
                add_known_row<Kernel, Stride, Edge>(sums, reducer, *row, slide.offset + first * step + channel, step,
                                                    channel, present, vector);
            } else {
                add_any_row<Edge>(sums, reducer, *row, slide, first, count, channel, vector);
            }
        }
        reducer.finish(sums, position);
        const Index out_step = slide.out.row_stride;
        float* out = slide.out.data + position * out_step + column;
        ZANT_UNROLL
        for (Index i = 0; i < slide_width; ++i, out = untracked(out + out_step)) {
            if (Edge && i >= count) continue;
            vector.write(out, sums[i]);
        }
    }
}

template <Index Kernel, Index Stride, class Reducer>
ZANT_INLINE void slide_along(const Slide& slide, const Reducer& reducer) {
    const Axis& axis = *slide.axis;
    for (Index position = 0; position < slide.block.rows; position += slide_width) {
        const Index count = lesser(slide_width, slide.block.rows - position);
        const Index first = slide.first + position * axis.stride;
        if (lanes > 1 && slide.block.columns < lanes) {
            // Where masked loads are cheap, the narrow layers that open a network get their window's own loop.
            constexpr bool is_known = Kernel == 3 && lanes == 16;
            slide_tile<is_known ? Kernel : 0, is_known ? Stride : 0, true>(slide, position, count, reducer,
                                                                           PartialVector{slide.block.columns});
        } else if (count == slide_width && first >= 0 && first + axis.span(slide_width) <= slide.pixels) {
            // A wide window hides the tests for edges behind its multiplications.
            slide_tile<Kernel, Stride, (Kernel > 3)>(slide, position, count, reducer, WholeVector{});
        } else {
            slide_tile<Kernel, Stride, true>(slide, position, count, reducer, WholeVector{});
        }
    }
}

constexpr bool sliding_is_staged(const Window& window) { return !window.is_channels_last() || window.is_spaced(); }

constexpr Window plan_sliding(Window window) {
    window.choose_boxes(sliding_is_staged(window) ? 512 : clamped(window.outputs() / 8, 1, 256), 24 << 10);
    return window;
}

constexpr Index sliding_table_floats(const Window& window) {
    return floats_for<WindowRow>(window.depth.kernel * window.height.kernel);
}

constexpr Index sliding_scratch_floats(const Window& window) {
    return sliding_table_floats(window) +
           (sliding_is_staged(window) ? window.patch_floats(window.box_rows, window.box_columns) : 0);
}

/// Points `slide` at the input rows under row `y` of `box`; `patch` has data if the box was staged.
ZANT_NOINLINE inline void aim(Slide& slide, WindowRow* rows, const Window& window, const float* input,
                              const Patch& patch, const Box& box, Index y) {
    const Axis& depth = window.depth;
    const Axis& height = window.height;
    Range planes{0, depth.kernel};
    Range lines{0, height.kernel};
    Patch source = patch;
    Index offset = y * height.stride * patch.row_step;
    slide.first = 0;
    slide.pixels = window.width.span(box.columns);
    if (patch.data == nullptr) {
        planes = depth.taps_within(depth.origin(box.plane), 0, depth.input);
        lines = height.taps_within(height.origin(box.y + y), 0, height.input);
        source = {input, depth.dilation * depth.step, height.step, window.width.step};
        offset = box.image * window.batch_step + depth.origin(box.plane) * depth.step +
                 height.origin(box.y + y) * height.step;
        slide.first = window.width.origin(box.x);
        slide.pixels = window.width.input;
    }
    slide.pixel_step = source.pixel_step;
    slide.row_count = 0;
    for (Index z = planes.begin; z < planes.end; ++z) {
        for (Index line = lines.begin; line < lines.end; ++line) {
            const float* row =
                source.data + (offset + z * source.plane_step + line * height.dilation * source.row_step);
            rows[slide.row_count++] = {row, (z * height.kernel + line) * window.width.kernel};
        }
    }
}

/// Calls `run(slide, where)` for every run of outputs of the boxes `items`; `where` is a box of that run alone.
template <class Function>
void for_each_slide(const Window& window, const Call& call, Range items, float padding, Function run) {
    const Sink sink{call};
    const Index step = sink.direct() ? window.channels : block_columns;
    auto* rows = reinterpret_cast<WindowRow*>(call.scratch);
    Patch patch{};
    if (sliding_is_staged(window)) {
        patch = window.staged_patch(call.scratch + sliding_table_floats(window), window.box_rows, window.box_columns);
    }
    Slide slide{rows, 0, &window.width, 0, 0, 0, {}, {}};
    if (patch.data == nullptr && window.is_large())
        slide.ahead = lesser(window.height.stride * window.height.step, 4096);
    Box box = window.box(items.begin);
    for (Index item = items.begin; item < items.end; ++item, box = window.box_after(box)) {
        if (patch.data != nullptr) stage(window, call.input(0), box, patch, padding);
        for (Index y = 0; y < box.rows; ++y) {
            aim(slide, rows, window, call.input(0), patch, box, y);
            for (Index x = 0; x < box.columns; x += slide_run, slide.first += slide_run * window.width.stride) {
                const Box where{box.image, box.plane, box.y + y, 1, box.x + x, lesser(slide_run, box.columns - x)};
                for (Index channel = 0; channel < window.channels; channel += step) {
                    slide.block = {window.first_pixel(where), where.columns, channel,
                                   lesser(step, window.channels - channel)};
                    slide.out = sink.open(slide.block);
                    run(slide, where);
                    sink.close(slide.block);
                }
            }
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
