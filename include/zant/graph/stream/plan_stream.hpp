// Turns a model of whole signals into a stream. flows.hpp explains how.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stages.hpp"

namespace zant::inline ZANT_TARGET {

struct StreamOptions {
    /// The name of the size that is time. It is needed only if the inputs have several open sizes.
    std::string time{};
    /// Lets a model look a bounded way ahead. Its outputs are then that much late.
    bool latency = false;
};

namespace detail::stream {

using InputShapes = std::vector<std::optional<Shape>>;

/// The inputs' shapes with -1 for time alone. `given` may fix some of their sizes; another open first axis is a batch
/// of 1.
ZANT_COLD inline InputShapes shapes_in_time(const std::vector<Port>& ports, InputShapes given,
                                            const std::string& time) {
    if (given.size() > ports.size()) fail("the model has ", ports.size(), " inputs, but ", given.size(), " are given");
    given.resize(ports.size());
    const auto name_of_size = [&](std::size_t input, Index axis) {
        return axis < std::ssize(ports[input].symbols) ? ports[input].symbols[axis] : "";
    };
    std::set<std::string> open;
    std::string names;
    for (std::size_t i = 0; i < ports.size(); ++i) {
        const Port& port = ports[i];
        if (port.is_state) fail("the model keeps variables between calls, so it is a stream already");
        if (!given[i] && port.has_default) continue;
        if (!given[i] && !port.shape)
            fail("input ", in_quotes(port.name), " is of any shape, so it has no axis of time");
        if (port.type != ElementType::float32)
            fail("input ", in_quotes(port.name), " is ", port.type, ", but a stream takes float32");
        if (!given[i]) given[i] = port.shape;
        for (Index axis = 0, unnamed = 0; axis < given[i]->size(); ++axis) {
            const std::string name = name_of_size(i, axis);
            if ((*given[i])[axis] < 0 && open.insert(name.empty() ? std::string(unnamed++, '\0') : name).second)
                names += text(names.empty() ? "" : ", ", name.empty() ? "one without a name" : in_quotes(name));
        }
    }
    if (open.empty()) fail("the inputs have no open size that could be time; export the model with a dynamic length");
    if (time.empty() && open.size() > 1) fail("the inputs have several open sizes (", names, "); say which is time");
    if (!time.empty() && !open.contains(time))
        fail("no open size is named ", in_quotes(time), "; the inputs have ", names);
    for (std::size_t i = 0; i < ports.size(); ++i) {
        for (Index axis = 0; given[i] && !time.empty() && axis < given[i]->size(); ++axis) {
            if ((*given[i])[axis] >= 0 || name_of_size(i, axis) == time) continue;
            if (axis > 0)
                fail("input ", in_quotes(ports[i].name), " is ", declared_shape(ports[i]), ", and its axis ", axis,
                     " needs a size");
            (*given[i])[axis] = 1;
        }
        if (given[i] && std::ranges::count(*given[i], -1) > 1)
            fail("input ", in_quotes(ports[i].name), " has time along two axes");
    }
    return given;
}

/// Delays all outputs by the same time, and copies them out.
ZANT_COLD inline void add_outputs(Streamer& s, StreamPlan& plan, const std::vector<Port>& ports, bool allows_latency) {
    const Index unit = plan.layout.unit_frames;
    s.node = nullptr;
    std::vector<Flow> flows;
    // The latency must be whole frames of every output.
    Index step = 1;
    for (const ValueId id : s.graph.outputs) {
        const std::string name = in_quotes(ports[flows.size()].name);
        if (s.timed.time_axis(id) < 0)
            fail("output ", name,
                 " has no axis of time; a stream keeps a model's state itself, so export the model without it");
        if (!s.is_float(id)) fail("output ", name, " is ", s.graph[id].type, ", but a stream gives float32");
        const Flow& flow = flows.emplace_back(s.flow(id));
        const Index ahead = flow.delay > 0 ? ceil_div(flow.delay * unit, flow.rate) : 0;
        if (ahead > 0 && !allows_latency) {
            fail(flow.culprit != nullptr ? s.timed.label(*flow.culprit) + ": it looks ahead, so " : "", "output ", name,
                 " needs the next ", ahead, ahead == 1 ? " frame" : " frames",
                 " of the input; allow a latency (--latency) to wait for them");
        }
        plan.latency = greater(plan.latency, ahead);
        step = std::lcm(step, unit / std::gcd(unit, flow.rate));
    }
    plan.latency = round_up(plan.latency, step);
    for (const Flow& flow : flows) {
        Flow late = flow;
        late.delay = plan.latency * flow.rate / unit;
        // The frames before the first are silence.
        s.output(plan.layout.ports, s.padded(s.delayed(flow, late), late.delay, 0));
        plan.layout.port_floats[plan.layout.ports++] = flow.rate * flow.channels;
        plan.outputs.push_back({ports[plan.outputs.size()].name, flow.channels, flow.rate});
    }
}

ZANT_COLD inline std::unique_ptr<StreamPlan> plan_timed(Program& program, TimedGraph& timed, const Target& target,
                                                        bool allows_latency) {
    // Small enough for a block's values to stay in L1, and a multiple of every group of frames.
    constexpr Index block_frames = 72;
    const Graph& graph = timed.graph;
    const std::vector<Indices> stages = StageFinder::find(graph, program.options().fuse);
    const Index unit = timed.unit_frames();
    const Index ports =
        std::ssize(graph.inputs) - std::ranges::count(graph.inputs, no_value) + std::ssize(graph.outputs);
    if (ports > StreamLayout::most_ports)
        fail("a stream has at most ", StreamLayout::most_ports, " inputs and outputs");
    for (Index lead_in = 0;;) {
        auto plan = std::make_unique<StreamPlan>();
        plan->layout = {.unit_frames = unit, .block_units = greater(block_frames / unit, 1), .lead_in = lead_in};
        Streamer s{timed, *plan, program.context(), target};
        for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
            const ValueId id = graph.inputs[i];
            if (id == no_value) continue;
            const StreamPort port{program.source().inputs[i].name, timed.frame_shape(id).product(), s.rate_of(id)};
            if (port.channels == 0) fail("input ", in_quotes(port.name), " is empty");
            s.set(id, s.input(plan->layout.ports, port.channels, port.frames));
            plan->layout.port_floats[plan->layout.ports++] = port.frames * port.channels;
            plan->inputs.push_back(port);
        }
        for (const Indices& members : stages) {
            if (!members.empty()) stream_stage(s, members, program.catalog());
        }
        add_outputs(s, *plan, program.source().outputs, allows_latency);
        if (s.needed_lead_in > lead_in) {
            lead_in = s.needed_lead_in;
            continue;
        }
        s.finish();
        plan->names = std::move(timed.plan);
        return plan;
    }
}

/// Ordinary plans within the stream are made for `target`.
ZANT_COLD inline std::unique_ptr<StreamPlan> plan_stream(Program& program, const Target& target,
                                                         const StreamOptions& options, const InputShapes& given = {}) {
    if (program.options().precision != LoadOptions::Precision::float32)
        fail("a stream computes in float32, and has no other precision");
    const InputShapes shapes = shapes_in_time(program.source().inputs, given, options.time);
    const std::lock_guard lock{program.store()->mutex()};
    // A length must be longer than the model's reach, a multiple of its hops, and short enough for its tensors to pass
    // the limits. These have the factors of the usual sample rates.
    std::string first_error;
    for (Index length : {138'240, 7'680, 2'822'400, 960}) {
        constexpr Index longest = Index{1} << 24;
        while (length <= longest) {
            std::optional<TimedGraph> timed;
            try {
                timed.emplace(program, shapes, length);
            } catch (const Error& error) {
                if (first_error.empty()) first_error = error.what();
                break;
            }
            timed->match();
            try {
                return plan_timed(program, *timed, target, options.latency);
            } catch (const UnevenLength& uneven) {
                length *= uneven.stride;
            }
        }
    }
    fail(first_error.empty() ? "the model's strides along time are too large for a stream" : first_error);
}

}  // namespace detail::stream

}  // namespace zant::inline ZANT_TARGET
