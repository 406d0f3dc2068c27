// Writes a kernel's parameters as the C++ initializer that recreates them, for `zant compile`.
#pragma once

#include <charconv>
#include <cstring>
#include <string>
#include <type_traits>

#include "../core/list.hpp"
#include "fail.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A type's name for generated code, which may be built for another instruction set than this program.
ZANT_COLD inline std::string portable_name(std::string_view qualified, std::string_view target = ZANT_TARGET_NAME) {
    const std::string prefix = text("zant::", target, "::");
    std::string name{qualified};
    for (std::size_t at = 0; (at = name.find(prefix, at)) != std::string::npos; ++at)
        name.replace(at, prefix.size(), "zant::");
    return name;
}

ZANT_COLD inline std::string literal(float value) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return "std::numeric_limits<float>::quiet_NaN()";
    if ((bits & 0x7FFFFFFFU) == 0x7F800000U)
        return text(bits >> 31U != 0 ? "-" : "", "std::numeric_limits<float>::infinity()");
    char digits[32];
    const std::string shortest{digits, std::to_chars(digits, digits + sizeof digits, value).ptr};
    return shortest + (shortest.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

ZANT_COLD inline std::string literal(const Dims& dims) {
    std::string result;
    for (const Index value : dims) result += text(result.empty() ? "" : ", ", value);
    return "{" + result + "}";
}

/// `{.name = value, ...}` for the values that differ from their defaults; `names` is a list with commas.
ZANT_COLD inline std::string designated(std::string_view names, const std::string* values,
                                        const std::string* defaults) {
    std::string result;
    for (; !names.empty(); ++values, ++defaults) {
        const std::size_t end = names.find(',');
        if (*values != *defaults) result += text(result.empty() ? "." : ", .", names.substr(0, end), " = ", *values);
        names.remove_prefix(end == std::string_view::npos ? names.size() : names.find_first_not_of(", ", end));
    }
    return "{" + result + "}";
}

/// The most members of a parameter struct.
inline constexpr std::size_t most_fields = 16;

template <class T>
ZANT_COLD ZANT_NOINLINE std::string literal(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
        return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
        return text(value);
    } else if constexpr (std::is_enum_v<T>) {
        return text(portable_name(qualified_name<T>()), "{", static_cast<int>(value), "}");
    } else if constexpr (std::is_array_v<T>) {
        const std::string absent = literal(std::remove_extent_t<T>{});
        std::size_t count = std::extent_v<T>;
        while (count > 0 && literal(value[count - 1]) == absent) --count;
        std::string result;
        for (std::size_t i = 0; i < count; ++i) result += text(i == 0 ? "" : ", ", literal(value[i]));
        return "{" + result + "}";
    } else {
        std::string_view names;
        std::string spelled[2][most_fields];
        const T objects[2]{value, T{}};
        ZANT_NO_UNROLL
        for (int i = 0; i < 2; ++i) {
            visit_fields(objects[i], [&](const char* list, const auto&... fields) {
                static_assert(sizeof...(fields) <= most_fields);
                names = list;
                std::string* next = spelled[i];
                ((*next++ = literal(fields)), ...);
            });
        }
        return designated(names, spelled[0], spelled[1]);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
