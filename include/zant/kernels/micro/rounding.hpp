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

/// For scales from a quarter up, which the high word of the product cannot hold. Trained networks rarely have them.
ZANT_NOINLINE inline void round_coarse_row(const MicroRounding& rounding, const MicroWord* sums, Index column,
                                           Index columns, std::int8_t* to) {
    for (Index i = 0; i < columns; ++i) {
        const std::int64_t product =
            std::int64_t{sums[i]} * rounding.multipliers[(column + i) * rounding.multiplier_step];
        const std::int64_t steps = (((product >> (rounding.shift - 1)) + 1) >> 1) + rounding.zero;
        to[i] = static_cast<std::int8_t>(steps < INT8_MIN ? INT8_MIN : (steps > INT8_MAX ? INT8_MAX : steps));
    }
}

/// The usual case, in which the shift leaves only bits of the product's high word.
template <class Unit>
ZANT_NOINLINE void round_fine(const MicroRounding& rounding, const SumBlock& block) {
    const int shift = rounding.shift - 32;
    const std::int32_t offset = (2 * rounding.zero + 1) * (std::int32_t{1} << (shift - 1));
    const Index step = micro_tile * rounding.multiplier_step;
    for (Index row = 0; row < block.rows; ++row) {
        const MicroWord* sums = block.sums + row * block.sums_stride;
        const MicroWord* multipliers = rounding.multipliers + block.column * rounding.multiplier_step;
        std::int8_t* to = block.to + row * block.stride;
        ZANT_NO_UNROLL
        for (const std::int8_t* const end = to + (block.columns & -micro_tile); to != end; to += micro_tile) {
            Unit::round_four(sums, multipliers, offset, shift, to);
            sums += micro_tile;
            multipliers += step;
        }
        ZANT_NO_UNROLL
        for (Index i = block.columns & (micro_tile - 1); i-- > 0;)
            to[i] = Unit::round(sums[i], multipliers[i], offset, shift);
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
    if (rounding.shift > 32) [[likely]] {
        round_fine<Unit>(rounding, block);
    } else {
        for (Index row = 0; row < block.rows; ++row) {
            round_coarse_row(rounding, block.sums + row * block.sums_stride, block.column, block.columns,
                             block.to + row * block.stride);
        }
    }
    if (rounding.table != nullptr) look_up_block(rounding.table, block);
}

}  // namespace zant::inline ZANT_TARGET::detail
