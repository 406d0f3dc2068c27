#include "accuracy.hpp"

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <sstream>
#include <vector>

namespace zant::test::fused {
namespace {

using Limits = std::numeric_limits<float>;

std::vector<float> samples(std::uint64_t bit_step) {
    std::vector<float> values;
    for (const float size : {0.0F,
                             Limits::denorm_min(),
                             1e-40F,
                             Limits::min(),
                             0.34F,
                             0.49999997F,
                             0.5F,
                             0.99999994F,
                             1.0F,
                             1.0000001F,
                             1.5F,
                             2.0F,
                             2.5F,
                             3.0F,
                             3.92F,
                             6.0F,
                             20.0F,
                             87.3F,
                             88.0F,
                             88.5F,
                             88.72F,
                             88.73F,
                             104.0F,
                             8388607.5F,
                             8388609.0F,
                             Limits::max(),
                             Limits::infinity(),
                             Limits::quiet_NaN()}) {
        values.insert(values.end(), {size, -size});
    }
    // Denser where networks work: from 2^-7 to 2^7.
    for (std::uint64_t bits = 1; bits < 0x7F800000;
         bits += bit_step * (bits >> 23 >= 120 && bits >> 23 < 134 ? 1 : 16)) {
        const auto size = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
        values.insert(values.end(), {size, -size});
    }
    return values;
}

/// By its bits: a program linked with -ffast-math finds a denormal equal to 0.
bool is_ordinary(float x) { return std::bit_cast<std::uint32_t>(x) << 1 == 0 || std::isnormal(x); }

bool is_within(float result, double exact, const Bound& bound) {
    const auto rounded = static_cast<float>(exact);
    if (std::isnan(exact)) return std::isnan(result);
    if (result == rounded) return true;
    if (std::isinf(rounded) || (bound.relative == 0 && bound.absolute == 0)) return false;
    const double underflow = std::abs(exact) < Limits::min() ? Limits::min() : 0;
    return std::abs(result - exact) <= bound.relative * std::abs(exact) + bound.absolute + underflow;
}

void check_all(const char* name, const Formula& formula, const Bound& bound, std::vector<float> a,
               std::vector<float> b) {
    while (a.size() % Formula::width != 0) a.push_back(1);
    b.resize(a.size(), 1);
    std::vector<float> y(a.size());
    for (std::size_t i = 0; i < a.size(); i += Formula::width) formula.vectors(&a[i], &b[i], &y[i]);
    std::ostringstream examples;
    int wrong = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        if (std::abs(a[i]) > bound.reach) continue;
        const double exact = formula.exact(a[i], b[i]);
        const bool counts = formula.special_values ||
                            (is_ordinary(a[i]) && is_ordinary(b[i]) && std::isfinite(static_cast<float>(exact)));
        if (!counts || is_within(y[i], exact, bound) || ++wrong > 4) continue;
        examples << std::setprecision(9) << name << "(" << a[i] << ", " << b[i] << ") is " << y[i] << ", not " << exact
                 << "; relative error " << std::abs(y[i] / exact - 1) << "\n";
    }
    CHECK_MESSAGE(wrong == 0, examples.str());
}

}  // namespace

void check_unary(const char* name, const Formula& formula, const Bound& bound) {
    check_all(name, formula, bound, samples(4099), {});
}

void check_binary(const char* name, const Formula& formula, const Bound& bound) {
    const std::vector<float> values = samples(4'000'037);
    std::vector<float> a;
    std::vector<float> b;
    for (const float first : values) {
        a.insert(a.end(), values.size(), first);
        b.insert(b.end(), values.begin(), values.end());
    }
    check_all(name, formula, bound, a, b);
}

}  // namespace zant::test::fused
