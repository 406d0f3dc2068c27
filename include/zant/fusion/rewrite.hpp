// Rewrite rules, and how they are applied to a chain's type.
//
// The first rule of the vocabulary that matches anywhere is applied, and the search starts again, until none matches.
// Matching works on links (links.hpp); `RewriteOnce` turns the result back into a `Chain`.
#pragma once

#include <initializer_list>

#include "../lowering/lowered.hpp"
#include "chain.hpp"

namespace zant::inline ZANT_TARGET {

/// A pattern, spelled and wired as a chain is.
template <class... Spelled>
struct When {};

/// Replaces a match of the pattern with one operator, which takes the pattern's `Arg`s as its operands.
template <class Pattern, class Replacement>
struct Rule {};

/// In a vocabulary, lets `FuseWith` choose among all the kernels that `Model` and the walker have. Without it, a chain
/// leaves out those that are slow to compile.
struct AllKernels {};

/// `Entries` in front of the vocabulary `Base`, where their rules are tried first.
template <class Base, class... Entries>
using Extend = detail::Join<List<Entries...>, Base>;

namespace detail {

template <class Entry>
inline constexpr KernelSet kernels_asked_by = KernelSet::quick_to_compile;
template <>
inline constexpr KernelSet kernels_asked_by<AllKernels> = KernelSet::all;

constexpr KernelSet largest_set(std::initializer_list<KernelSet> sets) {
    KernelSet largest = KernelSet::quick_to_compile;
    for (const KernelSet set : sets) largest = set > largest ? set : largest;
    return largest;
}

// Not a function of the list, whose lookup would instantiate every `Fuse` that the vocabulary names.
template <class Vocabulary>
inline constexpr KernelSet kernel_set_of = KernelSet::quick_to_compile;
template <class... Entries>
inline constexpr KernelSet kernel_set_of<List<Entries...>> = largest_set({kernels_asked_by<Entries>...});

/// A function, because Clang follows a failed assertion at class scope with further errors.
template <class Op, class... Spelled>
consteval bool check_rule() {
    constexpr bool fits = count_arguments(wired<Spelled...>) == arity_of<Op>();
    static_assert(fits, "zant: a rule's replacement must take as many operands as its pattern reads");
    return fits;
}

template <class Entry>
struct RuleTraits;

template <class... Spelled, class Op>
struct RuleTraits<Rule<When<Spelled...>, Op>> {
    using Replacement = Op;
    using Matched = List<OpOf<Spelled>...>;
    static constexpr auto pattern = wired<Spelled...>;

    static constexpr Op build(const OpOf<Spelled>&... matched) {
        if constexpr (requires { Op::from(matched...); }) {
            return Op::from(matched...);
        } else {
            static_assert((std::is_empty_v<OpOf<Spelled>> && ...),
                          "zant: this rule would drop attributes: give its replacement a static from(matched...)");
            return Op{};
        }
    }
};

/// Which rule matched, or -1; at which link; and what the arguments of its pattern stand for.
struct Match {
    Index rule = -1;
    Index position = 0;
    Bindings bindings;
};

/// The first of the patterns that matches anywhere, at its first place.
constexpr Match first_match(Links chain, std::span<const Links> patterns) {
    Match match;
    for (match.rule = 0; match.rule < static_cast<Index>(patterns.size()); ++match.rule) {
        const Links pattern = patterns[match.rule];
        for (match.position = 0; match.position < size_of(chain); ++match.position) {
            if (chain[match.position].op != pattern[0].op) continue;
            if (matches(chain, match.position, pattern, match.bindings)) return match;
        }
    }
    return {};
}

/// Link `i` of the chain that results when `replacement` takes the place of `length` matched links.
constexpr Link link_after_rewrite(Links chain, const Match& match, Index length, Link replacement, Index i) {
    if (i < match.position) return chain[i];
    if (i > match.position) return renumbered(chain[i + length - 1], match.position, length - 1);
    for (Index k = 0; k < replacement.arity; ++k) replacement.operands[k] = match.bindings.operands[k];
    return replacement;
}

/// More rewrites than this in one chain mean that the rules go round in a circle.
inline constexpr Index most_rewrites = 64;

template <class Op, class... Wired>
inline constexpr bool has_operator = (std::is_same_v<Op, OpOf<Wired>> || ...);  // NOLINT(misc-redundant-expression)

/// A list of the vocabulary's entry, if that is a rule whose operators all occur in the chain; otherwise an empty list.
/// This filter saves wiring every pattern, which would add half a second to each user's build.
template <class Entry, class Whole>
struct Candidate {
    using Type = List<>;
};

template <class... Spelled, class Op, class... Wired>
    requires(has_operator<OpOf<Spelled>, Wired...> && ...)
struct Candidate<Rule<When<Spelled...>, Op>, Chain<Wired...>> {
    using Type = std::conditional_t<check_rule<Op, Spelled...>(), List<Rule<When<Spelled...>, Op>>, List<>>;
};

/// The first rewrite of the chain `Before` that `Rules` allow.
template <class Before, class Rules>
struct RewriteOnce;

template <class Before, class... Rules>
struct RewriteOnce<Before, List<Rules...>> {
    static constexpr std::array<Links, sizeof...(Rules)> patterns{Links{RuleTraits<Rules>::pattern}...};
    static constexpr Match match = first_match(Before::links, patterns);

    template <class Traits>
    static constexpr auto links = [] {
        constexpr Index length = Traits::Matched::size;
        std::array<Link, Before::size - length + 1> result{};
        for (Index i = 0; i < size_of(result); ++i) {
            result[i] = link_after_rewrite(Before::links, match, length, link_of<typename Traits::Replacement>(), i);
        }
        return result;
    }();

    template <class Traits, std::size_t I>
    static constexpr auto op(const Before& before) {
        constexpr Index length = Traits::Matched::size;
        constexpr auto at = static_cast<std::size_t>(match.position);
        if constexpr (I == at) {
            return with_indices<length>([&]<std::size_t... K> { return Traits::build(member<at + K>(before.ops)...); });
        } else {
            return member<(I < at ? I : I + length - 1)>(before.ops);
        }
    }

    static constexpr auto apply(const Before& before) {
        using Traits = RuleTraits<At<match.rule, Rules...>>;
        return with_indices<size_of(links<Traits>)>(
            [&]<std::size_t... I> { return chain_of<links<Traits>>(op<Traits, I>(before)...); });
    }
};

template <class Vocabulary>
struct Rewriter;

template <class... Entries>
struct Rewriter<List<Entries...>> {
    template <Index Done = 0, class Before>
    static constexpr auto rewrite(const Before& chain) {
        static_assert(Done < most_rewrites, "zant: the rules rewrite this chain in a circle");
        using Next = RewriteOnce<Before, Join<typename Candidate<Entries, Before>::Type...>>;
        if constexpr (Next::match.rule < 0 || Done == most_rewrites) {
            return chain;
        } else {
            return rewrite<Done + 1>(Next::apply(chain));
        }
    }
};

template <class Vocabulary, class Before>
using AfterRules = decltype(Rewriter<Vocabulary>::rewrite(std::declval<Before>()));

/// A wired chain as a person would write it: bare where that means the same, and with `Last`.
template <class Whole>
struct Respelled {
    static constexpr bool is_bare(std::size_t position) {
        const Link& link = Whole::links[position];
        const Link bare = wired_bare(Links{Whole::links}.first(position), link);
        bool same = true;
        for (Index i = 0; i < link.arity; ++i) same = same && bare.operands[i] == link.operands[i];
        return same;
    }

    static constexpr auto links = [] {
        auto result = Whole::links;
        for (Index i = 1; i < Whole::size; ++i) {
            for (Operand& operand : result[i].operands) operand = operand == value_before(i) ? Last::operand : operand;
        }
        return result;
    }();

    template <std::size_t... I>
    static List<std::conditional_t<is_bare(I), OpAt<Whole, I>, SpelledOut<OpAt<Whole, I>, links, I>>...> spell(
        std::index_sequence<I...> /*positions*/);

    using Type = decltype(spell(std::make_index_sequence<Whole::size>{}));
};

}  // namespace detail

/// The list that is left of a chain when no rule of the vocabulary matches any more.
template <class Vocabulary, class... Spelled>
using RewrittenWith = typename detail::Respelled<detail::AfterRules<Vocabulary, detail::Written<Spelled...>>>::Type;

}  // namespace zant::inline ZANT_TARGET
