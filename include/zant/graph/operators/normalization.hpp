// BatchNormalization, LayerNormalization, RMSNormalization and InstanceNormalization.
#pragma once

#include "along_axes.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An input with a value for each entry of `wanted`, shaped so that it broadcasts from the image's channels on.
ZANT_COLD inline ValueId channel_parameter(Import& in, Index position, Shape wanted) {
    if (in.shape(position) != wanted) {
        fail("input ", position, " is ", in.shape(position), ", but must be ", wanted, " for an input of ",
             in.shape(0));
    }
    while (wanted.size() < in.shape(0).size() - 1) wanted.push_back(1);
    return reshape(in, in.float_input(position), wanted);
}

ZANT_COLD inline void import_batch_normalization(Import& in) {
    bool trains = in.flag("training_mode");
    for (Index i = 1; i < std::ssize(in.outputs()); ++i) trains = trains || in.wants_output(i);
    if (trains) fail("training mode is not supported; export the model for inference");
    const Shape shape = in.shape(0);
    if (shape.empty()) fail("the input is a scalar, but must have a batch axis");
    const bool per_channel = in.opset() >= 9 || in.flag("spatial", true);
    const Shape wanted = shape.size() == 1 ? Shape{1} : part(shape, 1, per_channel ? 2 : shape.size());
    const auto parameter = [&](Index position) { return channel_parameter(in, position, wanted); };
    const ValueId variance = apply<Add>(in, {parameter(4), in.builder.scalar(in.real("epsilon", 1e-5F))});
    if (in.node.must_be_exact) {
        const ValueId centered = apply<Sub>(in, {in.float_input(0), parameter(3)});
        const ValueId normalized = apply<Div>(in, {centered, apply<Sqrt>(in, {variance})});
        in.output(apply<Add>(in, {apply<Mul>(in, {normalized, parameter(1)}), parameter(2)}));
        return;
    }
    const ValueId factor = apply<Div>(in, {parameter(1), apply<Sqrt>(in, {variance})});
    const ValueId shift = apply<Sub>(in, {parameter(2), apply<Mul>(in, {parameter(3), factor})});
    in.output(apply<MulAdd>(in, {in.float_input(0), factor, shift}));
}

/// Applies the scale and the optional bias that are the inputs `scale` and `scale` + 1.
ZANT_COLD inline ValueId scale_and_shift(Import& in, ValueId normalized, Index scale = 1) {
    for (const Index position : {scale, scale + 1}) {
        if (in.has_input(position) && !broadcasts_to(in.shape(position), in.shape(0)))
            fail("input ", position, " is ", in.shape(position), ", which does not broadcast to ", in.shape(0));
    }
    if (!in.has_input(scale + 1)) return apply<Mul>(in, {normalized, in.float_input(scale)});
    return apply<MulAdd>(in, {normalized, in.float_input(scale), in.float_input(scale + 1)});
}

/// Gives the node's first three outputs: the result, the mean, and one over the standard deviation.
ZANT_COLD inline void normalize_layer(Import& in, ValueId x, const LayerNormalization& op, Index scale) {
    in.output(scale_and_shift(in, along_axes(in, x, op), scale));
    if (!in.wants_output(1) && !in.wants_output(2)) return;
    const ReduceMean average{axes_from(op.axis, in.shape(0))};
    const ValueId mean = along_axes(in, x, average);
    const ValueId variance = along_axes(in, apply<Square>(in, {apply<Sub>(in, {x, mean})}), average);
    in.output(mean, 1);
    in.output(apply<Rsqrt>(in, {apply<Add>(in, {variance, in.builder.scalar(op.epsilon)})}), 2);
}

ZANT_COLD inline void import_layer_normalization(Import& in) {
    const ValueId x = in.float_input(0);
    normalize_layer(in, x, {checked_axis(in.integer("axis", -1), in.shape(0)), in.real("epsilon", 1e-5F)}, 1);
}

ZANT_COLD inline void import_rms_normalization(Import& in) {
    const RMSNormalization op{checked_axis(in.integer("axis", -1), in.shape(0)), in.real("epsilon", 1e-5F)};
    in.output(scale_and_shift(in, along_axes(in, in.float_input(0), op)));
}

ZANT_COLD inline void import_instance_normalization(Import& in) {
    const ValueId normalized = along_axes(in, in.float_input(0), InstanceNormalization{in.real("epsilon", 1e-5F)});
    const Shape channels{in.shape(0)[1]};
    in.output(apply<MulAdd>(in, {normalized, channel_parameter(in, 1, channels), channel_parameter(in, 2, channels)}));
}

inline constexpr OperatorEntry normalization_operators[]{
    {"BatchNormalization", import_batch_normalization, 5},
    {"LayerNormalization", import_layer_normalization, 3},
    {"RMSNormalization", import_rms_normalization, 2},
    {"InstanceNormalization", import_instance_normalization, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
