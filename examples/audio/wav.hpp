// Runs an effect over each channel of a sound file.
#pragma once

#include <sndfile.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <vector>

namespace wav {

namespace fs = std::filesystem;
using Error = std::runtime_error;
using Index = std::ptrdiff_t;

inline constexpr Index block = 256;

using Sound = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

inline Sound open(const fs::path& path, int mode, SF_INFO& info) {
    Sound sound{sf_open(path.string().c_str(), mode, &info), sf_close};
    if (!sound) throw Error{path.string() + ": " + sf_strerror(nullptr)};
    return sound;
}

/// The loop allocates nothing, as an audio callback must not.
template <class State>
void process(SNDFILE* in, SNDFILE* out, Index channels, auto effect) {
    std::vector<State> states(channels);
    std::vector<float> interleaved(block * channels);
    float samples[block];
    while (const Index frames = sf_readf_float(in, interleaved.data(), block)) {
        for (Index channel = 0; channel < channels; ++channel) {
            for (Index i = 0; i < frames; ++i) samples[i] = interleaved[i * channels + channel];
            effect(states[channel], samples, frames);
            for (Index i = 0; i < frames; ++i) interleaved[i * channels + channel] = samples[i];
        }
        if (sf_writef_float(out, interleaved.data(), frames) != frames) throw Error{sf_strerror(out)};
    }
    if (sf_error(in) != SF_ERR_NO_ERROR) throw Error{sf_strerror(in)};
}

/// Calls `effect(state, samples, frames)` with one `State` for each channel. The target is replaced only by a complete
/// file.
template <class State>
void convert(const fs::path& source, const fs::path& target, auto effect) {
    SF_INFO info{};
    const Sound in = open(source, SFM_READ, info);
    if (fs::exists(target) && !fs::is_regular_file(target)) throw Error{target.string() + " is not a regular file"};
    const fs::path partial = target.string() + ".part";
    if (fs::exists(partial)) throw Error{partial.string() + " is in the way"};
    try {
        Sound out = open(partial, SFM_WRITE, info);
        process<State>(in.get(), out.get(), info.channels, effect);
        if (sf_close(out.release()) != 0) throw Error{"cannot finish " + partial.string()};
        fs::rename(partial, target);
    } catch (...) {
        fs::remove(partial);
        throw;
    }
}

}  // namespace wav
