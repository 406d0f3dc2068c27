// Audio models with state, at blocks of 1 and 64 frames: as a `Model`, and with the same weights in ONNX Runtime.
#include "streams.hpp"

#include <cmath>
#include <zant/io/model_weights.hpp>
#include <zant/realtime.hpp>

#include "../tests/support/onnx_builder.hpp"
#include "contest.hpp"

namespace bench {
namespace {

using namespace zant;
using test::OnnxBuilder;

constexpr Index most_frames = 64;
constexpr Index units = 40;
constexpr Index channels = 16;

using Lstm = Model<Stream<most_frames, 1>, Layer<LSTM, "lstm", {.hidden_size = units}>, Dense<"out", 1>>;

template <Index Dilation>
using Block = Residual<Layer<CausalConv1D, "conv", {.channels = channels, .kernel_size = 3, .dilation = Dilation}>,
                       Tanh, Layer<CausalConv1D, "mix", {.channels = channels}>>;

// clang-format off
using WaveNet = Model<Stream<most_frames, 1>, Layer<CausalConv1D, "in", {.channels = channels}>,
                      Scope<"1", Block<1>>, Scope<"2", Block<2>>, Scope<"4", Block<4>>, Scope<"8", Block<8>>,
                      Scope<"16", Block<16>>, Scope<"32", Block<32>>, Scope<"64", Block<64>>, Scope<"128", Block<128>>,
                      Layer<CausalConv1D, "out", {.channels = 1}>>;
// clang-format on

template <class Net>
OnnxBuilder with_random_weights() {
    OnnxBuilder model;
    for (const auto& parameter : Net::parameters) {
        model.initializer(std::string{parameter.name()},
                          Tensor::borrow(random_floats(parameter.shape.product(), 0.4F).get(), parameter.shape));
    }
    return model;
}

OnnxBuilder lstm_in_onnx(Index frames) {
    const Shape state{1, 1, units};
    return with_random_weights<Lstm>()
        .input("x", {frames, 1, 1})
        .input("h", state)
        .input("c", state)
        .node("LSTM", {"x", "lstm.weight", "lstm.recurrence", "lstm.bias", "", "h", "c"}, {"all", "next_h", "next_c"},
              {{"hidden_size", units}})
        .node("Flatten", {"all"}, {"rows"})
        .node("Gemm", {"rows", "out.weight", "out.bias"}, {"y"}, {{"transB", 1}})
        .output("y", {frames, 1})
        .output("next_h", state)
        .output("next_c", state);
}

/// Each block takes its past as an input and gives the next as an output, as streaming exports do.
OnnxBuilder wavenet_in_onnx(Index frames) {
    OnnxBuilder model = with_random_weights<WaveNet>();
    const auto conv = [&](const std::string& layer, const std::string& x, Index dilation = 1) {
        model.node("Conv", {x, layer + ".weight", layer + ".bias"}, {layer}, {{"dilations", Shape{dilation}}});
        return layer;
    };
    const auto number = [&](const std::string& name, std::int64_t value) {
        model.initializer(name, test::make_tensor<std::int64_t>({1}, {value}));
    };
    model.input("x", {1, 1, frames}).output("out", {1, 1, frames});
    number("start", frames);
    number("end", INT32_MAX);
    number("time", 2);
    std::string x = conv("in", "x");
    for (Index dilation = 1; dilation <= 128; dilation *= 2) {
        const std::string block = std::to_string(dilation);
        const Shape past{1, channels, 2 * dilation};
        model.input(block + ".past", past).output(block + ".next", past);
        model.node("Concat", {block + ".past", x}, {block + ".all"}, {{"axis", 2}});
        model.node("Slice", {block + ".all", "start", "end", "time"}, {block + ".next"});
        model.node("Tanh", {conv(block + ".conv", block + ".all", dilation)}, {block + ".tanh"});
        model.node("Add", {conv(block + ".mix", block + ".tanh"), x}, {block});
        x = block;
    }
    conv("out", x);
    return model;
}

template <class Net>
Process stream_in_model(std::span<const std::byte> model, Index frames) {
    struct Memory {
        typename Net::Weights weights;
        typename Net::Arena arena;
        typename Net::State state;
    };
    const auto memory = std::make_shared<Memory>();
    load_weights<Net>(memory->weights, model);
    return [=](const float* x, float* y) { Net::run(memory->weights, memory->arena, memory->state, frames, x, y); };
}

[[maybe_unused]] void require_same_results(const Process& ours, const Process& theirs, Index frames) {
    constexpr Index length = 16 * most_frames;
    const auto x = random_floats(length);
    std::vector<float> a(length);
    std::vector<float> b(length);
    for (Index i = 0; i < length; i += frames) {
        ours(x.get() + i, &a[i]);
        theirs(x.get() + i, &b[i]);
    }
    for (Index i = 0; i < length; ++i) {
        if (!(std::abs(a[i] - b[i]) < 1e-4F)) throw Error{"ONNX Runtime gives another result"};
    }
}

template <class Net>
void enter_stream(const std::string& name, OnnxBuilder (*in_onnx)(Index frames)) {
    double weights = 0;
    for (const auto& parameter : Net::parameters) weights += static_cast<double>(parameter.shape.product());
    for (const Index frames : {Index{1}, most_frames}) {
        const std::vector<std::byte> model = in_onnx(frames).bytes();
        const Contest contest{name + ", block of " + std::to_string(frames), 2 * weights * static_cast<double>(frames)};
        const auto timed = [=](const Process& process) -> Call {
            return [process, x = random_floats(frames), y = random_floats(frames)] { process(x.get(), y.get()); };
        };
        enter(contest, "Model", [=] { return timed(stream_in_model<Net>(model, frames)); });
#if defined(ZANT_BENCH_ONNXRUNTIME)
        require_same_results(stream_in_model<Net>(model, frames), stream_in_onnxruntime(model), frames);
        enter(contest, "ONNX Runtime", [=] { return timed(stream_in_onnxruntime(model)); });
#endif
    }
}

}  // namespace

void enter_contests() {
    enter_stream<Lstm>("LSTM of 40 units", lstm_in_onnx);
    enter_stream<WaveNet>("WaveNet, 8 x 16 channels", wavenet_in_onnx);
}

}  // namespace bench
