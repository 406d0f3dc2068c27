// Compares a function on vectors with the same function in double precision.
#pragma once

#include <limits>

namespace zant::test::fused {

#if defined(__FAST_MATH__)
constexpr bool has_special_values = false;
#else
constexpr bool has_special_values = true;
#endif

/// A result may be off by `relative * |exact| + absolute`, and by the smallest normal float where it is below that.
struct Bound {
    double relative = 0;
    double absolute = 0;
    /// The bound is claimed for operands up to this size.
    float reach = std::numeric_limits<float>::infinity();
};

struct Formula {
    static constexpr int width = 16;

    /// Computes `width` results. A function of one operand ignores `b`.
    void (*vectors)(const float* a, const float* b, float* y);
    double (*exact)(double a, double b);
    /// If not, only normal numbers and zero go in, and only results that are finite count.
    bool special_values;
};

/// Tries zeros, infinities, NaN, denormals, the edges of exp's range, and floats evenly spread over all bit patterns.
void check_unary(const char* name, const Formula& formula, const Bound& bound);

/// Tries all pairs of such values, with fewer in between.
void check_binary(const char* name, const Formula& formula, const Bound& bound);

}  // namespace zant::test::fused
