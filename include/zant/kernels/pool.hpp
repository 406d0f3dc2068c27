// Max and average pooling.
#pragma once

#include "../simd/math.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct Largest {
    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return -infinity(); }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats largest, Floats x, Floats /*weight*/) { return maximum(largest, x); }
    ZANT_INLINE static void finish(Floats (& /*largest*/)[slide_width], Index /*position*/) {}
};

struct ScaledSum {
    const float* scales;

    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
    ZANT_INLINE void finish(Floats (&sums)[slide_width], Index position) const {
        ZANT_UNROLL
        for (Index i = 0; i < slide_width; ++i) sums[i] = sums[i] * scales[position + i];
    }
};

constexpr double pooling_flops(const Window& window) {
    return static_cast<double>(window.outputs() * window.channels) * static_cast<double>(window.taps());
}

/// A NaN in a window gives NaN.
struct MaxPoolKernel {
    Window window;

    [[nodiscard]] constexpr Index items() const { return window.boxes(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(window); }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_slide(window, call, items, first_lane(-infinity()), [&](const Slide& slide, const Box& /*where*/) {
            slide_along<0, 0>(slide, Largest{});
            activate(slide.out, slide.block.rows, slide.block.columns, activation);
        });
    }
};
ZANT_FIELDS(MaxPoolKernel, window)

struct AveragePoolKernel {
    Window window;
    /// Whether padding counts in the divisor. What `ceil_mode` lets hang over the padding never does.
    bool counts_padding = false;

    [[nodiscard]] constexpr Index items() const { return window.boxes(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(window); }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    [[nodiscard]] Index cells(const Axis& axis, Index position) const {
        const Range taps = counts_padding
                               ? axis.taps_within(axis.origin(position), -axis.pad, axis.input + axis.pad_after)
                               : axis.taps_within(axis.origin(position), 0, axis.input);
        return greater(taps.end - taps.begin, 1);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_slide(window, call, items, 0, [&](const Slide& slide, const Box& where) {
            float scales[slide_run]{};
            const Index rows = cells(window.depth, where.plane) * cells(window.height, where.y);
            for (Index i = 0; i < where.columns; ++i) {
                scales[i] = 1 / static_cast<float>(rows * cells(window.width, where.x + i));
            }
            slide_along<0, 0>(slide, ScaledSum{scales});
            activate(slide.out, slide.block.rows, slide.block.columns, activation);
        });
    }
};
ZANT_FIELDS(AveragePoolKernel, window, counts_padding)

}  // namespace zant::inline ZANT_TARGET::detail
