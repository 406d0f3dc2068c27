// Anchors that work along some of a tensor's axes: reductions, global pools, Softmax and the normalizations.
//
// Each has three functions: `along` gives the axes, `output_shape` the result's shape, and `kernel` the kernel for a
// tensor's *lines*. A line is the elements that differ only along those axes.
#pragma once

#include <string_view>

#include "../core/message.hpp"
#include "../kernels/normalize.hpp"
#include "../kernels/reduce.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

/// `axis` counted from the front; a negative one counts from the back.
constexpr Index resolve_axis(Index axis, const Shape& shape, Fault& fault) {
    if (axis >= -shape.size() && axis < shape.size()) return axis < 0 ? axis + shape.size() : axis;
    fault.report("axis ", axis, " is out of range for ", shape);
    return 0;
}

constexpr Dims axes_from(Index first, const Shape& shape) {
    return part(row_major_order(shape.size()), first, shape.size());
}

constexpr Dims spatial_axes(const Shape& shape, Fault& fault) {
    if (shape.size() < 3) fault.report("the input is ", shape, ", but must be N x C x at least one spatial axis");
    return axes_from(2, shape);
}

constexpr Shape reduced_shape(const Shape& shape, const Dims& axes, bool keep) {
    Shape result;
    for (Index axis = 0; axis < shape.size(); ++axis) {
        if (keep || !contains(axes, axis)) result.push_back(contains(axes, axis) ? 1 : shape[axis]);
    }
    return result;
}

template <Reduction Kind>
struct ReduceAxes {
    static constexpr Index anchor_operands = 1;

    /// If empty, all axes.
    Dims axes{};
    bool keepdims = true;

    constexpr Dims along(const Shape& shape, Fault& fault) const {
        Dims result;
        for (const Index given : axes) {
            const Index axis = resolve_axis(given, shape, fault);
            if (!contains(result, axis)) result.push_back(axis);
        }
        return axes.empty() ? axes_from(0, shape) : result;
    }
    [[nodiscard]] constexpr Shape output_shape(const Shape& shape, const Dims& resolved) const {
        return reduced_shape(shape, resolved, keepdims);
    }
    static constexpr ReduceKernel kernel(const Lines& lines) { return {lines, Kind}; }

    static constexpr std::string_view names[7]{"ReduceSum", "ReduceMean", "ReduceSumSquare", "ReduceProd",
                                               "ReduceMax", "ReduceMin",  "ReduceL2"};
    static constexpr std::string_view onnx_name = names[static_cast<int>(Kind)];
};

template <Reduction Kind>
struct GlobalPool {
    static constexpr std::string_view onnx_name = Kind == Reduction::mean ? "GlobalAveragePool" : "GlobalMaxPool";
    static constexpr Index anchor_operands = 1;

    static constexpr Dims along(const Shape& shape, Fault& fault) { return spatial_axes(shape, fault); }
    static constexpr Shape output_shape(const Shape& shape, const Dims& axes) {
        return reduced_shape(shape, axes, true);
    }
    static constexpr ReduceKernel kernel(const Lines& lines) { return {lines, Kind}; }
};

template <bool Logarithm>
struct SoftmaxAlong {
    static constexpr std::string_view onnx_name = Logarithm ? "LogSoftmax" : "Softmax";
    static constexpr Index anchor_operands = 1;

    Index axis = -1;

    constexpr Dims along(const Shape& shape, Fault& fault) const { return {resolve_axis(axis, shape, fault)}; }
    static constexpr Shape output_shape(const Shape& shape, const Dims& /*axes*/) { return shape; }
    static constexpr SoftmaxKernel kernel(const Lines& lines) { return {lines, Logarithm}; }
};

constexpr NormalizeKernel standardizing(const Lines& lines, bool centered, float epsilon) {
    return {lines, centered, 1 / static_cast<float>(greater(lines.length, 1)), epsilon, 0};
}

template <bool Centered>
struct NormalizeFrom {
    static constexpr std::string_view onnx_name = Centered ? "LayerNormalization" : "RMSNormalization";
    static constexpr Index anchor_operands = 1;

    /// The first of the axes that are normalized together.
    Index axis = -1;
    float epsilon = 1e-5F;

    constexpr Dims along(const Shape& shape, Fault& fault) const {
        return axes_from(resolve_axis(axis, shape, fault), shape);
    }
    static constexpr Shape output_shape(const Shape& shape, const Dims& /*axes*/) { return shape; }
    [[nodiscard]] constexpr NormalizeKernel kernel(const Lines& lines) const {
        return standardizing(lines, Centered, epsilon);
    }
};

template <class Op>
concept AlongAxes = requires(const Op& op, const Shape& shape, Fault& fault) { op.along(shape, fault); };

}  // namespace detail

/// Each has the members `axes` and `keepdims`.
using ReduceSum = detail::ReduceAxes<detail::Reduction::sum>;
using ReduceMean = detail::ReduceAxes<detail::Reduction::mean>;
using ReduceSumSquare = detail::ReduceAxes<detail::Reduction::sum_of_squares>;
using ReduceL2 = detail::ReduceAxes<detail::Reduction::norm>;
using ReduceProd = detail::ReduceAxes<detail::Reduction::product>;
using ReduceMax = detail::ReduceAxes<detail::Reduction::largest>;
using ReduceMin = detail::ReduceAxes<detail::Reduction::smallest>;

using GlobalAveragePool = detail::GlobalPool<detail::Reduction::mean>;
using GlobalMaxPool = detail::GlobalPool<detail::Reduction::largest>;

/// y = exp(x) / sum(exp(x)) along `axis`, and its logarithm.
using Softmax = detail::SoftmaxAlong<false>;
using LogSoftmax = detail::SoftmaxAlong<true>;

// The learned scale and bias of a normalization are the `Mul` and `Add`, or the `MulAdd`, that follow it in the chain.

/// y = (x - mean) / sqrt(variance + epsilon), over `axis` and the axes after it.
using LayerNormalization = detail::NormalizeFrom<true>;
/// y = x / sqrt(mean(x^2) + epsilon), over `axis` and the axes after it.
using RMSNormalization = detail::NormalizeFrom<false>;

/// y = (x - mean) / sqrt(variance + epsilon), over the spatial axes.
struct InstanceNormalization {
    static constexpr std::string_view onnx_name = "InstanceNormalization";
    static constexpr Index anchor_operands = 1;

    float epsilon = 1e-5F;

    static constexpr Dims along(const Shape& shape, detail::Fault& fault) { return spatial_axes(shape, fault); }
    static constexpr Shape output_shape(const Shape& shape, const Dims& /*axes*/) { return shape; }
    [[nodiscard]] constexpr detail::NormalizeKernel kernel(const detail::Lines& lines) const {
        return standardizing(lines, true, epsilon);
    }
};

}  // namespace zant::inline ZANT_TARGET
