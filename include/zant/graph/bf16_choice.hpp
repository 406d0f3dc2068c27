// Turns `LoadOptions::precision` into the target that the lowering reads.
#pragma once

#include "../dispatch/code.hpp"
#include "../lowering/lower_bf16.hpp"
#include "fail.hpp"
#include "options.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The walker compiles the kernel of bfloat16 only if the processor may have use for it, or if the user says so.
#if defined(ZANT_SIMD_BF16) || defined(ZANT_DISPATCH) || defined(ZANT_PORTABLE_BF16)
inline constexpr KernelSet walker_kernels = KernelSet::bf16;
#else
inline constexpr KernelSet walker_kernels = KernelSet::all;
#endif

/// `target`, with bfloat16 whatever the processor has.
ZANT_COLD inline Target emulating_bf16(Target target) {
    if (!has_bf16(walker_kernels))
        fail("to emulate bfloat16, or to generate code with it, define ZANT_PORTABLE_BF16 for the whole program");
    target.bf16 = Bf16Unit::tiles;
    return target;
}

/// The processor that the walker's kernels run on. Only this gives it bfloat16.
ZANT_COLD inline Target running_target(LoadOptions::Precision precision) {
    Target target = running_target();
    if (precision == LoadOptions::Precision::emulated_bf16) return emulating_bf16(target);
    if (precision == LoadOptions::Precision::bf16) target.bf16 = static_cast<Bf16Unit (*)()>(loop_code<UsableBf16>)();
    return target;
}

}  // namespace zant::inline ZANT_TARGET::detail
