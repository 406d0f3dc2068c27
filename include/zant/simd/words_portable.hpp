// The integer primitives of words.hpp in plain C++, and on the dual 16-bit multiply-add of Cortex-M4, M7 and M33.
#pragma once

#include <cstdint>

#include "batch.hpp"

#if defined(__ARM_FEATURE_SIMD32)
#include <arm_acle.h>
#endif

namespace zant::inline ZANT_TARGET::detail::native {

#if defined(ZANT_SIMD_SCALAR)
using Words = std::uint32_t;
using Bytes = std::uint8_t;

ZANT_INLINE Words widen(const std::uint8_t* from) { return *from; }
ZANT_INLINE void narrow(std::uint8_t* to, Words x) { *to = static_cast<std::uint8_t>(x); }
#else
using Words [[gnu::vector_size(lanes * 4)]] = std::uint32_t;
using Bytes [[gnu::vector_size(lanes * 4)]] = std::uint8_t;
using LowBytes [[gnu::vector_size(lanes)]] = std::uint8_t;

ZANT_INLINE Words widen(const std::uint8_t* from) {
    LowBytes bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, Words);
}
ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    const LowBytes bytes = __builtin_convertvector(x, LowBytes);
    __builtin_memcpy(to, &bytes, sizeof bytes);
}
#endif

using Sums = Words;
ZANT_INLINE Sums sums_from(Words start) { return start; }
ZANT_INLINE Words total(Sums sums) { return sums; }
inline constexpr std::uint32_t input_offset = 0;
inline constexpr Index dot_vectors = lanes == 1 ? 2 : 4;
inline constexpr Index dot_accumulators = lanes == 1 ? 4 : 24;

#if defined(__ARM_FEATURE_SIMD32) && defined(ZANT_SIMD_SCALAR)
struct DotOperand {
    int16x2_t even;
    int16x2_t odd;
};

// The intrinsics have no form that rotates first.
ZANT_INLINE DotOperand dot_inputs(Words x) {
    DotOperand halves{static_cast<int16x2_t>(__uxtb16(x)), 0};
    asm("uxtb16 %0, %1, ror #8" : "=r"(halves.odd) : "r"(x));
    return halves;
}
ZANT_INLINE DotOperand dot_weights(Words x) {
    DotOperand halves{__sxtb16(static_cast<int8x4_t>(x)), 0};
    asm("sxtb16 %0, %1, ror #8" : "=r"(halves.odd) : "r"(x));
    return halves;
}
ZANT_INLINE Sums add_products(Sums sums, DotOperand left, DotOperand right) {
    return static_cast<Sums>(
        __smlad(left.odd, right.odd, __smlad(left.even, right.even, static_cast<std::int32_t>(sums))));
}
#else
using DotOperand = Words;
ZANT_INLINE DotOperand dot_inputs(Words x) { return x; }
ZANT_INLINE DotOperand dot_weights(Words x) { return x ^ 0x80808080U; }
ZANT_INLINE Sums add_products(Sums sums, DotOperand left, DotOperand right) {
    ZANT_UNROLL
    for (unsigned shift = 0; shift < 32; shift += 8)
        sums += (left >> shift & 0xFFU) * ((right >> shift & 0xFFU) - 128U);
    return sums;
}
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
