// The product of pair_tile.hpp with half of its multiplications, for factors that were widened from bytes. It rests on
// Winograd's identity for inner products:
//
//     x0 w0 + x1 w1  =  (x0 + w1)(x1 + w0) - x0 x1 - w0 w1
//
// The last two terms belong to a row alone and to a column alone, so they are summed once and taken from the start. An
// addition takes the place of each multiplication that is saved, and more of a core's pipelines can add than multiply.
// It is exact, since a sum of two bytes fits in 16 bits. A segment is an even number of words.
#pragma once

#include <cstddef>
#include <cstdint>

#include "pair_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Sums w0 w1 down each column of a panel that has `depth` words.
inline void find_column_terms(const float* panel, Index depth, float* terms) {
    for (Index column = 0; column < panel_width; column += lanes) {
        Words sum{};
        for (Index k = 0; k < depth; k += 2) {
            const float* const words = panel + k * panel_width + column;
            sum = add_pair_products(sum, load_words(words), load_words(words + panel_width));
        }
        store_words(terms + column, sum);
    }
}

/// Sums x0 x1 along each row. It reads up to a vector beyond a segment, and writes whole vectors.
template <class = void>
ZANT_NOINLINE void find_row_terms(const Rows<std::byte> rows, const Segments segments, float* terms) {
    // Each word is multiplied by the next. Only the even lanes then hold terms.
    constexpr Index step = greater(lanes, 2);
    const Index words = segments.length / float_bytes;
    const Index whole = words / step * step;
    const Words last = signed_shift(truncated(lane_numbers()) - static_cast<std::uint32_t>(words - whole), 31);
    for (Index first = 0; first < rows.count; first += lanes) {
        float sums[lanes * lanes];
        for (Index r = 0; r < lanes; ++r) {
            const std::byte* const row = rows.base + rows.offsets[lesser(first + r, rows.count - 1)];
            Words sum{};
            for (Index s = 0; s < segments.count; ++s) {
                const auto* const x = reinterpret_cast<const float*>(row + segments.offsets[s]);
                for (Index k = 0; k < whole; k += step)
                    sum = add_pair_products(sum, load_words(x + k), load_words(x + k + 1));
                if (whole < words)
                    sum = add_pair_products(sum, load_words(x + whole) & last, load_words(x + whole + 1));
            }
            store_words(sums + r * lanes, sum);
        }
        Floats columns[lanes];
        load_transposed(sums, lanes, columns);
        Words all{};
        ZANT_UNROLL
        for (Index i = 0; i < lanes; i += 2) all += as_words(columns[i]);
        store_words(terms + first, all);
    }
}

/// Computes `Height` rows from `row` on. It prefetches from `ahead`, which it moves by `ahead_step` for each two words.
template <Index Height>
ZANT_INLINE void multiply_crossed_tile(const PairMultiplication& m, const float* row_terms, Index row,
                                       std::uintptr_t& ahead, Index ahead_step) {
    Words sums[Height * panel_vectors];
    ZANT_UNROLL
    for (Index i = 0; i < Height * panel_vectors; ++i) {
        const auto term =
            load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(row_terms), row + i / panel_vectors);
        sums[i] = load_words(m.start + i % panel_vectors * lanes) - all_words(term);
    }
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
            Words weights[2 * panel_vectors];
            ZANT_UNROLL
            for (Index i = 0; i < 2 * panel_vectors; ++i) weights[i] = in_register(load_words(right + i * lanes));
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const Words first = all_words(load_as<std::uint32_t>(left[r] + k));
                const Words second = all_words(load_as<std::uint32_t>(left[r] + k, 1));
                ZANT_UNROLL
                for (Index v = 0; v < panel_vectors; ++v) {
                    Words& sum = sums[r * panel_vectors + v];
                    sum = add_pair_products(sum, add_halves(first, weights[panel_vectors + v]),
                                            add_halves(second, weights[v]));
                }
            }
            prefetch(ahead += ahead_step);
            right += 2 * panel_width;
            k = untracked(k + 2 * float_bytes);
        } while (k != end);
    }
    store_pair_tile<Height, panel_vectors>(m, row, sums);
}

/// Computes the whole panel. The columns' terms have been taken from `m.start` already.
template <class = void>
ZANT_NOINLINE void multiply_crossed(const PairMultiplication& m, const float* row_terms) {
    const Index rows = m.left.count;
    std::uintptr_t ahead = first_prefetched(m);
    const Index ahead_step = ceil_div(2 * panel_width * float_bytes, ceil_div(rows, double_step_rows));
    Index row = 0;
    for (; row + double_step_rows <= rows; row += double_step_rows)
        multiply_crossed_tile<double_step_rows>(m, row_terms, row, ahead, ahead_step);
    for (; double_step_rows > 1 && row < rows; ++row) multiply_crossed_tile<1>(m, row_terms, row, ahead, ahead_step);
}

}  // namespace zant::inline ZANT_TARGET::detail
