// Runs the steps of a stream whose sizes and operators are known only at run time.
#pragma once

#include <cstdint>

#include "../epilogue.hpp"
#include "each_frame.hpp"
#include "recurrence.hpp"
#include "wiring.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The kernels of a stream. Only the one that `kind` names is set.
struct AnyFrameKernel {
    enum class Kind : std::uint8_t { copy, append, gather, pad, map, convolve, depthwise, recur, each };
    Kind kind = Kind::map;
    CopyFrames copy{};
    AppendFrames append{};
    GatherFrames gather{};
    PadFrames pad{};
    MapFrames map{};
    ConvolveFrames convolve{};
    DepthwiseFrames depthwise{};
    RecurFrames recur{};
    EachFrame each{};

    template <class Function>
    ZANT_INLINE void visit(Function function) const {
        switch (kind) {
            case Kind::copy: function(copy); break;
            case Kind::append: function(append); break;
            case Kind::gather: function(gather); break;
            case Kind::pad: function(pad); break;
            case Kind::map: function(map); break;
            case Kind::convolve: function(convolve); break;
            case Kind::depthwise: function(depthwise); break;
            case Kind::recur: function(recur); break;
            case Kind::each: function(each); break;
        }
    }
};

struct AnyFrameStep {
    AnyFrameKernel kernel;
    FrameWiring wiring;
    /// The tail, which runs over the whole block after the kernel. Its temporaries lie in the step's scratch.
    const Pass* passes = nullptr;
    Index pass_count = 0;
    /// Of `EachFrame`.
    const void* plan = nullptr;
    void (*run_plan)(const void* plan, void* arena, const void* const* inputs, void* const* outputs) = nullptr;
};

/// A template, so that only a unit that runs such steps compiles their kernels.
template <class = void>
struct FrameSteps {
    static void apply(const AnyFrameStep* steps, Index count, const StreamCall& call) {
        for (const AnyFrameStep* step = steps; step != steps + count; ++step) {
            step->kernel.visit([&](const auto& kernel) ZANT_LAMBDA_INLINE { run(kernel, *step, call); });
            if (step->pass_count > 0) run_tail(*step, call);
        }
    }

private:
    ZANT_INLINE static Rect rect_of(const FrameRows& rows, const StreamCall& call) {
        return {rows.in(call), rows.stride(), rows.broadcasts ? 0 : 1};
    }

    template <class Kernel>
    ZANT_INLINE static void run(const Kernel& kernel, const AnyFrameStep& step, const StreamCall& call) {
        const FrameWiring& wiring = step.wiring;
        if constexpr (requires { wiring.run(kernel, call); }) {
            wiring.run(Kernel{kernel}, call);
        } else if constexpr (std::is_same_v<Kernel, EachFrame>) {
            Rect operands[max_operands];
            for (Index i = 0; i < wiring.operand_count; ++i) operands[i] = rect_of(wiring.operands[i], call);
            kernel.run(wiring.bind(call), operands, wiring.operand_count,
                       [&](float* arena, const void* const* inputs, void* const* outputs) {
                           step.run_plan(step.plan, arena, inputs, outputs);
                       });
        } else {
            run_any_form(kernel, wiring.bind(call), NoTail{});
        }
    }

    static void run_tail(const AnyFrameStep& step, const StreamCall& call) {
        const FrameWiring& wiring = step.wiring;
        const Index frames = wiring.frames(call);
        const Index row = row_floats(greater(wiring.y.channels, 1));
        const Rect result{wiring.y.in(call), row, 1};
        const auto temporary = [&](Index i) { return Rect{call.arena + wiring.scratch + i * frames * row, row, 1}; };
        for (const Pass* pass = step.passes; pass != step.passes + step.pass_count; ++pass) {
            Rect inputs[1 + max_operands];
            bool is_one_row = true;
            for (Index i = 0; i < pass->input_count; ++i) {
                const Slot& slot = pass->inputs[i];
                switch (slot.kind) {
                    case Slot::Kind::anchor: inputs[i] = result; break;
                    case Slot::Kind::tensor: inputs[i] = rect_of(wiring.operands[slot.index - 1], call); break;
                    case Slot::Kind::temporary: inputs[i] = temporary(slot.index); break;
                    case Slot::Kind::literal: inputs[i] = input_rect(&slot.literal, 0, 0); break;
                }
                is_one_row = is_one_row && inputs[i].row_stride == row * inputs[i].column_stride;
            }
            const Rect output = pass + 1 == step.passes + step.pass_count ? result : temporary(pass->temporary);
            pass->apply(pass->operators, inputs, output, is_one_row ? 1 : frames, is_one_row ? frames * row : row);
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
