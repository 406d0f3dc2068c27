// The steps of a `Model` for a microcontroller. The stages that micro_stages.hpp leaves are those of any other model.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "../../memory/overlaps.hpp"
#include "../constant_steps.hpp"
#include "../members.hpp"
#include "micro_stages.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Entry>
inline constexpr Index strip_rows_of = -1;
template <Index Rows>
inline constexpr Index strip_rows_of<StripRows<Rows>> = Rows;

/// The stages that run as one step: one, or those of a `Strips` as far as they can be joined.
struct StageGroup {
    MicroGroup group;
    Index heads[StripKernel::most_layers]{};
    Index last = 0;
    Index x = -1;
    Index second = -1;
};

/// `rows` has, for each entry, the height that a marker there gives the strips, or -1.
constexpr StageGroup group_from(Index first, std::span<const Node> nodes, const MicroStage* stages, const Index* rows,
                                MicroUnit unit) {
    const auto marker_before = [&](Index id) {
        Index entry = nodes[id].entry;
        while (entry > 0 && rows[entry] < 0) --entry;
        return entry;
    };
    const MicroStage& head = stages[first];
    const auto group_of = [&](const MicroStage& stage) {
        return MicroGroup{stage.anchor, unit, stage.inputs[1] >= 0 ? nodes[stage.inputs[1]].shape.size() : 0};
    };
    StageGroup result{group_of(head), {first}, head.last, head.inputs[0], head.inputs[1]};
    const Index marker = marker_before(first);
    for (Index id = head.last + 1; id < std::ssize(nodes) && rows[marker] > 0; ++id) {
        if (nodes[id].kind == Node::Kind::absorbed) continue;
        const MicroStage& next = stages[id];
        if (next.last < 0 || marker_before(id) != marker || next.inputs[0] != result.last ||
            nodes[result.last].last_reader != id || next.inputs[1] == result.last ||
            !result.group.join(group_of(next), rows[marker]))
            break;
        result.heads[result.group.strips.count - 1] = id;
        if (next.inputs[1] >= 0) result.second = next.inputs[1];
        id = result.last = next.last;
    }
    return result;
}

template <class Vocabulary, class Described, Microcontroller Core>
struct MicroStages {
    static constexpr const auto& network = Described::network;
    static constexpr OverlapPlanner overlap = plan_overlaps;
    static constexpr MicroUnit unit = target_of(Core).micro;

    static constexpr auto strip_rows = with_indices<network.entries.size>([]<std::size_t... I> {
        return std::array<Index, sizeof...(I)>{strip_rows_of<typename Described::template EntryAt<I>>...};
    });

    static constexpr bool is_micro(Index first) { return Described::found.stages[first].last >= 0; }
    static constexpr StageGroup group_at(Index first) {
        return group_from(first, {network.nodes.items, network.nodes.items + network.nodes.size},
                          Described::found.stages, strip_rows.data(), unit);
    }

    static constexpr auto heads = [] {
        FixedVector<Index, network.nodes.size> result;
        for (Index id = 0; id < network.nodes.size;) {
            if (!network.nodes[id].computes()) {
                ++id;
                continue;
            }
            result.appender().push(id);
            id = is_micro(id) ? group_at(id).last + 1 : id + stage_length(network.nodes.items, id);
        }
        return result;
    }();

    template <Index First>
    struct Micro {
        using Source = Described;
        static constexpr StageGroup stages = group_at(First);

        static constexpr Index schedule(Scheduler& scheduler) {
            const StripKernel& strips = stages.group.strips;
            Placement<NodeGraph>& placement = scheduler.placement();
            const auto copy = [&](const Placed& from, const Placed& to) { scheduler.copy(from, to); };
            place_micro_step(placement, stages.group, stages.last, placement.of(stages.x),
                             stages.second >= 0 ? placement.of(stages.second) : Placed{}, copy, [&](StepTensors own) {
                                 Placed tensors[micro_tensor::packed + StripKernel::most_layers];
                                 for (Index i = 0; i < micro_tensor::packed; ++i) tensors[i] = own[i];
                                 for (Index i = 0; i < strips.count; ++i)
                                     tensors[micro_tensor::packed + i] =
                                         scheduler.constant(strips.layers[i].packed_words(sizes_of(unit)));
                                 scheduler.add_bare(First, {tensors, tensors + micro_tensor::packed + strips.count});
                             });
            return stages.last + 1;
        }
    };

    template <Index First>
    using At = std::conditional_t<is_micro(First), Micro<First>, StageAt<Vocabulary, Described, First>>;
};

/// Packs one stage from the model's parameters. A parameter is in `arrays` or in `bytes`, according to its type.
constexpr void pack_micro_stage(const MicroStage& stage, MicroUnit unit, const Node& node,
                                const NodeAttributes& attributes, const Shape& weights, const float* const* arrays,
                                const std::int8_t* const* bytes, float* to) {
    const MicroLayer& layer = stage.anchor.layer;
    MicroPacker packer{layer, unit, stage.ending, to};
    if (!layer.has_weights()) {
        packer.pack_weightless(stage.real[0], stage.real[1], stage.rounding.quantize.scale);
        return;
    }
    const Index first = node.weights.index;
    const Operand& bias = node.link.arity == 2 ? node.link.operands[1] : node.bias;
    const auto scaling = [&](Index n) {
        const float term = bias.is(Operand::Kind::argument) ? arrays[bias.index][n] : 0;
        return stage.rounding.in_steps(channel_scaling(stage.real[0], arrays[first + 1][n], term, attributes.factors));
    };
    const FilterOrder order{attributes.weighted, weights};
    packer.pack_weights(stage.real[0].zero_point, scaling, [&](Index n, Index k) { return bytes[first][order(n, k)]; });
}

template <class Planned, Index Position, Index Head>
    requires(Head >= 0) && requires { Planned::template StageOf<Head>::stages; }
struct StepAt<Planned, Position, Head> {
    using Described = typename Planned::template StageOf<Head>::Source;
    static constexpr const StageGroup& stages = Planned::template StageOf<Head>::stages;
    static constexpr const StripKernel& strips = stages.group.strips;
    static constexpr const StepSource& source = step_source<Planned, Position>;

    static constexpr auto step = [] {
        if constexpr (strips.count > 1) {
            return source.step(strips, {stages.group.result_order});
        } else {
            return source.step(MicroKernel{strips.unit, strips.layers[0]}, {stages.group.result_order});
        }
    }();
    static constexpr std::string_view name = stages.group.label();

    static constexpr void pack(const float* const* /*arrays*/, float* /*weights*/) {}

    static constexpr void pack_bytes(const float* const* arrays, const std::int8_t* const* bytes, float* weights) {
        with_indices<strips.count>([&]<std::size_t... I> { (pack_layer<I>(arrays, bytes, weights), ...); });
    }

private:
    /// The constants are copies, so that a program that packs at run time does not hold the whole network.
    template <Index Layer>
    static constexpr void pack_layer(const float* const* arrays, const std::int8_t* const* bytes, float* weights) {
        constexpr Index head = stages.heads[Layer];
        constexpr Node node = Described::network.nodes[head];
        constexpr MicroStage stage = Described::found.stages[head];
        constexpr NodeAttributes attributes = Described::attributes[head];
        constexpr Shape shape =
            operand_shape(node.weights, Described::network.nodes.items, Described::network.parameters.items);
        constexpr Index offset = source.weights_at(micro_tensor::packed - 1 + Layer);
        constexpr MicroUnit unit = strips.unit;
        pack_micro_stage(stage, unit, node, attributes, shape, arrays, bytes, weights + offset);
    }
};

template <class Vocabulary, class Described, Microcontroller Core>
    requires(Core != Microcontroller::none)
struct Planning<Vocabulary, Described, CompiledFor<Core>> {
    using Micro = MicroDescription<Described>;
    using Type = Scheduled<Vocabulary, Micro, MicroStages<Vocabulary, Micro, Core>>;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
