// MatMul and Gemm.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// alpha A B + beta C. Inputs: A, B, and an optional C that broadcasts to the result.
struct MatMulNode : Primitive {
    GemmAttributes attributes;

    ZANT_COLD void lower(Lowering& lowering, const Node& node) const override {
        const auto oriented = [&](ValueId id, bool flip) {
            const Placed place = lowering.input(id);
            return flip ? place.with(transposed(place.layout, {1, 0})) : place;
        };
        const Placed a = oriented(node.inputs[0], attributes.transA);
        const Placed b = oriented(node.inputs[1], attributes.transB);
        const Placed c = lowering.input(node.input(2));
        const bool packs = lowering.graph()[node.inputs[1]].constant && b.shape().product(0, b.layout.rank() - 2) == 1;
        PlannedProduct product =
            plan_matmul(a.layout, b.layout, c ? &c.layout : nullptr, lowering.graph()[node.output()].shape, packs);
        product.kernel.alpha = attributes.alpha;
        product.kernel.beta = c ? attributes.beta : 1;
        lowering.emit(product.kernel, product.traversal, {a, packs ? lowering.packed(product.kernel, b) : b, c});
    }
};

/// Checks the shapes.
ZANT_COLD inline ValueId matmul(Builder& builder, ValueId a, ValueId b, ValueId c = no_value,
                                const GemmAttributes& attributes = {}) {
    const auto oriented = [&](ValueId id, bool flip) {
        return flip ? permuted(builder.shape(id), {1, 0}) : builder.shape(id);
    };
    Fault fault;
    const Shape result = product_shape(oriented(a, attributes.transA), oriented(b, attributes.transB), fault);
    fault.raise_if_any();
    if (c != no_value && !broadcasts_to(builder.shape(c), result)) {
        fail("C is ", builder.shape(c), ", which does not broadcast to the product, ", result);
    }
    MatMulNode node;
    node.attributes = attributes;
    node.is_anchor = true;
    return builder.add(node, {a, b, attributes.beta == 0 ? no_value : c}, ElementType::float32, result);
}

ZANT_COLD inline void import_gemm(Import& in) {
    if (in.shape(0).size() != 2 || in.shape(1).size() != 2)
        fail("A and B must be matrices, but they are ", in.shape(0), " and ", in.shape(1));
    in.output(matmul(in, in.float_input(0), in.float_input(1), in.has_input(2) ? in.float_input(2) : no_value,
                     {in.real("alpha", 1), in.real("beta", 1), in.flag("transA"), in.flag("transB")}));
}

inline constexpr OperatorEntry matmul_operators[]{
    {"MatMul", [](Import& in) { in.output(matmul(in, in.float_input(0), in.float_input(1))); }, 2},
    {"Gemm", import_gemm, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
