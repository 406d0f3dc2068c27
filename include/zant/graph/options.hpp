// How a model is loaded and planned.
#pragma once

#include <cstdint>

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

    /// With `bf16`, convolutions and products may round their factors to bfloat16, if the processor multiplies those
    /// faster. With `emulated_bf16` they do so on every processor. See docs/precision.md.
    enum class Precision : std::uint8_t { float32, bf16, emulated_bf16 };
    Precision precision = Precision::float32;
    /// An output whose type the file leaves out is float16 where ONNX's rules make it so, and not float32.
    bool float16_outputs = false;
};

}  // namespace zant
