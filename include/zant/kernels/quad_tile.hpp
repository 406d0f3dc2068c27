// A product of bytes that sums four products in 16 bits before it widens them, and is exact all the same.
//
// A *step* is two rows of a panel of integer_tile.hpp, and so eight weights of each column. They form two *quads*: the
// low pairs of both words, and their high pairs. A quad's sum fits in 16 bits with any input if neither its positive
// weights nor its negative ones add up to more than 128. Trained weights are mostly far below their largest, so as a
// rule few steps fail that test. Packing moves part of those into a list of *extra rows*, which are added one by one.
//
//     extra rows: [panel + 1: where its rows begin] [row: its offset along the sum, then 16 words]
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "pair_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index extra_row_words = 1 + panel_width;

/// Whether every quad of two whole rows of a panel fits.
inline bool quads_fit(const void* first, const void* second) {
    const auto quad_sums = [](Words a, Words b, Words factors_of_a, Words factors_of_b) ZANT_LAMBDA_INLINE {
        return __builtin_bit_cast(Halves,
                                  add_halves(byte_pair_products(factors_of_a, a), byte_pair_products(factors_of_b, b)));
    };
    const Words ones = all_words(0x01010101U);
    Halves margins{};
    ZANT_UNROLL
    for (Index v = 0; v < panel_vectors; ++v) {
        const auto a = load_as<Words>(static_cast<const std::byte*>(first), v);
        const auto b = load_as<Words>(static_cast<const std::byte*>(second), v);
        const Halves negative = quad_sums(a, b, a >> 7U & ones, b >> 7U & ones);
        const Halves positive = quad_sums(a, b, ones, ones) - negative;
        margins |= (128 - positive) | (128 + negative);
    }
    return !has_negative(margins);
}

/// A row of a panel, filled up with zeros.
struct PanelRow {
    std::int8_t weights[panel_width * 4]{};

    PanelRow() = default;
    PanelRow(const float* from, Index columns) {
        __builtin_memcpy(weights, from, static_cast<std::size_t>(4 * columns));
    }

    void write(float* to, Index columns) const { __builtin_memcpy(to, weights, static_cast<std::size_t>(4 * columns)); }

    [[nodiscard]] bool fits_with(const PanelRow& other) const { return quads_fit(weights, other.weights); }

    /// Takes half of each weight away, and returns that. Two weights of either part fit.
    PanelRow split_off() {
        PanelRow half;
        for (Index i = 0; i < 4 * panel_width; ++i) {
            half.weights[i] = static_cast<std::int8_t>(weights[i] / 2);
            weights[i] = static_cast<std::int8_t>(weights[i] - half.weights[i]);
        }
        return half;
    }
};

/// Counts the extra rows that panels of an even `depth` need, and gives up soon after `most`. Unless `extras` is null,
/// it also moves them there.
ZANT_NOINLINE inline Index separate_extra_rows(float* weights, Index depth, Index columns, Index most, float* extras) {
    const Panels panels{weights, depth, columns};
    const Index first_row = ceil_div(columns, panel_width) + 1;
    Index count = 0;
    const auto note = [&](Index at, Index number) {
        if (extras != nullptr) store_as(reinterpret_cast<std::byte*>(extras), at, static_cast<std::int32_t>(number));
    };
    const auto add = [&](const PanelRow& row, Index k) {
        const Index at = first_row + count++ * extra_row_words;
        note(at, k * float_bytes);
        if (extras != nullptr) row.write(extras + at + 1, panel_width);
    };
    note(0, first_row);
    for (Index column = 0; column < columns && count <= most; column += panel_width) {
        const Index width = panels.stride(column);
        for (Index k = 0; k < depth; k += 2) {
            float* const step = weights + panels.offset(column) + k * width;
            if (width == panel_width && quads_fit(step, step + width)) continue;
            PanelRow first{step, width};
            PanelRow second{step + width, width};
            if (!first.fits_with({})) add(first.split_off(), k);
            if (!second.fits_with({})) add(second.split_off(), k + 1);
            if (!first.fits_with(second)) add(std::exchange(second, {}), k + 1);
            if (extras == nullptr) continue;
            first.write(step, width);
            second.write(step + width, width);
        }
        note(column / panel_width + 1, first_row + count * extra_row_words);
    }
    return count;
}

/// What a panel has beside a `PairMultiplication` of one segment.
struct QuadPanel {
    Index stride;
    const float* extras;
    const float* extras_end;

    QuadPanel(const Panels& panels, const float* all_extras, Index column)
        : stride{panels.stride(column)},
          extras{all_extras +
                 load_as<std::int32_t>(reinterpret_cast<const std::byte*>(all_extras), column / panel_width)},
          extras_end{all_extras +
                     load_as<std::int32_t>(reinterpret_cast<const std::byte*>(all_extras), column / panel_width + 1)} {}
};

/// Adds `Count` rows of weights, which are `stride` apart and begin at byte `k` of the sum.
template <Index Count, Index Height>
ZANT_INLINE void add_quads(Words (&sums)[Height * panel_vectors], const std::byte* const (&left)[Height], Index k,
                           const float* right, Index stride) {
    Words weights[Count * panel_vectors];
    ZANT_UNROLL
    for (Index i = 0; i < Count * panel_vectors; ++i)
        weights[i] = in_register(load_words(right + i / panel_vectors * stride + i % panel_vectors * lanes));
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r) {
        Words parts[panel_vectors]{};
        ZANT_UNROLL
        for (Index i = 0; i < Count; ++i) {
            const Words inputs = all_words(load_as<std::uint32_t>(left[r] + k, i));
            ZANT_UNROLL
            for (Index v = 0; v < panel_vectors; ++v)
                parts[v] =
                    in_register(add_halves(parts[v], byte_pair_products(inputs, weights[i * panel_vectors + v])));
        }
        ZANT_UNROLL
        for (Index v = 0; v < panel_vectors; ++v)
            sums[r * panel_vectors + v] = add_pair_products(sums[r * panel_vectors + v], parts[v], all_words(0x10001U));
    }
}

/// Computes `Height` rows from `row` on. It prefetches from `ahead`, which it moves by `ahead_step` for each step.
template <Index Height>
ZANT_INLINE void multiply_quad_tile(const PairMultiplication& m, const QuadPanel& panel, Index row,
                                    std::uintptr_t& ahead, Index ahead_step) {
    Words sums[Height * panel_vectors];
    ZANT_UNROLL
    for (Index i = 0; i < Height * panel_vectors; ++i) sums[i] = load_words(m.start + i % panel_vectors * lanes);
    const std::byte* left[Height];
    find_rows(m.left.base, m.left.offsets + row, Height, left);
    const float* right = m.panel;
    Index k = 0;
    ZANT_NO_UNROLL
    do {
        add_quads<2>(sums, left, k, right, panel.stride);
        prefetch(ahead += ahead_step);
        right += 2 * panel.stride;
        k = untracked(k + 2 * float_bytes);
    } while (k != m.segments.length);
    ZANT_NO_UNROLL
    for (const float* extra = panel.extras; extra != panel.extras_end; extra += extra_row_words)
        add_quads<1>(sums, left, load_as<std::int32_t>(reinterpret_cast<const std::byte*>(extra)), extra + 1, 0);
    store_pair_tile<Height, panel_vectors>(m, row, sums);
}

/// Computes the whole panel.
template <class = void>
ZANT_NOINLINE void multiply_quads(const PairMultiplication& m, const QuadPanel panel) {
    const Index rows = m.left.count;
    std::uintptr_t ahead = first_prefetched(m);
    const Index ahead_step = ceil_div(2 * panel_width * float_bytes, ceil_div(rows, double_step_rows));
    Index row = 0;
    for (; row + double_step_rows <= rows; row += double_step_rows)
        multiply_quad_tile<double_step_rows>(m, panel, row, ahead, ahead_step);
    for (; double_step_rows > 1 && row < rows; ++row) multiply_quad_tile<1>(m, panel, row, ahead, ahead_step);
}

}  // namespace zant::inline ZANT_TARGET::detail
