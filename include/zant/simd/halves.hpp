// Vectors of 16-bit integers, two for each lane of `Words`, and the sums of their products in pairs.
#pragma once

#include <cstdint>

#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// They wrap around, and a product takes them as signed.
using Halves [[gnu::vector_size(lanes * 4)]] = std::uint16_t;

inline constexpr Index half_lanes = 2 * lanes;

ZANT_INLINE Words as_words(Halves x) { return __builtin_bit_cast(Words, x); }

/// Adds the halves of `a` to those of `b`, with no carry from the low one to the high one.
ZANT_INLINE Words add_halves(Words a, Words b) {
    return as_words(__builtin_bit_cast(Halves, a) + __builtin_bit_cast(Halves, b));
}

ZANT_INLINE bool has_negative(Halves x) { return native::any((converted(as_words(Halves(x >> 15))) > 0).raw); }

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

/// In each half, the sum of the two products of `inputs`' unsigned bytes with `weights`' signed ones, which must fit.
ZANT_INLINE Words byte_pair_products(Words inputs, Words weights) {
#if defined(ZANT_SIMD_HAS_SMALL_PRODUCTS)
    return native::byte_pair_products(inputs, weights);
#else
    const auto x = __builtin_bit_cast(Halves, inputs);
    const auto w = __builtin_bit_cast(Halves, weights ^ 0x80808080U);
    return as_words((x & 255) * ((w & 255) - 128) + (x >> 8) * ((w >> 8) - 128));
#endif
}

/// Whether that is one instruction, and the fastest way to multiply bytes.
#if defined(ZANT_SIMD_HAS_SMALL_PRODUCTS)
inline constexpr bool has_byte_pair_products = true;
#else
inline constexpr bool has_byte_pair_products = false;
#endif

/// Whether products of halves are as fast as the products of bytes, which is so where bytes must be widened first.
#if defined(ZANT_SIMD_HAS_PAIR_PRODUCTS) && !defined(ZANT_SIMD_VNNI)
inline constexpr bool multiplies_bytes_as_halves = true;
#else
inline constexpr bool multiplies_bytes_as_halves = false;
#endif

}  // namespace zant::inline ZANT_TARGET::detail
