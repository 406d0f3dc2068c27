// Every elementwise operator against ONNX's formula. Without a bound, the result must be the correctly rounded one.
#include <doctest/doctest.h>

#include <cmath>
#include <zant/ops/activations.hpp>
#include <zant/ops/arithmetic.hpp>
#include <zant/ops/functions.hpp>
#include <zant/ops/onnx_ops.hpp>

#include "../support/formulas.hpp"

namespace zant::test::fused {
namespace {

using simd::Floats;

constexpr Bound few_roundings{3e-7};
/// Sigmoid's own error. Below -85 it falls to 0, where its product with x is 1e-35.
constexpr Bound gated{6e-6, 2e-35};

// These keep a NaN in `x`.
double held(double x, double low, double high) { return x < low ? low : (x > high ? high : x); }
double leaky(double x, double slope) { return x < 0 ? slope * x : x; }
double exact_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double elu(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
double softplus(double x) { return x > 700 ? x : std::log1p(std::exp(x)); }

TEST_CASE("arithmetic") {
    check_formula("Add", Add{}, [](double a, double b) { return a + b; }, {6e-8});
    check_formula("Sub", Sub{}, [](double a, double b) { return a - b; }, {6e-8});
    check_formula("Mul", Mul{}, [](double a, double b) { return a * b; }, {6e-8});
    check_formula("Div", Div{}, [](double a, double b) { return a / b; }, {6e-8});
    check_formula("Pow", Pow{}, [](double a, double b) { return std::pow(a, b); }, few_roundings);
    check_formula("Mod", Mod{}, [](double a, double b) { return std::fmod(a, b); });
    check_formula("Max", Max{}, [](double a, double b) { return std::isnan(b) || b > a ? b : a; });
    check_formula("Min", Min{}, [](double a, double b) { return std::isnan(b) || b < a ? b : a; });
    check_formula("PRelu", PRelu{}, [](double x, double slope) { return leaky(x, slope); }, {6e-8});
    check_formula(
        "MulAdd", [](Floats a, Floats b) { return MulAdd{}(a, Floats{-1}, b); },
        [](double a, double b) { return b - a; }, {6e-8});
}

TEST_CASE("signs and rounding") {
    check_formula("Neg", Neg{}, [](double x) { return -x; });
    check_formula("Abs", Abs{}, [](double x) { return std::abs(x); });
    check_formula("Sign", Sign{}, [](double x) { return x > 0 ? 1 : (x < 0 ? -1 : x); });
    check_formula("Floor", Floor{}, [](double x) { return std::floor(x); });
    check_formula("Ceil", Ceil{}, [](double x) { return std::ceil(x); });
    check_formula("Round", Round{}, [](double x) { return std::nearbyint(x); });
}

#if !defined(__FAST_MATH__)
TEST_CASE("a zero keeps its sign, which a later division shows") {
    check_formula("1 / Neg", [](Floats x) { return 1 / Neg{}(x); }, [](double x) { return 1 / -x; });
    check_formula("1 / Ceil", [](Floats x) { return 1 / Ceil{}(x); }, [](double x) { return 1 / std::ceil(x); });
    check_formula("1 / Round", [](Floats x) { return 1 / Round{}(x); }, [](double x) { return 1 / std::nearbyint(x); });
}
#endif

TEST_CASE("roots and powers") {
    check_formula("Square", Square{}, [](double x) { return x * x; }, {6e-8});
    check_formula("Sqrt", Sqrt{}, [](double x) { return std::sqrt(x); }, {6e-8});
    check_formula("Reciprocal", Reciprocal{}, [](double x) { return 1 / x; }, {6e-8});
    check_formula("Rsqrt", Rsqrt{}, [](double x) { return 1 / std::sqrt(x); }, {5e-7});
}

TEST_CASE("transcendental functions") {
    check_formula("Exp", Exp{}, [](double x) { return std::exp(x); }, {2e-7});
    check_formula("Log", Log{}, [](double x) { return std::log(x); }, {3e-7});
    check_formula("Erf", Erf{}, [](double x) { return std::erf(x); }, {5e-7});
    check_formula("Tanh", Tanh{}, [](double x) { return std::tanh(x); }, {5e-7});
    check_formula("Sin", Sin{}, [](double x) { return std::sin(x); }, few_roundings);
    check_formula("Cos", Cos{}, [](double x) { return std::cos(x); }, few_roundings);
}

TEST_CASE("trigonometric and hyperbolic functions, and their inverses") {
    check_formula("Tan", onnx_ops::Tan{}, [](double x) { return std::tan(x); }, {5e-7});
    check_formula("Asin", onnx_ops::Asin{}, [](double x) { return std::asin(x); }, {5e-7});
    check_formula("Acos", onnx_ops::Acos{}, [](double x) { return std::acos(x); }, {5e-7});
    check_formula("Atan", onnx_ops::Atan{}, [](double x) { return std::atan(x); }, {5e-7});
    check_formula("Sinh", onnx_ops::Sinh{}, [](double x) { return std::sinh(x); }, {1e-6});
    check_formula("Cosh", onnx_ops::Cosh{}, [](double x) { return std::cosh(x); }, {1e-6});
    check_formula("Asinh", onnx_ops::Asinh{}, [](double x) { return std::asinh(x); }, {1e-6});
    check_formula("Acosh", onnx_ops::Acosh{}, [](double x) { return std::acosh(x); }, {1e-6});
    check_formula("Atanh", onnx_ops::Atanh{}, [](double x) { return std::atanh(x); }, {1e-6});
}

TEST_CASE("the activations and tests of onnx_ops") {
    check_formula("Softsign", onnx_ops::Softsign{}, [](double x) { return x / (1 + std::abs(x)); }, few_roundings);
    check_formula(
        "Celu", [](Floats x) { return onnx_ops::Celu{2}(x); }, [](double x) { return x < 0 ? elu(x / 2, 2) : x; },
        {1e-6, 1e-37});
    check_formula("ThresholdedRelu", onnx_ops::ThresholdedRelu{}, [](double x) { return x > 1 ? x : 0; });
    check_formula(
        "Shrink", [](Floats x) { return onnx_ops::Shrink{0.25F, 1.5F}(x); },
        [](double x) { return std::abs(x) > 1.5 ? x - std::copysign(0.25, x) : 0; }, {6e-8});
    check_formula("IsNaN", onnx_ops::IsNaN{}, [](double x) { return std::isnan(x) ? 1.0 : 0.0; });
    check_formula("IsInf", onnx_ops::IsInf{}, [](double x) { return std::isinf(x) ? 1.0 : 0.0; });
    check_formula(
        "IsInf of one sign", [](Floats x) { return onnx_ops::IsInf{1, 0}(x); },
        [](double x) { return std::isinf(x) && x < 0 ? 1.0 : 0.0; });
    check_formula("Xor", onnx_ops::Xor{}, [](double a, double b) { return (a == 0) != (b == 0) ? 1.0 : 0.0; });
}

TEST_CASE("piecewise linear activations") {
    check_formula("Relu", Relu{}, [](double x) { return x < 0 ? 0 : x; });
    check_formula("Relu6", Relu6{}, [](double x) { return held(x, 0, 6); });
    check_formula("Clip without bounds", Clip{}, [](double x) { return x; });
    check_formula("Clip", [](Floats x) { return Clip{-1, 2}(x); }, [](double x) { return held(x, -1, 2); });
    check_formula(
        "Clip with min > max", [](Floats x) { return Clip{2, 1}(x); }, [](double x) { return held(x, 1, 1); });
    check_formula("LeakyRelu", LeakyRelu{}, [](double x) { return leaky(x, 0.01); }, few_roundings);
    check_formula("HardSigmoid", HardSigmoid{}, [](double x) { return held(0.2 * x + 0.5, 0, 1); }, {0, 2e-7});
    check_formula("HardSwish", HardSwish{}, [](double x) { return x * held(x / 6 + 0.5, 0, 1); }, {3e-7, 2e-7});
    check_formula(
        "HardGate", [](Floats x) { return HardGate{0.25F, 0.75F}(x); },
        [](double x) { return x * held(x / 4 + 0.75, 0, 1); }, few_roundings);
}

TEST_CASE("activations that are replaced in registers are replaced by their equals") {
    check_formula("Relu", [](Floats x) { return Relu::in_registers()(x); }, [](double x) { return x < 0 ? 0 : x; });
    check_formula("Relu6", [](Floats x) { return Relu6::in_registers()(x); }, [](double x) { return held(x, 0, 6); });
}

TEST_CASE("smooth activations") {
    check_formula("Sigmoid", Sigmoid{}, [](double x) { return exact_sigmoid(x); }, {6e-6, 2e-37});
    check_formula("Silu", Silu{}, [](double x) { return x * exact_sigmoid(x); }, gated);
    check_formula(
        "Swish", [](Floats x) { return Swish{0.5F}(x); }, [](double x) { return x * exact_sigmoid(x / 2); }, gated);
    check_formula("Elu", [](Floats x) { return Elu{2}(x); }, [](double x) { return elu(x, 2); }, {1e-6});
    check_formula("Selu", Selu{}, [](double x) { return 1.05070102214813 * elu(x, 1.67326319217682); }, {1e-6});
    check_formula("Softplus", Softplus{}, [](double x) { return softplus(x); }, {1e-6});
    check_formula("Mish", Mish{}, [](double x) { return x * std::tanh(softplus(x)); }, {1e-6, 1e-35});
    // 1 + erf cancels for negative x, as it does in ONNX's own formula.
    check_formula("Gelu", Gelu{}, [](double x) { return x * (0.5 * std::erfc(-x / std::sqrt(2.0))); }, {1e-6, 1e-6});
    check_formula("GeluTanh", GeluTanh{},
                  [](double x) { return x * exact_sigmoid(2 * 0.7978845608028654 * (x + 0.044715 * x * x * x)); },
                  {1e-6, 1e-7});
}

}  // namespace
}  // namespace zant::test::fused
