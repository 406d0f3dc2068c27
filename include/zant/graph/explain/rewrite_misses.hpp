// Why a rewrite of graph/rewrites/ left nodes that look like its pattern. Each method has the conditions of one.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "inspection.hpp"

namespace zant::inline ZANT_TARGET::detail {

class RewriteMisses {
public:
    ZANT_COLD static void find(const Inspection& inspection, std::vector<NearMiss>& misses) {
        RewriteMisses finder{inspection, misses};
        for (const Node& node : inspection.graph().nodes) {
            if (node.sources.empty()) continue;
            const auto* integers = node.as<IntegerNode>();
            if (node.as<ConvNode>() || node.as<PoolNode>() || (integers && integers->geometry))
                finder.explain_padding(node);
            if (node.as<ConvNode>() || node.as<MatMulNode>()) finder.explain_floats(node);
            if (node.as<MatMulNode>()) finder.explain_attention(node);
            if (node.as<ElementwiseNode>()) finder.explain_affine(node);
            if (node.as<ElementwiseNode>()) finder.explain_normalization(node);
        }
    }

private:
    /// How many nodes back a pattern is looked for.
    static constexpr Index deepest = 6;

    RewriteMisses(const Inspection& inspection, std::vector<NearMiss>& misses)
        : inspection_{&inspection}, graph_{&inspection.graph()}, misses_{&misses} {}

    void add(const Node& node, std::string missed, std::string reason) {
        if (!node.sources.empty())
            misses_->push_back({Inspection::last_source(node), std::move(missed), std::move(reason)});
    }

    [[nodiscard]] const Node& node_of(ValueId id) const { return graph_->nodes[(*graph_)[id].producer]; }
    [[nodiscard]] bool is_constant(ValueId id) const { return static_cast<bool>((*graph_)[id].constant); }

    [[nodiscard]] bool is_from(const Node& node, std::string_view op_type) const {
        return !node.sources.empty() && inspection_->plan().sources[Inspection::last_source(node)].op_type == op_type;
    }

    /// The values from `id` back to the result of a `T`, across elementwise nodes and, if asked, views; or nothing.
    template <class T>
    [[nodiscard]] ZANT_COLD std::vector<ValueId> way_to(ValueId id, bool crosses_views, Index depth = deepest) const {
        if (graph_->producer<T>(id) != nullptr) return {id};
        if (depth == 0 || !(graph_->producer<ElementwiseNode>(id) || (crosses_views && graph_->producer<ViewNode>(id))))
            return {};
        for (const ValueId input : node_of(id).inputs) {
            std::vector<ValueId> way = way_to<T>(input, crosses_views, depth - 1);
            if (way.empty()) continue;
            way.insert(way.begin(), id);
            return way;
        }
        return {};
    }

    ZANT_COLD void explain_padding(const Node& window) {
        if ((*graph_)[window.inputs[0]].producer < 0) return;
        const Node& padding = node_of(window.inputs[0]);
        if (is_from(padding, "Pad"))
            add(padding, "the padding of " + inspection_->label(window), padding_obstacle(padding, window));
    }

    [[nodiscard]] ZANT_COLD std::string padding_obstacle(const Node& padding, const Node& window) const {
        const auto* pad = padding.as<PadNode>();
        if (pad == nullptr) return "it crops";
        if (pad->mode != PadMode::constant) return "its mode is not constant";
        if (window_padding_with(*graph_, window, padding.inputs[1]) != nullptr)
            return "it pads the batch or the channels, or too far";
        if (window.as<IntegerNode>() != nullptr) return "it does not pad with that one's constant zero point";
        const std::optional<float> value = graph_->scalar(padding.inputs[1]);
        if (!value) return "its value is not a constant float";
        const auto* pool = window.as<PoolNode>();
        const float own = pool != nullptr && !pool->averages ? -unbounded : 0;
        if (*value != own) return text("it pads with ", *value, ", not with ", own);
        return pool != nullptr ? "that leaves its own padding out of the average"
                               : "that one's padding crops its result";
    }

    /// An anchor that computes in floats, although its input is quantized.
    ZANT_COLD void explain_floats(const Node& anchor) {
        if (const Quantized* x = (*graph_)[anchor.inputs[0]].origin.get())
            misses_->push_back({anchor.sources[0], "computed on integers", integer_obstacle(anchor, x->parameters)});
    }

    [[nodiscard]] ZANT_COLD std::string integer_obstacle(const Node& anchor, const Quantization& x) const {
        const auto* conv = anchor.as<ConvNode>();
        const Value& weights = (*graph_)[anchor.inputs[1]];
        if (conv != nullptr && conv->geometry.transposed) return "it is transposed";
        if (!is_byte(x.type)) return text("its input is ", x.type, ", not bytes");
        if (!(*graph_)[x.scale].shape.empty() || !(*graph_)[x.zero_point].shape.empty())
            return "its input has more than one scale or zero point";
        if (conv == nullptr && weights.shape.size() != 2) return "its second operand is not one matrix";
        if (!weights.origin || !is_byte(weights.origin->parameters.type))
            return "its weights are not dequantized bytes";
        return "its weights' scales do not run along the output channels, or a sum could pass 32 bits";
    }

    ZANT_COLD void explain_affine(const Node& node) {
        const ElementwiseNode& op = *node.as<ElementwiseNode>();
        if (!op.is<Add>() && !op.is<Sub>() && !op.is<Mul>() && !op.is<Div>() && !op.is<MulAdd>()) return;
        const auto varies = [&](ValueId id) { return !is_constant(id); };
        if (std::count_if(node.inputs.begin(), node.inputs.end(), varies) != 1) return;
        const ValueId x = *std::find_if(node.inputs.begin(), node.inputs.end(), varies);
        // Other arithmetic after an activation was never meant to be folded.
        const Index depth = is_from(node, "BatchNormalization") ? deepest : 0;
        std::vector<ValueId> way = way_to<ConvNode>(x, false, depth);
        if (way.empty()) way = way_to<MatMulNode>(x, false, depth);
        // What keeps it out of the anchor's step is told with the chains.
        if (way.empty() || !graph_->is_private(x) || (*graph_)[x].shape != (*graph_)[node.output()].shape) return;
        const Node& anchor = node_of(way.back());
        add(node, "folded into the weights of " + inspection_->label(anchor),
            way.size() > 1 ? inspection_->label(node_of(x)) + " stands between them" : affine_obstacle(node, anchor));
    }

    [[nodiscard]] ZANT_COLD std::string affine_obstacle(const Node& node, const Node& anchor) const {
        if (node.as<ElementwiseNode>()->is<Div>() && node.inputs[1] == anchor.output())
            return "it divides by that result";
        const Shape& result = (*graph_)[anchor.output()].shape;
        if ((*graph_)[anchor.inputs[1]].shape.size() < 2) return "those are a vector";
        const Index from_end = anchor.as<ConvNode>() != nullptr ? result.size() - 1 : 1;
        for (const ValueId id : node.inputs) {
            const Shape& shape = (*graph_)[id].shape;
            const Index channels = from_end <= shape.size() ? shape[shape.size() - from_end] : 1;
            if (is_constant(id) && shape.product() != channels)
                return text("its constant of ", shape, " does not run along the output channels of ", result);
        }
        if (!is_constant(anchor.inputs[1])) return "those come at run time";
        if (anchor.input(2) != no_value && !is_constant(anchor.inputs[2])) return "the bias comes at run time";
        return "a constant is extreme, or the bias is not one for each channel";
    }

    ZANT_COLD void explain_attention(const Node& last) {
        const auto* softmax = graph_->producer<SoftmaxNode>(last.inputs[0]);
        if (softmax == nullptr || softmax->kernel.logarithm) return;
        std::vector<ValueId> way = way_to<MatMulNode>(node_of(last.inputs[0]).inputs[0], true);
        if (way.empty()) return;
        way.insert(way.begin(), last.inputs[0]);
        add(node_of(way[0]), "fused with its products as Attention", attention_obstacle(last, way));
    }

    /// `way` leads from the Softmax back to the first product.
    [[nodiscard]] ZANT_COLD std::string attention_obstacle(const Node& last, const std::vector<ValueId>& way) const {
        if (graph_->producer<SoftmaxNode>(way[0])->axes != Dims{(*graph_)[way[0]].shape.size() - 1})
            return "it does not run along the last axis";
        for (std::size_t i = 0; i < way.size(); ++i) {
            const Index reader = (*graph_)[i == 0 ? last.output() : way[i - 1]].producer;
            if (std::string escape = inspection_->escape_of(way[i], {reader}); !escape.empty()) return escape;
        }
        for (const Node* product : {&node_of(way.back()), &last}) {
            if (is_constant(product->inputs[1]))
                return inspection_->label(*product) + " has constant weights, which it packs once";
        }
        return "only a constant scale and then an added mask may stand between plain products";
    }

    ZANT_COLD void explain_normalization(const Node& node) {
        const StatisticsReader reader{*graph_};
        const ValueId y = node.output();
        ValueId root = reader.operand<Div>(y, 1);
        for (const Index side : {0, 1}) {
            const ValueId factor = reader.operand<Mul>(y, side);
            if (reader.operand<Reciprocal>(factor) != no_value) root = reader.operand<Reciprocal>(factor);
        }
        if (reader.operand<Sqrt>(root) == no_value) return;
        const std::vector<ValueId> way = way_to<ReduceNode>(root, true);
        if (way.empty()) return;
        const Node& reduction = node_of(way.back());
        const Shape& whole = (*graph_)[reduction.inputs[0]].shape;
        const Shape kept = reduced_shape(whole, reduction.as<ReduceNode>()->axes, true);
        const Shape& shape = (*graph_)[root].shape;
        if ((*graph_)[y].shape != whole) return;
        std::string reason = "what is under its root is not a mean or sum of squares, plus a constant";
        if (!broadcasts_to(shape, kept))
            reason = text("its divisor is ", shape, ", not ", kept, " as with keepdims, and so meets other elements");
        if (reader.root_of_spread(root, false)) reason = "it divides another tensor than the one whose spread it takes";
        add(node, "the end of one normalization", reason);
    }

    const Inspection* inspection_;
    const Graph* graph_;
    std::vector<NearMiss>* misses_;
};

}  // namespace zant::inline ZANT_TARGET::detail
