// CumSum.
#pragma once

#include "../../kernels/cumulative_sum.hpp"
#include "dense_kernel.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Narrow integers are summed as int32, whose low bits are the same.
ZANT_COLD inline void import_cumulative_sum(Import& in) {
    const ValueId x = numeric_input(in, 0);
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(known_index(in, 1), shape);
    const ElementType type = is_real(in.type(0)) || size_of(in.type(0)) >= 4 ? in.type(0) : ElementType::int32;
    const CumulativeSumKernel kernel{
        shape.product(0, axis), shape[axis],       shape.product(axis + 1, shape.size()), type,
        in.flag("exclusive"),   in.flag("reverse")};
    in.output(cast(in, in.builder.add(dense_kernel(kernel), {cast(in, x, type)}, type, shape), in.type(0)));
}

inline constexpr OperatorEntry cumulative_sum_operators[]{
    {"CumSum", import_cumulative_sum, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
