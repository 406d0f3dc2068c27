// What each of a graph's names stands for in the translation under way, and what it stood for in the one before.
//
// Most nodes of an exported transformer are constants, or arithmetic on shapes. Such a node is not translated again
// while its inputs stay the same. Its results are remembered, and enter the graph only if another node reads them.
#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph.hpp"
#include "source.hpp"

namespace zant::inline ZANT_TARGET::detail {

class SourceValues {
public:
    /// The number of a name; -1 stands for an absent input or output.
    using Slot = Index;

    /// `source` must outlive it.
    ZANT_COLD explicit SourceValues(const SourceGraph& source) {
        for (const SourceInitializer& entry : source.initializers) links_.push_back(add(entry.name));
        for (const Port& port : source.inputs) add(port.name);
        nodes_.reserve(source.nodes.size());
        for (const SourceNode& node : source.nodes) {
            NodeState state{std::ssize(links_), std::ssize(node.inputs), std::ssize(node.outputs)};
            state.reads_only_shape = node.domain.empty() && is_one_of(node.op_type, {"Shape", "Size"});
            for (const SourceAttribute& attribute : node.attributes) state.has_subgraph |= attribute.graph != nullptr;
            for (const std::string& name : node.inputs) links_.push_back(slot(name));
            for (const std::string& name : node.outputs) links_.push_back(name.empty() ? -1 : add(name));
            nodes_.push_back(state);
        }
    }

    /// Begins a translation into `graph`, in which no name is defined yet.
    ZANT_COLD void begin(Graph& graph) {
        graph_ = &graph;
        for (Entry& entry : entries_) entry.id = undefined;
    }

    [[nodiscard]] ZANT_COLD Slot slot(std::string_view name) const {
        const auto found = slots_.find(name);
        return found != slots_.end() ? found->second : -1;
    }

    [[nodiscard]] Slot initializer(Index position) const { return links_[position]; }

    [[nodiscard]] std::span<const Slot> inputs(Index node) const {
        return std::span{links_}.subspan(nodes_[node].first_link, nodes_[node].inputs);
    }

    [[nodiscard]] std::span<const Slot> outputs(Index node) const {
        return std::span{links_}.subspan(nodes_[node].first_link + nodes_[node].inputs, nodes_[node].outputs);
    }

    [[nodiscard]] bool is_defined(Slot slot) const { return slot >= 0 && entries_[slot].id != undefined; }

    /// `no_value` for a name that is not defined.
    ZANT_COLD ValueId value(Slot slot) {
        if (!is_defined(slot)) return no_value;
        Entry& entry = entries_[slot];
        if (entry.id == remembered) {
            entry.id = std::ssize(graph_->values);
            graph_->values.push_back(last_[slot]);
        }
        return entry.id;
    }

    ZANT_COLD void define(Slot slot, ValueId id) {
        Entry& entry = entries_[slot];
        const Value& now = (*graph_)[id];
        Value& last = last_[slot];
        entry.id = id;
        const bool is_plain = now.constant && !now.origin && !now.quantized_to;
        if (entry.changed_at > 0 && is_plain == entry.is_constant && now.type == last.type && now.shape == last.shape &&
            (!is_plain || (now.precision == last.precision && have_same_elements(now.constant, last.constant)))) {
            return;
        }
        entry.changed_at = ++clock_;
        entry.is_constant = is_plain;
        last = is_plain ? now : Value{now.type, now.shape, {}};
    }

    /// Defines the node's results as they were, if its inputs are as they were. Returns whether it did.
    ZANT_COLD bool recall(Index node) {
        const NodeState& state = nodes_[node];
        if (state.folded_at < 0) return false;
        for (const Slot slot : inputs(node)) {
            if (slot >= 0 && (!is_defined(slot) || entries_[slot].changed_at > state.folded_at)) return false;
        }
        for (const Slot slot : outputs(node)) {
            if (slot >= 0) entries_[slot].id = remembered;
        }
        return true;
    }

    /// Notes that the node is about to be translated, which may fail.
    void forget(Index node) { nodes_[node].folded_at = -1; }

    /// Notes that its results are defined.
    ZANT_COLD void remember(Index node) {
        NodeState& state = nodes_[node];
        const auto are_constant = [&](std::span<const Slot> slots) {
            return std::ranges::all_of(slots, [&](Slot slot) { return slot < 0 || entries_[slot].is_constant; });
        };
        if (!state.has_subgraph && are_constant(outputs(node)) &&
            (state.reads_only_shape || are_constant(inputs(node))))
            state.folded_at = clock_;
    }

private:
    static constexpr ValueId undefined = -2;
    /// Defined, but not in the graph yet.
    static constexpr ValueId remembered = -3;

    struct Entry {
        ValueId id = undefined;
        /// The `clock_` at which its shape, or its elements if it is a constant, last became different.
        std::int64_t changed_at = 0;
        bool is_constant = false;
    };

    struct NodeState {
        Index first_link;
        Index inputs;
        Index outputs;
        /// The `clock_` at which it last gave constants that follow from its inputs, or -1.
        std::int64_t folded_at = -1;
        bool reads_only_shape = false;
        bool has_subgraph = false;
    };

    ZANT_COLD Slot add(std::string_view name) {
        const auto [found, is_new] = slots_.try_emplace(name, std::ssize(entries_));
        if (is_new) {
            entries_.emplace_back();
            last_.emplace_back();
        }
        return found->second;
    }

    /// For tensors of one type and shape. Large ones count as different unless they share their memory.
    static bool have_same_elements(const Tensor& a, const Tensor& b) {
        constexpr Index most_compared = 64;
        if (TensorAccess::memory(a) != nullptr && TensorAccess::memory(a) == TensorAccess::memory(b)) return true;
        return a.size() <= most_compared && std::ranges::equal(a.bytes(), b.bytes());
    }

    std::unordered_map<std::string_view, Slot> slots_;
    std::vector<Entry> entries_;
    /// For each slot. A value that is no constant has only its type and shape here.
    std::vector<Value> last_;
    std::vector<NodeState> nodes_;
    /// The slots of the initializers, and then of each node's inputs and outputs.
    std::vector<Slot> links_;
    Graph* graph_ = nullptr;
    std::int64_t clock_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
