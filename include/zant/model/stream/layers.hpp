// The layers that only a model of streams has.
#pragma once

#include "../../core/config.hpp"

namespace zant::inline ZANT_TARGET {

/// In the place of `Input`: a signal of `Channels` values a frame, which is worked on `Frames` frames at a time at
/// most.
template <Index Frames, Index Channels>
struct Stream {};

/// y[t] = bias + the sum over k of weight[:, :, k] x[t - (kernel_size - 1 - k) dilation], with silence before the
/// start.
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
