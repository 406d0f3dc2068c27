// Anchors with one kernel and no matrix of weights: pools, whatever works along axes, and the composite ones.
#pragma once

#include "../ops/along_axes.hpp"
#include "../ops/composite.hpp"
#include "../ops/pool.hpp"
#include "lowered.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `kernel` has all its parameters but the window, which depends on the input's layout.
template <class Kernel>
struct PoolAnchor {
    Spatial spatial;
    Kernel kernel{};
};

template <Pools Op>
constexpr auto anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    const Shape& x = operands.x.shape;
    const Spatial spatial = resolve_pool(x, op.attributes, fault);
    operands.result = spatial.output_shape(x[0], x[1]);
    return PoolAnchor<decltype(op.kernel({}))>{spatial, op.kernel({})};
}

template <class Kernel>
constexpr LoweredTo<Kernel> lower(const PoolAnchor<Kernel>& anchor, const OperandLayouts& operands,
                                  const Target& /*target*/, auto /*options*/) {
    Kernel kernel = anchor.kernel;
    kernel.window = plan_sliding(anchor.spatial.window(operands.x));
    return {{kernel}, by_pixels(operands.x.rank())};
}

/// A reduction, a Softmax or a normalization. It works on *lines*: the elements that differ only along `axes`.
/// `kernel` has all its parameters but the lines, which depend on the input's layout.
template <class Kernel>
struct LinesAnchor {
    Dims axes;
    Kernel kernel{};
};

template <AlongAxes Op>
constexpr auto anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    const Shape& x = operands.x.shape;
    const Dims axes = op.along(x, fault);
    operands.result = op.output_shape(x, axes);
    return LinesAnchor<decltype(op.kernel({}))>{axes, op.kernel({.length = permuted(x, axes).product()})};
}

/// The order in which to take an input's lines, and whether it must first be copied into that order.
struct LinePlan {
    Dims order;
    Lines lines;
    bool copies = false;
};

constexpr LinePlan plan_lines(const Layout& input, const Dims& axes) {
    // Many lines that are shorter than a vector go faster side by side, even at the price of a copy.
    constexpr Index vector_length = 8;
    constexpr Index many = 64;
    const Dims own = order_of(input);
    Dims others;
    Dims along;
    for (const Index axis : own) (contains(axes, axis) ? along : others).push_back(axis);
    const Index length = permuted(input.shape, along).product();
    const Index count = permuted(input.shape, others).product();
    const bool is_short = length < vector_length && count >= many;
    const std::optional<Lines> lines = find_lines(input, own, axes);
    if (lines && (!is_short || lines->inner >= vector_length)) return {own, *lines, false};
    if (is_short) return {concatenated(along, others), {1, 0, length, count, count}, true};
    return {concatenated(others, along), {count, length, length, 1, 1}, true};
}

/// The order of a result that may have lost `axes`.
constexpr Dims surviving_order(const Dims& order, const Dims& axes, Index result_rank) {
    if (result_rank == order.size()) return order;
    Dims result;
    for (const Index axis : order) {
        Index position = axis;
        for (const Index gone : axes) position -= gone < axis ? 1 : 0;
        if (!contains(axes, axis)) result.push_back(position);
    }
    return result;
}

template <class Kernel>
constexpr LoweredTo<Kernel> lower(const LinesAnchor<Kernel>& anchor, const OperandLayouts& operands,
                                  const Target& /*target*/, auto /*options*/) {
    const LinePlan plan = plan_lines(operands.x, anchor.axes);
    Kernel kernel = anchor.kernel;
    kernel.lines = plan.lines;
    return {{kernel},
            {surviving_order(plan.order, anchor.axes, operands.result.size())},
            plan.copies ? std::optional{plan.order} : std::nullopt};
}

/// A composite operator is its own anchor.
template <Composite Op>
constexpr Op anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    operands.result = op.plan(dense(operands.x.shape), fault).result;
    return op;
}

template <Composite Op>
constexpr auto lower(const Op& op, const OperandLayouts& operands, const Target& /*target*/, auto /*options*/) {
    const Dims order = order_of(operands.x);
    Fault checked_before;
    const auto plan = op.plan(dense(operands.x.shape, order), checked_before);
    return LoweredTo<decltype(plan.kernel)>{
        {plan.kernel}, {plan.order}, is_dense(operands.x, order) ? std::nullopt : std::optional{order}, Recurs<Op>};
}

}  // namespace zant::inline ZANT_TARGET::detail
