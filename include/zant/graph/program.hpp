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

    [[nodiscard]] bool serves(Index position, bool is_given, const Shape& shape, const Tensor& tensor) const {
        const InputFacts& own = inputs[position];
        if (own.is_given != is_given || (is_given && own.shape != shape)) return false;
        return !own.tensor || (tensor && std::ranges::equal(own.tensor.bytes(), tensor.bytes()));
    }
};

/// A graph as it was read, and the plans made for it so far. Any number of threads may use one.
class Program {
public:
    /// Programs with the same `store` share their weights.
    Program(SourceGraph source, const Catalog& catalog, const LoadOptions& options, const Target& target,
            std::shared_ptr<ConstantStore> store, Index depth = 0)
        : source_{std::make_shared<SourceGraph>(std::move(source))},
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
        const auto found = std::find_if(cache_.begin(), cache_.end(), [&](const auto& entry) {
            bool serves = true;
            for (Index i = 0; serves && i < std::ssize(inputs); ++i)
                serves = entry->serves(i, inputs[i].is_given, inputs[i].shape, inputs[i].tensor);
            return serves;
        });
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
        Builder builder{graph, context_};
        Translation translation{*source_, inputs, builder, result->plan};
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            result->inputs.push_back({inputs[i].is_given, inputs[i].shape, translation.baked_inputs()[i]});
        }
        if (SourceGraph& rest = translation.rest(); !rest.nodes.empty()) {
            if (depth_ >= options().limits.nesting || (depth_ > 0 && rest.nodes.size() == source_->nodes.size())) {
                fail(node_label(rest.nodes[0]), ": sizes depend on the data more deeply than zant can follow");
            }
            result->rest = std::make_shared<Program>(std::move(rest), catalog(), options(), target_, store_, depth_ + 1);
        }
        rewrite_graph(builder);
        emit_graph(graph, context_, result->plan);
        return result;
    }

    ZANT_COLD static void check_input(const Port& port, const InputFacts& input) {
        if (!input.is_given && !port.has_default) fail("input ", in_quotes(port.name), " is missing");
        if (input.is_given) check_input_shape(port, input.shape);
    }

    std::shared_ptr<const SourceGraph> source_;
    std::shared_ptr<ConstantStore> store_;
    PlanningContext context_;
    Target target_;
    Index depth_;
    /// The most recently used first.
    std::vector<std::shared_ptr<const Specialization>> cache_;
};

}  // namespace zant::inline ZANT_TARGET::detail
