// Tensors of float16 in a graph.
//
// Operators compute in float32, and a value's `Precision` says that the file calls it float16. A value has the element
// type float16 only where it lies in memory so: a model's input or output, or large weights, and what is gathered
// from those or appended to them. Such a value is widened for each reader that cannot take it. Its precision is `full`
// if a Cast has made it a float32 in the file.
#pragma once

#include "../ops/quantize.hpp"
#include "builder.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline ValueId cast_float16(Builder& builder, ValueId x, ElementType type) {
    ElementwiseNode node;
    node.instance = instance_of(CastFloat16{});
    const ValueId result = builder.add(node, {x}, type, builder.shape(x));
    builder.graph().values[result].precision = builder.graph()[x].precision;
    return result;
}

/// A value of float16 as float32, and any other as it is.
ZANT_COLD inline ValueId widened(Builder& builder, ValueId x) {
    return builder.type(x) == ElementType::float16 ? cast_float16(builder, x, ElementType::float32) : x;
}

inline bool is_widened(const Graph& graph, ValueId id) {
    return graph.producer<ElementwiseNode>(id) != nullptr &&
           graph[graph.node_of(id).inputs[0]].type == ElementType::float16;
}

/// A value of float32 as float16, and any other as it is.
ZANT_COLD inline ValueId narrowed_to_float16(Builder& builder, ValueId x) {
    return builder.type(x) == ElementType::float32 ? cast_float16(builder, x, ElementType::float16) : x;
}

}  // namespace zant::inline ZANT_TARGET::detail
