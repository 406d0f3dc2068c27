// Causal convolutions of a stream. A fully connected layer is one with a single tap.
#pragma once

#include "sums.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// A convolution over all channels.
///
///     for each group of frames, and then for each frame that is left:
///       for each few vectors of output channels:     weights: [panel][bias, then each tap and input channel][16]
///         start a register tile from the bias
///         for each tap, and each input channel:
///           tile += the frames' values of that channel * one row of the weights
///         apply the tail in registers, store
struct ConvolveFrames {
    FrameWindow window;
    Index columns = 1;

    /// The widest tile whose sums, with all their accumulators, fit in the registers for a whole group of frames. Below
    /// 16 lanes it divides a panel.
    static constexpr Index most_vectors = lanes == widest_lanes ? 3 : (registers >= 32 && lanes == 4 ? 4 : 2);
    /// Each width of tile has a second form, with one accumulator, for few input channels.
    static constexpr Index forms = 2 * most_vectors;

    [[nodiscard]] constexpr Index form() const {
        const Index all = ceil_div(columns, lanes);
        const Index vectors = lanes == widest_lanes ? even_part(all, most_vectors) : lesser(all, most_vectors);
        return 2 * (vectors - 1) + (window.channels < 4 ? 1 : 0);
    }

    /// A narrow layer has one narrow panel.
    [[nodiscard]] constexpr Index width() const {
        return columns <= widest_lanes / 2 ? widest_lanes / 2 : widest_lanes;
    }
    [[nodiscard]] constexpr Index panel_floats() const { return (1 + window.taps * window.channels) * width(); }
    /// With room to read a whole vector from the last row.
    [[nodiscard]] constexpr Index weight_floats() const {
        return round_up(ceil_div(columns, width()) * panel_floats() + widest_lanes - width(), widest_lanes);
    }

    /// Packs the values of `bias(column)` and `weight(tap, channel, column)`, and pads them with zeros.
    constexpr void pack(float* to, auto bias, auto weight) const {
        float* const end = to + weight_floats();
        for (Index first = 0; first < columns; first += width()) {
            for (Index n = first; n < first + width(); ++n) *to++ = n < columns ? bias(n) : 0;
            for (Index k = 0; k < window.taps * window.channels; ++k) {
                for (Index n = first; n < first + width(); ++n)
                    *to++ = n < columns ? weight(k / window.channels, k % window.channels, n) : 0;
            }
        }
        while (to != end) *to++ = 0;
    }

    template <Index Form, class Tail>
    ZANT_INLINE void run(const FrameCall& given, const Tail& given_tail) const {
        // Copies, which the compiler need not load again after each store.
        const FrameCall call = given;
        const Tail tail = given_tail;
        Index first = 0;
        ZANT_NO_UNROLL
        for (; first + frames_together <= call.frames; first += frames_together)
            multiply<frames_together, Form>(call, tail, first);
        ZANT_NO_UNROLL
        for (; first < call.frames; ++first) multiply<1, Form>(call, tail, first);
    }

    template <Index Rows, Index Form, class Tail>
    ZANT_INLINE void multiply(const FrameCall& call, const Tail& tail, Index frame) const {
        constexpr Index vectors = Form / 2 + 1;
        // The chains of multiply-adds for one frame. A group of frames has as many for each, which limits the number.
        constexpr Index chains = Form % 2 == 1 ? 1 : 4;
        const Index row = row_floats(columns);
        const auto offset = [&](Index v)
                                ZANT_LAMBDA_INLINE { return v * (lanes == widest_lanes ? panel_floats() : lanes); };
        ZANT_NO_UNROLL
        for (Index next = 0; next < columns; next += vectors * lanes) {
            // Where a vector is a whole panel, the last tile moves back so as to read no further panel.
            const Index first = lanes == widest_lanes ? lesser(next, row - vectors * lanes) : next;
            const float* const packed = call.weights + first / widest_lanes * panel_floats() + first % widest_lanes;
            FrameSums<Rows, vectors, accumulators_for(vectors, chains)> sums{
                [&](Index v) ZANT_LAMBDA_INLINE { return load(packed + offset(v)); }};
            ZANT_NO_UNROLL
            for (Index tap = 0; tap < window.taps; ++tap) {
                sums.add(window.rows_of(call, frame, tap), window.step(), window.channels,
                         packed + (1 + tap * window.channels) * width(), width(), offset);
            }
            ZANT_UNROLL
            for (Index i = 0; i < Rows * vectors; ++i) {
                const Index column = first + i % vectors * lanes;
                if (row % (vectors * lanes) != 0 && column >= columns) continue;
                const Index own = frame + i / vectors;
                store(call.y + own * row + column, tail(sums.total(i / vectors, i % vectors), own, column));
            }
        }
    }
};
ZANT_FIELDS(ConvolveFrames, window, columns)

/// A depthwise convolution: each channel has a filter of its own.
///
///     for each frame:
///       for each vector of channels:           packed weights: [bias, then each tap][channel]
///         sum the taps, apply the tail, store
struct DepthwiseFrames {
    FrameWindow window;

    [[nodiscard]] constexpr Index width() const { return round_up(window.channels, widest_lanes); }
    [[nodiscard]] constexpr Index weight_floats() const { return (1 + window.taps) * width(); }

    /// As `ConvolveFrames::pack`, with one input channel.
    constexpr void pack(float* to, auto bias, auto weight) const {
        for (Index n = 0; n < width(); ++n) {
            to[n] = n < window.channels ? bias(n) : 0;
            for (Index tap = 0; tap < window.taps; ++tap)
                to[(1 + tap) * width() + n] = n < window.channels ? weight(tap, 0, n) : 0;
        }
    }

    template <Index Form, class Tail>
    ZANT_INLINE void run(const FrameCall& call, const Tail& tail) const {
        for (Index frame = 0; frame < call.frames; ++frame) {
            for (Index column = 0; column < window.channels; column += lanes) {
                const float* const weights = call.weights + column;
                Floats sum = load(weights);
                for (Index tap = 0; tap < window.taps; ++tap) {
                    const float* const x = window.rows_of(call, frame, tap) + column;
                    sum = fma(window.channels == 1 ? load_one(x) : load(x), load(weights + (1 + tap) * width()), sum);
                }
                store(call.y + frame * row_floats(window.channels) + column, tail(sum, frame, column));
            }
        }
    }
};
ZANT_FIELDS(DepthwiseFrames, window)

// These two pack weights in ONNX's layouts; `bias` may be null. They are not inlined, so that they are compiled once
// for all layers.

/// `weights` is [output][input of its group][tap].
template <class Kernel>
ZANT_NOINLINE constexpr void pack_filters(const Kernel& kernel, Index inputs, const float* weights, const float* bias,
                                          float* to) {
    kernel.pack(
        to, [&](Index n) { return bias != nullptr ? bias[n] : 0; },
        [&](Index tap, Index k, Index n) { return weights[(n * inputs + k) * kernel.window.taps + tap]; });
}

ZANT_NOINLINE constexpr void pack_product(const ConvolveFrames& kernel, float alpha, float beta, bool is_transposed,
                                          const float* weights, const float* bias, float* to) {
    kernel.pack(
        to, [&](Index n) { return bias != nullptr && beta != 0 ? beta * bias[n] : 0; },
        [&](Index /*tap*/, Index k, Index n) {
            return alpha * weights[is_transposed ? n * kernel.window.channels + k : k * kernel.columns + n];
        });
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
