// The limits of one core, measured: what kernels are compared with.
#pragma once

#include <algorithm>
#include <chrono>
#include <zant/core/buffer.hpp>
#include <zant/dispatch/code.hpp>
#include <zant/dispatch/peak.hpp>
#include <zant/kernels/rect.hpp>

namespace cli {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The shortest of several runs, in seconds.
template <class Function>
double fastest_run(Function function) {
    double fastest = 1;
    for (int run = 0; run < 50; ++run) {
        const Clock::time_point start = Clock::now();
        function();
        fastest = std::min(fastest, seconds_since(start));
    }
    return fastest;
}

/// Independent multiply-adds in registers, per second.
inline double peak_flops() {
    using namespace zant::detail;
    double (*const multiply_adds)() = loop_code<MultiplyAdds>;
    return multiply_adds() / fastest_run(multiply_adds);
}

/// Bytes read and written per second by a copy that is too large for L2.
inline double peak_bytes() {
    using namespace zant::detail;
    constexpr zant::Index count = 1 << 20;
    const Buffer from{count * float_bytes};
    const Buffer to{count * float_bytes};
    fill(from.floats(), count, 1);
    return 2.0 * count * float_bytes /
           fastest_run([&] { copy_rect({from.floats(), 0, 1}, {to.floats(), 0, 1}, 1, count); });
}

}  // namespace cli
