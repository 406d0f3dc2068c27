// Winograd's transforms for F(Size, 3) in whole numbers, along one axis.
//
// The usual transform of the filter has fractions. Here it is multiplied by their common denominator, so the result of
// both axes is the convolution times a constant. All sums wrap around in 32 bits. Multiplying by `odd_inverse` removes
// the constant's odd factor even from a sum that has wrapped, and shifting by `lost_bits` removes the rest. So the
// convolution is exact if it fits in 32 - `lost_bits` bits.
#pragma once

#include <cstdint>

#include "../simd/halves.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <Index Size>
struct IntegerWinograd;

/// The constant is 2 * 2. Transformed inputs are within 4 * 255, and transformed weights within 9 * 128.
template <>
struct IntegerWinograd<2> {
    static constexpr int filter[4][3]{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
    static constexpr int lost_bits = 2;
    static constexpr std::uint32_t odd_inverse = 1;
    /// Inputs that are all 1 give this at point 1, and 0 at the others.
    static constexpr int gain = 2;

    ZANT_INLINE static void input(const Halves (&d)[4], Halves (&v)[4]) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
    }

    ZANT_INLINE static void output(const Words (&m)[4], Words (&y)[2]) {
        y[0] = m[0] + m[1] + m[2];
        y[1] = m[1] - m[2] + m[3];
    }
};

/// The constant is 24 * 24 = 9 * 64. Transformed inputs are within 100 * 255, and transformed weights within 144 * 128.
template <>
struct IntegerWinograd<4> {
    /// The last row lacks a factor of 8, with which the weights would not fit in 16 bits. `output` supplies it.
    static constexpr int filter[6][3]{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 3}};
    static constexpr int lost_bits = 6;
    static constexpr std::uint32_t odd_inverse = 0x38E38E39;
    static_assert(odd_inverse * 9 == 1);
    static constexpr int gain = -6;

    ZANT_INLINE static void input(const Halves (&d)[6], Halves (&v)[6]) {
        const Halves even = d[4] - d[2];
        const Halves odd = d[3] - d[1];
        const Halves wide_even = d[4] - d[2] * 4;
        const Halves wide_odd = d[3] - d[1] * 4;
        v[0] = (d[0] - d[2]) * 4 + even;
        v[1] = wide_even + wide_odd;
        v[2] = wide_even - wide_odd;
        v[3] = even + odd * 2;
        v[4] = even - odd * 2;
        v[5] = d[5] - d[3] - odd * 4;
    }

    ZANT_INLINE static void output(const Words (&m)[6], Words (&y)[4]) {
        const Words inner_sum = m[1] + m[2];
        const Words inner_difference = m[1] - m[2];
        const Words outer_sum = m[3] + m[4];
        const Words outer_difference = m[3] - m[4];
        y[0] = m[0] + inner_sum + outer_sum;
        y[1] = inner_difference + (outer_difference << 1U);
        y[2] = inner_sum + (outer_sum << 2U);
        y[3] = inner_difference + ((outer_difference + m[5]) << 3U);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
