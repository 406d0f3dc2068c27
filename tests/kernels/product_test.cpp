#include <doctest/doctest.h>

#include <zant/fused.hpp>

#include "../support/reference.hpp"
#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

struct Factors {
    Array a;
    Array b;
};

/// Rows, depth and columns. One row, one column and whole panels each have a path of their own.
Shape random_product_sizes(Trial& trial, Index matrices) {
    Shape sizes = trial.shape(3, (trial.is_large() ? 2'000'000 : 60'000) / matrices);
    for (Index& size : sizes) size = detail::lesser(size, trial.is_large() ? 1300 : 200);
    if (trial.one_in(5)) sizes[0] = trial.among({1, 1, 2, 12});
    if (trial.one_in(4)) sizes[2] = trial.among({1, 1, 16, 32, 80});
    sizes[0] = detail::lesser(sizes[0], 1 + 60'000 / matrices / (1 + sizes[2]));
    return sizes;
}

Factors random_matrices(Trial& trial) {
    const Shape sizes = random_product_sizes(trial, 1);
    return {trial.array({sizes[0], sizes[1]}), trial.weights({sizes[1], sizes[2]}, sizes[1])};
}

Factors random_factors_of_any_rank(Trial& trial) {
    const Shape batch = trial.shape(trial.between(0, 3), 12);
    const Shape sizes = random_product_sizes(trial, detail::greater(batch.product(), 1));
    const Index depth = sizes[1];
    const Shape a = detail::concatenated(trial.narrowed(batch), {sizes[0], depth});
    const Shape b = detail::concatenated(trial.one_in(2) ? Shape{} : trial.narrowed(batch), {depth, sizes[2]});
    return {trial.array(trial.one_in(6) ? Shape{depth} : a), trial.weights(trial.one_in(6) ? Shape{depth} : b, depth)};
}

TEST_CASE("MatMul of any rank, with B constant or not") {
    CHECK(run_trials(400, [](Trial& trial) {
        const auto [a, b] = random_factors_of_any_rank(trial);
        const Array y = reference::matmul(a, b);
        if (trial.one_in(2)) {
            trial.check(Fuse<MatMul>{MatMul{trial.place("b", b)}}, {a}, y);
        } else {
            trial.check(Fuse<MatMul>{}, {a, b}, y);
        }
    }));
}

TEST_CASE("a few rows times packed weights, with every kind of C") {
    CHECK(run_trials(48, [](Trial& trial) {
        const Index rows = trial.one_in(3) ? 1 : trial.between(2, 13);
        const Index depth = trial.between(60, 130);
        const Index columns = trial.between(60, trial.is_large() ? 1100 : 200);
        const Array a = trial.array({rows, depth});
        const Array b = trial.weights({depth, columns}, depth);
        const Array c = trial.array(trial.narrowed({rows, columns}));
        const bool has_c = !trial.one_in(4);
        const Gemm op{trial.place("b", b), has_c ? trial.place("c", c) : View<const float>{}};
        trial.check(Fuse<Gemm, Relu>{op}, {a}, relu(reference::matmul(a, b) + (has_c ? c : scalar(0))));
    }));
}

TEST_CASE("thin products: a few long rows, one term, or many tiny matrices") {
    CHECK(run_trials(120, [](Trial& trial) {
        const Index kind = trial.between(0, 2);
        const Index matrices = kind == 2 ? trial.between(1, 300) : trial.between(1, 2);
        const Index rows = trial.between(1, kind == 1 ? 11 : 5);
        const Index depth = kind == 1 ? 1 : trial.between(1, kind == 2 ? 4 : 40);
        const Index columns = trial.between(1, kind == 2 ? 4 : (trial.is_large() ? 5000 : 300));
        const Array a = trial.array({matrices, rows, depth});
        const Array b = trial.weights({matrices, depth, columns}, depth);
        const Array other = trial.array(trial.narrowed({matrices, rows, columns}));
        trial.check(Fuse<MatMul>{}, {a, b}, reference::matmul(a, b));
        trial.check(Fuse<MatMul, Relu, Sub>{}, {a, b, other}, relu(reference::matmul(a, b)) - other);
    }));
}

TEST_CASE("a fully connected layer, with the bias on either side and an activation") {
    CHECK(run_trials(400, [](Trial& trial) {
        const auto [a, b] = random_factors_of_any_rank(trial);
        const Array product = reference::matmul(a, b);
        const bool is_plain = !product.shape.empty() && trial.one_in(2);
        const Array bias = trial.array(is_plain ? Shape{product.shape.back()} : trial.narrowed(product.shape));
        const Array y = product + bias;
        const MatMul matmul{trial.place("b", b)};
        const Index chain = trial.between(0, 4);
        trial.note("chain", {chain});
        if (chain == 0) {
            trial.check(Fuse<MatMul, Add>{matmul}, {a, bias}, y);
        } else if (chain == 1) {
            trial.check(Fuse<MatMul, On<Add, Arg<1>, Last>, Relu6>{}, {a, b, bias}, clip(y, 0, 6));
        } else if (chain == 2) {
            trial.check(Fuse<MatMul, Add, Tanh>{matmul}, {a, bias}, tanh(y));
        } else if (chain == 3) {
            trial.check(Fuse<MatMul, Add, HardSwish>{matmul}, {a, bias}, y * clip(y + scalar(3), 0, 6) / scalar(6));
        } else {
            trial.check(Unfused<MatMul, Add, Relu>{}, {a, b, bias}, relu(y));
        }
    }));
}

TEST_CASE("Gemm with every attribute, and B and C constant or not") {
    CHECK(run_trials(480, [](Trial& trial) {
        const Factors factors = random_matrices(trial);
        const GemmAttributes attributes{.alpha = static_cast<float>(trial.among({2, 2, 2, 1, -3, 0})) / 2,
                                        .beta = static_cast<float>(trial.among({2, 2, 2, 1, -3, 0})) / 2,
                                        .transA = trial.one_in(3),
                                        .transB = trial.one_in(2)};
        trial.note_number("alpha", attributes.alpha);
        trial.note_number("beta", attributes.beta);
        trial.note("transA, transB", {attributes.transA, attributes.transB});
        const Array a = attributes.transA ? reference::transpose(factors.a) : factors.a;
        const Array b = attributes.transB ? reference::transpose(factors.b) : factors.b;
        const Array product = scalar(attributes.alpha) * reference::matmul(factors.a, factors.b);
        const Array c = trial.array(trial.narrowed(product.shape));
        const bool has_c = !trial.one_in(4);
        const bool passes_b = trial.one_in(2);
        const bool passes_c = has_c && trial.one_in(2);
        Gemm gemm{.attributes = attributes};
        if (!passes_b) gemm.b = trial.place("b", b);
        if (has_c && !passes_c) gemm.c = trial.place("c", c);
        const Fuse<Gemm, Relu> chain{gemm};
        const Array y = relu(has_c ? product + scalar(attributes.beta) * c : product);
        if (passes_b && passes_c) {
            trial.check(chain, {a, b, c}, y);
        } else if (passes_b || passes_c) {
            trial.check(chain, {a, passes_b ? b : c}, y);
        } else {
            trial.check(chain, {a}, y);
        }
    }));
}

TEST_CASE("a product's tail reads another tensor") {
    CHECK(run_trials(160, [](Trial& trial) {
        const auto [a, b] = random_factors_of_any_rank(trial);
        const Array y = reference::matmul(a, b);
        const Array other = trial.array(trial.narrowed(y.shape));
        trial.check(Fuse<MatMul, Relu, Sub>{}, {a, b, other}, relu(y) - other);
    }));
}

}  // namespace
}  // namespace zant::test::fused
