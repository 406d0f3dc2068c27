#include <doctest/doctest.h>

#include <cmath>
#include <numbers>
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

TEST_CASE("sin and cos keep their stated error, also near their zeros") {
    check_formula("sin", [](Floats x) { return sin(x); }, [](double x) { return std::sin(x); }, {1e-7});
    check_formula("cos", [](Floats x) { return cos(x); }, [](double x) { return std::cos(x); }, {1e-7});
    double worst = 0;
    for (int quarter = 1; quarter < 700'000; ++quarter) {
        const auto x = static_cast<float>(quarter * std::numbers::pi / 2);
        const float y = detail::first_lane(quarter % 2 == 0 ? sin(Floats{x}) : cos(Floats{x}));
        worst = std::fmax(worst, std::abs(y / (quarter % 2 == 0 ? std::sin(double{x}) : std::cos(double{x})) - 1));
    }
    CHECK(worst < 1e-7);
}

TEST_CASE("pow keeps its stated error, and is exact where the result is a float") {
    check_formula(
        "pow", [](Floats x, Floats y) { return pow(x, y); }, [](double x, double y) { return std::pow(x, y); }, {2e-7});
    check_formula("cube", [](Floats x) { return pow(x, 3); }, [](double x) { return x * x * x; }, {2e-7});
    check_formula("fourth", [](Floats x) { return pow(x, 4); }, [](double x) { return x * x * x * x; }, {2e-7});
    check_formula("fifth", [](Floats x) { return pow(x, -5); }, [](double x) { return std::pow(x, -5); }, {2e-7});
    check_formula("root", [](Floats x) { return pow(x, -0.5F); }, [](double x) { return std::pow(x, -0.5); }, {2e-7});
    for (int base = 2; base < 300; ++base) {
        const auto x = static_cast<float>(base);
        CHECK(detail::first_lane(pow(Floats{x * x}, 0.5F)) == x);
        CHECK(detail::first_lane(pow(Floats{x * x}, 1)) == x * x);
        for (int n = 0, power = 1; std::abs(power) < (1 << 22); ++n, power *= -base) {
            CHECK(detail::first_lane(pow(Floats{-x}, static_cast<float>(n))) == static_cast<float>(power));
        }
    }
}

TEST_CASE("copysign") {
    check_formula(
        "copysign", [](Floats a, Floats b) { return copysign(a, b); },
        [](double a, double b) { return std::copysign(a, b); });
}

}  // namespace
}  // namespace zant::test::fused
