// Decides where each value of a network lies. `Model` and the walker share it.
//
// Transpose, Reshape and Concat compute nothing: they cost a copy only if their input lies in the wrong place. So
// before a kernel computes a value, placement looks ahead through such readers for a *destination*: an output, or a
// part of a Concat's result. If the kernel can write that layout, it computes the value there.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "storage.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How far a place may differ from the dense layout that a kernel prefers.
enum class Fit : std::uint8_t { any, same_inner_axis, exact };

/// A reader of a value, as placement sees it: a node that only moves data, or some `other`.
struct Rearrangement {
    enum class Kind : std::uint8_t { other, concat, transpose, reshape };

    Kind kind = Kind::other;
    /// The value that the node gives.
    Index result = -1;
    /// Where the value lies within a concat's result.
    Index axis = 0;
    Index start = 0;
    Dims permutation{};
};

/// `Graph` numbers its values, and has these functions of a value: `shape`, `type`, `output_position` (or -1),
/// `reader_count`, and `reader(value, i)`, a `Rearrangement`.
template <class Graph>
class Placement {
public:
    ZANT_NOINLINE constexpr Placement(const Graph& graph, Index values) : graph_{graph}, places_(values, Placed{}) {}

    [[nodiscard]] constexpr std::span<Storage> storages() { return storages_; }
    [[nodiscard]] constexpr const Placed& output(Index position) const { return outputs_[position]; }

    /// Where a value lies; absent if that is not decided yet.
    [[nodiscard]] constexpr const Placed& of(Index value) const { return places_[value]; }
    constexpr void set(Index value, const Placed& place) { places_[value] = place; }

    /// A new storage that holds one tensor, whose `layout` is dense.
    ZANT_NOINLINE constexpr Placed add(Address::Space space, Index index, ElementType type, const Layout& layout) {
        const Placed place{std::ssize(storages_), 0, layout, type};
        storages_.push_back({space, index, place.bytes()});
        return place;
    }

    constexpr Placed temporary(ElementType type, const Layout& layout) {
        return add(Address::Space::arena, 0, type, layout);
    }

    constexpr void add_input(Index position, Index value) {
        places_[value] = add(Address::Space::input, position, graph_.type(value), dense(graph_.shape(value)));
    }

    /// The outputs are added in their order.
    constexpr void add_output(Index value) {
        outputs_.push_back(
            add(Address::Space::output, std::ssize(outputs_), graph_.type(value), dense(graph_.shape(value))));
    }

    /// Chooses where to compute a value, for a kernel that prefers it dense in `order`.
    ZANT_NOINLINE constexpr Placed choose(Index value, const Dims& order, Fit fit) {
        if (places_[value]) return places_[value];
        const Layout preferred = dense(graph_.shape(value), order);
        // Other readers would pay for a layout that suits only the destination.
        const bool has_other_readers = graph_.reader_count(value) + (graph_.output_position(value) >= 0 ? 1 : 0) > 1;
        if (fit == Fit::any && has_other_readers) fit = Fit::same_inner_axis;
        Claims claims;
        budget_ = search_budget;
        const Placed destination = find_destination(value, preferred, fit != Fit::any, claims);
        if (!destination || !suits(destination.layout, preferred, fit))
            return places_[value] = temporary(graph_.type(value), preferred);
        if (claims.new_storage) temporary(graph_.type(value), claims.new_storage.layout);
        for (const Claim& claim : claims.places) places_[claim.value] = claim.place;
        return places_[value] = destination;
    }

    /// Places `value`, which is `source` under another shape. Where strides cannot express that, it calls
    /// `copy(from, to)`, and the copy keeps the source's fastest axis if the new shape has that axis too.
    ZANT_NOINLINE constexpr void reshape(Index value, const Placed& source, auto copy) {
        // A shorter axis fills too little of a vector to be worth keeping.
        constexpr Index worth_keeping = 4;
        const Shape shape = graph_.shape(value);
        if (const std::optional<Layout> layout = reshaped(source.layout, shape)) {
            places_[value] = source.with(*layout);
            return;
        }
        const Shape& own = source.shape();
        Dims order = row_major_order(shape.size());
        for (Index from = 0; from < own.size(); ++from) {
            for (Index to = 0; to < shape.size() && source.layout.strides[from] == 1 && own[from] >= worth_keeping;
                 ++to) {
                const Dims keeping = order_ending_in(shape.size(), to);
                if (shape[to] == own[from] && shape.product(0, to) == own.product(0, from) &&
                    reshaped(dense(shape, keeping), own))
                    order = keeping;
            }
        }
        const Placed target = choose(value, order, Fit::any);
        if (const std::optional<Layout> layout = reshaped(target.layout, own)) {
            copy(source, target.with(*layout));
            return;
        }
        const Placed between = temporary(source.type, dense(own));
        copy(source, between);
        copy(between.with(dense(shape)), target);
    }

    /// Places `value`, which is the pieces joined along `axis`, and calls `copy(from, to)` for each.
    ZANT_NOINLINE constexpr void join(Index value, Index axis, std::span<const Placed> pieces, auto copy) {
        const Placed* largest = pieces.data();
        for (const Placed& piece : pieces) largest = piece.shape()[axis] > largest->shape()[axis] ? &piece : largest;
        const Placed whole = choose(value, order_of(largest->layout), Fit::any);
        Index start = 0;
        for (const Placed& piece : pieces) {
            copy(piece, whole.narrowed(axis, start, piece.shape()[axis]));
            start += piece.shape()[axis];
        }
    }

private:
    struct Claim {
        Index value;
        Placed place;
    };

    /// The decisions that a destination implies, which take effect only if it is chosen: the places of the values
    /// between here and there, and perhaps a new storage for the last of them.
    struct Claims {
        std::vector<Claim> places;
        Placed new_storage;
    };

    /// The most readers that one search visits, so that planning stays linear.
    static constexpr Index search_budget = 32;

    static constexpr bool suits(const Layout& offered, const Layout& preferred, Fit fit) {
        if (fit == Fit::exact) return same_places(offered, preferred);
        for (Index axis = 0; axis < preferred.rank() && fit == Fit::same_inner_axis; ++axis) {
            if (preferred.shape[axis] > 1 && preferred.strides[axis] == 1 && offered.strides[axis] != 1) return false;
        }
        return true;
    }

    /// Looks through the readers of `value` for a place that saves a copy, and returns an absent one if there is none.
    /// With `keeps_inner_axis`, the place must have the same fastest axis as `preferred`.
    ZANT_NOINLINE constexpr Placed find_destination(Index value, const Layout& preferred, bool keeps_inner_axis,
                                                    Claims& claims) {
        const auto is_acceptable = [&](const Placed& place) {
            return place && suits(place.layout, preferred, keeps_inner_axis ? Fit::same_inner_axis : Fit::any);
        };
        if (places_[value]) return places_[value];
        if (const Index position = graph_.output_position(value); position >= 0 && is_acceptable(outputs_[position]))
            return outputs_[position];
        for (Index i = 0; i < graph_.reader_count(value) && --budget_ >= 0; ++i) {
            const Rearrangement reader = graph_.reader(value, i);
            if (reader.kind == Rearrangement::Kind::other) continue;
            Claims attempt;
            const Placed place = destination_through(reader, preferred, keeps_inner_axis, attempt);
            if (!is_acceptable(place)) continue;
            claims = std::move(attempt);
            return place;
        }
        return {};
    }

    ZANT_NOINLINE constexpr Placed claim_storage(Index value, const Layout& layout, Claims& claims) const {
        claims.new_storage = {std::ssize(storages_), 0, layout, graph_.type(value)};
        claims.places.push_back({value, claims.new_storage});
        return claims.new_storage;
    }

    /// Where a value must lie so that its `reader` needs no copy.
    ZANT_NOINLINE constexpr Placed destination_through(const Rearrangement& reader, const Layout& preferred,
                                                       bool keeps_inner_axis, Claims& claims) {
        const Index next = reader.result;
        const Shape shape = graph_.shape(next);
        if (reader.kind == Rearrangement::Kind::concat) {
            const Layout layout = dense(shape, order_of(preferred));
            Placed whole = find_destination(next, layout, keeps_inner_axis || graph_.reader_count(next) > 0, claims);
            if (whole) claims.places.push_back({next, whole});
            if (!whole) whole = claim_storage(next, layout, claims);
            return whole.narrowed(reader.axis, reader.start, preferred.shape[reader.axis]);
        }
        if (reader.kind == Rearrangement::Kind::transpose) {
            const Placed after =
                find_destination(next, transposed(preferred, reader.permutation), keeps_inner_axis, claims);
            return after ? after.with(transposed(after.layout, inverse(reader.permutation))) : after;
        }
        const std::optional<Layout> viewed = reshaped(preferred, shape);
        Placed after = find_destination(next, viewed.value_or(dense(shape)), keeps_inner_axis, claims);
        if (!after && !viewed) after = claim_storage(next, dense(shape), claims);
        const std::optional<Layout> layout = after ? reshaped(after.layout, preferred.shape) : std::nullopt;
        return layout ? after.with(*layout) : Placed{};
    }

    Graph graph_;
    std::vector<Placed> places_;
    std::vector<Placed> outputs_;
    std::vector<Storage> storages_;
    Index budget_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
