// Vectors of integers, for quantized kernels.
//
// `Words` has a 32-bit lane for each lane of `Floats`, and wraps around. A *quad* is a word taken as four bytes:
//
//     add_products(sums, left_quads(a), right_quads(b))
//
// adds to each lane, exactly, the four products of a's unsigned bytes, less `left_offset`, and b's signed ones. A tile
// has room for `quad_sums` such `Sums`, in rows of `quad_vectors`.
#pragma once

#include <cstdint>

#include "batch.hpp"

#if defined(ZANT_SIMD_BACKEND) || defined(ZANT_SIMD_SCALAR)
#include "words_portable.hpp"
#elif defined(ZANT_SIMD_NEON)
#include "words_neon.hpp"
#else
#include "words_x86.hpp"
#endif

namespace zant::inline ZANT_TARGET::detail {

using native::Words;

using native::add_products;
using native::left_offset;
using native::left_quads;
using native::quad_sums;
using native::quad_vectors;
using native::Quads;
using native::right_quads;
using native::Sums;
using native::sums_from;
using native::total;

/// With weights up to this size, two products fit in 16 bits. Quantizers keep to it when asked to "reduce the range".
inline constexpr int largest_small_weight = 64;

/// A quad of each factor, as any weights need them.
struct AnyWeights {
    ZANT_INLINE static Quads right(Words x) { return right_quads(x); }
    ZANT_INLINE static Quads left(Words x) { return left_quads(x); }
    ZANT_INLINE static Sums add(const Sums& sums, const Quads& a, const Quads& b) { return add_products(sums, a, b); }
};

/// The same for small weights, where an instruction set has a faster way with those.
#if defined(ZANT_SIMD_HAS_SMALL_PRODUCTS)
struct SmallWeights {
    ZANT_INLINE static Words right(Words x) { return x; }
    ZANT_INLINE static Words left(Words x) { return x; }
    ZANT_INLINE static Sums add(Sums sums, Words a, Words b) { return native::add_small_products(sums, a, b); }
};
#else
using SmallWeights = AnyWeights;
#endif

ZANT_INLINE Words all_words(std::uint32_t value) { return Words{} + value; }

// Words lie in arrays of floats, as packed weights and scratch do.
ZANT_INLINE Words as_words(Floats x) { return __builtin_bit_cast(Words, x.raw); }
ZANT_INLINE Floats as_floats(Words x) { return Floats::from(__builtin_bit_cast(native::Floats, x)); }

ZANT_INLINE Words load_words(const float* from) {
    Words x;
    __builtin_memcpy(&x, __builtin_assume_aligned(from, alignof(float)), sizeof x);
    return x;
}
ZANT_INLINE void store_words(float* to, Words x) {
    __builtin_memcpy(__builtin_assume_aligned(to, alignof(float)), &x, sizeof x);
}

/// The nearest floats, taking the words as signed.
ZANT_INLINE Floats converted(Words x) { return Floats::from(native::to_floats(__builtin_bit_cast(native::Ints, x))); }

/// Adding it to a float below 2^22 rounds that to the nearest even integer, which then stands in the low bits.
inline constexpr float integer_rounder = 12582912.0F;

/// The low 16 bits of each lane are those of the nearest integer.
ZANT_INLINE Words rounded_bits(Floats x) { return as_words(opaque(opaque(x) + integer_rounder)); }

/// A byte for each of the first `count` lanes, or for all if there are fewer.
ZANT_INLINE Words widen(const std::uint8_t* from, Index count = lanes) {
    if (lanes == 1 || count >= lanes) return native::widen(from);
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    return native::widen_first(from, count);
#else
    std::uint8_t bytes[lanes]{};
    ZANT_NO_UNROLL
    for (Index i = 0; i < count; ++i) bytes[i] = *untracked(from + i);
    return native::widen(bytes);
#endif
}

/// Stores the low bytes of the same lanes.
ZANT_INLINE void narrow(std::uint8_t* to, Words x, Index count = lanes) {
    if (lanes == 1 || count >= lanes) {
        native::narrow(to, x);
        return;
    }
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    native::narrow_first(to, x, count);
#else
    std::uint8_t bytes[lanes];
    native::narrow(bytes, x);
    // Untracked, or the loop would become a call of memcpy, which spills a tile.
    ZANT_NO_UNROLL
    for (Index i = 0; i < count; ++i) *untracked(to + i) = bytes[i];
#endif
}

}  // namespace zant::inline ZANT_TARGET::detail
