// The steps of a stream as constants: what a `Model` of streams lowers to, and what `zant compile --stream` writes.
#pragma once

#include <cstddef>
#include <type_traits>

#include "../../fusion/chain.hpp"
#include "../../kernels/stream/each_frame.hpp"
#include "../../kernels/stream/recurrence.hpp"
#include "../../kernels/stream/wiring.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// `Tail` is a `Chain`, or for `EachFrame` a `FramePlan`.
template <class Kernel, class Tail = Chain<>>
struct FrameStep {
    Kernel kernel{};
    Tail tail{};
    FrameWiring wiring{};
};

/// The `StepList` that an `EachFrame` runs, and where its weights begin, in bytes.
template <class Steps, Index WeightsAt>
struct FramePlan {
    ZANT_INLINE static void run(const StreamCall& call, void* arena, const void* const* inputs, void* const* outputs) {
        Steps::run(arena, reinterpret_cast<const std::byte*>(call.weights) + WeightsAt, inputs, outputs);
    }
};

template <const auto& S>
ZANT_INLINE void run_frame_step(const StreamCall& call) {
    using Kernel = decltype(S.kernel);
    using Tail = decltype(S.tail);
    if constexpr (requires { S.wiring.run(S.kernel, call); }) {
        S.wiring.run(S.kernel, call);
    } else {
        with_indices<S.wiring.operand_count>([&]<std::size_t... I>() ZANT_LAMBDA_INLINE {
            if constexpr (std::is_same_v<Kernel, EachFrame>) {
                const Rect operands[]{{S.wiring.operands[I].in(call), S.wiring.operands[I].stride(), 1}..., {}};
                S.kernel.run(S.wiring.bind(call), operands, sizeof...(I),
                             [&](float* arena, const void* const* inputs, void* const* outputs) {
                                 Tail::run(call, arena, inputs, outputs);
                             });
            } else {
                const FrameTail<Tail, S.wiring.is_anchored,
                                FrameOperand{S.wiring.operands[I].stride(), S.wiring.operands[I].broadcasts}...>
                    tail{S.tail, {S.wiring.operands[I].in(call)...}};
                if constexpr (std::is_same_v<Kernel, RecurFrames>) {
                    run_recurrence<S.kernel>(S.wiring.bind(call), tail);
                } else {
                    run_sized<S.kernel>(S.wiring.bind(call), tail);
                }
            }
        });
    }
}

/// A stream from a file. Its arena and its state are aligned to 64 bytes.
template <const StreamLayout& Layout, const auto&... Steps>
struct FrameStepList {
    /// `tensors` has the inputs and then the outputs.
    static void run(void* arena, const void* weights, void* state, Index frames, float* const* tensors) {
        Layout.process(arena, weights, state, frames, tensors, [](const StreamCall& call) ZANT_LAMBDA_INLINE {
            // A list and not a fold, which Clang limits to 256 terms.
            [[maybe_unused]] const bool done[]{(run_frame_step<Steps>(call), true)...};
        });
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
