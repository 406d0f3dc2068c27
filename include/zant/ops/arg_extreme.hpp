// ArgMax and ArgMin.
#pragma once

#include <string_view>

#include "../kernels/ranking.hpp"
#include "along_axes.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

template <bool Largest>
struct ArgExtreme {
    static constexpr std::string_view onnx_name = Largest ? "ArgMax" : "ArgMin";
    static constexpr Index anchor_operands = 1;
    static constexpr bool gives_positions = true;

    Index axis = 0;
    bool keepdims = true;
    bool select_last_index = false;

    constexpr Dims along(const Shape& shape, Fault& fault) const {
        const Index resolved = resolve_axis(axis, shape, fault);
        if (shape[resolved] == 0 && reduced_shape(shape, {resolved}, false).product() > 0)
            fault.report("axis ", resolved, " of ", shape, " has no elements to choose from");
        if (shape[resolved] > ArgExtremeKernel::longest_line)
            fault.report("an axis may have at most ", ArgExtremeKernel::longest_line, " elements");
        return {resolved};
    }

    [[nodiscard]] constexpr Shape output_shape(const Shape& shape, const Dims& axes) const {
        return reduced_shape(shape, axes, keepdims);
    }

    [[nodiscard]] constexpr ArgExtremeKernel kernel(const Lines& lines) const {
        return {lines, Largest, select_last_index};
    }
};

}  // namespace detail

/// y = the position, as int64, of the largest or smallest element along `axis`, or of a NaN there.
using ArgMax = detail::ArgExtreme<true>;
using ArgMin = detail::ArgExtreme<false>;

}  // namespace zant::inline ZANT_TARGET
