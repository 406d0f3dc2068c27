// Runs what follows a model's first plan; see specialization.hpp. Plans never run at the same time, and hand their
// values on in tensors, so all of these share one arena.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "program.hpp"
#include "turns.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Continuation {
public:
    Continuation(Program& program, const Executor& executor) : program_{&program}, executor_{executor} {}

    /// Ends a run whose `first` plan has turned `inputs` into `results`.
    ZANT_NOINLINE void run(const Specialization& first, const Tensor* inputs, const Tensor* results,
                           std::vector<Tensor>& outputs) {
        turns_ = 0;
        hand_over(first, inputs, results, values_);
        run_graph(first.rest, values_, graphs_[first.rest->graph], &outputs);
    }

    /// Makes the calls that follow a plan, and puts into `next` what its rest runs on.
    ZANT_NOINLINE void hand_over(const Specialization& planned, const Tensor* inputs, const Tensor* results,
                                 Bundle& next) {
        planned.handover.collect(inputs, results, next);
        for (const SubgraphCall& call : planned.calls) {
            GraphState& state = graphs_[call.body->graph];
            call.operands.collect(inputs, results, state.turns.operands);
            try {
                call.kind == SubgraphCall::Kind::branch ? run_branch(call, state, next) : run_loop(call, state, next);
            } catch (const Error& error) {
                fail(node_label(*call.node), ": ", error.what());
            }
        }
    }

private:
    /// The plan that ran last at one depth of a graph.
    struct Part {
        std::shared_ptr<const Specialization> planned;
        BoundPlan bound;
        /// What `bound` points into, or null if it is not bound to this plan yet.
        const std::byte* arena = nullptr;
        std::vector<Recycler> outputs;
    };

    /// No graph calls itself, so each needs only one.
    struct GraphState {
        std::vector<Part> parts;
        std::vector<Tensor> results;
        Bundle next;
        Turns turns;
    };

    /// Runs the graph from `from` to its end, and empties `values`. The model's own graph writes to `outputs`, and a
    /// subgraph to `state.turns.outputs`.
    ZANT_NOINLINE void run_graph(std::shared_ptr<const Remainder> from, Bundle& values, GraphState& state,
                                 std::vector<Tensor>* outputs) {
        for (Bundle* now = &values; from;) {
            Part& own = bound_part(from, *now, state);
            const Specialization& planned = *own.planned;
            if (!planned.rest && outputs != nullptr) {
                output_memory_.provide(planned.plan, now->tensors, *outputs);
                own.bound.run(now->tensors.data(), outputs->data(), executor_);
                now->clear();
                return;
            }
            state.results.clear();
            for (const auto& [type, shape] : planned.plan.outputs)
                state.results.push_back(own.outputs[state.results.size()].take(type, shape));
            own.bound.run(now->tensors.data(), state.results.data(), executor_);
            Bundle* const next = !planned.rest ? &state.turns.outputs : (now == &values ? &state.next : &values);
            hand_over(planned, now->tensors.data(), state.results.data(), *next);
            state.results.clear();
            now->clear();
            now = next;
            from = planned.rest;
        }
    }

    Part& bound_part(const std::shared_ptr<const Remainder>& from, const Bundle& values, GraphState& state) {
        if (from->depth >= std::ssize(state.parts)) state.parts.resize(from->depth + 1);
        Part& own = state.parts[from->depth];
        if (!own.planned || !own.planned->serves(*from, values)) {
            own.planned = program_->specialize(from, values);
            own.arena = nullptr;
        }
        const Plan& plan = own.planned->plan;
        grow(arena_, plan.arena_bytes(executor_.threads));
        if (own.arena != arena_.data()) {
            if (own.outputs.size() < plan.outputs.size()) own.outputs.resize(plan.outputs.size());
            own.bound.bind(plan, arena_.data());
            own.arena = arena_.data();
        }
        own.bound.count_from(runs_++);
        return own;
    }

    ZANT_NOINLINE void run_branch(const SubgraphCall& call, GraphState& state, Bundle& results) {
        run_graph(call.body, state.turns.operands, state, nullptr);
        for (Index i = 0; i < std::ssize(call.node->outputs); ++i) results.add(state.turns.outputs, i);
        state.turns.outputs.clear();
    }

    ZANT_NOINLINE void run_loop(const SubgraphCall& call, GraphState& state, Bundle& results) {
        const Limits& limits = program_->options().limits;
        Turns& turns = state.turns;
        for (turns.begin(call, limits.memory_bytes); turns.goes_on(); turns.keep()) {
            if (turns_++ >= limits.turns) {
                fail("it has not ended after ", turns.turn(),
                     " turns, and the run has reached Limits::turns, which is ", limits.turns);
            }
            turns.prepare();
            run_graph(call.body, turns.inputs, state, nullptr);
        }
        if (turns.turn() == 0 && !call.stacked.empty()) assume_outputs(call, turns);
        turns.finish(results);
    }

    /// Without a turn, the scan outputs get their types and shapes from a plan of the body, or else from the file.
    ZANT_COLD void assume_outputs(const SubgraphCall& call, Turns& turns) {
        turns.prepare();
        std::shared_ptr<const Specialization> planned;
        try {
            planned = program_->specialize(call.body, turns.inputs);
        } catch (const Error&) {
            // A body need not fit operands that it is never run on.
            planned = nullptr;
        }
        const std::vector<Port>& ports = call.body->graph->outputs;
        for (Index i = call.carried; i < std::ssize(ports); ++i) {
            if (planned && !planned->rest && !planned->handover.forms[i].is_sequence) {
                const ValueForm& form = planned->handover.forms[i];
                const Index origin = planned->handover.origins[form.first];
                const Plan& plan = planned->plan;
                const Index inputs = std::ssize(plan.inputs);
                turns.assume(i, origin < inputs ? plan.inputs[origin] : plan.outputs[origin - inputs], form.precision);
                continue;
            }
            if (ports[i].is_untyped)
                fail("it has no turn, and the body does not declare the type of ", in_quotes(ports[i].name));
            Shape shape = ports[i].shape.value_or(Shape{});
            for (Index& size : shape) size = greater(size, 0);
            turns.assume(i, {ports[i].type, shape}, precision_of(static_cast<int>(ports[i].type)));
        }
    }

    Program* program_;
    Executor executor_;
    Buffer arena_;
    OutputMemory output_memory_;
    Bundle values_;
    std::unordered_map<const SourceGraph*, GraphState> graphs_;
    /// Of all loops in this run.
    Index turns_ = 0;
    /// Numbers each run of a plan for the random operators, far from the numbers of the session's first plans.
    std::uint64_t runs_ = std::uint64_t{1} << 63U;
};

}  // namespace zant::inline ZANT_TARGET::detail
