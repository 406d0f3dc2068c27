// MaxPool's second output: where in the input each window's largest element lies.
#pragma once

#include <cstdint>

#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input and the int64 result are row-major. Among equal elements the first wins, and a NaN beats any number.
/// A window that holds only padding gives -1.
struct PoolIndicesKernel {
    /// Images times channels.
    Index planes = 0;
    /// Depth, height and width.
    Axis axes[3]{};
    /// Whether positions within a plane count along the first spatial axis first.
    bool column_major = false;

    [[nodiscard]] constexpr Index items() const { return planes; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr Index outputs() const { return axes[0].output * axes[1].output * axes[2].output; }
    [[nodiscard]] constexpr double flops() const {
        return 16 * static_cast<double>(planes * outputs()) * static_cast<double>(axes[0].kernel) *
               static_cast<double>(axes[1].kernel * axes[2].kernel);
    }

    void run(const Call& call, Range items) const {
        const Axis depth = axes[0];
        const Axis height = axes[1];
        const Axis width = axes[2];
        const Index plane_size = depth.input * height.input * width.input;
        std::int64_t* out = call.output<std::int64_t>() + items.begin * outputs();
        for (Index plane = items.begin; plane < items.end; ++plane) {
            const auto* const bits = reinterpret_cast<const std::byte*>(call.input(0) + plane * plane_size);
            for (Index row = 0; row < depth.output * height.output; ++row) {
                const Range zs = depth.inputs_under(row / height.output);
                const Range ys = height.inputs_under(row % height.output);
                for (Index x = 0; x < width.output; ++x) {
                    const Index found = largest_in(bits, zs, ys, width.inputs_under(x));
                    *out++ = found < 0 ? -1 : plane * plane_size + (column_major ? transposed(found) : found);
                }
            }
        }
    }

    /// An integer in the order of the float with these bits. Both zeros are equal, and all NaNs are the largest.
    /// Integers are compared without a branch, which real data would make unpredictable.
    ZANT_INLINE static std::int32_t rank_of(std::int32_t bits) {
        constexpr std::int32_t infinite = 0x7F800000;
        const std::int32_t size = bits & INT32_MAX;
        const std::int32_t sign = bits >> 31;
        const std::int32_t is_nan = (infinite - size) >> 31;
        return (((size ^ sign) - sign) & ~is_nan) | (INT32_MAX & is_nan);
    }

    [[nodiscard]] ZANT_INLINE Index largest_in(const std::byte* plane, Range zs, Range ys, Range xs) const {
        const auto& [depth, height, width] = axes;
        Index found = -1;
        std::int32_t largest = INT32_MIN;
        for (Index z = zs.begin; z < zs.end; z += depth.dilation) {
            for (Index y = ys.begin; y < ys.end; y += height.dilation) {
                const Index first = (z * height.input + y) * width.input;
                for (Index position = first + xs.begin; position < first + xs.end; position += width.dilation) {
                    const std::int32_t rank = rank_of(load_as<std::int32_t>(plane, position));
                    found ^= (found ^ position) & -Index{rank > largest};
                    largest = rank > largest ? rank : largest;
                }
            }
        }
        return found;
    }

    /// A row-major position as a column-major one.
    [[nodiscard]] Index transposed(Index position) const {
        const auto& [depth, height, width] = axes;
        const Index row = position / width.input;
        return (position % width.input * height.input + row % height.input) * depth.input + row / height.input;
    }
};
ZANT_FIELDS(PoolIndicesKernel, planes, axes, column_major)

}  // namespace zant::inline ZANT_TARGET::detail
