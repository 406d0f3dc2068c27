// Depthwise convolution: one filter for each channel. sliding.hpp has the loop nest. The usual windows have an inner
// loop of their own here, which loads each input once and adds it to every output that sees it. Most 3x3
// windows are computed two rows at a time, by depthwise_pair.hpp.
//
// It is a step of its own. Running it in bands of rows together with the pointwise convolutions around it would shrink
// the arena, but is no more than 5% faster on a processor with a fast L3.
#pragma once

#include "depthwise_pair.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The reducer of a convolution.
template <class Activation>
struct WeightedSum {
    const float* weights;
    const float* bias;
    Index channels;
    Activation activation;

    ZANT_INLINE Floats start(Index channel, auto read) const { return bias != nullptr ? read(bias + channel) : 0; }
    ZANT_INLINE Floats weight(Index tap, Index channel, auto read) const {
        return read(weights + tap * channels + channel);
    }
    ZANT_INLINE static Floats add(Floats sum, Floats x, Floats weight) { return fma(x, weight, sum); }
    ZANT_INLINE void finish(Floats (&sums)[tile_outputs], Index /*position*/) const { activate(sums, activation); }
};

/// The outputs of a register tile, which are accumulated together. Seven divide the widths of most networks' images.
inline constexpr Index depthwise_tile_outputs = 7;

/// Prefetches the input rows that the next row of outputs adds to the window; each vector of channels takes its part.
/// The loop order jumps between rows too much for the hardware's prefetcher.
template <Index Stride>
ZANT_INLINE void prefetch_new_rows(const OutputRun& run, Index offset) {
    for (Index r = greater(run.row_count - Stride, 0); r < run.row_count; ++r) {
        const auto next = reinterpret_cast<std::uintptr_t>(run.rows[r].input) + (offset + run.ahead) * float_bytes;
        ZANT_UNROLL
        for (Index i = 0; i < depthwise_tile_outputs * Stride * lanes; i += 16) prefetch(next + i * float_bytes);
    }
}

/// Adds one row of the window to a tile. `present` are the pixels, counted from `pixel`, that are not padding.
template <Index Kernel, Index Stride>
ZANT_INLINE void add_window_row(Floats (&sums)[depthwise_tile_outputs], const float* pixel, Index step, Range present,
                                const Floats (&weights)[Kernel], auto read) {
    constexpr Index span = (depthwise_tile_outputs - 1) * Stride + Kernel;
    ZANT_UNROLL
    for (Index i = 0; i < span; ++i, pixel = untracked(pixel + step)) {
        // Clang would otherwise merge this test into the loop's own, and then could not unroll the loop.
        present.end = untracked(present.end);
        if (i >= present.end) [[unlikely]]
            return;
        if (i < Kernel - 1 && i < present.begin) [[unlikely]]
            continue;
        const Floats x = opaque(read(pixel));
        ZANT_UNROLL
        for (Index k = i % Stride; k < Kernel; k += Stride) {
            const Index output = (i - k) / Stride;
            if (k <= i && output < depthwise_tile_outputs) sums[output] = fma(x, weights[k], sums[output]);
        }
    }
}

/// Computes a run whose first window meets an input.
template <Index Kernel, Index Stride, class Activation, class Vector>
ZANT_NOINLINE void convolve_depthwise(const OutputRun& run, const WeightedSum<Activation> filter, Vector vector) {
    const Index step = run.pixel_step;
    const Index out_step = run.out.row_stride;
    const Index columns = run.block.columns;
    const Index first_channel = run.block.column;
    const WindowRow* const rows = run.rows;
    const WindowRow* const rows_end = rows + run.row_count;
    for (Index position = 0; position < run.block.rows; position += depthwise_tile_outputs) {
        // The last tile is cut short, and the last vector overlaps the one before it.
        const Index count = lesser(depthwise_tile_outputs, run.block.rows - position);
        const Index first = run.first + position * Stride;
        const Range present{-first, lesser(run.pixels - first, (count - 1) * Stride + Kernel)};
        const Index offset = run.offset + first * step;
        float* const first_out = run.out.data + position * out_step;
        for (Index done = 0; done < columns; done += lanes) {
            const Index column = greater(lesser(done, columns - lanes), 0);
            const Index channel = first_channel + column;
            if (lanes > 1 && run.ahead != 0)
                prefetch_new_rows<Stride>(run, offset + channel * depthwise_tile_outputs * Stride);
            Floats sums[depthwise_tile_outputs];
            const Floats start = filter.start(channel, vector);
            ZANT_UNROLL
            for (Floats& sum : sums) sum = start;
            ZANT_NO_UNROLL
            for (const WindowRow* row = rows; row != rows_end; ++row) {
                Floats weights[Kernel];
                const float* weight = filter.weights + (row->tap * filter.channels + channel);
                ZANT_UNROLL
                for (Index k = 0; k < Kernel; ++k, weight = untracked(weight + filter.channels))
                    weights[k] = vector(weight);
                add_window_row<Kernel, Stride>(sums, row->input + (offset + channel), step, present, weights, vector);
            }
            float* out = first_out + column;
            ZANT_UNROLL
            for (Index i = 0; i < depthwise_tile_outputs; ++i, out = untracked(out + out_step)) {
                if (i < count) vector.write(out, filter.activation(sums[i]));
            }
        }
    }
}

/// The inputs are the image, the packed weights and an optional bias.
struct DepthwiseKernel {
    Convolution conv;

    static constexpr bool suits(const Convolution& conv) { return conv.is_depthwise(); }

    static constexpr DepthwiseKernel plan(Convolution conv) {
        Window& window = conv.window;
        window = plan_sliding(window);
        if (has_row_pairs(window))
            window.box_rows = lesser(round_up(window.box_rows, 2), greater(window.height.output, 1));
        return {conv};
    }

    [[nodiscard]] constexpr Index packed_floats() const { return conv.window.taps() * conv.outputs; }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(); }

    /// Packed weights: [tap][channel]
    constexpr void pack(const float* weights, float* to) const {
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index first = conv.filters.tap(conv.window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel)
                *to++ = weights[first + channel * conv.filters.group];
        }
    }

    [[nodiscard]] constexpr Index items() const { return conv.window.tiles(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(conv.window); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const bool has_pairs = lanes > 1 && conv.outputs >= lanes && has_row_pairs(conv.window);
        const auto compute = [&](const OutputRun& outputs, const SpatialTile& /*where*/) {
            compute_activated(outputs.out, outputs.block, activation, [&]<class Inline>(const Inline& in_registers) {
                run_phases(outputs, WeightedSum<Inline>{call.input(1), call.input(2), conv.outputs, in_registers});
            });
        };
        const auto compute_pairs = [&](const SpatialTile& tile, const float* packed) {
            Index y = 0;
            for (; has_pairs && y + 2 <= tile.rows; y += 2) run_row_pair(call, tile, y, packed, activation);
            return y;
        };
        const Index slice = is_sliced() ? block_columns : conv.outputs;
        for (Range channels{0, 0}; channels.end < conv.outputs; channels.begin = channels.end) {
            channels.end = conv.outputs - channels.begin < slice + lanes ? conv.outputs : channels.begin + slice;
            for_each_output_run(conv.window, call, items, channels, 0, compute, compute_pairs);
        }
    }

    /// A tall window reads each input row many times. With a slice of the channels at a time, those rows stay in L1.
    /// A large image is better read in the order of its memory.
    [[nodiscard]] constexpr bool is_sliced() const {
        // Below this, shorter runs of results cost what is gained.
        constexpr Index least_floats = 24 << 10;
        const Window& window = conv.window;
        return window.height.kernel > 3 && !window.is_large() && !sliding_packs_input(window) &&
               window.width.input * window.channels > least_floats / window.height.kernel;
    }

    /// Computes rows `y` and `y + 1` of a tile. `packed` is null if the input is read in place.
    template <class Activation>
    ZANT_NOINLINE void run_row_pair(const Call& call, const SpatialTile& tile, Index y, const float* packed,
                                    const Activation& activation) const {
        static constexpr float zeros[block_columns]{};
        const Window& window = conv.window;
        const Sink sink{call};
        const Index stride = window.width.stride;
        const PixelStrides strides = window.strides(packed != nullptr);
        const Index centre =
            (packed != nullptr ? 0 : window.first_input(tile)) + (y * stride + 1) * strides.row + strides.pixel;
        const float* const input = (packed != nullptr ? packed : call.input(0)) + centre;
        RowPair<float> pair{};
        pair.row_step = strides.row;
        pair.pixel_step = strides.pixel;
        pair.padding = pair.start = zeros;
        pair.tap_step = conv.outputs;
        const Index most_outputs = Window::even_size(tile.columns, row_pair_outputs);
        for (Index x = 0; x < tile.columns; x += pair.outputs) {
            pair.outputs = lesser(most_outputs, tile.columns - x);
            if (packed == nullptr) pair.find_padding(window, tile.y + y, tile.x + x);
            for (Index channel = 0; channel < conv.outputs; channel += pair.channels) {
                // The last block must fill a vector.
                const Index rest = conv.outputs - channel;
                pair.channels = rest > block_columns && rest < block_columns + lanes ? block_columns / 2
                                                                                     : lesser(rest, block_columns);
                const Block upper{window.first_pixel(tile) + y * window.width.output + x, pair.outputs, channel,
                                  pair.channels};
                const Block lower{upper.row + window.width.output, pair.outputs, channel, pair.channels};
                const Rect out = sink.open(upper);
                const Rect below = sink.direct() ? sink.open(lower) : out.from(pair.outputs, 0);
                pair.centre = input + x * stride * strides.pixel + channel;
                pair.weights = call.input(1) + channel;
                if (call.input(2) != nullptr) pair.start = call.input(2) + channel;
                pair.out = out.data;
                pair.out_row_step = below.data - out.data;
                pair.out_pixel_step = out.row_stride;
                compute_activated(out, upper, activation, [&](const auto& in_registers) {
                    stride == 1 ? convolve_row_pair<1>(pair, WholeVector{}, in_registers)
                                : convolve_row_pair<2>(pair, WholeVector{}, in_registers);
                });
                if constexpr (IsLong<Activation>) activate(below, lower.rows, lower.columns, activation);
                sink.close(upper);
                if (!sink.direct()) finish(call.epilogue, below, lower);
            }
        }
    }

    /// With a dilation of d, every d-th output sees only every d-th input. So a dilated run is d undilated ones, which
    /// can use the loops for known windows, unless each would be a single output.
    template <class Reducer>
    static void run_phases(const OutputRun& outputs, const Reducer& reducer) {
        const Axis& axis = *outputs.axis;
        if (axis.stride > 1 || axis.dilation == 1 || axis.dilation >= outputs.block.rows) {
            run_phase(outputs, reducer);
            return;
        }
        const Axis undilated{.kernel = axis.kernel};
        for (Index phase = 0; phase < axis.dilation; ++phase) {
            run_phase(outputs.every(axis.dilation, phase, undilated), reducer);
        }
    }

    template <class Reducer>
    ZANT_NOINLINE static void run_phase(const OutputRun& outputs, const Reducer& reducer) {
        const Axis& axis = *outputs.axis;
        const auto is = [&](Index kernel, Index stride) {
            return axis.kernel == kernel && axis.stride == stride && axis.dilation == 1 && outputs.first > -kernel;
        };
        if (outputs.block.columns < lanes) {
            // Only with AVX-512, whose masked loads are cheap, are so few channels worth a loop of their own.
            if constexpr (lanes == 16) {
                const PartialVector partial{outputs.block.columns};
                if (is(3, 1)) convolve_depthwise<3, 1>(outputs, reducer, partial);
                if (is(3, 2)) convolve_depthwise<3, 2>(outputs, reducer, partial);
                if (is(3, 1) || is(3, 2)) return;
            }
            reduce_run(outputs, reducer);
        } else if (is(3, 1)) {
            convolve_depthwise<3, 1>(outputs, reducer, WholeVector{});
        } else if (is(3, 2)) {
            convolve_depthwise<3, 2>(outputs, reducer, WholeVector{});
        } else if (is(5, 1)) {
            convolve_depthwise<5, 1>(outputs, reducer, WholeVector{});
        } else if (is(5, 2)) {
            convolve_depthwise<5, 2>(outputs, reducer, WholeVector{});
        } else if (is(7, 1)) {
            convolve_depthwise<7, 1>(outputs, reducer, WholeVector{});
        } else {
            reduce_run(outputs, reducer);
        }
    }
};
ZANT_FIELDS(DepthwiseKernel, conv)

}  // namespace zant::inline ZANT_TARGET::detail
