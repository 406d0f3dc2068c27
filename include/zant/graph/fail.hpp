// Composes and throws the walker's errors.
#pragma once

#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <string_view>

#include "../core/element.hpp"
#include "../core/message.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// One piece of a message. It only refers to its value, so a call to `fail` compiles to a few stores.
class Part {
public:
    // NOLINTBEGIN(google-explicit-constructor): the pieces of a message convert silently.
    Part(const char* text) : text_{text} {}
    Part(std::string_view text) : text_{text} {}
    Part(const std::string& text) : text_{text} {}
    Part(ElementType type) : text_{name_of(type)} {}
    Part(const Dims& shape) : kind_{Kind::shape}, shape_{&shape} {}
    Part(std::integral auto number) : kind_{Kind::integer}, integer_{static_cast<long long>(number)} {}
    Part(std::floating_point auto number) : kind_{Kind::real}, real_{static_cast<double>(number)} {}
    // NOLINTEND(google-explicit-constructor)

    void append_to(std::string& result) const {
        Fault shape;
        char digits[32];
        switch (kind_) {
            case Kind::text: result += text_; break;
            case Kind::integer: result += std::to_string(integer_); break;
            case Kind::real:
                std::snprintf(digits, sizeof digits, "%g", real_);
                result += digits;
                break;
            case Kind::shape:
                shape.append(*shape_);
                result += shape.text;
                break;
        }
    }

private:
    enum class Kind : char { text, integer, real, shape };
    Kind kind_ = Kind::text;
    std::string_view text_;
    const Dims* shape_ = nullptr;
    long long integer_ = 0;
    double real_ = 0;
};

ZANT_COLD ZANT_NOINLINE inline std::string joined(std::initializer_list<Part> parts) {
    std::string result;
    for (const Part& part : parts) part.append_to(result);
    return result;
}

[[noreturn]] ZANT_COLD ZANT_NOINLINE inline void fail_with(std::initializer_list<Part> parts) {
    throw Error{joined(parts)};
}

/// Joins text, numbers, shapes and element types.
template <class... Parts>
ZANT_INLINE std::string text(const Parts&... parts) {
    return joined({Part{parts}...});
}

/// Throws an `Error` whose message is `text(parts...)`.
template <class... Parts>
[[noreturn]] ZANT_INLINE void fail(const Parts&... parts) {
    fail_with({Part{parts}...});
}

/// A name from a file in double quotes, with control characters escaped so that it stays text on a terminal.
ZANT_COLD ZANT_NOINLINE inline std::string in_quotes(std::string_view name) {
    std::string result = "\"";
    for (const char letter : name) {
        const auto code = static_cast<unsigned char>(letter);
        if (code < ' ' || code == 0x7F) {
            char escape[8];
            std::snprintf(escape, sizeof escape, "\\x%02X", code);
            result += escape;
        } else {
            result += letter;
        }
    }
    return result + '"';
}

}  // namespace zant::inline ZANT_TARGET::detail
