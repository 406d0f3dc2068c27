// Depthwise convolution: one filter for each channel.
#pragma once

#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class Activation>
struct WeightedSum {
    const float* weights;
    const float* bias;
    Index channels;
    Activation activation;

    ZANT_INLINE Floats start(Index channel, auto read) const { return bias != nullptr ? read(bias + channel) : 0; }
    ZANT_INLINE Floats weight(Index tap, Index channel, auto read) const {
        return read(weights + tap * channels + channel);
    }
    ZANT_INLINE static Floats add(Floats sum, Floats x, Floats weight) { return fma(x, weight, sum); }
    ZANT_INLINE void finish(Floats (&sums)[slide_width], Index /*position*/) const { activate(sums, activation); }
};

struct DepthwiseKernel {
    Convolution conv;

    static constexpr bool suits(const Convolution& conv) {
        return conv.groups > 1 && conv.groups == conv.window.channels && conv.groups == conv.outputs;
    }

    static constexpr DepthwiseKernel plan(Convolution conv) {
        conv.window = plan_sliding(conv.window);
        return {conv};
    }

    [[nodiscard]] constexpr Index packed_floats() const { return conv.window.taps() * conv.outputs; }

    /// [tap][channel]
    constexpr void pack(const float* weights, float* to) const {
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index first = conv.filters.tap(conv.window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel)
                *to++ = weights[first + channel * conv.filters.group];
        }
    }

    [[nodiscard]] constexpr Index items() const { return conv.window.boxes(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(conv.window); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_slide(conv.window, call, items, 0, [&](const Slide& slide, const Box& /*where*/) {
            if constexpr (IsLong<Activation>) {
                run_phases(slide, WeightedSum<NoActivation>{call.input(1), call.input(2), conv.outputs, {}});
                activate(slide.out, slide.block.rows, slide.block.columns, activation);
            } else {
                run_phases(slide, WeightedSum<Activation>{call.input(1), call.input(2), conv.outputs, activation});
            }
        });
    }

    /// The outputs that lie a dilation apart see only inputs that do, and make an undilated slide of their own.
    template <class Reducer>
    static void run_phases(const Slide& slide, const Reducer& reducer) {
        const Axis& axis = *slide.axis;
        if (axis.stride > 1 || axis.dilation == 1) {
            run_slide(slide, reducer);
            return;
        }
        const Axis undilated{.kernel = axis.kernel};
        for (Index phase = 0; phase < lesser(axis.dilation, slide.block.rows); ++phase) {
            run_slide(slide.every(axis.dilation, phase, undilated), reducer);
        }
    }

    template <class Reducer>
    ZANT_NOINLINE static void run_slide(const Slide& slide, const Reducer& reducer) {
        const Axis& axis = *slide.axis;
        const auto is = [&](Index kernel, Index stride) {
            return axis.kernel == kernel && axis.stride == stride && axis.dilation == 1;
        };
        if (is(3, 1)) {
            slide_along<3, 1>(slide, reducer);
        } else if (is(3, 2)) {
            slide_along<3, 2>(slide, reducer);
        } else if (is(5, 1)) {
            slide_along<5, 1>(slide, reducer);
        } else if (is(5, 2)) {
            slide_along<5, 2>(slide, reducer);
        } else {
            slide_along<0, 0>(slide, reducer);
        }
    }
};
ZANT_FIELDS(DepthwiseKernel, conv)

}  // namespace zant::inline ZANT_TARGET::detail
