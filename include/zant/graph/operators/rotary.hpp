// RotaryEmbedding.
#pragma once

#include "../../kernels/rotary.hpp"
#include "attention.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Turns the two halves of the last axis against each other. Inputs: x, and the cosines and sines, whose last axis is
/// that of x or half of it, and whose other axes broadcast.
struct RotaryNode : Primitive {
    RotaryNode() { label = "RotaryEmbedding"; }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.input(node.inputs[0]);
        const Shape& shape = x.shape();
        Dims order;
        for (const Index axis : order_of(x.layout)) {
            if (axis != shape.size() - 1) order.push_back(axis);
        }
        order.push_back(shape.size() - 1);
        const Placed cosines = emitter.input(node.inputs[1]);
        const Placed sines = emitter.input(node.inputs[2]);
        const Placed y = emitter.placement().choose(node.output(), order, Fit::same_inner_axis);
        const Index half = shape.back() / 2;
        emitter.emit_over(RotaryKernel{shape.product() / shape.back(), half, cosines.shape().back() - half},
                          {order, Traversal::Columns::last_axis}, {y, x, cosines, sines}, {});
    }
};

/// Takes the last of four axes as a matrix with `rows` rows, and transposes that.
ZANT_COLD inline ValueId shuffle_features(Builder& builder, ValueId x, Index rows) {
    const Shape shape = builder.shape(x);
    const ValueId matrices = reshape(builder, x, concatenated(part(shape, 0, 3), {rows, shape[3] / rows}));
    return reshape(builder, transpose(builder, matrices, last_axes_swapped(5)), shape);
}

ZANT_COLD inline void import_rotary_embedding(Import& in) {
    const ValueId heads = split_heads(in, 0, "num_heads");
    const Shape shape = in.builder.shape(heads);
    const std::int64_t given = in.integer("rotary_embedding_dim", 0);
    const std::int64_t turned = given == 0 ? shape[3] : given;
    if (turned < 1 || turned > shape[3] || turned % 2 != 0)
        fail("cannot turn ", turned, " of a head's ", shape[3], " features in pairs");
    const auto width = static_cast<Index>(turned);
    const auto angles = [&](Index position) {
        ValueId table = in.float_input(position);
        if (in.has_input(3) && in.shape(position).size() == 2) table = gather(in, table, in.input(3), 0);
        const Shape own = in.builder.shape(table);
        const Shape wanted{shape[0], shape[2], width / 2};
        if (in.shape(position).size() != (in.has_input(3) ? 2 : 3) || own.size() != 3 || own[2] != wanted[2] ||
            !broadcasts_to(own, wanted)) {
            fail("input ", position, " is ", in.shape(position), ", which does not give angles of ", wanted);
        }
        return reshape(in, table, {own[0], 1, own[1], own[2]});
    };
    // Interleaved pairs are first dealt out into two halves.
    const bool is_interleaved = in.flag("interleaved");
    ValueId x = narrow(in, heads, 3, 0, width);
    if (is_interleaved) x = shuffle_features(in, x, width / 2);
    x = in.builder.add(RotaryNode{}, {x, angles(1), angles(2)}, ElementType::float32, in.builder.shape(x));
    if (is_interleaved) x = shuffle_features(in, x, 2);
    in.output(join_heads(in, concat(in, {x, narrow(in, heads, 3, width, shape[3] - width)}, 3)));
}

inline constexpr OperatorEntry rotary_operators[]{
    {"RotaryEmbedding", import_rotary_embedding, 4},
};

}  // namespace zant::inline ZANT_TARGET::detail
