// The primitives that xsimd 8.1 through 14 spell alike, on the `Arch` that the including backend has chosen.
#pragma once

#include <cstdint>
#include <utility>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Floats = xsimd::batch<float, Arch>;
using Ints = xsimd::batch<std::int32_t, Arch>;
using Mask = xsimd::batch_bool<float, Arch>;
using Register = Floats::register_type;

inline constexpr Index lanes = Floats::size;

ZANT_INLINE Floats load(const float* from) { return Floats::load_unaligned(from); }
ZANT_INLINE void store(float* to, Floats x) { x.store_unaligned(to); }
ZANT_INLINE Floats choose(Mask mask, Floats yes, Floats no) { return xsimd::select(mask, yes, no); }
ZANT_INLINE bool any(Mask mask) { return xsimd::any(mask); }
ZANT_INLINE Floats to_floats(Ints x) { return xsimd::batch_cast<float>(x); }

/// Lane i of the result is lane `Source(i)` of `a` followed by `b`. The compiler picks the instructions: xsimd 8.1 has
/// no shuffle of two vectors.
template <Index (*Source)(Index), class Vector, Index... Lane>
ZANT_INLINE Vector shuffled(Vector a, Vector b, std::integer_sequence<Index, Lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, Source(Lane)...);
}
inline constexpr std::make_integer_sequence<Index, lanes> each_lane;

#if !defined(ZANT_SIMD_AVX2)
constexpr Index even_lane(Index lane) { return 2 * lane; }
constexpr Index odd_lane(Index lane) { return 2 * lane + 1; }
ZANT_INLINE Floats evens(Register a, Register b) { return shuffled<even_lane>(a, b, each_lane); }
ZANT_INLINE Floats odds(Register a, Register b) { return shuffled<odd_lane>(a, b, each_lane); }
#endif

}  // namespace zant::inline ZANT_TARGET::detail::native
