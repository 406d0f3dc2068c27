// Runs a step's elementwise tail over a block of results while that is still in L1.
//
// A kernel, the step's *anchor*, applies one activation in registers. The elementwise operators that follow are the
// *tail*, and run as a list of *passes*: one if the chain is known as a type, and several if it was put together at run
// time. This file deals with all strides and broadcasting, so that a pass is one small loop.
//
//     for each piece of the block that fits the buffers:
//       copy the operands that have awkward strides or are integers to dense buffers
//       for each pass: apply it to the whole piece
//       copy the result out likewise, if it needs that
#pragma once

#include <cstdint>

#include "grid.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// One input of a pass: the anchor's result, a tensor of the grid, an earlier pass's result, or a number.
struct Slot {
    enum class Kind : std::uint8_t { anchor, tensor, temporary, literal };
    Kind kind = Kind::anchor;
    std::uint8_t index = 0;
    float literal = 0;
};

struct Pass {
    /// The inputs have column strides of 1 or 0, and `output` of 1. `output` may be one of the inputs.
    using Function = void (*)(const void* operators, const Rect* inputs, Rect output, Index rows, Index columns);

    Function apply = nullptr;
    const void* operators = nullptr;
    Index input_count = 0;
    Slot inputs[1 + max_operands]{};
    /// Where every pass but the last leaves its result.
    Index temporary = 0;
};

/// Whether a tensor of the grid goes through a dense buffer. A pass needs a column stride of 1, or of 0 in an input,
/// and is slow on short rows that it cannot join.
constexpr bool is_relaid(const Grid& grid, Index tensor) {
    const Index step = grid.column_stride(tensor);
    const Index row_step = grid.row_stride(tensor);
    if (step == 0 && row_step == 0 && tensor > 0) return false;
    if (grid.columns() < 8 && grid.run() > 1 && (step != 1 || row_step != grid.columns())) return true;
    return step != 1 && (step != 0 || tensor == 0);
}

/// 4 KiB, so that several buffers fit in L1 beside the block.
inline constexpr Index tail_buffer_floats = 1024;

/// How a tail uses scratch memory.
struct TailPlan {
    /// Whether the kernel can write its results straight into the output.
    bool direct = false;
    /// A bit for each tensor of the grid that `is_relaid` or is converted.
    unsigned relaid = 0;
    /// `buffers` counts first the `temporaries` between passes, and then one for each relaid tensor.
    Index temporaries = 0;
    Index buffers = 0;
    Index buffer_floats = 0;

    [[nodiscard]] constexpr Index scratch_floats() const { return buffers * buffer_floats; }
};

constexpr TailPlan plan_tail(const Grid& grid, Index passes, Index temporaries) {
    TailPlan plan;
    plan.direct = passes == 0 && grid.sizes.size() == 2 && grid.column_stride(0) == 1;
    plan.temporaries = plan.buffers = temporaries;
    for (Index tensor = 0; tensor < grid.tensors && !plan.direct; ++tensor) {
        if (!grid.is_converted(tensor) && (passes == 0 || !is_relaid(grid, tensor))) continue;
        plan.relaid |= 1U << tensor;
        ++plan.buffers;
    }
    plan.buffer_floats = lesser(tail_buffer_floats, round_up(grid.sizes.product(), 16));
    return plan;
}

/// All that is needed to run a step's tail and to write its output.
struct Epilogue {
    /// Converts a block of an integer operand to `floats`, or a block of an integer result from them. It is called
    /// through a pointer, so that only steps with such tensors compile the code.
    using Transfer = void (*)(const Epilogue& step, Index tensor, const Block& block, Rect floats);

    const Grid* grid;
    void* const* tensors;
    const Pass* passes;
    Index pass_count;
    const TailPlan* plan;
    float* scratch;
    Transfer transfer = nullptr;

    [[nodiscard]] Rect rect(Index tensor, Index row, Index column) const {
        return {static_cast<float*>(tensors[tensor]) + grid->offset(tensor, row, column), grid->row_stride(tensor),
                grid->column_stride(tensor)};
    }

    void read(Index tensor, const Block& block, Rect to) const {
        if (grid->is_converted(tensor)) {
            transfer(*this, tensor, block, to);
        } else {
            copy_rect(rect(tensor, block.row, block.column), to, block.rows, block.columns);
        }
    }

    void write(const Block& block, Rect from) const {
        if (grid->is_converted(0)) {
            transfer(*this, 0, block, from);
        } else {
            copy_rect(from, rect(0, block.row, block.column), block.rows, block.columns);
        }
    }
};

/// Runs every pass over `block`, which fits the plan's buffers if it has any.
inline void run_passes(const Epilogue& epilogue, Rect anchor, const Block& block) {
    const TailPlan& plan = *epilogue.plan;
    const auto buffer = [&](Index i) { return Rect{epilogue.scratch + i * plan.buffer_floats, block.columns, 1}; };
    const auto is_one_row = [&](const Rect& rect) { return rect.row_stride == block.columns * rect.column_stride; };
    Index next_buffer = plan.temporaries;
    Rect tensors[1 + max_operands];
    for (Index t = 0; t < epilogue.grid->tensors; ++t) {
        const bool relaid = (plan.relaid >> t & 1U) != 0;
        tensors[t] = relaid ? buffer(next_buffer++) : epilogue.rect(t, block.row, block.column);
        if (relaid && t > 0) epilogue.read(t, block, tensors[t]);
    }

    for (Index p = 0; p < epilogue.pass_count; ++p) {
        const Pass& pass = epilogue.passes[p];
        const Rect output = p + 1 == epilogue.pass_count ? tensors[0] : buffer(pass.temporary);
        bool one_row = is_one_row(output);
        Rect inputs[1 + max_operands];
        for (Index i = 0; i < pass.input_count; ++i) {
            const Slot& slot = pass.inputs[i];
            switch (slot.kind) {
                case Slot::Kind::anchor: inputs[i] = anchor; break;
                case Slot::Kind::tensor: inputs[i] = tensors[slot.index]; break;
                case Slot::Kind::temporary: inputs[i] = buffer(slot.index); break;
                case Slot::Kind::literal: inputs[i] = input_rect(&slot.literal, 0, 0); break;
            }
            one_row = one_row && is_one_row(inputs[i]);
        }
        pass.apply(pass.operators, inputs, output, one_row ? 1 : block.rows,
                   block.columns * (one_row ? block.rows : 1));
    }
    if ((plan.relaid & 1U) != 0) epilogue.write(block, tensors[0]);
}

/// Takes `block` of the anchor's results, which lie in `anchor`, through the tail and into the output.
ZANT_NOINLINE inline void finish(const Epilogue& epilogue, Rect anchor, const Block& block) {
    const Grid& grid = *epilogue.grid;
    const TailPlan& plan = *epilogue.plan;
    Index most_rows = block.rows;
    Index most_columns = block.columns;
    if (plan.buffers > 0 && block.rows * block.columns > plan.buffer_floats) {
        // A transposing copy needs 16 rows to fill its vectors.
        const Index rows_wanted = plan.relaid != 0 ? lesser(block.rows, 16) : 1;
        most_columns = lesser(block.columns, plan.buffer_floats / rows_wanted);
        most_rows = plan.buffer_floats / most_columns;
    }
    for (Index row = 0, rows = 0; row < block.rows; row += rows) {
        rows = lesser(most_rows, block.rows - row);
        if (grid.sizes.size() > 2) rows = lesser(rows, grid.run() - (block.row + row) % grid.run());
        for (Index column = 0; column < block.columns; column += most_columns) {
            const Block piece{block.row + row, rows, block.column + column,
                              lesser(most_columns, block.columns - column)};
            if (epilogue.pass_count > 0) {
                run_passes(epilogue, anchor.from(row, column), piece);
            } else {
                epilogue.write(piece, anchor.from(row, column));
            }
        }
    }
}

/// Runs the tail over a range of the output, where the anchor, if there is one, has just left its results.
inline void finish_in_place(const Epilogue& epilogue, Range range) {
    if (epilogue.pass_count == 0) return;
    for_each_block(*epilogue.grid, range, [&](const Block& block) {
        // An anchor leaves floats, so a step with an integer result has none.
        const bool is_float = !epilogue.grid->is_converted(0);
        finish(epilogue, is_float ? epilogue.rect(0, block.row, block.column) : Rect{epilogue.scratch, 0, 0}, block);
    });
}

}  // namespace zant::inline ZANT_TARGET::detail
