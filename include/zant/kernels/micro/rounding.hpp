// From 32-bit sums to bytes, in integers:
//
//     result = saturate(round(sum * multiplier / 2^shift) + zero point)
//
// The product is exact, and is rounded once, halves upwards. So every unit gives the same bits.
#pragma once

#include <cstdint>

#include "layer.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// At most this, so that a zero point still fits in a word after it is shifted up by all but 32.
inline constexpr int largest_micro_shift = 54;

struct MicroRounding {
    /// Of output channel 0. With a `multiplier_step` of 0, there are four equal ones.
    const MicroWord* multipliers;
    Index multiplier_step;
    std::int32_t shift;
    std::int32_t zero;
    /// Null, or an entry for each bit pattern.
    const std::int8_t* table;

    ZANT_INLINE MicroRounding(const MicroLayer& layer, const MicroWord* packed)
        : multipliers{packed + layer.multipliers_at()},
          multiplier_step{layer.has_one_scale ? 0 : 1},
          shift{packed[micro_header::shift]},
          zero{packed[micro_header::result_zero]},
          table{layer.has_table ? reinterpret_cast<const std::int8_t*>(packed + micro_header::words) : nullptr} {}
};

/// Sums of `rows` pixels and `columns` channels, and where their bytes go.
struct SumBlock {
    const MicroWord* sums;
    Index sums_stride;
    std::int8_t* to;
    Index stride;
    Index rows;
    /// The first of the channels.
    Index column;
    Index columns;
};

/// The formula itself, for the columns from `first` on. It serves the columns that are left over, and scales from a
/// quarter up, which trained networks rarely have.
ZANT_NOINLINE inline void round_plainly(const MicroRounding& rounding, const SumBlock& block, Index first) {
    for (Index row = 0; row < block.rows; ++row) {
        for (Index i = first; i < block.columns; ++i) {
            const std::int64_t product = std::int64_t{block.sums[row * block.sums_stride + i]} *
                                         rounding.multipliers[(block.column + i) * rounding.multiplier_step];
            const std::int64_t steps = (((product >> (rounding.shift - 1)) + 1) >> 1) + rounding.zero;
            block.to[row * block.stride + i] =
                static_cast<std::int8_t>(steps < INT8_MIN ? INT8_MIN : (steps > INT8_MAX ? INT8_MAX : steps));
        }
    }
}

/// Whole groups of four columns, where the shift leaves only bits of the product's high word.
template <class Unit>
ZANT_NOINLINE void round_fine(const MicroRounding& rounding, const SumBlock& block) {
    const int shift = rounding.shift - 32;
    const std::int32_t offset = (2 * rounding.zero + 1) * (std::int32_t{1} << (shift - 1));
    const Index step = micro_tile * rounding.multiplier_step;
    const MicroWord* const first = rounding.multipliers + block.column * rounding.multiplier_step;
    // Copies, which the compiler need not load again after each store of bytes.
    auto [row_sums, sums_stride, row_bytes, stride, rows, column, columns] = block;
    for (const Index groups = columns >> 2; rows > 0; --rows, row_sums += sums_stride, row_bytes += stride) {
        const MicroWord* sums = row_sums;
        const MicroWord* multipliers = first;
        std::int8_t* to = row_bytes;
        ZANT_NO_UNROLL
        for (Index left = groups; left > 0; --left, sums += 4, multipliers += step, to += 4)
            Unit::round_four(sums, multipliers, offset, shift, to);
    }
}

ZANT_NOINLINE inline void look_up_block(const std::int8_t* table, const SumBlock& block) {
    for (Index row = 0; row < block.rows; ++row) {
        std::int8_t* const first = block.to + row * block.stride;
        for (std::int8_t *at = first, *const end = first + block.columns; at != end; ++at)
            *at = table[static_cast<std::uint8_t>(*at)];
    }
}

template <class Unit>
ZANT_INLINE void round_block(const MicroRounding& rounding, const SumBlock& block) {
    const Index done = rounding.shift > 32 ? block.columns & ~3 : 0;
    if (done > 0) round_fine<Unit>(rounding, block);
    if (done < block.columns) round_plainly(rounding, block, done);
    if (rounding.table != nullptr) look_up_block(rounding.table, block);
}

}  // namespace zant::inline ZANT_TARGET::detail
