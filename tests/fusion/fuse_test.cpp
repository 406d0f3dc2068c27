// What a chain promises as an object: its constructor, its weights, its threads.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>
#include <zant/fused.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

using Numbers = std::vector<float>;

TEST_CASE("objects go to the operators of their type, in order") {
    const Numbers x{-4, 0, 4};
    Numbers y(3);
    Fuse<Clip, Neg, Clip>{Clip{-3, 2}, Clip{-1, 5}}(view(x, {3}), view(y, {3}));
    CHECK(y == Numbers{3, 0, -1});
    Fuse<Clip, Neg, Clip>{Clip{-3, 2}}(view(x, {3}), view(y, {3}));
    CHECK(y == Numbers{3, 0, -2});
}

TEST_CASE("a chain owns copies of its weights, and can be moved") {
    Numbers weights{2, 3};
    Numbers bias{10, 20};
    Fuse<Conv2D> conv{Conv2D{view(weights, {2, 1, 1, 1}), view(bias, {2})}};
    const Fuse<Gemm> gemm{Gemm{view(weights, {1, 2}), view(bias, {2})}};
    const Fuse<MatMul> dot{MatMul{view(weights, {2})}};
    weights = bias = {0, 0};
    const Numbers x{1, 2};
    Numbers y(4);
    const Fuse<Conv2D> moved = std::move(conv);
    moved(nchw(x, {1, 1, 1, 2}), nhwc(y, {1, 2, 1, 2}));
    CHECK(y == Numbers{12, 23, 14, 26});
    dot(view(x, {2}), view(y, {}));
    CHECK(y[0] == 8);
    gemm(view(x, {2, 1}), view(y, {2, 2}));
    CHECK(y == Numbers{12, 23, 14, 26});
}

TEST_CASE("an empty tensor needs no memory") {
    const Numbers none;
    Numbers y{7, 7};
    Fuse<MatMul>{}(view(none, {2, 0}), view(none, {0, 1}), view(y, {2, 1}));
    CHECK(y == Numbers{0, 0});
    y = {7, 7};
    Fuse<MatMul>{MatMul{view(none, {0, 1})}}(view(none, {2, 0}), view(y, {2, 1}));
    CHECK(y == Numbers{0, 0});
    y = {7, 7};
    const GuardedTensor unreadable{{{0}, {0}}, true};
    Fuse<MatMul>{}(view(none, {2, 0}), unreadable.view(), view(y, {2}));
    CHECK(y == Numbers{0, 0});
    y = {7, 7};
    Fuse<ReduceSum>{ReduceSum{{1}}}(view(none, {2, 0}), view(y, {2, 1}));
    CHECK(y == Numbers{0, 0});
}

TEST_CASE("a constant can be a fully connected layer's bias") {
    const Numbers a{1, 2};
    Numbers y(4);
    Fuse<MatMul, On<Add, Last, Constant<10>>>{}(view(a, {2, 1}), view(a, {1, 2}), view(y, {2, 2}));
    CHECK(y == Numbers{11, 12, 12, 14});
}

TEST_CASE("a tail can read the anchor's input, and write over it") {
    run_trials(16, [](Trial& trial) {
        const Array x = trial.array({30, 40});
        const Array b = trial.weights({40, 40}, 40);
        const Fuse<MatMul, Tanh, On<Add, Last, Arg<0>>> residual{MatMul{trial.place("b", b)}};
        trial.check(residual, {x}, tanh(reference::matmul(x, b)) + x);
    });
}

TEST_CASE("input and output can be different channels of one image") {
    Numbers pixels{1, -2, 0, 0, -3, 4, 0, 0};
    Fuse<Neg>{}(view(pixels, {2, 2}, {4, 1}), view(pixels.data() + 2, {2, 2}, {4, 1}));
    CHECK(pixels == Numbers{1, -2, -1, 2, -3, 4, 3, -4});
}

TEST_CASE("one chain serves images of any size") {
    run_trials(4, [](Trial& trial) {
        const Array weights = trial.weights({24, 16, 3, 3}, 144);
        const ConvAttributes attributes{.pads = {1, 1, 1, 1}};
        const Fuse<Conv2D> conv{Conv2D{trial.place("weights", weights), {}, attributes}};
        for (const Shape& shape : {Shape{1, 16, 1, 1}, Shape{2, 16, 24, 20}, Shape{1, 16, 9, 1}, Shape{1, 16, 1, 9}}) {
            const Array x = trial.array(shape);
            trial.check(conv, {x}, reference::conv(x, weights, attributes), 10 * usual_tolerance);
        }
    });
}

TEST_CASE("several threads can call one chain at once, each with threads of its own") {
    run_trials(8, [](Trial& trial) {
        const Array weights = trial.weights({40, 12, 3, 3}, 108);
        const Fuse<Conv2D> conv{Conv2D{trial.place("weights", weights)}};
        const View<const float> x = trial.place("x", trial.array({1, 12, 22, 22}));
        const Shape shape{1, 40, 20, 20};
        Numbers alone(shape.product());
        conv(x, nchw(alone, shape));
        std::array<Numbers, 3> results;
        std::vector<std::thread> callers;
        for (Numbers& y : results) {
            y.resize(alone.size());
            callers.emplace_back([&] { conv(Executor{.threads = 2}, x, nchw(y, shape)); });
        }
        for (std::thread& caller : callers) caller.join();
        for (const Numbers& y : results) CHECK(y == alone);
    });
}

TEST_CASE("comparisons and logic give 1 or 0") {
    run_trials(1, [](Trial& trial) {
        const auto row = [](std::initializer_list<double> values) {
            Array result{{values.size()}};
            result.values = values;
            return result;
        };
        const Array a = row({0, 0, -2, 3, 3});
        const Array b = row({0, 1, 0, 3, 2});
        trial.check(Fuse<Equal>{}, {a, b}, row({1, 0, 0, 1, 0}));
        trial.check(Fuse<Greater, Not>{}, {a, b}, row({1, 1, 1, 1, 0}));
        trial.check(Fuse<Less, Where>{}, {a, b, a, b}, row({0, 0, -2, 3, 2}));
        trial.check(Fuse<GreaterOrEqual, And>{}, {a, b, b}, row({0, 0, 0, 1, 1}));
        trial.check(Fuse<LessOrEqual, Sum>{}, {a, b, a}, row({1, 1, -1, 4, 3}));
        trial.check(Fuse<Or, Mean>{}, {a, b, b}, row({0, 1, 0.5, 2, 1.5}));
    });
}

TEST_CASE("a chain plans again only when its views change, and a copy has a plan of its own") {
    auto chain = std::make_unique<Fuse<MaxPool, Add>>(MaxPool{{.kernel_shape = {2}}});
    Numbers memory{1, 5, 2, 10, 20, 0, 0};
    const Numbers other{7, 3, 4};
    const auto result = [&](const auto& called, const float* x, Index at) {
        called(view(x, {1, 1, 3}), view(&memory[3], {1, 1, 2}), view(&memory[at], {1, 1, 2}));
        return Numbers{memory[at], memory[at + 1]};
    };
    CHECK(result(*chain, memory.data(), 5) == Numbers{15, 25});
    CHECK(result(*chain, other.data(), 5) == Numbers{17, 24});
    CHECK(kept_plan(*chain).times_planned == 1);

    // The same layouts, but now the output lies on the input.
    CHECK(result(*chain, memory.data(), 1) == Numbers{15, 25});
    CHECK(kept_plan(*chain).times_planned == 2);

    // A call that fails leaves no half of a plan behind.
    CHECK_THROWS_AS((*chain)(view(other, {1, 1, 3}), view(other, {3}), view(memory, {1, 1, 2})), Error);
    CHECK(result(*chain, other.data(), 5) == Numbers{17, 24});

    const Fuse<MaxPool, Add> copy = *chain;
    chain.reset();
    CHECK(result(copy, other.data(), 5) == Numbers{17, 24});
}

TEST_CASE("a first layer on planes gets its own kernel") {
    const Numbers weights(16 * 3 * 3 * 3, 1);
    const Numbers image(3 * 64 * 64, 1);
    Numbers features(16 * 31 * 31);
    const Fuse<Conv2D, Relu> stem{Conv2D{view(weights, {16, 3, 3, 3}), {}, {.strides = {2, 2}}}};
    stem(nchw(image, {1, 3, 64, 64}), nhwc(features, {1, 16, 31, 31}));
    CHECK(std::string{kept_plan(stem).plan.steps->kernel_name} == "PlanarConvKernel");
    CHECK(features == Numbers(features.size(), 27));
}

TEST_CASE("weights are packed for an axis that drops out, although its padding would crop it") {
    const Numbers weights{1, 2, 3};
    const Numbers x{1, 10};
    Numbers y(4);
    const Fuse<ConvTranspose> chain{ConvTranspose{
        view(weights, {1, 1, 3, 1}), {}, {.strides = {1, 2}, .pads = {0, 0, 0, 1}, .output_padding = {0, 1}}}};
    chain(view(x, {1, 1, 2, 1}), view(y, {1, 1, 4, 1}));
    CHECK(y == Numbers{1, 12, 23, 30});
}

TEST_CASE("a kept plan follows the value of attention's scale") {
    const Fuse<MatMul, Mul, Softmax, MatMul> chain;
    const Numbers q{1};
    const Numbers k{0, 1};
    const Numbers v{0, 1};
    for (const float scale : {1.0F, 2.0F, 0.0F, 2.0F}) {
        float y = 0;
        chain(view(q, {1, 1}), view(k, {1, 2}), view(v, {2, 1}), view(&scale, {1}), view(&y, {1, 1}));
        CHECK(y == doctest::Approx(1 / (1 + std::exp(-scale))));
    }
}

TEST_CASE("ReduceL2 takes the root before its tail") {
    run_trials(16, [](Trial& trial) {
        const Array x = trial.array({trial.size(300), trial.size(300)});
        Array squares{{x.shape[0]}};
        for (Index i = 0; i < x.size(); ++i) squares.values[i / x.shape[1]] += x.values[i] * x.values[i];
        const Array norms = map([](double sum) { return std::sqrt(sum); }, squares);
        trial.check(Fuse<ReduceL2, Sum>{ReduceL2{.axes = {1}, .keepdims = false}}, {x, squares}, norms + squares);
    });
}

TEST_CASE("BatchNormalization folds its four vectors") {
    const std::array<float, 2> scale{4, 3};
    const std::array<float, 2> bias{1, -1};
    const std::array<float, 2> mean{5, 2};
    const std::array<float, 2> variance{3, 8};
    std::array<float, 2> factor{};
    std::array<float, 2> shift{};
    BatchNormalization::fold({scale, bias, mean, variance, 1}, factor, shift);
    std::array<float, 4> x{5, 7, 2, 5};
    Fuse<BatchNormalization>{}(view(x, {1, 2, 2}), view(factor, {2, 1}), view(shift, {2, 1}), view(x, {1, 2, 2}));
    CHECK(x == std::array<float, 4>{1, 5, -1, 2});
    CHECK_THROWS_WITH_AS(BatchNormalization::fold({scale, bias, mean, x}, factor, shift),
                         "BatchNormalization: scale has 2 values, but another vector has 4", Error);
}

}  // namespace
}  // namespace zant::test::fused
