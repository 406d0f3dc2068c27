// Turns the storages that steps refer to into addresses: shared constants, and offsets in one arena.
#pragma once

#include <vector>

#include "../memory/arena.hpp"
#include "placement.hpp"
#include "weight_pool.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Until this has run, the `index` of a step's address is a storage's.
class AddressAssigner {
public:
    ZANT_COLD static void assign(Plan& plan, const std::vector<Storage>& storages, WeightPool& pool) {
        AddressAssigner assigner{plan, storages};
        assigner.find_lifetimes();
        plan.peak_bytes = peak_bytes(assigner.blocks_, std::ssize(plan.steps));
        plan.tensor_bytes = plan_arena(assigner.blocks_, std::ssize(plan.steps));
        assigner.resolve(pool);
    }

private:
    AddressAssigner(Plan& plan, const std::vector<Storage>& storages)
        : plan_{&plan}, storages_{&storages}, last_use_(storages.size()), slot_(storages.size(), -1) {}

    ZANT_COLD void find_lifetimes() {
        for (Index i = 0; i < std::ssize(plan_->steps); ++i) {
            for (const Address& address : plan_->steps[i]->tensors)
                last_use_[address.index] = address.space == Address::Space::arena ? i : last_use_[address.index];
        }
        for (Index i = 0; i < std::ssize(plan_->steps); ++i) {
            const PlannedStep& step = *plan_->steps[i];
            for (const Address& address : step.tensors) {
                if (address.space != Address::Space::arena || slot_[address.index] >= 0) continue;
                const Index reused = &address == step.tensors.data() ? dying_twin(step, i) : -1;
                slot_[address.index] = reused >= 0 ? reused : std::ssize(blocks_);
                if (reused < 0) blocks_.push_back({(*storages_)[address.index].bytes, i});
                blocks_[slot_[address.index]].last = last_use_[address.index];
            }
        }
    }

    /// The block of an operand that the step can overwrite as it goes: laid out as the result, and never read again.
    [[nodiscard]] ZANT_COLD Index dying_twin(const PlannedStep& step, Index position) const {
        const Address& result = step.tensors[0];
        for (Index t = 1; t < step.grid.tensors && step.kernel_type->writes_once; ++t) {
            const Address& operand = step.tensors[t];
            Index readers = 0;
            for (const Address& other : step.tensors)
                readers += other.space == operand.space && other.index == operand.index ? 1 : 0;
            const Index bytes = step.result.shape.product() * size_of(step.type);
            if (operand.space == Address::Space::arena && last_use_[operand.index] == position && readers == 1 &&
                operand.offset == result.offset && size_of(step.grid.types[t]) == size_of(step.grid.types[0]) &&
                step.grid.strides[t] == step.grid.strides[0] && (*storages_)[operand.index].bytes == bytes &&
                (*storages_)[result.index].bytes == bytes) {
                return slot_[operand.index];
            }
        }
        return -1;
    }

    ZANT_COLD void resolve(WeightPool& pool) {
        std::unordered_map<const void*, Index> known;
        for (const auto& step : plan_->steps) {
            for (Address& address : step->tensors) {
                if (address.space == Address::Space::absent) continue;
                const Storage& storage = (*storages_)[address.index];
                Index& slot = slot_[address.index];
                if (address.space == Address::Space::arena) address.offset += blocks_[slot].offset;
                if (address.space == Address::Space::constant && slot < 0) {
                    const Tensor shared = pool.share(storage.constant);
                    slot = known.try_emplace(shared.data(), std::ssize(plan_->constants)).first->second;
                    if (slot == std::ssize(plan_->constants)) plan_->constants.push_back(shared);
                }
                address.index = address.space == Address::Space::constant ? slot : storage.index;
            }
        }
    }

    Plan* plan_;
    const std::vector<Storage>* storages_;
    std::vector<Index> last_use_;
    /// For each storage, its block or its place among the plan's constants.
    std::vector<Index> slot_;
    std::vector<Lifetime> blocks_;
};

}  // namespace zant::inline ZANT_TARGET::detail
