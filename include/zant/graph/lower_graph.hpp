// Turns a graph into a plan: chain by chain into steps, then storages into addresses.
#pragma once

#include <string>
#include <vector>

#include "addresses.hpp"
#include "lowering.hpp"
#include "stages.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline WiredStage wire_stage(const Graph& graph, const std::vector<Index>& members, const Plan& plan) {
    WiredStage stage;
    const auto position_of = [](const std::vector<Index>& list, Index entry) {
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
        stage.name +=
            text(stage.name.empty() ? "" : ", ", elementwise != nullptr ? elementwise->instance.op->label : link.op);
        stage.result = node.output();
    }
    if (members.size() > 1) stage.name = "Fuse<" + stage.name + ">";
    return stage;
}

/// The order of the first operand that has the result's size, so that elementwise steps keep the layout they find.
ZANT_COLD inline Dims order_of_operands(Lowering& lowering, const std::vector<ValueId>& operands, const Shape& result) {
    for (const ValueId id : operands) {
        const Value& value = lowering.graph()[id];
        if (!value.constant && value.shape.product() == result.product())
            return order_of(expanded(lowering.input(id).layout, result));
    }
    return row_major_order(result.size());
}

/// Where a reshape has to copy, the copy keeps the source's fastest axis if the new shape has that axis too.
ZANT_COLD inline void lower_reshape(Lowering& lowering, const Placed& source, ValueId result) {
    const Shape& shape = lowering.graph()[result].shape;
    if (const std::optional<Layout> layout = reshaped(source.layout, shape)) {
        lowering.placement().set(result, source.with(*layout));
        return;
    }
    Dims order = row_major_order(shape.size());
    for (Index from = 0; from < source.layout.rank(); ++from) {
        for (Index to = 0; to < shape.size() && source.layout.strides[from] == 1 && source.shape()[from] >= 4; ++to) {
            const Dims keeping = order_ending_in(shape.size(), to);
            if (shape[to] == source.shape()[from] && shape.product(0, to) == source.shape().product(0, from) &&
                reshaped(dense(shape, keeping), source.shape())) {
                order = keeping;
            }
        }
    }
    const Placed target = lowering.placement().choose(result, order, Fit::any);
    if (const std::optional<Layout> layout = reshaped(target.layout, source.shape())) {
        lowering.copy(source, target.with(*layout));
        return;
    }
    const Placed between = lowering.placement().temporary(source.type, dense(source.shape()));
    lowering.copy(source, between);
    lowering.copy(between.with(dense(shape)), target);
}

ZANT_COLD inline void lower_view(Lowering& lowering, const Node& node, const ViewNode& view) {
    Placed place = lowering.input(node.inputs[0]);
    const Shape& shape = lowering.graph()[node.output()].shape;
    switch (view.kind) {
        case ViewNode::Kind::reshape: lower_reshape(lowering, place, node.output()); return;
        case ViewNode::Kind::transpose: place.layout = transposed(place.layout, view.permutation); break;
        case ViewNode::Kind::expand: place.layout = expanded(place.layout, shape); break;
        case ViewNode::Kind::slice:
            for (Index axis = 0; axis < shape.size(); ++axis) {
                place = place.narrowed(axis, view.starts[axis], shape[axis]);
                place.layout.strides[axis] *= view.steps[axis];
            }
            break;
    }
    lowering.placement().set(node.output(), place);
}

ZANT_COLD inline void lower_concat(Lowering& lowering, const Node& node, const ConcatNode& concat) {
    const Graph& graph = lowering.graph();
    const ValueId largest = *std::max_element(node.inputs.begin(), node.inputs.end(), [&](ValueId a, ValueId b) {
        return graph[a].shape[concat.axis] < graph[b].shape[concat.axis];
    });
    const Placed whole = lowering.placement().choose(node.output(), order_of(lowering.input(largest).layout), Fit::any);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Placed piece = lowering.input(node.inputs[i]);
        lowering.copy(piece, whole.narrowed(concat.axis, concat.starts[i], piece.shape()[concat.axis]));
    }
}

ZANT_COLD inline void lower_stage(Lowering& lowering, const std::vector<Index>& members, const Catalog& catalog,
                                  Plan& plan) {
    const Graph& graph = lowering.graph();
    const Node& head = graph.nodes[members[0]];
    std::vector<Index> sources;
    for (const Index member : members)
        sources.insert(sources.end(), graph.nodes[member].sources.begin(), graph.nodes[member].sources.end());
    WiredStage stage = wire_stage(graph, members, plan);
    const auto is_exact = [&](Index member) { return graph[graph.nodes[member].output()].must_be_exact; };
    if (std::none_of(members.begin(), members.end(), is_exact)) stage.chain.rewrite(catalog);
    const std::vector<ValueId> operands = stage.arguments;
    lowering.begin(std::move(stage), sources);
    const std::size_t steps_before = plan.steps.size();
    if (const auto* view = head.as<ViewNode>()) {
        lower_view(lowering, head, *view);
    } else if (const auto* concat = head.as<ConcatNode>()) {
        lower_concat(lowering, head, *concat);
    } else if (head.as<ElementwiseNode>() != nullptr) {
        const Shape& shape = graph[head.output()].shape;
        lowering.emit(MapKernel{{shape.product()}}, {order_of_operands(lowering, operands, shape)}, {});
    } else {
        head.primitive->lower(lowering, head);
    }
    if (plan.steps.size() == steps_before) lowering.note(sources);
}

/// `plan` arrives with its sources, and `graph` pruned.
ZANT_COLD inline void lower_graph(const Graph& graph, const Catalog& catalog, const LoadOptions& options,
                                  WeightPool& pool, Plan& plan) {
    Lowering lowering{graph, catalog, options, plan};
    for (const std::vector<Index>& members : StageFinder::find(graph, options.fuse)) {
        if (members.empty()) continue;
        try {
            lower_stage(lowering, members, catalog, plan);
        } catch (const Error& error) {
            const std::vector<Index>& sources = graph.nodes[members[0]].sources;
            fail(sources.empty() ? "" : plan.label(sources[0]) + ": ", error.what());
        }
    }
    lowering.begin({}, {});
    for (Index i = 0; i < std::ssize(graph.outputs); ++i) {
        const Value& output = graph[graph.outputs[i]];
        plan.outputs.push_back({output.type, output.shape});
        lowering.copy(lowering.input(graph.outputs[i]), lowering.placement().output(i));
    }
    lowering.finish();
    AddressAssigner::assign(plan, lowering.placement().storages(), pool);
    if (plan.arena_bytes() > options.limits.memory_bytes) {
        fail("the model needs an arena of ", plan.arena_bytes(), " bytes, past Limits::memory_bytes, which is ",
             options.limits.memory_bytes);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
