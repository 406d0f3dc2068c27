// The amplifier that train_amplifier.py exports, from a WAV file to a WAV file.
#include <cstdio>

#include "amp.h"
#include "wav.hpp"

namespace {

/// Zeros are the start of a signal.
struct alignas(64) State {
    std::byte bytes[AMP_STATE_BYTES]{};
};

void on_block(State& state, float* samples, std::size_t frames) {
    alignas(64) static std::byte arena[AMP_ARENA_BYTES];
    amp_process(arena, &state, frames, samples, samples);
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw wav::Error{"usage: amplifier IN.wav OUT.wav"};
    wav::convert<State>(argv[1], argv[2], on_block);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
