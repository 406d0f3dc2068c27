// Products of bfloat16 with AVX-512, whose VDPBF16PS adds two terms to each of 16 sums.
#pragma once

#include "batch.hpp"
#include "bf16_block.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

ZANT_INLINE void round_to_bf16(const float* from, std::uint16_t* to, Index count) {
    Index i = 0;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
        // The second operand gives the lower half.
        const __m512bh both = _mm512_cvtne2ps_pbh(_mm512_loadu_ps(from + i + lanes), _mm512_loadu_ps(from + i));
        _mm512_storeu_si512(to + i, __m512i(both));
    }
    for (; i < count; i += lanes) {
        const __mmask16 mask = first_lanes(lesser(count - i, lanes));
        _mm256_mask_storeu_epi16(to + i, mask, __m256i(_mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(mask, from + i))));
    }
}

/// A register holds one row of a panel.
template <Index Height, Index Panels>
ZANT_INLINE void multiply_bf16_tile(const Bf16Block& block, Index row) {
    __m512 sums[Height * Panels];
    ZANT_UNROLL
    for (Index i = 0; i < Height * Panels; ++i) sums[i] = _mm512_setzero_ps();
    const float* right = block.right;
    ZANT_NO_UNROLL
    for (Index k = 0; k < block.depth; k += 2, right += lanes) {
        __m512i weights[Panels];
        ZANT_UNROLL
        for (Index p = 0; p < Panels; ++p) {
            weights[p] = _mm512_loadu_si512(right + p * Bf16Block::panel_floats(block.depth));
            hide(weights[p]);  // Or GCC may load them again for each row.
        }
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r) {
            const __m512i pair = _mm512_set1_epi32(load_terms<std::int32_t>(block.left_at(row + r) + k));
            ZANT_UNROLL
            for (Index p = 0; p < Panels; ++p)
                sums[r * Panels + p] = _mm512_dpbf16_ps(sums[r * Panels + p], __m512bh(weights[p]), __m512bh(pair));
        }
    }
    float* const to = block.sums_at(row, 0);
    ZANT_UNROLL
    for (Index i = 0; i < Height * Panels; ++i)
        _mm512_storeu_ps(to + i / Panels * Bf16Block::most_columns + i % Panels * lanes, sums[i]);
}

template <Index Panels>
ZANT_NOINLINE void multiply_bf16_panels(const Bf16Block& block) {
    // The sums take at most three quarters of the registers.
    block.for_each_tile<(Panels > 2 ? 6 : 8)>(
        [&]<Index Height>(Index row) ZANT_LAMBDA_INLINE { multiply_bf16_tile<Height, Panels>(block, row); });
}

inline void multiply_bf16(const Bf16Block& block) {
    switch (block.panels) {
        case 1: multiply_bf16_panels<1>(block); break;
        case 2: multiply_bf16_panels<2>(block); break;
        case 3: multiply_bf16_panels<3>(block); break;
        default: multiply_bf16_panels<4>(block);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::native
