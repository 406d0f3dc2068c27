// The anchor that multiplies by 4-bit weights, and how `Fuse` holds it.
#pragma once

#include "../lowering/lower_narrow_product.hpp"
#include "fuse.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {
class PreparedInt4Product;
}  // namespace detail

namespace onnx_ops {

/// y = x B, where B = (code - zero point) * scale, with a scale and a zero point for each block of a column.
struct MatMulNBits {
    static constexpr Index anchor_operands = 1;
    using Prepared = detail::PreparedInt4Product;

    /// Columns x blocks x bytes, row-major. A byte has two codes, the first in its low bits.
    View<const std::uint8_t> codes{};
    /// Both are columns x blocks. Without zero points, all are 8.
    View<const float> scales{};
    View<const float> zero_points{};
    /// The rows of B, if the last block is not full.
    Index K = 0;
    /// With 4, x may be rounded to 8 bits.
    Index accuracy_level = 0;
};

}  // namespace onnx_ops

namespace detail {

class PreparedInt4Product {
public:
    static constexpr Index most_weights = 0;
    static constexpr Index plan_bytes = anchor_plan_bytes<Int4ProductAnchor, KernelSet::all>;

    ZANT_COLD explicit PreparedInt4Product(const onnx_ops::MatMulNBits& op) {
        Fault fault;
        check(op, fault);
        raise_if_any(label_of<onnx_ops::MatMulNBits>(), fault);
        const Shape& shape = op.codes.shape();
        anchor_ = {2 * shape[2], op.accuracy_level};
        matrix_ = {op.K != 0 ? op.K : shape[1] * anchor_.block_size, shape[0]};
        const Int4ProductKernel kernel = lowered(dense({matrix_[0]}), {matrix_[1]}).choice.parameters;
        codes_.reserve(kernel.packed_floats() * float_bytes);
        kernel.pack(op.codes.data, codes_.floats());
        scales_ = packed(kernel.parameter_packer(), op.scales);
        if (op.zero_points.data != nullptr) zero_points_ = packed(kernel.parameter_packer(), op.zero_points);
    }

    ZANT_COLD CallTensor plan(CallPlanner& planner, CallTensors given, const StageCall& stage,
                              NoActivation /*none*/) const {
        Fault fault;
        const Shape result = product_shape(given[0].shape(), matrix_, fault);
        planner.check(fault);
        CallTensor inputs[]{given[0], CallTensor::at(codes_.data()), CallTensor::at(scales_.data()),
                            CallTensor::at(zero_points_.data())};
        return planner.add_anchor(lowered(given[0].layout, result), KernelCall::no_activation, result, inputs, stage);
    }

private:
    ZANT_COLD static void check(const onnx_ops::MatMulNBits& op, Fault& fault) {
        const Shape& shape = op.codes.shape();
        if (op.codes.data == nullptr || op.scales.data == nullptr) {
            fault.report("the codes or the scales are missing; pass them to the chain's constructor");
        } else if (shape.size() != 3 || shape.product() == 0 || !is_row_major(op.codes.layout)) {
            fault.report("the codes are ", shape, ", but must be row-major columns x blocks x bytes, and not empty");
        } else if (op.K != 0 && ceil_div(op.K, 2 * shape[2]) != shape[1]) {
            fault.report("K is ", op.K, ", which does not end in the last of ", shape[1], " blocks of ", 2 * shape[2]);
        } else if (const Shape wanted = part(shape, 0, 2);
                   op.scales.shape() != wanted ||
                   (op.zero_points.data != nullptr && op.zero_points.shape() != wanted)) {
            fault.report("the scales and the zero points must be ", wanted);
        }
    }

    ZANT_COLD static Buffer packed(const ProductKernel& packer, const View<const float>& parameters) {
        Buffer result{packer.packed_floats() * float_bytes};
        packer.pack(OwnedTensor{parameters}.data(), result.floats());
        return result;
    }

    [[nodiscard]] LoweredTo<Int4ProductKernel> lowered(const Layout& x, const Shape& result) const {
        return lower(anchor_, {.x = x, .result = result}, native_target, LoweringOptions{});
    }

    Int4ProductAnchor anchor_;
    /// The shape of B.
    Shape matrix_;
    Buffer codes_;
    Buffer scales_;
    Buffer zero_points_;
};

}  // namespace detail

}  // namespace zant::inline ZANT_TARGET
