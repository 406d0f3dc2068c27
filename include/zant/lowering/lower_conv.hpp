// The algorithms for a convolution of floats, and when each is chosen.
#pragma once

#include "../kernels/depthwise.hpp"
#include "../kernels/direct_conv.hpp"
#include "../kernels/planar_conv.hpp"
#include "../kernels/winograd.hpp"
#include "../ops/conv.hpp"
#include "conv_choice.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether the filters and attributes allow Winograd's algorithm. With few channels its transforms would dominate.
ZANT_COLD ZANT_NOINLINE constexpr bool has_winograd_filters(const Convolution& conv) {
    constexpr Index fewest_channels = 8;
    const Window& window = conv.window;
    const auto is_plain = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    return conv.groups == 1 && window.channels >= fewest_channels && conv.outputs >= fewest_channels &&
           is_plain(window.height) && is_plain(window.width) && window.depth.kernel == 1 && !window.is_spaced();
}

/// Estimates a 3x3 convolution that is computed in tiles of `size` x `size` outputs. Size 1 is the direct algorithm.
ZANT_COLD ZANT_NOINLINE constexpr double tiled_conv_cost(const ConvRequest& request, Index size) {
    // In multiply-adds: transforming one value, and fetching one weight from the core's cache or from further away.
    constexpr double per_transformed = 10;
    constexpr double from_cache = 3;
    constexpr double from_memory = 17;
    const Window& window = request.conv.window;
    const Index tiles = window.batch * ceil_div(window.height.output, size) * ceil_div(window.width.output, size);
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const auto inputs = static_cast<double>(window.channels);
    const auto outputs = static_cast<double>(round_up(request.conv.outputs, request.target.vector_floats));
    const double transforms = size > 1 ? per_transformed * (inputs + outputs) * static_cast<double>(tiles) : 0;
    const bool is_cached = points * inputs * outputs * float_bytes <= static_cast<double>(request.target.cache_bytes);
    const double fetch = is_cached ? from_cache : from_memory;
    const auto multiply = static_cast<double>(round_up(tiles, 2));
    // Multiplying and fetching overlap, so only about a third of the shorter one counts.
    const double per_weight = multiply > fetch ? multiply + fetch / 3 : fetch + multiply / 3;
    return points * (inputs * outputs * per_weight + transforms);
}

namespace conv_algorithm {

struct Depthwise {
    static constexpr bool takes(const ConvRequest& request) { return DepthwiseKernel::suits(request.conv); }
    static constexpr double cost(const ConvRequest& /*request*/) { return 0; }
    static constexpr auto plan(const ConvRequest& request) { return DepthwiseKernel::plan(request.conv); }
};

/// A network's first layer: a few input channels in planes.
struct Planar {
    static constexpr bool takes(const ConvRequest& request) { return PlanarConvKernel::takes_filters(request.conv); }
    static constexpr double cost(const ConvRequest& request) {
        return PlanarConvKernel::suits(request.conv) ? 0 : unsuitable;
    }
    static constexpr auto plan(const ConvRequest& request) { return PlanarConvKernel{request.conv}; }
};

struct Direct {
    static constexpr bool takes(const ConvRequest& request) { return !Depthwise::takes(request); }
    static constexpr double cost(const ConvRequest& request) {
        return has_winograd_filters(request.conv) ? tiled_conv_cost(request, 1) : 1 + request.conv.flops() / 2;
    }
    static constexpr auto plan(const ConvRequest& request) { return DirectConvKernel::plan(request.conv); }
};

/// F(Size, 3). The small tiles win only on small images with large weights.
template <Index Size>
struct Winograd {
    static constexpr bool is_slow_to_compile = Size == 2;

    static constexpr bool takes(const ConvRequest& request) {
        return request.winograd && has_winograd_filters(request.conv);
    }
    static constexpr double cost(const ConvRequest& request) {
        const Axis& depth = request.conv.window.depth;
        return depth.is_pointwise() && depth.input == 1 ? tiled_conv_cost(request, Size) : unsuitable;
    }
    static constexpr auto plan(const ConvRequest& request) { return WinogradKernel<Size>::plan(request.conv); }
};

template <KernelSet Set>
using Choice = ChoiceAmong<Set, Depthwise, Planar, Direct, Winograd<4>, Winograd<2>>;

}  // namespace conv_algorithm

struct ConvAnchor {
    ConvGeometry geometry;
    bool allows_winograd = true;
};

template <Convolves Op>
constexpr ConvAnchor anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    const ConvGeometry geometry =
        resolve_conv(operands.x.shape, operands.weights.shape, nullptr, op.attributes, Op::is_transposed, fault);
    operands.result = geometry.output_shape(operands.x.shape);
    return {geometry, op.attributes.winograd};
}

template <KernelSet Set>
constexpr Lowered<conv_algorithm::Choice<Set>> lower(const ConvAnchor& anchor, const OperandLayouts& operands,
                                                     const Target& target, LoweringOptions<Set> options) {
    const bool winograd = options.winograd && anchor.allows_winograd && operands.constant_weights;
    return {
        .choice = conv_algorithm::Choice<Set>{{anchor.geometry.over(operands.x, operands.weights), target, winograd}},
        .traversal = by_pixels(operands.x.rank()),
        .packs = true};
}

}  // namespace zant::inline ZANT_TARGET::detail
