// A convolution or a product after a DequantizeLinear, as `Fuse` holds it.
#pragma once

#include <optional>
#include <span>

#include "../kernels/integer_conv.hpp"
#include "../kernels/integer_depthwise.hpp"
#include "../ops/activations.hpp"
#include "chain.hpp"
#include "prepared.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A tail that the kernel does itself: a QuantizeLinear to bytes, perhaps a clamp before it, and a table after it.
struct Requantization {
    QuantizeLinear quantize;
    Clip clamp;
    const std::uint8_t* table = nullptr;
};

/// Packed bytes, and what scales their sums.
class IntegerWeights {
public:
    /// `bias` has one element, or one for each channel, or is absent.
    ZANT_COLD IntegerWeights(std::string_view label, const DequantizeLinear& input, const Weights& weights, Index axis,
                             float alpha, const Input& bias, float beta)
        : channels_{label, weights, axis},
          input_{input},
          x_zero_{static_cast<std::int32_t>(input.zero_point)},
          floats_{4 * channels_.count * float_bytes} {
        form_.signed_weights = weights.type == ElementType::int8;
        const Index count = channels_.count;
        const Index step = bias.shape().product() > 1 ? bias.layout.strides.back() : 0;
        for (Index i = 0; i < count; ++i) {
            form_.has_weight_zeros =
                form_.has_weight_zeros || channels_.zero_point(i) != (form_.signed_weights ? 0 : 128);
            floats_.floats()[i] = input.scale * channels_.scales.floats()[i] * alpha;
            floats_.floats()[count + i] = is_absent(bias) || beta == 0 ? 0 : bias.data[i * step] * beta;
        }
    }

    void pack(const Convolution& conv, const void* weights) {
        const auto pack_for = [&](const auto& kernel) {
            packed_.reserve(kernel.packed_floats() * float_bytes);
            kernel.pack(weights, packed_.floats());
        };
        IntegerDepthwiseKernel::suits(conv) ? pack_for(IntegerDepthwiseKernel{conv, form_})
                                            : pack_for(IntegerConvKernel{conv, form_});
    }

    /// Keeps the scales and the bias a second time, in the steps of a result. Returns whether they can be used.
    bool prepare_rounding(float scale) {
        const Index count = 2 * channels_.count;
        for (Index i = 0; i < count; ++i) floats_.floats()[count + i] = floats_.floats()[i] / scale;
        return scale > 0 &&
               can_scale_sums(std::span<const float>{floats_.floats() + count, floats_.floats() + 2 * count});
    }

    ZANT_NOINLINE void run(const Invocation& call, const Convolution& conv, const Input& x, Planned planned,
                           const Requantization* end) const {
        Fault fault;
        if (!is_byte(x.type())) {
            fault.report("8-bit weights need an 8-bit input, but it is ", name_of(x.type()),
                         "; pass the weights as floats");
        } else if (input_.zero_point != static_cast<float>(x_zero_) || input_.zero_point < lowest_of(x.type()) ||
                   input_.zero_point > highest_of(x.type())) {
            fault.report("the zero point is ", input_.zero_point, ", which is no value of ", name_of(x.type()));
        }
        call.check(fault);
        IntegerForm form = form_;
        form.signed_input = x.type() == ElementType::int8;
        if (end != nullptr) {
            form.round_to(end->quantize, end->clamp);
            form.signed_result = call.output->type() == ElementType::int8;
        }
        const float* const scales = floats_.floats() + (end != nullptr ? 2 * channels_.count : 0);
        planned = {planned.result,
                   planned.traversal,
                   {x.data, packed_.data(), &x_zero_, channels_.zero_points.data(), scales, scales + channels_.count,
                    end != nullptr ? end->table : nullptr},
                   {&x}};
        if (IntegerDepthwiseKernel::suits(conv)) {
            call.launch(IntegerDepthwiseKernel::plan(conv, form), NoActivation{}, planned);
        } else {
            call.launch(IntegerConvKernel::plan(conv, form), NoActivation{}, planned);
        }
    }

private:
    ChannelParameters channels_;
    DequantizeLinear input_;
    std::int32_t x_zero_;
    IntegerForm form_;
    Buffer floats_;
    Buffer packed_;
};

/// `x`, or a copy of it that is dense in `order`.
inline Input relaid_if(bool needed, const Input& x, const Dims& order) {
    if (!needed) return x;
    const Output copy = workspace(Workspace::input, dense(x.shape(), order), x.integers);
    copy_view(x, copy);
    return copy;
}

struct IntegerConv {
    template <class Op>
    static bool suits(const Op& op) {
        return op.weights.is_quantized() &&
               op.weights.shape().product(1, op.weights.layout.rank()) <= longest_integer_sum;
    }

    template <class Op>
    IntegerConv(const DequantizeLinear& input, const Op& op)
        : shapes{op, true}, weights{label_of<Op>(), input, op.weights, 0, 1, op.bias, 1} {
        weights.pack(shapes.for_packing(label_of<Op>()), op.weights.bytes);
    }

    [[nodiscard]] Layout result(const Invocation& call, const Input& x) const { return shapes.result(call, x); }

    ZANT_NOINLINE void run(const Invocation& call, const Input& given, const Requantization* end) const {
        Planned planned;
        const bool is_depthwise = IntegerDepthwiseKernel::suits(shapes.plan(call, given, planned));
        const Input x = relaid_if(is_depthwise && given.layout.strides[1] != 1, given, planned.traversal.order);
        const Convolution conv = shapes.plan(call, x, planned);
        weights.run(call, conv, x, planned, end);
    }

    ConvShapes shapes;
    IntegerWeights weights;
};

class IntegerProduct {
public:
    static bool suits(const MatMul& op) { return suits(Gemm{op.b}); }

    static bool suits(const Gemm& op) {
        const Shape& b = op.b.shape();
        if (!op.b.is_quantized() || b.size() != 2 || b.product() == 0) return false;
        const Index columns = b[op.attributes.transB ? 0 : 1];
        return b.product() / columns <= longest_integer_sum && broadcasts_to(op.c.shape(), {1, columns});
    }

    IntegerProduct(const DequantizeLinear& input, const MatMul& op) : IntegerProduct{input, Gemm{op.b}, false} {}

    IntegerProduct(const DequantizeLinear& input, const Gemm& op, bool is_gemm = true)
        : weights{is_gemm ? "Gemm" : "MatMul", input, op.b, op.attributes.transB ? 0 : 1, op.attributes.alpha, op.c,
                  op.attributes.beta},
          b_{op.attributes.transB ? transposed(op.b.layout, {1, 0}) : op.b.layout},
          is_gemm_{is_gemm},
          flips_a_{op.attributes.transA} {
        weights.pack(product_as_convolution(dense({1, b_.shape[0]}), b_), op.b.bytes);
    }

    [[nodiscard]] ZANT_NOINLINE Layout result(const Invocation& call, const Input& a) const {
        Fault fault;
        if (is_gemm_ && a.layout.rank() != 2) fault.report("A must be a matrix, but it is ", a.shape());
        call.check(fault);
        const Shape shape = product_shape(flips_a_ ? permuted(a.shape(), {1, 0}) : a.shape(), b_.shape, fault);
        call.check(fault);
        return dense(shape);
    }

    ZANT_NOINLINE void run(const Invocation& call, Input a, const Requantization* end) const {
        const Shape shape = result(call, a).shape;
        if (flips_a_) a.layout = transposed(a.layout, {1, 0});
        const Shape matrix{shape.product() / shape.back(), b_.shape[0]};
        a = relaid_if(!reshaped(a.layout, matrix), a, row_major_order(a.layout.rank()));
        weights.run(call, product_as_convolution(reshaped(a.layout, matrix).value_or(Layout{}), b_), a,
                    {shape, {row_major_order(shape.size()), Traversal::Columns::last_axis}}, end);
    }

    IntegerWeights weights;

private:
    Layout b_;
    bool is_gemm_;
    bool flips_a_;
};

/// With weights that are not bytes, the input is dequantized first, and the float kernels run.
template <class Op>
class PreparedOnIntegers<OnIntegers<Op>> {
    using Integers = std::conditional_t<Convolves<Op>, IntegerConv, IntegerProduct>;

public:
    static constexpr Index most_weights = Prepared<Op>::most_weights;

    explicit PreparedOnIntegers(const OnIntegers<Op>& both) : input_{both.input} {
        if (Integers::suits(both.op)) {
            integers_.emplace(both.input, both.op);
        } else {
            floats_.emplace(both.op);
        }
    }

    [[nodiscard]] Index missing_weights() const { return floats_ ? floats_->missing_weights() : 0; }

    /// Returns whether `run` can take a `Requantization` with this scale.
    bool prepare_rounding(float scale) { return integers_ && integers_->weights.prepare_rounding(scale); }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        return integers_ ? integers_->result(call, *inputs[0]) : floats_.value().result(call, inputs);
    }

    void run(const Invocation& call, AnchorInputs inputs, NoActivation none,
             const Requantization* end = nullptr) const {
        if (integers_) {
            call.check_weights(std::ssize(inputs) - 1, 0);
            integers_->run(call, *inputs[0], end);
        } else if (floats_) {
            const Output real = workspace(Workspace::input, dense(inputs[0]->shape(), order_of(inputs[0]->layout)));
            const Pass pass = input_.pass(false);
            Invocation first = call.writing(real);
            first.operands[first.operand_count++] = inputs[0];
            first.pass = &pass;
            first.map();
            const Input x = real;
            const Input* const all[]{&x, inputs[lesser(1, std::ssize(inputs) - 1)], inputs.back()};
            floats_->run(call, {all, inputs.size()}, none);
        }
    }

private:
    Chain<On<DequantizeLinear, Arg<0>>> input_;
    std::optional<Integers> integers_;
    std::optional<Prepared<Op>> floats_;
};

}  // namespace zant::inline ZANT_TARGET::detail
