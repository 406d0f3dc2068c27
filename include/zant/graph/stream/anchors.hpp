// Convolutions, pools and products in a stream.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "../operators/matmul.hpp"
#include "../operators/pool.hpp"
#include "streamer.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// An anchor whose kernel takes the stage's tail. Its step is added once the tail's operands are known, since it may
/// have to wait for them.
struct Pending {
    Taps taps;
    Index channels = 0;
    Streamer::Kind kind = Streamer::Kind::convolve;
    /// Sets the kernel, and packs its weights.
    std::function<void(PlannedFrameStep& step, const Taps& taps)> complete;
};

/// `pack(kernel, to)` writes the weights of either kind of convolution.
template <class Pack>
Pending pending_convolution(Streamer& s, const Taps& taps, Index channels, bool is_depthwise, Pack pack) {
    return {taps, channels, is_depthwise ? Streamer::Kind::depthwise : Streamer::Kind::convolve,
            [=, &s](PlannedFrameStep& step, const Taps& own) {
                const auto fill = [&](const auto& kernel) {
                    pack(kernel, s.add_weights(kernel.weight_floats(), step.wiring.weights));
                };
                is_depthwise ? fill(step.kernel.depthwise = {own.window})
                             : fill(step.kernel.convolve = {own.window, channels});
            }};
}

/// The window's axis that runs along time, or null if the first input has none there.
ZANT_COLD inline Axis* window_in_time(const Streamer& s, Spatial& spatial, const Spatial& longer) {
    const Index axis = s.timed.time_axis(s.node->inputs[0]);
    for (std::size_t i = 1; i < s.node->inputs.size(); ++i) {
        const ValueId id = s.node->inputs[i];
        if (axis == 1 || (id != no_value && s.timed.time_axis(id) >= 0))
            s.decline("its filters change with the signal's length");
    }
    if (axis < 2) return nullptr;
    Axis& own = spatial.axes[axis - 2];
    if (own.spacing == 1) s.check_stride(own.stride);
    if (own.pad != longer.axes[axis - 2].pad || own.kernel != longer.axes[axis - 2].kernel)
        s.decline(TimedGraph::depends_on_length);
    return &own;
}

/// Whether each frame is one pixel, as the kernels of a stream take it.
ZANT_COLD inline bool has_only_channels(const Streamer& s, const Spatial& spatial, const Axis* time) {
    const auto is_plain = [&](const Axis& axis) { return &axis == time || axis.is_single(); };
    return time != nullptr && s.graph[s.node->inputs[0]].shape[0] == 1 &&
           std::all_of(spatial.axes, spatial.axes + spatial.rank, is_plain);
}

/// Runs an ordinary window over each frame's taps. `time` is an axis of `primitive`, or null.
template <class WindowNode>
ZANT_COLD Flow window_on_each_frame(Streamer& s, WindowNode& primitive, Axis* time, float padding) {
    if (time == nullptr) return s.on_each_frame(s.node->primitive);
    if (time->spacing > 1) s.decline("a stream can upsample by a transposed convolution only along a single axis");
    const Taps taps = s.taps(s.flow(s.node->inputs[0]), *time, padding);
    *time = {.input = time->kernel, .kernel = time->kernel};
    return s.on_each_frame(Builder::make_primitive(primitive), 0, &taps);
}

/// A transposed convolution computes all the frames that one input frame becomes side by side, and then takes them
/// apart.
ZANT_COLD inline Flow stream_upsampling(Streamer& s, const ConvGeometry& geometry, const Axis& time,
                                        const float* weights, const float* bias) {
    const Index stride = time.spacing;
    const Index inputs = s.graph[s.node->inputs[0]].shape[1];
    const Index outputs = geometry.outputs;
    // Without a stride, only the taps that are not zeros count.
    const Axis window{.kernel = stride == 1 ? time.kernel : ceil_div(time.span(1), stride),
                      .dilation = stride == 1 ? time.dilation : 1};
    Axis causal = window;
    causal.pad = window.span(1) - 1;
    Taps taps = s.taps(s.flow(s.node->inputs[0]), causal);
    PlannedFrameStep& step = s.add_windowed(Streamer::Kind::convolve, taps, stride * outputs);
    const ConvolveFrames& kernel = step.kernel.convolve = {taps.window, stride * outputs};
    const Index group_outputs = outputs / geometry.groups;
    kernel.pack(
        s.add_weights(kernel.weight_floats(), step.wiring.weights),
        [&](Index n) { return bias != nullptr ? bias[n % outputs] : 0; },
        [&](Index tap, Index k, Index n) {
            const Index position = n / outputs + (window.kernel - 1 - tap) * window.dilation * stride;
            const bool exists = position % time.dilation == 0 && position / time.dilation < time.kernel &&
                                k / (inputs / geometry.groups) == n % outputs / group_outputs;
            return exists ? weights[(k * group_outputs + n % group_outputs) * time.kernel + position / time.dilation]
                          : 0;
        });
    const Flow all = s.copied(taps.result, taps.result.rate * stride, taps.result.delay * stride, stride);
    // The file's padding cuts frames off the front.
    return s.padded(all, time.pad - (time.span(1) - 1), 0);
}

/// Sets either `result` or the return value.
ZANT_COLD inline std::optional<Pending> stream_conv(Streamer& s, ConvNode conv, Flow& result) {
    ConvGeometry& geometry = conv.geometry;
    Axis* const time = window_in_time(s, geometry.spatial, s.timed.twin<ConvNode>(*s.node).geometry.spatial);
    const std::optional<const float*> weights = s.known_floats(s.node->inputs[1]);
    const std::optional<const float*> bias = s.known_floats(s.node->input(2));
    const Index inputs = s.graph[s.node->inputs[0]].shape[1];
    const bool is_depthwise = geometry.groups > 1 && geometry.groups == inputs && geometry.outputs == inputs;
    const bool is_plain = weights && bias && has_only_channels(s, geometry.spatial, time);
    if (is_plain && geometry.transposed) {
        result = stream_upsampling(s, geometry, *time, *weights, *bias);
    } else if (is_plain && (geometry.groups == 1 || is_depthwise)) {
        return pending_convolution(s, s.taps(s.flow(s.node->inputs[0]), *time), geometry.outputs, is_depthwise,
                                   [=](const auto& kernel, float* to) {
                                       pack_filters(kernel, is_depthwise ? 1 : inputs, *weights, *bias, to);
                                   });
    } else {
        result = window_on_each_frame(s, conv, time, 0);
    }
    return std::nullopt;
}

ZANT_COLD inline std::optional<Pending> stream_pool(Streamer& s, PoolNode pool, Flow& result) {
    Axis* const time = window_in_time(s, pool.spatial, s.timed.twin<PoolNode>(*s.node).spatial);
    if (s.timed.time_axis(s.node->inputs[0]) == 1 || time == nullptr) {
        result = s.on_each_frame(s.node->primitive);
        return std::nullopt;
    }
    if (pool.averages && !pool.counts_padding && time->pad > 0)
        s.decline(
            "it leaves its padding out of the average, so its first frames differ from all others; set "
            "count_include_pad");
    if (!pool.averages || !has_only_channels(s, pool.spatial, time)) {
        result = window_on_each_frame(s, pool, time, pool.averages ? 0 : -unbounded);
        return std::nullopt;
    }
    const Flow x = s.flow(s.node->inputs[0]);
    return pending_convolution(s, s.taps(x, *time), x.channels, true, [](const auto& kernel, float* to) {
        kernel.pack(
            to, [](Index /*n*/) { return 0.0F; },
            [&](Index /*tap*/, Index /*k*/, Index /*n*/) { return 1 / static_cast<float>(kernel.window.taps); });
    });
}

/// A product of each frame, as one row, and a constant matrix.
struct FrameProduct {
    const float* weights;
    const float* bias;
    Index columns;
};

ZANT_COLD inline std::optional<FrameProduct> as_frame_product(const Streamer& s, const Node& node) {
    const auto* product = node.as<MatMulNode>();
    if (product == nullptr || product->attributes.transA || s.timed.time_axis(node.inputs[0]) < 0) return std::nullopt;
    const std::optional<const float*> weights = s.known_floats(node.inputs[1]);
    const std::optional<const float*> bias = s.known_floats(node.input(2));
    const Shape x = s.timed.frame_shape(node.inputs[0]);
    const Index columns = s.timed.frame_shape(node.output()).product();
    if (!weights || !bias || s.graph[node.inputs[1]].shape.size() != 2 || s.timed.time_axis(node.output()) < 0 ||
        x.product() != x.back() || (*bias != nullptr && s.graph[node.input(2)].shape.product() != columns))
        return std::nullopt;
    return FrameProduct{*weights, *bias, columns};
}

ZANT_COLD inline Pending stream_product(Streamer& s, const FrameProduct& product) {
    const GemmAttributes factors = s.node->as<MatMulNode>()->attributes;
    return {s.taps(s.flow(s.node->inputs[0]), {}), product.columns, Streamer::Kind::convolve,
            [=, &s](PlannedFrameStep& step, const Taps& taps) {
                const ConvolveFrames& kernel = step.kernel.convolve = {taps.window, product.columns};
                pack_product(kernel, factors.alpha, factors.beta, factors.transB, product.weights, product.bias,
                             s.add_weights(kernel.weight_floats(), step.wiring.weights));
            }};
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
