// Winograd's minimal filtering along one axis: F(2,3) at the points 0, 1, -1, and F(4,3) at 0, 1, -1, 2, -2.
#pragma once

#include "../simd/batch.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Gives `Size` outputs of a 3-tap filter g from `Size + 2` inputs d, as y = output(input(d) * (filter g)), where the
/// product is taken point by point.
template <Index Size>
struct Winograd;

template <>
struct Winograd<2> {
    /// The weight at point i is the dot product of row i with the filter, divided by `filter_divisors[i]`.
    static constexpr int filter[4][3]{{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 1}};
    static constexpr int filter_divisors[4]{1, 2, 2, 1};

    ZANT_INLINE static void input(const Floats (&d)[4], Floats (&v)[4]) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
    }

    ZANT_INLINE static void output(const Floats (&m)[4], Floats (&y)[2]) {
        y[0] = m[0] + m[1] + m[2];
        y[1] = m[1] - m[2] + m[3];
    }
};

template <>
struct Winograd<4> {
    static constexpr int filter[6][3]{{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {1, -2, 4}, {0, 0, 1}};
    static constexpr int filter_divisors[6]{4, -6, -6, 24, 24, 1};

    ZANT_INLINE static void input(const Floats (&d)[6], Floats (&v)[6]) {
        const Floats even_1 = fma(d[2], -4, d[4]);
        const Floats odd_1 = fma(d[1], -4, d[3]);
        const Floats even_2 = d[4] - d[2];
        const Floats odd_2 = d[3] - d[1];
        v[0] = fma(d[2] - d[0], -4, even_2);
        v[1] = even_1 + odd_1;
        v[2] = even_1 - odd_1;
        v[3] = fma(odd_2, 2, even_2);
        v[4] = fma(odd_2, -2, even_2);
        v[5] = fma(odd_2, -4, d[5] - d[3]);
    }

    ZANT_INLINE static void output(const Floats (&m)[6], Floats (&y)[4]) {
        const Floats sum_1 = m[1] + m[2];
        const Floats difference_1 = m[1] - m[2];
        const Floats sum_2 = m[3] + m[4];
        const Floats difference_2 = m[3] - m[4];
        y[0] = m[0] + sum_1 + sum_2;
        y[1] = fma(difference_2, 2, difference_1);
        y[2] = fma(sum_2, 4, sum_1);
        y[3] = fma(difference_2, 8, difference_1) + m[5];
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
