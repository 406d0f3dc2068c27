// Tells GCC that the builtins behind xsimd's operations do not throw.
//
// GCC assumes that they may, so it guards each one inside a noexcept function of xsimd. The guard emits no code, but it
// makes the object file refer to __gxx_personality_v0, and a C program would have to link the C++ library.
#pragma once

#include "target.hpp"

// Later versions may rename a builtin, which would make this an error.
#if !defined(__clang__) && __GNUC__ <= 14 && defined(__cpp_exceptions)

#define ZANT_NOTHROW(name) extern "C" decltype(__builtin_ia32_##name) __builtin_ia32_##name __attribute__((nothrow));

#if defined(ZANT_SIMD_AVX512)
ZANT_NOTHROW(blendmps_512_mask)
ZANT_NOTHROW(cmpps512_mask)
ZANT_NOTHROW(cvtdq2ps512_mask)
ZANT_NOTHROW(cvtps2dq512_mask)
ZANT_NOTHROW(pslldi512_mask)
ZANT_NOTHROW(psradi512_mask)
ZANT_NOTHROW(vfmaddps512_mask)
#elif defined(ZANT_SIMD_AVX2)
ZANT_NOTHROW(andps256)
ZANT_NOTHROW(cmpps256)
ZANT_NOTHROW(cvtdq2ps256)
ZANT_NOTHROW(cvtps2dq256)
ZANT_NOTHROW(orps256)
ZANT_NOTHROW(pslldi256)
ZANT_NOTHROW(psradi256)
ZANT_NOTHROW(rsqrtps256)
ZANT_NOTHROW(si256_si)
ZANT_NOTHROW(si_si256)
ZANT_NOTHROW(vextractf128_si256)
ZANT_NOTHROW(vfmaddps256)
ZANT_NOTHROW(vinsertf128_si256)
ZANT_NOTHROW(xorps256)
#else
ZANT_NOTHROW(andnps)
ZANT_NOTHROW(andps)
ZANT_NOTHROW(cmpeqps)
ZANT_NOTHROW(cmpleps)
ZANT_NOTHROW(cmpltps)
ZANT_NOTHROW(cvtdq2ps)
ZANT_NOTHROW(cvtps2dq)
ZANT_NOTHROW(orps)
ZANT_NOTHROW(pslldi128)
ZANT_NOTHROW(psradi128)
ZANT_NOTHROW(rsqrtps)
ZANT_NOTHROW(xorps)
#endif

#undef ZANT_NOTHROW

#endif
