// The kernels of a stream that only move frames.
#pragma once

#include "frames.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// Copies `channels` values of one frame, and then writes zeros up to `filled`, a whole number of vectors or 0.
ZANT_INLINE void copy_frame(const float* from, float* to, Index channels, Index filled) {
    // Scalar, because masked loads and stores miss store-to-load forwarding, and wait for the cache.
    if (channels == 1 && filled == 0) {
        store_one(to, load_one(from));
        return;
    }
    for (Index i = 0; i < channels; i += lanes)
        store_up_to(to + i, channels == 1 ? load_one(from) : load_up_to(from + i, channels - i),
                    greater(filled, channels) - i);
    for (Index i = row_floats(channels); i < filled; i += lanes) store(to + i, 0);
}

/// Copies some channels of each frame. With `parts`, one frame of the source has that many of the result side by side.
struct CopyFrames {
    Index channels = 1;
    /// Whether it clears the rest of the result's rows. Stale lanes might be denormal, and slow.
    bool fills = false;
    Index parts = 1;

    ZANT_INLINE void run(const float* from, Index from_stride, float* to, Index to_stride, Index frames) const {
        ZANT_NO_UNROLL
        for (; frames > 0; frames -= parts, from += from_stride) {
            for (Index part = 0; part < parts; ++part, to += to_stride)
                copy_frame(from + part * channels, to, channels, fills ? to_stride : 0);
        }
    }
};
ZANT_FIELDS(CopyFrames, channels, fills, parts)

/// Appends the frames of a block to their ring, whose readers have at most this `stride`.
struct AppendFrames {
    Index channels = 1;
    Index stride = 1;

    /// Returns the ring's new end.
    [[nodiscard]] ZANT_INLINE Index run(const float* x, Ring ring, Index frames) const {
        const Index width = Ring::width(channels);
        ZANT_NO_UNROLL
        for (; frames > 0; --frames, x += row_floats(channels)) {
            float* const row = ring.rows + ring.end * width;
            copy_frame(x, row, width, 0);
            if (ring.end < Ring::repeated(stride)) [[unlikely]] {
                copy_frame(x, row + ring.length * width, width, 0);
            }
            if (++ring.end == ring.length) ring.end = 0;
        }
        return ring.end;
    }
};
ZANT_FIELDS(AppendFrames, channels, stride)

/// Puts the taps of each window side by side. With one tap it is a delay, or takes every `stride`-th frame.
struct GatherFrames {
    FrameWindow window;

    template <Index Form, class Tail>
    ZANT_INLINE void run(const FrameCall& call, const Tail& /*tail*/) const {
        const Index row = row_floats(window.taps * window.channels);
        for (Index frame = 0; frame < call.frames; ++frame) {
            for (Index tap = 0; tap < window.taps; ++tap)
                copy_frame(window.rows_of(call, frame, tap), call.y + frame * row + tap * window.channels,
                           window.channels, 0);
        }
    }
};
ZANT_FIELDS(GatherFrames, window)

/// Copies a value, with `value` in the place of the frames before its start. That is what a window sees as padding.
struct PadFrames {
    Index channels = 1;
    float value = 0;

    template <Index Form, class Tail>
    ZANT_INLINE void run(const FrameCall& call, const Tail& /*tail*/) const {
        const Index row = row_floats(channels);
        Index i = 0;
        for (; i < clamped(call.start, 0, call.frames) * row; i += lanes) store(call.y + i, value);
        for (; i < call.frames * row; i += lanes) store(call.y + i, load(call.x + i));
    }
};
ZANT_FIELDS(PadFrames, channels, value)

}  // namespace zant::inline ZANT_TARGET::detail::stream
