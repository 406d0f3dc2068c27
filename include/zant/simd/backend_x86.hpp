// SSE, AVX2 and AVX-512: xsimd's batches, and intrinsics where xsimd lacks a primitive or its versions disagree.
#pragma once

#include "xsimd_avx512.hpp"

// GCC 12 takes the "undefined" operand of its own AVX-512 intrinsics for a mistake.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#if defined(__AVX__)
#include <immintrin.h>
#else
#include <emmintrin.h>
#endif

#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include "../core/config.hpp"
#include "backend_x86_nothrow.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

// Named outright: xsimd's default can be an architecture that has no FMA kernels.
#if defined(ZANT_SIMD_AVX512)
using Arch = xsimd::avx512bw;
inline constexpr Index registers = 32;
#elif defined(ZANT_SIMD_AVX2)
using Arch = xsimd::fma3<xsimd::avx2>;
inline constexpr Index registers = 16;
#elif defined(__SSE4_1__)
using Arch = xsimd::sse4_1;
inline constexpr Index registers = 16;
#else
using Arch = xsimd::sse2;
inline constexpr Index registers = 16;
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native

#include "backend_xsimd.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Register = Floats::register_type;

ZANT_INLINE Floats opaque(Floats x) {
    Register value = x;
    asm("" : "+v"(value));
    return value;
}

// Under -ffast-math compilers turn the intrinsics for these two into estimates, which are NaN at 0 and infinity.
ZANT_INLINE Floats divide(Floats a, Floats b) {
    Register result = a;
    const Register divisor = b;
#if defined(__AVX__)
    asm("vdivps {%2, %1, %0|%0, %1, %2}" : "=v"(result) : "v"(result), "v"(divisor));
#else
    asm("divps {%1, %0|%0, %1}" : "+x"(result) : "x"(divisor));
#endif
    return result;
}

ZANT_INLINE Floats square_root(Floats x) {
    Register result = x;
#if defined(__AVX__)
    asm("vsqrtps %0, %0" : "+v"(result));
#else
    asm("sqrtps %0, %0" : "+x"(result));
#endif
    return result;
}

/// 1 / sqrt(x) to 11 bits or more. Denormals count as 0.
#define ZANT_SIMD_HAS_ROOT_ESTIMATE 1
ZANT_INLINE Floats reciprocal_root_estimate(Floats x) {
#if defined(ZANT_SIMD_AVX512)
    return _mm512_maskz_rsqrt14_ps(0xFFFF, x);
#elif defined(ZANT_SIMD_AVX2)
    return _mm256_rsqrt_ps(x);
#else
    return _mm_rsqrt_ps(x);
#endif
}

// The max and min instructions return their second operand if either is NaN.
#if defined(ZANT_SIMD_AVX512)

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

// The masked forms, with every lane on, spare GCC 12 a false warning about the plain ones.
inline constexpr __mmask16 all_lanes = 0xFFFF;
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm512_maskz_max_ps(all_lanes, bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm512_maskz_min_ps(all_lanes, bound, x); }

ZANT_INLINE __mmask16 first_lanes(Index count) { return static_cast<__mmask16>((1U << count) - 1); }
ZANT_INLINE Floats load_first(const float* from, Index count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
ZANT_INLINE void store_first(float* to, Floats x, Index count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

ZANT_INLINE Floats evens(Floats a, Floats b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
}
ZANT_INLINE Floats odds(Floats a, Floats b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
}

#else

ZANT_INLINE __m128 load_up_to_three(const float* from, Index count) {
    if (count == 1) return _mm_load_ss(from);
    const __m128 pair = _mm_castsi128_ps(_mm_loadu_si64(from));
    return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(from + 2));
}

ZANT_INLINE void store_up_to_three(float* to, __m128 x, Index count) {
    if ((count & 2) != 0) {
        _mm_storeu_si64(to, _mm_castps_si128(x));
        x = _mm_movehl_ps(x, x);
    }
    if ((count & 1) != 0) _mm_store_ss(to + (count & 2), x);
}

#if defined(ZANT_SIMD_AVX2)

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm256_max_ps(bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm256_min_ps(bound, x); }

ZANT_INLINE Floats load_first(const float* from, Index count) {
    const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), lane));
}

// In pieces: a masked store takes some forty micro-operations on AMD's cores.
ZANT_INLINE void store_first(float* to, Floats x, Index count) {
    __m128 half = _mm256_castps256_ps128(x);
    if ((count & 4) != 0) {
        _mm_storeu_ps(to, half);
        half = _mm256_extractf128_ps(x, 1);
    }
    store_up_to_three(to + (count & 4), half, count);
}

ZANT_INLINE Floats join_halves(__m256 x) { return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(x), 0xD8)); }
ZANT_INLINE Floats evens(Floats a, Floats b) { return join_halves(_mm256_shuffle_ps(a, b, 0x88)); }
ZANT_INLINE Floats odds(Floats a, Floats b) { return join_halves(_mm256_shuffle_ps(a, b, 0xDD)); }

// Shuffles across the halves are slow, so the loads do that part.
#define ZANT_SIMD_HAS_TRANSPOSE 1
ZANT_INLINE void load_transposed(const float* from, Index stride, Floats (&columns)[lanes]) {
    ZANT_UNROLL
    for (Index first = 0; first < lanes; first += 4) {
        __m256 rows[4];
        ZANT_UNROLL
        for (Index i = 0; i < 4; ++i) {
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * stride + first, from + i * stride + first);
        }
        const __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
        const __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        const __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
        const __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        columns[first] = _mm256_shuffle_ps(low01, low23, 0x44);
        columns[first + 1] = _mm256_shuffle_ps(low01, low23, 0xEE);
        columns[first + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        columns[first + 3] = _mm256_shuffle_ps(high01, high23, 0xEE);
    }
}

#else

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm_max_ps(bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm_min_ps(bound, x); }
ZANT_INLINE Floats load_first(const float* from, Index count) { return load_up_to_three(from, count); }
ZANT_INLINE void store_first(float* to, Floats x, Index count) { store_up_to_three(to, x, count); }
ZANT_INLINE Floats evens(Floats a, Floats b) { return _mm_shuffle_ps(a, b, 0x88); }
ZANT_INLINE Floats odds(Floats a, Floats b) { return _mm_shuffle_ps(a, b, 0xDD); }

#endif
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
