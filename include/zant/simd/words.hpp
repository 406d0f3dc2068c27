// Vectors of 32-bit integers, and the dot product of bytes that quantized kernels are built on.
//
// `Words` has a lane for each lane of `Floats`, and wraps around. For a dot product, a word is four bytes:
//
//     sums = add_products(sums, dot_inputs(a), dot_weights(b))
//
// adds to each lane, exactly, the sum over i < 4 of (a.byte[i] - input_offset) * b.byte[i]. The bytes of a are unsigned
// and those of b signed. Each backend chooses the form of the operands (`DotOperand`) and of the running sums (`Sums`,
// made by `sums_from` and read by `total`). Its registers have room for `dot_accumulators` sums, in a tile that is
// `dot_vectors` wide.
#pragma once

#include <cstddef>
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
using native::dot_accumulators;
using native::dot_inputs;
using native::dot_vectors;
using native::dot_weights;
using native::DotOperand;
using native::input_offset;
using native::Sums;
using native::sums_from;
using native::total;

ZANT_INLINE Words all_words(std::uint32_t value) { return Words{} + value; }

// Words are kept in arrays of floats, since that is the type of packed weights and of scratch.
ZANT_INLINE Words as_words(Floats x) { return __builtin_bit_cast(Words, x.raw); }
ZANT_INLINE Floats as_floats(Words x) { return Floats::from(__builtin_bit_cast(native::Floats, x)); }

ZANT_INLINE Words load_words(const float* from) {
    Words x{};
    __builtin_memcpy(&x, __builtin_assume_aligned(from, alignof(float)), sizeof x);
    return x;
}
ZANT_INLINE void store_words(float* to, Words x) {
    __builtin_memcpy(__builtin_assume_aligned(to, alignof(float)), &x, sizeof x);
}

/// The nearest floats, taking the words as signed.
ZANT_INLINE Floats converted(Words x) { return Floats::from(native::to_floats(__builtin_bit_cast(native::Ints, x))); }

/// The reverse, for floats that fit. It rounds toward zero.
ZANT_INLINE Words truncated(Floats x) {
    using Reals [[gnu::vector_size(lanes * 4)]] = float;
    using Signed [[gnu::vector_size(lanes * 4)]] = std::int32_t;
    return __builtin_bit_cast(Words, __builtin_convertvector(__builtin_bit_cast(Reals, x.raw), Signed));
}

/// The low 16 bits of each lane are those of the nearest integer.
ZANT_INLINE Words rounded_bits(Floats x) { return as_words(opaque(opaque(x) + integer_rounder)); }

/// Copies a few bytes. `untracked` keeps the loop from becoming a call of memcpy, which would spill a register tile.
ZANT_INLINE void copy_few_bytes(const std::uint8_t* from, std::uint8_t* to, Index count) {
    ZANT_NO_UNROLL
    for (Index i = 0; i < count; ++i) *untracked(to + i) = from[i];
}

/// Loads one byte into each lane, from at most `count` bytes.
ZANT_INLINE Words widen(const std::uint8_t* from, Index count = lanes) {
    if (lanes == 1 || count >= lanes) return native::widen(from);
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    return native::widen_first(from, count);
#else
    std::uint8_t bytes[lanes]{};
    copy_few_bytes(from, bytes, count);
    return native::widen(bytes);
#endif
}

/// Stores the low byte of each lane, to at most `count` bytes.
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
    copy_few_bytes(bytes, to, count);
#endif
}

/// With weights up to this size, two products fit in 16 bits. Quantizers keep to it when asked to "reduce the range".
inline constexpr int largest_small_weight = 64;

/// The arithmetic of a register tile on bytes. It has the members of `FloatArithmetic` in kernels/tile.hpp.
struct ByteArithmetic {
    ZANT_INLINE static Words broadcast(const std::uint8_t* inputs) {
        return all_words(load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(inputs)));
    }

    ZANT_INLINE static Sums start(const float* words) { return sums_from(load_words(words)); }
    ZANT_INLINE static DotOperand left(const std::uint8_t* inputs) { return dot_inputs(broadcast(inputs)); }
    ZANT_INLINE static DotOperand right(Floats weights) { return dot_weights(as_words(weights)); }
    ZANT_INLINE static Sums add(const Sums& sums, const DotOperand& a, const DotOperand& b) {
        return add_products(sums, a, b);
    }
};

/// The same for weights up to `largest_small_weight`, where an instruction set has a faster way with those.
#if defined(ZANT_SIMD_HAS_SMALL_PRODUCTS)
struct SmallWeightArithmetic : ByteArithmetic {
    ZANT_INLINE static Words left(const std::uint8_t* inputs) { return broadcast(inputs); }
    ZANT_INLINE static Words right(Floats weights) { return as_words(weights); }
    ZANT_INLINE static Sums add(Sums sums, Words a, Words b) { return native::add_small_products(sums, a, b); }
};
#else
using SmallWeightArithmetic = ByteArithmetic;
#endif

}  // namespace zant::inline ZANT_TARGET::detail
