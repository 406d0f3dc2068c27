// Walks back from a model's outputs. It drops what they do not need, and marks the nodes whose results are later
// rounded or compared: there an error in the last bit becomes an error of 1, so no rewrite may change their arithmetic.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>

#include "source.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether the node's result can jump when an input changes by its last bit. QuantizeLinear is left out: any engine may
/// break its ties either way, and every layer of a quantized network ends in one.
ZANT_COLD inline bool rounds_or_compares(const SourceNode& node) {
    for (const SourceAttribute& attribute : node.attributes) {
        if (node.op_type == "Cast" && attribute.name == "to" && attribute.ints.size() == 1)
            return attribute.ints[0] != static_cast<int>(ElementType::float32) && is_element_type(attribute.ints[0]);
    }
    return is_one_of(node.op_type,
                     {"Floor",  "Ceil",        "Round",   "Sign",           "Mod",    "CastLike",       "Equal",
                      "Less",   "LessOrEqual", "Greater", "GreaterOrEqual", "ArgMax", "ArgMin",         "TopK",
                      "OneHot", "Range",       "Hardmax", "NonZero",        "Shrink", "ThresholdedRelu"});
}

/// Whether exact inputs would not make the node's result exact, because it sums products in an order of its own or
/// quantizes, or because it reads only a shape. The marks stop here, so the body of a network keeps its fusions.
ZANT_COLD inline bool hides_rounding(std::string_view op_type) {
    return op_type.starts_with("QLinear") || op_type.find("Quantize") != std::string_view::npos ||
           is_one_of(op_type, {"Attention", "FusedMatMul", "SkipLayerNormalization"}) ||
           is_one_of(op_type, {"Conv",
                               "ConvTranspose",
                               "MatMul",
                               "Gemm",
                               "LSTM",
                               "GRU",
                               "RNN",
                               "Softmax",
                               "LogSoftmax",
                               "LayerNormalization",
                               "RMSNormalization",
                               "InstanceNormalization",
                               "DequantizeLinear",
                               "ConvInteger",
                               "MatMulInteger",
                               "MatMulNBits",
                               "QGemm",
                               "Shape",
                               "Size",
                               "EyeLike",
                               "Einsum",
                               "DFT",
                               "STFT",
                               "GroupNormalization",
                               "RandomNormalLike",
                               "RandomUniformLike"});
}

/// The names that a graph reads, each with whether its value must be exact.
using Demands = std::unordered_map<std::string, bool>;

inline Demands propagate_demands(SourceGraph& graph, bool has_exact_outputs = false);

/// A turn's inputs are the node's or the outputs of the turn before, so a demand on one goes to both.
ZANT_COLD inline Demands propagate_through_turns(const SourceNode& node, SourceGraph& body, Demands& outer) {
    // A demand that keeps moving from one carried value to the next is put on all of them.
    constexpr int most_passes = 4;
    const std::size_t lead = node.op_type == "Loop" ? 1 : 0;
    for (int pass = 0;; ++pass) {
        Demands inner = propagate_demands(body, node.must_be_exact);
        std::vector<std::string>& exact = body.exact_outputs;
        const std::size_t before = exact.size();
        for (std::size_t i = lead; i < body.inputs.size(); ++i) {
            const auto found = inner.find(body.inputs[i].name);
            if (pass < most_passes && (found == inner.end() || !found->second)) continue;
            if (i < node.inputs.size() && !node.inputs[i].empty()) outer[node.inputs[i]] = true;
            if (i - lead >= body.outputs.size() || inner[body.outputs[i - lead].name]) continue;
            exact.push_back(body.outputs[i - lead].name);
        }
        if (exact.size() == before) return inner;
    }
}

ZANT_COLD inline Demands propagate_demands(SourceGraph& graph, bool has_exact_outputs) {
    Demands demands;
    for (const Port& port : graph.outputs) demands[port.name] = has_exact_outputs;
    for (const std::string& name : graph.exact_outputs) demands[name] = true;
    for (Index position = std::ssize(graph.nodes) - 1; position >= 0; --position) {
        SourceNode& node = graph.nodes[position];
        bool is_needed = false;
        for (const std::string& name : node.outputs) {
            const auto found = demands.find(name);
            is_needed = is_needed || found != demands.end();
            node.must_be_exact = node.must_be_exact || (found != demands.end() && found->second);
        }
        if (!is_needed) {
            node = {};
            continue;
        }
        const bool is_exact = rounds_or_compares(node) || (node.must_be_exact && !hides_rounding(node.op_type));
        for (std::size_t i = 0; i < node.inputs.size(); ++i) {
            const bool gives_only_type = i == 1 && node.op_type == "CastLike";
            if (!node.inputs[i].empty()) demands[node.inputs[i]] |= is_exact && !gives_only_type;
        }
        for (const SourceAttribute& attribute : node.attributes) {
            if (!attribute.graph) continue;
            Demands inner = propagate_through_turns(node, *attribute.graph, demands);
            for (const std::string& name : attribute.graph->captures) demands[name] |= inner[name];
        }
    }
    std::erase_if(graph.nodes, [](const SourceNode& node) { return node.outputs.empty(); });
    std::erase_if(graph.captures, [&](const std::string& name) { return !demands.contains(name); });
    // An input stays even if nothing reads it, since callers pass it; but not one whose default could not be read.
    Demands unreadable;
    for (const SourceInitializer& initializer : graph.initializers) {
        if (!initializer.defect.empty() && !demands.contains(initializer.name)) unreadable[initializer.name] = true;
    }
    std::erase_if(graph.inputs, [&](const Port& port) { return unreadable.contains(port.name); });
    std::erase_if(graph.initializers, [&](const SourceInitializer& entry) { return !demands.contains(entry.name); });
    return demands;
}

}  // namespace zant::inline ZANT_TARGET::detail
