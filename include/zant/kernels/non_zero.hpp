// The positions at which a mask is true.
#pragma once

#include <cstdint>

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input is a dense list of bool, and the result a dense list of int64. An earlier step has counted the positions.
struct NonZeroKernel {
    Index length = 0;
    Index count = 0;

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range /*items*/) const {
        const auto* const mask = call.input<std::uint8_t>(0);
        // Every position is written, and a false one is overwritten by the next, so no branch depends on the mask.
        for (Index i = 0, found = 0; i < length && found < count; ++i) {
            store_as<std::int64_t>(call.output<std::byte>(), found, i);
            found += mask[i] != 0 ? 1 : 0;
        }
    }
};
ZANT_FIELDS(NonZeroKernel, length, count)

}  // namespace zant::inline ZANT_TARGET::detail
