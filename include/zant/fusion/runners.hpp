// The two ways to run a chain of one stage: as one kernel, and as a pass over memory for each operator.
#pragma once

#include "quantized.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The tensors of a call. Weights that come with it follow the first tensor, and have no number.
struct Arguments {
    std::span<const Input> tensors;
    Index weights;
    Output output;
    const Executor& executor;

    [[nodiscard]] const Input& numbered(Index position) const {
        return tensors[position == 0 ? 0 : position + weights];
    }
};

/// What the anchor of `link` reads. It points into itself, and into `link`.
class AnchorOperands {
public:
    AnchorOperands(const Link& link, const Arguments& arguments) : count_{link.arity + arguments.weights} {
        for (Index i = 0; i < link.arity; ++i) {
            const Operand& operand = link.operands[i];
            constants_[i].data = &operand.value;
            inputs_[i] = operand.is(Operand::Kind::constant) ? &constants_[i] : &arguments.numbered(operand.index);
        }
        for (Index i = 0; i < arguments.weights; ++i) inputs_[link.arity + i] = &arguments.tensors[1 + i];
    }

    [[nodiscard]] AnchorInputs all() const { return {inputs_, static_cast<std::size_t>(count_)}; }

private:
    Input constants_[max_arity];
    const Input* inputs_[max_arity + 2]{};
    Index count_;
};

template <class Whole>
class FusedRunner {
public:
    static constexpr Index most_weights = Prepared<OpAt<Whole, 0>>::most_weights;

    explicit FusedRunner(const Whole& chain)
        : anchor_{member<0>(chain.ops)},
          activation_{Split::activation(chain)},
          tail_{Split::Tail::of(chain)},
          shortcut_{chain, anchor_} {}

    void run(const Arguments& arguments) const {
        Invocation call{label_of<typename Split::Head>()};
        call.output = &arguments.output;
        call.executor = &arguments.executor;
        Pass pass;
        if constexpr (Tail::size > 0) {
            static constexpr Bindings inputs = Split::Tail::inputs;
            for (Index i = Split::anchored ? 1 : 0; i < inputs.count; ++i) {
                call.operands[call.operand_count++] = &arguments.numbered(inputs.operands[i].index);
            }
            pass = tail_.pass(Split::anchored);
            call.pass = &pass;
        }
        if constexpr (Split::anchored) {
            const AnchorOperands operands{Whole::links[0], arguments};
            if (!shortcut_.run(call, anchor_, operands.all())) anchor_.run(call, operands.all(), activation_);
        } else {
            if (!shortcut_.run(call, anchor_, {})) call.map();
        }
    }

private:
    using Split = Stage<Whole>;
    using Tail = decltype(Split::Tail::of(std::declval<Whole>()));

    template <class>
    friend class StageRunner;

    Prepared<typename Split::Head> anchor_;
    decltype(Split::activation(std::declval<Whole>())) activation_;
    Tail tail_;
    Shortcut<Whole> shortcut_;
};

template <class Whole>
class UnfusedRunner {
public:
    static constexpr Index most_weights = Prepared<OpAt<Whole, 0>>::most_weights;

    explicit UnfusedRunner(const Whole& chain) : anchor_{member<0>(chain.ops)}, chain_{chain} {}

    void run(const Arguments& arguments) const {
        const Output& output = arguments.output;
        bool output_is_free = true;
        for (const Input& tensor : arguments.tensors) output_is_free = output_is_free && !may_overlap(tensor, output);
        const Index room = round_up(output.shape().product(), 16);
        auto* const spare =
            reinterpret_cast<float*>(workspace(Workspace::values, buffers(output_is_free) * room * float_bytes));
        Values values;
        for (Index i = 0, used = 0; i < Whole::size; ++i) {
            values[i] = lives_in_output(i, output_is_free) ? output : Output{spare + room * used++, {}};
        }
        with_indices<Whole::size>([&]<std::size_t... I> { (run_link<I>(arguments, values), ...); });
    }

private:
    using Values = Output[Whole::size];

    /// A value that only the next operator reads can pass through the output, as a careful caller would have it.
    static bool lives_in_output(Index position, bool output_is_free) {
        return position == Whole::size - 1 ||
               (output_is_free && last_reader(Whole::links, Operand::result(position)) == position + 1);
    }

    static Index buffers(bool output_is_free) {
        Index count = 0;
        for (Index i = 0; i < Whole::size; ++i) count += lives_in_output(i, output_is_free) ? 0 : 1;
        return count;
    }

    template <std::size_t Position>
    void run_link(const Arguments& arguments, Values& values) const {
        using Op = OpAt<Whole, Position>;
        Output& result = values[Position];
        if (result.data != arguments.output.data) {
            result.layout = dense(arguments.output.shape(), order_of(arguments.output.layout));
        }
        Invocation call{label_of<Op>()};
        call.output = &result;
        call.executor = &arguments.executor;
        if constexpr (Anchor<Op>) {
            anchor_.run(call, AnchorOperands{Whole::links[0], arguments}.all(), NoActivation{});
        } else {
            using Single = Section<Whole, Position, 1, false>;
            const auto single = Single::of(chain_);
            const Pass pass = single.pass(false);
            Input inputs[max_arity];
            for (; call.operand_count < Single::inputs.count; ++call.operand_count) {
                const Operand& operand = Single::inputs.operands[call.operand_count];
                inputs[call.operand_count] =
                    operand.is(Operand::Kind::result) ? values[operand.index] : arguments.numbered(operand.index);
                call.operands[call.operand_count] = &inputs[call.operand_count];
            }
            call.pass = &pass;
            call.map();
        }
    }

    Prepared<OpAt<Whole, 0>> anchor_;
    Whole chain_;
};

}  // namespace zant::inline ZANT_TARGET::detail
