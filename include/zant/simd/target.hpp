// Names the instruction set that this translation unit is built for. Macros only, so every folder may include it.
//
// All code sits in the inline namespace ZANT_TARGET. Units built with different flags therefore share no symbol, and
// the linker cannot hand an AVX-512 copy of a helper to a caller that runs on SSE.
#pragma once

#if defined(ZANT_SIMD_BACKEND)
#define ZANT_TARGET custom
#elif defined(ZANT_NO_SIMD)
#define ZANT_TARGET scalar
#define ZANT_SIMD_SCALAR 1
#elif defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#if defined(__AVX512VNNI__) && defined(__AVX512VBMI__)
#if defined(__AVX512BF16__) && defined(__AMX_TILE__) && defined(__AMX_BF16__) && defined(__linux__)
#define ZANT_TARGET avx512_amx
#define ZANT_SIMD_BF16 1
#define ZANT_SIMD_AMX 1
#elif defined(__AVX512BF16__)
#define ZANT_TARGET avx512_bf16
#define ZANT_SIMD_BF16 1
#else
#define ZANT_TARGET avx512_vbmi
#endif
#define ZANT_SIMD_VNNI 1
#define ZANT_SIMD_VBMI 1
#elif defined(__AVX512VNNI__)
#define ZANT_TARGET avx512_vnni
#define ZANT_SIMD_VNNI 1
#else
#define ZANT_TARGET avx512
#endif
#define ZANT_SIMD_AVX512 1
#elif defined(__AVX2__) && defined(__FMA__)
#if defined(__AVXVNNI__)
#define ZANT_TARGET avx2_vnni
#define ZANT_SIMD_VNNI 1
#else
#define ZANT_TARGET avx2
#endif
#define ZANT_SIMD_AVX2 1
#elif defined(__AVX2__)
#define ZANT_TARGET sse_avx2
#define ZANT_SIMD_SSE 1
#elif defined(__AVX__)
#define ZANT_TARGET sse_avx
#define ZANT_SIMD_SSE 1
#elif defined(__SSE4_1__)
#define ZANT_TARGET sse4
#define ZANT_SIMD_SSE 1
#elif defined(__SSE2__)
#define ZANT_TARGET sse2
#define ZANT_SIMD_SSE 1
#elif defined(__aarch64__) && defined(__ARM_NEON)
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define ZANT_TARGET neon_bf16
#define ZANT_SIMD_BF16 1
#elif defined(__ARM_FEATURE_DOTPROD)
#define ZANT_TARGET neon_dot
#else
#define ZANT_TARGET neon
#endif
#define ZANT_SIMD_NEON 1
#elif defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32)
// These two have vectors only for the integer kernels of microcontrollers.
#if defined(__ARM_FEATURE_MVE)
#define ZANT_TARGET arm_helium
#define ZANT_SIMD_HELIUM 1
#else
#define ZANT_TARGET arm_dsp
#endif
#define ZANT_SIMD_DSP 1
#define ZANT_SIMD_SCALAR 1
#else
#define ZANT_TARGET scalar
#define ZANT_SIMD_SCALAR 1
#endif

// Code that chooses its kernels at run time has a namespace of its own, so it can be linked beside code that does not.
#if defined(ZANT_DISPATCH)
#undef ZANT_TARGET
#define ZANT_TARGET dispatching
#endif
