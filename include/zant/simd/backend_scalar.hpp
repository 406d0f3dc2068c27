// One lane, for processors without vectors. It needs no xsimd, which does not compile for bare metal.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

using Floats = float;
using Ints = std::int32_t;
using Mask = bool;

inline constexpr Index lanes = 1;
inline constexpr Index registers = 32;

// Bytewise, because generated weights are string literals and copies move integers as well.
ZANT_INLINE float load(const float* from) {
    float x = 0;
    __builtin_memcpy(&x, __builtin_assume_aligned(from, alignof(float)), sizeof x);
    return x;
}
ZANT_INLINE void store(float* to, float x) {
    __builtin_memcpy(__builtin_assume_aligned(to, alignof(float)), &x, sizeof x);
}
ZANT_INLINE float load_first(const float* from, Index /*count*/) { return load(from); }
ZANT_INLINE void store_first(float* to, float x, Index /*count*/) { store(to, x); }

ZANT_INLINE float opaque(float x) {
    asm("" : "+r"(x));
    return x;
}

ZANT_INLINE float multiply_add(float a, float b, float c) {
#if defined(__FP_FAST_FMAF)
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

ZANT_INLINE float choose(bool mask, float yes, float no) { return mask ? yes : no; }
ZANT_INLINE bool any(bool mask) { return mask; }
ZANT_INLINE float to_floats(Ints x) { return static_cast<float>(x); }
ZANT_INLINE float divide(float a, float b) { return a / b; }
ZANT_INLINE float square_root(float x) { return __builtin_sqrtf(x); }
ZANT_INLINE float at_least(float x, float bound) { return x < bound ? bound : x; }
ZANT_INLINE float at_most(float x, float bound) { return x > bound ? bound : x; }
ZANT_INLINE float evens(float a, float /*b*/) { return a; }
ZANT_INLINE float odds(float /*a*/, float b) { return b; }

}  // namespace zant::inline ZANT_TARGET::detail::native
