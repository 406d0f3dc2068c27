// BatchNormalization for inference, with its four vectors folded into two.
#pragma once

#include <span>

#include "../core/message.hpp"
#include "arithmetic.hpp"

namespace zant::inline ZANT_TARGET {

/// y = x * factor + shift. Both come from `fold`, and broadcast as any operand does: C x 1 x 1 for an image.
struct BatchNormalization : MulAdd {
    /// ONNX's inputs, with a value for each channel, and its attribute.
    struct Parameters {
        std::span<const float> scale;
        std::span<const float> bias;
        std::span<const float> mean;
        std::span<const float> variance;
        float epsilon = 1e-5F;
    };

    /// Throws `Error` if the lengths differ.
    static void fold(const Parameters& given, std::span<float> factor, std::span<float> shift) {
        const std::size_t channels = given.scale.size();
        detail::Fault fault;
        for (const std::size_t size :
             {given.bias.size(), given.mean.size(), given.variance.size(), factor.size(), shift.size()}) {
            if (size == channels) continue;
            fault.report("BatchNormalization: scale has ", channels, " values, but another vector has ", size);
        }
        fault.raise_if_any();
        for (std::size_t i = 0; i < channels; ++i) {
            factor[i] = given.scale[i] / __builtin_sqrtf(given.variance[i] + given.epsilon);
            shift[i] = given.bias[i] - given.mean[i] * factor[i];
        }
    }
};

}  // namespace zant::inline ZANT_TARGET
