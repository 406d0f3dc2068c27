// The loop that measures a core's peak. It is here so that it runs on the same instruction set as the kernels.
#pragma once

#include "../simd/batch.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct MultiplyAdds {
    /// Independent multiply-adds in registers. Returns how many operations they were.
    static double apply() {
        // Enough independent sums to hide the latency of a multiply-add, and few enough for 16 registers.
        constexpr int sums = 12;
        constexpr int rounds = 50'000;
        volatile float sink = 0;
        Floats sum[sums];
        const Floats factor = opaque(0.5F);
        ZANT_UNROLL
        for (Floats& value : sum) value = opaque(sink);
        for (int round = 0; round < rounds; ++round) {
            ZANT_UNROLL
            for (Floats& value : sum) value = opaque(fma(value, factor, factor));
        }
        ZANT_UNROLL
        for (const Floats& value : sum) sink = first_lane(value);
        return 2.0 * lanes * sums * rounds;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
