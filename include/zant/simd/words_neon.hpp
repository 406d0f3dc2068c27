// The integer primitives of words.hpp on AArch64, with and without its dot product instructions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "batch.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Words = uint32x4_t;
using Bytes = uint8x16_t;

ZANT_INLINE Words widen(const std::uint8_t* from) {
    const auto four = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(from));
    return vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(four)))));
}

ZANT_INLINE void narrow(std::uint8_t* to, Words x) {
    const uint16x4_t halves = vmovn_u32(x);
    const std::uint32_t four = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(halves, halves))), 0);
    __builtin_memcpy(to, &four, sizeof four);
}

#define ZANT_SIMD_HAS_PACK 1
ZANT_INLINE Bytes pack_rounded(const Floats (&x)[4], Words zero) {
    const auto halves = [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
        return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a)), vcvtnq_s32_f32(b)),
                          vreinterpretq_s16_u32(zero));
    };
    return vqmovun_high_s16(vqmovun_s16(halves(x[0], x[1])), halves(x[2], x[3]));
}

#define ZANT_SIMD_HAS_LOOKUP 1
ZANT_INLINE Bytes look_up(const std::uint8_t* table, Bytes x) {
    Bytes found = vqtbl4q_u8(vld1q_u8_x4(table), x);
    ZANT_UNROLL
    for (Index first = 64; first < 256; first += 64) {
        x = vsubq_u8(x, vdupq_n_u8(64));
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), x);
    }
    return found;
}

// These instructions need both factors signed, so the inputs are lowered by 128.
inline constexpr std::uint32_t input_offset = 128;
inline constexpr Index dot_vectors = 4;
using DotOperand = int8x16_t;
ZANT_INLINE DotOperand dot_inputs(Words x) { return vreinterpretq_s8_u32(x ^ 0x80808080U); }
ZANT_INLINE DotOperand dot_weights(Words x) { return vreinterpretq_s8_u32(x); }

#if defined(__ARM_FEATURE_DOTPROD)
inline constexpr Index dot_accumulators = 24;
using Sums = int32x4_t;
ZANT_INLINE Sums sums_from(Words start) { return vreinterpretq_s32_u32(start); }
ZANT_INLINE Words total(Sums sums) { return vreinterpretq_u32_s32(sums); }
ZANT_INLINE Sums add_products(Sums sums, DotOperand left, DotOperand right) { return vdotq_s32(sums, left, right); }
#else
inline constexpr Index dot_accumulators = 12;
/// Two partial sums for each lane: the pairwise add joins only two of a word's four products.
struct Sums {
    int32x4_t low;
    int32x4_t high;
};
ZANT_INLINE Sums sums_from(Words start) {
    return {vreinterpretq_s32_u32(vzip1q_u32(start, Words{})), vreinterpretq_s32_u32(vzip2q_u32(start, Words{}))};
}
ZANT_INLINE Words total(const Sums& sums) { return vreinterpretq_u32_s32(vpaddq_s32(sums.low, sums.high)); }
ZANT_INLINE Sums add_products(const Sums& sums, DotOperand left, DotOperand right) {
    return {vpadalq_s16(sums.low, vmull_s8(vget_low_s8(left), vget_low_s8(right))),
            vpadalq_s16(sums.high, vmull_high_s8(left, right))};
}
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
