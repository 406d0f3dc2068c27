// Moves the rounding after an integer anchor into its kernel.
#pragma once

#include "../quantized/anchors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The bounds of an operator that is a clamp.
ZANT_COLD inline std::optional<Clip> as_clamp(const ElementwiseNode* node) {
    if (node == nullptr || node->instance.op->in_registers == nullptr) return std::nullopt;
    const Instance activation = node->instance.op->in_registers(node->instance.attributes);
    return activation.op == &operator_of<Clip> ? std::optional{restored<Clip>(activation.attributes)} : std::nullopt;
}

/// An integer anchor, perhaps a clamp, and a QuantizeLinear to bytes.
ZANT_COLD inline void fold_quantize(Builder& builder, Node& follower, const QuantizeLinear& op) {
    Graph& graph = builder.graph();
    const ValueId clamped_sums = follower.inputs[0];
    const std::optional<Clip> clamp = as_clamp(graph.producer<ElementwiseNode>(clamped_sums));
    const ValueId sums = clamp ? graph.node_of(clamped_sums).inputs[0] : clamped_sums;
    const Requantization rounding{op, clamp.value_or(Clip{})};
    auto* anchor = graph.producer<IntegerNode>(sums);
    if (anchor == nullptr || !graph.is_private(sums) || !graph.is_private(clamped_sums) ||
        !rounding.is_possible(builder.type(follower.output())) ||
        !may_join(graph.node_of(sums), follower, builder.options().fuse)) {
        return;
    }
    const ValueId scales = graph.node_of(sums).inputs[integer_input::scales];
    const ValueId bias = graph.node_of(sums).inputs[integer_input::bias];
    if (!builder.is_constant(scales) || (bias != no_value && !builder.is_constant(bias))) return;

    const Tensor new_scales = builder.allocate(ElementType::float32, builder.shape(scales));
    const Tensor new_bias = builder.allocate(ElementType::float32, builder.shape(scales));
    for (Index i = 0; i < new_scales.size(); ++i) {
        const ChannelScaling scaling =
            rounding.in_steps({graph[scales].constant.values<float>()[i],
                               bias != no_value ? graph[bias].constant.values<float>()[i] : 0});
        new_scales.values<float>()[i] = scaling.scale;
        new_bias.values<float>()[i] = scaling.bias;
    }
    graph.node_of(sums).inputs[integer_input::scales] = builder.constant(new_scales);
    if (bias != no_value) graph.node_of(sums).inputs[integer_input::bias] = builder.constant(new_bias);
    rounding.apply_to(anchor->form, builder.type(follower.output()));
    if (clamp) add_sources(graph, sums, graph.node_of(clamped_sums).sources);
    graph.absorb_follower(sums, follower);
}

/// Dynamic quantization casts the int32 sums to floats, which the kernel can write itself.
ZANT_COLD inline void fold_cast(Builder& builder, Node& follower) {
    Graph& graph = builder.graph();
    const ValueId sums = follower.inputs[0];
    const auto* anchor = graph.producer<IntegerNode>(sums);
    if (anchor == nullptr || builder.type(sums) != ElementType::int32 || !graph.is_private(sums) ||
        !builder.options().fuse)
        return;
    const Index channels = anchor->geometry ? anchor->geometry->outputs : builder.shape(sums).back();
    const ValueId ones = builder.constant({channels}, std::vector<float>(channels, 1).data());
    graph.node_of(sums).inputs[integer_input::scales] = ones;
    graph.absorb_follower(sums, follower);
}

ZANT_COLD inline void fold_requantization(Builder& builder) {
    for (Node& node : builder.graph().nodes) {
        if (const auto* op = node.as<ElementwiseNode>(); op != nullptr && is_byte(builder.type(node.output()))) {
            fold_quantize(builder, node, restored<QuantizeLinear>(op->instance.attributes));
        } else if (const auto* map = node.as<TypedMapNode>(); map != nullptr && map->operation == Operation::identity &&
                                                              builder.type(node.output()) == ElementType::float32) {
            fold_cast(builder, node);
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
