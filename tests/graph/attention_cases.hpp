// Attention becomes one step, and what only looks like it does not.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

/// Two heads, split off the features as transformers do.
struct Heads : Net {
    Heads(std::uint64_t seed, Index queries, Index keys, Index depth, Index width)
        : Net{seed},
          q{split_off(queries, depth, {0, 2, 1, 3})},
          k{split_off(keys, depth, {0, 2, 3, 1})},
          v{split_off(keys, width, {0, 2, 1, 3})} {}

    Expr split_off(Index length, Index features, const Dims& permutation) {
        return transpose(input(Shape{2, length, 2, features}), permutation);
    }

    Expr q;
    Expr k;
    Expr v;
};

TEST_CASE("attention is one step, for any size, scale and mask") {
    Random sizes{7};
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        const Index queries = sizes.between(1, seed % 3 == 0 ? 110 : 20);
        const Index keys = sizes.between(2, 90);
        const Index width = sizes.between(1, 80);
        Heads net{seed, queries, keys, sizes.between(1, 20), width};
        const Expr by_key = net.input(Shape{2, 1, 1, keys});
        const Expr by_pair = net.constant(Shape{queries, keys});
        CHECK(net.check({matmul(softmax(matmul(net.q, net.k), -1), net.v)}) == "Attention");
        CHECK(net.check({matmul(softmax(matmul(net.q, net.k) / 3 + by_key, -1), net.v)}) == "Attention");
        CHECK(net.check({relu(matmul(softmax(by_pair + matmul(net.q * 0.5, -2 * net.k), -1), net.v))}) ==
              "Attention, Relu");
        const Expr heads = matmul(softmax(matmul(net.q, net.input(Shape{net.q.shape()[3], keys})), -1), net.v);
        CHECK(net.check({relu(reshape(transpose(heads, {0, 2, 1, 3}), {2, queries, 2 * width}))})
                  .starts_with("Attention | Relu"));
    }
}

TEST_CASE("attention for a query or two, as in decoding") {
    for (const Index queries : {1, 2}) {
        Heads net{3, queries, 75, 20, 70};
        const Expr mask = net.input(Shape{2, 1, 1, 75});
        CHECK(net.check({matmul(softmax(matmul(net.q, net.k), -1), net.v)}) == "Attention");
        CHECK(net.check({relu(matmul(softmax(matmul(net.q, net.k) / 3 + mask, -1), net.v))}) == "Attention, Relu");
    }
}

TEST_CASE("look-alikes of attention stay as they are") {
    Heads net{1, 6, 6, 4, 4};
    const Expr scores = matmul(net.q, net.k);
    const Expr weights = softmax(scores, -1);
    CHECK(!mentions(net.check({matmul(softmax(scores, 2), net.v)}), "Attention"));
    CHECK(!mentions(net.check({matmul(weights, net.v), weights}), "Attention"));
    CHECK(!mentions(net.check({matmul(weights, net.v), scores}), "Attention"));
    CHECK(!mentions(net.check({matmul(net.k, weights)}), "Attention"));
    CHECK(!mentions(net.check({matmul(softmax(scores * net.input(Shape{6}), -1), net.v)}), "Attention"));
    CHECK(!mentions(net.check({matmul(softmax(scores + net.input(Shape{3, 1, 1, 1, 6}), -1), net.v)}), "Attention"));
}

}  // namespace zant::test::nets
