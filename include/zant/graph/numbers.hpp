// Lists a kernel's parameters as numbers, for `zant compile --max`. model/bounded_steps.hpp reads them back.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "../core/dims.hpp"

namespace zant::inline ZANT_TARGET::detail {

using Numbers = std::vector<std::int64_t>;

ZANT_NOINLINE inline void append_number(Numbers& numbers, std::int64_t number) { numbers.push_back(number); }

template <class T>
ZANT_COLD ZANT_NOINLINE void append_numbers(Numbers& numbers, const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        append_number(numbers, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, float>) {
        std::int32_t bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        append_number(numbers, bits);
    } else if constexpr (std::is_same_v<T, Dims>) {
        append_number(numbers, value.size());
        for (const Index entry : value) append_number(numbers, entry);
    } else if constexpr (std::is_array_v<T>) {
        append_number(numbers, std::extent_v<T>);
        for (const auto& element : value) append_numbers(numbers, element);
    } else {
        visit_fields(value, [&](const char* /*names*/, const auto&... fields) {
            append_number(numbers, sizeof...(fields));
            (append_numbers(numbers, fields), ...);
        });
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
