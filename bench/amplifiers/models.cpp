// The two networks, written by hand.
#include <memory>
#include <zant/io/model_weights.hpp>
#include <zant/realtime.hpp>

#include "amplifiers.hpp"

namespace bench {
namespace {

using namespace zant;

template <Index Channels, Index Dilation>
using Filter = List<Keep<"x">, From<"input_0">, Layer<CausalConv1D, "condition", {.channels = Channels, .bias = false}>,
                    Keep<"condition">, From<"x">,
                    Layer<CausalConv1D, "filter", {.channels = Channels, .kernel_size = 3, .dilation = Dilation}>,
                    On<Add, Last, From<"condition">>, Tanh, Keep<"z">>;

using ToHead = List<On<Add, From<"head">, From<"z">>, Keep<"head">>;

template <Index Channels>
using Mix = List<From<"z">, Layer<CausalConv1D, "mix", {.channels = Channels}>, On<Add, From<"x">, Last>>;

template <Index Channels, Index Dilation>
using Block = List<Filter<Channels, Dilation>, ToHead, Mix<Channels>>;

template <Index C>
using MiddleBlocks = List<Scope<"2", Block<C, 2>>, Scope<"4", Block<C, 4>>, Scope<"8", Block<C, 8>>,
                          Scope<"16", Block<C, 16>>, Scope<"32", Block<C, 32>>, Scope<"64", Block<C, 64>>,
                          Scope<"128", Block<C, 128>>, Scope<"256", Block<C, 256>>>;

template <Index Channels>
using Rechannel = Layer<CausalConv1D, "in", {.channels = Channels, .bias = false}>;

using FirstArray = List<Rechannel<16>, Scope<"1", Filter<16, 1>, Keep<"head">, Mix<16>>, MiddleBlocks<16>,
                        Scope<"512", Block<16, 512>>, Keep<"rest">, From<"head">,
                        Layer<CausalConv1D, "head", {.channels = 8, .bias = false}>, Keep<"head">, From<"rest">>;
using SecondArray = List<Rechannel<8>, Scope<"1", Block<8, 1>>, MiddleBlocks<8>, Scope<"512", Filter<8, 512>, ToHead>,
                         Layer<CausalConv1D, "head", {.channels = 1}>>;

using WaveNet = Model<Stream<72, 1>, Scope<"0", FirstArray>, Scope<"1", SecondArray>>;
using Lstm = Model<Stream<72, 1>, Residual<Layer<LSTM, "lstm", {.hidden_size = lstm_units}>, Dense<"out", 1>>>;

template <class Net>
Amplifier started(const std::string& path) {
    struct Memory {
        typename Net::Weights weights;
        typename Net::Arena arena;
        typename Net::State state;
    };
    const auto memory = std::make_shared<Memory>();
    load_weights<Net>(memory->weights, path);
    return [=](const float* x, float* y, int frames) {
        Net::run(memory->weights, memory->arena, memory->state, frames, x, y);
    };
}

}  // namespace

Amplifier wavenet_as_model(const std::string& path) { return started<WaveNet>(path); }
Amplifier lstm_as_model(const std::string& path) { return started<Lstm>(path); }

}  // namespace bench
