// Conv and ConvTranspose.
#pragma once

#include "../../lowering/lower_conv.hpp"
#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the image, the weights, and an optional bias.
using ConvNode = AnchorNode<ConvAnchor>;

ZANT_COLD inline AutoPad read_auto_pad(const Import& in) {
    return static_cast<AutoPad>(in.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

/// Checks a convolution's attributes against the shapes of its image, weights and bias.
ZANT_COLD inline ConvGeometry read_conv_geometry(const Import& in, const Shape& image, const Shape& weights,
                                                 const Shape* bias, bool transposed) {
    const ConvAttributes attributes{to_dims(in.integers("strides")),
                                    to_dims(in.integers("pads")),
                                    to_dims(in.integers("dilations")),
                                    static_cast<Index>(in.integer("group", 1)),
                                    read_auto_pad(in),
                                    to_dims(in.integers("output_padding")),
                                    to_dims(in.integers("output_shape"))};
    if (attributes.group > largest_attribute)
        fail("group is ", attributes.group, ", which does not divide the weights ", weights);
    const ConvGeometry geometry = checked(resolve_conv<bool>, image, weights, bias, attributes, transposed);
    const Dims kernel = to_dims(in.integers("kernel_shape"));
    if (!kernel.empty() && kernel != part(weights, 2, weights.size()))
        fail("kernel_shape is ", kernel, ", but the weights are ", weights);
    return geometry;
}

ZANT_COLD inline void import_conv(Import& in) {
    const bool transposed = in.node.op_type == "ConvTranspose";
    const ValueId bias = in.optional_input(2);
    const Shape bias_shape = in.has_input(2) ? in.shape(2) : Shape{};
    ConvNode node;
    node.geometry =
        read_conv_geometry(in, in.shape(0), in.shape(1), in.has_input(2) ? &bias_shape : nullptr, transposed);
    constexpr std::string_view labels[]{Conv1D::label, Conv2D::label, Conv3D::label};
    node.label = transposed ? ConvTranspose::onnx_name : labels[node.geometry.spatial.rank - 1];
    in.output(in.builder.add(node, {in.float_input(0), in.float_input(1), bias}, ElementType::float32,
                             node.geometry.output_shape(in.shape(0))));
}

inline constexpr OperatorEntry conv_operators[]{
    {"Conv", import_conv, 3},
    {"ConvTranspose", import_conv, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
