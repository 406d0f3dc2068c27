// Error text that can be composed at compile time, so that one shape rule serves `Fuse`, `Model` and the walker.
#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

#include "dims.hpp"
#include "error.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An error message in a fixed buffer. It is empty, and false, while there is no error.
struct Fault {
    static constexpr Index capacity = 320;
    char text[capacity]{};
    Index length = 0;

    constexpr explicit operator bool() const { return length > 0; }

    /// Records the first cause only: later ones follow from it.
    template <class... Parts>
    ZANT_COLD ZANT_NOINLINE constexpr void report(const Parts&... parts) {
        if (length == 0) (append(parts), ...);
    }

    constexpr void raise_if_any() const {
        if (length > 0) raise_error(text);
    }

    ZANT_NOINLINE constexpr void append(std::string_view part) {
        for (const char letter : part) {
            if (length + 1 < capacity) text[length++] = letter;
        }
    }

    ZANT_NOINLINE constexpr void append(Index number) {
        if (number < 0) append("-");
        if (number / 10 != 0) append(magnitude(number / 10));
        append(std::string_view{&"0123456789"[magnitude(number % 10)], 1});
    }

    ZANT_NOINLINE constexpr void append(const Dims& shape) {
        if (shape.empty()) append("a scalar");
        for (Index axis = 0; axis < shape.size(); ++axis) {
            if (axis > 0) append("x");
            append(shape[axis]);
        }
    }

    /// Appends a number to about six digits.
    constexpr void append(std::floating_point auto number) {
        const auto bits = __builtin_bit_cast(std::uint32_t, static_cast<float>(number));
        if ((bits >> 23U & 0xFFU) == 0xFFU) {
            append(bits << 9U != 0 ? "nan" : (bits >> 31U != 0 ? "-inf" : "inf"));
            return;
        }
        if (number < 0) append("-");
        double size = number < 0 ? -number : number;
        Index exponent = 0;
        const bool is_plain = size == 0 || (size >= 0.1 && size < 1e6);
        for (; !is_plain && size >= 10; size /= 10) ++exponent;
        for (; !is_plain && size < 1; size *= 10) --exponent;
        const Index fraction =
            (static_cast<Index>((size - static_cast<double>(static_cast<Index>(size))) * 2e5) + 1) / 2;
        append(static_cast<Index>(size) + fraction / 100'000);
        for (Index unit = 100'000; fraction % unit != 0; unit /= 10) {
            if (unit == 100'000) append(".");
            append(fraction % unit / (unit / 10));
        }
        if (exponent == 0) return;
        append("e");
        append(exponent);
    }

    constexpr void append(const char* part) { append(std::string_view{part}); }
    constexpr void append(std::integral auto number) { append(static_cast<Index>(number)); }
};

}  // namespace zant::inline ZANT_TARGET::detail
