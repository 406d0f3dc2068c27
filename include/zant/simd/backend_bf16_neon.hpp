// Products of bfloat16 on Arm, whose BFMMLA multiplies two rows of four terms by two columns.
//
//     left     r0: k0 k1 k2 k3 | r1: k0 k1 k2 k3
//     right    c0: k0 k1 k2 k3 | c1: k0 k1 k2 k3      two rows of a panel's pairs, zipped
//     sums     r0c0 r0c1 | r1c0 r1c1
#pragma once

#include "batch.hpp"
#include "bf16_block.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

ZANT_INLINE void round_to_bf16(const float* from, std::uint16_t* to, Index count) {
    Index i = 0;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
        const bfloat16x8_t low = vcvtq_low_bf16_f32(load_terms<float32x4_t>(from + i));
        const uint16x8_t both =
            vreinterpretq_u16_bf16(vcvtq_high_bf16_f32(low, load_terms<float32x4_t>(from + i + lanes)));
        __builtin_memcpy(to + i, &both, sizeof both);
    }
    for (; i < count; ++i) store_as(reinterpret_cast<std::byte*>(to), i, to_bf16(load_one(from + i)));
}

template <Index Height>
ZANT_INLINE void multiply_bf16_tile(const Bf16Block& block, Index row, Index panel) {
    constexpr Index down = Height / 2;
    constexpr Index across = Bf16Block::panel_width / 2;
    float32x4_t sums[down * across];
    ZANT_UNROLL
    for (Index i = 0; i < down * across; ++i) sums[i] = vdupq_n_f32(0);
    const float* right = block.right_at(panel);
    ZANT_NO_UNROLL
    for (Index k = 0; k < block.depth; k += 4, right += 2 * Bf16Block::panel_width) {
        bfloat16x8_t left[down];
        ZANT_UNROLL
        for (Index r = 0; r < down; ++r) {
            left[r] = vreinterpretq_bf16_u16(vcombine_u16(load_terms<uint16x4_t>(block.left_at(row + 2 * r) + k),
                                                          load_terms<uint16x4_t>(block.left_at(row + 2 * r + 1) + k)));
        }
        ZANT_UNROLL
        for (Index c = 0; c < across; c += 2) {
            // Keeps GCC from moving all the loads to the top, which would spill the sums.
            asm volatile("");
            const auto first = load_terms<uint32x4_t>(right + 2 * c);
            const auto second = load_terms<uint32x4_t>(right + Bf16Block::panel_width + 2 * c);
            const bfloat16x8_t columns[]{vreinterpretq_bf16_u32(vzip1q_u32(first, second)),
                                         vreinterpretq_bf16_u32(vzip2q_u32(first, second))};
            ZANT_UNROLL
            for (Index i = 0; i < 2 * down; ++i) {
                float32x4_t& sum = sums[i % down * across + c + i / down];
                sum = vbfmmlaq_f32(sum, left[i % down], columns[i / down]);
            }
        }
    }
    float* const to = block.sums_at(row, panel);
    ZANT_UNROLL
    for (Index i = 0; i < down * across; i += 2) {
        float* const upper = to + i / across * 2 * Bf16Block::most_columns + i % across * 2;
        vst1q_f32(upper, vcombine_f32(vget_low_f32(sums[i]), vget_low_f32(sums[i + 1])));
        vst1q_f32(upper + Bf16Block::most_columns, vcombine_f32(vget_high_f32(sums[i]), vget_high_f32(sums[i + 1])));
    }
}

ZANT_NOINLINE inline void multiply_bf16(const Bf16Block& block) {
    for (Index panel = 0; panel < block.panels; ++panel) {
        block.for_each_tile<6>([&]<Index Height>(Index row)
                                   ZANT_LAMBDA_INLINE { multiply_bf16_tile<Height>(block, row, panel); });
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::native
