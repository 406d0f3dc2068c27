// 3x3 convolution with fewer multiplications, by Winograd's F(Size x Size, 3 x 3).
//
// The output is cut into tiles of Size x Size pixels. The input of each is transformed into (Size + 2)^2 *points*. At
// each point the convolution is a plain matrix product over the channels, with a row for each tile.
//
//     for each batch of about 24 tiles:
//       transform the inputs                       scratch: [point][tile][input channel]
//       for each chunk of 32 output channels:
//         for each point: multiply                 packed weights: [chunk][point][panel][input channel][16]
//         transform back, activate, run the tail   from scratch: [point][tile][output channel]
#pragma once

#include "input_packing.hpp"
#include "multiply.hpp"
#include "winograd_transforms.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are the image, the packed weights and an optional bias.
template <Index Size>
struct WinogradKernel {
    static constexpr Index side = Size + 2;
    static constexpr Index points = side * side;
    /// The output channels whose products are kept at a time. Twice as many gain 3% at most.
    static constexpr Index chunk = 32;
    /// The most tiles that go through the `Sink` at once.
    static constexpr Index longest_run = 32 / Size;

    Convolution conv;
    Index batch_tiles = 0;
    /// Output channels in each work item: see `ChannelSplit`.
    Index item_columns = 0;

    static constexpr WinogradKernel plan(const Convolution& conv) {
        WinogradKernel kernel{conv};
        // A batch must be small enough to stay in L2 once transformed, and large enough to repay reading all the
        // weights. Its size is a multiple of 6, the usual height of a register tile.
        constexpr Index wanted = 24;
        const Index tiles = greater(kernel.tiles(), 1);
        kernel.batch_tiles = tiles <= wanted * 3 / 2 ? tiles : round_up(ceil_div(tiles, ceil_div(tiles, wanted)), 6);
        kernel.item_columns = kernel.batches() < ChannelSplit::few_tiles ? chunk : conv.outputs;
        return kernel;
    }

    [[nodiscard]] constexpr Index across() const { return ceil_div(conv.window.width.output, Size); }
    [[nodiscard]] constexpr Index down() const { return ceil_div(conv.window.height.output, Size); }
    [[nodiscard]] constexpr Index tiles() const { return conv.window.batch * down() * across(); }
    [[nodiscard]] constexpr Index batches() const { return ceil_div(tiles(), batch_tiles); }
    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.outputs, item_columns}; }
    [[nodiscard]] constexpr Index items() const { return batches() * split().items_per_tile(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }
    [[nodiscard]] constexpr Index packed_floats() const {
        return points * conv.window.channels * conv.outputs + packing_slack;
    }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(); }

    constexpr void pack(const float* weights, float* to) const {
        const Filters& filters = conv.filters;
        const Index inputs = conv.window.channels;
        for (Index first = 0; first < conv.outputs; first += chunk) {
            const Panels panels{nullptr, inputs, lesser(chunk, conv.outputs - first)};
            for (Index column = 0; column < panels.columns; column += panel_width) {
                const Index width = panels.stride(column);
                for (Index k = 0; k < inputs; ++k) {
                    transform_filters(weights + filters.first + (first + column) * filters.output + k * filters.input,
                                      width, to + panels.offset(column) + k * width, inputs * panels.columns);
                }
            }
            to += points * inputs * panels.columns;
        }
        clear_slack(to);
    }

    /// Transforms `count` filters of one input channel. It computes in double, so that the packed floats are the same
    /// with and without fused multiply-add.
    constexpr void transform_filters(const float* first, Index count, float* to, Index point_step) const {
        using W = Winograd<Size>;
        double taps[3][3][panel_width]{};
        for (Index i = 0; i < 9; ++i) {
            const float* tap = first + i / 3 * conv.filters.height + i % 3 * conv.filters.width;
            for (Index n = 0; n < count; ++n) taps[i / 3][i % 3][n] = tap[n * conv.filters.output];
        }
        const auto mix = [](const int(&g)[3], double a, double b, double c) { return g[0] * a + g[1] * b + g[2] * c; };
        for (Index i = 0; i < side; ++i) {
            double row[3][panel_width]{};
            for (Index x = 0; x < 3; ++x) {
                for (Index n = 0; n < panel_width; ++n)
                    row[x][n] = mix(W::filter[i], taps[0][x][n], taps[1][x][n], taps[2][x][n]);
            }
            for (Index j = 0; j < side; ++j, to += point_step) {
                const double scale = 1.0 / (W::filter_divisors[i] * W::filter_divisors[j]);
                float results[panel_width]{};
                for (Index n = 0; n < panel_width; ++n) {
                    results[n] = static_cast<float>(scale * mix(W::filter[j], row[0][n], row[1][n], row[2][n]));
                }
                for (Index n = 0; n < count; ++n) to[n] = results[n];
            }
        }
    }

    // Scratch: [transformed inputs][products][packed input]
    // An odd number of cache lines between the points (`| 16`) keeps them in different sets of the cache.
    [[nodiscard]] constexpr Index input_row() const { return round_up(conv.window.channels, 16); }
    [[nodiscard]] constexpr Index input_plane() const { return batch_tiles * input_row() | 16; }
    [[nodiscard]] constexpr Index product_row() const { return lesser(chunk, round_up(conv.outputs, 16)); }
    [[nodiscard]] constexpr Index product_plane() const { return batch_tiles * product_row() | 16; }

    [[nodiscard]] constexpr Index scratch_floats() const {
        const Index packed_tiles = conv.window.is_channels_last() && conv.window.channels >= 16 ? 1 : longest_run;
        return points * (input_plane() + product_plane()) + conv.window.packed_size(Size, Size * packed_tiles);
    }

    /// Calls `function(run, position)` for each run of the batch's tiles that lie side by side in the image. `position`
    /// is that of the run's first tile in the batch.
    template <class Function>
    ZANT_INLINE void for_each_run(Index batch, Function function) const {
        const Index first = batch * batch_tiles;
        const Index count = lesser(batch_tiles, tiles() - first);
        for (Index position = 0, run = 0; position < count; position += run) {
            const Index row = (first + position) / across();
            const Index x = first + position - row * across();
            run = lesser(lesser(count - position, across() - x), longest_run);
            function(SpatialTile{row / down(), 0, row % down() * Size, Size, x * Size, run * Size}, position);
        }
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Index inputs = conv.window.channels;
        float* const products = call.scratch + points * input_plane();
        split().for_each(items, [&](Index batch, Range channels) ZANT_LAMBDA_INLINE {
            for_each_run(batch,
                         [&](const SpatialTile& area, Index position) { transform_inputs(call, area, position); });
            const Index count = lesser(batch_tiles, tiles() - batch * batch_tiles);
            const MatrixRows rows{input_row(), count};
            for (Index column = channels.begin; column < channels.end; column += chunk) {
                const Index columns = lesser(chunk, conv.outputs - column);
                for (Index point = 0; point < points; ++point) {
                    const Panels right{call.input(1) + (column * points + point * columns) * inputs, inputs, columns};
                    multiply(rows.times(call.scratch + point * input_plane(), count, right), 0,
                             round_up(columns, lanes), {products + point * product_plane(), product_row(), 1},
                             NoActivation{});
                }
                for_each_run(batch, [&](const SpatialTile& area, Index position) {
                    transform_outputs(call, products + position * product_row(), area, {column, column + columns},
                                      activation);
                });
            }
        });
    }

    /// A channels-last input is read in place, except for the tiles that touch padding. Any other is packed run by run.
    ZANT_NOINLINE void transform_inputs(const Call& call, const SpatialTile& area, Index position) const {
        const Window& window = conv.window;
        float* const packed = call.scratch + points * (input_plane() + product_plane());
        const bool in_place = window.is_channels_last() && window.channels >= lanes;
        const PixelStrides packed_strides = window.packed_strides(Size, in_place ? Size : area.columns);
        if (!in_place) pack_input(window, call.input(0), area, packed, packed_strides, 0);
        for (Index x = 0; x < area.columns; x += Size, ++position) {
            const SpatialTile tile{area.image, 0, area.y, Size, area.x + x, Size};
            const float* from = packed;
            PixelStrides strides = packed_strides;
            if (!in_place) {
                from += x * strides.pixel;
            } else if (window.height.is_inside(tile.y, Size) && window.width.is_inside(tile.x, Size)) {
                from = call.input(0) + window.first_input(tile);
                strides = window.strides(false);
            } else {
                pack_input(window, call.input(0), tile, packed, packed_strides, 0);
            }
            transform_input(from, strides, call.scratch + position * input_row());
        }
    }

    /// Transforms one tile: along each row, and then down each column.
    ZANT_INLINE void transform_input(const float* input, const PixelStrides& strides, float* to) const {
        const Index channels = conv.window.channels;
        const Index plane = input_plane();
        for (Index done = 0; done < channels; done += lanes) {
            // The last vector overlaps the one before it, and needs no mask.
            const Index channel = greater(lesser(done, channels - lanes), 0);
            Floats across_rows[side][side];
            ZANT_NO_UNROLL
            for (Index y = 0; y < side; ++y) {
                Floats d[side];
                const float* from = input + y * strides.row + channel;
                ZANT_UNROLL
                for (Index x = 0; x < side; ++x) d[x] = load(from + x * strides.pixel);
                Winograd<Size>::input(d, across_rows[y]);
            }
            ZANT_NO_UNROLL
            for (Index x = 0; x < side; ++x) {
                Floats d[side];
                Floats v[side];
                ZANT_UNROLL
                for (Index y = 0; y < side; ++y) d[y] = across_rows[y][x];
                Winograd<Size>::input(d, v);
                ZANT_UNROLL
                for (Index y = 0; y < side; ++y) store(to + (y * side + x) * plane + channel, v[y]);
            }
        }
    }

    /// Transforms a run of tiles back: down each column, and then along each row.
    template <class Activation>
    ZANT_NOINLINE void transform_outputs(const Call& call, const float* products, const SpatialTile& area,
                                         Range channels, Activation activation) const {
        const Window& window = conv.window;
        const Sink sink{call};
        const Index rows = lesser(Size, window.height.output - area.y);
        const Index plane = product_plane();
        Block line{window.first_pixel(area), lesser(area.columns, window.width.output - area.x), channels.begin,
                   channels.end - channels.begin};
        const Rect out = sink.open(line);
        const Index line_step = (sink.direct() ? window.width.output : line.rows) * out.row_stride;
        const float* bias = call.input(2);
        for (Index first = 0; first < line.rows; first += Size, products += product_row()) {
            for (Index column = 0; column < line.columns; column += lanes) {
                const Index count = line.columns - column;
                Floats down_columns[side][Size];
                ZANT_NO_UNROLL
                for (Index x = 0; x < side; ++x) {
                    Floats m[side];
                    ZANT_UNROLL
                    for (Index y = 0; y < side; ++y) m[y] = load(products + (y * side + x) * plane + column);
                    Winograd<Size>::output(m, down_columns[x]);
                }
                const Floats start = bias != nullptr ? load_up_to(bias + line.column + column, count) : 0;
                ZANT_NO_UNROLL
                for (Index y = 0; y < rows; ++y) {
                    Floats m[side];
                    Floats results[Size];
                    ZANT_UNROLL
                    for (Index x = 0; x < side; ++x) m[x] = down_columns[x][y];
                    m[1] = m[1] + start;  // Each output takes this point once, so it can carry the bias.
                    Winograd<Size>::output(m, results);
                    activate(results, activation);
                    float* to = out.data + y * line_step + first * out.row_stride + column;
                    ZANT_UNROLL
                    for (Index x = 0; x < Size; ++x) {
                        if (first + x < line.rows) store_up_to(to + x * out.row_stride, results[x], count);
                    }
                }
            }
        }
        for (Index y = 0; y < rows && !sink.direct(); ++y, line.row += window.width.output) {
            finish(call.epilogue, {out.data + y * line_step, out.row_stride, 1}, line);
        }
    }
};
template <Index Size>
ZANT_FIELDS(WinogradKernel<Size>, conv, batch_tiles, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
