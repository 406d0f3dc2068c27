#include "array.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace zant::test::fused {
namespace {

Index index_of(const Dims& position, const Shape& shape) {
    Index index = 0;
    for (Index axis = 0; axis < shape.size(); ++axis) {
        index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[position.size() - shape.size() + axis]);
    }
    return index;
}

Array combine(const Array& a, const Array& b, double (*function)(double, double)) {
    Array result{common_shape(a.shape, b.shape)};
    for (Index i = 0; i < result.size(); ++i) {
        const Dims position = position_of(i, result.shape);
        result.values[i] = function(a.at(position), b.at(position));
    }
    return result;
}

}  // namespace

Array::Array(const Shape& sizes, double value) : shape{sizes}, values(sizes.product(), value) {}
Array::Array(const Array& other) = default;
Array::Array(Array&& other) noexcept = default;
Array& Array::operator=(const Array& other) = default;
Array& Array::operator=(Array&& other) noexcept = default;
Array::~Array() = default;

double Array::at(const Dims& position) const { return values.at(index_of(position, shape)); }
double& Array::at(const Dims& position) { return values.at(index_of(position, shape)); }

Dims position_of(Index index, const Shape& shape) {
    Dims position = shape;
    for (Index axis = shape.size() - 1; axis >= 0; --axis) {
        position[axis] = index % shape[axis];
        index /= shape[axis];
    }
    return position;
}

Shape common_shape(const Shape& a, const Shape& b) {
    Shape result;
    for (Index back = std::max(a.size(), b.size()); back > 0; --back) {
        const Index in_a = back <= a.size() ? a[a.size() - back] : 1;
        const Index in_b = back <= b.size() ? b[b.size() - back] : 1;
        result.push_back(in_a == 1 ? in_b : in_a);
    }
    return result;
}

std::string to_text(const Dims& dims) {
    std::string text = "{";
    for (const Index value : dims) text.append(text.size() > 1 ? ", " : "").append(std::to_string(value));
    return text + "}";
}

Array map(double (*function)(double), Array x) {
    for (double& value : x.values) value = function(value);
    return x;
}

Array operator+(const Array& a, const Array& b) {
    return combine(a, b, [](double x, double y) { return x + y; });
}
Array operator-(const Array& a, const Array& b) {
    return combine(a, b, [](double x, double y) { return x - y; });
}
Array operator*(const Array& a, const Array& b) {
    return combine(a, b, [](double x, double y) { return x * y; });
}
Array operator/(const Array& a, const Array& b) {
    return combine(a, b, [](double x, double y) { return x / y; });
}

Array scalar(double value) { return Array{{}, value}; }

Array clip(Array x, double low, double high) {
    for (double& value : x.values) value = std::clamp(value, low, high);
    return x;
}

Array relu(const Array& x) { return clip(x, 0, std::numeric_limits<double>::infinity()); }
Array sigmoid(const Array& x) {
    return map([](double value) { return 1 / (1 + std::exp(-value)); }, x);
}
Array silu(const Array& x) { return x * sigmoid(x); }
Array tanh(const Array& x) {
    return map([](double value) { return std::tanh(value); }, x);
}

}  // namespace zant::test::fused
