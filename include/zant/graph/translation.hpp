// Translates an ONNX graph into primitives, for one set of input shapes.
//
// A node may need the elements of a tensor and not only its shape, as a Reshape needs its target. If that tensor is an
// input of the plan, its elements are baked into the plan. If it is computed, the node and all that depends on it are
// deferred to the `rest`, which is planned once this plan has run; see specialization.hpp.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "precision.hpp"
#include "source_values.hpp"
#include "support.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Translation final : public Scope {
public:
    /// `names` belongs to `source`. `result` arrives with its `from`, its `forms` and its plan's `inputs` and `file`.
    ZANT_NOINLINE Translation(const SourceGraph& source, SourceValues& names, std::span<const InputFacts> inputs,
                              Builder& builder, Specialization& result)
        : source_{&source},
          names_{&names},
          inputs_{inputs},
          builder_{&builder},
          result_{&result},
          sequences_{builder.graph()} {
        Graph& graph = builder.graph();
        names.begin(builder);
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const InputFacts& input = inputs[i];
            graph.inputs.push_back(input.is_given ? builder.value(result.plan.inputs[i].type, input.shape) : no_value);
            graph.input_rooms.push_back(input.room);
            result.inputs.push_back({input.is_given, input.shape, {}, input.room});
            if (input.is_given) origins_[graph.inputs.back()] = static_cast<Index>(i);
        }
        result.from ? resume(*result.from) : define_model_inputs();
        // Nodes that do not wait for a deferred one still join this plan, so that independent cuts are made at once.
        // The search for them is short, or a graph with many cuts would take quadratic time.
        constexpr Index lookahead = 256;
        const auto goes_on = [&] {
            return result.cut == nullptr || next_ < result.cut - source.nodes.data() + lookahead;
        };
        for (; next_ < std::ssize(source.nodes) && goes_on(); ++next_) translate_or_defer(next_);
        if (result.cut != nullptr) {
            connect_rest();
            return;
        }
        for (const Port& port : source.outputs) {
            const ValueId id = lookup(port.name);
            if (&source != result.plan.file.get()) {
                hand(id, result.handover);
            } else if (sequences_.contains(id)) {
                fail("output ", in_quotes(port.name), ": ", no_sequence_ports);
            } else {
                graph.outputs.push_back(as_output(builder, id, port));
            }
        }
    }

    ZANT_COLD Tensor require_known(ValueId id) override {
        Graph& graph = builder_->graph();
        builder_->catch_up(id);
        if (graph[id].constant) return graph[id].constant;
        if (is_widened(graph, id)) {
            require_known(graph.node_of(id).inputs[0]);
            builder_->compute_now(graph[id].producer);
            return graph[id].constant;
        }
        if (!scopes_.empty() && graph[id].producer >= branch_start_) interrupt(Interruption::cut_in_branch);
        const auto origin = origins_.find(id);
        if (origin == origins_.end() || origin->second >= std::ssize(inputs_) || !inputs_[origin->second].tensor)
            interrupt(Interruption::unknown);
        return graph.values[id].constant = result_->inputs[origin->second].tensor =
                   inputs_[origin->second].tensor.clone();
    }

    ZANT_COLD Index require_count(ValueId id) override {
        if (!builder_->is_constant(id)) {
            if (!scopes_.empty()) interrupt(Interruption::cut_in_branch);
            const SourceValues::Slot slot = names_->count_slot(position_);
            if (!names_->is_defined(slot)) {
                names_->define(slot, id);
                interrupt(Interruption::counted);
            }
            id = names_->value(slot);
        }
        return static_cast<Index>(load_as<std::int64_t>(require_known(id).bytes().data()));
    }

    ZANT_COLD void call(SubgraphCall made, const SourceGraph& graph, const ValueIds& operands) override {
        if (!scopes_.empty()) interrupt(Interruption::cut_in_branch);
        add_call(std::move(made), graph, operands);
        interrupt(Interruption::called);
    }

    Sequences& sequences() override { return sequences_; }

    ZANT_COLD void check(const SourceGraph& graph) const override { check_support(graph, builder_->catalog()); }

    ZANT_COLD ValueIds inline_graph(const SourceGraph& graph) override {
        check(graph);
        if (!graph.inputs.empty()) fail("a branch takes no inputs");
        if (scopes_.empty()) {
            branch_ = &graph;
            branch_start_ = std::ssize(builder_->graph().nodes);
        }
        scopes_.emplace_back();
        for (const SourceInitializer& entry : graph.initializers)
            scopes_.back()[entry.name] = builder_->constant(entry.tensor, entry.precision);
        for (const SourceNode& node : graph.nodes) {
            ValueIds inputs;
            inputs.reserve(node.inputs.size());
            for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? no_value : lookup(name));
            const ValueIds results = translate_node(node, std::move(inputs));
            for (std::size_t i = 0; i < results.size(); ++i) {
                if (results[i] != no_value) scopes_.back()[node.outputs[i]] = results[i];
            }
        }
        ValueIds outputs;
        outputs.reserve(graph.outputs.size());
        for (const Port& port : graph.outputs) outputs.push_back(lookup(port.name));
        scopes_.pop_back();
        return outputs;
    }

private:
    /// Thrown to abandon the translation of a node.
    enum class Interruption : std::uint8_t {
        /// It needs a value that this plan computes.
        unknown,
        /// It needs a count that it has just added to this plan.
        counted,
        /// It has become a call.
        called,
        /// It is an If whose branch has one of the above, and so has to become a call.
        cut_in_branch,
    };

    [[noreturn]] ZANT_COLD static void interrupt(Interruption why) { throw Interruption{why}; }

    ZANT_COLD void define_model_inputs() {
        Graph& graph = builder_->graph();
        for (Index slot = 0; slot < std::ssize(inputs_); ++slot) {
            const ValueId default_value = names_->value(slot);
            const ValueId id = graph.inputs[slot];
            if (id == no_value) continue;
            if (graph[id].type == ElementType::float16) graph.values[id].precision = Precision::float16;
            if (default_value != no_value) graph.values[id].precision = graph[default_value].precision;
            names_->define(slot, id);
        }
    }

    ZANT_COLD void resume(const Remainder& from) {
        Graph& graph = builder_->graph();
        for (const auto& [slot, tensor, precision] : from.constants)
            names_->define(slot, builder_->constant(tensor, precision));
        for (std::size_t i = 0; i < from.slots.size(); ++i) {
            const ValueForm& form = result_->forms[i];
            auto* const first = graph.inputs.begin() + form.first;
            for (Index k = 0; k < form.count; ++k) graph.values[first[k]].precision = form.precision;
            if (from.slots[i] >= 0)
                names_->define(from.slots[i], form.is_sequence ? sequences_.add({first, first + form.count}) : *first);
        }
        for (const Index position : from.deferred) translate_or_defer(position);
        next_ = from.next;
    }

    /// `no_value` for an absent input, and for the result of a deferred node.
    [[nodiscard]] ZANT_COLD ValueId lookup(std::string_view name) const {
        for (Index depth = std::ssize(scopes_) - 1; depth >= 0; --depth) {
            if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end()) return found->second;
        }
        return names_->value(names_->slot(name));
    }

    ZANT_NOINLINE void translate_or_defer(Index position) {
        const SourceNode& node = source_->nodes[position];
        if (names_->recall(position)) {
            // No step will name it, so the many plans that follow cuts save the memory.
            if (!result_->from) result_->plan.sources.push_back({node.name, node.op_type, node.outputs});
            return;
        }
        if (result_->cut != nullptr && !names_->is_ready(position)) {
            deferred_.push_back(position);
            return;
        }
        names_->forget(position);
        position_ = position;
        ValueIds inputs;
        inputs.reserve(node.inputs.size());
        for (const SourceValues::Slot slot : names_->inputs(position)) inputs.push_back(names_->value(slot));
        try {
            const ValueIds results = translate_node(node, std::move(inputs));
            for (std::size_t i = 0; i < results.size(); ++i) {
                if (results[i] != no_value) names_->define(names_->outputs(position)[i], results[i]);
            }
            names_->remember(position);
        } catch (const Interruption& why) {
            scopes_.clear();
            // The first node of a rest finds all its operands among the inputs, so waiting longer cannot help it.
            const Remainder* const from = result_->from.get();
            if (why == Interruption::unknown && from != nullptr && !from->deferred.empty() &&
                position == from->deferred[0])
                fail(node_label(node), ": sizes depend on the data more deeply than zant can follow");
            if (why == Interruption::cut_in_branch) add_call({}, *branch_, {});
            if (why == Interruption::unknown || why == Interruption::counted) deferred_.push_back(position);
            if (result_->cut == nullptr) result_->cut = &node;
        }
    }

    /// Returns the node's results, with `no_value` for those that it does not name.
    ZANT_NOINLINE ValueIds translate_node(const SourceNode& node, ValueIds inputs) try {
        while (!inputs.empty() && inputs.back() == no_value) inputs.pop_back();
        builder_->set_source(std::ssize(result_->plan.sources), node.must_be_exact);
        result_->plan.sources.push_back({node.name, node.op_type, node.outputs});
        for (Index i = 0; i < std::ssize(inputs); ++i) {
            if (sequences_.contains(inputs[i]) && !takes_sequence(node, i))
                fail("input ", i, " is a sequence, but must be a tensor");
            inputs[i] = clone_dequantize(*builder_, inputs[i]);
        }
        builder_->note_varying(inputs, node.outputs);
        Import in{*builder_, *this, node, std::move(inputs)};
        translate_with_precision(in);
        for (Index i = 0; i < std::ssize(node.outputs); ++i) {
            if (!in.wants_output(i)) continue;
            if (in.outputs()[i] == no_value) fail("output ", i, " is not supported");
            if (Value& value = builder_->graph().values[in.outputs()[i]]; value.name.empty())
                value.name = node.outputs[i];
        }
        return in.take_outputs();
    } catch (const Error& error) {
        fail(node_label(node), ": ", error.what());
    }

    /// Adds a value to a handover. Its tensors become outputs of the plan, unless they are inputs or outputs already.
    ZANT_COLD void hand(ValueId id, Handover& handover) {
        Graph& graph = builder_->graph();
        const bool is_sequence = sequences_.contains(id);
        const std::span<const ValueId> tensors =
            is_sequence ? sequences_.elements(id) : std::span<const ValueId>{&id, 1};
        handover.plan_inputs = std::ssize(inputs_);
        handover.forms.push_back({std::ssize(handover.origins), std::ssize(tensors), is_sequence});
        for (const ValueId tensor : tensors) {
            if (graph[tensor].precision != Precision::full) handover.forms.back().precision = graph[tensor].precision;
            if (!origins_.contains(tensor)) {
                origins_[tensor] = std::ssize(inputs_) + std::ssize(graph.outputs);
                graph.outputs.push_back(tensor);
            }
            handover.origins.push_back(origins_[tensor]);
        }
    }

    /// Makes a value the `slot` of a remainder. A constant stays one, so that weights are folded and packed once.
    ZANT_COLD void pass(ValueId id, SourceValues::Slot slot, Remainder& remainder, Handover& handover) {
        if (const Value& value = builder_->graph()[id]; value.constant) {
            remainder.constants.push_back({slot, value.constant, value.precision});
            return;
        }
        remainder.slots.push_back(slot);
        hand(id, handover);
    }

    ZANT_COLD void add_call(SubgraphCall made, const SourceGraph& graph, const ValueIds& operands) {
        const auto body = std::make_shared<Remainder>();
        body->graph = &graph;
        SourceValues::Slot slot = 0;
        for (const ValueId id : operands) {
            body->slots.push_back(slot++);
            hand(id, made.operands);
        }
        for (const std::string& name : graph.captures) pass(lookup(name), slot++, *body, made.operands);
        made.node = &source_->nodes[position_];
        made.body = body;
        result_->calls.push_back(std::move(made));
    }

    ZANT_COLD void connect_rest() {
        const auto rest = std::make_shared<Remainder>();
        rest->graph = source_;
        rest->depth = result_->from ? result_->from->depth + 1 : 1;
        rest->next = next_;
        for (const SourceValues::Slot slot : names_->still_needed(deferred_, next_))
            pass(names_->value(slot), slot, *rest, result_->handover);
        for (const SubgraphCall& made : result_->calls) {
            for (const SourceValues::Slot slot : names_->outputs(made.node - source_->nodes.data()))
                rest->slots.push_back(slot);
        }
        rest->deferred = std::move(deferred_);
        result_->rest = rest;
        result_->plan.sources.shrink_to_fit();
    }

    const SourceGraph* source_;
    SourceValues* names_;
    std::span<const InputFacts> inputs_;
    Builder* builder_;
    Specialization* result_;
    Sequences sequences_;
    /// The positions of values among the plan's inputs followed by its outputs.
    std::unordered_map<ValueId, Index> origins_;
    /// The node that is being translated, those that wait for a later plan, and the first that has not been looked at.
    Index position_ = 0;
    Indices deferred_;
    Index next_ = 0;
    /// The names of the branches that are being translated, the innermost last.
    std::vector<std::unordered_map<std::string_view, ValueId>> scopes_;
    /// The outermost of them, and its first primitive.
    const SourceGraph* branch_ = nullptr;
    Index branch_start_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
