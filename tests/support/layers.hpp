// Random convolutions and pools, each with an input and the result that the reference gives.
#pragma once

#include <cstdint>

#include "reference.hpp"
#include "trial.hpp"

namespace zant::test::fused {

/// Each kind takes its own way through the kernels.
enum class ConvKind : std::uint8_t { dense, pointwise, grouped, depthwise, first_layer, winograd, depthwise_3x3 };

struct ConvLayer {
    Array x;
    View<const float> weights;
    View<const float> bias;
    ConvAttributes attributes;
    Array y;
    double tolerance = usual_tolerance;

    template <class Op>
    [[nodiscard]] Op as() const {
        return {weights, bias, attributes};
    }
};

ConvLayer random_conv(Trial& trial, ConvKind kind, Index rank = 2);
ConvLayer random_conv_of_any_kind(Trial& trial, Index rank = 2);
ConvLayer random_conv_transpose(Trial& trial);

struct PoolLayer {
    Array x;
    PoolAttributes attributes;
};

PoolLayer random_pool(Trial& trial);

}  // namespace zant::test::fused
