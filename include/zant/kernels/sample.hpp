// GridSample and RoiAlign, which read an image at positions that come from a tensor. The image and the result are dense
// and channels-last, so that the taps of a position are found once for all channels.
#pragma once

#include <bit>
#include <cstdint>

#include "../simd/math.hpp"
#include "gather.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Positions are floats. They are held within twice this, where their neighbours are still exact.
inline constexpr Index longest_sampled_axis = Index{1} << 22;

/// Rounds towards zero. Any float has a result, since positions come from the data.
ZANT_INLINE Index to_position(float x) { return truncated_to_int32(std::bit_cast<std::int32_t>(x)); }

enum class SamplePadding : std::uint8_t { zeros, border, reflection };

/// The inputs are the image, and the grid as [batch][point][coordinate], with the innermost axis's coordinate first.
///
///     for each vector of points:
///       for each axis: the positions and weights of its taps, and their products with those of the axes before
///       for each point, and each vector of channels: the sum over the taps
struct GridSampleKernel {
    static constexpr Index piece = 256;
    static constexpr Index most_taps = 4 * 4 * 4;
    /// The offset of a tap outside the image. It stays negative whatever the other axes add.
    static constexpr Index outside = PTRDIFF_MIN / 4;

    Index batch = 1;
    Index points = 1;
    Index channels = 1;
    Index rank = 2;
    /// The image's spatial sizes, from the innermost axis outwards.
    Index sizes[3]{};
    /// Along one axis: 1 for the nearest pixel, 2 for linear interpolation, 4 for cubic.
    Index taps = 2;
    SamplePadding padding = SamplePadding::zeros;
    bool align_corners = false;

    [[nodiscard]] constexpr Index items() const { return batch * ceil_div(points, piece); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const {
        // Finding a tap takes about as long as reading this many channels.
        constexpr Index search = 32;
        return 2 * static_cast<double>(batch * points) * static_cast<double>((channels + search) * taps * rank);
    }

    struct Tap {
        Index offsets[lanes];
        float weights[lanes];
    };

    void run(const Call& call, Range items) const {
        const Index pieces = ceil_div(points, piece);
        Tap found[most_taps];
        for (Index item = items.begin; item < items.end; ++item) {
            const Index end = item / pieces * points + lesser((item % pieces + 1) * piece, points);
            for (Index point = item / pieces * points + item % pieces * piece; point < end; point += lanes) {
                const Index count = lesser(lanes, end - point);
                Index total = 1;
                Index stride = channels;
                store(found[0].weights, 1);
                for (Index& offset : found[0].offsets) offset = 0;
                for (Index axis = 0; axis < rank; stride *= sizes[axis++], total *= taps) {
                    float coordinates[lanes]{};
                    for (Index i = 0; i < count; ++i)
                        coordinates[i] = load_one(call.input(1) + (point + i) * rank + axis);
                    add_axis(load(coordinates), sizes[axis], stride, found, total);
                }
                add_up(call.input(0) + item / pieces * stride, found, total, call.output() + point * channels, count);
            }
        }
    }

    /// Replaces each of the `total` taps that are `found` by `taps` of them along a further axis.
    ZANT_NOINLINE void add_axis(Floats coordinate, Index size, Index stride, Tap* found, Index total) const {
        constexpr auto farthest = static_cast<float>(2 * longest_sampled_axis);
        const auto last = static_cast<float>(size - 1);
        const Floats doubled = opaque(opaque(coordinate + 1) * (align_corners ? last : last + 1));
        const Floats x = clamp((align_corners ? doubled : doubled - 1) * 0.5F, -farthest, farthest);
        const Floats nearest = taps == 1 ? round(x) : floor(x);
        // The first tap comes last, since it overwrites what the others read.
        for (Index tap = taps - 1; tap >= 0; --tap) {
            const Floats position = nearest + static_cast<float>(taps == 4 ? tap - 1 : tap);
            const Floats distance = abs(x - position);
            Floats weight = taps == 1 ? 1 : 1 - distance;
            if (taps == 4) {
                // Keys' cubic with a = -3/4, within one pixel and beyond it.
                constexpr float inner[]{1, 0, -2.25F, 1.25F};
                weight = select(distance <= 1, polynomial(distance, inner),
                                weight * (distance - 2) * (distance - 2) * 0.75F);
            }
            float positions[lanes];
            store(positions, padded(position, last));
            Index offsets[lanes];
            for (Index i = 0; i < lanes; ++i) {
                const Index at = to_position(positions[i]);
                offsets[i] = at >= 0 && at < size ? at * stride : outside;
            }
            for (Index earlier = 0; earlier < total; ++earlier) {
                Tap& to = found[tap * total + earlier];
                store(to.weights, load(found[earlier].weights) * weight);
                for (Index i = 0; i < lanes; ++i) to.offsets[i] = found[earlier].offsets[i] + offsets[i];
            }
        }
    }

    /// The pixel that stands in for a whole `position` outside the axis, unless the padding is zeros.
    [[nodiscard]] ZANT_INLINE Floats padded(Floats position, float last) const {
        if (padding == SamplePadding::reflection && last > 0) {
            // The mirror is the middle of the last pixel if the corners are aligned, and its outer edge otherwise.
            const float period = align_corners ? 2 * last : 2 * last + 2;
            const Floats rest = position - floor(position / period) * period;
            position = at_most(rest, (align_corners ? period : period - 1) - rest);
        }
        return padding == SamplePadding::zeros ? position : clamp(position, 0, last);
    }

    ZANT_NOINLINE void add_up(const float* x, const Tap* found, Index total, float* y, Index count) const {
        for (Index i = 0; i < count; ++i) {
            for (Index channel = 0; channel < channels; channel += lanes) {
                Floats sum = 0;
                for (const Tap* tap = found; tap < found + total; ++tap) {
                    if (tap->offsets[i] >= 0)
                        sum = fma(load_up_to(x + tap->offsets[i] + channel, channels - channel), tap->weights[i], sum);
                }
                store_up_to(y + i * channels + channel, sum, channels - channel);
            }
        }
    }
};
ZANT_FIELDS(GridSampleKernel, batch, points, channels, rank, sizes, taps, padding, align_corners)

/// The samples of one bin of a region, along one axis.
struct BinSamples {
    float start;
    float spacing = 0;
    /// All of them, and those that may lie in the image.
    float count;
    Range visited{};
    Index size;

    /// A `ratio` of 0 gives about one sample for each pixel.
    ZANT_NOINLINE BinSamples(float origin, float length, Index ratio, Index pixels)
        : start{origin}, count{ratio > 0 ? static_cast<float>(ratio) : __builtin_ceilf(length)}, size{pixels} {
        if (to_position(count) <= 0) return;
        spacing = length / count;
        visited.end = to_position(count);
        if (ratio > 0 || visited.end == 1) return;
        // The samples are at least half a pixel apart, so the image's size bounds the work for a region of any size.
        visited.begin = greater(to_position((-2 - start) / spacing), 0);
        visited.end = visited.begin + lesser(visited.end - visited.begin, 2 * size + 8);
    }

    struct Neighbours {
        Index low;
        Index high;
        float fraction;
        bool is_inside;
    };

    [[nodiscard]] ZANT_INLINE Neighbours at(Index sample) const {
        const float x = start + (static_cast<float>(sample) + 0.5F) * spacing;
        const Index low = clamped(to_position(x), 0, size - 1);
        const bool is_between = x > 0 && low < size - 1;
        return {low, lesser(low + 1, size - 1), is_between ? x - static_cast<float>(low) : 0,
                x >= -1 && x <= static_cast<float>(size)};
    }
};

/// The inputs are the image, the regions as [region][left, top, right, bottom], and each one's image as an int64.
///
///     for each region, and each bin of it:
///       for each sample of the bin:
///         for each vector of channels: combine its four neighbours with the bin's result, which stays in L1
struct RoiAlignKernel {
    Index batch = 1;
    Index height = 1;
    Index width = 1;
    Index channels = 1;
    Index regions = 1;
    /// The bins of a region.
    Index rows = 1;
    Index columns = 1;
    Index sampling_ratio = 0;
    float scale = 1;
    bool half_pixel = true;
    /// As ONNX defines it, this takes the largest weighted neighbour, and not the largest interpolated sample.
    bool takes_largest = false;

    [[nodiscard]] constexpr Index items() const { return regions * rows; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const {
        const auto ratio = static_cast<double>(sampling_ratio > 0 ? sampling_ratio : 2);
        return 8 * ratio * ratio * static_cast<double>(regions * rows * columns * channels);
    }

    void run(const Call& call, Range items) const {
        for (Index item = items.begin; item < items.end; ++item) {
            const auto image = load_as<std::int64_t>(call.input<std::byte>(2), item / rows);
            if (image < 0 || image >= batch) {
                report_bad_index(*call.bad_index, image, batch);
                return;
            }
            float box[4];
            for (Index i = 0; i < 4; ++i)
                box[i] = load_one(call.input(1) + item / rows * 4 + i) * scale - (half_pixel ? 0.5F : 0);
            const auto bin = [&](float extent, Index bins) {
                return (!half_pixel && extent < 1 ? 1 : extent) / static_cast<float>(bins);
            };
            const float bin_width = bin(box[2] - box[0], columns);
            const float bin_height = bin(box[3] - box[1], rows);
            const BinSamples down{box[1] + static_cast<float>(item % rows) * bin_height, bin_height, sampling_ratio,
                                  height};
            for (Index column = 0; column < columns; ++column) {
                pool(call.input(0) + static_cast<Index>(image) * height * width * channels, down,
                     {box[0] + static_cast<float>(column) * bin_width, bin_width, sampling_ratio, width},
                     call.output() + (item * columns + column) * channels);
            }
        }
    }

    /// A sample outside the image counts as 0.
    ZANT_NOINLINE void pool(const float* x, const BinSamples& down, const BinSamples& across, float* y) const {
        const auto is_whole = [](const BinSamples& samples) {
            return samples.visited.end > 0 && samples.at(0).is_inside &&
                   samples.at(to_position(samples.count) - 1).is_inside;
        };
        fill(y, channels, takes_largest && is_whole(down) && is_whole(across) ? first_lane(-infinity()) : 0);
        const float share = takes_largest ? 1 : 1 / (down.count * across.count);
        for (Index i = down.visited.begin; i < down.visited.end; ++i) {
            const BinSamples::Neighbours row = down.at(i);
            for (Index j = across.visited.begin; row.is_inside && j < across.visited.end; ++j) {
                const BinSamples::Neighbours column = across.at(j);
                if (!column.is_inside) continue;
                const float* corners[4];
                Floats weights[4];
                ZANT_UNROLL
                for (Index k = 0; k < 4; ++k) {
                    corners[k] =
                        x + ((k < 2 ? row.low : row.high) * width + (k % 2 == 0 ? column.low : column.high)) * channels;
                    weights[k] = share * (k < 2 ? 1 - row.fraction : row.fraction) *
                                 (k % 2 == 0 ? 1 - column.fraction : column.fraction);
                }
                Index c = 0;
                for (; !takes_largest && c + lanes <= channels; c += lanes) {
                    Floats sum = load(y + c);
                    ZANT_UNROLL
                    for (Index k = 0; k < 4; ++k) sum = fma(load(corners[k] + c), weights[k], sum);
                    store(y + c, sum);
                }
                for (; c < channels; c += lanes) {
                    Floats result = load_up_to(y + c, channels - c);
                    ZANT_NO_UNROLL
                    for (Index k = 0; k < 4; ++k) {
                        const Floats term = load_up_to(corners[k] + c, channels - c) * weights[k];
                        result = takes_largest ? maximum(result, term) : result + term;
                    }
                    store_up_to(y + c, result, channels - c);
                }
            }
        }
    }
};
ZANT_FIELDS(RoiAlignKernel, batch, height, width, channels, regions, rows, columns, sampling_ratio, scale, half_pixel,
            takes_largest)

}  // namespace zant::inline ZANT_TARGET::detail
