// Chains of operators as types, each run as one kernel on the caller's buffers. See docs/chains.md.
#pragma once

#include "fusion/fuse.hpp"  // IWYU pragma: export
