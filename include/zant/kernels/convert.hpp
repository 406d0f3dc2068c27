// Conversions between element types. Types of 8 and 16 bits go by way of int32, which keeps the loops few, except that
// images and masks go straight to and from floats.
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
        ZANT_UNROLL_VECTORS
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
    const auto is_byte = [](ElementType type) { return type == ElementType::uint8 || type == ElementType::boolean; };
    if ((is_byte(from) && to == ElementType::float32) || (from == ElementType::float32 && is_byte(to))) return to;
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

/// Whether every float of a padded run is below 2^31 in size, and so converts without a check of its own.
ZANT_NOINLINE inline bool all_fit_int32(const std::byte* from, Index count) {
    // Adding this to the bits of 2^31, or of more, carries into the sign bit.
    constexpr std::uint32_t headroom = 0x80000000U - 0x4F000000U;
    std::uint32_t carries[run_group]{};
    for (Index first = 0; first < count; first += run_group) {
        ZANT_UNROLL_VECTORS
        for (Index i = 0; i < run_group; ++i)
            carries[i] |= (load_as<std::uint32_t>(from, first + i) & INT32_MAX) + headroom;
    }
    std::uint32_t all = 0;
    for (const std::uint32_t bits : carries) all |= bits;
    return all >> 31U == 0;
}

/// Vectors convert quickly only to int32, and only where nothing saturates. Otherwise `in_any_case` converts each
/// float.
template <class To>
ZANT_INLINE void convert_by_way_of_int32(const std::byte* from, std::byte* to, Index count, auto in_any_case) {
    if (all_fit_int32(from, count)) {
        map_run<float>([](float x) { return static_cast<To>(static_cast<std::int32_t>(x)); }, count, to, from);
    } else {
        for (Index i = 0; i < count; ++i) store_as(to, i, in_any_case(load_as<float>(from, i)));
    }
}

inline void convert_from_float(const std::byte* from, ElementType type, std::byte* to, Index count) {
    if (type == ElementType::boolean) {
        map_run<std::uint32_t>([](std::uint32_t bits) { return static_cast<std::uint8_t>(bits << 1U != 0); }, count, to,
                               from);
    } else if (type == ElementType::int32) {
        map_run<std::int32_t>([](std::int32_t bits) { return truncated_to_int32(bits); }, count, to, from);
    } else if (type == ElementType::uint8) {
        convert_by_way_of_int32<std::uint8_t>(from, to, count, [](float x) {
            return static_cast<std::uint8_t>(truncated_to_int32(std::bit_cast<std::int32_t>(x)));
        });
    } else {
        convert_by_way_of_int32<std::int64_t>(from, to, count, [](float x) { return truncated_to_int64(x); });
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
        default:
            if (type == ElementType::float32) {
                cast_run<std::uint8_t, float>(from, to, count);
            } else {
                cast_run<std::uint8_t, std::int32_t>(from, to, count);
            }
    }
}

/// A padded run, with two buffers to move between as its type changes.
struct TypedRun {
    ElementType type;
    std::byte* data;
    std::byte* buffers[2];

    /// The last conversion writes to `last`, if that is given.
    void convert(ElementType wanted, Index count, std::byte* last = nullptr) {
        if (type == ElementType::boolean && wanted == ElementType::uint8) type = wanted;
        while (type != wanted) {
            const ElementType next = next_type(type, wanted);
            std::byte* to = next == wanted && last != nullptr ? last : spare();
            convert_run(type, data, next, to, count);
            type = next;
            data = to;
        }
    }

    [[nodiscard]] std::byte* spare() const { return buffers[data == buffers[0] ? 1 : 0]; }
};

/// Reads short runs of any type and stride as padded runs.
class RunReader {
public:
    static constexpr Index longest = 256;

    /// The `count` elements, `step` apart, from element `first` of `x` on. They last until the next call.
    ZANT_NOINLINE TypedRun read(ElementType type, const std::byte* x, Index first, Index step, Index count) {
        TypedRun run{type, const_cast<std::byte*>(x) + first * size_of(type), {buffers_[0], buffers_[1]}};
        if (step == 1 && count % run_group == 0) return run;
        copy_raw_rect(size_of(type), {run.data, 0, step}, {buffers_[0], 0, 1}, 1, count);
        run.data = buffers_[0];
        return run;
    }

private:
    alignas(alignment) std::byte buffers_[2][longest * sizeof(std::int64_t)]{};
};

}  // namespace zant::inline ZANT_TARGET::detail
