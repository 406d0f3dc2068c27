// Decides where each value lies. A value that is bound for a Concat or an output is computed there, and needs no copy.
#pragma once

#include <optional>
#include <vector>

#include "graph.hpp"
#include "plan.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A piece of memory that values are views of.
struct Storage {
    Address::Space space;
    /// Which input or output.
    Index index = 0;
    Index bytes = 0;
    Tensor constant{};
};

/// A value in memory. The default is an absent input.
struct Placed {
    Index storage = -1;
    /// In elements, as the strides are.
    Index offset = 0;
    Layout layout;
    ElementType type = ElementType::float32;

    explicit operator bool() const { return storage >= 0; }
    [[nodiscard]] const Shape& shape() const { return layout.shape; }
    [[nodiscard]] Placed with(const Layout& other) const { return {storage, offset, other, type}; }

    /// `size` elements along `axis`, from `start` on.
    [[nodiscard]] Placed narrowed(Index axis, Index start, Index size) const {
        Placed result = *this;
        result.offset += start * layout.strides[axis];
        result.layout.shape[axis] = size;
        return result;
    }

    [[nodiscard]] bool is_at(const Placed& other) const {
        return storage == other.storage && offset == other.offset && same_places(layout, other.layout);
    }
};

/// How far a place may differ from the dense layout that a kernel would like.
enum class Fit : std::uint8_t { any, same_inner_axis, exact };

class Placement {
public:
    ZANT_COLD explicit Placement(const Graph& graph) : graph_{&graph}, places_(graph.values.size()) {
        for (Index i = 0; i < std::ssize(graph.inputs); ++i) {
            const ValueId id = graph.inputs[i];
            if (id != no_value && !graph[id].constant) places_[id] = port(Address::Space::input, i, id);
        }
        for (Index i = 0; i < std::ssize(graph.outputs); ++i)
            outputs_.push_back(port(Address::Space::output, i, graph.outputs[i]));
    }

    [[nodiscard]] const std::vector<Storage>& storages() const { return storages_; }
    [[nodiscard]] const Placed& output(Index position) const { return outputs_[position]; }
    void set(ValueId id, const Placed& place) { places_[id] = place; }
    [[nodiscard]] bool is_at(ValueId id, const Placed& place) const {
        return id != no_value && places_[id].is_at(place);
    }

    /// Where a value lies that is computed already.
    ZANT_COLD Placed of(ValueId id) {
        if (id == no_value) return {};
        if (!places_[id]) places_[id] = constant((*graph_)[id].constant);
        return places_[id];
    }

    ZANT_COLD Placed constant(const Tensor& tensor) {
        storages_.push_back({Address::Space::constant, 0, std::ssize(tensor.bytes()), tensor});
        return {std::ssize(storages_) - 1, 0, dense(tensor.shape()), tensor.type()};
    }

    /// `layout` is dense.
    ZANT_COLD Placed temporary(ElementType type, const Layout& layout) {
        storages_.push_back({Address::Space::arena, 0, checked_bytes(type, layout.shape)});
        return {std::ssize(storages_) - 1, 0, layout, type};
    }

    /// Chooses where to compute a value, for a kernel that would like it dense in `order`.
    ZANT_COLD Placed choose(ValueId id, const Dims& order, Fit fit) {
        if (places_[id]) return places_[id];
        const Value& value = (*graph_)[id];
        const Layout wish = dense(value.shape, order);
        // Other readers would pay for a layout that suits only the destination.
        if (fit == Fit::any && graph_->uses[id].size() + (graph_->output_position[id] >= 0 ? 1 : 0) > 1)
            fit = Fit::same_inner_axis;
        Claims claims;
        budget_ = search_budget;
        std::optional<Placed> home = find_home(id, wish, fit != Fit::any, claims);
        if (!home || !suits(home->layout, wish, fit)) return places_[id] = temporary(value.type, wish);
        if (claims.root) temporary(value.type, *claims.root);
        for (const auto& [other, place] : claims.places) places_[other] = place;
        return places_[id] = *home;
    }

private:
    /// What taking a home commits to: the places of values on the way, and perhaps a new storage for the last.
    struct Claims {
        std::vector<std::pair<ValueId, Placed>> places;
        std::optional<Layout> root;
    };

    /// The most readers that one search visits, so that planning stays linear.
    static constexpr Index search_budget = 32;

    static bool suits(const Layout& offer, const Layout& wish, Fit fit) {
        if (fit == Fit::exact) return same_places(offer, wish);
        for (Index axis = 0; axis < wish.rank() && fit == Fit::same_inner_axis; ++axis) {
            if (wish.shape[axis] > 1 && wish.strides[axis] == 1 && offer.strides[axis] != 1) return false;
        }
        return true;
    }

    ZANT_COLD Placed port(Address::Space space, Index position, ValueId id) {
        const Value& value = (*graph_)[id];
        storages_.push_back({space, position, checked_bytes(value.type, value.shape)});
        return {std::ssize(storages_) - 1, 0, dense(value.shape), value.type};
    }

    ZANT_COLD std::optional<Placed> find_home(ValueId id, const Layout& wish, bool strict, Claims& claims) {
        const auto acceptable = [&](const std::optional<Placed>& home) {
            return home && suits(home->layout, wish, strict ? Fit::same_inner_axis : Fit::any);
        };
        if (places_[id]) return places_[id];
        if (const Index position = graph_->output_position[id]; position >= 0 && acceptable(outputs_[position])) {
            return outputs_[position];
        }
        for (const Graph::Use& use : graph_->uses[id]) {
            if (--budget_ < 0) break;
            Claims attempt;
            std::optional<Placed> home = home_through(use, wish, strict, attempt);
            if (!acceptable(home)) continue;
            claims = std::move(attempt);
            return home;
        }
        return std::nullopt;
    }

    ZANT_COLD Placed claim_root(ValueId id, const Layout& layout, Claims& claims) const {
        claims.root = layout;
        return claims.places.emplace_back(id, Placed{std::ssize(storages_), 0, layout, (*graph_)[id].type}).second;
    }

    /// The place that makes the reader `use` cost nothing.
    ZANT_COLD std::optional<Placed> home_through(const Graph::Use& use, const Layout& wish, bool strict,
                                                 Claims& claims) {
        const Node& node = graph_->nodes[use.node];
        const ValueId next = node.output();
        const Value& result = (*graph_)[next];
        if (const auto* concat = node.as<ConcatNode>()) {
            const Layout whole = dense(result.shape, order_of(wish));
            std::optional<Placed> parent = find_home(next, whole, strict || !graph_->uses[next].empty(), claims);
            if (parent) {
                claims.places.emplace_back(next, *parent);
            } else {
                parent = claim_root(next, whole, claims);
            }
            return parent->narrowed(concat->axis, concat->starts[use.position], wish.shape[concat->axis]);
        }
        const auto* view = node.as<ViewNode>();
        if (view != nullptr && view->kind == ViewNode::Kind::transpose) {
            const std::optional<Placed> parent = find_home(next, transposed(wish, view->permutation), strict, claims);
            if (parent) return parent->with(transposed(parent->layout, inverse(view->permutation)));
        } else if (view != nullptr && view->kind == ViewNode::Kind::reshape) {
            const std::optional<Layout> viewed = reshaped(wish, result.shape);
            std::optional<Placed> parent = find_home(next, viewed.value_or(dense(result.shape)), strict, claims);
            if (!parent && !viewed) parent = claim_root(next, dense(result.shape), claims);
            const std::optional<Layout> layout = parent ? reshaped(parent->layout, wish.shape) : std::nullopt;
            if (parent && layout) return parent->with(*layout);
        }
        return std::nullopt;
    }

    const Graph* graph_;
    std::vector<Placed> places_;
    std::vector<Placed> outputs_;
    std::vector<Storage> storages_;
    Index budget_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
