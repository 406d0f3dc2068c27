// A first convolution that converts and normalizes a frame of bytes as it reads it.
#pragma once

#include "../kernels/frame_conv.hpp"
#include "../ops/conv.hpp"
#include "lowered.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct FrameAnchor {
    ConvGeometry geometry;
    PixelValues values;
};

constexpr bool has_frame_filters(const Shape& weights, Index groups) {
    return weights.size() == 4 && weights[1] <= most_frame_channels && groups == 1;
}

constexpr LoweredTo<FrameConvKernel> lower(const FrameAnchor& anchor, const OperandLayouts& operands,
                                           const Target& /*target*/, auto /*options*/) {
    return {.choice = {FrameConvKernel::plan(anchor.geometry.over(operands.x, operands.weights), anchor.values)},
            .traversal = by_pixels(operands.x.rank()),
            .packs = true};
}

}  // namespace zant::inline ZANT_TARGET::detail
