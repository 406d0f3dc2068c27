// The weights of the model "voice", which its writer and its test share.
#pragma once

#include "../support/random.hpp"

namespace zant::test::fused {

struct VoiceWeights {
    Random random{3};
    Array down = random.weights({20, 2, 4}, 8);
    Array w = random.weights({1, 15, 20}, 5);
    Array r = random.weights({1, 15, 5}, 5);
    Array up = random.array({5, 3, 2});
};

}  // namespace zant::test::fused
