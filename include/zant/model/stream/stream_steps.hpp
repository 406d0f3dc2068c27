// Packs and runs a planned stream. A block runs the nodes in order, each inlined with its sizes and offsets:
//
//     an input            is copied into padded rows in the arena
//     a stage             appends its input to the ring if it reads earlier frames, and runs its kernel
//     a Concat's branch   is copied into its columns of the joined rows
//     an output           is copied out of its padded rows
#pragma once

#include "stream_plan.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

using stream::StreamCall;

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
        StageOf<First>::pack(arrays + parameter, weights + offset);
    }

    using Rows = stream::FrameRows;

    static constexpr Rows value(Index id) { return {plan.offsets[id].value, channels_of(id)}; }

    static constexpr stream::RingPlace ring_of(Index id) {
        return {plan.offsets[id].ring, plan.offsets[id].ring_length, plan.offsets[id].ring_number};
    }

    static constexpr Rows rows_of(const Operand& operand) {
        if (operand.is(Operand::Kind::argument))
            return {plan.operands[operand.index], 0, Rows::Space::weights,
                    network.parameters[operand.index].shape.product() == 1};
        return {plan.offsets[operand.index].value, channels_of(operand.index), Rows::Space::arena,
                channels_of(operand.index) == 1};
    }

    /// Of an input, an output, or a branch of a Concat.
    template <Index Id>
    static constexpr stream::FrameStep<stream::CopyFrames> copy_step = [] {
        const Node& node = network.nodes[Id];
        const Index channels = channels_of(Id);
        stream::FrameStep<stream::CopyFrames> step{{channels}};
        if (node.kind == Node::Kind::input) {
            step.kernel.fills = true;
            step.wiring.x = {Id, channels, Rows::Space::port};
            step.wiring.y = value(Id);
        } else if (node.kind == Node::Kind::output) {
            step.wiring.x = value(node.source());
            step.wiring.y = {network.inputs + node.position, channels, Rows::Space::port};
        } else {
            step.kernel.fills = node.position == 0;
            step.wiring.x = value(node.source());
            step.wiring.y = {value(node.concat).offset + node.position, channels_of(node.concat)};
        }
        return step;
    }();

    template <Index Id>
    static constexpr stream::FrameStep<stream::AppendFrames> append_step{
        {channels_of(Id)}, {}, {.x = value(Id), .y = {}, .ring = ring_of(Id)}};

    template <Index First>
    static constexpr auto stage_step = [] {
        using Stage = StageOf<First>;
        const NodeOffsets& offsets = plan.offsets[First];
        const Index source = Stage::anchored ? Stage::head.source() : 0;
        stream::FrameWiring wiring{1,
                                   value(source),
                                   value(Stage::last),
                                   offsets.weights,
                                   offsets.state,
                                   offsets.scratch,
                                   Stage::needs.history > 0 ? ring_of(source) : stream::RingPlace{},
                                   Stage::dilation};
        wiring.is_anchored = Stage::anchored;
        for (Index i = Stage::anchored ? 1 : 0; i < Stage::wiring.inputs.count; ++i)
            wiring.operands[wiring.operand_count++] = rows_of(Stage::wiring.inputs.operands[i]);
        return stream::FrameStep<std::remove_const_t<decltype(Stage::kernel)>, typename Stage::Operators>{
            Stage::kernel, Stage::operators, wiring};
    }();

    template <Index Id>
    ZANT_INLINE static void run_node([[maybe_unused]] const StreamCall& call) {
        using enum Node::Kind;
        constexpr const Node& node = network.nodes[Id];
        if constexpr (node.kind == input || node.kind == output || node.kind == concat_input) {
            stream::run_frame_step<copy_step<Id>>(call);
        } else if constexpr (plan.offsets[Id].opens_stage) {
            if constexpr (StageOf<Id>::needs.history > 0) {
                if constexpr (plan.offsets[node.source()].ring_writer == Id)
                    stream::run_frame_step<append_step<node.source()>>(call);
            }
            stream::run_frame_step<stage_step<Id>>(call);
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
