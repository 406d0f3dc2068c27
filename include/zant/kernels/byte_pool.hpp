// Max pooling on bytes.
//
//     for each output pixel, and each vector of channels:
//       take the maximum over the inputs under its window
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
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    void run(const Call& call, Range items) const {
        // A copy, which the compiler need not load again after each store of bytes.
        const Window w = window;
        // Signed bytes are compared as unsigned ones, with their sign bits flipped.
        const std::uint8_t sign = is_signed ? 0x80 : 0;
        for (Index item = items.begin; item < items.end; ++item) {
            const Index plane = item / w.height.output;
            const std::uint8_t* const image = call.input<std::uint8_t>(0) + plane / w.depth.output * w.batch_step;
            const Range zs = w.depth.inputs_under(plane % w.depth.output);
            const Range ys = w.height.inputs_under(item % w.height.output);
            for (Index output = 0; output < w.width.output; ++output) {
                const Range xs = w.width.inputs_under(output);
                auto* const to =
                    call.output<std::uint8_t>() + call.epilogue.grid->offset(0, item * w.width.output + output, 0);
                for (Index i = 0; i < w.channels; i += byte_lanes) {
                    Bytes largest{};
                    for (Index z = zs.begin; z < zs.end; z += w.depth.dilation) {
                        for (Index y = ys.begin; y < ys.end; y += w.height.dilation) {
                            const std::uint8_t* const row = image + (z * w.depth.step + y * w.height.step + i);
                            for (Index x = xs.begin; x < xs.end; x += w.width.dilation)
                                largest = larger(largest, load_bytes(row + x * w.width.step, w.channels - i) ^ sign);
                        }
                    }
                    store_bytes(to + i, largest ^ sign, w.channels - i);
                }
            }
        }
    }
};
ZANT_FIELDS(ByteMaxPoolKernel, window, is_signed)

}  // namespace zant::inline ZANT_TARGET::detail
