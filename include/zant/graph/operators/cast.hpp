// Cast and CastLike.
#pragma once

#include "../float16.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The nearest float16 or bfloat16, held as a float32.
ZANT_COLD inline ValueId round_to_half(Builder& builder, ValueId x, Precision precision) {
    const auto function = precision == Precision::float16 ? DoubleFunction::to_float16 : DoubleFunction::to_bfloat16;
    // An integer that float32 would round is beyond float16 anyway, so only a float64 could be rounded twice.
    const bool is_vectorized = precision == Precision::float16 && builder.type(x) != float64_type;
    const ValueId result = is_vectorized ? apply<RoundToFloat16>(builder, {cast(builder, x, ElementType::float32)})
                                         : double_map(builder, function, x, ElementType::float32);
    builder.graph().values[result].precision = precision;
    return result;
}

/// The TensorProto.DataType that the file gives a value.
ZANT_COLD inline std::int64_t declared_type(const Value& value) {
    if (value.type == ElementType::float16 && !is_half(value.precision)) return static_cast<int>(ElementType::float32);
    return is_half(value.precision) || has_four_bits(value.precision) ? static_cast<int>(value.precision)
                                                                      : static_cast<int>(value.type);
}

/// Converts to a TensorProto.DataType.
ZANT_COLD inline ValueId cast_to_code(Builder& builder, ValueId x, std::int64_t code) {
    Graph& graph = builder.graph();
    if (code == declared_type(graph[x])) return x;
    // A new value of the same bytes has the full precision.
    if (has_four_bits(graph[x].precision)) x = add_view(builder, x, ViewNode{}, builder.shape(x));
    if (builder.type(x) == ElementType::float16) {
        // Weights that a file casts to float32 stay float16, as long as their readers can take that.
        if (code == static_cast<int>(ElementType::float32)) return add_view(builder, x, ViewNode{}, builder.shape(x));
        x = widened(builder, x);
    }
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
