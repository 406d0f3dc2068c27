// Rounding to bfloat16 by arithmetic, for references.
#pragma once

#include <cmath>

#include "array.hpp"

namespace zant::test::fused {

/// To 8 significant bits, with ties to even.
inline double nearest_bf16(double x) {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

inline Array in_bf16(const Array& x) { return map(nearest_bf16, x); }

}  // namespace zant::test::fused
