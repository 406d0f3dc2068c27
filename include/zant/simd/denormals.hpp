// A thread's floating-point mode: how it rounds, and whether it treats denormal floats as zero. Some processors are
// thirty times slower on denormals.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

#if defined(__SSE2__)
using FloatMode = unsigned;
/// MXCSR's flush-to-zero and denormals-are-zero.
inline constexpr FloatMode flush_denormals_bits = 0x8040;
inline FloatMode float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(FloatMode mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
using FloatMode = std::uint64_t;
/// FPCR's flush-to-zero.
inline constexpr FloatMode flush_denormals_bits = 1U << 24;
inline FloatMode float_mode() {
    FloatMode mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
using FloatMode = unsigned;
inline constexpr FloatMode flush_denormals_bits = 0;
inline FloatMode float_mode() { return 0; }
inline void set_float_mode(FloatMode /*mode*/) {}
#endif

/// Sets this thread's mode until the end of the scope. A thread that starts within the scope would keep it for good.
class ScopedFloatMode {
public:
    explicit ScopedFloatMode(FloatMode mode) { set_float_mode(mode); }
    ScopedFloatMode(const ScopedFloatMode&) = delete;
    ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
    ~ScopedFloatMode() { set_float_mode(saved_); }

private:
    FloatMode saved_ = float_mode();
};

}  // namespace zant::inline ZANT_TARGET::detail
