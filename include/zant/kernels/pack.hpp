// Packs weights as a step of its own: in each run if they arrive at run time, and otherwise once, while planning.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class Kernel>
struct PackKernel {
    Kernel kernel;

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range /*items*/) const { kernel.pack(call.input(0), call.output()); }
};
template <class Kernel>
ZANT_FIELDS(PackKernel<Kernel>, kernel)

}  // namespace zant::inline ZANT_TARGET::detail
