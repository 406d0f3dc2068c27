// Where a step finds its tensors, without pointers.
#pragma once

#include <cstdint>

#include "../kernels/grid.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Where one of a step's tensors begins.
struct Address {
    enum class Space : std::uint8_t { absent, arena, constant, input, output };
    Space space = Space::absent;
    /// Which constant, input or output.
    Index index = 0;
    /// In bytes.
    Index offset = 0;
};

/// The most tensors of one step: the grid's, and the kernel's own.
inline constexpr Index max_step_tensors = 1 + max_operands + 12;

/// Constants smaller than a cache line are not aligned to one, since the padding would waste flash on a small target.
constexpr Index weight_alignment(Index bytes) { return bytes >= alignment ? alignment : 8; }

constexpr Address in_arena(Index offset) { return {Address::Space::arena, 0, offset}; }
constexpr Address in_weights(Index offset) { return {Address::Space::constant, 0, offset}; }
constexpr Address in_input(Index position, Index offset = 0) { return {Address::Space::input, position, offset}; }
constexpr Address in_output(Index position, Index offset = 0) { return {Address::Space::output, position, offset}; }

}  // namespace zant::inline ZANT_TARGET::detail
