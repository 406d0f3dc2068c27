// The strided copy that every change of layout comes down to.
#pragma once

#include <cstddef>

#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Copies the grid's tensor 1 to its tensor 0.
struct CopyKernel {
    Elements elements;
    Index element_bytes = float_bytes;

    /// The target's own order, except that the source's dense axis is moved to become the grid's rows. A transposition
    /// then reads and writes whole vectors.
    ZANT_COLD ZANT_NOINLINE static constexpr Traversal traversal(const Layout& target, const Layout& source) {
        Dims order = order_of(target);
        Index inner = -1;
        for (Index i = 0; i < order.size(); ++i) {
            if (source.shape[order[i]] > 1 && source.strides[order[i]] == 1) inner = i;
        }
        // Axes that merge in both tensors move together.
        const auto merges = [&](Index i) {
            const Index slow = order[i];
            const Index fast = order[i + 1];
            return target.shape[slow] == 1 || target.shape[fast] == 1 ||
                   (target.strides[slow] == target.strides[fast] * target.shape[fast] &&
                    source.strides[slow] == source.strides[fast] * source.shape[fast]);
        };
        Index columns = order.size() - 1;
        while (columns > 0 && merges(columns - 1)) --columns;
        if (inner < 0 || inner >= columns - 1) return {order};
        Index rows = inner;
        while (rows > 0 && merges(rows - 1)) --rows;
        const Dims others = concatenated(part(order, 0, rows), part(order, inner + 1, columns));
        return {concatenated(concatenated(others, part(order, rows, inner + 1)), part(order, columns, order.size()))};
    }

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        const Epilogue& both = call.epilogue;
        for_each_block(*both.grid, elements.of(items), [&](const Block& block) {
            copy_raw_rect(element_bytes, raw_rect(both, 1, element_bytes, block),
                          raw_rect(both, 0, element_bytes, block), block.rows, block.columns);
        });
    }
};
ZANT_FIELDS(CopyKernel, elements, element_bytes)

}  // namespace zant::inline ZANT_TARGET::detail
