// The operators of sequences, which only make lists of values and pick from them.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether input `position` of a node may be a sequence.
ZANT_COLD inline bool takes_sequence(const SourceNode& node, Index position) {
    if (node.op_type == "Loop") return position >= 2;
    return position == 0 && is_one_of(node.op_type, {"Identity", "SequenceInsert", "SequenceErase", "SequenceAt",
                                                     "SequenceLength", "ConcatFromSequence"});
}

ZANT_COLD inline std::span<const ValueId> sequence_input(const Import& in) {
    if (!in.scope.sequences().contains(in.input(0))) fail("input 0 is a tensor, but must be a sequence");
    return in.scope.sequences().elements(in.input(0));
}

/// A position in a sequence of `length`, counted from the front. `end` is the first that is out of range.
ZANT_COLD inline Index sequence_position(const Import& in, Index input, Index length, Index end) {
    const std::int64_t position = known_index(in, input);
    if (position < -length || position >= end)
        fail("the position ", position, " is out of range for a sequence of ", length);
    return static_cast<Index>(position < 0 ? position + length : position);
}

ZANT_COLD inline void check_same_type(const Builder& builder, ValueId first, ValueId other) {
    if (builder.type(first) != builder.type(other))
        fail("a sequence cannot hold both ", builder.type(first), " and ", builder.type(other));
}

ZANT_COLD inline void import_sequence_construct(Import& in) {
    for (Index i = 0; i < std::ssize(in.inputs()); ++i) check_same_type(in, in.input(0), in.input(i));
    in.output(in.scope.sequences().add(in.inputs()));
}

ZANT_COLD inline void import_sequence_insert(Import& in) {
    const std::span<const ValueId> old = sequence_input(in);
    if (!old.empty()) check_same_type(in, old[0], in.input(1));
    if (!in.has_input(2)) {
        in.output(in.scope.sequences().appended(in.input(0), in.input(1)));
        return;
    }
    ValueIds elements(old.begin(), old.end());
    elements.insert(elements.begin() + sequence_position(in, 2, std::ssize(old), std::ssize(old) + 1), in.input(1));
    in.output(in.scope.sequences().add(std::move(elements)));
}

ZANT_COLD inline void import_sequence_erase(Import& in) {
    const std::span<const ValueId> old = sequence_input(in);
    const Index length = std::ssize(old);
    if (length == 0) fail("the sequence is empty");
    ValueIds elements(old.begin(), old.end());
    elements.erase(elements.begin() + (in.has_input(1) ? sequence_position(in, 1, length, length) : length - 1));
    in.output(in.scope.sequences().add(std::move(elements)));
}

ZANT_COLD inline void import_sequence_at(Import& in) {
    const std::span<const ValueId> elements = sequence_input(in);
    in.output(elements[sequence_position(in, 1, std::ssize(elements), std::ssize(elements))]);
}

ZANT_COLD inline void import_split_to_sequence(Import& in) {
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", 0), shape);
    if (in.has_input(1) && in.shape(1).size() > 1) fail("split is ", in.shape(1), ", but must be a scalar or a list");
    const bool is_listed = in.has_input(1) && in.shape(1).size() == 1;
    const SmallVector<std::int64_t> sizes = in.has_input(1) ? in.known_integers(1) : SmallVector<std::int64_t>(1, 1);
    if (!is_listed && sizes[0] < 1) fail("split is ", sizes[0], ", but must be positive");
    const bool drops_axis = !in.has_input(1) && !in.flag("keepdims", true);
    const Shape without_axis = concatenated(part(shape, 0, axis), part(shape, axis + 1, shape.size()));
    ValueIds elements;
    Index start = 0;
    while (is_listed ? elements.size() < sizes.size() : start < shape[axis]) {
        const std::int64_t left = shape[axis] - start;
        const std::int64_t size = is_listed ? sizes[elements.size()] : std::min(sizes[0], left);
        if (size < 0 || size > left) break;
        if (std::ssize(elements) >= in.builder.options().limits.nodes) fail("the model expands past Limits::nodes");
        const ValueId piece = narrow(in, in.input(0), axis, start, static_cast<Index>(size));
        elements.push_back(drops_axis ? reshape(in, piece, without_axis) : piece);
        in.graph().values[elements.back()].precision = in.graph()[in.input(0)].precision;
        start += static_cast<Index>(size);
    }
    if (start != shape[axis] || (is_listed && elements.size() != sizes.size()))
        fail("the sizes do not add up to axis ", axis, " of ", shape);
    in.output(in.scope.sequences().add(std::move(elements)));
}

ZANT_COLD inline void import_concat_from_sequence(Import& in) {
    const std::span<const ValueId> elements = sequence_input(in);
    if (elements.empty()) fail("the sequence is empty, so the result has no shape");
    const bool adds_axis = in.flag("new_axis");
    const Index axis = checked_axes({in.integer("axis")}, in.builder.rank(elements[0]) + (adds_axis ? 1 : 0))[0];
    ValueIds pieces(elements.begin(), elements.end());
    for (ValueId& piece : pieces) {
        const Shape shape = in.builder.shape(piece);
        if (!adds_axis || axis > shape.size()) continue;
        piece =
            reshape(in, piece, concatenated(concatenated(part(shape, 0, axis), {1}), part(shape, axis, shape.size())));
    }
    const ValueId result = concat(in, pieces, axis);
    in.graph().values[result].precision = in.graph()[elements[0]].precision;
    in.output(result);
}

inline constexpr OperatorEntry sequence_operators[]{
    {"SequenceEmpty", import_sequence_construct, 0},
    {"SequenceConstruct", import_sequence_construct, -1},
    {"SequenceInsert", import_sequence_insert, 3},
    {"SequenceErase", import_sequence_erase, 2},
    {"SequenceAt", import_sequence_at, 2},
    {"SequenceLength",
     [](Import& in) { in.output(typed_scalar(in, ElementType::int64, std::ssize(sequence_input(in)))); }},
    {"SplitToSequence", import_split_to_sequence, 2},
    {"ConcatFromSequence", import_concat_from_sequence},
};

}  // namespace zant::inline ZANT_TARGET::detail
