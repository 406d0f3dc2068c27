// Sums and products of two quantized tensors on a microcontroller, and its Softmax. Each reads 128 elements into its
// workspace as sums, and rounds those.
#pragma once

#include <cstdint>

#include "rounding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Calls `compute(a, b, count, sums)` for the pieces of the rows, and rounds each.
template <class Unit>
ZANT_INLINE void combine_pieces(const MicroLayer& layer, const MicroCall& call, auto compute) {
    auto* const sums = reinterpret_cast<MicroWord*>(call.work);
    const MicroRounding rounding{layer, call.packed};
    const std::int8_t* const x = call.row(layer, call.rows.begin);
    const Index count = (call.rows.end - call.rows.begin) * layer.input_row();
    // The second operand starts again after each line.
    const Index line = layer.broadcasts ? layer.channels : count;
    for (Index first = 0; first < count; first += line) {
        for (Index i = 0; i < line; i += micro_tile * micro_columns) {
            const Index columns = lesser(micro_tile * micro_columns, line - i);
            compute(x + first + i, call.second + i, columns, sums);
            round_block<Unit>(rounding, {sums, 0, call.y + first + i, 0, 1, 0, columns});
        }
    }
}

/// sum = a * factor + b * factor + start. Those three are its constants, and bring the two to one scale.
template <class Unit>
ZANT_NOINLINE void micro_add(const MicroLayer& layer, const MicroCall& call) {
    const MicroWord* const constants = call.packed + layer.starts_at();
    const std::int32_t factors[]{constants[0], constants[1]};
    const std::int32_t start = constants[2];
    const SignFlip flips[]{layer.flip(), layer.unsigned_second ? INT8_MIN : 0};
    combine_pieces<Unit>(
        layer, call, [&](const std::int8_t* a, const std::int8_t* b, Index count, MicroWord* sums) ZANT_LAMBDA_INLINE {
            Index i = 0;
            for (; i + Unit::lanes <= count; i += Unit::lanes) {
                typename Unit::Sums group = Unit::all(start);
                Unit::add_scaled(group, a + i, flips[0], factors[0]);
                Unit::add_scaled(group, b + i, flips[1], factors[1]);
                Unit::store_sums(sums + i, group);
            }
            for (; i < count; ++i) sums[i] = start + (a[i] ^ flips[0]) * factors[0] + (b[i] ^ flips[1]) * factors[1];
        });
}

/// Its constant is the second operand's zero point.
template <class Unit>
ZANT_NOINLINE void micro_multiply(const MicroLayer& layer, const MicroCall& call) {
    const std::int32_t zeros[]{call.packed[micro_header::x_zero], call.packed[layer.starts_at()]};
    const SignFlip flips[]{layer.flip(), layer.unsigned_second ? INT8_MIN : 0};
    combine_pieces<Unit>(
        layer, call, [&](const std::int8_t* a, const std::int8_t* b, Index count, MicroWord* sums) ZANT_LAMBDA_INLINE {
            for (Index i = 0; i < count; ++i) sums[i] = ((a[i] ^ flips[0]) - zeros[0]) * ((b[i] ^ flips[1]) - zeros[1]);
        });
}

/// Over the channels of each pixel. Its constants are exp(-d * scale) for each distance d from the largest input,
/// scaled so that their sum fits a word. Its multiplier is that of a sum which is the first of those.
template <class Unit>
ZANT_NOINLINE void micro_softmax(const MicroLayer& layer, const MicroCall& call) {
    const MicroWord* const powers = call.packed + layer.starts_at();
    const SignFlip flip = layer.flip();
    const Index channels = layer.channels;
    auto* const sums = reinterpret_cast<MicroWord*>(call.work);
    MicroRounding rounding{layer, call.packed};
    const std::uint64_t undivided =
        static_cast<std::uint64_t>(rounding.multipliers[0]) * static_cast<std::uint64_t>(powers[0]);
    MicroWord multipliers[micro_tile]{};
    rounding.multipliers = multipliers;

    const Index count = (call.rows.end - call.rows.begin) * layer.input_row();
    for (Index first = 0; first < count; first += channels) {
        const std::int8_t* const x = call.row(layer, call.rows.begin) + first;
        std::int32_t largest = INT8_MIN;
        for (Index i = 0; i < channels; ++i) largest = PlainUnit::larger(largest, x + i, flip);
        std::uint32_t total = 0;
        for (Index i = 0; i < channels; ++i) total += static_cast<std::uint32_t>(powers[largest - (x[i] ^ flip)]);
        // The largest input is in the total, so that is not 0.
        for (MicroWord& multiplier : multipliers) multiplier = static_cast<std::int32_t>(undivided / total);
        for (Index column = 0; column < channels; column += micro_tile * micro_columns) {
            const Index columns = lesser(micro_tile * micro_columns, channels - column);
            for (Index i = 0; i < columns; ++i) sums[i] = powers[largest - (x[column + i] ^ flip)];
            round_block<Unit>(rounding, {sums, 0, call.y + first + column, 0, 1, 0, columns});
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
