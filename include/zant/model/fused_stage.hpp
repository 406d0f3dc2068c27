// Groups a network's operators into stages, and applies the vocabulary's rules to each. A stage is an optional anchor
// and the elementwise operators after it, and runs as one step.
#pragma once

#include <array>

#include "../fusion/byte_stages.hpp"
#include "../fusion/rewrite.hpp"
#include "describe.hpp"
#include "schedule.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// How many nodes the stage at `first` has. It is the longest run of nodes that have one shape, read no more tensors
/// than a step can, and have no reader outside the run, except the last of them.
constexpr Index stage_length(const Node* nodes, Index first) {
    Index length = 1;
    Index last_reader = first;
    Bindings inputs;
    for (Index id = first; id == first || nodes[id].kind == Node::Kind::elementwise; ++id) {
        const Node& node = nodes[id];
        collect_inputs(node.link, first, inputs);
        if (inputs.count > max_operands || node.shape != nodes[first].shape) break;
        const bool can_store = node.type == ElementType::float32 || !nodes[first].tail_runs_in_place;
        if (last_reader <= id && can_store) length = id - first + 1;
        last_reader = greater(last_reader, node.last_reader);
    }
    return length;
}

/// The first node of each stage.
template <Index Entries>
constexpr FixedVector<Index, Entries> find_stages(const Network<Entries>& network) {
    FixedVector<Index, Entries> heads;
    for (Index id = 0; id < network.nodes.size;) {
        if (network.nodes[id].computes()) heads.appender().push(id);
        id += network.nodes[id].computes() ? stage_length(network.nodes.items, id) : 1;
    }
    return heads;
}

/// The nodes as `DetachedLinks` reads them.
struct NodeLinks {
    const Node* nodes;

    constexpr const Link& operator()(Index id) const { return nodes[id].link; }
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

/// Whether the network may use lookup tables. A table is filled by SIMD code when the weights are packed, which rules
/// out packing at compile time. An integer layer rules that out anyway.
template <Index Entries>
constexpr bool has_integer_layer(const Network<Entries>& network) {
    bool found = false;
    for (Index id = 0; id < network.nodes.size; ++id) found = found || network.nodes[id].reads_integers;
    return found;
}

/// The stage that opens at node `First` of `Described::network`, as a chain: its links are turned back into types, so
/// that the rules of `Fuse` apply to it.
template <class Vocabulary, class Described, Index First>
struct StageAt {
    static constexpr const Node* nodes = Described::network.nodes.items;
    static constexpr Index length = stage_length(nodes, First);
    static constexpr DetachedLinks<length> wiring{NodeLinks{nodes}, First, false};
    static constexpr std::array<Link, length> links = wiring.links;

    /// The operator of node `Id`, with its attributes.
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

    /// The whole chain, after the rules.
    static constexpr auto whole =
        Rewriter<typename Vocabulary::type>::rewrite(written(std::make_index_sequence<length>{}));
    using Whole = std::remove_const_t<decltype(whole)>;

    using Head = OpAt<Whole, 0>;
    static constexpr ElementType result_type = nodes[First + length - 1].type;

    /// Set if the anchor reads integers, and its kernel can do the whole tail while it rounds its sums to bytes.
    static constexpr std::optional<Requantization> rounding = [] {
        if constexpr (ReadsIntegers<Head>) return RoundingTail<Whole>::requantization(whole, result_type);
        return std::optional<Requantization>{};
    }();

    static constexpr StageFacts facts = [] {
        StageFacts found =
            stage_facts(nodes, {First, First + length}, wiring.inputs, Whole::links[0], Stage<Whole>::Tail::inputs);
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

    /// The anchor as the lowering takes it. It depends only on shapes, which were checked when the network was built.
    static constexpr auto anchor = [] {
        if constexpr (Anchor<Head>) {
            const auto& [x, weights, addend, values] = facts.anchor_operands;
            const Learned* const parameters = Described::network.parameters.items;
            OperandLayouts operands{.x = dense(operand_shape(x, nodes, parameters)),
                                    .weights = dense(operand_shape(weights, nodes, parameters))};
            if constexpr (ReadsIntegers<Head>) operands.x_type = nodes[x.index].type;
            Fault checked_before;
            auto found = anchor_of(member<0>(whole.ops), operands, checked_before);
            if constexpr (rounding.has_value()) rounding->apply_to(found.form, result_type);
            return found;
        } else {
            return nullptr;
        }
    }();

    static constexpr LoweringOptions<largest_set({KernelSet::all, kernel_set_of<typename Vocabulary::type>})> options{
        nodes[First].winograd};

    /// Adds the stage to the schedule, and returns the node after it.
    static constexpr Index schedule(Scheduler& scheduler) {
        if constexpr (Anchor<Head>) {
            scheduler.add_anchor(facts, anchor, options);
        } else {
            scheduler.add_map(facts);
        }
        return First + length;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
