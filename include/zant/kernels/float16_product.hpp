// A product of floats and float16 weights, which are widened in registers. The sums are float32.
//
//     for each block of about 48 rows and 64 columns:     one work item
//       multiply into scratch (streamed_product.hpp), run the tail
//
// The packed weights are panels (panels.hpp) of float16, with columns of zeros up to a multiple of 64.
#pragma once

#include <array>

#include "../simd/float16.hpp"
#include "streamed_product.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct Float16Weights {
    static constexpr Index bytes = float16_bytes;
    ZANT_INLINE static Floats read(const std::byte* from) { return load_float16(from); }
};

/// Y = A B. The inputs are a dense A, and the packed B.
struct Float16ProductKernel {
    static constexpr bool uses_sink = true;

    Index rows = 0;
    Index depth = 0;
    Index columns = 0;
    /// The strides of B before it is packed.
    Index b_row = 0;
    Index b_column = 0;

    [[nodiscard]] constexpr std::array<Index, 4> packing() const { return {depth, columns, b_row, b_column}; }
    [[nodiscard]] constexpr Index packed_floats() const {
        return depth * round_up(columns, block_columns) * float16_bytes / float_bytes;
    }

    ZANT_COLD void pack(const void* weights, float* to) const {
        const Index panel_bytes = depth * panel_width * float16_bytes;
        auto* panel = reinterpret_cast<std::byte*>(to);
        for (Index first = 0; first < round_up(columns, block_columns); first += panel_width, panel += panel_bytes) {
            const Index width = lesser(panel_width, columns - first);
            if (width < panel_width) __builtin_memset(panel, 0, static_cast<std::size_t>(panel_bytes));
            if (width <= 0) continue;
            const auto* const from = static_cast<const std::uint8_t*>(weights) + first * b_column * float16_bytes;
            copy_raw_rect(float16_bytes, byte_rect(from, b_row, b_column), {panel, panel_width, 1}, depth, width);
        }
    }

    [[nodiscard]] static constexpr bool packing_only_moves() { return true; }

    ZANT_COLD void unpack(const float* packed, void* weights) const {
        for (Index first = 0; first < columns; first += panel_width) {
            const auto* const panel = reinterpret_cast<const std::uint8_t*>(packed) + first * depth * float16_bytes;
            const RawRect to{static_cast<std::byte*>(weights) + first * b_column * float16_bytes, b_row, b_column};
            copy_raw_rect(float16_bytes, byte_rect(panel, panel_width, 1), to, depth,
                          lesser(panel_width, columns - first));
        }
    }

    /// From three register tiles on, it is faster to widen a panel once, into scratch.
    [[nodiscard]] constexpr bool widens_first() const { return rows > 12; }

    [[nodiscard]] constexpr Index items() const { return ResultBlocks{rows, columns}.count(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return rows_per_block(rows) * block_columns + (widens_first() ? depth * panel_width : 0);
    }
    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(rows * columns) * static_cast<double>(depth);
    }

    void run(const Call& call, Range items) const {
        const Sink sink{call};
        const Rect sums{call.scratch, block_columns, 1};
        for (Index item = items.begin; item < items.end; ++item) {
            const Block block = ResultBlocks{rows, columns}[item];
            fill(sums.data, block.rows * block_columns, 0);
            const Rect x = input_rect(call.input(0) + block.row * depth, depth, 1);
            const std::byte* const panels = call.input<std::byte>(1) + block.column * depth * float16_bytes;
            if (widens_first()) {
                widen_and_add(x, panels, sums, block);
            } else {
                StreamedProduct<Float16Weights>{x, panels, sums, block.rows, depth}.add_block();
            }
            copy_rect(sums, sink.open(block), block.rows, block.columns);
            sink.close(block);
        }
    }

    void widen_and_add(const Rect& x, const std::byte* panel, const Rect& sums, const Block& block) const {
        constexpr Index row_bytes = panel_width * float16_bytes;
        float* const wide = sums.data + rows_per_block(rows) * block_columns;
        for (Index column = 0; column < block.columns; column += panel_width) {
            float16_to_floats(panel, wide, depth * panel_width);
            panel += depth * row_bytes;
            StreamedProduct<Float32Weights>{x, reinterpret_cast<const std::byte*>(wide), sums.from(0, column),
                                            block.rows, depth}
                .add_panel(0, {panel, depth * row_bytes}, row_bytes);
        }
    }
};
ZANT_FIELDS(Float16ProductKernel, rows, depth, columns, b_row, b_column)

}  // namespace zant::inline ZANT_TARGET::detail
