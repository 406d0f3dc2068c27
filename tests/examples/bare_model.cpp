// A hand-written model whose weights the compiler packs, for a target without a heap or exceptions.
#include <zant/model.hpp>

namespace {

using namespace zant;
using Net = Model<Input<1, 1, 3>, Layer<Conv1D, "conv", {.channels = 1, .kernel_shape = {2}}>, Sigmoid, Mul, Flatten,
                  Dense<"fc", 1>>;

constexpr float pair[]{1, 2};
constexpr float one[]{3};
constexpr Net::Weights weights = Net::pack(pair, one, pair, one);

}  // namespace

extern "C" void predict(const float* x, float* y) {
    Net::Arena arena;
    Net::run(weights, arena, x, y);
}
