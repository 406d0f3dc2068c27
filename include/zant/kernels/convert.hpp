// Conversions between element types. Types of 8 and 16 bits go by way of int32, which keeps the loops few.
#pragma once

#include <bit>

#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A run of elements is padded to a multiple of this, because at -O2 GCC vectorizes only loops that leave no remainder.
inline constexpr Index run_group = 32;

/// to[i] = function(from[i]...) over a padded run of `From`.
template <class From, class Function, class... Bytes>
ZANT_NOINLINE void map_run(Function function, Index count, std::byte* __restrict to, const Bytes* __restrict... from) {
    for (Index first = 0; first < count; first += run_group) {
        for (Index i = 0; i < run_group; ++i) store_as(to, first + i, function(load_as<From>(from, first + i)...));
    }
}

/// Rounds towards zero and saturates; NaN gives 0. Without branches, so that a loop of it vectorizes.
/// 0x4F000000 is 2^31 as a float, and 0x7F800000 is infinity.
ZANT_INLINE std::int32_t truncated_to_int32(std::int32_t float_bits) {
    const std::int32_t size = float_bits & INT32_MAX;
    const std::int32_t fits = -static_cast<std::int32_t>(size < 0x4F000000);
    const std::int32_t is_number = -static_cast<std::int32_t>(size <= 0x7F800000);
    const std::int32_t bound = (float_bits >> 31) ^ INT32_MAX;
    return static_cast<std::int32_t>(std::bit_cast<float>(float_bits & fits)) | (bound & ~fits & is_number);
}

/// Rounds towards zero and saturates; NaN gives 0.
template <class Real>
ZANT_INLINE std::int64_t truncated_to_int64(Real x) {
    constexpr Real bound = 0x1p63F;
    if (x > -bound && x < bound) return static_cast<std::int64_t>(x);
    if (x > 0) return INT64_MAX;
    return x < 0 ? INT64_MIN : 0;
}

template <class From, class To>
ZANT_INLINE void cast_run(const std::byte* from, std::byte* to, Index count) {
    map_run<From>([](From x) { return static_cast<To>(x); }, count, to, from);
}

/// The next type on the way from one type to another.
constexpr ElementType next_type(ElementType from, ElementType to) {
    const bool is_direct = size_of(from) >= 4 && (size_of(to) >= 4 || to == ElementType::boolean);
    return is_direct || from == ElementType::int32 ? to : ElementType::int32;
}

inline void convert_from_int32(const std::byte* from, ElementType type, std::byte* to, Index count) {
    switch (type) {
        case ElementType::float32: cast_run<std::int32_t, float>(from, to, count); break;
        case ElementType::int64: cast_run<std::int32_t, std::int64_t>(from, to, count); break;
        case ElementType::int16:
        case ElementType::uint16: cast_run<std::int32_t, std::uint16_t>(from, to, count); break;
        case ElementType::boolean:
            map_run<std::int32_t>([](std::int32_t x) { return static_cast<std::uint8_t>(x != 0); }, count, to, from);
            break;
        default: cast_run<std::int32_t, std::uint8_t>(from, to, count);
    }
}

inline void convert_from_int64(const std::byte* from, ElementType type, std::byte* to, Index count) {
    switch (type) {
        case ElementType::float32: cast_run<std::int64_t, float>(from, to, count); break;
        case ElementType::int32: cast_run<std::int64_t, std::uint32_t>(from, to, count); break;
        default:
            map_run<std::int64_t>([](std::int64_t x) { return static_cast<std::uint8_t>(x != 0); }, count, to, from);
    }
}

inline void convert_from_float(const std::byte* from, ElementType type, std::byte* to, Index count) {
    switch (type) {
        case ElementType::int32:
            map_run<std::int32_t>([](std::int32_t bits) { return truncated_to_int32(bits); }, count, to, from);
            break;
        case ElementType::int64: map_run<float>([](float x) { return truncated_to_int64(x); }, count, to, from); break;
        default:
            map_run<std::uint32_t>([](std::uint32_t bits) { return static_cast<std::uint8_t>(bits << 1U != 0); }, count,
                                   to, from);
    }
}

/// Converts a padded run to its `next_type`. Integers wrap around.
inline void convert_run(ElementType from_type, const std::byte* from, ElementType type, std::byte* to, Index count) {
    switch (from_type) {
        case ElementType::float32: convert_from_float(from, type, to, count); break;
        case ElementType::int64: convert_from_int64(from, type, to, count); break;
        case ElementType::int32: convert_from_int32(from, type, to, count); break;
        case ElementType::int16: cast_run<std::int16_t, std::int32_t>(from, to, count); break;
        case ElementType::uint16: cast_run<std::uint16_t, std::int32_t>(from, to, count); break;
        case ElementType::int8: cast_run<std::int8_t, std::int32_t>(from, to, count); break;
        default: cast_run<std::uint8_t, std::int32_t>(from, to, count);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
