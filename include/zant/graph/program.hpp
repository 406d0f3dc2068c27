// A loaded graph and its cache of plans.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "input_check.hpp"
#include "rewrites.hpp"
#include "translation.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Program;

/// A plan and the inputs that it is for. Where a size depends on the data, `rest` is the part of the graph that is
/// planned after this plan has run.
struct Specialization {
    Plan plan;
    /// A tensor is kept only where the plan depends on its elements.
    std::vector<InputFacts> inputs;
    std::shared_ptr<Program> rest;

    [[nodiscard]] bool serves(Index position, bool is_given, const Shape& shape, const Tensor& tensor,
                              const Shape& room) const {
        const InputFacts& own = inputs[position];
        if (own.is_given != is_given || (is_given && own.shape != shape) || own.room != room) return false;
        return !own.tensor || (tensor && std::ranges::equal(own.tensor.bytes(), tensor.bytes()));
    }

    [[nodiscard]] bool serves(std::span<const InputFacts> all) const {
        for (Index i = 0; i < std::ssize(all); ++i) {
            if (!serves(i, all[i].is_given, all[i].shape, all[i].tensor, all[i].room)) return false;
        }
        return true;
    }
};

/// A graph as it was read, and the plans made for it so far. Any number of threads may use one.
class Program {
public:
    /// Programs with the same `store` share their weights.
    Program(SourceGraph source, const Catalog& catalog, const LoadOptions& options, const Target& target,
            std::shared_ptr<ConstantStore> store, Index depth = 0)
        : source_{std::make_shared<SourceGraph>(std::move(source))},
          names_{*source_},
          store_{std::move(store)},
          context_{&catalog, options, store_.get()},
          target_{target},
          depth_{depth} {}

    [[nodiscard]] const SourceGraph& source() const { return *source_; }
    [[nodiscard]] const Catalog& catalog() const { return *context_.catalog; }
    [[nodiscard]] const LoadOptions& options() const { return context_.options; }
    [[nodiscard]] const std::shared_ptr<ConstantStore>& store() const { return store_; }

    /// The plan for these inputs, one for each of the graph's.
    ZANT_COLD std::shared_ptr<const Specialization> specialize(std::span<const InputFacts> inputs) {
        const std::lock_guard lock{store_->mutex()};
        const auto found =
            std::find_if(cache_.begin(), cache_.end(), [&](const auto& entry) { return entry->serves(inputs); });
        if (found != cache_.end()) {
            std::rotate(cache_.begin(), found, found + 1);
            return cache_.front();
        }
        Graph graph;
        std::shared_ptr<const Specialization> made = make(inputs, graph);
        cache_.insert(cache_.begin(), made);
        cache_.resize(clamped(options().cached_plans, 0, std::ssize(cache_)));
        store_->sweep();
        return made;
    }

    /// A new plan, and in `graph` what it was lowered from.
    ZANT_COLD std::shared_ptr<const Specialization> inspect(std::span<const InputFacts> inputs, Graph& graph) {
        const std::lock_guard lock{store_->mutex()};
        return make(inputs, graph);
    }

private:
    ZANT_COLD std::shared_ptr<const Specialization> make(std::span<const InputFacts> inputs, Graph& graph) {
        for (std::size_t i = 0; i < inputs.size(); ++i) check_input(source_->inputs[i], inputs[i]);
        auto result = std::make_shared<Specialization>();
        result->plan.target = target_;
        result->plan.file = source_;
        graph.values.reserve(last_values_);
        graph.nodes.reserve(last_nodes_);
        Builder builder{graph, context_};
        Translation translation{*source_, names_, inputs, builder, result->plan};
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            result->inputs.push_back(
                {inputs[i].is_given, inputs[i].shape, translation.baked_inputs()[i], inputs[i].room});
        }
        if (SourceGraph& rest = translation.rest(); !rest.nodes.empty()) {
            if (depth_ >= options().limits.nesting || (depth_ > 0 && rest.nodes.size() == source_->nodes.size())) {
                fail(node_label(rest.nodes[0]), ": sizes depend on the data more deeply than zant can follow");
            }
            result->rest =
                std::make_shared<Program>(std::move(rest), catalog(), options(), target_, store_, depth_ + 1);
        }
        rewrite_graph(builder);
        last_values_ = graph.values.size();
        last_nodes_ = graph.nodes.size();
        emit_graph(graph, context_, result->plan);
        return result;
    }

    ZANT_COLD static void check_input(const Port& port, const InputFacts& input) {
        if (!input.is_given && !port.has_default) fail("input ", in_quotes(port.name), " is missing");
        if (input.is_given) check_input_shape(port, input.shape);
    }

    std::shared_ptr<const SourceGraph> source_;
    SourceValues names_;
    std::shared_ptr<ConstantStore> store_;
    PlanningContext context_;
    Target target_;
    Index depth_;
    /// The size of the last graph, which the next will be near.
    std::size_t last_values_ = 0;
    std::size_t last_nodes_ = 0;
    /// The most recently used first.
    std::vector<std::shared_ptr<const Specialization>> cache_;
};

}  // namespace zant::inline ZANT_TARGET::detail
