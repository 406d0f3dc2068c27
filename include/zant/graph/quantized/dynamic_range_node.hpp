// The primitive that finds the scale and the zero point of DynamicQuantizeLinear.
#pragma once

#include "../../kernels/dynamic_range.hpp"
#include "../operators/typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The results are the scale, and then the zero point as uint8, int32 and float32.
struct DynamicRangeNode : Primitive {
    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.input(node.inputs[0], order_of(emitter.input(node.inputs[0]).layout));
        const auto result = [&](Index position) { return emitter.row_major_output(node.outputs[position]); };
        const Placed scale = result(0);
        emitter.emit_into(DynamicRangeKernel{x.shape().product()}, scale, {x, result(1), result(2), result(3)});
    }
};

/// A zero point in another type.
ZANT_COLD inline ValueId cast_zero_point(Builder& builder, ValueId zero_point, ElementType type) {
    const Graph& graph = builder.graph();
    if (graph.producer<DynamicRangeNode>(zero_point) != nullptr) {
        const Node& range = graph.node_of(zero_point);
        for (Index i = 1; i < std::ssize(range.outputs) && zero_point == range.outputs[1]; ++i) {
            if (graph[range.outputs[i]].type == type) return range.outputs[i];
        }
    }
    return cast(builder, zero_point, type);
}

}  // namespace zant::inline ZANT_TARGET::detail
