// Translates an ONNX graph into primitives, for one set of input shapes.
//
// A node may need the elements of a tensor and not only its shape, as a Reshape needs its target. If that tensor is an
// input of the model, its elements are baked into the plan. If it is computed, the node and all that depends on it are
// deferred to a second graph, the `rest`, which is planned once the first has run.
#pragma once

#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "precision.hpp"
#include "source_values.hpp"
#include "support.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An input as far as it is known: `tensor` is empty when only the shape is.
struct InputFacts {
    bool is_given = false;
    Shape shape;
    Tensor tensor;
    /// The shape of the buffer that steps find it in, if that is larger; see growing_caches.hpp.
    Shape room{};
};

class Translation final : public Scope {
public:
    /// `names` belongs to `source`.
    ZANT_COLD Translation(const SourceGraph& source, SourceValues& names, std::span<const InputFacts> inputs,
                          Builder& builder, Plan& plan)
        : names_{&names}, inputs_{inputs}, builder_{&builder}, plan_{&plan}, baked_(inputs.size()) {
        Graph& graph = builder.graph();
        names.begin(graph);
        for (Index i = 0; i < std::ssize(source.initializers); ++i) {
            const SourceInitializer& entry = source.initializers[i];
            names.define(names.initializer(i), builder.constant(entry.tensor, entry.precision));
        }
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const Port& port = source.inputs[i];
            graph.inputs.push_back(inputs[i].is_given ? builder.value(port.type, inputs[i].shape) : no_value);
            graph.input_rooms.push_back(inputs[i].room);
            if (inputs[i].is_given) {
                const SourceValues::Slot slot = names.slot(port.name);
                if (port.type == ElementType::float16) graph.values.back().precision = Precision::float16;
                if (names.is_defined(slot)) graph.values.back().precision = graph[names.value(slot)].precision;
                names.define(slot, graph.inputs.back());
                input_positions_[graph.inputs.back()] = std::ssize(graph.inputs) - 1;
            }
            plan.inputs.push_back({port.type, inputs[i].shape});
        }
        plan.sources.reserve(source.nodes.size());
        for (Index i = 0; i < std::ssize(source.nodes); ++i) translate_or_defer(source.nodes[i], i);
        if (rest_.nodes.empty()) {
            for (const Port& port : source.outputs)
                graph.outputs.push_back(as_output(builder, lookup(port.name), port));
        } else {
            connect_deferred(source);
        }
    }

    /// For each input, its elements if the plan depends on them.
    [[nodiscard]] std::vector<Tensor>& baked_inputs() { return baked_; }
    /// The deferred nodes. Their inputs are the outputs of the translated graph.
    [[nodiscard]] SourceGraph& rest() { return rest_; }

    ZANT_COLD Tensor require_known(ValueId id) override {
        Graph& graph = builder_->graph();
        // A branch of an If can only be deferred as a whole, so its own nodes that lead to `id` are computed now.
        const Index first_node = !scopes_.empty() ? branch_start_ : std::ssize(graph.nodes);
        std::set<Index> nodes;
        std::vector<Index> inputs;
        for (std::vector<ValueId> open{id}; !open.empty();) {
            const ValueId next = open.back();
            open.pop_back();
            if (next == no_value || graph[next].constant) continue;
            if (const Index producer = graph[next].producer; producer >= first_node || is_widened(graph, next)) {
                const std::vector<ValueId>& read = graph.nodes[producer].inputs;
                if (nodes.insert(producer).second) open.insert(open.end(), read.begin(), read.end());
                continue;
            }
            const auto position = input_positions_.find(next);
            if (position == input_positions_.end() || !inputs_[position->second].tensor) throw Unknown{};
            inputs.push_back(position->second);
        }
        for (const Index input : inputs) {
            graph.values[graph.inputs[input]].constant = baked_[input] = inputs_[input].tensor.clone();
        }
        for (const Index node : nodes) builder_->compute_now(node);
        return graph[id].constant;
    }

    ZANT_COLD void check(const SourceGraph& graph) const override { check_support(graph, builder_->catalog()); }

    ZANT_COLD std::vector<ValueId> inline_graph(const SourceGraph& graph) override {
        check(graph);
        if (!graph.inputs.empty()) fail("a branch takes no inputs");
        if (scopes_.empty()) branch_start_ = std::ssize(builder_->graph().nodes);
        scopes_.emplace_back();
        for (const SourceInitializer& entry : graph.initializers)
            scopes_.back()[entry.name] = builder_->constant(entry.tensor, entry.precision);
        for (const SourceNode& node : graph.nodes) {
            std::vector<ValueId> inputs;
            inputs.reserve(node.inputs.size());
            for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? no_value : lookup(name));
            const std::vector<ValueId> results = translate_node(node, std::move(inputs));
            for (std::size_t i = 0; i < results.size(); ++i) {
                if (results[i] != no_value) scopes_.back()[node.outputs[i]] = results[i];
            }
        }
        std::vector<ValueId> outputs;
        outputs.reserve(graph.outputs.size());
        for (const Port& port : graph.outputs) outputs.push_back(lookup(port.name));
        scopes_.pop_back();
        return outputs;
    }

private:
    /// Thrown to abandon the translation of a node that has to be deferred.
    struct Unknown {};

    /// `no_value` for an absent input, and for the result of a deferred node.
    [[nodiscard]] ZANT_COLD ValueId lookup(std::string_view name) const {
        for (Index depth = std::ssize(scopes_) - 1; depth >= 0; --depth) {
            if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end()) return found->second;
        }
        return names_->value(names_->slot(name));
    }

    ZANT_COLD static std::vector<std::string_view> names_read_by(const SourceNode& node) {
        std::vector<std::string_view> names;
        for (const std::string& name : node.inputs) {
            if (!name.empty()) names.emplace_back(name);
        }
        for (const SourceAttribute& attribute : node.attributes) {
            if (attribute.graph)
                names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
        }
        return names;
    }

    ZANT_COLD void translate_or_defer(const SourceNode& node, Index position) {
        if (names_->recall(position)) {
            plan_->sources.push_back({node.name, node.op_type, node.outputs});
            return;
        }
        names_->forget(position);
        if (!rest_.nodes.empty()) {
            for (const std::string_view name : names_read_by(node)) {
                if (names_->is_defined(names_->slot(name))) continue;
                rest_.nodes.push_back(node);
                return;
            }
        }
        std::vector<ValueId> inputs;
        inputs.reserve(node.inputs.size());
        for (const SourceValues::Slot slot : names_->inputs(position)) inputs.push_back(names_->value(slot));
        try {
            const std::vector<ValueId> results = translate_node(node, std::move(inputs));
            for (std::size_t i = 0; i < results.size(); ++i) {
                if (results[i] != no_value) names_->define(names_->outputs(position)[i], results[i]);
            }
            names_->remember(position);
        } catch (const Unknown&) {
            scopes_.clear();
            rest_.nodes.push_back(node);
        }
    }

    /// Returns the node's results, with `no_value` for those that it does not name.
    ZANT_COLD std::vector<ValueId> translate_node(const SourceNode& node, std::vector<ValueId> inputs) try {
        while (!inputs.empty() && inputs.back() == no_value) inputs.pop_back();
        builder_->set_source(std::ssize(plan_->sources), node.must_be_exact);
        plan_->sources.push_back({node.name, node.op_type, node.outputs});
        for (ValueId& id : inputs) id = clone_dequantize(*builder_, id);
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

    /// Makes each value that the deferred nodes read an output of this graph and an input of theirs.
    ZANT_COLD void connect_deferred(const SourceGraph& source) {
        std::unordered_set<std::string_view> handed;
        const auto hand = [&](std::string_view name) {
            const ValueId id = lookup(name);
            if (id == no_value || !handed.insert(name).second) return;
            Graph& graph = builder_->graph();
            // For an input, the entry has no tensor and only passes the precision on.
            rest_.initializers.push_back({{graph[id].constant, graph[id].precision}, std::string{name}});
            if (graph[id].constant) return;
            rest_.inputs.push_back({std::string{name}, graph[id].type, std::nullopt, {}});
            graph.outputs.push_back(id);
        };
        for (const SourceNode& node : rest_.nodes) {
            for (const std::string_view name : names_read_by(node)) hand(name);
        }
        for (const Port& port : source.outputs) hand(port.name);
        rest_.outputs = source.outputs;
    }

    SourceValues* names_;
    std::span<const InputFacts> inputs_;
    Builder* builder_;
    Plan* plan_;
    std::vector<Tensor> baked_;
    std::unordered_map<ValueId, Index> input_positions_;
    /// The names of the branches that are being translated, the innermost last.
    std::vector<std::unordered_map<std::string_view, ValueId>> scopes_;
    /// The first node of the outermost branch that is being translated.
    Index branch_start_ = 0;
    SourceGraph rest_;
};

}  // namespace zant::inline ZANT_TARGET::detail
