// The normalizations, as operators and spelled out.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

TEST_CASE("the normalizations take any layout") {
    for (const Stored how : all_storages) {
        Net net;
        const Expr x = stored_input(net, net.random.array({2, 5, 3, 19}), how);
        CHECK(net.check({batch_norm(x)}) == "MulAdd");

        const Expr scale = net.constant(Shape{3, 19});
        const Expr bias = net.input(Shape{19});
        const Array average = reference::mean(x.value, {2, 3});
        const Array normalized = standardized(x.value, {2, 3}, 0.25);
        const Array inverse_deviation = sliced(sliced(normalized / (x.value - average), 2, 0, 1), 3, 0, 1);
        const Attributes attributes{{"axis", -2}, {"epsilon", 0.25}};
        net.check(net.nodes("LayerNormalization", {x, scale, bias},
                            {normalized * scale.value + bias.value, average, inverse_deviation}, attributes));
        net.check({net.node("RMSNormalization", {x, scale}, reference::normalize(x.value, {2, 3}, 0.25) * scale.value,
                            attributes)});

        const Expr gamma = net.constant(Shape{5});
        const Array per_channel = with_shape(gamma.value, {5, 1, 1});
        net.check({net.node("InstanceNormalization", {x, gamma, gamma}, normalized * per_channel + per_channel,
                            {{"epsilon", 0.25}})});
    }
}

TEST_CASE("normalizations with parameters that do not fit are declined") {
    Net net;
    const Expr x = net.input(Shape{2, 3, 4});
    const Expr three = net.constant(Shape{3});
    const Expr four = net.constant(Shape{4});
    net.declines("input 3 is 4, but must be 3", "BatchNormalization", {x, three, three, four, three});
    net.declines("input 4 is missing", "BatchNormalization", {x, three, three, three});
    net.declines("training mode", "BatchNormalization", {x, three, three, three, three}, {{"training_mode", 1}});
    net.declines("does not broadcast to 2x3x4", "LayerNormalization", {x, three});
    net.declines("axis 3 is out of range", "RMSNormalization", {x, four}, {{"axis", 3}});
    net.declines("input 1 is 4, but must be 3", "InstanceNormalization", {x, four, three});
    net.declines("at least one spatial axis", "InstanceNormalization", {three, three, three});
}

/// The sizes are equal, so that a statistic along the wrong axis still broadcasts.
struct NormNet : Net {
    Expr x = input(Shape{6, 6, 6});
    Expr scale = constant(Shape{6});
    Expr bias = constant(Shape{6});
    Expr average = mean(x, {2});
    Expr deviation = x - average;
    Expr variance = mean(power(deviation, 2), {2});
};

TEST_CASE("LayerNorm as PyTorch and Paddle spell it") {
    NormNet net;
    const Expr y = net.deviation / root(net.variance + 1e-5) * net.scale + net.bias;
    CHECK(net.check({y}) == "LayerNormalization, Mul, Add");
    CHECK(plan_of(load_onnx(net.bytes({y})), net.inputs())->plan.steps[0]->sources.size() == 9);
    CHECK(!mentions(net.steps({y}, false), "Normalization"));
    const Expr unbiased = mean(net.deviation * net.deviation, {2}) * 6 / 5;
    CHECK(net.check({(net.x - mean(net.x, {-1})) * power(unbiased + 0.1, -0.5)}) == "LayerNormalization");
    CHECK(mentions(net.check({y, net.average, net.deviation, net.variance}), "LayerNormalization"));
}

TEST_CASE("LayerNorm and InstanceNorm as TensorFlow spells them") {
    Net net;
    const Expr x = net.input(Shape{2, 4, 5, 6});
    for (const Dims& axes : {Dims{3}, Dims{1, 2}, Dims{2, 3}}) {
        const Expr average = mean(x, axes);
        const Expr deviation = x - average;
        const Expr inverse = unary("Reciprocal", root(mean(deviation * deviation, axes) + 1e-3));
        const Expr factor = inverse * net.constant(Shape{6});
        const Expr bias = net.constant(Shape{6});
        const std::string name = axes[0] == 2 ? "InstanceNormalization" : "LayerNormalization";
        CHECK(net.check({x * factor + (bias - average * factor)}) == name + ", MulAdd");
        CHECK(net.check({(bias - inverse * average) + inverse * x}) == name + ", Add");
        CHECK(!mentions(net.check({x * factor + (bias - average * inverse)}), name));
        CHECK(!mentions(net.check({x * factor + (average * factor - bias)}), name));
        const Expr scaled = x * factor;
        net.check({scaled + (bias - average * factor), scaled});
    }
}

TEST_CASE("LayerNorm as JAX spells it") {
    NormNet net;
    const Expr average = sum(net.x, {1}, false) * (1.0 / 6);
    const Expr variance = at_least(sum(net.x * net.x, {1}, false) * (1.0 / 6) - average * average, 0);
    const auto normalized = [&](const Shape& shape) {
        const Expr factor = 1 / root(reshape(variance, shape) + 1e-2) * net.scale;
        return (net.x - reshape(average, shape)) * factor + net.bias;
    };
    CHECK(net.check({normalized({6, 1, 6})}) == "LayerNormalization, Mul, Add");
    CHECK(!mentions(net.check({normalized({6, 6, 1})}), "Normalization"));
}

TEST_CASE("spelled-out RMSNorm and L2 norms") {
    NormNet net;
    const Expr& x = net.x;
    CHECK(net.check({net.scale * (x * (1 / root(mean(power(x, 2), {-1}) + 1e-6)))}) == "RMSNormalization, Mul");
    // The bounds are high enough to hold for some lines and not for others.
    CHECK(net.check({x / expand(clip(reduce("ReduceL2", x, {1}, true), 1.4), x.shape())}) == "LpNormalization");
    CHECK(net.check({x * unary("Reciprocal", root(at_least(sum(x * x, {0}), 2)))}) == "LpNormalization");
    CHECK(mentions(net.check({x / power(sum(power(unary("Abs", x), 2), {0, 2}), 0.5)}), "LpNormalization"));
}

TEST_CASE("look-alikes of the normalizations stay as they are") {
    NormNet net;
    const Expr& x = net.x;
    const Expr& d = net.deviation;
    const Expr spread = root(net.variance + 0.1);
    for (const Expr& y :
         {d / root(mean(d * d, {2}, false) + 0.1), d / (root(net.variance) + 0.1), x / spread,
          (net.average - x) / spread, (x - mean(x, {1})) / spread, (x - sum(x, {2})) / spread, d * spread,
          d / root(mean(power(d, 4), {2}) + 0.1), net.input(x.shape()) / spread, d / root(mean(d * x, {2}) + 0.1),
          d / clip(spread, 0.1, 0.6), d / root(net.variance + net.constant(net.random.array({6}, 1, 2))),
          d / root(net.variance + net.constant(Array{{1, 1, 1, 1}, 0.5}))}) {
        CHECK(!mentions(net.check({y}), "Normalization"));
    }
    // A mean along other axes is no part of the normalization that follows.
    const Expr other = x - mean(x, {1});
    CHECK(net.check({other / root(mean(other * other, {2}) + 0.1)}) == "ReduceMean | Sub | RMSNormalization");
}

}  // namespace zant::test::nets
