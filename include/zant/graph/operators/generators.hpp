// The operators that generate a tensor from a formula (Range, EyeLike, OneHot), or mask one by position (Trilu).
#pragma once

#include <bit>
#include <cmath>

#include "cast.hpp"
#include "gather.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline ValueId constant_range(Builder& builder, ElementType type, Index count, std::int64_t start,
                                        std::int64_t step) {
    const Tensor result = builder.allocate(type, {count});
    for (Index i = 0; i < count; ++i, start = combined(Operation::add, start, step)) {
        store_integer(type, result.bytes().data(), i, start);
    }
    return builder.constant(result);
}

/// `count` integers, `step` apart from `start` on.
ZANT_COLD inline ValueId integer_range(Builder& builder, ElementType type, Index count, std::int64_t start = 0,
                                       std::int64_t step = 1) {
    if (!builder.has_varying_sizes()) return constant_range(builder, type, count, start, step);
    // The plans for all sizes share a few ranges from 0 on, whose lengths are powers of two.
    constexpr Index shortest = 64;
    checked_bytes(type, {count});
    const auto stored = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(greater(count, shortest))));
    ValueId range = narrow(builder, builder.unfoldable(constant_range(builder, type, stored, 0, 1)), 0, 0, count);
    if (step != 1) range = arithmetic(builder, Operation::multiply, range, typed_scalar(builder, type, step));
    return start == 0 ? range : arithmetic(builder, Operation::add, range, typed_scalar(builder, type, start));
}

ZANT_COLD inline ValueId double_range(Builder& builder, double start, double limit, double delta) {
    const double steps = std::ceil((limit - start) / delta);
    if (!std::isfinite(steps)) fail("there is no range from ", start, " to ", limit, " in steps of ", delta);
    const auto count = static_cast<Index>(std::clamp<std::int64_t>(truncated_to_int64(steps), 0, PTRDIFF_MAX));
    if (builder.has_varying_sizes()) {
        const ValueId distances = arithmetic(builder, Operation::multiply, real_scalar(builder, float64_type, delta),
                                             integer_range(builder, ElementType::int64, count));
        return arithmetic(builder, Operation::add, distances, real_scalar(builder, float64_type, start));
    }
    const Tensor result = builder.allocate(float64_type, {count});
    for (Index i = 0; i < count; ++i) {
        // Volatile, so that the product is rounded before the sum on every processor.
        const volatile double distance = static_cast<double>(i) * delta;
        store_as(result.bytes().data(), i, start + distance);
    }
    return builder.constant(result);
}

ZANT_COLD inline void import_range(Import& in) {
    const ElementType type = in.builder.type(numeric_input(in, 0));
    if (is_real(type)) {
        const auto operand = [&](Index position) { return known_real(in, position, type); };
        in.output(cast(in, double_range(in, operand(0), operand(1), operand(2)), type));
        return;
    }
    const std::int64_t start = known_integer(in, 0, type);
    const std::int64_t limit = known_integer(in, 1, type);
    const std::int64_t delta = known_integer(in, 2, type);
    if (delta == 0) fail("there is no range from ", start, " to ", limit, " in steps of 0");
    const auto distance = [](std::int64_t a, std::int64_t b) {
        return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
    };
    const bool is_empty = delta > 0 ? limit <= start : limit >= start;
    const std::uint64_t count = is_empty ? 0 : (distance(start, limit) - 1) / distance(delta, 0) + 1;
    in.output(integer_range(in, type, static_cast<Index>(std::min<std::uint64_t>(count, PTRDIFF_MAX)), start, delta));
}

ZANT_COLD inline void import_constant_of_shape(Import& in) {
    if (in.shape(0).size() != 1) fail("the shape is given as ", in.shape(0), ", but must be a list");
    const Shape shape = to_dims(in.known_integers(0));
    const SourceAttribute* value = in.find("value");
    if (value != nullptr && value->tensor.size() != 1) fail("the attribute value must be a tensor of one element");
    const ValueId result =
        expand(in, value != nullptr ? in.builder.constant(value->tensor.reshaped({})) : in.builder.scalar(0), shape);
    if (value != nullptr) in.graph().values[result].precision = value->precision;
    in.output(result);
}

/// The numbers of a matrix's diagonals, from its bottom left corner on: a column less a row.
ZANT_COLD inline ValueId diagonals(Builder& builder, Index rows, Index columns) {
    return integer_range(builder, ElementType::int64, rows == 0 || columns == 0 ? 0 : rows + columns - 1, 1 - rows);
}

/// The matrix that has one of `values` along each of its `diagonals`, as a view of them.
ZANT_COLD inline ValueId along_diagonals(Builder& builder, ValueId values, Index rows, Index columns) {
    GatherNode node;
    node.axes.chosen = {0};
    node.axes.append(2, -1, 0);
    node.progression = Progression{rows - 1, {-1, 1}};
    return builder.add(node, {values}, builder.type(values), {rows, columns});
}

ZANT_COLD inline void import_eye_like(Import& in) {
    const Shape shape = in.shape(0);
    if (shape.size() != 2) fail("the input is ", shape, ", but must be a matrix");
    const ValueId k = typed_scalar(in, ElementType::int64, in.integer("k", 0));
    const ValueId is_kth = compare(in, Operation::equal, diagonals(in, shape[0], shape[1]), k);
    const ValueId eye = along_diagonals(in, is_kth, shape[0], shape[1]);
    in.output(cast_to_code(in, eye, in.integer("dtype", declared_type(in.graph()[in.input(0)]))));
}

ZANT_COLD inline void import_trilu(Import& in) {
    const Shape shape = in.shape(0);
    if (shape.size() < 2) fail("the input is ", shape, ", but must have at least two axes");
    const ValueId k =
        in.has_input(1) ? scalar_input(in, 1, ElementType::int64) : typed_scalar(in, ElementType::int32, 0);
    const Index rows = shape[shape.size() - 2];
    const ValueId diagonal = diagonals(in, rows, shape.back());
    const bool upper = in.flag("upper", true);
    ValueId kept = compare(in, Operation::less_or_equal, upper ? k : diagonal, upper ? diagonal : k);
    // `where` would convert the whole matrix.
    if (in.type(0) == ElementType::float32) kept = cast(in, kept, ElementType::float32);
    in.output(where(in, along_diagonals(in, kept, rows, shape.back()), in.input(0), typed_scalar(in, in.type(0), 0)));
}

/// Negative indices count from the end only from opset 11 on.
ZANT_COLD inline void import_one_hot(Import& in) {
    const Shape from = in.shape(0);
    const Index axis = checked_axes({in.integer("axis", -1)}, from.size() + 1)[0];
    if (in.shape(2) != Shape{2}) fail("values is ", in.shape(2), ", but must be a list of two");
    const std::int64_t given = known_integer(in, 1, in.builder.type(numeric_input(in, 1)));
    if (given < 0 || given > INT32_MAX) fail("the depth ", given, " is out of range");
    const auto depth = static_cast<Index>(given);

    const ElementType type = in.type(0) == ElementType::int32 ? ElementType::int32 : ElementType::int64;
    ValueId indices = cast(in, numeric_input(in, 0), type);
    if (in.opset() >= 11) {
        const ValueId is_negative = compare(in, Operation::less, indices, typed_scalar(in, type, 0));
        indices =
            where(in, is_negative, arithmetic(in, Operation::add, indices, typed_scalar(in, type, depth)), indices);
    }
    indices = reshape(in, indices, concatenated(concatenated(part(from, 0, axis), {1}), part(from, axis, from.size())));
    const Shape along_axis = concatenated({depth}, Dims::filled(from.size() - axis, 1));
    const ValueId is_hot =
        compare(in, Operation::equal, indices, reshape(in, integer_range(in, type, depth), along_axis));
    const ValueId off = narrow(in, in.input(2), 0, 0, 1);
    in.output(where(in, is_hot, narrow(in, in.input(2), 0, 1, 1), off));
}

inline constexpr OperatorEntry generator_operators[]{
    {"Size", [](Import& in) { in.output(typed_scalar(in, ElementType::int64, in.shape(0).product())); }},
    {"ConstantOfShape", import_constant_of_shape},
    {"Range", import_range, 3},
    {"EyeLike", import_eye_like},
    {"Trilu", import_trilu, 2},
    {"OneHot", import_one_hot, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
