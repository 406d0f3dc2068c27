// LSTM, GRU and RNN against the equations of their specification.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

/// A random layer. Absent inputs hold what the specification takes for them.
struct RecurrentLayer {
    using Vector = std::vector<double>;

    Index gates = 1;
    /// `linear_before_reset` or `input_forget`.
    bool variant = false;
    bool reversed = false;
    /// HardSigmoid, Relu and Softsign in place of the usual functions.
    bool unusual = false;
    double limit = endless;
    Array x, w, r, bias, lengths, initial_h, initial_c, peepholes;

    [[nodiscard]] double gate(double v) const {
        v = std::clamp(v, -limit, limit);
        return unusual ? std::clamp(0.25 * v + 0.5, 0.0, 1.0) : 1 / (1 + std::exp(-v));
    }

    [[nodiscard]] double candidate(double v) const {
        v = std::clamp(v, -limit, limit);
        return unusual ? std::max(v, 0.0) : std::tanh(v);
    }

    /// Row `row` of W (`side` 0) or of R (1) times `v`, plus its bias.
    [[nodiscard]] double affine(Index side, Index d, Index row, const Vector& v) const {
        double total = bias.at({d, side * r.shape[1] + row});
        const double* weights = &(side == 0 ? w : r).values[(d * r.shape[1] + row) * std::ssize(v)];
        for (std::size_t k = 0; k < v.size(); ++k) total += weights[k] * v[k];
        return total;
    }

    [[nodiscard]] Vector step(Index d, const Vector& input, const Vector& h, Vector& c) const {
        const Index size = std::ssize(h);
        const auto both = [&](Index g, Index j, const Vector& state) {
            return affine(0, d, g * size + j, input) + affine(1, d, g * size + j, state);
        };
        Vector next = h;
        Vector reset = h;
        for (Index j = 0; j < size && gates == 3; ++j) reset[j] *= gate(both(1, j, h));
        for (Index j = 0; j < size; ++j) {
            if (gates == 1) {
                next[j] = candidate(both(0, j, h));
            } else if (gates == 3) {
                const double linear =
                    affine(0, d, 2 * size + j, input) + gate(both(1, j, h)) * affine(1, d, 2 * size + j, h);
                const double update = gate(both(0, j, h));
                next[j] = (1 - update) * candidate(variant ? linear : both(2, j, reset)) + update * h[j];
            } else {
                const auto peeking = [&](Index g) {
                    return gate(both(g, j, h) + peepholes.at({d, g * size + j}) * c[j]);
                };
                c[j] = (variant ? 1 - peeking(0) : peeking(2)) * c[j] + peeking(0) * candidate(both(3, j, h));
                next[j] = peeking(1) * (unusual ? c[j] / (1 + std::abs(c[j])) : std::tanh(c[j]));
            }
        }
        return next;
    }

    /// Y, Y_h and Y_c, with time first.
    [[nodiscard]] std::vector<Array> results() const {
        const Shape& state = initial_h.shape;
        std::vector<Array> y{Array{detail::concatenated({x.shape[0]}, state)}, initial_h, initial_c};
        const auto row = [](const Array& array, Index i, Index k) {
            const auto first = array.values.begin() + (i * array.shape[1] + k) * array.shape[2];
            return Vector(first, first + array.shape[2]);
        };
        for (Index track = 0; track < state[0] * state[1]; ++track) {
            const Index d = track / state[1];
            const Index b = track % state[1];
            const auto length = static_cast<Index>(lengths.values[b]);
            Vector h = row(initial_h, d, b);
            Vector c = row(initial_c, d, b);
            for (Index done = 0; done < length; ++done) {
                const Index t = reversed || d == 1 ? length - 1 - done : done;
                h = step(d, row(x, t, b), h, c);
                std::ranges::copy(h, &y[0].at({t, d, b, 0}));
            }
            std::ranges::copy(h, &y[1].at({d, b, 0}));
            std::ranges::copy(c, &y[2].at({d, b, 0}));
        }
        y.resize(gates == 4 ? 3 : 2);
        return y;
    }

    [[nodiscard]] Attributes attributes() const {
        const Index directions = r.shape[0];
        const char* one_way = reversed ? "reverse" : "forward";
        Attributes result{{"hidden_size", r.shape[2]}, {"direction", directions == 2 ? "bidirectional" : one_way}};
        if (gates > 1) result.emplace_back(gates == 3 ? "linear_before_reset" : "input_forget", variant);
        if (limit < endless) result.emplace_back("clip", limit);
        if (!unusual) return result;
        Names names;
        for (Index d = 0; d < directions; ++d) {
            if (gates > 1) names.emplace_back("HardSigmoid");
            names.emplace_back("Relu");
            if (gates == 4) names.emplace_back("Softsign");
        }
        result.emplace_back("activations", names);
        if (gates > 1) result.emplace_back("activation_alpha", Vector(directions, 0.25));
        return result;
    }
};

inline void check_recurrent(const std::string& op_type, Index gates, Index hidden, std::uint64_t seed) {
    Net net{seed};
    Random& random = net.random;
    const Index directions = random.between(1, 2);
    const Index steps = random.between(1, 5);
    const Index batch = random.among({1, 3, hidden < 20 ? 50 : 5});
    const bool batch_first = random.one_in(3);
    RecurrentLayer layer;
    layer.gates = gates;
    layer.variant = random.one_in(2);
    layer.reversed = directions == 1 && random.one_in(2);
    layer.unusual = random.one_in(4);
    layer.limit = random.one_in(4) ? 0.75 : endless;
    const auto oriented = [&](const Array& array) { return batch_first ? transposed(array, {1, 0, 2}) : array; };
    const auto fed = [&](const Array& array) { return stored_input(net, array, all_storages[random.between(0, 3)]); };
    const auto weights = [&](Array& array, const Shape& shape) {
        array = random.weights(shape, shape.back());
        return random.one_in(4) ? fed(array) : net.constant(array);
    };
    const auto optional = [&](Array& array, const Shape& shape, bool possible) {
        array = Array{shape};
        if (!possible || random.one_in(3)) return Expr{};
        return shape.size() == 2 ? weights(array, shape) : fed(oriented(array = random.array(shape)));
    };
    const bool has_lengths = random.one_in(2);
    layer.lengths = tabulated({batch}, [&](const Dims& /*at*/) {
        return static_cast<double>(random.between(has_lengths ? 0 : steps, steps));
    });
    layer.x = random.array({steps, batch, 6});
    const std::vector<Expr> inputs{fed(oriented(layer.x)),
                                   weights(layer.w, {directions, gates * hidden, 6}),
                                   weights(layer.r, {directions, gates * hidden, hidden}),
                                   optional(layer.bias, {directions, 2 * gates * hidden}, true),
                                   has_lengths ? net.input(layer.lengths, ElementType::int32) : Expr{},
                                   optional(layer.initial_h, {directions, batch, hidden}, true),
                                   optional(layer.initial_c, {directions, batch, hidden}, gates == 4),
                                   optional(layer.peepholes, {directions, 3 * hidden}, gates == 4)};
    std::vector<Array> results = layer.results();
    if (batch_first) results[0] = transposed(results[0], {2, 0, 1, 3});
    for (std::size_t i = 1; i < results.size(); ++i) results[i] = oriented(results[i]);
    Attributes attributes = layer.attributes();
    attributes.emplace_back("layout", batch_first);
    const std::vector<Expr> y = net.nodes(op_type, inputs, results, attributes);
    INFO("seed ", seed);
    net.check(y);
    net.check({concat({y[1], y.back(), relu(y[1])}, 2)});
}

TEST_CASE("recurrent layers with every option") {
    std::uint64_t seed = 0;
    for (const Index hidden : {1, 4, 7, 16, 17, 40}) {
        for (int repeat = 0; repeat < 4; ++repeat) {
            check_recurrent("LSTM", 4, hidden, ++seed);
            check_recurrent("GRU", 3, hidden, ++seed);
            check_recurrent("RNN", 1, hidden, ++seed);
        }
    }
}

TEST_CASE("recurrent layers that make no sense are declined") {
    Net net;
    const Expr x = net.input(Shape{5, 2, 3});
    const Expr w = net.constant(Shape{1, 12, 3});
    const Expr r = net.constant(Shape{1, 12, 4});
    net.declines("R is 1x12x4, but must be 1x16x4", "LSTM", {x, w, r});
    net.declines("R is 1x12x4, but must be 2x12x4", "GRU", {x, w, r}, {{"direction", "bidirectional"}});
    net.declines("W is 1x12x4, but must be 1x12x3", "GRU", {x, r, r});
    net.declines("input 1 is missing", "GRU", {x, {}, r});
    net.declines("hidden_size is 5", "GRU", {x, w, r}, {{"hidden_size", 5}});
    net.declines("initial_h is 5x2x3, but must be 1x2x4", "GRU", {x, w, r, {}, {}, x});
    net.declines("\"Gelu\" is not supported", "GRU", {x, w, r}, {{"activations", Names{"Sigmoid", "Gelu"}}});
    net.declines("has 1 names, but 2", "GRU", {x, w, r}, {{"activations", Names{"Sigmoid"}}});
    net.declines("6 is out of range", "GRU", {x, w, r, {}, net.list({5, 6}, ElementType::int32)});
    net.declines("-1 is out of range", "GRU", {x, w, r, {}, net.input(Array{{2}, -1}, ElementType::int32)});
}

TEST_CASE("a recurrent layer over no time steps keeps its state") {
    Net net;
    const Expr state = net.input(Shape{1, 2, 4});
    net.check(net.nodes(
        "RNN", {net.input(Array{{0, 2, 3}}), net.constant(Shape{1, 4, 3}), net.constant(Shape{1, 4, 4}), {}, {}, state},
        {Array{{0, 1, 2, 4}}, state.value}));
}

}  // namespace zant::test::nets
