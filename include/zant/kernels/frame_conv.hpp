// A first convolution that reads a camera frame of bytes. It is the direct convolution (direct_conv.hpp), except that
// packing the input of a spatial tile also converts it to floats and normalizes it.
#pragma once

#include <cstdint>

#include "../simd/words.hpp"
#include "direct_conv.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index most_frame_channels = 4;

/// A byte of channel c stands for byte * scales[c] + shifts[c].
struct PixelValues {
    float scales[most_frame_channels]{};
    float shifts[most_frame_channels]{};
};
ZANT_FIELDS(PixelValues, scales, shifts)

/// The input is uint8, with at most `most_frame_channels` channels in one group and one plane.
struct FrameConvKernel {
    DirectConvKernel direct;
    PixelValues values;

    static constexpr FrameConvKernel plan(const Convolution& conv, const PixelValues& values) {
        return {DirectConvKernel::plan(conv), values};
    }

    [[nodiscard]] constexpr Index packed_floats() const { return direct.packed_floats(); }
    [[nodiscard]] constexpr auto packing() const { return direct.packing(); }
    constexpr void pack(const float* weights, float* to) const { direct.pack(weights, to); }

    /// Whether the pixels are RGB or BGR, with or without a fourth byte. A row is then converted as it lies.
    [[nodiscard]] constexpr bool is_interleaved() const {
        const Window& window = direct.conv.window;
        return magnitude(window.channel_step) == 1 && window.width.step >= window.channels &&
               window.width.step <= most_frame_channels;
    }

    /// The window over the packed input.
    [[nodiscard]] constexpr Window packed_window() const {
        Window window = direct.conv.window;
        if (is_interleaved()) window.channels = window.width.step;
        return window;
    }

    [[nodiscard]] constexpr Index items() const { return direct.conv.window.tiles(); }
    [[nodiscard]] constexpr double flops() const { return direct.flops(); }

    // Scratch: [indirection][packed input]
    [[nodiscard]] constexpr Index input_at() const { return indirection_floats(direct.conv.window, direct.depth()); }
    [[nodiscard]] constexpr Index scratch_floats() const { return input_at() + packed_window().packed_size(); }

    /// The scale and shift of each byte of an interleaved row. They repeat after `length`, which is a whole number of
    /// vectors, and of pixels of 1 to 4 bytes.
    struct Pattern {
        static constexpr Index length = 12 * ceil_div(lanes, 4);
        float scales[length]{};
        float shifts[length]{};
    };

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Window& window = direct.conv.window;
        const PixelStrides strides = packed_window().strides(true);
        // A BGR frame has a channel step of -1, so its channel 0 is the last byte of a pixel.
        const Index channel_step = is_interleaved() ? window.channel_step : 1;
        const Index first_channel = channel_step < 0 ? window.channels - 1 : 0;
        const Indirection indirection =
            make_indirection(window, strides, {.per_tap = window.channels, .step = channel_step}, call.scratch);

        Pattern pattern;
        for (Index first = first_channel; first < Pattern::length; first += strides.pixel) {
            for (Index channel = 0; channel < window.channels; ++channel) {
                pattern.scales[first + channel * channel_step] = values.scales[channel];
                pattern.shifts[first + channel * channel_step] = values.shifts[channel];
            }
        }
        float* const packed = call.scratch + input_at();
        for_each_tile(window, {}, items, [&](const SpatialTile& tile, Range /*channels*/) ZANT_LAMBDA_INLINE {
            pack_frame(call.input<std::uint8_t>(0) - first_channel, tile, packed, strides, pattern);
            direct.run_tile(call, tile, packed + first_channel, indirection, channel_step, {0, direct.conv.outputs},
                            activation);
        });
    }

    ZANT_NOINLINE void pack_frame(const std::uint8_t* frame, const SpatialTile& tile, float* packed,
                                  const PixelStrides& strides, const Pattern& pattern) const {
        const Window& window = direct.conv.window;
        pack_rows(window, tile, packed, strides, 0.0F, [&](Index offset, float* to, Index count) ZANT_LAMBDA_INLINE {
            if (is_interleaved()) {
                convert_run(frame + offset, to, (count - 1) * strides.pixel + window.channels, pattern);
            } else {
                convert_pixels(frame + offset, to, count);
            }
        });
    }

    ZANT_INLINE static void convert_run(const std::uint8_t* from, float* to, Index count, const Pattern& pattern) {
        for (Index i = 0, at = 0; i < count; i += lanes, at = at + lanes < Pattern::length ? at + lanes : 0) {
            store_up_to(
                to + i,
                fma(converted(widen(from + i, count - i)), load(pattern.scales + at), load(pattern.shifts + at)),
                count - i);
        }
    }

    void convert_pixels(const std::uint8_t* from, float* to, Index count) const {
        const Window& window = direct.conv.window;
        for (Index channel = 0; channel < window.channels; ++channel) {
            for (Index x = 0; x < count; ++x) {
                const auto byte = static_cast<float>(from[x * window.width.step + channel * window.channel_step]);
                to[x * window.channels + channel] = byte * values.scales[channel] + values.shifts[channel];
            }
        }
    }
};
ZANT_FIELDS(FrameConvKernel, direct, values)

}  // namespace zant::inline ZANT_TARGET::detail
