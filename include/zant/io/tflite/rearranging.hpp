// TFLite's operators that select, reorder and count elements.
#pragma once

#include <cstdint>
#include <vector>

#include "operation.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

/// Beyond the end of any axis.
inline constexpr Index far_end = INT32_MAX;

ZANT_COLD ZANT_NOINLINE inline Dims listed_option(const Operation& op) {
    const FlatList<std::int32_t> list = op.options.list(0);
    Dims numbers;
    for (Index i = 0; i < list.size; ++i) append_stored_axis(numbers, list[i]);
    return numbers;
}

/// The new shape is an input or, in old files, an option.
ZANT_COLD inline void write_reshape(Operation& op) {
    const bool is_input = op.has_input(1) && op.input(1).rank() == 1 && op.input(1).is(ElementType::int32);
    // There a scalar's shape is written as one 0.
    const Dims listed = listed_option(op) == Dims{0} ? Dims{} : listed_option(op);
    op.set(op.node("Reshape", {op.real(0), is_input ? op.indices(1) : op.integers(listed)}, {{"allowzero", 1}}));
}

ZANT_COLD inline void write_concatenation(Operation& op) {
    const Axes axes = op.natural_axes(op.inputs.size);
    std::vector<Id> pieces(op.inputs.size);
    for (Index i = 0; i < op.inputs.size; ++i) pieces[i] = op.real(i, axes);
    const Id joined = op.node("Concat", pieces, {{"axis", Operation::axis_in(axes, op.options.number(0))}});
    op.set(op.activated(joined, 1), axes);
}

ZANT_COLD inline void write_pack(Operation& op) {
    const Index axis = op.options.number(1);
    std::vector<Id> pieces(op.inputs.size);
    for (Index i = 0; i < op.inputs.size; ++i) pieces[i] = op.node("Unsqueeze", {op.real(i), op.integers({axis})});
    op.set(op.node("Concat", pieces, {{"axis", axis}}));
}

ZANT_COLD inline void write_unpack(Operation& op) {
    const Index axis = op.options.number(1);
    const Id x = op.real(0);
    for (Index i = 0; i < op.outputs.size; ++i)
        op.set(op.node("Squeeze", {op.slice(x, axis, i, i + 1), op.integers({axis})}), Axes::as_in_file, i);
}

/// SPLIT takes the axis and the tensor, and SPLIT_V the tensor, the sizes and the axis.
template <bool HasSizes>
ZANT_COLD void write_split(Operation& op) {
    constexpr Index data = HasSizes ? 0 : 1;
    const Axes axes = op.input(data).axes;
    const Index axis = op.number(HasSizes ? 2 : 0);
    const Index rank = op.input(data).rank();
    if (axis < -rank || axis >= rank) fail("axis ", axis, " is out of range for ", rank, " axes");
    std::vector<Id> pieces(op.outputs.size);
    for (Id& piece : pieces) piece = op.value(op.label);
    Id operands[]{op.real(data, axes), Id::none};
    if constexpr (HasSizes) {
        // One size may be -1, for what the others leave.
        const Id sizes = op.indices(1);
        const Index own = (axis + rank) % rank;
        const Id whole = op.node("Shape", {op.raw(op.input(data))}, {{"start", own}, {"end", own + 1}});
        const Id rest = op.node("Sub", {op.node("Add", {whole, op.integers({-1})}), op.node("ReduceSum", {sizes})});
        operands[1] = op.node("Where", {op.node("Less", {sizes, op.integers({0})}), rest, sizes});
    }
    op.add("Split", operands, pieces, {{"axis", Operation::axis_in(axes, axis)}, {"num_outputs", op.outputs.size}});
    for (Index i = 0; i < op.outputs.size; ++i) op.set(pieces[i], axes, i);
}

/// The amounts are [axis][before, after].
ZANT_COLD ZANT_NOINLINE inline Id padded(Operation& op, Axes axes, Id value, const char* mode) {
    const Id amounts = op.reshape(op.transpose(op.indices(1), {1, 0}), {-1});
    const Id order = axes == Axes::nchw ? op.integers(to_nhwc) : Id::none;
    return op.node("Pad", {op.real(0, axes), amounts, value, order}, {{"mode", mode}});
}

ZANT_COLD inline void write_pad(Operation& op) {
    const Axes axes = op.natural_axes();
    op.set(padded(op, axes, op.has_input(2) ? op.real(2) : Id::none, "constant"), axes);
}

ZANT_COLD inline void write_mirror_pad(Operation& op) {
    if (op.options.byte(0) == 0) {
        op.set(padded(op, op.natural_axes(), Id::none, "reflect"), op.natural_axes());
        return;
    }
    // The symmetric mode repeats the edge too. ONNX lacks it.
    const Dims amounts = op.numbers(1);
    Id y = op.real(0);
    for (Index axis = 0; 2 * axis + 1 < amounts.size(); ++axis) {
        const Index before = amounts[2 * axis];
        const Index after = amounts[2 * axis + 1];
        const Id head = op.slice(op.slice(y, axis, 0, before), axis, -1, -far_end, -1);
        y = op.node("Concat", {head, y, op.slice(y, axis, -1, -1 - after, -1)}, {{"axis", axis}});
    }
    op.set(y);
}

/// A size of -1 takes the rest of its axis.
ZANT_COLD inline void write_slice(Operation& op) {
    const Id begins = op.indices(1);
    const Id sizes = op.indices(2);
    const Id takes_rest = op.node("Less", {sizes, op.integers({0})});
    const Id ends = op.node("Where", {takes_rest, op.integers({far_end}), op.node("Add", {begins, sizes})});
    op.set(op.node("Slice", {op.real(0), begins, ends}));
}

ZANT_COLD inline void write_strided_slice(Operation& op) {
    enum Mask : std::uint8_t { from_start, to_end, ellipsis, new_axis, shrinks };
    const Dims begins = op.numbers(1);
    const Dims ends = op.numbers(2);
    const Dims steps = op.numbers(3);
    if (ends.size() != begins.size() || steps.size() != begins.size()) fail("begin, end and strides differ in length");
    const auto has = [&](Mask mask, Index i) { return (op.options.number(mask) >> i & 1) != 0; };
    Id y = op.real(0);
    // The entries after an ellipsis count their axes from the last.
    bool from_back = false;
    for (Index i = 0, axis = 0; i < begins.size(); ++i) {
        if (from_back) {
            axis = -1;
            for (Index later = i + 1; later < begins.size(); ++later) axis -= has(new_axis, later) ? 0 : 1;
        }
        if (has(ellipsis, i)) {
            from_back = true;
        } else if (has(new_axis, i)) {
            y = op.node("Unsqueeze", {y, op.integers({axis++})});
        } else if (has(shrinks, i)) {
            const Index at = has(from_start, i) ? 0 : begins[i];
            y = op.node("Squeeze", {op.slice(y, axis, at, at == -1 ? far_end : at + 1), op.integers({axis})});
        } else {
            const Index far = steps[i] > 0 ? far_end : -far_end;
            const Index end = ends[i] + (op.options.byte(5) != 0 ? begins[i] : 0);
            y = op.slice(y, axis++, has(from_start, i) ? -far : begins[i], has(to_end, i) ? far : end, steps[i]);
        }
    }
    op.set(y);
}

ZANT_COLD inline void write_reverse(Operation& op) {
    Id y = op.real(0);
    for (const Index axis : op.numbers(1)) y = op.slice(y, axis, -1, -far_end, -1);
    op.set(y);
}

ZANT_COLD inline void write_gather(Operation& op) {
    if (op.options.number(1) != 0) fail("batch_dims is not supported");
    op.set(op.node("Gather", {op.real(0), op.indices(1)}, {{"axis", op.options.number(0)}}));
}

ZANT_COLD inline void write_blocks(Operation& op) {
    op.input(0, 4);
    op.set(op.node(op.onnx_name, {op.real(0, Axes::nchw)}, {{"blocksize", op.options.number(0)}}), Axes::nchw);
}

/// The inputs are the tensor, the size of a block along one or two axes, and the padding or cropping of those axes.
template <bool ToBatch>
ZANT_COLD void write_batch_blocks(Operation& op) {
    const Dims block = op.numbers(1);
    const Dims edges = op.numbers(2);
    const Index count = block.size();
    const Shape shape = op.input(0, count + 2).shape;
    if (count > 2 || edges.size() != 2 * count || block.product() < 1 || block[0] < 1) fail("its blocks are invalid");
    const Dims spatial = part({1, 2}, 0, count);
    // The axes as [batch][height / block][block][width / block][block][channel] move to and from the order below.
    const Dims order = count == 1 ? Dims{2, 0, 1, 3} : Dims{2, 4, 0, 1, 3, 5};
    Shape split{-1};
    Shape result{-1};
    Dims pads = edges;
    for (Index i = 0; i < count; ++i) {
        const Index size = shape[1 + i] + (ToBatch ? edges[2 * i] + edges[2 * i + 1] : 0);
        split = concatenated(split, {ToBatch ? size / block[i] : size, block[i]});
        result.push_back(ToBatch ? size / block[i] : size * block[i]);
        for (const Index end : {0, 1}) pads[end * count + i] = (ToBatch ? 1 : -1) * edges[2 * i + end];
    }
    split.push_back(shape.back());
    result.push_back(shape.back());
    const auto pad = [&](Id x) { return op.node("Pad", {x, op.integers(pads), Id::none, op.integers(spatial)}); };
    op.set(ToBatch
               ? op.reshape(op.transpose(op.reshape(pad(op.real(0)), split), order), result)
               : pad(op.reshape(op.transpose(op.reshape(op.real(0), permuted(split, order)), inverse(order)), result)));
}

ZANT_COLD inline void write_arg_extreme(Operation& op) {
    const Id positions = op.node(op.onnx_name, {op.real(0)}, {{"axis", op.number(1)}, {"keepdims", 0}});
    op.set_raw(op.cast(positions, op.output().type()));
}

ZANT_COLD inline void write_top_k(Operation& op) {
    const Id operands[]{op.real(0), op.reshape(op.indices(1), {1})};
    const Id results[]{op.value(op.label), op.value(op.label)};
    op.add("TopK", operands, results);
    op.set(results[0]);
    op.set_raw(op.cast(results[1], op.output(1).type()), Axes::as_in_file, 1);
}

ZANT_COLD inline void write_cumulative_sum(Operation& op) {
    op.set(op.node("CumSum", {op.real(0), op.indices(1)},
                   {{"exclusive", op.options.byte(0)}, {"reverse", op.options.byte(1)}}));
}

/// The ONNX operator takes the same two inputs, the second as int64.
ZANT_COLD inline void write_indexed(Operation& op) { op.set(op.node(op.onnx_name, {op.real(0), op.indices(1)})); }

ZANT_COLD inline Id shape_of_input(Operation& op) { return op.node("Shape", {op.raw(op.input(0))}); }

ZANT_COLD inline void write_zeros_like(Operation& op) {
    const Id zero = op.output().has_scale() ? op.scalar(0) : op.cast(op.scalar(0), op.output().type());
    op.set(op.node("Expand", {zero, shape_of_input(op)}));
}

inline constexpr Translator rearranging_translators[]{
    {2, write_concatenation, nullptr, 10},
    {5, write_blocks, "DepthToSpace", 94},
    {7, [](Operation& op) { op.set(op.node("Gather", {op.real(1), op.indices(0)})); }},
    {22, write_reshape, nullptr, 17},
    {26, write_blocks, "SpaceToDepth", 19},
    {34, write_pad},
    {36, write_gather, nullptr, 23},
    {37, write_batch_blocks<false>},
    {38, write_batch_blocks<true>},
    {39, [](Operation& op) { op.set(op.input(0).rank() > 0 ? op.transpose(op.real(0), op.numbers(1)) : op.real(0)); }},
    {43, [](Operation& op) { op.set(op.node("Squeeze", {op.real(0), op.integers(listed_option(op))})); }, nullptr, 30},
    {45, write_strided_slice, nullptr, 32},
    {48, write_top_k},
    {49, write_split<false>},
    {56, write_arg_extreme, "ArgMax"},
    {60, write_pad},
    {65, write_slice},
    {69, write_indexed, "Tile"},
    {70, [](Operation& op) { op.set(op.node("Unsqueeze", {op.real(0), op.integers({op.number(1)})})); }},
    {77, [](Operation& op) { op.set_raw(op.cast(shape_of_input(op), op.output().type())); }},
    {79, write_arg_extreme, "ArgMin"},
    {83, write_pack, nullptr, 59},
    {88, write_unpack, nullptr, 64},
    {93, write_zeros_like},
    {94, [](Operation& op) { op.set(op.node("Expand", {op.real(1), op.indices(0)})); }},
    {96, [](Operation& op) { op.set(op.node("Range", {op.real(0), op.real(1), op.real(2)})); }},
    {100, write_mirror_pad, nullptr, 77},
    {102, write_split<true>},
    {105, write_reverse},
    {107, write_indexed, "GatherND"},
    {128, write_cumulative_sum, nullptr, 102},
    {130, write_indexed, "Expand"},
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
