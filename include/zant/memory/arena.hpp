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

/// The blocks that are placed so far. They are filed by periods of a few steps, so that those which are alive together
/// with a new block are found without looking at all of them.
class Occupancy {
public:
    constexpr explicit Occupancy(Index steps)
        : period_steps_{clamped(steps / wanted_periods, 1, longest_period)}, periods_(steps / period_steps_ + 1) {}

    /// Puts `block` in the lowest gap that holds it.
    constexpr void place(Lifetime& block) {
        const Index first = block.first / period_steps_;
        const Index last = block.last / period_steps_;
        block.offset = 0;
        neighbours_.clear();
        for (Index i = first; i <= last; ++i) {
            const Period& period = periods_[i];
            if (period.blocks.size() == most_filed || neighbours_.size() > most_neighbours) {
                block.offset = greater(block.offset, period.top);
                continue;
            }
            for (const Lifetime* other : period.blocks) {
                const bool seen = i > first && other->first < i * period_steps_;
                if (!seen && other->first <= block.last && block.first <= other->last) neighbours_.push_back(other);
            }
        }
        std::sort(neighbours_.begin(), neighbours_.end(),
                  [](const Lifetime* a, const Lifetime* b) { return a->offset < b->offset; });
        for (const Lifetime* other : neighbours_) {
            if (other->offset < block.end()) block.offset = greater(block.offset, other->end());
        }
        for (Index i = first; i <= last; ++i) {
            Period& period = periods_[i];
            period.top = greater(period.top, block.end());
            if (period.blocks.size() < most_filed) period.blocks.push_back(&block);
        }
    }

private:
    /// Short periods leave few blocks to look at, which matters most to a `Model`, whose planning counts against the
    /// compiler's limit on constant evaluation. Long periods keep the cost of a long-lived block low in a large graph.
    static constexpr Index wanted_periods = 32;
    static constexpr Index longest_period = 64;
    /// Beyond these numbers of blocks, a new one goes on top of them without a search, so that planning stays linear.
    static constexpr std::size_t most_filed = 256;
    static constexpr std::size_t most_neighbours = 4 * most_filed;

    struct Period {
        std::vector<const Lifetime*> blocks;
        /// The end of the highest block that is alive in the period.
        Index top = 0;
    };

    Index period_steps_;
    std::vector<Period> periods_;
    std::vector<const Lifetime*> neighbours_;
};

/// Sets every block's offset and returns the arena's size.
///
/// Blocks are placed greedily, the largest first. While the arena is larger than the peak, the blocks that ended up
/// above the peak move forward in the order, and all are placed again. The best attempt is kept.
constexpr Index plan_arena(std::span<Lifetime> blocks, Index steps) {
    constexpr Index most_attempts = 12;
    // The factor by which a block's priority rises: enough to overtake the blocks of twice its size.
    constexpr double promotion = 2.5;
    const Index peak = peak_bytes(blocks, steps);
    const Index good_enough = peak + peak / 64;

    struct Trial {
        Lifetime block;
        double priority;
        Lifetime* original;
    };
    std::vector<Trial> trials;
    for (Lifetime& block : blocks) trials.push_back({block, static_cast<double>(block.bytes), &block});
    Index best = -1;
    for (Index attempt = 0; attempt < most_attempts && (best < 0 || best > good_enough); ++attempt) {
        // Pointers, which take a constant evaluation far fewer steps than the vector's iterators.
        std::sort(trials.data(), trials.data() + trials.size(), [](const Trial& a, const Trial& b) {
            return a.priority != b.priority ? a.priority > b.priority : a.original < b.original;
        });
        Occupancy occupancy{steps};
        Index size = 0;
        for (Trial& trial : trials) {
            occupancy.place(trial.block);
            size = greater(size, trial.block.end());
            if (trial.block.end() > peak) trial.priority *= promotion;
        }
        if (best >= 0 && size >= best) continue;
        best = size;
        for (const Trial& trial : trials) trial.original->offset = trial.block.offset;
    }
    return best;
}

}  // namespace zant::inline ZANT_TARGET::detail
