// The operators that are a gather, a scatter or a comparison on indices that they compute: ReverseSequence, Hardmax,
// MaxUnpool and Col2Im.
#pragma once

#include "../../ops/pool.hpp"
#include "arithmetic.hpp"
#include "generators.hpp"
#include "ranking.hpp"
#include "scatter.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// 0, `step`, 2 `step`, ... as a column of `count` int64.
ZANT_COLD inline ValueId index_column(Builder& builder, Index count, Index step = 1) {
    return reshape(builder, integer_range(builder, ElementType::int64, count, 0, step), {count, 1});
}

ZANT_COLD inline void import_reverse_sequence(Import& in) {
    const Shape shape = in.shape(0);
    const std::int64_t given = in.integer("time_axis", 0);
    if (shape.size() < 2) fail("the input is ", shape, ", but must have at least two axes");
    if (given < 0 || given > 1 || in.integer("batch_axis", 1) != 1 - given)
        fail("of time_axis and batch_axis, one must be 0 and the other 1");
    const auto time = static_cast<Index>(given);
    if (in.shape(1) != Shape{shape[1 - time]})
        fail("sequence_lens is ", in.shape(1), ", but the batch is ", shape[1 - time]);
    const ValueId lengths = in.input(1, ElementType::int64);
    const ValueId steps = index_column(in, shape[time]);
    const ValueId mirrored =
        with_number(in, Operation::subtract, arithmetic(in, Operation::subtract, lengths, steps), 1);
    ValueId indices = where(in, compare(in, Operation::less, steps, lengths), mirrored, steps);
    // A length that is too great gives an index out of range, which the gather reports. So must a negative one.
    const ValueId is_negative = compare(in, Operation::less, lengths, typed_scalar(in, ElementType::int64, 0));
    indices = where(in, is_negative, typed_scalar(in, ElementType::int64, -1 - shape[time]), indices);
    GatherNode node;
    node.axes.chosen = {time};
    node.axes.append(shape.size(), 0, -1);
    node.axes.of_data[time] = -1;
    node.axes.of_indices[time] = 0;
    node.axes.of_indices[1 - time] = 1;
    in.output(in.builder.add(node, {in.input(0), indices}, in.type(0), shape));
}

/// Before opset 13, the axis and all after it count as one.
ZANT_COLD inline void import_hardmax(Import& in) {
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", in.opset() < 13 ? 1 : -1), shape);
    const Index end = in.opset() < 13 ? shape.size() : axis + 1;
    const Shape lines{shape.product(0, axis), shape.product(axis, end), shape.product(end, shape.size())};
    const ValueId x = in.type(0) == float64_type ? in.input(0) : in.float_input(0);
    if (shape.product() == 0) {
        in.output(x);
        return;
    }
    const ValueId largest = extreme_positions(in, reshape(in, x, lines), 1, true, false);
    in.output(reshape(in, typed_map(in, Operation::equal, {largest, index_column(in, lines[1])}, in.type(0)), shape));
}

/// For each row of `updates`, a row of `length` zeros into which it is scattered at `indices`, a list. The work is
/// transposed, so that an index is looked up once for all rows.
ZANT_COLD inline ValueId scatter_into_zeros(Builder& builder, ValueId updates, ValueId indices, Index length,
                                            Operation reduction) {
    const ElementType type = builder.type(updates);
    const Shape shape{length, builder.shape(updates)[0]};
    const ValueId zeros = expand(builder, typed_scalar(builder, type, 0), shape);
    if (builder.shape(updates).product() == 0) return transpose(builder, zeros, {1, 0});
    ScatterNode node;
    node.axes = {{-1, 1}, {0, -1}, {0}};
    node.reduction = reduction;
    return transpose(builder, builder.add(node, {zeros, indices, transpose(builder, updates, {1, 0})}, type, shape),
                     {1, 0});
}

/// The window of MaxUnpool or Col2Im, which undo a window as a pool has it.
ZANT_COLD inline PoolAttributes read_window(const Import& in, const SmallVector<std::int64_t>& kernel) {
    return {to_dims(kernel), to_dims(in.integers("strides")), to_dims(in.integers("pads")),
            to_dims(in.integers("dilations"))};
}

ZANT_COLD inline void import_max_unpool(Import& in) {
    Shape shape = in.shape(0);
    if (in.shape(1) != shape) fail("the indices are ", in.shape(1), ", but must be ", shape, " as the input is");
    const PoolAttributes attributes = read_window(in, in.attribute("kernel_shape").ints);
    const Spatial window = checked(read_axes<PoolAttributes>, shape, attributes.kernel_shape, attributes);
    for (Index i = 0; i < window.rank; ++i) {
        const Axis& axis = window.axes[i];
        if (axis.input > largest_attribute) fail("the input ", in.shape(0), " is too large to address");
        shape[2 + i] = axis.span(axis.input) - axis.pad - axis.pad_after;
        if (shape[2 + i] < 1) fail("the padding leaves no output along axis ", 2 + i);
    }
    if (in.has_input(2) && to_dims(in.known_integers(2)) != shape) {
        fail("output_shape is ", to_dims(in.known_integers(2)), ", but the attributes give ", shape,
             ", and engines disagree on which of the two the indices count in; write it with ScatterElements");
    }
    checked_bytes(in.type(0), shape);
    const Index count = in.shape(0).product();
    const ValueId indices = reshape(in, in.input(1, ElementType::int64), {count});
    in.output(reshape(
        in, scatter_into_zeros(in, reshape(in, in.input(0), {1, count}), indices, shape.product(), Operation::identity),
        shape));
}

/// Adds the blocks into the padded image, and crops that.
ZANT_COLD inline void import_col2im(Import& in) {
    const Shape from = in.shape(0);
    if (from.size() != 3) fail("the input is ", from, ", but must be N x (C * the block's size) x blocks");
    Shape image = concatenated({from[0], 1}, to_dims(in.known_integers(1)));
    checked_bytes(in.type(0), image);
    const Spatial window = checked(resolve_pool, image, read_window(in, in.known_integers(2)));
    Shape padded = image;
    Dims starts = Dims::filled(image.size(), 0);
    Index taps = 1;
    for (Index i = 0; i < window.rank; ++i) {
        starts[2 + i] = window.axes[i].pad;
        padded[2 + i] += window.axes[i].pad + window.axes[i].pad_after;
        taps *= window.axes[i].kernel;
    }
    const Index blocks = window.output_shape(1, 1).product();
    if (from[1] % taps != 0 || from[2] != blocks)
        fail("the input is ", from, ", but must be N x a multiple of ", taps, " x ", blocks,
             " for this image and block");
    image[1] = padded[1] = from[1] / taps;
    checked_bytes(in.type(0), padded);

    // An element's place is a sum of one term for each axis of the block, and one for each axis of the blocks' grid.
    ValueId places = index_column(in, 1);
    for (Index term = 2 * window.rank - 1; term >= 0; --term) {
        const bool is_tap = term < window.rank;
        const Axis& axis = window.axes[term % window.rank];
        const Index step =
            (is_tap ? axis.dilation : axis.stride) * padded.product(3 + term % window.rank, padded.size());
        places = arithmetic(in, Operation::add, index_column(in, is_tap ? axis.kernel : axis.output, step), places);
        places = reshape(in, places, {in.builder.shape(places).product()});
    }
    const ValueId x =
        reshape(in, is_real(in.type(0)) ? in.float_input(0) : in.input(0), {image[0] * image[1], taps * blocks});
    const ValueId sums = scatter_into_zeros(in, x, places, padded.product(2, padded.size()), Operation::add);
    in.output(slice(in, reshape(in, sums, padded), starts, Dims::filled(image.size(), 1), image));
}

inline constexpr OperatorEntry by_index_operators[]{
    {"ReverseSequence", import_reverse_sequence, 2},
    {"Hardmax", import_hardmax},
    {"MaxUnpool", import_max_unpool, 3},
    {"Col2Im", import_col2im, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
