// Resize.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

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
    const ValueId spread = expand(builder, reshape(builder, x, split), repeated);
    for (Index axis = 0; axis < shape.size(); ++axis) shape[axis] *= times[axis];
    return reshape(builder, spread, shape);
}

ZANT_COLD inline void import_resize(Import& in) {
    static_cast<void>(in.choice("mode", {"nearest"}));
    if (in.choice("coordinate_transformation_mode", {"half_pixel", "asymmetric"}) != 1 ||
        in.choice("nearest_mode", {"round_prefer_floor", "floor"}) != 1) {
        fail("only asymmetric coordinates with nearest_mode = floor are supported");
    }
    const Tensor scales = in.scope.decisive(in.float_input(2));
    Dims times;
    for (const float scale : scales.values<float>()) {
        if (!(scale >= 1 && scale <= 1e6F) || scale != static_cast<float>(static_cast<Index>(scale)))
            fail("only whole scales are supported, not ", scale);
        times.push_back(static_cast<Index>(scale));
    }
    if (times.size() != in.shape(0).size()) fail("there are ", times.size(), " scales for an input of ", in.shape(0));
    in.output(repeat_elements(in, in.input(0), times));
}

inline constexpr OperatorEntry resize_operators[]{
    {"Resize", import_resize, 4},
};

}  // namespace zant::inline ZANT_TARGET::detail
