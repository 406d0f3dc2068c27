// Any function of one byte, as a table.
#pragma once

#include <cstdint>

#include "../simd/bytes.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Maps the grid's tensor 1 to its tensor 0. The kernel's own input is the table, with an entry for each bit pattern.
struct LookupKernel {
    static constexpr bool writes_once = true;

    Elements elements;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        for_each_block(*call.epilogue.grid, elements.of(items), [&](const Block& block) {
            run_block(call.input<std::uint8_t>(0), raw_rect(call.epilogue, 1, 1, block),
                      raw_rect(call.epilogue, 0, 1, block), block);
        });
    }

    static void run_block(const std::uint8_t* table, RawRect from, RawRect to, const Block& block) {
        if (to.column_stride == 1 && from.column_stride != 1) {
            copy_byte_rect(from, to, block.rows, block.columns);
            from = to;
        }
        for (Index row = 0; row < block.rows; ++row) {
            const auto* const x = reinterpret_cast<const std::uint8_t*>(from.data) + row * from.row_stride;
            auto* const y = reinterpret_cast<std::uint8_t*>(to.data) + row * to.row_stride;
            if (to.column_stride == 1) {
                look_up(table, x, y, block.columns);
            } else {
                for (Index i = 0; i < block.columns; ++i) y[i * to.column_stride] = table[x[i * from.column_stride]];
            }
        }
    }
};
ZANT_FIELDS(LookupKernel, elements)

}  // namespace zant::inline ZANT_TARGET::detail
