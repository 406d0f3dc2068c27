#include "progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace cli {
namespace {

using Clock = std::chrono::steady_clock;

/// A line that wraps could not be erased.
constexpr std::size_t widest = 72;
constexpr std::size_t bar_width = 20;

std::size_t shown_width = 0;
Clock::time_point last_bar;

bool is_watched() {
    static const bool watched = [] {
        const char* const terminal = std::getenv("TERM");
        return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view{terminal} != "dumb");
    }();
    return watched;
}

}  // namespace

void show_progress(const std::string& activity) {
    if (!is_watched()) return;
    std::string line = activity.substr(0, widest);
    std::replace_if(line.begin(), line.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    line.resize(std::max(line.size(), shown_width), ' ');
    shown_width = line.size();
    std::fprintf(stderr, "\r%s", line.c_str());
}

void show_progress(const std::string& activity, double done) {
    if (!is_watched() || Clock::now() - last_bar < std::chrono::milliseconds{100}) return;
    last_bar = Clock::now();
    const auto filled = static_cast<std::size_t>(done < 1 ? done * bar_width : bar_width);
    show_progress("[" + std::string(filled, '#') + std::string(bar_width - filled, '-') + "] " + activity);
}

void clear_progress() {
    if (shown_width > 0) std::fprintf(stderr, "\r%*s\r", static_cast<int>(shown_width), "");
    shown_width = 0;
    last_bar = {};
}

}  // namespace cli
