// The weights of the model with bounded sizes, for the program that writes it and for its test.
#pragma once

#include "../support/random.hpp"

namespace zant::test::fused {

struct SequenceWeights {
    Random random{11};
    Array positions = random.array({19, 8});
    Array projection = random.weights({8, 20}, 8);
};

}  // namespace zant::test::fused
