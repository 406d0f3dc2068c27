// The loop nest of windows that treat each channel alone: depthwise convolution and pooling.
//
//     for each spatial tile:                   its input is packed only if it is not channels last
//       for each run of up to 56 outputs in one row:
//         for each 8 neighbouring outputs:     one accumulator each
//           for each vector of channels:
//             for each row of the window:      padding is skipped, not multiplied
//               for each tap of that row:      add its input to each output
//
// A *reducer* says what a window computes. `read` loads a whole or a partial vector.
//
//     Floats start(channel, read)              the accumulator's first value
//     Floats weight(tap, channel, read)
//     Floats add(accumulator, input, weight)
//     void finish(accumulators, position)      `position` is that of the first, within its run
#pragma once

#include "input_packing.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The outputs that are accumulated together. Eight hide the latency of a multiply-add on two pipelines.
inline constexpr Index tile_outputs = 8;
/// The most outputs of one run. A run is one block for the `Sink`. Register tiles of 8 and of 7 outputs divide it.
inline constexpr Index run_outputs = 56;

/// A row of the window that lies on the input.
struct WindowRow {
    /// Pixel 0 of that input row.
    const float* input;
    /// The position of the row's first tap in the window.
    Index tap;
};

/// Neighbouring outputs of one row, and the input rows that their windows cover.
struct OutputRun {
    const WindowRow* rows;
    Index row_count;
    const Axis* axis;
    /// Where the first window begins, and how many pixels the input rows have.
    Index first;
    Index pixels;
    Index pixel_step;
    /// The outputs are the block's rows, and the channels its columns.
    Block block;
    Rect out;
    /// Added to every row's pointer.
    Index offset = 0;
    /// How many floats ahead to prefetch the input, or 0.
    Index ahead = 0;

    /// The run of every `gap`th output from `phase` on, which sees only every `gap`th input.
    [[nodiscard]] ZANT_NOINLINE OutputRun every(Index gap, Index phase, const Axis& new_axis) const {
        const Index residue = ((first + phase) % gap + gap) % gap;
        OutputRun part = *this;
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

/// A mask of `count` bits. Bit i is set if pixel `first + i` lies on a row that has `pixels`, and so is not padding.
ZANT_INLINE unsigned pixels_present(Index first, Index count, Index pixels) {
    return ((1U << clamped(pixels - first, 0, count)) - 1) & ~((1U << clamped(-first, 0, count)) - 1);
}

/// One row of the windows of 8 outputs, where the kernel's width and stride are constants. Each input is loaded once,
/// by `read(pixel)`, and `add(output, tap, input)` is called for every window that holds it.
template <Index Kernel, Index Stride, bool Edge>
ZANT_INLINE void for_each_tap(const float* pixel, unsigned present, auto next, auto read, auto add) {
    ZANT_UNROLL
    for (Index i = 0; i < (tile_outputs - 1) * Stride + Kernel; ++i, pixel = next(pixel)) {
        if (Edge && (present >> i & 1U) == 0) [[unlikely]]
            continue;
        const Floats x = read(pixel);
        ZANT_UNROLL
        for (Index k = i % Stride; k < Kernel; k += Stride) {
            if (k <= i && (i - k) / Stride < tile_outputs) add((i - k) / Stride, k, x);
        }
    }
}

/// One row of a window of any shape: an input is loaded again for each tap.
template <bool Edge, class Reducer, class Vector>
ZANT_INLINE void add_window_row(Floats (&sums)[tile_outputs], const Reducer& reducer, const WindowRow& row,
                                const OutputRun& run, Index first, Index count, Index channel, Vector vector) {
    const Axis& axis = *run.axis;
    const Index step = axis.stride * run.pixel_step;
    for (Index k = 0; k < axis.kernel; ++k, first += axis.dilation) {
        const Floats weight = reducer.weight(row.tap + k, channel, vector);
        const float* pixel = row.input + (run.offset + first * run.pixel_step + channel);
        ZANT_UNROLL
        for (Index i = 0; i < tile_outputs; ++i, pixel = untracked(pixel + step)) {
            const auto position = static_cast<std::size_t>(first + i * axis.stride);
            if (Edge && i >= count) continue;  // Clang does not unroll a loop with a break.
            if (Edge && position >= static_cast<std::size_t>(run.pixels)) continue;
            sums[i] = reducer.add(sums[i], vector(pixel), weight);
        }
    }
}

/// Computes up to 8 outputs from `position` of the run, for all of the block's channels. `Edge` is needed if there are
/// fewer than 8, or their windows touch padding.
template <bool Edge, class Vector, class Reducer>
ZANT_NOINLINE void reduce_tile(const OutputRun& run, Index position, Index count, Reducer reducer, Vector vector) {
    const Index first = run.first + position * run.axis->stride;
    const Index columns = run.block.columns;
    for (Index done = 0; done < columns; done += lanes) {
        // The last vector overlaps the one before it, and needs no mask.
        const Index column = greater(lesser(done, columns - lanes), 0);
        const Index channel = run.block.column + column;
        Floats sums[tile_outputs];
        const Floats start = reducer.start(channel, vector);
        ZANT_UNROLL
        for (Floats& sum : sums) sum = start;
        ZANT_NO_UNROLL
        for (const WindowRow* row = run.rows; row != run.rows + run.row_count; ++row)
            add_window_row<Edge>(sums, reducer, *row, run, first, count, channel, vector);
        reducer.finish(sums, position);
        const Index out_step = run.out.row_stride;
        float* out = run.out.data + position * out_step + column;
        ZANT_UNROLL
        for (Index i = 0; i < tile_outputs; ++i, out = untracked(out + out_step)) {
            if (Edge && i >= count) continue;
            vector.write(out, sums[i]);
        }
    }
}

/// Computes a whole run.
template <class Reducer>
ZANT_NOINLINE void reduce_run(const OutputRun& run, const Reducer& reducer) {
    const Axis& axis = *run.axis;
    for (Index position = 0; position < run.block.rows; position += tile_outputs) {
        const Index count = lesser(tile_outputs, run.block.rows - position);
        const Index first = run.first + position * axis.stride;
        if (lanes > 1 && run.block.columns < lanes) {
            reduce_tile<true>(run, position, count, reducer, PartialVector{run.block.columns});
        } else if (count == tile_outputs && first >= 0 && first + axis.span(tile_outputs) <= run.pixels) {
            reduce_tile<false>(run, position, count, reducer, WholeVector{});
        } else {
            reduce_tile<true>(run, position, count, reducer, WholeVector{});
        }
    }
}

constexpr bool sliding_packs_input(const Window& window) { return !window.is_channels_last() || window.is_spaced(); }

constexpr Window plan_sliding(Window window) {
    // Large tiles pack less of the halo twice. Without packing, a tile is only a unit of work for the threads.
    constexpr Index packed_pixels = 512;
    constexpr Index floats_in_l2 = 24 << 10;
    const Index in_place_pixels = clamped(window.outputs() / ChannelSplit::few_tiles, 1, 256);
    window.choose_tiles(
        {.pixels = sliding_packs_input(window) ? packed_pixels : in_place_pixels, .input_elements = floats_in_l2});
    return window;
}

// Scratch: [the window's rows][packed input]
constexpr Index sliding_table_floats(const Window& window) {
    return floats_for<WindowRow>(window.depth.kernel * window.height.kernel);
}

constexpr Index sliding_scratch_floats(const Window& window) {
    return sliding_table_floats(window) + (sliding_packs_input(window) ? window.packed_size() : 0);
}

/// Lists in `rows` the input rows under row `y` of a tile, and points `run` at them. `packed` is null if the input is
/// read in place; rows of padding are then left out.
ZANT_NOINLINE inline void find_window_rows(OutputRun& run, WindowRow* rows, const Window& window, const float* input,
                                           const float* packed, const SpatialTile& tile, Index y) {
    const Axis& depth = window.depth;
    const Axis& height = window.height;
    const PixelStrides strides = window.strides(packed != nullptr);
    Range planes{0, depth.kernel};
    Range lines{0, height.kernel};
    Index offset = y * height.stride * strides.row;
    run.first = 0;
    run.pixels = window.width.span(tile.columns);
    if (packed == nullptr) {
        planes = depth.taps_within(depth.origin(tile.plane), 0, depth.input);
        lines = height.taps_within(height.origin(tile.y + y), 0, height.input);
        offset = tile.image * window.batch_step + depth.origin(tile.plane) * depth.step +
                 height.origin(tile.y + y) * height.step;
        run.first = window.width.origin(tile.x);
        run.pixels = window.width.input;
    }
    const float* const source = packed != nullptr ? packed : input;
    run.pixel_step = strides.pixel;
    run.row_count = 0;
    for (Index z = planes.begin; z < planes.end; ++z) {
        for (Index line = lines.begin; line < lines.end; ++line) {
            const float* row = source + (offset + z * strides.plane + line * height.dilation * strides.row);
            rows[run.row_count++] = {row, (z * height.kernel + line) * window.width.kernel};
        }
    }
}

struct NoRows {
    Index operator()(const SpatialTile& /*tile*/, const float* /*packed*/) const { return 0; }
};

/// Calls `compute(run, where)` for every run of outputs in the tiles `items`, and in `channels`. `where` is the run's
/// place in the output. `compute_rows(tile, packed)` may compute a tile's first rows in another way, and returns how
/// many.
template <class Function, class RowFunction = NoRows>
void for_each_output_run(const Window& window, const Call& call, Range items, Range channels, float padding,
                         Function compute, RowFunction compute_rows = {}) {
    constexpr Index farthest_prefetch = 4096;
    const Sink sink{call};
    const Index step = sink.direct() ? window.channels : block_columns;
    auto* rows = reinterpret_cast<WindowRow*>(call.scratch);
    float* const packed = sliding_packs_input(window) ? call.scratch + sliding_table_floats(window) : nullptr;
    OutputRun run{rows, 0, &window.width, 0, 0, 0, {}, {}};
    if (packed == nullptr && window.is_large())
        run.ahead = lesser(window.height.stride * window.height.step, farthest_prefetch);
    for_each_tile(window, {}, items, [&](const SpatialTile& tile, Range /*unsplit*/) ZANT_LAMBDA_INLINE {
        if (packed != nullptr) pack_input(window, call.input(0), tile, packed, window.strides(true), padding);
        for (Index y = compute_rows(tile, packed); y < tile.rows; ++y) {
            find_window_rows(run, rows, window, call.input(0), packed, tile, y);
            for (Index x = 0; x < tile.columns; x += run_outputs, run.first += run_outputs * window.width.stride) {
                const SpatialTile where{tile.image, tile.plane, tile.y + y,
                                        1,          tile.x + x, lesser(run_outputs, tile.columns - x)};
                for (Index channel = channels.begin; channel < channels.end; channel += step) {
                    run.block = {window.first_pixel(where), where.columns, channel,
                                 lesser(step, channels.end - channel)};
                    run.out = sink.open(run.block);
                    compute(run, where);
                    sink.close(run.block);
                }
            }
        }
    });
}

}  // namespace zant::inline ZANT_TARGET::detail
