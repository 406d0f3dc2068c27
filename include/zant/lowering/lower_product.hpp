// Matrix products of floats, and attention, which is two of them.
#pragma once

#include "../kernels/attention.hpp"
#include "../ops/attention_op.hpp"
#include "lowered.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// alpha op(x) op(weights) + beta addend.
struct ProductAnchor {
    GemmAttributes attributes;
};

constexpr Layout oriented(const Layout& matrix, bool flip) { return flip ? transposed(matrix, {1, 0}) : matrix; }

template <class Op>
constexpr GemmAttributes gemm_attributes([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, Gemm>) return op.attributes;
    return {};
}

/// Drops an addend that beta = 0 cancels, so that a NaN in it has no effect.
template <Multiplies Op>
constexpr ProductAnchor anchor_of(const Op& op, OperandLayouts& operands, Fault& fault) {
    const GemmAttributes attributes = gemm_attributes(op);
    operands.result =
        product_shape(oriented(operands.x, attributes.transA && operands.x.rank() == 2).shape,
                      oriented(operands.weights, attributes.transB && operands.weights.rank() == 2).shape, fault);
    if (operands.addend && !broadcasts_to(operands.addend->shape, operands.result))
        fault.report("a bias of ", operands.addend->shape, " does not broadcast to the product, ", operands.result);
    if (attributes.beta == 0) operands.addend = std::optional<Layout>{};
    return {attributes};
}

constexpr LoweredTo<ProductKernel> lower(const ProductAnchor& anchor, const OperandLayouts& operands,
                                         const Target& /*target*/, auto /*options*/) {
    const GemmAttributes& attributes = anchor.attributes;
    const Layout b = oriented(operands.weights, attributes.transB);
    const bool packs = operands.constant_weights && b.shape.product(0, b.rank() - 2) == 1;
    PlannedProduct product = plan_matmul(oriented(operands.x, attributes.transA), b,
                                         operands.addend ? &*operands.addend : nullptr, operands.result, packs);
    product.kernel.alpha = attributes.alpha;
    product.kernel.beta = operands.addend ? attributes.beta : 1;
    return {.choice = {product.kernel}, .traversal = product.traversal, .packs = packs, .takes_strided_operands = true};
}

/// Softmax(scale x weights + addend) values.
struct AttentionAnchor {
    float scale = 1;
    AttentionOptions options{};
    /// Whether the keys come as rows, and are still to be transposed.
    bool has_key_rows = false;
    /// How many neighbours along the last batch axis share one matrix of keys and one of values.
    Index group = 1;
    Layout second_mask{};
    /// For each mask, the batch axes that it broadcasts to, if a file splits those of the result for it. Both masks
    /// split them alike, and then there are no groups.
    Dims first_mask_batch{};
    Dims second_mask_batch{};

    [[nodiscard]] constexpr bool splits_batch() const {
        return !first_mask_batch.empty() || !second_mask_batch.empty();
    }
};

/// What decides whether two products and the Softmax between them can run as the attention kernel.
struct AttentionFacts {
    Shape queries;
    Shape keys;
    Shape values;
    /// The first product's result, and the Softmax's, which a scale or a mask may have enlarged.
    Shape scores;
    Shape weights;
    Index softmax_axis = -1;
    /// Absent unless it is one number that is known before the run.
    std::optional<float> scale;
    bool has_constant_factor = false;

    /// The kernel scales the keys and not the scores, which is the same only while nothing overflows.
    static constexpr bool is_moderate(float factor) { return factor * factor > 1e-12F && factor * factor < 1e12F; }

    /// Why they cannot, or null. `zant plan --explain` says it of the Softmax; {node} is the product that is meant.
    [[nodiscard]] constexpr const char* obstacle() const {
        if (has_constant_factor) return "{node} has constant weights, which it packs once";
        if (lesser(queries.size(), lesser(keys.size(), values.size())) < 2) return "a factor is a vector";
        if (queries.product() == 0 || keys.product() == 0 || values.product() == 0) return "a factor is empty";
        if (weights != scores) return "the scale or the mask enlarges the scores";
        if (softmax_axis != -1 && softmax_axis != scores.size() - 1) return "it does not run along the last axis";
        return scale && is_moderate(*scale) ? nullptr : "the scale is not one constant of moderate size";
    }
};

/// The permutation that transposes each matrix of a batch.
constexpr Dims last_axes_swapped(Index rank) { return order_ending_in(rank, rank - 2); }

/// For the `Attention` that a `Model` has found in its layers, whose shapes are checked.
constexpr AttentionAnchor anchor_of(const Attention& op, OperandLayouts& /*operands*/, Fault& /*fault*/) {
    return {op.scale};
}

constexpr LoweredTo<AttentionKernel> lower(const AttentionAnchor& anchor, const OperandLayouts& operands,
                                           const Target& /*target*/, auto /*options*/) {
    const Shape& result = operands.result;
    const Index rank = result.size();
    const Layout k = anchor.has_key_rows ? transposed(operands.weights, last_axes_swapped(operands.weights.rank()))
                                         : operands.weights;
    const Index queries = result[rank - 2];
    const Index depth = operands.x.shape.back();
    Index keys = k.shape.back();
    AttentionOptions options = anchor.options;
    // A causal mask may hide the last keys from all queries, and leave the others to all.
    if (options.causal_keys > 0) keys = lesser(keys, options.causal_keys + queries - 1);
    if (options.causal_keys >= keys) options.causal_keys = 0;

    // The kernel's batch axes are the result's, split further where a mask or a group of heads needs that.
    const Dims whole = part(result, 0, rank - 2);
    Dims batch = anchor.first_mask_batch.empty() ? anchor.second_mask_batch : anchor.first_mask_batch;
    if (batch.empty()) batch = whole;
    Dims shared = batch;
    Dims key_batch = whole;
    if (anchor.group > 1) {
        key_batch[rank - 3] /= anchor.group;
        batch = concatenated(key_batch, {anchor.group});
        shared = concatenated(key_batch, {1});
    }
    const auto batched = [&](const Layout& layout, const Dims& own, const Dims& split, const Dims& matrix) {
        Layout all = expanded(layout, concatenated(own.empty() ? whole : own, matrix));
        if (batch != whole) all = *reshaped(all, concatenated(split, matrix));
        return expanded(all, concatenated(batch, matrix));
    };
    const AttentionLayouts tensors{
        batched(operands.x, whole, batch, {queries, depth}), batched(k, key_batch, shared, {depth, keys}),
        batched(operands.addend.value_or(Layout{}), anchor.first_mask_batch, batch, {queries, keys}),
        batched(operands.values, key_batch, shared, {keys, result.back()}),
        batched(anchor.second_mask, anchor.second_mask_batch, batch, {queries, keys})};
    return {.choice = {plan_attention(tensors, anchor.scale, options)},
            .traversal = {row_major_order(rank), Traversal::Columns::last_axis},
            .takes_strided_operands = true};
}

}  // namespace zant::inline ZANT_TARGET::detail
