// A product with 4-bit weights, for `Fuse`. See docs/quantized.md.
#pragma once

#include "fusion/nbits_op.hpp"  // IWYU pragma: export
