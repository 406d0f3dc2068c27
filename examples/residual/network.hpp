// A residual network, written by hand. export.py defines the same one in PyTorch.
#pragma once

#include <zant/model.hpp>

namespace residual {

using namespace zant;

// clang-format off
template <Index Channels>
using Block = List<
    Residual<
        Layer<Conv2D, "conv1", {.channels = Channels, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}}>, Relu,
        Layer<Conv2D, "conv2", {.channels = Channels, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}}>>,
    Relu>;

using Network = Model<
    Input<1, 3, 32, 32>,
    Layer<Conv2D, "stem", {.channels = 8, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}}>, Sigmoid, Mul,
    Scope<"block1", Block<8>>,
    Layer<Conv2D, "down", {.channels = 16, .kernel_shape = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}}>, Relu,
    Scope<"block2", Block<16>>,
    GlobalAveragePool, Flatten, Dense<"fc", 10>>;
// clang-format on

}  // namespace residual
