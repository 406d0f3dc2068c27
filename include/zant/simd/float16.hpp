// Conversions between `Floats` and IEEE half-precision numbers. They round to the nearest, with ties to even.
#pragma once

#include <cstddef>
#include <cstdint>

#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index float16_bytes = 2;

/// The bits of one float16 for each lane of `Floats`.
#if defined(ZANT_SIMD_SCALAR)
using Float16s = std::uint16_t;
#else
using Float16s [[gnu::vector_size(lanes * float16_bytes)]] = std::uint16_t;
#endif

#if defined(ZANT_SIMD_AVX512)

ZANT_INLINE Floats from_float16(Float16s x) {
    return Floats::from(_mm512_maskz_cvtph_ps(native::all_lanes, __m256i(x)));
}
ZANT_INLINE Float16s to_float16(Floats x) { return Float16s(_mm512_maskz_cvtps_ph(native::all_lanes, x.raw, 0)); }

#elif defined(ZANT_SIMD_AVX2)

// Every processor with AVX2 and FMA has F16C, but -mavx2 -mfma do not enable its intrinsics.
ZANT_INLINE Floats from_float16(Float16s x) {
    native::Register result{};
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(result) : "x"(x));
    return Floats::from(result);
}
ZANT_INLINE Float16s to_float16(Floats x) {
    Float16s result{};
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(result) : "x"(native::Register(x.raw)));
    return result;
}

#elif defined(ZANT_SIMD_NEON)

ZANT_INLINE Floats from_float16(Float16s x) { return Floats::from(vcvt_f32_f16(__builtin_bit_cast(float16x4_t, x))); }
ZANT_INLINE Float16s to_float16(Floats x) { return __builtin_bit_cast(Float16s, vcvt_f16_f32(x.raw)); }

#else

/// The difference between the two formats' exponent biases, at the place of a float32's exponent.
inline constexpr std::uint32_t float16_rebias = (127U - 15U) << 23U;

ZANT_INLINE Floats from_float16(Float16s x) {
#if defined(ZANT_SIMD_SCALAR)
    const Words bits = x;
#else
    const Words bits = __builtin_convertvector(x, Words);
#endif
    const Words size = bits & 0x7FFFU;
    // A denormal float16 is a normal float32, so it survives a mode that flushes those.
    const Words denormal = as_words(converted(size) * 0x1p-24F);
    const Words normal = size >= 0x7C00U ? (size << 13U | 0x7F800000U) : (size << 13U) + float16_rebias;
    return as_floats((size < 0x400U ? denormal : normal) | (bits & 0x8000U) << 16U);
}

ZANT_INLINE Float16s to_float16(Floats x) {
    const Words size = as_words(x) & 0x7FFFFFFFU;
    // Beside 0.5 a float32 has the steps of a denormal float16, so this sum rounds to those.
    const Words denormal = as_words(opaque(as_floats(size)) + 0.5F) - 0x3F000000U;
    const Words normal = (size - float16_rebias + 0xFFFU + (size >> 13U & 1U)) >> 13U;
    const Words beyond = size > 0x7F800000U ? all_words(0x7E00U) : all_words(0x7C00U);
    const Words finite = size < 0x38800000U ? denormal : normal;
    const Words bits = (size < 0x47800000U ? finite : beyond) | (as_words(x) >> 16U & 0x8000U);
#if defined(ZANT_SIMD_SCALAR)
    return static_cast<Float16s>(bits);
#else
    return __builtin_convertvector(bits, Float16s);
#endif
}

#endif

ZANT_INLINE Floats load_float16(const std::byte* from) { return from_float16(load_as<Float16s>(from)); }

ZANT_NOINLINE inline void float16_to_floats(const std::byte* from, float* to, Index count) {
    Index i = 0;
    for (; i + lanes <= count; i += lanes) store(to + i, load_float16(from + i * float16_bytes));
    if (lanes == 1 || i >= count) return;
    Float16s rest{};
    __builtin_memcpy(&rest, from + i * float16_bytes, static_cast<std::size_t>((count - i) * float16_bytes));
    store_first(to + i, from_float16(rest), count - i);
}

ZANT_NOINLINE inline void floats_to_float16(const float* from, std::byte* to, Index count) {
    Index i = 0;
    for (; i + lanes <= count; i += lanes) store_as(to + i * float16_bytes, 0, to_float16(load(from + i)));
    if (lanes == 1 || i >= count) return;
    const Float16s rest = to_float16(load_first(from + i, count - i));
    __builtin_memcpy(to + i * float16_bytes, &rest, static_cast<std::size_t>((count - i) * float16_bytes));
}

}  // namespace zant::inline ZANT_TARGET::detail
