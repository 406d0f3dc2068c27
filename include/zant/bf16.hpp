// Products of bfloat16, for `FuseWith` and `ModelWith`. A header of their own, so that other chains compile no slower.
// See docs/precision.md.
#pragma once

#include "fusion/rewrite.hpp"
#include "lowering/lower_bf16.hpp"

namespace zant::inline ZANT_TARGET {

/// In a vocabulary, lets convolutions and products round their factors to bfloat16, if the unit is compiled for a
/// processor that multiplies those. Otherwise it changes nothing.
struct Bf16 {};

/// The same on every processor. It shows the error where the instructions are missing, and is slow there.
struct EmulatedBf16 {};

namespace detail {

template <>
inline constexpr KernelSet kernels_asked_by<Bf16> =
    native_target.bf16 == Bf16Unit::none ? KernelSet::quick_to_compile : KernelSet::bf16;
template <>
inline constexpr KernelSet kernels_asked_by<EmulatedBf16> = KernelSet::emulated_bf16;

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
