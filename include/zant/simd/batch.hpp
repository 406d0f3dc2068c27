// The vector of floats that every kernel and operator is written in.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "../core/config.hpp"

// A backend defines the primitives in `detail::native`. The tests bring one with AVX-512's shape that runs anywhere.
#if defined(ZANT_SIMD_BACKEND)
#include ZANT_SIMD_BACKEND
#elif defined(ZANT_SIMD_SCALAR)
#include "backend_scalar.hpp"
#elif defined(ZANT_SIMD_NEON)
#include "backend_neon.hpp"
#else
#include "backend_x86.hpp"
#endif

namespace zant::inline ZANT_TARGET::simd {

/// The result of a comparison, lane by lane.
struct Mask {
    detail::native::Mask raw;

    // NOLINTBEGIN(readability-implicit-bool-conversion): the scalar backend's mask is a bool.
    ZANT_INLINE friend Mask operator&(Mask a, Mask b) { return {static_cast<detail::native::Mask>(a.raw & b.raw)}; }
    ZANT_INLINE friend Mask operator|(Mask a, Mask b) { return {static_cast<detail::native::Mask>(a.raw | b.raw)}; }
    // NOLINTEND(readability-implicit-bool-conversion)
};

/// As many floats as a register holds. A float converts to it by filling every lane.
struct Floats {
    static constexpr Index lanes = detail::native::lanes;
    detail::native::Floats raw;

    Floats() = default;
    // NOLINTNEXTLINE(google-explicit-constructor): `x * 2` and `B{0}` read as the formula does.
    ZANT_INLINE Floats(float value) : raw(value) {}

    ZANT_INLINE static Floats from(detail::native::Floats raw) {
        Floats result;
        result.raw = raw;
        return result;
    }

    ZANT_INLINE friend Floats operator+(Floats a, Floats b) { return from(a.raw + b.raw); }
    ZANT_INLINE friend Floats operator-(Floats a, Floats b) { return from(a.raw - b.raw); }
    ZANT_INLINE friend Floats operator*(Floats a, Floats b) { return from(a.raw * b.raw); }
    ZANT_INLINE friend Floats operator/(Floats a, Floats b) { return from(detail::native::divide(a.raw, b.raw)); }
    // Some versions of xsimd negate by subtracting from 0, which loses the sign of a zero.
    ZANT_INLINE friend Floats operator-(Floats a) { return a * -1.0F; }
    ZANT_INLINE friend Mask operator<(Floats a, Floats b) { return {a.raw < b.raw}; }
    ZANT_INLINE friend Mask operator<=(Floats a, Floats b) { return {a.raw <= b.raw}; }
    ZANT_INLINE friend Mask operator>(Floats a, Floats b) { return {b.raw < a.raw}; }
    ZANT_INLINE friend Mask operator>=(Floats a, Floats b) { return {b.raw <= a.raw}; }
    ZANT_INLINE friend Mask operator==(Floats a, Floats b) { return {a.raw == b.raw}; }
    // Older versions of xsimd say that a NaN is neither equal nor unequal.
    ZANT_INLINE friend Mask operator!=(Floats a, Floats b) { return {!(a.raw == b.raw)}; }
};

/// What an operator's formula takes and returns.
template <class B>
concept Batch = std::same_as<B, Floats>;

ZANT_INLINE Floats select(Mask mask, Floats yes, Floats no) {
    return Floats::from(detail::native::choose(mask.raw, yes.raw, no.raw));
}

/// a * b + c, rounded once where the processor can.
ZANT_INLINE Floats fma(Floats a, Floats b, Floats c) {
    return Floats::from(detail::native::multiply_add(a.raw, b.raw, c.raw));
}

/// The larger of `x` and `bound`. A NaN in `x` stays.
ZANT_INLINE Floats at_least(Floats x, Floats bound) { return Floats::from(detail::native::at_least(x.raw, bound.raw)); }

/// The smaller of `x` and `bound`. A NaN in `x` stays.
ZANT_INLINE Floats at_most(Floats x, Floats bound) { return Floats::from(detail::native::at_most(x.raw, bound.raw)); }

ZANT_INLINE Floats clamp(Floats x, Floats low, Floats high) { return at_most(at_least(x, low), high); }

/// NaN if either is.
ZANT_INLINE Floats maximum(Floats a, Floats b) { return select(b == b, at_least(a, b), b); }
ZANT_INLINE Floats minimum(Floats a, Floats b) { return select(b == b, at_most(a, b), b); }

/// Correctly rounded.
ZANT_INLINE Floats sqrt(Floats x) { return Floats::from(detail::native::square_root(x.raw)); }

}  // namespace zant::inline ZANT_TARGET::simd

namespace zant::inline ZANT_TARGET::detail {

using simd::Floats;
inline constexpr Index lanes = native::lanes;
inline constexpr Index registers = native::registers;

ZANT_INLINE Floats load(const float* from) { return Floats::from(native::load(from)); }
ZANT_INLINE void store(float* to, Floats x) { native::store(to, x.raw); }

/// The first `count` lanes, 0 < count < lanes; the others are zero, and their memory is not touched.
ZANT_INLINE Floats load_first(const float* from, Index count) { return Floats::from(native::load_first(from, count)); }
ZANT_INLINE void store_first(float* to, Floats x, Index count) { native::store_first(to, x.raw, count); }

/// Loads at most `count` lanes. `count` is positive.
ZANT_INLINE Floats load_up_to(const float* from, Index count) {
    return count >= lanes ? load(from) : load_first(from, count);
}

ZANT_INLINE void store_up_to(float* to, Floats x, Index count) {
    if (count >= lanes) {
        store(to, x);
    } else {
        store_first(to, x, count);
    }
}

/// Loads one float from memory of any declared type, because generated weights are string literals.
ZANT_INLINE float load_one(const float* from) {
    using Aliasing [[gnu::may_alias]] = float;
    return *static_cast<const Aliasing*>(from);
}

ZANT_INLINE void store_one(float* to, float x) {
    using Aliasing [[gnu::may_alias]] = float;
    *static_cast<Aliasing*>(to) = x;
}

/// The same for element `position` of an array of any type, which need not be aligned.
template <class T>
ZANT_INLINE T load_as(const std::byte* from, Index position = 0) {
    T value;
    __builtin_memcpy(&value, from + position * Index{sizeof value}, sizeof value);
    return value;
}

template <class T>
ZANT_INLINE void store_as(std::byte* to, Index position, T value) {
    __builtin_memcpy(to + position * Index{sizeof value}, &value, sizeof value);
}

/// `x`, hidden from the optimizer, so that -ffast-math keeps the rounding that produced it.
ZANT_INLINE Floats opaque(Floats x) { return Floats::from(native::opaque(x.raw)); }

/// Hides a pointer or an index from the optimizer. An unrolled loop then advances it in one register, where the
/// compiler would otherwise precompute every offset and run out of registers.
template <class T>
ZANT_INLINE T untracked(T pointer) {
    asm("" : "+r"(pointer));
    return pointer;
}

/// A scalar that must stay in memory while a register tile runs. With AVX-512, GCC's tuning for AMD's cores would keep
/// it in a vector register and spill the tile's operands instead, which halves the speed.
template <class T>
using InMemory = std::conditional_t<lanes == 16, volatile T, T>;

/// Fetches a cache line into L2. It takes a number and not a pointer, since the address may lie outside any object.
ZANT_INLINE void prefetch(std::uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

ZANT_INLINE void prefetch_to_l1(std::uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);  // NOLINT(performance-no-int-to-ptr)
}

/// Adding this to a float below 2^22 rounds that to the nearest even integer, which then stands in the low bits.
inline constexpr float integer_rounder = 12582912.0F;

ZANT_INLINE native::Ints bits_of(Floats x) { return __builtin_bit_cast(native::Ints, x.raw); }
ZANT_INLINE Floats from_bits(native::Ints bits) { return Floats::from(__builtin_bit_cast(native::Floats, bits)); }

/// The elements at the even, or the odd, positions of `a` followed by `b`.
ZANT_INLINE Floats evens(Floats a, Floats b) { return Floats::from(native::evens(a.raw, b.raw)); }
ZANT_INLINE Floats odds(Floats a, Floats b) { return Floats::from(native::odds(a.raw, b.raw)); }

/// Loads a square of `lanes` rows, which are `stride` apart, and gives its columns.
ZANT_INLINE void load_transposed(const float* from, Index stride, Floats (&columns)[lanes]) {
    native::Floats square[lanes];
#if defined(ZANT_SIMD_HAS_TRANSPOSE)
    native::load_transposed(from, stride, square);
#else
    ZANT_UNROLL
    for (Index i = 0; i < lanes; ++i) square[i] = native::load(from + i * stride);
    // Each round of unzipping rotates an element's position by one bit.
    ZANT_UNROLL
    for (Index round = 1; round < lanes; round *= 2) {
        native::Floats next[lanes];
        ZANT_UNROLL
        for (Index i = 0; i < lanes / 2; ++i) {
            next[i] = native::evens(square[2 * i], square[2 * i + 1]);
            next[lanes / 2 + i] = native::odds(square[2 * i], square[2 * i + 1]);
        }
        ZANT_UNROLL
        for (Index i = 0; i < lanes; ++i) square[i] = next[i];
    }
#endif
    ZANT_UNROLL
    for (Index i = 0; i < lanes; ++i) columns[i] = Floats::from(square[i]);
}

/// All lanes of `x` combined, in every lane.
template <class Combine>
ZANT_INLINE Floats across_lanes(Floats x, Combine combine) {
    ZANT_UNROLL
    for (Index round = 1; round < lanes; round *= 2) x = combine(evens(x, x), odds(x, x));
    return x;
}

ZANT_INLINE float first_lane(Floats x) {
    float values[lanes];
    store(values, x);
    return values[0];
}

/// 0, 1, 2, ...
ZANT_INLINE Floats lane_numbers() {
    static constexpr float numbers[16]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/// `x` in the first `count` lanes, `other` in the rest.
ZANT_INLINE Floats keep_first(Floats x, Index count, Floats other) {
    return select(lane_numbers() < static_cast<float>(count), x, other);
}

}  // namespace zant::inline ZANT_TARGET::detail
