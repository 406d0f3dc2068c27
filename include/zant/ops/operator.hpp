// What makes a type an operator.
//
// An elementwise operator is a struct whose call operator is its formula on one, two or three `simd::Batch`es. It may
// have:
//
//     onnx_name          the ONNX operator that it runs
//     onnx_domain        its domain, if that is not the standard one
//     attribute_names    ONNX's names for its members, which must then be floats
//     commutes           true if its two operands can be swapped
//     is_gate            true if a bare Mul after it multiplies by this operator's input, as in x * Sigmoid(x)
//     in_registers()     an equivalent activation that a kernel applies before it stores a result
//     is_long            true if that activation is more than a clamp, and so too long to inline into every kernel
//     from(matched...)   how it is built when a rule replaces operators that have attributes
#pragma once

#include <concepts>
#include <string_view>

#include "../core/list.hpp"
#include "../simd/math.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index max_arity = 3;

/// An operator with a kernel of its own, such as a convolution, a matrix product or a pool. It opens a stage.
template <class Op>
concept Anchor = requires { Op::anchor_operands; };

/// How many operands it takes from a chain, or 0 if the type is no operator.
template <class Op>
consteval Index arity_of() {
    if constexpr (Anchor<Op>) {
        return Op::anchor_operands;
    } else if constexpr (requires(const Op& op, Floats x) { op(x); }) {
        return 1;
    } else if constexpr (requires(const Op& op, Floats x) { op(x, x); }) {
        return 2;
    } else {
        return requires(const Op& op, Floats x) { op(x, x, x); } ? 3 : 0;
    }
}

template <class Op>
concept Elementwise = (!Anchor<Op> && arity_of<Op>() > 0);

template <class Op>
concept Commutes = requires { requires Op::commutes; };

template <class Op>
concept ReadsIntegers = requires { requires Op::reads_integers; };

/// An anchor that names the class in which `Fuse` holds it. It leaves its activation to the tail.
template <class Op>
concept NamesItsPreparation = requires { typename Op::Prepared; };

template <class Op>
concept Gate = requires { requires Op::is_gate; };

template <class Op>
concept RunsInRegisters = requires(const Op& op) { op.in_registers(); };

template <class Op>
consteval std::string_view onnx_name_of() {
    if constexpr (requires { Op::onnx_name; }) return Op::onnx_name;
    return {};
}

/// The operator's name in messages and in the names of steps.
template <class Op>
consteval std::string_view label_of() {
    if constexpr (requires { Op::label; }) return Op::label;
    if constexpr (Anchor<Op> && requires { Op::onnx_name; }) return Op::onnx_name;
    return short_name(qualified_name<Op>());
}

}  // namespace zant::inline ZANT_TARGET::detail
