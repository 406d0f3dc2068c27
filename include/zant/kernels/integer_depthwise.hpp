// Depthwise convolution on bytes.
//
// A quad is one channel of up to four rows of the window, so a 3x3 filter takes three products. A *line* holds such
// quads for a row of pixels. To move down the image, it shifts the new rows in; the oldest bytes meet zero weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "integer_sink.hpp"
#include "panels.hpp"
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
        const Window& window = conv.window;
        return conv.groups > 1 && conv.groups == window.channels && conv.groups == conv.outputs &&
               window.depth.is_pointwise();
    }

    static constexpr IntegerDepthwiseKernel plan(const Convolution& conv, const IntegerForm& form) {
        constexpr Index line_budget = 5 << 10;
        IntegerDepthwiseKernel kernel{conv, form};
        Window& window = kernel.conv.window;
        const auto evenly = [](Index size, Index most) {
            return ceil_div(greater(size, 1), ceil_div(greater(size, 1), most));
        };
        const Index fitting = line_budget / (kernel.lines() * kernel.pixel_words()) / window.width.stride;
        const Index columns = evenly(window.width.output, clamped(fitting / most_outputs, 1, 8) * most_outputs);
        window.box_columns = round_up(columns, most_outputs);
        window.box_rows = evenly(window.height.output, 28);
        return kernel;
    }

    [[nodiscard]] constexpr Index lines() const { return ceil_div(conv.window.height.kernel, 4); }
    [[nodiscard]] constexpr Index rows_of(Index line) const { return lesser(4, conv.window.height.kernel - 4 * line); }
    [[nodiscard]] constexpr Index quads() const { return lines() * conv.window.width.kernel; }

    // Packed: quads as [line][tap of a row][channel]; a block of ones alike, if the weights have zero points; the sums.
    [[nodiscard]] constexpr Index ones_at() const { return quads() * conv.outputs; }
    [[nodiscard]] constexpr Index sums_at() const {
        return ones_at() + (form.has_weight_zeros ? quads() * block_columns : 0);
    }
    [[nodiscard]] constexpr Index packed_floats() const { return sums_at() + conv.outputs + packing_slack; }

    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes));
        const Window& window = conv.window;
        auto* const bytes = reinterpret_cast<std::byte*>(to);
        for (Index tap = 0; tap < window.taps(); ++tap) {
            const Index row = tap / window.width.kernel;
            const Index quad = row / 4 * window.width.kernel + tap % window.width.kernel;
            const Index age = rows_of(row / 4) - 1 - row % 4;
            const auto* const first = static_cast<const std::uint8_t*>(weights) + conv.filters.tap(window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel) {
                const std::int8_t weight = form.shifted(first[channel * conv.filters.group]);
                store_as(bytes, 4 * (quad * conv.outputs + channel) + age, weight);
                store_as(bytes, sums_at() + channel,
                         load_as<std::uint32_t>(bytes, sums_at() + channel) + static_cast<std::uint32_t>(weight));
            }
            for (Index channel = 0; form.has_weight_zeros && channel < block_columns; ++channel) {
                store_as(bytes, 4 * (ones_at() + quad * block_columns + channel) + age, std::int8_t{1});
            }
        }
    }

    [[nodiscard]] constexpr Index shares() const { return ceil_div(conv.outputs, block_columns); }
    [[nodiscard]] constexpr Index items() const { return conv.window.boxes() * shares(); }
    [[nodiscard]] constexpr double flops() const { return 4 * conv.flops(); }

    // Scratch: the quads' offsets, the lines, and the starts of a block.
    [[nodiscard]] constexpr Index pixel_words() const { return lesser(block_columns, round_up(conv.outputs, 16)); }
    [[nodiscard]] constexpr Index line_words() const {
        return conv.window.width.span(conv.window.box_columns) * pixel_words();
    }
    [[nodiscard]] constexpr Index lines_at() const { return floats_for<Index>(quads()); }
    [[nodiscard]] constexpr Index starts_at() const { return lines_at() + lines() * line_words(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return starts_at() + (form.has_weight_zeros ? (conv.window.box_columns + 1) * block_columns : 0);
    }

    /// One row of outputs, for a block of channels.
    struct Row {
        const float* lines;
        /// Words from one output's window to the next.
        Index step;
        const Index* offsets;
        Index quads;
        const float* weights;
        Index weight_stride;
        SumStart start;
        SumTarget target;
    };

    void run(const Call& call, Range items) const {
        const Window& window = conv.window;
        auto* const offsets = reinterpret_cast<Index*>(call.scratch);
        for (Index quad = 0; quad < quads(); ++quad) {
            offsets[quad] = quad / window.width.kernel * line_words() +
                            quad % window.width.kernel * window.width.dilation * pixel_words();
        }
        IntegerSink sink{call, form};
        Row row{call.scratch + lines_at(),
                window.width.stride * pixel_words(),
                offsets,
                quads(),
                nullptr,
                conv.outputs,
                {},
                {}};
        const float* const packed = call.input(integer_input::packed);
        for (Index item = items.begin; item < items.end; ++item) {
            const Box box = window.box(item / shares());
            const Index channel = item % shares() * block_columns;
            Block block{window.first_pixel(box), box.columns, channel, lesser(block_columns, conv.outputs - channel)};
            sink.select(channel, block.columns, packed + sums_at());
            row.weights = packed + channel;
            const Source source = begin_box(call, box, block, sink.padding());
            for (Index y = 0; y < box.rows; ++y, block.row += window.width.output) {
                advance(source, window.height.origin(box.y + y), y == 0);
                row.start = form.has_weight_zeros ? start_with_weight_zeros(call, sink, row, block) : sink.start();
                row.target = sink.open(block);
                multiply_row(row, block);
                sink.close(block, row.target);
            }
        }
    }

    ZANT_NOINLINE SumStart start_with_weight_zeros(const Call& call, const IntegerSink& sink, Row row,
                                                   const Block& block) const {
        float* const first = call.scratch + starts_at();
        float* const sums = first + block_columns;
        sink.start_window_sums(first, conv.window.taps());
        row.weights = call.input(integer_input::packed) + ones_at();
        row.weight_stride = block_columns;
        row.start = {first, 0};
        row.target = {reinterpret_cast<std::uint8_t*>(sums), block_columns * float_bytes};
        multiply_row(row, block);
        return sink.start(sums, block, false);
    }

    ZANT_NOINLINE static void multiply_row(const Row& given, const Block& block) {
        constexpr Index width = lesser(most_outputs, quad_sums);
        // Copies, which the stores of bytes cannot alias.
        const Row row = given;
        const Index outputs = block.rows;
        const Index channels = block.columns;
        for (Index channel = 0; channel < channels; channel += lanes) {
            for (Index x = 0; x < outputs; x += width) {
                Sums sums[width];
                start_sums<width, 1>(sums, row.start, x, channel);
                const float* weights = row.weights + channel;
                ZANT_NO_UNROLL
                for (Index quad = 0; quad < row.quads; ++quad, weights += row.weight_stride) {
                    const Quads filter = right_quads(load_words(weights));
                    const float* at = row.lines + x * row.step + row.offsets[quad] + channel;
                    ZANT_UNROLL
                    for (Index i = 0; i < width; ++i, at = untracked(at + row.step)) {
                        sums[i] = add_products(sums[i], left_quads(load_words(at)), filter);
                    }
                }
                write_sums<width, 1>(sums, row.target, x, outputs - x, channel, channels - channel);
            }
        }
    }

    /// The part of a box's rows that lies on the image, and its place in the first line.
    struct Source {
        const std::uint8_t* image;
        float* line;
        Index pixels;
        Index channels;
        std::uint8_t padding[block_columns];
    };

    /// Fills the lines' ends with padding, which no row will replace.
    [[nodiscard]] ZANT_NOINLINE Source begin_box(const Call& call, const Box& box, const Block& block,
                                                 std::uint8_t padding) const {
        const Window& window = conv.window;
        const Index span = window.width.span(box.columns);
        const Index left = window.width.origin(box.x);
        const Index before = clamped(-left, 0, span);
        const Index pixels = greater(lesser(left + span, window.width.input) - left - before, 0);
        float* const first = call.scratch + lines_at();
        const Words quad = all_words((padding ^ std::uint32_t{form.input_sign()}) * 0x01010101U);
        for (Index line = 0; line < lines(); ++line) {
            for (const Range ends : {Range{0, before}, Range{before + pixels, span}}) {
                for (Index i = ends.begin * pixel_words(); i < ends.end * pixel_words(); i += lanes)
                    store_words(first + line * line_words() + i, quad);
            }
        }
        const Index offset = box.image * window.batch_step + box.plane * window.depth.step +
                             (left + before) * window.width.step + block.column;
        Source source{call.input<std::uint8_t>(integer_input::x) + (pixels > 0 ? offset : 0),
                      first + before * pixel_words(),
                      pixels,
                      block.columns,
                      {}};
        __builtin_memset(source.padding, padding, sizeof source.padding);
        return source;
    }

    /// Brings the lines to the window that begins at row `top`, from the one before unless `afresh`.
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

    template <Index Rows>
    ZANT_NOINLINE void shift_in(const Source& source, Index y, float* line) const {
        const Window& window = conv.window;
        const std::uint8_t* rows[Rows];
        Index steps[Rows];
        ZANT_UNROLL
        for (Index r = 0; r < Rows; ++r, y += window.height.dilation) {
            const bool is_padding = y < 0 || y >= window.height.input;
            rows[r] = is_padding ? source.padding : source.image + y * window.height.step;
            steps[r] = is_padding ? 0 : window.width.step;
        }
        const Words signs = all_words(form.input_sign() * (Rows == 1 ? 1U : 0x101U));
        const Index pixels = source.pixels;
        const Index channels = source.channels;
        const Index stride = pixel_words();
        const auto shift = [&](Index channel, Index count) ZANT_LAMBDA_INLINE {
            for (Index x = 0; x < pixels; ++x) {
                float* const at = line + x * stride + channel;
                Words quads = load_words(at);
                ZANT_UNROLL
                for (Index r = 0; r < Rows; ++r) quads = quads << 8U | widen(rows[r] + x * steps[r] + channel, count);
                store_words(at, quads ^ signs);
            }
        };
        Index channel = 0;
        for (; channel + lanes <= channels; channel += lanes) shift(channel, lanes);
        if (channel < channels) shift(channel, channels - channel);
    }
};
ZANT_FIELDS(IntegerDepthwiseKernel, conv, form)

}  // namespace zant::inline ZANT_TARGET::detail
