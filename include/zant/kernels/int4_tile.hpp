// The register tile of a product with 4-bit weights. A weight is (code - zero point) * scale, where each block of a
// column has its own zero point and scale. The tile multiplies by the bare codes, and applies those two to the sums:
//
//     for each span of the depth:            a block, or a part of one
//       dots = 0
//       for each word of the span:           8 codes of each column, unpacked once for all the tile's rows
//         dots += inputs * codes
//       totals += (dots - zero point * sum of the inputs) * scale
//
// In a word, byte j holds code j in its low bits and code j + 4 in its high bits. So one mask gives four neighbouring
// codes as bytes.
//
// The inputs are prepared once for all columns. A row is a record for each span: minus the sum of its values, the
// number that one unit of them stands for, and then the values.
#pragma once

#include <cstdint>

#include "../simd/nibbles.hpp"
#include "streamed_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index codes_per_word = 8;
/// The floats of a span's record before its values.
inline constexpr Index span_header = 2;

/// How far ahead a tile prefetches its codes. With one row, that makes it a third faster.
inline constexpr std::uintptr_t int4_prefetch_bytes = 4096;

ZANT_INLINE void prefetch_codes([[maybe_unused]] const float* codes) {
    if constexpr (lanes > 1) prefetch(reinterpret_cast<std::uintptr_t>(codes) + int4_prefetch_bytes);
}

/// Up to `count` floats from `from[first]` on. The lanes beyond those, which may be all, are zero.
ZANT_INLINE Floats load_padded(const float* from, Index first, Index count) {
    return first < count ? load_up_to(from + first, count - first) : 0;
}

ZANT_INLINE float sum_of_lanes(Floats x) {
    return first_lane(across_lanes(x, [](Floats a, Floats b) ZANT_LAMBDA_INLINE { return a + b; }));
}

/// Inputs that stay floats.
struct FloatInputs {
    static constexpr Index floats_per_word = codes_per_word;
    static constexpr float code_offset = 0;

    /// Where in a word code `k` lies, counted in codes.
    static constexpr Index place_of(Index k) { return k % 4 * 2 + k / 4; }

    /// Writes the record of one block, whose `count` inputs are padded to `words`. It is one span.
    static void prepare(const float* x, Index count, Index /*spans*/, Index words, float* record) {
        // A code is masked where it lies in its half of the word, and the input makes up for the missing shift.
        static constexpr float unshift[16]{1, 0x1p-8F, 1, 0x1p-8F, 0x1p-4F, 0x1p-12F, 0x1p-4F, 0x1p-12F,
                                           1, 0x1p-8F, 1, 0x1p-8F, 0x1p-4F, 0x1p-12F, 0x1p-4F, 0x1p-12F};
        const Index length = words * codes_per_word;
        Floats sum = 0;
        for (Index i = 0; i < length; i += lanes) {
            const Floats values = load_padded(x, i, count);
            sum = sum + values;
            store_up_to(record + span_header + i, values * load(unshift + i % codes_per_word), length - i);
        }
        record[0] = -sum_of_lanes(sum);
        record[1] = 1;
    }

    template <Index Height>
    ZANT_INLINE static void multiply(const float* codes, const float* const (&rows)[Height], Index at, Index words,
                                     Floats (&dots)[Height][strip_vectors]) {
        // A low tile splits each sum, since a single chain of multiply-adds would wait on its own latency.
        constexpr Index parts = greater(4 / Height, 1);
        Floats sums[parts][Height][strip_vectors];
        ZANT_UNROLL
        for (Index i = 0; i < parts * Height * strip_vectors; ++i)
            sums[i % parts][i / parts % Height][i / parts / Height] = 0;
        ZANT_NO_UNROLL
        for (Index w = 0; w < words; ++w, codes += panel_width, at = untracked(at + floats_per_word)) {
            prefetch_codes(codes);
            ZANT_UNROLL
            for (Index k = 0; k < codes_per_word; ++k) {
                const auto place = static_cast<unsigned>(place_of(k));
                Floats right[strip_vectors];
                ZANT_UNROLL
                for (Index v = 0; v < strip_vectors; ++v)
                    right[v] = converted(load_words(codes + v * lanes) >> (place / 4 * 16) & 0xFU << (place % 4 * 4));
                ZANT_UNROLL
                for (Index r = 0; r < Height; ++r) {
                    const Floats input = load_one(rows[r] + at + k);
                    ZANT_UNROLL
                    for (Index v = 0; v < strip_vectors; ++v)
                        sums[k % parts][r][v] = opaque(fma(input, right[v], sums[k % parts][r][v]));
                }
            }
        }
        ZANT_UNROLL
        for (Index i = 0; i < Height * strip_vectors; ++i) {
            Floats& dot = dots[i % Height][i / Height];
            dot = sums[0][i % Height][i / Height];
            ZANT_UNROLL
            for (Index part = 1; part < parts; ++part) dot = dot + sums[part][i % Height][i / Height];
        }
    }
};

/// Inputs that are rounded to bytes, with the largest of each block at 127.
struct ByteInputs {
    static constexpr Index floats_per_word = codes_per_word / float_bytes;
    static constexpr auto code_offset = static_cast<float>(input_offset);
    /// A word takes two steps.
    static constexpr Index most_words = most_nibble_steps / 2;

    /// Writes the records of one block, whose `count` inputs are padded to `spans` of `words` each.
    static void prepare(const float* x, Index count, Index spans, Index words, float* record) {
        // The bits of a float's size sort as it does. A NaN is the largest, and reaches the results through `unit`.
        // The search starts above 0, so that the inverse is finite.
        Words largest = as_words(Floats{0x1p-100F});
        const auto larger = [](Words a, Words b) ZANT_LAMBDA_INLINE { return a < b ? b : a; };
        for (Index i = 0; i < count; i += lanes)
            largest = larger(largest, as_words(load_up_to(x + i, count - i)) & 0x7FFFFFFFU);
        const Floats size = across_lanes(as_floats(largest), [&](Floats a, Floats b) ZANT_LAMBDA_INLINE {
            return as_floats(larger(as_words(a), as_words(b)));
        });
        const Floats inverse = 127 / size;
        const float unit = first_lane(size) * (1.0F / 127);
        const Index length = words * codes_per_word;
        for (Index span = 0; span < spans; ++span, record += span_header + words * floats_per_word) {
            Floats sum = 0;
            for (Index i = 0; i < length; i += lanes) {
                const Floats values = load_padded(x, span * length + i, lesser(count, (span + 1) * length));
                const Words rounded = rounded_bits(values * inverse) - as_words(Floats{integer_rounder});
                sum = sum + converted(rounded);
                narrow(reinterpret_cast<std::uint8_t*>(record + span_header) + i, rounded, length - i);
            }
            record[0] = -sum_of_lanes(sum);
            record[1] = unit;
        }
    }

    template <Index Height>
    ZANT_INLINE static void multiply(const float* codes, const float* const (&rows)[Height], Index at, Index words,
                                     Floats (&dots)[Height][strip_vectors]) {
        using Arithmetic = NibbleArithmetic;
        decltype(Arithmetic::start()) sums[Height][strip_vectors];
        ZANT_UNROLL
        for (Index i = 0; i < Height * strip_vectors; ++i) sums[i % Height][i / Height] = Arithmetic::start();
        ZANT_NO_UNROLL
        for (Index w = 0; w < words; ++w, codes += panel_width, at = untracked(at + floats_per_word)) {
            prefetch_codes(codes);
            ZANT_UNROLL
            for (unsigned half = 0; half < 2; ++half) {
                decltype(Arithmetic::codes(Words{})) right[strip_vectors];
                ZANT_UNROLL
                for (Index v = 0; v < strip_vectors; ++v)
                    right[v] = Arithmetic::codes(load_words(codes + v * lanes) >> (4 * half) & 0x0F0F0F0FU);
                ZANT_UNROLL
                for (Index r = 0; r < Height; ++r) {
                    const auto inputs = Arithmetic::inputs(
                        ByteArithmetic::broadcast(reinterpret_cast<const std::uint8_t*>(rows[r] + at + half)));
                    ZANT_UNROLL
                    for (Index v = 0; v < strip_vectors; ++v)
                        sums[r][v] = Arithmetic::add(sums[r][v], right[v], inputs);
                }
            }
        }
        ZANT_UNROLL
        for (Index i = 0; i < Height * strip_vectors; ++i)
            dots[i % Height][i / Height] = converted(Arithmetic::finish(sums[i % Height][i / Height]));
    }
};

/// How the depth is cut.
struct Int4Spans {
    Index blocks;
    Index per_block;
    /// Of one span.
    Index words;
    Index record_floats;

    [[nodiscard]] constexpr Index row_floats() const { return blocks * per_block * record_floats; }
};

/// The weights of `strip_width` columns. The codes have a row of a panel for each word, and the others for each block.
struct Int4Strip {
    const float* codes;
    const float* scales;
    Index scale_stride;
    const float* zero_points;
    Index zero_point_stride;
};

/// Covers the rows from `row` up to `rows` by calls of `tile.operator()<Height>(row)`, with heights that halve.
template <Index Tallest>
ZANT_INLINE void cover_rows(Index row, Index rows, auto tile) {
    for (; row + Tallest <= rows; row += Tallest) tile.template operator()<Tallest>(row);
    if constexpr (Tallest > 1) cover_rows<Tallest / 2>(row, rows, tile);
}

/// Writes `Height` rows of results, each `block_columns` after the last.
template <class Inputs, Index Height>
ZANT_NOINLINE void multiply_int4_tile(const float* records, const Int4Spans spans, const Int4Strip strip,
                                      float* results) {
    const float* rows[Height];
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r) rows[r] = untracked(records + r * spans.row_floats());
    ZANT_UNROLL
    for (Index i = 0; i < Height * strip_vectors; ++i)
        store(results + i % Height * block_columns + i / Height * lanes, 0);
    const float* codes = strip.codes;
    const float* scales = strip.scales;
    const float* zero_points = strip.zero_points;
    Index spans_left = spans.per_block;
    for (Index at = 0, end = spans.row_floats(); at != end; at += spans.record_floats) {
        Floats dots[Height][strip_vectors];
        Inputs::multiply(codes, rows, at + span_header, spans.words, dots);
        if constexpr (lanes > 1) prefetch(reinterpret_cast<std::uintptr_t>(scales) + int4_prefetch_bytes / 4);
        codes += spans.words * panel_width;
        ZANT_UNROLL
        for (Index v = 0; v < strip_vectors; ++v) {
            const Floats scale = load(scales + v * lanes);
            const Floats zero_point = load(zero_points + v * lanes) - Inputs::code_offset;
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r) {
                const Floats factor = std::is_same_v<Inputs, FloatInputs> ? scale : scale * load_one(rows[r] + at + 1);
                // The totals stay in L1, which leaves the registers to the dots.
                float* const total = untracked(results) + r * block_columns + v * lanes;
                store(total, fma(fma(zero_point, load_one(rows[r] + at), dots[r][v]), factor, load(total)));
            }
        }
        if (--spans_left > 0) continue;
        spans_left = spans.per_block;
        scales += strip.scale_stride;
        zero_points += strip.zero_point_stride;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
