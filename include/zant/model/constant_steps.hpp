// Turns a network into a `StepList`, and packs its weights for those steps.
//
// The schedule, the arena and each step are constants of their own, since compilers limit the work of one evaluation.
#pragma once

#include <string_view>
#include <utility>

#include "../kernels/copy.hpp"
#include "fused_stage.hpp"
#include "step.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The first node of each stage, and the stages. A model for a microcontroller has another such class.
template <class Vocabulary, class Described>
struct Stages {
    static constexpr auto heads = find_stages(Described::network);
    static constexpr OverlapPlanner overlap = nullptr;

    template <Index First>
    using At = StageAt<Vocabulary, Described, First>;
};

/// A network's stages, its schedule, and the layout of its arena.
template <class Vocabulary, class Described, class Staged = Stages<Vocabulary, Described>>
struct Scheduled {
    static constexpr const auto& network = Described::network;
    static constexpr auto heads = Staged::heads;

    template <Index First>
    using StageOf = typename Staged::template At<First>;

    template <std::size_t... I>
    static constexpr auto make(std::index_sequence<I...> /*stages*/) {
        Index (*const stages[])(Scheduler&){StageOf<heads[I]>::schedule..., nullptr};
        Schedule<network.nodes.size> result;
        Scheduler scheduler{network, result};
        for (Index id = 0, stage = 0; id < network.nodes.size;) {
            if (network.nodes[id].computes()) {
                id = stages[stage++](scheduler);
            } else {
                scheduler.pass_through(id++);
            }
        }
        scheduler.finish();
        return result;
    }

    static constexpr auto schedule = make(std::make_index_sequence<heads.size>{});

    /// The storages with their offsets.
    struct Memory {
        Storage storages[schedule.storages.size];
        Index tensor_bytes = 0;
    };

    static constexpr Memory memory = [] {
        Memory result;
        for (Index i = 0; i < schedule.storages.size; ++i) result.storages[i] = schedule.storages[i];
        result.tensor_bytes = place_in_arena(result.storages, schedule.steps.size, Staged::overlap).bytes;
        return result;
    }();
};

/// How a model whose first entry is `First` is scheduled.
template <class Vocabulary, class Described, class First = typename Described::First>
struct Planning {
    using Type = Scheduled<Vocabulary, Described>;
};

/// A scheduled step with its tensors and their storages, from which its `Step` is made.
struct StepSource {
    const ScheduledStep* scheduled;
    const Placed* tensors;
    const Storage* storages;

    template <class Kernel, class Activation = NoActivation, class Tail = Chain<>>
    [[nodiscard]] constexpr auto step(const Kernel& kernel, const Traversal& traversal,
                                      const Activation& activation = {}, const Tail& tail = {}) const {
        Step<Kernel, Activation, Tail> result{kernel, activation, tail,
                                              grid_of(traversal, {tensors, tensors + scheduled->grid_count},
                                                      scheduled->grid_count, ConvertsIntegers<Kernel>)};
        for (Index i = 0; i < scheduled->tensor_count; ++i) result.tensors[i] = address_of(tensors[i], storages);
        return result;
    }

    [[nodiscard]] constexpr Elements elements() const { return {tensors[0].shape().product()}; }
    [[nodiscard]] constexpr Traversal copy_traversal() const {
        return CopyKernel::traversal(tensors[0].layout, expanded(tensors[1].layout, tensors[0].shape()));
    }

    /// Where the kernel's input at `position` lies in the weights, in floats.
    [[nodiscard]] constexpr Index weights_at(Index position) const {
        return address_of(tensors[scheduled->grid_count + position], storages).offset / float_bytes;
    }
};

template <class Planned, Index Position>
inline constexpr StepSource step_source{&Planned::schedule.steps[Position],
                                        &Planned::schedule.tensors[Planned::schedule.steps[Position].first_tensor],
                                        Planned::memory.storages};

/// Packs a layer's weights; `arrays` begins at its first parameter. Not inlined, so that it is compiled once for all
/// layers.
template <class Kernel>
ZANT_NOINLINE constexpr void pack_with(const Kernel& kernel, const float* const* arrays, float* to) {
    if constexpr (requires { kernel.pack(arrays[0], to); }) {
        kernel.pack(arrays[0], to);
    } else {
        kernel.pack(arrays, to);
    }
}

/// The zero point, scales and biases of an integer layer, and their offsets in the weights, in floats.
struct IntegerConstants {
    DequantizeLinear input;
    GemmAttributes factors;
    std::optional<Requantization> rounding;
    Index channels;
    Index zero_at;
    Index scales_at;
    /// -1 without a bias.
    Index bias_at;

    /// `arrays` are the layer's bytes, their scales, and its bias.
    ZANT_NOINLINE void pack(const float* const* arrays, float* weights) const {
        store_as(reinterpret_cast<std::byte*>(weights), zero_at, static_cast<std::int32_t>(input.zero_point));
        for (Index i = 0; i < channels; ++i) {
            ChannelScaling scaling = channel_scaling(input, arrays[1][i], bias_at >= 0 ? arrays[2][i] : 0, factors);
            if (rounding) scaling = rounding->in_steps(scaling);
            weights[scales_at + i] = scaling.scale;
            if (bias_at >= 0) weights[bias_at + i] = scaling.bias;
        }
    }
};

/// Step number `Position`. It has the `step`, its `name`, and `pack`, which writes its part of the weights.
template <class Planned, Index Position, Index Head = Planned::schedule.steps[Position].head>
struct StepAt {
    using FromStage = typename Planned::template StageOf<Head>;
    using Whole = typename FromStage::Whole;
    using Split = Stage<Whole>;
    static constexpr const StepSource& source = step_source<Planned, Position>;
    static constexpr const Node& head = Planned::network.nodes[Head];

    static constexpr auto make_step() {
        constexpr auto tail = Split::Tail::of(FromStage::whole);
        if constexpr (Split::anchored) {
            constexpr auto lowered =
                lower(FromStage::anchor, source.scheduled->operands, native_target, FromStage::options);
            constexpr auto kernel = lowered.choice.template kernel<lowered.choice.chosen>();
            if constexpr (FromStage::rounding.has_value()) {
                return source.step(kernel, lowered.traversal);
            } else {
                return source.step(kernel, lowered.traversal, Split::activation(FromStage::whole), tail);
            }
        } else if constexpr (FromStage::facts.has_table) {
            return source.step(LookupKernel{source.elements()}, source.copy_traversal());
        } else {
            return source.step(MapKernel{source.elements()}, {order_of(source.tensors[0].layout)}, NoActivation{},
                               tail);
        }
    }

    static constexpr auto step = make_step();
    static constexpr std::string_view name = chain_name<Whole>.text;

    static constexpr void pack([[maybe_unused]] const float* const* arrays, [[maybe_unused]] float* weights) {
        if constexpr (head.weights.is(Operand::Kind::argument)) {
            constexpr Index parameter = head.weights.index;
            constexpr Index offset = source.weights_at(1);
            pack_with(StepRunner<step>::kernel, arrays + parameter, weights + offset);
        }
        if constexpr (head.reads_integers || FromStage::facts.has_table) pack_integers(arrays, weights);
    }

private:
    static void pack_integers([[maybe_unused]] const float* const* arrays, float* weights) {
        constexpr Whole whole = FromStage::whole;
        constexpr Index table_at =
            FromStage::facts.has_table ? source.weights_at(Split::anchored ? integer_input::table : 0) : 0;
        auto* const table = reinterpret_cast<std::uint8_t*>(weights + table_at);
        if constexpr (Split::anchored) {
            constexpr Index parameter = head.weights.index;
            static constexpr IntegerConstants constants{
                head.dequantize,
                gemm_attributes(member<0>(whole.ops).op),
                FromStage::rounding,
                Planned::network.parameters[parameter + 1].shape[0],
                source.weights_at(integer_input::x_zero),
                source.weights_at(integer_input::scales),
                source.scheduled->operands.addend ? source.weights_at(integer_input::bias) : -1};
            constants.pack(arrays + parameter, weights);
            if constexpr (FromStage::facts.has_table) RoundingTail<Whole>::fill_table(whole, table);
        } else {
            constexpr bool is_signed = source.tensors[1].type == ElementType::int8;
            tabulate(whole, is_signed, table);
        }
    }
};

/// A step that is a copy.
template <class Planned, Index Position>
struct StepAt<Planned, Position, -1> {
    static constexpr const StepSource& source = step_source<Planned, Position>;
    static constexpr auto step =
        source.step(CopyKernel{source.elements(), size_of(source.tensors[0].type)}, source.copy_traversal());
    static constexpr std::string_view name = "Copy";

    static constexpr void pack(const float* const* /*arrays*/, float* /*weights*/) {}
};

template <class Planned, class Positions = std::make_index_sequence<Planned::schedule.steps.size>>
struct ConstantSteps;

template <class Planned, std::size_t... I>
struct ConstantSteps<Planned, std::index_sequence<I...>> {
    template <std::size_t Position>
    using At = StepAt<Planned, Position>;
    using Steps = StepList<Planned::memory.tensor_bytes, At<I>::step...>;

    static constexpr std::array<std::string_view, sizeof...(I)> names{At<I>::name...};
    static constexpr Index arena_bytes = Steps::arena_bytes;
    static constexpr Index weight_floats = Planned::schedule.weight_bytes / float_bytes;

    static constexpr void pack(const float* const* arrays, float* weights) {
        // A list and not a fold, which Clang limits to 256 terms.
        [[maybe_unused]] const bool packed[]{(At<I>::pack(arrays, weights), true)...};
        for (const PlainConstant& constant : constants) {
            for (Index i = 0; i < constant.size; ++i)
                weights[constant.offset + i] = constant.parameter < 0 ? constant.number : arrays[constant.parameter][i];
        }
    }

    /// The part of the steps of a microcontroller, which can read int8 parameters at compile time too.
    static constexpr void pack_bytes([[maybe_unused]] const float* const* arrays,
                                     [[maybe_unused]] const std::int8_t* const* bytes,
                                     [[maybe_unused]] float* weights) {
        const auto pack_step = [&]<class Own>(Own /*step*/) {
            if constexpr (requires { Own::pack_bytes; }) Own::pack_bytes(arrays, bytes, weights);
            return true;
        };
        [[maybe_unused]] const bool packed[]{pack_step(At<I>{})...};
    }

private:
    /// A copy, so that the schedule itself takes no room in the program.
    static constexpr auto constants = [] {
        std::array<PlainConstant, Planned::schedule.constants.size> result;
        for (Index i = 0; i < std::ssize(result); ++i) result[i] = Planned::schedule.constants[i];
        return result;
    }();
};

}  // namespace zant::inline ZANT_TARGET::detail::network
