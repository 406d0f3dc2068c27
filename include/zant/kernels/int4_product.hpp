// A product of floats and 4-bit weights, which are unpacked in registers.
//
//     for each block of about 48 rows:     its inputs are prepared in scratch, as floats or as bytes
//       for each 64 columns:               one work item
//         for each panel:                  it stays in L1
//           for each tile of rows:         int4_tile.hpp
//         run the tail
//
// The packed codes are [panel][block][word][16 columns]. Blocks are padded to whole words, and the last panel to 16
// columns. The scales and the zero points are panels of floats (panels.hpp), with a row for each block.
#pragma once

#include <array>

#include "int4_tile.hpp"
#include "product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Y = A B. The inputs are a dense A, and B's packed codes, scales and zero points. Without zero points, all are 8.
struct Int4ProductKernel {
    static constexpr bool uses_sink = true;

    Index rows = 0;
    Index depth = 0;
    Index columns = 0;
    Index block_size = 0;
    /// Whether A is rounded to bytes, with a scale for each block of each row.
    bool rounds_inputs = false;

    [[nodiscard]] constexpr Index blocks() const { return ceil_div(depth, block_size); }
    [[nodiscard]] constexpr Index block_words() const { return ceil_div(lesser(block_size, depth), codes_per_word); }
    [[nodiscard]] constexpr Index column_words() const { return blocks() * block_words(); }

    [[nodiscard]] constexpr std::array<Index, 3> packing() const { return {depth, columns, block_size}; }
    [[nodiscard]] constexpr Index packed_floats() const { return round_up(columns, panel_width) * column_words(); }

    /// `codes` is [column][block][byte], with two codes in a byte and the first in its low bits.
    void pack(const void* codes, float* to) const {
        const auto spread = [](std::uint32_t four) {
            four = (four | four << 8U) & 0x00FF00FFU;
            return (four | four << 4U) & 0x0F0F0F0FU;
        };
        const Index bytes = ceil_div(block_size, 2);
        const Index words = block_words();
        const Index count = blocks();
        const auto* from = static_cast<const std::uint8_t*>(codes);
        for (Index column = 0; column < round_up(columns, panel_width); ++column) {
            float* next = to + Panels::first_of_panel(column) * count * words + column % panel_width;
            const Index stored = column < columns ? bytes : 0;
            for (Index block = 0; block < count; ++block, from += stored) {
                for (Index i = 0; i < 4 * words; i += 4, next += panel_width) {
                    const auto byte = [&](Index j) { return i + j < stored ? std::uint32_t{from[i + j]} : 0U; };
                    const std::uint32_t word = spread(byte(0) | byte(1) << 8U) | spread(byte(2) | byte(3) << 8U) << 4U;
                    store_as(reinterpret_cast<std::byte*>(next), 0, word);
                }
            }
        }
    }

    /// A block that is longer than the depth has codes that are not packed.
    [[nodiscard]] constexpr bool packing_only_moves() const { return block_size <= depth; }

    ZANT_COLD void unpack(const float* packed, void* codes) const {
        auto* to = static_cast<std::uint8_t*>(codes);
        for (Index column = 0; column < columns; ++column) {
            const float* const first = packed + Panels::first_of_panel(column) * column_words() + column % panel_width;
            for (Index block = 0; block < blocks(); ++block) {
                const auto* const words =
                    reinterpret_cast<const std::byte*>(first + block * block_words() * panel_width);
                const auto code = [&](Index k) {
                    const auto word = load_as<std::uint32_t>(words, k / codes_per_word * panel_width);
                    return word >> (4 * FloatInputs::place_of(k % codes_per_word)) & 0xFU;
                };
                for (Index k = 0; k < block_size; k += 2)
                    *to++ = static_cast<std::uint8_t>(code(k) | code(k + 1) << 4U);
            }
        }
    }

    /// The kernel whose `pack` takes the scales or the zero points, as [column][block].
    [[nodiscard]] constexpr ProductKernel parameter_packer() const {
        return {{}, 1, blocks(), columns, {}, {{}, 1, blocks()}, {}, true};
    }

    [[nodiscard]] constexpr Int4Spans spans() const {
        Index words = rounds_inputs ? ByteInputs::most_words : block_words();
        while (block_words() % words != 0) --words;
        const Index floats = words * (rounds_inputs ? ByteInputs::floats_per_word : FloatInputs::floats_per_word);
        return {blocks(), block_words() / words, words, span_header + floats};
    }

    [[nodiscard]] constexpr Index items() const { return ResultBlocks{rows, columns}.count(); }
    /// A block of results, and then the prepared inputs.
    [[nodiscard]] constexpr Index scratch_floats() const {
        return rows_per_block(rows) * (block_columns + spans().row_floats());
    }
    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(rows * columns) * static_cast<double>(depth);
    }

    void run(const Call& call, Range items) const {
        const Sink sink{call};
        float* const records = call.scratch + rows_per_block(rows) * block_columns;
        for (Index item = items.begin; item < items.end; ++item) {
            const Block block = ResultBlocks{rows, columns}[item];
            const bool is_prepared = item != items.begin && block.column != 0;
            if (rounds_inputs) {
                multiply_block<ByteInputs>(call, block, records, is_prepared);
            } else {
                multiply_block<FloatInputs>(call, block, records, is_prepared);
            }
            copy_rect({call.scratch, block_columns, 1}, sink.open(block), block.rows, block.columns);
            sink.close(block);
        }
    }

    template <class Inputs>
    ZANT_NOINLINE void multiply_block(const Call& call, const Block& block, float* records, bool is_prepared) const {
        const Int4Spans cut = spans();
        float* record = records;
        for (Index row = block.row; row < block.row + block.rows && !is_prepared; ++row) {
            for (Index k = 0; k < depth; k += block_size, record += cut.per_block * cut.record_floats) {
                Inputs::prepare(call.input(0) + row * depth + k, lesser(block_size, depth - k), cut.per_block,
                                cut.words, record);
            }
        }
        static constexpr float eights[panel_width]{8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8};
        const Panels parameters{nullptr, cut.blocks, columns};
        const Index words = cut.blocks * cut.per_block * cut.words;
        const bool has_zero_points = call.input(3) != nullptr;
        for (Index i = 0; i < block.columns; i += strip_width) {
            const Index column = block.column + i;
            const Index offset = parameters.offset(column);
            const Int4Strip strip{call.input(1) + Panels::first_of_panel(column) * words + column % panel_width,
                                  call.input(2) + offset, parameters.stride(column),
                                  has_zero_points ? call.input(3) + offset : eights,
                                  has_zero_points ? parameters.stride(column) : 0};
            cover_rows<(lanes == 16 ? 8 : 4)>(0, block.rows, [&]<Index Height>(Index row) ZANT_LAMBDA_INLINE {
                multiply_int4_tile<Inputs, Height>(records + row * cut.row_floats(), cut, strip,
                                                   call.scratch + row * block_columns + i);
            });
        }
    }
};
ZANT_FIELDS(Int4ProductKernel, rows, depth, columns, block_size, rounds_inputs)

}  // namespace zant::inline ZANT_TARGET::detail
