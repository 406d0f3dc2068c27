// The library's one exception type.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "config.hpp"

namespace zant {

/// Anything that zant declines: a damaged file, an unsupported operator, shapes that do not fit.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// Throws `Error`; a build without exceptions prints the cause and aborts.
[[noreturn]] ZANT_COLD ZANT_NOINLINE inline void raise_error(const char* cause) {
#if defined(__cpp_exceptions)
    throw Error{cause};
#else
    std::fprintf(stderr, "zant: %s\n", cause);
    std::abort();
#endif
}

}  // namespace zant::inline ZANT_TARGET::detail
