// The memory with which one thread runs a model.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "continuation.hpp"
#include "growing_caches.hpp"
#include "onnx_model.hpp"
#include "output_memory.hpp"
#include "reserved_plans.hpp"

namespace zant::inline ZANT_TARGET {

/// An arena for a model. One thread at a time may run it; give each thread its own.
class Session {
public:
    explicit Session(OnnxModel model, const Executor& executor = {}) : model_{std::move(model)}, executor_{executor} {
        if (executor.threads < 1 || executor.threads > most_threads) {
            detail::fail("threads is ", executor.threads, ", but must be from 1 to ", most_threads);
        }
    }

    /// Runs the model on `inputs`, in the order of `OnnxModel::inputs`.
    ///
    /// An entry of `outputs` is written in place if it has the right type and shape and overlaps no input, and is
    /// replaced otherwise; borrowed memory that cannot be written in place is an error. With the same shapes as in the
    /// run before, nothing is allocated.
    void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
        run(inputs, outputs, [](Index /*step*/) {});
    }

    /// The same, with new outputs.
    std::vector<Tensor> run(std::span<const Tensor> inputs) {
        std::vector<Tensor> outputs;
        run(inputs, outputs);
        return outputs;
    }

    std::vector<Tensor> run(std::initializer_list<Tensor> inputs) { return run({inputs.begin(), inputs.size()}); }

    /// Plans for all inputs whose named sizes are within `maxima`, and makes `outputs` large enough for any of them.
    /// A run with such inputs and these `outputs` then allocates nothing.
    ZANT_COLD void reserve(std::vector<std::pair<std::string, Index>> maxima, std::vector<Tensor>& outputs) {
        // A failure must leave the session as it was, since its caches may lie in buffers.
        detail::ReservedPlans more = reserved_;
        model_.with_origin([&] { more.add(*model_.program_, std::move(maxima)); });
        reserved_ = std::move(more);
        current_ = nullptr;
        caches_ = {};
        for (const auto& [key, planned] : reserved_.all()) {
            arena_.reserve(planned->plan.arena_bytes(executor_.threads));
            bound_.bind(planned->plan, arena_.data());
            output_memory_.reserve(planned->plan, outputs);
        }
    }

private:
    friend struct detail::Introspection;
    static constexpr Index most_threads = 1024;

    template <class Observer>
    void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs, Observer after_step) {
        if (!outputs.empty() && inputs.data() == outputs.data())
            detail::fail("the inputs and the outputs must be different lists");
        const std::span<const Tensor> placed = caches_.place(inputs, outputs);
        if (!current_ || !serves(*current_, inputs)) plan_for(inputs);
        std::vector<Tensor>& results = current_->rest ? handed_over_ : outputs;
        model_.with_origin([&] {
            output_memory_.provide(current_->plan, placed, results);
            bound_.run(placed.data(), results.data(), executor_, after_step);
        });
        // A growing cache allocates, and its plans are not among the reserved ones.
        if (reserved_.all().empty()) caches_.finish(current_->plan, results);
        if (current_->rest) model_.with_origin([&] { next_->run(*current_, inputs.data(), results.data(), outputs); });
    }

    [[nodiscard]] bool serves(const detail::Specialization& planned, std::span<const Tensor> inputs) const {
        if (inputs.size() > planned.inputs.size()) return false;
        const Tensor absent;
        for (Index i = 0; i < std::ssize(planned.inputs); ++i) {
            const Tensor& tensor = i < std::ssize(inputs) ? inputs[i] : absent;
            if (!planned.serves(i, static_cast<bool>(tensor), tensor.shape(), tensor, caches_.room(i)) ||
                (tensor && tensor.type() != planned.plan.inputs[i].type)) {
                return false;
            }
        }
        return true;
    }

    ZANT_COLD std::shared_ptr<const detail::Specialization> find_plan(std::span<const Tensor> inputs) const {
        for (auto [entry, end] = reserved_.candidates(inputs); entry != end; ++entry) {
            if (serves(*entry->second, inputs)) return entry->second;
        }
        std::vector<detail::InputFacts> facts;
        facts.reserve(inputs.size());
        for (const Tensor& tensor : inputs)
            facts.push_back({static_cast<bool>(tensor), tensor.shape(), tensor, caches_.room(std::ssize(facts))});
        return model_.specialize(std::move(facts));
    }

    ZANT_COLD void plan_for(std::span<const Tensor> inputs) {
        std::shared_ptr<const detail::Specialization> found = find_plan(inputs);
        current_ = nullptr;
        detail::grow(arena_, found->plan.arena_bytes(executor_.threads));
        bound_.bind(found->plan, arena_.data());
        if (found->rest && !next_) next_ = std::make_unique<detail::Continuation>(*model_.program_, executor_);
        current_ = std::move(found);
    }

    OnnxModel model_;
    Executor executor_;
    std::shared_ptr<const detail::Specialization> current_;
    detail::Buffer arena_;
    detail::BoundPlan bound_;
    detail::OutputMemory output_memory_;
    detail::GrowingCaches caches_;
    detail::ReservedPlans reserved_;
    /// Where the graph is cut: what goes on from there, and the outputs of the first plan.
    std::unique_ptr<detail::Continuation> next_;
    std::vector<Tensor> handed_over_;
};

namespace detail {

/// What the loader, the program, the code generator and the tests see of a model, and users should not rely on.
struct Introspection {
    static OnnxModel load(SourceGraph source, const Catalog& catalog, const LoadOptions& options, std::string origin) {
        return {std::move(source), catalog, options, std::move(origin)};
    }

    static std::shared_ptr<const Specialization> specialize(const OnnxModel& model, std::vector<InputFacts> inputs) {
        return model.specialize(std::move(inputs));
    }

    /// The same model, whose plans are made for another processor.
    static OnnxModel for_target(const OnnxModel& model, const Target& target) {
        const Program& own = *model.program_;
        return {std::make_shared<Program>(own.source(), own.catalog(), own.options(), target, own.store()),
                model.origin_};
    }

    static Program& program(const OnnxModel& model) { return *model.program_; }

    /// Calls `function`, and puts the file's name before its errors.
    static void with_origin(const OnnxModel& model, auto function) { model.with_origin(function); }

    /// Also gives the graph after the rewrites. `inputs` has an entry for each of the model's.
    static std::shared_ptr<const Specialization> inspect(const OnnxModel& model, std::span<const InputFacts> inputs,
                                                         Graph& graph) {
        std::shared_ptr<const Specialization> result;
        model.with_origin([&] { result = model.program_->inspect(inputs, graph); });
        return result;
    }

    /// Calls `after_step(position)` after each step.
    template <class Observer>
    static void run(Session& session, std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                    Observer after_step) {
        session.run(inputs, outputs, after_step);
    }
};

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
