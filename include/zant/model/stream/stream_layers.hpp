// The layers that only a model of streams has.
#pragma once

#include "../../core/config.hpp"

namespace zant::inline ZANT_TARGET {

/// Takes the place of `Input` for a signal with `Channels` values in each frame. A block has at most `Frames` frames.
template <Index Frames, Index Channels>
struct Stream {};

/// y[t] = bias + the sum over k of weight[:, :, k] x[t - (kernel_size - 1 - k) dilation].
/// Before the start of the signal, x is 0.
struct CausalConv1D {
    static constexpr Index anchor_operands = 1;
    static constexpr bool needs_stream = true;

    Index channels = 0;
    Index kernel_size = 1;
    Index dilation = 1;
    /// 1, or the number of channels.
    Index group = 1;
    bool bias = true;
};

}  // namespace zant::inline ZANT_TARGET
