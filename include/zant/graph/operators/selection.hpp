// NonZero and Compress. One plan counts the true elements, and the next finds their positions. That plan depends on the
// count alone, so it serves every mask with as many.
#pragma once

#include "../../kernels/non_zero.hpp"
#include "dense_kernel.hpp"
#include "gather.hpp"
#include "reduce.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A list of the row-major positions at which `mask`, a bool, is true.
ZANT_COLD inline ValueId true_positions(Import& in, ValueId mask) {
    const Index length = in.builder.shape(mask).product();
    const ValueId flat = reshape(in, mask, {length});
    const Index count =
        length == 0 ? 0 : in.scope.require_count(reduce_integers(in, flat, {0}, Operation::add, ElementType::int64));
    return in.builder.add(dense_kernel(NonZeroKernel{length, count}), {flat}, ElementType::int64, {count});
}

ZANT_COLD inline void import_non_zero(Import& in) {
    const Shape shape = in.shape(0);
    const ValueId positions = true_positions(in, cast(in, in.input(0), ElementType::boolean));
    const Shape result{shape.size(), in.builder.shape(positions)[0]};
    if (result.product() == 0) {
        in.output(in.builder.constant(in.builder.allocate(ElementType::int64, result)));
        return;
    }
    const auto column = [&](const Dims& numbers) {
        const SmallVector<std::int64_t> wide(numbers.begin(), numbers.end());
        return in.builder.constant({shape.size(), 1}, wide.data());
    };
    ValueId coordinates = reshape(in, positions, {1, result[1]});
    if (shape.size() > 1) {
        Dims strides;
        for (Index axis = 0; axis < shape.size(); ++axis) strides.push_back(shape.product(axis + 1, shape.size()));
        coordinates = arithmetic(in, Operation::divide, coordinates, column(strides));
        coordinates = arithmetic(in, Operation::modulo, coordinates, column(shape));
    }
    in.output(coordinates);
}

ZANT_COLD inline void import_compress(Import& in) {
    const ValueId x = in.find("axis") != nullptr ? in.input(0) : reshape(in, in.input(0), {in.shape(0).product()});
    const Index axis = checked_axis(in.integer("axis", 0), in.builder.shape(x));
    const ValueId condition = in.input(1, ElementType::boolean);
    if (in.shape(1).size() != 1) fail("the condition is ", in.shape(1), ", but must be a list");
    const Index length = lesser(in.shape(1)[0], in.builder.shape(x)[axis]);
    in.output(gather(in, x, true_positions(in, narrow(in, condition, 0, 0, length)), axis));
}

inline constexpr OperatorEntry selection_operators[]{
    {"NonZero", import_non_zero},
    {"Compress", import_compress, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
