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

/// For the `Attention` that a `Model` has found in its layers, whose shapes are checked.
constexpr AttentionAnchor anchor_of(const Attention& op, OperandLayouts& /*operands*/, Fault& /*fault*/) {
    return {op.scale};
}

constexpr LoweredTo<AttentionKernel> lower(const AttentionAnchor& anchor, const OperandLayouts& operands,
                                           const Target& /*target*/, auto /*options*/) {
    const Shape& result = operands.result;
    const Index rank = result.size();
    const auto batched = [&](const Layout& layout, Index rows, Index columns) {
        return expanded(layout, concatenated(part(result, 0, rank - 2), {rows, columns}));
    };
    const Index queries = result[rank - 2];
    const Index depth = operands.x.shape.back();
    const Index keys = operands.weights.shape.back();
    return {.choice = {plan_attention(batched(operands.x, queries, depth), batched(operands.weights, depth, keys),
                                      batched(operands.addend.value_or(Layout{}), queries, keys),
                                      batched(operands.values, keys, result.back()), anchor.scale)},
            .traversal = {row_major_order(rank), Traversal::Columns::last_axis},
            .takes_strided_operands = true};
}

}  // namespace zant::inline ZANT_TARGET::detail
