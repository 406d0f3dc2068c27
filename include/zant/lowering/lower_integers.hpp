// Convolutions and matrix products of bytes, and the rounding of their sums to bytes again.
#pragma once

#include "../kernels/integer_conv.hpp"
#include "../kernels/integer_depthwise.hpp"
#include "../kernels/integer_winograd.hpp"
#include "../kernels/widened_conv.hpp"
#include "../kernels/widened_depthwise.hpp"
#include "../ops/activations.hpp"
#include "../ops/quantize.hpp"
#include "lower_conv.hpp"
#include "lower_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

namespace integer_algorithm {

struct Depthwise {
    static constexpr bool takes(const ConvRequest& request) {
        return DepthwiseKernel::suits(request.conv) && request.conv.window.depth.kernel == 1;
    }
    static constexpr double cost(const ConvRequest& request) {
        return IntegerDepthwiseKernel::suits(request.conv) ? 0 : unsuitable;
    }
    static constexpr auto plan(const ConvRequest& request) {
        return IntegerDepthwiseKernel::plan(request.conv, request.form);
    }
};

struct Direct {
    static constexpr bool takes(const ConvRequest& /*request*/) { return true; }
    static constexpr double cost(const ConvRequest& request) { return 1 + request.conv.flops() / 2; }
    static constexpr auto plan(const ConvRequest& request) {
        return IntegerConvKernel::plan(request.conv, request.form);
    }
};

/// What the algorithms that widen the weights share. They are for processors that would widen them in the inner loop.
struct Widening {
    /// `Fuse` compiles them only where it may choose them.
    static constexpr bool is_slow_to_compile = !native_target.widens_bytes;

    static constexpr bool is_allowed(const ConvRequest& request) {
        return request.winograd && request.target.widens_bytes && !request.form.has_weight_zeros;
    }

    /// The cost of a multiply-add, where that of `Direct` is 1.
    static constexpr double per_product = 0.87;

    /// The cost of multiplying `rows` rows by 16-bit weights, in the multiply-adds of `Direct`.
    static constexpr double product_cost(const ConvRequest& request, Index rows, Index weights) {
        // Fetching one weight from the core's cache, or from further away.
        constexpr double from_cache = 2;
        constexpr double from_memory = 8;
        const double multiply = per_product * static_cast<double>(rows);
        const double fetch = weights <= request.target.cache_bytes / 2 ? from_cache : from_memory;
        // Multiplying and fetching overlap, so only about a third of the shorter one counts.
        return static_cast<double>(weights) * (multiply > fetch ? multiply + fetch / 3 : fetch + multiply / 3);
    }
};

struct WidenedDepthwise : Widening {
    static constexpr bool takes(const ConvRequest& request) {
        return is_allowed(request) && request.conv.is_depthwise() && Depthwise::takes(request) &&
               request.conv.window.taps() <= WidenedDepthwiseKernel::most_taps;
    }
    static constexpr double cost(const ConvRequest& request) { return Depthwise::cost(request); }
    static constexpr auto plan(const ConvRequest& request) {
        return WidenedDepthwiseKernel::plan(request.conv, request.form);
    }
};

/// It needs enough outputs to repay widening the input. Trained weights mostly stay bytes in it, so it serves all but
/// the fewest pixels, and a model whose length changes holds one packing and not two.
struct WidenedDirect : Widening {
    static constexpr bool takes(const ConvRequest& request) {
        return is_allowed(request) && request.conv.groups == 1 && request.conv.window.channels > 0;
    }
    static constexpr double cost(const ConvRequest& request) {
        constexpr double per_widened = 1.5;
        // So few are bound by fetching the weights, which would take twice as long if packing did widen them.
        constexpr Index few_pixels = 4;
        const Window window = plan(request).narrow.conv.window;
        if (window.outputs() <= few_pixels) return unsuitable;
        return per_product * request.conv.flops() / 2 +
               per_widened * static_cast<double>(window.tiles()) * static_cast<double>(window.packed_size());
    }
    static constexpr WidenedConvKernel plan(const ConvRequest& request) {
        return WidenedConvKernel::plan(request.conv, request.form);
    }
};

/// F(Size, 3) on 16-bit integers. The small tiles win on small images with large weights.
template <Index Size>
struct Winograd : Widening {
    using Kernel = IntegerWinogradKernel<Size>;
    static constexpr bool is_slow_to_compile = Widening::is_slow_to_compile || Size == 2;

    static constexpr bool takes(const ConvRequest& request) {
        return is_allowed(request) && has_winograd_filters(request.conv);
    }
    static constexpr double cost(const ConvRequest& request) {
        constexpr double per_transformed = 7;
        const Axis& depth = request.conv.window.depth;
        if (!depth.is_pointwise() || depth.input != 1) return unsuitable;
        const Index tiles = Kernel{request.conv, request.form}.tiles();
        const Index inputs = request.conv.window.channels;
        const Index outputs = round_up(request.conv.outputs, request.target.vector_floats);
        return product_cost(request, tiles, Kernel::points * inputs * outputs) +
               per_transformed * static_cast<double>(Kernel::points * (inputs + outputs)) * static_cast<double>(tiles);
    }
    static constexpr auto plan(const ConvRequest& request) { return Kernel::plan(request.conv, request.form); }
};

template <KernelSet Set>
using Choice = ChoiceAmong<Set, WidenedDepthwise, Depthwise, Direct, WidenedDirect, Winograd<4>, Winograd<2>>;

}  // namespace integer_algorithm

/// Its kernels take the tensors of `integer_input`.
struct IntegerAnchor {
    /// Absent for a product, whose weights are one matrix.
    std::optional<ConvGeometry> geometry;
    IntegerForm form{};
    bool transA = false;
    bool transB = false;
    bool allows_winograd = true;
};

constexpr IntegerAnchor on_integers(const ConvAnchor& anchor) {
    return {.geometry = anchor.geometry, .allows_winograd = anchor.allows_winograd};
}

constexpr IntegerAnchor on_integers(const ProductAnchor& anchor) {
    return {.geometry = {}, .transA = anchor.attributes.transA, .transB = anchor.attributes.transB};
}

/// The zero point that the kernels assume for weights, and that costs them nothing.
constexpr std::int32_t neutral_zero_point(const IntegerForm& form) { return form.signed_weights ? 0 : 128; }

constexpr void check_integer_input(const DequantizeLinear& input, ElementType type, Fault& fault) {
    const float zero = input.zero_point;
    const bool is_in_range = zero >= lowest_of(type) && zero <= highest_of(type);
    if (!is_byte(type)) {
        fault.report("8-bit weights need an 8-bit input, but it is ", name_of(type), "; pass the weights as floats");
    } else if (!is_in_range || zero != static_cast<float>(static_cast<int>(zero))) {
        fault.report("the zero point is ", zero, ", which is no value of ", name_of(type));
    }
}

/// The anchor has symmetric int8 weights, and gives floats, until its `form` is changed.
template <class Op>
constexpr IntegerAnchor anchor_of(const OnIntegers<Op>& op, OperandLayouts& operands, Fault& fault) {
    check_integer_input(op.input, operands.x_type, fault);
    IntegerAnchor anchor = on_integers(anchor_of(op.op, operands, fault));
    anchor.form.signed_input = operands.x_type == ElementType::int8;
    return anchor;
}

template <KernelSet Set>
constexpr Lowered<integer_algorithm::Choice<Set>> lower(const IntegerAnchor& anchor, const OperandLayouts& operands,
                                                        const Target& target, LoweringOptions<Set> options) {
    const Layout& x = operands.x;
    const Index rank = operands.result.size();
    std::optional<Dims> input_order;
    const bool winograd = options.winograd && anchor.allows_winograd && operands.constant_weights;
    ConvRequest request{.conv = {}, .target = target, .winograd = winograd, .form = anchor.form};
    if (anchor.geometry) {
        request.conv = anchor.geometry->over(x, operands.weights);
        if (IntegerDepthwiseKernel::suits(request.conv) && x.strides[1] != 1) {
            input_order = std::optional{channels_last_order(rank)};
            request.conv = anchor.geometry->over(dense(x.shape, *input_order), operands.weights);
        }
    } else {
        // A product is a pointwise convolution whose pixels are the rows of all the matrices.
        const Layout a = oriented(x, anchor.transA);
        const Shape matrix{a.shape.product(0, a.rank() - 1), a.shape.back()};
        const std::optional<Layout> rows = reshaped(a, matrix);
        if (!rows) input_order = std::optional{row_major_order(x.rank())};
        request.conv = product_as_convolution(rows.value_or(dense(matrix)), oriented(operands.weights, anchor.transB));
    }
    return {.choice = integer_algorithm::Choice<Set>{request},
            .traversal = {anchor.geometry ? channels_last_order(rank) : row_major_order(rank),
                          Traversal::Columns::last_axis},
            .input_order = input_order,
            .packs = true};
}

/// One output channel of an integer anchor is sum * scale + bias.
struct ChannelScaling {
    float scale = 1;
    float bias = 0;
};

constexpr ChannelScaling channel_scaling(const DequantizeLinear& input, float weight_scale, float bias,
                                         const GemmAttributes& factors) {
    return {input.scale * weight_scale * factors.alpha, factors.beta != 0 ? bias * factors.beta : 0};
}

/// A QuantizeLinear after an integer anchor, perhaps with a clamp before it, as the kernel does them in its registers.
struct Requantization {
    QuantizeLinear quantize;
    Clip clamp{};

    /// `stored` is the type of the step's result, which a table after the rounding may have changed.
    [[nodiscard]] constexpr bool is_possible(ElementType stored) const {
        return is_byte(quantize.result_type().value_or(ElementType::float32)) && quantize.scale > 0 && is_byte(stored);
    }

    constexpr void apply_to(IntegerForm& form, ElementType stored) const {
        form.round_to(quantize, clamp);
        form.signed_result = stored == ElementType::int8;
    }

    /// A channel's scaling in steps of the result, which is what the kernel then takes.
    [[nodiscard]] constexpr ChannelScaling in_steps(const ChannelScaling& real) const {
        // Below this size, no 32-bit sum overflows a float. An overflow could end in a NaN, and not in a saturated
        // byte.
        constexpr double safe = 1e28;
        constexpr double saturating = 1 << 20;
        constexpr double finite = 1e100;
        const auto held = [](double x) { return x > finite ? finite : (x < -finite ? -finite : x); };
        const auto exceeds = [](double x, double bound) { return x > bound || x < -bound; };
        double scale = held(double{real.scale} / quantize.scale);
        double bias = held(double{real.bias} / quantize.scale);
        // Halving both keeps the sign of every saturated result. A small bias is kept, as it is the result of a sum of
        // 0.
        while (exceeds(scale, safe) || exceeds(bias, safe)) {
            scale /= 2;
            if (exceeds(bias, saturating)) bias /= 2;
        }
        return {static_cast<float>(scale), static_cast<float>(bias)};
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
