// The tangent, the inverse trigonometric and the hyperbolic functions on vectors, with relative errors below 1e-6.
//
// They are not in `simd`, where argument-dependent lookup would set them against a user's own functions. They are not
// inlined, since every unit that runs ONNX files compiles them, and a call costs little beside their divisions.
#pragma once

#include "math.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr float quarter_turn = 1.57079633F;

/// Both functions of an angle from -pi / 2 to pi / 2. The cosine's error is relative only up to pi / 4.
struct SineAndCosine {
    Floats sine;
    Floats cosine;

    ZANT_INLINE explicit SineAndCosine(Floats x) {
        constexpr float odd[]{1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800.0F};
        constexpr float even[]{1, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800};
        sine = x * polynomial(x * x, odd);
        cosine = polynomial(x * x, even);
    }
};

/// As `sin` does, it takes the quarter turns off in doubles, and leaves huge angles and single lanes to the C library.
ZANT_NOINLINE inline Floats tangent(Floats x) {
    const auto slowly = [](float angle, float /*unused*/) { return __builtin_tanf(angle); };
    if constexpr (lanes == 1) return lane_by_lane(x, x, slowly);
    // A quarter turn in two parts. The first has 31 bits, so its product with the count is exact.
    constexpr double quarter_high = 0x1.921FB544p+0;
    constexpr double quarter_low = 0x1.0B4611A626331p-34;
    const Floats biased = opaque(opaque(x * (1 / quarter_turn)) + integer_rounder);
    float values[lanes];
    float quarters[lanes];
    store(values, x);
    store(quarters, biased - integer_rounder);
    double rests[lanes];
    for (Index i = 0; i < lanes; ++i) rests[i] = double{values[i]} - double{quarters[i]} * quarter_high;
    asm("" : "+m"(rests));  // Keeps -ffast-math from joining the two parts.
    for (Index i = 0; i < lanes; ++i) values[i] = static_cast<float>(rests[i] - double{quarters[i]} * quarter_low);
    const auto [sine, cosine] = SineAndCosine{load(values)};
    const simd::Mask is_odd = from_bits((bits_of(biased) << 31) | bits_of(1.0F)) < 0;
    const Floats result = select(is_odd, -cosine, sine) / select(is_odd, sine, cosine);
    const simd::Mask is_huge = abs(x) > 0x1p20F;
    return native::any(is_huge.raw) ? select(is_huge, lane_by_lane(x, x, slowly), result) : result;
}

/// asin(x) for x from -1/2 to 1/2, given x and its square.
ZANT_INLINE Floats small_arcsine(Floats x, Floats square) {
    constexpr float fit[]{1, 0.166667521F, 0.0749529749F, 0.0454703793F, 0.0241795015F, 0.0421663336F};
    return x * polynomial(square, fit);
}

/// asin(x), or acos(x) if `complement`.
ZANT_NOINLINE inline Floats arcsine(Floats x, bool complement) {
    // Towards 1, where the slope has no bound, acos(x) = 2 asin(sqrt((1 - x) / 2)).
    const simd::Mask is_small = abs(x) <= 0.5F;
    const Floats square = select(is_small, x * x, (1 - abs(x)) * 0.5F);
    const Floats angle = small_arcsine(select(is_small, x, sqrt(square)), square);
    const Floats twice = angle + angle;
    if (complement) return select(is_small, quarter_turn - angle, select(x < 0, 2 * quarter_turn - twice, twice));
    return select(is_small, angle, copysign(quarter_turn - twice, x));
}

ZANT_NOINLINE inline Floats arctangent(Floats x) {
    constexpr float fit[]{1,
                          -0.333331525F,
                          0.199937731F,
                          -0.142110556F,
                          0.106660031F,
                          -0.0755221024F,
                          0.043211814F,
                          -0.0163678993F,
                          0.00292068464F};
    // Beyond 1, atan(x) = pi / 2 - atan(1 / x).
    const Floats ratio = at_most(abs(x), 1) / at_least(abs(x), 1);
    const Floats angle = ratio * polynomial(ratio * ratio, fit);
    return copysign(select(abs(x) > 1, quarter_turn - angle, angle), x);
}

/// exp(|x|) / 2, which is still finite a little past the end of exp's range.
ZANT_NOINLINE inline Floats half_exponential(Floats x) {
    const Floats root = exp(abs(x) * 0.5F);
    return opaque(root * 0.5F) * root;
}

ZANT_INLINE Floats hyperbolic_sine(Floats x) {
    constexpr float taylor[]{1, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880};
    const Floats half = half_exponential(x);
    return select(abs(x) < 1, x * polynomial(x * x, taylor), copysign(half - 0.25F / half, x));
}

ZANT_INLINE Floats hyperbolic_cosine(Floats x) {
    const Floats half = half_exponential(x);
    return half + 0.25F / half;
}

/// From here on, asinh(x) and acosh(x) round to log(2 x), and their own formulas would soon overflow.
inline constexpr float hyperbolic_asymptote = 0x1p26F;

/// log(1 + excess), or log(2 x) where x is beyond the asymptote.
ZANT_NOINLINE inline Floats hyperbolic_angle(Floats excess, Floats x) {
    const simd::Mask is_far = x > hyperbolic_asymptote;
    return log1p(select(is_far, x, excess)) + select(is_far, 0.693147181F, 0);
}

ZANT_INLINE Floats hyperbolic_arcsine(Floats x) {
    return copysign(hyperbolic_angle(abs(x) + x * x / (1 + sqrt(fma(x, x, 1))), abs(x)), x);
}

ZANT_INLINE Floats hyperbolic_arccosine(Floats x) {
    const Floats excess = opaque(x - 1);
    return hyperbolic_angle(fma(sqrt(excess), sqrt(x + 1), excess), x);
}

ZANT_INLINE Floats hyperbolic_arctangent(Floats x) {
    return copysign(hyperbolic_angle(2 * abs(x) / (1 - abs(x)), 0) * 0.5F, x);
}

}  // namespace zant::inline ZANT_TARGET::detail
