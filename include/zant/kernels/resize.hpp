// A whole Resize in one step: an interpolation along each axis in turn, with the tables in scratch.
//
//     make the tables of every axis
//     for each slab:                  one position of the leading axes that keep their size, such as one image
//       for each resized axis:        interpolate from one buffer into the other, and at last into the output
#pragma once

#include <cstddef>
#include <cstdint>

#include "interpolate.hpp"
#include "resampling.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input and the result are dense in one order. An item is a slab.
struct ResizeKernel {
    /// The pass along one axis of one slab.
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
        InterpolateKernel::Tables tables[max_rank]{};
        for (Index i = 0; i < count; table += 2 * sweeps[i++].entries()) {
            const Index taps = sweeps[i].kernel.taps;
            auto* const sources = reinterpret_cast<std::int32_t*>(table);
            float* const weights = table + sweeps[i].entries();
            for (Index j = 0; j < sweeps[i].axis.output; ++j)
                how.tabulate(sweeps[i].axis, j, sources + j * taps, weights + j * taps);
            tables[i] = {reinterpret_cast<const std::byte*>(sources), weights};
        }
        const Sweep& last = sweeps[count - 1];
        for (Index slab = items.begin; slab < items.end; ++slab) {
            const float* x = call.input(0) + slab * sweeps[0].input_floats();
            for (Index i = 0; i < count - 1; ++i) {
                sweeps[i].kernel.blend(tables[i], x, buffers[i % 2], {0, sweeps[i].kernel.rows()});
                x = buffers[i % 2];
            }
            last.kernel.resample(call, tables[count - 1], x, slab * last.output_floats(), {0, last.kernel.items()});
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
