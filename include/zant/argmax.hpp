// ArgMax and ArgMin, for `Fuse`. A header of their own, so that other chains compile no slower.
#pragma once

#include "fusion/positions.hpp"  // IWYU pragma: export
