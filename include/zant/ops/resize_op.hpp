// Resize and Upsample: the output sizes that scales give, and the order in which the axes are resampled.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "../kernels/resize.hpp"
#include "along_axes.hpp"
#include "composite.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

/// The tables hold positions as int32.
inline constexpr Index longest_resized_axis = Index{1} << 30;

enum class AspectPolicy : std::uint8_t { stretch, not_larger, not_smaller };

constexpr void set_scale(ResizedAxis& axis, float scale, float rounding, Fault& fault) {
    const float size = scale * static_cast<float>(axis.input) + rounding;
    const bool is_possible = scale > 0 && size <= static_cast<float>(longest_resized_axis);
    if (!is_possible) {
        fault.report("cannot resize an axis of ", axis.input, " by ", scale,
                     ": the scale must be positive, and give at most ", longest_resized_axis, " elements");
        return;
    }
    axis.scale = scale;
    axis.is_ratio = false;
    axis.output = scale == 1 ? axis.input : static_cast<Index>(size);
    if (scale < 1 && rounding == 0) axis.shortfall = size - static_cast<float>(axis.output);
}

/// `axes` has an entry for each axis of `shape`, and `scales` one for each that is `named`.
constexpr void set_scales(ResizedAxis* axes, const Shape& shape, const Dims& named, std::span<const float> scales,
                          Fault& fault) {
    if (std::ssize(scales) != named.size())
        fault.report("there are ", scales.size(), " scales for ", named.size(), " axes of ", shape);
    for (Index i = 0; i < named.size() && !fault; ++i) set_scale(axes[named[i]], scales[i], 0, fault);
}

template <class Sizes>
constexpr void set_sizes(ResizedAxis* axes, const Shape& shape, const Dims& named, const Sizes& sizes,
                         AspectPolicy policy, Fault& fault) {
    if (std::ssize(sizes) != named.size())
        return fault.report("there are ", sizes.size(), " sizes for ", named.size(), " axes");
    float common = 1;
    for (Index i = 0; i < named.size(); ++i) {
        ResizedAxis& axis = axes[named[i]];
        if (sizes[i] < 0 || sizes[i] > longest_resized_axis || (axis.input == 0 && sizes[i] > 0))
            return fault.report("cannot resize axis ", named[i], " of ", shape, " to ", sizes[i]);
        axis.output = static_cast<Index>(sizes[i]);
        axis.scale = axis.input == 0 ? 1 : static_cast<float>(axis.output) / static_cast<float>(axis.input);
        axis.is_ratio = true;
        if (i == 0 || (axis.scale < common) == (policy == AspectPolicy::not_larger)) common = axis.scale;
    }
    for (Index i = 0; i < named.size() && policy != AspectPolicy::stretch; ++i)
        set_scale(axes[named[i]], common, 0.5F, fault);
}

/// The order in which to resample the axes. The last axes have the shortest contiguous rows and are the slowest, so
/// they are done while the tensor is smallest: after the other axes have shrunk, and before they grow.
constexpr Dims resizing_order(const ResizedAxis* axes, Index rank) {
    Dims order;
    for (Index axis = 0; axis < rank; ++axis) {
        if (axes[axis].output <= axes[axis].input) order.push_back(axis);
    }
    for (Index axis = rank - 1; axis >= 0; --axis) {
        if (axes[axis].output > axes[axis].input) order.push_back(axis);
    }
    return order;
}

constexpr CompositePlan<ResizeKernel> plan_resize(const Layout& x, Resampling how, const ResizedAxis* axes) {
    CompositePlan<ResizeKernel> plan{.result = x.shape, .order = order_of(x)};
    Dims order;
    for (const Index axis : resizing_order(axes, x.rank())) {
        if (axes[axis].scale != 1) order.push_back(axis);
    }
    if (order.empty()) {
        // Nothing changes size, so the result is a copy: nearest-neighbour resampling of any one axis.
        how = {};
        order.push_back(plan.order[0]);
    }
    ResizeKernel& kernel = plan.kernel;
    kernel.how = how;
    Index slow = 0;
    for (; !contains(order, plan.order[slow]); ++slow) kernel.slabs *= x.shape[plan.order[slow]];
    for (const Index axis : order) {
        const Shape sizes = permuted(plan.result, plan.order);
        const Index place = inverse(plan.order)[axis];
        const Index inner = sizes.product(place + 1, sizes.size());
        const Lines lines{sizes.product(slow, place), sizes[place] * inner, sizes[place], inner, inner};
        plan.result[axis] = axes[axis].output;
        const Index taps = axes[axis].output > 0 ? how.taps(axes[axis]) : 1;
        kernel.sweeps[kernel.count++] = {{lines, axes[axis].output, taps}, axes[axis]};
    }
    return plan;
}

template <bool IsUpsample>
struct Resizing {
    static constexpr std::string_view onnx_name = IsUpsample ? "Upsample" : "Resize";
    static constexpr std::string_view label = onnx_name;
    static constexpr Index anchor_operands = 1;

    using Mode = Resampling::Mode;
    using Coordinates = Resampling::Coordinates;
    using Rounding = Resampling::Rounding;
    using Policy = AspectPolicy;

    /// Either of these, with a value for each of `axes`.
    float scales[max_rank]{};
    Dims sizes{};
    /// None means all.
    Dims axes{};
    Mode mode = Mode::nearest;
    Coordinates coordinate_transformation_mode = IsUpsample ? Coordinates::asymmetric : Coordinates::half_pixel;
    Rounding nearest_mode = IsUpsample ? Rounding::by_direction : Rounding::round_prefer_floor;
    float cubic_coeff_a = -0.75F;
    bool exclude_outside = false;
    bool antialias = false;
    Policy keep_aspect_ratio_policy = Policy::stretch;

    constexpr CompositePlan<ResizeKernel> plan(const Layout& x, Fault& fault) const {
        const Resampling how{mode,     coordinate_transformation_mode, nearest_mode, cubic_coeff_a, exclude_outside,
                             antialias};
        if (how.crops()) fault.report("tf_crop_and_resize is not supported here; crop the input first");
        if (x.rank() == 0) fault.report("the input is a scalar");
        ResizedAxis resized[max_rank];
        for (Index axis = 0; axis < x.rank(); ++axis) {
            resized[axis] = {x.shape[axis], x.shape[axis]};
            if (x.shape[axis] > longest_resized_axis)
                fault.report("an axis of ", x.shape[axis], " is too long to resize");
        }
        Dims named;
        for (const Index given : axes.empty() ? row_major_order(x.rank()) : axes) {
            const Index axis = resolve_axis(given, x.shape, fault);
            if (contains(named, axis)) fault.report("axis ", axis, " is named twice");
            named.push_back(axis);
        }
        std::size_t scale_count = max_rank;
        while (scale_count > 0 && scales[scale_count - 1] == 0) --scale_count;
        if ((scale_count == 0) == sizes.empty()) fault.report("it needs either scales or sizes");
        if (sizes.empty()) {
            set_scales(resized, x.shape, named, {scales, scale_count}, fault);
        } else {
            set_sizes(resized, x.shape, named, sizes, keep_aspect_ratio_policy, fault);
        }
        if (fault) return {};
        return plan_resize(x, how, resized);
    }
};

}  // namespace detail

/// y = x, resampled to `sizes` or by `scales`.
using Resize = detail::Resizing<false>;
/// The same with the defaults of ONNX's older operator: asymmetric coordinates, rounded down when enlarging.
using Upsample = detail::Resizing<true>;

}  // namespace zant::inline ZANT_TARGET
