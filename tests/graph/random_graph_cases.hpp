// Seeded random graphs. They try the combinations of layouts, homes and reused memory that no one would write down.
#pragma once

#include <cstdlib>

#include "net_operators.hpp"

namespace zant::test::nets {

class RandomGraph {
public:
    explicit RandomGraph(std::uint64_t seed) : net_{seed} {
        const Shape shape{between(1, 2), random().among({1, 3, 8, 17}), between(1, 7), between(1, 9)};
        for (Index count = between(1, 2); count > 0; --count) values_.push_back(net_.input(shape));
        for (Index count = between(2, 24); count > 0; --count) keep(grow(pick()));
    }

    /// The outputs are the last value and a few others; some are read by later nodes, or listed twice.
    void check() {
        std::vector<Expr> outputs{values_.back()};
        for (const Expr& value : values_) {
            if (random().one_in(7)) outputs.push_back(value);
        }
        net_.check(outputs);
    }

private:
    Random& random() { return net_.random; }
    Index between(Index low, Index high) { return random().between(low, high); }
    Index axis_of(const Expr& x) { return between(0, x.shape().size() - 1); }

    /// Mostly the newest value, which makes chains; otherwise any, which makes forks.
    Expr pick() { return random().one_in(3) ? values_[between(0, std::ssize(values_) - 1)] : values_.back(); }

    /// Keeps values few and small, so that one tolerance serves.
    void keep(const Expr& x) {
        if (x.value.size() <= 6000) values_.push_back(largest_size(x.value) > 4 ? unary("Tanh", x) : x);
    }

    /// An earlier value whose shape `suits`, or else a new one of `fallback`.
    Expr find(const std::function<bool(const Shape&)>& suits, const Shape& fallback) {
        for (Index attempt = 0; attempt < 6; ++attempt) {
            const Expr& candidate = values_[between(0, std::ssize(values_) - 1)];
            if (suits(candidate.shape())) return candidate;
        }
        return random().one_in(2) ? net_.constant(fallback) : net_.input(fallback);
    }

    Expr grow(const Expr& x) {
        switch (between(0, 11)) {
            case 0:
            case 1: return activate(x);
            case 2:
            case 3:
            case 4: return combine(x);
            case 5:
            case 6: return join(x);
            case 7:
            case 8: return view(x);
            default: return x.shape().size() == 4 && !random().one_in(3) ? slide(x) : anchor(x);
        }
    }

    Expr activate(const Expr& x) {
        constexpr const char* names[]{"Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Identity"};
        if (random().one_in(5)) return random().one_in(2) ? x * sigmoid(x) : clip(x, -0.5, 0.75);
        return unary(names[between(0, 5)], x);
    }

    Expr combine(Expr a) {
        const auto broadcasts = [&](const Shape& shape) {
            return detail::broadcast_shapes(shape, a.shape()).has_value();
        };
        Expr b = random().one_in(4) ? net_.constant(random().narrowed(a.shape()))
                                    : find(broadcasts, random().narrowed(a.shape()));
        if (fused::common_shape(a.shape(), b.shape()).product() > 6000) return a;
        if (random().one_in(2)) std::swap(a, b);
        switch (between(0, 3)) {
            case 0: return a + b;
            case 1: return a - b;
            case 2: return a * b;
            default: return a / (sigmoid(b) + 1);
        }
    }

    Expr join(const Expr& x) {
        const Index axis = axis_of(x);
        const auto fits = [&](Shape shape) {
            if (shape.size() == x.shape().size()) shape[axis] = x.shape()[axis];
            return shape == x.shape();
        };
        std::vector<Expr> parts{x};
        if (x.shape()[axis] > 1 && random().one_in(3)) {
            parts = split(x, axis, between(1, x.shape()[axis] - 1));
            values_.insert(values_.end(), parts.begin(), parts.end());
            if (random().one_in(2)) return parts[0];
        }
        for (Index count = between(1, 2); count > 0; --count) {
            const Expr part = find(fits, x.shape());
            parts.insert(parts.begin() + between(0, std::ssize(parts)), random().one_in(2) ? activate(part) : part);
        }
        return concat(parts, axis);
    }

    Expr view(const Expr& x) {
        const Index axis = axis_of(x);
        const Index size = x.shape()[axis];
        Shape shape = x.shape();
        switch (between(0, 5)) {
            case 0:
            case 1: return transpose(x, random().permutation(shape.size()));
            case 2: {
                const Index step = random().among({1, 1, 2, -1});
                const Index start = between(0, size - 1);
                return slice(x, axis, start, step < 0 ? start + 1 : between(1, (size - 1 - start) / step + 1), step);
            }
            case 3: shape[axis] = size == 1 ? 3 : size; return expand(x, shape);
            default: return reshape(x, regrouped(shape));
        }
    }

    /// The prime factors of the sizes, mostly in their order, dealt out to new axes.
    Shape regrouped(const Shape& shape) {
        Shape result = Dims::filled(random().among({1, 2, 3, 4, 4, 5}), 1);
        Index axis = 0;
        for (Index size : shape) {
            for (Index factor = 2; size > 1; ++factor) {
                for (; size % factor == 0; size /= factor) {
                    result[axis] *= factor;
                    if (random().one_in(2)) axis = (axis + 1) % result.size();
                }
            }
        }
        return result;
    }

    Expr slide(const Expr& x) {
        const Index channels = x.shape()[1];
        if (random().one_in(4)) return pool(random().one_in(2) ? "MaxPool" : "AveragePool", x, 1);
        if (channels > 40) return x;
        const Index size = random().among({1, 3});
        const Index group = random().one_in(4) ? channels : 1;
        const Shape shape{group > 1 || random().one_in(2) ? channels : random().size(20), channels / group, size, size};
        const Array weights = random().weights(shape, shape.product(1, 4));
        const Expr image = random().one_in(5) ? pad(x, {0, 0, 1, 0}, {0, 0, 0, 2}) : x;
        const Expr filters = random().one_in(8) ? net_.input(weights) : net_.constant(weights);
        const Expr y = conv(image, filters, size / 2, random().among({1, 1, 1, 2}), group);
        return random().one_in(4) ? batch_norm(y) : y;
    }

    Expr anchor(const Expr& x) {
        const Index axis = axis_of(x);
        const Index depth = x.shape().back();
        Dims pads = Dims::filled(x.shape().size(), 0);
        pads[axis] = 2;
        switch (between(0, 5)) {
            case 0: return softmax(x, axis);
            case 1: return mean(x, {axis}, x.shape().size() == 1 || random().one_in(2));
            case 2: return pad(x, pads, pads, {}, random().one_in(2) ? "reflect" : "constant");
            case 3: {
                const Expr deviation = x - mean(x, {axis});
                return deviation / root(mean(deviation * deviation, {axis}) + 0.5);
            }
            default: return matmul(x, net_.constant(random().weights({depth, depth <= 20 ? depth : 5}, depth)));
        }
    }

    Net net_;
    std::vector<Expr> values_;
};

TEST_CASE("random graphs agree fused, unfused and in double precision") {
    // For a longer search.
    const char* const asked = std::getenv("ZANT_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
    const std::uint64_t count = asked != nullptr ? std::stoull(asked) : 600;
    for (std::uint64_t seed = 0; seed < count; ++seed) {
        INFO("seed ", seed);
        RandomGraph{seed}.check();
    }
}

}  // namespace zant::test::nets
