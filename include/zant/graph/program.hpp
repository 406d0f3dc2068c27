// A loaded graph and its cache of plans.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "input_check.hpp"
#include "rewrites.hpp"
#include "translation.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A graph as it was read, and the plans made for it so far. Any number of threads may use one.
class Program {
public:
    /// Programs with the same `store` share their weights.
    Program(SourceGraph source, const Catalog& catalog, const LoadOptions& options, const Target& target,
            std::shared_ptr<ConstantStore> store)
        : source_{std::make_shared<SourceGraph>(std::move(source))},
          store_{std::move(store)},
          context_{&catalog, options, store_.get()},
          target_{target} {}

    [[nodiscard]] const SourceGraph& source() const { return *source_; }
    [[nodiscard]] const Catalog& catalog() const { return *context_.catalog; }
    [[nodiscard]] const LoadOptions& options() const { return context_.options; }
    [[nodiscard]] const std::shared_ptr<ConstantStore>& store() const { return store_; }
    [[nodiscard]] const PlanningContext& context() const { return context_; }
    [[nodiscard]] const Target& target() const { return target_; }

    /// Makes its plans those of `zant compile --max`. It must have made none yet, and `varying` must outlive it.
    void plan_for_all_sizes(const VaryingTensors& varying) { context_.varying = &varying; }

    /// Makes its plans those for a microcontroller, whose flash has no room for Winograd's weights. It must have made
    /// none yet.
    void plan_for_micro(const MicroPlanning& planning) {
        context_.micro = planning;
        context_.options.winograd = false;
    }

    /// The plan for these inputs, one for each of the graph's.
    ZANT_COLD std::shared_ptr<const Specialization> specialize(std::span<const InputFacts> inputs) {
        const std::lock_guard lock{store_->mutex()};
        Cache& cache = cache_of(*source_, 0);
        for (auto entry = cache.begin(); entry != cache.end(); ++entry) {
            if ((*entry)->serves(inputs)) return use(cache, entry);
        }
        // Before the plan, since one that fails leaves constants behind too.
        store_->sweep();
        Graph graph;
        std::shared_ptr<const Specialization> made = make(inputs, graph);
        keep(cache, made);
        return made;
    }

    /// The plan with which a remainder begins on these values. Finding one allocates nothing.
    ZANT_COLD std::shared_ptr<const Specialization> specialize(const std::shared_ptr<const Remainder>& from,
                                                               const Bundle& values) {
        const std::lock_guard lock{store_->mutex()};
        Cache& cache = cache_of(*from->graph, from->depth);
        for (auto entry = cache.begin(); entry != cache.end(); ++entry) {
            if ((*entry)->serves(*from, values)) return use(cache, entry);
        }
        // A sweep visits every constant, so several of these small plans count as one. That number must not grow with
        // the store, or what they leave behind would put off its own removal.
        constexpr std::size_t small_plans_per_plan = 8;
        if (++small_plans_ % small_plans_per_plan == 0) store_->sweep();
        const auto made = std::make_shared<Specialization>();
        made->from = from;
        made->forms = values.forms;
        std::vector<InputFacts> inputs;
        for (const Tensor& tensor : values.tensors) {
            inputs.push_back({true, tensor.shape(), tensor});
            made->plan.inputs.push_back({tensor.type(), tensor.shape()});
        }
        Graph graph;
        complete(*made, *from->graph, inputs, graph);
        keep(cache, made);
        return made;
    }

    /// A new plan, and in `graph` what it was lowered from.
    ZANT_COLD std::shared_ptr<const Specialization> inspect(std::span<const InputFacts> inputs, Graph& graph) {
        const std::lock_guard lock{store_->mutex()};
        return make(inputs, graph);
    }

    /// Only the `graph` for these inputs, with no steps. The caller holds the store's mutex.
    ZANT_COLD Specialization translate(std::span<const InputFacts> inputs, Graph& graph,
                                       void (*before_rewrites)(Graph&)) {
        Specialization result;
        take_inputs(result, inputs);
        Builder builder{graph, context_};
        const Translation translation{*source_, plans_of(*source_).names, inputs, builder, result};
        before_rewrites(graph);
        rewrite_graph(builder);
        return result;
    }

private:
    /// The most recently used first.
    using Cache = std::vector<std::shared_ptr<const Specialization>>;

    /// Of the model's graph, or of a subgraph that is called.
    struct GraphPlans {
        explicit GraphPlans(const SourceGraph* graph) : names{*graph} {}

        SourceValues names;
        /// One for each `Remainder::depth`, so that the number of plans stays in proportion to the number of cuts.
        std::vector<Cache> caches;
    };

    ZANT_COLD GraphPlans& plans_of(const SourceGraph& graph) {
        return graphs_.try_emplace(&graph, &graph).first->second;
    }

    ZANT_COLD Cache& cache_of(const SourceGraph& graph, Index depth) {
        std::vector<Cache>& caches = plans_of(graph).caches;
        if (depth >= std::ssize(caches)) caches.resize(depth + 1);
        return caches[depth];
    }

    ZANT_COLD static std::shared_ptr<const Specialization> use(Cache& cache, Cache::iterator entry) {
        std::rotate(cache.begin(), entry, entry + 1);
        return cache.front();
    }

    ZANT_COLD void keep(Cache& cache, const std::shared_ptr<const Specialization>& made) const {
        cache.insert(cache.begin(), made);
        cache.resize(clamped(options().cached_plans, 0, std::ssize(cache)));
    }

    ZANT_COLD void take_inputs(Specialization& result, std::span<const InputFacts> inputs) const {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            check_input(source_->inputs[i], inputs[i]);
            result.plan.inputs.push_back({source_->inputs[i].type, inputs[i].shape});
        }
        result.plan.file = source_;
        result.plan.sources.reserve(source_->nodes.size());
    }

    /// The model's first plan.
    ZANT_COLD std::shared_ptr<const Specialization> make(std::span<const InputFacts> inputs, Graph& graph) {
        auto result = std::make_shared<Specialization>();
        take_inputs(*result, inputs);
        graph.values.reserve(last_values_);
        graph.nodes.reserve(last_nodes_);
        complete(*result, *source_, inputs, graph);
        last_values_ = graph.values.size();
        last_nodes_ = graph.nodes.size();
        return result;
    }

    ZANT_NOINLINE void complete(Specialization& result, const SourceGraph& part, std::span<const InputFacts> inputs,
                                Graph& graph) {
        result.plan.target = target_;
        result.plan.file = source_;
        Builder builder{graph, context_};
        const Translation translation{part, plans_of(part).names, inputs, builder, result};
        rewrite_graph(builder);
        if (context_.micro.rewrite != nullptr) context_.micro.rewrite(builder, target_);
        emit_graph(graph, context_, result.plan);
    }

    ZANT_COLD static void check_input(const Port& port, const InputFacts& input) {
        if (!input.is_given && !port.has_default) fail("input ", in_quotes(port.name), " is missing");
        if (input.is_given) check_input_shape(port, input.shape);
    }

    std::shared_ptr<const SourceGraph> source_;
    std::shared_ptr<ConstantStore> store_;
    PlanningContext context_;
    Target target_;
    /// The size of the last graph, which the next will be near.
    std::size_t last_values_ = 0;
    std::size_t last_nodes_ = 0;
    std::size_t small_plans_ = 0;
    std::unordered_map<const SourceGraph*, GraphPlans> graphs_;
};

}  // namespace zant::inline ZANT_TARGET::detail
