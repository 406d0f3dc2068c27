// Compiler attributes and the limits that are fixed at compile time.
#pragma once

#include <cstddef>

#include "../simd/target.hpp"

#define ZANT_VERSION "0.2.0"

#define ZANT_QUOTE_AS_IS(word) #word
#define ZANT_QUOTE(word) ZANT_QUOTE_AS_IS(word)
#define ZANT_TARGET_NAME ZANT_QUOTE(ZANT_TARGET)

/// The most axes that a tensor may have. Define it alike in every unit of a program to raise it.
#ifndef ZANT_MAX_RANK
#define ZANT_MAX_RANK 8
#endif

#define ZANT_INLINE [[gnu::always_inline]] inline
#define ZANT_LAMBDA_INLINE __attribute__((always_inline))
#define ZANT_NOINLINE [[gnu::noinline]]
/// For code that runs once per plan: it is optimized for size, which shortens the user's build. The planner's
/// core has only ZANT_NOINLINE, since a model whose sizes change is planned on most calls.
#define ZANT_COLD [[gnu::cold]]

/// Unrolls a loop with a constant count whole, so that the arrays it indexes become registers.
#if defined(__clang__)
#define ZANT_UNROLL _Pragma("clang loop unroll(full)")
#define ZANT_NO_UNROLL _Pragma("clang loop unroll(disable)")
#define ZANT_UNROLL_VECTORS
#else
#define ZANT_UNROLL _Pragma("GCC unroll 64")
#define ZANT_NO_UNROLL _Pragma("GCC unroll 1")
/// For a loop of more than 8 elements that the compiler vectorizes: unrolls the vectors, which Clang does unasked.
#define ZANT_UNROLL_VECTORS _Pragma("GCC unroll 8")
#endif

/// Names the members of a parameter struct, in order, and its header, for the code generator. A missing member does not
/// compile.
#define ZANT_FIELDS(Type, ...)                                     \
    const char* visit_fields(const Type& object, auto&& visitor) { \
        const auto& [__VA_ARGS__] = object;                        \
        visitor(#__VA_ARGS__, __VA_ARGS__);                        \
        return __FILE__;                                           \
    }

namespace zant {

/// A size, an index or a stride.
using Index = std::ptrdiff_t;

inline constexpr Index max_rank = ZANT_MAX_RANK;

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// The alignment of arenas, scratch and packed weights: a cache line.
inline constexpr Index alignment = 64;
inline constexpr Index float_bytes = sizeof(float);

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// In place of std::min and std::max: <algorithm> is slow to compile, and <windows.h> defines those names as macros.
constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a < b ? b : a; }
constexpr Index clamped(Index value, Index low, Index high) { return greater(low, lesser(value, high)); }
constexpr Index magnitude(Index a) { return a < 0 ? -a : a; }

}  // namespace zant::inline ZANT_TARGET::detail
