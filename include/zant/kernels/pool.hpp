// Max and average pooling. sliding.hpp has the loop nest.
#pragma once

#include "../simd/math.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The reducer of max pooling.
struct Largest {
    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return -infinity(); }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats largest, Floats x, Floats /*weight*/) { return maximum(largest, x); }
    ZANT_INLINE static void finish(Floats (& /*largest*/)[tile_outputs], Index /*position*/) {}
};

/// The reducer of average pooling. `divisors` has one for each output of the run. Multiplying by reciprocals
/// would put the mean of equal integers just below them, which a Floor then shows.
struct DividedSum {
    const float* divisors;

    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
    ZANT_INLINE void finish(Floats (&sums)[tile_outputs], Index position) const {
        ZANT_UNROLL
        for (Index i = 0; i < tile_outputs; ++i) sums[i] = sums[i] / divisors[position + i];
    }
};

/// A NaN in a window gives NaN.
struct MaxPoolKernel {
    Window window;

    [[nodiscard]] constexpr Index items() const { return window.tiles(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(window); }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_output_run(window, call, items, first_lane(-infinity()),
                            [&](const OutputRun& outputs, const SpatialTile& /*where*/) {
                                reduce_run<0, 0>(outputs, Largest{});
                                activate(outputs.out, outputs.block.rows, outputs.block.columns, activation);
                            });
    }
};
ZANT_FIELDS(MaxPoolKernel, window)

struct AveragePoolKernel {
    Window window;
    /// Whether padding counts in the divisor. What `ceil_mode` lets hang over the padding never does.
    bool counts_padding = false;

    [[nodiscard]] constexpr Index items() const { return window.tiles(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(window); }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    /// How many taps of the window of an output count in the divisor, along one axis.
    [[nodiscard]] Index counted_taps(const Axis& axis, Index position) const {
        const Range taps = counts_padding
                               ? axis.taps_within(axis.origin(position), -axis.pad, axis.input + axis.pad_after)
                               : axis.taps_within(axis.origin(position), 0, axis.input);
        return greater(taps.end - taps.begin, 1);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_output_run(window, call, items, 0, [&](const OutputRun& outputs, const SpatialTile& where) {
            float divisors[run_outputs];
            for (float& divisor : divisors) divisor = 1;
            const Index rows = counted_taps(window.depth, where.plane) * counted_taps(window.height, where.y);
            for (Index i = 0; i < where.columns; ++i) {
                divisors[i] = static_cast<float>(rows * counted_taps(window.width, where.x + i));
            }
            reduce_run<0, 0>(outputs, DividedSum{divisors});
            activate(outputs.out, outputs.block.rows, outputs.block.columns, activation);
        });
    }
};
ZANT_FIELDS(AveragePoolKernel, window, counts_padding)

}  // namespace zant::inline ZANT_TARGET::detail
