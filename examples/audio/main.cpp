// An overdrive with an echo, written as a `Model`, from a WAV file to a WAV file.
#include <cstdio>
#include <zant/realtime.hpp>

#include "wav.hpp"

namespace {

using namespace zant;

using Effect = Model<Stream<wav::block, 1>,  //
                     Layer<GRU, "drive", {.hidden_size = 1}>,
                     Layer<CausalConv1D, "echo", {.channels = 1, .kernel_size = 4, .dilation = 6000, .bias = false}>>;

// A trained model would get its weights from load_weights. With these, the GRU's update gate stays at one half, so it
// is a soft clipper and a low-pass filter: h = (h + tanh(8 x)) / 2.
constexpr float drive_weight[3]{0, 0, 8};
constexpr float drive_recurrence[3]{};
constexpr float drive_bias[6]{};
constexpr float echo_weight[4]{0.0625F, 0.125F, 0.25F, 0.5F};
constexpr Effect::Weights weights = Effect::pack(drive_weight, drive_recurrence, drive_bias, echo_weight);

void on_block(Effect::State& state, float* samples, Index frames) {
    static Effect::Arena arena;
    Effect::run(weights, arena, state, frames, samples, samples);
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw Error{"usage: audio_effect IN.wav OUT.wav"};
    wav::convert<Effect::State>(argv[1], argv[2], on_block);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
