// Storages, the pieces of memory that a network's values lie in, and their offsets in the arena. Several values can be
// views of one storage, as the inputs of a Concat are of its result. `Model` and the walker share this code.
#pragma once

#include <span>
#include <vector>

#include "../ops/quantize.hpp"
#include "address.hpp"
#include "arena.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A piece of memory that values are views of.
struct Storage {
    Address::Space space = Address::Space::arena;
    /// Which input, output or constant.
    Index index = 0;
    Index bytes = 0;
    /// Where it begins in its space.
    Index offset = 0;
    /// The first and the last step that use it.
    Index first = -1;
    Index last = -1;
    /// The storages of operands whose memory it may reuse, if the step that first writes it is the last that reads
    /// them.
    Index replaceable[max_operands]{};
    Index replaceable_count = 0;
    /// The storages of inputs that it may overlap on the same condition, if it begins `lead` bytes below them.
    Index overwritable[2]{-1, -1};
    Index lead = 0;
};

/// A value in memory. The default is an absent input.
struct Placed {
    Index storage = -1;
    /// In elements, as the strides are.
    Index offset = 0;
    Layout layout{};
    ElementType type = ElementType::float32;

    constexpr explicit operator bool() const { return storage >= 0; }
    [[nodiscard]] constexpr const Shape& shape() const { return layout.shape; }
    [[nodiscard]] constexpr Index bytes() const { return shape().product() * size_of(type); }
    [[nodiscard]] constexpr Placed with(const Layout& other) const { return {storage, offset, other, type}; }

    /// `size` elements along `axis`, from `start` on.
    [[nodiscard]] constexpr Placed narrowed(Index axis, Index start, Index size) const {
        Placed result = *this;
        result.offset += start * layout.strides[axis];
        result.layout.shape[axis] = size;
        return result;
    }

    [[nodiscard]] constexpr bool is_at(const Placed& other) const {
        return storage == other.storage && offset == other.offset && same_places(layout, other.layout);
    }
};

/// The tensors of one step: its result, its tail's operands, and then its kernel's own inputs.
using StepTensors = std::span<const Placed>;

/// The grid of a step, whose first `count` tensors are the result and the tail's operands. With `has_tail`, the grid
/// notes which of them hold integers or float16, for the tail to convert.
constexpr Grid grid_of(const Traversal& traversal, StepTensors tensors, Index count, bool has_tail) {
    Layout layouts[1 + max_operands];
    for (Index i = 0; i < count; ++i) layouts[i] = tensors[i].layout;
    Grid grid = make_grid(traversal, layouts, count);
    for (Index i = 0; has_tail && i < count; ++i) {
        if (is_quantized(tensors[i].type) || tensors[i].type == ElementType::float16) grid.types[i] = tensors[i].type;
    }
    return grid;
}

/// Extends the lifetimes of the tensors' storages to `step`, and notes which of them the result could replace. The
/// candidates are the `overwritable` tensors after the result, of which the step reads each element before it writes
/// the result's element in the same place.
constexpr void note_step(std::span<Storage> storages, Index step, StepTensors tensors, Index overwritable) {
    const Placed& result = tensors[0];
    Storage& target = storages[result.storage];
    const bool is_fresh = target.first < 0 && target.bytes == result.bytes();
    for (const Placed& operand : tensors.subspan(1, is_fresh ? overwritable : 0)) {
        Index views = 0;
        for (const Placed& other : tensors) views += other.storage == operand.storage ? 1 : 0;
        const Storage& source = storages[operand.storage];
        if (views == 1 && operand.storage < result.storage && source.space == Address::Space::arena &&
            source.bytes == target.bytes && operand.offset == result.offset &&
            size_of(operand.type) == size_of(result.type) &&
            same_places(expanded(operand.layout, result.shape()), result.layout)) {
            target.replaceable[target.replaceable_count++] = operand.storage;
        }
    }
    for (const Placed& tensor : tensors) {
        if (!tensor) continue;
        Storage& storage = storages[tensor.storage];
        if (storage.first < 0) storage.first = step;
        storage.last = step;
    }
}

/// Makes a plan of `bytes` smaller, and returns its new size. `block_of` has each storage's block, or -1.
using OverlapPlanner = Index (*)(std::span<const Storage> storages, std::span<const Index> block_of,
                                 std::span<Lifetime> blocks, Index bytes);

struct ArenaSize {
    Index bytes = 0;
    /// The most bytes that are alive at once.
    Index peak_bytes = 0;
};

/// Sets the offsets of the storages in the arena. A result takes over the memory of an operand that dies with its step.
/// `overlapping` is `plan_overlaps` for a microcontroller; passed in, so that no other unit compiles it.
constexpr ArenaSize place_in_arena(std::span<Storage> storages, Index steps, OverlapPlanner overlapping = nullptr) {
    std::vector<Lifetime> blocks;
    std::vector<Index> block_of(storages.size(), -1);
    for (std::size_t i = 0; i < storages.size(); ++i) {
        const Storage& storage = storages[i];
        if (storage.space != Address::Space::arena || storage.first < 0) continue;
        for (const Index operand : std::span{storage.replaceable}.first(storage.replaceable_count)) {
            if (block_of[i] < 0 && storages[operand].last == storage.first) block_of[i] = block_of[operand];
        }
        if (block_of[i] < 0) {
            block_of[i] = std::ssize(blocks);
            blocks.push_back({storage.bytes, storage.first});
        }
        blocks[block_of[i]].last = storage.last;
    }
    ArenaSize size{plan_arena(blocks, steps), peak_bytes(blocks, steps)};
    if (overlapping != nullptr) size.bytes = overlapping(storages, block_of, blocks, size.bytes);
    size.peak_bytes = lesser(size.peak_bytes, size.bytes);
    for (std::size_t i = 0; i < storages.size(); ++i) {
        if (block_of[i] >= 0) storages[i].offset = blocks[block_of[i]].offset;
    }
    return size;
}

/// A tensor's address, after `place_in_arena` has given the storages their offsets.
constexpr Address address_of(const Placed& tensor, const Storage* storages) {
    if (!tensor) return {};
    const Storage& storage = storages[tensor.storage];
    return {storage.space, storage.index, storage.offset + tensor.offset * size_of(tensor.type)};
}

}  // namespace zant::inline ZANT_TARGET::detail
