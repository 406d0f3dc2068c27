// How a model is loaded and planned.
#pragma once

#include "limits.hpp"

namespace zant {

struct LoadOptions {
    /// Without it, every ONNX node is a step of its own.
    bool fuse = true;
    /// Lets 3x3 convolutions use Winograd's algorithm: up to 3x as fast, with 4x the weights and about 10x the
    /// rounding.
    bool winograd = true;
    /// Drops the QuantizeLinear behind each input and the DequantizeLinear before each output; see `Port::scale`.
    bool integer_io = false;
    /// How many plans, each for one set of input shapes, are kept. The one unused for longest goes first.
    Index cached_plans = 16;
    Limits limits{};
};

}  // namespace zant
