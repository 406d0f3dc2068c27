// Pad.
#pragma once

#include "../../kernels/pad.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: a tensor that is not empty, and the scalar that `PadMode::constant` adds.
struct PadNode : Primitive {
    PadMode mode = PadMode::constant;
    Dims before;

    bool describe(Recipe& recipe) const override {
        recipe.add(mode, before);
        return true;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.input(node.inputs[0]);
        const Dims order = order_of(x.layout);
        const Placed result = emitter.placement().choose(node.output(), order, Fit::exact);
        const PadKernel kernel = plan_pad(transposed(x.layout, order), permuted(before, order),
                                          permuted(result.shape(), order), mode, size_of(x.type));
        emitter.emit_into(kernel, result, {x, emitter.input(node.inputs[1])});
    }
};

/// Pads `x` to `shape`, with `before` cells in front of it along each axis.
ZANT_COLD inline ValueId pad(Builder& builder, ValueId x, const Dims& before, const Shape& shape, ValueId value,
                             PadMode mode = PadMode::constant) {
    if (shape == builder.shape(x)) return x;
    if (builder.shape(x).product() == 0) {
        checked_bytes(builder.type(x), shape);
        if (mode != PadMode::constant && shape.product() > 0)
            fail("only a constant can pad ", builder.shape(x), ", which is empty, to ", shape);
        return expand(builder, value, shape);
    }
    PadNode node;
    node.mode = mode;
    node.before = before;
    return builder.add(node, {x, value}, builder.type(x), shape);
}

ZANT_COLD inline ValueId read_pad_value(Import& in) {
    if (in.has_input(2) && in.shape(2).product() != 0) {
        if (in.shape(2).product() != 1) fail("constant_value is ", in.shape(2), ", but must be a scalar");
        return reshape(in, in.input(2, in.type(0)), {});
    }
    return cast(in, in.builder.scalar(is_real(in.type(0)) ? in.real("value", 0) : 0), in.type(0));
}

/// Negative pads crop first, so the other modes repeat only what is kept.
ZANT_COLD inline void import_pad(Import& in) {
    const Shape from = in.shape(0);
    const auto mode = static_cast<PadMode>(in.choice("mode", {"constant", "reflect", "edge", "wrap"}));
    const SmallVector<std::int64_t> pads = in.opset() < 11 ? in.attribute("pads").ints : in.known_integers(1);
    const Dims axes = in.has_input(3) ? checked_axes(in.known_integers(3), from.size()) : row_major_order(from.size());
    if (std::ssize(pads) != 2 * axes.size())
        fail("pads has ", pads.size(), " values, but ", axes.size(), " axes of ", from, " need ", 2 * axes.size());
    for (const std::int64_t amount : pads) {
        constexpr std::int64_t most = PTRDIFF_MAX / 4;
        if (amount < -most || amount > most) fail("a pad of ", amount, " is too large to address");
    }
    Shape shape = from;
    Dims before = Dims::filled(from.size(), 0);
    ValueId kept = in.input(0);
    for (Index i = 0; i < axes.size(); ++i) {
        const Index axis = axes[i];
        const auto head = static_cast<Index>(pads[i]);
        const auto tail = static_cast<Index>(pads[axes.size() + i]);
        shape[axis] += head + tail;
        if (shape[axis] < 0)
            fail("the pads ", head, " and ", tail, " crop more than axis ", axis, " of ", from, " has");
        before[axis] = greater(head, 0);
        const Index first = clamped(-head, 0, from[axis]);
        kept = narrow(in, kept, axis, first, clamped(from[axis] + tail, first, from[axis]) - first);
    }
    in.output(pad(in, kept, before, shape, read_pad_value(in), mode));
}

inline constexpr OperatorEntry pad_operators[]{
    {"Pad", import_pad, 4},
};

}  // namespace zant::inline ZANT_TARGET::detail
