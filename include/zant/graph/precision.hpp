// Gives the results of each node the float type that they have in the file, and declines what float32 would get wrong.
#pragma once

#include <string_view>

#include "demand.hpp"
#include "registry.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input whose float type the node's float results have, or `no_value` if the node chooses their type itself.
ZANT_COLD inline ValueId typing_input(const Import& in) {
    if (is_one_of(in.node.op_type, {"Cast", "CastLike", "EyeLike"}) || in.integer("output_dtype", 0) != 0)
        return no_value;
    if (in.node.op_type.starts_with("Random") || in.node.op_type == "MelWeightMatrix") return no_value;
    for (Index i = in.node.op_type == "OneHot" ? 2 : 0; i < std::ssize(in.inputs()); ++i) {
        if (in.has_input(i) && is_real(in.type(i))) return in.input(i);
    }
    return no_value;
}

/// Whether an input is a float64 that has only the digits of float32. Declines a node that would round or compare it.
ZANT_COLD inline bool reads_approximation(const Import& in) {
    const bool is_cast_like = in.node.op_type == "CastLike";
    for (Index i = 0; i < (is_cast_like ? 1 : std::ssize(in.inputs())); ++i) {
        if (!in.has_input(i) || in.graph()[in.input(i)].precision != Precision::approximate) continue;
        if (is_cast_like ? is_real(in.type(1)) : !rounds_or_compares(in.node)) return true;
        fail("input ", i, " is float64, but comes from an operator that zant computes in float32, so rounding or ",
             "comparing it could give another result");
    }
    return false;
}

ZANT_COLD inline void translate_with_precision(Import& in) {
    Graph& graph = in.graph();
    const ValueId like = typing_input(in);
    const bool is_approximate = reads_approximation(in);
    translate(in);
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

}  // namespace zant::inline ZANT_TARGET::detail
