// The operators that only select or reorder the elements of their input. They become views, which usually need no step.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_NOINLINE inline void import_reshape(Import& in) {
    const Shape from = in.shape(0);
    const Shape wanted = to_dims(in.known_integers(1));
    Shape shape = wanted;
    Index inferred = -1;
    for (Index axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 0 && !in.flag("allowzero")) {
            if (axis >= from.size()) fail("cannot reshape ", from, " to ", wanted, ": a 0 has no axis to copy");
            shape[axis] = from[axis];
        } else if (shape[axis] == -1 && inferred < 0) {
            inferred = axis;
            shape[axis] = 1;
        }
    }
    checked_bytes(in.type(0), shape);
    if (inferred >= 0 && shape.product() > 0) {
        shape[inferred] = from.product() / shape.product();
    } else if (inferred >= 0) {
        // Any size would do for an empty tensor. It is taken to be the one that the sizes other than 0 give.
        const auto product_without_zeros = [](const Shape& sizes) {
            Index product = 1;
            for (const Index size : sizes) product *= greater(size, 1);
            return product;
        };
        if (in.flag("allowzero") || product_without_zeros(from) % product_without_zeros(shape) != 0)
            fail("cannot reshape ", from, " to ", wanted);
        shape[inferred] = product_without_zeros(from) / product_without_zeros(shape);
    }
    if (shape.product() != from.product()) fail("cannot reshape ", from, " to ", wanted);
    in.output(reshape(in, in.input(0), shape));
}

ZANT_NOINLINE inline void import_flatten(Import& in) {
    const Shape from = in.shape(0);
    const std::int64_t given = in.integer("axis", 1);
    const Index axis = given == from.size() ? from.size() : checked_axis(given, from);
    in.output(reshape(in, in.input(0), {from.product(0, axis), from.product(axis, from.size())}));
}

ZANT_NOINLINE inline void import_squeeze(Import& in) {
    const Shape from = in.shape(0);
    const Dims axes = checked_axes(in.integers("axes", 1, 13), from.size());
    Shape shape;
    for (Index axis = 0; axis < from.size(); ++axis) {
        if (contains(axes, axis) && from[axis] != 1) fail("cannot squeeze axis ", axis, " of ", from);
        if (axes.empty() ? from[axis] != 1 : !contains(axes, axis)) shape.push_back(from[axis]);
    }
    in.output(reshape(in, in.input(0), shape));
}

ZANT_NOINLINE inline void import_unsqueeze(Import& in) {
    const Shape from = in.shape(0);
    const SmallVector<std::int64_t> given = in.integers("axes", 1, 13);
    const Index rank = from.size() + std::ssize(given);
    const Dims axes = checked_axes(given, rank);
    Shape shape;
    for (Index axis = 0, next = 0; axis < rank; ++axis) shape.push_back(contains(axes, axis) ? 1 : from[next++]);
    in.output(reshape(in, in.input(0), shape));
}

ZANT_NOINLINE inline void import_transpose(Import& in) {
    const Index rank = in.shape(0).size();
    Dims permutation = checked_axes(in.integers("perm"), rank);
    for (Index axis = rank - 1; axis >= 0 && in.find("perm") == nullptr; --axis) permutation.push_back(axis);
    if (permutation.size() != rank) fail("perm has ", permutation.size(), " entries, but the input is ", in.shape(0));
    in.output(transpose(in, in.input(0), permutation));
}

ZANT_NOINLINE inline void import_slice(Import& in) {
    Shape shape = in.shape(0);
    const SmallVector<std::int64_t> firsts = in.opset() < 10 ? in.attribute("starts").ints : in.known_integers(1);
    const SmallVector<std::int64_t> ends = in.opset() < 10 ? in.attribute("ends").ints : in.known_integers(2);
    const SmallVector<std::int64_t> strides = in.integers("steps", 4, 10);
    Dims axes = checked_axes(in.integers("axes", 3, 10), shape.size());
    if (axes.empty()) axes = row_major_order(lesser(std::ssize(firsts), shape.size()));
    if (std::ssize(firsts) != axes.size() || ends.size() != firsts.size() ||
        (!strides.empty() && strides.size() != firsts.size())) {
        fail("starts, ends, axes and steps must have the same length, and at most that of the shape ", shape);
    }
    Dims starts = Dims::filled(shape.size(), 0);
    Dims steps = Dims::filled(shape.size(), 1);
    for (Index i = 0; i < axes.size(); ++i) {
        const std::int64_t size = shape[axes[i]];
        // Any step longer than the axis takes one element, so clamping it changes nothing and prevents overflow.
        const std::int64_t step = std::clamp<std::int64_t>(strides.empty() ? 1 : strides[i], -size - 1, size + 1);
        if (step == 0) fail("a step is 0");
        if (size == 0) continue;
        const auto resolve = [&](std::int64_t at, std::int64_t low) {
            return static_cast<Index>(std::clamp(at < 0 ? at + size : at, low, step > 0 ? size : size - 1));
        };
        const Index start = resolve(firsts[i], 0);
        const Index distance = step > 0 ? resolve(ends[i], 0) - start : start - resolve(ends[i], -1);
        shape[axes[i]] = ceil_div(greater(distance, 0), magnitude(static_cast<Index>(step)));
        starts[axes[i]] = start;
        steps[axes[i]] = shape[axes[i]] > 1 ? static_cast<Index>(step) : 1;
    }
    in.output(slice(in, in.input(0), starts, steps, shape));
}

ZANT_NOINLINE inline void import_split(Import& in) {
    const Shape from = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", 0), from);
    const Index parts = std::ssize(in.node.outputs);
    SmallVector<std::int64_t> sizes = in.integers("split", 1, 13);
    if (sizes.empty() && parts > 0) {
        if (in.integer("num_outputs", parts) != parts) fail("num_outputs is not the number of outputs, ", parts);
        if (in.opset() < 18 && from[axis] % parts != 0)
            fail("cannot split axis ", axis, " of ", from, " into ", parts, " equal parts");
        const Index size = ceil_div(from[axis], parts);
        for (Index i = 0; i < parts; ++i) sizes.push_back(clamped(from[axis] - i * size, 0, size));
    }
    if (std::ssize(sizes) != parts) fail("split has ", sizes.size(), " sizes for ", parts, " outputs");
    Index start = 0;
    for (Index i = 0; i < parts; ++i) {
        if (sizes[i] < 0 || sizes[i] > from[axis] - start || (i == parts - 1 && sizes[i] != from[axis] - start)) {
            fail("the sizes do not add up to axis ", axis, " of ", from);
        }
        in.output(narrow(in, in.input(0), axis, start, static_cast<Index>(sizes[i])), i);
        start += static_cast<Index>(sizes[i]);
    }
}

ZANT_NOINLINE inline void import_concat(Import& in) {
    for (Index i = 0; i < std::ssize(in.inputs()); ++i) static_cast<void>(in.input(i));
    in.output(concat(in, in.inputs(), checked_axis(in.integer("axis"), in.shape(0))));
}

ZANT_NOINLINE inline void import_expand(Import& in) {
    const Shape wanted = to_dims(in.known_integers(1));
    const std::optional<Shape> shape = broadcast_shapes(in.shape(0), wanted);
    if (!shape) fail("cannot expand ", in.shape(0), " to ", wanted);
    in.output(expand(in, in.input(0), *shape));
}

inline constexpr OperatorEntry view_operators[]{
    {"Identity", [](Import& in) { in.output(in.input(0)); }},
    {"Reshape", import_reshape, 2},
    {"Flatten", import_flatten},
    {"Squeeze", import_squeeze, 2},
    {"Unsqueeze", import_unsqueeze, 2},
    {"Transpose", import_transpose},
    {"Slice", import_slice, 5},
    {"Split", import_split, 2},
    {"Concat", import_concat, -1},
    {"Expand", import_expand, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
