// AArch64: xsimd's batches, and intrinsics where xsimd lacks an operation or some version of it only estimates.
#pragma once

#include <arm_neon.h>

#include <xsimd/xsimd.hpp>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Arch = xsimd::neon64;
inline constexpr Index registers = 32;

}  // namespace zant::inline ZANT_TARGET::detail::native

#include "backend_xsimd.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

ZANT_INLINE Floats opaque(Floats x) {
    float32x4_t value = x;
    asm("" : "+w"(value));
    return value;
}

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return xsimd::fma(a, b, c); }
ZANT_INLINE Floats divide(Floats a, Floats b) { return vdivq_f32(a, b); }
ZANT_INLINE Floats square_root(Floats x) { return vsqrtq_f32(x); }
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return vmaxq_f32(x, bound); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return vminq_f32(x, bound); }

ZANT_INLINE Floats load_first(const float* from, Index count) {
    float32x4_t x = vld1q_lane_f32(from, vdupq_n_f32(0), 0);
    if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
}

ZANT_INLINE void store_first(float* to, Floats x, Index count) {
    vst1q_lane_f32(to, x, 0);
    if (count > 1) vst1q_lane_f32(to + 1, x, 1);
    if (count > 2) vst1q_lane_f32(to + 2, x, 2);
}

}  // namespace zant::inline ZANT_TARGET::detail::native
