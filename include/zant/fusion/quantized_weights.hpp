// The quantized weights that a chain is given: their checked scales and zero points, and their conversion to floats.
#pragma once

#include <cstdint>

#include "../ops/quantize.hpp"
#include "../ops/weights.hpp"
#include "call_planner.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A scale and a zero point for each output channel.
struct ChannelParameters {
    Index count = 0;
    Buffer scales;
    /// As int32.
    Buffer zero_points;

    /// The channels run along `axis`.
    ZANT_COLD ChannelParameters(std::string_view label, const Weights& weights, Index axis) {
        const Shape& shape = weights.shape();
        Fault fault;
        if (weights.bytes == nullptr || axis < 0 || axis >= shape.size())
            fault.report("quantized weights of ", shape, " are missing, or have too few axes");
        count = fault ? 0 : shape[axis];
        const auto check = [&](const char* what, const auto& list) {
            if (list.data != nullptr && list.shape() != Shape{count})
                fault.report("the ", what, " are ", list.shape(), ", but the weights give ", count, " output channels");
        };
        check("scales", weights.scales);
        check("zero points", weights.zero_points);
        scales.reserve(count * float_bytes);
        zero_points.reserve(count * float_bytes);
        const auto at = [](const auto& list, Index i) { return list.data[i * list.layout.strides[0]]; };
        for (Index i = 0; i < count && !fault; ++i) {
            scales.floats()[i] = weights.scales.data != nullptr ? at(weights.scales, i) : weights.scale;
            check_scale(scales.floats()[i], fault);
            store_as(
                zero_points.data(), i,
                weights.zero_points.data != nullptr ? number(weights, at(weights.zero_points, i)) : weights.zero_point);
        }
        raise_if_any(label, fault);
    }

    [[nodiscard]] std::int32_t zero_point(Index channel) const {
        return load_as<std::int32_t>(zero_points.data(), channel);
    }

    /// The value of a stored byte, which is signed if the weights are.
    static std::int32_t number(const Weights& weights, std::uint8_t stored) {
        return weights.type == ElementType::int8 && stored >= 128 ? stored - 256 : stored;
    }
};

/// A view of weights as floats. If they are quantized, it owns a dequantized copy.
class RealWeights {
public:
    RealWeights(std::string_view label, const Weights& weights, Index axis) : view_{weights.data, weights.layout} {
        if (weights.is_quantized()) dequantize(ChannelParameters{label, weights, axis}, weights, axis);
    }

    [[nodiscard]] const View<const float>& view() const { return view_; }

private:
    ZANT_COLD ZANT_NOINLINE void dequantize(const ChannelParameters& channels, const Weights& weights, Index axis) {
        const Shape& shape = weights.shape();
        memory_.reserve(shape.product() * float_bytes);
        view_ = {memory_.floats(), dense(shape)};
        for (Index i = 0; i < shape.product(); ++i) {
            const Index channel = i / view_.layout.strides[axis] % channels.count;
            const std::uint8_t stored = static_cast<const std::uint8_t*>(
                weights.bytes)[offset_of(i, shape, weights.layout.strides, shape.size())];
            memory_.floats()[i] =
                static_cast<float>(ChannelParameters::number(weights, stored) - channels.zero_point(channel)) *
                channels.scales.floats()[channel];
        }
    }

    Buffer memory_;
    View<const float> view_;
};

}  // namespace zant::inline ZANT_TARGET::detail
