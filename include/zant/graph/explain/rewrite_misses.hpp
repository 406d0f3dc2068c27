// Finds the nodes that look like the pattern of a rewrite and were left, and asks that rewrite for its reason.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "inspection.hpp"

namespace zant::inline ZANT_TARGET::detail {

class RewriteMisses {
public:
    ZANT_COLD static void find(const Inspection& inspection, std::vector<NearMiss>& misses) {
        RewriteMisses finder{inspection, inspection.graph(), misses};
        for (const Node& node : inspection.graph().nodes) {
            if (node.sources.empty()) continue;
            if (window_of(node) != nullptr) finder.explain_padding(node);
            if (node.as<ConvNode>() || node.as<MatMulNode>()) finder.explain_floats(node);
            if (node.as<MatMulNode>()) finder.explain_attention(node);
            if (AffineFold::is_affine(node.as<ElementwiseNode>())) finder.explain_affine(node);
            if (node.as<ElementwiseNode>()) finder.explain_normalization(node);
        }
    }

    const Inspection& inspection;
    const Graph& graph;
    std::vector<NearMiss>& misses;

private:
    /// How many nodes back a pattern is looked for.
    static constexpr Index deepest = 6;

    /// `pattern` has the nodes that do not count as other readers of a value.
    ZANT_COLD void add(Index source, std::string missed, const Obstacle& obstacle, const Indices& pattern = {}) {
        if (!obstacle) return;
        std::string reason = obstacle.reason;
        const auto fill = [&](std::string_view placeholder, const auto& words) {
            // Searched in the bare sentence, because a name from the file may look like a placeholder.
            if (std::string_view{obstacle.reason}.find(placeholder) != std::string_view::npos)
                reason.replace(reason.find(placeholder), placeholder.size(), text(words()));
        };
        fill("{shape}", [&] { return graph[obstacle.value].shape; });
        fill("{type}", [&] { return graph[obstacle.value].type; });
        fill("{other}", [&] { return obstacle.other; });
        fill("{number}", [&] { return *graph.scalar(obstacle.value); });
        fill("{node}", [&] { return inspection.label(graph.node_of(obstacle.value)); });
        fill("{escape}", [&] { return inspection.escape_of(obstacle.value, pattern); });
        misses.push_back({source, std::move(missed), std::move(reason)});
    }

    [[nodiscard]] bool is_from(const Node& node, std::string_view op_type) const {
        return !node.sources.empty() && inspection.plan().sources[Inspection::last_source(node)].op_type == op_type;
    }

    /// The nodes from that of `id` back to a `T`, across elementwise nodes and, if asked, views; or nothing.
    template <class T>
    [[nodiscard]] ZANT_COLD Indices path_to(ValueId id, bool crosses_views, Index depth = deepest) const {
        if (graph.producer<T>(id) != nullptr) return {graph[id].producer};
        if (depth == 0 || !(graph.producer<ElementwiseNode>(id) || (crosses_views && graph.producer<ViewNode>(id))))
            return {};
        for (const ValueId input : graph.node_of(id).inputs) {
            Indices path = path_to<T>(input, crosses_views, depth - 1);
            if (path.empty()) continue;
            path.insert(path.begin(), graph[id].producer);
            return path;
        }
        return {};
    }

    ZANT_COLD void explain_padding(const Node& reader) {
        if (graph[reader.inputs[0]].producer < 0 || !is_from(graph.node_of(reader.inputs[0]), "Pad")) return;
        const Node& padding = graph.node_of(reader.inputs[0]);
        add(Inspection::last_source(padding), "the padding of " + inspection.label(reader),
            padding_obstacle(graph, padding, reader));
    }

    /// An anchor that computes in floats, although its input is quantized.
    ZANT_COLD void explain_floats(const Node& anchor) {
        if (!graph[anchor.inputs[0]].origin) return;
        const auto* product = anchor.as<MatMulNode>();
        const auto* conv = anchor.as<ConvNode>();
        const WeightedOperator op{conv == nullptr ? "MatMul" : (conv->geometry.transposed ? "ConvTranspose" : "Conv"),
                                  product != nullptr && product->attributes.transB,
                                  graph[anchor.output()].must_be_exact};
        add(anchor.sources[0], "computed on integers", integer_obstacle(graph, op, anchor.inputs[0], anchor.inputs[1]));
    }

    ZANT_COLD void explain_affine(const Node& node) {
        const auto varies = [&](ValueId id) { return !graph[id].constant; };
        if (std::count_if(node.inputs.begin(), node.inputs.end(), varies) != 1) return;
        const Index side = std::find_if(node.inputs.begin(), node.inputs.end(), varies) - node.inputs.begin();
        const ValueId x = node.inputs[side];
        // Other arithmetic after an activation was never meant to be folded.
        const bool looks_further = is_from(node, "BatchNormalization") && node.as<ElementwiseNode>()->is<MulAdd>();
        Indices path = path_to<ConvNode>(x, false, looks_further ? deepest : 0);
        if (path.empty()) path = path_to<MatMulNode>(x, false, looks_further ? deepest : 0);
        // `ChainMisses` reports what keeps the node out of the anchor's step altogether.
        if (path.empty() || !graph.is_private(x) || graph[x].shape != graph[node.output()].shape) return;
        add(Inspection::last_source(node), "folded into the weights of " + inspection.label(graph.nodes[path.back()]),
            AffineFold{graph, node, side}.obstacle());
    }

    ZANT_COLD void explain_attention(const Node& last) {
        const auto* softmax = graph.producer<SoftmaxNode>(last.inputs[0]);
        if (softmax == nullptr || softmax->kernel.logarithm) return;
        const Node& middle = graph.node_of(last.inputs[0]);
        Indices path = path_to<MatMulNode>(middle.inputs[0], true);
        if (path.empty()) return;
        path.insert(path.begin(), {graph[last.output()].producer, graph[last.inputs[0]].producer});
        add(Inspection::last_source(middle), "fused with its products as Attention",
            SpelledAttention{graph, path.back()}.obstacle, path);
    }

    ZANT_COLD void explain_normalization(const Node& node) {
        const StatisticsReader reader{graph};
        const ValueId y = node.output();
        ValueId numerator = reader.operand<Div>(y);
        ValueId root = reader.operand<Div>(y, 1);
        for (const Index side : {0, 1}) {
            const ValueId inverted = reader.operand<Reciprocal>(reader.operand<Mul>(y, side));
            if (inverted == no_value) continue;
            numerator = reader.operand<Mul>(y, 1 - side);
            root = inverted;
        }
        if (reader.operand<Sqrt>(root) == no_value) return;
        const Indices path = path_to<ReduceNode>(root, true);
        if (path.empty() || graph[y].shape != graph[graph.nodes[path.back()].inputs[0]].shape) return;
        add(Inspection::last_source(node), "the end of one normalization",
            reader.normalization_obstacle(y, numerator, reader.root_of_variance(root, false)));
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
