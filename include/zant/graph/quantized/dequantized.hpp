// Float operators on dequantized tensors, as the QDQ form writes them: where they can, they read the integers instead.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "../obstacle.hpp"
#include "anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Gives each reader of a dequantized value its own copy of the DequantizeLinear, which can then fuse into that
/// reader's step. The original is left unread, and is pruned.
ZANT_COLD inline ValueId clone_dequantize(Builder& builder, ValueId id) {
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

/// The Relu or Concat of dequantized bytes that share one scale and zero point can be written exactly as such bytes.
/// This gives `id` that `origin`, although the file has no QuantizeLinear for it.
ZANT_COLD inline void infer_origin(Builder& builder, ValueId id) {
    Graph& graph = builder.graph();
    const auto* op = graph.producer<ElementwiseNode>(id);
    const auto* concatenation = graph.producer<ConcatNode>(id);
    if (graph[id].origin || (concatenation == nullptr && (op == nullptr || !op->is<Relu>()))) return;
    const Node node = graph.node_of(id);
    const std::shared_ptr<const Quantized> first = graph[node.inputs[0]].origin;
    ValueIds pieces;
    for (const ValueId input : node.inputs) {
        const Quantized* piece = graph[input].origin.get();
        if (piece == nullptr || !is_byte(piece->parameters.type) ||
            !are_equal(graph, piece->parameters, first->parameters))
            return;
        pieces.push_back(piece->integers);
    }
    const ValueId integers = concatenation != nullptr ? concat(builder, pieces, concatenation->axis)
                                                      : quantize_directly(builder, id, first->parameters);
    if (graph[integers].producer >= 0) graph.node_of(integers).sources = node.sources;
    for (const ValueId input : node.inputs) add_sources(graph, integers, graph[input].origin->sources);
    graph.values[id].origin = std::make_shared<Quantized>(Quantized{integers, first->parameters, {}});
}

/// A node that multiplies its input by weights.
struct WeightedOperator {
    std::string_view op_type;
    bool transposes_weights = false;
    bool must_be_exact = false;
};

/// Why the node cannot read the integers that `x` and `weights` were dequantized from. `x` has such an origin.
ZANT_COLD inline Obstacle integer_obstacle(const Graph& graph, const WeightedOperator& op, ValueId x, ValueId weights) {
    const Quantization& input = graph[x].origin->parameters;
    const Shape& shape = graph[weights].shape;
    const Quantized* const stored = graph[weights].origin.get();
    if (op.op_type == "ConvTranspose") return {"it is transposed"};
    if (!is_byte(input.type)) return {"its input is {type}, not bytes", graph[x].origin->integers};
    if (!is_per_tensor(graph, input)) return {"its input has more than one scale or zero point"};
    if (op.op_type != "Conv" && (shape.size() != 2 || shape.product() == 0))
        return {"its second operand is not one matrix"};
    if (stored == nullptr || !is_byte(stored->parameters.type)) return {"its weights are not dequantized bytes"};
    const Index channel_axis = op.op_type == "Conv" || op.transposes_weights ? 0 : 1;
    const Index depth = channel_axis == 0 ? shape.product(1, shape.size()) : shape[0];
    if (!varies_only_along(graph, *stored, channel_axis) || depth > longest_integer_sum)
        return {"its weights' scales do not run along the output channels, or a sum could pass 32 bits"};
    // The integer kernels scale each sum where the file scales each factor, and the two round differently.
    return {op.must_be_exact ? rounded_later : nullptr};
}

/// Translates a Conv, MatMul or Gemm on integers, or returns false.
ZANT_COLD inline bool import_anchor_on_bytes(Import& in) {
    const WeightedOperator op{in.node.op_type, in.node.op_type == "Gemm" && in.flag("transB"), in.node.must_be_exact};
    if (!in.graph()[in.input(1)].origin || (op.op_type == "Gemm" && in.shape(0).size() != 2)) return false;
    infer_origin(in, in.input(0));
    if (!in.graph()[in.input(0)].origin || integer_obstacle(in.graph(), op, in.input(0), in.input(1))) return false;
    const Quantized x = *in.graph()[in.input(0)].origin;
    Quantized weights = *in.graph()[in.input(1)].origin;
    const ValueId bias = in.optional_input(2);
    if (bias != no_value && in.graph()[bias].origin) {
        const Indices& sources = in.graph()[bias].origin->sources;
        weights.sources.insert(weights.sources.end(), sources.begin(), sources.end());
    }
    if (op.op_type == "Conv") {
        in.output(convolve_bytes(in, x, weights, {true, 1, bias}));
    } else if (op.op_type == "MatMul") {
        in.output(multiply_bytes(in, x, weights, {}));
    } else {
        const float beta = in.real("beta", 1);
        ValueId c = beta == 0 ? no_value : bias;
        if (c != no_value && beta != 1) c = apply<Mul>(in, {c, in.builder.scalar(beta)});
        in.output(gemm_of_bytes(in, oriented(in, x, in.flag("transA")), oriented(in, weights, op.transposes_weights),
                                in.real("alpha", 1), c));
    }
    return true;
}

/// Whether the node only copies elements of its first input, or pads with zeros. It then gives the same result on the
/// integers, dequantized afterwards.
ZANT_COLD inline bool only_moves_elements(const Import& in, const Quantization& parameters) {
    const Graph& graph = in.graph();
    const std::string_view op = in.node.op_type;
    if (op == "MaxPool")
        return is_byte(parameters.type) && graph.scalar(parameters.scale).value_or(0) > 0 && !in.wants_output(1);
    if (op == "Pad") return in.has_input(2) ? graph.scalar(in.input(2)) == 0.0F : in.real("value", 0) == 0;
    if (op == "Resize" || op == "Upsample") {
        const Resampling how = read_resampling(in);
        return how.mode == Resampling::Mode::nearest && !how.crops();
    }
    return is_one_of(op, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Expand", "Tile",
                          "Gather", "DepthToSpace", "SpaceToDepth"});
}

/// Applies a Transpose or a reshape to integers with a scale for each channel, if the channel axis survives it whole.
/// Returns whether it did.
ZANT_COLD inline bool rearrange_channels(Import& in, const OperatorEntry& entry, Quantized x) {
    const Shape from = in.shape(0);
    Index axis = 0;
    while (axis < from.size() && !varies_only_along(in.graph(), x, axis)) ++axis;
    if (axis == from.size() || !in.wants_output(0) || !keeps_all_elements(entry.name)) return false;

    Import on_integers = in.with_input(0, x.integers);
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

/// Translates the node on the integers behind its first input, if it can. Returns whether it did.
ZANT_COLD inline bool import_on_integers(Import& in, const OperatorEntry& entry) {
    if (!entry.domain.empty() || !in.has_input(0)) return false;
    if (is_one_of(entry.name, {"Conv", "MatMul", "Gemm"})) return import_anchor_on_bytes(in);
    const std::shared_ptr<const Quantized> x = in.graph()[in.input(0)].origin;
    if (!x || !is_quantized(x->parameters.type)) return false;
    if (!is_per_tensor(in.graph(), x->parameters)) return rearrange_channels(in, entry, *x);
    if (!only_moves_elements(in, x->parameters)) return false;

    Import on_integers =
        (entry.name == "Pad" ? in.with_input(2, x->parameters.zero_point) : in).with_input(0, x->integers);
    entry.translate(on_integers);
    for (Index i = 0; i < std::ssize(in.outputs()); ++i) {
        const ValueId selected = on_integers.outputs()[i];
        if (selected != no_value) in.output(dequantize(in, {selected, x->parameters, x->sources}), i);
    }
    return true;
}

}  // namespace zant::inline ZANT_TARGET::detail
