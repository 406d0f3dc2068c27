// Convolutions.
#pragma once

#include <string_view>

#include "../core/view.hpp"
#include "spatial.hpp"
#include "weights.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

/// A convolution whose shapes are checked and whose padding is resolved.
struct ConvGeometry {
    Spatial spatial;
    Index outputs = 0;
    Index groups = 1;
    bool transposed = false;

    [[nodiscard]] constexpr Shape output_shape(const Shape& input) const {
        return spatial.output_shape(input[0], outputs);
    }

    /// The convolution as the kernels take it, for an input and weights with these layouts.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE constexpr Convolution over(const Layout& input, const Layout& weights) const {
        const Dims roles = spatial.roles();
        Filters filters;
        Index steps[3]{};
        for (Index role = 0; role < 3; ++role) {
            if (roles[role] < 0) continue;
            steps[role] = weights.strides[2 + roles[role]];
            if (!transposed) continue;
            // A transposed convolution reads its taps backwards.
            filters.first += (weights.shape[2 + roles[role]] - 1) * steps[role];
            steps[role] = -steps[role];
        }
        filters.group = weights.shape[0] / groups * weights.strides[0];
        filters.output = weights.strides[transposed ? 1 : 0];
        filters.input = weights.strides[transposed ? 0 : 1];
        filters.depth = steps[0];
        filters.height = steps[1];
        filters.width = steps[2];
        return {spatial.window(input), outputs, groups, filters};
    }
};

/// The checks that need no input. Returns the number of output channels.
ZANT_COLD ZANT_NOINLINE constexpr Index check_conv_weights(const Shape& weights, const Shape* bias, Index groups,
                                                           bool transposed, Fault& fault) {
    if (weights.size() < 3 || weights.size() > 5 || weights.product() == 0) {
        fault.report("the weights are ", weights,
                     ", but must have two channel axes and 1 to 3 spatial axes, none empty");
    } else if (groups < 1 || weights[0] % groups != 0) {
        fault.report("group is ", groups, ", which does not divide the weights ", weights);
    }
    if (fault) return 0;
    const Index outputs = transposed ? weights[1] * groups : weights[0];
    if (bias != nullptr && *bias != Shape{outputs}) {
        fault.report("the bias is ", *bias, ", but the weights give ", outputs, " output channels");
    }
    return outputs;
}

/// Checks a convolution's shapes and attributes, and works out its padding and its output size.
/// `Flag` is bool, or a `std::bool_constant`, with which the other kind's code is not compiled.
template <class Flag>
ZANT_COLD ZANT_NOINLINE constexpr ConvGeometry resolve_conv(const Shape& input, const Shape& weights, const Shape* bias,
                                                            const ConvAttributes& attributes, Flag transposed,
                                                            Fault& fault) {
    const Index outputs = check_conv_weights(weights, bias, attributes.group, transposed, fault);
    if (fault) return {};
    const Index channels = transposed ? weights[0] : weights[1] * attributes.group;
    if (input.size() != weights.size()) {
        fault.report("the weights ", weights, " need an input of ", weights.size(), " axes, but it is ", input,
                     input.size() + 1 == weights.size() ? ". Is the batch axis missing?" : "");
    } else if (input[1] != channels) {
        fault.report("the weights expect ", channels, " input channels, but the input is ", input,
                     input.back() == channels ? ". Shapes are in ONNX's order, NCHW; this looks like NHWC." : "");
    }
    if (fault) return {};
    const Dims kernel = part(weights, 2, weights.size());
    return {transposed ? resolve_transposed_window(input, kernel, attributes, fault)
                       : resolve_window(input, kernel, attributes, false, fault),
            outputs, attributes.group, transposed};
}

template <class Op>
concept Convolves = requires { Op::is_transposed; };

}  // namespace detail

/// y = x convolved with `weights` (M x C/group x kernel), plus `bias` (M, or absent).
template <Index Rank>
struct Conv {
    static constexpr std::string_view onnx_name = "Conv";
    static constexpr std::string_view label = Rank == 1 ? "Conv1D" : (Rank == 2 ? "Conv2D" : "Conv3D");
    static constexpr Index anchor_operands = 1;
    static constexpr bool is_transposed = false;

    detail::Weights weights{};
    View<const float> bias{};
    ConvAttributes attributes{};
};

using Conv1D = Conv<1>;
using Conv2D = Conv<2>;
using Conv3D = Conv<3>;

/// The transpose of a convolution, with `weights` of C x M/group x kernel.
struct ConvTranspose {
    static constexpr std::string_view onnx_name = "ConvTranspose";
    static constexpr Index anchor_operands = 1;
    static constexpr bool is_transposed = true;

    View<const float> weights{};
    View<const float> bias{};
    ConvAttributes attributes{};
};

}  // namespace zant::inline ZANT_TARGET
