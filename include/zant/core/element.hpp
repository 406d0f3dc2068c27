// The element types of tensors.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "config.hpp"

namespace zant {

/// The values are those of ONNX's TensorProto.DataType.
enum class ElementType : std::uint8_t {
    float32 = 1,
    uint8 = 2,
    int8 = 3,
    uint16 = 4,
    int16 = 5,
    int32 = 6,
    int64 = 7,
    boolean = 9,
    float16 = 10,
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// Only values inside an ONNX graph have this type, so it is not public, and `visit_type` does not take it.
inline constexpr ElementType float64_type{11};

/// An element of a float16 tensor. It has no arithmetic, so `visit_type` does not take its type either.
struct Float16 {
    std::uint16_t bits;
};

/// Calls `function` with a zero of the C++ type that `type` stands for.
template <class Function>
ZANT_INLINE constexpr decltype(auto) visit_type(ElementType type, Function&& function) {
    switch (type) {
        case ElementType::uint8: return function(std::uint8_t{});
        case ElementType::int8: return function(std::int8_t{});
        case ElementType::uint16: return function(std::uint16_t{});
        case ElementType::int16: return function(std::int16_t{});
        case ElementType::int32: return function(std::int32_t{});
        case ElementType::int64: return function(std::int64_t{});
        case ElementType::boolean: return function(bool{});
        case ElementType::float16:
        case ElementType::float32: break;
    }
    return function(float{});
}

template <class T>
consteval ElementType element_type_of() {
    using enum ElementType;
    if constexpr (std::is_same_v<T, float>) {
        return float32;
    } else if constexpr (std::is_same_v<T, bool>) {
        return boolean;
    } else if constexpr (std::is_same_v<T, Float16>) {
        return float16;
    } else {
        static_assert(std::is_integral_v<T> && (std::is_signed_v<T> || sizeof(T) <= 2),
                      "zant: tensors hold float, bool, signed integers, or unsigned integers of 8 or 16 bits");
        if (sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
        if (sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
        return sizeof(T) == 4 ? int32 : int64;
    }
}

constexpr Index size_of(ElementType type) {
    if (type == ElementType::float16) return sizeof(Float16);
    return type == float64_type ? 8 : visit_type(type, [](auto zero) { return Index{sizeof(zero)}; });
}

constexpr std::string_view name_of(ElementType type) {
    constexpr std::string_view names[]{"",      "float32", "uint8", "int8", "uint16",  "int16",
                                       "int32", "int64",   "",      "bool", "float16", "float64"};
    return names[static_cast<int>(type)];
}

}  // namespace zant::inline ZANT_TARGET::detail
