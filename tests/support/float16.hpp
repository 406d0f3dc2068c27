// The value of a float16, from the format's definition.
#pragma once

#include <cmath>
#include <cstdint>

namespace zant::test {

/// For finite numbers. The bits of an infinity give 65536, the next number that the format would have.
inline double float16_value(std::uint16_t bits) {
    const int exponent = bits / 1024 % 32;
    const int fraction = bits % 1024;
    const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    return bits >= 0x8000 ? -size : size;
}

}  // namespace zant::test
