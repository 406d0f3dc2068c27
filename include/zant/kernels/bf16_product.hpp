// Convolutions and matrix products whose factors are rounded to bfloat16, with sums in float. A matrix product is a
// convolution of 1x1 filters, with a pixel for each row.
//
//     for each chunk of output pixels, and each group:
//       round each pixel's window into one row of scratch       matrix units read only rows with one stride
//       for each block of 64 output channels:                   packed weights: [group][panel][term / 2][16][2]
//         for each block of 32 rows:
//           multiply (simd/bf16.hpp), add the bias, activate, run the tail
#pragma once

#include <array>
#include <cstdint>

#include "../simd/bf16.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Y = activation(alpha conv(X) + beta C). The inputs are X, which is channels last, the packed weights and an optional
/// C, whose columns are dense.
struct Bf16ProductKernel {
    Convolution conv;
    /// The pixels that are rounded together, and so share one pass over the weights.
    Index chunk_rows = Bf16Block::most_rows;
    float alpha = 1;
    float beta = 1;
    /// From one row of C to the next; 0 for a bias.
    Index addend_step = 0;

    static constexpr Bf16ProductKernel plan(Convolution conv) {
        // Processors with these instructions have an L2 of 1 MiB or more, which the rows share with the weights.
        constexpr Index bytes_in_l2 = 384 << 10;
        constexpr Index few_rows = 64;
        constexpr Index many_rows = 256;
        constexpr Index step = Bf16Block::most_rows;
        conv.window.join_pointwise_rows();
        Bf16ProductKernel kernel{conv};
        const bool weights_stay = kernel.group_floats() * float_bytes <= bytes_in_l2;
        const Index fitting = bytes_in_l2 / (2 * kernel.row_stride()) / step * step;
        const Index most = clamped(fitting, step, weights_stay ? few_rows : many_rows);
        kernel.chunk_rows = round_up(Window::even_size(conv.window.outputs(), most), Bf16Block::row_step);
        return kernel;
    }

    /// The length of each sum.
    [[nodiscard]] constexpr Index depth() const { return conv.window.taps() * conv.group_inputs(); }
    [[nodiscard]] constexpr Index panels() const { return ceil_div(conv.group_outputs(), Bf16Block::panel_width); }
    [[nodiscard]] constexpr Index group_floats() const { return panels() * Bf16Block::panel_floats(depth()); }
    [[nodiscard]] constexpr Index packed_floats() const { return conv.groups * group_floats(); }

    [[nodiscard]] constexpr std::array<Index, 13> packing() const {
        const Window& window = conv.window;
        const Filters& filters = conv.filters;
        return {conv.groups,         conv.outputs,   window.channels, window.depth.kernel, window.height.kernel,
                window.width.kernel, filters.first,  filters.group,   filters.output,      filters.input,
                filters.depth,       filters.height, filters.width};
    }

    constexpr void pack(const float* weights, float* to) const {
        const Filters& filters = conv.filters;
        const Index terms = depth();
        const auto term_at = [&](Index k) {
            return filters.tap(conv.window, k / conv.group_inputs()) + k % conv.group_inputs() * filters.input;
        };
        for (Index group = 0; group < conv.groups; ++group) {
            for (Index first = 0; first < conv.group_outputs(); first += Bf16Block::panel_width) {
                const Index width = conv.group_outputs() - first;
                const Index panel = group * filters.group + first * filters.output;
                for (Index k = 0; k < round_up(terms, Bf16Block::depth_step); k += 2) {
                    const Index even = panel + term_at(k);
                    const Index odd = panel + term_at(k + 1);
                    for (Index n = 0; n < Bf16Block::panel_width; ++n) {
                        std::uint32_t pair = 0;
                        if (n < width && k < terms) pair = to_bf16(weights[even + n * filters.output]);
                        if (n < width && k + 1 < terms)
                            pair |= std::uint32_t{to_bf16(weights[odd + n * filters.output])} << 16U;
                        *to++ = __builtin_bit_cast(float, pair);
                    }
                }
            }
        }
    }

    [[nodiscard]] constexpr Index chunks() const { return ceil_div(conv.window.outputs(), chunk_rows) * conv.groups; }
    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.group_outputs(), Bf16Block::most_columns}; }
    [[nodiscard]] constexpr Index items() const { return chunks() * split().items_per_tile(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    /// In bfloat16. It is an odd number of cache lines, so that the rows of a block fall into different sets of L1.
    [[nodiscard]] constexpr Index row_stride() const {
        return (ceil_div(depth(), Bf16Block::depth_step) | 1) * Bf16Block::depth_step;
    }

    // Scratch: [sums][rows]
    [[nodiscard]] constexpr Index rows_at() const {
        return lesser(chunk_rows, Bf16Block::most_rows) * Bf16Block::most_columns;
    }
    [[nodiscard]] constexpr Index scratch_floats() const { return rows_at() + chunk_rows * row_stride() / 2; }

    /// Whether the taps along the width are neighbours in memory, and so are rounded in one go.
    [[nodiscard]] constexpr bool joins_taps() const {
        const Axis& width = conv.window.width;
        return width.kernel == 1 || width.dilation * width.step == conv.group_inputs();
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        run_blocks(call, items, &activation, finish_block<Activation>);
    }

    /// What becomes of a block's sums: `out` = activation(alpha sums + beta addend).
    struct Finish {
        const float* sums;
        const float* addend;
        Index addend_step;
        float alpha;
        float beta;
        Rect out;
    };

    template <class Activation>
    static void finish_block(const Finish& given, const Block& block, const void* erased) {
        const Activation activation = *static_cast<const Activation*>(erased);
        const auto [sums, addend, step, scale, addend_scale, out] = given;
        const Index rows = block.rows;
        const Index columns = block.columns;
        for (Index row = 0; row < rows; ++row) {
            const float* const from = sums + row * Bf16Block::most_columns;
            const float* const c = addend + row * step;
            float* const to = out.data + row * out.row_stride;
            for (Index i = 0; i < columns; i += lanes) {
                const Floats sum = fma(load(from + i), scale, load_up_to(c + i, columns - i) * addend_scale);
                store_up_to(to + i, activation(sum), columns - i);
            }
        }
    }

    /// The activation's type is erased, so that this is compiled once.
    ZANT_NOINLINE void run_blocks(const Call& call, Range items, const void* activation,
                                  void (*apply)(const Finish&, const Block&, const void* activation)) const {
        static constexpr float zeros[Bf16Block::most_columns]{};
        const Sink sink{call};
        const Bf16Multiplier multiply{};
        auto* const rounded = reinterpret_cast<std::uint16_t*>(call.scratch + rows_at());
        const Index stride = row_stride();
        const Index outputs = conv.group_outputs();
        const float* const addend = call.input(2);
        Bf16Block product{rounded, stride, 0, nullptr, 0, depth(), call.scratch};
        Finish finish{
            call.scratch, zeros, addend != nullptr ? addend_step : 0, alpha, addend != nullptr ? beta : 1, {}};
        for (Index row = 0; row < chunk_rows; ++row)
            clear(rounded + row * stride + product.depth,
                  round_up(product.depth, Bf16Block::depth_step) - product.depth);

        split().for_each(items, [&](Index chunk, Range columns) ZANT_LAMBDA_INLINE {
            const Index group = chunk % conv.groups;
            const Index first = chunk / conv.groups * chunk_rows;
            const Index rows = lesser(chunk_rows, conv.window.outputs() - first);
            round_windows(call.input(0) + group * conv.group_inputs(), first, rows, rounded);
            const float* const weights = call.input(1) + group * group_floats();
            for (Index column = columns.begin; column < columns.end; column += Bf16Block::most_columns) {
                const Index width = lesser(Bf16Block::most_columns, columns.end - column);
                product.right = weights + column / Bf16Block::panel_width * Bf16Block::panel_floats(product.depth);
                product.panels = ceil_div(width, Bf16Block::panel_width);
                for (Index row = 0; row < rows; row += Bf16Block::most_rows) {
                    product.left = rounded + row * stride;
                    product.rows = lesser(Bf16Block::most_rows, rows - row);
                    multiply(product);
                    const Block block{first + row, product.rows, group * outputs + column, width};
                    if (addend != nullptr) finish.addend = addend + block.row * addend_step + block.column;
                    finish.out = sink.open(block);
                    apply(finish, block, activation);
                    sink.close(block);
                }
            }
        });
    }

    ZANT_INLINE static void clear(std::uint16_t* to, Index count) {
        if (count > 0) __builtin_memset(to, 0, static_cast<std::size_t>(2 * count));
    }

    /// Writes a row for each of `count` output pixels from `first` on. `x` is at the group's first channel.
    ZANT_NOINLINE void round_windows(const float* x, Index first, Index count, std::uint16_t* to) const {
        const Window& window = conv.window;
        const Index stride = row_stride();
        const Index line_terms = window.width.kernel * conv.group_inputs();
        // Pixels are taken as far as they lie in one row of the result, and their windows line by line.
        for (Index done = 0, pixels = 0; done < count; done += pixels) {
            const Index column = (first + done) % window.width.output;
            const Index row = (first + done) / window.width.output;
            const Index plane = row / window.height.output;
            const Index image = plane / window.depth.output * window.batch_step;
            const Index front = window.depth.origin(plane % window.depth.output);
            const Index top = window.height.origin(row % window.height.output);
            pixels = lesser(count - done, window.width.output - column);
            std::uint16_t* line = to + done * stride;
            for (Index i = 0; i < window.depth.kernel; ++i) {
                const Index z = window.depth.input_at(front + i * window.depth.dilation);
                for (Index j = 0; j < window.height.kernel; ++j, line += line_terms) {
                    const Index y = window.height.input_at(top + j * window.height.dilation);
                    if (z >= 0 && y >= 0) {
                        round_lines(x + image + z * window.depth.step + y * window.height.step,
                                    {column, column + pixels}, line);
                    } else {
                        for (Index p = 0; p < pixels; ++p) clear(line + p * stride, line_terms);
                    }
                }
            }
        }
    }

    /// Rounds what the windows of `pixels` cover of the input's row `x`.
    ZANT_INLINE void round_lines(const float* x, Range pixels, std::uint16_t* to) const {
        const Axis width = conv.window.width;
        const Index inputs = conv.group_inputs();
        const Index stride = row_stride();
        const Index joined = joins_taps() ? width.kernel : 1;
        for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel, to += stride) {
            const Index together = width.is_inside(pixel, 1) ? joined : 1;
            for (Index tap = 0; tap < width.kernel; tap += together) {
                const Index at = width.origin(pixel) + tap * width.dilation;
                if (at >= 0 && at < width.input) {
                    round_to_bf16(x + at * width.step, to + tap * inputs, together * inputs);
                } else {
                    clear(to + tap * inputs, inputs);
                }
            }
        }
    }
};
ZANT_FIELDS(Bf16ProductKernel, conv, chunk_rows, alpha, beta, addend_step)

}  // namespace zant::inline ZANT_TARGET::detail
