// A chain as `Fuse` holds it: split into stages, each with its anchor prepared and its tail compiled to one loop.
#pragma once

#include "prepared_attention.hpp"
#include "prepared_integers.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The head of a stage that has no anchor.
struct PreparedMap {
    static constexpr Index most_weights = 0;
    static constexpr Index plan_bytes = 2 * copy_step_bytes;

    static CallTensor plan(CallPlanner& planner, CallTensors /*given*/, const StageCall& stage, NoActivation /*none*/) {
        return planner.add_map(stage);
    }
};

template <KernelSet Set, class Whole>
auto prepare_head([[maybe_unused]] const Whole& chain) {
    using Head = OpAt<Whole, 0>;
    if constexpr (ReadsIntegers<Head>) {
        return PreparedOnIntegers<Whole, Set>{chain};
    } else if constexpr (Attends<Head>) {
        return PreparedAttention<Head>{member<0>(chain.ops)};
    } else if constexpr (NamesItsPreparation<Head>) {
        return typename Head::Prepared{member<0>(chain.ops)};
    } else if constexpr (Anchor<Head>) {
        return PreparedAnchor<Head, Set>{member<0>(chain.ops)};
    } else if constexpr (MapsIntegers<Whole>) {
        return PreparedTable<Whole>{chain};
    } else {
        return PreparedMap{};
    }
}

/// Where to split a tail whose operands enlarge the result: as late as only one value passes from the first part to the
/// second, but before any operand is read.
constexpr Index end_of_gate(Links links, Index tail_begin) {
    Index end = tail_begin;
    Index reach = 0;
    for (Index i = 0; i < size_of(links); ++i) {
        if (i >= tail_begin && count_arguments(links.subspan(i, 1)) > 0) break;
        if (i >= tail_begin && reach <= i) end = i + 1;
        reach = greater(reach, last_reader(links, Operand::result(i)));
    }
    return end;
}

/// The narrowest type that holds an operator's results.
template <class Op>
ElementType result_type([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, QuantizeLinear>) return op.result_type().value_or(ElementType::float32);
    return ElementType::float32;
}

/// `MayEnlarge` says whether an operand of the tail may be larger than the anchor's result.
template <class Whole, bool MayEnlarge, KernelSet Set>
class PreparedStage {
    using Split = Stage<Whole>;
    using Head = decltype(prepare_head<Set>(std::declval<Whole>()));
    static constexpr Index split =
        MayEnlarge && Split::anchored ? end_of_gate(Whole::links, Split::tail_begin) : Whole::size;
    using Gate = Section<Whole, Split::tail_begin, (split < Whole::size ? split - Split::tail_begin : 0), true>;
    using Enlarging = Section<Whole, split, Whole::size - split, true>;

public:
    static constexpr Index most_weights = Head::most_weights;
    static constexpr Index plan_bytes = Head::plan_bytes;

    explicit PreparedStage(const Whole& chain)
        : head_{prepare_head<Set>(chain)},
          activation_{Split::activation(chain)},
          tail_{Split::Tail::of(chain)},
          gate_{Gate::of(chain)},
          enlarging_{Enlarging::of(chain)},
          type_{result_type(member<Whole::size - 1>(chain.ops))} {}

    [[nodiscard]] Index missing_weights() const {
        if constexpr (most_weights > 0) return head_.missing_weights();
        return 0;
    }

    /// `stage` arrives with its tensors, and with where its result goes. `weights` came with the call.
    ZANT_COLD CallTensor plan(CallPlanner& planner, StageCall stage, CallTensors weights) const {
        stage.tail = TailCode::of(tail_, Split::Tail::inputs);
        stage.gate = TailCode::of(gate_, Gate::inputs);
        stage.enlarging = TailCode::of(enlarging_, Enlarging::inputs);
        stage.type = stage.output == StageCall::Output::required ? planner.output().type : type_;

        CallTensor given[max_arity + 2];
        std::size_t count = 0;
        for (const Operand& operand : Whole::links[0].operands) {
            if (operand.is(Operand::Kind::constant)) given[count++] = CallTensor::at(&operand.value);
            if (operand.is(Operand::Kind::argument)) given[count++] = stage.tensors[operand.index];
        }
        for (const CallTensor& tensor : weights) given[count++] = tensor;
        return head_.plan(planner, {given, count}, stage, activation_);
    }

private:
    Head head_;
    decltype(Split::activation(std::declval<Whole>())) activation_;
    decltype(Split::Tail::of(std::declval<Whole>())) tail_;
    decltype(Gate::of(std::declval<Whole>())) gate_;
    decltype(Enlarging::of(std::declval<Whole>())) enlarging_;
    ElementType type_;
};

/// The position of each stage's first operator, and after those the chain's size.
template <Index Size>
struct StageBounds {
    Index count = 0;
    Index first[Size + 1]{};

    /// Without `fuses`, each operator is a stage.
    constexpr StageBounds(Links links, bool fuses) {
        for (Index i = 0; i < Size; ++i) {
            if (!fuses || opens_stage(links, i)) first[count++] = i;
        }
        first[count] = Size;
    }
};

/// `OneStage` says whether the chain was written as one stage, with no anchor but perhaps at its head.
template <class Whole, bool Fuses, bool OneStage, KernelSet Set,
          class Positions = std::make_index_sequence<StageBounds<Whole::size>{Whole::links, Fuses}.count>>
class PreparedChain;

template <class Whole, bool Fuses, bool OneStage, KernelSet Set, std::size_t... I>
class PreparedChain<Whole, Fuses, OneStage, Set, std::index_sequence<I...>> {
    static_assert(stages_share_only_last_values(Whole::links) && most_stage_inputs(Whole::links) <= max_operands,
                  "zant: after the rules, a stage reads more than 7 tensors, or a value within an earlier stage");

    static constexpr StageBounds<Whole::size> bounds{Whole::links, Fuses};

    template <std::size_t Position>
    using Part = Section<Whole, bounds.first[Position], bounds.first[Position + 1] - bounds.first[Position], false>;

    template <std::size_t Position>
    struct Held {
        PreparedStage<decltype(Part<Position>::of(std::declval<Whole>())), !OneStage, Set> stage;
    };

    struct Stages : Held<I>... {};

public:
    static constexpr Index most_weights = (decltype(Held<I>::stage)::most_weights + ...);
    /// With what the plan assumes about each argument.
    static constexpr Index plan_bytes = (decltype(Held<I>::stage)::plan_bytes + ...) +
                                        (Whole::arguments + most_weights + 1) * Index{sizeof(Assumption)};

    explicit PreparedChain(const Whole& chain) : stages_{Held<I>{decltype(Held<I>::stage){Part<I>::of(chain)}}...} {}

    /// The call's weights follow its first tensor, in the order of the stages that take them.
    ZANT_COLD void plan(CallPlanner& planner) const {
        const Index given = planner.inputs() - Whole::arguments;
        // Only the anchor of a chain of one stage can tell its optional weights from those of others.
        const Index weights[]{(OneStage ? (I == 0 ? given : 0) : stage<I>().missing_weights())...};
        planner.begin_stage(0, label_of<OpAt<Whole, Whole::size - 1>>());
        planner.check_weights(given, (weights[I] + ...));

        CallTensor values[Whole::size];
        Index next_weight = 1;
        ((plan_stage<I>(planner, values, {next_weight, next_weight + weights[I]}), next_weight += weights[I]), ...);
    }

private:
    template <std::size_t Position>
    [[nodiscard]] const auto& stage() const {
        return static_cast<const Held<Position>&>(stages_).stage;
    }

    /// `values` has the results of the earlier stages, each at the position of its last operator.
    template <std::size_t Position>
    ZANT_COLD void plan_stage(CallPlanner& planner, CallTensor* values, Range weight_arguments) const {
        constexpr Index first = bounds.first[Position];
        constexpr Index last = bounds.first[Position + 1] - 1;
        constexpr Index reader = last_reader(Whole::links, Operand::result(last));
        planner.begin_stage(first, label_of<OpAt<Whole, first>>());

        const Bindings& inputs = Part<Position>::inputs;
        CallTensor tensors[max_operands];
        for (Index i = 0; i < inputs.count; ++i) {
            const Index number = inputs.operands[i].index;
            const Index argument = number == 0 ? 0 : number + planner.inputs() - Whole::arguments;
            tensors[i] = inputs.operands[i].is(Operand::Kind::result) ? values[number] : planner.argument(argument);
        }
        CallTensor weights[2];
        std::size_t count = 0;
        for (Index i = weight_arguments.begin; i < weight_arguments.end; ++i) weights[count++] = planner.argument(i);

        // A value that only the next operator reads can pass through the output, as a careful caller would have it.
        using enum StageCall::Output;
        constexpr auto output =
            last == Whole::size - 1 ? required : (OneStage && reader == last + 1 ? optional : unused);
        values[last] = stage<Position>().plan(planner, {.tensors = tensors, .last_reader = reader, .output = output},
                                              {weights, count});
    }

    Stages stages_;
};

}  // namespace zant::inline ZANT_TARGET::detail
