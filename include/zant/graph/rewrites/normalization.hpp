// Turns a spelled-out LayerNorm, RMSNorm, InstanceNorm or L2 norm into one anchor. Its scale and bias become the tail.
#pragma once

#include <algorithm>

#include "statistics.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Only a pattern's last nodes are replaced. The others stay if something else reads them, and are pruned if not.
class NormalizationFolder {
public:
    explicit NormalizationFolder(Builder& builder)
        : builder_{&builder}, graph_{&builder.graph()}, reader_{builder.graph()} {}

    ZANT_COLD void fold(ValueId y) {
        if (try_plain(y, reader_.operand<Div>(y), reader_.root_of_spread(reader_.operand<Div>(y, 1), false))) return;
        for (const Index side : {0, 1}) {
            const ValueId value = reader_.operand<Mul>(y, side);
            const ValueId factor = reader_.operand<Mul>(y, 1 - side);
            if (try_plain(y, value, reader_.root_of_spread(factor, true)) || try_scaled(y, value, factor) ||
                try_distributed(y, reader_.operand<Add>(y, side), reader_.operand<Add>(y, 1 - side))) {
                return;
            }
        }
    }

private:
    /// scale / sqrt(spread), where `scale` may be absent.
    struct Factor {
        Spread spread;
        ValueId scale = no_value;
    };

    [[nodiscard]] ZANT_COLD std::optional<Factor> read_factor(ValueId id) const {
        if (const std::optional<Spread> spread = reader_.root_of_spread(id, true)) return Factor{*spread};
        for (const Index side : {0, 1}) {
            if (const std::optional<Spread> spread = reader_.root_of_spread(reader_.operand<Mul>(id, side), true))
                return Factor{*spread, reader_.operand<Mul>(id, 1 - side)};
        }
        return std::nullopt;
    }

    /// Whether `value` is what the spread is of, and `y` no larger.
    [[nodiscard]] ZANT_COLD bool is_numerator(ValueId y, ValueId value, const Spread& spread) const {
        return (*graph_)[y].shape == (*graph_)[spread.squares.input].shape &&
               (spread.is_centered ? reader_.is_deviation_for(value, spread.squares) : value == spread.squares.input);
    }

    /// y = d / sqrt(spread).
    ZANT_COLD bool try_plain(ValueId y, ValueId value, const std::optional<Spread>& spread) {
        if (!spread || !is_numerator(y, value, *spread)) return false;
        graph_->node_of(y) = normalization(*spread, y, sources_up_to(y, {spread->squares.input}));
        return true;
    }

    /// y = d * (scale / sqrt(spread)), as JAX has it.
    ZANT_COLD bool try_scaled(ValueId y, ValueId value, ValueId product) {
        const std::optional<Factor> factor = read_factor(product);
        if (!factor || factor->scale == no_value || !graph_->is_private(product) ||
            !is_numerator(y, value, factor->spread)) {
            return false;
        }
        replace_both(product, y, factor->spread, instance_of<Mul>(), {factor->scale});
        return true;
    }

    /// y = x * factor + (bias - mean * factor), as TensorFlow has it.
    ZANT_COLD bool try_distributed(ValueId y, ValueId scaled, ValueId shift) {
        const ValueId bias = reader_.operand<Sub>(shift);
        for (Index side = 0; side < 2 && bias != no_value; ++side) {
            const ValueId product = reader_.operand<Mul>(scaled, side);
            const std::optional<Factor> factor = read_factor(product);
            if (!factor || !factor->spread.is_centered || !graph_->is_private(scaled)) continue;
            const Moment& squares = factor->spread.squares;
            if (reader_.operand<Mul>(scaled, 1 - side) != squares.input ||
                (*graph_)[y].shape != (*graph_)[squares.input].shape ||
                !reader_.is_mean_for(reader_.partner<Mul>(reader_.operand<Sub>(shift, 1), product), squares)) {
                continue;
            }
            if (factor->scale == no_value) {
                replace_both(scaled, y, factor->spread, instance_of<Add>(), {bias});
            } else {
                replace_both(scaled, y, factor->spread, instance_of<MulAdd>(), {factor->scale, bias});
            }
            return true;
        }
        return false;
    }

    /// The anchor takes the place of the node of `inner`, which only `y` reads, and `tail` that of the node of `y`.
    ZANT_COLD void replace_both(ValueId inner, ValueId y, const Spread& spread, const Instance& tail,
                                std::vector<ValueId> operands) {
        operands.insert(operands.begin(), spread.squares.input);
        std::vector<Index> sources = sources_up_to(y, operands);
        operands[0] = builder_->value(ElementType::float32, builder_->shape(y));
        graph_->values[operands[0]].producer = (*graph_)[inner].producer;
        graph_->node_of(inner) = normalization(spread, operands[0], std::move(sources));
        ElementwiseNode node;
        node.instance = tail;
        graph_->node_of(y).primitive = Builder::boxed(node);
        graph_->node_of(y).inputs = std::move(operands);
    }

    [[nodiscard]] ZANT_COLD Node normalization(const Spread& spread, ValueId result, std::vector<Index> sources) const {
        const Moment& squares = spread.squares;
        const Shape& shape = (*graph_)[squares.input].shape;
        const bool is_spatial = shape.size() > 3 && squares.kept == reduced_shape(shape, axes_from(2, shape), true);
        NormalizeNode node;
        node.axes = squares.axes;
        node.kernel = {{}, spread.is_centered, squares.weight, spread.epsilon, spread.floor};
        node.is_anchor = true;
        if (spread.is_centered) {
            node.label = is_spatial ? InstanceNormalization::onnx_name : LayerNormalization::onnx_name;
        } else {
            node.label = squares.is_average() ? RMSNormalization::onnx_name : "LpNormalization";
        }
        return {Builder::boxed(node), {squares.input}, {result}, std::move(sources)};
    }

    /// The ONNX nodes between a pattern's operands and its result `y`, in order.
    [[nodiscard]] ZANT_COLD std::vector<Index> sources_up_to(ValueId y, std::vector<ValueId> seen) const {
        std::vector<Index> sources;
        std::size_t next = seen.size();
        for (seen.push_back(y); next < seen.size(); ++next) {
            if ((*graph_)[seen[next]].producer < 0) continue;
            const Node& node = graph_->node_of(seen[next]);
            for (const Index source : node.sources) {
                const auto place = std::lower_bound(sources.begin(), sources.end(), source);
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
        if (node.as<ElementwiseNode>() != nullptr && !builder.graph()[node.output()].must_be_exact)
            folder.fold(node.output());
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
