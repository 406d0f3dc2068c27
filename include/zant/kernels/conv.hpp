// Chooses how a convolution is computed.
#pragma once

#include <cstdint>

#include "depthwise.hpp"
#include "direct_conv.hpp"
#include "planar_conv.hpp"
#include "winograd.hpp"

namespace zant::inline ZANT_TARGET::detail {

enum class ConvAlgorithm : std::uint8_t { direct, depthwise, planar, winograd_2, winograd_4 };

/// Whether the weights and attributes allow Winograd's algorithm, whatever the image.
constexpr bool suits_winograd(const Convolution& conv) {
    const Window& window = conv.window;
    const auto is_plain = [](const Axis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
    return conv.groups == 1 && window.channels >= 8 && conv.outputs >= 8 && is_plain(window.height) &&
           is_plain(window.width) && window.depth.is_pointwise() && window.depth.input == 1 && !window.is_spaced();
}

/// An estimate in multiply-adds, for tiles of `size` x `size` outputs; 1 is the direct algorithm.
constexpr double conv_cost(const Convolution& conv, Index size) {
    // What a transform costs per value, and a weight to fetch: from a cache, or from memory once there are many.
    constexpr double per_transformed = 10;
    constexpr double from_cache = 3;
    constexpr double from_memory = 17;
    constexpr double many_weights = 1 << 18;
    const Window& window = conv.window;
    const Index tiles = window.batch * ceil_div(window.height.output, size) * ceil_div(window.width.output, size);
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const auto inputs = static_cast<double>(window.channels);
    const auto outputs = static_cast<double>(round_up(conv.outputs, 8));
    const double transforms = size > 1 ? per_transformed * (inputs + outputs) * static_cast<double>(tiles) : 0;
    const double fetch = points * inputs * outputs > many_weights ? from_memory : from_cache;
    const auto multiply = static_cast<double>(round_up(tiles, 2));
    // Prefetching hides most of the shorter behind the longer.
    const double per_weight = multiply > fetch ? multiply + fetch / 3 : fetch + multiply / 3;
    return points * (inputs * outputs * per_weight + transforms);
}

constexpr ConvAlgorithm choose_algorithm(const Convolution& conv, bool winograd) {
    if (DepthwiseKernel::suits(conv)) return ConvAlgorithm::depthwise;
    if (PlanarConvKernel::suits(conv)) return ConvAlgorithm::planar;
    if (!winograd || !suits_winograd(conv)) return ConvAlgorithm::direct;
    const double small_tiles = conv_cost(conv, 2);
    const double large_tiles = conv_cost(conv, 4);
    if (conv_cost(conv, 1) <= (small_tiles < large_tiles ? small_tiles : large_tiles)) return ConvAlgorithm::direct;
    return small_tiles < large_tiles ? ConvAlgorithm::winograd_2 : ConvAlgorithm::winograd_4;
}

template <ConvAlgorithm Algorithm>
constexpr auto plan_conv(const Convolution& conv) {
    if constexpr (Algorithm == ConvAlgorithm::direct) {
        return DirectConvKernel::plan(conv);
    } else if constexpr (Algorithm == ConvAlgorithm::depthwise) {
        return DepthwiseKernel::plan(conv);
    } else if constexpr (Algorithm == ConvAlgorithm::planar) {
        return PlanarConvKernel{conv};
    } else {
        constexpr Index size = Algorithm == ConvAlgorithm::winograd_2 ? 2 : 4;
        return WinogradKernel<size>::plan(conv);
    }
}

/// Calls `function` with the planned kernel.
template <class Function>
constexpr void visit_conv(const Convolution& conv, ConvAlgorithm algorithm, Function function) {
    switch (algorithm) {
        case ConvAlgorithm::direct: function(plan_conv<ConvAlgorithm::direct>(conv)); break;
        case ConvAlgorithm::depthwise: function(plan_conv<ConvAlgorithm::depthwise>(conv)); break;
        case ConvAlgorithm::planar: function(plan_conv<ConvAlgorithm::planar>(conv)); break;
        case ConvAlgorithm::winograd_2: function(plan_conv<ConvAlgorithm::winograd_2>(conv)); break;
        case ConvAlgorithm::winograd_4: function(plan_conv<ConvAlgorithm::winograd_4>(conv)); break;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
