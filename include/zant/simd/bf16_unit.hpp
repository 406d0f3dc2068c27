// The kinds of instructions that multiply bfloat16. bf16.hpp has the code for them.
#pragma once

#include <cstdint>

#include "target.hpp"

namespace zant::inline ZANT_TARGET::detail {

enum class Bf16Unit : std::uint8_t {
    none,
    /// AVX-512's VDPBF16PS.
    pairs,
    /// Arm's BFMMLA.
    small_matrices,
    /// AMX.
    tiles,
};

#if !defined(ZANT_SIMD_BF16)
inline constexpr Bf16Unit native_bf16 = Bf16Unit::none;
#elif defined(ZANT_SIMD_AMX)
inline constexpr Bf16Unit native_bf16 = Bf16Unit::tiles;
#elif defined(ZANT_SIMD_NEON)
inline constexpr Bf16Unit native_bf16 = Bf16Unit::small_matrices;
#else
inline constexpr Bf16Unit native_bf16 = Bf16Unit::pairs;
#endif

}  // namespace zant::inline ZANT_TARGET::detail
