// A convolution with vectors along the rows of its planes, for groups that have too few output channels to fill one.
// Its result is in planes too.
//
//     for each spatial tile, and each group:
//       pack the group's planes                  [channel][tap along the depth][row][phase of the stride][pixel]
//       for each output channel of the group:    packed weights: [output channel][input channel][tap]
//         for each register tile of 8 vectors:   one above the other, or side by side in an image of few rows
//           for each tap that meets an input there:    broadcast its weight, and add to all 8
//
// A tap that falls only on padding is skipped, so no more padding is packed than one register tile can overhang.
#pragma once

#include "own_buffer.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How register tiles of `size` outputs read one axis of the input.
struct TileAxis {
    const Axis& axis;
    Index size;

    /// How far the inputs of one tap reach beyond its first.
    [[nodiscard]] constexpr Index reach() const { return (size - 1) * axis.stride; }
    [[nodiscard]] constexpr Range taps(Index output) const {
        return axis.taps_within(axis.origin(output), -reach(), axis.input);
    }

    /// The positions that are read for `count` outputs from `first` on.
    [[nodiscard]] constexpr Range positions(Index first, Index count) const {
        const Index begin = greater(axis.origin(first), -reach());
        return {begin, clamped(axis.origin(first) + axis.span(greater(count, size)), begin, axis.input + reach())};
    }
    [[nodiscard]] constexpr Index most_positions(Index count) const {
        return lesser(axis.span(greater(count, size)), axis.input + 2 * reach());
    }
};

/// The operands of a register tile. Its taps are a range of planes, rows and columns, for each input channel.
struct RowTile {
    /// Where tap 0 of the first output would lie, but for its column.
    const float* input;
    const float* weights;
    float bias;
    Range planes;
    Range rows;
    Range columns;
    /// The offset of each column of taps.
    const Index* column_offsets;
    /// In the packed input: from plane to plane, from one row of taps to the next, and from vector to vector.
    Index plane_step;
    Index row_step;
    Index step;
};

/// Adds `Taps` taps that lie one above the other, a `step` apart as the vectors do. They share their loads.
template <Index Taps>
ZANT_INLINE void add_row_taps(Floats (&sums)[tile_outputs], const float* input, Index step, const float* weight,
                              Index weight_step) {
    Floats weights[Taps];
    ZANT_UNROLL
    for (Index k = 0; k < Taps; ++k) weights[k] = load_one(weight + k * weight_step);
    for_each_tap<Taps, 1, false>(
        input, 0, [=](const float* at) ZANT_LAMBDA_INLINE { return untracked(at + step); },
        [](const float* at) ZANT_LAMBDA_INLINE { return Taps > 1 ? opaque(load(at)) : load(at); },
        [&](Index i, Index k, Floats x) ZANT_LAMBDA_INLINE { sums[i] = fma(x, weights[k], sums[i]); });
}

/// Computes a register tile, and stores its vectors `out_step` apart.
template <Index SharedTaps>
ZANT_NOINLINE void convolve_row_tile(const RowTile& operands, const Window& window, Index channels, float* out,
                                     Index out_step) {
    const Index width = window.width.kernel;
    const Index step = operands.step;
    const Index shared_end = operands.row_step == step ? operands.rows.end - SharedTaps : -1;
    Floats sums[tile_outputs];
    ZANT_UNROLL
    for (Floats& sum : sums) sum = operands.bias;
    for (Index first = 0; first < channels * window.depth.kernel; first += window.depth.kernel) {
        for (Index plane = first + operands.planes.begin; plane < first + operands.planes.end; ++plane) {
            const float* const input = operands.input + plane * operands.plane_step;
            const float* const weights = operands.weights + plane * window.height.kernel * width;
            Index y = operands.rows.begin;
            const auto add_rows = [&]<Index Taps>() ZANT_LAMBDA_INLINE {
                ZANT_NO_UNROLL
                for (Index x = operands.columns.begin; x < operands.columns.end; ++x) {
                    add_row_taps<Taps>(sums, input + (y * operands.row_step + operands.column_offsets[x]), step,
                                       weights + y * width + x, width);
                }
            };
            for (; y <= shared_end; y += SharedTaps) add_rows.template operator()<SharedTaps>();
            for (; y < operands.rows.end; ++y) add_rows.template operator()<1>();
        }
    }
    ZANT_UNROLL
    for (Index i = 0; i < tile_outputs; ++i, out = untracked(out + out_step)) store(out, sums[i]);
}

/// The inputs are the image, the packed weights and an optional bias.
struct RowwiseConvKernel {
    /// Scratch is sized for the widest vectors.
    static constexpr Index most_lanes = 16;

    Convolution conv;

    ZANT_COLD static constexpr RowwiseConvKernel plan(const Convolution& conv) {
        constexpr Index floats_in_l1 = 5 << 10;
        RowwiseConvKernel kernel{conv};
        Window& window = kernel.conv.window;
        window.join_pointwise_rows();
        const Index budget = floats_in_l1 / greater(conv.group_inputs() * window.depth.kernel, 1);
        // A tile is no smaller than the window, so that no input is packed more than twice.
        const auto tile_size = [](const Axis& axis, Index positions, Index multiple) {
            const Index most = greater(greater(positions, axis.span(1)) / axis.stride, multiple);
            return clamped(round_up(Window::even_size(axis.output, most), multiple), 1, axis.output);
        };
        if (kernel.is_tall()) {
            window.box_columns = greater(window.width.output, 1);
            window.box_rows = tile_size(window.height, budget / greater(window.width.input, 1), tile_outputs);
        } else {
            // The hardware's prefetcher needs long runs of each plane, even if all of them together overflow L1.
            constexpr Index shortest_run = 1024;
            window.box_columns = tile_size(window.width, greater(budget / window.height.kernel, shortest_run),
                                           tile_outputs * most_lanes);
        }
        return kernel;
    }

    /// Whether a register tile's vectors lie one above the other.
    [[nodiscard]] constexpr bool is_tall() const { return 2 * conv.window.height.output >= tile_outputs; }
    [[nodiscard]] constexpr TileAxis down() const { return {conv.window.height, is_tall() ? tile_outputs : 1}; }
    [[nodiscard]] constexpr TileAxis across(Index vector) const {
        return {conv.window.width, is_tall() ? vector : tile_outputs * vector};
    }

    [[nodiscard]] constexpr Index filter_size() const { return conv.group_inputs() * conv.window.taps(); }
    [[nodiscard]] constexpr Index packed_floats() const { return conv.outputs * filter_size(); }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(); }

    ZANT_COLD constexpr void pack(const float* weights, float* to) const {
        for (Index output = 0; output < conv.outputs; ++output) {
            for (Index input = 0; input < conv.group_inputs(); ++input) {
                const Index first = conv.first_weight(output) + input * conv.filters.input;
                for (Index tap = 0; tap < conv.window.taps(); ++tap)
                    *to++ = weights[first + conv.filters.tap(conv.window, tap)];
            }
        }
    }

    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * conv.groups; }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    // Scratch: [the offsets of the taps' columns][results][packed input]
    [[nodiscard]] constexpr Index results_at() const { return floats_for<Index>(conv.window.width.kernel); }
    [[nodiscard]] constexpr Index input_at() const {
        return results_at() + round_up(conv.window.box_rows * conv.window.box_columns, 16);
    }
    [[nodiscard]] constexpr Index input_floats(Index vector) const {
        const Window& window = conv.window;
        return conv.group_inputs() * window.depth.kernel * down().most_positions(window.box_rows) *
               round_up(across(vector).most_positions(window.box_columns), window.width.stride);
    }
    [[nodiscard]] constexpr Index scratch_floats() const { return input_at() + input_floats(most_lanes); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        run_tiles(call, items, RangeSink{call, call.scratch + results_at(), AnyActivation{&activation}});
    }

    /// The positions of the input that are packed for a tile, and their strides.
    struct Packing {
        Range planes;
        Range rows;
        Range columns;
        /// The pixels of one phase of a row.
        Index pitch;
        Index row_step;
        Index plane_step;
    };

    /// This is a template so that only a unit that runs the kernel compiles it.
    template <class Results>
    ZANT_NOINLINE void run_tiles(const Call& call, Range items, const Results& sink) const {
        const Window& window = conv.window;
        const Index outputs = conv.group_outputs();
        const Index image_pixels = window.depth.output * window.height.output * window.width.output;
        auto* const offsets = reinterpret_cast<Index*>(call.scratch);
        float* const packed = call.scratch + input_at();
        for_each_tile(window, {conv.groups, 1}, items, [&](const SpatialTile& tile, Range groups) ZANT_LAMBDA_INLINE {
            const Packing packing = prepare(tile, offsets, packed);
            const Index first_result = window.first_pixel(tile) + tile.image * (conv.outputs - 1) * image_pixels;
            for (Index group = groups.begin; group < groups.end; ++group) {
                pack_planes(call.input(0), tile, group, packing, packed);
                for (Index output = group * outputs; output < (group + 1) * outputs; ++output) {
                    const Index first = first_result + output * image_pixels;
                    const Range range{first, first + tile.rows * tile.columns};
                    convolve_plane(call, tile, packing, output, sink.open(range));
                    sink.close(range);
                }
            }
        });
    }

    /// Does what all groups of a tile share: writes the padding, and the offsets of the taps' columns.
    Packing prepare(const SpatialTile& tile, Index* offsets, float* packed) const {
        const Window& window = conv.window;
        const Axis& width = window.width;
        const Range rows = down().positions(tile.y, tile.rows);
        const Range columns = across(lanes).positions(tile.x, tile.columns);
        const Index pitch = ceil_div(columns.end - columns.begin, width.stride);
        const Index plane_step = (rows.end - rows.begin) * pitch * width.stride;
        if (rows.begin < 0 || rows.end > window.height.input || columns.begin < 0 || columns.end > width.input)
            fill(packed, conv.group_inputs() * window.depth.kernel * plane_step, 0);
        for (Index tap = 0; tap < width.kernel; ++tap) {
            const Index position = width.origin(tile.x) + tap * width.dilation - columns.begin;
            const Index phase = (position % width.stride + width.stride) % width.stride;
            offsets[tap] = phase * pitch + (position - phase) / width.stride;
        }
        const Range planes = window.depth.taps_within(window.depth.origin(tile.plane), 0, window.depth.input);
        return {planes, rows, columns, pitch, pitch * width.stride, plane_step};
    }

    void pack_planes(const float* input, const SpatialTile& tile, Index group, const Packing& packing,
                     float* packed) const {
        const Window& window = conv.window;
        const Axis& width = window.width;
        const Index inputs = conv.group_inputs();
        const Index top = greater(packing.rows.begin, 0);
        const Index rows = lesser(packing.rows.end, window.height.input) - top;
        const Index left = greater(packing.columns.begin, 0);
        const Index right = lesser(packing.columns.end, width.input);
        for (Index x = left; x < lesser(left + width.stride, right) && rows > 0; ++x) {
            const Index position = x - packing.columns.begin;
            const Index count = ceil_div(right - x, width.stride);
            const Index from = tile.image * window.batch_step + top * window.height.step + x * width.step;
            const Index to = (top - packing.rows.begin) * packing.row_step + position % width.stride * packing.pitch +
                             position / width.stride;
            for (Index channel = 0; channel < inputs; ++channel) {
                for (Index z = packing.planes.begin; z < packing.planes.end; ++z) {
                    const Index plane =
                        (group * inputs + channel) * window.channel_step +
                        (window.depth.origin(tile.plane) + z * window.depth.dilation) * window.depth.step;
                    copy_rect(
                        input_rect(input + (from + plane), window.height.step, width.stride * width.step),
                        {packed + to + (channel * window.depth.kernel + z) * packing.plane_step, packing.row_step, 1},
                        rows, count);
                }
            }
        }
    }

    void convolve_plane(const auto& call, const SpatialTile& tile, const Packing& packing, Index output,
                        float* out) const {
        constexpr Index shared_taps = 3;
        const Axis& height = conv.window.height;
        const TileAxis rows = down();
        const TileAxis columns = across(lanes);
        const bool is_whole = tile.rows >= rows.size && tile.columns >= columns.size;
        RowTile operands{.input = nullptr,
                         .weights = call.input(1) + output * filter_size(),
                         .bias = call.input(2) != nullptr ? load_one(call.input(2) + output) : 0,
                         .planes = packing.planes,
                         .rows = {},
                         .columns = {},
                         .column_offsets = reinterpret_cast<const Index*>(call.scratch),
                         .plane_step = packing.plane_step,
                         .row_step = height.dilation * packing.row_step,
                         .step = is_tall() ? height.stride * packing.row_step : lanes};
        // The last register tile of each axis overlaps the one before it. In a tile that is too small for that, a
        // register tile goes by way of a buffer.
        for (Index next_x = 0; next_x < tile.columns; next_x += columns.size) {
            const Index x = greater(lesser(next_x, tile.columns - columns.size), 0);
            operands.columns = columns.taps(tile.x + x);
            for (Index next_y = 0; next_y < tile.rows; next_y += rows.size) {
                const Index y = greater(lesser(next_y, tile.rows - rows.size), 0);
                operands.rows = rows.taps(tile.y + y);
                operands.input = call.scratch + input_at() +
                                 ((height.origin(tile.y + y) - packing.rows.begin) * packing.row_step + x);
                float buffer[tile_outputs * lanes];
                float* const to = out + y * tile.columns + x;
                convolve_row_tile<shared_taps>(operands, conv.window, conv.group_inputs(), is_whole ? to : buffer,
                                               is_whole && is_tall() ? tile.columns : lanes);
                if (!is_whole) {
                    copy_rect({buffer, columns.size, 1}, {to, tile.columns, 1}, lesser(tile.rows, rows.size),
                              lesser(tile.columns, columns.size));
                }
            }
        }
    }
};
ZANT_FIELDS(RowwiseConvKernel, conv)

}  // namespace zant::inline ZANT_TARGET::detail
