// Gather, GatherElements and GatherND.
#pragma once

#include <optional>

#include "../../kernels/gather.hpp"
#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How a gather's result, or a scatter's updates, line up with the indexed data and with the indices.
struct IndexedAxes {
    /// For each axis of the result or the updates: the axis of the data, and that of the indices, which advances with
    /// it; or -1.
    Dims of_data;
    Dims of_indices;
    /// The axes of the data that the indices select along. If there are several, the last axis of the indices holds one
    /// index for each.
    Dims chosen;

    /// Appends `count` axes that follow the data's from `data` on, and the indices' from `indices` on.
    ZANT_COLD void append(Index count, Index data, Index indices) {
        for (Index i = 0; i < count; ++i) {
            of_data.push_back(data < 0 ? -1 : data + i);
            of_indices.push_back(indices < 0 ? -1 : indices + i);
        }
    }

    [[nodiscard]] ZANT_COLD Shape shape(const Shape& data, const Shape& indices) const {
        Shape result;
        for (Index i = 0; i < of_data.size(); ++i)
            result.push_back(of_indices[i] >= 0 ? indices[of_indices[i]] : data[of_data[i]]);
        return result;
    }

    /// `tensor` as a view of `shape`, whose axes are the tensor's `axes`; along an axis of -1 it repeats.
    ZANT_COLD static Placed aligned(const Placed& tensor, const Dims& axes, const Shape& shape) {
        Layout layout{shape, {}};
        for (const Index axis : axes) layout.strides.push_back(axis < 0 ? 0 : tensor.layout.strides[axis]);
        return tensor.with(layout);
    }

    [[nodiscard]] ZANT_COLD Indexing indexing(const Placed& data, const Placed& indices) const {
        return {indices.type, chosen.size() > 1 ? indices.layout.strides.back() : 0, permuted(data.shape(), chosen),
                permuted(data.layout.strides, chosen)};
    }
};

/// Indices that change by a fixed step along each of their axes, as those of sliding windows do.
struct Progression {
    Index start = 0;
    Dims steps;

    ZANT_COLD static std::optional<Progression> find(const Indices& indices, const Shape& shape) {
        if (indices.empty()) return std::nullopt;
        Progression result{indices[0], dense(shape).strides};
        for (Index axis = 0; axis < shape.size(); ++axis) {
            result.steps[axis] = shape[axis] > 1 ? indices[result.steps[axis]] - indices[0] : 0;
        }
        for (Index i = 0; i < std::ssize(indices); ++i) {
            if (indices[i] != result.start + offset_of(i, shape, result.steps, shape.size())) return std::nullopt;
        }
        return result;
    }
};

/// Inputs: the data and the indices.
struct GatherNode : Primitive {
    IndexedAxes axes;
    /// Set if the indices are constant and evenly spaced. The result is then a view of the data.
    std::optional<Progression> progression;

    bool describe(Recipe& recipe) const override {
        recipe.add(axes.of_data, axes.of_indices, axes.chosen, progression.has_value());
        if (progression) recipe.add(progression->start, progression->steps);
        return true;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed data = emitter.input(node.inputs[0]);
        const Shape& shape = emitter.graph()[node.output()].shape;
        if (progression) {
            const Index stride = data.layout.strides[axes.chosen[0]];
            Placed view = IndexedAxes::aligned(data, axes.of_data, shape);
            view.offset += progression->start * stride;
            for (Index axis = 0; axis < shape.size(); ++axis) {
                if (const Index own = axes.of_indices[axis]; own >= 0)
                    view.layout.strides[axis] += progression->steps[own] * stride;
            }
            emitter.placement().set(node.output(), view);
            return;
        }
        const Placed indices = emitter.input(node.inputs[1]);
        // The result keeps the data's order, with the indices' own axes in the place of those that they choose along.
        Dims order;
        for (const Index own : order_of(data.layout)) {
            for (Index axis = 0; axis < shape.size(); ++axis) {
                if ((axes.of_data[axis] < 0 ? axes.chosen[0] : axes.of_data[axis]) == own) order.push_back(axis);
            }
        }
        const Placed result = emitter.placement().choose(node.output(), order, Fit::same_inner_axis);
        emitter.emit_over(GatherKernel{{shape.product()}, size_of(data.type), axes.indexing(data, indices)}, {order},
                          {result, IndexedAxes::aligned(data, axes.of_data, shape),
                           IndexedAxes::aligned(indices, axes.of_indices, shape)},
                          {});
    }
};

/// The indices, checked against `sizes` and counted from the front; empty if they are not constant. They come in tuples
/// with one index for each of `sizes`.
ZANT_COLD inline Indices constant_indices(const Builder& builder, ValueId indices, const Dims& sizes) {
    if (const ElementType type = builder.type(indices); type != ElementType::int64 && type != ElementType::int32)
        fail("the indices are ", type, ", but must be int64 or int32");
    const Tensor& tensor = builder.graph()[indices].constant;
    Indices result(tensor.size());
    for (Index i = 0; i < std::ssize(result); ++i) {
        const std::int64_t index = load_integer(tensor.type(), static_cast<const std::byte*>(tensor.data()), i);
        const Index size = sizes[i % sizes.size()];
        if (index < -size || index >= size) fail("the index ", index, " is out of range for an axis of size ", size);
        result[i] = static_cast<Index>(index < 0 ? index + size : index);
    }
    return result;
}

/// Checks the indices.
ZANT_COLD inline ValueId gather(Builder& builder, ValueId data, ValueId indices, const IndexedAxes& axes) {
    const Indices known = constant_indices(builder, indices, permuted(builder.shape(data), axes.chosen));
    const Shape shape = axes.shape(builder.shape(data), builder.shape(indices));
    checked_bytes(builder.type(data), shape);
    if (builder.shape(data).product() == 0 && shape.product() > 0) {
        fail("the data, ", builder.shape(data), ", has no elements to gather");
    }
    GatherNode node;
    node.axes = axes;
    if (axes.chosen.size() == 1) node.progression = Progression::find(known, builder.shape(indices));
    return builder.add(node, {data, indices}, builder.type(data), shape);
}

/// The slices of `data` at `indices` along `axis`: a view, if they are constant and evenly spaced. Checks the indices.
ZANT_COLD inline ValueId gather(Builder& builder, ValueId data, ValueId indices, Index axis) {
    const Shape from = builder.shape(data);
    IndexedAxes axes;
    axes.chosen = {axis};
    axes.append(axis, 0, -1);
    axes.append(builder.rank(indices), -1, 0);
    axes.append(from.size() - axis - 1, axis + 1, -1);
    const Indices known = constant_indices(builder, indices, {from[axis]});
    const Index step = known.size() > 1 ? known[1] - known[0] : 1;
    bool is_even = !known.empty() && step != 0;
    for (std::size_t i = 1; i < known.size(); ++i) is_even = is_even && known[i] - known[i - 1] == step;
    if (!is_even) return gather(builder, data, indices, axes);
    return reshape(builder, narrow(builder, data, axis, known[0], std::ssize(known), step),
                   axes.shape(from, builder.shape(indices)));
}

/// Each index chooses one element along `axis`. Checks the shapes.
ZANT_COLD inline IndexedAxes element_axes(const Shape& data, const Shape& indices, Index axis) {
    bool fits = indices.size() == data.size();
    for (Index i = 0; fits && i < data.size(); ++i) fits = i == axis || indices[i] <= data[i];
    if (!fits) fail("the indices, ", indices, ", do not fit the data, ", data, ", beside axis ", axis);
    IndexedAxes axes;
    axes.chosen = {axis};
    axes.append(data.size(), 0, 0);
    axes.of_data[axis] = -1;
    return axes;
}

/// Each tuple chooses a slice along the axes that follow the first `batch`. Checks the shapes.
ZANT_COLD inline IndexedAxes tuple_axes(const Shape& data, const Shape& indices, std::int64_t batch_axes) {
    if (batch_axes < 0 || batch_axes >= lesser(data.size(), indices.size())) {
        fail("the data, ", data, ", and the indices, ", indices, ", must have more than batch_dims = ", batch_axes,
             " axes");
    }
    const auto batch = static_cast<Index>(batch_axes);
    if (indices.back() < 1 || indices.back() > data.size() - batch || part(data, 0, batch) != part(indices, 0, batch)) {
        fail("the indices, ", indices, ", do not fit the data, ", data);
    }
    const Index end = batch + indices.back();
    IndexedAxes axes;
    axes.chosen = part(row_major_order(end), batch, end);
    axes.append(batch, 0, 0);
    axes.append(indices.size() - 1 - batch, -1, batch);
    axes.append(data.size() - end, end, -1);
    return axes;
}

ZANT_COLD inline void import_gather(Import& in) {
    in.output(gather(in, in.input(0), in.input(1), checked_axis(in.integer("axis", 0), in.shape(0))));
}

ZANT_COLD inline void import_gather_elements(Import& in) {
    const Index axis = checked_axis(in.integer("axis", 0), in.shape(0));
    in.output(gather(in, in.input(0), in.input(1), element_axes(in.shape(0), in.shape(1), axis)));
}

ZANT_COLD inline void import_gather_nd(Import& in) {
    in.output(gather(in, in.input(0), in.input(1), tuple_axes(in.shape(0), in.shape(1), in.integer("batch_dims", 0))));
}

inline constexpr OperatorEntry gather_operators[]{
    {"Gather", import_gather, 2},
    {"GatherElements", import_gather_elements, 2},
    {"GatherND", import_gather_nd, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
