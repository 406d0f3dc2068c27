// Pools down the columns and then along the rows, with vectors along the rows. A window of h x w takes h + w operations
// and not h * w, and the vectors are full however few the channels are.
//
//     for each spatial tile, and each plane:     a channels-last image is one plane, whose pixels have many floats
//       for each row of outputs:                 reduce the input rows under it to one line, between margins of padding
//       for each line:                           reduce its windows at every position, and keep every stride-th
//
// The result has the input's layout.
#pragma once

#include "own_buffer.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// to[i] = the reduction of from[taps[t] + i] over all t, for i below `count`. There is at least one tap.
template <class Reducer>
ZANT_NOINLINE void reduce_taps(const float* from, const Index* taps, const Index* taps_end, float* to, Index count) {
    constexpr Index vectors = 4;
    if (count < lanes) {
        Floats result = load_first(from + *taps, count);
        while (++taps != taps_end) result = Reducer::add(result, load_first(from + *taps, count), 0);
        store_first(to, result, count);
        return;
    }
    for (Index first = 0; first < count; first += vectors * lanes) {
        // The last vectors overlap, and need no mask.
        const float* at[vectors];
        Floats results[vectors];
        ZANT_UNROLL
        for (Index v = 0; v < vectors; ++v) {
            at[v] = from + lesser(first + v * lanes, count - lanes);
            results[v] = load(at[v] + *taps);
        }
        for (const Index* tap = taps + 1; tap != taps_end; ++tap) {
            ZANT_UNROLL
            for (Index v = 0; v < vectors; ++v) results[v] = Reducer::add(results[v], load(at[v] + *tap), 0);
        }
        ZANT_UNROLL
        for (Index v = 0; v < vectors; ++v) store(to + (at[v] - from), results[v]);
    }
}

struct SeparablePooling {
    const Window& window;

    /// Whether a row is dense, as one of a plane or as one of all channels.
    [[nodiscard]] constexpr bool has_dense_rows() const {
        return is_planar() || (window.channel_step == 1 && window.width.step == window.channels && window.channels > 0);
    }
    [[nodiscard]] constexpr bool is_planar() const { return window.width.step == 1; }
    [[nodiscard]] constexpr Index planes() const { return is_planar() ? window.channels : 1; }
    [[nodiscard]] constexpr Index pixel_floats() const { return is_planar() ? 1 : window.channels; }

    ZANT_COLD static constexpr Window plan(Window window) {
        constexpr Index floats_in_l1 = 2 << 10;
        const Axis& width = window.width;
        const Index pixels = floats_in_l1 / SeparablePooling{window}.pixel_floats();
        // A tile is several windows wide, so that few columns are reduced twice.
        window.box_columns =
            Window::even_size(width.output, ceil_div(greater(pixels, 8 * width.span(1)), width.stride));
        const Index rows = window.box_columns < width.output ? 1 : pixels / width.span(window.box_columns);
        window.box_rows = Window::even_size(window.height.output, greater(rows, 1));
        return window;
    }

    [[nodiscard]] constexpr Index items() const { return window.tiles() * planes(); }

    // Scratch: [taps along a row][taps down a column][results][lines][their windows at every position]
    [[nodiscard]] constexpr Index results_at() const {
        return floats_for<Index>(window.width.kernel + window.depth.kernel * window.height.kernel);
    }
    [[nodiscard]] constexpr Index lines_at() const {
        return results_at() + round_up(window.box_rows * window.box_columns * pixel_floats(), 16);
    }
    [[nodiscard]] constexpr Index line_floats() const { return window.width.span(window.box_columns) * pixel_floats(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return lines_at() + (window.width.stride > 1 ? 2 : 1) * window.box_rows * line_floats() + 16;
    }

    /// `complete(tile, results)` may change a tile's results before they are activated.
    template <class Reducer, class Complete>
    ZANT_NOINLINE void run(const Call& call, Range items, const AnyActivation& activation, Complete complete) const {
        const RangeSink sink{call, call.scratch + results_at(), activation};
        const Index size = pixel_floats();
        const Index image_pixels = window.depth.output * window.height.output * window.width.output;
        const Index tiles = window.tiles() / window.batch;
        auto* const taps = reinterpret_cast<Index*>(call.scratch);
        for (Index tap = 0; tap < window.width.kernel; ++tap) taps[tap] = tap * window.width.dilation * size;
        // Planes are the outer loop, so that memory is read in order.
        for (Index item = items.begin; item < items.end; ++item) {
            const Index plane = item / tiles;
            const SpatialTile tile = window.tile(item % tiles);
            const Index first = (plane * image_pixels + window.first_pixel(tile)) * size;
            const Range range{first, first + tile.rows * tile.columns * size};
            const Index offset = plane / planes() * window.batch_step + plane % planes() * window.channel_step;
            reduce_columns<Reducer>(call.input(0) + offset, tile, taps + window.width.kernel,
                                    call.scratch + lines_at());
            reduce_lines<Reducer>(call.scratch + lines_at(), tile, taps, sink.open(range));
            complete(tile, sink.open(range));
            sink.close(range);
        }
    }

    template <class Reducer>
    void reduce_columns(const float* input, const SpatialTile& tile, Index* taps, float* line) const {
        const float padding = first_lane(Reducer::start(0, WholeVector{}));
        const Axis& depth = window.depth;
        const Axis& height = window.height;
        const Index size = pixel_floats();
        const Overlap row = window.width.overlap(tile.x, tile.columns);
        const Range planes = depth.inputs_under(tile.plane);
        for (Index y = 0; y < tile.rows; ++y, line += row.span * size) {
            const Range rows = height.inputs_under(tile.y + y);
            Index* end = taps;
            for (Index z = planes.begin; z < planes.end; z += depth.dilation) {
                for (Index i = rows.begin; i < rows.end; i += height.dilation)
                    *end++ = z * depth.step + i * height.step + row.first * size;
            }
            // The margins are written in whole vectors, and the inputs over them.
            const Index count = end != taps ? row.count : 0;
            for (Index i = 0; i < row.before * size; i += lanes) store(line + i, padding);
            for (Index i = (row.before + count) * size; i < row.span * size; i += lanes) store(line + i, padding);
            if (count > 0) reduce_taps<Reducer>(input, taps, end, line + row.before * size, count * size);
        }
    }

    template <class Reducer>
    void reduce_lines(float* lines, const SpatialTile& tile, const Index* taps, float* out) const {
        const Axis& width = window.width;
        const Index size = pixel_floats();
        const Index pitch = width.span(tile.columns) * size;
        const Index floats = tile.columns * size;
        if (width.stride == 1) {
            for (Index y = 0; y < tile.rows; ++y)
                reduce_taps<Reducer>(lines + y * pitch, taps, taps + width.kernel, out + y * floats, floats);
            return;
        }
        // The lines are reduced as one. The windows that straddle two of them are not kept.
        float* const all = lines + tile.rows * pitch;
        reduce_taps<Reducer>(lines, taps, taps + width.kernel, all, tile.rows * pitch - taps[width.kernel - 1]);
        if (size == 1) copy_rect({all, pitch, width.stride}, {out, floats, 1}, tile.rows, tile.columns);
        for (Index y = 0; y < tile.rows && size > 1; ++y)
            copy_rect({all + y * pitch, width.stride * size, 1}, {out + y * floats, size, 1}, tile.columns, size);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
