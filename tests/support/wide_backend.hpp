// A backend for ZANT_SIMD_BACKEND with AVX-512's 16 lanes and 32 registers, so that its tiles run on any processor.
#pragma once

#include <cstdint>
#include <zant/core/config.hpp>

namespace zant::inline ZANT_TARGET::detail::native {

inline constexpr Index lanes = 16;
inline constexpr Index registers = 32;

using FloatVector [[gnu::vector_size(lanes * 4)]] = float;
using IntVector [[gnu::vector_size(lanes * 4)]] = std::int32_t;

template <class T, class Vector>
struct Lanes {
    Vector all;

    Lanes() = default;
    ZANT_INLINE explicit Lanes(T value) : all{value - Vector{}} {}
    ZANT_INLINE Lanes(Vector vector) : all{vector} {}  // NOLINT(google-explicit-constructor)
};

using Floats = Lanes<float, FloatVector>;
using Ints = Lanes<std::int32_t, IntVector>;
using Mask = Ints;

ZANT_INLINE Floats operator+(Floats a, Floats b) { return a.all + b.all; }
ZANT_INLINE Floats operator-(Floats a, Floats b) { return a.all - b.all; }
ZANT_INLINE Floats operator*(Floats a, Floats b) { return a.all * b.all; }
ZANT_INLINE Floats operator-(Floats a) { return -a.all; }
ZANT_INLINE Mask operator<(Floats a, Floats b) { return a.all < b.all; }
ZANT_INLINE Mask operator<=(Floats a, Floats b) { return a.all <= b.all; }
ZANT_INLINE Mask operator==(Floats a, Floats b) { return a.all == b.all; }

ZANT_INLINE Ints operator+(Ints a, Ints b) { return a.all + b.all; }
ZANT_INLINE Ints operator-(Ints a, Ints b) { return a.all - b.all; }
ZANT_INLINE Ints operator&(Ints a, Ints b) { return a.all & b.all; }
ZANT_INLINE Ints operator|(Ints a, Ints b) { return a.all | b.all; }
ZANT_INLINE Ints operator<<(Ints a, int bits) { return a.all << bits; }
ZANT_INLINE Ints operator>>(Ints a, int bits) { return a.all >> bits; }
ZANT_INLINE Mask operator!(Mask a) { return ~a.all; }

ZANT_NOINLINE inline Floats load_first(const float* from, Index count) {
    Floats x{0.0F};
    __builtin_memcpy(&x.all, from, count * sizeof(float));
    return x;
}

ZANT_NOINLINE inline void store_first(float* to, Floats x, Index count) {
    __builtin_memcpy(to, &x.all, count * sizeof(float));
}

ZANT_INLINE Floats load(const float* from) {
    Floats x;
    __builtin_memcpy(&x.all, from, sizeof x);
    return x;
}

ZANT_INLINE void store(float* to, Floats x) { __builtin_memcpy(to, &x.all, sizeof x); }

/// Enough, since this backend is not built with -ffast-math.
ZANT_INLINE Floats opaque(Floats x) { return x; }

ZANT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
ZANT_INLINE Floats divide(Floats a, Floats b) { return a.all / b.all; }
ZANT_INLINE Floats choose(Mask mask, Floats yes, Floats no) { return mask.all != 0 ? yes.all : no.all; }
ZANT_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x.all, FloatVector); }
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return choose(x < bound, bound, x); }
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return choose(bound < x, bound, x); }

ZANT_NOINLINE inline bool any(Mask mask) {
    bool found = false;
    for (Index lane = 0; lane < lanes; ++lane) found = found || mask.all[lane] != 0;
    return found;
}

ZANT_NOINLINE inline Floats square_root(Floats x) {
    for (Index lane = 0; lane < lanes; ++lane) x.all[lane] = __builtin_sqrtf(x.all[lane]);
    return x;
}

ZANT_INLINE Floats evens(Floats a, Floats b) {
    return __builtin_shufflevector(a.all, b.all, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}

ZANT_INLINE Floats odds(Floats a, Floats b) {
    return __builtin_shufflevector(a.all, b.all, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

}  // namespace zant::inline ZANT_TARGET::detail::native
