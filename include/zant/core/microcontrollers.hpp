// The microcontrollers that a model can be compiled for.
#pragma once

#include <cstdint>
#include <string_view>

#include "config.hpp"

namespace zant {

/// It chooses kernels and the form of the weights. The code is right on every processor, and fast on its own.
enum class Microcontroller : std::uint8_t { none, cortex_m0plus, cortex_m4, cortex_m7, cortex_m33, cortex_m55 };

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// As compilers name them, in the order of `Microcontroller`.
inline constexpr std::string_view core_names[]{"none",      "cortex-m0plus", "cortex-m4",
                                               "cortex-m7", "cortex-m33",    "cortex-m55"};

}  // namespace zant::inline ZANT_TARGET::detail
