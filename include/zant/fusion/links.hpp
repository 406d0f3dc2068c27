// A chain of operators as plain data, and the algorithms that match and renumber it.
//
// A *link* is one operator and where its operands come from. `Fuse<Conv2D, Sigmoid, Mul>` has these links:
//
//     0: Conv2D(argument 0)     1: Sigmoid(result 0)     2: Mul(result 1, result 0)
//
// Everything here is constexpr: `Fuse` and `Model` run it in the compiler, and the walker runs it at run time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "../kernels/grid.hpp"
#include "../ops/operator.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Where an operator gets one operand: a tensor of the call (`argument`), an earlier link (`result`), or a number
/// (`constant`). `last` is the `Last` of a chain as written, which wiring replaces with one of the first two.
struct Operand {
    enum class Kind : std::uint8_t { none, argument, result, constant, last };
    Kind kind = Kind::none;
    Index index = 0;
    float value = 0;

    static constexpr Operand argument(Index position) { return {Kind::argument, position}; }
    static constexpr Operand result(Index position) { return {Kind::result, position}; }
    static constexpr Operand constant(float number) { return {Kind::constant, 0, number}; }

    [[nodiscard]] constexpr bool is(Kind wanted) const { return kind == wanted; }

    /// Whether it is a tensor that the links from `first` on do not compute themselves.
    [[nodiscard]] constexpr bool is_from_outside(Index first) const {
        return kind == Kind::argument || (kind == Kind::result && index < first);
    }

    friend constexpr bool operator==(const Operand&, const Operand&) = default;
};

/// An operator of a chain, and where its operands come from.
struct Link {
    /// The operator type's qualified name.
    std::string_view op;
    bool commutes = false;
    bool is_gate = false;
    Index arity = 0;
    std::array<Operand, max_arity> operands{};
    bool is_anchor = false;
};

using Links = std::span<const Link>;

template <class Op>
constexpr Link link_of() {
    return {qualified_name<Op>(), Commutes<Op>, Gate<Op>, arity_of<Op>(), {}, Anchor<Op>};
}

template <class Op>
constexpr bool is(const Link& link) {
    return link.op == qualified_name<Op>();
}

constexpr Index size_of(Links links) { return static_cast<Index>(links.size()); }

/// How many tensors of the call the links name.
constexpr Index count_arguments(Links links) {
    Index count = 0;
    for (const Link& link : links) {
        for (const Operand& operand : link.operands) {
            if (operand.is(Operand::Kind::argument)) count = greater(count, operand.index + 1);
        }
    }
    return count;
}

/// The last link that reads `operand`, or -1.
constexpr Index last_reader(Links links, const Operand& operand) {
    for (Index position = size_of(links) - 1; position >= 0; --position) {
        for (const Operand& read : links[position].operands) {
            if (read == operand) return position;
        }
    }
    return -1;
}

/// A *stage* is an optional anchor and the elementwise operators after it.
constexpr bool opens_stage(Links links, Index position) { return position == 0 || links[position].is_anchor; }

constexpr bool is_one_stage(Links links) {
    bool one = true;
    for (Index position = 1; position < size_of(links); ++position) one = one && !links[position].is_anchor;
    return one;
}

/// A numbered list of operands. It says what `Arg<0>`, `Arg<1>`... of a pattern, or of a part of a chain, stand for in
/// the whole chain.
struct Bindings {
    std::array<Operand, 1 + max_operands> operands{};
    Index count = 0;

    /// The position of `operand`, which is added if it is new.
    constexpr Index intern(const Operand& operand) {
        for (Index i = 0; i < count; ++i) {
            if (operands[i] == operand) return i;
        }
        operands[count] = operand;
        return count++;
    }
};

/// Adds to `inputs` the tensors that `link` reads from outside the stage that begins at `first`. It stops at one more
/// than a stage may read.
constexpr void collect_inputs(const Link& link, Index first, Bindings& inputs) {
    for (const Operand& operand : link.operands) {
        if (operand.is_from_outside(first) && inputs.count <= max_operands) inputs.intern(operand);
    }
}

/// Matches one operand of a pattern that is tried at `position`. A pattern's argument stands for any value from before
/// the match, but for the same one wherever it occurs.
constexpr bool bind_operand(const Operand& pattern, const Operand& actual, Index position, Bindings& bindings) {
    if (pattern.is(Operand::Kind::result)) return actual == Operand::result(position + pattern.index);
    if (!pattern.is(Operand::Kind::argument)) return actual == pattern;
    if (actual.is(Operand::Kind::result) && actual.index >= position) return false;
    Operand& bound = bindings.operands[pattern.index];
    if (bound.is(Operand::Kind::none)) bound = actual;
    bindings.count = greater(bindings.count, pattern.index + 1);
    return bound == actual;
}

/// Matches the pattern's links from number `done` on, trying both orders of operands that commute.
constexpr bool bind_links(Links chain, Index position, Links pattern, Index done, Bindings& bindings) {
    if (done == size_of(pattern)) return true;
    const Link& wanted = pattern[done];
    const Link& link = chain[position + done];
    if (link.op != wanted.op) return false;
    for (Index swap = 0; swap < (link.commutes ? 2 : 1); ++swap) {
        Bindings attempt = bindings;
        bool fits = true;
        for (Index i = 0; i < link.arity && fits; ++i) {
            fits = bind_operand(wanted.operands[i], link.operands[i ^ swap], position, attempt);
        }
        if (fits && bind_links(chain, position, pattern, done + 1, attempt)) {
            bindings = attempt;
            return true;
        }
    }
    return false;
}

/// Whether the links from `position` on are the pattern, wired alike, and later links read only the last of them.
constexpr bool matches(Links chain, Index position, Links pattern, Bindings& bindings) {
    const Index end = position + size_of(pattern);
    bindings = {};
    if (end > size_of(chain) || !bind_links(chain, position, pattern, 0, bindings)) return false;
    for (Index inner = position; inner < end - 1; ++inner) {
        if (last_reader(chain, Operand::result(inner)) >= end) return false;
    }
    return true;
}

/// Renumbers a link that follows a rewrite at `position`, which made the chain shorter by `removed` links.
constexpr Link renumbered(Link link, Index position, Index removed) {
    for (Operand& operand : link.operands) {
        if (operand.is(Operand::Kind::result) && operand.index >= position) operand.index -= removed;
    }
    return link;
}

/// Renumbers a link for the part of its chain that begins at `first`. Whatever it reads from outside that part becomes
/// an argument, and is recorded in `inputs`.
constexpr Link detached(Link link, Index first, Bindings& inputs) {
    for (Operand& operand : link.operands) {
        if (operand.is_from_outside(first)) operand = Operand::argument(inputs.intern(operand));
        if (operand.is(Operand::Kind::result)) operand.index -= first;
    }
    return link;
}

/// `Count` consecutive links of a longer chain, renumbered as a chain of their own.
template <Index Count>
struct DetachedLinks {
    std::array<Link, Count> links{};
    /// What each argument of `links` is in the longer chain.
    Bindings inputs;

    /// `link_at(i)` is link i of the longer chain. With `after_anchor`, argument 0 is the result of link `first - 1`.
    constexpr DetachedLinks(auto link_at, Index first, bool after_anchor) {
        if (after_anchor) inputs.intern(Operand::result(first - 1));
        for (Index i = 0; i < Count; ++i) links[i] = detached(link_at(first + i), first, inputs);
    }
};

/// Whether the link after the anchor is the only reader of the anchor's result, and so can run in its registers.
constexpr bool follows_anchor_alone(Links chain) {
    return size_of(chain) > 1 && chain[1].arity == 1 && last_reader(chain, Operand::result(0)) == 1;
}

}  // namespace zant::inline ZANT_TARGET::detail
