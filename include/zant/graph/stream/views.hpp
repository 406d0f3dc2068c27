// Views, Concat and Pad in a stream. Along time they change a flow's delay or its rate, and most need no step.
#pragma once

#include <algorithm>
#include <vector>

#include "../operators/pad.hpp"
#include "streamer.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

inline constexpr const char* needs_floats = "a stream can only pad or regroup frames of float32";

/// A reshape may split a frame into several, or join several, if the axes before time stay as many elements.
ZANT_COLD inline Flow stream_reshape(Streamer& s, ValueId from, ValueId to) {
    const auto around = [&](ValueId id) {
        const Shape& shape = s.graph[id].shape;
        const Index axis = s.timed.time_axis(id);
        return std::pair{shape.product(0, axis), shape.product(axis + 1, shape.size())};
    };
    const auto [outer, inner] = around(from);
    const auto [new_outer, new_inner] = around(to);
    const Index factor = greater(inner, new_inner) / lesser(inner, new_inner);
    if (outer != new_outer || factor * lesser(inner, new_inner) != greater(inner, new_inner))
        s.decline("it mixes time with another axis");
    const Flow x = s.flow(from);
    if (factor == 1) return x;
    if (!s.is_float(from)) s.decline(needs_floats);
    if (new_inner > inner) {
        const Flow joined = s.gathered(s.taps(x, {.kernel = factor, .stride = factor}));
        return s.transposed_frames(joined, {ElementType::float32, {factor, outer, inner}}, {1, 0, 2});
    }
    const Flow parts = s.transposed_frames(x, {ElementType::float32, {outer, factor, new_inner}}, {1, 0, 2});
    return s.copied(parts, x.rate * factor, x.delay * factor, factor);
}

ZANT_COLD inline Flow stream_slice(Streamer& s, ViewNode view, ValueId from, ValueId to) {
    const Index axis = s.timed.time_axis(from);
    Flow x = s.flow(from);
    if (axis >= 0) {
        if (view.steps[axis] < 0) s.decline("it reverses time");
        if (view.starts != s.timed.twin<ViewNode>(*s.node).starts) s.decline(TimedGraph::depends_on_length);
        s.check_stride(view.steps[axis]);
        x = s.padded(x, -std::exchange(view.starts[axis], 0), 0);
        if (view.steps[axis] > 1) x = s.gathered(s.taps(x, {.stride = std::exchange(view.steps[axis], 1)}));
    }
    const TensorType frame = s.frame_type(from);
    Layout kept{s.timed.frame_shape(to), dense(frame.shape).strides};
    Index first = 0;
    for (Index i = 0; i < kept.rank(); ++i) {
        first += view.starts[i] * kept.strides[i];
        kept.strides[i] *= view.steps[i];
    }
    if (is_row_major(kept) && kept.shape == frame.shape) return x;
    if (!is_row_major(kept) || !s.is_float(from))
        return s.each_frame({x}, {frame}, [&](Builder& builder, const ValueIds& in) {
            return add_view(builder, in[0], view, kept.shape);
        });
    x.column += first;
    x.channels = kept.shape.product();
    return x;
}

ZANT_COLD inline Flow stream_view(Streamer& s, const ViewNode& view) {
    const ValueId from = s.node->inputs[0];
    const ValueId to = s.node->output();
    switch (view.kind) {
        case ViewNode::Kind::reshape: return s.timed.time_axis(from) < 0 ? s.flow(from) : stream_reshape(s, from, to);
        case ViewNode::Kind::slice: return stream_slice(s, view, from, to);
        case ViewNode::Kind::transpose: return s.transposed_frames(s.flow(from), s.frame_type(from), view.permutation);
        case ViewNode::Kind::expand: break;
    }
    const Shape shape = s.timed.frame_shape(to);
    Flow x = s.flow(from);
    if (shape.product() != s.timed.frame_shape(from).product())
        x = s.each_frame({x}, {s.frame_type(from)},
                         [&](Builder& builder, const ValueIds& in) { return expand(builder, in[0], shape); });
    return x.rate == 0 && s.timed.time_axis(to) >= 0 ? s.repeated(x, to) : x;
}

/// Along time, constants before the signal are its padding, and those after it are never reached.
ZANT_COLD inline Flow stream_concat_in_time(Streamer& s, const ConcatNode& concat) {
    const ValueIds& inputs = s.node->inputs;
    const auto is_timed = [&](ValueId id) { return s.timed.time_axis(id) >= 0; };
    if (std::ranges::count_if(inputs, is_timed) > 1) s.decline("it puts one signal after the end of another");
    const Index position = std::ranges::find_if(inputs, is_timed) - inputs.begin();
    Flow x = s.flow(inputs[position]);
    for (Index i = position - 1; i >= 0; --i) {
        const float* const values = s.known_floats(inputs[i]).value_or(nullptr);
        const Shape& shape = s.graph[inputs[i]].shape;
        if (values == nullptr ||
            !std::all_of(values, values + shape.product(), [&](float value) { return value == *values; }))
            s.decline("what it puts before the signal is not one constant number; a stream keeps its own history");
        x = s.padded(x, shape[concat.axis], *values);
    }
    return x;
}

ZANT_COLD inline Flow stream_concat(Streamer& s, const ConcatNode& concat) {
    const ValueId to = s.node->output();
    if (concat.axis == s.timed.time_axis(to)) return stream_concat_in_time(s, concat);
    const Shape shape = s.timed.frame_shape(to);
    if (shape.product(0, concat.axis) > 1 || !s.is_float(to)) return s.on_each_frame(s.node->primitive);
    std::vector<Flow> pieces;
    for (const ValueId id : s.node->inputs) pieces.push_back(s.flow(id));
    Flow result = FlowBuilder::latest_of(pieces);
    for (Flow& piece : pieces) piece = s.delayed(piece, result);
    result.channels = shape.product();
    Flow place = result;
    for (const Flow& piece : pieces) {
        const bool is_first = &piece == pieces.data();
        PlannedFrameStep& step =
            is_first ? s.add_step(Streamer::Kind::copy, result) : s.continue_in(Streamer::Kind::copy, place);
        step.kernel.copy = {piece.channels, is_first};
        step.wiring.x = s.read(piece);
        if (is_first) place = result;
        place.column += piece.channels;
    }
    return result;
}

ZANT_COLD inline Flow stream_pad(Streamer& s, PadNode pad) {
    const ValueId from = s.node->inputs[0];
    const ValueId to = s.node->output();
    const Index axis = s.timed.time_axis(from);
    if (axis < 0) return s.on_each_frame(s.node->primitive);
    if (pad.before != s.timed.twin<PadNode>(*s.node).before) s.decline(TimedGraph::depends_on_length);
    s.check_stride(1);
    const Index frames = std::exchange(pad.before[axis], 0);
    const Flow x = s.timed.frame_shape(from) == s.timed.frame_shape(to) ? s.flow(from)
                                                                        : s.on_each_frame(Builder::make_primitive(pad));
    if (frames == 0) return x;
    if (pad.mode != PadMode::constant)
        s.decline("it pads the start with the signal's own frames, and a stream can only pad with a constant");
    const std::optional<float> value = s.graph.scalar(s.node->inputs[1]);
    if (!value) s.decline(needs_floats);
    return s.padded(x, frames, *value);
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
