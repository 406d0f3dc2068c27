// Models of streams against plain loops over the whole signal, however it is split into blocks.
#include <cstring>
#include <functional>
#include <zant/realtime.hpp>

#include "../graph/allocations.hpp"
#include "../support/recurrence.hpp"
#include "specimen.hpp"

namespace zant::test::fused {
namespace {

/// A model with random parameters and signals, whose memory lies between guard pages.
class Signals {
public:
    static constexpr Index length = 150;

    template <class Net>
    explicit Signals(Net /*net*/) : Signals{Net::input_shapes, Net::output_shapes, Net::parameters} {
        auto* weights = reinterpret_cast<typename Net::Weights*>(allocate({sizeof(typename Net::Weights) / 4}));
        auto* arena = reinterpret_cast<typename Net::Arena*>(allocate({sizeof(typename Net::Arena) / 4}));
        auto* state = new (allocate({sizeof(typename Net::State) / 4})) typename Net::State;
        detail::with_indices<Net::parameters.size()>(
            [&]<std::size_t... I> { Net::pack_into(*weights, parameter_floats_[I]...); });
        reset_ = [=] { state->reset(); };
        run_ = [=](Index frames, float* const* tensors) {
            detail::with_indices<Net::input_shapes.size() + Net::output_shapes.size()>(
                [&]<std::size_t... I> { Net::run(*weights, *arena, *state, frames, tensors[I]...); });
            // An arena keeps nothing.
            std::memset(arena, 0xFF, sizeof *arena);
        };
    }

    [[nodiscard]] const Array& input(std::size_t position = 0) const { return inputs_.at(position); }

    const Array& operator[](const std::string& name) const {
        return parameters_.at(std::find(names_.begin(), names_.end(), name) - names_.begin());
    }

    [[nodiscard]] Array dense(const std::string& layer, const Array& x) const {
        return reference::matmul(x, reference::transpose((*this)[layer + ".weight"])) + (*this)[layer + ".bias"];
    }

    /// Without the bias.
    [[nodiscard]] Array filter(const std::string& layer, const Array& x, Index dilation, Index group = 1) const {
        const Array& weights = (*this)[layer + ".weight"];
        const ConvAttributes causal{
            .pads = {(weights.shape[2] - 1) * dilation, 0}, .dilations = {dilation}, .group = group};
        const Array y = reference::conv(reshape(reference::transpose(x), {1, x.shape[1], length}), weights, causal);
        return reference::transpose(reshape(y, {weights.shape[0], length}));
    }

    [[nodiscard]] Array conv(const std::string& layer, const Array& x, Index dilation, Index group = 1) const {
        return filter(layer, x, dilation, group) + (*this)[layer + ".bias"];
    }

    [[nodiscard]] Array recur(const std::string& layer, const Array& x,
                              const RecurrentAttributes& attributes = {}) const {
        const Array y = reference::recur(reshape(x, {length, 1, x.shape[1]}), (*this)[layer + ".weight"],
                                         (*this)[layer + ".recurrence"], (*this)[layer + ".bias"], attributes);
        return reshape(y, {length, y.shape[3]});
    }

    /// One call from a new state is close to `expected`. After a reset, any split gives the same bits.
    ZANT_COLD void give(std::initializer_list<Array> expected) {
        REQUIRE(inputs_.size() + expected.size() == tensors_.size());
        run_in_blocks(length, length);
        std::vector<Array> whole;
        for (const Array& wanted : expected) {
            const Array& actual = whole.emplace_back(read(tensors_[inputs_.size() + whole.size()]));
            REQUIRE(to_text(actual.shape) == to_text(wanted.shape));
            Index wrong = 0;
            for (Index i = 0; i < actual.size(); ++i)
                wrong +=
                    std::abs(actual.values[i] - wanted.values[i]) <= 1e-5 * (1 + std::abs(wanted.values[i])) ? 0 : 1;
            CHECK_MESSAGE(wrong == 0, "in output ", whole.size() - 1);
        }
        for (const auto& [least, most] : {std::pair{1, 1}, {0, 6}, {5, 5}, {0, 70}}) {
            reset_();
            run_in_blocks(least, most);
            for (std::size_t i = 0; i < whole.size(); ++i) {
                const bool same = read(tensors_[inputs_.size() + i]).values == whole[i].values;
                CHECK_MESSAGE(same, "in output ", i);
            }
        }
    }

private:
    ZANT_COLD Signals(std::span<const Shape> inputs, std::span<const Shape> outputs,
                      std::span<const detail::network::Parameter> parameters) {
        for (const Shape& shape : inputs)
            tensors_.push_back(store(inputs_.emplace_back(random_.array({length, shape[1]}))));
        for (const Shape& shape : outputs) tensors_.push_back(view(allocate({length, shape[1]}), {length, shape[1]}));
        for (const auto& parameter : parameters) {
            const Shape& shape = parameter.shape;
            names_.emplace_back(parameter.name());
            parameter_floats_.push_back(
                store(parameters_.emplace_back(random_.weights(shape, shape[shape.size() / 2]))).data);
        }
    }

    ZANT_COLD void run_in_blocks(Index least, Index most) {
        for (std::size_t i = inputs_.size(); i < tensors_.size(); ++i)
            write(tensors_[i], Array{tensors_[i].shape(), 1e9});
        const std::size_t before = allocations();
        for (Index done = 0; done < length;) {
            const Index frames = detail::lesser(random_.between(least, most), length - done);
            float* pointers[8];
            for (std::size_t i = 0; i < tensors_.size(); ++i)
                pointers[i] = tensors_[i].data + done * tensors_[i].shape()[1];
            run_(frames, pointers);
            done += frames;
        }
        CHECK(allocations() == before);
    }

    ZANT_COLD float* allocate(const Shape& shape) {
        return memory_.emplace_back(detail::dense(shape), true).view().data;
    }

    ZANT_COLD View<float> store(const Array& array) {
        const View<float> stored = view(allocate(array.shape), array.shape);
        write(stored, array);
        memory_.back().freeze();
        return stored;
    }

    Random random_{1};
    std::list<GuardedTensor> memory_;
    std::vector<Array> inputs_;
    std::vector<Array> parameters_;
    std::vector<std::string> names_;
    std::vector<const float*> parameter_floats_;
    std::vector<View<float>> tensors_;
    std::function<void()> reset_;
    std::function<void(Index frames, float* const* tensors)> run_;
};

// clang-format off
TEST_CASE("an LSTM of a stream, with a knob as a second stream") {
    using Net = Model<Stream<64, 1>, Stream<64, 2>,
                      Residual<Concat<1, List<>, From<"input_1">>, Layer<LSTM, "lstm", {.hidden_size = 40}>, Dense<"out", 1>>>;
    static_assert(has_steps<Net>({"LSTM", "Gemm, Add"}) && Net::max_frames == 64);
    static_assert(Net::parameters[1].name() == "lstm.recurrence" && Net::parameters[1].shape == Shape{1, 160, 40});
    Signals net{Net{}};
    net.give({net.dense("out", net.recur("lstm", join(1, {net.input(0), net.input(1)}))) + net.input()});
}

TEST_CASE("every kind of cell, one after another") {
    static constexpr RecurrentAttributes linear{.hidden_size = 70, .linear_before_reset = true};
    static constexpr RecurrentAttributes coupled{.hidden_size = 5, .clip = 0.5F, .input_forget = true};
    using Net = Model<Stream<7, 19>,
                      Layer<GRU, "a", linear>, Sigmoid, Mul, Output,
                      Layer<GRU, "b", {.hidden_size = 21}>, Output,
                      Layer<LSTM, "c", coupled>, Output,
                      Layer<RNN, "d", {.hidden_size = 1}>>;
    static_assert(has_steps<Net>({"GRU, Silu", "GRU", "LSTM", "RNN"}));
    Signals net{Net{}};
    const Array a = silu(net.recur("a", net.input(), linear));
    const Array b = net.recur("b", a);
    const Array c = net.recur("c", b, coupled);
    net.give({a, b, c, net.recur("d", c)});
}

template <Index Dilation>
using Gated = List<Keep<"x">, Layer<CausalConv1D, "filter", {.channels = 11, .kernel_size = 3, .dilation = Dilation}>, Tanh, Keep<"f">,
                   From<"x">, Layer<CausalConv1D, "gate", {.channels = 11, .kernel_size = 2, .dilation = 3 * Dilation}>, Sigmoid,
                   On<Mul, Last, From<"f">>, Dense<"mix", 11>, On<Add, Last, From<"x">>>;

TEST_CASE("gated causal convolutions, whose past is shorter and longer than a block") {
    using Net = Model<Stream<16, 11>, Scope<"a", Gated<1>>, Scope<"b", Gated<13>>>;
    static_assert(Net::steps[1] == "CausalConv1D, Sigmoid, Mul");
    Signals net{Net{}};
    Array x = net.input();
    for (const auto& [name, dilation] : {std::pair<std::string, Index>{"a", 1}, {"b", 13}}) {
        const Array gate = sigmoid(net.conv(name + ".gate", x, 3 * dilation));
        x = net.dense(name + ".mix", tanh(net.conv(name + ".filter", x, dilation)) * gate) + x;
    }
    net.give({x});
}

TEST_CASE("wide and depthwise convolutions, products, and layers along the channels") {
    using Net = Model<Stream<9, 1>, Abs,
                      Layer<CausalConv1D, "wide", {.channels = 70, .kernel_size = 4, .bias = false}>,
                      Layer<CausalConv1D, "each", {.channels = 70, .kernel_size = 3, .dilation = 2, .group = 70}>,
                      LayerNormalization, Layer<MulAdd, "norm">,
                      Layer<Gemm, "gemm", {.channels = 6, .alpha = 0.5F, .beta = 2}>, On<Mul, Last, From<"input_0">>,
                      Layer<MatMul, "product", {.channels = 3}>, Layer<Add, "shift", {.shape = {1}}>, Output,
                      Softmax, Layer<ReduceMax, "best", {.axes = {1}}>>;
    Signals net{Net{}};
    Array y = net.conv("each", net.filter("wide", map([](double x) { return std::abs(x); }, net.input()), 1), 2, 70);
    y = reference::normalize(y - reference::mean(y, {1}), {1}, 1e-5) * net["norm.weight"] + net["norm.bias"];
    y = (scalar(0.5) * reference::matmul(y, net["gemm.weight"]) + scalar(2) * net["gemm.bias"]) * net.input();
    y = reference::matmul(y, net["product.weight"]) + net["shift.bias"];
    net.give({y, reference::largest(reference::softmax(y, 1), {1})});
}
// clang-format on

TEST_CASE("a stream can be overwritten by its result, and a copy of a state goes on alike") {
    using Echo = Model<Stream<1, 1>, Residual<Layer<CausalConv1D, "echo", {1, 2, 2}>>>;
    static constexpr Echo::Weights weights = Echo::pack(std::array{0.5F, 0.0F}, std::array{0.0F});
    Echo::Arena arena;
    Echo::State state;
    std::array<float, 3> x{8, 4, 2};
    Echo::run(weights, arena, state, 3, x, x);
    CHECK(x == std::array<float, 3>{8, 4, 6});
    Echo::State copy = state;
    for (Echo::State* each : {&state, &copy}) {
        x = {};
        Echo::run(weights, arena, *each, 3, x, x);
        CHECK(x == std::array<float, 3>{2, 1, 0});
    }
}

}  // namespace
}  // namespace zant::test::fused
