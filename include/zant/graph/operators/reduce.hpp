// The Reduce operators.
#pragma once

#include <limits>

#include "../../kernels/integer_reduce.hpp"
#include "along_axes.hpp"
#include "arithmetic.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Combines the two halves of each axis until one element is left. Keeps the reduced axes.
ZANT_COLD inline ValueId reduce_doubles(Builder& builder, ValueId x, const Dims& axes, Operation operation) {
    if (permuted(builder.shape(x), axes).product() == 0) {
        const float neutral = operation == Operation::maximum   ? -unbounded
                              : operation == Operation::minimum ? unbounded
                                                                : (operation == Operation::multiply ? 1.0F : 0.0F);
        return expand(builder, cast(builder, builder.scalar(neutral), float64_type),
                      reduced_shape(builder.shape(x), axes, true));
    }
    for (const Index axis : axes) {
        for (Index size = builder.shape(x)[axis]; size > 1; size -= size / 2) {
            const Index half = size / 2;
            const ValueId first = narrow(builder, x, axis, 0, half);
            const ValueId pairs = arithmetic(builder, operation, first, narrow(builder, x, axis, half, half));
            x = concat(builder, {pairs, narrow(builder, x, axis, 2 * half, size % 2)}, axis);
        }
    }
    return x;
}

/// Takes float64 too. Keeps the reduced axes.
ZANT_COLD inline ValueId reduce_integers(Builder& builder, ValueId x, const Dims& axes, Operation operation,
                                         ElementType result) {
    if (result == float64_type) return reduce_doubles(builder, x, axes, operation);
    AlongAxesNode<IntegerReduceKernel> node;
    node.axes = axes;
    node.kernel = {{}, operation, builder.type(x), result};
    return builder.add(node, {x}, result, reduced_shape(builder.shape(x), axes, true));
}

/// Keeps the reduced axes. Means and squares are summed in 64 bits.
ZANT_COLD inline ValueId reduce_integers(Builder& builder, ValueId x, const Dims& axes, Reduction reduction,
                                         ElementType result) {
    const ElementType wide = result == float64_type ? result : ElementType::int64;
    switch (reduction) {
        case Reduction::sum: break;
        case Reduction::product: return reduce_integers(builder, x, axes, Operation::multiply, result);
        case Reduction::largest: return reduce_integers(builder, x, axes, Operation::maximum, result);
        case Reduction::smallest: return reduce_integers(builder, x, axes, Operation::minimum, result);
        case Reduction::norm:  // The caller takes the root.
        case Reduction::sum_of_squares:
            x = cast(builder, x, wide);
            x = arithmetic(builder, Operation::multiply, x, x);
            break;
        case Reduction::mean: {
            const ValueId count = typed_scalar(builder, ElementType::int64, permuted(builder.shape(x), axes).product());
            const ValueId sum = reduce_integers(builder, x, axes, Operation::add, wide);
            return typed_map(builder, Operation::divide, {sum, count}, result);
        }
    }
    return reduce_integers(builder, x, axes, Operation::add, result);
}

ZANT_COLD inline Dims reduced_axes(const Import& in) {
    const Shape shape = in.shape(0);
    const std::int64_t input_since = in.node.op_type == "ReduceSum" ? 13 : 18;
    if (in.opset() < input_since ? in.has_input(1) : in.find("axes") != nullptr) {
        fail("axes is an attribute before opset ", input_since, " and an input from then on, but the opset is ",
             in.opset());
    }
    Dims axes;
    for (const std::int64_t given : in.integers("axes", 1, input_since)) {
        if (const Index axis = checked_axis(given, shape); !contains(axes, axis)) axes.push_back(axis);
    }
    if (axes.empty() && !in.flag("noop_with_empty_axes")) axes = row_major_order(shape.size());
    return axes;
}

/// `on_floats` adds the anchor of the reduction, so that only that call is compiled for each operator.
ZANT_COLD inline void import_reduce(Import& in, Reduction reduction,
                                    ValueId (*on_floats)(Builder&, ValueId x, const Dims& axes, bool keepdims)) {
    const bool takes_root = in.node.op_type == "ReduceL2";
    const Shape shape = in.shape(0);
    const ElementType type = in.type(0);
    const bool is_extreme = reduction == Reduction::largest || reduction == Reduction::smallest;
    const ValueId x = is_extreme ? in.input(0) : numeric_input(in, 0);
    const Dims axes = reduced_axes(in);
    const bool keepdims = in.flag("keepdims", true);
    // With no axes to reduce, ReduceSumSquare and ReduceL2 still square each element.
    const bool squares = reduction == Reduction::sum_of_squares;
    if (axes.empty() && !squares) {
        in.output(x);
    } else if (type == ElementType::float32) {
        const ValueId result = axes.empty() ? apply<Mul>(in, {x, x}) : on_floats(in, x, axes, keepdims);
        in.output(takes_root ? apply<Sqrt>(in, {result}) : result);
    } else {
        ValueId result =
            reduce_integers(in, x, axes, reduction, takes_root && !is_real(type) ? ElementType::int64 : type);
        if (takes_root) result = typed_map(in, Operation::real_power, {result, in.builder.scalar(0.5F)}, type);
        in.output(reshape(in, result, reduced_shape(shape, axes, keepdims)));
    }
}

template <Reduction Kind>
ZANT_COLD void import_reduce(Import& in) {
    import_reduce(in, Kind, [](Builder& builder, ValueId x, const Dims& axes, bool keepdims) {
        return along_axes(builder, x, ReduceAxes<Kind>{axes, keepdims});
    });
}

/// Takes any type of number, and no axes too. Keeps the reduced axes.
ZANT_COLD inline ValueId sum_along(Builder& builder, ValueId x, const Dims& axes) {
    if (axes.empty()) return x;
    if (builder.type(x) == ElementType::float32) return along_axes(builder, x, ReduceSum{axes});
    return reduce_integers(builder, x, axes, Operation::add, builder.type(x));
}

/// A function of a float32 or a float64.
ZANT_COLD inline ValueId real_function(Builder& builder, const Instance& on_floats, DoubleFunction on_doubles,
                                       ValueId x) {
    return builder.type(x) == float64_type ? double_map(builder, on_doubles, x, float64_type)
                                           : elementwise(builder, on_floats, {x});
}

/// The largest element of each line, held within the finite numbers, so that subtracting it never gives inf - inf.
ZANT_COLD inline ValueId finite_maximum(Builder& builder, ValueId x, const Dims& axes) {
    if (builder.type(x) == ElementType::float32) {
        constexpr float most = std::numeric_limits<float>::max();
        return apply(builder, {along_axes(builder, x, ReduceMax{axes})}, Clip{-most, most});
    }
    constexpr double most = std::numeric_limits<double>::max();
    x = reduce_doubles(builder, x, axes, Operation::maximum);
    x = arithmetic(builder, Operation::minimum, x, real_scalar(builder, float64_type, most));
    return arithmetic(builder, Operation::maximum, x, real_scalar(builder, float64_type, -most));
}

/// ReduceL1, ReduceLogSum and ReduceLogSumExp. The logarithms of integers are taken in float64.
ZANT_COLD inline void import_sum_of_function(Import& in) {
    const ElementType type = in.type(0);
    const Dims axes = reduced_axes(in);
    ValueId x = numeric_input(in, 0);
    if (in.node.op_type == "ReduceL1") {
        x = is_real(type) ? real_function(in, instance_of(Abs{}), DoubleFunction::abs, x)
                          : arithmetic(in, Operation::multiply, x, integer_sign(in, x));
        x = sum_along(in, x, axes);
    } else if (in.node.op_type == "ReduceLogSum") {
        x = sum_along(in, is_real(type) ? x : cast(in, x, float64_type), axes);
        x = real_function(in, instance_of(Log{}), DoubleFunction::log, x);
    } else if (!axes.empty()) {
        // The largest element is taken out of the sum, so that no power overflows.
        if (!is_real(type)) x = cast(in, x, float64_type);
        const ValueId top = finite_maximum(in, x, axes);
        x = real_function(in, instance_of(Exp{}), DoubleFunction::exp,
                          combine(in, instance_of(Sub{}), Operation::subtract, x, top));
        x = real_function(in, instance_of(Log{}), DoubleFunction::log, sum_along(in, x, axes));
        x = combine(in, instance_of(Add{}), Operation::add, x, top);
    }
    in.output(reshape(in, cast(in, x, type), reduced_shape(in.shape(0), axes, in.flag("keepdims", true))));
}

inline constexpr OperatorEntry reduce_operators[]{
    {"ReduceSum", import_reduce<Reduction::sum>, 2},
    {"ReduceMean", import_reduce<Reduction::mean>, 2},
    {"ReduceProd", import_reduce<Reduction::product>, 2},
    {"ReduceMax", import_reduce<Reduction::largest>, 2},
    {"ReduceMin", import_reduce<Reduction::smallest>, 2},
    {"ReduceSumSquare", import_reduce<Reduction::sum_of_squares>, 2},
    {"ReduceL2", import_reduce<Reduction::sum_of_squares>, 2},
    {"ReduceL1", import_sum_of_function, 2},
    {"ReduceLogSum", import_sum_of_function, 2},
    {"ReduceLogSumExp", import_sum_of_function, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
