// Depthwise convolution on bytes.
//
// A dot product instruction sums four bytes of one word, and a depthwise filter has no channels to sum over. So a word
// holds one channel of up to four *rows* of the window, and a 3x3 filter takes three products. A line buffer holds such
// words for a row of pixels; a window of more than four rows has several.
//
//     line buffer: [pixel][channel], each a word:   | 4th newest | 3rd newest | 2nd newest | newest row |
//
//     for each spatial tile, and each block of 64 channels:
//       for each row of outputs:
//         shift the new input rows into the line buffers       bytes that are too old meet weights of 0
//         for each vector of channels, and each 8 outputs:
//           for each line buffer and column of the window:     packed weights: [line][column][channel]
//             sums += dot(word of inputs, word of weights)
//           requantize and store
#pragma once

#include <cstddef>
#include <cstdint>

#include "integer_sink.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`, and the image has its channels last.
struct IntegerDepthwiseKernel {
    static constexpr bool uses_sink = true;
    /// The outputs of the widest tile.
    static constexpr Index most_outputs = 8;

    Convolution conv;
    IntegerForm form;

    static constexpr bool suits(const Convolution& conv) {
        return conv.is_depthwise() && conv.window.depth.is_pointwise();
    }

    static constexpr IntegerDepthwiseKernel plan(const Convolution& conv, const IntegerForm& form) {
        // The line buffers stay in L1. A tile is tall, since its first row of outputs must fill them from scratch.
        constexpr Index words_in_l1 = 5 << 10;
        constexpr Index most_rows = 28;
        constexpr Index most_columns = 64;
        IntegerDepthwiseKernel kernel{conv, form};
        Window& window = kernel.conv.window;
        const Index fitting = words_in_l1 / (kernel.lines() * kernel.pixel_words()) / window.width.stride;
        const Index columns = clamped(fitting / most_outputs * most_outputs, most_outputs, most_columns);
        window.box_columns = round_up(Window::even_size(window.width.output, columns), most_outputs);
        window.box_rows = Window::even_size(window.height.output, most_rows);
        return kernel;
    }

    /// The number of line buffers, and how many rows of the window one of them holds.
    [[nodiscard]] constexpr Index lines() const { return ceil_div(conv.window.height.kernel, 4); }
    [[nodiscard]] constexpr Index rows_of(Index line) const { return lesser(4, conv.window.height.kernel - 4 * line); }
    /// The words of one channel's filter.
    [[nodiscard]] constexpr Index filter_words() const { return lines() * conv.window.width.kernel; }

    // Packed weights: [filters][64 filters of ones, if the weights have zero points][the sum of each filter][slack]
    [[nodiscard]] constexpr Index ones_at() const { return filter_words() * conv.outputs; }
    [[nodiscard]] constexpr Index sums_at() const {
        return ones_at() + (form.has_weight_zeros ? filter_words() * block_columns : 0);
    }
    [[nodiscard]] constexpr Index packed_floats() const { return sums_at() + conv.outputs + packing_slack; }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(form.signed_weights, form.has_weight_zeros); }

    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes));
        const Window& window = conv.window;
        auto* const bytes = reinterpret_cast<std::byte*>(to);
        for (Index tap = 0; tap < window.taps(); ++tap) {
            const Index row = tap / window.width.kernel;
            const Index word = row / 4 * window.width.kernel + tap % window.width.kernel;
            const Index age = rows_of(row / 4) - 1 - row % 4;
            const auto* const first = static_cast<const std::uint8_t*>(weights) + conv.filters.tap(window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel) {
                const std::int8_t weight = form.shifted(first[channel * conv.filters.group]);
                store_as(bytes, 4 * (word * conv.outputs + channel) + age, weight);
                store_as(bytes, sums_at() + channel,
                         load_as<std::uint32_t>(bytes, sums_at() + channel) + static_cast<std::uint32_t>(weight));
            }
            for (Index channel = 0; form.has_weight_zeros && channel < block_columns; ++channel) {
                store_as(bytes, 4 * (ones_at() + word * block_columns + channel) + age, std::int8_t{1});
            }
        }
    }

    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.outputs, block_columns}; }
    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * split().items_per_tile(); }
    /// Filling the line buffers and requantizing outweigh the few products.
    [[nodiscard]] constexpr double flops() const { return 4 * conv.flops(); }

    // Scratch: [offset of each word of a window][line buffers][initial sums, if the weights have zero points]
    [[nodiscard]] constexpr Index pixel_words() const { return lesser(block_columns, round_up(conv.outputs, 16)); }
    [[nodiscard]] constexpr Index line_words() const {
        return conv.window.width.span(conv.window.box_columns) * pixel_words();
    }
    [[nodiscard]] constexpr Index lines_at() const { return floats_for<Index>(filter_words()); }
    [[nodiscard]] constexpr Index starts_at() const { return lines_at() + lines() * line_words(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return starts_at() + (form.has_weight_zeros ? (conv.window.box_columns + 1) * block_columns : 0);
    }

    /// The operands of one row of outputs, for a block of channels.
    struct Row {
        const float* lines;
        /// Words from one output's window to the next.
        Index step;
        /// Where each of a window's `words` lies in the line buffers.
        const Index* offsets;
        Index words;
        const float* weights = nullptr;
        Index weight_stride = 0;
    };

    /// This and its callees are templates so that only a unit that runs the kernel instantiates its tiles.
    template <class = void>
    void run(const Call& call, Range items) const {
        const Axis& width = conv.window.width;
        auto* const offsets = reinterpret_cast<Index*>(call.scratch);
        for (Index word = 0; word < filter_words(); ++word)
            offsets[word] = word / width.kernel * line_words() + word % width.kernel * width.dilation * pixel_words();
        IntegerSink sink{call, form};
        const Row row{call.scratch + lines_at(), width.stride * pixel_words(), offsets, filter_words()};
        for_each_tile(conv.window, split(), items, [&](const SpatialTile& tile, Range channels) ZANT_LAMBDA_INLINE {
            for (Index channel = channels.begin; channel < channels.end; channel += block_columns)
                run_tile(call, sink, tile, channel, row);
        });
    }

    /// Computes the block of channels that begins at `channel`.
    template <class = void>
    void run_tile(const Call& call, IntegerSink& sink, const SpatialTile& tile, Index channel, Row row) const {
        const Window& window = conv.window;
        const float* const packed = call.input(integer_input::packed);
        Block block{window.first_pixel(tile), tile.columns, channel, lesser(block_columns, conv.outputs - channel)};
        sink.select(channel, block.columns, packed + sums_at());
        row.weights = packed + channel;
        row.weight_stride = conv.outputs;
        const auto sum_inputs = [&](const InitialSums& start, const SumTarget& target) {
            multiply_row({row.lines, row.step, row.offsets, row.words, packed + ones_at(), block_columns}, start,
                         target, block);
        };
        const Source source = begin_tile(call, tile, block, sink.padding());
        for (Index y = 0; y < tile.rows; ++y, block.row += window.width.output) {
            advance(source, window.height.origin(tile.y + y), y == 0);
            const InitialSums start = sink.start(block, window.taps(), false, call.scratch + starts_at(), sum_inputs);
            const SumTarget target = sink.open(block);
            multiply_row(row, start, target, block);
            sink.close(block, target);
        }
    }

    /// The arguments are copies, which the compiler need not load again after each store of bytes.
    template <class = void>
    ZANT_NOINLINE static void multiply_row(const Row row, const InitialSums start, const SumTarget target,
                                           const Block block) {
        constexpr Index width = lesser(most_outputs, dot_accumulators);
        for (Index channel = 0; channel < block.columns; channel += lanes) {
            for (Index x = 0; x < block.rows; x += width) {
                Sums sums[width];
                start_tile<ByteArithmetic, width, 1>(sums, {start.data + channel, start.stride}, x);
                const float* weights = row.weights + channel;
                ZANT_NO_UNROLL
                for (Index word = 0; word < row.words; ++word, weights += row.weight_stride) {
                    const DotOperand filter = dot_weights(load_words(weights));
                    const float* at = row.lines + x * row.step + row.offsets[word] + channel;
                    ZANT_UNROLL
                    for (Index i = 0; i < width; ++i, at = untracked(at + row.step))
                        sums[i] = add_products(sums[i], dot_inputs(load_words(at)), filter);
                }
                target.write<width, 1>(sums, {x, block.rows - x, channel, block.columns - channel});
            }
        }
    }

    /// The columns of the image that a tile reads.
    struct Source {
        /// Where they begin in row 0 of the image, and in the first line buffer.
        const std::uint8_t* image;
        float* line;
        Index pixels;
        Index channels;
        /// A pixel that stands in for the rows above and below the image.
        std::uint8_t padding[block_columns];
    };

    /// Fills the parts of the line buffers that lie left and right of the image with padding.
    [[nodiscard]] ZANT_NOINLINE Source begin_tile(const Call& call, const SpatialTile& tile, const Block& block,
                                                  std::uint8_t padding) const {
        const Window& window = conv.window;
        const Overlap row = window.width.overlap(tile.x, tile.columns);
        float* const first = call.scratch + lines_at();
        const Words padded = all_words((padding ^ std::uint32_t{form.input_sign()}) * 0x01010101U);
        for (Index line = 0; line < lines(); ++line) {
            for (const Range ends : {Range{0, row.before}, Range{row.before + row.count, row.span}}) {
                for (Index i = ends.begin * pixel_words(); i < ends.end * pixel_words(); i += lanes)
                    store_words(first + line * line_words() + i, padded);
            }
        }
        const Index offset = tile.image * window.batch_step + tile.plane * window.depth.step +
                             row.first * window.width.step + block.column;
        const auto* const image = call.input<std::uint8_t>(integer_input::x) + (row.count > 0 ? offset : 0);
        Source source{image, first + row.before * pixel_words(), row.count, block.columns, {}};
        __builtin_memset(source.padding, padding, sizeof source.padding);
        return source;
    }

    /// Moves the line buffers down to the window that begins at row `top`. Unless `afresh`, they hold the last.
    template <class = void>
    void advance(const Source& source, Index top, bool afresh) const {
        const Axis& height = conv.window.height;
        for (Index line = 0; line < lines() && source.pixels > 0; ++line) {
            const Index end = 4 * line + rows_of(line);
            Index row = afresh || height.dilation > 1 ? 4 * line : greater(4 * line, end - height.stride);
            float* const words = source.line + line * line_words();
            for (; row + 2 <= end; row += 2) shift_in<2>(source, top + row * height.dilation, words);
            if (row < end) shift_in<1>(source, top + row * height.dilation, words);
        }
    }

    /// Shifts `Count` rows of the image, from `y` on, into a line buffer, and makes them unsigned.
    template <Index Count>
    ZANT_NOINLINE void shift_in(const Source& source, Index y, float* line) const {
        const Window& window = conv.window;
        const std::uint8_t* rows[Count];
        Index steps[Count];
        ZANT_UNROLL
        for (Index r = 0; r < Count; ++r, y += window.height.dilation) {
            const bool is_padding = y < 0 || y >= window.height.input;
            rows[r] = is_padding ? source.padding : source.image + y * window.height.step;
            steps[r] = is_padding ? 0 : window.width.step;
        }
        const Words signs = all_words(form.input_sign() * (Count == 1 ? 1U : 0x101U));
        const Index pixels = source.pixels;
        const Index channels = source.channels;
        const Index stride = pixel_words();
        const auto shift = [&](Index channel, Index count) ZANT_LAMBDA_INLINE {
            for (Index x = 0; x < pixels; ++x) {
                float* const at = line + x * stride + channel;
                Words history = load_words(at);
                ZANT_UNROLL
                for (Index r = 0; r < Count; ++r)
                    history = history << 8U | widen(rows[r] + x * steps[r] + channel, count);
                store_words(at, history ^ signs);
            }
        };
        Index channel = 0;
        for (; channel + lanes <= channels; channel += lanes) shift(channel, lanes);
        if (channel < channels) shift(channel, channels - channel);
    }
};
ZANT_FIELDS(IntegerDepthwiseKernel, conv, form)

}  // namespace zant::inline ZANT_TARGET::detail
