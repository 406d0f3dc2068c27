// A network's first layer: a few input channels in planes, and few filters.
//
// The general register tile would load an input for every multiplication here. But along a row of one plane, each input
// serves several taps, so this kernel keeps 8 neighbouring outputs in registers. It packs no input, and skips padding.
//
//     for each row of outputs, and each 8 outputs in it:
//       for each vector of filters:
//         for each input channel, and each row of the window:      packed weights: [input channel][tap][filter]
//           for each input of that row:                            broadcast it, and add it to every output that sees
//           it
#pragma once

#include "panels.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The operands of one row of outputs. Here a `WindowRow`'s `tap` is the offset of its weights.
struct PlanarRun {
    const WindowRow* rows;
    const WindowRow* rows_end;
    const float* weights;
    const float* bias;
    Index filters;
    Index out_stride;
    /// The distance of the prefetch in bytes: to the input of the next row of outputs.
    Index ahead;
};

/// Computes `count` outputs whose first window begins at pixel `first`. At an edge, `present` marks the pixels that are
/// not padding.
template <Index Kernel, Index Stride, bool Edge, Index Vectors, class Activation>
ZANT_NOINLINE void planar_tile(const PlanarRun& run, Index first, unsigned present, float* out, Index count,
                               Activation activation) {
    const Index filters = run.filters;
    for (Index filter = 0; filter < filters; filter += Vectors * lanes) {
        Floats sums[Vectors][tile_outputs];
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) {
            const Index at = filter + v * lanes;
            const Floats start = run.bias != nullptr ? load_up_to(run.bias + at, filters - at) : 0;
            ZANT_UNROLL
            for (Floats& sum : sums[v]) sum = start;
        }
        ZANT_NO_UNROLL
        for (const WindowRow* row = run.rows; row != run.rows_end; ++row) {
            Floats weights[Kernel][Vectors];
            ZANT_UNROLL
            for (Index i = 0; i < Kernel * Vectors; ++i) {
                weights[i / Vectors][i % Vectors] =
                    opaque(load(run.weights + row->tap + i / Vectors * filters + filter + i % Vectors * lanes));
            }
            const float* pixels = untracked(row->input + first);
            if constexpr (lanes > 1) prefetch(reinterpret_cast<std::uintptr_t>(pixels) + run.ahead);
            for_each_tap<Kernel, Stride, Edge>(
                pixels, present, [](const float* pixel) ZANT_LAMBDA_INLINE { return pixel + 1; },
                [](const float* pixel) ZANT_LAMBDA_INLINE { return Floats{load_one(pixel)}; },
                [&](Index i, Index k, Floats x) ZANT_LAMBDA_INLINE {
                    ZANT_UNROLL
                    for (Index v = 0; v < Vectors; ++v) sums[v][i] = fma(x, weights[k][v], sums[v][i]);
                });
        }
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) activate(sums[v], activation);
        const Index stride = run.out_stride;
        const Index left = filters - filter - (Vectors - 1) * lanes;
        float* to = out + filter;
        ZANT_UNROLL
        for (Index i = 0; i < tile_outputs; ++i, to = untracked(to + stride)) {
            if (Edge && i >= count) continue;
            if constexpr (Vectors > 1) store(to, sums[0][i]);
            store_up_to(to + (Vectors - 1) * lanes, sums[Vectors - 1][i], left);
        }
    }
}

/// The inputs are the image, the packed weights and an optional bias.
struct PlanarConvKernel {
    /// The rows of a window, over all channels: enough for 5x5 on four.
    static constexpr Index most_rows = 20;
    /// With more filters, the general register tile has enough multiplications for each load.
    static constexpr Index most_filters = 32;

    Convolution conv;

    /// Whether it takes the filters and attributes, with some image.
    static constexpr bool takes_filters(const Convolution& conv) {
        const Window& window = conv.window;
        const Axis& width = window.width;
        const bool is_known = (width.kernel == 3 && width.stride <= 2) || (width.kernel == 5 && width.stride == 1);
        return is_known && width.dilation == 1 && conv.groups == 1 && window.channels <= 4 &&
               window.channels * window.height.kernel <= most_rows && conv.outputs > 1 &&
               conv.outputs <= most_filters && window.depth.kernel == 1 && !window.is_spaced();
    }

    static constexpr bool suits(const Convolution& conv) {
        const Window& window = conv.window;
        return takes_filters(conv) && window.width.step == 1 && window.width.output >= 2 * tile_outputs &&
               window.depth.is_pointwise() && window.depth.input == 1;
    }

    [[nodiscard]] constexpr Index packed_floats() const {
        return conv.window.taps() * conv.window.channels * conv.outputs + packing_slack;
    }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(); }

    constexpr void pack(const float* weights, float* to) const {
        for (Index channel = 0; channel < conv.window.channels; ++channel) {
            for (Index tap = 0; tap < conv.window.taps(); ++tap) {
                const Index first = channel * conv.filters.input + conv.filters.tap(conv.window, tap);
                for (Index filter = 0; filter < conv.outputs; ++filter)
                    *to++ = weights[first + filter * conv.filters.output];
            }
        }
        clear_slack(to);
    }

    /// An item is a row of the output.
    [[nodiscard]] constexpr Index items() const { return conv.window.batch * conv.window.height.output; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Sink sink{call};
        const Axis& width = conv.window.width;
        WindowRow rows[most_rows];
        const Index ahead = conv.window.height.stride * conv.window.height.step * float_bytes;
        PlanarRun run{rows, rows, call.input(1), call.input(2), conv.outputs, 0, ahead};
        for (Index item = items.begin; item < items.end; ++item) {
            run.rows_end = find_rows(call.input(0), item, rows);
            for (Index x = 0; x < width.output; x += run_outputs) {
                const Block block{item * width.output + x, lesser(run_outputs, width.output - x), 0, conv.outputs};
                const Rect out = sink.open(block);
                run.out_stride = out.row_stride;
                compute_activated(out, block, activation, [&](const auto& in_registers) {
                    run_block(run, x, block.rows, out.data, in_registers);
                });
                sink.close(block);
            }
        }
    }

    /// Lists the input rows under a row of outputs, in every plane, and returns the end of the list.
    WindowRow* find_rows(const float* input, Index item, WindowRow* rows) const {
        const Window& window = conv.window;
        const Axis& height = window.height;
        const Index image = item < height.output ? 0 : item / height.output;
        const Index top = height.origin(item - image * height.output);
        const Range lines = height.taps_within(top, 0, height.input);
        for (Index channel = 0; channel < window.channels; ++channel) {
            for (Index line = lines.begin; line < lines.end; ++line) {
                *rows++ = {input + image * window.batch_step + channel * window.channel_step +
                               (top + line * height.dilation) * height.step,
                           (channel * height.kernel + line) * window.width.kernel * conv.outputs};
            }
        }
        return rows;
    }

    template <class Activation>
    ZANT_NOINLINE void run_block(const PlanarRun& run, Index x, Index count, float* out,
                                 const Activation& activation) const {
        if (conv.window.width.kernel == 5) {
            run_tiles<5, 1>(run, x, count, out, activation);
        } else if (conv.window.width.stride == 1) {
            run_tiles<3, 1>(run, x, count, out, activation);
        } else {
            run_tiles<3, 2>(run, x, count, out, activation);
        }
    }

    template <Index Kernel, Index Stride, class Activation>
    ZANT_INLINE void run_tiles(const PlanarRun& run, Index x, Index outputs, float* out,
                               const Activation& activation) const {
        const Axis& width = conv.window.width;
        for (Index done = 0; done < outputs; done += tile_outputs, out += tile_outputs * run.out_stride) {
            const Index count = lesser(tile_outputs, outputs - done);
            const Index first = width.origin(x + done);
            // Where the registers allow, each input serves two vectors of filters.
            constexpr Index widest = lanes == 16 ? 2 : 1;
            if (count < tile_outputs || first < 0 || first + (tile_outputs - 1) * Stride + Kernel > width.input) {
                const unsigned present = pixels_present(first, (count - 1) * Stride + Kernel, width.input);
                planar_tile<Kernel, Stride, true, 1>(run, first, present, out, count, activation);
            } else if (run.filters > lanes) {
                planar_tile<Kernel, Stride, false, widest>(run, first, 0, out, count, activation);
            } else {
                planar_tile<Kernel, Stride, false, 1>(run, first, 0, out, count, activation);
            }
        }
    }
};
ZANT_FIELDS(PlanarConvKernel, conv)

}  // namespace zant::inline ZANT_TARGET::detail
