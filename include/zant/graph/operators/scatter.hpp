// ScatterElements and ScatterND.
#pragma once

#include <optional>

#include "gather.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the data, the indices and the updates.
struct ScatterNode : Primitive {
    IndexedAxes axes;
    Operation reduction = Operation::identity;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed data = emitter.input(node.inputs[0]);
        const Placed indices = emitter.input(node.inputs[1]);
        const Placed updates = emitter.input(node.inputs[2]);
        const Shape& shape = updates.shape();
        const Placed result = emitter.placement().choose(node.output(), order_of(data.layout), Fit::same_inner_axis);
        emitter.copy(data, result);
        // The updates are visited in row-major order, so that of two updates to one place the later stays.
        emitter.emit_over(ScatterKernel{shape.product(), data.type == float64_type ? ElementType::int64 : data.type,
                                        reduction, axes.indexing(result, indices)},
                          {row_major_order(shape.size())},
                          {IndexedAxes::aligned(result, axes.of_data, shape), updates,
                           IndexedAxes::aligned(indices, axes.of_indices, shape)},
                          {});
    }
};

/// A rectangular part of a tensor.
struct Region {
    Dims starts;
    Shape shape;
};

/// If the tuples, of `length` indices each, list the elements of a region in row-major order, returns that region.
ZANT_COLD inline std::optional<Region> find_region(const Indices& tuples, Index length, const Shape& shape) {
    if (tuples.empty()) return std::nullopt;
    const Index count = std::ssize(tuples) / length;
    Region region{Dims::filled(shape.size(), 0), shape};
    for (Index axis = 0; axis < length; ++axis) {
        region.starts[axis] = tuples[axis];
        region.shape[axis] = greater(tuples[(count - 1) * length + axis] - tuples[axis] + 1, 0);
    }
    if (region.shape.product(0, length) != count) return std::nullopt;
    for (Index i = 0; i < count; ++i) {
        for (Index axis = length - 1, rest = i; axis >= 0; rest /= region.shape[axis--]) {
            if (tuples[i * length + axis] != region.starts[axis] + rest % region.shape[axis]) return std::nullopt;
        }
    }
    return region;
}

/// `data`, with the region at `starts` replaced by `updates`. It is written as Concats, so that the updates can be
/// computed in their final place.
ZANT_COLD inline ValueId replace_region(Builder& builder, ValueId data, ValueId updates, const Dims& starts) {
    const Shape whole = builder.shape(data);
    for (Index axis = whole.size() - 1; axis >= 0; --axis) {
        Shape shape = builder.shape(updates);
        if (shape[axis] == whole[axis]) continue;
        const Index end = starts[axis] + shape[axis];
        shape[axis] = whole[axis];
        const Dims corner = concatenated(part(starts, 0, axis), Dims::filled(whole.size() - axis, 0));
        const ValueId band = slice(builder, data, corner, Dims::filled(whole.size(), 1), shape);
        const ValueId before = narrow(builder, band, axis, 0, starts[axis]);
        const ValueId after = narrow(builder, band, axis, end, whole[axis] - end);
        updates = concat(builder, {before, updates, after}, axis);
    }
    return updates;
}

ZANT_COLD inline void import_scatter(Import& in, const IndexedAxes& axes, bool has_tuples) {
    constexpr Operation reductions[]{Operation::identity, Operation::add, Operation::multiply, Operation::maximum,
                                     Operation::minimum};
    ScatterNode node;
    node.axes = axes;
    node.reduction = reductions[in.choice("reduction", {"none", "add", "mul", "max", "min"})];
    if (in.type(0) == float64_type && node.reduction != Operation::identity) static_cast<void>(in.float_input(0));
    const Shape shape = in.shape(0);
    const ValueId updates = in.input(2, in.type(0));
    if (const Shape wanted = axes.shape(shape, in.shape(1)); in.shape(2) != wanted) {
        fail("the updates are ", in.shape(2), ", but must be ", wanted);
    }
    const Indices known = constant_indices(in, in.input(1), permuted(shape, axes.chosen));
    const bool replaces_slices = has_tuples && node.reduction == Operation::identity;
    if (in.shape(2).product() == 0) {
        in.output(in.input(0));
    } else if (shape.product() == 0) {
        fail("the data, ", shape, ", has no place for updates");
    } else if (const std::optional<Region> region =
                   replaces_slices ? find_region(known, axes.chosen.size(), shape) : std::nullopt) {
        in.output(replace_region(in, in.input(0), reshape(in, updates, region->shape), region->starts));
    } else {
        in.output(in.builder.add(node, in.inputs(), in.type(0), shape));
    }
}

ZANT_COLD inline void import_scatter_elements(Import& in) {
    import_scatter(in, element_axes(in.shape(0), in.shape(1), checked_axis(in.integer("axis", 0), in.shape(0))), false);
}

inline constexpr OperatorEntry scatter_operators[]{
    {"ScatterElements", import_scatter_elements, 3},
    {"ScatterND", [](Import& in) { import_scatter(in, tuple_axes(in.shape(0), in.shape(1), 0), true); }, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
