// The operands of one block of a product of bfloat16, as every instruction set reads them.
//
// A bfloat16 is the upper half of a float. The instructions multiply two neighbouring terms of a sum at once, so the
// weights lie in pairs, and a pair takes the place of one float:
//
//     left     [row][term]                      zeros follow the last term, up to a multiple of 32
//     right    [panel][term / 2][16 columns]    the even term in a word's low half; zeros fill the panels likewise
//     sums     [row][64 columns]                floats
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The nearest bfloat16, or the even one of two. A NaN stays one.
constexpr std::uint16_t to_bf16(float x) {
    const auto bits = __builtin_bit_cast(std::uint32_t, x);
    const bool is_nan = (bits & 0x7FFF'FFFFU) > 0x7F80'0000U;
    return static_cast<std::uint16_t>((is_nan ? bits | 0x40'0000U : bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U);
}

/// Asks for sums = left * right. Rows of `left` may be read up to a multiple of `row_step`, and their sums be written.
struct Bf16Block {
    // An AMX tile holds 16 rows of 32 terms, or of 16 sums.
    static constexpr Index row_step = 16;
    static constexpr Index depth_step = 32;
    static constexpr Index panel_width = 16;
    /// The sums take 8 KiB, which leaves most of L1 to the factors.
    static constexpr Index most_rows = 32;
    static constexpr Index most_columns = 64;

    const std::uint16_t* left;
    Index left_stride;
    Index rows;
    const float* right;
    Index panels;
    Index depth;
    float* sums;

    static constexpr Index panel_floats(Index terms) { return round_up(terms, depth_step) / 2 * panel_width; }

    [[nodiscard]] const std::uint16_t* left_at(Index row) const { return left + row * left_stride; }
    [[nodiscard]] const float* right_at(Index panel) const { return right + panel * panel_floats(depth); }
    [[nodiscard]] float* sums_at(Index row, Index panel) const {
        return sums + row * most_columns + panel * panel_width;
    }

    /// Calls `tile.operator()<Height>(row)` down the rows. The last few go in tiles of two.
    template <Index Height>
    ZANT_INLINE void for_each_tile(auto tile) const {
        Index row = 0;
        for (; row + Height <= round_up(rows, 2); row += Height) tile.template operator()<Height>(row);
        for (; row < rows; row += 2) tile.template operator()<2>(row);
    }
};

/// Loads terms into a word or a vector. Bytewise, since they lie in scratch memory, whose type is float.
template <class T>
ZANT_INLINE T load_terms(const void* from) {
    T terms{};
    __builtin_memcpy(&terms, from, sizeof terms);
    return terms;
}

}  // namespace zant::inline ZANT_TARGET::detail
