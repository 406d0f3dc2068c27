// Which layers multiply in bfloat16, through the walker, `Fuse` and `Model`. The references round the same factors.
#pragma once

#include <zant/bf16.hpp>
#include <zant/fused.hpp>
#include <zant/model.hpp>

#include "../support/bf16.hpp"
#include "../support/trial.hpp"
#include "net_operators.hpp"

namespace zant::test::nets {

/// The value as a kernel of bfloat16 sees it. The model holds it unrounded.
inline Expr as_factor(const Expr& x) { return {x.net, x.name, fused::in_bf16(x.value)}; }

/// Checks `y`, and returns how many steps multiply in bfloat16.
inline Index bf16_steps(const Expr& y, LoadOptions::Precision precision = LoadOptions::Precision::emulated_bf16) {
    const OnnxModel model = load_onnx(y.net->bytes({y}), {.precision = precision});
    CHECK(mismatch(Session{model, {.threads = 3}}.run(y.net->inputs())[0], y.value) == "");
    return std::ranges::count(plan_of(model, y.net->inputs())->plan.steps,
                              detail::qualified_name<detail::Bf16ProductKernel>(),
                              [](const auto& step) { return step->kernel_type->name; });
}

TEST_CASE("convolutions and products with constant weights take bfloat16") {
    Net net;
    const Expr image = as_factor(net.input(Shape{2, 32, 9, 7}));
    const Expr filters = as_factor(net.constant(Shape{48, 32, 3, 3}));
    const Expr y = conv(image, filters, 1);
    CHECK(bf16_steps(y * sigmoid(y) + net.input(y.shape())) == 1);
    CHECK(bf16_steps(relu(conv(image, as_factor(net.constant(Shape{64, 16, 3, 3})), 1, 2, 2))) == 1);
    CHECK(bf16_steps(conv(image, as_factor(net.constant(Shape{70, 32, 1, 1})))) == 1);
    const Expr turned = as_factor(net.constant(Shape{32, 48, 2, 3}));
    CHECK(bf16_steps(net.node("ConvTranspose", {image, turned},
                              reference::conv_transpose(image.value, turned.value, {.pads = {0, 2, 1, 0}}),
                              {{"pads", Dims{0, 2, 1, 0}}})) == 1);

    const Expr rows = as_factor(net.input(Shape{3, 20, 75}));
    const Expr matrix = as_factor(net.constant(Shape{75, 90}));
    CHECK(bf16_steps(relu(matmul(rows, matrix) + net.constant(Shape{90}))) == 1);
    CHECK(bf16_steps(matmul(transpose(rows, {1, 0, 2}), matrix)) == 1);
    CHECK(bf16_steps(matmul(transpose(rows, {0, 2, 1}), as_factor(net.constant(Shape{20, 90})))) == 1);
    CHECK(bf16_steps(matmul(as_factor(net.input(Shape{300})), as_factor(net.constant(Shape{300, 200})))) == 1);

    const Expr a = as_factor(net.input(Shape{75, 41}));
    const Expr b = as_factor(net.constant(Shape{90, 75}));
    const Expr c = net.input(Shape{41, 90});
    const Array product = reference::matmul(reference::transpose(a.value), reference::transpose(b.value));
    CHECK(bf16_steps(net.node("Gemm", {a, b, c}, fused::scalar(0.75) * product + fused::scalar(-2) * c.value,
                              {{"alpha", 0.75}, {"beta", -2.0}, {"transA", 1}, {"transB", 1}})) == 1);
}

TEST_CASE("the other layers stay in float32") {
    Net net;
    const Expr rows = net.input(Shape{40, 75});
    const Expr matrix = net.constant(Shape{75, 90});
    const Expr y = matmul(rows, matrix);
    CHECK(bf16_steps(y, LoadOptions::Precision::float32) == 0);
    CHECK(bf16_steps(matmul(rows, net.input(Shape{75, 90}))) == 0);
    CHECK(bf16_steps(matmul(net.constant(Shape{40, 75}), matrix) + net.input(Shape{40, 90})) == 0);
    CHECK(bf16_steps(matmul(net.input(Shape{0, 75}), matrix)) == 0);
    CHECK(bf16_steps(net.node("Sign", {y}, fused::map([](double x) { return x > 0 ? 1.0 : -1.0; }, y.value))) == 0);
    CHECK(bf16_steps(conv(net.input(Shape{1, 3, 20, 20}), net.constant(Shape{32, 3, 3, 3}))) == 0);
    CHECK(bf16_steps(conv(net.input(Shape{1, 32, 9, 9}), net.constant(Shape{32, 1, 3, 3}), 1, 1, 32)) == 0);

    const bool has_unit = detail::running_target(LoadOptions::Precision::bf16).bf16 != detail::Bf16Unit::none;
    CHECK(bf16_steps(has_unit ? matmul(as_factor(rows), as_factor(matrix)) : y, LoadOptions::Precision::bf16) ==
          (has_unit ? 1 : 0));
}

TEST_CASE("Fuse rounds the factors if its vocabulary says so") {
    static_assert(detail::has_bf16(detail::kernel_set_of<Extend<Standard, Bf16>>) ==
                  (detail::native_bf16 != detail::Bf16Unit::none));
    using Emulated = Extend<Standard, EmulatedBf16>;
    fused::run_trials(12, [](fused::Trial& trial) {
        const auto filled = [&](const Shape& shape) { return trial.weights(shape, 64); };
        const Array x = filled({trial.between(30, 70), 64});
        const Array b = filled({64, trial.between(60, 100)});
        const Array bias = filled({b.shape[1]});
        trial.check(FuseWith<Emulated, Gemm>{Gemm{trial.place("b", b), trial.place("c", bias)}}, {x},
                    reference::matmul(fused::in_bf16(x), fused::in_bf16(b)) + bias);

        const Array image = filled({1, 32, trial.between(6, 9), 8});
        const Array filters = filled({48, 32, trial.between(1, 3), 2});
        trial.check(FuseWith<Emulated, Conv2D>{Conv2D{trial.place("filters", filters)}}, {image},
                    reference::conv(fused::in_bf16(image), fused::in_bf16(filters), {}));
    });
}

TEST_CASE("a Model does too, and packs its weights in the compiler") {
    using Rounding =
        ModelWith<Extend<Standard, EmulatedBf16>, Input<40, 24>, Layer<MatMul, "fc", {.channels = 30}>, Relu>;
    static constexpr auto matrix = [] {
        std::array<float, 24 * 30> values{};
        for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 101) / 49 - 1;
        return values;
    }();
    static constexpr Rounding::Weights weights = Rounding::pack(matrix);
    Array b{{24, 30}};
    b.values.assign(matrix.begin(), matrix.end());
    const Array a = Random{1}.array({40, 24});
    const Tensor x = to_tensor(a);
    const Tensor y{ElementType::float32, {40, 30}};
    Rounding::Arena arena;
    Rounding::run(weights, arena, x.values<float>().data(), y.values<float>().data());
    CHECK(mismatch(y, fused::relu(reference::matmul(fused::in_bf16(a), fused::in_bf16(b)))) == "");
}

}  // namespace zant::test::nets
