// The algorithms for a convolution of floats, and when each is chosen.
#pragma once

#include "../kernels/depthwise.hpp"
#include "../kernels/direct_conv.hpp"
#include "../kernels/planar_conv.hpp"
#include "../kernels/rowwise_conv.hpp"
#include "../kernels/tapwise_conv.hpp"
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

/// The output channels that are computed, where each group's fill whole vectors.
constexpr double padded_outputs(const ConvRequest& request) {
    return static_cast<double>(request.conv.groups *
                               round_up(request.conv.group_outputs(), request.target.vector_floats));
}

/// What it costs, in multiply-adds, to copy one value, and to move it into another layout.
inline constexpr double per_copied = 4;
inline constexpr double per_relaid = 8;

constexpr double relayout_cost(const Convolution& conv) {
    return per_relaid * static_cast<double>(conv.window.inputs());
}

/// What it costs to pack the input of every tile, halos and padding included.
constexpr double packing_cost(const Window& tiled) {
    return (tiled.is_channels_last() ? per_copied : per_relaid) * static_cast<double>(tiled.tiles()) *
           static_cast<double>(tiled.packed_size());
}

/// The cost of a weight that is used `uses` times, where each pair of channels has `points` weights.
ZANT_COLD ZANT_NOINLINE constexpr double weight_cost(const ConvRequest& request, double points, double uses) {
    // In multiply-adds: fetching one weight from the core's cache, or from further away.
    constexpr double from_cache = 3;
    constexpr double from_memory = 17;
    const double weights = points * static_cast<double>(request.conv.window.channels) * padded_outputs(request);
    const double fetch =
        weights * float_bytes <= static_cast<double>(request.target.cache_bytes) ? from_cache : from_memory;
    // Multiplying and fetching overlap, so only about a third of the shorter one counts.
    return uses > fetch ? uses + fetch / 3 : fetch + uses / 3;
}

/// Estimates a 3x3 convolution that is computed in tiles of `size` x `size` outputs. Size 1 is the direct algorithm.
ZANT_COLD ZANT_NOINLINE constexpr double tiled_conv_cost(const ConvRequest& request, Index size) {
    // In multiply-adds: transforming one value.
    constexpr double per_transformed = 10;
    const Window& window = request.conv.window;
    const Index tiles = window.batch * ceil_div(window.height.output, size) * ceil_div(window.width.output, size);
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const auto inputs = static_cast<double>(window.channels);
    const double outputs = padded_outputs(request);
    const double transforms = size > 1 ? per_transformed * (inputs + outputs) * static_cast<double>(tiles) : 0;
    return points *
           (inputs * outputs * weight_cost(request, points, static_cast<double>(round_up(tiles, 2))) + transforms);
}

namespace conv_algorithm {

struct Depthwise {
    static constexpr bool takes(const ConvRequest& request) {
        return DepthwiseKernel::suits(request.conv) && !request.conv.window.is_spaced();
    }
    ZANT_COLD static constexpr double cost(const ConvRequest& request) {
        // A multiply-add has more loads to wait for than in a matrix product.
        constexpr double per_tap = 1.5;
        const Window window = plan(request).conv.window;
        if (window.is_channels_last() && 2 * window.channels >= request.target.vector_floats) return 0;
        const Index sums = window.outputs() * greater(window.channels, request.target.vector_floats);
        return static_cast<double>(sums) * (per_tap * static_cast<double>(window.taps()) + per_relaid) +
               (window.is_channels_last() ? 0 : packing_cost(window));
    }
    static constexpr DepthwiseKernel plan(const ConvRequest& request) { return DepthwiseKernel::plan(request.conv); }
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
    static constexpr bool takes(const ConvRequest& request) {
        return !request.conv.is_depthwise() && !request.conv.window.is_spaced();
    }
    ZANT_COLD static constexpr double cost(const ConvRequest& request) {
        // In multiply-adds: starting and storing a sum.
        constexpr double per_sum = 8;
        if (has_winograd_filters(request.conv)) return tiled_conv_cost(request, 1);
        const DirectConvKernel kernel = plan(request);
        const Window& window = kernel.conv.window;
        // A single column is computed with vectors along the input channels.
        const bool is_column = kernel.conv.group_outputs() == 1 && !kernel.gathers() &&
                               kernel.conv.group_inputs() >= request.target.vector_floats;
        const double outputs = is_column ? static_cast<double>(kernel.conv.groups) : padded_outputs(request);
        return 1 + static_cast<double>(window.outputs()) * outputs * (static_cast<double>(kernel.depth()) + per_sum) +
               (kernel.packs_input() ? packing_cost(window) : 0);
    }
    static constexpr DirectConvKernel plan(const ConvRequest& request) { return DirectConvKernel::plan(request.conv); }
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

/// Skips the taps that meet no input: the zeros of a transposed convolution, and padding where that is much of a
/// window.
template <bool IsOptional>
struct Tapwise {
    static constexpr bool is_slow_to_compile = IsOptional;

    /// Planes are slower to read, so they are converted unless the filters are too few to read them often.
    static constexpr ChannelOrder needs(const ConvRequest& request) {
        constexpr Index few_columns = 128;
        const Convolution& conv = request.conv;
        const bool reads_seldom = !conv.is_depthwise() && conv.window.taps() * conv.group_outputs() <= few_columns;
        return reads_seldom ? ChannelOrder::any : ChannelOrder::last;
    }
    static constexpr bool takes(const ConvRequest& request) {
        const Convolution& conv = request.conv;
        return conv.window.is_spaced() || (conv.window.taps() > 1 && !conv.is_depthwise());
    }
    ZANT_COLD static constexpr double cost(const ConvRequest& request) {
        // In multiply-adds: adding a product to its sum in scratch, and starting and finishing a sum.
        constexpr double per_product = 8;
        constexpr double per_sum = 16;
        // The blocks of pixels are more ragged than those of the other algorithms.
        constexpr double raggedness = 1.15;
        const Convolution& conv = request.conv;
        if (conv.window.is_spaced()) return 0;
        const double meetings = TapwiseConvKernel{conv}.meetings();
        // Only the weights of the taps that meet an input are fetched.
        const auto taps = static_cast<double>(conv.window.taps());
        const double fetched = meetings < taps ? meetings : taps;
        const double per_weight = has_winograd_filters(conv) && meetings > 0
                                      ? fetched * weight_cost(request, taps, meetings / fetched)
                                      : meetings;
        const double per_output = raggedness * per_weight * static_cast<double>(conv.group_inputs()) +
                                  per_product * meetings + per_sum * static_cast<double>(conv.window.outputs());
        return per_output * padded_outputs(request) + (conv.window.is_channels_last() ? 0 : relayout_cost(conv));
    }
    static constexpr auto plan(const ConvRequest& request) { return TapwiseConvKernel::plan(request.conv); }
};

/// For groups whose outputs would fill half a vector or less, depthwise ones included.
struct Rowwise {
    static constexpr bool is_slow_to_compile = true;

    static constexpr ChannelOrder needs(const ConvRequest& /*request*/) { return ChannelOrder::planes; }
    static constexpr bool takes(const ConvRequest& request) {
        return request.conv.group_outputs() <= greater(request.target.vector_floats / 2, 1) &&
               !request.conv.window.is_spaced();
    }
    ZANT_COLD static constexpr double cost(const ConvRequest& request) {
        // Most multiply-adds load a vector that is not aligned. A register tile costs as much as a few more taps.
        constexpr double per_tap = 1.25;
        constexpr double per_sum = 8;
        // Only a stride of 2 is packed with vectors.
        if (request.conv.window.width.stride > 2 || request.conv.window.height.stride > 2) return unsuitable;
        const RowwiseConvKernel kernel = plan(request);
        const Window& window = kernel.conv.window;
        const Index rows = round_up(window.height.output, kernel.down().size);
        const Index columns = round_up(window.width.output, kernel.across(request.target.vector_floats).size);
        const auto sums =
            static_cast<double>(window.batch * window.depth.output * rows * columns * kernel.conv.outputs);
        const double packed = static_cast<double>(kernel.items()) *
                              static_cast<double>(kernel.input_floats(request.target.vector_floats));
        // An input that is not in planes is converted, and so most likely is the result, by its reader.
        const double conversions = window.width.step == 1 ? 0 : 2 * relayout_cost(request.conv);
        return sums * (per_tap * static_cast<double>(kernel.filter_size()) + per_sum) + per_copied * packed +
               conversions;
    }
    static constexpr RowwiseConvKernel plan(const ConvRequest& request) {
        return RowwiseConvKernel::plan(request.conv);
    }
};

template <KernelSet Set, bool Transposed>
using Choice = ChoiceAmong<Set, Depthwise, Planar, Direct, Winograd<4>, Winograd<2>, Tapwise<!Transposed>, Rowwise>;

}  // namespace conv_algorithm

/// With `KernelSet::all` it serves transposed convolutions too.
struct ConvAnchor {
    ConvGeometry geometry;
    bool allows_winograd = true;
};

/// Has the algorithm for transposed convolutions in every `KernelSet`.
struct TransposedConvAnchor : ConvAnchor {};

template <Convolves Op>
constexpr auto anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    const ConvGeometry geometry = resolve_conv(operands.x.shape, operands.weights.shape, nullptr, op.attributes,
                                               std::bool_constant<Op::is_transposed>{}, fault);
    operands.result = geometry.output_shape(operands.x.shape);
    return std::conditional_t<Op::is_transposed, TransposedConvAnchor, ConvAnchor>{
        ConvAnchor{geometry, op.attributes.winograd}};
}

template <std::derived_from<ConvAnchor> Anchor, KernelSet Set>
constexpr auto lower(const Anchor& anchor, const OperandLayouts& operands, const Target& target,
                     LoweringOptions<Set> options) {
    constexpr bool is_transposed = std::is_same_v<Anchor, TransposedConvAnchor>;
    using Choice = conv_algorithm::Choice<Set, is_transposed>;
    const bool winograd = options.winograd && anchor.allows_winograd && operands.constant_weights;
    const Index rank = operands.x.rank();
    Lowered<Choice> lowered{.choice = Choice{{anchor.geometry.over(operands.x, operands.weights), target, winograd}},
                            .traversal = by_pixels(rank),
                            .packs = true};
    if constexpr (is_transposed || Set == KernelSet::all) {
        const ChannelOrder needed = lowered.choice.needed_order();
        Convolution& conv = lowered.choice.request.conv;
        if (needed == ChannelOrder::planes) lowered.traversal = {row_major_order(rank)};
        if (needed == ChannelOrder::planes ? conv.window.width.step != 1
                                           : needed == ChannelOrder::last && !conv.window.is_channels_last()) {
            lowered.input_order = lowered.traversal.order;
            conv = anchor.geometry.over(dense(operands.x.shape, lowered.traversal.order), operands.weights);
        }
    }
    return lowered;
}

}  // namespace zant::inline ZANT_TARGET::detail
