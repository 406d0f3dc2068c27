// Resolves the attributes that ONNX's convolutions and pools share.
#pragma once

#include <cstdint>

#include "../core/message.hpp"
#include "../kernels/window.hpp"

namespace zant {

enum class AutoPad : std::uint8_t { notset, same_upper, same_lower, valid };

/// ONNX's attributes of Conv and ConvTranspose. An empty list takes ONNX's default.
struct ConvAttributes {
    Dims strides{};
    /// The beginning of each spatial axis, then the end of each.
    Dims pads{};
    Dims dilations{};
    Index group = 1;
    AutoPad auto_pad = AutoPad::notset;
    /// These two are ConvTranspose's alone.
    Dims output_padding{};
    Dims output_shape{};
    /// Lets 3x3 layers use Winograd's algorithm, which is up to 3x as fast and rounds about 10x as much.
    bool winograd = true;
};

/// ONNX's attributes of MaxPool and AveragePool.
struct PoolAttributes {
    Dims kernel_shape{};
    Dims strides{};
    Dims pads{};
    Dims dilations{};
    AutoPad auto_pad = AutoPad::notset;
    bool ceil_mode = false;
    bool count_include_pad = false;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// A window's axes, in ONNX's order, before the input has a layout.
struct Spatial {
    Index rank = 0;
    Axis axes[3]{};

    [[nodiscard]] constexpr Shape output_shape(Index batch, Index channels) const {
        Shape shape{batch, channels};
        for (Index i = 0; i < rank; ++i) shape.push_back(axes[i].output);
        return shape;
    }

    /// Which of the axes become the kernel's depth, height and width, or -1 for none. An axis of one element that the
    /// window leaves as it is drops out, so that the innermost loop runs along a longer one.
    /// A spaced axis stays, since spacing changes how weights are packed.
    [[nodiscard]] constexpr Dims roles() const {
        Dims roles{-1, -1, -1};
        Index role = 2;
        for (Index i = rank - 1; i >= 0; --i) {
            if (!axes[i].is_single()) roles[role--] = i;
        }
        return roles;
    }

    [[nodiscard]] constexpr Window window(const Layout& input) const {
        const Dims role = roles();
        const auto axis = [&](Index i) {
            if (i < 0) return Axis{};
            Axis result = axes[i];
            result.step = input.strides[2 + i];
            return result;
        };
        const Index channels = input.shape[1];
        return {input.shape[0], input.strides[0], channels,     channels > 1 ? input.strides[1] : 1,
                axis(role[0]),  axis(role[1]),    axis(role[2])};
    }
};

/// Sizes past this would overflow the arithmetic below; no real window comes near.
inline constexpr Index largest_attribute = Index{1} << 24;

/// The attribute's values, or `size` copies of `fallback` if it is absent.
ZANT_COLD ZANT_NOINLINE constexpr Dims checked_attribute(const char* name, const Dims& values, Index size,
                                                         Index fallback, Fault& fault) {
    if (values.empty()) return Dims::filled(size, fallback);
    if (values.size() != size) fault.report(name, " has ", values.size(), " values, but ", size, " are needed");
    for (const Index value : values) {
        if (value < fallback || value > largest_attribute) {
            fault.report(name, " holds ", value, "; it must be from ", fallback, " to ", largest_attribute);
        }
    }
    return values;
}

/// Checks the attributes and fills in the window's axes, except for their output sizes and automatic padding.
template <class Attributes>
ZANT_COLD ZANT_NOINLINE constexpr Spatial read_axes(const Shape& input, const Dims& kernel,
                                                    const Attributes& attributes, Fault& fault) {
    const Index rank = input.size() - 2;
    if (rank < 1 || rank > 3) fault.report("the input is ", input, ", but must be N x C x 1 to 3 spatial axes");
    if (kernel.size() != rank)
        fault.report("the kernel has ", kernel.size(), " spatial axes, but the input is ", input);
    if (fault) return {};
    const Dims sizes = checked_attribute("the kernel's shape", kernel, rank, 1, fault);
    const Dims strides = checked_attribute("strides", attributes.strides, rank, 1, fault);
    const Dims dilations = checked_attribute("dilations", attributes.dilations, rank, 1, fault);
    Dims pads = checked_attribute("pads", attributes.pads, 2 * rank, 0, fault);
    if (fault) return {};
    if (attributes.auto_pad != AutoPad::notset) pads = Dims::filled(2 * rank, 0);
    Spatial spatial{rank};
    for (Index i = 0; i < rank; ++i) {
        spatial.axes[i] = {input[2 + i], 0, 1, sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    }
    return spatial;
}

constexpr bool pads_to_same(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

/// Divides `total` padding between the two ends of an axis.
constexpr void split_padding(Axis& axis, Index total, bool more_at_end) {
    const Index half = (total - (total & 1)) / 2;
    axis.pad = more_at_end ? half : total - half;
    axis.pad_after = total - axis.pad;
}

/// Declines a window whose padded input could not be addressed.
ZANT_COLD ZANT_NOINLINE constexpr void check_volume(const Spatial& spatial, Index channels, Fault& fault) {
    auto volume = static_cast<double>(greater(channels, 1));
    for (Index i = 0; i < spatial.rank; ++i) {
        const Axis& axis = spatial.axes[i];
        volume *=
            static_cast<double>(axis.output) * static_cast<double>(axis.stride) + static_cast<double>(axis.span(1));
    }
    // Far more than any memory holds, and far enough below 2^63 for offsets in bytes.
    constexpr double most_elements = 1e15;
    if (volume > most_elements) fault.report("the padded input is too large to address");
}

/// The window of a convolution or a pool.
template <class Attributes>
ZANT_COLD ZANT_NOINLINE constexpr Spatial resolve_window(const Shape& input, const Dims& kernel,
                                                         const Attributes& attributes, bool ceil_mode, Fault& fault) {
    Spatial spatial = read_axes(input, kernel, attributes, fault);
    for (Index i = 0; i < spatial.rank; ++i) {
        Axis& axis = spatial.axes[i];
        if (pads_to_same(attributes.auto_pad)) {
            axis.output = ceil_div(axis.input, axis.stride);
            split_padding(axis, greater(axis.span(axis.output) - axis.input, 0),
                          attributes.auto_pad == AutoPad::same_upper);
            continue;
        }
        const Index room = axis.input + axis.pad + axis.pad_after - axis.span(1) + (ceil_mode ? axis.stride - 1 : 0);
        if (room < 0) {
            fault.report("the window spans ", axis.span(1), " along axis ", 2 + i, ", but the input is ", input,
                         " and the padding adds only ", axis.pad + axis.pad_after);
            return {};
        }
        axis.output = room / axis.stride + 1;
        if (ceil_mode && axis.origin(axis.output - 1) >= axis.input) --axis.output;
    }
    if (!fault) check_volume(spatial, input[1], fault);
    return spatial;
}

/// A transposed convolution, as a plain one over an input with zeros between its elements.
ZANT_COLD ZANT_NOINLINE constexpr Spatial resolve_transposed_window(const Shape& input, const Dims& kernel,
                                                                    const ConvAttributes& attributes, Fault& fault) {
    Spatial spatial = read_axes(input, kernel, attributes, fault);
    const Dims extra = checked_attribute("output_padding", attributes.output_padding, spatial.rank, 0, fault);
    // Some exporters put the batch and the channels in front.
    const Dims& given = attributes.output_shape;
    const Dims wanted = checked_attribute(
        "output_shape", part(given, given.size() == input.size() ? 2 : 0, given.size()), spatial.rank, 0, fault);
    for (Index i = 0; i < spatial.rank && !fault; ++i) {
        Axis& axis = spatial.axes[i];
        if (axis.input > largest_attribute * 64) fault.report("the input ", input, " is too large to address");
        if (fault) break;
        const Index full = axis.span(axis.input) + extra[i];
        if (!given.empty() || pads_to_same(attributes.auto_pad)) {
            const Index total = full - (given.empty() ? axis.input * axis.stride : wanted[i]);
            split_padding(axis, greater(total, 0), attributes.auto_pad == AutoPad::same_upper);
            axis.pad_after = total - axis.pad;
        }
        axis.output = full - axis.pad - axis.pad_after;
        if (axis.output < 1) fault.report("the padding leaves no output along axis ", 2 + i);
        axis.pad = axis.span(1) - 1 - axis.pad;
        axis.pad_after = 0;
        axis.spacing = axis.stride;
        axis.stride = 1;
    }
    if (!fault) check_volume(spatial, input[1], fault);
    return spatial;
}

/// Convolutions and pools produce pixel after pixel, with the channels as columns.
constexpr Traversal by_pixels(Index rank) { return {channels_last_order(rank), Traversal::Columns::last_axis}; }

}  // namespace zant::inline ZANT_TARGET::detail
