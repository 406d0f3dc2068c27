// The scale and the zero point with which DynamicQuantizeLinear maps a tensor onto uint8.
#pragma once

#include <cstdint>

#include "../simd/math.hpp"
#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input is dense, in any order. The result is the scale. The kernel also writes the zero point to its next three
/// tensors, as uint8, int32 and float32, since its readers would each need a step to convert it.
struct DynamicRangeKernel {
    Index elements = 0;

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 2 * static_cast<double>(elements); }

    void run(const Call& call, Range /*items*/) const {
        // Enough independent bounds to hide the latency of a comparison. They start at 0, which the range includes.
        constexpr Index ways = 4;
        Floats low[ways]{0, 0, 0, 0};
        Floats high[ways]{0, 0, 0, 0};
        const float* const x = call.input(0);
        const auto widen = [&](Index way, Floats value) ZANT_LAMBDA_INLINE {
            // The lower bound alone keeps a NaN, which is enough to make the scale one.
            low[way] = minimum(low[way], value);
            high[way] = at_least(high[way], value);
        };
        Index i = 0;
        for (; i + ways * lanes <= elements; i += ways * lanes) {
            ZANT_UNROLL
            for (Index way = 0; way < ways; ++way) widen(way, load(x + i + way * lanes));
        }
        for (; i < elements; i += lanes)
            widen(0, keep_first(load_up_to(x + i, elements - i), lesser(elements - i, lanes), 0));
        const Floats least = across_lanes(minimum(minimum(low[0], low[1]), minimum(low[2], low[3])),
                                          [](Floats a, Floats b) { return minimum(a, b); });
        const Floats most = across_lanes(maximum(maximum(high[0], high[1]), maximum(high[2], high[3])),
                                         [](Floats a, Floats b) { return maximum(a, b); });

        // A tensor of zeros gets a scale of 1.
        const Floats step = (most - least) / opaque(255.0F);
        const Floats scale = select(step == 0, 1, step);
        const Floats steps = round(clamp(-least / scale, 0, 255));
        const float zero = first_lane(select(steps == steps, steps, 0));
        store_as(call.output<std::byte>(), 0, first_lane(scale));
        const auto zero_point = [&](Index position) { return static_cast<std::byte*>(call.inputs[position]); };
        store_as(zero_point(1), 0, static_cast<std::uint8_t>(zero));
        store_as(zero_point(2), 0, static_cast<std::int32_t>(zero));
        store_as(zero_point(3), 0, zero);
    }
};
ZANT_FIELDS(DynamicRangeKernel, elements)

}  // namespace zant::inline ZANT_TARGET::detail
