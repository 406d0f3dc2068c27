// ArgMax and ArgMin, for `Fuse`. A header of their own, so that other chains compile no slower.
#pragma once

#include "fused.hpp"            // IWYU pragma: export
#include "ops/arg_extreme.hpp"  // IWYU pragma: export
