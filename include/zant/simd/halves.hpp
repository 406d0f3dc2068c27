// Vectors of 16-bit integers, two for each lane of `Words`, and the sums of their products in pairs.
#pragma once

#include <cstdint>

#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// They wrap around, and a product takes them as signed.
using Halves [[gnu::vector_size(lanes * 4)]] = std::uint16_t;

inline constexpr Index half_lanes = 2 * lanes;

ZANT_INLINE Words as_words(Halves x) { return __builtin_bit_cast(Words, x); }

/// Loads one byte into each half.
ZANT_INLINE Halves widen_to_halves(const std::uint8_t* from) {
#if defined(ZANT_SIMD_HAS_PAIR_PRODUCTS)
    return Halves(native::widen_to_halves(from));
#else
    Halves x{};
    for (Index i = 0; i < half_lanes; ++i) x[i] = from[i];
    return x;
#endif
}

/// Keeps the words in a register, where the compiler would load them again for each use.
ZANT_INLINE Words in_register(Words x) {
#if defined(ZANT_SIMD_HAS_PAIR_PRODUCTS)
    native::hide(x);
#endif
    return x;
}

/// Shifts right, taking the words as signed.
ZANT_INLINE Words signed_shift(Words x, int bits) {
    using Signed [[gnu::vector_size(lanes * 4)]] = std::int32_t;
    return __builtin_bit_cast(Words, __builtin_bit_cast(Signed, x) >> bits);
}

/// Adds to each lane the product of the low halves of `a` and `b`, and that of their high halves.
ZANT_INLINE Words add_pair_products(Words sums, Words a, Words b) {
#if defined(ZANT_SIMD_HAS_PAIR_PRODUCTS)
    return native::add_pair_products(sums, a, b);
#else
    return sums + signed_shift(a << 16U, 16) * signed_shift(b << 16U, 16) + signed_shift(a, 16) * signed_shift(b, 16);
#endif
}

/// Whether those products are as fast as the products of bytes, which is so where bytes must be widened first.
#if defined(ZANT_SIMD_HAS_PAIR_PRODUCTS) && !defined(ZANT_SIMD_VNNI)
inline constexpr bool multiplies_bytes_as_halves = true;
#else
inline constexpr bool multiplies_bytes_as_halves = false;
#endif

}  // namespace zant::inline ZANT_TARGET::detail
