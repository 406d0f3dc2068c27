// Maps a graph onto the instantiations that `Fuse` is made of. For each stage:
//
//     nodes                    Conv, Sigmoid, Mul                      stage_finder.hpp
//       -> links               the chain Fuse<Conv2D, Sigmoid, Mul>    wire_stage
//       -> the same rules      Conv2D, Silu                            RuntimeChain::rewrite
//       -> the same lowering   DirectConvKernel{...}                   Emitter::emit_anchor
//       -> the same code       run_kernel<DirectConvKernel, Silu>      KernelType::functions, Tail
#pragma once

#include <string>
#include <vector>

#include "emitter.hpp"
#include "stage_finder.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_NOINLINE inline WiredStage wire_stage(const Graph& graph, const Indices& members, const Plan& plan) {
    WiredStage stage;
    const auto position_of = [](const Indices& list, Index entry) {
        return std::find(list.begin(), list.end(), entry) - list.begin();
    };
    for (const Index member : members) {
        const Node& node = graph.nodes[member];
        const auto* elementwise = node.as<ElementwiseNode>();
        Link link{node.primitive->label};
        if (link.op.empty() && !node.sources.empty()) link.op = plan.sources[node.sources[0]].op_type;
        if (elementwise != nullptr) link = elementwise->instance.op->link;
        for (Index i = 0; i < link.arity; ++i) {
            const ValueId id = node.inputs[i];
            if (const Index earlier = position_of(members, graph[id].producer); earlier < std::ssize(members)) {
                link.operands[i] = Operand::result(earlier);
            } else if (const std::optional<float> number = graph.scalar(id)) {
                link.operands[i] = Operand::constant(*number);
            } else {
                link.operands[i] = Operand::argument(position_of(stage.arguments, id));
                if (link.operands[i].index == std::ssize(stage.arguments)) stage.arguments.push_back(id);
            }
        }
        stage.chain.links.push_back(link);
        stage.chain.instances.push_back(elementwise != nullptr ? elementwise->instance : Instance{});
        if (elementwise != nullptr) stage.label.operators.push_back(elementwise->instance.op);
        if (elementwise == nullptr) stage.label.anchor = link.op;
        stage.result = node.output();
    }
    return stage;
}

/// The order for the result of elementwise operators. Constants have no say, since they are small or repeat.
ZANT_NOINLINE inline Dims order_of_operands(Emitter& emitter, const ValueIds& operands, const Shape& result) {
    std::vector<Layout> layouts;
    for (const ValueId id : operands) {
        if (!emitter.graph()[id].constant) layouts.push_back(emitter.input(id).layout);
    }
    return elementwise_order(layouts.data(), std::ssize(layouts), result);
}

/// How `Placement` adds the copies that it cannot avoid.
inline auto copier(Emitter& emitter) {
    return [&emitter](const Placed& source, const Placed& target) { emitter.copy(source, target); };
}

ZANT_NOINLINE inline void emit_view(Emitter& emitter, const Node& node, const ViewNode& view) {
    Placed place = emitter.input(node.inputs[0]);
    const Shape& shape = emitter.graph()[node.output()].shape;
    switch (view.kind) {
        case ViewNode::Kind::reshape: emitter.placement().reshape(node.output(), place, copier(emitter)); return;
        case ViewNode::Kind::transpose: place.layout = transposed(place.layout, view.permutation); break;
        case ViewNode::Kind::expand: place.layout = expanded(place.layout, shape); break;
        case ViewNode::Kind::slice:
            for (Index axis = 0; axis < shape.size(); ++axis) {
                place = place.narrowed(axis, view.starts[axis], shape[axis]);
                place.layout.strides[axis] *= view.steps[axis];
            }
            break;
    }
    emitter.placement().set(node.output(), place);
}

ZANT_NOINLINE inline void emit_stage(Emitter& emitter, const Indices& members, const Catalog& catalog, Plan& plan) {
    const Graph& graph = emitter.graph();
    const Node& head = graph.nodes[members[0]];
    Indices sources;
    for (const Index member : members)
        sources.insert(sources.end(), graph.nodes[member].sources.begin(), graph.nodes[member].sources.end());
    WiredStage stage = wire_stage(graph, members, plan);
    const auto is_exact = [&](Index member) { return graph[graph.nodes[member].output()].must_be_exact; };
    if (std::none_of(members.begin(), members.end(), is_exact)) stage.chain.rewrite(catalog);
    const ValueIds operands = stage.arguments;
    emitter.begin(std::move(stage), sources);
    const std::size_t steps_before = plan.steps.size();
    if (const auto* view = head.as<ViewNode>()) {
        emit_view(emitter, head, *view);
    } else if (const auto* concat = head.as<ConcatNode>()) {
        SmallVector<Placed> pieces;
        pieces.reserve(head.inputs.size());
        for (const ValueId id : head.inputs) pieces.push_back(emitter.input(id));
        emitter.placement().join(head.output(), concat->axis, pieces, copier(emitter));
    } else if (head.as<ElementwiseNode>() != nullptr) {
        const Shape& shape = graph[head.output()].shape;
        emitter.emit(MapKernel{{shape.product()}}, {order_of_operands(emitter, operands, shape)}, {});
    } else {
        head.primitive->emit(emitter, head);
    }
    if (plan.steps.size() == steps_before) emitter.note(sources);
}

/// `plan` arrives with its sources, and `graph` pruned.
ZANT_NOINLINE inline void emit_graph(const Graph& graph, const PlanningContext& context, Plan& plan) {
    const LoadOptions& options = context.options;
    Emitter emitter{graph, context, plan};
    for (const Indices& members : StageFinder::find(graph, options.fuse)) {
        if (members.empty()) continue;
        try {
            emit_stage(emitter, members, *context.catalog, plan);
        } catch (const Error& error) {
            const Indices& sources = graph.nodes[members[0]].sources;
            fail(sources.empty() ? "" : plan.label(sources[0]) + ": ", error.what());
        }
    }
    emitter.begin({}, {});
    for (Index i = 0; i < std::ssize(graph.outputs); ++i) {
        const Value& output = graph[graph.outputs[i]];
        plan.outputs.push_back({output.type, output.shape});
        if (!plan.is_in_place(i)) emitter.copy(emitter.input(graph.outputs[i]), emitter.placement().output(i));
    }
    emitter.finish();
    if (plan.arena_bytes() > options.limits.memory_bytes) {
        fail("the model needs an arena of ", plan.arena_bytes(), " bytes, past Limits::memory_bytes, which is ",
             options.limits.memory_bytes);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
