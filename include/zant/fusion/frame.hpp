// The anchor that converts a frame of bytes while it convolves it.
#pragma once

#include "../kernels/frame_conv.hpp"
#include "fuse.hpp"

namespace zant::inline ZANT_TARGET {

/// y = conv((x - mean) * scale), where x is uint8 with up to four channels. Padding adds zeros after the conversion.
struct FrameConv2D {
    static constexpr Index anchor_operands = 1;
    static constexpr bool is_prepared_apart = true;

    Conv2D conv{};
    float mean[detail::most_frame_channels]{};
    float scale[detail::most_frame_channels]{1, 1, 1, 1};
};

namespace detail {

template <>
class PreparedApart<FrameConv2D> {
public:
    static constexpr Index most_weights = 0;

    explicit PreparedApart(const FrameConv2D& op) : shapes_{op.conv}, bias_{op.conv.bias} {
        const Shape& shape = op.conv.weights.shape();
        Fault fault;
        if (shape.size() != 4 || shape[1] > most_frame_channels || op.conv.attributes.group != 1) {
            fault.report("the weights are ", shape,
                         ", but a frame has two spatial axes, and up to 4 channels in one group");
        }
        Invocation{label}.check(fault);
        const RealWeights real{label, op.conv.weights, 0};
        shapes_.relay(real.view().layout);
        packed_ = pack_weights(DirectConvKernel{shapes_.for_packing(label)}, real.view().data);
        for (Index channel = 0; channel < most_frame_channels; ++channel) {
            values_.scales[channel] = op.scale[channel];
            values_.shifts[channel] = -op.mean[channel] * op.scale[channel];
        }
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        return shapes_.result(call, *inputs[0]);
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Fault fault;
        if (inputs[0]->type() != ElementType::uint8) fault.report("a frame is uint8, not ", name_of(inputs[0]->type()));
        call.check(fault);
        Planned planned;
        const Convolution conv = shapes_.plan(call, *inputs[0], planned);
        planned.inputs[1] = packed_.data();
        planned.inputs[2] = bias_.data();
        call.launch(FrameConvKernel::plan(conv, values_), activation, planned);
    }

private:
    static constexpr std::string_view label = "FrameConv2D";

    ConvShapes shapes_;
    OwnedTensor bias_;
    Buffer packed_;
    PixelValues values_;
};

}  // namespace detail

}  // namespace zant::inline ZANT_TARGET
