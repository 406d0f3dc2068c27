// Elementary functions without branches. The stated errors hold wherever the result is a normal number, and are tested.
#pragma once

#include <cstddef>
#include <cstdint>

#include "batch.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr float log2_e = 1.44269504F;
/// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;
inline constexpr std::int32_t sign_bit = INT32_MIN;

ZANT_INLINE Floats with_bits(std::int32_t bits) { return from_bits(native::Ints(bits)); }
ZANT_INLINE Floats infinity() { return opaque(with_bits(0x7F800000)); }

/// c[0] + c[1] x + c[2] x^2 + ...
template <std::size_t Count>
ZANT_INLINE Floats polynomial(Floats x, const float (&c)[Count]) {
    Floats sum = c[Count - 1];
    ZANT_UNROLL
    for (std::size_t i = Count - 1; i > 0; --i) sum = fma(sum, x, c[i - 1]);
    return sum;
}

/// Splits 2^(x * rate) into `whole`, a power of two, times 2^`fraction`, with the fraction between -0.5 and 0.5.
struct PowerOfTwo {
    Floats whole;
    Floats fraction;

    /// The product must round to an integer from -127, for which `whole` is 0, to 128, for which it is infinity.
    ZANT_INLINE PowerOfTwo(Floats x, float rate) {
        const Floats biased = opaque(fma(x, rate, integer_rounder + 127));
        whole = from_bits(bits_of(biased) << 23);
        fraction = fma(x, rate, opaque((integer_rounder + 127) - biased));
    }
};

/// exp(x) for x <= 0, with `sigmoid`'s error; 0 below -87.7.
ZANT_INLINE Floats exp_of_negative(Floats x) {
    constexpr float series[]{1, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151299F, 0.00132647273F};
    const PowerOfTwo power{at_least(x, -88.0F), log2_e};
    return polynomial(power.fraction, series) * power.whole;
}

/// Applies a function of the C library to one lane after another.
template <class Function>
ZANT_INLINE Floats lane_by_lane(Floats a, Floats b, Function function) {
    float first[lanes];
    float second[lanes];
    store(first, a);
    store(second, b);
    for (Index lane = 0; lane < lanes; ++lane) first[lane] = function(first[lane], second[lane]);
    return load(first);
}

}  // namespace zant::inline ZANT_TARGET::detail

namespace zant::inline ZANT_TARGET::simd {

ZANT_INLINE Floats abs(Floats x) { return detail::from_bits(detail::bits_of(x) & detail::native::Ints(INT32_MAX)); }

/// The size of `x` with the sign of `sign`.
ZANT_INLINE Floats copysign(Floats x, Floats sign) {
    using namespace detail;
    return from_bits(bits_of(abs(x)) | (bits_of(sign) & native::Ints(sign_bit)));
}

/// To the nearest integer, halves to even.
ZANT_INLINE Floats round(Floats x) {
    // From 2^23 on, every float is an integer.
    constexpr float all_integers = 8388608.0F;
    const Floats size = abs(x);
    return select(size < all_integers, copysign(detail::opaque(size + all_integers) - all_integers, x), x);
}

ZANT_INLINE Floats floor(Floats x) {
    const Floats nearest = round(x);
    return select(nearest > x, nearest - 1, nearest);
}

ZANT_INLINE Floats ceil(Floats x) { return -floor(-x); }

/// 1 / sqrt(x). Relative error below 5e-7.
ZANT_INLINE Floats rsqrt(Floats x) {
#if defined(ZANT_SIMD_HAS_ROOT_ESTIMATE)
    // The estimate takes denormals for 0, so tiny arguments are first scaled by 2^64, and the result by 2^32.
    const Floats lift = select(abs(x) < 1e-30F, 4294967296.0F, 1);
    const Floats lifted = detail::opaque(x * lift) * lift;
    const Floats estimate = Floats::from(detail::native::reciprocal_root_estimate(lifted.raw));
    // One step of Newton's method. At 0 and infinity it gives NaN, and the estimate is right as it is.
    const Floats miss = fma(detail::opaque(lifted * estimate), estimate, -1);
    return select(miss < 1, fma(detail::opaque(estimate * -0.5F), miss, estimate), estimate) * lift;
#else
    return 1 / sqrt(x);
#endif
}

/// Relative error below 2e-7.
ZANT_INLINE Floats exp(Floats x) {
    using namespace detail;
    constexpr float series[]{1, 1, 0.49999994F, 0.166665211F, 0.041668389F, 0.0083687352F, 0.00138145592F};
    x = clamp(x, -104.0F, 89.0F);
    const Floats rounded = opaque(fma(x, log2_e, integer_rounder));
    const Floats exponent = opaque(rounded - integer_rounder);
    const Floats rest = fma(exponent, -ln2_low, opaque(fma(exponent, -ln2_high, x)));
    // The power of two comes in two factors, so that the result overflows and underflows as it should.
    const native::Ints whole = bits_of(rounded) - bits_of(integer_rounder) + native::Ints(254);
    const native::Ints half = whole >> 1;
    return opaque(polynomial(rest, series) * from_bits(half << 23)) * from_bits((whole - half) << 23);
}

/// exp(x) - 1. Relative error below 5e-7, for small x too.
ZANT_INLINE Floats expm1(Floats x) {
    constexpr float series[]{1, 0.49999994F, 0.166665211F, 0.041668389F, 0.0083687352F, 0.00138145592F};
    return select(abs(x) < 0.34F, x * detail::polynomial(x, series), exp(x) - 1);
}

/// Relative error below 3e-7.
ZANT_INLINE Floats log(Floats x) {
    using namespace detail;
    constexpr float series[]{2, 0.666667759F, 0.399775267F, 0.298721522F};
    constexpr std::int32_t root_of_half = 0x3F3504F3;
    // x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2). Denormals are first scaled by 2^23.
    const Mask denormal = x < 1.17549435e-38F;
    const native::Ints bits = bits_of(abs(select(denormal, x * 8388608.0F, x)));
    const native::Ints power = (bits - native::Ints(root_of_half)) >> 23;
    const Floats mantissa = from_bits(bits - (power << 23));
    const Floats exponent = Floats::from(native::to_floats(power)) - select(denormal, 23, 0);
    const Floats s = (mantissa - 1) / (mantissa + 1);
    const Floats result = fma(exponent, ln2_high, opaque(fma(exponent, ln2_low, s * polynomial(s * s, series))));
    const Floats outside = select(x == 0, -infinity(), sqrt(x));  // The root keeps infinity, and gives NaN below 0.
    return select((x > 0) & (x < infinity()), result, outside);
}

/// log(1 + x). Relative error below 5e-7, for small x too.
ZANT_INLINE Floats log1p(Floats x) {
    const Floats sum = detail::opaque(x + 1);
    const Floats kept = detail::opaque(sum - 1);
    return select(kept == 0, x, log(sum) * select(kept == x, 1, x / kept));
}

/// Relative error below 1e-6 for |x| < 4, and below 6e-6 down to -85, where it falls to 0; absolute error below 3e-7.
ZANT_INLINE Floats sigmoid(Floats x) {
    // 2^f is nearly (even + odd) / (even - odd), and that division merges with the sigmoid's own. AVX-512's vscalefps
    // and vrcp14ps would gain 3% at most, so one formula serves every instruction set.
    const detail::PowerOfTwo power{clamp(x, -88.0F, 88.0F), -detail::log2_e};
    const Floats even = fma(power.fraction, power.fraction, 25.0391121F);
    const Floats below = fma(power.fraction, -8.67784023F, even);
    return below / fma(fma(power.fraction, 8.67784023F, even), power.whole, below);
}

/// Relative error below 5e-7.
ZANT_INLINE Floats tanh(Floats x) {
    constexpr float above[]{1, 0.133810267F, 0.00349559006F, 2.06091136e-05F, 1.33547005e-08F};
    constexpr float below[]{1, 0.467143416F, 0.0258769896F, 0.000328563794F, 7.77657476e-07F};
    // The fit passes 1 beyond 9, so the last clamp makes the result exactly 1 there.
    x = clamp(x, -16, 16);
    const Floats square = x * x;
    return clamp(x * detail::polynomial(square, above) / detail::polynomial(square, below), -1, 1);
}

/// Relative error below 5e-7.
ZANT_INLINE Floats erf(Floats x) {
    constexpr float above[]{1.12837911F, 0.190406889F, 0.0527487844F, 0.00376563706F, 0.000284883456F, 2.05008769e-06F};
    constexpr float below[]{1, 0.502076447F, 0.114109293F, 0.0149692567F, 0.00116254087F, 3.80917554e-05F};
    const Floats inside = clamp(x, -3.92F, 3.92F);
    const Floats square = inside * inside;
    const Floats fit = inside * detail::polynomial(square, above) / detail::polynomial(square, below);
    return select(inside == x, clamp(fit, -1, 1), clamp(x, -1, 1));
}

// Rare in networks and full of special cases, so these three are the C library's.
inline Floats pow(Floats x, Floats y) {
    return detail::lane_by_lane(x, y, [](float base, float exponent) { return __builtin_powf(base, exponent); });
}
inline Floats sin(Floats x) {
    return detail::lane_by_lane(x, x, [](float angle, float /*unused*/) { return __builtin_sinf(angle); });
}
inline Floats cos(Floats x) {
    return detail::lane_by_lane(x, x, [](float angle, float /*unused*/) { return __builtin_cosf(angle); });
}

}  // namespace zant::inline ZANT_TARGET::simd
