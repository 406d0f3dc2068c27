// Cast and CastLike.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The nearest float16 or bfloat16, held as a float32.
ZANT_COLD inline ValueId round_to_half(Builder& builder, ValueId x, Precision precision) {
    const auto function = precision == Precision::float16 ? DoubleFunction::to_float16 : DoubleFunction::to_bfloat16;
    const ValueId result = double_map(builder, function, x, ElementType::float32);
    builder.graph().values[result].precision = precision;
    return result;
}

/// The TensorProto.DataType that the file gives a value.
ZANT_COLD inline std::int64_t declared_type(const Value& value) {
    return is_half(value.precision) ? static_cast<int>(value.precision) : static_cast<int>(value.type);
}

/// Converts to a TensorProto.DataType.
ZANT_COLD inline ValueId cast_to_code(Builder& builder, ValueId x, std::int64_t code) {
    Graph& graph = builder.graph();
    if (code == declared_type(graph[x])) return x;
    if (const Value half = graph[x]; is_half(half.precision)) {
        // Constants are rounded already, but the arithmetic of a run has kept the digits of float32.
        x = half.constant ? builder.constant(half.constant) : round_to_half(builder, x, half.precision);
        graph.values[x].precision = Precision::full;
    }
    if (is_half(precision_of(code))) return round_to_half(builder, x, precision_of(code));
    if (!is_element_type(code) && code != static_cast<int>(float64_type)) fail_data_type(code);
    return cast(builder, x, static_cast<ElementType>(code));
}

inline constexpr OperatorEntry cast_operators[]{
    {"Cast", [](Import& in) { in.output(cast_to_code(in, in.input(0), in.integer("to"))); }},
    {"CastLike", [](Import& in) { in.output(cast_to_code(in, in.input(0), declared_type(in.graph()[in.input(1)]))); },
     2},
};

}  // namespace zant::inline ZANT_TARGET::detail
