// Attention, and TensorScatter, which writes its cache of a fixed size.
#pragma once

#include <cmath>

#include "along_axes.hpp"
#include "generators.hpp"
#include "matmul.hpp"
#include "scatter.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: Q, K, an optional mask, V, and an optional second mask. All are floats.
struct AttentionNode : AnchorNode<AttentionAnchor> {
    enum Input : std::uint8_t { queries, keys, first_mask, values, last_mask };

    AttentionNode() : AnchorNode{{}, Attention::label} {}

    /// Appends a mask, of which there is room for two. For `batch`, see `first_mask_batch`.
    ZANT_COLD void add_mask(ValueIds& inputs, ValueId id, AttentionMask mask, const Dims& batch = {}) {
        options.has_second_mask = inputs[first_mask] != no_value;
        inputs[options.has_second_mask ? last_mask : first_mask] = id;
        (options.has_second_mask ? options.second_mask : options.first_mask) = mask;
        (options.has_second_mask ? second_mask_batch : first_mask_batch) = batch;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        AttentionNode complete = *this;
        complete.second_mask = emitter.input(node.input(last_mask)).layout;
        emitter.emit_anchor<AttentionAnchor>(complete, node);
    }
};

/// An input as [batch, heads, tokens, features]. With three axes, the attribute `count` says how many heads it has.
ZANT_COLD inline ValueId split_heads(Import& in, Index position, std::string_view count) {
    const ValueId x = in.float_input(position);
    const Shape shape = in.shape(position);
    if (shape.size() == 4) return x;
    if (shape.size() != 3) fail("input ", position, " is ", shape, ", but must have three or four axes");
    const std::int64_t heads = in.integer(count);
    if (heads < 1 || heads > shape[2] || shape[2] % heads != 0)
        fail("input ", position, " is ", shape, ", which cannot be split into ", heads, " heads");
    return transpose(in, reshape(in, x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

/// The reverse, if the node's first input has three axes.
ZANT_COLD inline ValueId join_heads(Import& in, ValueId y) {
    const Shape shape = in.builder.shape(y);
    if (in.shape(0).size() == 4) return y;
    return reshape(in, transpose(in, y, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

/// Gives `node` a float attn_mask to add, and one condition for a bool attn_mask and nonpad_kv_seqlen.
ZANT_COLD inline void import_attention_masks(Import& in, const Shape& scores, AttentionNode& node, ValueIds& inputs) {
    const std::size_t first_node = in.graph().nodes.size();
    ValueId allowed = no_value;
    if (in.has_input(3)) {
        const bool is_bool = in.type(3) == ElementType::boolean;
        ValueId mask = is_bool ? in.input(3) : in.float_input(3);
        Shape rest = in.shape(3);
        // From opset 24 on, a mask that is too short hides the other keys.
        if (in.opset() >= 24 && !rest.empty() && rest.back() < scores[3]) {
            rest[rest.size() - 1] = scores[3] - rest.back();
            const ValueId hidden = is_bool ? typed_scalar(in, ElementType::boolean, 0) : in.builder.scalar(-unbounded);
            mask = concat(in, {mask, expand(in, hidden, rest)}, rest.size() - 1);
        }
        if (!broadcasts_to(in.builder.shape(mask), scores))
            fail("the mask is ", in.shape(3), ", which does not broadcast to the scores, ", scores);
        if (is_bool) allowed = mask;
        if (!is_bool) node.add_mask(inputs, mask, {});
    }
    if (in.has_input(6)) {
        if (in.shape(6) != Shape{scores[0]})
            fail("nonpad_kv_seqlen is ", in.shape(6), ", but the batch is ", scores[0]);
        const ValueId lengths = reshape(in, in.input(6, ElementType::int64), {scores[0], 1, 1, 1});
        const ValueId is_token =
            compare(in, Operation::less, integer_range(in, ElementType::int64, scores[3]), lengths);
        allowed = allowed == no_value ? is_token : arithmetic(in, Operation::minimum, allowed, is_token);
    }
    if (allowed != no_value) {
        node.add_mask(inputs, cast(in, allowed, ElementType::float32),
                      {AttentionMask::Kind::fills_where_false, -unbounded});
    }
    // A plan would otherwise call these steps Attention too.
    for (std::size_t i = first_node; i < in.graph().nodes.size(); ++i) in.graph().nodes[i].primitive->label = "Mask";
}

/// The kernel never stores its scores, so a model that asks for them computes them again, up to the stage `mode`.
ZANT_COLD inline ValueId spell_scores(Builder& builder, const AttentionNode& node, const ValueIds& inputs,
                                      const Shape& shape, std::int64_t mode) {
    const Shape keys = builder.shape(inputs[AttentionNode::keys]);
    const ValueId grouped = reshape(builder, inputs[0], {keys[0], keys[1], node.group * shape[2], keys[3]});
    ValueId scores = matmul(builder, grouped, transpose(builder, inputs[AttentionNode::keys], last_axes_swapped(4)));
    scores = apply<Mul>(builder, {reshape(builder, scores, shape), builder.scalar(node.scale)});
    if (mode > 0 && node.options.softcap != 0) {
        const ValueId limit = builder.scalar(node.options.softcap);
        scores = apply<Mul>(builder, {apply<Tanh>(builder, {apply<Div>(builder, {scores, limit})}), limit});
    }
    if (mode < 2) return scores;
    const ValueId hidden = builder.scalar(-unbounded);
    for (const Index i : {0, 1}) {
        const ValueId mask = inputs[i == 0 ? AttentionNode::first_mask : AttentionNode::last_mask];
        if (mask == no_value) break;
        const bool is_added = node.options.mask(i).kind == AttentionMask::Kind::added;
        scores = is_added ? apply<Add>(builder, {scores, mask}) : where(builder, mask, scores, hidden);
    }
    if (node.options.causal_keys > 0) {
        const ValueId ends = integer_range(builder, ElementType::int64, shape[2], node.options.causal_keys);
        const ValueId is_past = compare(builder, Operation::less, integer_range(builder, ElementType::int64, shape[3]),
                                        reshape(builder, ends, {shape[2], 1}));
        scores = where(builder, is_past, scores, hidden);
    }
    return mode == 2 ? scores : softmax(builder, scores, -1, 13, false);
}

ZANT_COLD inline void import_attention(Import& in) {
    if (in.shape(1).size() != in.shape(0).size() || in.shape(2).size() != in.shape(0).size())
        fail("Q, K and V must have as many axes, but are ", in.shape(0), ", ", in.shape(1), " and ", in.shape(2));
    if (in.has_input(4) != in.has_input(5)) fail("past_key and past_value must be given together");
    const auto cached = [&](Index position) {
        const ValueId latest = split_heads(in, position, "kv_num_heads");
        if (!in.has_input(position + 3)) return latest;
        if (in.shape(position + 3).size() != 4) fail("the cache is ", in.shape(position + 3), ", but needs four axes");
        return concat(in, {in.float_input(position + 3), latest}, 2);
    };
    ValueIds inputs{split_heads(in, 0, "q_num_heads"), cached(1), no_value, cached(2), no_value};
    const Shape q = in.builder.shape(inputs[AttentionNode::queries]);
    const Shape k = in.builder.shape(inputs[AttentionNode::keys]);
    const Shape v = in.builder.shape(inputs[AttentionNode::values]);
    if (k[0] != q[0] || k[3] != q[3] || q[3] == 0 || k[1] == 0 || q[1] % k[1] != 0 || part(k, 0, 3) != part(v, 0, 3))
        fail("the queries, ", q, ", the keys, ", k, ", and the values, ", v, ", do not fit together");
    const Shape scores{q[0], q[1], q[2], k[2]};

    AttentionNode node;
    node.scale = in.real("scale", static_cast<float>(1 / std::sqrt(static_cast<double>(q[3]))));
    node.has_key_rows = true;
    node.group = q[1] / k[1];
    const Index past = in.has_input(4) ? in.shape(4)[2] : 0;
    node.options = {.softcap = std::max(in.real("softcap", 0), 0.0F),
                    .causal_keys = in.flag("is_causal") ? past + 1 : 0,
                    .undefined_rows = UndefinedRows::are_zero_if_masked};
    import_attention_masks(in, scores, node, inputs);
    const Shape result{q[0], q[1], q[2], v[3]};
    in.output(join_heads(in, k[2] > 0 ? in.builder.add(node, inputs, ElementType::float32, result)
                                      : expand(in, in.builder.scalar(0), result)));
    in.output(inputs[AttentionNode::keys], 1);
    in.output(inputs[AttentionNode::values], 2);
    const std::int64_t mode = in.integer("qk_matmul_output_mode", 0);
    if (mode < 0 || mode > 3) fail("qk_matmul_output_mode is ", mode, ", but must be from 0 to 3");
    if (in.wants_output(3)) in.output(spell_scores(in, node, inputs, scores, mode), 3);
}

ZANT_COLD inline void import_tensor_scatter(Import& in) {
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", -2), shape);
    if (axis == 0) fail("the axis must not be the batch's");
    const ValueId update = in.input(1, in.type(0));
    Shape widened = in.shape(1);
    const Index length = axis < widened.size() ? std::exchange(widened[axis], shape[axis]) : 0;
    if (widened != shape || length > shape[axis])
        fail("the update, ", in.shape(1), ", does not fit the cache, ", shape, ", along axis ", axis);
    const bool wraps = in.choice("mode", {"linear", "circular"}) == 1;
    if (in.shape(1).product() == 0) {
        in.output(in.input(0));
    } else if (!in.has_input(2)) {
        in.output(replace_region(in, in.input(0), update, Dims::filled(shape.size(), 0)));
    } else {
        if (in.shape(2) != Shape{shape[0]}) fail("write_indices is ", in.shape(2), ", but the batch is ", shape[0]);
        ValueId places = arithmetic(in, Operation::add, reshape(in, in.input(2, ElementType::int64), {shape[0], 1}),
                                    integer_range(in, ElementType::int64, length));
        const ValueId end = typed_scalar(in, ElementType::int64, shape[axis]);
        if (wraps) {
            places = arithmetic(in, Operation::modulo, places, end);
        } else {
            // The scatter would count a negative place from the end, but reports one that is past it.
            const ValueId zero = typed_scalar(in, ElementType::int64, 0);
            places = where(in, compare(in, Operation::less, places, zero), end, places);
        }
        ScatterNode node;
        node.axes.chosen = {axis};
        node.axes.append(1, 0, 0);
        node.axes.append(axis - 1, 1, -1);
        node.axes.append(1, -1, 1);
        node.axes.append(shape.size() - axis - 1, axis + 1, -1);
        static_cast<void>(constant_indices(in, places, {shape[axis]}));
        in.output(in.builder.add(node, {in.input(0), places, update}, in.type(0), shape));
    }
}

inline constexpr OperatorEntry attention_operators[]{
    {"Attention", import_attention, 7},
    {"TensorScatter", import_tensor_scatter, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
