// Finds the stages of a `Model` that a microcontroller's kernels take: an operator on dequantized bytes, perhaps a
// clamp, and a QuantizeLinear to bytes. Such a stage reads the bytes themselves, as in graph/micro/layers.hpp.
#pragma once

#include <optional>

#include "../../fusion/byte_stages.hpp"
#include "../../lowering/pack_micro.hpp"
#include "micro_layers.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// What the search needs of a node's operator, which is a type.
struct NodeAttributes {
    std::optional<MicroAnchor> anchor{};
    /// Of a convolution or a product.
    IntegerAnchor weighted{};
    GemmAttributes factors{};
    std::optional<Clip> clamp{};
    std::optional<QuantizeLinear> quantize{};
};

template <class Described, Index Id>
constexpr NodeAttributes attributes_at() {
    constexpr const Node* nodes = Described::network.nodes.items;
    constexpr const Node& node = nodes[Id];
    NodeAttributes found;
    if constexpr (node.computes()) {
        constexpr auto op = object_of<typename Described::template EntryAt<node.entry>>();
        using Op = std::remove_const_t<decltype(op)>;
        const Learned* const parameters = Described::network.parameters.items;
        OperandLayouts operands{.x = dense(operand_shape(node.link.operands[0], nodes, parameters)),
                                .weights = dense(operand_shape(node.weights, nodes, parameters))};
        [[maybe_unused]] const Shape& x = operands.x.shape;
        [[maybe_unused]] Fault checked_before;
        if constexpr (node.reads_integers) {
            operands.x_type = nodes[node.source()].type;
            found.weighted = anchor_of(OnIntegers<Op>{node.dequantize, op}, operands, checked_before);
            found.weighted.form.rounds = true;
            found.factors = gemm_attributes(op);
            found.anchor = micro_anchor(found.weighted, x, node.shape);
        } else if constexpr (Pools<Op>) {
            found.anchor =
                micro_pool(std::is_same_v<Op, MaxPool> ? MicroOp::max_pool : MicroOp::average_pool,
                           anchor_of(op, operands, checked_before).spatial, x, op.attributes.count_include_pad);
        } else if constexpr (AlongAxes<Op>) {
            found.anchor = micro_anchor(anchor_of(op, operands, checked_before), x, node.shape);
        } else if constexpr (IsClamp<Op>) {
            found.clamp = op.in_registers();
        } else if constexpr (std::is_same_v<Op, QuantizeLinear>) {
            found.quantize = op;
        }
    }
    return found;
}

/// The stage that opens at a node, if `last` is not -1.
struct MicroStage {
    Index last = -1;
    MicroAnchor anchor{};
    /// The nodes of the bytes that it reads, or -1, and what they stand for.
    Index inputs[2]{-1, -1};
    DequantizeLinear real[2]{};
    Requantization rounding{};
    MicroEnding ending{};
};

class StageSearch {
public:
    constexpr StageSearch(Node* nodes, const NodeAttributes* attributes, MicroStage* stages)
        : nodes_{nodes}, attributes_{attributes}, stages_{stages} {}

    /// If a stage opens at `id`, notes it, and makes that node an anchor that reads the bytes.
    constexpr void visit(Index id) {
        Node& node = nodes_[id];
        MicroStage stage;
        if (!node.computes() || !find_rounding(id, stage) || !find_anchor(id, stage)) return;
        MicroLayer& layer = stage.anchor.layer;
        layer.unsigned_input = nodes_[stage.inputs[0]].type == ElementType::uint8;
        layer.unsigned_second = stage.inputs[1] >= 0 && nodes_[stage.inputs[1]].type == ElementType::uint8;
        stage.ending.complete(layer);
        for (const Operand& operand : node.link.operands) {
            if (!operand.is(Operand::Kind::result) || node.reads_integers) continue;
            Node& conversion = nodes_[operand.index];
            Node& bytes = nodes_[conversion.source()];
            bytes.last_reader = greater(bytes.last_reader, id);
            if (--conversion.readers == 0) conversion.kind = Node::Kind::absorbed;
            if (conversion.readers > 0) ++bytes.readers;
        }
        node.kind = Node::Kind::anchor;
        stages_[id] = stage;
    }

private:
    constexpr bool find_rounding(Index id, MicroStage& stage) const {
        const auto feeds_next = [&](Index from) {
            return nodes_[from].readers == 1 && nodes_[from].last_reader == from + 1;
        };
        if (!feeds_next(id)) return false;
        const std::optional<Clip> clamp = attributes_[id + 1].clamp;
        stage.last = clamp ? id + 2 : id + 1;
        if (!feeds_next(stage.last - 1) || !attributes_[stage.last].quantize) return false;
        stage.rounding = {*attributes_[stage.last].quantize, clamp.value_or(Clip{})};
        if (!stage.rounding.is_possible(nodes_[stage.last].type)) return false;
        stage.rounding.apply_to(stage.ending.form, nodes_[stage.last].type);
        return true;
    }

    constexpr bool find_bytes(const Operand& operand, MicroStage& stage, Index position) const {
        if (!operand.is(Operand::Kind::result) || !is<DequantizeLinear>(nodes_[operand.index].link)) return false;
        stage.inputs[position] = nodes_[operand.index].source();
        stage.real[position] = nodes_[operand.index].dequantize;
        Fault fault;
        check_integer_input(stage.real[position], nodes_[stage.inputs[position]].type, fault);
        return !fault;
    }

    constexpr bool find_anchor(Index id, MicroStage& stage) const {
        const Node& node = nodes_[id];
        std::optional<MicroAnchor> anchor = attributes_[id].anchor;
        if (node.reads_integers) {
            stage.inputs[0] = node.source();
            stage.real[0] = node.dequantize;
            // A product may add a computed tensor in the place of a bias.
            if (node.link.arity == 2 && !node.link.operands[1].is(Operand::Kind::argument)) return false;
        } else if (!find_bytes(node.link.operands[0], stage, 0)) {
            return false;
        } else if (is<Add>(node.link) || is<Sub>(node.link) || is<Mul>(node.link)) {
            if (!find_bytes(node.link.operands[1], stage, 1)) return false;
            if (is<Sub>(node.link)) stage.real[1].scale = -stage.real[1].scale;
            if (swaps_operands(node.shape, nodes_[stage.inputs[0]].shape, nodes_[stage.inputs[1]].shape,
                               stage.inputs[1] > stage.inputs[0])) {
                std::swap(stage.inputs[0], stage.inputs[1]);
                std::swap(stage.real[0], stage.real[1]);
            }
            anchor = micro_pair(is<Mul>(node.link) ? MicroOp::multiply : MicroOp::add, node.shape,
                                order_in_memory(stage.inputs[0]), nodes_[stage.inputs[0]].shape,
                                nodes_[stage.inputs[1]].shape);
        }
        if (!anchor || (anchor->layer.op == MicroOp::softmax && stage.real[0].scale < 0)) return false;
        stage.anchor = *anchor;
        if (anchor->layer.op != MicroOp::max_pool) return true;
        // A max pool only selects bytes.
        const QuantizeLinear& quantize = stage.rounding.quantize;
        return stage.last == id + 1 && quantize.scale == stage.real[0].scale &&
               quantize.zero_point == stage.real[0].zero_point && quantize.max - quantize.min == 255 &&
               nodes_[stage.last].type == nodes_[stage.inputs[0]].type;
    }

    [[nodiscard]] constexpr Dims order_in_memory(Index value) const {
        for (Index head = greater(value - 2, 0); head < value; ++head) {
            if (stages_[head].last == value) return stages_[head].anchor.result_order;
        }
        const Node& node = nodes_[value];
        return node.kind == Node::Kind::transpose ? inverse(node.permutation) : row_major_order(node.shape.size());
    }

    Node* nodes_;
    const NodeAttributes* attributes_;
    MicroStage* stages_;
};

/// A `Description` in which such stages are found.
template <class Described>
struct MicroDescription {
    using First = typename Described::First;
    template <Index Position>
    using EntryAt = typename Described::template EntryAt<Position>;
    static constexpr Index size = Described::network.nodes.size;

    static constexpr auto attributes = with_indices<size>(
        []<std::size_t... I> { return std::array<NodeAttributes, size>{attributes_at<Described, I>()...}; });

    struct Found {
        std::remove_const_t<decltype(Described::network)> network = Described::network;
        MicroStage stages[size]{};
    };
    static constexpr Found found = [] {
        Found result;
        StageSearch search{result.network.nodes.items, attributes.data(), result.stages};
        for (Index id = 0; id < size; ++id) search.visit(id);
        return result;
    }();
    static constexpr auto network = found.network;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
