// Runs a model of whole signals on a signal that arrives in blocks. See docs/realtime.md.
#pragma once

#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "../session.hpp"
#include "plan_stream.hpp"

namespace zant::inline ZANT_TARGET {

/// One signal on its way through a model. A copy shares the weights, and continues exactly as the original would. One
/// thread at a time may use each.
class StreamSession {
public:
    /// Throws `Error`, which names the node, if the model is not causal.
    ZANT_COLD explicit StreamSession(const OnnxModel& model, const StreamOptions& options = {}) {
        auto shared = std::make_shared<Shared>(model);
        detail::Introspection::with_origin(model, [&] {
            detail::Program& program = detail::Introspection::program(model);
            shared->plan = detail::stream::plan_stream(program, program.target(), options);
        });
        const detail::stream::StreamPlan& plan = *shared->plan;
        for (const auto& step : plan.steps)
            shared->steps.push_back(static_cast<const detail::stream::AnyFrameStep&>(*step));
        shared->weights.reserve(std::ssize(plan.weights) * detail::float_bytes);
        std::ranges::copy(std::exchange(shared->plan->weights, {}), shared->weights.floats());
        shared->run = detail::loop_code<detail::stream::FrameSteps<>>;
        arena_.reserve(plan.arena_bytes);
        // Touched now, so that the first block meets no page fault.
        std::memset(arena_.data(), 0, plan.arena_bytes);
        state_.reserve(plan.state_bytes);
        shared_ = std::move(shared);
        reset();
    }

    /// In the file's order, without those that have a default.
    [[nodiscard]] const std::vector<StreamPort>& inputs() const { return shared_->plan->inputs; }
    [[nodiscard]] const std::vector<StreamPort>& outputs() const { return shared_->plan->outputs; }

    /// A call takes a multiple of this many frames. It is 1 unless the model has strides in time.
    [[nodiscard]] Index frame_multiple() const { return shared_->plan->layout.unit_frames; }
    /// By how many frames of the input the outputs are late.
    [[nodiscard]] Index latency() const { return shared_->plan->latency; }

    /// Goes back to the start of a signal.
    void reset() { std::memset(state_.data(), 0, state_.size()); }

    /// Takes the next `frames` of the signal. It allocates nothing and takes no lock, unless it throws for its
    /// arguments.
    void process(Index frames, std::span<const float* const> from, std::span<float* const> to) {
        const Shared& shared = *shared_;
        if (from.size() != inputs().size() || to.size() != outputs().size())
            detail::fail("the stream has ", inputs().size(), " inputs and ", outputs().size(), " outputs, but ",
                         from.size(), " and ", to.size(), " are given");
        if (frames < 0 || frames % frame_multiple() != 0)
            detail::fail("a call takes a multiple of ", frame_multiple(), " frames, not ", frames);
        float* tensors[detail::stream::StreamLayout::most_ports];
        for (std::size_t i = 0; i < from.size() + to.size(); ++i) {
            tensors[i] = i < from.size() ? const_cast<float*>(from[i]) : to[i - from.size()];
            if (tensors[i] == nullptr && frames > 0)
                detail::fail(i < from.size() ? "an input" : "an output", " is null");
        }
        shared.plan->layout.process(arena_.data(), shared.weights.data(), state_.data(), frames, tensors,
                                    [&](const detail::stream::StreamCall& call) {
                                        shared.run(shared.steps.data(), std::ssize(shared.steps), call);
                                    });
    }

    /// The same for a model with one input and one output.
    void process(Index frames, const float* input, float* output) { process(frames, {&input, 1}, {&output, 1}); }

private:
    struct Shared {
        explicit Shared(OnnxModel given) : model{std::move(given)} {}

        /// It owns the constants of the ordinary plans.
        OnnxModel model;
        std::unique_ptr<detail::stream::StreamPlan> plan;
        std::vector<detail::stream::AnyFrameStep> steps;
        detail::Buffer weights;
        decltype(&detail::stream::FrameSteps<>::apply) run = nullptr;
    };

    std::shared_ptr<const Shared> shared_;
    detail::Buffer arena_;
    detail::Buffer state_;
};

}  // namespace zant::inline ZANT_TARGET
