// Recognizes means, variances and norms in the many ways that exporters spell them.
#pragma once

#include <cfloat>
#include <cmath>
#include <optional>
#include <vector>

#include "../obstacle.hpp"
#include "../operators/along_axes.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `weight` times the sum of `input`, or of its squares, along `axes`.
struct Moment {
    ValueId input = no_value;
    Dims axes;
    /// The input's shape with 1 along the axes.
    Shape kept;
    bool is_squared = false;
    float weight = 1;
    /// How many elements each sum has.
    Index length = 1;

    /// Exporters round 1 / length to a float, and some do it twice.
    [[nodiscard]] bool is_average() const {
        return std::abs(weight * static_cast<float>(length) - 1) < 2.5F * FLT_EPSILON;
    }
};

/// What a normalization takes the root of: max(squares + epsilon, floor). If `is_centered`, the squares are those of
/// the input less its mean.
struct Variance {
    Moment squares;
    bool is_centered = false;
    float epsilon = 0;
    float floor = 0;
    /// The value that holds its root, or one over its root, before any Expand.
    ValueId root = no_value;
};

/// Matches patterns backwards from a value, a bounded number of nodes deep. Every method accepts `no_value` and then
/// finds nothing, so calls can be nested without checks.
///
/// A mean or variance may pass through reshapes, which keep the order of its elements. Where it is broadcast against
/// the tensor again, `lines_up` checks that each element meets the elements that it was computed from.
class StatisticsReader {
public:
    explicit StatisticsReader(const Graph& graph) : graph_{&graph} {}

    /// Operand `position` of the `Op` that computes `id`, or `no_value`.
    template <class Op>
    [[nodiscard]] ZANT_INLINE ValueId operand(ValueId id, Index position = 0) const {
        return operand_of(&operator_of<Op>, id, position);
    }

    /// What the other operand of a commuting `Op` is, if one is `known`.
    template <class Op>
    [[nodiscard]] ZANT_INLINE ValueId partner(ValueId id, ValueId known) const {
        if (known == no_value) return no_value;
        if (operand<Op>(id, 0) == known) return operand<Op>(id, 1);
        return operand<Op>(id, 1) == known ? operand<Op>(id, 0) : no_value;
    }

    /// The variance of which `id` is the root, or with `inverse` one over the root.
    [[nodiscard]] ZANT_COLD std::optional<Variance> root_of_variance(ValueId id, bool inverse) const {
        if (id == no_value) return std::nullopt;
        const ValueId top = unexpanded(id);
        id = unshaped(top);
        ValueId radicand = inverse ? or_else(operand<Rsqrt>(id), base_of_power(id, -0.5F)) : no_value;
        if (inverse && radicand == no_value)
            id = unshaped(scalar(operand<Div>(id)) == 1.0F ? operand<Div>(id, 1) : operand<Reciprocal>(id));
        float least = 0;
        if (radicand == no_value) {
            least = take_lower_bound(id);
            radicand = or_else(operand<Sqrt>(id), base_of_power(id, 0.5F));
        }
        if (radicand == no_value) return std::nullopt;
        std::optional<Variance> result = variance(unshaped(radicand));
        // max(sqrt(v), least) is sqrt(max(v, least * least)), as long as that square is a normal float32.
        const bool can_move = least == 0 || (least > 1e-18F && least < 1e18F);
        if (!result || !can_move) return std::nullopt;
        result->root = top;
        result->floor = std::max(result->floor, least * least);
        return result;
    }

    /// Why `y` = `numerator` / sqrt(`variance`) is not a normalization. Without a `numerator`, the caller checks that.
    [[nodiscard]] ZANT_COLD Obstacle normalization_obstacle(ValueId y, ValueId numerator,
                                                            const std::optional<Variance>& variance) const {
        if (!variance) return {"what is under its root is not a mean or sum of squares, plus a constant"};
        const Moment& squares = variance->squares;
        if (!lines_up(variance->root, squares)) {
            return {"its divisor is {shape}, not {other} as with keepdims, and so meets other elements", variance->root,
                    squares.kept};
        }
        const bool is_own = numerator == no_value ||
                            (variance->is_centered ? is_deviation_for(numerator, squares) : numerator == squares.input);
        if (!is_own || (*graph_)[y].shape != (*graph_)[squares.input].shape)
            return {"it divides another tensor than the one whose spread it takes"};
        return {(*graph_)[y].must_be_exact ? rounded_later : nullptr};
    }

    /// Whether `id` is the mean of the input of `like`, along the same axes, and lines up with it.
    [[nodiscard]] ZANT_COLD bool is_mean_for(ValueId id, const Moment& like) const {
        return lines_up(unexpanded(id), like) && is_mean_like(unexpanded(id), like);
    }

    /// Whether `id` is the input of `like` less its mean.
    [[nodiscard]] bool is_deviation_for(ValueId id, const Moment& like) const {
        return operand<Sub>(id) == like.input && is_mean_for(operand<Sub>(id, 1), like) &&
               (*graph_)[id].shape == (*graph_)[like.input].shape;
    }

private:
    /// The most views, or constant factors, in a row that are looked through.
    static constexpr Index deepest = 4;

    static ValueId or_else(ValueId first, ValueId second) { return first != no_value ? first : second; }

    [[nodiscard]] ValueId input_of(ValueId id, Index position = 0) const { return graph_->node_of(id).input(position); }

    [[nodiscard]] ZANT_COLD ValueId operand_of(const Operator* op, ValueId id, Index position) const {
        const auto* node = graph_->producer<ElementwiseNode>(id);
        return node != nullptr && node->instance.op == op ? input_of(id, position) : no_value;
    }

    [[nodiscard]] ZANT_COLD std::optional<float> scalar(ValueId id) const {
        return id != no_value ? graph_->scalar(id) : std::nullopt;
    }

    [[nodiscard]] ZANT_COLD ValueId behind(ViewNode::Kind kind, ValueId id) const {
        for (Index depth = 0; depth < deepest; ++depth) {
            const auto* view = graph_->producer<ViewNode>(id);
            if (view == nullptr || view->kind != kind) break;
            id = input_of(id);
        }
        return id;
    }

    [[nodiscard]] ValueId unshaped(ValueId id) const { return behind(ViewNode::Kind::reshape, id); }
    [[nodiscard]] ValueId unexpanded(ValueId id) const { return behind(ViewNode::Kind::expand, id); }

    [[nodiscard]] ZANT_COLD bool lines_up(ValueId id, const Moment& moment) const {
        if (id == no_value) return false;
        const Shape& shape = (*graph_)[id].shape;
        return broadcasts_to(shape, moment.kept) && shape.product() == moment.kept.product();
    }

    [[nodiscard]] ZANT_COLD ValueId base_of_power(ValueId id, float exponent) const {
        return scalar(operand<Pow>(id, 1)) == exponent ? operand<Pow>(id) : no_value;
    }

    [[nodiscard]] ZANT_COLD ValueId base_of_square(ValueId id) const {
        const ValueId factor = operand<Mul>(id) == operand<Mul>(id, 1) ? operand<Mul>(id) : no_value;
        const ValueId base = or_else(or_else(factor, operand<Square>(id)), base_of_power(id, 2));
        // An exponent with more axes than its base would shift the axes of the sum.
        if (base == no_value || (*graph_)[base].shape != (*graph_)[id].shape) return no_value;
        return or_else(operand<Abs>(base), base);
    }

    /// If `id` is a commuting `op` with a constant, steps to the other operand and returns the constant.
    ZANT_COLD std::optional<float> take_constant(const Operator* op, ValueId& id) const {
        for (const Index side : {1, 0}) {
            const std::optional<float> constant = scalar(operand_of(op, id, side));
            if (!constant) continue;
            id = unshaped(operand_of(op, id, 1 - side));
            return constant;
        }
        return std::nullopt;
    }

    /// If `id` is a Max, Relu or Clip that only sets a lower bound, steps to its operand and returns the bound;
    /// otherwise 0.
    ZANT_COLD float take_lower_bound(ValueId& id) const {
        if (const std::optional<float> bound = take_constant(&operator_of<Max>, id)) return *bound;
        if (operand<Relu>(id) != no_value) id = unshaped(input_of(id));
        if (operand<Clip>(id) == no_value) return 0;
        const auto clip = restored<Clip>(graph_->producer<ElementwiseNode>(id)->instance.attributes);
        // Opsets before 11 write an absent bound as the largest float.
        if (clip.max < 3.4e38F) return 0;
        id = unshaped(input_of(id));
        return clip.min;
    }

    [[nodiscard]] ZANT_COLD std::optional<Moment> moment(ValueId id) const {
        float weight = 1;
        id = unshaped(id);
        for (Index depth = 0; depth < deepest; ++depth) {
            weight *= take_constant(&operator_of<Mul>, id).value_or(1);
            const std::optional<float> divisor = scalar(operand<Div>(id, 1));
            if (!divisor) continue;
            weight /= *divisor;
            id = unshaped(input_of(id));
        }
        const auto* reduce = graph_->producer<ReduceNode>(id);
        if (reduce == nullptr || reduce->kernel.reduction > Reduction::sum_of_squares) return std::nullopt;
        const Shape& shape = (*graph_)[input_of(id)].shape;
        Moment result{input_of(id), reduce->axes, reduced_shape(shape, reduce->axes, true),
                      reduce->kernel.reduction == Reduction::sum_of_squares};
        result.length = permuted(shape, reduce->axes).product();
        const bool is_usable = weight > 0 && weight < unbounded;
        if (result.length == 0 || !is_usable) return std::nullopt;
        result.weight = weight / static_cast<float>(reduce->kernel.reduction == Reduction::mean ? result.length : 1);
        return result;
    }

    [[nodiscard]] ZANT_COLD std::optional<Moment> second_moment(ValueId id) const {
        std::optional<Moment> result = moment(id);
        if (!result || result->is_squared) return result;
        result->input = base_of_square(result->input);
        result->is_squared = true;
        return result->input != no_value ? result : std::nullopt;
    }

    [[nodiscard]] ZANT_COLD bool is_mean_like(ValueId id, const Moment& like) const {
        const std::optional<Moment> mean = moment(id);
        return mean && !mean->is_squared && mean->is_average() && mean->input == like.input && mean->kept == like.kept;
    }

    [[nodiscard]] ZANT_COLD std::optional<Variance> variance(ValueId id) const {
        Variance result;
        result.floor = take_lower_bound(id);
        result.epsilon = take_constant(&operator_of<Add>, id).value_or(0);
        const bool stays_positive = result.epsilon >= 0 && result.floor >= 0;
        if (take_lower_bound(id) != 0 || !stays_positive) return std::nullopt;
        // JAX writes a variance as the mean of the squares less the square of the mean.
        const ValueId mean = base_of_square(unshaped(operand<Sub>(id, 1)));
        const std::optional<Moment> squares = second_moment(mean != no_value ? operand<Sub>(id) : id);
        if (!squares || (mean != no_value && !(squares->is_average() && is_mean_like(mean, *squares))))
            return std::nullopt;
        result.squares = *squares;
        result.is_centered = mean != no_value;
        Moment of_whole = *squares;
        of_whole.input = operand<Sub>(squares->input);
        if (!result.is_centered && of_whole.input != no_value && is_deviation_for(squares->input, of_whole)) {
            result.squares = of_whole;
            result.is_centered = true;
        }
        return result;
    }

    const Graph* graph_;
};

}  // namespace zant::inline ZANT_TARGET::detail
