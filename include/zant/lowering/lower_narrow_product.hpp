// Products of floats and one matrix of narrow weights: float16, or 4-bit codes in blocks.
#pragma once

#include "../kernels/float16_product.hpp"
#include "../kernels/int4_product.hpp"
#include "lower_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Both kernels take all the leading axes of x as rows, and read them densely.
template <class Kernel>
constexpr LoweredTo<Kernel> lowered_to_rows(Kernel kernel, const OperandLayouts& operands) {
    const Index rank = operands.x.rank();
    kernel.rows = operands.x.shape.product(0, rank - 1);
    return {.choice = {kernel},
            .traversal = {row_major_order(rank), Traversal::Columns::last_axis},
            .input_order = is_row_major(operands.x) ? std::nullopt : std::optional{row_major_order(rank)},
            .packs = true};
}

/// x op(weights), where the weights are float16.
struct Float16ProductAnchor {
    bool transposes_weights = false;
};

constexpr LoweredTo<Float16ProductKernel> lower(const Float16ProductAnchor& anchor, const OperandLayouts& operands,
                                                const Target& /*target*/, auto /*options*/) {
    const Layout b = oriented(operands.weights, anchor.transposes_weights);
    return lowered_to_rows(Float16ProductKernel{0, b.shape[0], b.shape[1], b.strides[0], b.strides[1]}, operands);
}

/// ONNX Runtime's MatMulNBits with 4 bits. The weights are its codes, dense. No size is 0 but perhaps the rows.
struct Int4ProductAnchor {
    /// The `accuracy_level` at which the inputs may be rounded to bytes.
    static constexpr Index byte_accuracy = 4;

    Index block_size = 0;
    Index accuracy_level = 0;
};

constexpr LoweredTo<Int4ProductKernel> lower(const Int4ProductAnchor& anchor, const OperandLayouts& operands,
                                             const Target& /*target*/, auto /*options*/) {
    return lowered_to_rows(Int4ProductKernel{0, operands.x.shape.back(), operands.result.back(), anchor.block_size,
                                             anchor.accuracy_level == Int4ProductAnchor::byte_accuracy},
                           operands);
}

}  // namespace zant::inline ZANT_TARGET::detail
