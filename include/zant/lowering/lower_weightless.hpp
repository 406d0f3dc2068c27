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

/// Compares the two ways to pool by their operations on vectors, for one row of outputs.
ZANT_COLD ZANT_NOINLINE constexpr bool pools_separably(const Window& window, const Target& target) {
    // Storing a vector and loading it again, transposing one, and setting a row up.
    constexpr double per_pass = 1;
    constexpr double per_rearranged = 3;
    constexpr double per_row = 20;
    const SeparablePooling separable{window};
    if (!separable.has_dense_rows()) return false;
    const auto real = [](Index count) { return static_cast<double>(count); };
    const auto vectors = [&](Index floats) { return real(ceil_div(floats, target.vector_floats)); };
    const Axis& width = window.width;
    const double line = vectors(width.span(width.output) * separable.pixel_floats());
    const double taps = real(window.depth.kernel * window.height.kernel + width.kernel);
    // Only a stride of 2 along a plane is taken with vectors.
    const bool picks_pixels = width.stride > (separable.is_planar() ? 2 : 1);
    const double picking = picks_pixels ? real(width.output) * vectors(separable.pixel_floats()) : 0;
    const double by_rows = real(separable.planes()) * (line * (taps + 2 * per_pass) + picking + per_row);
    const double relaid = window.is_channels_last()
                              ? 0
                              : per_rearranged * real(width.stride * window.height.stride * window.depth.kernel + 1);
    const double partial = window.channels < target.vector_floats ? real(window.taps()) : 0;
    return by_rows < real(width.output) * vectors(window.channels) * (real(window.taps()) + relaid + partial);
}

template <class Kernel>
constexpr LoweredTo<Kernel> lower(const PoolAnchor<Kernel>& anchor, const OperandLayouts& operands,
                                  const Target& target, auto /*options*/) {
    const Window window = anchor.spatial.window(operands.x);
    const Index rank = operands.x.rank();
    Kernel kernel = anchor.kernel;
    kernel.is_separable = pools_separably(window, target);
    kernel.window = kernel.is_separable ? SeparablePooling::plan(window) : plan_sliding(window);
    if (!kernel.is_separable) return {{kernel}, by_pixels(rank)};
    return {{kernel}, {SeparablePooling{window}.is_planar() ? row_major_order(rank) : channels_last_order(rank)}};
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

/// `reads_once` says that the kernel passes over a line only once, and in vectors whatever the layout.
constexpr LinePlan plan_lines(const Layout& input, const Dims& axes, bool reads_once) {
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
    // Two or three long lines side by side would leave most lanes idle in every pass, so they are copied apart.
    const bool is_narrow = !reads_once && lines && lines->inner > 1 && lines->inner < 4 && length >= many;
    if (lines && !is_narrow && (!is_short || lines->inner >= vector_length)) return {own, *lines, false};
    if (is_short) return {concatenated(along, others), {1, 0, length, count, count}, true};
    return {concatenated(others, along), {count, length, length, 1, 1}, true};
}

/// Spares a reduction its copy if the outermost axis is all that keeps its lines from being dense.
ZANT_COLD constexpr void use_segments(Layout input, const Dims& axes, LinePlan& plan, ReduceKernel& kernel) {
    // Each segment adds a rounding, and a short one would not fill its vectors.
    constexpr Index most_segments = 1024;
    constexpr Index shortest = 16;
    const Dims order = order_of(input);
    if (order.empty() || !contains(axes, order[0])) return;
    const Index segments = std::exchange(input.shape[order[0]], 1);
    const std::optional<Lines> lines = find_lines(input, order, axes);
    if (segments < 2 || segments > most_segments || !lines || !lines->lengthwise() || lines->length < shortest) return;
    plan = {order, *lines, false};
    kernel.segments = segments;
    kernel.segment_step = input.strides[order[0]];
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
    constexpr bool reduces = std::is_same_v<Kernel, ReduceKernel>;
    LinePlan plan = plan_lines(operands.x, anchor.axes, reduces);
    Kernel kernel = anchor.kernel;
    if constexpr (reduces) {
        if (plan.copies) use_segments(operands.x, anchor.axes, plan, kernel);
    }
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
