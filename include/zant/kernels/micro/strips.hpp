// Consecutive layers that run together, in strips of rows, so that the tensors between them never exist whole.
//
// Each inner tensor has a buffer with just the rows that one strip of its reader needs. The last layer asks for a
// strip. If its input lacks rows, the layer before it is asked for those first, and so on. The rows that two strips
// share move to the front of the buffer, so nothing is computed twice.
#pragma once

#include <cstdint>

#include "kernel.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// All its layers have a batch of one, and at most one of them has a second operand.
struct StripKernel {
    static constexpr bool is_bare = true;
    static constexpr Index most_layers = 12;
    MicroUnit unit = MicroUnit::plain;
    /// The most rows that a layer computes at a time.
    Index strip_rows = 1;
    Index count = 0;
    MicroLayer layers[most_layers]{};

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }

    [[nodiscard]] constexpr double flops() const {
        double total = 0;
        for (Index i = 0; i < count; ++i) total += layers[i].flops();
        return total;
    }

    [[nodiscard]] constexpr MicroOps ops() const {
        MicroOps all = 0;
        for (Index i = 0; i < count; ++i) all |= only(layers[i].op);
        return all;
    }

    /// The rows of its input that a layer needs at a time.
    [[nodiscard]] static constexpr Index buffered_rows(const MicroLayer& reader, Index strip_rows) {
        return lesser(reader.height.span(strip_rows), reader.height.input);
    }

    /// Whether `next` can follow the layers so far, and would read their result in parts.
    [[nodiscard]] constexpr bool can_take(const MicroLayer& next) const {
        const MicroLayer& last = layers[count - 1];
        return count < most_layers && last.batch == 1 && next.batch == 1 && next.height.input == last.height.output &&
               next.input_row() == last.output_row() && buffered_rows(next, strip_rows) < next.height.input &&
               (!next.has_second() || (ops() & (only(MicroOp::add) | only(MicroOp::multiply))) == 0);
    }

    // Workspace: [the input of each layer after the first][the workspace of the layer that is running]
    [[nodiscard]] constexpr Index buffer_bytes(Index layer) const {
        return round_up(buffered_rows(layers[layer], strip_rows) * layers[layer].input_row(), 16);
    }

    [[nodiscard]] constexpr Index work_bytes() const {
        Index buffers = 0;
        Index most = 0;
        for (Index i = 0; i < count; ++i) {
            buffers += i > 0 ? buffer_bytes(i) : 0;
            most = greater(most, layers[i].work_bytes(sizes_of(unit)));
        }
        return buffers + most;
    }

    /// Calls `compute(layer, rows)` for every strip, in the order in which they run. Before rows are added to a layer's
    /// input, it calls `keep(layer, rows)` with those that are there and still needed.
    ZANT_INLINE constexpr void for_each_strip(auto compute, auto keep) const {
        // For each layer, the rows that its reader is waiting for.
        Range wanted[most_layers]{};
        wanted[count - 1].end = layers[count - 1].height.output;
        for (Index i = count - 1; i < count;) {
            const Range rows{wanted[i].begin, lesser(wanted[i].begin + strip_rows, wanted[i].end)};
            if (rows.begin >= rows.end) {
                ++i;
                continue;
            }
            const Range inputs = layers[i].height.inputs_of(rows);
            if (i > 0 && wanted[i - 1].begin < inputs.end) {
                // A stride may skip rows, which then are never computed.
                wanted[i - 1] = {greater(wanted[i - 1].begin, inputs.begin), inputs.end};
                keep(i, Range{inputs.begin, wanted[i - 1].begin});
                --i;
                continue;
            }
            compute(i, rows);
            wanted[i].begin = rows.end;
        }
    }

    /// As `MicroLayer::lead`. The second operand may be the input too.
    [[nodiscard]] constexpr Index lead() const {
        Index most = 0;
        Index written = 0;
        const auto compute = [&](Index i, Range rows) {
            const MicroLayer& layer = layers[i];
            if (i == count - 1) written = rows.end * layer.output_row();
            if (i == 0 || (layer.has_second() && !layer.broadcasts))
                most = greater(most, written - layer.height.inputs_of(rows).begin * layer.input_row());
        };
        for_each_strip(compute, [](Index /*layer*/, Range /*rows*/) {});
        return most;
    }

    template <MicroUnit Unit, MicroOps Ops>
    ZANT_NOINLINE void run_on(void* const* tensors) const {
        /// Where a layer's input lies, and which row comes first there. After the last layer's comes the result.
        struct HeldRows {
            std::int8_t* bytes;
            Index first_row;
        } buffers[most_layers + 1]{{static_cast<std::int8_t*>(tensors[micro_tensor::x]), 0}};
        auto* work = static_cast<std::int8_t*>(tensors[micro_tensor::work]);
        for (Index i = 1; i < count; work += buffer_bytes(i++)) buffers[i].bytes = work;
        buffers[count].bytes = static_cast<std::int8_t*>(tensors[micro_tensor::result]);

        const auto compute = [&](Index i, Range rows) ZANT_LAMBDA_INLINE {
            const MicroLayer& layer = layers[i];
            const auto* second = static_cast<const std::int8_t*>(tensors[micro_tensor::second]);
            if (layer.has_second() && !layer.broadcasts) second += rows.begin * layer.input_row();
            run_layer<UnitOf<Unit>, Ops>(
                layer, {buffers[i].bytes, buffers[i].first_row, second,
                        buffers[i + 1].bytes + (rows.begin - buffers[i + 1].first_row) * layer.output_row(), rows,
                        static_cast<const MicroWord*>(tensors[micro_tensor::packed + i]), work});
        };
        const auto keep = [&](Index i, Range rows) ZANT_LAMBDA_INLINE {
            const Index row = layers[i].input_row();
            HeldRows& buffer = buffers[i];
            if (rows.end > rows.begin)
                UnitOf<Unit>::copy(buffer.bytes, buffer.bytes + (rows.begin - buffer.first_row) * row,
                                   (rows.end - rows.begin) * row);
            buffer.first_row = rows.begin;
        };
        for_each_strip(compute, keep);
    }

    template <class Self = StripKernel>
    void run(const Call& call, Range /*items*/) const {
        run_on_any_unit<Self>(*this, call.epilogue.tensors);
    }
};
ZANT_FIELDS(StripKernel, unit, strip_rows, count, layers)

}  // namespace zant::inline ZANT_TARGET::detail
