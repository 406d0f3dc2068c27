// Max pooling on bytes.
#pragma once

#include <cstdint>

#include "../simd/bytes.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input and the result have their channels last. An item is a row of the result.
struct ByteMaxPoolKernel {
    Window window;
    bool is_signed = false;

    [[nodiscard]] constexpr Index items() const { return window.batch * window.depth.output * window.height.output; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const {
        return static_cast<double>(window.outputs() * window.channels) * static_cast<double>(window.taps());
    }

    /// Steps and counts of the taps that lie on the input, along each axis.
    struct Taps {
        Index steps[3];
        Index counts[3];
    };

    void run(const Call& call, Range items) const {
        const Grid& grid = *call.epilogue.grid;
        const Axis width = window.width;
        const Index channels = window.channels;
        const std::uint8_t sign = is_signed ? 0x80 : 0;
        Taps taps{};
        const auto first_tap = [&](const Axis& axis, Index role, Index output) ZANT_LAMBDA_INLINE {
            const Range within = axis.taps_within(axis.origin(output), 0, axis.input);
            taps.steps[role] = axis.dilation * axis.step;
            taps.counts[role] = within.end - within.begin;
            return axis.origin(output) * axis.step + within.begin * taps.steps[role];
        };
        for (Index item = items.begin; item < items.end; ++item) {
            const Index plane = item / window.height.output;
            const Index row = plane / window.depth.output * window.batch_step +
                              first_tap(window.depth, 0, plane % window.depth.output) +
                              first_tap(window.height, 1, item % window.height.output);
            for (Index x = 0; x < width.output; ++x) {
                const Index first = row + first_tap(width, 2, x);
                std::uint8_t* const to = call.output<std::uint8_t>() + grid.offset(0, item * width.output + x, 0);
                for (Index i = 0; i < channels; i += byte_lanes) {
                    store_bytes(to + i, largest(call.input<std::uint8_t>(0), first + i, taps, sign, channels - i),
                                channels - i);
                }
            }
        }
    }

    ZANT_INLINE static Bytes largest(const std::uint8_t* input, Index first, const Taps& taps, std::uint8_t sign,
                                     Index count) {
        Bytes result{};
        for (Index z = 0; z < taps.counts[0]; ++z) {
            for (Index y = 0; y < taps.counts[1]; ++y) {
                const Index row = first + z * taps.steps[0] + y * taps.steps[1];
                for (Index x = 0; x < taps.counts[2]; ++x)
                    result = larger(result, load_bytes(input + (row + x * taps.steps[2]), count) ^ sign);
            }
        }
        return result ^ sign;
    }
};
ZANT_FIELDS(ByteMaxPoolKernel, window, is_signed)

}  // namespace zant::inline ZANT_TARGET::detail
