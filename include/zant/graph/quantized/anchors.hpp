// Convolutions and matrix products of bytes.
#pragma once

#include <optional>
#include <vector>

#include "../../lowering/lower_integers.hpp"
#include "../operators/conv.hpp"
#include "../operators/matmul.hpp"
#include "conversions.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`, with the weights as they come. A product's weights are one matrix.
using IntegerNode = AnchorNode<IntegerAnchor>;

/// What follows the sums of an integer anchor.
struct Scaling {
    /// Without it the result is the int32 sums.
    bool is_real = true;
    float alpha = 1;
    /// Floats: one, or one for each output channel.
    ValueId bias = no_value;
};

/// A value with one element or `count`, as a list of `count`.
ZANT_COLD inline ValueId for_each_channel(Builder& builder, ValueId id, Index count) {
    return id == no_value ? id : expand(builder, reshape(builder, id, {builder.shape(id).product()}), {count});
}

/// `x` has one scale and zero point, and `weights` may have one for each of the `channels`.
ZANT_COLD inline ValueId add_integer_node(Builder& builder, IntegerNode node, const Quantized& x,
                                          const Quantized& weights, const Scaling& scaling, const Shape& result,
                                          Index channels) {
    node.form.signed_input = x.parameters.type == ElementType::int8;
    node.form.signed_weights = weights.parameters.type == ElementType::int8;
    const ValueId zeros =
        for_each_channel(builder, cast(builder, weights.parameters.zero_point, ElementType::int32), channels);
    const Tensor known = builder.graph()[zeros].constant;
    node.form.has_weight_zeros = !known || std::ranges::any_of(known.values<std::int32_t>(), [&](std::int32_t zero) {
        return zero != neutral_zero_point(node.form);
    });
    ValueId scales = no_value;
    if (scaling.is_real) {
        scales =
            apply<Mul>(builder, {x.parameters.scale, for_each_channel(builder, weights.parameters.scale, channels)});
        if (scaling.alpha != 1) scales = apply<Mul>(builder, {scales, builder.scalar(scaling.alpha)});
    }
    const ValueId sums = builder.add(
        node,
        {x.integers, weights.integers, cast_zero_point(builder, x.parameters.zero_point, ElementType::int32),
         node.form.has_weight_zeros ? zeros : no_value, scales, for_each_channel(builder, scaling.bias, channels),
         no_value},
        scaling.is_real ? ElementType::float32 : ElementType::int32, result);
    add_sources(builder.graph(), sums, x.sources);
    add_sources(builder.graph(), sums, weights.sources);
    return sums;
}

/// Takes its attributes from the node, and checks the shapes.
ZANT_COLD inline ValueId convolve_bytes(Import& in, const Quantized& x, const Quantized& weights,
                                        const Scaling& scaling) {
    const Shape image = in.builder.shape(x.integers);
    const Shape bias = scaling.bias != no_value ? in.builder.shape(scaling.bias) : Shape{};
    const ConvGeometry geometry = read_conv_geometry(in, image, in.builder.shape(weights.integers),
                                                     scaling.bias != no_value ? &bias : nullptr, false);
    IntegerNode node;
    node.geometry = geometry;
    node.label = "IntegerConv";
    return add_integer_node(in, node, x, weights, scaling, geometry.output_shape(image), geometry.outputs);
}

/// Whether the parameters change along `axis` of their tensor at most.
ZANT_COLD inline bool varies_only_along(const Graph& graph, const Quantized& x, Index axis) {
    const Shape& shape = graph[x.integers].shape;
    const auto fits = [&](ValueId id) {
        const Shape& own = graph[id].shape;
        return own.empty() || (own.size() == shape.size() - axis && own.product() == own[0]);
    };
    return fits(x.parameters.scale) && fits(x.parameters.zero_point);
}

/// Whether `multiply_bytes` takes these: `b` is one matrix, not empty, whose parameters change by column at most.
ZANT_COLD inline bool is_integer_product(const Builder& builder, const Quantized& a, const Quantized& b) {
    return is_per_tensor(builder.graph(), a.parameters) && builder.rank(b.integers) == 2 &&
           builder.shape(b.integers).product() > 0 && varies_only_along(builder.graph(), b, 1);
}

/// Checks the shapes.
ZANT_COLD inline ValueId multiply_bytes(Builder& builder, const Quantized& a, const Quantized& b,
                                        const Scaling& scaling) {
    const Shape result = checked(product_shape, builder.shape(a.integers), builder.shape(b.integers));
    IntegerNode node;
    node.label = "IntegerMatMul";
    return add_integer_node(builder, node, a, b, scaling, result, result.back());
}

/// A matrix and its parameters, transposed if `flip`.
ZANT_COLD inline Quantized oriented(Builder& builder, Quantized x, bool flip) {
    for (ValueId* id : {&x.integers, &x.parameters.scale, &x.parameters.zero_point}) {
        if (!flip || builder.rank(*id) == 0) continue;
        const Shape own = concatenated(Dims::filled(2 - builder.rank(*id), 1), builder.shape(*id));
        *id = transpose(builder, reshape(builder, *id, own), {1, 0});
        if (id != &x.integers && own[1] == 1) *id = reshape(builder, *id, {own[0]});
    }
    return x;
}

/// alpha a b + c, for a product that `is_integer_product`. `c` holds floats, or is absent.
ZANT_COLD inline ValueId gemm_of_bytes(Builder& builder, const Quantized& a, const Quantized& b, float alpha,
                                       ValueId c) {
    const Shape result{builder.shape(a.integers)[0], builder.shape(b.integers)[1]};
    if (c != no_value && !broadcasts_to(builder.shape(c), result)) {
        fail("C is ", builder.shape(c), ", which does not broadcast to the product, ", result);
    }
    if (c == no_value || broadcasts_to(builder.shape(c), {1, result[1]}))
        return multiply_bytes(builder, a, b, {true, alpha, c});
    return apply<Add>(builder, {multiply_bytes(builder, a, b, {true, alpha}), c});
}

}  // namespace zant::inline ZANT_TARGET::detail
