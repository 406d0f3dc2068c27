// The anchor that converts a frame of bytes while it convolves it.
#pragma once

#include "../lowering/lower_frame.hpp"
#include "fuse.hpp"

namespace zant::inline ZANT_TARGET {

/// y = conv((x - mean) * scale), where x is uint8 with up to four channels. Padding adds zeros after the conversion.
struct FrameConv2D {
    static constexpr Index anchor_operands = 1;

    Conv2D conv{};
    float mean[detail::most_frame_channels]{};
    float scale[detail::most_frame_channels]{1, 1, 1, 1};
};

namespace detail {

constexpr FrameAnchor anchor_of(const FrameConv2D& op, OperandLayouts& operands, Fault& fault) {
    if (!has_frame_filters(operands.weights.shape, op.conv.attributes.group)) {
        fault.report("the weights are ", operands.weights.shape,
                     ", but a frame has two spatial axes, and up to 4 channels in one group");
    }
    if (operands.x_type != ElementType::uint8) fault.report("a frame is uint8, not ", name_of(operands.x_type));
    FrameAnchor anchor{anchor_of(op.conv, operands, fault).geometry, {}};
    for (Index channel = 0; channel < most_frame_channels; ++channel) {
        anchor.values.scales[channel] = op.scale[channel];
        anchor.values.shifts[channel] = -op.mean[channel] * op.scale[channel];
    }
    return anchor;
}

}  // namespace detail

}  // namespace zant::inline ZANT_TARGET
