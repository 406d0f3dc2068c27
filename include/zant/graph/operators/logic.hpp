// Comparisons, the operators on bool, and Where.
#pragma once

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
    in.output(where(in, in.input(0, ElementType::boolean), in.input(1), in.input(2, in.type(1))));
}

inline constexpr OperatorEntry logic_operators[]{
    {"Equal", [](Import& in) { import_comparison(in, Operation::equal, 0); }, 2},
    {"Less", [](Import& in) { import_comparison(in, Operation::less, 0); }, 2},
    {"Greater", [](Import& in) { import_comparison(in, Operation::less, 1); }, 2},
    {"LessOrEqual", [](Import& in) { import_comparison(in, Operation::less_or_equal, 0); }, 2},
    {"GreaterOrEqual", [](Import& in) { import_comparison(in, Operation::less_or_equal, 1); }, 2},
    {"And", [](Import& in) { import_connective(in, Operation::minimum); }, 2},
    {"Or", [](Import& in) { import_connective(in, Operation::maximum); }, 2},
    {"Not", import_not},
    {"Where", import_where, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
