// A first convolution that reads a camera's bytes, and converts each box of them as it stages it.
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
    constexpr void pack(const float* weights, float* to) const { direct.pack(weights, to); }

    /// Whether a row is staged as it lies: RGB or BGR, with or without a further byte in each pixel.
    [[nodiscard]] constexpr bool is_interleaved() const {
        const Window& window = direct.conv.window;
        return magnitude(window.channel_step) == 1 && window.width.step >= window.channels &&
               window.width.step <= most_frame_channels;
    }

    /// The window over the staged floats.
    [[nodiscard]] constexpr Window staged() const {
        Window window = direct.conv.window;
        if (is_interleaved()) window.channels = window.width.step;
        return window;
    }

    [[nodiscard]] constexpr Index items() const { return direct.conv.window.boxes(); }
    [[nodiscard]] constexpr double flops() const { return direct.flops(); }

    // Scratch: the taps' offsets, the pixels', and the patch.
    [[nodiscard]] constexpr Index pixels_at() const { return floats_for<Index>(direct.depth()); }
    [[nodiscard]] constexpr Index patch_at() const {
        return pixels_at() + floats_for<Index>(staged().box_rows * staged().box_columns);
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return patch_at() + staged().patch_floats(staged().box_rows, staged().box_columns);
    }

    /// The values for a run of a row's bytes, whose length is whole vectors and whole pixels of any size.
    struct Pattern {
        static constexpr Index length = 12 * ceil_div(lanes, 4);
        float scales[length]{};
        float shifts[length]{};
    };

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Window& window = direct.conv.window;
        const Patch patch = staged().staged_patch(call.scratch + patch_at(), window.box_rows, window.box_columns);
        const Index channel_step = is_interleaved() ? window.channel_step : 1;
        const Index first_channel = channel_step < 0 ? window.channels - 1 : 0;
        auto* const taps = reinterpret_cast<Index*>(call.scratch);
        auto* const pixels = reinterpret_cast<Index*>(call.scratch + pixels_at());
        window.list_pixels(patch, pixels);
        const DirectConvKernel::Tables tables{
            {taps, window.list_taps(patch, 1, window.channels, channel_step, taps), 1}, pixels, channel_step};

        Pattern pattern;
        for (Index first = first_channel; first < Pattern::length; first += patch.pixel_step) {
            for (Index channel = 0; channel < window.channels; ++channel) {
                pattern.scales[first + channel * channel_step] = values.scales[channel];
                pattern.shifts[first + channel * channel_step] = values.shifts[channel];
            }
        }
        for (Index item = items.begin; item < items.end; ++item) {
            const Box box = window.box(item);
            stage_frame(call.input<std::uint8_t>(0) - first_channel, box, patch, pattern);
            direct.run_box(call, box, patch.data + first_channel, tables, {0, direct.conv.outputs}, activation);
        }
    }

    ZANT_NOINLINE void stage_frame(const std::uint8_t* frame, const Box& box, const Patch& patch,
                                   const Pattern& pattern) const {
        const Window& window = direct.conv.window;
        const Index size = patch.pixel_step;
        const Index span = window.width.span(box.columns);
        const Index left = window.width.origin(box.x);
        const Index before = clamped(-left, 0, span);
        for (Index row = 0; row < window.height.span(box.rows); ++row) {
            const Index y = input_at(window.height, window.height.origin(box.y) + row);
            const Index count = y < 0 ? 0 : greater(lesser(left + span, window.width.input) - left - before, 0);
            float* const line = const_cast<float*>(patch.data) + row * patch.row_step;
            fill(line, before * size, 0);
            fill(line + (before + count) * size, (span - before - count) * size, 0);
            if (count == 0) continue;
            const std::uint8_t* const from =
                frame + (box.image * window.batch_step + y * window.height.step + (left + before) * window.width.step);
            if (is_interleaved()) {
                convert_run(from, line + before * size, (count - 1) * size + window.channels, pattern);
            } else {
                convert_pixels(from, line + before * size, count);
            }
        }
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
