// The tensors that reference loops work on: doubles, in row-major order.
#pragma once

#include <string>
#include <vector>
#include <zant/core/dims.hpp>

namespace zant::test::fused {

struct Array {
    Shape shape;
    std::vector<double> values;
    /// An axis along which the values do not change, so that a view of them may have a stride of 0; or -1.
    Index constant_axis = -1;

    Array() = default;
    explicit Array(const Shape& sizes, double value = 0);
    // Out of line, which halves the time that a test takes to compile.
    Array(const Array& other);
    Array(Array&& other) noexcept;
    Array& operator=(const Array& other);
    Array& operator=(Array&& other) noexcept;
    ~Array();

    [[nodiscard]] Index size() const { return shape.product(); }

    /// The element that is broadcast to `position`, which may have more axes.
    [[nodiscard]] double at(const Dims& position) const;
    double& at(const Dims& position);
};

/// The coordinates of the element that is number `index` in row-major order.
Dims position_of(Index index, const Shape& shape);

/// The shape that both broadcast to.
Shape common_shape(const Shape& a, const Shape& b);

std::string to_text(const Dims& dims);

Array map(double (*function)(double), Array x);

// These broadcast.
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);

Array scalar(double value);
Array clip(Array x, double low, double high);
Array relu(const Array& x);
Array sigmoid(const Array& x);
Array silu(const Array& x);
Array tanh(const Array& x);

}  // namespace zant::test::fused
