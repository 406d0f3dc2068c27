#if __has_include("wavenet.h")
#include <algorithm>

#include "../contest.hpp"
#include "amplifiers.hpp"
#include "lstm.h"
#include "wavenet.h"

namespace bench {
namespace {

Amplifier started(auto process, std::ptrdiff_t arena_bytes, std::ptrdiff_t state_bytes) {
    const auto state = random_floats(state_bytes / 4);
    std::fill_n(state.get(), state_bytes / 4, 0.0F);
    return [=, arena = random_floats(arena_bytes / 4)](const float* x, float* y, int frames) {
        process(arena.get(), state.get(), frames, x, y);
    };
}

}  // namespace

Amplifier generated_wavenet() { return started(wavenet_process, WAVENET_ARENA_BYTES, WAVENET_STATE_BYTES); }
Amplifier generated_lstm() { return started(lstm_process, LSTM_ARENA_BYTES, LSTM_STATE_BYTES); }

}  // namespace bench
#endif
