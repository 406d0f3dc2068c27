// GroupNormalization, LpNormalization and LRN.
#pragma once

#include <limits>

#include "normalization.hpp"
#include "pool.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Before opset 21, the scale and the bias have a value for each group, and not for each channel.
ZANT_COLD inline void import_group_normalization(Import& in) {
    const Shape shape = in.shape(0);
    const std::int64_t given = in.integer("num_groups");
    if (shape.size() < 2) fail("the input is ", shape, ", but must have a batch and a channel axis");
    if (given < 1 || given > INT32_MAX || shape[1] % given != 0)
        fail("num_groups is ", given, ", which does not divide the channels of ", shape);
    const auto groups = static_cast<Index>(given);
    const Shape grouped{shape[0], groups, shape[1] / groups, shape.product(2, shape.size())};
    const Shape each{groups, in.opset() < 21 ? 1 : grouped[2], 1};
    const auto parameter = [&](Index position) {
        return reshape(in, channel_parameter(in, position, {each.product()}), each);
    };
    const ValueId x = reshape(in, in.float_input(0), grouped);
    const ValueId normalized = along_axes(in, x, LayerNormalization{2, in.real("epsilon", 1e-5F)});
    in.output(reshape(in, apply<MulAdd>(in, {normalized, parameter(1), parameter(2)}), shape));
}

/// A line of zeros stays so.
ZANT_COLD inline void import_lp_normalization(Import& in) {
    const ValueId x = in.float_input(0);
    const Dims axes{checked_axis(in.integer("axis", -1), in.shape(0))};
    const std::int64_t p = in.integer("p", 2);
    if (p != 1 && p != 2) fail("p is ", p, ", but must be 1 or 2");
    if (p == 1) {
        const ValueId norm = along_axes(in, apply<Abs>(in, {x}), ReduceSum{axes});
        in.output(apply<Div>(in, {x, apply<Where>(in, {norm, norm, in.builder.scalar(1)})}));
        return;
    }
    NormalizeNode node;
    node.axes = axes;
    node.kernel = {.lines = {}, .centered = false, .floor = std::numeric_limits<float>::min()};
    in.output(in.builder.add(node, {x}, ElementType::float32, in.shape(0)));
}

/// The mean of the squares is an AveragePool along the channels, and the rest is its tail.
ZANT_COLD inline void import_lrn(Import& in) {
    const Shape shape = in.shape(0);
    const std::int64_t size = in.integer("size");
    if (shape.size() < 2) fail("the input is ", shape, ", but must have a batch and a channel axis");
    if (size < 1) fail("size is ", size, ", but must be positive");
    if (shape.product() == 0) {
        in.output(in.float_input(0));
        return;
    }
    const Dims swap{0, 2, 1};
    const ValueId x =
        transpose(in, reshape(in, in.float_input(0), {shape[0], shape[1], shape.product(2, shape.size())}), swap);
    // A window reaches no further than from the first channel to the last.
    const auto before = static_cast<Index>(std::min<std::int64_t>((size - 1) / 2, shape[1] - 1));
    const auto after = static_cast<Index>(std::min<std::int64_t>(size / 2, shape[1] - 1));
    const Index width = before + 1 + after;
    PoolNode node;
    node.spatial =
        checked(resolve_pool, in.builder.shape(x), PoolAttributes{.kernel_shape = {width}, .pads = {before, after}});
    node.averages = node.counts_padding = node.is_anchor = node.writes_once = true;
    const ValueId mean = pool(in, apply<Square>(in, {x}), node);
    const float alpha = in.real("alpha", 1e-4F) * (static_cast<float>(width) / static_cast<float>(size));
    const ValueId base = apply<MulAdd>(in, {mean, in.builder.scalar(alpha), in.builder.scalar(in.real("bias", 1))});
    // Nearly every model has the default exponent, for which two roots are much faster than a power.
    const float beta = in.real("beta", 0.75F);
    const ValueId root = apply<Rsqrt>(in, {base});
    const ValueId factor = beta == 0.75F ? apply<Mul>(in, {apply<Sqrt>(in, {root}), root})
                                         : apply<Pow>(in, {base, in.builder.scalar(-beta)});
    in.output(reshape(in, transpose(in, apply<Mul>(in, {factor, x}), swap), shape));
}

inline constexpr OperatorEntry channel_norm_operators[]{
    {"GroupNormalization", import_group_normalization, 3},
    {"LpNormalization", import_lp_normalization},
    {"LRN", import_lrn},
};

}  // namespace zant::inline ZANT_TARGET::detail
