// What ONNX's specification says that each operator computes, as plain loops in double precision.
#pragma once

#include <zant/ops/spatial.hpp>

#include "array.hpp"

namespace zant::test::fused::reference {

/// Without the bias.
Array conv(const Array& x, const Array& weights, const ConvAttributes& attributes);
Array conv_transpose(const Array& x, const Array& weights, const ConvAttributes& attributes);

Array max_pool(const Array& x, const PoolAttributes& attributes);
Array average_pool(const Array& x, const PoolAttributes& attributes);

Array matmul(Array a, Array b);
Array transpose(const Array& matrix);

// `axes` may count from the back, and stay in the result with size 1.
Array sum(const Array& x, const Dims& axes);
Array mean(const Array& x, const Dims& axes);
Array product(const Array& x, const Dims& axes);
Array largest(const Array& x, const Dims& axes);
Array smallest(const Array& x, const Dims& axes);
Array without_axes(Array x, const Dims& axes);

Array softmax(const Array& x, Index axis);
Array log_softmax(const Array& x, Index axis);

/// x / sqrt(mean(x^2) + epsilon).
Array normalize(const Array& x, const Dims& axes, double epsilon);

}  // namespace zant::test::fused::reference
