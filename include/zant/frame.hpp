// A first convolution that reads a camera's frame, for `Fuse`. See docs/chains.md.
#pragma once

#include "fusion/frame_op.hpp"  // IWYU pragma: export
