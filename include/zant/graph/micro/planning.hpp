// Plans a model for a microcontroller, and within a given amount of RAM.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "../session.hpp"
#include "layers.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Joins each layer to the one before it, if the tensor between them is private and large enough.
ZANT_COLD inline void join_strips(Graph& graph, const Target::Strips& wanted) {
    for (Node& node : graph.nodes) {
        const auto* next = node.as<MicroNode>();
        const ValueId x = node.input(0);
        auto* before = next != nullptr ? graph.producer<MicroNode>(x) : nullptr;
        if (before == nullptr || !graph.is_private(x) || graph[x].shape.product() < wanted.from_bytes ||
            !before->group.join(next->group, wanted.rows))
            continue;
        before->label = before->group.label();
        ValueIds& inputs = graph.node_of(x).inputs;
        if (node.inputs[1] != no_value) inputs[1] = node.inputs[1];
        inputs.push_back(node.inputs[MicroNode::first_packed]);
        graph.absorb_follower(x, node);
    }
}

ZANT_COLD inline void rewrite_for_micro(Builder& builder, const Target& target) {
    MicroLayers::apply(builder, target.micro);
    builder.graph().prune();
    if (target.strips.rows == 0 || !builder.options().fuse) return;
    join_strips(builder.graph(), target.strips);
    builder.graph().prune();
}

ZANT_COLD inline Microcontroller core_named(std::string_view name) {
    std::string known;
    for (const std::string_view& own : core_names) {
        if (own == name) return static_cast<Microcontroller>(&own - core_names);
        known += text(known.empty() ? "" : ", ", own);
    }
    fail("the target ", in_quotes(name), " is none of ", known);
}

/// The same model, whose plans are made for a microcontroller.
ZANT_COLD inline OnnxModel for_core(const OnnxModel& model, Microcontroller core, const Target::Strips& strips = {}) {
    if (core == Microcontroller::none) return model;
    if (Introspection::program(model).options().precision != LoadOptions::Precision::float32)
        fail("a microcontroller has no use for bfloat16; choose either a target or a precision");
    Target target = target_of(core);
    target.strips = strips;
    OnnxModel result = Introspection::for_target(model, target);
    Introspection::program(result).plan_for_micro({rewrite_for_micro, plan_overlaps});
    return result;
}

/// The fastest plan whose arena has at most `ram_bytes`. Strips cost time, so it passes only the largest tensors in
/// strips, and then ever smaller ones. Taller strips come first.
ZANT_COLD inline std::shared_ptr<const Specialization> plan_within(const OnnxModel& model, Microcontroller core,
                                                                   Index ram_bytes,
                                                                   const std::vector<InputFacts>& inputs) {
    std::shared_ptr<const Specialization> planned = Introspection::specialize(for_core(model, core), inputs);
    Index least = planned->plan.arena_bytes();
    if (least <= ram_bytes) return planned;
    std::set<Index, std::greater<>> sizes;
    for (const auto& step : planned->plan.steps) {
        if (step->kernel_type == &kernel_type_of<MicroKernel>) sizes.insert(step->result.shape.product());
    }
    // A tensor far smaller than the arena cannot be what keeps it large.
    constexpr Index negligible = 8;
    for (const Index bytes : sizes) {
        if (bytes < least / negligible) break;
        for (const Index rows : {4, 2, 1}) {
            planned = Introspection::specialize(for_core(model, core, {bytes, rows}), inputs);
            if (planned->plan.arena_bytes() <= ram_bytes) return planned;
            least = lesser(least, planned->plan.arena_bytes());
        }
    }
    fail("the model does not fit in ", ram_bytes, " bytes of RAM; the least arena that zant finds has ", least);
}

}  // namespace zant::inline ZANT_TARGET::detail
