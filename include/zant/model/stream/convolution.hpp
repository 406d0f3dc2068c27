// Causal convolutions of a stream. A fully connected layer is one with a single tap.
#pragma once

#include "sums.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// Finds the input frames of each tap. The last tap is the current frame, and each earlier one lies `dilation` frames
/// further back, in the ring.
template <Index Taps, Index Depth>
struct CausalWindow : FrameKernel {
    static constexpr Index stride = Taps == 1 ? row_floats(Depth) : Ring::width(Depth);

    Index dilation = 1;
    bool has_bias = true;

    [[nodiscard]] constexpr Index history() const { return (Taps - 1) * dilation; }

    /// The input of `tap` for the output `frame`. The last tap is read from the block itself if the ring's rows have
    /// the same stride, so that it need not wait for its copy in the ring.
    [[nodiscard]] ZANT_INLINE const float* rows_of(const FrameCall& call, Index frame, Index tap) const {
        if (tap == Taps - 1 && stride == row_floats(Depth)) return call.x + frame * stride;
        return call.past.rows + call.past.row_at(call.frames - frame + (Taps - 1 - tap) * dilation) * stride;
    }
};

/// A convolution over all channels. The weights are one `FrameMatrix`.
///
///     for each group of frames, and then for each frame that is left:
///       multiply its taps by the matrix (sums.hpp), apply the tail in registers, store
template <Index Taps, Index Depth, Index Columns>
struct ConvolveFrames : CausalWindow<Taps, Depth> {
    using Matrix = FrameMatrix<Taps, Depth, Columns>;
    static constexpr Index weight_floats = Matrix::floats;

    /// Whether the weights are Depth x Columns, as a MatMul's are.
    bool depth_first = false;
    float alpha = 1;
    float beta = 1;

    constexpr void pack(const float* const* arrays, float* to) const {
        Matrix::pack(
            to, [&](Index n) { return this->has_bias && beta != 0 ? beta * arrays[1][n] : 0; },
            [&](Index tap, Index k, Index n) {
                return alpha * arrays[0][depth_first ? k * Columns + n : (n * Depth + k) * Taps + tap];
            });
    }

    template <class Tail>
    ZANT_NOINLINE void run(const FrameCall& call, const Tail& tail) const {
        for_each_group(call.frames, [&]<Index Rows>(Index first) ZANT_LAMBDA_INLINE {
            float* const y = call.y + first * row_floats(Columns);
            Matrix::template multiply<Rows, CausalWindow<Taps, Depth>::stride>(
                call.weights, [&](Index tap) ZANT_LAMBDA_INLINE { return this->rows_of(call, first, tap); },
                [y, tail, first](Floats sum, Index row, Index column) ZANT_LAMBDA_INLINE {
                    store(y + row * row_floats(Columns) + column, tail(sum, first + row, column));
                });
        });
    }
};

/// A depthwise convolution: each channel has a filter of its own.
///
///     for each frame:
///       for each vector of channels:           packed weights: [bias, then each tap][channel]
///         sum the taps, apply the tail, store
template <Index Taps, Index Channels>
struct DepthwiseFrames : CausalWindow<Taps, Channels> {
    static constexpr Index width = row_floats(Channels);
    static constexpr Index weight_floats = (1 + Taps) * width;

    constexpr void pack(const float* const* arrays, float* to) const {
        for (Index n = 0; n < width; ++n) {
            to[n] = n < Channels && this->has_bias ? arrays[1][n] : 0;
            for (Index tap = 0; tap < Taps; ++tap)
                to[(1 + tap) * width + n] = n < Channels ? arrays[0][n * Taps + tap] : 0;
        }
    }

    template <class Tail>
    ZANT_NOINLINE void run(const FrameCall& call, const Tail& tail) const {
        for (Index frame = 0; frame < call.frames; ++frame) {
            for (Index column = 0; column < Channels; column += lanes) {
                const float* const weights = call.weights + column;
                Floats sum = load(weights);
                for (Index tap = 0; tap < Taps; ++tap)
                    sum = fma(load(this->rows_of(call, frame, tap) + column), load(weights + (1 + tap) * width), sum);
                store(call.y + frame * width + column, tail(sum, frame, column));
            }
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
