// Floats on SSE, AVX2 and AVX-512. They are xsimd's batches. An intrinsic or an asm statement stands only where some
// version of xsimd from 8.1 to 14 lacks the operation or gives worse code, and says which.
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

/// Makes the optimizer forget all about `x`, except that it is in a vector register. It emits no instruction.
template <class Vector>
ZANT_INLINE void hide(Vector& x) {
    asm("" : "+v"(x));
}

ZANT_INLINE Floats opaque(Register x) {
    hide(x);
    return x;
}

// Under -ffast-math, compilers turn xsimd's division and square root, and the intrinsics too, into estimates that are
// NaN at 0 and at infinity.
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

// What follows differs by vector width. These operations need intrinsics at every width:
//
//   at_least, at_most        max and min return their second operand if either is NaN, and the order in which xsimd
//                            passes the operands depends on its version
//   load_first, store_first  xsimd has no masks that are chosen at run time before 14.3

/// `reciprocal_root_estimate` gives 1 / sqrt(x) to 11 bits or more. Denormals count as 0.
#define ZANT_SIMD_HAS_ROOT_ESTIMATE 1

#if defined(ZANT_SIMD_AVX512)

// The masked forms, with every lane on, spare GCC 12 a false warning about the plain ones.
inline constexpr __mmask16 all_lanes = 0xFFFF;
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm512_maskz_max_ps(all_lanes, bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm512_maskz_min_ps(all_lanes, bound, x); }

// For AVX-512, xsimd 8.1 multiplies and adds in two instructions, and has no rsqrt.
ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
ZANT_INLINE Floats reciprocal_root_estimate(Floats x) { return _mm512_maskz_rsqrt14_ps(all_lanes, x); }

ZANT_INLINE __mmask16 first_lanes(Index count) { return static_cast<__mmask16>((1U << count) - 1); }
ZANT_INLINE Floats load_first(const float* from, Index count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
ZANT_INLINE void store_first(float* to, Floats x, Index count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

#else

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return xsimd::fma(a, b, c); }
ZANT_INLINE Floats reciprocal_root_estimate(Floats x) { return xsimd::rsqrt(x); }

ZANT_INLINE __m128 load_up_to_three(const float* from, Index count) {
    if (count == 1) return _mm_load_ss(from);
    const auto pair = __m128(_mm_loadu_si64(from));
    return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(from + 2));
}

ZANT_INLINE void store_up_to_three(float* to, __m128 x, Index count) {
    if ((count & 2) != 0) {
        _mm_storeu_si64(to, __m128i(x));
        x = _mm_movehl_ps(x, x);
    }
    if ((count & 1) != 0) _mm_store_ss(to + (count & 2), x);
}

#if defined(ZANT_SIMD_AVX2)

ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm256_max_ps(bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm256_min_ps(bound, x); }

#define ZANT_SIMD_HAS_ROUND 1
ZANT_INLINE Floats round(Floats x) { return xsimd::nearbyint(x); }

ZANT_INLINE Floats load_first(const float* from, Index count) {
    using Positions [[gnu::vector_size(32)]] = std::int32_t;
    return _mm256_maskload_ps(from, __m256i(Positions{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(count)));
}

// Stored in pieces, because a masked store takes some forty micro-operations on AMD's cores.
ZANT_INLINE void store_first(float* to, Floats x, Index count) {
    const Register all = x;
    __m128 half = __builtin_shufflevector(all, all, 0, 1, 2, 3);
    if ((count & 4) != 0) {
        __builtin_memcpy(to, &half, sizeof half);
        half = _mm256_extractf128_ps(all, 1);  // As a plain shuffle, it takes GCC 12 two instructions.
    }
    store_up_to_three(to + (count & 4), half, count);
}

// AVX2 shuffles quickly only within each half of a register. Left to itself, GCC 12 takes more than these two steps.
ZANT_INLINE Register evens_of_halves(Register a, Register b) { return _mm256_shuffle_ps(a, b, 0x88); }
ZANT_INLINE Register odds_of_halves(Register a, Register b) { return _mm256_shuffle_ps(a, b, 0xDD); }
ZANT_INLINE Floats join_halves(Register x) { return Register(_mm256_permute4x64_pd(__m256d(x), 0xD8)); }
ZANT_INLINE Floats evens(Floats a, Floats b) { return join_halves(evens_of_halves(a, b)); }
ZANT_INLINE Floats odds(Floats a, Floats b) { return join_halves(odds_of_halves(a, b)); }

// xsimd 8.1 has no transposition. The loads pair row i with row i + 4, so that no shuffle crosses the halves.
#define ZANT_SIMD_HAS_TRANSPOSE 1
ZANT_INLINE void load_transposed(const float* from, Index stride, Floats (&columns)[lanes]) {
    ZANT_UNROLL
    for (Index first = 0; first < lanes; first += 4) {
        Register rows[4];
        ZANT_UNROLL
        for (Index i = 0; i < 4; ++i)
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * stride + first, from + i * stride + first);
        const Register even[]{evens_of_halves(rows[0], rows[1]), evens_of_halves(rows[2], rows[3])};
        const Register odd[]{odds_of_halves(rows[0], rows[1]), odds_of_halves(rows[2], rows[3])};
        columns[first] = evens_of_halves(even[0], even[1]);
        columns[first + 1] = evens_of_halves(odd[0], odd[1]);
        columns[first + 2] = odds_of_halves(even[0], even[1]);
        columns[first + 3] = odds_of_halves(odd[0], odd[1]);
    }
}

#else

ZANT_INLINE Floats at_least(Floats x, Floats bound) { return _mm_max_ps(bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return _mm_min_ps(bound, x); }
ZANT_INLINE Floats load_first(const float* from, Index count) { return load_up_to_three(from, count); }
ZANT_INLINE void store_first(float* to, Floats x, Index count) { store_up_to_three(to, x, count); }

#endif
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
