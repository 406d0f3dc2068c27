// Products of bfloat16 with sums in float, by the best instructions that the unit is compiled for.
//
// A backend has `round_to_bf16(from, to, count)`, which writes exactly `count` values, and `multiply_bf16(block)`.
#pragma once

#include "amx.hpp"
#include "bf16_unit.hpp"

#if !defined(ZANT_SIMD_BF16)
#include "backend_bf16_portable.hpp"
#elif defined(ZANT_SIMD_NEON)
#include "backend_bf16_neon.hpp"
#else
#include "backend_bf16_x86.hpp"
#endif

namespace zant::inline ZANT_TARGET::detail {

using native::round_to_bf16;

#if defined(ZANT_SIMD_AMX)

/// If the system refuses the tiles, AVX-512 does their work.
class Bf16Multiplier {
public:
    void operator()(const Bf16Block& block) const {
        if (held_) {
            AmxInstructions tiles;
            multiply_by_amx(block, tiles);
        } else {
            native::multiply_bf16(block);
        }
    }

private:
    HeldTiles held_;
};

#else

struct Bf16Multiplier {
    void operator()(const Bf16Block& block) const { native::multiply_bf16(block); }
};

#endif

/// Whether this process gains by the unit's instructions for bfloat16. It may ask the system for AMX.
inline bool bf16_is_faster() {
#if defined(ZANT_SIMD_AMX)
    return may_use_amx();
#elif defined(ZANT_SIMD_BF16) && defined(ZANT_SIMD_AVX512)
    // Intel's cores take longer for VDPBF16PS than for the two multiply-adds that it replaces.
    __builtin_cpu_init();
    return !static_cast<bool>(__builtin_cpu_is("intel"));
#else
    return native_bf16 != Bf16Unit::none;
#endif
}

}  // namespace zant::inline ZANT_TARGET::detail
