// What the kernels of a stream have in common. A *frame* is one instant of a signal, with a value for each channel, and
// a *block* is the frames of one run. All sizes but the number of frames are compile-time constants, since with a block
// of one frame, set-up and tests of sizes would take longer than the arithmetic.
//
// A value lies in the arena as [frame][channel], with each row padded to whole vectors.
//
// A kernel is a literal struct with the members of `FrameKernel`, and `run(const FrameCall&, const Tail&)`.
#pragma once

#include "../../kernels/rect.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The floats in one frame's row. The lanes past the last channel are computed too, but reach no result.
constexpr Index row_floats(Index channels) { return round_up(channels, lanes); }

/// The frames in a *group*, which are the rows of one register tile. More would not leave registers for their sums.
inline constexpr Index frames_together = registers >= 32 && lanes > 1 ? 4 : 3;

/// A ring buffer of a value's latest frames, which convolutions read. Its first rows are stored again after its last,
/// so that a group of frames is always contiguous:
///
///     [0][1][2] ... [length - 1][0][1]
struct Ring {
    float* rows = nullptr;
    Index length = 0;
    /// The row for the next frame.
    Index end = 0;

    static constexpr Index repeated = frames_together - 1;

    /// The floats in a row. One channel is not padded, or a long mono delay would take a vector for each sample.
    static constexpr Index width(Index channels) { return channels == 1 ? 1 : row_floats(channels); }

    /// The row of the frame that lies `age` frames before the next one, with 0 < age <= length.
    [[nodiscard]] ZANT_INLINE Index row_at(Index age) const { return end - age + (end < age ? length : 0); }
};

/// The memory that a kernel works on in one block.
struct FrameCall {
    Index frames;
    const float* x;
    float* y;
    const float* weights;
    float* state;
    float* scratch;
    /// The latest frames of `x`, including this block. It is set only for a kernel with a `history()`.
    Ring past;
};

/// The defaults of a kernel's members.
struct FrameKernel {
    static constexpr Index weight_floats = 0;
    static constexpr Index state_floats = 0;
    static constexpr Index scratch_floats = 0;

    /// How many frames before the block it reads.
    static constexpr Index history() { return 0; }
    /// Packs the layer's parameters, which come in order and in ONNX's layout.
    static constexpr void pack(const float* const* /*arrays*/, float* /*to*/) {}
};

/// How a tail reads one of its operands.
struct FrameOperand {
    /// 0 for a learned operand, which is the same for every frame.
    Index row_stride = 0;
    /// Whether it has one channel, which is broadcast to all.
    bool broadcasts = false;
};

/// A stage's elementwise operators, which a kernel applies to each vector before it stores it. If the stage is
/// `Anchored`, their argument 0 is the anchor's result.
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

    /// Runs as a pass of its own over `y`, which holds the anchor's results if there is an anchor.
    template <Index Channels>
    ZANT_INLINE void in_place(float* y, Index frames) const {
        // A local copy, since the compiler would load the members' pointers again after every store.
        const FrameTail tail = *this;
        for (Index frame = 0; frame < frames && Operators::size > 0; ++frame, y += row_floats(Channels)) {
            for (Index column = 0; column < Channels; column += lanes)
                store(y + column, tail(Anchored ? load(y + column) : 0, frame, column));
        }
    }

private:
    template <FrameOperand Operand>
    ZANT_INLINE static Floats read(const float* rows, Index frame, Index column) {
        rows += frame * Operand.row_stride;
        return Operand.broadcasts ? load_one(rows) : load(rows + column);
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
        // Scalar, because masked loads and stores miss store-to-load forwarding, and wait for the cache.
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

/// Appends the frames of a block to the ring.
template <Index Channels>
ZANT_INLINE void append_to_ring(const float* x, Index frames, Ring& ring) {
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
