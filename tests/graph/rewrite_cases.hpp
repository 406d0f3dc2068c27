// The rewrites of chains, padding and weights fire where they may, and their look-alikes stay as they are.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

/// `c` is 1x4x6x6.
struct ConvNet : Net {
    Expr x = input(Shape{1, 3, 6, 6});
    Expr weights = constant(Shape{4, 3, 3, 3});
    Expr c = conv(x, weights, 1);
};

TEST_CASE("a scale and a shift along the channels fold into the weights") {
    ConvNet net;
    const Shape channels{4, 1, 1};
    const Expr y = relu(batch_norm(net.c));
    CHECK(net.check({y}) == "Conv2D, Relu");
    CHECK(net.steps({y}, false) == "Conv2D | MulAdd | Relu");
    CHECK(net.check({net.constant(channels) - (net.c * net.constant(channels) + 2) / 3}) == "Conv2D");
    CHECK(net.check({batch_norm(matmul(reshape(net.x, {9, 12}), net.constant(Shape{12, 5})))}) == "MatMul");
    CHECK(net.check({batch_norm(relu(net.c))}) == "Conv2D, Relu, MulAdd");
    CHECK(net.check({net.c * net.constant(Shape{6})}) == "Conv2D, Mul");
    CHECK(net.check({2 / (net.c + 40)}) == "Conv2D, Div");
}

TEST_CASE("a sum of residual blocks is added up block by block") {
    ConvNet net;
    const auto block = [&] { return conv(net.c, net.constant(Shape{4, 4, 1, 1})) + net.input(net.c.shape()); };
    const Expr first = block();
    const Expr two = first + block();
    CHECK(net.check({relu(two + block())}) == "Conv2D | Conv2D, Add | Conv2D, Add, Add | Conv2D, Add, Add, Relu");
}

TEST_CASE("a convolution skips the border that its pool does not read") {
    ConvNet net;
    const auto computed = [&](const std::vector<Expr>& outputs) {
        net.check(outputs);
        return plan_of(load_onnx(net.bytes(outputs)), net.inputs())->plan.steps[0]->result.shape;
    };
    const Expr r = relu(net.c);
    CHECK(computed({pool("MaxPool", r)}) == Shape{1, 4, 5, 5});
    CHECK(computed({pool("AveragePool", net.c, 0, true)}) == Shape{1, 4, 5, 5});
    CHECK(computed({pool("MaxPool", r, 1)}) == Shape{1, 4, 6, 6});
    CHECK(computed({pool("MaxPool", r, 0, false, true)}) == Shape{1, 4, 6, 6});
    CHECK(computed({pool("MaxPool", r), r}) == Shape{1, 4, 6, 6});
    CHECK(computed({pool("MaxPool", r + net.constant(Shape{6}))}) == Shape{1, 4, 6, 6});
}

TEST_CASE("a first layer converts an image of bytes itself") {
    Net net;
    const Array bytes = fused::map([](double v) { return std::floor(v); }, net.random.array({1, 9, 30, 3}, 0, 255));
    const Expr x = net.node("Cast", {net.input(bytes, ElementType::uint8)}, bytes, {{"to", 1}});
    const Expr weights = net.constant(Shape{8, 3, 3, 3});
    const auto steps = [&](const Expr& image) { return net.check({relu(conv(image, weights, 1, 2))}); };
    const auto planes = [](const Expr& image) { return transpose(image, {0, 3, 1, 2}); };
    const Expr centred = x / 255 - net.constant(Shape{3});
    CHECK(steps(net.constant(Shape{3, 1, 1}) * planes(centred) + 1).starts_with("FrameConv2D, Relu"));
    CHECK(steps(slice(planes(x * 0.01), 1, 2, 3, -1) - net.constant(Shape{3, 1, 1})).starts_with("FrameConv2D, Relu"));
    CHECK(!mentions(steps(slice(planes(centred), 1, 2, 3, -1)), "Frame"));
    CHECK(!mentions(steps(planes(x) * net.constant(Shape{30})), "Frame"));
    CHECK(!mentions(steps(net.number(1) - planes(x)), "Frame"));
    CHECK(!mentions(net.check({conv(planes(centred), weights), centred}), "Frame"));
}

TEST_CASE("a first layer on planes takes any tail") {
    Net net;
    const Expr c = conv(net.input(Shape{2, 3, 7, 150}), net.constant(Shape{12, 3, 3, 3}), 1, 2);
    CHECK(net.check({c * sigmoid(c) + net.input(c.shape())}) == "Conv2D, Silu, Add");
    CHECK(net.check({pool("MaxPool", relu(c), 1)}) == "Conv2D, Relu | MaxPool");
}

TEST_CASE("folding leaves a weight that another node shares as it is") {
    ConvNet net;
    CHECK(net.check({batch_norm(net.c), conv(net.x, net.weights, 1) * 3, conv(net.x, net.weights)}) ==
          "Conv2D | Conv2D | Conv2D");
}

TEST_CASE("a value that is an output, or is read outside the chain, is still produced") {
    ConvNet net;
    const Expr gate = sigmoid(net.c);
    const Expr y = net.c * gate;
    CHECK(net.check({y}) == "Conv2D, Silu");
    CHECK(!mentions(net.check({y, gate}), "Silu"));
    CHECK(!mentions(net.check({y, pool("MaxPool", gate)}), "Silu"));
    CHECK(net.check({batch_norm(net.c), net.c}).starts_with("Conv2D | MulAdd"));
}

TEST_CASE("chains match tensors, in either order only where the operator commutes") {
    ConvNet net;
    const std::vector<Expr> halves = split(net.c, 1, 2);
    CHECK(net.check({sigmoid(halves[0]) * halves[0]}) == "Conv2D | Silu");
    CHECK(net.check({halves[0] * sigmoid(halves[0])}) == "Conv2D | Silu");
    CHECK(net.check({sigmoid(halves[0]) * halves[1]}) == "Conv2D | Sigmoid, Mul");
    const Expr positive = net.input(net.random.array({9}, 1, 2));
    CHECK(net.check({1 / root(positive)}) == "Rsqrt");
    CHECK(net.check({root(positive) / 1}) == "Sqrt, Div");
    CHECK(net.check({2 / root(positive)}) == "Sqrt, Div");
}

TEST_CASE("an operand that enlarges the result, or depends on the chain, ends it") {
    ConvNet net;
    CHECK(net.check({net.c + net.constant(Shape{2, 4, 1, 1})}) == "Conv2D | Add");
    CHECK(net.check({net.c + net.constant(Shape{1, 1, 1, 1, 1})}) == "Conv2D | Add");
    const Expr r = relu(net.c);
    CHECK(net.check({r * mean(r, {2, 3})}) == "Conv2D, Relu | ReduceMean | Mul");
}

TEST_CASE("a Pad of zeros becomes a convolution's own padding") {
    ConvNet net;
    const Dims before{0, 0, 2, 0};
    const Dims after{0, 0, 1, 4};
    const Expr padded = pad(net.x, before, after);
    const Expr y = conv(padded, net.weights, 1, 2);
    CHECK(net.check({y}) == "Conv2D");
    CHECK(net.steps({y}, false) == "Pad | Conv2D");
    CHECK(plan_of(load_onnx(net.bytes({y})), net.inputs())->plan.steps[0]->sources.size() == 2);
    CHECK(net.check({y, padded}) == "Pad | Conv2D");
    CHECK(net.check({conv(padded, net.constant(Shape{5, 3, 1, 1}))}) == "Conv2D");
    CHECK(net.check({conv(padded, net.constant(Shape{3, 1, 3, 3}), 0, 1, 3)}) == "Conv2D");
    CHECK(net.check({conv(pad(net.x, {0, 0, -1, 1}, {0, 0, 1, -2}), net.weights)}) == "Conv2D");
    for (const Expr& other :
         {pad(net.x, before, after, net.number(1)), pad(net.x, before, after, {}, "reflect"),
          pad(net.x, before, after, net.input(fused::scalar(0))), pad(net.x, {1, 0, 1, 1}, after)}) {
        CHECK(net.check({conv(other, net.weights)}) == "Pad | Conv2D");
    }
}

TEST_CASE("a Pad becomes a pool's own padding only where the cells count alike") {
    Net net;
    const Expr x = net.input(Shape{1, 3, 7, 6});
    const Expr zeros = pad(x, {0, 0, 1, 2}, {0, 0, 2, 0});
    CHECK(net.check({pool("AveragePool", zeros)}) == "AveragePool");
    CHECK(net.check({pool("AveragePool", zeros, 0, false, true)}) == "AveragePool");
    CHECK(net.check({pool("AveragePool", zeros, 1, true)}) == "AveragePool");
    CHECK(net.check({pool("AveragePool", zeros, 1, false)}) == "Pad | AveragePool");
    CHECK(net.check({pool("MaxPool", zeros)}) == "Pad | MaxPool");
    CHECK(net.check({pool("MaxPool", pad(x, {0, 0, 1, 1}, {0, 0, 1, 0}, net.number(-endless)), 1)}) == "MaxPool");
}

TEST_CASE("Transposes, Identity and Dropout cost no step") {
    Net net;
    const Expr a = net.input(Shape{2, 5, 7});
    const Expr b = net.input(Shape{9, 5});
    CHECK(net.check({matmul(transpose(a, {0, 2, 1}), transpose(b, {1, 0}))}) == "MatMul");
    const Expr gemm =
        net.node("Gemm", {transpose(b, {1, 0}), b}, reference::matmul(reference::transpose(b.value), b.value));
    CHECK(net.check({gemm}) == "Gemm");
    CHECK(net.check({relu(transpose(transpose(a, {1, 2, 0}), {2, 0, 1}))}) == "Relu");
    CHECK(net.check({relu(transpose(transpose(a, {1, 2, 0}), {1, 2, 0}))}) == "Relu");
    CHECK(net.check({sigmoid(unary("Dropout", unary("Identity", relu(a))))}) == "Relu, Sigmoid");
}

TEST_CASE("a Transpose pair within a chain does not end it") {
    ConvNet net;
    const Expr y = relu(transpose(transpose(net.c, {0, 2, 3, 1}), {0, 3, 1, 2}));
    CHECK(net.check({y}) == "Conv2D, Relu");
    CHECK(net.steps({y}, false) == "Conv2D | Relu");
}

/// Checks that a formula becomes `name`, both on an input and after an anchor.
inline void check_becomes(const std::string& name, Expr (*formula)(const Expr&)) {
    ConvNet net;
    CHECK(net.check({formula(net.input(net.random.array({3, 6}, -5, 5)))}) == name);
    CHECK(net.check({formula(net.c)}).ends_with("Conv2D, " + name));
}

inline Expr erf_gate(const Expr& scaled) { return unary("Erf", scaled) + 1; }

inline Expr tanh_gate(const Expr& x, const Expr& cube, double factor = 0.044715) {
    return unary("Tanh", (x + cube * factor) * 0.7978845608028654) + 1;
}

inline constexpr double root_of_2 = 1.4142135623730951;

TEST_CASE("spelled-out HardSwish, Mish and clamps become the operator") {
    check_becomes("HardSwish", [](const Expr& x) { return x * clip(x + 3, 0, 6) / 6; });
    check_becomes("HardSwish", [](const Expr& x) { return clip(x + 3, 0, 6) * (1.0 / 6) * x; });
    check_becomes("Mish", [](const Expr& x) { return x * unary("Tanh", unary("Softplus", x)); });
    check_becomes("Clip", [](const Expr& x) { return clip(relu(x), -1, 2); });
    check_becomes("Clip", [](const Expr& x) { return relu(clip(x, 0.5)); });
    check_becomes("Add, Relu6, Mul, Div", [](const Expr& x) { return x * clip(x + x.net->input(Shape{}), 0, 6) / 6; });
    check_becomes("Add, Relu6, Mul, Div", [](const Expr& x) { return x * clip(x + 3, 0, 6) / 6.01; });
}

TEST_CASE("spelled-out GELU becomes the operator in every exporter's order") {
    check_becomes("Gelu", [](const Expr& x) { return x * erf_gate(x / root_of_2) * 0.5; });
    check_becomes("Gelu", [](const Expr& x) { return x * (0.5 * erf_gate(x * (1 / root_of_2))); });
    check_becomes("Gelu", [](const Expr& x) {
        const Expr half = x * 0.5;
        return half * erf_gate(x / root_of_2);
    });
    check_becomes("Gelu", [](const Expr& x) {
        const Expr gate = erf_gate(x * (1 / root_of_2));
        return 0.5 * x * gate;
    });
    check_becomes("GeluTanh", [](const Expr& x) { return 0.5 * (x * tanh_gate(x, x * (x * x))); });
    check_becomes("GeluTanh", [](const Expr& x) { return x * (0.5 * tanh_gate(x, x * x * x)); });
    check_becomes("GeluTanh", [](const Expr& x) { return x * tanh_gate(x, power(x, 3)) * 0.5; });
    check_becomes("GeluTanh", [](const Expr& x) {
        const Expr half = 0.5 * x;
        return half * tanh_gate(x, power(x, 3));
    });
    check_becomes("GeluTanh", [](const Expr& x) {
        const Expr gate = tanh_gate(x, power(x, 3));
        return 0.5 * x * gate;
    });
    check_becomes("Div, Erf, Add, Mul, Mul", [](const Expr& x) { return x * erf_gate(x / 1.4142) * 0.5; });
}

TEST_CASE("spelled-out PRelu becomes the operator") {
    check_becomes("PRelu", [](const Expr& x) {
        const Expr positive = at_least(x, 0);
        return positive + x.net->constant(Shape{6}) * at_most(x, 0);
    });
    check_becomes("PRelu", [](const Expr& x) {
        const Expr positive = relu(x);
        return positive - relu(unary("Neg", x)) * x.net->constant(Shape{6});
    });
    check_becomes("PRelu", [](const Expr& x) {
        const Expr positive = relu(x);
        return positive + x.net->constant(Shape{6}) * (x - unary("Abs", x)) * 0.5;
    });
}

TEST_CASE("Relu and a Clip whose bound arrives at run time are one step") {
    Net net;
    const Expr x = net.input(Shape{20});
    const Expr y = net.node("Clip", {relu(x), {}, net.input(fused::scalar(0.25))}, fused::clip(x.value, 0, 0.25));
    CHECK(net.check({y}) == "Relu, Min");
}

}  // namespace zant::test::nets
