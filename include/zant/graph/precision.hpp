// Gives the results of each node the float type that they have in the file, and declines what float32 would get wrong.
#pragma once

#include <string_view>

#include "demand.hpp"
#include "registry.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input whose float type the node's float results have, or `no_value` if the node chooses their type itself.
ZANT_NOINLINE inline ValueId typing_input(const Import& in) {
    if (is_one_of(in.node.op_type, {"Cast", "CastLike", "EyeLike"}) || in.integer("output_dtype", 0) != 0)
        return no_value;
    if (in.node.op_type.starts_with("Random") || in.node.op_type == "MelWeightMatrix") return no_value;
    for (Index i = in.node.op_type == "OneHot" ? 2 : 0; i < std::ssize(in.inputs()); ++i) {
        if (in.has_input(i) && is_real(in.type(i))) return in.input(i);
    }
    return no_value;
}

/// Whether an input is a float64 that has only the digits of float32. Declines a node that would round or compare it.
ZANT_NOINLINE inline bool reads_approximation(const Import& in) {
    const bool is_cast_like = in.node.op_type == "CastLike";
    for (Index i = 0; i < (is_cast_like ? 1 : std::ssize(in.inputs())); ++i) {
        if (!in.has_input(i) || in.graph()[in.input(i)].precision != Precision::approximate) continue;
        if (is_cast_like ? is_real(in.type(1)) : !rounds_or_compares(in.node)) return true;
        fail("input ", i, " is float64, but comes from an operator that zant computes in float32, so rounding or ",
             "comparing it could give another result");
    }
    return false;
}

/// Whether the node can take input `position` as float16, so that large weights need not be widened.
ZANT_NOINLINE inline bool reads_float16(const Import& in, Index position) {
    const std::string_view op = in.node.op_type;
    if (op == "FusedMatMul" && in.node.domain == "com.microsoft") return position == 1 && in.shape(1).size() == 2;
    if (!in.node.domain.empty() || in.builder.catalog().find({}, op) != nullptr) return false;
    if (op == "MatMul" || op == "Gemm") return position == 1 && in.shape(1).size() == 2;
    return position == 0 && is_one_of(op, {"Cast", "CastLike", "Gather", "Identity", "Shape", "Transpose"});
}

/// A result in the type of input 0 only has that input's elements in another order, and keeps its precision.
ZANT_NOINLINE inline void keep_narrow_type(const Import& in) {
    if (!in.has_input(0) || !in.wants_output(0) || in.outputs()[0] == no_value) return;
    const Value& x = in.graph()[in.input(0)];
    Value& y = in.graph().values[in.outputs()[0]];
    const bool is_narrow = x.type == ElementType::float16 || has_four_bits(x.precision);
    if (is_narrow && y.type == x.type && !in.node.op_type.starts_with("Cast")) y.precision = x.precision;
}

/// Widens the inputs of float16 that the node cannot take. A Concat that appends to such a tensor, as a decoder does to
/// its cache, narrows the new elements instead.
ZANT_NOINLINE inline void adapt_float16_inputs(Import& in) {
    const bool appends = in.has_input(0) && in.type(0) == ElementType::float16 && in.node.op_type == "Concat" &&
                         in.node.domain.empty() && in.graph()[in.input(0)].precision == Precision::float16;
    for (Index i = 0; i < std::ssize(in.inputs()); ++i) {
        if (!in.has_input(i)) continue;
        if (appends) {
            in.replace_input(i, narrowed_to_float16(in, in.input(i)));
        } else if (in.type(i) == ElementType::float16 && !reads_float16(in, i)) {
            in.replace_input(i, widened(in, in.input(i)));
        }
    }
}

ZANT_NOINLINE inline void translate_with_precision(Import& in) {
    Graph& graph = in.graph();
    adapt_float16_inputs(in);
    const ValueId like = typing_input(in);
    const bool is_approximate = reads_approximation(in);
    translate(in);
    keep_narrow_type(in);
    for (Index i = 0; i < std::ssize(in.outputs()) && like != no_value; ++i) {
        ValueId result = in.outputs()[i];
        if (result == no_value || !is_real(graph[result].type)) continue;
        const Precision precision = graph[like].precision;
        if (graph[like].type == float64_type) {
            if (!is_approximate && graph[result].type == float64_type) continue;
            result = cast(in, result, float64_type);
            graph.values[result].precision = Precision::approximate;
        } else if (is_half(precision) && graph[result].precision != precision) {
            // Other results keep the digits of float32, since a rounding after each node would end every fusion.
            if (in.node.must_be_exact || (graph[result].is_fixed && !graph[result].origin))
                result = round_to_half(in, result, precision);
            graph.values[result].precision = precision;
        }
        in.output(result, i);
    }
}

/// A value in the type in which the caller gets it.
ZANT_NOINLINE inline ValueId as_output(Builder& builder, ValueId id, const Port& port) {
    const Precision precision = builder.graph()[id].precision;
    const bool is_inferred = port.is_untyped && builder.options().float16_outputs && precision == Precision::float16;
    // A conversion is listed with the node whose result it converts.
    if (const Graph& graph = builder.graph(); graph[id].producer >= 0 && !graph.node_of(id).sources.empty())
        builder.set_source(graph.node_of(id).sources.back());
    // Only an output that declares no type can be a float64, which is not a type that callers get.
    if (builder.type(id) == float64_type) id = cast(builder, id, ElementType::float32);
    const ValueId result =
        port.type == ElementType::float16 || is_inferred ? narrowed_to_float16(builder, id) : widened(builder, id);
    builder.graph().values[result].name = builder.graph()[id].name;
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail
