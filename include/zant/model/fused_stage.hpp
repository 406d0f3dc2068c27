// Groups a network's operators into stages, and applies the vocabulary's rules to each.
#pragma once

#include <array>

#include "../fusion/byte_stages.hpp"
#include "../fusion/rewrite.hpp"
#include "describe.hpp"
#include "schedule.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// How many nodes from `first` on can run as one step: all of one shape, and only the last is read from outside.
constexpr Index stage_length(const Node* nodes, Index first) {
    Index length = 1;
    Index last_reader = first;
    Index tensors = 0;
    for (Index id = first; id == first || nodes[id].kind == Node::Kind::elementwise; ++id) {
        const Node& node = nodes[id];
        for (const Operand& operand : node.link.operands) {
            const bool is_outside =
                operand.is(Operand::Kind::argument) || (operand.is(Operand::Kind::result) && operand.index < first);
            bool is_new = is_outside;
            for (const Node* before = nodes + first; before != &node && is_new; ++before) {
                for (const Operand& read : before->link.operands) is_new = is_new && read != operand;
            }
            tensors += is_new ? 1 : 0;
        }
        if (tensors > max_operands || node.shape != nodes[first].shape) break;
        const bool can_store = node.type == ElementType::float32 || !nodes[first].leaves_floats;
        if (last_reader <= id && can_store) length = id - first + 1;
        last_reader = greater(last_reader, node.last_reader);
    }
    return length;
}

/// The first node of each stage.
template <Index Entries>
constexpr Bounded<Index, Entries> find_stages(const Network<Entries>& network) {
    Bounded<Index, Entries> heads;
    for (Index id = 0; id < network.nodes.size;) {
        if (network.nodes[id].computes()) heads.appender().push(id);
        id += network.nodes[id].computes() ? stage_length(network.nodes.items, id) : 1;
    }
    return heads;
}

template <Index Length>
struct StageWiring {
    std::array<Link, Length> links{};
    /// What the links' arguments are in the network.
    Bindings arguments;

    /// After an anchor that is left out, argument 0 is its result.
    constexpr StageWiring(const Node* nodes, Index first, bool after_anchor = false) {
        if (after_anchor) arguments.intern(Operand::result(first - 1));
        for (Index i = 0; i < Length; ++i) links[i] = detached(nodes[first + i].link, first, arguments);
    }
};

/// The facts of a stage whose chain, after the rules, opens with `head` and has a tail that reads `tail_inputs`.
/// `arguments` says what the chain's arguments are in the network.
constexpr StageFacts stage_facts(const Node* nodes, Range ids, const Bindings& arguments, const Link& head,
                                 const Bindings& tail_inputs) {
    const auto in_network = [&](const Operand& operand) {
        return operand.is(Operand::Kind::argument) ? arguments.operands[operand.index] : operand;
    };
    StageFacts facts{ids.begin, ids.end - 1};
    for (Index i = head.is_anchor ? 1 : 0; i < tail_inputs.count; ++i)
        facts.tail_operands.operands[facts.tail_operands.count++] = in_network(tail_inputs.operands[i]);
    const Node& node = nodes[ids.begin];
    facts.anchor_operands[0] = in_network(head.operands[0]);
    facts.anchor_operands[1] = node.weights;
    facts.anchor_operands[2] = head.arity == 2 ? in_network(head.operands[1]) : node.bias;
    facts.anchor_operands[3] = node.attention.values;
    return facts;
}

/// A table is filled when the weights are packed, which no compiler can do. So only a network that has to be packed at
/// run time anyway gets tables.
template <Index Entries>
constexpr bool has_integer_layer(const Network<Entries>& network) {
    bool found = false;
    for (Index id = 0; id < network.nodes.size; ++id) found = found || network.nodes[id].reads_integers;
    return found;
}

/// The stage that opens at node `First` of `Described::network`.
template <class Vocabulary, class Described, Index First>
struct StageAt {
    static constexpr const Node* nodes = Described::network.nodes.items;
    static constexpr Index length = stage_length(nodes, First);
    static constexpr StageWiring<length> wiring{nodes, First};
    static constexpr std::array<Link, length> links = wiring.links;

    template <Index Id>
    static constexpr auto object_at() {
        using Listed = typename Described::template EntryAt<nodes[Id].entry>;
        if constexpr (nodes[Id].attention.values.is(Operand::Kind::result)) {
            return Attention{.scale = nodes[Id].attention.scale};
        } else if constexpr (nodes[Id].reads_integers) {
            return OnIntegers<OperatorOf<Listed>>{nodes[Id].dequantize, object_of<Listed>()};
        } else {
            return object_of<Listed>();
        }
    }

    template <std::size_t... I>
    static constexpr auto written(std::index_sequence<I...> /*positions*/) {
        return chain_of<links>(object_at<First + I>()...);
    }

    static constexpr auto whole =
        Rewriter<typename Vocabulary::type>::rewrite(written(std::make_index_sequence<length>{}));
    using Whole = std::remove_const_t<decltype(whole)>;

    using Head = OpAt<Whole, 0>;
    static constexpr ElementType result_type = nodes[First + length - 1].type;

    /// Of an integer anchor whose kernel does the whole tail.
    static constexpr std::optional<Requantization> rounding = [] {
        if constexpr (ReadsIntegers<Head>) return RoundingTail<Whole>::requantization(whole, result_type);
        return std::optional<Requantization>{};
    }();

    static constexpr StageFacts facts = [] {
        StageFacts found =
            stage_facts(nodes, {First, First + length}, wiring.arguments, Whole::links[0], Stage<Whole>::Tail::inputs);
        if constexpr (ReadsIntegers<Head>) {
            found.has_table = rounding && RoundingTail<Whole>::has_table;
        } else if constexpr (MapsIntegers<Whole>) {
            found.has_table = is_byte(result_type) && is_byte(nodes[nodes[First].source()].type) &&
                              has_integer_layer(Described::network);
        }
        // The factor beta = 0 cancels the bias.
        if constexpr (std::is_same_v<Head, Gemm>) {
            if (member<0>(whole.ops).attributes.beta == 0) found.anchor_operands[2] = {};
        }
        return found;
    }();

    /// The layers have been checked already, and an anchor depends only on their shapes.
    static constexpr auto anchor = [] {
        if constexpr (Anchor<Head>) {
            const auto& [x, weights, addend, values] = facts.anchor_operands;
            OperandLayouts operands{.x = dense(Described::network.shape(x)),
                                    .weights = dense(Described::network.shape(weights))};
            if constexpr (ReadsIntegers<Head>) operands.x_type = nodes[x.index].type;
            Fault checked_before;
            auto found = anchor_of(member<0>(whole.ops), operands, checked_before);
            if constexpr (rounding.has_value()) rounding->apply_to(found.form, result_type);
            return found;
        } else {
            return nullptr;
        }
    }();

    /// Returns the node after the stage.
    static constexpr Index schedule(Scheduler& scheduler) {
        if constexpr (Anchor<Head>) {
            scheduler.add_anchor(facts, anchor);
        } else {
            scheduler.add_map(facts);
        }
        return First + length;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
