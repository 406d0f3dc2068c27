// Where the steps of a stream find their memory, and the loop that cuts a signal into blocks.
//
// Values may have different frame rates. A *unit* is the fewest input frames for which each of them has whole frames.
#pragma once

#include <cstdint>

#include "../../simd/denormals.hpp"
#include "../grid.hpp"
#include "moves.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The memory of one block.
struct StreamCall {
    Index units;
    /// The units that the stream has seen, counted only as far as a step can tell.
    Index elapsed;
    const float* weights;
    float* arena;
    float* state;
    Counter* ring_ends;
    /// The inputs and then the outputs, at the block's first frame. One that is null is left out.
    float* const* ports;
};

/// The rows of a value.
struct FrameRows {
    enum class Space : std::uint8_t { arena, weights, port };
    /// In floats, or the number of a port.
    Index offset = 0;
    /// Of the whole rows, which a value may be a part of. 0 says that one row serves for all frames.
    Index channels = 0;
    Space space = Space::arena;
    /// Of a tail's operand: whether its first channel serves for all.
    bool broadcasts = false;

    [[nodiscard]] ZANT_INLINE constexpr Index stride() const {
        return space == Space::port ? channels : row_floats(channels);
    }

    [[nodiscard]] ZANT_INLINE float* in(const StreamCall& call) const {
        if (space == Space::port) return call.ports[offset];
        return (space == Space::arena ? call.arena : const_cast<float*>(call.weights)) + offset;
    }
};
ZANT_FIELDS(FrameRows, offset, channels, space, broadcasts)

struct RingPlace {
    /// In the state, in floats.
    Index offset = 0;
    Index length = 0;
    /// Which of the rings it is.
    Index number = 0;
};
ZANT_FIELDS(RingPlace, offset, length, number)

/// All of a step but its kernel and its operators. Offsets are in floats.
struct FrameWiring {
    /// The result's frames for each unit. With 0, it has one for the whole block.
    Index rate = 1;
    FrameRows x;
    FrameRows y;
    Index weights = 0;
    Index state = 0;
    Index scratch = 0;
    /// These three are as in `FrameCall`.
    RingPlace ring;
    Index dilation = 1;
    Index lag = 0;
    /// How many frames it computes before the signal's first.
    Index start = 0;
    bool is_anchored = false;
    Index operand_count = 0;
    FrameRows operands[max_operands]{};

    [[nodiscard]] ZANT_INLINE Index frames(const StreamCall& call) const { return rate == 0 ? 1 : call.units * rate; }

    [[nodiscard]] ZANT_INLINE Ring past(const StreamCall& call) const {
        return ring.length > 0 ? Ring{call.state + ring.offset, ring.length, call.ring_ends[ring.number]} : Ring{};
    }

    [[nodiscard]] ZANT_INLINE FrameCall bind(const StreamCall& call) const {
        return {
            frames(call), x.in(call), y.in(call), call.weights + weights,     call.state + state, call.arena + scratch,
            past(call),   dilation,   lag,        start - call.elapsed * rate};
    }

    ZANT_INLINE void run(const CopyFrames& kernel, const StreamCall& call) const {
        const bool is_left_out = (x.space == FrameRows::Space::port && x.in(call) == nullptr) ||
                                 (y.space == FrameRows::Space::port && y.in(call) == nullptr);
        if (!is_left_out) kernel.run(x.in(call), x.stride(), y.in(call), y.stride(), frames(call));
    }

    ZANT_INLINE void run(const AppendFrames& kernel, const StreamCall& call) const {
        call.ring_ends[ring.number] = static_cast<std::int32_t>(kernel.run(x.in(call), past(call), frames(call)));
    }
};
ZANT_FIELDS(FrameWiring, rate, x, y, weights, state, scratch, ring, dilation, lag, start, is_anchored, operand_count,
            operands)

/// What cutting a signal into blocks needs to know of a stream that comes from a file.
struct StreamLayout {
    static constexpr Index most_ports = 16;

    Index unit_frames = 1;
    /// The most units of a block.
    Index block_units = 1;
    /// The units that run before the first input, for the layers that compute something of a signal's padding.
    Index lead_in = 0;
    /// After so many units, every step has passed the signal's start.
    Index warm_up = 0;
    Index ports = 0;
    /// For each input and then each output, its floats in a unit. One with 0 has the same row for all frames.
    Index port_floats[most_ports]{};

    /// The state is the count of elapsed units, the ends of the rings, and then floats. `frames` is whole units.
    ZANT_INLINE void process(void* arena, const void* weights, void* state, Index frames, float* const* tensors,
                             auto run_block) const {
        // A decaying state would reach denormal numbers in silence, and be many times slower on some processors.
        const ScopedFloatMode mode{float_mode() | flush_denormals_bits};
        auto* const counters = static_cast<Counter*>(state);
        float* own[most_ports];
        for (Index done = 0, units = frames / unit_frames; done < units;) {
            const Index elapsed = counters[0];
            const bool leads = elapsed < lead_in;
            const Index count = lesser(block_units, leads ? lead_in - elapsed : units - done);
            for (Index i = 0; i < ports; ++i)
                own[i] = leads && port_floats[i] > 0 ? nullptr : tensors[i] + done * port_floats[i];
            run_block(StreamCall{count, elapsed, static_cast<const float*>(weights), static_cast<float*>(arena),
                                 static_cast<float*>(state), counters + 1, own});
            counters[0] = static_cast<std::int32_t>(lesser(elapsed + count, warm_up));
            if (!leads) done += count;
        }
    }
};
ZANT_FIELDS(StreamLayout, unit_frames, block_units, lead_in, warm_up, ports, port_floats)

}  // namespace zant::inline ZANT_TARGET::detail::stream
