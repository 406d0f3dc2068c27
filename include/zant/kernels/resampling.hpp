// Which inputs each output of a resized axis reads, and with what weights.
#pragma once

#include <cstdint>

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct ResizedAxis {
    Index input = 1;
    Index output = 1;
    float scale = 1;
    /// The region of interest, as fractions of the input.
    float start = 0;
    float end = 1;
    /// The fraction that rounding took off `input * scale`, where an axis shrinks. ONNX's tests align corners with the
    /// unrounded length.
    float shortfall = 0;
    /// Whether `scale` stands for output / input.
    bool is_ratio = false;
};

/// Resize's attributes. Coordinates are floats, as in other runtimes, so that ties round as they do there.
struct Resampling {
    enum class Mode : std::uint8_t { nearest, linear, cubic };
    enum class Coordinates : std::uint8_t {
        half_pixel,
        half_pixel_symmetric,
        pytorch_half_pixel,
        align_corners,
        asymmetric,
        tf_half_pixel_for_nn,
        tf_crop_and_resize,
    };
    /// `by_direction` is that of opset 10 and before: down when enlarging, up when shrinking.
    enum class Rounding : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil, by_direction };

    Mode mode = Mode::nearest;
    Coordinates coordinates = Coordinates::asymmetric;
    Rounding rounding = Rounding::by_direction;
    float cubic_coefficient = -0.75F;
    bool excludes_outside = false;
    bool antialias = false;

    [[nodiscard]] constexpr bool crops() const { return coordinates == Coordinates::tf_crop_and_resize; }

    /// For `half_pixel_symmetric`. Measured from the centres and in doubles, so that it rounds as the exact value does.
    ZANT_COLD static double symmetric_coordinate(const ResizedAxis& axis, Index position) {
        const auto twice_from_centre = static_cast<double>(2 * position + 1 - axis.output);
        const auto input = static_cast<double>(axis.input);
        const auto output = static_cast<double>(axis.output);
        // A scale that was worked out from sizes is a ratio which the float only comes near.
        return (input - 1 + (axis.is_ratio ? twice_from_centre * input / output : twice_from_centre / axis.scale)) / 2;
    }

    /// Where an output lies in the input.
    [[nodiscard]] ZANT_COLD float coordinate(const ResizedAxis& axis, Index position) const {
        const auto at = static_cast<float>(position);
        const auto input = static_cast<float>(axis.input);
        const auto output = static_cast<float>(axis.output);
        const float centered = (at + 0.5F) / axis.scale - 0.5F;
        switch (coordinates) {
            case Coordinates::half_pixel: return centered;
            case Coordinates::half_pixel_symmetric: return static_cast<float>(symmetric_coordinate(axis, position));
            case Coordinates::pytorch_half_pixel: return axis.output > 1 ? centered : 0;
            case Coordinates::align_corners:
                return axis.output > 1 ? at * (input - 1) / (output + axis.shortfall - 1) : 0;
            case Coordinates::asymmetric: return at / axis.scale;
            case Coordinates::tf_half_pixel_for_nn: return (at + 0.5F) / axis.scale;
            case Coordinates::tf_crop_and_resize: break;
        }
        if (axis.output == 1) return (axis.start + axis.end) / 2 * (input - 1);
        return axis.start * (input - 1) + at * (axis.end - axis.start) * (input - 1) / (output - 1);
    }

    [[nodiscard]] ZANT_COLD Index nearest(const ResizedAxis& axis, Index position) const {
        const bool is_symmetric = coordinates == Coordinates::half_pixel_symmetric;
        const double at = is_symmetric ? symmetric_coordinate(axis, position) : coordinate(axis, position);
        double rounded = __builtin_floor(at);
        const double fraction = at - rounded;
        const bool up = rounding == Rounding::ceil || (rounding == Rounding::by_direction && axis.scale < 1);
        if ((up && fraction > 0) || (rounding == Rounding::round_prefer_floor && fraction > 0.5F) ||
            (rounding == Rounding::round_prefer_ceil && fraction >= 0.5F)) {
            rounded += 1;
        }
        return clamped(static_cast<Index>(rounded), 0, axis.input - 1);
    }

    /// The factor by which antialiasing widens the filter.
    [[nodiscard]] constexpr float stretch(const ResizedAxis& axis) const {
        return antialias && axis.scale < 1 ? 1 / axis.scale : 1;
    }

    [[nodiscard]] constexpr Index taps(const ResizedAxis& axis) const {
        if (mode == Mode::nearest) return 1;
        const float reach = (mode == Mode::cubic ? 2.0F : 1.0F) * stretch(axis);
        const auto whole = static_cast<Index>(reach);
        return 2 * (static_cast<float>(whole) < reach ? whole + 1 : whole);
    }

    [[nodiscard]] ZANT_COLD float filter(float distance) const {
        const float a = cubic_coefficient;
        const float d = __builtin_fabsf(distance);
        if (mode == Mode::linear) return d < 1 ? 1 - d : 0;
        if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
        return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
    }

    /// Fills the `taps` entries of one output in both tables.
    ZANT_COLD void tabulate(const ResizedAxis& axis, Index position, std::int32_t* sources, float* weights) const {
        if (mode == Mode::nearest) {
            *sources = static_cast<std::int32_t>(nearest(axis, position));
            *weights = 1;
            return;
        }
        const Index count = taps(axis);
        const float at = coordinate(axis, position);
        const Index first = static_cast<Index>(__builtin_floorf(at)) - count / 2 + 1;
        float sum = 0;
        for (Index t = 0; t < count; ++t) {
            const Index source = clamped(first + t, 0, axis.input - 1);
            const bool is_excluded = excludes_outside && source != first + t;
            sources[t] = static_cast<std::int32_t>(source);
            weights[t] = is_excluded ? 0 : filter((static_cast<float>(first + t) - at) / stretch(axis));
            sum += weights[t];
        }
        for (Index t = 0; t < count && sum != 0; ++t) weights[t] /= sum;
    }

    /// The outputs that lie within the input. Only a crop has others.
    [[nodiscard]] ZANT_COLD Range inside(const ResizedAxis& axis) const {
        const auto is_outside = [&](Index position) {
            const float at = coordinate(axis, position);
            const bool is_within = at >= 0 && at <= static_cast<float>(axis.input - 1);
            return crops() && !is_within;
        };
        Range range{0, axis.output};
        while (range.begin < range.end && is_outside(range.begin)) ++range.begin;
        while (range.begin < range.end && is_outside(range.end - 1)) --range.end;
        return range;
    }

    /// How many times the outputs repeat each input, or 0 if they do something else.
    [[nodiscard]] ZANT_COLD Index repeats(const ResizedAxis& axis, Range outputs) const {
        const Index count = outputs.end - outputs.begin;
        const bool is_whole = !crops() || (axis.start == 0 && axis.end == 1);
        if (count % axis.input != 0) return 0;
        const Index times = count / axis.input;
        if (axis.input == 1 || (times == 1 && axis.scale == 1 && is_whole)) return times;
        for (Index i = 0; i < count; ++i) {
            if (mode != Mode::nearest || nearest(axis, outputs.begin + i) != i / times) return 0;
        }
        return times;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
