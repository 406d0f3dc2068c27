#include "random.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace zant::test::fused {

// SplitMix64.
std::uint64_t Random::next() {
    state_ += 0x9E3779B97F4A7C15;
    std::uint64_t bits = (state_ ^ (state_ >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

double Random::fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

Index Random::between(Index low, Index high) { return low + static_cast<Index>(next() >> 1) % (high - low + 1); }

Index Random::size(Index most) {
    return static_cast<Index>(std::pow(static_cast<double>(std::max<Index>(most, 1) + 1), fraction()));
}

Dims Random::permutation(Index rank) {
    Dims order;
    for (Index axis = 0; axis < rank; ++axis) {
        order.push_back(axis);
        std::swap(order[axis], order[between(0, axis)]);
    }
    return order;
}

Shape Random::shape(Index rank, Index most_elements) {
    Shape result = Dims::filled(rank, 1);
    Index axes_left = rank;
    for (const Index axis : permutation(rank)) {
        const Index room = most_elements / result.product();
        result[axis] = --axes_left == 0 ? between(1, room) : size(room / (axes_left + 1));
    }
    if (rank > 0 && one_in(25)) result[between(0, rank - 1)] = 0;
    return result;
}

Shape Random::narrowed(const Shape& shape) {
    if (one_in(3)) return shape;
    Shape result;
    for (Index axis = one_in(2) ? between(0, shape.size()) : 0; axis < shape.size(); ++axis) {
        result.push_back(one_in(2) ? 1 : shape[axis]);
    }
    return result;
}

Array Random::array(const Shape& shape, double low, double high) {
    Array result{shape};
    for (double& value : result.values) value = static_cast<float>(low + (high - low) * fraction());
    if (shape.empty() || !one_in(16)) return result;
    result.constant_axis = between(0, shape.size() - 1);
    for (Index i = 0; i < result.size(); ++i) {
        Dims first = position_of(i, shape);
        first[result.constant_axis] = 0;
        result.values[i] = result.at(first);
    }
    return result;
}

Array Random::weights(const Shape& shape, Index terms) {
    const double bound = 2 / std::sqrt(static_cast<double>(std::max<Index>(terms, 1)));
    return array(shape, -bound, bound);
}

}  // namespace zant::test::fused
