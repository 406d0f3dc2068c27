// Direct convolution, pointwise and grouped included. It is a matrix product in which each output pixel is a row of the
// left-hand side, made of the pixel's window.
//
//     for each spatial tile:                     its input is packed, if it has padding or is not channels last
//       for each block of about 48 pixels:
//         for each group:
//           for each block of output channels:   packed weights: [group][panel][tap][input channel][16]
//             multiply, activate, run the tail
#pragma once

#include "indirection.hpp"
#include "input_packing.hpp"
#include "multiply.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are the image, the packed weights and an optional bias.
struct DirectConvKernel {
    Convolution conv;
    /// Output channels of a group in each work item: see `ChannelSplit`.
    Index item_columns = 0;

    static constexpr DirectConvKernel plan(Convolution conv) {
        // A window with a halo takes larger tiles, so that less of the input is packed twice.
        constexpr Index pointwise_pixels = 96;
        constexpr Index windowed_pixels = 384;
        // With few channels a pixel is little work, so its input must stay in L1. With more, L2 is near enough.
        constexpr Index few_channels = 16;
        constexpr Index floats_in_l1 = 4 << 10;
        constexpr Index floats_in_l2 = 24 << 10;
        const Index item_columns =
            conv.split_work({.pixels = conv.window.taps() == 1 ? pointwise_pixels : windowed_pixels,
                             .input_elements = conv.window.channels < few_channels ? floats_in_l1 : floats_in_l2});
        return {conv, item_columns};
    }

    /// The length of each sum.
    [[nodiscard]] constexpr Index depth() const { return conv.window.taps() * conv.group_inputs(); }
    [[nodiscard]] constexpr Index packed_floats() const { return depth() * conv.outputs + packing_slack; }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(); }
    [[nodiscard]] static constexpr bool packing_only_moves() { return true; }

    constexpr void pack(const float* weights, float* to) const {
        const Filters& filters = conv.filters;
        const Index inputs = conv.group_inputs();
        for (Index group = 0; group < conv.groups; ++group) {
            for (Index first = 0; first < conv.group_outputs(); first += panel_width) {
                const Index width = lesser(panel_width, conv.group_outputs() - first);
                for (Index tap = 0; tap < conv.window.taps(); ++tap, to += inputs * width) {
                    const Index at = group * filters.group + first * filters.output + filters.tap(conv.window, tap);
                    pack_panels(to, inputs, width,
                                [&](Index k, Index n) { return weights[at + k * filters.input + n * filters.output]; });
                }
            }
        }
        clear_slack(to);
    }

    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.group_outputs(), item_columns}; }
    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * split().items_per_tile(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    /// Whether the input is a few planes, which stay planes: interleaving them would cost more than it saves.
    [[nodiscard]] constexpr bool keeps_planes() const {
        return conv.window.channels < 8 && !conv.window.is_channels_last() && conv.window.width.step == 1;
    }
    [[nodiscard]] constexpr bool packs_input() const {
        return conv.window.is_padded() || !(conv.window.is_channels_last() || keeps_planes());
    }
    /// Whether each element of a window is a segment of its own, because a tap's channels are few or lie apart.
    [[nodiscard]] constexpr bool gathers() const { return keeps_planes() || conv.group_inputs() < 4; }

    /// Whether the input is one large dense run, and the weights stay in L2. The input is then the one to prefetch.
    [[nodiscard]] constexpr bool streams_input() const {
        constexpr Index small_weights = 32 << 10;
        const Window& window = conv.window;
        return window.is_large() && !packs_input() && depth() == window.width.stride * window.width.step &&
               window.taps() == 1 && packed_floats() <= small_weights;
    }

    // Scratch: [indirection][packed input]
    [[nodiscard]] constexpr Index input_at() const {
        return indirection_floats(conv.window, gathers() ? depth() : conv.window.taps());
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return input_at() + (packs_input() ? conv.window.packed_size() : 0);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const PixelStrides strides = packed_window().strides(packs_input());
        const SegmentShape shape = segment_shape(strides);
        const Indirection indirection = make_indirection(conv.window, strides, shape, call.scratch);
        for_each_tile(conv.window, split(), items, [&](const SpatialTile& tile, Range columns) ZANT_LAMBDA_INLINE {
            run_tile(call, tile, tile_input(call, tile, strides), indirection, shape.step, columns, activation);
        });
    }

    /// Computes `columns` of each group's output channels. `input` is where the tile's first window begins.
    template <class Activation>
    void run_tile(const Call& call, const SpatialTile& tile, const float* input, const Indirection& indirection,
                  Index channel_step, Range columns, const Activation& activation) const {
        const Sink sink{call};
        const Index pixels = tile.rows * tile.columns;
        const Index first_pixel = conv.window.first_pixel(tile);
        const Index group_step = conv.group_inputs() * channel_step;
        const Index outputs = conv.group_outputs();
        const Index rows = depth();
        const Index step = sink.direct() ? outputs : block_columns;
        const float* bias = call.input(2);
        const bool streams = streams_input();
        for (Index pixel = 0, count = 0; pixel < pixels; pixel += count) {
            count = rows_per_block(pixels - pixel);
            for (Index group = 0; group < conv.groups; ++group) {
                Multiplication<float> m{.left = {input + group * group_step, indirection.pixels + pixel, count},
                                        .segments = indirection.segments,
                                        .right = {call.input(1) + group * rows * outputs, rows, outputs},
                                        .streams_left = streams};
                for (Index column = columns.begin; column < columns.end; column += step) {
                    const Block block{first_pixel + pixel, count, group * outputs + column,
                                      lesser(step, columns.end - column)};
                    if (bias != nullptr) m.start.data = bias + block.column;
                    multiply(m, column, block.columns, sink.open(block), activation);
                    sink.close(block);
                }
            }
        }
    }

    /// The window over what is packed in one go: all channels, or one if the input keeps its planes.
    [[nodiscard]] constexpr Window packed_window() const {
        Window window = conv.window;
        if (keeps_planes()) window.channels = window.channel_step = 1;
        return window;
    }

    /// Packs the tile's input if need be, and returns where its first window begins.
    [[nodiscard]] ZANT_NOINLINE const float* tile_input(const Call& call, const SpatialTile& tile,
                                                        const PixelStrides& strides) const {
        if (!packs_input()) return call.input(0) + conv.window.first_input(tile);
        float* const packed = call.scratch + input_at();
        const Window window = packed_window();
        for (Index channel = 0; channel < conv.window.channels; channel += window.channels) {
            pack_input(window, call.input(0) + channel * conv.window.channel_step, tile,
                       packed + channel * window.depth.kernel * strides.plane, strides, 0);
        }
        return packed;
    }

    /// The shape's `step` is that from channel to channel.
    [[nodiscard]] constexpr SegmentShape segment_shape(const PixelStrides& strides) const {
        const Window& window = conv.window;
        const Index inputs = conv.group_inputs();
        Index step = window.channel_step;
        if (packs_input()) step = keeps_planes() ? window.depth.kernel * strides.plane : 1;
        if (gathers()) return {.per_tap = inputs, .step = step};
        // A whole row of taps is one segment where they are neighbours in memory.
        const Index joined = window.width.dilation * strides.pixel == inputs ? window.width.kernel : 1;
        return {.length = joined * inputs, .joined = joined, .step = step};
    }
};
ZANT_FIELDS(DirectConvKernel, conv, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
