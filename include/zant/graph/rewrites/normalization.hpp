// Turns a spelled-out LayerNorm, RMSNorm, InstanceNorm or L2 norm into one anchor. Its scale and bias become the tail.
#pragma once

#include <algorithm>

#include "statistics.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Only the last nodes of a pattern are replaced. The others stay if something else reads them, and are pruned if not.
/// In the formulas below, d is the input x, or x less its mean if the variance is centered.
class NormalizationFolder {
public:
    explicit NormalizationFolder(Builder& builder)
        : builder_{&builder}, graph_{&builder.graph()}, reader_{builder.graph()} {}

    ZANT_COLD void fold(ValueId y) {
        if (try_plain(y, reader_.operand<Div>(y), reader_.root_of_variance(reader_.operand<Div>(y, 1), false))) return;
        for (const Index side : {0, 1}) {
            const ValueId value = reader_.operand<Mul>(y, side);
            const ValueId factor = reader_.operand<Mul>(y, 1 - side);
            if (try_plain(y, value, reader_.root_of_variance(factor, true)) || try_scaled(y, value, factor) ||
                try_distributed(y, reader_.operand<Add>(y, side), reader_.operand<Add>(y, 1 - side))) {
                return;
            }
        }
    }

private:
    /// scale / sqrt(variance), where `scale` may be absent.
    struct Factor {
        Variance variance;
        ValueId scale = no_value;
    };

    [[nodiscard]] ZANT_COLD std::optional<Factor> read_factor(ValueId id) const {
        if (const std::optional<Variance> variance = reader_.root_of_variance(id, true)) return Factor{*variance};
        for (const Index side : {0, 1}) {
            if (const std::optional<Variance> variance = reader_.root_of_variance(reader_.operand<Mul>(id, side), true))
                return Factor{*variance, reader_.operand<Mul>(id, 1 - side)};
        }
        return std::nullopt;
    }

    /// y = d / sqrt(variance).
    ZANT_COLD bool try_plain(ValueId y, ValueId value, const std::optional<Variance>& variance) {
        if (reader_.normalization_obstacle(y, value, variance)) return false;
        graph_->node_of(y) = normalization(*variance, y, sources_up_to(y, {variance->squares.input}));
        return true;
    }

    /// y = d * (scale / sqrt(variance)), as JAX has it.
    ZANT_COLD bool try_scaled(ValueId y, ValueId value, ValueId product) {
        const std::optional<Factor> factor = read_factor(product);
        if (!factor || factor->scale == no_value || !graph_->is_private(product) ||
            reader_.normalization_obstacle(y, value, factor->variance)) {
            return false;
        }
        replace_both(product, y, factor->variance, instance_of<Mul>(), {factor->scale});
        return true;
    }

    /// y = x * factor + (bias - mean * factor), as TensorFlow has it.
    ZANT_COLD bool try_distributed(ValueId y, ValueId scaled, ValueId shift) {
        const ValueId bias = reader_.operand<Sub>(shift);
        for (Index side = 0; side < 2 && bias != no_value; ++side) {
            const ValueId product = reader_.operand<Mul>(scaled, side);
            const std::optional<Factor> factor = read_factor(product);
            if (!factor || !factor->variance.is_centered || !graph_->is_private(scaled)) continue;
            const Moment& squares = factor->variance.squares;
            if (reader_.operand<Mul>(scaled, 1 - side) != squares.input ||
                reader_.normalization_obstacle(y, no_value, factor->variance) ||
                !reader_.is_mean_for(reader_.partner<Mul>(reader_.operand<Sub>(shift, 1), product), squares)) {
                continue;
            }
            if (factor->scale == no_value) {
                replace_both(scaled, y, factor->variance, instance_of<Add>(), {bias});
            } else {
                replace_both(scaled, y, factor->variance, instance_of<MulAdd>(), {factor->scale, bias});
            }
            return true;
        }
        return false;
    }

    /// For a pattern whose scale and bias are mixed into it. The normalization replaces the node that computes `inner`,
    /// which only `y` reads, and `tail`, which applies the scale and bias, replaces the node of `y`.
    ZANT_COLD void replace_both(ValueId inner, ValueId y, const Variance& variance, const Instance& tail,
                                ValueIds operands) {
        operands.insert(operands.begin(), variance.squares.input);
        Indices sources = sources_up_to(y, operands);
        operands[0] = builder_->value(ElementType::float32, builder_->shape(y));
        graph_->values[operands[0]].producer = (*graph_)[inner].producer;
        graph_->node_of(inner) = normalization(variance, operands[0], std::move(sources));
        ElementwiseNode node;
        node.instance = tail;
        graph_->node_of(y).primitive = Builder::make_primitive(node);
        graph_->node_of(y).inputs = std::move(operands);
    }

    [[nodiscard]] ZANT_COLD Node normalization(const Variance& variance, ValueId result, Indices sources) const {
        const Moment& squares = variance.squares;
        const Shape& shape = (*graph_)[squares.input].shape;
        const bool is_spatial = shape.size() > 3 && squares.kept == reduced_shape(shape, axes_from(2, shape), true);
        NormalizeNode node;
        node.axes = squares.axes;
        node.kernel = {{}, variance.is_centered, squares.weight, variance.epsilon, variance.floor};
        node.is_anchor = true;
        if (variance.is_centered) {
            node.label = is_spatial ? InstanceNormalization::onnx_name : LayerNormalization::onnx_name;
        } else {
            node.label = squares.is_average() ? RMSNormalization::onnx_name : "LpNormalization";
        }
        return {Builder::make_primitive(node), {squares.input}, {result}, std::move(sources)};
    }

    /// The ONNX nodes between a pattern's operands and its result `y`, in order.
    [[nodiscard]] ZANT_COLD Indices sources_up_to(ValueId y, ValueIds seen) const {
        Indices sources;
        std::size_t next = seen.size();
        for (seen.push_back(y); next < seen.size(); ++next) {
            if ((*graph_)[seen[next]].producer < 0) continue;
            const Node& node = graph_->node_of(seen[next]);
            for (const Index source : node.sources) {
                auto* const place = std::lower_bound(sources.begin(), sources.end(), source);
                if (place == sources.end() || *place != source) sources.insert(place, source);
            }
            for (const ValueId id : node.inputs) {
                if (std::find(seen.begin(), seen.end(), id) == seen.end()) seen.push_back(id);
            }
        }
        return sources;
    }

    Builder* builder_;
    Graph* graph_;
    StatisticsReader reader_;
};

ZANT_COLD inline void fold_normalizations(Builder& builder) {
    if (!builder.options().fuse) return;
    NormalizationFolder folder{builder};
    for (const Node& node : builder.graph().nodes) {
        if (node.as<ElementwiseNode>() != nullptr) folder.fold(node.output());
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
