// MatMul and Gemm.
#pragma once

#include "../../kernels/wrapping_product.hpp"
#include "../../lowering/lower_narrow_product.hpp"
#include "reduce.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// alpha A B + beta C. Inputs: A, B, and an optional C that broadcasts to the result.
using MatMulNode = AnchorNode<ProductAnchor>;

/// The same where B is a matrix of float16. The tail applies alpha and C.
ZANT_COLD inline ValueId float16_matmul(Builder& builder, ValueId a, ValueId b, ValueId c,
                                        const GemmAttributes& attributes, const Shape& result) {
    const auto scaled = [&](ValueId id, float factor) {
        return factor == 1 ? id : apply<Mul>(builder, {id, builder.scalar(factor)});
    };
    const ValueIds factors{attributes.transA ? transpose(builder, a, {1, 0}) : a, b};
    const AnchorNode<Float16ProductAnchor> product{{attributes.transB}, "Float16MatMul"};
    const ValueId y = scaled(builder.add(product, factors, ElementType::float32, result), attributes.alpha);
    return c == no_value || attributes.beta == 0 ? y : apply<Add>(builder, {y, scaled(c, attributes.beta)});
}

/// Checks the shapes.
ZANT_COLD inline ValueId matmul(Builder& builder, ValueId a, ValueId b, ValueId c = no_value,
                                const GemmAttributes& attributes = {}) {
    const auto oriented = [&](ValueId id, bool flip) {
        return flip ? permuted(builder.shape(id), {1, 0}) : builder.shape(id);
    };
    const Shape result = checked(product_shape, oriented(a, attributes.transA), oriented(b, attributes.transB));
    if (c != no_value && !broadcasts_to(builder.shape(c), result)) {
        fail("C is ", builder.shape(c), ", which does not broadcast to the product, ", result);
    }
    if (builder.type(b) == ElementType::float16) return float16_matmul(builder, a, b, c, attributes, result);
    return builder.add(MatMulNode{{attributes}}, {a, b, attributes.beta == 0 ? no_value : c}, ElementType::float32,
                       result);
}

/// Inputs: A and B, both int32 or both int64.
struct WrappingProductNode : Primitive {
    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed a = emitter.row_major_input(node.inputs[0]);
        const Placed b = emitter.row_major_input(node.inputs[1]);
        const Placed result = emitter.row_major_output(node.output());
        const ProductKernel product = plan_matmul(a.layout, b.layout, nullptr, result.shape(), false).kernel;
        emitter.emit_into(WrappingProductKernel{product, result.type}, result, {a, b});
    }
};

/// Narrow types are multiplied as int32, whose low bits are the same.
ZANT_COLD inline ValueId integer_matmul(Builder& builder, ValueId a, ValueId b) {
    const Shape shape = checked(product_shape, builder.shape(a), builder.shape(b));
    const ElementType type = builder.type(a);
    const ElementType wide = type == ElementType::int64 ? type : ElementType::int32;
    const ValueIds factors{cast(builder, a, wide), cast(builder, b, wide)};
    return cast(builder, builder.add(WrappingProductNode{}, factors, wide, shape), type);
}

/// Rare and small, so all the products are written out and then summed.
ZANT_COLD inline ValueId double_matmul(Builder& builder, ValueId a, ValueId b) {
    const Shape left = builder.shape(a);
    const Shape right = builder.shape(b);
    const Shape result = checked(product_shape, left, right);
    const Index batch = greater(right.size() - 2, 0);
    const Shape columns{1, left.back(), right.size() > 1 ? right.back() : 1};
    a = reshape(builder, a, concatenated(left, {1}));
    b = reshape(builder, b, concatenated(part(right, 0, batch), columns));
    const ValueId products = arithmetic(builder, Operation::multiply, a, b);
    const Dims depth{builder.rank(products) - 2};
    return reshape(builder, reduce_integers(builder, products, depth, Operation::add, builder.type(a)), result);
}

ZANT_COLD inline void import_matmul(Import& in) {
    if (in.type(1) == ElementType::float16) {
        in.output(matmul(in, in.float_input(0), in.input(1)));
        return;
    }
    const ValueId a = numeric_input(in, 0);
    const ValueId b = in.input(1, in.type(0));
    if (!is_real(in.type(0))) {
        in.output(integer_matmul(in, a, b));
        return;
    }
    // `double_matmul` stores every product, so large float64 matrices are multiplied in float32.
    constexpr double most_products = 1 << 22;
    const auto elements = [&](ValueId id) { return static_cast<double>(in.builder.shape(id).product()); };
    const double depth = in.shape(0).empty() ? 1 : static_cast<double>(in.shape(0).back());
    const bool is_large = in.type(0) == float64_type && elements(a) * elements(b) > most_products * depth;
    in.output(in.type(0) == ElementType::float32 || is_large ? matmul(in, in.float_input(0), in.float_input(1))
                                                             : double_matmul(in, a, b));
}

ZANT_COLD inline void import_gemm(Import& in) {
    if (in.shape(0).size() != 2 || in.shape(1).size() != 2)
        fail("A and B must be matrices, but they are ", in.shape(0), " and ", in.shape(1));
    const ValueId b = in.type(1) == ElementType::float16 ? in.input(1) : in.float_input(1);
    in.output(matmul(in, in.float_input(0), b, in.optional_input(2),
                     {in.real("alpha", 1), in.real("beta", 1), in.flag("transA"), in.flag("transB")}));
}

inline constexpr OperatorEntry matmul_operators[]{
    {"MatMul", import_matmul, 2},
    {"Gemm", import_gemm, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
