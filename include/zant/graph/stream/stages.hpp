// Turns each stage of a graph into the steps of a stream. The stages, their chains and the rules are those of any plan.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../emit_graph.hpp"
#include "../rewrites/tables.hpp"
#include "recurrent.hpp"
#include "views.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// Whether the node gives the right frame when it runs on one frame of each input, unchanged. Declines one that does
/// not for a reason that it can name.
ZANT_COLD inline bool keeps_frames_apart(const Streamer& s) {
    const Node& node = *s.node;
    const Index axis = s.timed.time_axis(node.inputs[0]);
    const Dims* lines = nullptr;
    if (const auto* softmax = node.as<SoftmaxNode>()) lines = &softmax->axes;
    if (const auto* norm = node.as<NormalizeNode>()) lines = &norm->axes;
    if (lines != nullptr && contains(*lines, axis))
        s.decline("it normalizes over time, so each frame depends on the whole signal");
    if (const auto* gather = node.as<GatherNode>())
        return !contains(gather->axes.chosen, axis) && s.graph[node.inputs[1]].constant &&
               s.timed.time_axis(node.inputs[1]) < 0;
    if (const auto* resize = node.as<InterpolateNode>()) return resize->axis != axis;
    return lines != nullptr || node.as<ReduceNode>() != nullptr || node.as<MatMulNode>() != nullptr ||
           node.as<ElementwiseNode>() != nullptr || node.as<TypedMapNode>() != nullptr ||
           node.as<DoubleMapNode>() != nullptr || node.as<LookupNode>() != nullptr ||
           node.as<AnchorNode<Float16ProductAnchor>>() != nullptr ||
           (node.as<IntegerNode>() != nullptr && !node.as<IntegerNode>()->geometry);
}

/// Gives the current node's result a flow, or returns the kernel that still takes a tail.
ZANT_COLD inline std::optional<Pending> stream_node(Streamer& s) {
    const Node& node = *s.node;
    const bool reads_time =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != no_value && s.timed.time_axis(id) >= 0; });
    if (reads_time && s.timed.time_axis(node.output()) < 0) {
        s.decline(node.as<ViewNode>() != nullptr || node.as<GatherNode>() != nullptr
                      ? "it takes frames at fixed places, and a stream has to give every frame"
                      : "it combines all frames, so it needs the end of the signal");
    }
    if (node.primitive->is_random) s.decline("a stream draws no random numbers; make them an input of the model");
    if (const auto* recurrent = node.as<RecurrentNode>()) {
        stream_recurrent(s, *recurrent);
        return std::nullopt;
    }
    if (const std::optional<FrameProduct> product = as_frame_product(s, node)) return stream_product(s, *product);
    Flow result;
    std::optional<Pending> pending;
    if (const auto* view = node.as<ViewNode>()) {
        result = stream_view(s, *view);
    } else if (const auto* concat = node.as<ConcatNode>()) {
        result = stream_concat(s, *concat);
    } else if (const auto* pad = node.as<PadNode>()) {
        result = stream_pad(s, *pad);
    } else if (const auto* conv = node.as<ConvNode>()) {
        pending = stream_conv(s, *conv, result);
    } else if (const auto* pool = node.as<PoolNode>()) {
        pending = stream_pool(s, *pool, result);
    } else if (node.outputs.size() == 1 && keeps_frames_apart(s)) {
        result = s.on_each_frame(node.primitive);
    } else {
        s.decline("zant cannot run it on a stream");
    }
    if (pending) return pending;
    // A size may also come from the signal's length alone, as that of a Range does.
    if (result.rate != s.rate_of(node.output())) s.decline(TimedGraph::depends_on_length);
    s.set(node.output(), result);
    return std::nullopt;
}

/// An operand of a tail, with the channels of the `result` or with one for all.
ZANT_COLD inline Flow tail_operand(Streamer& s, ValueId id, ValueId result) {
    const Shape shape = s.timed.frame_shape(result);
    const Index elements = s.timed.frame_shape(id).product();
    const bool fits = elements == 1 || elements == shape.product();
    if (s.graph[id].constant) return s.constant(s.first_frame(id, fits ? s.timed.frame_shape(id) : shape).bytes());
    if (fits) return s.flow(id);
    return s.each_frame({s.flow(id)}, {s.frame_type(id)},
                        [&](Builder& builder, const ValueIds& in) { return expand(builder, in[0], shape); });
}

/// An optional anchor, and the elementwise operators after it.
ZANT_COLD inline void stream_chain(Streamer& s, const Indices& members, const Catalog& catalog) {
    const Node& head = s.graph.nodes[members[0]];
    WiredStage stage = wire_stage(s.graph, members, s.timed.plan);
    const auto is_exact = [&](Index member) { return s.graph[s.graph.nodes[member].output()].must_be_exact; };
    if (std::ranges::none_of(members, is_exact)) stage.chain.rewrite(catalog);
    const bool is_anchored = head.as<ElementwiseNode>() == nullptr;
    const Bindings bindings = Tail{}.assign(stage.chain, false, catalog);

    std::optional<Pending> pending = is_anchored ? stream_node(s) : std::nullopt;
    if (!pending && members.size() == 1 && is_anchored) return;
    std::vector<Flow> flows;
    for (Index i = is_anchored ? 1 : 0; i < bindings.count; ++i)
        flows.push_back(tail_operand(s, stage.arguments[bindings.operands[i].index], stage.result));
    const Index operands = std::ssize(flows);
    if (is_anchored) flows.push_back(pending ? pending->taps.result : s.flow(head.output()));
    Flow result = FlowBuilder::latest_of(flows);
    if (result.rate == 0 && s.rate_of(stage.result) > 0) result = s.repeated(flows[0], stage.result);
    for (Index i = 0; i < operands; ++i) flows[i] = s.delayed(flows[i], result);

    PlannedFrameStep* step = nullptr;
    if (pending) {
        pending->taps.wait_for(result);
        step = &s.add_windowed(pending->kind, pending->taps, pending->channels);
        pending->complete(*step, pending->taps);
        result = pending->taps.result;
    } else if (is_anchored) {
        // The tail runs in place, so it needs a buffer of its own that has all of its frames.
        result = s.delayed(flows.back(), result);
        result = s.is_view_of_input(result) || result.delay < 0 ? s.copied(result, result.rate, result.delay)
                                                                : s.whole(result);
        step = &s.continue_in(Streamer::Kind::map, result);
    } else {
        result.channels = s.timed.frame_shape(stage.result).product();
        step = &s.add_step(Streamer::Kind::map, result);
    }
    step->kernel.map = {result.channels};
    step->tail.assign(stage.chain, false, catalog);
    step->passes = step->tail.passes.data();
    step->pass_count = std::ssize(step->tail.passes);
    step->wiring.is_anchored = is_anchored;
    for (Index i = 0; i < operands; ++i) {
        FrameRows& rows = step->wiring.operands[step->wiring.operand_count++] = s.read(flows[i]);
        rows.broadcasts = flows[i].channels < result.channels;
    }
    s.add_scratch(*step, step->tail.temporaries * s.block_floats(result));
    for (std::size_t i = 1; i < members.size(); ++i)
        step->sources.insert(step->sources.end(), s.graph.nodes[members[i]].sources.begin(),
                             s.graph.nodes[members[i]].sources.end());
    s.set(stage.result, result);
}

ZANT_COLD inline void stream_stage(Streamer& s, const Indices& members, const Catalog& catalog) {
    const Graph& graph = s.graph;
    s.node = &graph.nodes[members[0]];
    for (const Index member : members) {
        for (const ValueId id : graph.nodes[member].outputs) {
            if (graph[id].shape.product() == 0) s.decline("its result is empty");
        }
    }
    // A recurrence computes its own projection.
    const std::span<const Graph::Use> readers = graph.uses[s.node->output()];
    if (members.size() == 1 && readers.size() == 1 && readers[0].position == RecurrentKernel::projections &&
        joined_projection(s, graph.nodes[readers[0].node]))
        return;

    const auto is_on_floats = [&](Index member) {
        const Node& node = graph.nodes[member];
        return s.is_float(node.output()) && (node.as<ElementwiseNode>() == nullptr || s.is_float(node.inputs[0]));
    };
    if (std::ranges::all_of(members, is_on_floats)) {
        stream_chain(s, members, catalog);
        return;
    }
    // A tail of a stream holds only floats, so each node is a stage of its own.
    for (const Index member : members) {
        s.node = &graph.nodes[member];
        if (is_on_floats(member)) {
            stream_chain(s, {member}, catalog);
        } else {
            stream_node(s);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
