// Packs and runs a planned stream. A block runs the nodes in order, each inlined with its sizes and offsets:
//
//     an input            is copied into padded rows in the arena
//     a stage             appends its input to the ring if it reads earlier frames, and runs its kernel
//     a Concat's branch   is copied into its columns of the joined rows
//     an output           is copied out of its padded rows
#pragma once

#include "stream_plan.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The memory of one block.
struct StreamCall {
    Index frames;
    const float* weights;
    float* arena;
    float* state;
    Index* ring_ends;
    /// The inputs and then the outputs, at the block's first frame.
    float* const* tensors;
};

template <class Vocabulary, class Described>
class StreamSteps {
    static constexpr const auto& network = Described::network;
    static constexpr auto heads = find_stages(network);

    template <Index First>
    using StageOf = StreamStage<Vocabulary, Described, First>;

public:
    static constexpr auto names = with_indices<heads.size>(
        []<std::size_t... I> { return std::array<std::string_view, sizeof...(I)>{StageOf<heads[I]>::name.text...}; });

    static constexpr auto plan = with_indices<heads.size>([]<std::size_t... I> {
        const std::array<StageNeeds, sizeof...(I)> needs{StageOf<heads[I]>::needs...};
        return StreamPlan<network.nodes.size, network.parameters.size>{network.nodes.items, network.parameters.items,
                                                                       needs};
    });

    static constexpr Index weight_floats = plan.weight_floats;
    static constexpr Index arena_bytes = plan.arena_bytes;

    static constexpr void pack(const float* const* arrays, float* weights) {
        with_indices<heads.size>([&]<std::size_t... I> {
            [[maybe_unused]] const bool packed[]{true, (pack_stage<heads[I]>(arrays, weights), true)...};
        });
        for (Index i = 0; i < network.parameters.size; ++i) {
            const Index count = plan.operands[i] < 0 ? 0 : network.parameters[i].shape.product();
            for (Index k = 0; k < row_floats(count); ++k) weights[plan.operands[i] + k] = k < count ? arrays[i][k] : 0;
        }
    }

    /// Runs one block, which has from one frame to as many as the streams declare.
    ZANT_INLINE static void run(const StreamCall& call) {
        with_indices<network.nodes.size>([&]<std::size_t... I>() ZANT_LAMBDA_INLINE {
            // A list and not a fold, which Clang limits to 256 terms.
            [[maybe_unused]] const bool done[]{(run_node<I>(call), true)...};
        });
    }

private:
    static constexpr Index channels_of(Index id) { return network.nodes[id].shape[1]; }

    template <Index First>
    static constexpr void pack_stage(const float* const* arrays, float* weights) {
        constexpr Index parameter = network.nodes[First].weights.index;
        constexpr Index offset = plan.offsets[First].weights;
        pack_with(StageOf<First>::kernel, arrays + parameter, weights + offset);
    }

    template <Index Id>
    ZANT_INLINE static float* value(const StreamCall& call) {
        constexpr Index offset = plan.offsets[Id].value;
        return call.arena + offset;
    }

    template <Index Id>
    ZANT_INLINE static void run_node([[maybe_unused]] const StreamCall& call) {
        constexpr Node node = network.nodes[Id];
        constexpr Index channels = channels_of(Id);
        constexpr Index row = row_floats(channels);
        if constexpr (node.kind == Node::Kind::input) {
            copy_frames<channels, channels, row, row>(call.tensors[Id], value<Id>(call), call.frames);
        } else if constexpr (node.kind == Node::Kind::output) {
            constexpr Index port = network.inputs + node.position;
            copy_frames<channels, row, channels, 0>(value<node.source()>(call), call.tensors[port], call.frames);
        } else if constexpr (node.kind == Node::Kind::concat_input) {
            constexpr Index joined_row = row_floats(channels_of(node.concat));
            constexpr Index column = node.position;
            copy_frames<channels, row, joined_row, column == 0 ? joined_row : 0>(
                value<node.source()>(call), value<node.concat>(call) + column, call.frames);
        } else if constexpr (plan.offsets[Id].opens_stage) {
            run_stage<Id>(call);
        }
    }

    static constexpr FrameOperand access_to(const Operand& operand) {
        if (operand.is(Operand::Kind::argument)) return {0, network.parameters[operand.index].shape.product() == 1};
        return {row_floats(channels_of(operand.index)), channels_of(operand.index) == 1};
    }

    template <Operand::Kind Kind, Index Position>
    ZANT_INLINE static const float* rows_of(const StreamCall& call) {
        if constexpr (Kind == Operand::Kind::argument) {
            constexpr Index offset = plan.operands[Position];
            return call.weights + offset;
        } else {
            return value<Position>(call);
        }
    }

    template <class Stage, std::size_t... I>
    ZANT_INLINE static auto tail_of([[maybe_unused]] const StreamCall& call, std::index_sequence<I...> /*operands*/) {
        [[maybe_unused]] constexpr const Operand* operands =
            Stage::wiring.inputs.operands.data() + Index{Stage::anchored};
        return FrameTail<typename Stage::Operators, Stage::anchored, access_to(operands[I])...>{
            Stage::operators, {rows_of<operands[I].kind, operands[I].index>(call)...}};
    }

    template <Index First>
    ZANT_INLINE static void run_stage(const StreamCall& call) {
        using Stage = StageOf<First>;
        constexpr NodeOffsets offsets = plan.offsets[First];
        constexpr Index source = Stage::anchored ? Stage::head.source() : 0;
        Ring past;
        if constexpr (Stage::needs.history > 0) {
            constexpr NodeOffsets input = plan.offsets[source];
            past = {call.state + input.ring, input.ring_length, call.ring_ends[input.ring_number]};
            if constexpr (input.ring_writer == First) {
                append_to_ring<channels_of(source)>(value<source>(call), call.frames, past);
                call.ring_ends[input.ring_number] = past.end;
            }
        }
        constexpr Index operands = Stage::wiring.inputs.count - Index{Stage::anchored};
        Stage::kernel.run({call.frames, value<source>(call), value<Stage::last>(call), call.weights + offsets.weights,
                           call.state + offsets.state, call.arena + offsets.scratch, past},
                          tail_of<Stage>(call, std::make_index_sequence<operands>{}));
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
