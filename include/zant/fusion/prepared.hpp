// Anchors as `Fuse` holds them: weights packed once, and a kernel planned for each call's views.
//
// Besides `run`, each has `result`: the dense layout that its kernel would like to write, from the inputs' layouts
// alone. One that takes weights from the call has `missing_weights`: how many it cannot do without.
#pragma once

#include <span>

#include "../ops/along_axes.hpp"
#include "../ops/attention.hpp"
#include "../ops/composite.hpp"
#include "../ops/conv.hpp"
#include "../ops/matmul.hpp"
#include "../ops/operator.hpp"
#include "../ops/pool.hpp"
#include "channels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An anchor's operands, and then the weights that came with the call.
using AnchorInputs = std::span<const Input* const>;

/// Whether weights were left out. An empty tensor may have a null pointer too.
constexpr bool is_absent(const Input& weights) { return weights.data == nullptr && weights.shape().product() != 0; }

/// A dense copy of a view, so that the caller's array need not outlive the chain.
class OwnedTensor {
public:
    OwnedTensor() = default;
    explicit OwnedTensor(const Input& source) {
        if (!is_absent(source)) assign(source);
    }

    [[nodiscard]] const Input& view() const { return view_; }
    [[nodiscard]] const float* data() const { return view_.data; }

private:
    ZANT_NOINLINE void assign(const Input& source) {
        memory_.reserve(source.shape().product() * float_bytes);
        view_ = {memory_.floats(), dense(source.shape())};
        copy_view(source, {memory_.floats(), view_.layout});
    }
    Buffer memory_;
    Input view_;
};

template <class Kernel>
Buffer pack_weights(const Kernel& kernel, const float* weights) {
    Buffer packed{kernel.packed_floats() * float_bytes};
    kernel.pack(weights, packed.floats());
    return packed;
}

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

class PreparedProduct {
public:
    static constexpr Index most_weights = 2;

    explicit PreparedProduct(const MatMul& op) { keep(op.b); }
    explicit PreparedProduct(const FullyConnected& op) : operands_{2} { keep(op.b); }
    explicit PreparedProduct(const Gemm& op) : is_gemm_{true}, attributes_{op.attributes}, c_{op.c} { keep(op.b); }

    [[nodiscard]] Index missing_weights() const {
        return packed_.data() == nullptr && unpacked_.data() == nullptr ? 1 : 0;
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        Planned planned;
        plan(call, inputs, planned);
        return dense(planned.result);
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Planned planned;
        const ProductKernel kernel = plan(call, inputs, planned);
        call.launch(kernel, activation, planned);
    }

private:
    static Layout flipped_if(bool flip, const Layout& layout) {
        return flip && layout.rank() == 2 ? transposed(layout, {1, 0}) : layout;
    }

    ZANT_NOINLINE void keep(const Weights& given) {
        const RealWeights real{is_gemm_ ? "Gemm" : "MatMul", given, attributes_.transB ? 0 : given.layout.rank() - 1};
        const Input& b = real.view();
        if (is_absent(b)) return;
        b_ = b.layout;
        if (b_.rank() != 2) {
            unpacked_ = OwnedTensor{b};
            return;
        }
        const Layout matrix = flipped_if(attributes_.transB, b_);
        ProductKernel kernel = plan_product(dense({1, matrix.shape[0]}), matrix, dense({1, 1}), true);
        kernel.alpha = attributes_.alpha;
        packed_ = pack_weights(kernel, b.data);
    }

    ZANT_NOINLINE ProductKernel plan(const Invocation& call, AnchorInputs inputs, Planned& planned) const {
        const bool packed = packed_.data() != nullptr;
        const Input stored{packed_.floats(), b_};
        const Input* b = packed ? &stored : (unpacked_.data() != nullptr ? &unpacked_.view() : nullptr);
        const Input* c = operands_ == 2 ? inputs[1] : (c_.data() != nullptr ? &c_.view() : nullptr);
        AnchorInputs given = inputs.subspan(operands_);
        for (const Input** weights : {&b, &c}) {
            if (*weights != nullptr || given.empty() || (weights == &c && !is_gemm_)) continue;
            *weights = given.front();
            given = given.subspan(1);
        }
        Fault fault;
        if (b == nullptr) fault.report("B is missing; pass it to the chain's constructor, or in the call after A");
        if (!given.empty()) fault.report("the call has ", given.size(), " more tensors than the chain reads");
        call.check(fault);
        const Layout left = flipped_if(attributes_.transA, inputs[0]->layout);
        const Layout right = flipped_if(attributes_.transB, b->layout);
        if (is_gemm_ && (left.rank() != 2 || right.rank() != 2)) {
            fault.report("A and B must be matrices, but they are ", left.shape, " and ", right.shape);
        }
        const Shape result = product_shape(left.shape, right.shape, fault);
        if (c != nullptr && !broadcasts_to(c->shape(), result)) {
            fault.report("a bias of ", c->shape(), " does not broadcast to the product, ", result);
        }
        call.check(fault);
        if (attributes_.beta == 0) c = nullptr;
        PlannedProduct product = plan_matmul(left, right, c != nullptr ? &c->layout : nullptr, result, packed);
        product.kernel.alpha = attributes_.alpha;
        product.kernel.beta = c != nullptr ? attributes_.beta : 1;
        planned = {result,
                   product.traversal,
                   {inputs[0]->data, b->data, c != nullptr ? c->data : nullptr},
                   {inputs[0], packed ? nullptr : b, c}};
        return product.kernel;
    }

    std::size_t operands_ = 1;
    bool is_gemm_ = false;
    GemmAttributes attributes_;
    Layout b_;
    Buffer packed_;
    OwnedTensor unpacked_;
    OwnedTensor c_;
};

/// Pools, and the anchors that work along axes.
template <class Op>
class PreparedWithoutWeights {
public:
    static constexpr Index most_weights = 0;

    explicit PreparedWithoutWeights(const Op& op) : op_{op} {}

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        const Layout& x = inputs[0]->layout;
        Fault fault;
        if constexpr (AlongAxes<Op>) {
            const Dims axes = op_.along(x.shape, fault);
            call.check(fault);
            const Shape shape = op_.output_shape(x.shape, axes);
            return dense(shape, surviving_order(plan_lines(x, axes).order, axes, shape.size()));
        } else {
            const Spatial spatial = resolve_pool(x.shape, op_.attributes, fault);
            call.check(fault);
            return dense(spatial.output_shape(x.shape[0], x.shape[1]), channels_last_order(x.rank()));
        }
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Input x = *inputs[0];
        Fault fault;
        if constexpr (AlongAxes<Op>) {
            const Dims axes = op_.along(x.shape(), fault);
            call.check(fault);
            const Shape result = op_.output_shape(x.shape(), axes);
            const LinePlan plan = plan_lines(x.layout, axes);
            if (plan.copies) {
                const Output copy = workspace(Workspace::input, dense(x.shape(), plan.order));
                copy_view(x, copy);
                x = copy;
            }
            const Traversal traversal{surviving_order(plan.order, axes, result.size())};
            call.launch(op_.kernel(plan.lines), activation, {result, traversal, {x.data}, {&x}});
        } else {
            const Spatial spatial = resolve_pool(x.shape(), op_.attributes, fault);
            call.check(fault);
            const Shape result = spatial.output_shape(x.shape()[0], x.shape()[1]);
            call.launch(op_.kernel(spatial.window(x.layout)), activation,
                        {result, by_pixels(result.size()), {x.data}, {&x}});
        }
    }

private:
    Op op_;
};

template <class Op>
class PreparedComposite {
public:
    static constexpr Index most_weights = 0;

    explicit PreparedComposite(const Op& op) : op_{op} {
        if constexpr (Recurs<Op>) {
            Fault fault;
            const auto kernel = op.plan_packing(fault);
            Invocation{label_of<Op>()}.check(fault);
            const OwnedTensor copies[]{OwnedTensor{op.weights}, OwnedTensor{op.recurrence}, OwnedTensor{op.bias}};
            const float* const arrays[]{copies[0].data(), copies[1].data(), copies[2].data()};
            packed_ = Buffer{kernel.packed_floats() * float_bytes};
            kernel.pack(arrays, packed_.floats());
        }
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        Fault fault;
        const auto plan = op_.plan(dense(inputs[0]->shape(), order_of(inputs[0]->layout)), fault);
        call.check(fault);
        return dense(plan.result, plan.order);
    }

    void run(const Invocation& call, AnchorInputs inputs, NoActivation none) const {
        Input x = *inputs[0];
        const Layout layout = dense(x.shape(), order_of(x.layout));
        Fault fault;
        const auto plan = op_.plan(layout, fault);
        call.check(fault);
        if (!same_places(x.layout, layout) && layout.shape.product() > 0) {
            const Output copy = workspace(Workspace::input, layout);
            copy_view(x, copy);
            x = copy;
        }
        call.launch(plan.kernel, none, {plan.result, {plan.order}, {x.data, packed_.data()}, {&x}});
    }

private:
    /// Of its views, only the shapes are read after the constructor.
    Op op_;
    Buffer packed_;
};

/// Defined in attention.hpp.
template <class Op>
class PreparedAttention;

/// Defined in prepared_integers.hpp.
template <class Op>
class PreparedOnIntegers;

/// Defined with an operator that has a header of its own.
template <class Op>
class PreparedApart;

template <class Op>
concept IsPreparedApart = requires { requires Op::is_prepared_apart; };

/// Stands in where a chain has no anchor.
struct NoAnchor {
    static constexpr Index most_weights = 0;
    explicit NoAnchor(const auto& /*op*/) {}
};

template <class Op>
consteval auto choose_prepared() {
    if constexpr (!Anchor<Op>) {
        return std::type_identity<NoAnchor>{};
    } else if constexpr (IsPreparedApart<Op>) {
        return std::type_identity<PreparedApart<Op>>{};
    } else if constexpr (Convolves<Op>) {
        return std::type_identity<PreparedConv>{};
    } else if constexpr (Multiplies<Op>) {
        return std::type_identity<PreparedProduct>{};
    } else if constexpr (Composite<Op>) {
        return std::type_identity<PreparedComposite<Op>>{};
    } else if constexpr (Attends<Op>) {
        return std::type_identity<PreparedAttention<Op>>{};
    } else if constexpr (ReadsIntegers<Op>) {
        return std::type_identity<PreparedOnIntegers<Op>>{};
    } else {
        return std::type_identity<PreparedWithoutWeights<Op>>{};
    }
}

template <class Op>
using Prepared = typename decltype(choose_prepared<Op>())::type;

}  // namespace zant::inline ZANT_TARGET::detail
