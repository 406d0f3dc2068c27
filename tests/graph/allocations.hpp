// Counts calls of operator new, which allocations_test.cpp replaces for the whole program.
#pragma once

#include <cstddef>

namespace zant::test {

/// Those of the calling thread so far. Always 0 under ThreadSanitizer, which brings its own operator.
std::size_t allocations();
/// The bytes that those calls asked for.
std::size_t allocated_bytes();

}  // namespace zant::test
