// Depthwise convolution: one filter for each channel. sliding.hpp has the loop nest.
//
// It is a step of its own. Running it in bands of rows together with the pointwise convolutions around it would shrink
// the arena, but is no faster on a processor with a fast L3.
#pragma once

#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The reducer of a convolution.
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
    ZANT_INLINE void finish(Floats (&sums)[tile_outputs], Index /*position*/) const { activate(sums, activation); }
};

/// The inputs are the image, the packed weights and an optional bias.
struct DepthwiseKernel {
    Convolution conv;

    static constexpr bool suits(const Convolution& conv) { return conv.is_depthwise(); }

    static constexpr DepthwiseKernel plan(Convolution conv) {
        conv.window = plan_sliding(conv.window);
        return {conv};
    }

    [[nodiscard]] constexpr Index packed_floats() const { return conv.window.taps() * conv.outputs; }

    /// Packed weights: [tap][channel]
    constexpr void pack(const float* weights, float* to) const {
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index first = conv.filters.tap(conv.window, tap);
            for (Index channel = 0; channel < conv.outputs; ++channel)
                *to++ = weights[first + channel * conv.filters.group];
        }
    }

    [[nodiscard]] constexpr Index items() const { return conv.window.tiles(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return sliding_scratch_floats(conv.window); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        for_each_output_run(conv.window, call, items, 0, [&](const OutputRun& outputs, const SpatialTile& /*where*/) {
            compute_activated(outputs.out, outputs.block, activation, [&]<class Inline>(const Inline& in_registers) {
                run_phases(outputs, WeightedSum<Inline>{call.input(1), call.input(2), conv.outputs, in_registers});
            });
        });
    }

    /// With a dilation of d, every d-th output sees only every d-th input. So a dilated run is d undilated ones, which
    /// can use the loops for known windows, unless each would be a single output.
    template <class Reducer>
    static void run_phases(const OutputRun& outputs, const Reducer& reducer) {
        const Axis& axis = *outputs.axis;
        if (axis.stride > 1 || axis.dilation == 1 || axis.dilation >= outputs.block.rows) {
            run_phase(outputs, reducer);
            return;
        }
        const Axis undilated{.kernel = axis.kernel};
        for (Index phase = 0; phase < axis.dilation; ++phase) {
            run_phase(outputs.every(axis.dilation, phase, undilated), reducer);
        }
    }

    template <class Reducer>
    ZANT_NOINLINE static void run_phase(const OutputRun& outputs, const Reducer& reducer) {
        const Axis& axis = *outputs.axis;
        const auto is = [&](Index kernel, Index stride) {
            return axis.kernel == kernel && axis.stride == stride && axis.dilation == 1;
        };
        if (is(3, 1)) {
            reduce_run<3, 1>(outputs, reducer);
        } else if (is(3, 2)) {
            reduce_run<3, 2>(outputs, reducer);
        } else if (is(5, 1)) {
            reduce_run<5, 1>(outputs, reducer);
        } else if (is(5, 2)) {
            reduce_run<5, 2>(outputs, reducer);
        } else if (is(7, 1)) {
            reduce_run<7, 1>(outputs, reducer);
        } else {
            reduce_run<0, 0>(outputs, reducer);
        }
    }
};
ZANT_FIELDS(DepthwiseKernel, conv)

}  // namespace zant::inline ZANT_TARGET::detail
