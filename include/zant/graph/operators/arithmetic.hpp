// The arithmetic operators that ONNX defines on integers and float64 too, or on any number of operands. On float32 they
// are operators of the vocabulary.
#pragma once

#include "elementwise.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Translates the node if its first input is float32.
ZANT_COLD inline bool import_if_float(Import& in) {
    if (in.builder.type(numeric_input(in, 0)) != ElementType::float32) return false;
    const Catalog::Named* named = in.builder.catalog().find(in.node.domain, in.node.op_type);
    if (named == nullptr) fail("the vocabulary lacks this operator");
    import_from_vocabulary(in, *named);
    return true;
}

ZANT_COLD inline void import_binary(Import& in, Operation operation) {
    if (!import_if_float(in)) in.output(arithmetic(in, operation, in.input(0), in.input(1, in.type(0))));
}

/// Whether float32 holds every element of a value. Beyond 2^24 it has no odd integers, which decide a power's sign.
ZANT_COLD inline bool fits_float32(const Value& value) {
    if (value.type == ElementType::float32 || size_of(value.type) < 4) return true;
    for (Index i = 0; i < value.constant.size(); ++i) {
        const double element = DoubleMapKernel::read(value.type, value.constant.bytes().data(), i);
        if (static_cast<double>(static_cast<float>(element)) != element) return false;
    }
    return static_cast<bool>(value.constant);
}

ZANT_COLD inline void import_pow(Import& in) {
    const ValueId base = numeric_input(in, 0);
    const ValueId exponent = numeric_input(in, 1);
    if (in.type(0) == ElementType::float32 && fits_float32(in.graph()[exponent])) {
        in.output(apply<Pow>(in, {base, cast(in, exponent, ElementType::float32)}));
    } else {
        const bool has_real = is_real(in.type(0)) || is_real(in.type(1));
        in.output(arithmetic(in, has_real ? Operation::real_power : Operation::power, base, exponent));
    }
}

/// A binary operator on any type. On float32 it is an operator of a chain.
ZANT_COLD inline ValueId combine(Builder& builder, const Instance& on_floats, Operation on_others, ValueId a,
                                 ValueId b) {
    return builder.type(a) == ElementType::float32 ? elementwise(builder, on_floats, {a, b})
                                                   : arithmetic(builder, on_others, a, b);
}

ZANT_COLD inline void import_mod(Import& in) {
    const ValueId a = numeric_input(in, 0);
    const ValueId b = in.input(1, in.type(0));
    if (is_real(in.type(0)) && !in.flag("fmod")) fail("on floats, fmod must be 1");
    in.output(combine(in, instance_of(Mod{}), in.flag("fmod") ? Operation::remainder : Operation::modulo, a, b));
}

/// Combines all the inputs from left to right.
ZANT_COLD inline ValueId fold_inputs(Import& in, const Instance& on_floats, Operation on_others) {
    ValueId result = numeric_input(in, 0);
    for (Index i = 1; i < std::ssize(in.inputs()); ++i)
        result = combine(in, on_floats, on_others, result, in.input(i, in.type(0)));
    return result;
}

ZANT_COLD inline void import_sum_or_mean(Import& in) {
    if (in.type(0) != float64_type) static_cast<void>(in.float_input(0));
    const ValueId sum = fold_inputs(in, instance_of(Add{}), Operation::add);
    const ValueId count = typed_scalar(in, in.type(0), std::ssize(in.inputs()));
    const bool divides = in.node.op_type == "Mean" && in.inputs().size() > 1;
    in.output(divides ? combine(in, instance_of(Div{}), Operation::divide, sum, count) : sum);
}

ZANT_COLD inline ValueId with_number(Builder& builder, Operation operation, ValueId x, std::int32_t number) {
    return arithmetic(builder, operation, x, builder.constant({}, &number));
}

ZANT_COLD inline ValueId integer_sign(Builder& builder, ValueId x) {
    return with_number(builder, Operation::maximum, with_number(builder, Operation::minimum, x, 1), -1);
}

/// Neg, Relu, Sign or Abs.
ZANT_COLD inline void import_unary(Import& in) {
    if (import_if_float(in)) return;
    const std::string_view op = in.node.op_type;
    const ValueId x = in.input(0);
    if (op == "Neg") in.output(with_number(in, Operation::multiply, x, -1));
    if (op == "Relu") in.output(with_number(in, Operation::maximum, x, 0));
    if (op == "Sign") in.output(integer_sign(in, x));
    if (op == "Abs") in.output(arithmetic(in, Operation::multiply, x, integer_sign(in, x)));
}

ZANT_COLD inline void import_prelu(Import& in) {
    if (import_if_float(in)) return;
    const ValueId x = in.input(0);
    const ValueId scaled = arithmetic(in, Operation::multiply, x, in.input(1, in.type(0)));
    in.output(where(in, compare(in, Operation::less, x, typed_scalar(in, in.type(0), 0)), scaled, x));
}

/// Integers are shrunk in float64, since the attributes are floats.
ZANT_COLD inline void import_shrink(Import& in) {
    if (import_if_float(in)) return;
    const ValueId x = cast(in, in.input(0), float64_type);
    ValueId y = typed_scalar(in, float64_type, 0);
    for (const float side : {1.0F, -1.0F}) {
        const ValueId bound = in.builder.scalar(side * in.real("lambd", 0.5F));
        const ValueId moved = arithmetic(in, Operation::subtract, x, in.builder.scalar(side * in.real("bias", 0)));
        y = where(in, compare(in, Operation::less, side > 0 ? bound : x, side > 0 ? x : bound), moved, y);
    }
    in.output(cast(in, y, in.type(0)));
}

inline constexpr OperatorEntry arithmetic_operators[]{
    {"Add", [](Import& in) { import_binary(in, Operation::add); }, 2},
    {"Sub", [](Import& in) { import_binary(in, Operation::subtract); }, 2},
    {"Mul", [](Import& in) { import_binary(in, Operation::multiply); }, 2},
    {"Div", [](Import& in) { import_binary(in, Operation::divide); }, 2},
    {"Pow", import_pow, 2},
    {"Mod", import_mod, 2},
    {"Max", [](Import& in) { in.output(fold_inputs(in, instance_of(Max{}), Operation::maximum)); }, -1},
    {"Min", [](Import& in) { in.output(fold_inputs(in, instance_of(Min{}), Operation::minimum)); }, -1},
    {"Sum", import_sum_or_mean, -1},
    {"Mean", import_sum_or_mean, -1},
    {"Neg", import_unary},
    {"Sign", import_unary},
    {"Abs", import_unary},
    {"Relu", import_unary},
    {"PRelu", import_prelu, 2},
    {"Shrink", import_shrink},
};

}  // namespace zant::inline ZANT_TARGET::detail
