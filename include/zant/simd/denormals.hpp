// Treats denormal floats as zero for a while. Some processors are thirty times slower on them.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Sets the calling thread's mode, if asked to, and restores it at the end of the scope.
class FlushDenormals {
public:
    explicit FlushDenormals(bool enabled) : enabled_{enabled}, saved_{enabled ? mode() : 0} {
        if (enabled_) set_mode(saved_ | flush_bits);
    }
    FlushDenormals(const FlushDenormals&) = delete;
    FlushDenormals(FlushDenormals&&) = delete;
    FlushDenormals& operator=(const FlushDenormals&) = delete;
    FlushDenormals& operator=(FlushDenormals&&) = delete;
    ~FlushDenormals() {
        if (enabled_) set_mode(saved_);
    }

private:
#if defined(__SSE2__)
    using Mode = unsigned;
    static constexpr Mode flush_bits = 0x8040;
    static Mode mode() { return __builtin_ia32_stmxcsr(); }
    static void set_mode(Mode value) { __builtin_ia32_ldmxcsr(value); }
#elif defined(__aarch64__)
    using Mode = std::uint64_t;
    static constexpr Mode flush_bits = 1U << 24;
    static Mode mode() {
        Mode value = 0;
        asm volatile("mrs %0, fpcr" : "=r"(value));
        return value;
    }
    static void set_mode(Mode value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#else
    using Mode = unsigned;
    static constexpr Mode flush_bits = 0;
    static Mode mode() { return 0; }
    static void set_mode(Mode /*value*/) {}
#endif

    bool enabled_;
    Mode saved_;
};

}  // namespace zant::inline ZANT_TARGET::detail
