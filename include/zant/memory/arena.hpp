// Places tensors in one block of memory so that those alive at the same time do not overlap.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Memory that is in use from step `first` through step `last`.
struct Lifetime {
    Index bytes = 0;
    Index first = 0;
    Index last = 0;
    /// What the planner sets.
    Index offset = 0;

    [[nodiscard]] constexpr Index end() const { return offset + round_up(bytes, alignment); }
};

/// The most bytes that are alive at once: no plan can be smaller.
constexpr Index peak_bytes(std::span<const Lifetime> blocks, Index steps) {
    // Without the 0, here and below, libstdc++ 12 fills the vector in a way that Clang rejects at compile time.
    std::vector<Index> changes(steps + 1, 0);
    for (const Lifetime& block : blocks) {
        changes[block.first] += round_up(block.bytes, alignment);
        changes[block.last + 1] -= round_up(block.bytes, alignment);
    }
    Index peak = 0;
    Index alive = 0;
    for (const Index change : changes) peak = greater(peak, alive += change);
    return peak;
}

/// The blocks placed so far, filed by time, so that finding a block's neighbours does not look at them all.
class Occupancy {
public:
    constexpr explicit Occupancy(Index steps) : periods_(steps / period_steps + 1) {}

    /// Puts `block` in the lowest gap that holds it.
    constexpr void place(Lifetime& block) {
        const std::span<Period> spanned{periods_.data() + block.first / period_steps,
                                        periods_.data() + block.last / period_steps + 1};
        block.offset = 0;
        neighbours_.clear();
        for (const Period& period : spanned) {
            if (period.blocks.size() == crowd || neighbours_.size() > 4 * crowd) {
                block.offset = greater(block.offset, period.top);
                continue;
            }
            for (const Lifetime* other : period.blocks) {
                const bool seen =
                    &period != spanned.data() && other->first < (&period - periods_.data()) * period_steps;
                if (!seen && other->first <= block.last && block.first <= other->last) neighbours_.push_back(other);
            }
        }
        std::sort(neighbours_.begin(), neighbours_.end(),
                  [](const Lifetime* a, const Lifetime* b) { return a->offset < b->offset; });
        for (const Lifetime* other : neighbours_) {
            if (other->offset < block.end()) block.offset = greater(block.offset, other->end());
        }
        for (Period& period : spanned) {
            period.top = greater(period.top, block.end());
            if (period.blocks.size() < crowd) period.blocks.push_back(&block);
        }
    }

private:
    static constexpr Index period_steps = 64;
    /// Where this many blocks meet, a new one simply goes on top, and planning stays linear.
    static constexpr std::size_t crowd = 256;

    struct Period {
        std::vector<const Lifetime*> blocks;
        Index top = 0;
    };

    std::vector<Period> periods_;
    std::vector<const Lifetime*> neighbours_;
};

/// Places the blocks in descending order of `priority`, and returns the arena's size.
constexpr Index place_blocks(std::span<Lifetime> blocks, Index steps, const std::vector<double>& priority) {
    std::vector<std::size_t> order(blocks.size(), 0);
    for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
        return priority[a] != priority[b] ? priority[a] > priority[b] : a < b;
    });
    Occupancy occupancy{steps};
    Index size = 0;
    for (const std::size_t i : order) {
        occupancy.place(blocks[i]);
        size = greater(size, blocks[i].end());
    }
    return size;
}

/// Sets every block's offset and returns the arena's size. Large blocks go first; while that leaves the arena above the
/// peak, the blocks that ended up highest move forward in the order, and the best attempt is kept.
constexpr Index plan_arena(std::span<Lifetime> blocks, Index steps) {
    constexpr Index attempts = 12;
    const Index peak = peak_bytes(blocks, steps);
    std::vector<double> priority;
    for (const Lifetime& block : blocks) priority.push_back(static_cast<double>(block.bytes));
    std::vector<Lifetime> trial(blocks.begin(), blocks.end());
    Index best = -1;
    for (Index attempt = 0; attempt < attempts && (best < 0 || best > peak + peak / 64); ++attempt) {
        const Index size = place_blocks(trial, steps, priority);
        if (best < 0 || size < best) {
            best = size;
            std::copy(trial.begin(), trial.end(), blocks.begin());
        }
        for (std::size_t i = 0; i < trial.size(); ++i) priority[i] *= trial[i].end() > peak ? 2.5 : 1;
    }
    return best;
}

}  // namespace zant::inline ZANT_TARGET::detail
