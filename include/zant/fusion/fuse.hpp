// Fuse and Unfused: a chain of operators, called on views.
#pragma once

#include "chain_call.hpp"
#include "conversion_checks.hpp"
#include "prepared_chain.hpp"
#include "standard.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

/// Takes the place of a chain that `check_chain` declined, so that its sentence is the only error.
struct DeclinedChain {
    DeclinedChain(const auto&... /*objects*/) {}  // NOLINT(google-explicit-constructor)
    void operator()(const auto&... /*views*/) const {}
};

/// For each operator of a chain, which of the constructor's objects is its own, or -1; then how many found a place.
template <class... Ops, class... Objects>
constexpr auto assign_objects(List<Ops...> /*chain*/, List<Objects...> /*given*/) {
    constexpr std::string_view wanted[]{qualified_name<Ops>()...};
    constexpr std::string_view given[]{qualified_name<Objects>()..., ""};
    std::array<Index, sizeof...(Ops) + 1> places{};
    for (std::size_t i = 0; i < sizeof...(Ops); ++i)
        places[i] = wanted[i] == given[places.back()] ? places.back()++ : -1;
    return places;
}

/// The chain as written, from the objects of some of its operators; the others keep their defaults.
template <class... Spelled, class... Objects>
constexpr Written<Spelled...> written_from(const Objects&... objects) {
    constexpr auto places = assign_objects(List<OpOf<Spelled>...>{}, List<Objects...>{});
    static_assert(places.back() == sizeof...(Objects),
                  "zant: a chain is constructed from objects of its own operators, in the chain's order");
    const Tuple<const Objects*...> given{&objects...};
    const auto object = [&]<class Op, Index Place> {
        if constexpr (Place < 0) {
            return Op{};
        } else {
            return *member<Place>(given);
        }
    };
    return with_indices<sizeof...(Spelled)>([&]<std::size_t... I> {
        return Written<Spelled...> { object.template operator()<OpOf<Spelled>, places[I]>()... };
    });
}

template <class Op>
concept GivesPositions = requires { requires Op::gives_positions; };

/// A chain after the vocabulary's rules, behind the call that `Fuse` and `Unfused` share.
template <bool Fuses, class Vocabulary, class... Spelled>
class CallableChain {
    using Whole = AfterRules<Vocabulary, Written<Spelled...>>;
    static constexpr bool quantizes = std::is_same_v<OpAt<Whole, Whole::size - 1>, QuantizeLinear>;
    static constexpr bool gives_positions = (GivesPositions<OpOf<Spelled>> || ...);
    // As written too, so that what a call may pass does not depend on the rules.
    static constexpr bool one_stage = is_one_stage(wired<Spelled...>) && is_one_stage(Whole::links);
    using Prepared = PreparedChain<Whole, Fuses, one_stage, kernel_set_of<Vocabulary>>;

public:
    /// Takes the operators that have weights or attributes, in the chain's order. Weights are copied.
    template <class... Objects>
        requires((arity_of<Objects>() > 0 && !std::is_base_of_v<CallableChain, Objects>) && ...)
    explicit(sizeof...(Objects) > 0) CallableChain(const Objects&... objects)
        : CallableChain{Rewriter<Vocabulary>::rewrite(written_from<Spelled...>(objects...)), nullptr} {
        (check_conversion(objects), ...);
    }

    /// The operators that run, after the rules: "Conv2D, Silu".
    static constexpr std::string_view name() { return chain_name<Whole>.text; }

    /// Takes the input, the other tensors, and last the output. Any number of threads may call at once.
    template <class... Elements>
    void operator()(const View<Elements>&... views) const {
        call({}, views...);
    }

    /// The same on the executor's threads.
    template <class... Elements>
    void operator()(const Executor& executor, const View<Elements>&... views) const {
        call(Threads::of(executor), views...);
    }

    /// For zant's own tests.
    friend const KeptPlan& kept_plan(const CallableChain& chain) { return chain.kept_; }

private:
    CallableChain(const Whole& chain, std::nullptr_t /*rewritten*/) : prepared_{chain} {
        if constexpr (quantizes) end_ = member<Whole::size - 1>(chain.ops);
    }

    template <class... Elements>
    void call([[maybe_unused]] Threads threads, [[maybe_unused]] const View<Elements>&... views) const {
        constexpr Index inputs = Index{sizeof...(Elements)} - 1;
        constexpr Index weights = inputs - Whole::arguments;
        if constexpr (gives_positions && sizeof...(Spelled) > 1) {
            static_assert(never<Whole>, "zant: ArgMax and ArgMin give int64, and must stand alone in their chain");
        } else if constexpr (weights < 0) {
            static_assert(never<Whole>,
                          "zant: too few tensors: pass the input, one for each bare binary operator, and the output");
        } else if constexpr (weights > Prepared::most_weights) {
            static_assert(never<Whole>, "zant: too many tensors: the chain does not read them all");
        } else if constexpr (!conversions_pair_up(wired<Spelled...>)) {
            static_assert(never<Whole>,
                          "zant: a QuantizeLinear's result, and no other, must be read by DequantizeLinear");
        } else if constexpr (!has_types_for<Elements...>(wired<Spelled...>, weights, gives_positions)) {
            static_assert(never<Whole>,
                          "zant: this chain takes views of float, but integers of 8 or 16 bits into DequantizeLinear "
                          "and out of QuantizeLinear");
        } else if constexpr (std::is_const_v<At<inputs, Elements...>>) {
            static_assert(never<Whole>, "zant: the last view is the output, and must not be const");
        } else {
            constexpr bool has_integers =
                (std::is_integral_v<Elements> || ...) || (std::is_same_v<OpOf<Spelled>, QuantizeLinear> || ...);
            const Argument arguments[]{
                {views.data, &views.layout, element_type_of<std::remove_const_t<Elements>>()}...};
            ChainCall{this, plan, integer_code<has_integers>(), &kept_, kept_.memory}.run(arguments, threads);
        }
    }

    ZANT_COLD static void plan(const void* erased, CallPlanner& planner) {
        const auto& chain = *static_cast<const CallableChain*>(erased);
        if constexpr (quantizes) check_range(chain.end_, planner.output().type);
        chain.prepared_.plan(planner);
    }

    Prepared prepared_;
    [[no_unique_address]] std::conditional_t<quantizes, QuantizeLinear, NoActivation> end_;
    mutable KeptPlanWithMemory<Prepared::plan_bytes> kept_;
};

template <bool Fuses, class Vocabulary, class... Spelled>
using CheckedChain =
    std::conditional_t<check_chain<Spelled...>(), CallableChain<Fuses, Vocabulary, Spelled...>, DeclinedChain>;

}  // namespace detail

/// `Fuse`, with the rules of another vocabulary.
template <class Vocabulary, class... Spelled>
using FuseWith = detail::CheckedChain<true, Vocabulary, Spelled...>;

/// A chain of operators, each stage run as one kernel. A class and not an alias, so that `Standard` can list it.
template <class... Spelled>
class Fuse : public FuseWith<Standard, Spelled...> {
    using Base = FuseWith<Standard, Spelled...>;

public:
    using Base::Base;
};

/// The same chain with no rule applied, and each operator a pass over memory of its own.
template <class... Spelled>
using Unfused = detail::CheckedChain<false, List<>, Spelled...>;

}  // namespace zant::inline ZANT_TARGET
