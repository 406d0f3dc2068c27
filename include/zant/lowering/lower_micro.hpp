// Which quantized layers a microcontroller's kernels take, and with what geometry.
//
// Each function here returns nothing for a layer that they do not take. That one keeps the kernel that it has on any
// other processor.
#pragma once

#include <optional>
#include <string_view>

#include "../kernels/micro/strips.hpp"
#include "lower_integers.hpp"
#include "lower_weightless.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A layer, and the orders in which its input and its result must be dense.
struct MicroAnchor {
    MicroLayer layer;
    Dims input_order;
    Dims result_order;
};

/// The largest pool or Softmax whose sums keep enough bits.
inline constexpr Index longest_micro_sum = 1 << 16;

/// A layer that takes each pixel alone. `sizes` are in the order of memory; the last are the channels.
constexpr MicroLayer pixelwise_layer(MicroOp op, const Shape& sizes, Index outputs) {
    const Index rank = sizes.size();
    const Index columns = rank >= 3 ? sizes[rank - 2] : 1;
    const Index rows = sizes.product(0, rank - 1) / columns;
    return {
        .op = op, .height = {rows, rows}, .width = {columns, columns}, .channels = sizes.back(), .outputs = outputs};
}

constexpr MicroAnchor windowed_anchor(MicroOp op, const Spatial& spatial, const Shape& x, Index outputs) {
    const auto axis = [&](Index i) {
        const Axis own = i < 0 ? Axis{} : spatial.axes[i];
        return MicroAxis{own.input, own.output, own.kernel, own.stride, own.dilation, own.pad};
    };
    const Dims order = channels_last_order(x.size());
    return {{.op = op,
             .batch = x[0],
             .height = axis(spatial.rank - 2),
             .width = axis(spatial.rank - 1),
             .channels = x[1],
             .outputs = outputs},
            order,
            order};
}

/// A convolution or a product whose result is rounded to bytes.
constexpr std::optional<MicroAnchor> micro_anchor(const IntegerAnchor& anchor, const Shape& x, const Shape& result) {
    // Below this many pixels, the tile of four would mostly multiply nothing.
    constexpr Index fewest_pixels = 3;
    if (!anchor.form.rounds || anchor.form.has_weight_zeros || anchor.transA || x.product() == 0) return std::nullopt;
    MicroAnchor found{{}, row_major_order(x.size()), row_major_order(result.size())};
    MicroLayer& layer = found.layer;
    if (anchor.geometry) {
        if (anchor.geometry->spatial.rank > 2) return std::nullopt;
        found = windowed_anchor(MicroOp::convolve, anchor.geometry->spatial, x, anchor.geometry->outputs);
        layer.groups = anchor.geometry->groups;
        if (layer.groups > 1 && layer.groups == layer.channels && layer.groups == layer.outputs)
            layer.op = MicroOp::depthwise;
    } else {
        layer = pixelwise_layer(MicroOp::convolve, x, result.back());
    }
    const auto is_whole = [](const MicroAxis& axis) {
        return axis.kernel == axis.input && axis.output == 1 && axis.is_inside(0);
    };
    if (!anchor.geometry && x.product() / x.back() < fewest_pixels) {
        layer = pixelwise_layer(MicroOp::multiply_rows, {x.product() / x.back(), x.back()}, layer.outputs);
    } else if (layer.groups == 1 && is_whole(layer.height) && is_whole(layer.width) && layer.batch < fewest_pixels) {
        // A window that is the whole image lies in the order of its filter.
        layer = pixelwise_layer(MicroOp::multiply_rows, {layer.batch, layer.depth()}, layer.outputs);
    }
    layer.unsigned_input = !anchor.form.signed_input;
    return found;
}

constexpr std::optional<MicroAnchor> micro_pool(MicroOp op, const Spatial& spatial, const Shape& x,
                                                bool counts_padding) {
    if (spatial.rank > 2 || x.product() == 0) return std::nullopt;
    for (Index i = 0; i < spatial.rank; ++i) {
        const Axis& axis = spatial.axes[i];
        const bool has_empty_window = axis.pad >= axis.kernel || axis.origin(axis.output - 1) >= axis.input;
        const bool passes_padding = axis.span(axis.output) > axis.pad + axis.input + axis.pad_after;
        if (axis.dilation > 1 || has_empty_window || (counts_padding && passes_padding)) return std::nullopt;
    }
    MicroAnchor found = windowed_anchor(op, spatial, x, x[1]);
    found.layer.counts_padding = counts_padding;
    return found.layer.taps() <= longest_micro_sum ? std::optional{found} : std::nullopt;
}

/// A mean over some axes is a pool with one window. The first axis is its batch unless it is among them.
constexpr std::optional<MicroAnchor> micro_mean(const Shape& x, const Dims& axes, Index result_rank) {
    const Index length = permuted(x, axes).product();
    if (x.product() == 0 || axes.empty() || length > longest_micro_sum) return std::nullopt;
    Dims order = contains(axes, 0) ? Dims{} : Dims{0};
    const Index batch = order.empty() ? 1 : x[0];
    for (const bool reduced : {true, false}) {
        for (Index axis = 0; axis < x.size(); ++axis) {
            if (contains(axes, axis) == reduced && !contains(order, axis)) order.push_back(axis);
        }
    }
    const Index channels = x.product() / batch / length;
    return MicroAnchor{{.op = MicroOp::average_pool,
                        .batch = batch,
                        .height = {},
                        .width = {.input = length, .kernel = length},
                        .channels = channels,
                        .outputs = channels},
                       order,
                       row_major_order(result_rank)};
}

/// A mean or a Softmax.
template <class Kernel>
constexpr std::optional<MicroAnchor> micro_anchor(const LinesAnchor<Kernel>& anchor, [[maybe_unused]] const Shape& x,
                                                  [[maybe_unused]] const Shape& result) {
    [[maybe_unused]] const Dims& axes = anchor.axes;
    if constexpr (std::is_same_v<Kernel, ReduceKernel>) {
        if (anchor.kernel.reduction == Reduction::mean) return micro_mean(x, axes, result.size());
    } else if constexpr (std::is_same_v<Kernel, SoftmaxKernel>) {
        if (anchor.kernel.logarithm || axes.size() != 1 || x.product() == 0 || x[axes[0]] > longest_micro_sum)
            return std::nullopt;
        const Dims order = order_ending_in(x.size(), axes[0]);
        return MicroAnchor{pixelwise_layer(MicroOp::softmax, permuted(x, order), x[axes[0]]), order, order};
    }
    return std::nullopt;
}

/// The first operand of a sum or a product must have the result's shape. If both do, it is the one that is computed
/// later, which can then come in strips.
constexpr bool swaps_operands(const Shape& result, const Shape& first, const Shape& second, bool is_second_later) {
    return first != result || (second == result && is_second_later);
}

/// A sum or a product of `x`, which lies in `order`, and of a tensor with its shape or with that of one of its pixels.
constexpr std::optional<MicroAnchor> micro_pair(MicroOp op, const Shape& result, const Dims& order, const Shape& x,
                                                const Shape& second) {
    if (x != result || x.empty() || x.product() == 0) return std::nullopt;
    MicroLayer layer = pixelwise_layer(op, permuted(x, order), x[order.back()]);
    layer.broadcasts = second.product() != x.product();
    const Index own = order.back() - (x.size() - second.size());
    if (layer.broadcasts && (own < 0 || second[own] != layer.channels || second.product() != layer.channels))
        return std::nullopt;
    return MicroAnchor{layer, order, order};
}

/// The layers of one step: one, or several that run in strips.
struct MicroGroup {
    StripKernel strips;
    Dims input_order;
    Dims second_order;
    Dims result_order;

    constexpr MicroGroup(const MicroAnchor& anchor, MicroUnit unit, Index second_rank)
        : strips{unit, 1, 1, {anchor.layer}}, input_order{anchor.input_order}, result_order{anchor.result_order} {
        for (const Index axis : input_order) {
            if (const Index own = axis - (input_order.size() - second_rank); own >= 0) second_order.push_back(own);
        }
    }

    /// Appends the one layer of `next`, which alone reads this group's result, if it can take that in strips.
    constexpr bool join(const MicroGroup& next, Index strip_rows) {
        const MicroLayer& layer = next.strips.layers[0];
        strips.strip_rows = strip_rows;
        if (result_order != next.input_order || !strips.can_take(layer)) return false;
        strips.layers[strips.count++] = layer;
        result_order = next.result_order;
        if (layer.has_second()) second_order = next.second_order;
        return true;
    }

    /// Calls `function` with its kernel.
    constexpr void visit(auto function) const {
        if (strips.count > 1) {
            function(strips);
        } else {
            function(MicroKernel{strips.unit, strips.layers[0]});
        }
    }

    [[nodiscard]] constexpr std::string_view label() const {
        constexpr std::string_view labels[]{"MicroConv",        "MicroMatMul", "MicroDepthwise", "MicroMaxPool",
                                            "MicroAveragePool", "MicroAdd",    "MicroMul",       "MicroSoftmax"};
        return strips.count > 1 ? "MicroStrips" : labels[static_cast<int>(strips.layers[0].op)];
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
