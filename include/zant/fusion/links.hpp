// A chain as values, and the algorithms on it. They are constexpr: `Fuse` runs them in the compiler, the walker at run
// time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "../kernels/grid.hpp"
#include "../ops/operator.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct Operand {
    enum class Kind : std::uint8_t { none, argument, result, constant, last };
    Kind kind = Kind::none;
    Index index = 0;
    float value = 0;

    static constexpr Operand argument(Index position) { return {Kind::argument, position}; }
    static constexpr Operand result(Index position) { return {Kind::result, position}; }
    static constexpr Operand constant(float number) { return {Kind::constant, 0, number}; }

    [[nodiscard]] constexpr bool is(Kind wanted) const { return kind == wanted; }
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

constexpr bool opens_stage(Links links, Index position) { return position == 0 || links[position].is_anchor; }

constexpr bool is_one_stage(Links links) {
    bool one = true;
    for (Index position = 1; position < size_of(links); ++position) one = one && !links[position].is_anchor;
    return one;
}

/// The operands that a pattern's arguments stand for, or that a part of a chain takes from outside.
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

constexpr bool bind_operand(const Operand& pattern, const Operand& actual, Index position, Bindings& bindings) {
    if (pattern.is(Operand::Kind::result)) return actual == Operand::result(position + pattern.index);
    if (!pattern.is(Operand::Kind::argument)) return actual == pattern;
    if (actual.is(Operand::Kind::result) && actual.index >= position) return false;
    Operand& bound = bindings.operands[pattern.index];
    if (bound.is(Operand::Kind::none)) bound = actual;
    bindings.count = greater(bindings.count, pattern.index + 1);
    return bound == actual;
}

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

/// Whether `pattern` stands at `position`, wired alike, with none of its inner values read later.
constexpr bool matches(Links chain, Index position, Links pattern, Bindings& bindings) {
    const Index end = position + size_of(pattern);
    bindings = {};
    if (end > size_of(chain) || !bind_links(chain, position, pattern, 0, bindings)) return false;
    for (Index inner = position; inner < end - 1; ++inner) {
        if (last_reader(chain, Operand::result(inner)) >= end) return false;
    }
    return true;
}

/// `link`, from after a replacement that made the chain shorter by `removed` links from `position` on.
constexpr Link renumbered(Link link, Index position, Index removed) {
    for (Operand& operand : link.operands) {
        if (operand.is(Operand::Kind::result) && operand.index >= position) operand.index -= removed;
    }
    return link;
}

/// `link` as a member of the chain that begins at `first`: what came before is that chain's `inputs`.
constexpr Link detached(Link link, Index first, Bindings& inputs) {
    for (Operand& operand : link.operands) {
        if (operand.is(Operand::Kind::result) && operand.index >= first) {
            operand.index -= first;
        } else if (operand.is(Operand::Kind::result) || operand.is(Operand::Kind::argument)) {
            operand = Operand::argument(inputs.intern(operand));
        }
    }
    return link;
}

/// Whether the link after the anchor is the only reader of the anchor's result, and so can run in its registers.
constexpr bool follows_anchor_alone(Links chain) {
    return size_of(chain) > 1 && chain[1].arity == 1 && last_reader(chain, Operand::result(0)) == 1;
}

}  // namespace zant::inline ZANT_TARGET::detail
