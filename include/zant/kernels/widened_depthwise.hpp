// Depthwise convolution on bytes for processors without dot products of bytes. It computes in floats, where a product
// and its addition are one instruction. That is exact, since every sum is a whole number below 2^24.
//
//     for each spatial tile, and each block of 64 channels:
//       for each row of outputs:
//         convert the new input rows                  a ring with a line for each row of the window: [pixel][64]
//         for each 4 outputs, and each 2 vectors of channels:
//           for each tap: sums += inputs * weights    packed weights: [block][tap][64]
//           requantize and store
//
// Most 3x3 windows need no lines: depthwise_pair.hpp converts their inputs as it loads them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "depthwise_pair.hpp"
#include "integer_sink.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`. The image has its channels last, and the weights have no zero points.
struct WidenedDepthwiseKernel {
    static constexpr bool uses_sink = true;
    /// A sum starts from the zero point's term, so each tap can add twice the largest product to it.
    static constexpr Index most_taps = (Index{1} << 24) / (Index{2} * 255 * 128);
    static constexpr Index tile_outputs = 4;
    static constexpr Index pixel_floats = block_columns;

    Convolution conv;
    IntegerForm form;

    static constexpr WidenedDepthwiseKernel plan(Convolution conv, const IntegerForm& form) {
        // The lines stay in L1. A tile is tall, since its first row of outputs must fill them all.
        constexpr Index floats_in_l1 = 6 << 10;
        constexpr Index most_rows = 28;
        constexpr Index most_columns = 64;
        Window& window = conv.window;
        const Index fitting = floats_in_l1 / (window.height.kernel * pixel_floats) / window.width.stride;
        const Index columns = clamped(fitting / tile_outputs * tile_outputs, 2 * tile_outputs, most_columns);
        window.box_columns = round_up(Window::even_size(window.width.output, columns), tile_outputs);
        window.box_rows = round_up(Window::even_size(window.height.output, most_rows), 2);
        return {conv, form};
    }

    // Packed weights: [block][tap][64], and the sum of each filter as a word
    [[nodiscard]] constexpr Index padded_outputs() const { return round_up(conv.outputs, pixel_floats); }
    [[nodiscard]] constexpr Index sums_at() const { return conv.window.taps() * padded_outputs(); }
    [[nodiscard]] constexpr Index packed_floats() const { return sums_at() + padded_outputs(); }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(form.signed_weights, form.has_weight_zeros); }

    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes));
        const Index taps = conv.window.taps();
        auto* const bytes = reinterpret_cast<std::byte*>(to);
        for (Index tap = 0; tap < taps; ++tap) {
            const auto* const first = static_cast<const std::uint8_t*>(weights) + conv.filters.tap(conv.window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel) {
                const std::int8_t weight = form.shifted(first[channel * conv.filters.group]);
                to[(channel / pixel_floats * taps + tap) * pixel_floats + channel % pixel_floats] = weight;
                store_as(bytes, sums_at() + channel,
                         load_as<std::uint32_t>(bytes, sums_at() + channel) + static_cast<std::uint32_t>(weight));
            }
        }
    }

    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.outputs, pixel_floats}; }
    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * split().items_per_tile(); }
    /// Converting and requantizing take as long as the few products.
    [[nodiscard]] constexpr double flops() const { return 2 * conv.flops(); }

    // Scratch: [lines][sums of a row]
    [[nodiscard]] constexpr Index line_floats() const {
        return conv.window.width.span(conv.window.box_columns) * pixel_floats;
    }
    [[nodiscard]] constexpr Index row_at() const { return conv.window.height.kernel * line_floats(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return row_at() + conv.window.box_columns * pixel_floats; }

    /// The operands of one row of outputs, for a block of channels.
    struct Row {
        /// The ring of lines, and the one that holds the window's top row.
        float* begin;
        float* end;
        Index line_step;
        float* top;
        const Axis* width;
        const float* weights;
        const float* start;
        float* sums;

        [[nodiscard]] float* after(float* line) const { return line + line_step == end ? begin : line + line_step; }
    };

    template <class = void>
    void run(const Call& call, Range items) const {
        IntegerSink sink{call, form, 0};
        for_each_tile(conv.window, split(), items, [&](const SpatialTile& tile, Range channels) ZANT_LAMBDA_INLINE {
            for (Index channel = channels.begin; channel < channels.end; channel += pixel_floats)
                run_tile(call, sink, tile, channel);
        });
    }

    /// Computes the block of channels that begins at `channel`.
    template <class = void>
    void run_tile(const Call& call, IntegerSink& sink, const SpatialTile& tile, Index channel) const {
        const Window& window = conv.window;
        const Axis& height = window.height;
        const Axis& width = window.width;
        const float* const packed = call.input(integer_input::packed);
        Block block{window.first_pixel(tile), tile.columns, channel, lesser(pixel_floats, conv.outputs - channel)};
        sink.select(channel, block.columns, packed + sums_at());
        float start[pixel_floats]{};
        for (Index i = 0; i < block.columns; i += lanes) store(start + i, converted(load_words(sink.start().data + i)));
        if (block.columns >= lanes && height.output > 1 && has_row_pairs(window)) {
            run_row_pairs(call, sink, tile, block, start);
            return;
        }
        Row row{call.scratch, call.scratch + row_at(),          line_floats(), call.scratch,
                &width,       packed + channel * window.taps(), start,         call.scratch + row_at()};

        const bool has_three = width.kernel % 3 == 0 && width.dilation == 1;
        const auto multiply = has_three && width.stride == 1   ? multiply_row<3, 1>
                              : has_three && width.stride == 2 ? multiply_row<3, 2>
                                                               : multiply_row<1, 0>;
        // Register tiles are whole, so the lines are as long as those need.
        const Overlap inputs = width.overlap(tile.x, round_up(tile.columns, tile_outputs));
        const Index first =
            tile.image * window.batch_step + tile.plane * window.depth.step + inputs.first * width.step + channel;
        const auto padding = static_cast<float>(sink.padding() ^ form.input_sign());
        for (Index y = 0; y < tile.rows; ++y, block.row += width.output) {
            const Index kept = y == 0 || height.dilation > 1 ? 0 : greater(height.kernel - height.stride, 0);
            // Each new row takes the place of the oldest.
            for (Index tap = kept; tap < height.kernel; ++tap, row.top = row.after(row.top)) {
                const Index at = height.origin(tile.y + y) + tap * height.dilation;
                float* const pixels = row.top + inputs.before * pixel_floats;
                if (y == 0) {
                    pad(row.top, inputs.before, padding);
                    pad(pixels + inputs.count * pixel_floats, inputs.span - inputs.before - inputs.count, padding);
                }
                if (at < 0 || at >= height.input) {
                    pad(pixels, inputs.count, padding);
                } else if (inputs.count > 0) {
                    convert(call.input<std::uint8_t>(integer_input::x) + first + at * height.step, pixels, inputs.count,
                            block.columns);
                }
            }
            multiply(row, block);
            const SumTarget target = sink.open(block);
            write_sums<Floats>(row.sums, pixel_floats, block.rows, block.columns, target);
            sink.close(block, target);
        }
    }

    template <std::uint32_t Sign>
    struct ReadBytes {
        ZANT_INLINE Floats operator()(const std::uint8_t* from) const { return converted(widen(from) ^ Sign); }
    };

    /// Computes a tile whose first row is `block`. The sums take the place of the lines.
    template <class = void>
    ZANT_NOINLINE void run_row_pairs(const Call& call, const IntegerSink& sink, const SpatialTile& tile, Block block,
                                     const float* start) const {
        const Window& window = conv.window;
        const Index stride = window.width.stride;
        std::uint8_t padding[pixel_floats];
        __builtin_memset(padding, sink.padding(), sizeof padding);
        RowPair<std::uint8_t> pair{};
        pair.row_step = window.height.step;
        pair.pixel_step = window.width.step;
        pair.padding = padding;
        pair.start = start;
        pair.weights = call.input(integer_input::packed) + block.column * window.taps();
        pair.tap_step = pair.out_pixel_step = pixel_floats;
        pair.out = call.scratch;
        pair.outputs = tile.columns;
        pair.out_row_step = tile.columns * pixel_floats;
        pair.channels = block.columns;
        // Whole rows follow each other in the result, and can share a block.
        const Index joined = tile.columns == window.width.output && 2 * tile.columns <= block_rows ? 2 : 1;
        for (Index y = tile.y; y < tile.y + tile.rows; y += 2) {
            // The image's last row may have no partner. It is then the lower one of a pair, whose upper one is dropped.
            const Index upper = lesser(y, window.height.output - 2);
            pair.find_padding(window, upper, tile.x);
            pair.centre = call.input<std::uint8_t>(integer_input::x) +
                          (window.first_input(tile) + ((upper - tile.y) * stride + 1) * pair.row_step +
                           pair.pixel_step + block.column);
            form.signed_input ? convolve<0x80>(pair) : convolve<0>(pair);
            for (Index row = y - upper; row < 2; row += joined) {
                block.row = window.first_pixel(tile) + (upper + row - tile.y) * window.width.output;
                block.rows = lesser(joined, 2 - row) * tile.columns;
                const SumTarget target = sink.open(block);
                write_sums<Floats>(pair.out + row * pair.out_row_step, pixel_floats, block.rows, block.columns, target);
                sink.close(block, target);
            }
        }
    }

    template <std::uint32_t Sign>
    ZANT_INLINE void convolve(const RowPair<std::uint8_t>& pair) const {
        conv.window.width.stride == 1 ? convolve_row_pair<1>(pair, ReadBytes<Sign>{}, NoActivation{})
                                      : convolve_row_pair<2>(pair, ReadBytes<Sign>{}, NoActivation{});
    }

    ZANT_INLINE static void pad(float* to, Index pixels, Floats padding) {
        for (; pixels > 0; --pixels, to += pixel_floats) {
            ZANT_UNROLL
            for (Index i = 0; i < pixel_floats; i += lanes) store(to + i, padding);
        }
    }

    /// Converts some channels of a row of pixels to unsigned numbers, in whole pairs of vectors.
    template <class = void>
    ZANT_NOINLINE void convert(const std::uint8_t* from, float* to, Index pixels, Index channels) const {
        const Index step = conv.window.width.step;
        const auto convolve_channels = [&]<Index Vectors>(Index channel, Index count,
                                                          std::uint32_t sign) ZANT_LAMBDA_INLINE {
            for (Index x = 0; x < pixels; ++x) {
                ZANT_UNROLL
                for (Index i = 0; i < Vectors * lanes; i += lanes) {
                    store(to + x * pixel_floats + channel + i,
                          i < count ? converted(widen(from + x * step + channel + i, count - i) ^ sign) : 0);
                }
            }
        };
        Index channel = 0;
        for (; !form.signed_input && channel + 4 * lanes <= channels; channel += 4 * lanes)
            convolve_channels.template operator()<4>(channel, 4 * lanes, 0);
        for (; channel + 2 * lanes <= channels; channel += 2 * lanes)
            convolve_channels.template operator()<2>(channel, 2 * lanes, form.input_sign());
        if (channel < channels)
            convolve_channels.template operator()<2>(channel, channels - channel, form.input_sign());
    }

    /// Takes `Taps` neighbouring taps at a time, so that an input is loaded once for all of them. A `Stride` of 0
    /// stands for any.
    template <Index Taps, Index Stride>
    ZANT_NOINLINE static void multiply_row(const Row row, const Block block) {
        const Index step = (Stride > 0 ? Stride : row.width->stride) * pixel_floats;
        const Index tap_step = Taps * row.width->dilation * pixel_floats;
        const Index row_weights = row.width->kernel * pixel_floats;
        for (Index channel = 0; channel < block.columns; channel += 2 * lanes) {
            for (Index x = 0; x < block.rows; x += tile_outputs) {
                Floats sums[2 * tile_outputs];
                ZANT_UNROLL
                for (Index i = 0; i < 2 * tile_outputs; ++i) sums[i] = load(row.start + channel + i % 2 * lanes);
                const float* weights = row.weights + channel;
                float* line = row.top;
                ZANT_NO_UNROLL
                do {
                    const float* inputs = line + x * step + channel;
                    const float* const end = weights + row_weights;
                    ZANT_NO_UNROLL
                    do {
                        add_taps<Taps, Stride>(sums, inputs, step, weights);
                        inputs += tap_step;
                        weights += Taps * pixel_floats;
                    } while (weights != end);
                    line = row.after(line);
                } while (line != row.top);
                ZANT_UNROLL
                for (Index i = 0; i < 2 * tile_outputs; ++i)
                    store(row.sums + (x + i / 2) * pixel_floats + channel + i % 2 * lanes, sums[i]);
            }
        }
    }

    template <Index Taps, Index Stride>
    ZANT_INLINE static void add_taps(Floats (&sums)[2 * tile_outputs], const float* inputs, Index step,
                                     const float* weights) {
        constexpr Index apart = greater(Stride, 1);
        Floats filter[2 * Taps];
        ZANT_UNROLL
        for (Index i = 0; i < 2 * Taps; ++i) filter[i] = opaque(load(weights + i / 2 * pixel_floats + i % 2 * lanes));
        ZANT_UNROLL
        for (Index i = 0; i < 2 * ((tile_outputs - 1) * apart + Taps); ++i) {
            const Floats input = opaque(load(inputs + i / 2 * (Stride > 0 ? pixel_floats : step) + i % 2 * lanes));
            ZANT_UNROLL
            for (Index output = 0; output < tile_outputs; ++output) {
                const Index tap = i / 2 - output * apart;
                if (tap >= 0 && tap < Taps)
                    sums[2 * output + i % 2] = fma(input, filter[2 * tap + i % 2], sums[2 * output + i % 2]);
            }
        }
    }
};
ZANT_FIELDS(WidenedDepthwiseKernel, conv, form)

}  // namespace zant::inline ZANT_TARGET::detail
