// The inner loop of a 3x3 depthwise convolution, on floats and on bytes. It computes two rows of outputs together, and
// keeps the nine weights in registers, so that it loads little else than each input once.
//
//     for each vector of channels:
//       for each column of inputs:               4 rows, or 5 with a stride of 2
//         add it to the windows that hold it     as their left, middle or right column
//         store the two outputs that it completes
#pragma once

#include <cstdint>
#include <type_traits>

#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether `convolve_row_pair` takes the filters and attributes.
constexpr bool has_row_pairs(const Window& window) {
    const auto suits = [&](const Axis& axis) {
        return axis.kernel == 3 && axis.dilation == 1 && axis.stride == window.width.stride && axis.pad <= 1 &&
               axis.span(axis.output) - axis.pad <= axis.input + 1;
    };
    return window.depth.kernel == 1 && !window.depth.is_padded() && window.width.stride <= 2 && suits(window.height) &&
           suits(window.width);
}

/// The most outputs in each row of a pair. A pass over one vector of channels uses only part of each cache line, and
/// with so few pixels the lines stay in L1 for the next pass. Both rows fit in one block.
inline constexpr Index row_pair_outputs = 28;

/// The operands of two rows of outputs, for a block of `lanes` to `block_columns` channels.
template <class T>
struct RowPair {
    /// The input at the centre of the first window, and the steps from there.
    const T* centre;
    Index row_step;
    Index pixel_step;
    /// Whether the outermost inputs on each side are padding.
    bool pads_top;
    bool pads_bottom;
    bool pads_left;
    bool pads_right;
    /// A pixel of padding, and what the sums start from. Each has an element for every channel.
    const T* padding;
    const float* start;
    /// [tap][channel]
    const float* weights;
    Index tap_step;
    float* out;
    Index out_row_step;
    Index out_pixel_step;
    /// In each row.
    Index outputs;
    Index channels;

    /// Finds the padding around `outputs` outputs from (`y`, `x`) on.
    ZANT_INLINE void find_padding(const Window& window, Index y, Index x) {
        pads_top = window.height.origin(y) < 0;
        pads_bottom = window.height.origin(y + 1) + 3 > window.height.input;
        pads_left = window.width.origin(x) < 0;
        pads_right = window.width.origin(x + outputs - 1) + 3 > window.width.input;
    }
};

/// Fetches the cache line for a later pass, since the hardware does not follow such short runs of long steps. A line of
/// bytes holds a whole block of channels.
template <class T>
ZANT_INLINE void prefetch_next_channels(const T* pixel) {
    constexpr std::uintptr_t line_bytes = 64;
    if constexpr (std::is_same_v<T, float>) prefetch_to_l1(reinterpret_cast<std::uintptr_t>(pixel) + line_bytes);
}

/// Walks along the rows for one vector of channels. `read` loads inputs as floats.
template <Index Stride, class T, class Read>
class RowPairWalk {
public:
    // NOLINTNEXTLINE(*-member-init): the loops fill the arrays.
    ZANT_INLINE RowPairWalk(const RowPair<T>& pair, Index channel, Read read)
        : padding_{pair.padding + channel},
          start_{pair.start + channel},
          inner_{pair.centre + channel - (pair.pads_left ? 0 : pair.pixel_step)},
          top_{pair.pads_top ? padding_ : inner_ - pair.row_step},
          bottom_{pair.pads_bottom ? padding_ : inner_ + (Stride + 1) * pair.row_step},
          row_step_{pair.row_step},
          inner_step_{pair.pixel_step},
          top_step_{pair.pads_top ? 0 : pair.pixel_step},
          bottom_step_{pair.pads_bottom ? 0 : pair.pixel_step},
          read_{read} {
        const float* weight = pair.weights + channel;
        ZANT_UNROLL
        for (Index tap = 0; tap < 9; ++tap, weight = untracked(weight + pair.tap_step))
            weights_[tap] = opaque(load(weight));
        ZANT_UNROLL
        for (Index i = 0; i < 6; ++i) sums_[i / 2][i % 2] = 0;
    }

    /// Adds a column of inputs to the windows that have it as their left, middle or right one, and moves on.
    template <bool Left, bool Middle, bool Right>
    ZANT_INLINE void add_column(bool is_padding = false) {
        // What was a window's left column is now its middle one.
        ZANT_UNROLL
        for (Index i = 5; i >= 2; --i) sums_[i / 2][i % 2] = sums_[i / 2 - 1][i % 2];
        ZANT_UNROLL
        for (Index row = 0; row < Stride + 3; ++row) {
            const T* const outer = row == 0 ? top_ : bottom_;
            const T* const input = row == 0 || row == Stride + 2 ? outer : inner_ + (row - 1) * row_step_;
            const Floats x = opaque(read_(is_padding ? padding_ : input));
            // The first rows were the last of the pair before.
            if (row >= 3 - Stride) prefetch_next_channels(input);
            if constexpr (Right) add_input<2>(row, x);
            if constexpr (Middle) add_input<1>(row, x);
            if constexpr (Left) add_input<0>(row, x);
        }
        if (is_padding) return;
        top_ = untracked(top_ + top_step_);
        inner_ = untracked(inner_ + inner_step_);
        bottom_ = untracked(bottom_ + bottom_step_);
    }

    /// The output of one of the two rows, after its right column.
    [[nodiscard]] ZANT_INLINE Floats result(Index row) const { return sums_[2][row]; }

private:
    template <Index Column>
    ZANT_INLINE void add_input(Index row, Floats x) {
        ZANT_UNROLL
        for (Index output = 0; output < 2; ++output) {
            const Index tap = (row - output * Stride) * 3 + Column;
            Floats& sum = sums_[Column][output];
            // The start is loaded each time, since no register is left for it.
            if (tap >= 0 && tap < 9) sum = fma(x, weights_[tap], tap == 0 ? load(untracked(start_)) : sum);
        }
    }

    Floats weights_[9];
    /// [column of the window][row of outputs]
    Floats sums_[3][2];
    const T* padding_;
    const float* start_;
    /// A row of padding stays on its one pixel, so the outer rows have pointers and steps of their own.
    const T* inner_;
    const T* top_;
    const T* bottom_;
    Index row_step_;
    Index inner_step_;
    Index top_step_;
    Index bottom_step_;
    Read read_;
};

template <Index Stride, class T, class Read, class Activation>
ZANT_NOINLINE void convolve_row_pair(const RowPair<T>& operands, Read read, Activation activation) {
    const RowPair<T> pair = operands;
    for (Index done = 0; done < pair.channels; done += lanes) {
        // The last vector overlaps the one before it, and needs no mask.
        const Index channel = lesser(done, pair.channels - lanes);
        RowPairWalk<Stride, T, Read> walk{pair, channel, read};
        float* out = pair.out + channel;
        const auto write = [&]() ZANT_LAMBDA_INLINE {
            store(out, activation(walk.result(0)));
            store(out + pair.out_row_step, activation(walk.result(1)));
            if constexpr (std::is_same_v<T, float>) {
                prefetch_next_channels(out);
                prefetch_next_channels(out + pair.out_row_step);
            }
            out = untracked(out + pair.out_pixel_step);
        };
        walk.template add_column<true, false, false>(pair.pads_left);
        walk.template add_column<Stride == 1, true, false>();
        ZANT_NO_UNROLL
        for (Index left = pair.outputs - 1; left > 0; --left) {
            walk.template add_column<true, Stride == 1, true>();
            write();
            if constexpr (Stride == 2) walk.template add_column<false, true, false>();
        }
        walk.template add_column<false, false, true>(pair.pads_right);
        write();
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
