// Finds the axis of time in every value of a model.
//
// The walker has no symbolic sizes. So the model is translated twice, for a signal and for one twice as long. An axis
// whose size differs is time, and how much it grows is the value's frame rate. All else must be the same in both.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "../program.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// Where an exporter pads a convolution on both sides and cuts off the end, the convolution computes only what is kept.
/// The operators after the Slice can then fuse with it.
ZANT_COLD inline void fold_cut_ends(Graph& graph) {
    graph.prune();
    for (Node& node : graph.nodes) {
        const auto* view = node.as<ViewNode>();
        auto* conv =
            view != nullptr && view->kind == ViewNode::Kind::slice ? graph.producer<ConvNode>(node.inputs[0]) : nullptr;
        if (conv == nullptr || !graph.is_private(node.inputs[0]) || conv->geometry.transposed) continue;
        const Shape& kept = graph[node.output()].shape;
        if (view->starts != Dims::filled(kept.size(), 0) || view->steps != Dims::filled(kept.size(), 1) ||
            part(kept, 0, 2) != part(graph[node.inputs[0]].shape, 0, 2))
            continue;
        for (Index i = 0; i + 2 < kept.size(); ++i) conv->geometry.spatial.axes[i].output = kept[2 + i];
        graph.absorb_follower(node.inputs[0], node);
    }
}

class TimedGraph {
public:
    Graph graph;
    /// Only its sources are set.
    Plan plan;
    /// The frames of the shorter signal.
    Index length;

    /// `shapes` has -1 for time, and is empty for an input that takes its default. The store's mutex is held.
    ZANT_COLD TimedGraph(Program& program, const std::vector<std::optional<Shape>>& shapes, Index frames)
        : length{frames} {
        for (const Index times : {1, 2}) {
            std::vector<InputFacts> inputs;
            for (const std::optional<Shape>& shape : shapes) {
                inputs.push_back({shape.has_value(), shape.value_or(Shape{}), {}});
                std::ranges::replace(inputs.back().shape, -1, times * frames);
            }
            Graph& own = times == 1 ? graph : longer_;
            Specialization translated = program.translate(inputs, own, fold_cut_ends);
            if (translated.cut != nullptr)
                fail(node_label(*translated.cut), ": a stream has no loops, and no sizes that depend on the data");
            if (times == 1) plan = std::move(translated.plan);
        }
    }

    /// Pairs the values and nodes of the two translations, and declines what depends on the signal's length.
    ZANT_COLD void match() {
        twins_.assign(graph.values.size(), no_value);
        twin_nodes_.assign(graph.nodes.size(), nullptr);
        for (std::size_t i = 0; i < graph.inputs.size(); ++i) pair(graph.inputs[i], longer_.inputs[i], nullptr);
        auto twin = longer_.nodes.begin();
        for (const Node& node : graph.nodes) {
            if (!node.is_alive()) continue;
            twin = std::find_if(twin, longer_.nodes.end(), [](const Node& other) { return other.is_alive(); });
            if (twin == longer_.nodes.end() || twin->primitive->type != node.primitive->type ||
                twin->inputs.size() != node.inputs.size())
                decline(node, depends_on_length);
            twin_nodes_[&node - graph.nodes.data()] = &*twin;
            for (std::size_t i = 0; i < node.inputs.size(); ++i) pair(node.inputs[i], twin->inputs[i], &node);
            for (std::size_t i = 0; i < node.outputs.size(); ++i) pair(node.outputs[i], twin->outputs[i], &node);
            ++twin;
        }
        for (std::size_t i = 0; i < graph.outputs.size(); ++i) pair(graph.outputs[i], longer_.outputs[i], nullptr);
    }

    /// -1 for a value that has none.
    [[nodiscard]] ZANT_COLD Index time_axis(ValueId id) const {
        for (Index axis = 0; axis < graph[id].shape.size(); ++axis) {
            if (graph[id].shape[axis] != longer_[twins_[id]].shape[axis]) return axis;
        }
        return -1;
    }

    /// The frames that a value has for `length` frames of the input.
    [[nodiscard]] ZANT_COLD Index growth(ValueId id) const {
        const Index axis = time_axis(id);
        return axis < 0 ? 0 : longer_[twins_[id]].shape[axis] - graph[id].shape[axis];
    }

    /// The fewest input frames for which every value has whole frames.
    [[nodiscard]] ZANT_COLD Index unit_frames() const {
        Index common = length;
        for (ValueId id = 0; id < std::ssize(twins_); ++id)
            common = twins_[id] == no_value ? common : std::gcd(common, growth(id));
        return length / common;
    }

    /// A value's shape for one frame.
    [[nodiscard]] ZANT_COLD Shape frame_shape(ValueId id) const {
        Shape shape = graph[id].shape;
        if (time_axis(id) >= 0) shape[time_axis(id)] = 1;
        return shape;
    }

    /// The node's primitive for the longer signal.
    template <class T>
    [[nodiscard]] const T& twin(const Node& node) const {
        return *twin_nodes_[&node - graph.nodes.data()]->as<T>();
    }

    static constexpr const char* depends_on_length = "it depends on the signal's length, which a stream does not know";

    /// Of the ONNX nodes that a primitive stands for, the one that a user would blame.
    [[nodiscard]] ZANT_COLD std::string label(const Node& node) const {
        for (const Index source : node.sources) {
            if (!is_one_of(plan.sources[source].op_type, {"Pad", "Transpose"})) return plan.label(source);
        }
        return node.sources.empty() ? "an output" : plan.label(node.sources.back());
    }

    [[noreturn]] ZANT_COLD void decline(const Node& node, std::string_view reason) const {
        fail(label(node), ": ", reason);
    }

private:
    ZANT_COLD void pair(ValueId id, ValueId twin, const Node* node) {
        const auto refuse = [&](const char* reason) {
            node != nullptr ? decline(*node, reason) : fail("an output: ", reason);
        };
        if ((id == no_value) != (twin == no_value)) refuse(depends_on_length);
        if (id == no_value || twins_[id] != no_value) return;
        twins_[id] = twin;
        const Value& shorter = graph[id];
        const Value& longer = longer_[twin];
        if (shorter.shape.size() != longer.shape.size() || !shorter.constant != !longer.constant)
            refuse(depends_on_length);
        Index axes = 0;
        for (Index axis = 0; axis < shorter.shape.size(); ++axis)
            axes += shorter.shape[axis] != longer.shape[axis] ? 1 : 0;
        if (axes > 1) refuse("it relates every frame to every other, as attention over time does");
        if (growth(id) < 0) refuse(depends_on_length);
        if (!shorter.constant) return;
        if (axes > 0 && !(repeats(shorter.constant, time_axis(id)) && repeats(longer.constant, time_axis(id))))
            refuse("it depends on the position in the signal");
        const bool is_shared = TensorAccess::memory(shorter.constant) == TensorAccess::memory(longer.constant);
        if (axes == 0 && !is_shared && !std::ranges::equal(shorter.constant.bytes(), longer.constant.bytes()))
            refuse(depends_on_length);
        if (axes > 0 && shorter.constant.size() > 0 &&
            !std::ranges::equal(shorter.constant.bytes().first(size_of(shorter.type)),
                                longer.constant.bytes().first(size_of(shorter.type))))
            refuse(depends_on_length);
    }

    /// Whether a constant is the same all along an axis.
    ZANT_COLD static bool repeats(const Tensor& constant, Index axis) {
        const Shape& shape = constant.shape();
        const Index frame = shape.product(axis + 1, shape.size()) * size_of(constant.type());
        const std::span<const std::byte> bytes = constant.bytes();
        for (Index i = 0; i < std::ssize(bytes); ++i) {
            if (i / frame % shape[axis] > 0 && bytes[i] != bytes[i - frame]) return false;
        }
        return true;
    }

    Graph longer_;
    ValueIds twins_;
    std::vector<const Node*> twin_nodes_;
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
