// The primitives that xsimd 8.1 through 14 spell alike, on the `Arch` that the including backend has chosen.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Floats = xsimd::batch<float, Arch>;
using Ints = xsimd::batch<std::int32_t, Arch>;
using Mask = xsimd::batch_bool<float, Arch>;

inline constexpr Index lanes = Floats::size;

ZANT_INLINE Floats load(const float* from) { return Floats::load_unaligned(from); }
ZANT_INLINE void store(float* to, Floats x) { x.store_unaligned(to); }
ZANT_INLINE Floats choose(Mask mask, Floats yes, Floats no) { return xsimd::select(mask, yes, no); }
ZANT_INLINE Floats to_floats(Ints x) { return xsimd::batch_cast<float>(x); }

}  // namespace zant::inline ZANT_TARGET::detail::native
