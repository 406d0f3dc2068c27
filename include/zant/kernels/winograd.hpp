// 3x3 convolution with fewer multiplications. The image is cut into tiles of Size x Size outputs; a batch of tiles is
// transformed, multiplied by the register tile once per point of the transform, and transformed back with the
// activation.
#pragma once

#include "tile.hpp"
#include "window.hpp"
#include "winograd_transforms.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <Index Size>
struct WinogradKernel {
    static constexpr Index side = Size + 2;
    static constexpr Index points = side * side;
    /// The output channels whose products are kept at a time.
    static constexpr Index chunk = 32;
    /// The most tiles that go through the `Sink` at once.
    static constexpr Index longest_run = 32 / Size;

    Convolution conv;
    Index batch_tiles = 0;
    Index item_columns = 0;

    static constexpr WinogradKernel plan(const Convolution& conv) {
        WinogradKernel kernel{conv};
        // The transformed batch should stay in L2; large weights ask for large batches, since each batch reads them
        // all.
        constexpr Index wanted = 24;
        const Index tiles = greater(kernel.tiles(), 1);
        kernel.batch_tiles = tiles <= wanted * 3 / 2 ? tiles : round_up(ceil_div(tiles, ceil_div(tiles, wanted)), 6);
        kernel.item_columns = kernel.batches() < 8 ? chunk : conv.outputs;
        return kernel;
    }

    [[nodiscard]] constexpr Index across() const { return ceil_div(conv.window.width.output, Size); }
    [[nodiscard]] constexpr Index down() const { return ceil_div(conv.window.height.output, Size); }
    [[nodiscard]] constexpr Index tiles() const { return conv.window.batch * down() * across(); }
    [[nodiscard]] constexpr Index batches() const { return ceil_div(tiles(), batch_tiles); }
    [[nodiscard]] constexpr Index shares() const { return ceil_div(conv.outputs, item_columns); }
    [[nodiscard]] constexpr Index items() const { return batches() * shares(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }
    [[nodiscard]] constexpr Index packed_floats() const {
        return points * conv.window.channels * conv.outputs + packing_slack;
    }

    /// [chunk of output channels][point] panels, in the order in which they are read.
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

    /// In double, where the sums of these small multiples round alike with and without fused multiply-add.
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

    // An odd number of cache lines between the points keeps them in different sets of the cache.
    [[nodiscard]] constexpr Index input_row() const { return round_up(conv.window.channels, 16); }
    [[nodiscard]] constexpr Index input_plane() const { return batch_tiles * input_row() | 16; }
    [[nodiscard]] constexpr Index product_row() const { return lesser(chunk, round_up(conv.outputs, 16)); }
    [[nodiscard]] constexpr Index product_plane() const { return batch_tiles * product_row() | 16; }

    [[nodiscard]] constexpr Index scratch_floats() const {
        const Index staged = conv.window.is_channels_last() && conv.window.channels >= 16 ? 1 : longest_run;
        return points * (input_plane() + product_plane()) + conv.window.patch_floats(Size, Size * staged);
    }

    /// Calls `function(box, position)` for runs of the batch's tiles that lie side by side.
    template <class Function>
    ZANT_INLINE void for_each_run(Index batch, Function function) const {
        const Index first = batch * batch_tiles;
        const Index count = lesser(batch_tiles, tiles() - first);
        for (Index position = 0, run = 0; position < count; position += run) {
            const Index row = (first + position) / across();
            const Index x = first + position - row * across();
            run = lesser(lesser(count - position, across() - x), longest_run);
            function(Box{row / down(), 0, row % down() * Size, Size, x * Size, run * Size}, position);
        }
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Index inputs = conv.window.channels;
        float* const products = call.scratch + points * input_plane();
        for (Index item = items.begin; item < items.end;) {
            const Index batch = item / shares();
            const Index first = item % shares() * item_columns;
            const Index taken = lesser(items.end - item, shares() - item % shares());
            item += taken;
            for_each_run(batch, [&](const Box& box, Index position) { transform_inputs(call, box, position); });
            RowTable left;
            left.assign(call.scratch, input_row(), lesser(batch_tiles, tiles() - batch * batch_tiles));
            for (Index column = first; column < lesser(first + taken * item_columns, conv.outputs); column += chunk) {
                const Index columns = lesser(chunk, conv.outputs - column);
                for (Index point = 0; point < points; ++point) {
                    const Index offset = point * input_plane();
                    const Panels right{call.input(1) + (column * points + point * columns) * inputs, inputs, columns};
                    multiply({&left, {&offset, 1, inputs}, right, nullptr, 0}, 0, round_up(columns, lanes),
                             {products + point * product_plane(), product_row(), 1}, NoActivation{});
                }
                for_each_run(batch, [&](const Box& box, Index position) {
                    transform_outputs(call, products + position * product_row(), box, {column, column + columns},
                                      activation);
                });
            }
        }
    }

    ZANT_NOINLINE void transform_inputs(const Call& call, const Box& box, Index position) const {
        const Window& window = conv.window;
        const float* spare = call.scratch + points * (input_plane() + product_plane());
        const bool in_place = window.is_channels_last() && window.channels >= lanes;
        const Patch whole = window.staged_patch(spare, Size, box.columns);
        if (!in_place) stage(window, call.input(0), box, whole, 0);
        const auto is_inside = [](const Axis& axis, Index at) {
            return axis.origin(at) >= 0 && axis.origin(at) + side <= axis.input;
        };
        for (Index x = 0; x < box.columns; x += Size, ++position) {
            const Box tile{box.image, 0, box.y, Size, box.x + x, Size};
            Patch patch = whole;
            if (!in_place) {
                patch.data += x * patch.pixel_step;
            } else if (is_inside(window.height, tile.y) && is_inside(window.width, tile.x)) {
                patch = {call.input(0) + window.first_input(tile), 0, window.height.step, window.width.step};
            } else {
                patch = window.staged_patch(spare, Size, Size);
                stage(window, call.input(0), tile, patch, 0);
            }
            transform_input(patch, call.scratch + position * input_row());
        }
    }

    ZANT_INLINE void transform_input(const Patch& patch, float* to) const {
        const Index channels = conv.window.channels;
        const Index plane = input_plane();
        for (Index done = 0; done < channels; done += lanes) {
            const Index channel = greater(lesser(done, channels - lanes), 0);
            Floats across_rows[side][side];
            ZANT_NO_UNROLL
            for (Index y = 0; y < side; ++y) {
                Floats d[side];
                const float* from = patch.data + y * patch.row_step + channel;
                ZANT_UNROLL
                for (Index x = 0; x < side; ++x) d[x] = load(from + x * patch.pixel_step);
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

    template <class Activation>
    ZANT_NOINLINE void transform_outputs(const Call& call, const float* products, const Box& box, Range channels,
                                         Activation activation) const {
        const Window& window = conv.window;
        const Sink sink{call};
        const Index rows = lesser(Size, window.height.output - box.y);
        const Index plane = product_plane();
        Block line{window.first_pixel(box), lesser(box.columns, window.width.output - box.x), channels.begin,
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
                    m[1] = m[1] + start;  // Every output takes this point once.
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
