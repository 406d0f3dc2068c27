// The integer primitives of words.hpp on SSE, AVX2 and AVX-512, with and without VNNI.
//
// The intrinsics here are for what xsimd 8.1 lacks: loads that widen, stores that narrow, masks that are chosen at run
// time, saturating packs, byte shuffles by a vector of indices, and all products of narrow integers. Its saturating add
// does not compile for AVX-512. Nor does __builtin_convertvector help: GCC 12 converts bytes one lane at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "batch.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Words [[gnu::vector_size(lanes * 4)]] = std::uint32_t;
using Halves [[gnu::vector_size(lanes * 4)]] = std::int16_t;
using Bytes [[gnu::vector_size(lanes * 4)]] = std::uint8_t;
/// The type that intrinsics take for any of those.
using IntRegister = Ints::register_type;

ZANT_INLINE __m128i load_sixteen(const std::uint8_t* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

// ZANT_X86(name) is the intrinsic of that name for this vector width.
#if defined(ZANT_SIMD_AVX512)
#define ZANT_X86(name) _mm512_##name

ZANT_INLINE Words widen_sixteen(__m128i x) { return Words(_mm512_maskz_cvtepu8_epi32(all_lanes, x)); }
ZANT_INLINE Words widen(const std::uint8_t* from) { return widen_sixteen(load_sixteen(from)); }
ZANT_INLINE Words widen_first(const std::uint8_t* from, Index count) {
    return widen_sixteen(_mm_maskz_loadu_epi8(first_lanes(count), from));
}
ZANT_INLINE Halves widen_to_halves(const std::uint8_t* from) {
    return Halves(_mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}
ZANT_INLINE __m128i low_bytes(Words x) { return _mm512_maskz_cvtepi32_epi8(all_lanes, __m512i(x)); }
ZANT_INLINE void narrow(std::uint8_t* to, Words x) { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), low_bytes(x)); }
ZANT_INLINE void narrow_first(std::uint8_t* to, Words x, Index count) {
    _mm_mask_storeu_epi8(to, first_lanes(count), low_bytes(x));
}
ZANT_INLINE IntRegister repeated(__m128i x) { return _mm512_maskz_broadcast_i32x4(all_lanes, x); }

#define ZANT_SIMD_HAS_BYTE_MASKS 1
ZANT_INLINE __mmask64 first_bytes(Index count) { return ~std::uint64_t{0} >> (64 - count); }
ZANT_INLINE Bytes load_first_bytes(const std::uint8_t* from, Index count) {
    return Bytes(_mm512_maskz_loadu_epi8(first_bytes(count), from));
}
ZANT_INLINE void store_first_bytes(std::uint8_t* to, Bytes x, Index count) {
    _mm512_mask_storeu_epi8(to, first_bytes(count), __m512i(x));
}

/// Stores the first `count` bytes of one or two quarters of `x`, from quarter `first` on.
template <Index Quarters>
ZANT_INLINE void store_part_of(std::uint8_t* to, Bytes x, Index first, Index count) {
    const auto all = IntRegister(x);
    const __m256i half =
        first < 2 ? __builtin_shufflevector(all, all, 0, 1, 2, 3) : __builtin_shufflevector(all, all, 4, 5, 6, 7);
    if constexpr (Quarters == 2) {
        _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(first_bytes(count)), half);
    } else {
        const __m128i quarter =
            first % 2 == 0 ? __builtin_shufflevector(half, half, 0, 1) : __builtin_shufflevector(half, half, 2, 3);
        _mm_mask_storeu_epi8(to, static_cast<__mmask16>(first_bytes(count)), quarter);
    }
}
#elif defined(ZANT_SIMD_AVX2)
#define ZANT_X86(name) _mm256_##name

ZANT_INLINE Words widen(const std::uint8_t* from) { return Words(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
ZANT_INLINE Halves widen_to_halves(const std::uint8_t* from) {
    return Halves(_mm256_cvtepu8_epi16(load_sixteen(from)));
}
ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    // Each half of the register gathers its four low bytes in its first word.
    const __m256i halves = _mm256_shuffle_epi8(__m256i(x), __m256i(Words{} + 0x0C080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}
ZANT_INLINE IntRegister repeated(__m128i x) { return _mm256_broadcastsi128_si256(x); }
#else
#define ZANT_X86(name) _mm_##name

ZANT_INLINE Words widen(const std::uint8_t* from) {
    const auto four = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(from));
    return Words(_mm_unpacklo_epi16(_mm_unpacklo_epi8(__m128i(Words{four}), __m128i{}), __m128i{}));
}
ZANT_INLINE Halves widen_to_halves(const std::uint8_t* from) {
    return Halves(_mm_unpacklo_epi8(_mm_loadu_si64(from), __m128i{}));
}
ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    const __m128i halves = _mm_packs_epi32(__m128i(x & 0xFFU), __m128i{});
    const std::uint32_t four = Words(_mm_packus_epi16(halves, halves))[0];
    __builtin_memcpy(to, &four, sizeof four);
}
#endif

/// Packs work on 128 bits at a time, and so interleave their four sources. This is where word `lane` has gone.
constexpr Index packed_lane(Index lane) { return lane % (lanes / 4) * 4 + lane / (lanes / 4); }

#define ZANT_SIMD_HAS_PACK 1
ZANT_INLINE Bytes pack_rounded(const Floats (&x)[4], Words zero) {
    const auto halves = [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
        const IntRegister both = ZANT_X86(packs_epi32)(xsimd::nearbyint_as_int(a), xsimd::nearbyint_as_int(b));
        return ZANT_X86(adds_epi16)(both, IntRegister(zero));
    };
    const auto bytes = Words(ZANT_X86(packus_epi16)(halves(x[0], x[1]), halves(x[2], x[3])));
    return Bytes(shuffled<packed_lane>(bytes, bytes, each_lane));
}

#define ZANT_SIMD_HAS_LOW_BYTES 1
ZANT_INLINE Bytes pack_low_bytes(const Words (&x)[4]) {
    const auto halves = [](Words a, Words b) ZANT_LAMBDA_INLINE {
        return ZANT_X86(packs_epi32)(IntRegister(a & 0xFFU), IntRegister(b & 0xFFU));
    };
    const auto bytes = Words(ZANT_X86(packus_epi16)(halves(x[0], x[1]), halves(x[2], x[3])));
    return Bytes(shuffled<packed_lane>(bytes, bytes, each_lane));
}

#if defined(ZANT_SIMD_VBMI)
#define ZANT_SIMD_HAS_LOOKUP 1
ZANT_INLINE Bytes look_up(const std::uint8_t* table, Bytes x) {
    const auto half = [&](const std::uint8_t* first) ZANT_LAMBDA_INLINE {
        return _mm512_permutex2var_epi8(_mm512_loadu_si512(first), __m512i(x), _mm512_loadu_si512(first + 64));
    };
    return Bytes(_mm512_mask_blend_epi8(_mm512_movepi8_mask(__m512i(x)), half(table), half(table + 128)));
}
#elif defined(ZANT_SIMD_AVX512) || defined(ZANT_SIMD_AVX2)
#define ZANT_SIMD_HAS_LOOKUP 1
/// Looks up `Count` entries. pshufb takes 16 by the `low` bits of `x`, and each higher bit chooses between two halves.
template <Index Count>
ZANT_INLINE Bytes look_up_among(const std::uint8_t* table, Bytes low, Bytes x) {
    if constexpr (Count == 16) {
        return Bytes(ZANT_X86(shuffle_epi8)(repeated(load_sixteen(table)), IntRegister(low)));
    } else {
        using Signed [[gnu::vector_size(lanes * 4)]] = std::int8_t;
        const Bytes lower = look_up_among<Count / 2>(table, low, x);
        const Bytes upper = look_up_among<Count / 2>(table + Count / 2, low, x);
        return Signed(Words(x) * std::uint32_t{256 / Count}) < 0 ? upper : lower;
    }
}
ZANT_INLINE Bytes look_up(const std::uint8_t* table, Bytes x) { return look_up_among<256>(table, x & 15, x); }
#endif

#define ZANT_SIMD_HAS_PAIR_PRODUCTS 1
ZANT_INLINE Words pair_products(Halves a, Halves b) {
    return Words(ZANT_X86(madd_epi16)(IntRegister(a), IntRegister(b)));
}

// The empty asm keeps the compiler from computing all of a tile's products first, which would spill them. With `hide`
// in its place, GCC 12 copies every sum to another register.
ZANT_INLINE Words add_in_order(Words sums, Words products) {
    sums += products;
    asm("" : "+v"(sums));
    return sums;
}

ZANT_INLINE Words add_pair_products(Words sums, Words a, Words b) {
    return add_in_order(sums, pair_products(Halves(a), Halves(b)));
}

using Sums = Words;
ZANT_INLINE Sums sums_from(Words start) { return start; }
ZANT_INLINE Words total(Sums sums) { return sums; }
inline constexpr std::uint32_t input_offset = 0;
inline constexpr Index dot_vectors = registers / 8;

#if defined(ZANT_SIMD_VNNI)
inline constexpr Index dot_accumulators = registers * 3 / 4;
using DotOperand = Words;
ZANT_INLINE DotOperand dot_inputs(Words x) { return x; }
ZANT_INLINE DotOperand dot_weights(Words x) { return x; }

// This is asm because, around the intrinsic, GCC 12 copies every sum to another register and back.
ZANT_INLINE Sums add_products(Sums sums, DotOperand left, DotOperand right) {
#if defined(ZANT_SIMD_AVX512)
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(left), "v"(right));
#else
    asm("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sums) : "x"(left), "x"(right));
#endif
    return sums;
}
#else
// Without VNNI, bytes are multiplied as 16-bit integers. pmaddubsw would take half the instructions, but it saturates,
// and with weights of the full range most steps of a tile would need a correction. The bytes are widened in registers:
// a widened copy of the input saves 15% of the bare loop, before the cost of making it.
inline constexpr Index dot_accumulators = registers / 2;
struct DotOperand {
    Halves even;
    Halves odd;
};
ZANT_INLINE DotOperand dot_inputs(Words x) {
    using Unsigned [[gnu::vector_size(lanes * 4)]] = std::uint16_t;
    // GCC would otherwise mask a word before it broadcasts it, and take it through an integer register.
    hide(x);
    return {Halves(x & 0x00FF00FFU), Halves(Unsigned(x) >> 8)};
}
ZANT_INLINE DotOperand dot_weights(Words x) { return {Halves(x << 8U) >> 8, Halves(x) >> 8}; }

ZANT_INLINE Sums add_products(Sums sums, const DotOperand& left, const DotOperand& right) {
    return add_in_order(sums, pair_products(left.even, right.even) + pair_products(left.odd, right.odd));
}

#if defined(ZANT_SIMD_AVX512) || defined(ZANT_SIMD_AVX2)
#define ZANT_SIMD_HAS_SMALL_PRODUCTS 1
ZANT_INLINE Words byte_pair_products(Words left, Words right) {
    return Words(ZANT_X86(maddubs_epi16)(IntRegister(left), IntRegister(right)));
}
ZANT_INLINE Sums add_small_products(Sums sums, Words left, Words right) {
    return add_in_order(sums, pair_products(Halves(byte_pair_products(left, right)), Halves{} + 1));
}
#endif
#endif

#undef ZANT_X86

}  // namespace zant::inline ZANT_TARGET::detail::native
