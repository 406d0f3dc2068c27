// Pooling over windows.
#pragma once

#include <string_view>

#include "../kernels/pool.hpp"
#include "spatial.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

constexpr Spatial resolve_pool(const Shape& input, const PoolAttributes& attributes, Fault& fault) {
    return resolve_window(input, attributes.kernel_shape, attributes, attributes.ceil_mode, fault);
}

template <class Op>
concept Pools = requires(const Op& op) { op.attributes.count_include_pad; };

}  // namespace detail

/// y = the largest element of each window.
struct MaxPool {
    static constexpr std::string_view onnx_name = "MaxPool";
    static constexpr Index anchor_operands = 1;

    PoolAttributes attributes{};

    static constexpr detail::MaxPoolKernel kernel(const detail::Window& window) { return {window}; }
};

/// y = the mean of each window.
struct AveragePool {
    static constexpr std::string_view onnx_name = "AveragePool";
    static constexpr Index anchor_operands = 1;

    PoolAttributes attributes{};

    [[nodiscard]] constexpr detail::AveragePoolKernel kernel(const detail::Window& window) const {
        return {window, attributes.count_include_pad};
    }
};

}  // namespace zant::inline ZANT_TARGET
