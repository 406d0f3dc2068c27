// The integer primitives of SSE, AVX2 and AVX-512, with and without VNNI. xsimd has none of them.
#pragma once

#include <cstdint>

#include "batch.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Words [[gnu::vector_size(lanes * 4)]] = std::uint32_t;
using Halves [[gnu::vector_size(lanes * 4)]] = std::int16_t;
using Bytes [[gnu::vector_size(lanes * 4)]] = std::uint8_t;

#if defined(ZANT_SIMD_AVX512)
ZANT_INLINE Words widen_first(const std::uint8_t* from, Index count) {
    return Words(_mm512_maskz_cvtepu8_epi32(all_lanes, _mm_maskz_loadu_epi8(first_lanes(count), from)));
}
ZANT_INLINE Words widen(const std::uint8_t* from) {
    return Words(_mm512_maskz_cvtepu8_epi32(all_lanes, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}
ZANT_INLINE __m128i low_bytes(Words x) { return _mm512_maskz_cvtepi32_epi8(all_lanes, __m512i(x)); }
ZANT_INLINE void narrow(std::uint8_t* to, Words x) { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), low_bytes(x)); }
ZANT_INLINE void narrow_first(std::uint8_t* to, Words x, Index count) {
    _mm_mask_storeu_epi8(to, first_lanes(count), low_bytes(x));
}

#define ZANT_SIMD_HAS_BYTE_MASKS 1
ZANT_INLINE __mmask64 first_bytes(Index count) { return ~std::uint64_t{0} >> (64 - count); }
ZANT_INLINE Bytes load_first_bytes(const std::uint8_t* from, Index count) {
    return Bytes(_mm512_maskz_loadu_epi8(first_bytes(count), from));
}
ZANT_INLINE void store_first_bytes(std::uint8_t* to, Bytes x, Index count) {
    _mm512_mask_storeu_epi8(to, first_bytes(count), __m512i(x));
}

/// The first `count` bytes of one or two quarters of `x`, from quarter `first` on.
template <Index Quarters>
ZANT_INLINE void store_part_of(std::uint8_t* to, Bytes x, Index first, Index count) {
    using Longs [[gnu::vector_size(64)]] = long long;
    const auto all = Longs(x);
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

ZANT_INLINE Words pair_products(Halves a, Halves b) { return Words(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
ZANT_INLINE Bytes pick_of_sixteen(const std::uint8_t* table, Bytes x) {
    const __m512i all =
        _mm512_maskz_broadcast_i32x4(all_lanes, _mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
    return Bytes(_mm512_shuffle_epi8(all, _mm512_adds_epu8(__m512i(x), _mm512_set1_epi8(0x70))));
}
#elif defined(ZANT_SIMD_AVX2)
ZANT_INLINE Words widen(const std::uint8_t* from) { return Words(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    const __m256i halves = _mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}

ZANT_INLINE Words pair_products(Halves a, Halves b) { return Words(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
ZANT_INLINE Bytes pick_of_sixteen(const std::uint8_t* table, Bytes x) {
    const __m256i all = _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
    return Bytes(_mm256_shuffle_epi8(all, _mm256_adds_epu8(__m256i(x), _mm256_set1_epi8(0x70))));
}
#else
ZANT_INLINE Words widen(const std::uint8_t* from) {
    int four = 0;
    __builtin_memcpy(&four, from, sizeof four);
    return Words(_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(four), __m128i{}), __m128i{}));
}
ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    const __m128i halves = _mm_packs_epi32(__m128i(x & 0xFFU), __m128i{});
    const int four = _mm_cvtsi128_si32(_mm_packus_epi16(halves, halves));
    __builtin_memcpy(to, &four, sizeof four);
}

ZANT_INLINE Words pair_products(Halves a, Halves b) { return Words(_mm_madd_epi16(__m128i(a), __m128i(b))); }
#endif

#define ZANT_SIMD_HAS_PACK 1
ZANT_INLINE Bytes pack_rounded(const Floats (&x)[4], Words zero) {
#if defined(ZANT_SIMD_AVX512)
    const auto halves = [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
        return _mm512_adds_epi16(
            _mm512_packs_epi32(_mm512_maskz_cvtps_epi32(all_lanes, a), _mm512_maskz_cvtps_epi32(all_lanes, b)),
            __m512i(zero));
    };
    return Bytes(_mm512_maskz_permutexvar_epi32(all_lanes,
                                                _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                                _mm512_packus_epi16(halves(x[0], x[1]), halves(x[2], x[3]))));
#elif defined(ZANT_SIMD_AVX2)
    const auto halves = [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
        return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)), __m256i(zero));
    };
    return Bytes(_mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves(x[0], x[1]), halves(x[2], x[3])),
                                             _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
    const auto halves = [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
        return _mm_adds_epi16(_mm_packs_epi32(_mm_cvtps_epi32(a), _mm_cvtps_epi32(b)), __m128i(zero));
    };
    return Bytes(_mm_packus_epi16(halves(x[0], x[1]), halves(x[2], x[3])));
#endif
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
ZANT_INLINE Bytes look_up(const std::uint8_t* table, Bytes x) {
    // Each sixteenth of the table gives 0 for an index outside it.
    Bytes found{};
    ZANT_UNROLL
    for (Index first = 0; first < 256; first += 16, x -= 16) found |= pick_of_sixteen(table + first, x);
    return found;
}
#endif

using Sums = Words;
ZANT_INLINE Sums sums_from(Words start) { return start; }
ZANT_INLINE Words total(Sums sums) { return sums; }
inline constexpr std::uint32_t left_offset = 0;
inline constexpr Index quad_vectors = registers / 8;

#if defined(ZANT_SIMD_VNNI)
inline constexpr Index quad_sums = registers * 3 / 4;
using Quads = Words;
ZANT_INLINE Quads left_quads(Words x) { return x; }
ZANT_INLINE Quads right_quads(Words x) { return x; }

// Around the intrinsic, GCC 12 copies every sum to another register and back.
ZANT_INLINE Sums add_products(Sums sums, Quads left, Quads right) {
#if defined(ZANT_SIMD_AVX512)
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sums) : "v"(left), "v"(right));
#else
    asm("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sums) : "x"(left), "x"(right));
#endif
    return sums;
}
#else
// By way of 16 bits: pmaddubsw would take half the instructions, but it saturates.
inline constexpr Index quad_sums = registers / 2;
struct Quads {
    Halves even;
    Halves odd;
};
ZANT_INLINE Quads left_quads(Words x) {
    using Unsigned [[gnu::vector_size(lanes * 4)]] = std::uint16_t;
    // Or GCC would mask a broadcast word before the broadcast, and take it through an integer register.
    asm("" : "+v"(x));
    return {Halves(x & 0x00FF00FFU), Halves(Unsigned(x) >> 8)};
}
ZANT_INLINE Quads right_quads(Words x) { return {Halves(x << 8U) >> 8, Halves(x) >> 8}; }
ZANT_INLINE Sums add_products(Sums sums, const Quads& left, const Quads& right) {
    sums += pair_products(left.even, right.even) + pair_products(left.odd, right.odd);
    // Keeps the compiler from gathering a tile's products first, which spills them.
    asm("" : "+v"(sums));
    return sums;
}

#if defined(ZANT_SIMD_AVX512) || defined(ZANT_SIMD_AVX2)
#define ZANT_SIMD_HAS_SMALL_PRODUCTS 1
ZANT_INLINE Sums add_small_products(Sums sums, Words left, Words right) {
#if defined(ZANT_SIMD_AVX512)
    const auto pairs = Halves(_mm512_maddubs_epi16(__m512i(left), __m512i(right)));
#else
    const auto pairs = Halves(_mm256_maddubs_epi16(__m256i(left), __m256i(right)));
#endif
    sums += pair_products(pairs, Halves{} + 1);
    asm("" : "+v"(sums));
    return sums;
}
#endif
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
