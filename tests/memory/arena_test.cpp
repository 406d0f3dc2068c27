#include <doctest/doctest.h>

#include <vector>
#include <zant/memory/arena.hpp>

#include "../support/random.hpp"

namespace zant::detail {
namespace {

using test::fused::Random;

constexpr bool is_sound(std::span<const Lifetime> blocks, Index size) {
    for (const Lifetime& a : blocks) {
        if (a.offset < 0 || a.offset % alignment != 0 || a.offset + a.bytes > size) return false;
        for (const Lifetime& b : blocks) {
            const bool meet = &a != &b && a.first <= b.last && b.first <= a.last && a.bytes > 0 && b.bytes > 0;
            if (meet && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes) return false;
        }
    }
    return true;
}

// A chain needs two places, which take turns.
static_assert([] {
    Lifetime blocks[]{{100, 0, 1}, {128, 1, 2}, {65, 2, 3}, {1, 3, 3}};
    const Index size = plan_arena(blocks, 4);
    return size == 256 && size == peak_bytes(blocks, 4) && is_sound(blocks, size);
}());

static_assert(plan_arena({}, 0) == 0);

// A `Model` plans its arena within the compiler's default limit, even if its sizes make the planner try every attempt.
static_assert([] {
    constexpr Index layers = 120;
    Lifetime blocks[layers];
    for (Index i = 0; i < layers; ++i) blocks[i] = {4096 * (2 + i % 3), i, i + 1};
    return plan_arena(blocks, layers + 1) <= 4096 * (2 + 3 + 4);
}());

/// Each step makes a block. Most die at the next, and one in `skips` lives for up to `reach` steps.
std::vector<Lifetime> network(Random& random, Index steps, Index skips, Index reach) {
    std::vector<Lifetime> blocks(steps);
    for (Index step = 0; step < steps; ++step) {
        const Index last = step + (random.one_in(skips) ? random.between(0, reach) : 1);
        blocks[step] = {random.one_in(50) ? 0 : 100 * random.size(3000), step, lesser(last, steps - 1)};
    }
    return blocks;
}

TEST_CASE("blocks that are alive together never overlap, and the arena is near the peak") {
    double excess = 0;
    constexpr int trials = 100;
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
        INFO("seed ", seed);
        Random random{seed};
        const Index steps = random.between(10, 300);
        std::vector<Lifetime> blocks = network(random, steps, 4, random.between(2, 100));
        const Index size = plan_arena(blocks, steps);
        const Index peak = peak_bytes(blocks, steps);
        CHECK(is_sound(blocks, size));
        CHECK(size >= peak);
        CHECK(size <= peak + peak / 4);
        excess += static_cast<double>(size - peak) / static_cast<double>(peak) / trials;
    }
    CHECK(excess < 0.03);
}

TEST_CASE("nor do they where very many are alive") {
    Random random{1};
    std::vector<Lifetime> blocks = network(random, 1500, 1, 1000);
    CHECK(is_sound(blocks, plan_arena(blocks, 1500)));
}

}  // namespace
}  // namespace zant::detail
