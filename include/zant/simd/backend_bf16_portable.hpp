// Products of bfloat16 without instructions for them. Each pair is split into two floats, whose products are exact.
#pragma once

#include "bf16_block.hpp"
#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail::native {

ZANT_INLINE void round_to_bf16(const float* from, std::uint16_t* to, Index count) {
    for (Index i = 0; i < count; ++i) store_as(reinterpret_cast<std::byte*>(to), i, to_bf16(load_one(from + i)));
}

template <Index Height>
ZANT_INLINE void multiply_bf16_tile(const Bf16Block& block, Index row, Index panel) {
    constexpr Index vectors = Bf16Block::panel_width / lanes;
    const auto even = [](Words pairs) ZANT_LAMBDA_INLINE { return as_floats(pairs << 16U); };
    const auto odd = [](Words pairs) ZANT_LAMBDA_INLINE { return as_floats(pairs & 0xFFFF'0000U); };
    simd::Floats sums[Height * vectors];
    ZANT_UNROLL
    for (Index i = 0; i < Height * vectors; ++i) sums[i] = 0;
    const float* right = block.right_at(panel);
    ZANT_NO_UNROLL
    for (Index k = 0; k < block.depth; k += 2, right += Bf16Block::panel_width) {
        ZANT_UNROLL
        for (Index i = 0; i < Height * vectors; ++i) {
            const Words a = all_words(load_terms<std::uint32_t>(block.left_at(row + i / vectors) + k));
            const Words b = load_words(right + i % vectors * lanes);
            sums[i] = simd::fma(odd(a), odd(b), simd::fma(even(a), even(b), sums[i]));
        }
    }
    ZANT_UNROLL
    for (Index i = 0; i < Height * vectors; ++i)
        detail::store(block.sums_at(row + i / vectors, panel) + i % vectors * lanes, sums[i]);
}

ZANT_NOINLINE inline void multiply_bf16(const Bf16Block& block) {
    for (Index panel = 0; panel < block.panels; ++panel) {
        block.for_each_tile<(lanes >= 8 ? 4 : 2)>(
            [&]<Index Height>(Index row) ZANT_LAMBDA_INLINE { multiply_bf16_tile<Height>(block, row, panel); });
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::native
