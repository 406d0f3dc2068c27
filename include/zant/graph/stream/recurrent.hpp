// LSTM, GRU and RNN nodes in a stream.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../operators/recurrent.hpp"
#include "anchors.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The product before a recurrence, if `RecurFrames` takes the two together: one sequence along time, forward, with the
/// usual activations and no peepholes.
ZANT_COLD inline std::optional<FrameProduct> joined_projection(const Streamer& s, const Node& node) {
    const auto* recurrent = node.as<RecurrentNode>();
    const ValueId projections = node.input(RecurrentKernel::projections);
    if (recurrent == nullptr || s.timed.time_axis(projections) != 0 || !s.graph.is_private(projections) ||
        s.graph[projections].producer < 0)
        return std::nullopt;
    const RecurrentKernel& kernel = recurrent->kernel;
    const RecurrentKernel usual = plan_recurrence(kernel.gates(), {1, 1}, {.hidden_size = 1});
    for (Index i = 0; i < 3; ++i) {
        if (kernel.activations[i].kind != usual.activations[i].kind) return std::nullopt;
    }
    const ValueId extras = node.input(RecurrentKernel::extras);
    if (kernel.sequences != 1 || kernel.directions != 1 || (kernel.gates() == 4 && extras != no_value) ||
        !s.known_floats(extras) || !s.known_floats(node.inputs[RecurrentKernel::packed_weights]))
        return std::nullopt;
    return as_frame_product(s, s.graph.node_of(projections));
}

/// The state that a recurrence along time starts from: the output, and then an LSTM's cell.
ZANT_COLD inline std::vector<float> initial_state(const Streamer& s, const RecurrentKernel& kernel) {
    if (kernel.directions > 1) s.decline("it runs in both directions, so it needs the end of the signal");
    if (kernel.reversed) s.decline("it runs backwards, so it needs the end of the signal");
    if (s.node->input(RecurrentKernel::lengths) != no_value) s.decline(TimedGraph::depends_on_length);
    const Index size = kernel.sequences * kernel.hidden;
    std::vector<float> state(kernel.gates() == 4 ? 2 * size : size);
    for (Index part = 0; part * size < std::ssize(state); ++part) {
        const std::optional<const float*> given = s.known_floats(s.node->input(RecurrentKernel::initial_state + part));
        if (!given)
            s.decline(
                "its initial state is no constant; a stream keeps the state itself, so export the model without it");
        if (*given != nullptr) std::copy_n(*given, size, state.begin() + part * size);
    }
    return state;
}

ZANT_COLD inline Flow stream_recurrence(Streamer& s, const RecurrentKernel& from, const FrameProduct& projection) {
    const std::vector<float> initial = initial_state(s, from);
    const Flow x = s.whole(s.flow(s.graph.node_of(s.node->inputs[RecurrentKernel::projections]).inputs[0]));
    Flow result = x;
    result.channels = from.hidden;
    PlannedFrameStep& step = s.add_step(Streamer::Kind::recur, result);
    const bool restarts = s.start_of(x) > 0 || std::ranges::any_of(initial, [](float value) { return value != 0; });
    const RecurFrames& kernel =
        step.kernel.recur = {from.cell, x.channels, from.hidden, from.activations[0].clip, from.cell_clip, restarts};
    step.wiring.x = s.read(x);
    s.add_state(step, kernel.state_floats());
    s.add_scratch(step, kernel.scratch_floats());
    const float* const late_bias = *s.known_floats(s.node->input(RecurrentKernel::extras));
    kernel.pack(
        s.add_weights(kernel.weight_floats(), step.wiring.weights), projection.weights,
        *s.known_floats(s.node->inputs[RecurrentKernel::packed_weights]),
        [&](Index row) { return projection.bias != nullptr ? projection.bias[row] : 0; },
        [&](Index unit) { return late_bias != nullptr ? late_bias[unit] : 0; },
        [&](Index part, Index unit) { return initial[part * from.hidden + unit]; });
    return result;
}

/// Any other recurrence along time runs the ordinary kernel for one step, on the state that it gave the frame before.
ZANT_COLD inline Flow recurrence_on_each_frame(Streamer& s, RecurrentNode one_step) {
    const Node& node = *s.node;
    const std::vector<float> initial = initial_state(s, one_step.kernel);
    one_step.kernel.steps = 1;
    const Shape state = s.graph[node.outputs[1]].shape;
    const Index parts = std::ssize(initial) / state.product();
    const ValueId projections = node.inputs[RecurrentKernel::projections];
    const auto body = [&](Builder& builder, const ValueIds& in) {
        ValueIds inputs{in[0], no_value, no_value, no_value, no_value, no_value};
        for (const Index position : {RecurrentKernel::packed_weights, RecurrentKernel::extras}) {
            if (!s.known_floats(node.input(position))) s.decline("its weights are no constants");
            if (node.input(position) != no_value)
                inputs[position] = builder.constant(s.graph[node.input(position)].constant);
        }
        SmallVector<TensorType, 1> results{s.frame_type(node.outputs[0])};
        for (Index part = 0; part < parts; ++part) {
            inputs[RecurrentKernel::initial_state + part] = narrow(builder, in[1], 0, part, 1);
            results.push_back({ElementType::float32, state});
        }
        const ValueIds outputs = builder.add_node(Builder::make_primitive(one_step), inputs, results);
        return concat(builder, {outputs.begin() + 1, outputs.end()}, 0);
    };
    Flow result = s.each_frame({s.flow(projections)},
                               {s.frame_type(projections), {ElementType::float32, {parts, state[1], state[2]}}}, body,
                               std::as_bytes(std::span{initial}));
    result.channels = state.product();
    return result;
}

/// Sets the flows of the node's results.
ZANT_COLD inline void stream_recurrent(Streamer& s, RecurrentNode recurrent) {
    const Node& node = *s.node;
    const Index axis = s.timed.time_axis(node.inputs[RecurrentKernel::projections]);
    if (axis == 0) {
        const std::optional<FrameProduct> projection = joined_projection(s, node);
        s.set(node.outputs[0], projection ? stream_recurrence(s, recurrent.kernel, *projection)
                                          : recurrence_on_each_frame(s, recurrent));
        return;
    }
    // It runs within each frame, as along the frequencies of a spectrum.
    if (axis == 1) recurrent.kernel.sequences = 1;
    for (Index i = 0; i < std::ssize(node.outputs); ++i) {
        const ValueId id = node.outputs[i];
        if (!s.graph.uses[id].empty() || s.graph.output_position[id] >= 0)
            s.set(id, s.on_each_frame(Builder::make_primitive(recurrent), i));
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
