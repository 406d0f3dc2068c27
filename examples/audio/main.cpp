// An overdrive with an echo, from a WAV file to a WAV file. The loop allocates nothing, as an audio callback must not.
#include <sndfile.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <vector>
#include <zant/realtime.hpp>

namespace {

using namespace zant;
namespace fs = std::filesystem;

constexpr Index block = 256;

using Effect = Model<Stream<block, 1>,  //
                     Layer<GRU, "drive", {.hidden_size = 1}>,
                     Layer<CausalConv1D, "echo", {.channels = 1, .kernel_size = 4, .dilation = 6000, .bias = false}>>;

// A trained model would get its weights from load_weights. With these, the GRU's update gate stays at one half, so it
// is a soft clipper and a low-pass filter: h = (h + tanh(8 x)) / 2.
constexpr float drive_weight[3]{0, 0, 8};
constexpr float drive_recurrence[3]{};
constexpr float drive_bias[6]{};
constexpr float echo_weight[4]{0.0625F, 0.125F, 0.25F, 0.5F};
constexpr Effect::Weights weights = Effect::pack(drive_weight, drive_recurrence, drive_bias, echo_weight);

using Sound = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

Sound open(const fs::path& path, int mode, SF_INFO& info) {
    Sound sound{sf_open(path.string().c_str(), mode, &info), sf_close};
    if (!sound) throw Error{path.string() + ": " + sf_strerror(nullptr)};
    return sound;
}

void process(SNDFILE* in, SNDFILE* out, Index channels) {
    std::vector<Effect::State> states(channels);
    std::vector<float> interleaved(block * channels);
    static Effect::Arena arena;
    float samples[block];
    while (const Index frames = sf_readf_float(in, interleaved.data(), block)) {
        for (Index channel = 0; channel < channels; ++channel) {
            for (Index i = 0; i < frames; ++i) samples[i] = interleaved[i * channels + channel];
            Effect::run(weights, arena, states[channel], frames, samples, samples);
            for (Index i = 0; i < frames; ++i) interleaved[i * channels + channel] = samples[i];
        }
        if (sf_writef_float(out, interleaved.data(), frames) != frames) throw Error{sf_strerror(out)};
    }
    if (sf_error(in) != SF_ERR_NO_ERROR) throw Error{sf_strerror(in)};
}

/// The target is replaced only by a complete file.
void convert(const fs::path& source, const fs::path& target) {
    SF_INFO info{};
    const Sound in = open(source, SFM_READ, info);
    if (fs::exists(target) && !fs::is_regular_file(target)) throw Error{target.string() + " is not a regular file"};
    const fs::path partial = target.string() + ".part";
    if (fs::exists(partial)) throw Error{partial.string() + " is in the way"};
    try {
        Sound out = open(partial, SFM_WRITE, info);
        process(in.get(), out.get(), info.channels);
        if (sf_close(out.release()) != 0) throw Error{"cannot finish " + partial.string()};
        fs::rename(partial, target);
    } catch (...) {
        fs::remove(partial);
        throw;
    }
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw Error{"usage: audio_effect IN.wav OUT.wav"};
    convert(argv[1], argv[2]);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
