// Gives each stage of a stream its kernel, and each value, weight and state its place.
#pragma once

#include "../../memory/arena.hpp"
#include "../constant_steps.hpp"
#include "along_channels.hpp"
#include "describe_stream.hpp"
#include "frame_step.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

using stream::Ring;
using stream::row_floats;

/// A stage's first and last node, the floats that its kernel needs, and how many earlier frames it reads.
struct StageNeeds {
    Index first = 0;
    Index last = 0;
    Index weights = 0;
    Index state = 0;
    Index scratch = 0;
    Index history = 0;
};

/// Packs ONNX's W, R and B. Not inlined, so that it is compiled once for all layers.
ZANT_NOINLINE constexpr void pack_recurrence(const stream::RecurFrames& kernel, const float* const* arrays, float* to) {
    const Index rows = kernel.gates() * kernel.hidden;
    const float* const bias = arrays[2];
    const Index summed = kernel.cell == Cell::gru ? 2 * kernel.hidden : rows;
    kernel.pack(
        to, arrays[0], arrays[1], [&](Index row) { return bias[row] + (row < summed ? bias[rows + row] : 0); },
        [&](Index unit) { return bias[rows + summed + unit]; }, [](Index /*part*/, Index /*unit*/) { return 0.0F; });
}

/// The stage that opens at node `First`. The rules see its elementwise part, which the kernel runs in registers.
template <class Vocabulary, class Described, Index First>
struct StreamStage {
    static constexpr const Node* nodes = Described::network.nodes.items;
    static constexpr const Node& head = nodes[First];
    static constexpr bool anchored = head.kind == Node::Kind::anchor;
    static constexpr Index last = First + stage_length(nodes, First) - 1;
    static constexpr Index tail_begin = First + Index{anchored};
    static constexpr Index tail_length = last + 1 - tail_begin;
    static constexpr DetachedLinks<tail_length> wiring{NodeLinks{nodes}, tail_begin, anchored};
    static constexpr std::array<Link, tail_length> links = wiring.links;

    template <Index Id>
    using EntryOf = typename Described::template EntryAt<nodes[Id].entry>;

    static constexpr auto operators = Rewriter<typename Vocabulary::type>::rewrite(with_indices<tail_length>(
        []<std::size_t... I> { return chain_of<links>(object_of<EntryOf<tail_begin + I>>()...); }));
    using Operators = std::remove_const_t<decltype(operators)>;

    using Op = OperatorOf<EntryOf<First>>;
    static constexpr Op op = object_of<EntryOf<First>>();
    static constexpr Index depth = anchored ? nodes[head.source()].shape[1] : 0;
    static constexpr Index columns = head.shape[1];

    static constexpr auto kernel = [] {
        if constexpr (!anchored) {
            return stream::MapFrames{columns};
        } else if constexpr (Recurs<Op>) {
            return stream::RecurFrames{cell_of(Op::gates, op.attributes), depth, columns, op.attributes.clip};
        } else if constexpr (AlongAxes<Op>) {
            return AlongChannels<op, depth, columns>{};
        } else if constexpr (Multiplies<Op>) {
            return stream::ConvolveFrames{{1, depth}, columns};
        } else if constexpr (op.group == 1) {
            return stream::ConvolveFrames{{op.kernel_size, depth}, columns};
        } else {
            return stream::DepthwiseFrames{{op.kernel_size, columns}};
        }
    }();

    static constexpr Index dilation = [] {
        if constexpr (std::is_same_v<Op, CausalConv1D>) return op.dilation;
        return Index{1};
    }();

    static constexpr StageNeeds needs = [] {
        StageNeeds found{First, last};
        if constexpr (requires { kernel.weight_floats(); }) found.weights = kernel.weight_floats();
        if constexpr (requires { kernel.state_floats(); }) found.state = kernel.state_floats();
        if constexpr (requires { kernel.scratch_floats(); }) found.scratch = kernel.scratch_floats();
        if constexpr (requires { kernel.window; }) found.history = (kernel.window.taps - 1) * dilation;
        return found;
    }();

    /// Packs the layer's parameters, which come in order and in ONNX's layout.
    static constexpr void pack([[maybe_unused]] const float* const* arrays, [[maybe_unused]] float* to) {
        if constexpr (Recurs<Op>) {
            pack_recurrence(kernel, arrays, to);
        } else if constexpr (Multiplies<Op>) {
            constexpr bool has_bias = head.link.arity == 2 || head.bias.is(Operand::Kind::argument);
            stream::pack_product(kernel, gemm_attributes(op).alpha, gemm_attributes(op).beta,
                                 gemm_attributes(op).transB, arrays[0], has_bias ? arrays[1] : nullptr, to);
        } else if constexpr (std::is_same_v<Op, CausalConv1D>) {
            stream::pack_filters(kernel, depth / op.group, arrays[0], op.bias ? arrays[1] : nullptr, to);
        }
    }

    static constexpr Fault name = [] {
        Fault text;
        text.report(anchored ? label_of<OperatorOf<EntryOf<First>>>() : "", anchored && tail_length > 0 ? ", " : "",
                    chain_name<Operators>.text);
        return text;
    }();
};

/// Where a node's memory lies, in floats. The scratch, weights and state of a stage belong to its first node.
struct NodeOffsets {
    /// These two are in the arena.
    Index value = 0;
    Index scratch = 0;
    Index weights = 0;
    Index state = 0;
    /// For a value whose earlier frames are read: where its ring lies in the state, its rows, and which of the rings it
    /// is.
    Index ring = 0;
    Index ring_length = 0;
    Index ring_number = 0;
    /// The stage that appends each block to the ring, which is the first one that reads it.
    Index ring_writer = -1;
    bool opens_stage = false;
};

template <Index Nodes, Index Parameters>
struct StreamPlan {
    NodeOffsets offsets[Nodes]{};
    /// Where each parameter of an elementwise operator lies, or -1.
    Index operands[Parameters + 1]{};
    Index weight_floats = 0;
    Index state_floats = 0;
    Index arena_bytes = 0;
    Index rings = 0;

    constexpr StreamPlan(const Node* nodes, const Learned* parameters, std::span<const StageNeeds> stages) {
        for (const StageNeeds& stage : stages) {
            offsets[stage.first].opens_stage = true;
            offsets[stage.first].weights = std::exchange(weight_floats, weight_floats + stage.weights);
            offsets[stage.first].state = std::exchange(state_floats, state_floats + stage.state);
            if (stage.history == 0) continue;
            NodeOffsets& source = offsets[nodes[stage.first].source()];
            source.ring_length = greater(source.ring_length, stage.history + nodes[0].shape[0]);
            if (source.ring_writer < 0) source.ring_writer = stage.first;
        }
        for (Index& offset : operands) offset = -1;
        for (Index id = 0; id < Nodes; ++id) {
            if (offsets[id].ring_length > 0) place_ring(offsets[id], nodes[id]);
            for (const Operand& operand : nodes[id].link.operands) {
                if (nodes[id].kind != Node::Kind::elementwise || !operand.is(Operand::Kind::argument)) continue;
                operands[operand.index] = weight_floats;
                weight_floats += row_floats(parameters[operand.index].shape.product());
            }
        }
        place_values(nodes, stages);
    }

private:
    constexpr void place_ring(NodeOffsets& value, const Node& node) {
        value.ring_number = rings++;
        value.ring = state_floats;
        state_floats += row_floats((value.ring_length + Ring::repeated(1)) * Ring::width(node.shape[1]));
    }

    /// Plans the arena. A value's lifetime is counted in nodes.
    constexpr void place_values(const Node* nodes, std::span<const StageNeeds> stages) {
        Lifetime lifetimes[2 * Nodes];
        Index* results[2 * Nodes]{};
        std::size_t count = 0;
        const auto add = [&](Index& offset, Index floats, Index first, Index last) {
            results[count] = &offset;
            lifetimes[count++] = {floats * float_bytes, first, last};
        };
        const auto add_value = [&](Index id, Index first) {
            add(offsets[id].value, nodes[id].shape[0] * row_floats(nodes[id].shape[1]), first, nodes[id].last_reader);
        };
        for (Index id = 0; id < Nodes; ++id) {
            if (nodes[id].kind == Node::Kind::input) add_value(id, id);
            if (nodes[id].kind == Node::Kind::concat_input && nodes[id].position == 0) add_value(nodes[id].concat, id);
        }
        for (const StageNeeds& stage : stages) {
            add_value(stage.last, stage.first);
            if (stage.scratch > 0) add(offsets[stage.first].scratch, stage.scratch, stage.first, stage.first);
        }
        arena_bytes = plan_arena({lifetimes, count}, Nodes);
        for (std::size_t i = 0; i < count; ++i) *results[i] = lifetimes[i].offset / float_bytes;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
