// Models of whole signals as streams, against the whole signal's result in double precision.
#pragma once

#include "allocations.hpp"
#include "causal_graphs.hpp"

namespace zant::test::nets {

using Signals = std::vector<std::vector<float>>;

/// The inputs of a net, which are [1, channels, time], with their channels interleaved.
inline Signals interleaved_inputs(const Net& net) {
    Signals signals;
    for (const Tensor& input : net.inputs()) {
        const Index channels = input.shape()[1];
        const Index frames = input.size() / channels;
        std::vector<float>& signal = signals.emplace_back(input.size());
        for (Index i = 0; i < input.size(); ++i)
            signal[i] = input.values<const float>()[i % channels * frames + i / channels];
    }
    return signals;
}

/// Feeds `frames` in blocks of `next_block()` times the stream's multiple.
inline Signals streamed(StreamSession& stream, const Signals& inputs, Index frames,
                        const std::function<Index()>& next_block) {
    const Index units = frames / stream.frame_multiple();
    Signals outputs;
    for (const StreamPort& port : stream.outputs()) outputs.emplace_back(units * port.frames * port.channels, NAN);
    std::vector<const float*> from(inputs.size());
    std::vector<float*> to(outputs.size());
    const std::size_t before = allocations();
    for (Index done = 0; done < units;) {
        const Index count = std::min(next_block(), units - done);
        const auto offset = [&](const StreamPort& port) { return done * port.frames * port.channels; };
        for (std::size_t i = 0; i < from.size(); ++i) from[i] = inputs[i].data() + offset(stream.inputs()[i]);
        for (std::size_t i = 0; i < to.size(); ++i) to[i] = outputs[i].data() + offset(stream.outputs()[i]);
        stream.process(count * stream.frame_multiple(), from, to);
        done += count;
    }
    CHECK(allocations() == before);
    return outputs;
}

/// Checks the stream of a net against the whole result, and that cutting changes no bit. Returns its latency.
inline Index check_stream(Net& net, const std::vector<Expr>& outputs, const StreamOptions& options = {},
                          bool fuse = true) {
    INFO(net.listing());
    StreamSession stream{load_onnx(net.bytes(outputs), {.fuse = fuse}), options};
    const Index frames = net.inputs()[0].shape()[2];
    const Signals inputs = interleaved_inputs(net);
    const Signals whole = streamed(stream, inputs, frames, [&] { return frames; });
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        const StreamPort& port = stream.outputs()[i];
        const Index late = stream.latency() * port.frames / stream.frame_multiple();
        // A look-ahead sees padding at the whole signal's end, which a stream never reaches.
        const Index compared = std::ssize(whole[i]) / port.channels * (options.latency ? 3 : 4) / 4;
        const Array wanted = tabulated({compared, port.channels}, [&](const Dims& at) {
            return at[0] < late ? 0 : outputs[i].value.at({0, at[1], at[0] - late});
        });
        REQUIRE(port.channels == outputs[i].shape()[1]);
        const std::string fault = mismatch(Tensor::borrow(whole[i].data(), wanted.shape), wanted);
        CHECK_MESSAGE(fault.empty(), outputs[i].name, " has ", fault);
    }
    for (const Index most : {1, 5, 100}) {
        stream.reset();
        CHECK_MESSAGE(streamed(stream, inputs, frames, [&] { return net.random.between(0, most); }) == whole,
                      "blocks of up to ", most);
    }
    return stream.latency();
}

TEST_CASE("a random causal graph, cut at random, gives the whole signal's result") {
    for (std::uint64_t seed = 0; seed < 150; ++seed) {
        CAPTURE(seed);
        CausalGraph graph{seed, false};
        const Expr inner = graph.signals[graph.signals.size() / 2];
        std::vector<Expr> outputs{unary("Identity", graph.signals.back())};
        if (seed % 3 == 0) outputs.push_back(unary("Neg", inner));
        CHECK(check_stream(graph.net, outputs, {}, seed % 5 != 0) == 0);
    }
}

TEST_CASE("a random graph that looks ahead gives that result late") {
    Index late = 0;
    for (std::uint64_t seed = 1000; seed < 1060; ++seed) {
        CAPTURE(seed);
        CausalGraph graph{seed, true};
        const std::vector<Expr> outputs{unary("Identity", graph.signals.back()), unary("Neg", graph.signals[2])};
        if (check_stream(graph.net, outputs, {.latency = true}) == 0) continue;
        ++late;
        check_error([&] { StreamSession{load_onnx(graph.net.bytes(outputs))}; }, "--latency");
    }
    CHECK(late > 5);
}

struct SignalNet : Net {
    Expr x = named_input(random.array({1, 3, 48}), {1, 3, "time"});

    void declines_stream(const std::string& cause, const Expr& output, const StreamOptions& options = {}) const {
        check_error([&] { StreamSession{load_onnx(bytes({output})), options}; }, cause);
    }
};

TEST_CASE("the latency is the frames that a model looks ahead") {
    SignalNet net;
    const Expr centered = conv_in_time(net.x, 4, 5, {.strides = {1}, .pads = {4, 4}, .dilations = {2}});
    net.declines_stream("Conv", centered);
    net.declines_stream("needs the next 4 frames", centered);
    CHECK(check_stream(net, {centered}, {.latency = true}) == 4);
    CHECK(check_stream(net, {conv_in_time(centered, 2, 3, {.strides = {1}, .pads = {0, 0}, .dilations = {1}})},
                       {.latency = true}) == 6);
}

TEST_CASE("a model that needs the whole signal is declined, with the node and the reason") {
    SignalNet net;
    const Expr& x = net.x;
    const auto unknown = [&](const char* op_type, const std::vector<Expr>& operands,
                             const Attributes& attributes = {}) {
        return net.node(op_type, operands, x.value, attributes);
    };
    net.declines_stream("normalizes over time", softmax(x, 2));
    net.declines_stream("normalizes over time",
                        unknown("InstanceNormalization", {x, net.constant(Shape{3}), net.constant(Shape{3})}));
    net.declines_stream("ReduceMean", x - mean(x, {2}));
    net.declines_stream("every frame to every other", matmul(x, matmul(transpose(x, {0, 2, 1}), x)));
    net.declines_stream(
        "reverses time",
        net.node("Slice", {x, net.integers({-1}), net.integers({INT32_MIN}), net.integers({2}), net.integers({-1})},
                 x.value));
    net.declines_stream("signal's own frames", pad(x, {0, 0, 2}, {0, 0, 0}, {}, "reflect"));
    net.declines_stream("fixed places", slice(x, 2, 0, 5));
    net.declines_stream("after the end of another", concat({x, x}, 2));
    net.declines_stream("mixes time", reshape_open(x, {1, 1, 144}, 2));
    const Expr sequence = transpose(x, {2, 0, 1});
    const auto rnn = [&](Index directions, const char* direction) {
        return unknown("RNN", {sequence, net.constant(Shape{directions, 2, 3}), net.constant(Shape{directions, 2, 2})},
                       {{"direction", direction}});
    };
    net.declines_stream("both directions", rnn(2, "bidirectional"));
    net.declines_stream("backwards", rnn(1, "reverse"), {.latency = true});
}

TEST_CASE("time is the one open size, or the one that is named") {
    Net net;
    const Expr y = relu(net.named_input(net.random.array({1, 2, 9}), {"batch", 2, "samples"}));
    const auto open = [&](const StreamOptions& options) { StreamSession{load_onnx(net.bytes({y})), options}; };
    check_error([&] { open({}); }, R"(several open sizes ("batch", "samples"))");
    check_error([&] { open({.time = "frames"}); }, R"(no open size is named "frames")");
    check_stream(net, {y}, {.time = "samples"});

    Net fixed;
    check_error([&] { StreamSession{load_onnx(fixed.bytes({relu(fixed.input(Shape{1, 2, 9}))}))}; }, "no open size");
}

TEST_CASE("an input without time is read once for each call, and a copy of a stream continues by itself") {
    SignalNet net;
    const Expr gain = net.input(Shape{1, 3, 1});
    const Expr y = conv_in_time(net.x, 3, 2, {.strides = {2}, .pads = {2, 0}, .dilations = {3}}) * sigmoid(gain);
    check_stream(net, {y});

    StreamSession stream{load_onnx(net.bytes({y}))};
    CHECK(stream.frame_multiple() == 2);
    CHECK(stream.inputs()[1].frames == 0);
    Signals inputs = interleaved_inputs(net);
    const auto next = [&](StreamSession& own) { return streamed(own, inputs, 8, [] { return 3; })[0]; };
    const std::vector<float> first = next(stream);
    StreamSession copy = stream;
    const std::vector<float> second = next(stream);
    CHECK(second != first);
    CHECK(next(copy) == second);
    inputs[1] = {-200, -200, -200};
    CHECK(std::abs(next(copy)[0]) < 1e-30);

    float samples[6]{};
    const float* const from[]{samples, samples};
    float* const to[]{samples};
    check_error([&] { stream.process(1, from, to); }, "a multiple of 2 frames, not 1");
    check_error([&] { stream.process(2, samples, samples); }, "2 inputs");
}

}  // namespace zant::test::nets
