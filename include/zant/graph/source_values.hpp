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

#include "builder.hpp"
#include "source.hpp"

namespace zant::inline ZANT_TARGET::detail {

class SourceValues {
public:
    /// The number of a name; -1 stands for an absent input or output.
    using Slot = Index;

    /// `source` must outlive it. The first slots are those of its inputs, and the next those of its captures.
    ZANT_NOINLINE explicit SourceValues(const SourceGraph& source) : input_count_{std::ssize(source.inputs)} {
        for (const Port& port : source.inputs) add(port.name);
        for (const std::string& name : source.captures) add(name);
        for (const SourceInitializer& stored : source.initializers) {
            const Slot own = add(stored.name);
            entries_[own].initializer = &stored;
        }
        nodes_.reserve(source.nodes.size());
        for (const SourceNode& node : source.nodes) {
            NodeState state{std::ssize(links_), std::ssize(node.inputs), std::ssize(node.outputs)};
            state.reads_only_shape = node.domain.empty() && is_one_of(node.op_type, {"Shape", "Size"});
            for (const std::string& name : node.outputs) links_.push_back(name.empty() ? -1 : add(name));
            for (const std::string& name : node.inputs) add_read(name);
            for (const SourceAttribute& attribute : node.attributes) {
                if (!attribute.graph) continue;
                state.has_subgraph = true;
                for (const std::string& name : attribute.graph->captures) add_read(name);
            }
            state.end_link = std::ssize(links_);
            nodes_.push_back(state);
        }
        for (const Port& port : source.outputs) add_read(port.name);
    }

    /// Begins a translation, in which only the initializers are defined yet.
    ZANT_NOINLINE void begin(Builder& builder) {
        builder_ = &builder;
        for (const Slot own : defined_) {
            entries_[own].id = undefined;
            entries_[own].is_awaited = false;
        }
        defined_.clear();
    }

    [[nodiscard]] ZANT_NOINLINE Slot slot(std::string_view name) const {
        const auto found = slots_.find(name);
        return found != slots_.end() ? found->second : -1;
    }

    /// A name for what the node has one plan count for the next.
    ZANT_NOINLINE Slot count_slot(Index node) {
        if (nodes_[node].count < 0) nodes_[node].count = add_slot();
        return nodes_[node].count;
    }

    [[nodiscard]] std::span<const Slot> outputs(Index node) const {
        return std::span{links_}.subspan(nodes_[node].first_link, nodes_[node].outputs);
    }

    [[nodiscard]] std::span<const Slot> inputs(Index node) const { return reads(node).first(nodes_[node].inputs); }

    [[nodiscard]] bool is_defined(Slot slot) const {
        return slot >= 0 && (entries_[slot].id != undefined || entries_[slot].initializer != nullptr);
    }

    /// Whether all that the node reads is defined.
    [[nodiscard]] ZANT_NOINLINE bool is_ready(Index node) const {
        for (const Slot own : reads(node)) {
            if (own >= 0 && !is_defined(own)) return false;
        }
        return true;
    }

    /// The defined names that the `deferred` nodes, those from `next` on, or the outputs read, and that a later
    /// translation would not find among the initializers.
    ZANT_NOINLINE std::vector<Slot> still_needed(const Indices& deferred, Index next) {
        const auto await = [&](Slot own) {
            if (own >= 0 && entries_[own].id != undefined) entries_[own].is_awaited = true;
        };
        for (const Index node : deferred) {
            for (const Slot own : reads(node)) await(own);
            await(nodes_[node].count);
        }
        std::vector<Slot> needed;
        for (const Slot own : defined_) {
            const Entry& entry = entries_[own];
            if ((entry.is_awaited || entry.last_reader >= next) && (entry.initializer == nullptr || own < input_count_))
                needed.push_back(own);
        }
        return needed;
    }

    /// `no_value` for a name that is not defined.
    ZANT_NOINLINE ValueId value(Slot slot) {
        if (!is_defined(slot)) return no_value;
        Entry& entry = entries_[slot];
        if (entry.id == undefined)
            define(slot, builder_->constant(entry.initializer->tensor, entry.initializer->precision));
        if (entry.id == remembered) {
            entry.id = std::ssize(builder_->graph().values);
            builder_->graph().values.push_back(last_[slot]);
        }
        return entry.id;
    }

    ZANT_NOINLINE void define(Slot slot, ValueId id) {
        Entry& entry = entries_[slot];
        const Value& now = builder_->graph()[id];
        Value& last = last_[slot];
        set(slot, id);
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
    ZANT_NOINLINE bool recall(Index node) {
        const NodeState& state = nodes_[node];
        if (state.folded_at < 0) return false;
        for (const Slot slot : inputs(node)) {
            if (slot >= 0 && (!is_defined(slot) || entries_[slot].changed_at > state.folded_at)) return false;
        }
        // A plan that begins after the node defines its results too, and may have been handed other values.
        for (const Slot slot : outputs(node)) {
            if (slot >= 0 && entries_[slot].changed_at > state.folded_at) return false;
        }
        for (const Slot slot : outputs(node)) {
            if (slot >= 0) set(slot, remembered);
        }
        return true;
    }

    /// Notes that the node is about to be translated, which may fail.
    void forget(Index node) { nodes_[node].folded_at = -1; }

    /// Notes that its results are defined.
    ZANT_NOINLINE void remember(Index node) {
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
        /// Whether a deferred node reads it.
        bool is_awaited = false;
        /// The outputs count as one more node.
        Index last_reader = -1;
        /// It enters the graph when it is first read.
        const SourceInitializer* initializer = nullptr;
    };

    struct NodeState {
        Index first_link;
        Index inputs;
        Index outputs;
        Index end_link = 0;
        Slot count = -1;
        /// The `clock_` at which it last gave constants that follow from its inputs, or -1.
        std::int64_t folded_at = -1;
        bool reads_only_shape = false;
        bool has_subgraph = false;
    };

    /// Its inputs, and then the captures of its subgraphs.
    [[nodiscard]] std::span<const Slot> reads(Index node) const {
        const NodeState& state = nodes_[node];
        return {links_.data() + state.first_link + state.outputs, links_.data() + state.end_link};
    }

    void set(Slot own, ValueId id) {
        if (entries_[own].id == undefined) defined_.push_back(own);
        entries_[own].id = id;
    }

    ZANT_NOINLINE Slot add_slot() {
        entries_.emplace_back();
        last_.emplace_back();
        return std::ssize(entries_) - 1;
    }

    ZANT_NOINLINE Slot add(std::string_view name) {
        const auto [found, is_new] = slots_.try_emplace(name, std::ssize(entries_));
        return is_new ? add_slot() : found->second;
    }

    /// By the node that is added next.
    ZANT_NOINLINE void add_read(std::string_view name) {
        links_.push_back(slot(name));
        if (links_.back() >= 0) entries_[links_.back()].last_reader = std::ssize(nodes_);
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
    /// The slots of each node's outputs, inputs and captures.
    std::vector<Slot> links_;
    Index input_count_;
    /// In the translation under way.
    std::vector<Slot> defined_;
    Builder* builder_ = nullptr;
    std::int64_t clock_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
