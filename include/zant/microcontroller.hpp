// A quantized `Model` on the integer kernels of a Cortex-M. See docs/microcontrollers.md.
#pragma once

#include "model.hpp"                    // IWYU pragma: export
#include "model/micro/micro_steps.hpp"  // IWYU pragma: export
