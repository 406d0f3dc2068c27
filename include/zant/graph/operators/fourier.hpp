// DFT and STFT.
#pragma once

#include <cmath>
#include <numbers>

#include "../../kernels/fourier.hpp"
#include "dense_kernel.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The table of `count` complex numbers exp(i step t), where t is k, or with a `period` k^2 modulo that.
ZANT_COLD inline Tensor phases(Builder& builder, Index count, double step, std::int64_t period = 0) {
    const Tensor table = builder.allocate(ElementType::float32, {count, 2});
    auto* const parts = static_cast<float*>(table.data());
    for (Index k = 0; k < count; ++k) {
        const double angle = step * static_cast<double>(period > 0 ? std::int64_t{k} * k % period : k);
        parts[2 * k] = static_cast<float>(std::cos(angle));
        parts[2 * k + 1] = static_cast<float>(std::sin(angle));
    }
    return table;
}

/// The result has the axes [signal][point][part].
ZANT_COLD inline ValueId add_fourier(Builder& builder, const FourierKernel& kernel, ValueId x, ValueId before,
                                     ValueId after) {
    const double step = -2 * std::numbers::pi / static_cast<double>(kernel.length);
    return builder.add(dense_kernel(kernel), {x, builder.constant(phases(builder, kernel.length, step)), before, after},
                       ElementType::float32, {kernel.outer * kernel.signals, kernel.results, kernel.result_parts});
}

/// What `kernel` describes, for any length. `weights`, if given, is a column of real factors for the points of a
/// signal.
///
/// A length with a large prime factor takes Bluestein's algorithm. Since 2 j k = j^2 + k^2 - (k - j)^2, the transform
/// is a convolution with a chirp, between two products with the conjugate chirp. Two transforms of a power of two
/// compute it.
ZANT_COLD inline ValueId fourier(Builder& builder, FourierKernel kernel, ValueId x, ValueId weights) {
    const Index length = kernel.length;
    Index rest = length;
    while (rest > 1 && next_radix(rest) != 0) rest /= next_radix(rest);
    if (rest == 1) {
        if (weights != no_value)
            weights = concat(builder, {weights, expand(builder, builder.scalar(0), {kernel.points, 1})}, 1);
        return add_fourier(builder, kernel, x, weights, no_value);
    }
    const double step = (kernel.inverse ? 1 : -1) * std::numbers::pi / static_cast<double>(length);
    const ValueId chirp = builder.constant(phases(builder, length, step, 2 * length));
    Index padded = 1;
    while (padded < 2 * length) padded *= 2;
    // The filter is the conjugate chirp from -length to length, with its negative half wrapped around to the end.
    const float conjugate[]{1 / static_cast<float>(padded), -1 / static_cast<float>(padded)};
    const ValueId half = apply<Mul>(builder, {chirp, builder.constant({2}, conjugate)});
    const ValueId gap = expand(builder, builder.scalar(0), {padded - 2 * length + 1, 2});
    const ValueId filter = concat(builder, {half, gap, narrow(builder, half, 0, length - 1, length - 1, -1)}, 0);
    const ValueId response =
        add_fourier(builder, {.points = padded, .length = padded, .results = padded}, filter, no_value, no_value);

    const FourierKernel back{
        1, 0, kernel.outer * kernel.signals, 2 * padded, padded, 2, padded, kernel.results, kernel.result_parts, true};
    kernel.length = kernel.results = padded;
    kernel.result_parts = 2;
    kernel.inverse = false;
    ValueId before = narrow(builder, chirp, 0, 0, kernel.points);
    if (weights != no_value) before = apply<Mul>(builder, {before, weights});
    return add_fourier(builder, back, add_fourier(builder, kernel, x, before, response), no_value, chirp);
}

ZANT_COLD inline Index checked_transform_length(std::int64_t length) {
    // The bound keeps the padded length and the scratch from overflowing.
    constexpr std::int64_t longest = std::int64_t{1} << (sizeof(Index) == 8 ? 30 : 22);
    if (length < 1 || length > longest) fail("the transform's length is ", length, ", but must be from 1 to ", longest);
    return static_cast<Index>(length);
}

/// The factors that scale an inverse transform. In a one-sided spectrum most frequencies also stand for their mirror
/// images, so the real signal is the real part of the transform in which those count twice.
ZANT_COLD inline ValueId inverse_weights(Builder& builder, Index points, Index length, bool onesided) {
    const Tensor weights = builder.allocate(ElementType::float32, {points, 1});
    for (Index k = 0; k < points; ++k) {
        const bool has_mirror = onesided && k > 0 && 2 * k != length;
        static_cast<float*>(weights.data())[k] = (has_mirror ? 2.0F : 1.0F) / static_cast<float>(length);
    }
    return builder.constant(weights);
}

ZANT_COLD inline void import_dft(Import& in) {
    const Shape from = in.shape(0);
    const Index rank = from.size();
    if (rank < 2 || from.back() < 1 || from.back() > 2)
        fail("the input is ", from, ", but must have a signal axis, and a last axis of 1 for real or 2 for complex");
    const Index axis =
        checked_axis(in.opset() < 20 ? in.integer("axis", 1) : (in.has_input(2) ? known_index(in, 2) : -2), from);
    if (axis == rank - 1) fail("the last axis holds real and imaginary parts, and cannot be transformed");
    const bool inverse = in.flag("inverse");
    const bool onesided = in.flag("onesided");
    if (onesided && from.back() != (inverse ? 2 : 1))
        fail("the input is ", from, ", but a one-sided ",
             inverse ? "inverse takes a complex" : "transform takes a real", " one");
    const bool gives_real = inverse && onesided;
    const Index length =
        checked_transform_length(in.has_input(1) ? known_index(in, 1) : (gives_real ? 2 * from[axis] - 2 : from[axis]));
    const Index unique = length / 2 + 1;

    Dims order = order_ending_in(rank - 1, axis);
    order.push_back(rank - 1);
    Shape shape = permuted(from, order);
    const FourierKernel kernel{.signals = shape.product(0, rank - 2),
                               .signal_step = from[axis] * from.back(),
                               .points = lesser(from[axis], gives_real ? unique : length),
                               .parts = from.back(),
                               .length = length,
                               .results = onesided && !inverse ? unique : length,
                               .result_parts = gives_real ? 1 : 2,
                               .inverse = inverse};
    shape[rank - 2] = kernel.results;
    shape[rank - 1] = kernel.result_parts;
    const ValueId x = transpose(in, in.float_input(0), order);
    const ValueId y =
        from.product() == 0
            ? expand(in, in.builder.scalar(0), shape)
            : fourier(in, kernel, x, inverse ? inverse_weights(in, kernel.points, length, onesided) : no_value);
    in.output(transpose(in, reshape(in, y, shape), detail::inverse(order)));
}

/// The kernel reads the frames where they lie in the signal.
ZANT_COLD inline void import_stft(Import& in) {
    Shape from = in.shape(0);
    // PyTorch's exporter leaves out the last axis of a real signal.
    if (from.size() == 2) from.push_back(1);
    if (from.size() != 3 || from[2] < 1 || from[2] > 2)
        fail("the signal is ", in.shape(0), ", but must be batch x length x 1 for real or 2 for complex");
    const std::int64_t hop = known_index(in, 1);
    if (hop < 1) fail("frame_step is ", hop, ", but must be positive");
    const Index window = in.has_input(2) ? in.shape(2).product() : from[1];
    const Index length = checked_transform_length(in.has_input(3) ? known_index(in, 3) : window);
    if (in.has_input(2) && in.shape(2) != Shape{length})
        fail("the window is ", in.shape(2), ", but a frame has ", length, " samples");
    if (length > from[1]) fail("a frame has ", length, " samples, but the signal only ", from[1]);
    const auto step = static_cast<Index>(std::min<std::int64_t>(hop, from[1]));
    const Index frames = (from[1] - length) / step + 1;
    const Index bins = in.flag("onesided", true) ? length / 2 + 1 : length;
    const FourierKernel kernel{from[0], from[1] * from[2], frames, step * from[2], length, from[2], length, bins};
    const ValueId weights = in.has_input(2) ? reshape(in, in.float_input(2), {length, 1}) : no_value;
    in.output(reshape(in, fourier(in, kernel, in.float_input(0), weights), {from[0], frames, bins, 2}));
}

inline constexpr OperatorEntry fourier_operators[]{
    {"DFT", import_dft, 3},
    {"STFT", import_stft, 4},
};

}  // namespace zant::inline ZANT_TARGET::detail
