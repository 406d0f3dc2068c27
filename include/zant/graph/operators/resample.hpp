// Resize and Upsample, an axis at a time.
#pragma once

#include "../../ops/resize_op.hpp"
#include "gather.hpp"
#include "pad.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the tensor, and the two tables of `InterpolateKernel`.
struct InterpolateNode : Primitive {
    /// The axis that is resampled. It has more than one element.
    Index axis = 0;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        Placed x = emitter.input(node.inputs[0]);
        const Dims order = order_of(x.layout);
        if (!find_lines(x.layout, order, {axis})) x = emitter.input(node.inputs[0], order);
        const Placed weights = emitter.input(node.inputs[2]);
        const InterpolateKernel kernel{find_lines(x.layout, order, {axis}).value_or(Lines{}), weights.shape()[0],
                                       weights.shape()[1]};
        emitter.emit(kernel, {order}, {x, emitter.input(node.inputs[1]), weights});
    }
};

/// Repeats each element `times[axis]` times along each axis: views, and one copy.
ZANT_COLD inline ValueId repeat_elements(Builder& builder, ValueId x, const Dims& times) {
    Shape shape = builder.shape(x);
    Shape split;
    Shape repeated;
    for (Index axis = 0; axis < shape.size(); ++axis) {
        split.push_back(shape[axis]);
        repeated.push_back(shape[axis]);
        if (times[axis] == 1) continue;
        split.push_back(1);
        repeated.push_back(times[axis]);
    }
    const ValueId expanded_view = expand(builder, reshape(builder, x, split), repeated);
    for (Index axis = 0; axis < shape.size(); ++axis) shape[axis] *= times[axis];
    return reshape(builder, expanded_view, shape);
}

ZANT_COLD inline Resampling read_resampling(const Import& in) {
    Resampling how;
    how.mode = static_cast<Resampling::Mode>(in.choice("mode", {"nearest", "linear", "cubic"}));
    if (in.node.op_type == "Upsample" || in.opset() < 11) return how;
    how.coordinates = static_cast<Resampling::Coordinates>(in.choice(
        "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
    how.rounding = static_cast<Resampling::Rounding>(
        in.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
    how.cubic_coefficient = in.real("cubic_coeff_a", -0.75F);
    how.excludes_outside = in.flag("exclude_outside");
    how.antialias = in.flag("antialias");
    return how;
}

ZANT_COLD inline std::vector<float> known_floats(Import& in, Index position) {
    if (!in.has_input(position) || in.shape(position).product() == 0) return {};
    const Tensor tensor = in.scope.require_known(in.float_input(position));
    return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

ZANT_COLD inline void read_resized_axes(Import& in, const Resampling& how, ResizedAxis* axes) {
    const Shape shape = in.shape(0);
    for (Index axis = 0; axis < shape.size(); ++axis) axes[axis] = {shape[axis], shape[axis]};
    Dims named = checked_axes(in.integers("axes"), shape.size());
    if (named.empty()) named = row_major_order(shape.size());
    const bool is_old = in.node.op_type == "Upsample" || in.opset() < 11;
    const std::vector<float> scales = in.opset() < 9 ? in.attribute("scales").floats : known_floats(in, is_old ? 1 : 2);
    Fault fault;
    if (in.has_input(3) && in.shape(3).product() > 0) {
        if (!scales.empty()) fail("it has both scales and sizes");
        const Index policy = in.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
        set_sizes(axes, shape, named, in.known_integers(3), static_cast<AspectPolicy>(policy), fault);
    } else {
        set_scales(axes, shape, named, scales, fault);
    }
    fault.raise_if_any();
    if (!how.crops()) return;
    const std::vector<float> roi = known_floats(in, 1);
    if (std::ssize(roi) != 2 * named.size()) fail("roi has ", roi.size(), " values, but needs ", 2 * named.size());
    for (Index i = 0; i < named.size(); ++i) {
        axes[named[i]].start = roi[i];
        axes[named[i]].end = roi[named.size() + i];
    }
}

/// Resamples one axis, and computes only the positions `outputs` of it.
ZANT_COLD inline ValueId resample(Builder& builder, ValueId x, Index axis, const Resampling& how,
                                  const ResizedAxis& resized, Range outputs) {
    if (resized.input > longest_resized_axis) fail("an axis of ", resized.input, " is too long to resize");
    Shape shape = builder.shape(x);
    shape[axis] = outputs.end - outputs.begin;
    const Index taps = how.taps(resized);
    const Tensor sources = builder.allocate(ElementType::int32, {shape[axis], taps});
    const Tensor weights = builder.allocate(ElementType::float32, {shape[axis], taps});
    for (Index i = 0; i < shape[axis]; ++i) {
        how.tabulate(resized, outputs.begin + i, &sources.values<std::int32_t>()[i * taps],
                     &weights.values<float>()[i * taps]);
    }
    if (builder.type(x) != ElementType::float32) {
        return gather(builder, x, builder.constant(sources.reshaped({shape[axis]})), axis);
    }
    InterpolateNode node;
    node.axis = axis;
    node.is_anchor = true;
    return builder.add(node, {x, builder.constant(sources), builder.constant(weights)}, ElementType::float32, shape);
}

/// Nearest resizing of `axis` and the next in one gather, which spares a copy of whole rows.
ZANT_COLD inline ValueId pick_pixels(Builder& builder, ValueId x, Index axis, const Resampling& how,
                                     const ResizedAxis* axes) {
    const ResizedAxis& rows = axes[axis];
    const ResizedAxis& columns = axes[axis + 1];
    const Tensor sources = builder.allocate(ElementType::int32, {rows.output, columns.output});
    for (Index i = 0; i < sources.size(); ++i) {
        const Index source =
            how.nearest(rows, i / columns.output) * columns.input + how.nearest(columns, i % columns.output);
        sources.values<std::int32_t>()[i] = static_cast<std::int32_t>(source);
    }
    const Shape from = builder.shape(x);
    const Shape joined = concatenated(concatenated(part(from, 0, axis), {rows.input * columns.input}),
                                      part(from, axis + 2, from.size()));
    return gather(builder, reshape(builder, x, joined), builder.constant(sources), axis);
}

/// Rounds to the nearest integer of `type`, and saturates.
ZANT_COLD inline ValueId round_to_integers(Builder& builder, ValueId x, ElementType type) {
    if (is_quantized(type)) x = apply(builder, {x}, Clip{lowest_of(type), highest_of(type)});
    return cast(builder, apply<Round>(builder, {x}), type);
}

ZANT_COLD inline void import_resize(Import& in) {
    const Resampling how = read_resampling(in);
    ResizedAxis axes[max_rank];
    read_resized_axes(in, how, axes);
    const Index rank = in.shape(0).size();
    Shape shape;
    for (Index axis = 0; axis < rank; ++axis) shape.push_back(axes[axis].output);
    // Declines a result that is too large before its tables are made.
    in.builder.value(in.type(0), shape);
    if (shape.product() == 0) {
        in.output(in.builder.constant(in.builder.allocate(in.type(0), shape)));
        return;
    }
    const ElementType type = in.type(0);
    const bool interpolates = how.mode != Resampling::Mode::nearest;
    ValueId x = interpolates ? cast(in, numeric_input(in, 0), ElementType::float32) : in.input(0);
    const ValueId beyond = cast(in, in.builder.scalar(in.real("extrapolation_value", 0)), in.builder.type(x));
    const auto finish = [&](ValueId y) {
        in.output(interpolates && !is_real(type) ? round_to_integers(in, y, type) : y);
    };
    Range inside[max_rank];
    Dims before;
    Dims times;
    for (Index axis = 0; axis < rank; ++axis) {
        inside[axis] = how.inside(axes[axis]);
        if (inside[axis].begin == inside[axis].end) {
            finish(expand(in, beyond, shape));
            return;
        }
        before.push_back(inside[axis].begin);
        times.push_back(how.repeats(axes[axis], inside[axis]));
    }
    for (const Index axis : resizing_order(axes, rank)) {
        if (times[axis] != 0) continue;
        // One gather for two axes is worth its larger table if it drops most of each row.
        if (!interpolates && !how.crops() && axis + 1 < rank && times[axis + 1] == 0 &&
            shape[axis] < axes[axis].input && 2 * shape[axis + 1] <= axes[axis + 1].input &&
            axes[axis].input * axes[axis + 1].input <= longest_resized_axis) {
            x = pick_pixels(in, x, axis, how, axes);
            times[axis] = times[axis + 1] = 1;
            continue;
        }
        x = resample(in, x, axis, how, axes[axis], inside[axis]);
        times[axis] = 1;
    }
    finish(pad(in, repeat_elements(in, x, times), before, shape, beyond));
}

inline constexpr OperatorEntry resize_operators[]{
    {"Resize", import_resize, 4},
    {"Upsample", import_resize, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
