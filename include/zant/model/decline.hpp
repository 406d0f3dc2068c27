// Stops the compiler with a message that was composed at compile time. C++20's static_assert takes only a literal, so
// the message becomes a template argument, which the compiler prints beside the error.
#pragma once

#include <string_view>

#include "../core/message.hpp"
#include "../fusion/wiring.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The longest string that the compiler prints whole.
#if defined(__clang__)
inline constexpr std::size_t line_width = 36;
#else
inline constexpr std::size_t line_width = Fault::capacity;
#endif

/// Removes and returns the words that fit in a line.
constexpr std::string_view take_line(std::string_view& text) {
    const std::size_t gap = text.size() > line_width ? text.rfind(' ', line_width - 1) : std::string_view::npos;
    const std::string_view line = text.substr(0, gap < line_width ? gap + 1 : line_width);
    text.remove_prefix(line.size());
    return line;
}

constexpr std::size_t count_lines(std::string_view text) {
    std::size_t count = 0;
    for (; !text.empty(); ++count) take_line(text);
    return count;
}

/// Clang prints an array as a string only if it is full, so the lines are padded.
template <std::size_t Lines, std::size_t Width>
struct Cause {
    char lines[Lines][Width + 1]{};

    constexpr explicit Cause(std::string_view text) {
        for (auto& line : lines) {
            const std::string_view words = take_line(text);
            for (std::size_t i = 0; i < Width; ++i) line[i] = i < words.size() ? words[i] : ' ';
        }
    }
};

template <auto Text>
consteval void stop() {
    static_assert(never<decltype(Text)>, "zant: this model is declined; the Cause is printed beside this error");
}

/// Stops the compiler with one error.
template <Fault Found>
consteval void decline() {
    constexpr std::size_t lines = count_lines(Found.text);
    constexpr std::size_t width = lesser(Found.length, line_width);
    stop<Cause<lines, width>{Found.text}>();
}

}  // namespace zant::inline ZANT_TARGET::detail::network
