// Matrix products, reductions and normalizations.
#include <algorithm>
#include <cmath>
#include <limits>

#include "reference.hpp"

namespace zant::test::fused::reference {
namespace {

using detail::concatenated;
using detail::part;

Array fold(const Array& x, const Dims& axes, double start, double (*combine)(double, double)) {
    Shape shape = x.shape;
    for (const Index axis : axes) shape[axis < 0 ? axis + shape.size() : axis] = 1;
    Array result{shape, start};
    for (Index i = 0; i < x.size(); ++i) {
        double& total = result.at(position_of(i, x.shape));
        total = combine(total, x.values[i]);
    }
    return result;
}

Array exp(const Array& x) {
    return map([](double value) { return std::exp(value); }, x);
}

}  // namespace

Array matmul(Array a, Array b) {
    Dims added;
    if (a.shape.size() == 1) {
        a.shape = {1, a.shape[0]};
        added.push_back(-2);
    }
    if (b.shape.size() == 1) {
        b.shape.push_back(1);
        added.push_back(-1);
    }
    const Shape batch = common_shape(part(a.shape, 0, a.shape.size() - 2), part(b.shape, 0, b.shape.size() - 2));
    const Index depth = a.shape.back();
    const Index columns = b.shape.back();
    Array y{concatenated(batch, {a.shape[a.shape.size() - 2], columns})};
    for (Index i = 0; i < y.size() && depth > 0; ++i) {
        const Dims position = position_of(i, y.shape);
        const Dims matrix = part(position, 0, batch.size());
        const double* row = &a.at(concatenated(matrix, {position[batch.size()], 0}));
        const double* column = &b.at(concatenated(matrix, {0, position.back()}));
        for (Index k = 0; k < depth; ++k) y.values[i] += row[k] * column[k * columns];
    }
    return without_axes(y, added);
}

Array transpose(const Array& matrix) {
    Array result{{matrix.shape[1], matrix.shape[0]}};
    for (Index i = 0; i < result.size(); ++i) result.values[i] = matrix.at({i % matrix.shape[0], i / matrix.shape[0]});
    return result;
}

Array sum(const Array& x, const Dims& axes) {
    return fold(x, axes, 0, [](double a, double b) { return a + b; });
}

Array mean(const Array& x, const Dims& axes) { return sum(x, axes) / sum(Array{x.shape, 1}, axes); }

Array product(const Array& x, const Dims& axes) {
    return fold(x, axes, 1, [](double a, double b) { return a * b; });
}

Array largest(const Array& x, const Dims& axes) {
    return fold(x, axes, -std::numeric_limits<double>::infinity(),
                [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); });
}

Array smallest(const Array& x, const Dims& axes) { return scalar(-1) * largest(scalar(-1) * x, axes); }

Array without_axes(Array x, const Dims& axes) {
    Shape kept;
    for (Index axis = 0; axis < x.shape.size(); ++axis) {
        if (detail::contains(axes, axis) || detail::contains(axes, axis - x.shape.size())) continue;
        kept.push_back(x.shape[axis]);
    }
    x.shape = kept;
    return x;
}

Array log_softmax(const Array& x, Index axis) {
    const Array shifted = x - largest(x, {axis});
    return shifted - map([](double value) { return std::log(value); }, sum(exp(shifted), {axis}));
}

Array softmax(const Array& x, Index axis) { return exp(log_softmax(x, axis)); }

Array normalize(const Array& x, const Dims& axes, double epsilon) {
    return x / map([](double value) { return std::sqrt(value); }, mean(x * x, axes) + scalar(epsilon));
}

}  // namespace zant::test::fused::reference
