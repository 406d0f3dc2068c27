// The register tile on 16-bit integers. Its inner loop only broadcasts, multiplies and adds. A word holds two
// neighbours along the sum, and every panel is 16 columns wide.
//
//     packed weights: [panel][k / 2][16 columns][k % 2]
#pragma once

#include <cstddef>
#include <cstdint>

#include "../simd/halves.hpp"
#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index panel_vectors = panel_width / lanes;
/// The height of the tiles that hold two rows of a panel in registers at a time.
inline constexpr Index double_step_rows = clamped(8 / panel_vectors, 1, 8);

/// The operands of a product with one panel. Offsets and lengths count bytes, and a segment is one or more words.
struct PairMultiplication {
    Rows<std::byte> left;
    Segments segments;
    const float* panel;
    /// The words that the sums of every row start from.
    const float* start;
    /// Whole vectors of words are written here.
    float* sums;
    Index sum_stride;
};

template <Index Height, Index Vectors>
ZANT_INLINE void store_pair_tile(const PairMultiplication& m, Index row, const Words (&sums)[Height * Vectors]) {
    const Index stride = m.sum_stride;
    float* to = m.sums + row * stride;
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r, to = untracked(to + stride)) {
        // Without `in_register`, GCC keeps a second copy of each sum in the loop, and spills.
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) store_words(to + v * lanes, in_register(sums[r * Vectors + v]));
    }
}

/// Where the tiles of a panel begin to prefetch.
ZANT_INLINE std::uintptr_t first_prefetched(const PairMultiplication& m) {
    // In bytes. The next panel alone would be too near if panels are short.
    constexpr Index margin = 4096;
    return reinterpret_cast<std::uintptr_t>(m.panel) + m.segments.count * m.segments.length * panel_width + margin;
}

/// Computes `Height` rows from `row` on. It prefetches from `ahead`, which it moves by `ahead_step` for each word.
template <Index Height, Index Vectors>
ZANT_INLINE void multiply_pair_tile(const PairMultiplication& m, Index row, std::uintptr_t& ahead, Index ahead_step) {
    Words sums[Height * Vectors];
    ZANT_UNROLL
    for (Index i = 0; i < Height * Vectors; ++i) sums[i] = load_words(m.start + i % Vectors * lanes);
    const std::byte* left[Height];
    find_rows(m.left.base, m.left.offsets + row, Height, left);

    const float* right = m.panel;
    const Index* const segments_end = m.segments.offsets + m.segments.count;
    ZANT_NO_UNROLL
    for (const Index* segment = m.segments.offsets; segment != segments_end; ++segment) {
        Index k = *segment;
        const Index end = k + m.segments.length;
        ZANT_NO_UNROLL
        do {
            Words weights[Vectors];
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) weights[v] = in_register(load_words(right + v * lanes));
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const Words pair = all_words(load_as<std::uint32_t>(left[r] + k));
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v)
                    sums[r * Vectors + v] = add_pair_products(sums[r * Vectors + v], pair, weights[v]);
            }
            prefetch(ahead += ahead_step);
            right += panel_width;
            k = untracked(k + float_bytes);
        } while (k != end);
    }
    store_pair_tile<Height, Vectors>(m, row, sums);
}

/// Computes the first `Vectors` vectors of the panel. Between them, its tiles prefetch as many weights from further on.
template <Index Vectors>
ZANT_NOINLINE void multiply_pair_tiles(const PairMultiplication& m) {
    constexpr Index height = clamped(12 / Vectors, 1, 8);
    const Index rows = m.left.count;
    std::uintptr_t ahead = first_prefetched(m);
    const Index ahead_step = ceil_div(panel_width * float_bytes, ceil_div(rows, height));
    Index row = 0;
    for (; row + height <= rows; row += height) multiply_pair_tile<height, Vectors>(m, row, ahead, ahead_step);
    if (height > 4 && row + 4 <= rows) {
        multiply_pair_tile<4, Vectors>(m, row, ahead, ahead_step);
        row += 4;
    }
    for (; height > 1 && row < rows; ++row) multiply_pair_tile<1, Vectors>(m, row, ahead, ahead_step);
}

/// Computes at least the first `columns` of the panel.
template <class = void>
ZANT_INLINE void multiply_pairs(const PairMultiplication& m, Index columns) {
    constexpr Index half = ceil_div(panel_width / 2, lanes);
    (columns <= half * lanes ? multiply_pair_tiles<half> : multiply_pair_tiles<panel_vectors>)(m);
}

}  // namespace zant::inline ZANT_TARGET::detail
