// Elementary functions on vectors. The stated errors hold wherever the result is a normal number, and are tested.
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

/// x * 2^n, where `rounded` is n + `integer_rounder`. The power comes in two factors, so that the result overflows and
/// underflows as it should.
ZANT_INLINE Floats times_power_of_two(Floats x, Floats rounded) {
    const native::Ints whole = bits_of(rounded) - bits_of(integer_rounder) + native::Ints(254);
    const native::Ints half = whole >> 1;
    return opaque(x * from_bits(half << 23)) * from_bits((whole - half) << 23);
}

/// A positive x as mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
struct MantissaAndExponent {
    Floats mantissa;
    Floats exponent;

    ZANT_INLINE explicit MantissaAndExponent(Floats x) {
        constexpr std::int32_t root_of_half = 0x3F3504F3;
        // Denormals are first scaled by 2^23.
        const simd::Mask denormal = x < 1.17549435e-38F;
        const native::Ints bits = bits_of(select(denormal, x * 8388608.0F, x)) & native::Ints(INT32_MAX);
        const native::Ints power = (bits - native::Ints(root_of_half)) >> 23;
        mantissa = from_bits(bits - (power << 23));
        exponent = Floats::from(native::to_floats(power)) - select(denormal, 23, 0);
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
#if defined(ZANT_SIMD_HAS_ROUND)
    return Floats::from(detail::native::round(x.raw));
#else
    // From 2^23 on, every float is an integer.
    constexpr float all_integers = 8388608.0F;
    const Floats size = abs(x);
    return select(size < all_integers, copysign(detail::opaque(size + all_integers) - all_integers, x), x);
#endif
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
    return times_power_of_two(polynomial(rest, series), rounded);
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
    const auto [mantissa, exponent] = MantissaAndExponent{x};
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

}  // namespace zant::inline ZANT_TARGET::simd

// Sines and powers take a few steps in double precision, as plain loops over the lanes, which the compiler vectorizes.
// A processor without vectors may lack doubles too, so it calls the C library.
namespace zant::inline ZANT_TARGET::detail {

/// `polynomial` in doubles. The even and the odd terms are summed apart, since latency bounds the formulas below.
template <std::size_t Count>
ZANT_INLINE double polynomial(double x, const double (&c)[Count]) {
    static_assert(Count % 2 == 1, "the highest term must be an even one");
    double even = c[Count - 1] * (x * x) + c[Count - 3];
    double odd = c[Count - 2];
    ZANT_UNROLL
    for (std::size_t i = Count - 3; i > 0; i -= 2) {
        even = even * (x * x) + c[i - 2];
        odd = odd * (x * x) + c[i - 1];
    }
    return odd * x + even;
}

/// sin(x + shift * pi), for a shift of 0 or 1/2 and |x| up to 2^20.
inline Floats shifted_sine(Floats x, float shift) {
    // Pi in two parts. The first has 31 bits, so its product with a count of half turns is exact.
    constexpr double pi_high = 0x1.921FB544p+1;
    constexpr double pi_low = 0x1.0B4611A626331p-33;
    static constexpr double taylor[]{
        1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};
    const Floats biased = opaque(opaque(fma(x, 0.318309886F, shift)) + integer_rounder);
    float values[lanes];
    float half_turns[lanes];
    store(values, x);
    store(half_turns, opaque(biased - integer_rounder) - shift);
    double rests[lanes];
    for (Index i = 0; i < lanes; ++i) rests[i] = double{values[i]} - double{half_turns[i]} * pi_high;
    asm("" : "+m"(rests));  // Keeps -ffast-math from joining the two parts.
    for (Index i = 0; i < lanes; ++i) {
        const double rest = rests[i] - double{half_turns[i]} * pi_low;
        values[i] = static_cast<float>(rest * polynomial(rest * rest, taylor));
    }
    // Each half turn changes the sign.
    return load(values) * from_bits((bits_of(biased) << 31) | bits_of(1.0F));
}

/// `shifted_sine`, with the C library's `function` for the lanes beyond its reach.
ZANT_INLINE Floats sine_or(Floats x, float shift, auto function) {
    if constexpr (lanes == 1) {
        return lane_by_lane(x, x, function);
    } else {
        const simd::Mask is_huge = abs(x) > 0x1p20F;
        const Floats sine = shifted_sine(x, shift);
        return native::any(is_huge.raw) ? select(is_huge, lane_by_lane(x, x, function), sine) : sine;
    }
}

/// 2^(y log2 x), for x >= 0. It is NaN where that product is.
inline Floats power_of_positive(Floats x, Floats y) {
    constexpr double ln2 = 0.6931471805599453;
    static constexpr double atanh_taylor[]{1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13};
    static constexpr double exp_taylor[]{1,         1,         1.0 / 2,    1.0 / 6,    1.0 / 24,
                                         1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320};
    const MantissaAndExponent parts{x};
    float mantissas[lanes];
    float exponents[lanes];
    float values[lanes];
    store(mantissas, parts.mantissa);
    store(exponents, select(x == 0, -infinity(), select(x < infinity(), parts.exponent, x)));
    store(values, y);
    double logarithms[lanes];
    for (Index i = 0; i < lanes; ++i) {
        const double s = (double{mantissas[i]} - 1) / (double{mantissas[i]} + 1);
        logarithms[i] = double{values[i]} * (double{exponents[i]} + 2 / ln2 * s * polynomial(s * s, atanh_taylor));
        values[i] = static_cast<float>(logarithms[i]);
    }
    const Floats logarithm = load(values);
    const Floats rounded = opaque(clamp(logarithm, -152, 130) + integer_rounder);
    store(exponents, rounded - integer_rounder);
    for (Index i = 0; i < lanes; ++i)
        values[i] = static_cast<float>(polynomial((logarithms[i] - double{exponents[i]}) * ln2, exp_taylor));
    return select(logarithm < -152, 0, select(logarithm > 130, infinity(), times_power_of_two(load(values), rounded)));
}

/// x^y, with the C library's results for negative bases, zeros, infinities and NaN.
inline Floats general_power(Floats x, Floats y) {
    const Floats size = power_of_positive(abs(x), y);
    const simd::Mask is_whole = round(y) == y;
    const simd::Mask is_odd = is_whole & (round(y * 0.5F) != y * 0.5F);
    const Floats of_fraction = select((x < 0) & (x > -infinity()), with_bits(0x7FC00000), size);
    const simd::Mask is_one = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == infinity()));
    return select(is_one, 1, select(is_odd, copysign(size, x), select(is_whole, size, of_fraction)));
}

/// The same, with a short way to square roots and reciprocals.
inline Floats any_power(Floats x, Floats y) {
    const simd::Mask is_root = (abs(y) == 0.5F) & (x >= 0);
    const simd::Mask is_short = is_root | (y == -1);
    if (!native::any(is_short.raw)) return general_power(x, y);
    const Floats base = select(is_root, sqrt(abs(x)), x);
    const Floats result = select(y < 0, 1 / base, base);
    return native::any(!is_short.raw) ? select(is_short, result, general_power(x, y)) : result;
}

}  // namespace zant::inline ZANT_TARGET::detail

namespace zant::inline ZANT_TARGET::simd {

/// Relative error below 1e-7.
inline Floats sin(Floats x) {
    return detail::sine_or(x, 0, [](float angle, float /*unused*/) { return __builtin_sinf(angle); });
}

inline Floats cos(Floats x) {
    return detail::sine_or(x, 0.5F, [](float angle, float /*unused*/) { return __builtin_cosf(angle); });
}

/// Relative error below 2e-7. A result that is a float, such as 10^5, is exact.
ZANT_INLINE Floats pow(Floats x, Floats y) {
    using namespace detail;
    if constexpr (lanes == 1) {
        return lane_by_lane(x, y, [](float base, float exponent) { return __builtin_powf(base, exponent); });
    } else {
        // The usual exponents take a multiplication or two.
        const Floats square = opaque(x * x);
        const Floats product = square * select(y == 3, x, select(y == 4, square, 1));
        const Mask is_other = (y != 2) & (y != 3) & (y != 4);
        return native::any(is_other.raw) ? select(is_other, any_power(x, y), product) : product;
    }
}

}  // namespace zant::inline ZANT_TARGET::simd
