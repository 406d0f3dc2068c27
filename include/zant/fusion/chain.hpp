// A chain as a type, with an object for each operator, and the loop that runs its elementwise operators.
//
// A kernel takes one stage of a chain in three parts, which `Stage` finds:
//
//     Conv2D,   Relu,                      Add, Tanh
//     anchor    activation, in registers   tail, over each block of results while it is in L1
#pragma once

#include "../kernels/call.hpp"
#include "../ops/along_axes.hpp"
#include "../ops/attention_op.hpp"
#include "../ops/composite.hpp"
#include "wiring.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The `Pass` of a tail that runs as one loop. Its inputs are the anchor's result, if it is `anchored`, and then the
/// grid's operands in order.
constexpr Pass only_pass(Pass::Function apply, const void* operators, Index inputs, bool anchored) {
    Pass pass{apply, operators, inputs};
    for (Index i = anchored ? 1 : 0; i < inputs; ++i)
        pass.inputs[i] = {Slot::Kind::tensor, static_cast<std::uint8_t>(anchored ? i : i + 1)};
    return pass;
}

/// Wired operators: every entry of `Wired` is an `On<Op, ...>` of `Arg`, `Result` and `Constant`.
template <class... Wired>
struct Chain {
    static constexpr Index size = sizeof...(Wired);
    static constexpr std::array<Link, sizeof...(Wired)> links{Spelling<Wired>::link()...};
    static constexpr Index arguments = count_arguments(links);

    Tuple<OpOf<Wired>...> ops;

    constexpr Chain() = default;
    constexpr explicit Chain(const OpOf<Wired>&... objects)
        requires(size > 0)
        : ops{objects...} {}

    /// The chain's value for one vector of each argument.
    ZANT_INLINE Floats operator()(const Floats* inputs) const {
        return evaluate(inputs, std::index_sequence_for<Wired...>{});
    }

    /// Runs the chain over a block of `rows` x `columns`, a vector at a time. It is a `Pass::Function`.
    ZANT_NOINLINE static void apply(const void* object, const Rect* inputs, Rect output, Index rows, Index columns) {
        const Chain chain = *static_cast<const Chain*>(object);
        for (Index row = 0; row < rows; ++row) {
            // An operand that is broadcast along the row has a column stride of 0, and so a mask of 0. It is copied
            // into one vector, which `column & mask` then reads for every column without a branch.
            float repeated[arguments + 1][lanes];
            const float* from[arguments + 1];
            Index masks[arguments + 1];
            ZANT_UNROLL
            for (Index i = 0; i < arguments; ++i) {
                from[i] = inputs[i].data + row * inputs[i].row_stride;
                masks[i] = -inputs[i].column_stride;
                if (masks[i] != 0) continue;
                store(repeated[i], load_one(from[i]));
                from[i] = repeated[i];
            }
            float* const to = output.data + row * output.row_stride;
            Floats x[arguments + 1];
            Index column = 0;
            for (; column + lanes <= columns; column += lanes) {
                ZANT_UNROLL
                for (Index i = 0; i < arguments; ++i) x[i] = load(from[i] + (column & masks[i]));
                store(to + column, chain(x));
            }
            if (lanes > 1 && column < columns) {
                ZANT_UNROLL
                for (Index i = 0; i < arguments; ++i)
                    x[i] = load_first(from[i] + (column & masks[i]), columns - column);
                store_first(to + column, chain(x), columns - column);
            }
        }
    }

private:
    template <std::size_t... I>
    ZANT_INLINE Floats evaluate(const Floats* inputs, std::index_sequence<I...> /*positions*/) const {
        Floats results[size];
        // Each operator rounds its own result, as in ONNX; the compiler would otherwise contract a Mul and an Add.
        ((results[I] = compute(member<I>(ops), Wired{}, inputs, results),
          results[I] = I + 1 < size ? opaque(results[I]) : results[I]),
         ...);
        return results[size - 1];
    }

    template <class Op, class... Operands>
    ZANT_INLINE static Floats compute(const Op& op, On<Op, Operands...> /*link*/, const Floats* inputs,
                                      const Floats* results) {
        return op(fetch<Operands>(inputs, results)...);
    }

    template <class Source>
    ZANT_INLINE static Floats fetch(const Floats* inputs, const Floats* results) {
        constexpr Operand operand = Source::operand;
        if constexpr (operand.is(Operand::Kind::constant)) {
            return operand.value;
        } else {
            return (operand.is(Operand::Kind::result) ? results : inputs)[operand.index];
        }
    }
};

template <const auto& All, std::size_t... I, class... Ops>
constexpr auto chain_at(std::index_sequence<I...> /*positions*/, const Ops&... ops) {
    return Chain<SpelledOut<Ops, All, I>...>{ops...};
}

/// The chain of `ops`, wired as the array `All` says.
template <const auto& All, class... Ops>
constexpr auto chain_of(const Ops&... ops) {
    return chain_at<All>(std::index_sequence_for<Ops...>{}, ops...);
}

/// The `Chain` for a list of operators as the user wrote it, before any rule.
template <class... Spelled>
using Written = decltype(chain_of<wired<Spelled...>>(std::declval<OpOf<Spelled>>()...));

template <class Whole, std::size_t Position>
using OpAt = std::remove_cvref_t<decltype(member<Position>(std::declval<Whole>().ops))>;

/// The names of the operators: "Conv2D, Silu". A `Fault` serves as a string that can be built at compile time.
template <class Whole>
inline constexpr Fault chain_name = [] {
    Fault name;
    with_indices<Whole::size>(
        [&]<std::size_t... I> { ((name.append(I == 0 ? "" : ", "), name.append(label_of<OpAt<Whole, I>>())), ...); });
    return name;
}();

/// `Count` links of the chain `Whole` from `First` on, as a chain of their own. If it is `Anchored`, its argument 0 is
/// the result of the link before it.
template <class Whole, Index First, Index Count, bool Anchored>
struct Section {
    static constexpr DetachedLinks<Count> wiring{[](Index i) { return Whole::links[i]; }, First, Anchored};
    static constexpr std::array<Link, Count> links = wiring.links;
    /// What the section's arguments are in the whole chain.
    static constexpr Bindings inputs = wiring.inputs;

    static constexpr auto of(const Whole& whole) {
        return with_indices<Count>([&]<std::size_t... I> { return chain_of<links>(member<First + I>(whole.ops)...); });
    }
};

/// Splits a chain of one stage into its anchor, if any, the activation that runs in registers, if any, and the tail.
template <class Whole>
struct Stage {
    static_assert(is_one_stage(Whole::links), "zant: a vocabulary lists only chains of one stage");

    using Head = OpAt<Whole, 0>;
    static constexpr bool anchored = Anchor<Head>;

    static constexpr bool activated = [] {
        // Attention, quantized and composite anchors, and those that work along axes, leave their results in memory.
        if constexpr (anchored && follows_anchor_alone(Whole::links) && !AlongAxes<Head> && !Composite<Head> &&
                      !Attends<Head> && !ReadsIntegers<Head> && !NamesItsPreparation<Head>) {
            return RunsInRegisters<OpAt<Whole, 1>>;
        }
        return false;
    }();

    static constexpr Index tail_begin = Index{anchored} + Index{activated};
    using Tail = Section<Whole, tail_begin, Whole::size - tail_begin, anchored>;

    static constexpr auto activation(const Whole& whole) {
        if constexpr (activated) {
            return member<1>(whole.ops).in_registers();
        } else {
            return NoActivation{};
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
