// What the kernels of a stream have in common. A *frame* is one instant of a signal, with a value for each channel, and
// a *block* is the frames of one run.
//
// A value lies in the arena as [frame][channel], with each row padded to whole vectors. Weights are packed alike for
// every instruction set, and a plan reserves the rows of the widest.
//
// A kernel is a literal struct of sizes with
//
//     Index form() const;                               which of its `forms` register tiles suits them
//     template <Index Form> void run(call, tail) const;
//
// `run` is always inlined. A `Model` and generated code call it on a constant, since with a block of one frame, tests
// of sizes would take longer than the arithmetic. The walker calls it on sizes that it has read from a file.
#pragma once

#include <cstdint>

#include "../../core/list.hpp"
#include "../rect.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The floats in one frame's row. The lanes past the last channel are computed too, but reach no result.
constexpr Index row_floats(Index channels) { return round_up(channels, lanes); }

/// The frames in a *group*, which are the rows of one register tile. More would not leave registers for their sums.
inline constexpr Index frames_together = registers >= 32 && lanes > 1 ? 4 : 3;

/// The most that those two are on any instruction set.
inline constexpr Index widest_lanes = 16;
inline constexpr Index most_together = 4;

/// A number in a stream's state, which may be an array of bytes.
using Counter [[gnu::may_alias]] = std::int32_t;

/// A ring buffer of a value's latest frames, which windows read. Its first rows are stored again after its last, so
/// that a group of frames is always contiguous:
///
///     [0][1][2] ... [length - 1][0][1]
struct Ring {
    float* rows = nullptr;
    Index length = 0;
    /// The row for the next frame.
    Index end = 0;

    /// The floats in a row. One channel is not padded, or a long mono delay would take a vector for each sample.
    static constexpr Index width(Index channels, Index vector = lanes) {
        return channels == 1 ? 1 : round_up(channels, vector);
    }

    /// The rows that are stored twice, for readers that take every `stride`-th frame.
    static constexpr Index repeated(Index stride, Index together = frames_together) { return (together - 1) * stride; }

    /// The row of the frame that lies `age` frames before the next one, with 0 < age <= length.
    [[nodiscard]] ZANT_INLINE Index row_at(Index age) const { return end - age + (end < age ? length : 0); }
};

/// The memory that a kernel works on in one block.
struct FrameCall {
    /// Of the result.
    Index frames;
    const float* x;
    float* y;
    const float* weights;
    float* state;
    float* scratch;
    /// The latest frames of `x`, including this block, for a kernel with a `FrameWindow`.
    Ring past;
    Index dilation;
    /// How many frames the newest tap lies before the newest that it could read.
    Index lag;
    /// The place in this block of the signal's first frame. It is negative once that has passed.
    Index start;
};

/// Finds the input frames of a kernel's taps. Each output frame stands for `stride` inputs. The last tap is the newest
/// of those, less the lag, and each earlier one lies `dilation` frames further back.
struct FrameWindow {
    Index taps = 1;
    Index channels = 1;
    Index stride = 1;
    bool lags = false;

    [[nodiscard]] constexpr bool is_current() const { return stride == 1 && !lags; }
    [[nodiscard]] constexpr bool needs_ring() const { return taps > 1 || !is_current(); }
    /// From the input of one output frame to that of the next, in floats.
    [[nodiscard]] constexpr Index step() const {
        return needs_ring() ? stride * Ring::width(channels) : row_floats(channels);
    }

    /// The last tap is read from the block itself if it can be, so that it need not wait for its copy in the ring.
    [[nodiscard]] ZANT_INLINE const float* rows_of(const FrameCall& call, Index frame, Index tap) const {
        if (!needs_ring() || (tap == taps - 1 && is_current() && step() == row_floats(channels)))
            return call.x + frame * step();
        const Index age =
            (call.frames - frame - 1) * stride + 1 + (lags ? call.lag : 0) + (taps - 1 - tap) * call.dilation;
        return call.past.rows + call.past.row_at(age) * Ring::width(channels);
    }
};
ZANT_FIELDS(FrameWindow, taps, channels, stride, lags)

/// A kernel with one register tile need not name it.
template <class Kernel>
constexpr Index form_of([[maybe_unused]] const Kernel& kernel) {
    if constexpr (requires { kernel.form(); }) return kernel.form();
    return 0;
}

/// Runs a kernel whose sizes are not constants.
template <class Kernel, class Tail>
ZANT_NOINLINE void run_any_form(const Kernel& given, const FrameCall& call, const Tail& tail) {
    // A copy, which the compiler need not load again after each store.
    const Kernel kernel = given;
    if constexpr (requires { Kernel::forms; }) {
        with_indices<Kernel::forms>([&]<std::size_t... I>() ZANT_LAMBDA_INLINE {
            ((kernel.form() == Index{I} ? kernel.template run<I>(call, tail) : void()), ...);
        });
    } else {
        kernel.template run<0>(call, tail);
    }
}

/// Runs a kernel whose sizes are constants. Layers of the same sizes share this code.
template <auto Kernel, class Tail>
ZANT_NOINLINE void run_sized(const FrameCall& call, const Tail& tail) {
    Kernel.template run<form_of(Kernel)>(call, tail);
}

/// How a tail reads one of its operands.
struct FrameOperand {
    /// 0 for an operand that is the same for every frame.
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
    ZANT_INLINE void in_place(float* y, Index frames, Index channels) const {
        // A local copy, since the compiler would load the members' pointers again after every store.
        const FrameTail tail = *this;
        for (Index frame = 0; frame < frames && Operators::size > 0; ++frame, y += row_floats(channels)) {
            for (Index column = 0; column < channels; column += lanes)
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

using NoTail = FrameTail<List<>, true>;

/// A stage without an anchor, or a tail after an anchor that takes none.
struct MapFrames {
    Index channels = 1;

    template <Index Form, class Tail>
    ZANT_INLINE void run(const FrameCall& call, const Tail& tail) const {
        tail.in_place(call.y, call.frames, channels);
    }
};
ZANT_FIELDS(MapFrames, channels)

}  // namespace zant::inline ZANT_TARGET::detail::stream
