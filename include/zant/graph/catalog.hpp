// A vocabulary as tables, for the walker. Every entry is read off a type; none is written by hand.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "../dispatch/code.hpp"
#include "../fusion/standard.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An elementwise operator's object with its type erased.
using Attributes = std::array<float, 8>;

template <class Op>
inline constexpr std::size_t attribute_count = std::is_empty_v<Op> ? 0 : sizeof(Op) / float_bytes;

template <class Op>
Attributes erased(const Op& op) {
    static_assert(std::is_trivially_copyable_v<Op> && sizeof(Op) <= sizeof(Attributes) &&
                      with_indices<attribute_count<Op>>([]<std::size_t... I> {
                          return requires(float member) { Op{(static_cast<void>(I), member)...}; };
                      }),
                  "zant: an operator that runs on ONNX files must be a struct of at most 8 floats");
    Attributes attributes{};
    if constexpr (!std::is_empty_v<Op>) std::memcpy(attributes.data(), &op, sizeof op);
    return attributes;
}

template <class Op>
Op restored(const Attributes& attributes) {
    Op op{};
    if constexpr (!std::is_empty_v<Op>) std::memcpy(static_cast<void*>(&op), attributes.data(), sizeof op);
    return op;
}

/// The activations for which the walker instantiates its kernels. Any other runs as the first pass of the tail.
using Activations = List<NoActivation, Clip, Silu, HardGate>;

struct Operator;

/// An operator with its attributes.
struct Instance {
    const Operator* op = nullptr;
    Attributes attributes{};
};

/// A loop over a block, for one operator or for a chain of the catalog.
struct Loop {
    std::string_view name;
    Links pattern;
    Code<Pass::Function> apply;
    /// Makes the chain's object, in memory of `Attributes` for each link.
    void (*construct)(const Instance* instances, void* memory);
};

struct Operator {
    Link link;
    std::string_view label;
    std::size_t attribute_count = 0;
    Loop loop{};
    /// Its place in `Activations` and the object there, or 0.
    Index activation = 0;
    Instance (*in_registers)(const Attributes&) = nullptr;
};

template <class... Wired>
constexpr Loop loop_of(std::type_identity<Chain<Wired...>> /*chain*/) {
    return {chain_name<Chain<Wired...>>.text, Chain<Wired...>::links, loop_code<Chain<Wired...>>,
            [](const Instance* instances, void* memory) {
                with_indices<sizeof...(Wired)>([&]<std::size_t... I> {
                    new (memory) Chain<Wired...>{restored<OpOf<Wired>>(instances[I].attributes)...};
                });
            }};
}

template <class T, class... Types>
constexpr Index position_in(List<Types...> /*list*/) {
    Index position = 0;
    return ((std::is_same_v<T, Types> || (++position, false)) || ...) ? position : 0;
}

template <class Op>
Instance instance_of(const Op& op = {});

template <class Op>
inline constexpr Operator operator_of = [] {
    Operator entry{link_of<Op>(), label_of<Op>(), attribute_count<Op>, loop_of(std::type_identity<Written<Op>>{})};
    if constexpr (RunsInRegisters<Op>) {
        // NOLINTBEGIN(readability-static-accessed-through-instance): it is static only where it needs no attributes.
        entry.activation = position_in<decltype(Op{}.in_registers())>(Activations{});
        entry.in_registers = [](const Attributes& attributes) {
            return instance_of(restored<Op>(attributes).in_registers());
        };
        // NOLINTEND(readability-static-accessed-through-instance)
    }
    return entry;
}();

template <class Op>
Instance instance_of(const Op& op) {
    return {&operator_of<Op>, erased(op)};
}

struct Catalog {
    /// An operator as ONNX names it.
    struct Named {
        std::string_view domain;
        std::string_view name;
        std::span<const std::string_view> attribute_names;
        Instance defaults;
    };

    std::vector<Named> operators;
    std::vector<Links> patterns;
    /// For each pattern, what makes its replacement from the matched operators.
    std::vector<Instance (*)(const Instance* matched)> replacements;
    std::vector<Loop> chains;

    [[nodiscard]] const Named* find(std::string_view domain, std::string_view name) const {
        for (const Named& entry : operators) {
            if (entry.name == name && entry.domain == domain) return &entry;
        }
        return nullptr;
    }
};

template <class Vocabulary, class Op>
void enter(Catalog& catalog, std::type_identity<Op> /*entry*/) {
    static_assert(Elementwise<Op>, "zant: a vocabulary lists elementwise operators, Rule<...> and Fuse<...>");
    Catalog::Named named{{}, onnx_name_of<Op>(), {}, instance_of<Op>()};
    if constexpr (requires { Op::onnx_domain; }) named.domain = Op::onnx_domain;
    if constexpr (requires { Op::attribute_names; }) {
        static_assert(std::size(Op::attribute_names) == attribute_count<Op>,
                      "zant: attribute_names must name every member");
        named.attribute_names = Op::attribute_names;
    }
    if (!named.name.empty()) catalog.operators.push_back(named);
}

/// The walker always has all kernels.
template <class Vocabulary>
void enter(Catalog& /*catalog*/, std::type_identity<AllKernels> /*entry*/) {}

/// A rule on an anchor depends on shapes and values here, so graph/ has its own form of it.
template <class Vocabulary, class... Spelled, class Op>
void enter(Catalog& catalog, std::type_identity<Rule<When<Spelled...>, Op>> /*entry*/) {
    if constexpr (!Anchor<Op> && check_rule<Op, Spelled...>()) {
        using Traits = RuleTraits<Rule<When<Spelled...>, Op>>;
        catalog.patterns.emplace_back(Traits::pattern);
        catalog.replacements.push_back([](const Instance* matched) {
            return with_indices<sizeof...(Spelled)>([&]<std::size_t... I> {
                return instance_of(Traits::build(restored<OpOf<Spelled>>(matched[I].attributes)...));
            });
        });
    }
}

/// A chain's kernel and activation are instantiated anyway; what it adds is its tail, which then matches anywhere.
template <class Vocabulary, class... Spelled>
void enter(Catalog& catalog, std::type_identity<Fuse<Spelled...>> /*entry*/) {
    using Whole = AfterRules<Vocabulary, Written<Spelled...>>;
    using Tail = decltype(Stage<Whole>::Tail::of(std::declval<Whole>()));
    if constexpr (Tail::size > 1) catalog.chains.push_back(loop_of(std::type_identity<Tail>{}));
}

template <class... Entries>
ZANT_COLD const Catalog& catalog_of(List<Entries...> /*vocabulary*/) {
    static const Catalog catalog = [] {
        Catalog result;
        (enter<List<Entries...>>(result, std::type_identity<Entries>{}), ...);
        return result;
    }();
    return catalog;
}

}  // namespace zant::inline ZANT_TARGET::detail
