// Comparisons, the operators on bool and on bits, and Where.
#pragma once

#include "phase.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Input `left` is the left operand of `operation`.
ZANT_COLD inline void import_comparison(Import& in, Operation operation, Index left) {
    if (operation != Operation::equal) numeric_input(in, 0);
    in.output(compare(in, operation, in.input(left, in.type(0)), in.input(1 - left, in.type(0))));
}

ZANT_COLD inline void import_connective(Import& in, Operation operation) {
    in.output(arithmetic(in, operation, in.input(0, ElementType::boolean), in.input(1, ElementType::boolean)));
}

ZANT_COLD inline void import_not(Import& in) {
    const ValueId x = in.input(0, ElementType::boolean);
    in.output(compare(in, Operation::equal, x, typed_scalar(in, ElementType::boolean, 0)));
}

ZANT_COLD inline void import_where(Import& in) {
    const ValueId condition = phase_condition(in, in.input(0, ElementType::boolean), in.input(1));
    in.output(where(in, condition, in.input(1), in.input(2, in.type(1))));
}

ZANT_COLD inline void import_is_nan(Import& in) {
    in.output(cast(in, apply<onnx_ops::IsNaN>(in, {in.float_input(0)}), ElementType::boolean));
}

ZANT_COLD inline void import_is_inf(Import& in) {
    // A finite float64 may be infinite as a float32, but not after it is divided by this.
    constexpr double narrowing = 0x1p900;
    const ValueId x = in.type(0) != float64_type
                          ? in.float_input(0)
                          : typed_map(in, Operation::divide, {in.input(0), real_scalar(in, float64_type, narrowing)},
                                      ElementType::float32);
    const onnx_ops::IsInf test{in.flag("detect_negative", true) ? 1.0F : 0.0F,
                               in.flag("detect_positive", true) ? 1.0F : 0.0F};
    in.output(cast(in, apply(in, {x}, test), ElementType::boolean));
}

/// BitwiseNot is an xor with all ones.
ZANT_COLD inline void import_bitwise(Import& in, Operation operation) {
    const ElementType type = in.type(0);
    if (is_real(type) || type == ElementType::boolean) fail("input 0 is ", type, ", but must hold integers");
    const ValueId other = in.node.op_type == "BitwiseNot" ? typed_scalar(in, type, -1) : in.input(1, type);
    in.output(arithmetic(in, operation, in.input(0), other));
}

ZANT_COLD inline void import_bit_shift(Import& in) {
    if (in.type(0) != ElementType::uint8 && in.type(0) != ElementType::uint16)
        fail("input 0 is ", in.type(0), ", but must be uint8 or uint16");
    static_cast<void>(in.attribute("direction"));
    import_bitwise(in, in.choice("direction", {"LEFT", "RIGHT"}) == 0 ? Operation::shift_left : Operation::shift_right);
}

inline constexpr OperatorEntry logic_operators[]{
    {"Equal", [](Import& in) { import_comparison(in, Operation::equal, 0); }, 2},
    {"Less", [](Import& in) { import_comparison(in, Operation::less, 0); }, 2},
    {"Greater", [](Import& in) { import_comparison(in, Operation::less, 1); }, 2},
    {"LessOrEqual", [](Import& in) { import_comparison(in, Operation::less_or_equal, 0); }, 2},
    {"GreaterOrEqual", [](Import& in) { import_comparison(in, Operation::less_or_equal, 1); }, 2},
    {"And", [](Import& in) { import_connective(in, Operation::minimum); }, 2},
    {"Or", [](Import& in) { import_connective(in, Operation::maximum); }, 2},
    {"Xor", [](Import& in) { import_connective(in, Operation::bit_xor); }, 2},
    {"Not", import_not},
    {"IsNaN", import_is_nan},
    {"IsInf", import_is_inf},
    {"BitwiseAnd", [](Import& in) { import_bitwise(in, Operation::bit_and); }, 2},
    {"BitwiseOr", [](Import& in) { import_bitwise(in, Operation::bit_or); }, 2},
    {"BitwiseXor", [](Import& in) { import_bitwise(in, Operation::bit_xor); }, 2},
    {"BitwiseNot", [](Import& in) { import_bitwise(in, Operation::bit_xor); }},
    {"BitShift", import_bit_shift, 2},
    {"Where", import_where, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
