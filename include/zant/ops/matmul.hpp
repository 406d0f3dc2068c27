// Matrix products.
#pragma once

#include <string_view>

#include "../core/view.hpp"
#include "../kernels/product.hpp"
#include "weights.hpp"

namespace zant {

/// ONNX's attributes of Gemm.
struct GemmAttributes {
    float alpha = 1;
    float beta = 1;
    bool transA = false;
    bool transB = false;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET {

namespace detail {

/// The shape of NumPy's matmul, which ONNX follows: batch axes broadcast, and a vector's axis drops out.
constexpr Shape product_shape(const Shape& a, const Shape& b, Fault& fault) {
    if (a.empty() || b.empty()) {
        fault.report("a matrix product takes no scalars, but its operands are ", a, " and ", b);
        return {};
    }
    const Index depth = b[greater(b.size() - 2, 0)];
    const std::optional<Shape> batch = broadcast_shapes(part(a, 0, a.size() - 2), part(b, 0, b.size() - 2));
    if (a.back() != depth)
        fault.report("cannot multiply ", a, " by ", b, ": ", a.back(), " columns meet ", depth, " rows");
    if (!batch) {
        fault.report("cannot multiply ", a, " by ", b, ": their batch axes do not broadcast");
        return {};
    }
    Shape result = *batch;
    if (a.size() > 1) result.push_back(a[a.size() - 2]);
    if (b.size() > 1) result.push_back(b.back());
    return result;
}

/// Inserts an axis of size 1, which makes a vector a matrix.
constexpr Layout with_unit_axis(const Layout& layout, Index axis) {
    const auto insert = [&](const Dims& dims, Index value) {
        return concatenated(concatenated(part(dims, 0, axis), {value}), part(dims, axis, dims.size()));
    };
    return {insert(layout.shape, 1), insert(layout.strides, 0)};
}

/// A product's kernel, and the order in which it produces its results.
struct PlannedProduct {
    ProductKernel kernel;
    Traversal traversal;
};

/// Plans a b + c, where `c` is null or broadcasts to `result`. `packed` says whether the kernel reads `b` in packed
/// form.
constexpr PlannedProduct plan_matmul(Layout a, Layout b, const Layout* c, const Shape& result, bool packed) {
    const bool has_rows = a.rank() > 1;
    const bool has_columns = b.rank() > 1;
    Layout addend = expanded(c != nullptr ? *c : Layout{}, result);
    if (!has_columns) {
        b = with_unit_axis(b, 1);
        addend = with_unit_axis(addend, addend.rank());
    }
    if (!has_rows) {
        a = with_unit_axis(a, 0);
        addend = with_unit_axis(addend, addend.rank() - 1);
    }
    const auto batched = [&](const Layout& matrices) {
        const Shape last_two = part(matrices.shape, matrices.rank() - 2, matrices.rank());
        return expanded(matrices, concatenated(part(addend.shape, 0, addend.rank() - 2), last_two));
    };
    ProductKernel kernel = plan_product(batched(a), batched(b), addend, packed);
    if (c == nullptr) kernel.c.column = 1;
    return {
        kernel,
        {row_major_order(result.size()), has_columns ? Traversal::Columns::last_axis : Traversal::Columns::omitted}};
}

template <class Op>
concept Multiplies = requires { &Op::b; };

}  // namespace detail

/// y = a b, for any ranks. Without `b`, the call passes it straight after a.
struct MatMul {
    static constexpr std::string_view onnx_name = "MatMul";
    static constexpr Index anchor_operands = 1;

    detail::Weights b{};
};

/// y = a b + bias, where the sums start from the bias. `MatMul, Add` is rewritten to it.
struct FullyConnected {
    static constexpr Index anchor_operands = 2;

    detail::Weights b{};

    static constexpr FullyConnected from(const MatMul& product, auto /*add*/) { return {product.b}; }
};

/// y = alpha op(a) op(b) + beta c. The call may pass b, and then c, straight after a, if they are not given here.
struct Gemm {
    static constexpr std::string_view onnx_name = "Gemm";
    static constexpr Index anchor_operands = 1;

    detail::Weights b{};
    View<const float> c{};
    GemmAttributes attributes{};
};

}  // namespace zant::inline ZANT_TARGET
