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
        const Index plane_size = axes[0].input * axes[1].input * axes[2].input;
        for (Index plane = items.begin; plane < items.end; ++plane) {
            for (Index i = 0; i < outputs(); ++i) {
                const Index found = largest_in(call.input(0) + plane * plane_size, i);
                call.output<std::int64_t>()[plane * outputs() + i] = found < 0 ? -1 : plane * plane_size + found;
            }
        }
    }

    [[nodiscard]] Index largest_in(const float* plane, Index output) const {
        const auto& [depth, height, width] = axes;
        const Range zs = depth.inputs_under(output / width.output / height.output);
        const Range ys = height.inputs_under(output / width.output % height.output);
        const Range xs = width.inputs_under(output % width.output);
        Index found = -1;
        float largest = 0;
        for (Index z = zs.begin; z < zs.end; z += depth.dilation) {
            for (Index y = ys.begin; y < ys.end; y += height.dilation) {
                for (Index x = xs.begin; x < xs.end; x += width.dilation) {
                    const Index position = (z * height.input + y) * width.input + x;
                    const float value = load_one(plane + position);
                    if (found >= 0 && (value <= largest || largest != largest)) continue;
                    largest = value;
                    found = column_major ? (x * height.input + y) * depth.input + z : position;
                }
            }
        }
        return found;
    }
};
ZANT_FIELDS(PoolIndicesKernel, planes, axes, column_major)

}  // namespace zant::inline ZANT_TARGET::detail
