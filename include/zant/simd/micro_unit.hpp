// The kinds of arithmetic on bytes that microcontrollers have.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `none` stands for a processor that is no microcontroller. Each of the others has a file micro_*.hpp here.
enum class MicroUnit : std::uint8_t { none, plain, dsp, helium };

}  // namespace zant::inline ZANT_TARGET::detail
