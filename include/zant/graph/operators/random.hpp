// RandomUniform, RandomNormal, and their forms that take the shape of an input.
#pragma once

#include <bit>
#include <cmath>

#include "../../kernels/random.hpp"
#include "cast.hpp"
#include "dense_kernel.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Uniform from 0 up to 1, or standard normal.
ZANT_COLD inline ValueId draw(const Import& in, const Shape& shape, bool is_normal) {
    // Without a seed, the node's position tells its numbers from those of the others.
    const bool has_seed = in.find("seed") != nullptr;
    const std::int64_t seed = has_seed ? std::bit_cast<std::uint32_t>(in.real("seed", 0)) : in.builder.source();
    checked_bytes(ElementType::float32, shape);
    DenseKernelNode node = dense_kernel(RandomKernel{{shape.product()}, seed, !has_seed, is_normal});
    node.is_random = true;
    return in.builder.add(node, {}, ElementType::float32, shape);
}

ZANT_COLD inline ValueId random_uniform(const Import& in, const Shape& shape) {
    const float low = in.real("low", 0);
    const float high = in.real("high", 1);
    if (!std::isfinite(high - low) || low > high) fail("there is no uniform distribution from ", low, " to ", high);
    const ValueId fractions = draw(in, shape, false);
    if (low == 0 && high == 1) return fractions;
    const ValueId spread = apply<MulAdd>(in, {fractions, in.builder.scalar(high - low), in.builder.scalar(low)});
    // Rounding could otherwise reach the upper bound.
    return apply(in, {spread}, Clip{low, std::nextafter(high, low)});
}

ZANT_COLD inline ValueId random_normal(const Import& in, const Shape& shape) {
    const float scale = in.real("scale", 1);
    const float mean = in.real("mean", 0);
    const ValueId standard = draw(in, shape, true);
    if (scale == 1 && mean == 0) return standard;
    return apply<MulAdd>(in, {standard, in.builder.scalar(scale), in.builder.scalar(mean)});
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
