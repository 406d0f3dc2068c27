// Lets xsimd compile with any choice of -mavx512... flags. Include it before <xsimd/xsimd.hpp>.
//
// From version 10, xsimd orders the extensions as CD, DQ, BW, IFMA, VBMI, and stops with an error if one is enabled
// without the one before it. The compiler has no such rule. zant uses nothing from an extension that its flags lack, so
// xsimd can be told that the gaps are filled.
#pragma once

#if defined(__AVX512F__)
#include <xsimd/config/xsimd_config.hpp>

#if defined(__AVX512VBMI__)
#undef XSIMD_WITH_AVX512IFMA
#define XSIMD_WITH_AVX512IFMA 1
#endif
#if defined(__AVX512BW__) || defined(__AVX512DQ__)
#undef XSIMD_WITH_AVX512CD
#undef XSIMD_WITH_AVX512DQ
#define XSIMD_WITH_AVX512CD 1
#define XSIMD_WITH_AVX512DQ 1
#endif
#endif
