// Reads ONNX's SparseTensorProto into a dense tensor.
#pragma once

#include <cstring>
#include <string_view>

#include "../kernels/typed.hpp"
#include "tensor_proto.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `indices` has, for each of `values`, either its row-major position or a row with its position along each axis.
ZANT_COLD inline Tensor densified(const Tensor& values, const Tensor& indices, const Shape& shape) {
    const Index count = values.size();
    const Shape sizes = indices.shape().size() == 1 ? Shape{shape.product()} : shape;
    const bool fits = indices.shape() == Shape{count} || indices.shape() == Shape{count, shape.size()};
    if (count > 0 && (!fits || is_real(indices.type()))) {
        fail("the indices, ", indices.type(), " ", indices.shape(), ", do not fit ", count, " values in ", shape);
    }
    const Tensor result{values.type(), shape};
    std::memset(result.data(), 0, result.bytes().size());
    const Index bytes = size_of(values.type());
    for (Index i = 0; i < count; ++i) {
        Index position = 0;
        for (Index axis = 0; axis < sizes.size(); ++axis) {
            const std::int64_t index = load_integer(indices.type(), indices.bytes().data(), i * sizes.size() + axis);
            if (index < 0 || index >= sizes[axis]) fail("the index ", index, " is out of range for ", shape);
            position = position * sizes[axis] + static_cast<Index>(index);
        }
        std::memcpy(&result.bytes()[position * bytes], &values.bytes()[i * bytes], bytes);
    }
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail
