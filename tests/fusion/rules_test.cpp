#include <doctest/doctest.h>

#include <concepts>
#include <ostream>
#include <type_traits>
#include <zant/fused.hpp>

#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

template <class Op, auto Value>
using With = On<Op, Last, Constant<Value>>;
using TimesX = On<Mul, Last, Arg<0>>;
using HalfX = On<Mul, Arg<0>, Constant<0.5F>>;
using PlusX = On<Add, Last, Arg<0>>;
template <Index Position>
using TimesResult = On<Mul, Last, Result<Position>>;

constexpr float sqrt_2 = 1.4142135623730951F;
constexpr float sqrt_half = 0.7071067811865476F;
using Cubic = With<Mul, 0.044715F>;
using Slope = With<Mul, 0.7978845608028654F>;

template <class Op, class... Spelled>
constexpr bool becomes = std::same_as<Rewritten<Spelled...>, List<Op>>;

template <class... Spelled>
constexpr bool is_left_alone = std::same_as<Rewritten<Spelled...>, RewrittenWith<List<>, Spelled...>>;

// clang-format off
static_assert(becomes<FullyConnected, MatMul, Add>);
static_assert(becomes<Silu, Sigmoid, Mul>);
static_assert(becomes<HardGate, HardSigmoid, Mul>);
static_assert(becomes<Rsqrt, Sqrt, Reciprocal>);
static_assert(becomes<Rsqrt, Sqrt, On<Div, Constant<1>, Last>>);
static_assert(becomes<Clip, Relu, Clip>);
static_assert(becomes<Clip, Clip, Relu>);
static_assert(becomes<Clip, Clip, Clip>);
static_assert(becomes<Relu6, Relu, Relu6>);
static_assert(becomes<Relu6, Relu6, Relu>);
static_assert(becomes<Square, With<Pow, 2>>);
static_assert(becomes<Mish, Softplus, Tanh, TimesX>);
static_assert(becomes<HardSwish, With<Add, 3>, Relu6, TimesX, With<Div, 6>>);
static_assert(becomes<HardSwish, With<Add, 3>, Relu6, With<Div, 6>, TimesX>);
static_assert(becomes<HardSwish, With<Add, 3>, Relu6, TimesX, With<Mul, 1.0F / 6>>);
static_assert(becomes<HardSwish, With<Add, 3>, Relu6, With<Mul, 1.0F / 6>, TimesX>);
static_assert(becomes<Gelu, With<Div, sqrt_2>, Erf, With<Add, 1>, TimesX, With<Mul, 0.5F>>);
static_assert(becomes<Gelu, With<Div, sqrt_2>, Erf, With<Add, 1>, With<Mul, 0.5F>, TimesX>);
static_assert(becomes<Gelu, With<Mul, sqrt_half>, Erf, With<Add, 1>, TimesX, With<Mul, 0.5F>>);
static_assert(becomes<Gelu, With<Div, sqrt_2>, Erf, With<Add, 1>, HalfX, TimesResult<2>>);
static_assert(becomes<Gelu, HalfX, On<Div, Arg<0>, Constant<sqrt_2>>, Erf, With<Add, 1>, TimesResult<0>>);
static_assert(becomes<Gelu, HalfX, On<Mul, Arg<0>, Constant<sqrt_half>>, Erf, With<Add, 1>, TimesResult<0>>);
static_assert(becomes<GeluTanh, HalfX, On<Pow, Arg<0>, Constant<3>>, Cubic, PlusX, Slope, Tanh, With<Add, 1>,
                      TimesResult<0>>);
static_assert(becomes<GeluTanh, With<Pow, 3>, Cubic, PlusX, Slope, Tanh, With<Add, 1>, With<Mul, 0.5F>, TimesX>);
static_assert(becomes<GeluTanh, TimesX, TimesX, Cubic, PlusX, Slope, Tanh, With<Add, 1>, TimesX, With<Mul, 0.5F>>);
static_assert(becomes<PRelu, Relu, On<Min, Arg<0>, Constant<0>>, Mul, On<Add, Last, Result<0>>>);
static_assert(becomes<PRelu, Relu, On<Neg, Arg<0>>, Relu, Mul, On<Sub, Result<0>, Last>>);
// clang-format on

// Operands that commute match on either side, and a constant matches by value.
static_assert(becomes<FullyConnected, MatMul, On<Add, Arg<1>, Last>>);
static_assert(becomes<Silu, Sigmoid, On<Mul, Arg<0>, Last>>);
static_assert(becomes<Square, With<Pow, 2.0>>);

// Rules apply anywhere in a chain, and what follows keeps its operands.
static_assert(std::same_as<Rewritten<Conv2D, Sigmoid, Mul>, List<Conv2D, Silu>>);
static_assert(std::same_as<Rewritten<Conv2D, Sigmoid, Mul, Mul>, List<Conv2D, Silu, Mul>>);
static_assert(std::same_as<Rewritten<MatMul, Add, Sigmoid, Mul, Sqrt, Reciprocal>, List<FullyConnected, Silu, Rsqrt>>);
static_assert(std::same_as<Rewritten<Conv2D, Softplus, Tanh, TimesResult<0>>, List<Conv2D, Mish>>);
static_assert(
    std::same_as<Rewritten<Sigmoid, Mul, Tanh, On<Sub, Last, Result<1>>>, List<Silu, Tanh, On<Sub, Last, Result<0>>>>);

// Bare operators are wired before any rule applies.
static_assert(std::same_as<RewrittenWith<List<>, Sigmoid, TimesX>, List<Sigmoid, Mul>>);
static_assert(std::same_as<RewrittenWith<List<>, Tanh, On<Mul, Last, Arg<1>>>, List<Tanh, Mul>>);

// Look-alikes: another tensor, another constant, another order, or an inner value that is read later.
static_assert(is_left_alone<Conv2D, Sigmoid, On<Mul, Last, Arg<1>>>);
static_assert(is_left_alone<HardSigmoid, On<Mul, Last, Arg<1>>>);
static_assert(is_left_alone<Relu, Sigmoid, TimesX>);
static_assert(is_left_alone<Sigmoid, On<Mul, Last, Last>>);
static_assert(is_left_alone<Softplus, Tanh, Mul>);
static_assert(is_left_alone<Sqrt, On<Div, Constant<2>, Last>>);
static_assert(is_left_alone<Sqrt, With<Div, 1>>);
static_assert(is_left_alone<On<Pow, Constant<2>, Last>>);
static_assert(is_left_alone<With<Pow, 3>>);
static_assert(is_left_alone<With<Add, 3>, Relu6, TimesX, With<Div, 5>>);
static_assert(is_left_alone<With<Add, 3>, Relu, TimesX, With<Div, 6>>);
static_assert(is_left_alone<With<Div, 1.4F>, Erf, With<Add, 1>, TimesX, With<Mul, 0.5F>>);
static_assert(is_left_alone<Relu, On<Neg, Arg<0>>, Relu, Mul, On<Sub, Last, Result<0>>>);
static_assert(is_left_alone<MatMul, Sub>);
static_assert(is_left_alone<MatMul, On<Add, Last, Last>>);
static_assert(is_left_alone<MatMul, Add, TimesResult<0>>);
static_assert(is_left_alone<Sigmoid, Mul, On<Add, Last, Result<0>>>);
static_assert(is_left_alone<Sqrt, Reciprocal, On<Add, Last, Result<0>>>);

static_assert(Fuse<Conv2D, Sigmoid, Mul>::name() == "Conv2D, Silu");
static_assert(Unfused<Conv2D, Sigmoid, Mul>::name() == "Conv2D, Sigmoid, Mul");

/// What the chain computes with no rule applied.
template <class... Spelled>
Array as_spelled(Trial& trial, const auto&... inputs) {
    const GuardedTensor y{detail::dense({1000}), true};
    FuseWith<List<>, Spelled...>{}(trial.place("input", inputs)..., y.view());
    return read(y.view());
}

void check_rule(auto /*other_entry*/) {}

template <class... Spelled, detail::Elementwise Replacement>
void check_rule(std::type_identity<Rule<When<Spelled...>, Replacement>> /*rule*/) {
    static_assert(becomes<Replacement, Spelled...>, "an earlier rule hides this one");
    run_trials(2, [](Trial& trial) {
        INFO(detail::qualified_name<When<Spelled...>>());
        const Array x = trial.array({1000}, -8, 8);
        if constexpr (detail::arity_of<Replacement>() == 1) {
            trial.check(Fuse<Spelled...>{}, {x}, as_spelled<Spelled...>(trial, x));
        } else {
            const Array other = trial.array({1000}, -2, 2);
            trial.check(Fuse<Spelled...>{}, {x, other}, as_spelled<Spelled...>(trial, x, other));
        }
    });
}

TEST_CASE("every elementwise rule's replacement computes what its pattern spells") {
    []<class... Entries>(List<Entries...>) { (check_rule(std::type_identity<Entries>{}), ...); }(Standard{});
}

TEST_CASE("a replacement takes over the attributes of what it replaces") {
    run_trials(4, [](Trial& trial) {
        const Array x = trial.array({100}, -8, 8);
        trial.check(Fuse<HardSigmoid, Mul>{HardSigmoid{0.25F, 0.125F}}, {x},
                    x * clip(x * scalar(0.25) + scalar(0.125), 0, 1));
        trial.check(Fuse<Relu, Clip>{Clip{-1, 2}}, {x}, clip(x, 0, 2));
        trial.check(Fuse<Relu, Clip>{Clip{-3, -2}}, {x}, clip(x, -2, -2));
    });
}

}  // namespace
}  // namespace zant::test::fused
