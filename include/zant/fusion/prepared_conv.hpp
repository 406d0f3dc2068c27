// A convolution as `Fuse` holds it.
#pragma once

#include "../ops/conv.hpp"
#include "../ops/operator.hpp"
#include "kept_weights.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A convolution without its weights' elements.
class ConvShapes {
public:
    template <class Op>
    explicit ConvShapes(const Op& op, bool keeps_axes = false)
        : weights_{op.weights.layout},
          attributes_{op.attributes},
          transposed_{Op::is_transposed},
          keeps_axes_{keeps_axes} {
        Fault fault;
        check_conv_weights(weights_.shape, op.bias.data != nullptr ? &op.bias.shape() : nullptr, attributes_.group,
                           transposed_, fault);
        const Weights weights = op.weights;
        if (weights.data == nullptr && !weights.is_quantized()) {
            fault = {};
            fault.report("the weights are missing; pass them to the chain's constructor");
        }
        Invocation{label_of<Op>()}.check(fault);
    }

    /// For weights that lie elsewhere.
    void relay(const Layout& weights) { weights_ = weights; }

    /// Fills in the result and its order.
    ZANT_NOINLINE Convolution plan(const Invocation& call, const Input& x, Planned& planned) const {
        Fault fault;
        ConvGeometry geometry = resolve_conv(x.shape(), weights_.shape, nullptr, attributes_, transposed_, fault);
        geometry.spatial.keeps_axes = keeps_axes_;
        call.check(fault);
        planned = {geometry.output_shape(x.shape()), by_pixels(x.layout.rank()), {x.data}, {&x}};
        return geometry.over(x.layout, weights_);
    }

    [[nodiscard]] Layout result(const Invocation& call, const Input& x) const {
        Planned planned;
        plan(call, x, planned);
        return dense(planned.result, planned.traversal.order);
    }

    /// Packed weights do not depend on the image, so any image large enough stands in for it.
    [[nodiscard]] ZANT_NOINLINE Convolution for_packing(std::string_view label) const {
        const Shape& shape = weights_.shape;
        Input image{nullptr, dense({1, transposed_ ? shape[0] : shape[1] * attributes_.group})};
        for (Index axis = 2; axis < shape.size(); ++axis) {
            const Index dilation = axis - 2 < attributes_.dilations.size() ? attributes_.dilations[axis - 2] : 1;
            Index size = shape[axis] > 1 ? shape[axis] * clamped(dilation, 1, largest_attribute) : 1;
            for (const Index pad : attributes_.pads) size += transposed_ ? clamped(pad, 0, largest_attribute) : 0;
            image.layout = dense(concatenated(image.shape(), {size}));
        }
        Planned unused;
        return plan({label}, image, unused);
    }

private:
    Layout weights_;
    ConvAttributes attributes_;
    bool transposed_;
    bool keeps_axes_;
};

class PreparedConv {
public:
    static constexpr Index most_weights = 0;

    template <class Op>
    explicit PreparedConv(const Op& op) : shapes_{op}, bias_{op.bias} {
        pack(label_of<Op>(), op.weights, op.attributes.winograd);
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        return shapes_.result(call, *inputs[0]);
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Planned planned;
        const Convolution conv = shapes_.plan(call, *inputs[0], planned);
        const bool winograd =
            winograd_.data() != nullptr && suits_winograd(conv) && conv_cost(conv, 4) < conv_cost(conv, 1);
        planned.inputs[1] = winograd ? winograd_.data() : packed_.data();
        planned.inputs[2] = bias_.data();
        if (winograd) {
            call.launch(WinogradKernel<4>::plan(conv), activation, planned);
        } else if (DepthwiseKernel::suits(conv)) {
            call.launch(DepthwiseKernel::plan(conv), activation, planned);
        } else {
            call.launch(DirectConvKernel::plan(conv), activation, planned);
        }
    }

private:
    ZANT_NOINLINE void pack(std::string_view label, const Weights& given, bool winograd) {
        const RealWeights real{label, given, 0};
        const float* const weights = real.view().data;
        shapes_.relay(real.view().layout);
        const Convolution conv = shapes_.for_packing(label);
        packed_ = DepthwiseKernel::suits(conv) ? pack_weights(DepthwiseKernel{conv}, weights)
                                               : pack_weights(DirectConvKernel{conv}, weights);
        if (winograd && suits_winograd(conv)) winograd_ = pack_weights(WinogradKernel<4>{conv}, weights);
    }

    ConvShapes shapes_;
    OwnedTensor bias_;
    Buffer packed_;
    Buffer winograd_;
};

}  // namespace zant::inline ZANT_TARGET::detail
