// Computes a node whose inputs are all constant, by the same kernels that run models.
#pragma once

#include <memory>
#include <vector>

#include "emit_graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A graph that has only that node.
class Folding final : public Filler {
public:
    ZANT_NOINLINE Folding(const Graph& graph, const Node& node, const PlanningContext& context) : context_{context} {
        context_.options.winograd = false;
        context_.is_folding = true;
        context_.micro = {};
        alone_.nodes.push_back({node.primitive, node.inputs, node.outputs, {}});
        for (ValueIds* list : {&alone_.nodes[0].inputs, &alone_.nodes[0].outputs}) {
            for (ValueId& id : *list) {
                if (id == no_value) continue;
                alone_.values.push_back({graph[id].type, graph[id].shape, graph[id].constant});
                id = std::ssize(alone_.values) - 1;
            }
        }
        alone_.outputs = alone_.nodes[0].outputs;
        alone_.prune();
        for (const Value& value : alone_.values) {
            const TensorMemory* const memory = TensorAccess::memory(value.constant);
            if (memory != nullptr && memory->filler() != nullptr && memory->filler()->depth() >= depth_)
                depth_ = memory->filler()->depth() + 1;
        }
    }

    ZANT_NOINLINE void run(const Tensor* results) const {
        Plan plan;
        emit_graph(alone_, context_, plan);
        const Buffer arena{plan.arena_bytes()};
        BoundPlan bound;
        bound.bind(plan, arena.data());
        bound.run(nullptr, results, {});
    }

    ZANT_NOINLINE void fill(std::byte* elements) const override {
        // A plan takes only the address of an output.
        const Tensor result = Tensor::borrow(reinterpret_cast<std::uint8_t*>(elements), {});
        run(&result);
    }

    [[nodiscard]] int depth() const override { return depth_; }

private:
    PlanningContext context_;
    Graph alone_;
    int depth_ = 1;
};

/// Makes the node's results constants. Those of a primitive that describes itself are computed once for the model.
ZANT_NOINLINE inline void fold_node(Graph& graph, const Node& node, const PlanningContext& context) {
    const auto compute = [&] {
        const Folding folding{graph, node, context};
        std::vector<Tensor> results;
        results.reserve(node.outputs.size());
        for (const ValueId id : node.outputs) results.emplace_back(graph[id].type, graph[id].shape);
        folding.run(results.data());
        for (std::size_t i = 0; i < results.size(); ++i) graph.values[node.outputs[i]].constant = results[i];
    };
    ConstantStore& store = *context.store;
    Recipe& recipe = store.begin(node.primitive->type);
    if (node.outputs.size() != 1 || !node.primitive->describe(recipe)) {
        compute();
        return;
    }
    Value& result = graph.values[node.output()];
    recipe.add(result.type, result.shape);
    for (const ValueId id : node.inputs) store.add(id == no_value ? Tensor{} : graph[id].constant);
    result.constant = store.find();
    if (result.constant) return;

    ConstantStore::Missing missing = store.missing();
    // Each link of a chain of late results takes room on the stack when the last one is read.
    constexpr int most_depth = 24;
    if (checked_bytes(result.type, result.shape) >= TensorMemory::large_bytes) {
        if (auto folding = std::make_unique<Folding>(graph, node, context); folding->depth() <= most_depth) {
            result.constant = TensorAccess::deferred(result.type, result.shape, std::move(folding));
            store.keep(std::move(missing), result.constant);
            return;
        }
    }
    compute();
    store.keep(std::move(missing), result.constant);
    // If it were read back from its packed form, the two would keep each other in the store for good.
    store.pinned(result.constant);
}

}  // namespace zant::inline ZANT_TARGET::detail
