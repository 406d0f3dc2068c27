// The weights of the model "image", for the program that writes it and for the test that recomputes it.
#pragma once

#include "../support/random.hpp"

namespace zant::test::fused {

struct ImageWeights {
    Random random{3};
    Array stem = random.weights({16, 3, 3, 3}, 27);
    Array stem_bias = random.array({16});
    Array body = random.weights({16, 16, 3, 3}, 144);
    Array head = random.weights({5, 1024}, 1024);
    Array head_bias = random.array({5});
};

}  // namespace zant::test::fused
