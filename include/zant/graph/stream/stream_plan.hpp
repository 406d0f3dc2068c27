// The steps of a stream that comes from a file. The walker runs them, and `zant compile --stream` prints them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../../kernels/stream/any_steps.hpp"
#include "../plan.hpp"

namespace zant::inline ZANT_TARGET {

/// An input or an output of a stream.
struct StreamPort {
    std::string name;
    /// The floats of one frame: the elements of all axes but time, in the file's order.
    Index channels = 0;
    /// Its frames for each `frame_multiple` that a call is given. An input with 0 has no axis of time, as a knob has
    /// none, and each call takes one frame of it.
    Index frames = 0;
};

namespace detail::stream {

/// It points into itself, so it never moves.
struct PlannedFrameStep : AnyFrameStep {
    Tail tail;
    /// Of `EachFrame`.
    std::unique_ptr<Plan> frame_plan;
    Indices sources;
};

struct StreamPlan {
    StreamLayout layout;
    std::vector<std::unique_ptr<PlannedFrameStep>> steps;
    std::vector<float> weights;
    Index arena_bytes = 0;
    Index state_bytes = 0;
    /// By how many frames of the input the outputs are late.
    Index latency = 0;
    std::vector<StreamPort> inputs;
    std::vector<StreamPort> outputs;
    /// Only its sources are set.
    Plan names;
};

/// Runs an `EachFrame` step's plan. Its indices are constants, which were checked when it was made.
inline void run_frame_plan(const void* erased, void* arena, const void* const* inputs, void* const* outputs) {
    const Plan& plan = *static_cast<const Plan*>(erased);
    auto* const memory = static_cast<std::byte*>(arena);
    for (const auto& step : plan.steps) {
        void* tensors[max_step_tensors]{};
        for (std::size_t i = 0; i < step->tensors.size(); ++i) {
            const auto [space, index, offset] = step->tensors[i];
            const void* base = memory;
            if (space == Address::Space::constant) base = plan.constants[index].data();
            if (space == Address::Space::input) base = inputs[index];
            if (space == Address::Space::output) base = outputs[index];
            if (space != Address::Space::absent) tensors[i] = static_cast<std::byte*>(const_cast<void*>(base)) + offset;
        }
        BadIndex unused;
        step->launch.run(tensors, memory + plan.tensor_bytes, &unused);
    }
}

}  // namespace detail::stream

}  // namespace zant::inline ZANT_TARGET
