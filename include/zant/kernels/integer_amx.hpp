// A block of a product of bytes on AMX. It reads the panels of integer_tile.hpp, since 16 rows of a panel are a tile.
//
//     for each 32 rows:
//       for each few steps of 64 bytes:       those parts of the rows are staged, since a tile's rows have one stride
//         for each two panels:
//           add the steps' products to the sums
//       requantize the sums
#pragma once

#include <cstdint>

#include "../simd/amx.hpp"
#include "integer_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The terms of a sum, in steps of one tile. The *first* step is the short one, so that no tile reaches beyond its
/// panel.
struct AmxSteps {
    static constexpr Index words = 16;
    Index depth;

    [[nodiscard]] constexpr Index count() const { return ceil_div(depth, words); }
    [[nodiscard]] constexpr Range of(Index step) const {
        const Index end = depth - (count() - 1 - step) * words;
        return {greater(end - words, 0), end};
    }
};

/// Whether the block fills enough of a tile, and all its rows start from the same sums.
constexpr bool suits_amx(const ByteMultiplication& m) {
    return m.left.count >= Bf16Block::row_step / 2 && m.right.depth >= AmxSteps::words && m.start.stride == 0;
}

/// Copies some `words` of each of the `rows` into a tile's 16, and fills those with zeros.
inline void stage_amx_step(const ByteMultiplication& m, Range rows, Range words, float* to) {
    const Index length = m.segments.length / 4;
    if (words.end - words.begin < AmxSteps::words)
        __builtin_memset(to, 0, (rows.end - rows.begin) * AmxSteps::words * float_bytes);
    for (Index next = words.begin, count = 0; next < words.end; next += count, to += count) {
        count = lesser(length - next % length, words.end - next);
        const std::uint8_t* const from = m.left.base + m.segments.offsets[next / length] + next % length * 4;
        for (Index row = rows.begin; row < rows.end; ++row) {
            const auto* const own = reinterpret_cast<const float*>(from + m.left.offsets[row]);
            for (Index i = 0; i < count; i += lanes)
                store_up_to(to + (row - rows.begin) * AmxSteps::words + i, load_up_to(own + i, count - i), count - i);
        }
    }
}

/// As `multiply_bytes`, for at most 64 columns of a block that `suits_amx`.
template <class Tiles>
ZANT_NOINLINE void multiply_bytes_by_amx(const ByteMultiplication& m, Index column, Index count, SumTarget target,
                                         Tiles& tiles) {
    // Both buffers lie on the stack, since stored code fixes a step's scratch. They take half of L1.
    constexpr Index staged_steps = 8;
    constexpr Index tile_floats = Bf16Block::row_step * AmxSteps::words;
    alignas(alignment) float left[staged_steps][2 * tile_floats];
    constexpr Index stride = Bf16Block::most_columns;
    alignas(alignment) float block[Bf16Block::most_rows * stride];
    const AmxSteps steps{m.right.depth};
    const Panels right = m.right;
    for (Index row = 0; row < m.left.count; row += Bf16Block::most_rows) {
        const Index rows = lesser(Bf16Block::most_rows, m.left.count - row);
        for (Index first = 0; first < steps.count(); first += staged_steps) {
            const Index staged = lesser(staged_steps, steps.count() - first);
            for (Index i = 0; i < staged; ++i) stage_amx_step(m, {row, row + rows}, steps.of(first + i), left[i]);
            for_each_amx_sums(rows, ceil_div(count, panel_width), [&](auto sums, Index panel) ZANT_LAMBDA_INLINE {
                float* const own = block + panel * panel_width;
                sums.for_each([&]<int Tile>(Index offset) ZANT_LAMBDA_INLINE {
                    const TileRows start{m.start.data + (panel + Tile % 2) * panel_width, 0};
                    tiles.template load<Tile>(first == 0 ? start : TileRows{own + offset, sums.stride});
                });
                for (Index step = 0; step < staged; ++step) {
                    sums.template add<AmxFactors::bytes>(
                        tiles,
                        [&](Index i) ZANT_LAMBDA_INLINE {
                            return TileRows{left[step] + i * tile_floats, AmxSteps::words * float_bytes};
                        },
                        [&](Index i) ZANT_LAMBDA_INLINE {
                            const Index at = column + (panel + i) * panel_width;
                            return TileRows{
                                right.data + right.offset(at) + steps.of(first + step).begin * right.stride(at),
                                right.stride(at) * float_bytes};
                        });
                }
                sums.store(tiles, own);
            });
        }
        write_sums<Words>(block, stride, rows, count, target);
        target.data += rows * target.stride;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
