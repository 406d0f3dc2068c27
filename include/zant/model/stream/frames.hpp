// What the kernels of a stream work on. All their sizes but the number of frames are known to the compiler, since with
// a block of one frame, tests and set-up would take longer than the arithmetic.
//
// A kernel is a literal struct with the members of `FrameKernel`, and `run(const FrameCall&, const Tail&)`.
#pragma once

#include "../../kernels/rect.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A value has a row for each frame, of whole vectors. Lanes past the channels are computed, and reach no result.
constexpr Index row_floats(Index channels) { return round_up(channels, lanes); }

/// The most frames that a kernel multiplies at once.
inline constexpr Index frames_together = registers >= 32 && lanes > 1 ? 4 : 3;

/// A value's latest frames. The first rows are repeated after the last, so that a group of frames never wraps around.
struct Ring {
    float* rows = nullptr;
    Index length = 0;
    /// The row for the next frame.
    Index end = 0;

    static constexpr Index repeated = frames_together - 1;

    /// A long echo of a mono signal should not take a vector for each sample.
    static constexpr Index width(Index channels) { return channels == 1 ? 1 : row_floats(channels); }

    /// The row of the frame `age` before the next, with 0 < age <= length.
    [[nodiscard]] ZANT_INLINE Index row_at(Index age) const { return end - age + (end < age ? length : 0); }
};

struct FrameCall {
    Index frames;
    const float* x;
    float* y;
    const float* weights;
    float* state;
    float* scratch;
    /// Of `x`, with this block.
    Ring past;
};

/// What a kernel needs unless it says otherwise.
struct FrameKernel {
    static constexpr Index weight_floats = 0;
    static constexpr Index state_floats = 0;
    static constexpr Index scratch_floats = 0;

    /// How many frames before the block it reads.
    static constexpr Index history() { return 0; }
    /// Takes its parameters in order, in ONNX's layout.
    static constexpr void pack(const float* const* /*arrays*/, float* /*to*/) {}
};

/// How an elementwise operand is read.
struct FrameOperand {
    /// 0 for a learned one.
    Index row_stride = 0;
    /// Whether it has one channel, which serves all.
    bool spreads = false;
};

/// A stage's elementwise operators. If it is `Anchored`, their argument 0 is the anchor's result.
template <class Operators, bool Anchored, FrameOperand... Operands>
struct FrameTail {
    [[no_unique_address]] Operators operators;
    const float* operands[sizeof...(Operands) + 1];

    ZANT_INLINE Floats operator()(Floats anchor, Index frame, Index column) const {
        if constexpr (Operators::size == 0) {
            return anchor;
        } else {
            return with_indices<sizeof...(Operands)>([&]<std::size_t... I>() ZANT_LAMBDA_INLINE {
                const Floats inputs[]{anchor, read<Operands>(operands[I], frame, column)...};
                return operators(inputs + (Anchored ? 0 : 1));
            });
        }
    }

    /// Over rows that hold the anchor's results, if there is one.
    template <Index Channels>
    ZANT_INLINE void in_place(float* y, Index frames) const {
        const FrameTail tail = *this;  // Or every store would make the compiler read the pointers again.
        for (Index frame = 0; frame < frames && Operators::size > 0; ++frame, y += row_floats(Channels)) {
            for (Index column = 0; column < Channels; column += lanes)
                store(y + column, tail(Anchored ? load(y + column) : 0, frame, column));
        }
    }

private:
    template <FrameOperand Operand>
    ZANT_INLINE static Floats read(const float* rows, Index frame, Index column) {
        rows += frame * Operand.row_stride;
        return Operand.spreads ? load_one(rows) : load(rows + column);
    }
};

/// A stage without an anchor.
template <Index Channels>
struct MapFrames : FrameKernel {
    template <class Tail>
    ZANT_NOINLINE static void run(const FrameCall& call, const Tail& tail) {
        tail.template in_place<Channels>(call.y, call.frames);
    }
};

/// Copies `Channels` values of each frame, and then writes zeros up to `Filled`, a whole number of vectors or 0.
template <Index Channels, Index FromStride, Index ToStride, Index Filled>
ZANT_INLINE void copy_frames(const float* from, float* to, Index frames) {
    ZANT_NO_UNROLL
    for (; frames > 0; --frames, from += FromStride, to += ToStride) {
        // A masked load or store would wait for the memory that a plain one is handed at once.
        if constexpr (Channels == 1 && Filled == 0) {
            store_one(to, load_one(from));
        } else {
            for (Index i = 0; i < Channels; i += lanes) {
                const Floats values = Channels == 1 ? load_one(from) : load_up_to(from + i, Channels - i);
                store_up_to(to + i, values, greater(Filled, Channels) - i);
            }
            for (Index i = row_floats(Channels); i < Filled; i += lanes) store(to + i, 0);
        }
    }
}

/// Adds a block to the ring.
template <Index Channels>
ZANT_INLINE void remember(const float* x, Index frames, Ring& ring) {
    constexpr Index width = Ring::width(Channels);
    ZANT_NO_UNROLL
    for (; frames > 0; --frames, x += row_floats(Channels)) {
        float* const row = ring.rows + ring.end * width;
        copy_frames<width, 0, 0, 0>(x, row, 1);
        if (ring.end < Ring::repeated) [[unlikely]] {
            copy_frames<width, 0, 0, 0>(x, row + ring.length * width, 1);
        }
        if (++ring.end == ring.length) ring.end = 0;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::network
