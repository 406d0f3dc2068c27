// Whatever works on each frame alone and has no kernel here runs as an ordinary plan, once for each frame.
#pragma once

#include <cstddef>

#include "../grid.hpp"
#include "moves.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The plan's inputs are one row of each operand, and its one output is the result's row.
struct EachFrame {
    Index channels = 1;
    /// Whether the plan has one more input: its last output, or at the signal's start the weights' first row.
    bool feeds_back = false;

    /// `body(scratch, inputs, outputs)` runs the plan.
    ZANT_INLINE void run(const FrameCall& call, const Rect* operands, Index count, auto body) const {
        const void* inputs[max_operands + 1];
        const float* last = call.state;
        for (Index frame = 0; frame < call.frames; ++frame) {
            for (Index i = 0; i < count; ++i) inputs[i] = operands[i].at(frame, 0);
            inputs[count] = frame == call.start ? call.weights : last;
            float* const row = call.y + frame * row_floats(channels);
            void* const outputs[]{row};
            body(call.scratch, inputs, outputs);
            last = row;
        }
        if (feeds_back) copy_frame(last, call.state, channels, 0);
    }
};
ZANT_FIELDS(EachFrame, channels, feeds_back)

}  // namespace zant::inline ZANT_TARGET::detail::stream
