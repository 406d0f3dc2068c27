#include "layers.hpp"

#include <algorithm>

namespace zant::test::fused {
namespace {

using detail::concatenated;

/// ConvAttributes promises about ten times the rounding error.
constexpr double winograd_tolerance = 10 * usual_tolerance;

struct Channels {
    Index groups = 1;
    /// Both per group.
    Index inputs = 1;
    Index outputs = 1;
};

ConvKind random_kind(Trial& trial) {
    return static_cast<ConvKind>(trial.between(0, static_cast<Index>(ConvKind::winograd)));
}

Channels random_channels(Trial& trial, ConvKind kind) {
    const Index most = trial.is_large() ? 150 : 70;
    switch (kind) {
        case ConvKind::pointwise: return {1, trial.size(2 * most), trial.size(2 * most)};
        case ConvKind::grouped: return {trial.between(2, 5), trial.size(20), trial.size(most)};
        case ConvKind::depthwise:
        case ConvKind::depthwise_3x3: return {1 + trial.size(2 * most), 1, 1};
        case ConvKind::first_layer: return {1, trial.among({1, 3, 3, 4}), trial.among({8, 16, 24, 32, 33, 64})};
        case ConvKind::winograd: return {1, 7 + trial.size(most / 2), 7 + trial.size(most)};
        case ConvKind::dense: break;
    }
    return {1, trial.size(most / 2), trial.size(most)};
}

/// Often the same along every axis, as in real networks.
Dims per_axis(Trial& trial, Index count, const Dims& choices) {
    Dims values = Dims::filled(count, trial.among(choices));
    if (trial.one_in(2)) std::ranges::generate(values, [&] { return trial.among(choices); });
    return values;
}

Shape random_kernel(Trial& trial, ConvKind kind, Index rank) {
    if (kind == ConvKind::pointwise) return Dims::filled(rank, 1);
    if (kind == ConvKind::winograd || kind == ConvKind::depthwise_3x3) return Dims::filled(rank, 3);
    return rank == 3 ? per_axis(trial, rank, {1, 2, 3}) : per_axis(trial, rank, {1, 2, 3, 3, 3, 5, 5, 7});
}

void choose_steps(Trial& trial, Index rank, auto& attributes) {
    if (!trial.one_in(3)) attributes.strides = per_axis(trial, rank, {1, 1, 2, 2, 3});
    if (trial.one_in(3)) attributes.dilations = per_axis(trial, rank, {1, 2, 3});
    trial.note("strides", attributes.strides);
    trial.note("dilations", attributes.dilations);
}

void choose_padding(Trial& trial, Index rank, auto& attributes) {
    if (trial.one_in(4)) {
        attributes.auto_pad = static_cast<AutoPad>(trial.between(1, 3));
    } else if (!trial.one_in(4)) {
        attributes.pads = per_axis(trial, 2 * rank, {0, 1, 1, 2, 4});
    }
    trial.note("auto_pad", {static_cast<Index>(attributes.auto_pad)});
    trial.note("pads", attributes.pads);
}

Index span_of(const Shape& kernel, const Dims& dilations, Index axis) {
    return (kernel[axis] - 1) * (dilations.empty() ? 1 : dilations[axis]) + 1;
}

/// An input with room for the window. Its size follows from the multiply-adds that a pixel takes.
Shape random_input(Trial& trial, Index channels, const Shape& kernel, const auto& attributes, Index work) {
    const Index rank = kernel.size();
    const Index batch = trial.one_in(30) ? 0 : trial.among({1, 1, 2, 3});
    const Index budget = (trial.is_large() ? 8'000'000 : 400'000) / std::max<Index>(batch, 1);
    const Index pixels = std::clamp<Index>(budget / (work + 60 * channels), 4, trial.is_large() ? 4000 : 300);
    Shape image = trial.shape(rank, pixels);
    for (Index i = 0; i < rank; ++i) {
        const Index padding = attributes.pads.empty() ? 0 : attributes.pads[i] + attributes.pads[rank + i];
        const bool always_fits =
            attributes.auto_pad == AutoPad::same_upper || attributes.auto_pad == AutoPad::same_lower;
        image[i] = std::max({image[i], Index{1}, always_fits ? 1 : span_of(kernel, attributes.dilations, i) - padding});
    }
    return concatenated({batch, channels}, image);
}

void add_bias(Trial& trial, ConvLayer& layer) {
    if (trial.one_in(4)) return;
    Array bias = trial.array({layer.y.shape[1]});
    layer.bias = trial.place("bias", bias);
    bias.shape = concatenated(bias.shape, Dims::filled(layer.y.shape.size() - 2, 1));
    layer.y = layer.y + bias;
}

}  // namespace

ConvLayer random_conv(Trial& trial, ConvKind kind, Index rank) {
    const auto [groups, inputs, outputs] = random_channels(trial, kind);
    const Shape kernel = random_kernel(trial, kind, rank);
    ConvLayer layer;
    ConvAttributes& attributes = layer.attributes;
    attributes.group = groups;
    attributes.winograd = kind == ConvKind::winograd || trial.one_in(4);
    trial.note("kind, group, winograd", {static_cast<Index>(kind), groups, attributes.winograd});
    const bool is_plain = kind == ConvKind::pointwise && !trial.one_in(3);
    if (kind == ConvKind::depthwise_3x3) {
        attributes.strides = Dims::filled(rank, trial.between(1, 2));
        attributes.pads = per_axis(trial, 2 * rank, {0, 1, 1});
        trial.note("strides", attributes.strides);
        trial.note("pads", attributes.pads);
    } else if (!is_plain) {
        if (kind != ConvKind::winograd) choose_steps(trial, rank, attributes);
        choose_padding(trial, rank, attributes);
    }
    const Array weights = trial.weights(concatenated({groups * outputs, inputs}, kernel), inputs * kernel.product());
    const Index work = weights.size() + 60 * groups * outputs;
    layer.x = trial.array(random_input(trial, groups * inputs, kernel, attributes, work));
    layer.weights = trial.place("weights", weights);
    layer.y = reference::conv(layer.x, weights, attributes);
    if (attributes.winograd) layer.tolerance = winograd_tolerance;
    add_bias(trial, layer);
    return layer;
}

ConvLayer random_conv_of_any_kind(Trial& trial, Index rank) { return random_conv(trial, random_kind(trial), rank); }

ConvLayer random_conv_transpose(Trial& trial) {
    const Index rank = trial.among({1, 2, 2, 2, 3});
    const ConvKind kind = random_kind(trial);
    const auto [groups, inputs, outputs] = random_channels(trial, rank == 3 ? ConvKind::grouped : kind);
    const Shape kernel = random_kernel(trial, kind, rank);
    ConvLayer layer;
    ConvAttributes& attributes = layer.attributes;
    attributes.group = groups;
    attributes.winograd = kind == ConvKind::winograd;
    trial.note("kind, group", {static_cast<Index>(kind), groups});
    choose_steps(trial, rank, attributes);
    choose_padding(trial, rank, attributes);
    const Array weights = trial.weights(concatenated({groups * inputs, outputs}, kernel), inputs * kernel.product());
    const Dims strides = attributes.strides.empty() ? Dims::filled(rank, 1) : attributes.strides;
    const Index work = (weights.size() + 60 * groups * outputs) * strides.product();
    Shape input = random_input(trial, groups * inputs, Dims::filled(rank, 1), attributes, work);
    const bool pads_output = trial.one_in(3);
    const bool names_output = attributes.pads.empty() && attributes.auto_pad != AutoPad::valid && trial.one_in(2);
    for (Index i = 0; i < rank; ++i) {
        const auto full = [&] { return (input[2 + i] - 1) * strides[i] + span_of(kernel, attributes.dilations, i); };
        while (!attributes.pads.empty() && full() <= attributes.pads[i] + attributes.pads[rank + i]) ++input[2 + i];
        if (pads_output) attributes.output_padding.push_back(trial.between(0, strides[i] - 1));
        if (names_output) attributes.output_shape.push_back(std::max<Index>(full() + trial.between(-3, 1), 1));
    }
    trial.note("output_padding", attributes.output_padding);
    trial.note("output_shape", attributes.output_shape);
    layer.x = trial.array(input);
    layer.weights = trial.place("weights", weights);
    layer.y = reference::conv_transpose(layer.x, weights, attributes);
    if (attributes.winograd) layer.tolerance = winograd_tolerance;
    add_bias(trial, layer);
    return layer;
}

PoolLayer random_pool(Trial& trial) {
    const Index rank = trial.among({1, 2, 2, 2, 3});
    PoolAttributes attributes{.kernel_shape = random_kernel(trial, ConvKind::dense, rank)};
    const Shape& kernel = attributes.kernel_shape;
    choose_steps(trial, rank, attributes);
    choose_padding(trial, rank, attributes);
    // Runtimes decline padding as wide as the window, and disagree on ceil_mode together with auto_pad.
    for (Index i = 0; i < attributes.pads.size(); ++i) attributes.pads[i] %= kernel[i % rank];
    attributes.ceil_mode = attributes.auto_pad == AutoPad::notset && trial.one_in(2);
    attributes.count_include_pad = trial.one_in(2);
    trial.note("pads within the window", attributes.pads);
    trial.note("kernel_shape", kernel);
    trial.note("ceil_mode, count_include_pad", {attributes.ceil_mode, attributes.count_include_pad});
    const Index channels = trial.one_in(40) ? 0 : trial.size(150);
    return {trial.array(random_input(trial, channels, kernel, attributes, 1 + channels * kernel.product())),
            attributes};
}

}  // namespace zant::test::fused
