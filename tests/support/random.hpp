// Seeded random numbers, shapes and arrays. Not <random>, whose distributions differ between standard libraries.
#pragma once

#include <cstdint>

#include "array.hpp"

namespace zant::test::fused {

class Random {
public:
    explicit Random(std::uint64_t seed) : state_{seed} {}

    /// From `low` to `high`, both included.
    Index between(Index low, Index high);
    bool one_in(Index chances) { return between(1, chances) == 1; }
    Index among(const Dims& choices) { return choices[between(0, choices.size() - 1)]; }

    /// From 1 to `most`, and small as often as large.
    Index size(Index most);
    Dims permutation(Index rank);

    /// A shape of at most `most_elements`; now and then an empty one.
    Shape shape(Index rank, Index most_elements);
    /// A shape that broadcasts to `shape`.
    Shape narrowed(const Shape& shape);

    /// Values that floats hold exactly.
    Array array(const Shape& shape, double low = -1, double high = 1);
    /// Values so scaled that a sum of `terms` products with them stays near 1.
    Array weights(const Shape& shape, Index terms);

private:
    std::uint64_t next();
    double fraction();

    std::uint64_t state_;
};

}  // namespace zant::test::fused
