// Float operators on dequantized tensors, as the QDQ form writes them: where they can, they read the integers instead.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Gives each reader a DequantizeLinear of its own, which then joins that reader's step. The first goes unread.
ZANT_COLD inline ValueId dequantized_anew(Builder& builder, ValueId id) {
    Graph& graph = builder.graph();
    const auto* op = graph.producer<ElementwiseNode>(id);
    if (op == nullptr || !op->is<DequantizeLinear>() || !graph[id].origin) return id;
    const Node first = graph.node_of(id);
    const ValueId fresh =
        builder.add_node(first.primitive, first.inputs, {{ElementType::float32, builder.shape(id)}})[0];
    graph.values[fresh].origin = graph[id].origin;
    graph.values[fresh].precision = graph[id].precision;
    if (graph[fresh].producer >= 0) graph.node_of(fresh).sources = first.sources;
    return fresh;
}

/// A Relu or a Concat of bytes with one scale and zero point stays on their grid, though no QuantizeLinear says so.
ZANT_COLD inline void infer_origin(Builder& builder, ValueId id) {
    Graph& graph = builder.graph();
    const auto* op = graph.producer<ElementwiseNode>(id);
    const auto* joint = graph.producer<ConcatNode>(id);
    if (graph[id].origin || (joint == nullptr && (op == nullptr || !op->is<Relu>()))) return;
    const Node node = graph.node_of(id);
    const std::shared_ptr<const Quantized> first = graph[node.inputs[0]].origin;
    std::vector<ValueId> pieces;
    for (const ValueId input : node.inputs) {
        const Quantized* piece = graph[input].origin.get();
        if (piece == nullptr || !is_byte(piece->parameters.type) ||
            !are_equal(graph, piece->parameters, first->parameters))
            return;
        pieces.push_back(piece->integers);
    }
    const ValueId integers =
        joint != nullptr ? concat(builder, pieces, joint->axis) : quantize_whole(builder, id, first->parameters);
    if (graph[integers].producer >= 0) graph.node_of(integers).sources = node.sources;
    for (const ValueId input : node.inputs) credit(graph, integers, graph[input].origin->sources);
    graph.values[id].origin = std::make_shared<Quantized>(Quantized{integers, first->parameters, {}});
}

/// Conv, MatMul or Gemm. Returns `no_value` if it has to run in floats.
ZANT_COLD inline ValueId anchor_on_bytes(Import& in, const Quantized& x, Quantized weights) {
    const std::string_view op = in.node.op_type;
    const Shape shape = in.shape(1);
    if (!is_byte(x.parameters.type) || !is_byte(weights.parameters.type) || !is_per_tensor(in, x.parameters) ||
        shape.size() < 2)
        return no_value;
    const ValueId bias = in.has_input(2) ? in.float_input(2) : no_value;
    if (bias != no_value && in.builder.graph()[bias].origin) {
        const std::vector<Index>& sources = in.builder.graph()[bias].origin->sources;
        weights.sources.insert(weights.sources.end(), sources.begin(), sources.end());
    }
    if (op == "Conv") {
        if (!varies_only_along(in, weights, 0) || shape.product(1, shape.size()) > longest_integer_sum) return no_value;
        return convolve_bytes(in, x, weights, {true, 1, bias});
    }
    if (shape.size() != 2 || (op == "Gemm" && in.shape(0).size() != 2)) return no_value;
    weights = oriented(in, weights, op == "Gemm" && in.flag("transB"));
    if (!is_integer_product(in, x, weights) || in.builder.shape(weights.integers)[0] > longest_integer_sum)
        return no_value;
    if (op == "MatMul") return multiply_bytes(in, x, weights, {});
    const float beta = in.real("beta", 1);
    const ValueId c =
        bias == no_value || beta == 0 ? no_value : (beta == 1 ? bias : apply<Mul>(in, {bias, in.builder.scalar(beta)}));
    return gemm_of_bytes(in, oriented(in, x, in.flag("transA")), weights, in.real("alpha", 1), c);
}

/// Whether the node's results are elements of its first input, or the zero point, whether or not that is dequantized.
ZANT_COLD inline bool selects(const Import& in, const Quantization& parameters) {
    constexpr std::string_view always[]{"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",    "Slice",
                                        "Split",   "Expand",  "Tile",    "Gather",    "DepthToSpace", "SpaceToDepth"};
    const Graph& graph = in.builder.graph();
    const std::string_view op = in.node.op_type;
    if (op == "MaxPool")
        return is_byte(parameters.type) && graph.scalar(parameters.scale).value_or(0) > 0 && !in.wants_output(1);
    if (op == "Pad") return in.has_input(2) ? graph.scalar(in.input(2)) == 0.0F : in.real("value", 0) == 0;
    if (op == "Resize" || op == "Upsample") {
        const Resampling how = read_resampling(in);
        return how.mode == Resampling::Mode::nearest && !how.crops();
    }
    return std::ranges::find(always, op) != std::end(always);
}

/// Parameters that run along one axis follow it through a Transpose, and through a reshape that keeps it whole.
ZANT_COLD inline bool rearrange_channels(Import& in, const OperatorEntry& entry, Quantized x) {
    constexpr std::string_view names[]{"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"};
    const Shape from = in.shape(0);
    Index axis = 0;
    while (axis < from.size() && !varies_only_along(in, x, axis)) ++axis;
    if (axis == from.size() || !in.wants_output(0) || std::ranges::find(names, entry.name) == std::end(names))
        return false;

    std::vector<ValueId> inputs = in.inputs();
    inputs[0] = x.integers;
    Import on_integers{in.builder, in.scope, in.node, std::move(inputs)};
    entry.translate(on_integers);
    x.integers = on_integers.outputs()[0];
    const Shape to = in.builder.shape(x.integers);
    const Dims permutation = entry.name == "Transpose" ? checked_axes(in.integers("perm"), from.size()) : Dims{};
    for (Index place = 0; place < to.size(); ++place) {
        const bool is_same = entry.name == "Transpose"
                                 ? axis == (permutation.empty() ? to.size() - 1 - place : permutation[place])
                                 : to[place] == from[axis] && to.product(0, place) == from.product(0, axis);
        if (!is_same) continue;
        for (ValueId* id : {&x.parameters.scale, &x.parameters.zero_point}) {
            if (in.builder.rank(*id) > 0) *id = along_axis(in, *id, to, place, "parameter");
        }
        in.output(dequantize(in, x));
        return true;
    }
    return false;
}

/// Translates the node, if its first input is dequantized and that helps.
ZANT_COLD inline bool import_on_integers(Import& in, const OperatorEntry& entry) {
    const auto origin_of = [&](Index position) {
        return in.has_input(position) ? in.builder.graph()[in.input(position)].origin : nullptr;
    };
    const bool is_anchor = entry.name == "Conv" || entry.name == "MatMul" || entry.name == "Gemm";
    // The integer kernels scale each sum, where the file scales each factor, and the two round differently.
    if (is_anchor && in.node.must_be_exact) return false;
    if (is_anchor && origin_of(1)) infer_origin(in, in.input(0));
    const std::shared_ptr<const Quantized> x = origin_of(0);
    if (!x || !is_quantized(x->parameters.type) || !entry.domain.empty()) return false;

    if (is_anchor) {
        const std::shared_ptr<const Quantized> weights = origin_of(1);
        const ValueId result = weights ? anchor_on_bytes(in, *x, *weights) : no_value;
        in.output(result);
        return result != no_value;
    }
    if (!is_per_tensor(in, x->parameters)) return rearrange_channels(in, entry, *x);
    if (!selects(in, x->parameters)) return false;

    std::vector<ValueId> inputs = in.inputs();
    inputs[0] = x->integers;
    if (entry.name == "Pad") {
        inputs.resize(greater(std::ssize(inputs), 3), no_value);
        inputs[2] = x->parameters.zero_point;
    }
    Import on_integers{in.builder, in.scope, in.node, std::move(inputs)};
    entry.translate(on_integers);
    for (Index i = 0; i < std::ssize(in.outputs()); ++i) {
        const ValueId selected = on_integers.outputs()[i];
        if (selected != no_value) in.output(dequantize(in, {selected, x->parameters, x->sources}), i);
    }
    return true;
}

}  // namespace zant::inline ZANT_TARGET::detail
