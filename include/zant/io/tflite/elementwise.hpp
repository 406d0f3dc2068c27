// TFLite's operators that work element by element.
#pragma once

#include "operation.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

/// Gives `formula` the real numbers of all inputs, in one order of axes.
ZANT_COLD ZANT_NOINLINE inline void write_formula(Operation& op, Index arity, Id (*formula)(Operation&, const Id* x)) {
    const Axes axes = op.natural_axes(arity);
    Id operands[3]{};
    for (Index i = 0; i < arity; ++i) operands[i] = op.real(i, axes);
    op.set(formula(op, operands), axes);
}

/// ONNX has the same operator. The options, where the table names some, begin with a fused activation.
template <Index Arity>
ZANT_COLD void write_same(Operation& op) {
    write_formula(op, Arity, [](Operation& own, const Id* x) {
        return own.activated(own.node(own.onnx_name, std::span{x, Arity}), 0);
    });
}

template <Index Arity, auto Formula>
ZANT_COLD void write_as(Operation& op) {
    write_formula(op, Arity, Formula);
}

namespace formula {

ZANT_COLD inline Id identity(Operation& /*op*/, const Id* x) { return x[0]; }
ZANT_COLD inline Id square(Operation& op, const Id* x) { return op.node("Mul", {x[0], x[0]}); }
ZANT_COLD inline Id rsqrt(Operation& op, const Id* x) { return op.node("Reciprocal", {op.node("Sqrt", {x[0]})}); }
ZANT_COLD inline Id not_equal(Operation& op, const Id* x) { return op.node("Not", {op.node("Equal", {x[0], x[1]})}); }

template <int Low, int High>
ZANT_COLD Id clip(Operation& op, const Id* x) {
    return op.clipped(x[0], Low, High);
}

ZANT_COLD inline Id leaky_relu(Operation& op, const Id* x) {
    return op.node("LeakyRelu", {x[0]}, {{"alpha", op.options.number<float>(0)}});
}

ZANT_COLD inline Id gelu(Operation& op, const Id* x) {
    return op.node("Gelu", {x[0]}, {{"approximate", op.options.byte(0) != 0 ? "tanh" : "none"}});
}

ZANT_COLD inline Id squared_difference(Operation& op, const Id* x) {
    const Id difference = op.node("Sub", {x[0], x[1]});
    return square(op, &difference);
}

/// The remainder has the sign of the divisor. ONNX has that only for integers.
ZANT_COLD inline Id floor_mod(Operation& op, const Id* x) {
    if (!op.output().is(ElementType::float32)) return op.node("Mod", {x[0], x[1]});
    const Id rest = op.node("Mod", {x[0], x[1]}, {{"fmod", 1}});
    const Id signs = op.node("Mul", {op.node("Sign", {rest}), x[1]});
    return op.node("Where", {op.node("Less", {signs, op.scalar(0)}), op.node("Add", {rest, x[1]}), rest});
}

ZANT_COLD inline Id floor_div(Operation& op, const Id* x) {
    if (op.output().is(ElementType::float32)) return op.node("Floor", {op.node("Div", {x[0], x[1]})});
    return op.node("Div", {op.node("Sub", {x[0], floor_mod(op, x)}), x[1]});
}

}  // namespace formula

ZANT_COLD inline void write_cast(Operation& op) {
    const Axes axes = op.natural_axes();
    op.set_raw(op.cast(op.raw(op.input(0), axes), op.output().type()), axes);
}

ZANT_COLD inline void write_add_n(Operation& op) {
    const Axes axes = op.natural_axes(op.inputs.size);
    Id sum = op.real(0, axes);
    for (Index i = 1; i < op.inputs.size; ++i) sum = op.node("Add", {sum, op.real(i, axes)});
    op.set(sum, axes);
}

/// Unlike SELECT_V2, it takes a condition of one axis along the first axis of the others.
ZANT_COLD inline void write_select(Operation& op) {
    Id condition = op.real(0);
    if (const Index rank = op.input(1).rank(); op.input(0).rank() == 1 && rank > 1)
        condition = op.reshape(condition, concatenated({-1}, Dims::filled(rank - 1, 1)));
    op.set(op.node("Where", {condition, op.real(1), op.real(2)}));
}

inline constexpr Translator elementwise_translators[]{
    {0, write_same<2>, "Add", 11},
    {6, write_as<1, formula::identity>},
    {8, write_same<1>, "Floor"},
    {14, write_same<1>, "Sigmoid"},
    {18, write_same<2>, "Mul", 21},
    {19, write_as<1, formula::clip<0, 0>>},
    {20, write_as<1, formula::clip<-1, 1>>},
    {21, write_as<1, formula::clip<0, 6>>},
    {28, write_same<1>, "Tanh"},
    {41, write_same<2>, "Sub", 28},
    {42, write_same<2>, "Div", 29},
    {47, write_same<1>, "Exp"},
    {53, write_cast},
    {54, write_same<2>, "PRelu"},
    {55, write_same<2>, "Max"},
    {57, write_same<2>, "Min"},
    {58, write_same<2>, "Less"},
    {59, write_same<1>, "Neg"},
    {61, write_same<2>, "Greater"},
    {62, write_same<2>, "GreaterOrEqual"},
    {63, write_same<2>, "LessOrEqual"},
    {64, write_select},
    {66, write_same<1>, "Sin"},
    {71, write_same<2>, "Equal"},
    {72, write_as<2, formula::not_equal>},
    {73, write_same<1>, "Log"},
    {75, write_same<1>, "Sqrt"},
    {76, write_as<1, formula::rsqrt>},
    {78, write_same<2>, "Pow"},
    {84, write_same<2>, "Or"},
    {86, write_same<2>, "And"},
    {87, write_same<1>, "Not"},
    {90, write_as<2, formula::floor_div>},
    {92, write_as<1, formula::square>},
    {95, write_as<2, formula::floor_mod>},
    {98, write_as<1, formula::leaky_relu>, nullptr, 75},
    {99, write_as<2, formula::squared_difference>},
    {101, write_same<1>, "Abs"},
    {104, write_same<1>, "Ceil"},
    {106, write_add_n},
    {108, write_same<1>, "Cos"},
    {111, write_same<1>, "Elu"},
    {114, write_as<1, formula::identity>},
    {116, write_same<1>, "Round"},
    {117, write_same<1>, "HardSwish"},
    {123, write_same<3>, "Where"},
    {150, write_as<1, formula::gelu>, nullptr, 116},
    {152, write_as<1, formula::clip<0, 1>>},
    {158, write_same<1>, "Sign"},
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
