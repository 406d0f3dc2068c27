// Rules out combinations of sizes without planning them. Most of a decoder's are invalid, since its mask must be as
// long as its past and its new tokens together.
//
// It translates each node alone, on the shapes and small constants that its inputs have, and remembers the outcome. Few
// nodes depend on all sizes, so most outcomes are known from earlier combinations.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "../graph/program.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether an error comes from one of the `Limits`, and so is no fault of the sizes.
inline bool passes_limit(const Error& error) {
    return std::string_view{error.what()}.find("Limits::") != std::string_view::npos;
}

class SizeScreen final : public Scope {
public:
    /// Both must outlive it.
    ZANT_COLD SizeScreen(const Program& model, const VaryingTensors& varying)
        : source_{&model.source()}, context_{&model.catalog(), model.options(), model.store().get()} {
        context_.varying = &varying;
        std::unordered_map<std::string_view, Index> slots;
        const auto slot = [&](std::string_view name) {
            const auto [found, is_new] = slots.try_emplace(name, std::ssize(current_));
            if (is_new) current_.push_back(name.empty() ? absent : unknown);
            return found->second;
        };
        // So the inputs' slots are their positions.
        for (const Port& port : source_->inputs) slot(port.name);
        for (const SourceInitializer& entry : source_->initializers) {
            const Index own = slot(entry.name);
            current_[own] = fact_of({.type = entry.tensor.type(),
                                     .shape = entry.tensor.shape(),
                                     .constant = entry.tensor,
                                     .precision = entry.precision});
        }
        for (const SourceNode& node : source_->nodes) {
            NodeState& state = nodes_.emplace_back();
            for (const std::string& name : node.inputs) state.inputs.push_back(slot(name));
            for (const std::string& name : node.outputs) state.outputs.push_back(name.empty() ? -1 : slot(name));
        }
    }

    /// False means only that it has found no fault.
    ZANT_COLD bool rejects(const std::vector<InputFacts>& inputs) {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            if (inputs[i].is_given) current_[i] = fact_of({source_->inputs[i].type, inputs[i].shape, {}});
        }
        for (std::size_t position = 0; position < nodes_.size(); ++position) {
            NodeState& state = nodes_[position];
            key_.clear();
            for (const Index slot : state.inputs) key_.add(current_[slot]);
            if (state.last == nullptr || state.last->first != key_.bytes()) look_up(source_->nodes[position], state);
            const Outcome& outcome = state.last->second;
            // A node that has never passed alone may only miss what the whole graph would tell it.
            if (outcome.has_failed && state.has_passed) return true;
            for (std::size_t i = 0; i < state.outputs.size(); ++i) {
                if (state.outputs[i] >= 0)
                    current_[state.outputs[i]] = outcome.results.empty() ? unknown : outcome.results[i];
            }
        }
        return false;
    }

    Tensor require_known(ValueId id) override {
        if (!graph_[id].constant) throw Undecided{};
        return graph_[id].constant;
    }
    Index require_count(ValueId /*id*/) override { throw Undecided{}; }
    void call(SubgraphCall /*made*/, const SourceGraph& /*graph*/, const ValueIds& /*operands*/) override {
        throw Undecided{};
    }
    Sequences& sequences() override { throw Undecided{}; }
    void check(const SourceGraph& /*graph*/) const override {}
    ValueIds inline_graph(const SourceGraph& /*graph*/) override { throw Undecided{}; }

private:
    /// What is known of a tensor: a position in `facts_`, or one of the two below.
    using Fact = Index;
    static constexpr Fact absent = -1;
    static constexpr Fact unknown = -2;

    /// Thrown where a node cannot be translated alone.
    struct Undecided {};

    struct Outcome {
        /// Empty unless the node has passed.
        std::vector<Fact> results;
        bool has_failed = false;
    };

    struct NodeState {
        /// Slots in `current_`.
        std::vector<Index> inputs;
        std::vector<Index> outputs;
        /// By the facts of the inputs.
        std::unordered_map<std::string, Outcome> outcomes;
        const std::pair<const std::string, Outcome>* last = nullptr;
        bool has_passed = false;
    };

    ZANT_COLD Fact fact_of(const Value& value) {
        // Larger constants are weights, which decide no shape.
        constexpr Index most_elements = 64;
        const Tensor constant = value.constant.size() <= most_elements ? value.constant : Tensor{};
        Recipe key;
        key.add(value.type, value.shape, value.precision, static_cast<bool>(constant));
        if (constant.size() > 0) key.add_bytes(constant.data(), std::ssize(constant.bytes()));
        const auto [found, is_new] = fact_positions_.try_emplace(key.bytes(), std::ssize(facts_));
        if (is_new)
            facts_.push_back(
                {.type = value.type, .shape = value.shape, .constant = constant, .precision = value.precision});
        return found->second;
    }

    ZANT_COLD void look_up(const SourceNode& node, NodeState& state) {
        // A node with more depends on all sizes, and gains nothing from them.
        constexpr std::size_t most_outcomes = 1 << 13;
        if (state.outcomes.size() > most_outcomes) state.outcomes.clear();
        const auto [found, is_new] = state.outcomes.try_emplace(key_.bytes());
        state.last = &*found;
        if (is_new) found->second = translate_alone(node, state);
        state.has_passed = state.has_passed || !found->second.results.empty();
    }

    ZANT_COLD Outcome translate_alone(const SourceNode& node, const NodeState& state) try {
        graph_.values.clear();
        graph_.nodes.clear();
        ValueIds inputs;
        for (const Index slot : state.inputs) {
            if (current_[slot] == unknown) return {};
            inputs.push_back(current_[slot] == absent ? no_value : std::ssize(graph_.values));
            if (current_[slot] != absent) graph_.values.push_back(facts_[current_[slot]]);
        }
        while (!inputs.empty() && inputs.back() == no_value) inputs.pop_back();
        const std::lock_guard lock{context_.store->mutex()};
        Builder builder{graph_, context_};
        builder.note_varying(inputs, node.outputs);
        Import in{builder, *this, node, std::move(inputs)};
        translate_with_precision(in);
        Outcome outcome;
        for (const ValueId id : in.outputs()) outcome.results.push_back(id == no_value ? unknown : fact_of(graph_[id]));
        return outcome;
    } catch (const Undecided&) {
        return {};
    } catch (const Error& error) {
        return {{}, !passes_limit(error)};
    }

    const SourceGraph* source_;
    PlanningContext context_;
    std::vector<NodeState> nodes_;
    /// For each of the graph's names.
    std::vector<Fact> current_;
    std::vector<Value> facts_;
    std::unordered_map<std::string, Fact> fact_positions_;
    Recipe key_;
    Graph graph_;
};

}  // namespace zant::inline ZANT_TARGET::detail
