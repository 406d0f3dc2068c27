#include <doctest/doctest.h>

#include <cmath>
#include <zant/simd/math.hpp>

#include "../support/formulas.hpp"

namespace zant::test::fused {
namespace {

using simd::Floats;

Floats far_out(Floats x) { return copysign(at_least(abs(x), 100), x); }

TEST_CASE("exp, log and their forms for small operands keep their stated errors") {
    check_formula("exp", [](Floats x) { return exp(x); }, [](double x) { return std::exp(x); }, {2e-7});
    check_formula("expm1", [](Floats x) { return expm1(x); }, [](double x) { return std::expm1(x); }, {5e-7});
    check_formula("log", [](Floats x) { return log(x); }, [](double x) { return std::log(x); }, {3e-7});
    check_formula("log1p", [](Floats x) { return log1p(x); }, [](double x) { return std::log1p(x); }, {5e-7});
}

TEST_CASE("sigmoid keeps its stated errors") {
    const auto tested = [](Floats x) { return simd::sigmoid(x); };
    const auto exact = [](double x) { return 1 / (1 + std::exp(-x)); };
    check_formula("sigmoid", tested, exact, {.relative = 1e-6, .reach = 4});
    check_formula("sigmoid", tested, exact, {.relative = 6e-6, .absolute = 2e-37});
    check_formula("sigmoid", tested, exact, {.absolute = 3e-7});
}

TEST_CASE("tanh and erf keep their stated errors") {
    check_formula("tanh", [](Floats x) { return simd::tanh(x); }, [](double x) { return std::tanh(x); }, {5e-7});
    check_formula("erf", [](Floats x) { return erf(x); }, [](double x) { return std::erf(x); }, {5e-7});
}

TEST_CASE("sigmoid, tanh and erf reach the ends of their ranges exactly") {
    const auto sign = [](double x) { return std::isnan(x) ? x : std::copysign(1, x); };
    check_formula("sigmoid", [](Floats x) { return 2 * simd::sigmoid(far_out(x)) - 1; }, sign);
    check_formula("tanh", [](Floats x) { return simd::tanh(far_out(x)); }, sign);
    check_formula("erf", [](Floats x) { return erf(far_out(x)); }, sign);
}

TEST_CASE("copysign") {
    check_formula(
        "copysign", [](Floats a, Floats b) { return copysign(a, b); },
        [](double a, double b) { return std::copysign(a, b); });
}

}  // namespace
}  // namespace zant::test::fused
