// The default vocabulary. It is one ordered list of the elementwise operators that the walker knows, the rewrite rules,
// and the *catalog*: the chains that the walker has compiled as one loop.
#pragma once

#include "../ops/activations.hpp"
#include "../ops/along_axes.hpp"
#include "../ops/arithmetic.hpp"
#include "../ops/attention_op.hpp"
#include "../ops/batch_normalization.hpp"
#include "../ops/conv.hpp"
#include "../ops/functions.hpp"
#include "../ops/logic.hpp"
#include "../ops/matmul.hpp"
#include "../ops/onnx_ops.hpp"
#include "../ops/pool.hpp"
#include "../ops/quantize.hpp"
#include "attention_pattern.hpp"

namespace zant::inline ZANT_TARGET {

template <class... Spelled>
class Fuse;

namespace detail {

/// The elementwise operators that the walker finds by their ONNX names. `Fuse` and `Model` can use unlisted ones too.
using StandardOperators =
    List<Add, Sub, Mul, Div, Pow, Max, Min, PRelu, Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Reciprocal, Exp, Log, Erf,
         Sin, Cos, Clip, Relu, LeakyRelu, Sigmoid, Swish, HardSigmoid, HardSwish, Tanh, Elu, Selu, Softplus, Mish, Gelu,
         onnx_ops::Tan, onnx_ops::Asin, onnx_ops::Acos, onnx_ops::Atan, onnx_ops::Sinh, onnx_ops::Cosh, onnx_ops::Asinh,
         onnx_ops::Acosh, onnx_ops::Atanh, onnx_ops::Softsign, onnx_ops::Celu, onnx_ops::ThresholdedRelu,
         onnx_ops::Shrink>;

template <class Op, auto Value>
using By = On<Op, Last, Constant<Value>>;
using TimesInput = On<Mul, Last, Arg<0>>;
using HalfOfInput = On<Mul, Arg<0>, Constant<0.5F>>;
inline constexpr float root_2 = 1.41421354F;
inline constexpr float root_of_2_over_pi = 0.797884583F;

// Exporters spell a function in several ways; each way is a line.
// clang-format off
using StandardRules = List<
    Rule<When<DequantizeLinear, Conv1D>, OnIntegers<Conv1D>>,
    Rule<When<DequantizeLinear, Conv2D>, OnIntegers<Conv2D>>,
    Rule<When<DequantizeLinear, Conv3D>, OnIntegers<Conv3D>>,
    Rule<When<DequantizeLinear, Gemm>, OnIntegers<Gemm>>,
    Rule<When<DequantizeLinear, MatMul>, OnIntegers<MatMul>>,
    Rule<When<MatMul, Add>, FullyConnected>,
    Rule<When<Sigmoid, Mul>, Silu>,
    Rule<When<HardSigmoid, Mul>, HardGate>,
    Rule<When<Sqrt, Reciprocal>, Rsqrt>,
    Rule<When<Sqrt, On<Div, Constant<1>, Last>>, Rsqrt>,
    Rule<When<Relu, Clip>, Clip>,
    Rule<When<Clip, Relu>, Clip>,
    Rule<When<Clip, Clip>, Clip>,
    Rule<When<Relu, Relu6>, Relu6>,
    Rule<When<Relu6, Relu>, Relu6>,
    Rule<When<By<Pow, 2>>, Square>,
    Rule<When<Softplus, Tanh, TimesInput>, Mish>,
    Rule<When<By<Add, 3>, Relu6, TimesInput, By<Div, 6>>, HardSwish>,
    Rule<When<By<Add, 3>, Relu6, By<Div, 6>, TimesInput>, HardSwish>,
    Rule<When<By<Add, 3>, Relu6, TimesInput, By<Mul, 1.0F / 6>>, HardSwish>,
    Rule<When<By<Add, 3>, Relu6, By<Mul, 1.0F / 6>, TimesInput>, HardSwish>,
    Rule<When<By<Div, root_2>, Erf, By<Add, 1>, TimesInput, By<Mul, 0.5F>>, Gelu>,
    Rule<When<By<Div, root_2>, Erf, By<Add, 1>, By<Mul, 0.5F>, TimesInput>, Gelu>,
    Rule<When<By<Mul, root_2 / 2>, Erf, By<Add, 1>, TimesInput, By<Mul, 0.5F>>, Gelu>,
    Rule<When<By<Mul, root_2 / 2>, Erf, By<Add, 1>, By<Mul, 0.5F>, TimesInput>, Gelu>,
    Rule<When<By<Mul, root_2 / 2>, Erf, By<Add, 1>, HalfOfInput, On<Mul, Last, Result<2>>>, Gelu>,
    Rule<When<By<Div, root_2>, Erf, By<Add, 1>, HalfOfInput, On<Mul, Last, Result<2>>>, Gelu>,
    Rule<When<HalfOfInput, On<Div, Arg<0>, Constant<root_2>>, Erf, By<Add, 1>, On<Mul, Last, Result<0>>>, Gelu>,
    Rule<When<HalfOfInput, On<Mul, Arg<0>, Constant<root_2 / 2>>, Erf, By<Add, 1>, On<Mul, Last, Result<0>>>, Gelu>,
    Rule<When<HalfOfInput, On<Pow, Arg<0>, Constant<3>>, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, On<Mul, Last, Result<0>>>, GeluTanh>,
    Rule<When<By<Pow, 3>, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, By<Mul, 0.5F>, TimesInput>, GeluTanh>,
    Rule<When<TimesInput, TimesInput, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, TimesInput, By<Mul, 0.5F>>, GeluTanh>,
    Rule<When<TimesInput, TimesInput, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, By<Mul, 0.5F>, TimesInput>, GeluTanh>,
    Rule<When<By<Pow, 3>, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, TimesInput, By<Mul, 0.5F>>, GeluTanh>,
    Rule<When<By<Pow, 3>, By<Mul, 0.044715F>, On<Add, Last, Arg<0>>,
              By<Mul, root_of_2_over_pi>, Tanh, By<Add, 1>, HalfOfInput, On<Mul, Last, Result<5>>>, GeluTanh>,
    Rule<When<Relu, On<Abs, Arg<0>>, On<Sub, Arg<0>, Last>, On<Mul, Last, Arg<1>>, By<Mul, 0.5F>,
              On<Add, Last, Result<0>>>, PRelu>,
    Rule<When<On<Max, Arg<0>, Constant<0>>, On<Min, Arg<0>, Constant<0>>, On<Mul, Last, Arg<1>>,
              On<Add, Last, Result<0>>>, PRelu>,
    Rule<When<Relu, On<Min, Arg<0>, Constant<0>>, On<Mul, Last, Arg<1>>, On<Add, Last, Result<0>>>, PRelu>,
    Rule<When<Relu, On<Neg, Arg<0>>, Relu, On<Mul, Last, Arg<1>>, On<Sub, Result<0>, Last>>, PRelu>>;

/// The chains that the walker runs as one loop. Any other tail takes a loop for each operator, over a block in L1.
using StandardCatalog = List<
    Fuse<Conv2D, Sigmoid, Mul>,
    Fuse<Conv2D, Sigmoid, On<Mul, Last, Arg<1>>>,
    Fuse<Gemm, Relu>,
    Fuse<Sqrt, Reciprocal>,
    Fuse<Add, Relu>, Fuse<Sub, Relu>, Fuse<Mul, Relu>, Fuse<Div, Relu>,
    Fuse<Add, Relu6>, Fuse<Mul, Relu6>, Fuse<Add, Clip>, Fuse<Div, Clip>, Fuse<Add, Tanh>,
    Fuse<Mul, Add, Relu>, Fuse<Mul, Add>, Fuse<Sub, Mul>, Fuse<Sub, Div>,
    Fuse<DequantizeLinear, On<DequantizeLinear, Arg<1>>, On<Add, Result<0>, Last>, QuantizeLinear>,
    Fuse<Div, Round, Add, QuantizeLinear>>;
// clang-format on

}  // namespace detail

using Standard =
    detail::Join<detail::StandardOperators, detail::AttentionRules, detail::StandardRules, detail::StandardCatalog>;

/// The list that the standard rules leave of a chain.
template <class... Spelled>
using Rewritten = RewrittenWith<Standard, Spelled...>;

}  // namespace zant::inline ZANT_TARGET
