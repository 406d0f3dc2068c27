// What makes a type an operator.
//
// An elementwise operator is a struct whose call operator is its formula on one, two or three `simd::Batch`es. It may
// have:
//
//     onnx_name          the ONNX operator that it runs
//     onnx_domain        its domain, if that is not the standard one
//     attribute_names    ONNX's names for its members, which must then be floats
//     commutes           true if its two operands can be swapped
//     is_gate            true if a bare Mul after it multiplies by its own input
//     in_registers()     an equivalent activation that a kernel applies before it stores a result
//     is_long            true if that activation is more than a clamp, so that not every kernel holds a copy
//     from(matched...)   how it is built when a rule replaces operators that have attributes
#pragma once

#include <concepts>
#include <string_view>

#include "../core/list.hpp"
#include "../simd/math.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index max_arity = 3;

/// Opens a stage: a convolution, a matrix product, pooling, a normalization.
template <class Op>
concept Anchor = requires { Op::anchor_operands; };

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

template <class Op>
concept Gate = requires { requires Op::is_gate; };

template <class Op>
concept RunsInRegisters = requires(const Op& op) { op.in_registers(); };

template <class Op>
consteval std::string_view onnx_name_of() {
    if constexpr (requires { Op::onnx_name; }) return Op::onnx_name;
    return {};
}

/// The name that a person writes.
template <class Op>
consteval std::string_view label_of() {
    if constexpr (requires { Op::label; }) return Op::label;
    return short_name(qualified_name<Op>());
}

}  // namespace zant::inline ZANT_TARGET::detail
