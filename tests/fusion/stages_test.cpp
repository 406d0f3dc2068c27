// Chains with several anchors, and attention.
#include <doctest/doctest.h>

#include <limits>
#include <zant/fused.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

using AddInput = On<Add, Last, Arg<0>>;
using Halve = On<Div, Last, Constant<2>>;

static_assert(
    std::same_as<Rewritten<Conv2D, Sigmoid, Mul, MaxPool, MatMul, Add>, List<Conv2D, Silu, MaxPool, FullyConnected>>);
static_assert(std::same_as<Rewritten<MatMul, Softmax, MatMul, Relu>, List<Attention, Relu>>);
static_assert(std::same_as<Rewritten<MatMul, Add, Softmax, MatMul>, List<AttentionWith<Add>>>);
static_assert(std::same_as<Rewritten<MatMul, Mul, Add, Softmax, MatMul>, List<AttentionWith<Mul, Add>>>);
static_assert(Fuse<MatMul, Halve, Softmax, MatMul>::name() == "Attention");
// Neither the weights that are read again nor a quotient the other way round is attention.
static_assert(Rewritten<MatMul, Softmax, MatMul, On<Mul, Last, Result<1>>>::size == 4);
static_assert(Rewritten<MatMul, On<Div, Constant<2>, Last>, Softmax, MatMul>::size == 4);

template <class... Spelled, std::size_t Count>
void check_both(Trial& trial, const Array (&inputs)[Count], const Array& expected, const auto&... objects) {
    trial.check(Fuse<Spelled...>{objects...}, inputs, expected, 4 * usual_tolerance);
    trial.check(Unfused<Spelled...>{objects...}, inputs, expected, 4 * usual_tolerance);
}

Array random_image(Trial& trial) {
    const Index most = trial.is_large() ? 40 : 9;
    return trial.array({trial.between(1, 2), trial.size(24), trial.between(2, most), trial.between(2, most)});
}

struct Filter {
    Array weights;
    Conv2D op;

    Filter(Trial& trial, const Shape& shape, const ConvAttributes& attributes = {})
        : weights{trial.weights(shape, shape.product(1, 4))}, op{trial.place("weights", weights), {}, attributes} {}

    Array operator()(const Array& x) const { return reference::conv(x, weights, op.attributes); }
};

TEST_CASE("pointwise, depthwise, pointwise, and the input added") {
    CHECK(run_trials(16, [](Trial& trial) {
        const Array x = random_image(trial);
        const Index wide = 3 * x.shape[1];
        const Filter expand{trial, {wide, x.shape[1], 1, 1}};
        const Filter depthwise{trial, {wide, 1, 3, 3}, {.pads = {1, 1, 1, 1}, .group = wide}};
        const Filter project{trial, {x.shape[1], wide, 1, 1}};
        check_both<Conv2D, Sigmoid, Mul, Conv2D, Conv2D, AddInput>(trial, {x}, project(depthwise(silu(expand(x)))) + x,
                                                                   expand.op, depthwise.op, project.op);
    }));
}

TEST_CASE("elementwise operators, a convolution, and pooling") {
    run_trials(16, [](Trial& trial) {
        const Array x = random_image(trial);
        const Array mean = trial.array({x.shape[1], 1, 1});
        const Filter filter{trial, {trial.size(20), x.shape[1], 3, 3}, {.pads = {1, 1, 1, 1}, .winograd = false}};
        const PoolAttributes pool{.kernel_shape = {2, 2}, .strides = {2, 2}};
        check_both<Sub, Halve, Conv2D, MaxPool, Relu>(trial, {x, mean},
                                                      relu(reference::max_pool(filter((x - mean) / scalar(2)), pool)),
                                                      filter.op, MaxPool{pool});
    });
}

TEST_CASE("squeeze-and-excitation enlarges its gate, also before another stage") {
    run_trials(16, [](Trial& trial) {
        const Array x = random_image(trial);
        const Filter reduce{trial, {3, x.shape[1], 1, 1}};
        const Filter expand{trial, {x.shape[1], 3, 1, 1}};
        const auto excited = [&](const Array& value) {
            return sigmoid(expand(silu(reduce(reference::mean(value, {2, 3}))))) * value;
        };
        check_both<GlobalAveragePool, Conv2D, Sigmoid, Mul, Conv2D, Sigmoid, On<Mul, Last, Arg<0>>>(
            trial, {x}, excited(x), reduce.op, expand.op);
        const Filter project{trial, {x.shape[1], x.shape[1], 1, 1}};
        check_both<Tanh, GlobalAveragePool, Conv2D, Sigmoid, Mul, Conv2D, Sigmoid, On<Mul, Last, Result<0>>, Conv2D,
                   On<Add, Last, Result<0>>>(trial, {x}, project(excited(tanh(x))) + tanh(x), reduce.op, expand.op,
                                             project.op);
    });
}

TEST_CASE("a stage whose anchor is read after the operand that enlarges it") {
    run_trials(8, [](Trial& trial) {
        const Array x = random_image(trial);
        const Array mean = reference::mean(x, {2, 3});
        check_both<GlobalAveragePool, Tanh, AddInput, On<Mul, Last, Result<0>>, Softmax>(
            trial, {x}, reference::softmax((tanh(mean) + x) * mean, -1));
    });
}

TEST_CASE("products take from the call the weights that they lack, in order") {
    run_trials(8, [](Trial& trial) {
        const Array x = trial.array({trial.size(30), 5});
        const Array first = trial.weights({5, 7}, 5);
        const Array second = trial.weights({7, 19}, 7);
        const Array third = trial.weights({19, 3}, 19);
        const Array bias = trial.array({7});
        using reference::matmul;
        check_both<MatMul, Add, Gemm, Tanh, MatMul>(trial, {x, first, third, bias},
                                                    matmul(tanh(matmul(matmul(x, first) + bias, second)), third),
                                                    Gemm{trial.place("second", second)});
    });
}

Array attention(const Array& scores, const Array& v, Index axis = -1) {
    return reference::matmul(reference::softmax(scores, axis), v);
}

TEST_CASE("attention, with a scale, a mask and a tail") {
    CHECK(run_trials(24, [](Trial& trial) {
        const Index most = trial.is_large() ? 150 : 30;
        const Index queries = trial.size(most);
        const Index keys = trial.size(most);
        const Index depth = trial.size(24);
        const Array q = trial.array({2, trial.among({1, 3}), queries, depth});
        const Array k = trial.array({trial.among({1, 3}), depth, keys});
        const Array v = trial.array({trial.among({1, 2}), 3, keys, trial.size(80)});
        Array mask = trial.array({trial.among({1, queries}), keys});
        if (keys > 1) mask.values.back() = -std::numeric_limits<double>::infinity();
        const Array scores = reference::matmul(q, k);
        const Array plain = attention(scores / scalar(2), v);
        trial.check(Fuse<Attention>{Attention{.scale = 0.5F}}, {q, k, v}, plain);
        check_both<MatMul, Halve, Add, Softmax, MatMul, Mul>(trial, {q, k, v, mask, plain},
                                                             attention(scores / scalar(2) + mask, v) * plain);
    }));
}

TEST_CASE("the attention rule holds where its kernel does not apply") {
    run_trials(4, [](Trial& trial) {
        const Array q = trial.array({2, 5, 4});
        const Array k = trial.array({4, 6});
        const Array v = trial.array({6, 3});
        const Array mask = trial.array({6});
        const Array scores = reference::matmul(q, k);
        using Chain = Fuse<MatMul, Mul, Add, Softmax, MatMul>;
        for (const Array& scale : {scalar(0.5), scalar(0), trial.array({5, 1}), trial.array({1, 1, 1, 1})}) {
            trial.check(Chain{}, {q, k, v, scale, mask}, attention(scores * scale + mask, v));
        }
        const Array one = scalar(1);
        const Array masks = trial.array({3, 1, 1, 6});
        trial.check(Chain{}, {q, k, v, one, masks}, attention(scores + masks, v));
        trial.check(Chain{Softmax{1}}, {q, k, v, one, mask}, attention(scores + mask, v, 1));
        trial.check(Chain{MatMul{trial.place("k", k)}}, {q, v, one, mask}, attention(scores + mask, v));
        trial.check(Chain{MatMul{}, MatMul{trial.place("v", v)}}, {q, k, one, mask}, attention(scores + mask, v));
        trial.check(Chain{}, {q, k, mask, one, mask}, attention(scores + mask, mask));
    });
}

}  // namespace
}  // namespace zant::test::fused
