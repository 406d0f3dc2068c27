// How much a file may ask for.
#pragma once

#include "../core/config.hpp"

namespace zant {

/// Past these a model is declined before anything is allocated. The rank limit is the macro `ZANT_MAX_RANK`.
struct Limits {
    /// The most bytes of one tensor, of one plan's arena, and of the constants that one plan computes.
    Index memory_bytes = Index{1} << (sizeof(Index) == 8 ? 32 : 30);
    /// How deep subgraphs and calls of local functions may nest.
    Index nesting = 64;
    /// The most nodes, counted after local functions are inlined.
    Index nodes = 1'000'000;
    /// The most turns of all Loop and Scan nodes in one run. It ends a loop that would never end.
    Index turns = 1'000'000;
};

}  // namespace zant
