// What the lowering knows about the processor that a step is meant for.
#pragma once

#include "../core/microcontrollers.hpp"
#include "../simd/bf16_unit.hpp"
#include "../simd/halves.hpp"
#include "../simd/micro_unit.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A target only steers the choice of kernel. A step that was chosen for one target is right on every processor.
struct Target {
    /// The floats in one vector register.
    Index vector_floats = 8;
    /// The cache that a core has to itself. Larger weights come from further away each time that they are read.
    Index cache_bytes = Index{1} << 20;
    /// Whether it lacks dot products of bytes, and has them for 16-bit integers: x86 without VNNI. Larger weights of 16
    /// bits then cost no more time to multiply.
    bool widens_bytes = false;
    /// How it multiplies bfloat16. Only a `KernelSet` with bfloat16 reads this.
    Bf16Unit bf16 = Bf16Unit::none;
    /// Of a microcontroller, how it multiplies bytes. Its quantized layers get the kernels of lower_micro.hpp.
    MicroUnit micro = MicroUnit::none;
    /// To spare RAM, those pass their tensors of at least `from_bytes` in strips of `rows`, unless that is 0.
    struct Strips {
        Index from_bytes = 0;
        Index rows = 0;
    } strips{};
};

/// For generated code, which may be built for any processor.
inline constexpr Target portable_target{};

constexpr Target target_of(Microcontroller core) {
    if (core == Microcontroller::none) return portable_target;
    const MicroUnit unit = core == Microcontroller::cortex_m55 ? MicroUnit::helium : MicroUnit::dsp;
    return {.vector_floats = 1, .micro = core == Microcontroller::cortex_m0plus ? MicroUnit::plain : unit};
}

/// The processor that this unit is compiled for.
inline constexpr Target native_target{
    .vector_floats = lanes, .widens_bytes = multiplies_bytes_as_halves, .bf16 = native_bf16};

/// The same as a function, by which a walker that chooses its instruction set at run time asks the one that it chose.
struct NativeTarget {
    /// Without bfloat16, which the walker adds if it is asked to.
    static Target apply() {
        Target target = native_target;
        target.bf16 = Bf16Unit::none;
        return target;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
