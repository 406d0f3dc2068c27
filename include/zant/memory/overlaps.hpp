// Plans an arena in which a step's result may overwrite the input that dies with the step.
//
// A kernel that writes in the order in which it reads needs only a *lead*: its result begins that many bytes below its
// input. Through a run of such steps the tensors drift downwards, until one fits above its input again:
//
//     step 0            [ input      ]
//     step 1          [ result     ]
//     step 2      [ larger result    ]
//     step 3    [ small ]
//     step 4                 [ next  ]
#pragma once

#include <span>
#include <vector>

#include "../lowering/lower_micro.hpp"
#include "placement.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Places the tensors of a microcontroller's step, with copies for those that lie in another order, and notes which
/// inputs its `result` may overwrite. `add` gets the tensors before `micro_tensor::packed`, and adds the step.
template <class Graph>
constexpr void place_micro_step(Placement<Graph>& placement, const MicroGroup& group, Index result, Placed x,
                                Placed second, auto copy, auto add) {
    const auto in_order = [&](const Placed& tensor, const Dims& order) {
        return !tensor || is_dense(tensor.layout, order)
                   ? tensor
                   : placement.temporary(tensor.type, dense(tensor.shape(), order));
    };
    for (Placed* input : {&x, &second}) {
        const Placed ordered = in_order(*input, input == &x ? group.input_order : group.second_order);
        if (ordered) copy(std::exchange(*input, ordered), ordered);
    }
    const Placed wanted = placement.choose(result, group.result_order, Fit::exact);
    const Placed y = in_order(wanted, group.result_order);
    Placed work;
    Index lead = 0;
    group.visit([&](const auto& kernel) {
        work = placement.temporary(ElementType::int8, dense({kernel.work_bytes()}));
        lead = kernel.lead();
    });

    const std::span<Storage> storages = placement.storages();
    const auto is_whole = [&](const Placed& tensor) {
        return tensor && storages[tensor.storage].bytes == tensor.bytes();
    };
    Storage& target = storages[y.storage];
    if (target.first < 0 && is_whole(y) && (second.storage != x.storage || second.bytes() == x.bytes())) {
        target.lead = lead;
        if (is_whole(x)) target.overwritable[0] = x.storage;
        if (is_whole(second) && second.bytes() == y.bytes()) target.overwritable[1] = second.storage;
    }
    const Placed tensors[]{y, x, second, work};
    add(StepTensors{tensors});
    copy(y, wanted);
}

/// Block `result` may overlap block `input` if it begins at least `lead` bytes below it.
struct Overwrite {
    Index result;
    Index input;
    Index lead;
};

/// Searches for a plan within a given size. Blocks are placed in the order of time, each at one end of a gap.
class OverlapSearch {
public:
    constexpr OverlapSearch(std::span<const Lifetime> blocks, std::span<const Overwrite> overwrites)
        : blocks_{blocks.begin(), blocks.end()}, neighbours_(blocks.size(), std::vector<Neighbour>{}) {
        for (Index i = 0; i < std::ssize(blocks); ++i) {
            // Blocks come nearly in the order of time.
            auto place = order_.end();
            while (place != order_.begin() && blocks[*(place - 1)].first > blocks[i].first) --place;
            order_.insert(place, i);
        }
        std::vector<Index> alive;
        for (const Index block : order_) {
            std::erase_if(alive, [&](Index other) { return blocks[other].last < blocks[block].first; });
            for (const Index other : alive) neighbours_[block].push_back({other, size_of_block(block)});
            alive.push_back(block);
        }
        for (const Overwrite& overwrite : overwrites) {
            for (Neighbour& neighbour : neighbours_[overwrite.result]) {
                if (neighbour.block == overwrite.input)
                    neighbour.lead = lesser(neighbour.lead, round_up(overwrite.lead, alignment));
            }
        }
    }

    /// If it finds one, it sets the blocks' offsets.
    constexpr bool fits(Index bytes, std::span<Lifetime> blocks) {
        // How many places it may try for each block on average, so that planning stays linear.
        constexpr Index patience = 16;
        // For each block so far, the offsets that are still to be tried.
        std::vector<std::vector<Index>> open;
        for (Index budget = patience * std::ssize(order_); open.size() < order_.size(); --budget) {
            open.push_back(offsets_for(order_[open.size()], bytes));
            while (!open.empty() && open.back().empty()) open.pop_back();
            if (open.empty() || budget == 0) return false;
            blocks_[order_[open.size() - 1]].offset = open.back().back();
            open.back().pop_back();
        }
        for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i].offset = blocks_[i].offset;
        return true;
    }

private:
    /// An earlier block that is still alive. The new one lies above it, or begins at least `lead` below it.
    struct Neighbour {
        Index block;
        Index lead;
    };

    [[nodiscard]] constexpr Index size_of_block(Index block) const { return round_up(blocks_[block].bytes, alignment); }

    /// The lowest and the highest offset that is free. The highest leaves the most room to drift, and is tried first. A
    /// block that lives for one step hinders no later one, and takes the lowest.
    [[nodiscard]] constexpr std::vector<Index> offsets_for(Index block, Index bytes) const {
        const Index top = bytes - size_of_block(block);
        Index lowest = top + 1;
        Index highest = -1;
        const auto consider = [&](Index offset) {
            bool is_free = offset >= 0 && offset <= top;
            for (const auto& [other, lead] : neighbours_[block])
                is_free = is_free && (offset >= blocks_[other].end() || offset <= blocks_[other].offset - lead);
            if (!is_free) return;
            lowest = lesser(lowest, offset);
            highest = greater(highest, offset);
        };
        consider(0);
        consider(top);
        for (const auto& [other, lead] : neighbours_[block]) {
            consider(blocks_[other].end());
            consider(blocks_[other].offset - lead);
        }
        if (highest < 0) return {};
        if (lowest == highest || blocks_[block].first == blocks_[block].last) return {lowest};
        return {lowest, highest};
    }

    std::vector<Lifetime> blocks_;
    std::vector<Index> order_;
    std::vector<std::vector<Neighbour>> neighbours_;
};

/// An `OverlapPlanner`.
constexpr Index plan_overlaps(std::span<const Storage> storages, std::span<const Index> block_of,
                              std::span<Lifetime> blocks, Index bytes) {
    std::vector<Overwrite> overwrites;
    for (std::size_t i = 0; i < storages.size(); ++i) {
        for (const Index input : storages[i].overwritable) {
            if (input >= 0 && block_of[i] >= 0 && block_of[input] >= 0 &&
                blocks[block_of[input]].last == storages[i].first)
                overwrites.push_back({block_of[i], block_of[input], storages[i].lead});
        }
    }
    OverlapSearch search{blocks, overwrites};
    Index too_few = 0;
    while (bytes - too_few > alignment) {
        const Index middle = round_up((too_few + bytes) / 2 - alignment + 1, alignment);
        (search.fits(middle, blocks) ? bytes : too_few) = middle;
    }
    return bytes;
}

}  // namespace zant::inline ZANT_TARGET::detail
