// 3x3 convolution of bytes with fewer multiplications, by Winograd's F(Size x Size, 3 x 3) on 16-bit integers. Tiles
// and points are those of winograd.hpp.
//
// The sums are exact for all inputs and weights. The transforms recover a sum only if it is small enough, so the inputs
// are lowered by 128, and the input channels are cut into *slices* whose sums cannot be larger.
//
//     for each batch of about 24 tiles:
//       transform the inputs                       scratch: [point][tile][input channel]
//       for each chunk of 32 output channels:
//         for each slice:
//           for each point: multiply               scratch: [point][tile][output channel]
//           transform back, and add to the sums    scratch: [row of a tile][tile][pixel][output channel]
//         requantize, run the tail
#pragma once

#include <cstddef>
#include <cstdint>

#include "integer_sink.hpp"
#include "integer_winograd_transforms.hpp"
#include "pack_bytes.hpp"
#include "pair_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`. The weights have no zero points.
template <Index Size>
struct IntegerWinogradKernel {
    using Transforms = IntegerWinograd<Size>;
    static constexpr bool uses_sink = true;
    static constexpr Index side = Size + 2;
    static constexpr Index points = side * side;
    /// The output channels whose products are kept at a time.
    static constexpr Index chunk = 32;
    /// The most tiles whose pixels go through the sink at once.
    static constexpr Index longest_run = 48 / Size;
    /// A batch must be small enough to stay in L2 once transformed, and large enough to repay reading all weights.
    static constexpr Index most_tiles = 30;
    /// What the inputs are lowered by. After that, no input or weight is larger than it.
    static constexpr std::uint32_t middle = 128;
    /// The most pairs of channels in a slice.
    static constexpr Index most_words = (INT32_MAX >> Transforms::lost_bits) / (2 * 9 * Index{middle * middle});

    Convolution conv;
    IntegerForm form;
    Index batch_tiles = 0;
    /// Output channels in each work item: see `ChannelSplit`.
    Index item_columns = 0;

    static constexpr IntegerWinogradKernel plan(const Convolution& conv, const IntegerForm& form) {
        IntegerWinogradKernel kernel{conv, form};
        // The size is a multiple of 6, the usual height of a register tile.
        kernel.batch_tiles = round_up(Window::even_size(kernel.tiles(), most_tiles), 6);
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

    /// A word holds two input channels.
    [[nodiscard]] constexpr Index words() const { return ceil_div(conv.window.channels, 2); }
    [[nodiscard]] constexpr Index slice_words() const { return Window::even_size(words(), most_words); }
    [[nodiscard]] constexpr Index padded_outputs() const { return round_up(conv.outputs, panel_width); }

    // Packed weights, in words and in the order in which they are read:
    //     [chunk][slice][point][panel][word][16]
    //     the sum of each output channel's weights
    [[nodiscard]] constexpr Index sums_at() const { return points * words() * padded_outputs(); }
    [[nodiscard]] constexpr Index packed_floats() const { return sums_at() + padded_outputs(); }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(form.signed_weights, form.has_weight_zeros); }

    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        std::uint32_t sums[chunk];
        float* next = to;
        for (Index first = 0; first < conv.outputs; first += chunk) {
            const Index columns = lesser(chunk, padded_outputs() - first);
            for (std::uint32_t& sum : sums) sum = 0;
            for (Index slice = 0; slice < words(); slice += slice_words()) {
                const Index count = lesser(slice_words(), words() - slice);
                for (Index column = 0; column < columns; column += panel_width) {
                    for (Index word = 0; word < count; ++word) {
                        pack_word(static_cast<const std::uint8_t*>(weights), first + column, 2 * (slice + word),
                                  next + column * count + word * panel_width, columns * count, sums + column);
                    }
                }
                next += points * columns * count;
            }
            __builtin_memcpy(to + sums_at() + first, sums, static_cast<std::size_t>(columns * float_bytes));
        }
    }

    /// Transforms the filters of a panel's outputs and of two inputs, and adds their weights to `sums`.
    void pack_word(const std::uint8_t* weights, Index output, Index input, float* to, Index point_step,
                   std::uint32_t* sums) const {
        constexpr Index count = 2 * panel_width;
        const Filters& filters = conv.filters;
        std::int16_t taps[3][3][count]{};
        for (Index n = 0; n < count; ++n) {
            if (output + n / 2 >= conv.outputs || input + n % 2 >= conv.window.channels) continue;
            const std::uint8_t* const filter =
                weights + filters.first + (output + n / 2) * filters.output + (input + n % 2) * filters.input;
            ZANT_UNROLL
            for (Index i = 0; i < 9; ++i) {
                const std::int8_t weight = form.shifted(filter[i / 3 * filters.height + i % 3 * filters.width]);
                taps[i / 3][i % 3][n] = weight;  // NOLINT(bugprone-signed-char-misuse): it is a number.
                sums[n / 2] += static_cast<std::uint32_t>(weight);
            }
        }
        const auto mix = [](const int(&g)[3], int a, int b, int c) {
            return static_cast<std::int16_t>(g[0] * a + g[1] * b + g[2] * c);
        };
        for (const auto& vertical : Transforms::filter) {
            std::int16_t row[3][count];
            for (Index x = 0; x < 3; ++x) {
                for (Index n = 0; n < count; ++n)
                    row[x][n] = mix(vertical, taps[0][x][n], taps[1][x][n], taps[2][x][n]);
            }
            for (const auto& horizontal : Transforms::filter) {
                std::int16_t point[count];
                for (Index n = 0; n < count; ++n) point[n] = mix(horizontal, row[0][n], row[1][n], row[2][n]);
                __builtin_memcpy(to, point, sizeof point);
                to += point_step;
            }
        }
    }

    // Scratch: [transformed inputs][products][sums][packed input]
    // An odd number of cache lines between the points (`| 16`) keeps them in different sets of the cache.
    [[nodiscard]] constexpr Index input_row() const { return round_up(words(), 8); }
    /// The widest vector may be stored 8 words beyond the last row.
    [[nodiscard]] constexpr Index input_plane() const { return round_up(batch_tiles * input_row() + 8, 16) | 16; }
    [[nodiscard]] constexpr Index product_row() const { return lesser(chunk, padded_outputs()); }
    [[nodiscard]] constexpr Index product_plane() const { return batch_tiles * product_row() | 16; }
    [[nodiscard]] constexpr Index sum_plane() const { return Size * batch_tiles * product_row(); }
    [[nodiscard]] constexpr Index products_at() const { return points * input_plane(); }
    [[nodiscard]] constexpr Index totals_at() const { return products_at() + points * product_plane(); }
    [[nodiscard]] constexpr Index input_at() const { return totals_at() + Size * sum_plane(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        const Index run = lesser(longest_run, greater(across(), 1));
        return input_at() + conv.window.packed_size(Size, Size * run) / float_bytes + 4;
    }

    /// Calls `function(run, position)` for each run of the batch's tiles that lie side by side in the image. `position`
    /// is that of the run's first tile in the batch.
    ZANT_INLINE void for_each_run(Range batch, auto function) const {
        for (Index tile = batch.begin, run = 0; tile < batch.end; tile += run) {
            const Index row = tile / across();
            const Index x = tile - row * across();
            run = lesser(lesser(batch.end - tile, across() - x), longest_run);
            function(SpatialTile{row / down(), 0, row % down() * Size, Size, x * Size, run * Size}, tile - batch.begin);
        }
    }

    void run(const Call& call, Range items) const {
        IntegerSink sink{call, form, middle};
        split().for_each(items, [&](Index number, Range channels) ZANT_LAMBDA_INLINE {
            const Range batch{number * batch_tiles, lesser((number + 1) * batch_tiles, tiles())};
            for_each_run(batch, [&](const SpatialTile& area, Index position) {
                transform_inputs(call, area, position, sink.padding());
            });
            for (Index column = channels.begin; column < channels.end; column += chunk)
                run_chunk(call, sink, batch, column);
        });
    }

    void run_chunk(const Call& call, IntegerSink& sink, Range batch, Index column) const {
        const float* const packed = call.input(integer_input::packed);
        const Index columns = lesser(chunk, conv.outputs - column);
        sink.select(column, columns, packed + sums_at());
        Index rows[most_tiles];
        for (Index i = 0; i < most_tiles; ++i) rows[i] = i * input_row() * float_bytes;
        const float zeros[panel_width]{};
        const Index first = 0;
        PairMultiplication m{{nullptr, rows, batch.end - batch.begin},
                             {&first, 1, 0},
                             packed + column * points * words(),
                             zeros,
                             nullptr,
                             product_row()};
        for (Index word = 0, slice = 0; word < words(); word += slice) {
            slice = lesser(slice_words(), words() - word);
            m.segments.length = slice * float_bytes;
            for (Index point = 0; point < points; ++point) {
                m.left.base = reinterpret_cast<const std::byte*>(call.scratch + point * input_plane() + word);
                for (Index done = 0; done < columns; done += panel_width, m.panel += slice * panel_width) {
                    m.sums = call.scratch + products_at() + point * product_plane() + done;
                    multiply_pairs(m, columns - done);
                }
            }
            for_each_run(batch, [&](const SpatialTile& area, Index position) {
                float* const sums = call.scratch + totals_at() + position * Size * product_row();
                transform_outputs(call.scratch + products_at() + position * product_row(), area.columns / Size, columns,
                                  word == 0 ? sink.start() : InitialSums{sums, product_row()}, sums);
                if (word + slice == words()) write(sink, sums, area, {column, column + columns});
            });
        }
    }

    /// Packs a run of tiles, and transforms each: along its rows, and then down its columns.
    ZANT_NOINLINE void transform_inputs(const Call& call, const SpatialTile& area, Index position,
                                        std::uint8_t padding) const {
        const PixelStrides strides = conv.window.packed_strides(Size, area.columns);
        auto* const packed = reinterpret_cast<std::uint8_t*>(call.scratch + input_at());
        pack_bytes(conv.window, call.input<std::uint8_t>(integer_input::x), area, packed, strides, padding,
                   form.input_sign());
        const Index plane = input_plane();
        const Index channels = conv.window.channels;
        for (Index tile = 0; tile * Size < area.columns; ++tile) {
            float* const to = call.scratch + (position + tile) * input_row();
            for (Index channel = 0; channel < channels; channel += half_lanes) {
                Halves across_rows[side][side];
                ZANT_NO_UNROLL
                for (Index y = 0; y < side; ++y) {
                    Halves d[side];
                    const std::uint8_t* const from = packed + y * strides.row + tile * Size * channels + channel;
                    ZANT_UNROLL
                    for (Index x = 0; x < side; ++x) d[x] = widen_to_halves(from + x * channels);
                    Transforms::input(d, across_rows[y]);
                    // Lowering every input changes only this point.
                    across_rows[y][1] -= static_cast<std::uint16_t>(Transforms::gain * middle);
                }
                ZANT_NO_UNROLL
                for (Index x = 0; x < side; ++x) {
                    Halves d[side];
                    Halves v[side];
                    ZANT_UNROLL
                    for (Index y = 0; y < side; ++y) d[y] = across_rows[y][x];
                    Transforms::input(d, v);
                    ZANT_UNROLL
                    for (Index y = 0; y < side; ++y)
                        store_words(to + (y * side + x) * plane + channel / 2, as_words(v[y]));
                }
            }
        }
    }

    /// Transforms `count` tiles back, down each column and then along each row, and adds `start`. With a stride, that
    /// has the layout of `sums`.
    ZANT_NOINLINE void transform_outputs(const float* products, Index count, Index columns, const InitialSums start,
                                         float* sums) const {
        const Index plane = product_plane();
        const Index step = product_row();
        const Index line = batch_tiles * Size;
        // GCC would multiply by a constant that it can see with several shifts and additions.
        const Words inverse = all_words(Size > 2 ? untracked(Transforms::odd_inverse) : Transforms::odd_inverse);
        for (Index tile = 0; tile < count; ++tile) {
            for (Index column = 0; column < columns; column += lanes) {
                Words down_columns[side][Size];
                const float* from = products + tile * step + column;
                ZANT_NO_UNROLL
                for (Index x = 0; x < side; ++x, from += plane) {
                    Words m[side];
                    ZANT_UNROLL
                    for (Index y = 0; y < side; ++y) m[y] = load_words(from + y * side * plane);
                    Transforms::output(m, down_columns[x]);
                }
                ZANT_NO_UNROLL
                for (Index y = 0, pixel = tile * Size; y < Size; ++y, pixel += line) {
                    Words m[side];
                    Words scaled[Size];
                    ZANT_UNROLL
                    for (Index x = 0; x < side; ++x) m[x] = down_columns[x][y];
                    Transforms::output(m, scaled);
                    ZANT_UNROLL
                    for (Index x = 0; x < Size; ++x) {
                        const Words sum = signed_shift(scaled[x] * inverse, Transforms::lost_bits);
                        store_words(sums + (pixel + x) * step + column,
                                    sum + load_words(start.data + (pixel + x) * start.stride + column));
                    }
                }
            }
        }
    }

    /// Hands the sums of a run of tiles to the sink, a row of pixels at a time.
    void write(const IntegerSink& sink, const float* sums, const SpatialTile& area, Range channels) const {
        const Window& window = conv.window;
        Block line{window.first_pixel(area), lesser(area.columns, window.width.output - area.x), channels.begin,
                   channels.end - channels.begin};
        for (Index y = 0; y < lesser(Size, window.height.output - area.y); ++y, line.row += window.width.output) {
            const SumTarget target = sink.open(line);
            write_sums<Words>(sums + y * sum_plane(), product_row(), line.rows, line.columns, target);
            sink.close(line, target);
        }
    }
};
template <Index Size>
ZANT_FIELDS(IntegerWinogradKernel<Size>, conv, form, batch_tiles, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
