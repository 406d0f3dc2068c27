// What the functions that turn a graph's nodes into flows share.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "flows.hpp"
#include "timed_graph.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// Thrown where the signal's length is no multiple of a stride, so that the two translations do not show the rates.
struct UnevenLength {
    Index stride;
};

class Streamer : public FlowBuilder {
public:
    const TimedGraph& timed;
    const Graph& graph;

    ZANT_COLD Streamer(const TimedGraph& given, StreamPlan& plan, const PlanningContext& context, const Target& target)
        : FlowBuilder{plan, context, target},
          timed{given},
          graph{given.graph},
          flows_(graph.values.size()),
          unit_frames_{plan.layout.unit_frames} {}

    [[noreturn]] ZANT_COLD void decline(std::string_view reason) const { timed.decline(*node, reason); }

    [[nodiscard]] Index rate_of(ValueId id) const { return timed.growth(id) / (timed.length / unit_frames_); }
    [[nodiscard]] bool is_float(ValueId id) const { return graph[id].type == ElementType::float32; }
    [[nodiscard]] TensorType frame_type(ValueId id) const { return {graph[id].type, timed.frame_shape(id)}; }

    void set(ValueId id, const Flow& flow) { flows_[id] = flow; }

    ZANT_COLD Flow flow(ValueId id) {
        if (flows_[id].buffer < 0) {
            if (!graph[id].constant) decline("it reads a recurrent layer's final state, which a stream never reaches");
            flows_[id] = constant(first_frame(id, timed.frame_shape(id)).bytes());
            if (timed.time_axis(id) >= 0) flows_[id] = repeated(flows_[id], id);
        }
        return flows_[id];
    }

    /// A frame that does not change, as the flow of a value that has time. Its end is taken to be the signal's.
    ZANT_COLD Flow repeated(const Flow& still, ValueId id) {
        return copied(still, rate_of(id), timed.growth(id) - graph[id].shape[timed.time_axis(id)]);
    }

    /// The first frame of a constant, broadcast to `shape`.
    [[nodiscard]] ZANT_COLD Tensor first_frame(ValueId id, const Shape& shape) const {
        const Tensor& all = graph[id].constant;
        const Layout from = expanded({timed.frame_shape(id), dense(all.shape()).strides}, shape);
        const Tensor frame{all.type(), shape};
        const Index size = size_of(all.type());
        for (Index i = 0; i < frame.size(); ++i)
            std::memcpy(&frame.bytes()[i * size], &all.bytes()[offset_of(i, shape, from.strides, shape.size()) * size],
                        size);
        return frame;
    }

    /// The floats of a constant that has no time. Null for an absent input, and nothing for any other.
    [[nodiscard]] ZANT_COLD std::optional<const float*> known_floats(ValueId id) const {
        if (id == no_value) return nullptr;
        if (!graph[id].constant || !is_float(id) || timed.time_axis(id) >= 0) return std::nullopt;
        return graph[id].constant.values<const float>().data();
    }

    /// Whether the flow lies in the memory of one of the node's inputs.
    [[nodiscard]] ZANT_COLD bool is_view_of_input(const Flow& x) const {
        return std::ranges::any_of(node->inputs,
                                   [&](ValueId id) { return id != no_value && flows_[id].buffer == x.buffer; });
    }

    /// Checks that the result has one frame for every `stride` of the first input.
    ZANT_COLD void check_stride(Index stride) const {
        if (timed.growth(node->inputs[0]) % stride != 0) throw UnevenLength{stride};
        if (timed.growth(node->inputs[0]) != stride * timed.growth(node->output()))
            decline(TimedGraph::depends_on_length);
    }

    /// `x` with the axes of each frame, which has `shape`, in another order.
    ZANT_COLD Flow transposed_frames(const Flow& x, const TensorType& frame, const Dims& order) {
        if (is_row_major(transposed(dense(frame.shape), order))) return x;
        return each_frame({x}, {frame},
                          [&](Builder& builder, const ValueIds& in) { return transpose(builder, in[0], order); });
    }

    /// Runs `primitive` on each frame of the node's inputs. With `taps`, the first input is those windows instead.
    ZANT_COLD Flow on_each_frame(const std::shared_ptr<Primitive>& primitive, Index output = 0,
                                 const Taps* taps = nullptr) {
        const Node& own = *node;
        const auto is_weights = [&](ValueId id) { return graph[id].constant && timed.time_axis(id) < 0; };
        std::vector<Flow> operands;
        std::vector<TensorType> types;
        for (const ValueId id : own.inputs) {
            if (id == no_value || is_weights(id)) continue;
            const bool is_windowed = taps != nullptr && operands.empty();
            operands.push_back(is_windowed ? gathered(*taps) : flow(id));
            types.push_back(frame_type(id));
            if (!is_windowed) continue;
            // The taps lie one after the other, so time is their first axis.
            types[0].shape[timed.time_axis(id)] = taps->window.taps;
            types[0].shape = permuted(types[0].shape, time_first(id));
        }
        return each_frame(operands, types, [&](Builder& builder, const ValueIds& given) {
            ValueIds inputs;
            const ValueId* next = given.begin();
            for (const ValueId id : own.inputs)
                inputs.push_back(id == no_value ? id
                                                : (is_weights(id) ? builder.constant(graph[id].constant) : *next++));
            if (taps != nullptr) inputs[0] = transpose(builder, inputs[0], inverse(time_first(own.inputs[0])));
            SmallVector<TensorType, 1> results;
            for (const ValueId id : own.outputs) results.push_back(frame_type(id));
            return builder.add_node(primitive, inputs, results)[output];
        });
    }

private:
    [[nodiscard]] ZANT_COLD Dims time_first(ValueId id) const {
        Dims order{timed.time_axis(id)};
        for (Index axis = 0; axis < graph[id].shape.size(); ++axis) {
            if (axis != order[0]) order.push_back(axis);
        }
        return order;
    }

    std::vector<Flow> flows_;
    Index unit_frames_;
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
