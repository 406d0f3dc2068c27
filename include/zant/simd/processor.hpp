// Whether this processor and its operating system support each instruction set of cmake/levels.cmake. A function here
// tests every flag that its set is compiled with there.
#pragma once

#include "target.hpp"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace zant::inline ZANT_TARGET::detail {

#if defined(__x86_64__)

// NOLINTBEGIN(readability-implicit-bool-conversion): the builtin is an int under GCC and a bool under Clang.
inline bool runs_avx2() {
    // A static constructor may ask before the compiler's own has run.
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

inline bool runs_avx2_vnni() { return runs_avx2() && __builtin_cpu_supports("avxvnni"); }

inline bool runs_avx512() {
    return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}

inline bool runs_avx512_vnni() { return runs_avx512() && __builtin_cpu_supports("avx512vnni"); }
inline bool runs_avx512_vbmi() {
    return runs_avx512_vnni() && __builtin_cpu_supports("avx512ifma") && __builtin_cpu_supports("avx512vbmi");
}

inline bool runs_avx512_bf16() { return runs_avx512_vbmi() && __builtin_cpu_supports("avx512bf16"); }
/// The system's permission is asked for later, and only if a model wants the tiles.
inline bool runs_avx512_amx() {
    return runs_avx512_bf16() && __builtin_cpu_supports("amx-tile") && __builtin_cpu_supports("amx-bf16");
}
// NOLINTEND(readability-implicit-bool-conversion)

#elif defined(__aarch64__) && defined(__linux__)

inline bool runs_neon_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

inline bool runs_neon_bf16() {
    // HWCAP2_BF16, which older C libraries lack.
    constexpr unsigned long bf16 = 1UL << 14U;
    return runs_neon_dot() && (getauxval(AT_HWCAP2) & bf16) != 0;
}

#endif

}  // namespace zant::inline ZANT_TARGET::detail
