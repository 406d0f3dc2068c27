// How a chain is spelled, and how its operators get their operands (*wiring*).
//
// `On<Op, ...>` names every operand. An operator without it is *bare*: its first operand is the value before it, and
// each other one is the call's next tensor. The exception is a Mul after a *gate* such as Sigmoid, which multiplies by
// the gate's input.
#pragma once

#include <array>

#include "../ops/arithmetic.hpp"
#include "links.hpp"

namespace zant::inline ZANT_TARGET {

/// The call's tensor at `Position`; 0 is the chain's input.
template <Index Position>
struct Arg {
    static constexpr detail::Operand operand = detail::Operand::argument(Position);
};

/// The result of the operator at `Position` in the list as written.
template <Index Position>
struct Result {
    static constexpr detail::Operand operand = detail::Operand::result(Position);
};

/// The result of the operator just before; at the head of a chain, its input.
struct Last {
    static constexpr detail::Operand operand{detail::Operand::Kind::last};
};

/// A number: `Constant<1>`, `Constant<0.5F>`.
template <auto Value>
struct Constant {
    static constexpr detail::Operand operand = detail::Operand::constant(static_cast<float>(Value));
};

/// `Op` with every operand named, in order: `On<Div, Constant<1>, Last>` is 1 / x.
template <class Op, class... Operands>
struct On {};

namespace detail {

/// The operator and the link of one entry of a chain, whether it is bare or an `On<...>`.
template <class Spelled>
struct Spelling {
    using Op = Spelled;
    static constexpr bool is_bare = true;
    static constexpr bool is_complete = true;
    static constexpr Link link() { return link_of<Op>(); }
};

template <class Operator, class... Operands>
struct Spelling<On<Operator, Operands...>> {
    using Op = Operator;
    static constexpr bool is_bare = false;
    static constexpr bool is_complete =
        sizeof...(Operands) == arity_of<Op>() && (requires { Operands::operand; } && ...);

    static constexpr Link link() {
        Link link = link_of<Op>();
        if constexpr (is_complete) {
            Index position = 0;
            ((link.operands[position++] = Operands::operand), ...);
        }
        return link;
    }
};

template <class Spelled>
using OpOf = typename Spelling<Spelled>::Op;

constexpr Operand value_before(Index position) {
    return position == 0 ? Operand::argument(0) : Operand::result(position - 1);
}

/// Whether `link`, standing bare after `before`, multiplies by the input of `before`.
constexpr bool closes_gate(const Link& before, const Link& link) { return before.is_gate && is<Mul>(link); }

/// Gives a bare operator its operands, when it follows the links `before`.
constexpr Link wired_bare(Links before, Link link) {
    const Index position = size_of(before);
    link.operands[0] = value_before(position);
    Index next = greater(count_arguments(before), 1);
    for (Index i = 1; i < link.arity; ++i) link.operands[i] = Operand::argument(next++);
    if (position > 0 && closes_gate(before.back(), link)) link.operands[1] = before.back().operands[0];
    return link;
}

/// The links of a chain as written.
template <class... Spelled>
inline constexpr auto wired = [] {
    std::array<Link, sizeof...(Spelled)> links{Spelling<Spelled>::link()...};
    const std::array<bool, sizeof...(Spelled)> bare{Spelling<Spelled>::is_bare...};
    for (std::size_t i = 0; i < links.size(); ++i) {
        if (bare[i]) links[i] = wired_bare(Links{links.data(), i}, links[i]);
        for (Operand& operand : links[i].operands) {
            if (operand.is(Operand::Kind::last)) operand = value_before(static_cast<Index>(i));
        }
    }
    return links;
}();

template <Operand::Kind Kind, Index Position, float Value>
using OperandType =
    std::conditional_t<Kind == Operand::Kind::argument, Arg<Position>,
                       std::conditional_t<Kind == Operand::Kind::result, Result<Position>,
                                          std::conditional_t<Kind == Operand::Kind::last, Last, Constant<Value>>>>;

template <class Op, const auto& All, std::size_t Position, std::size_t... I>
On<Op, OperandType<All[Position].operands[I].kind, All[Position].operands[I].index, All[Position].operands[I].value>...>
    spell_out(std::index_sequence<I...> /*operands*/);

/// The link at `Position` of the array `All`, as a type.
template <class Op, const auto& All, std::size_t Position>
using SpelledOut =
    decltype(spell_out<Op, All, Position>(std::make_index_sequence<static_cast<std::size_t>(arity_of<Op>())>{}));

constexpr bool reads_only_earlier_results(Links links) {
    bool sound = true;
    for (Index position = 0; position < size_of(links); ++position) {
        for (const Operand& operand : links[position].operands) {
            sound = sound && operand.index >= 0 && (!operand.is(Operand::Kind::result) || operand.index < position);
        }
    }
    return sound;
}

/// Whether each of the first `count` arguments, or results, has a reader.
constexpr bool reads_all(Links links, Operand::Kind kind, Index count) {
    bool read = true;
    for (Index i = 0; i < count; ++i) read = read && last_reader(links, {kind, i}) >= 0;
    return read;
}

/// Whether later stages read only the last value of each stage. Its other values never reach memory.
constexpr bool stages_share_only_last_values(Links links) {
    bool sound = true;
    for (Index position = size_of(links) - 1, end = position + 1; position > 0; --position) {
        if (opens_stage(links, position)) {
            end = position;
        } else {
            sound = sound && last_reader(links, Operand::result(position - 1)) < end;
        }
    }
    return sound;
}

/// The most tensors that one stage reads, of the call's and of earlier stages, up to `max_operands` + 1.
constexpr Index most_stage_inputs(Links links) {
    Index most = 0;
    Bindings inputs;
    for (Index position = 0, first = 0; position < size_of(links); ++position) {
        if (opens_stage(links, position)) {
            first = position;
            inputs = {};
        }
        collect_inputs(links[position], first, inputs);
        most = greater(most, inputs.count);
    }
    return most;
}

template <class>
inline constexpr bool never = false;

/// Whether the chain is valid. If not, it stops the compiler with one message, about the first thing that is wrong.
template <class... Spelled>
consteval bool check_chain() {
    using Chain = List<Spelled...>;
    if constexpr (Chain::size == 0) {
        static_assert(never<Chain>, "zant: a chain needs at least one operator");
    } else if constexpr (((arity_of<OpOf<Spelled>>() == 0) || ...)) {
        static_assert(never<Chain>,
                      "zant: an entry of the chain is no operator: it needs a const operator() on simd::Batch");
    } else if constexpr (!(Spelling<Spelled>::is_complete && ...)) {
        static_assert(never<Chain>,
                      "zant: On<Op, ...> must name each operand of Op once, as Last, Arg, Result or Constant");
    } else if constexpr (!reads_only_earlier_results(wired<Spelled...>)) {
        static_assert(never<Chain>, "zant: Result<I> must name an operator that stands earlier in the chain");
    } else if constexpr (!reads_all(wired<Spelled...>, Operand::Kind::result, Chain::size - 1)) {
        static_assert(never<Chain>, "zant: the result of an operator in the chain is never used");
    } else if constexpr (!stages_share_only_last_values(wired<Spelled...>)) {
        static_assert(never<Chain>,
                      "zant: of an earlier stage, only the last value can be read: the one just before an anchor");
    } else if constexpr (most_stage_inputs(wired<Spelled...>) > max_operands) {
        static_assert(never<Chain>, "zant: a stage of a chain reads at most 7 tensors");
    } else if constexpr (!reads_all(wired<Spelled...>, Operand::Kind::argument,
                                    greater(count_arguments(wired<Spelled...>), 1))) {
        static_assert(never<Chain>, "zant: the chain skips a tensor of the call: number Arg<I> from 0 without gaps");
    } else {
        return true;
    }
    return false;
}

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
