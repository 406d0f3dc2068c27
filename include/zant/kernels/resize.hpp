// A whole Resize in one step: an interpolation along each axis in turn, with the tables in scratch.
#pragma once

#include <cstdint>

#include "interpolate.hpp"
#include "resampling.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input and the result are dense in one order. An item is a slab: one position of the slow axes that stay as is.
struct ResizeKernel {
    /// One axis of one slab.
    struct Sweep {
        InterpolateKernel kernel;
        ResizedAxis axis;

        [[nodiscard]] constexpr Index entries() const { return kernel.outputs * kernel.taps; }
        [[nodiscard]] constexpr Index input_floats() const { return kernel.lines.outer * kernel.lines.outer_step; }
        [[nodiscard]] constexpr Index output_floats() const { return kernel.rows() * kernel.lines.inner; }
    };

    Resampling how;
    Index slabs = 1;
    Sweep sweeps[max_rank]{};
    /// At least 1.
    Index count = 0;

    /// Scratch holds the results of the even sweeps, those of the odd ones, and then the tables.
    [[nodiscard]] constexpr Index buffer_floats(Index parity) const {
        Index most = 0;
        for (Index i = parity; i < count - 1; i += 2) most = greater(most, sweeps[i].output_floats());
        return round_up(most, 16);
    }

    [[nodiscard]] constexpr Index items() const { return slabs; }

    [[nodiscard]] constexpr Index scratch_floats() const {
        Index floats = buffer_floats(0) + buffer_floats(1);
        for (Index i = 0; i < count; ++i) floats += 2 * sweeps[i].entries();
        return floats;
    }

    [[nodiscard]] constexpr double flops() const {
        double sum = 0;
        for (Index i = 0; i < count; ++i) sum += sweeps[i].kernel.flops();
        return sum * static_cast<double>(slabs);
    }

    void run(const Call& call, Range items) const {
        float* const buffers[]{call.scratch, call.scratch + buffer_floats(0)};
        float* table = buffers[1] + buffer_floats(1);
        void* inputs[max_rank][3]{};
        for (Index i = 0; i < count; ++i) {
            inputs[i][1] = table;
            inputs[i][2] = table + sweeps[i].entries();
            tabulate(sweeps[i], reinterpret_cast<std::int32_t*>(table), table + sweeps[i].entries());
            table += 2 * sweeps[i].entries();
        }
        Call inner = call;
        for (Index slab = items.begin; slab < items.end; ++slab) {
            const float* x = call.input(0) + slab * sweeps[0].input_floats();
            for (Index i = 0; i < count - 1; ++i) {
                inner.inputs = inputs[i];
                sweeps[i].kernel.blend(inner, x, buffers[i % 2], {0, sweeps[i].kernel.rows()});
                x = buffers[i % 2];
            }
            inner.inputs = inputs[count - 1];
            write_slab(inner, x, slab);
        }
    }

    void tabulate(const Sweep& sweep, std::int32_t* sources, float* weights) const {
        const Index taps = sweep.kernel.taps;
        for (Index i = 0; i < sweep.axis.output; ++i)
            how.tabulate(sweep.axis, i, sources + i * taps, weights + i * taps);
    }

    /// The last sweep, in pieces that are still in L1 for the tail.
    void write_slab(const Call& call, const float* x, Index slab) const {
        const InterpolateKernel& last = sweeps[count - 1].kernel;
        const Index first = slab * sweeps[count - 1].output_floats();
        for (Index item = 0; item < last.items(); ++item) {
            const Range rows = last.rows_of(item);
            last.blend(call, x, call.output() + first, rows);
            finish_in_place(call.epilogue,
                            {first + rows.begin * last.lines.inner, first + rows.end * last.lines.inner});
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
