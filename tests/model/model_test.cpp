// Models against plain loops. One unit, so that each kernel is compiled once.
#include <zant/recurrent.hpp>
#include <zant/resize.hpp>

#include "micro_cases.hpp"
#include "quantized_cases.hpp"
#include "specimen.hpp"

namespace zant::test::fused {
namespace {

// clang-format off
template <Index Channels>
using Conv3x3 = Layer<Conv2D, "conv", {.channels = Channels, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}}>;
constexpr ConvAttributes padded{.pads = {1, 1, 1, 1}};

TEST_CASE("a classifier's layers collapse into stages, and no step only converts a layout") {
    using Net = Model<Input<2, 3, 12, 10>,
                      Conv3x3<18>, Sigmoid, Mul,
                      Layer<MaxPool, "pool", {.kernel_shape = {2, 2}, .strides = {2, 2}}>,
                      Layer<Conv2D, "depthwise", {.channels = 18, .kernel_shape = {3, 3}, .group = 18}>,
                      Layer<AveragePool, "mean", {.kernel_shape = {2, 1}}>,
                      Flatten, Layer<Gemm, "fc", {.channels = 7, .alpha = 0.5F, .beta = 2}>, Softmax>;
    static_assert(has_steps<Net>({"Conv2D, Silu", "MaxPool", "Conv2D", "AveragePool", "Gemm", "Softmax"}));
    static_assert(Net::output_shapes[0] == Shape{2, 7});
    static_assert(Net::parameters[2].name() == "depthwise.weight" && Net::parameters[2].shape == Shape{18, 1, 3, 3});
    const Specimen net{Net{}};
    Array y = reference::max_pool(silu(net.conv("conv", net.input(), padded)), {{2, 2}, {2, 2}});
    y = reshape(reference::average_pool(net.conv("depthwise", y, {.group = 18}), {{2, 1}}), {2, 162});
    y = scalar(0.5) * reference::matmul(y, net["fc.weight"]) + scalar(2) * net["fc.bias"];
    net.gives({reference::softmax(y, 1)});
}

TEST_CASE("Winograd's algorithm is on unless a switch turns it off") {
    using Fast = Model<Input<1, 16, 16, 16>, Conv3x3<16>>;
    using Small = Model<Input<1, 16, 16, 16>, NoWinograd, Conv3x3<16>>;
    using SmallLayer = Model<Input<1, 16, 16, 16>,
                             Layer<Conv2D, "conv", {.channels = 16, .kernel_shape = {3, 3}, .winograd = false}>>;
    static_assert(sizeof(Small::Weights) <= (16 * 16 * 9 + 16) * sizeof(float) + 128);
    static_assert(sizeof(SmallLayer::Weights) == sizeof(Small::Weights));
    static_assert(sizeof(Fast::Weights) > sizeof(Small::Weights) * 3 / 2);
    const Specimen net{Fast{}};
    net.gives({net.conv("conv", net.input(), padded)}, 1e-4);
}

TEST_CASE("attention is one step, unless its weights are read again") {
    using Heads = List<Reshape<9, 2, 4>, Transpose<1, 0, 2>>;
    using Scores = List<Dense<"v", 8>, Heads, Keep<"v">, From<"input_0">, Heads, Keep<"q">, Transpose<0, 2, 1>,
                        On<MatMul, From<"q">, Last>, On<Div, Last, Constant<2>>, Layer<Add, "mask", {.shape = {9, 9}}>, Softmax>;
    using Mix = List<On<MatMul, Last, From<"v">>, Tanh, Transpose<1, 0, 2>>;
    using Net = Model<Input<9, 8>, Scores, Mix>;
    static_assert(has_steps<Net>({"Gemm", "Attention, Tanh"}));
    using Shown = Model<Input<9, 8>, Scores, Output, Mix>;
    static_assert(has_steps<Shown>({"Gemm", "MatMul, Div, Add", "Softmax", "MatMul, Tanh"}));
    const Specimen net{Net{}};
    const auto heads = [](const Array& x) { return permute(reshape(x, {9, 2, 4}), {1, 0, 2}); };
    const Array q = heads(net.input());
    const Array weights = reference::softmax(reference::matmul(q, permute(q, {0, 2, 1})) / scalar(2) + net["mask.bias"], -1);
    const Array y = permute(tanh(reference::matmul(weights, heads(net.dense("v", net.input())))), {1, 0, 2});
    net.gives({y});
    Specimen{Shown{}}.gives({weights, y});
}

TEST_CASE("convolutions of other ranks, and transposed ones") {
    const Specimen line{Model<Input<1, 4, 20>,
        Layer<Conv1D, "a", {.channels = 6, .kernel_shape = {3}, .dilations = {2}, .group = 2}>,
        Layer<ConvTranspose, "b", {.channels = 5, .kernel_shape = {4}, .strides = {2}, .bias = false}>>{}};
    const Array y = line.conv("a", line.input(), {.dilations = {2}, .group = 2});
    line.gives({reference::conv_transpose(y, line["b.weight"], {.strides = {2}})});

    const Specimen volume{Model<Input<1, 2, 4, 5, 6>, Layer<Conv3D, "a", {.channels = 3, .kernel_shape = {2, 2, 2}}>>{}};
    volume.gives({volume.conv("a", volume.input())});
}

TEST_CASE("a residual's Add and the activation after it join the last stage") {
    using Block = List<Residual<Scope<"first", Conv3x3<6>>, Sigmoid, Mul, Scope<"second", Conv3x3<6>>>, Relu>;
    using Net = Model<Input<1, 6, 7, 9>, Scope<"a", Block>, Scope<"b", Block>>;
    static_assert(has_steps<Net>({"Conv2D, Silu", "Conv2D, Add, Relu", "Conv2D, Silu", "Conv2D, Add, Relu"}));
    const Specimen net{Net{}};
    Array y = net.input();
    for (const std::string block : {"a", "b"}) {
        y = relu(y + net.conv(block + ".second.conv", silu(net.conv(block + ".first.conv", y, padded)), padded));
    }
    net.gives({y});
}

TEST_CASE("Resize, BatchNormalization, ReduceL2 and comparisons are layers") {
    using Net = Model<Input<1, 3, 4, 5>, Layer<Conv2D, "conv", {.channels = 6}>,
                      Layer<Resize, "up", {.scales = {1, 1, 2, 3}}>, Layer<BatchNormalization, "norm">, Output,
                      Layer<ReduceL2, "length", {.axes = {1}}>, On<Greater, Last, Constant<2>>>;
    static_assert(Net::steps[1] == "Resize, BatchNormalization");
    const Specimen net{Net{}};
    const Array x = net.conv("conv", net.input());
    Array y{{1, 6, 8, 15}};
    for (Index i = 0; i < y.size(); ++i) y.values[i] = x.at({0, i / 120, i / 15 % 8 / 2, i % 15 / 3});
    y = y * net["norm.weight"] + net["norm.bias"];
    Array squares{{1, 1, 8, 15}};
    for (Index i = 0; i < y.size(); ++i) squares.values[i % 120] += y.values[i] * y.values[i];
    net.gives({y, map([](double sum) { return sum > 4 ? 1.0 : 0.0; }, squares)});
}

TEST_CASE("a recurrent layer learns W, R and B") {
    using Net = Model<Input<1, 3, 5>, Transpose<2, 0, 1>, Layer<RNN, "rnn", {.hidden_size = 4}>, Relu>;
    static_assert(has_steps<Net>({"RNN, Relu"}));
    static_assert(Net::parameters[1].name() == "rnn.recurrence" && Net::parameters[2].position == 2);
    static_assert(Model<Input<2, 5, 3>, Layer<LSTM, "lstm", {.hidden_size = 4, .direction = Direction::bidirectional,
                                                            .layout = 1}>>::output_shapes[0] == Shape{2, 5, 2, 4});
    const Specimen net{Net{}};
    Array y{{5, 1, 1, 4}};
    for (Index i = 0; i < y.size(); ++i) {
        const Index time = i / 4;
        const Index j = i % 4;
        double sum = net["rnn.bias"].at({0, j}) + net["rnn.bias"].at({0, 4 + j});
        for (Index k = 0; k < 3; ++k) sum += net["rnn.weight"].at({0, j, k}) * net.input().at({0, k, time});
        for (Index k = 0; k < 4 && time > 0; ++k) sum += net["rnn.recurrence"].at({0, j, k}) * y.at({time - 1, 0, 0, k});
        y.values[i] = std::tanh(sum);
    }
    net.gives({relu(y)});
}

TEST_CASE("branches are written into their Concat") {
    using Net = Model<Input<1, 3, 6, 5>, Layer<Conv2D, "stem", {.channels = 4}>,
                      Concat<1, List<>, Conv3x3<5>, Concat<1, Tanh, Layer<Conv2D, "inner", {.channels = 2}>>>,
                      Layer<Conv2D, "head", {.channels = 3}>>;
    static_assert(has_steps<Net>({"Conv2D", "Conv2D", "Tanh", "Conv2D", "Conv2D"}));
    const Specimen net{Net{}};
    const Array x = net.conv("stem", net.input());
    net.gives({net.conv("head", join(1, {x, net.conv("conv", x, padded), tanh(x), net.conv("inner", x)}))});
}

TEST_CASE("a branch is copied if it is an input, is there twice, or cannot be written with gaps") {
    using Net = Model<Input<2, 3, 4>, Concat<-1, List<>, Softmax, List<Tanh, Concat<-1, List<>, List<>>>>>;
    static_assert(has_steps<Net>({"Softmax", "Tanh", "Copy", "Copy", "Copy"}));
    const Specimen net{Net{}};
    const Array& x = net.input();
    net.gives({join(2, {x, reference::softmax(x, 2), tanh(x), tanh(x)})});
}

TEST_CASE("a value that is read later ends its stage") {
    using Net = Model<Input<1, 5, 6, 7>, Conv3x3<5>, Keep<"features">, Tanh,
                      GlobalAveragePool, Sigmoid, On<Mul, From<"features">, Last>>;
    static_assert(has_steps<Net>({"Conv2D", "Tanh", "GlobalAveragePool, Sigmoid", "Mul"}));
    const Specimen net{Net{}};
    const Array features = net.conv("conv", net.input(), padded);
    net.gives({features * sigmoid(reference::mean(tanh(features), {2, 3}))});
}

TEST_CASE("operands mean what they mean in a chain") {
    using Net = Model<Input<3, 8>, Input<9>, Input<3, 1>,
                      Dense<"a", 9>, Sub, Layer<Clip, "clip", {-0.5F, 0.25F}>, Relu, On<Add, Last, Result<0>>,
                      Dense<"b", 9>, On<Mul, Last, Arg<0>>, Mul, Layer<LeakyRelu, "leak", {.alpha = 0.5F}>>;
    static_assert(has_steps<Net>({"Gemm, Sub, Clip, Add", "Gemm, Mul, Mul, LeakyRelu"}));
    const Specimen net{Net{}};
    const Array a = net.dense("a", net.input(0));
    const Array x = clip(a - net.input(1), 0, 0.25) + a;
    const Array y = net.dense("b", x) * x * net.input(2);
    net.gives({scalar(0.5) * (y + relu(y))});
}

TEST_CASE("a stage is split where it would read too many tensors") {
    using Shift = Layer<Add, "shift">;
    using Net = Model<Input<2, 5>, Scope<"a", Shift>, Scope<"b", Shift>, Scope<"c", Shift>, Scope<"d", Shift>,
                      Scope<"e", Shift>, Scope<"f", Shift>, Scope<"g", Shift>>;
    static_assert(has_steps<Net>({"Add, Add, Add, Add, Add, Add", "Add"}));
    const Specimen net{Net{}};
    Array y = net.input();
    for (const std::string scope : {"a", "b", "c", "d", "e", "f", "g"}) y = y + net[scope + ".shift.bias"];
    net.gives({y});
}

TEST_CASE("several outputs, also of inputs, of views and of one value") {
    using Net = Model<Input<1, 3, 4, 5>, Input<6>, Conv3x3<4>, Output, Output, Transpose<0, 2, 3, 1>, Reshape<0, -1, 2>,
                      Output, From<"input_1">>;
    static_assert(Net::output_shapes[2] == Shape{1, 40, 2});
    const Specimen net{Net{}};
    const Array y = net.conv("conv", net.input(), padded);
    net.gives({y, y, reshape(permute(y, {0, 2, 3, 1}), {1, 40, 2}), net.input(1)});
}

TEST_CASE("attention, from learned scales and products of two values") {
    using Net = Model<Input<2, 5, 8>, LayerNormalization, Layer<MulAdd, "norm", {.axis = -1}>, Keep<"x">,
                      Layer<MatMul, "key", {.channels = 8}>, Layer<Add, "key", {.axis = -1}>,
                      Transpose<0, 2, 1>, On<MatMul, From<"x">, Last>, On<Mul, Last, Constant<0.25F>>,
                      Softmax, On<MatMul, Last, From<"x">>,
                      Layer<FullyConnected, "out", {.channels = 3}>,
                      Layer<MatMul, "last", {.channels = 4}>, On<Add, Last, Constant<2>>>;
    static_assert(has_steps<Net>({"LayerNormalization, MulAdd", "FullyConnected", "Attention", "FullyConnected", "FullyConnected"}));
    const Specimen net{Net{}};
    const Array centered = net.input() - reference::mean(net.input(), {2});
    const Array x = reference::normalize(centered, {2}, 1e-5) * net["norm.weight"] + net["norm.bias"];
    const Array keys = permute(reference::matmul(x, net["key.weight"]) + net["key.bias"], {0, 2, 1});
    const Array y = reference::matmul(reference::softmax(reference::matmul(x, keys) * scalar(0.25), 2), x);
    net.gives({reference::matmul(reference::matmul(y, net["out.weight"]) + net["out.bias"], net["last.weight"]) +
               scalar(2)});
}

TEST_CASE("anchors along axes, on values in either layout") {
    using Net = Model<Input<2, 3, 4, 5>, Conv3x3<6>, InstanceNormalization, Layer<Mul, "scale">, Keep<"x">,
                      Layer<ReduceSum, "sum", {.axes = {0, 2}, .keepdims = false}>, Transpose<>, Reshape<-1>, Output,
                      From<"x">, Layer<LogSoftmax, "soft", {.axis = 1}>, Layer<Flatten, "flat", {.axis = 2}>,
                      RMSNormalization>;
    const Specimen net{Net{}};
    const Array c = net.conv("conv", net.input(), padded);
    const Array x = reference::normalize(c - reference::mean(c, {2, 3}), {2, 3}, 1e-5) * net["scale.weight"];
    const Array sums = reference::without_axes(reference::sum(x, {0, 2}), {0, 2});
    net.gives({reshape(reference::transpose(sums), {30}),
               reference::normalize(reshape(reference::log_softmax(x, 1), {12, 20}), {1}, 1e-5)});
}
// clang-format on

struct Distance {
    template <simd::Batch B>
    B operator()(B a, B b) const {
        return abs(a - b);
    }
};

TEST_CASE("a user's operators and rules") {
    using Mine = Extend<Standard, Rule<When<Sub, Abs>, Distance>>;
    using Net = ModelWith<Mine, Input<1, 8>, Dense<"fc", 5>, Layer<Sub, "centre">, Abs>;
    static_assert(has_steps<Net>({"Gemm, Distance"}));
    const Specimen net{Net{}};
    const Array y = net.dense("fc", net.input()) - net["centre.weight"];
    net.gives({relu(y) + relu(scalar(-1) * y)});
}

TEST_CASE("the arena holds only what is alive") {
    using Wide = Dense<"fc", 32>;
    static_assert(Model<Input<1, 32>, Wide, Relu>::arena_bytes == 0);
    static_assert(Model<Input<1, 32>, Wide, Wide, Wide, Wide, Wide>::arena_bytes == 2 * 32 * sizeof(float));
}

using Tiny = Model<Input<1, 3>, Dense<"hidden", 2>, Relu, Dense<"out", 1>>;

TEST_CASE("weights are packed at compile time, from arrays of any rank") {
    static constexpr float hidden[2][3]{{1, 2, 3}, {-1, -1, -1}};
    static constexpr Tiny::Weights weights =
        Tiny::pack(hidden, std::array{0.5F, 1.0F}, std::array{2.0F, 7.0F}, std::array{-1.0F});
    const float x[3]{1, 1, 2};
    std::array<float, 1> y{};
    Tiny::Arena arena;
    Tiny::run(weights, arena, x, y);
    CHECK(y[0] == 18);
}

TEST_CASE("a container's size is checked when it is packed") {
    const float hidden[2][3]{{1, 2, 3}, {-1, -1, -1}};
    const std::vector<float> pair{0.5F, 1};
    const float bias = 3;
    Tiny::Weights weights;
    CHECK_THROWS_WITH_AS(Tiny::pack_into(weights, hidden, pair, pair, pair),
                         "out.bias is 1, which is 1 floats, but its array has 2", Error);
    Tiny::pack_into(weights, hidden, pair, std::span{pair}, &bias);
    float y = 0;
    Tiny::Arena arena;
    Tiny::run(weights, arena, std::array{1.0F, 1.0F, 2.0F}, &y);
    CHECK(y == 7.75F);
}

}  // namespace
}  // namespace zant::test::fused
