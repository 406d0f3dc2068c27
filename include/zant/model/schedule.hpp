// Decides a model's steps, and where each value lies. One that is bound for a Concat or an output is computed there.
#pragma once

#include <optional>

#include "../kernels/lines.hpp"
#include "../memory/address.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A piece of memory that values are views of.
struct Region {
    Address::Space space = Address::Space::arena;
    Index floats = 0;
    /// Which input, output or parameter; -1 for a constant that is just `number`.
    Index index = -1;
    float number = 0;
    /// The first and the last step that use it.
    Index first = -1;
    Index last = -1;
};

struct Place {
    Index region = -1;
    /// In elements, as the strides are.
    Index offset = 0;
    Layout layout{};
    ElementType type = ElementType::float32;

    [[nodiscard]] constexpr Place with(const Layout& other) const { return {region, offset, other, type}; }
};

/// A step before it has a kernel. Its tensors are numbers of places, and -1 is an absent one.
struct Job {
    /// The node that opens its stage, or -1 for a copy.
    Index head = -1;
    Dims order{};
    Lines lines{};
    Index grid[1 + max_operands]{};
    Index grid_tensors = 0;
    Index inputs[4]{-1, -1, -1, -1};
};

template <Index Nodes, Index Parameters>
struct Schedule {
    /// The first are those of the nodes.
    Bounded<Place, 3 * Nodes + Parameters> places;
    Bounded<Region, 2 * Nodes + Parameters> regions;
    Bounded<Job, 2 * Nodes> jobs;
};

/// How far a place may differ from the dense layout that a kernel would like.
enum class Leeway : std::uint8_t { any, same_inner_axis, none };

class Scheduler {
public:
    template <Index Entries, Index Nodes, Index Parameters>
    constexpr Scheduler(const Network<Entries>& network, Schedule<Nodes, Parameters>& schedule)
        : nodes_{network.nodes.items},
          parameters_{network.parameters.items},
          places_{schedule.places.pile()},
          regions_{schedule.regions.pile()},
          jobs_{schedule.jobs.pile()} {
        schedule.places.size = Nodes;
        for (Index i = 0; i < Nodes; ++i) {
            const Node& node = nodes_[i];
            if (node.kind != Node::Kind::input && node.kind != Node::Kind::output) continue;
            const auto space = node.kind == Node::Kind::input ? Address::Space::input : Address::Space::output;
            places_[i] = {regions_.push({space, node.shape.product(), node.position}), 0, dense(node.shape), node.type};
        }
    }

    [[nodiscard]] constexpr const Layout& layout(Index place) const { return places_[place].layout; }

    constexpr Index place_of(const Operand& operand) {
        if (operand.is(Operand::Kind::none)) return -1;
        if (operand.is(Operand::Kind::result)) return operand.index;
        const bool is_number = operand.is(Operand::Kind::constant);
        const Shape shape = is_number ? Shape{} : parameters_[operand.index].shape;
        const Region region{Address::Space::constant, shape.product(), is_number ? -1 : operand.index, operand.value};
        return places_.push({regions_.push(region), 0, dense(shape)});
    }

    /// The place of a copy that is dense in `order`.
    constexpr Index relaid(Index place, const Dims& order) {
        const Index target = places_.push(temporary(dense(layout(place).shape, order), places_[place].type));
        copy(place, target);
        return target;
    }

    /// Adds a job whose first tensor is the node that it computes.
    constexpr void compute(const Job& job, bool takes_any_strides) {
        choose(job.grid[0], job.order, takes_any_strides ? Leeway::any : Leeway::none);
        add(job);
    }

    /// Gives a node that computes nothing its place, by way of copies if need be.
    constexpr void pass_through(Index id) {
        const Node& node = nodes_[id];
        if (node.kind == Node::Kind::output) copy(node.source(), id);
        if (node.kind == Node::Kind::transpose) {
            places_[id] = places_[node.source()].with(transposed(layout(node.source()), node.permutation));
        }
        if (node.kind == Node::Kind::reshape) reshape(id, node.source());
        for (Index i = node.position; i < id && node.kind == Node::Kind::concat; ++i) {
            if (nodes_[i].whole != id) continue;
            places_[i] = place_of_piece(nodes_[i], layout(nodes_[i].source()));
            copy(nodes_[i].source(), i);
        }
    }

private:
    constexpr void add(const Job& job) {
        const Index step = jobs_.push(job);
        const auto use = [&](Index place) {
            if (place < 0) return;
            Region& region = regions_[places_[place].region];
            if (region.first < 0) region.first = step;
            region.last = step;
        };
        for (Index i = 0; i < job.grid_tensors; ++i) use(job.grid[i]);
        for (const Index place : job.inputs) use(place);
    }

    constexpr void copy(Index source, Index target) {
        const Place& from = places_[source];
        const Place& to = places_[target];
        if (from.region == to.region && from.offset == to.offset && same_places(from.layout, to.layout)) return;
        add({.grid = {target, source}, .grid_tensors = 2});
    }

    constexpr void reshape(Index id, Index source) {
        const Shape& shape = nodes_[id].shape;
        if (const std::optional<Layout> view = reshaped(layout(source), shape)) {
            places_[id] = places_[source].with(*view);
            return;
        }
        choose(id, row_major_order(shape.size()), Leeway::none);
        copy(source, places_.push(places_[id].with(dense(nodes_[source].shape))));
    }

    constexpr Place temporary(const Layout& wish, ElementType type) {
        const Index floats = ceil_div(wish.shape.product() * size_of(type), float_bytes);
        return {regions_.push({Address::Space::arena, floats}), 0, wish, type};
    }

    static constexpr bool suits(const Layout& offer, const Layout& wish, Leeway leeway) {
        if (leeway == Leeway::none) return same_places(offer, wish);
        for (Index axis = 0; axis < wish.rank() && leeway == Leeway::same_inner_axis; ++axis) {
            if (wish.shape[axis] > 1 && wish.strides[axis] == 1 && offer.strides[axis] != 1) return false;
        }
        return true;
    }

    /// Places a node for a kernel that would like it dense in `order`.
    constexpr void choose(Index id, const Dims& order, Leeway leeway) {
        const Node& node = nodes_[id];
        Layout wish = dense(node.shape, order);
        // Other readers would pay for a layout that suits only the destination.
        if (leeway == Leeway::any && node.readers > 1) leeway = Leeway::same_inner_axis;
        if (const Place home = find_home(id, wish); home.region >= 0 && suits(home.layout, wish, leeway)) {
            places_[id] = home;
            return;
        }
        if (leeway == Leeway::any && node.destination >= 0) {
            const Node& next = nodes_[node.destination];
            if (next.kind == Node::Kind::reshape && !reshaped(wish, next.shape)) wish = dense(node.shape);
        }
        places_[id] = temporary(wish, node.type);
    }

    /// The place that makes the node's destination cost nothing, or none.
    constexpr Place find_home(Index id, const Layout& wish) {
        const Index next_id = nodes_[id].destination;
        if (next_id < 0) return {};
        const Node& next = nodes_[next_id];
        if (next.kind == Node::Kind::output) return places_[next_id];
        if (next.kind == Node::Kind::piece) return place_of_piece(next, wish);
        if (next.kind == Node::Kind::transpose) {
            const Place home = find_home(next_id, transposed(wish, next.permutation));
            return home.region < 0 ? home : home.with(transposed(home.layout, inverse(next.permutation)));
        }
        const Place home = find_home(next_id, reshaped(wish, next.shape).value_or(dense(next.shape)));
        const std::optional<Layout> view = home.region < 0 ? std::nullopt : reshaped(home.layout, wish.shape);
        return view ? home.with(*view) : Place{};
    }

    /// The first piece that asks gives the concat its order.
    constexpr Place place_of_piece(const Node& piece, const Layout& wish) {
        if (places_[piece.whole].region < 0) choose(piece.whole, order_of(wish), Leeway::any);
        Place place = places_[piece.whole];
        place.offset += piece.position * place.layout.strides[nodes_[piece.whole].axis];
        place.layout.shape = piece.shape;
        return place;
    }

    const Node* nodes_;
    const Learned* parameters_;
    Pile<Place> places_;
    Pile<Region> regions_;
    Pile<Job> jobs_;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
