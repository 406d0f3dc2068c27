// Finds memory for the outputs of a run, among the tensors that the caller offers where it can.
#pragma once

#include <span>
#include <vector>

#include "memory_ranges.hpp"
#include "plan.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Memory that has had to grow once is given room to spare, since sizes often rise a little with every run.
constexpr Index grown_size(Index old_bytes, Index bytes) { return greater(bytes, old_bytes + old_bytes / 4); }

/// Frees the old memory before it takes the new.
inline void grow(Buffer& arena, Index bytes) {
    if (bytes <= arena.size() && arena.data() != nullptr) return;
    const Index grown = grown_size(arena.size(), bytes);
    arena = Buffer{};
    arena.reserve(grown);
}

class OutputMemory {
public:
    /// Keeps the outputs that can be written in place, and allocates the others.
    void provide(const Plan& plan, std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
        input_memory_.assign(inputs);
        outputs.resize(plan.outputs.size());
        for (Index i = 0; i < std::ssize(outputs); ++i) {
            if (plan.is_in_place(i)) continue;
            const auto& [type, shape] = plan.outputs[i];
            Tensor& output = outputs[i];
            const Index room = spare_bytes(output);
            bool fits = output && output.type() == type && output.shape() == shape;
            if (!fits && room >= checked_bytes(type, shape)) {
                TensorAccess::retype(output, type, shape);
                fits = true;
            }
            if (fits && (output.size() == 0 || !input_memory_.overlaps(output))) continue;
            if (output.is_borrowed() && fits) fail("the memory of output ", i, " overlaps an input");
            if (output.is_borrowed())
                fail("output ", i, " is ", type, " ", shape, ", but its memory is ", output.type(), " ",
                     output.shape());
            const Index bytes = checked_bytes(type, shape);
            output = with_room(plan.outputs[i], fits ? bytes : grown_size(room, bytes));
        }
    }

    /// Makes `provide` need no allocation for this plan and these `outputs`.
    ZANT_COLD void reserve(const Plan& plan, std::vector<Tensor>& outputs) {
        input_memory_.reserve(plan.inputs.size());
        outputs.resize(plan.outputs.size());
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const Index bytes = checked_bytes(plan.outputs[i].type, plan.outputs[i].shape);
            if (spare_bytes(outputs[i]) < bytes) outputs[i] = with_room(plan.outputs[i], bytes);
        }
    }

private:
    /// The size of a tensor's memory if nothing else can see it, and so it may take another shape; otherwise -1.
    static Index spare_bytes(const Tensor& tensor) {
        const TensorMemory* const memory = TensorAccess::memory(tensor);
        return memory == nullptr || memory->filler() != nullptr || TensorAccess::is_shared(tensor) ? -1
                                                                                                   : memory->capacity();
    }

    ZANT_COLD static Tensor with_room(const TensorType& wanted, Index bytes) {
        Tensor tensor{ElementType::uint8, {bytes}};
        TensorAccess::retype(tensor, wanted.type, wanted.shape);
        return tensor;
    }

    MemoryRanges<> input_memory_;
};

}  // namespace zant::inline ZANT_TARGET::detail
