// Runs a chain of several stages, each as one kernel, with the values between them in the thread's workspace.
#pragma once

#include "runners.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The shapes that a stage has in one call.
struct StageLayouts {
    /// What its anchor gives.
    Layout head;
    /// What it gives, which is larger if an operand enlarges it.
    Layout result;
    const IntegerAccess* integers;
};

/// Where to part a stage whose operands enlarge it: as late as only one value passes, but before any operand is read.
constexpr Index end_of_narrow_part(Links links, Index tail_begin) {
    Index end = tail_begin;
    Index reach = 0;
    for (Index i = 0; i < size_of(links); ++i) {
        if (i >= tail_begin && count_arguments(links.subspan(i, 1)) > 0) break;
        if (i >= tail_begin && reach <= i) end = i + 1;
        reach = greater(reach, last_reader(links, Operand::result(i)));
    }
    return end;
}

/// One of several stages. It finds its own shape, since no view of the caller's gives that.
template <class Whole>
class StageRunner {
    using Split = Stage<Whole>;
    static constexpr Index parting =
        Split::anchored ? end_of_narrow_part(Whole::links, Split::tail_begin) : Whole::size;
    using Narrow = Section<Whole, Split::tail_begin, (parting < Whole::size ? parting - Split::tail_begin : 0), true>;
    using Wide = Section<Whole, parting, Whole::size - parting, true>;

public:
    static constexpr Index most_weights = FusedRunner<Whole>::most_weights;

    explicit StageRunner(const Whole& chain)
        : whole_{chain},
          narrow_{Narrow::of(chain)},
          wide_{Wide::of(chain)},
          integers_{result_access(member<Whole::size - 1>(chain.ops))} {}

    [[nodiscard]] Index missing_weights() const {
        if constexpr (most_weights > 0) return whole_.anchor_.missing_weights();
        return 0;
    }

    /// Reads no element of the arguments.
    [[nodiscard]] StageLayouts plan(const Arguments& arguments) const {
        const Invocation call{label_of<typename Split::Head>()};
        Layout head;
        if constexpr (Split::anchored)
            head = whole_.anchor_.result(call, AnchorOperands{Whole::links[0], arguments}.all());
        const Input* operands[max_operands];
        std::size_t count = 0;
        for (Index i = Split::anchored ? 1 : 0; i < Split::Tail::inputs.count; ++i)
            operands[count++] = &arguments.numbered(Split::Tail::inputs.operands[i].index);
        const Layout result = call.common_layout(head, {operands, count});
        return {Split::anchored ? head : result, result, integers_};
    }

    /// `narrow` takes the anchor's results, if the stage enlarges them.
    void run(const Arguments& arguments, const Output& narrow) const {
        if constexpr (parting < Whole::size) {
            if (narrow.shape() != arguments.output.shape()) {
                run_enlarging(arguments, narrow);
                return;
            }
        }
        whole_.run(arguments);
    }

private:
    /// A gate is computed once for each of its values, and not for each element that it multiplies.
    void run_enlarging(const Arguments& arguments, const Output& narrow) const {
        Invocation call{label_of<typename Split::Head>()};
        call.executor = &arguments.executor;
        call.output = &narrow;
        Pass pass;
        if constexpr (parting > Split::tail_begin) {
            pass = narrow_.pass(true);
            call.pass = &pass;
        }
        whole_.anchor_.run(call, AnchorOperands{Whole::links[0], arguments}.all(), whole_.activation_);
        const Input gate = narrow;
        call.operands[call.operand_count++] = &gate;
        for (Index i = 1; i < Wide::inputs.count; ++i)
            call.operands[call.operand_count++] = &arguments.numbered(Wide::inputs.operands[i].index);
        pass = wide_.pass(false);
        call.pass = &pass;
        call.output = &arguments.output;
        call.map();
    }

    FusedRunner<Whole> whole_;
    decltype(Narrow::of(std::declval<Whole>())) narrow_;
    decltype(Wide::of(std::declval<Whole>())) wide_;
    const IntegerAccess* integers_;
};

/// How a chain falls into stages, and which part of the workspace holds each one's result.
template <Index Size>
struct Partition {
    Index count = 0;
    Index first[Size + 1]{};
    /// By the position of a stage's last link. A slot is used again once its value has no reader left.
    Index slots[Size]{};

    constexpr Partition(Links links, bool fuses) {
        for (Index i = 0; i < Size; ++i) {
            if (!fuses || opens_stage(links, i)) first[count++] = i;
        }
        first[count] = Size;
        Index free_from[Size]{};
        for (Index stage = 0; stage < count; ++stage) {
            const Index last = first[stage + 1] - 1;
            while (free_from[slots[last]] > first[stage]) ++slots[last];
            free_from[slots[last]] = last_reader(links, Operand::result(last)) + 1;
        }
    }
};

/// Without `Fuses`, each operator is a stage.
template <class Whole, bool Fuses>
struct Stages {
    static_assert(stages_share_only_last_values(Whole::links) && most_stage_inputs(Whole::links) <= max_operands,
                  "zant: after the rules, a stage reads more than 7 tensors, or a value within an earlier stage");

    static constexpr Partition<Whole::size> partition{Whole::links, Fuses};

    template <std::size_t I>
    using Part = Section<Whole, partition.first[I], partition.first[I + 1] - partition.first[I], false>;

    template <std::size_t I>
    using Runner = StageRunner<decltype(Part<I>::of(std::declval<Whole>()))>;
};

template <class Whole, bool Fuses, class Positions = std::make_index_sequence<Stages<Whole, Fuses>::partition.count>>
class StagedRunner;

template <class Whole, bool Fuses, std::size_t... I>
class StagedRunner<Whole, Fuses, std::index_sequence<I...>> {
    using All = Stages<Whole, Fuses>;
    static constexpr Index count = sizeof...(I);

public:
    static constexpr Index most_weights = (All::template Runner<I>::most_weights + ...);

    explicit StagedRunner(const Whole& chain) : stages_{All::template Part<I>::of(chain)...} {}

    /// Every shape is checked before the first stage runs.
    void run(const Arguments& arguments) const {
        const Invocation call{label_of<OpAt<Whole, Whole::size - 1>>()};
        const Index missing[]{held<I>().missing_weights()...};
        Progress progress{arguments};
        for (Index i = 0; i < count; ++i) progress.first_weight[i + 1] = progress.first_weight[i] + missing[i];
        call.check_weights(arguments.weights, progress.first_weight[count]);
        (plan_stage<I>(progress), ...);
        Fault fault;
        check_output(arguments.output.layout, progress.values[Whole::size - 1].shape(), fault);
        call.check(fault);
        place(progress);
        (held<I>().run(Gathered{progress, I, All::template Part<I>::inputs}.arguments, progress.narrow[I]), ...);
    }

private:
    struct Progress {
        const Arguments& arguments;
        /// By the position of a stage's last link.
        Output values[Whole::size]{};
        Output narrow[count]{};
        Index first_weight[count + 1]{};
    };

    static constexpr Index last_of(Index stage) { return All::partition.first[stage + 1] - 1; }

    /// A stage's arguments, as if it were called alone.
    struct Gathered {
        Input tensors[max_operands + 2];
        Arguments arguments;

        Gathered(const Progress& progress, Index stage, const Bindings& inputs)
            : arguments{tensors, progress.first_weight[stage + 1] - progress.first_weight[stage],
                        progress.values[last_of(stage)], progress.arguments.executor} {
            for (Index i = 0; i < arguments.weights; ++i)
                tensors[1 + i] = progress.arguments.tensors[1 + progress.first_weight[stage] + i];
            for (Index i = 0; i < inputs.count; ++i) {
                const Operand& operand = inputs.operands[i];
                tensors[i == 0 ? 0 : i + arguments.weights] = operand.is(Operand::Kind::result)
                                                                  ? progress.values[operand.index]
                                                                  : progress.arguments.numbered(operand.index);
            }
        }
    };

    template <std::size_t Position>
    void plan_stage(Progress& progress) const {
        const StageLayouts layouts =
            held<Position>().plan(Gathered{progress, Position, All::template Part<Position>::inputs}.arguments);
        progress.narrow[Position].layout = layouts.head;
        progress.values[last_of(Position)].layout = layouts.result;
        progress.values[last_of(Position)].integers = layouts.integers;
    }

    /// The last slot is for results that are about to be enlarged.
    static void place(Progress& progress) {
        Index ends[count + 2]{};
        const auto fit = [&](Index slot, const Output& value) {
            ends[slot + 1] = greater(ends[slot + 1], round_up(value.shape().product(), 16));
        };
        for (Index stage = 0; stage < count; ++stage) {
            const Output& value = progress.values[last_of(stage)];
            if (stage < count - 1) fit(All::partition.slots[last_of(stage)], value);
            if (progress.narrow[stage].shape() != value.shape()) fit(count, progress.narrow[stage]);
        }
        for (Index slot = 0; slot <= count; ++slot) ends[slot + 1] += ends[slot];
        float* const memory = workspace(Workspace::values, dense({ends[count + 1]})).data;
        for (Index stage = 0; stage < count; ++stage) {
            progress.values[last_of(stage)].data = memory + ends[All::partition.slots[last_of(stage)]];
            progress.narrow[stage].data = memory + ends[count];
        }
        progress.values[Whole::size - 1] = progress.arguments.output;
    }

    /// Runners can be neither copied nor made without a chain, which `Tuple` would need.
    template <std::size_t Position>
    struct Held {
        typename All::template Runner<Position> runner;
    };

    struct Holder : Held<I>... {
        explicit Holder(const auto&... chains) : Held<I>{typename All::template Runner<I>{chains}}... {}
    };

    template <std::size_t Position>
    [[nodiscard]] const auto& held() const {
        return static_cast<const Held<Position>&>(stages_).runner;
    }

    Holder stages_;
};

}  // namespace zant::inline ZANT_TARGET::detail
