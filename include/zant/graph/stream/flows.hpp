// Builds a stream's steps from *flows*: values as they pass by, frame after frame.
//
// A flow has a *delay*: at the time of its frame n, it holds frame n - delay of the whole signal's tensor.
//
//     a Pad of p frames in front       delay - p, and the frames before the start must read as the padding
//     a Slice from frame k on          delay + k
//     a window that spans w frames     delay + w - 1
//
// Operands meet at the largest of their delays, and a model is causal if its outputs end with none. A negative delay
// says that a flow has frames before the first input. If those are only zeros, a ring that starts as zeros supplies
// them. If a step has to compute them, the stream first runs a *lead-in* of that many frames.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "../builder.hpp"
#include "stream_plan.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The elements of a frame are dense, in the order of the tensor's other axes.
struct Flow {
    Index buffer = -1;
    /// Where in the buffer's rows it begins, and its floats there. Elements of another type take the floats that they
    /// fill.
    Index column = 0;
    Index channels = 0;
    /// Its frames in a unit. With 0 it does not change within a block.
    Index rate = 0;
    Index delay = 0;
    /// The node that made the delay positive.
    const Node* culprit = nullptr;
};

/// The frames that a kernel reads of a flow, and the flow that they give.
struct Taps {
    Flow source;
    FrameWindow window;
    Index dilation = 1;
    Index lag = 0;
    Flow result{};

    /// Makes the result so late.
    void wait_for(const Flow& latest) {
        lag += (latest.delay - result.delay) * window.stride;
        window.lags = lag > 0;
        result.delay = latest.delay;
        result.culprit = latest.culprit;
    }
};

class FlowBuilder {
public:
    using Kind = AnyFrameKernel::Kind;

    /// The node that steps are made for.
    const Node* node = nullptr;
    /// The lead-in that the steps so far need, in units. If that is more than they were given, they are made again.
    Index needed_lead_in = 0;

    /// Ordinary plans are made with `context`, for `target`.
    FlowBuilder(StreamPlan& plan, const PlanningContext& context, const Target& target)
        : plan_{&plan}, context_{&context}, target_{target} {}

    /// Room in the weights, of zeros. It lasts until the next call.
    ZANT_COLD float* add_weights(Index floats, Index& offset) {
        offset = std::ssize(plan_->weights);
        check_memory(offset + floats);
        plan_->weights.resize(offset + round_up(floats, widest_lanes));
        return plan_->weights.data() + offset;
    }

    ZANT_COLD Flow constant(std::span<const std::byte> frame) {
        const Index channels = ceil_div(std::ssize(frame), float_bytes);
        buffers_.push_back({.channels = channels, .is_constant = true});
        std::ranges::copy(
            frame, reinterpret_cast<std::byte*>(add_weights(channels + widest_lanes, buffers_.back().memory.offset)));
        return {std::ssize(buffers_) - 1, 0, channels};
    }

    ZANT_COLD Flow input(Index port, Index channels, Index rate) {
        Flow flow{-1, 0, channels, rate};
        PlannedFrameStep& step = add_step(Kind::copy, flow);
        step.kernel.copy = {channels, true};
        step.wiring.x = {port, channels, FrameRows::Space::port};
        return flow;
    }

    ZANT_COLD void output(Index port, const Flow& x) {
        PlannedFrameStep& step = begin_step(Kind::copy, x);
        step.kernel.copy = {x.channels};
        step.wiring.x = read(x);
        step.wiring.y = {port, x.channels, FrameRows::Space::port};
    }

    [[nodiscard]] Index block_floats(const Flow& x) const {
        return greater(x.rate * plan_->layout.block_units, 1) * round_up(x.channels, widest_lanes);
    }

    /// A step that computes `result` in a new buffer, which it sets.
    ZANT_COLD PlannedFrameStep& add_step(Kind kind, Flow& result, bool computes_padding = true) {
        if (computes_padding && result.delay < 0 && result.rate > 0)
            needed_lead_in = greater(needed_lead_in, ceil_div(-result.delay, result.rate));
        // A tail reads whole vectors, also from a flow that begins in the middle of a row.
        result.buffer = add_buffer(block_floats(result) + widest_lanes, result.channels, result.rate);
        result.column = 0;
        return continue_in(kind, result);
    }

    /// A further step on the buffer that `add_step` has just made.
    ZANT_COLD PlannedFrameStep& continue_in(Kind kind, const Flow& result) {
        PlannedFrameStep& step = begin_step(kind, result);
        step.wiring.y = read(result);
        step.wiring.y.channels = buffers_[result.buffer].channels;
        return step;
    }

    ZANT_COLD void add_state(PlannedFrameStep& step, Index floats) {
        step.wiring.state = std::exchange(state_floats_, state_floats_ + round_up(floats, widest_lanes));
    }

    /// Scratch for the latest step.
    ZANT_COLD void add_scratch(PlannedFrameStep& step, Index floats) {
        if (floats == 0) return;
        const Index buffer = add_buffer(floats, 0, 0);
        buffers_[buffer].memory.first = buffers_[buffer].memory.last = std::ssize(plan_->steps) - 1;
        places_.emplace_back(&step.wiring.scratch, buffer);
    }

    /// The latest step reads a flow through `rows`.
    ZANT_COLD FrameRows read(const Flow& x) {
        Memory& buffer = buffers_[x.buffer];
        buffer.memory.last = std::ssize(plan_->steps) - 1;
        const Index stride = buffer.rate == 0 ? 0 : buffer.channels;
        if (buffer.is_constant) return {buffer.memory.offset + x.column, 0, FrameRows::Space::weights};
        // Until `finish`, the buffer's number stands above the column.
        return {x.buffer * most_columns + x.column, stride};
    }

    /// `x` as all of a buffer's rows, with `rate` frames in a unit, or with `parts` frames for each of its own.
    ZANT_COLD Flow copied(const Flow& x, Index rate, Index delay, Index parts = 1) {
        Flow result{-1, 0, x.channels / parts, rate, delay, x.culprit};
        PlannedFrameStep& step = add_step(Kind::copy, result);
        step.kernel.copy = {result.channels, true, parts};
        step.wiring.x = read(x);
        return result;
    }

    ZANT_COLD Flow whole(const Flow& x) {
        return x.channels == buffers_[x.buffer].channels ? x : copied(x, x.rate, x.delay);
    }

    /// `x` with another delay, as a Slice or a window gives it.
    [[nodiscard]] Flow shifted(Flow x, Index delay) const {
        x.culprit = delay <= 0 ? nullptr : (x.delay > 0 ? x.culprit : node);
        x.delay = delay;
        return x;
    }

    /// `x` with `frames` of `value` in front. A negative number cuts frames off.
    ZANT_COLD Flow padded(Flow x, Index frames, float value) {
        const bool is_zero = std::bit_cast<std::uint32_t>(value) == 0;
        if (frames > 0 && !is_zero)
            needed_lead_in = greater(needed_lead_in, ceil_div(greater(frames - x.delay, 0), x.rate));
        if (frames > 0 && (start_of(x) > 0 || !is_zero)) {
            const Flow source = whole(x);
            PlannedFrameStep& step = add_step(Kind::pad, x, false);
            step.kernel.pad = {x.channels, value};
            step.wiring.x = read(source);
        }
        return shifted(x, x.delay - frames);
    }

    /// The windows of `axis` along the time of `x`, which `padding` pads.
    ZANT_COLD Taps taps(const Flow& x, const Axis& axis, float padding = 0) {
        Taps found{padded(whole(x), axis.pad, padding), {axis.kernel, x.channels, axis.stride}, axis.dilation};
        // The first output can be computed once its newest input is there, and has `stride` inputs' time.
        const Index newest = found.source.delay + axis.span(1) - 1;
        const Index delay = (newest - (newest < 0 ? axis.stride - 1 : 0)) / axis.stride;
        found.lag = delay * axis.stride + axis.stride - 1 - newest;
        found.window.lags = found.lag > 0;
        found.result = shifted(x, delay);
        found.result.rate = x.rate / axis.stride;
        return found;
    }

    /// A step whose kernel reads `taps`, and gives `channels` in `taps.result`.
    ZANT_COLD PlannedFrameStep& add_windowed(Kind kind, Taps& taps, Index channels) {
        const Flow& source = taps.source;
        const bool has_ring = taps.window.needs_ring();
        if (has_ring && buffers_[source.buffer].ring < 0) {
            buffers_[source.buffer].ring = std::ssize(rings_);
            PlannedFrameStep& append = begin_step(Kind::append, source);
            append.kernel.append = {source.channels};
            append.wiring.x = read(source);
            rings_.push_back({&append});
        }
        taps.result.channels = channels;
        PlannedFrameStep& step = add_step(kind, taps.result);
        step.wiring.x = read(source);
        step.wiring.dilation = taps.dilation;
        step.wiring.lag = taps.lag;
        if (!has_ring) return step;
        std::vector<PlannedFrameStep*>& users = rings_[buffers_[source.buffer].ring];
        users.push_back(&step);
        PlannedFrameStep& append = *users[0];
        const Index history = (taps.window.taps - 1) * taps.dilation + taps.lag;
        append.wiring.ring.length =
            greater(append.wiring.ring.length, history + source.rate * plan_->layout.block_units);
        append.kernel.append.stride = greater(append.kernel.append.stride, taps.window.stride);
        return step;
    }

    /// Each frame of the result has the taps of one window side by side.
    ZANT_COLD Flow gathered(Taps taps) {
        if (!taps.window.needs_ring()) return shifted(taps.source, taps.result.delay);
        add_windowed(Kind::gather, taps, taps.window.taps * taps.window.channels).kernel.gather = {taps.window};
        return taps.result;
    }

    /// `x`, as late as `latest`.
    ZANT_COLD Flow delayed(const Flow& x, const Flow& latest) {
        if (x.rate == 0 || x.delay == latest.delay) return x;
        Taps one = taps(x, {});
        one.wait_for(latest);
        return gathered(one);
    }

    /// Of flows that meet, the one that the others wait for.
    ZANT_COLD static Flow latest_of(std::span<const Flow> flows) {
        Flow latest;
        for (const Flow& flow : flows) {
            if (flow.rate > 0 && (latest.rate == 0 || flow.delay > latest.delay)) latest = flow;
        }
        return latest;
    }

    /// Writes an ordinary graph for one frame, from its inputs to its result.
    using Body = std::function<ValueId(Builder& builder, const ValueIds& inputs)>;

    /// Runs `body` on each frame of the operands, which are tensors of `types`. With an `initial` frame, it has one
    /// more input, which is its last result.
    ZANT_COLD Flow each_frame(std::vector<Flow> operands, const std::vector<TensorType>& types, const Body& body,
                              std::span<const std::byte> initial = {}) {
        if (std::ssize(operands) > max_operands) fail("it has more than ", max_operands, " operands");
        Graph graph;
        Builder builder{graph, *context_};
        for (const TensorType& type : types) graph.inputs.push_back(builder.value(type.type, type.shape));
        graph.input_rooms.resize(types.size());
        graph.outputs.push_back(body(builder, graph.inputs));
        graph.prune();
        auto plan = std::make_unique<Plan>();
        plan->target = target_;
        emit_graph(graph, *context_, *plan);

        Flow result = latest_of(operands);
        for (Flow& operand : operands) operand = delayed(operand, result);
        result.channels = ceil_div(checked_bytes(plan->outputs[0].type, plan->outputs[0].shape), float_bytes);
        PlannedFrameStep& step = add_step(Kind::each, result);
        step.kernel.each = {result.channels, !initial.empty()};
        for (const Flow& operand : operands) step.wiring.operands[step.wiring.operand_count++] = read(operand);
        add_scratch(step, plan->arena_bytes() / float_bytes);
        if (!initial.empty()) {
            std::ranges::copy(initial, reinterpret_cast<std::byte*>(add_weights(result.channels, step.wiring.weights)));
            add_state(step, result.channels);
        }
        step.plan = plan.get();
        step.run_plan = run_frame_plan;
        step.frame_plan = std::move(plan);
        return result;
    }

    /// How many frames of a flow are computed before the signal's first.
    [[nodiscard]] Index start_of(const Flow& x) const { return x.delay + plan_->layout.lead_in * x.rate; }

    /// Lays out the state and the arena, and gives the steps their offsets.
    ZANT_COLD void finish() {
        const Index counters = round_up(1 + std::ssize(rings_), widest_lanes);
        for (const std::vector<PlannedFrameStep*>& users : rings_) {
            const auto [channels, stride] = users[0]->kernel.append;
            const RingPlace place{counters + state_floats_, users[0]->wiring.ring.length, &users - rings_.data()};
            for (PlannedFrameStep* user : users) user->wiring.ring = place;
            check_memory(place.length);
            state_floats_ +=
                round_up((place.length + Ring::repeated(stride, most_together)) * Ring::width(channels, widest_lanes),
                         widest_lanes);
            check_memory(state_floats_);
        }
        plan_->state_bytes = (counters + state_floats_) * float_bytes;

        std::vector<Lifetime> lifetimes;
        lifetimes.reserve(buffers_.size());
        for (const Memory& buffer : buffers_) lifetimes.push_back(buffer.is_constant ? Lifetime{} : buffer.memory);
        plan_->arena_bytes = plan_arena(lifetimes, std::ssize(plan_->steps));
        check_memory(plan_->arena_bytes / float_bytes);
        const auto resolve = [&](FrameRows& rows) {
            if (rows.space == FrameRows::Space::arena)
                rows.offset = lifetimes[rows.offset / most_columns].offset / float_bytes + rows.offset % most_columns;
        };
        for (const auto& [offset, buffer] : places_) *offset = lifetimes[buffer].offset / float_bytes;
        for (const auto& step : plan_->steps) {
            FrameWiring& wiring = step->wiring;
            resolve(wiring.x);
            resolve(wiring.y);
            for (Index i = 0; i < wiring.operand_count; ++i) resolve(wiring.operands[i]);
            wiring.state += counters;
            if (wiring.rate > 0) plan_->layout.warm_up = greater(plan_->layout.warm_up, wiring.start / wiring.rate + 1);
        }
        plan_->layout.warm_up = greater(plan_->layout.warm_up, plan_->layout.lead_in + 1);
    }

private:
    static constexpr Index most_columns = Index{1} << 20;

    /// A buffer. That of a constant has its offset in the weights.
    struct Memory {
        Lifetime memory{};
        Index channels = 0;
        Index rate = 0;
        Index ring = -1;
        bool is_constant = false;
    };

    ZANT_COLD void check_memory(Index floats) const {
        if (floats > lesser(context_->options.limits.memory_bytes / float_bytes, INT32_MAX))
            fail("the stream needs more memory than Limits::memory_bytes, which is ",
                 context_->options.limits.memory_bytes);
    }

    ZANT_COLD Index add_buffer(Index floats, Index channels, Index rate) {
        if (channels < 0 || channels >= most_columns)
            fail("a frame has ", channels, " channels, which is too many for a stream");
        check_memory(floats);
        const Index next = std::ssize(plan_->steps);
        buffers_.push_back({{floats * float_bytes, next, next}, channels, rate});
        return std::ssize(buffers_) - 1;
    }

    ZANT_COLD PlannedFrameStep& begin_step(Kind kind, const Flow& flow) {
        PlannedFrameStep& step = *plan_->steps.emplace_back(std::make_unique<PlannedFrameStep>());
        step.kernel.kind = kind;
        step.wiring.rate = flow.rate;
        step.wiring.start = greater(start_of(flow), 0);
        if (node != nullptr) step.sources = node->sources;
        return step;
    }

    StreamPlan* plan_;
    const PlanningContext* context_;
    Target target_;
    std::vector<Memory> buffers_;
    /// For each ring, the step that appends to it, and then its readers.
    std::vector<std::vector<PlannedFrameStep*>> rings_;
    /// Offsets that become those of a buffer.
    std::vector<std::pair<Index*, Index>> places_;
    Index state_floats_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
