// ONNX's operators on `Expr`, each with its definition in double precision.
#pragma once

#include <limits>
#include <map>

#include "net.hpp"

namespace zant::test::nets {

using detail::permuted;

inline constexpr double endless = std::numeric_limits<double>::infinity();

inline Expr operator+(const Expr& a, const Expr& b) { return a.net->node("Add", {a, b}, a.value + b.value); }
inline Expr operator-(const Expr& a, const Expr& b) { return a.net->node("Sub", {a, b}, a.value - b.value); }
inline Expr operator*(const Expr& a, const Expr& b) { return a.net->node("Mul", {a, b}, a.value * b.value); }
inline Expr operator/(const Expr& a, const Expr& b) { return a.net->node("Div", {a, b}, a.value / b.value); }
inline Expr operator+(const Expr& a, double b) { return a + a.net->number(b); }
inline Expr operator*(const Expr& a, double b) { return a * a.net->number(b); }
inline Expr operator/(const Expr& a, double b) { return a / a.net->number(b); }
inline Expr operator*(double a, const Expr& b) { return b.net->number(a) * b; }
inline Expr operator/(double a, const Expr& b) { return b.net->number(a) / b; }

inline Expr unary(const std::string& op_type, const Expr& x) {
    static const std::map<std::string, double (*)(double)> formulas{
        {"Abs", [](double v) { return std::abs(v); }},
        {"Dropout", [](double v) { return v; }},
        {"Erf", [](double v) { return std::erf(v); }},
        {"Identity", [](double v) { return v; }},
        {"Neg", [](double v) { return -v; }},
        {"Reciprocal", [](double v) { return 1 / v; }},
        {"Relu", [](double v) { return std::max(v, 0.0); }},
        {"Sigmoid", [](double v) { return 1 / (1 + std::exp(-v)); }},
        {"Softplus", [](double v) { return std::log1p(std::exp(v)); }},
        {"Sqrt", [](double v) { return std::sqrt(v); }},
        {"Tanh", [](double v) { return std::tanh(v); }}};
    return x.net->node(op_type, {x}, fused::map(formulas.at(op_type), x.value));
}

inline Expr relu(const Expr& x) { return unary("Relu", x); }
inline Expr sigmoid(const Expr& x) { return unary("Sigmoid", x); }
inline Expr root(const Expr& x) { return unary("Sqrt", x); }

inline Expr power(const Expr& x, double exponent) {
    return x.net->node("Pow", {x, x.net->number(exponent)},
                       tabulated(x.shape(), [&](const Dims& at) { return std::pow(x.value.at(at), exponent); }));
}

inline Expr clip(const Expr& x, double low, double high = endless) {
    return x.net->node("Clip", {x, x.net->number(low), high < endless ? x.net->number(high) : Expr{}},
                       fused::clip(x.value, low, high));
}

inline Expr at_least(const Expr& x, double low) {
    return x.net->node("Max", {x, x.net->number(low)}, fused::clip(x.value, low, endless));
}

inline Expr at_most(const Expr& x, double high) {
    return x.net->node("Min", {x, x.net->number(high)}, fused::clip(x.value, -endless, high));
}

inline Array transposed(const Array& x, const Dims& permutation) {
    return tabulated(permuted(x.shape, permutation), [&](const Dims& at) {
        Dims from = at;
        for (Index axis = 0; axis < at.size(); ++axis) from[permutation[axis]] = at[axis];
        return x.at(from);
    });
}

inline Expr transpose(const Expr& x, const Dims& permutation) {
    return x.net->node("Transpose", {x}, transposed(x.value, permutation), {{"perm", permutation}});
}

inline Array with_shape(Array x, const Shape& shape) {
    x.shape = shape;
    return x;
}

inline Expr reshape(const Expr& x, const Shape& shape) {
    return x.net->node("Reshape", {x, x.net->integers(shape)}, with_shape(x.value, shape));
}

inline Expr expand(const Expr& x, const Shape& shape) {
    return x.net->node("Expand", {x, x.net->integers(shape)}, x.value + Array{shape});
}

inline Array sliced(const Array& x, Index axis, Index start, Index size, Index step = 1) {
    Shape shape = x.shape;
    shape[axis] = size;
    return tabulated(shape, [&](Dims at) {
        at[axis] = start + at[axis] * step;
        return x.at(at);
    });
}

inline Expr slice(const Expr& x, Index axis, Index start, Index size, Index step = 1) {
    Net& net = *x.net;
    const Index end = start + size * step < 0 ? -1'000'000 : start + size * step;
    return net.node("Slice",
                    {x, net.integers({start}), net.integers({end}), net.integers({axis}), net.integers({step})},
                    sliced(x.value, axis, start, size, step));
}

inline std::vector<Expr> split(const Expr& x, Index axis, Index first) {
    const Index second = x.shape()[axis] - first;
    return x.net->nodes("Split", {x, x.net->integers({first, second})},
                        {sliced(x.value, axis, 0, first), sliced(x.value, axis, first, second)}, {{"axis", axis}});
}

inline Expr concat(const std::vector<Expr>& parts, Index axis) {
    Shape shape = parts[0].shape();
    for (std::size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i].shape()[axis];
    const Array whole = tabulated(shape, [&](Dims at) {
        const Expr* part = parts.data();
        for (; at[axis] >= part->shape()[axis]; ++part) at[axis] -= part->shape()[axis];
        return part->value.at(at);
    });
    return parts[0].net->node("Concat", parts, whole, {{"axis", axis}});
}

/// A pad's `position` brought inside an axis one move at a time, or -1 for the constant.
inline Index padded_from(Index position, Index size, const std::string& mode) {
    while (position < 0 || position >= size) {
        if (mode == "constant") return -1;
        if (mode == "edge" || size == 1) return position < 0 ? 0 : size - 1;
        if (mode == "wrap") position += position < 0 ? size : -size;
        if (mode == "reflect") position = position < 0 ? -position : 2 * (size - 1) - position;
    }
    return position;
}

inline Expr pad(const Expr& x, const Dims& before, const Dims& after, const Expr& value = {},
                const std::string& mode = "constant") {
    Shape shape = x.shape();
    for (Index axis = 0; axis < shape.size(); ++axis) shape[axis] += before[axis] + after[axis];
    const Array padded = tabulated(shape, [&](Dims at) {
        for (Index axis = 0; axis < at.size(); ++axis) {
            at[axis] = padded_from(at[axis] - before[axis], x.shape()[axis], mode);
            if (at[axis] < 0) return value.net != nullptr ? value.value.values[0] : 0;
        }
        return x.value.at(at);
    });
    std::vector<double> pads(before.begin(), before.end());
    pads.insert(pads.end(), after.begin(), after.end());
    return x.net->node("Pad", {x, x.net->list(pads, ElementType::int64), value}, padded, {{"mode", mode}});
}

inline Expr conv(const Expr& x, const Expr& weights, Index pad = 0, Index stride = 1, Index group = 1) {
    const ConvAttributes attributes{.strides = {stride, stride}, .pads = {pad, pad, pad, pad}, .group = group};
    return x.net->node("Conv", {x, weights}, reference::conv(x.value, weights.value, attributes),
                       {{"strides", attributes.strides}, {"pads", attributes.pads}, {"group", group}});
}

inline Expr pool(const std::string& op_type, const Expr& x, Index pad = 0, bool counts = false, bool ceil = false) {
    const PoolAttributes window{{3, 3}, {2, 2}, {pad, pad, pad, pad}, {}, AutoPad::notset, ceil, counts};
    Attributes attributes{
        {"kernel_shape", window.kernel_shape}, {"strides", window.strides}, {"pads", window.pads}, {"ceil_mode", ceil}};
    if (counts) attributes.emplace_back("count_include_pad", 1);
    const auto compute = op_type == "MaxPool" ? reference::max_pool : reference::average_pool;
    return x.net->node(op_type, {x}, compute(x.value, window), attributes);
}

inline Expr matmul(const Expr& a, const Expr& b) {
    return a.net->node("MatMul", {a, b}, reference::matmul(a.value, b.value));
}

inline Expr softmax(const Expr& x, Index axis) {
    return x.net->node("Softmax", {x}, reference::softmax(x.value, axis), {{"axis", axis}});
}

inline Expr reduce(const std::string& op_type, const Expr& x, const Dims& axes, bool keep) {
    Array value = op_type == "ReduceMean" ? reference::mean(x.value, axes) : reference::sum(x.value, axes);
    if (op_type == "ReduceL2")
        value = fused::map([](double v) { return std::sqrt(v); }, reference::sum(x.value * x.value, axes));
    return x.net->node(op_type, {x, x.net->integers(axes)}, keep ? value : reference::without_axes(value, axes),
                       {{"keepdims", keep}});
}

inline Expr mean(const Expr& x, const Dims& axes, bool keep = true) { return reduce("ReduceMean", x, axes, keep); }
inline Expr sum(const Expr& x, const Dims& axes, bool keep = true) { return reduce("ReduceSum", x, axes, keep); }

inline Array standardized(const Array& x, const Dims& axes, double epsilon) {
    return reference::normalize(x - reference::mean(x, axes), axes, epsilon);
}

inline Expr batch_norm(const Expr& x) {
    Net& net = *x.net;
    const Shape channels{x.shape()[1]};
    const std::vector<Expr> in{x, net.constant(channels), net.constant(channels), net.constant(channels),
                               net.constant(net.random.array(channels, 0.5, 2))};
    const Array y = tabulated(x.shape(), [&](const Dims& at) {
        const auto of = [&](std::size_t input) { return in[input].value.values[at[1]]; };
        return (x.value.at(at) - of(3)) / std::sqrt(of(4) + 1e-5) * of(1) + of(2);
    });
    return net.node("BatchNormalization", in, y);
}

enum class Stored : std::uint8_t { row_major, channels_last, sliced, backwards };
inline constexpr Stored all_storages[]{Stored::row_major, Stored::channels_last, Stored::sliced, Stored::backwards};

/// An input of at least two axes that reaches its readers as a view with other strides.
inline Expr stored_input(Net& net, const Array& value, Stored how, ElementType type = ElementType::float32) {
    const Index last = value.shape.size() - 1;
    const Index size = value.shape[last];
    if (how == Stored::row_major) return net.input(value, type);
    if (how == Stored::backwards)
        return slice(net.input(sliced(value, last, size - 1, size, -1), type), last, size - 1, size, -1);
    if (how == Stored::channels_last) {
        const Dims order = detail::channels_last_order(last + 1);
        return transpose(net.input(transposed(value, order), type), detail::inverse(order));
    }
    Shape wider = value.shape;
    wider[last] += 3;
    const Array whole = tabulated(wider, [&](Dims at) {
        at[last] -= 1;
        return at[last] >= 0 && at[last] < size ? value.at(at) : 99;
    });
    return slice(net.input(whole, type), last, 1, size);
}

}  // namespace zant::test::nets
