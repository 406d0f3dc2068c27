// The operators of transformers, and the ways in which exporters spell their masks, heads and positions.
#pragma once

#include "attention_cases.hpp"

namespace zant::test::nets {

inline constexpr double lowest_float = std::numeric_limits<float>::lowest();

/// Attention on [batch, heads, tokens, features], where `adjust(score, place)` scales and masks. A query whose scores
/// are all minus infinity gives zeros.
inline Array attended(const Array& q, const Array& k, const Array& v,
                      const std::function<double(double, const Dims&)>& adjust) {
    Array y{{q.shape[0], q.shape[1], q.shape[2], v.shape[3]}};
    std::vector<double> scores(k.shape[2]);
    for (Index row = 0; row < q.shape.product(0, 3); ++row) {
        const Dims at = fused::position_of(row, detail::part(q.shape, 0, 3));
        const Index first = (at[0] * k.shape[1] + at[1] / (q.shape[1] / k.shape[1])) * k.shape[2];
        double top = lowest_float * 4;
        for (Index j = 0; j < k.shape[2]; ++j) {
            double sum = 0;
            for (Index d = 0; d < q.shape[3]; ++d)
                sum += q.values[row * q.shape[3] + d] * k.values[(first + j) * k.shape[3] + d];
            scores[j] = adjust(sum, {at[0], at[1], at[2], j});
            top = std::max(top, scores[j]);
        }
        double total = 0;
        for (double& score : scores) total += score = std::exp(score - top);
        for (Index j = 0; j < k.shape[2] && total > 0; ++j) {
            for (Index d = 0; d < v.shape[3]; ++d)
                y.values[row * v.shape[3] + d] += scores[j] / total * v.values[(first + j) * v.shape[3] + d];
        }
    }
    return y;
}

inline Array with_heads_joined(const Array& x) {
    return with_shape(transposed(x, {0, 2, 1, 3}), {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

inline Index count_mentions(const std::string& steps, const std::string& name) {
    Index count = 0;
    for (std::size_t at = 0; (at = steps.find(name, at)) != std::string::npos; ++at) ++count;
    return count;
}

TEST_CASE("the Attention operator, with any of its options") {
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
        CAPTURE(seed);
        Net net{seed, 24};
        Random& random = net.random;
        const Index batch = random.between(1, 2);
        const Index key_heads = random.between(1, 2);
        const Index queries = random.among({1, 1, 2, 7, 20, 100});
        const Index heads = key_heads * (queries == 1 ? random.among({1, 3, 9}) : random.between(1, 2));
        const Index keys = random.between(1, 120);
        const Index depth = random.among({3, 8, 21});
        const Array q = random.array({batch, heads, queries, depth}, -2, 2);
        const Array k = random.array({batch, key_heads, keys, depth}, -2, 2);
        const Array v = random.array({batch, key_heads, keys, queries < 8 ? random.between(1, 200) : 5});

        const bool has_cache = random.one_in(2);
        const Index past = has_cache ? random.between(0, keys - 1) : 0;
        const bool is_flat = random.one_in(2);
        const auto given = [&](const Array& x) {
            return is_flat ? net.input(with_heads_joined(x)) : stored_input(net, x, all_storages[random.between(0, 3)]);
        };
        std::vector<Expr> inputs{given(q), given(sliced(k, 2, past, keys - past)),
                                 given(sliced(v, 2, past, keys - past))};
        inputs.resize(7);
        if (has_cache) {
            inputs[4] = net.input(sliced(k, 2, 0, past));
            inputs[5] = net.input(sliced(v, 2, 0, past));
        }
        const bool is_masked = !random.one_in(3);
        const bool is_bool = random.one_in(2);
        const Index covered = is_masked && random.one_in(3) ? random.between(1, keys) : keys;
        const Array mask = tabulated({batch, random.among({1, heads}), random.among({1, queries}), covered},
                                     [&](const Dims& /*at*/) { return random.between(0, is_bool ? 1 : 3); });
        if (is_masked) inputs[3] = net.input(mask, is_bool ? ElementType::boolean : ElementType::float32);
        const bool is_padded = !has_cache && random.one_in(2);
        const Array lengths =
            tabulated({batch}, [&](const Dims& /*at*/) { return is_padded ? random.between(0, keys) : keys; });
        if (is_padded) inputs[6] = net.input(lengths, ElementType::int64);
        const bool is_causal = random.one_in(2);
        const double softcap = random.one_in(3) ? 1.5 : 0;

        const Array y = attended(q, k, v, [&](double score, const Dims& at) {
            score /= std::sqrt(static_cast<double>(depth));
            if (softcap > 0) score = softcap * std::tanh(score / softcap);
            if (at[3] >= covered || static_cast<double>(at[3]) >= lengths.values[at[0]]) return -endless;
            if (is_causal && at[3] > past + at[2]) return -endless;
            if (!is_masked) return score;
            return is_bool ? (mask.at(at) != 0 ? score : -endless) : score + mask.at(at);
        });
        const std::vector<Expr> outputs = net.nodes(
            "Attention", inputs, {is_flat ? with_heads_joined(y) : y, k, v},
            {{"q_num_heads", heads}, {"kv_num_heads", key_heads}, {"is_causal", is_causal}, {"softcap", softcap}});
        CHECK(count_mentions(net.check(outputs), "Attention") == 1);
    }
}

TEST_CASE("the Attention operator gives its scores at each stage") {
    Net net{1, 23};
    const Expr q = net.input(Shape{1, 2, 3, 4});
    const Expr k = net.input(Shape{1, 1, 5, 4});
    const Expr mask = net.input(Shape{3, 5});
    const Array raw = reference::matmul(q.value, transposed(k.value, {0, 1, 3, 2})) * fused::scalar(3);
    const Array capped = fused::tanh(raw / fused::scalar(2)) * fused::scalar(2);
    const Array stages[]{raw, capped, capped + mask.value, reference::softmax(capped + mask.value, -1)};
    for (int mode = 0; mode < 4; ++mode) {
        net.check(net.nodes("Attention", {q, k, k, mask},
                            {reference::matmul(stages[3], k.value), k.value, k.value, stages[mode]},
                            {{"scale", 3.0}, {"softcap", 2.0}, {"qk_matmul_output_mode", mode}}));
    }
}

inline Expr chosen(const Expr& condition, const Expr& yes, const Expr& no) {
    const Shape shape = fused::common_shape(condition.shape(), fused::common_shape(yes.shape(), no.shape()));
    return condition.net->node("Where", {condition, yes, no}, tabulated(shape, [&](const Dims& at) {
                                   return (condition.value.at(at) != 0 ? yes : no).value.at(at);
                               }));
}

TEST_CASE("masks by Where are part of attention, and a query that is wholly masked keeps its weights") {
    for (const Index queries : {2, 110}) {
        Heads net{5, queries, 100, 3, 2};
        const auto causal = [&](bool truth) {
            return net.input(
                tabulated({queries, 100},
                          [&](const Dims& at) { return (at[0] != 50 && at[1] <= at[0]) == truth ? 1 : 0; }),
                ElementType::boolean);
        };
        const Expr seen = causal(true);
        const Expr unseen = causal(false);
        const Expr bias = net.input(Shape{2, 1, 1, 100});
        const Expr scores = matmul(net.q, net.k) / 2;
        const Expr lowest = net.number(lowest_float);
        const Expr mild = net.number(-1);
        for (const Expr& masked : {chosen(seen, scores, lowest) + bias, chosen(unseen, lowest, scores),
                                   chosen(unseen, mild, scores + bias), chosen(seen, scores, mild) + bias})
            CHECK(net.check({matmul(softmax(masked, -1), net.v)}).ends_with("| Attention"));
        const Expr added = scores + chosen(seen, net.number(0), lowest);
        CHECK(net.check({matmul(softmax(added, -1), net.v)}).ends_with("Where | Attention"));
        const Expr scaled_afterwards = chosen(seen, matmul(net.q, net.k), mild) * 3;
        CHECK(!mentions(net.check({matmul(softmax(scaled_afterwards, -1), net.v)}), "Attention"));
    }
}

TEST_CASE("attention takes two masks, and batch axes that are split for one") {
    Net net;
    const Expr q = net.input(Shape{6, 2, 9, 4});
    const Expr k = net.input(Shape{6, 2, 4, 9});
    const Expr v = net.input(Shape{2, 9, 3});
    const Expr bias = net.input(Shape{2, 9, 9});
    const Expr scores = matmul(q, k) / 2 + bias;
    const auto steps = [&](const Expr& masked) {
        return net.check({matmul(softmax(reshape(masked, scores.shape()), -1), v)});
    };
    CHECK(steps(scores + net.input(Shape{6, 1, 1, 9})) == "Attention");
    CHECK(steps(reshape(scores, {2, 3, 2, 9, 9}) + net.input(Shape{3, 1, 9, 9})) == "Attention");
    CHECK(!mentions(steps(reshape(scores, {3, 4, 9, 9}) + net.input(Shape{4, 9, 9})), "Attention"));
    CHECK(!mentions(steps(scores + bias + bias), "Attention"));
    CHECK(!mentions(steps(scores * 2), "Attention"));
}

TEST_CASE("a soft cap before the mask is part of attention") {
    for (const Index queries : {1, 20}) {
        Heads net{5, queries, 30, 3, 2};
        const Expr scores = matmul(net.q, net.k);
        const Expr mask = net.input(Shape{queries, 30});
        const auto squeezed = [&](const Expr& x) { return net.node("Tanh", {x}, fused::tanh(x.value)); };
        const auto steps = [&](const Expr& x) { return net.check({matmul(softmax(x, -1), net.v)}); };
        CHECK(steps(squeezed(scores * 4 / 3) * 3 + mask) == "Attention");
        CHECK(steps(squeezed(scores * 2) / -0.25) == "Attention");
        CHECK(steps(squeezed(scores)) == "Attention");
        CHECK(!mentions(steps(squeezed(scores + mask) * 3), "Attention"));
        CHECK(!mentions(steps(squeezed(squeezed(scores) * 3)), "Attention"));
    }
}

TEST_CASE("only in a float16 model does attention take in the casts around its Softmax") {
    Net net;
    const auto to = [&](int type, const Expr& x) { return net.node("Cast", {x}, x.value, {{"to", type}}); };
    const Expr q = net.input(Shape{5, 4});
    const Expr k = net.input(Shape{4, 5});
    const Expr weights = to(10, softmax(to(1, matmul(to(10, q), to(10, k))), -1));
    CHECK(mentions(net.steps({to(1, matmul(weights, to(10, q)))}, true), "Attention"));
    CHECK(!mentions(net.steps({matmul(to(1, to(10, softmax(matmul(q, k), -1))), q)}, true), "Attention"));
}

TEST_CASE("a Gemm between two reshapes is one step with the Add after them") {
    Net net;
    const Expr x = net.input(Shape{2, 16, 4});
    const Expr weights = net.constant(Shape{4, 4});
    const auto product = [&](const Shape& bias_shape) {
        const Expr rows = reshape(x, {32, 4});
        const Expr bias = net.constant(bias_shape);
        return net.node("Gemm", {rows, weights, bias},
                        reference::matmul(rows.value, transposed(weights.value, {1, 0})) + bias.value, {{"transB", 1}});
    };
    CHECK(net.check({reshape(product({4}), {2, 16, 4}) + x}) == "Gemm, Add");
    net.check({reshape(product({32, 1}), {2, 16, 4}) + x, relu(reshape(product({4}), {16, 8}))});
}

TEST_CASE("attention clears the rows whose weights are NaN, if the file does") {
    Net net;
    const Expr q = net.input(Shape{1, 2, 20, 4});
    const Expr k = net.input(Shape{1, 2, 40, 4});
    const Expr mask =
        net.input(tabulated({20, 40}, [](const Dims& at) { return at[0] % 3 == 0 || at[1] > at[0] ? -endless : 0; }));
    const Expr weights = softmax(matmul(q, transpose(k, {0, 1, 3, 2})) + mask, -1);
    const Expr cleared = net.node("Where", {net.node("IsNaN", {weights}, Array{}), net.number(0), weights}, Array{});
    const Array y =
        attended(q.value, k.value, k.value, [&](double score, const Dims& at) { return score + mask.value.at(at); });
    CHECK(net.check({net.node("MatMul", {cleared, k}, y)}) == "Attention");
}

#ifndef __FAST_MATH__
TEST_CASE("a NaN under an added mask reaches the result, as it does in the file's arithmetic") {
    for (const bool in_keys : {false, true}) {
        Net net;
        Array arrays[]{net.random.array({4, 40}), net.random.array({40, 4})};
        arrays[in_keys ? 0 : 1].values.back() = std::nan("");
        const Expr mask = net.input(tabulated({40}, [](const Dims& at) { return at[0] < 5 ? 0 : lowest_float; }));
        const Expr scores = matmul(net.input(Shape{20, 4}), net.input(arrays[0]));
        const Expr y = matmul(softmax(scores + mask, -1), net.input(arrays[1]));
        REQUIRE(net.steps({y}, true) == "Attention");
        CHECK(std::isnan(Session{load_onnx(net.bytes({y}))}.run(net.inputs())[0].values<float>().back()));
    }
}
#endif

TEST_CASE("repeating key heads costs no copy, and layers share the conversion of their mask") {
    for (const Index queries : {1, 11}) {
        Net net{2};
        const Expr q = net.input(Shape{2, 6, queries, 8});
        // The cache has room for more tokens than it holds.
        const auto cache = [&] { return slice(net.input(Shape{2, 2, 25, 8}), 2, 0, 19); };
        const auto repeated = [&](const Shape& before, const Shape& after) {
            return reshape(expand(reshape(cache(), before), after), {2, 6, 19, 8});
        };
        const Expr k = repeated({2, 2, 1, 19, 8}, {2, 2, 3, 19, 8});
        const Expr v = repeated({2, 2, 1, 19, 8}, {2, 2, 3, 19, 8});
        const Expr seen = net.input(tabulated({19}, [](const Dims& at) { return at[0] % 2; }), ElementType::boolean);
        const auto layer = [&](const Expr& x, const Expr& keys, const Expr& values) {
            const Expr columns = reshape(transpose(reshape(keys, {12, 19, 8}), {0, 2, 1}), {2, 6, 8, 19});
            const Expr mask = chosen(seen, net.number(0), net.number(lowest_float));
            return matmul(softmax(matmul(x * 0.5, columns * 0.5) + mask, -1), values);
        };
        CHECK(net.check({layer(layer(q, k, v), k, v)}) == "Where | Where | Attention | Attention");
        // Here the heads take turns, and there only the keys repeat.
        net.check({layer(q, repeated({2, 1, 2, 19, 8}, {2, 3, 2, 19, 8}), v)});
        net.check({layer(q, k, net.input(Shape{2, 6, 19, 8}))});
    }
}

TEST_CASE("RotaryEmbedding turns halves or neighbours, of all features or the first") {
    for (std::uint64_t seed = 0; seed < 16; ++seed) {
        Net net{seed};
        Random& random = net.random;
        const bool is_interleaved = seed % 2 == 0;
        const Index half = random.among({1, 4, 19});
        const Index tokens = random.among({1, 30});
        const Array x = random.array({2, 3, tokens, 2 * half + random.among({0, 0, 4})});
        const Array tables[]{random.array({9, half}), random.array({9, half})};
        const Array ids = tabulated({2, tokens}, [&](const Dims& /*at*/) { return random.between(0, 8); });
        const auto angles = [&](const Array& table) {
            return tabulated({2, tokens, half}, [&](const Dims& at) {
                return table.at({static_cast<Index>(ids.at({at[0], at[1]})), at[2]});
            });
        };
        const Array cosines = angles(tables[0]);
        const Array sines = angles(tables[1]);
        const Array y = tabulated(x.shape, [&](const Dims& at) {
            if (at[3] >= 2 * half) return x.at(at);
            const Dims pair{at[0], at[2], is_interleaved ? at[3] / 2 : at[3] % half};
            const Index sign = (is_interleaved ? at[3] % 2 == 0 : at[3] < half) ? 1 : -1;
            const double other = x.at({at[0], at[1], at[2], at[3] + sign * (is_interleaved ? 1 : half)});
            return x.at(at) * cosines.at(pair) - static_cast<double>(sign) * other * sines.at(pair);
        });
        const Attributes attributes{
            {"interleaved", is_interleaved}, {"rotary_embedding_dim", 2 * half}, {"num_heads", 3}};
        const Stored how = all_storages[seed / 4];
        net.check(
            {net.node("RotaryEmbedding", {stored_input(net, x, how), stored_input(net, cosines, how), net.input(sines)},
                      y, attributes),
             net.node("RotaryEmbedding",
                      {net.input(with_heads_joined(x)), net.constant(tables[0]), net.constant(tables[1]),
                       net.input(ids, ElementType::int64)},
                      with_heads_joined(y), attributes)});
    }
}

TEST_CASE("a spelled-out rotary embedding is one step") {
    Net net;
    const Expr x = transpose(net.input(Shape{2, 5, 3, 20}), {0, 2, 1, 3});
    const Expr cosines = transpose(net.input(Shape{20, 5}), {1, 0});
    const Expr sines = net.input(Shape{2, 1, 5, 20});
    const auto swapped = [&](Index cut) {
        return concat({unary("Neg", slice(x, 3, cut, 20 - cut)), slice(x, 3, 0, cut)}, 3);
    };
    CHECK(net.check({x * cosines + swapped(10) * sines}) == "RotaryEmbedding");
    CHECK(net.check({sines * swapped(10) + cosines * x}) == "RotaryEmbedding");
    CHECK(!mentions(net.check({x * cosines + swapped(8) * sines}), "Rotary"));
    CHECK(!mentions(net.check({relu(x) * cosines + swapped(10) * sines}), "Rotary"));
    CHECK(!mentions(net.check({x * net.input(Shape{5, 1}) + swapped(10) * sines}), "Rotary"));
}

TEST_CASE("TensorScatter writes each sample's update at its own place") {
    Net net{1, 24};
    const Expr cache = net.input(Shape{2, 3, 5, 4});
    const Expr update = net.input(Shape{2, 3, 2, 4});
    const auto check = [&](const Dims& starts, const Expr& given, const char* mode) {
        const Array y = tabulated(cache.shape(), [&](const Dims& at) {
            const Index token = (at[2] - starts[at[0]] + 10) % 5;
            return token < 2 ? update.value.at({at[0], at[1], token, at[3]}) : cache.value.at(at);
        });
        net.check({net.node("TensorScatter", {cache, update, given}, y, {{"mode", mode}})});
    };
    check({0, 0}, {}, "linear");
    check({3, 1}, net.integers({3, 1}), "linear");
    const Expr late = net.input(net.integers({4, 7}).value, ElementType::int64);
    check({4, 7}, late, "circular");
    net.declines("out of range", "TensorScatter", {cache, update, late});
    const Expr early = net.input(net.integers({-1, 0}).value, ElementType::int64);
    net.declines("out of range", "TensorScatter", {cache, update, early});
    net.declines("does not fit the cache", "TensorScatter", {update, cache});
    net.declines("must not be the batch's", "TensorScatter", {cache, cache}, {{"axis", 0}});
}

TEST_CASE("attention and rotary embedding decline tensors that do not fit") {
    Net net;
    const Expr flat = net.input(Shape{1, 5, 6});
    const Expr three = net.input(Shape{1, 3, 5, 4});
    const Expr two = net.input(Shape{1, 2, 5, 4});
    net.declines("q_num_heads is missing", "Attention", {flat, flat, flat});
    net.declines("into 4 heads", "Attention", {flat, flat, flat}, {{"q_num_heads", 4}, {"kv_num_heads", 1}});
    net.declines("do not fit together", "Attention", {three, two, two});
    net.declines("do not fit together", "Attention", {three, three, two});
    net.declines("does not broadcast to the scores", "Attention", {two, two, two, flat});
    net.declines("given together", "Attention", {two, two, two, {}, two});
    net.declines("does not give angles", "RotaryEmbedding", {two, flat, flat});
    net.declines("cannot turn 3", "RotaryEmbedding", {two, flat, flat}, {{"rotary_embedding_dim", 3}});
}

TEST_CASE("the layers that ONNX Runtime's optimizer fuses") {
    Net net;
    const Expr x = net.input(Shape{2, 5, 6});
    const Expr weights = net.constant(Shape{7, 6});
    const Expr bias = net.constant(Shape{7});
    const Expr product = net.node("com.microsoft.FusedMatMul", {x, weights},
                                  reference::matmul(x.value, transposed(weights.value, {1, 0})) * fused::scalar(0.5),
                                  {{"transB", 1}, {"alpha", 0.5}});
    const Expr other = net.input(Shape{5, 2, 3});
    net.check({net.node("com.microsoft.FusedMatMul", {other, x},
                        reference::matmul(transposed(other.value, {1, 2, 0}), x.value),
                        {{"transA", 1}, {"transBatchA", 1}})});

    const Array biased = product.value + bias.value;
    const auto by_erf = [](double v) { return v / 2 * (1 + std::erf(v / std::sqrt(2.0))); };
    const auto by_tanh = [](double v) { return v / 2 * (1 + std::tanh(0.7978845608 * (v + 0.044715 * v * v * v))); };
    CHECK(net.check({net.node("com.microsoft.BiasGelu", {product, bias}, fused::map(by_erf, biased))}) ==
          "FusedMatMul, Gelu");
    net.check({net.node("com.microsoft.FastGelu", {product, bias}, fused::map(by_tanh, biased)),
               net.node("com.microsoft.FastGelu", {x}, fused::map(by_tanh, x.value))});

    const Expr skip = net.input(Shape{5, 7});
    const Expr scale = net.constant(Shape{7});
    const Expr shift = net.constant(Shape{7});
    const Array total = biased + skip.value;
    const Array centered = total - reference::mean(total, {2});
    const std::vector<Expr> outputs = net.nodes(
        "com.microsoft.SkipLayerNormalization", {product, skip, scale, shift, bias},
        {standardized(total, {2}, 1e-12) * scale.value + shift.value, reference::mean(total, {2}),
         fused::map([](double v) { return 1 / std::sqrt(v); }, reference::mean(centered * centered, {2})), total});
    net.check(outputs);
    CHECK(net.check({outputs[0], outputs[3]}) == "FusedMatMul, Add | LayerNormalization, MulAdd");
}

}  // namespace zant::test::nets
