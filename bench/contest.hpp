// Contests: the same work done by several contenders, which Google Benchmark runs in turns.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace bench {

struct Contest {
    std::string name;
    /// One of these is the work of a call.
    double flops = 0;
    double bytes = 0;
};

using Call = std::function<void()>;

/// `prepare` runs once, outside the timing. The first contender of a contest is the one that others are compared with.
void enter(const Contest& contest, const std::string& contender, std::function<Call()> prepare);

/// Random floats from -0.5 to 0.5 times `scale`, aligned to a cache line.
std::shared_ptr<float> random_floats(std::ptrdiff_t count, float scale = 1);

/// Each program defines this, and enters its contests there.
void enter_contests();

}  // namespace bench
