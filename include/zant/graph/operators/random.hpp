// RandomUniform, RandomNormal, and their forms that take the shape of an input.
#pragma once

#include <bit>
#include <cmath>

#include "../../kernels/random.hpp"
#include "cast.hpp"
#include "dense_kernel.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Uniform from 0 up to 1. The node's two `stream`s, 0 and 1, are independent of each other.
ZANT_COLD inline ValueId random_fractions(const Import& in, const Shape& shape, Index stream) {
    // Without a seed, the node's position tells its numbers from those of the others.
    const bool has_seed = in.find("seed") != nullptr;
    const std::int64_t seed = has_seed ? std::bit_cast<std::uint32_t>(in.real("seed", 0)) : in.builder.source();
    checked_bytes(ElementType::float32, shape);
    DenseKernelNode node = dense_kernel(RandomKernel{{shape.product()}, 2 * seed + stream, !has_seed});
    node.is_random = true;
    return in.builder.add(node, {}, ElementType::float32, shape);
}

ZANT_COLD inline ValueId random_uniform(const Import& in, const Shape& shape) {
    const float low = in.real("low", 0);
    const float high = in.real("high", 1);
    if (!std::isfinite(high - low) || low > high) fail("there is no uniform distribution from ", low, " to ", high);
    const ValueId fractions = random_fractions(in, shape, 0);
    if (low == 0 && high == 1) return fractions;
    const ValueId spread = apply<MulAdd>(in, {fractions, in.builder.scalar(high - low), in.builder.scalar(low)});
    // Rounding could otherwise reach the upper bound.
    return apply(in, {spread}, Clip{low, std::nextafter(high, low)});
}

/// By the Box-Muller transform: sqrt(-2 log(1 - u)) cos(2 pi v) is normal if u and v are uniform.
ZANT_COLD inline ValueId random_normal(const Import& in, const Shape& shape) {
    Builder& builder = in.builder;
    const ValueId u = random_fractions(in, shape, 0);
    const ValueId v = random_fractions(in, shape, 1);
    const ValueId logarithm = apply<Log>(in, {apply<Sub>(in, {builder.scalar(1), u})});
    const ValueId radius = apply<Sqrt>(in, {apply<Mul>(in, {logarithm, builder.scalar(-2)})});
    const ValueId cosine = apply<Cos>(in, {apply<Mul>(in, {v, builder.scalar(4 * quarter_turn)})});
    const ValueId standard = apply<Mul>(in, {radius, cosine});
    return apply<MulAdd>(in, {standard, builder.scalar(in.real("scale", 1)), builder.scalar(in.real("mean", 0))});
}

ZANT_COLD inline void import_random(Import& in) {
    const bool is_like = in.node.op_type.ends_with("Like");
    if (!is_like) static_cast<void>(in.attribute("shape"));
    const Shape shape = is_like ? in.shape(0) : to_dims(in.integers("shape"));
    const std::int64_t code =
        in.integer("dtype", is_like ? declared_type(in.graph()[in.input(0)]) : static_cast<int>(ElementType::float32));
    if (code != static_cast<int>(ElementType::float32) && code != static_cast<int>(float64_type) &&
        !is_half(precision_of(code)))
        fail("the result would be ", data_type_name(code), ", but dtype must be a float type");
    const bool is_normal = in.node.op_type.starts_with("RandomNormal");
    in.output(cast_to_code(in, is_normal ? random_normal(in, shape) : random_uniform(in, shape), code));
}

inline constexpr OperatorEntry random_operators[]{
    {"RandomNormal", import_random, 0},
    {"RandomNormalLike", import_random},
    {"RandomUniform", import_random, 0},
    {"RandomUniformLike", import_random},
};

}  // namespace zant::inline ZANT_TARGET::detail
