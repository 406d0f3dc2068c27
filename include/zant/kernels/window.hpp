// The geometry that convolution and pooling share, and the staging that gives them channels-last input.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// One spatial axis of a sliding window.
struct Axis {
    Index input = 1;
    /// The input's stride in memory.
    Index step = 0;
    Index output = 1;
    Index kernel = 1;
    Index stride = 1;
    Index dilation = 1;
    Index pad = 0;
    Index pad_after = 0;
    /// Above 1, zeros stand between the inputs, as in a transposed convolution.
    Index spacing = 1;

    /// How many input positions `outputs` neighbouring windows span.
    [[nodiscard]] constexpr Index span(Index outputs) const {
        return (outputs - 1) * stride + (kernel - 1) * dilation + 1;
    }
    /// Where the window of an output begins; padding lies below 0.
    [[nodiscard]] constexpr Index origin(Index position) const { return position * stride - pad; }
    [[nodiscard]] constexpr bool is_padded() const { return pad > 0 || spacing > 1 || span(output) - pad > input; }
    [[nodiscard]] constexpr bool is_pointwise() const {
        return kernel == 1 && stride == 1 && pad == 0 && input == output;
    }

    /// The taps of a window from `first` that fall on positions `low` to `high - 1`.
    [[nodiscard]] constexpr Range taps_within(Index first, Index low, Index high) const {
        const Index before = greater(low - first, 0);
        const Index room = greater(high - first, 0);
        if (dilation == 1) return {before, lesser(kernel, room)};
        return {ceil_div(before, dilation), lesser(kernel, ceil_div(room, dilation))};
    }
};
ZANT_FIELDS(Axis, input, step, output, kernel, stride, dilation, pad, pad_after, spacing)

/// Outputs that are neighbours in the result: whole rows of one plane, or a part of one row.
struct Box {
    Index image;
    Index plane;
    Index y;
    Index rows;
    Index x;
    Index columns;
};

/// The input under a box, channels last. `data` is where its first window begins.
struct Patch {
    const float* data;
    /// From one tap along the depth to the next.
    Index plane_step;
    Index row_step;
    Index pixel_step;
};

/// A window over a batch of images with up to three spatial axes, and the size of the boxes that cover its outputs.
struct Window {
    Index batch = 1;
    Index batch_step = 0;
    Index channels = 1;
    Index channel_step = 1;
    Axis depth;
    Axis height;
    Axis width;
    Index box_rows = 1;
    Index box_columns = 1;

    [[nodiscard]] constexpr Index taps() const { return depth.kernel * height.kernel * width.kernel; }
    [[nodiscard]] constexpr Index outputs() const { return batch * depth.output * height.output * width.output; }
    [[nodiscard]] constexpr bool is_padded() const {
        return depth.is_padded() || height.is_padded() || width.is_padded();
    }
    [[nodiscard]] constexpr bool is_spaced() const { return depth.spacing * height.spacing * width.spacing > 1; }
    [[nodiscard]] constexpr bool is_channels_last() const { return channel_step == 1 || channels == 1; }

    /// Whether an input of floats is too large for a core's own caches.
    [[nodiscard]] constexpr bool is_large() const {
        return batch * depth.input * height.input * width.input * channels > (1 << 20) / float_bytes;
    }

    [[nodiscard]] constexpr Index patch_floats(Index rows, Index columns) const {
        return round_up(depth.kernel * height.span(rows) * width.span(columns) * channels + 16, 16);
    }

    /// Makes one long row of a pointwise window's rows, where they follow each other evenly.
    constexpr void join_pointwise_rows() {
        if (!height.is_pointwise() || !width.is_pointwise() || is_spaced()) return;
        if (width.input == 1) width.step = height.step;
        if (height.step != width.input * width.step) return;
        width.input = width.output = width.input * height.input;
        height = Axis{};
    }

    /// Chooses boxes of about `pixels` outputs, or fewer where a staged patch would pass `patch_budget` floats.
    ZANT_NOINLINE constexpr void choose_boxes(Index pixels, Index patch_budget) {
        constexpr Index fewest = 48;
        box_columns = greater(width.output, 1);
        const bool too_wide = patch_floats(1, box_columns) > 2 * patch_budget || box_columns > 2 * pixels;
        if (too_wide) {
            // A box no narrower than the window, so that no input is staged more than twice.
            Index columns = greater(pixels, round_up(width.span(1) / width.stride, fewest));
            while (columns >= 2 * greater(fewest, width.span(1) / width.stride) &&
                   patch_floats(1, columns) > patch_budget) {
                columns = round_up(columns / 2, fewest);
            }
            box_columns = lesser(box_columns, columns);
        }
        box_rows = box_columns < width.output ? 1 : clamped(pixels / box_columns, 1, greater(height.output, 1));
        while ((box_rows - 1) * box_columns >= fewest && patch_floats(box_rows, box_columns) > patch_budget) --box_rows;
        box_rows = ceil_div(greater(height.output, 1), ceil_div(greater(height.output, 1), box_rows));
    }

    [[nodiscard]] constexpr Index boxes() const {
        return batch * depth.output * ceil_div(height.output, box_rows) * ceil_div(width.output, box_columns);
    }

    [[nodiscard]] ZANT_NOINLINE constexpr Box box(Index index) const {
        if (index == 0) return box_at(0, 0, 0, 0);
        const Index across = ceil_div(width.output, box_columns);
        const Index down = ceil_div(height.output, box_rows);
        const Index plane = index / across / down;
        return box_at(plane / depth.output, plane % depth.output, index / across % down * box_rows,
                      index % across * box_columns);
    }

    [[nodiscard]] constexpr Box box_after(const Box& box) const {
        if (box.x + box.columns < width.output) return box_at(box.image, box.plane, box.y, box.x + box.columns);
        if (box.y + box.rows < height.output) return box_at(box.image, box.plane, box.y + box.rows, 0);
        return box.plane + 1 < depth.output ? box_at(box.image, box.plane + 1, 0, 0) : box_at(box.image + 1, 0, 0, 0);
    }

    [[nodiscard]] constexpr Box box_at(Index image, Index plane, Index y, Index x) const {
        return {image, plane, y, lesser(box_rows, height.output - y), x, lesser(box_columns, width.output - x)};
    }

    /// The position of a box's first output among all.
    [[nodiscard]] constexpr Index first_pixel(const Box& box) const {
        return ((box.image * depth.output + box.plane) * height.output + box.y) * width.output + box.x;
    }

    /// Where a box's first window begins in the input itself.
    [[nodiscard]] constexpr Index first_input(const Box& box) const {
        return box.image * batch_step + depth.origin(box.plane) * depth.step + height.origin(box.y) * height.step +
               width.origin(box.x) * width.step;
    }

    /// Where each window of a box begins in its patch.
    ZANT_NOINLINE void list_pixels(const Patch& patch, Index* offsets) const {
        const Index across = width.stride * patch.pixel_step;
        for (Index y = 0; y < box_rows; ++y) {
            Index offset = y * height.stride * patch.row_step;
            for (const Index* end = offsets + box_columns; offsets != end; offset += across) *offsets++ = offset;
        }
    }

    /// Where every `joined`th tap of a row lies in a window, each as `pieces` that are `piece_step` apart. Returns the
    /// count.
    ZANT_NOINLINE Index list_taps(const Patch& patch, Index joined, Index pieces, Index piece_step,
                                  Index* offsets) const {
        Index count = 0;
        for (Index z = 0; z < depth.kernel; ++z) {
            for (Index y = 0; y < height.kernel; ++y) {
                for (Index x = 0; x < width.kernel; x += joined) {
                    const Index tap = z * patch.plane_step + y * height.dilation * patch.row_step +
                                      x * width.dilation * patch.pixel_step;
                    for (Index piece = 0; piece < pieces; ++piece) offsets[count++] = tap + piece * piece_step;
                }
            }
        }
        return count;
    }

    /// The steps of a staged patch that has room for `rows` by `columns` outputs.
    [[nodiscard]] constexpr Patch staged_patch(const float* scratch, Index rows, Index columns) const {
        const Index row_step = width.span(columns) * channels;
        return {scratch, height.span(rows) * row_step, row_step, channels};
    }
};
ZANT_FIELDS(Window, batch, batch_step, channels, channel_step, depth, height, width, box_rows, box_columns)

/// The input that stands at `position` of a padded, spaced axis, or -1.
constexpr Index input_at(const Axis& axis, Index position) {
    if (axis.spacing > 1) position = position >= 0 && position % axis.spacing == 0 ? position / axis.spacing : -1;
    return position >= 0 && position < axis.input ? position : -1;
}

/// Copies the input under `box` into `patch`, from any layout, with `padding` wherever there is no input.
ZANT_NOINLINE inline void stage(const Window& window, const float* input, const Box& box, const Patch& patch,
                                float padding) {
    const Axis& width = window.width;
    const Index channels = window.channels;
    const Index span = width.span(box.columns);
    const Index left = width.origin(box.x);
    const Index first = width.spacing == 1 ? greater(left, 0) : ceil_div(greater(left, 0), width.spacing);
    const Index end = width.spacing == 1 ? left + span : ceil_div(greater(left + span, 0), width.spacing);
    const Index count = lesser(end, width.input) - first;
    const Index before = first * width.spacing - left;
    const bool is_dense_row = width.spacing == 1 && width.step == channels && window.channel_step == 1;
    for (Index tap = 0; tap < window.depth.kernel; ++tap) {
        const Index z = input_at(window.depth, window.depth.origin(box.plane) + tap * window.depth.dilation);
        for (Index row = 0; row < window.height.span(box.rows); ++row) {
            const Index y = input_at(window.height, window.height.origin(box.y) + row);
            float* to = const_cast<float*>(patch.data) + tap * patch.plane_step + row * patch.row_step;
            const bool is_padding = z < 0 || y < 0 || count <= 0;
            if (is_padding || width.spacing > 1) {
                fill(to, span * channels, padding);
                if (is_padding) continue;
            } else {
                fill(to, before * channels, padding);
                fill(to + (before + count) * channels, (span - before - count) * channels, padding);
            }
            const float* from = input + box.image * window.batch_step + z * window.depth.step + y * window.height.step;
            if (is_dense_row) {
                copy_row(from + first * width.step, to + before * channels, count * channels);
                continue;
            }
            copy_rect(input_rect(from + first * width.step, width.step, window.channel_step),
                      {to + before * channels, width.spacing * channels, 1}, count, channels);
        }
    }
}

/// The strides of a convolution's weights, as [output channel][input channel of its group][depth][height][width].
struct Filters {
    Index first = 0;
    /// Steps by group and within one: a transposed convolution stores its groups along the other axis.
    Index group = 0;
    Index output = 0;
    Index input = 0;
    Index depth = 0;
    Index height = 0;
    Index width = 0;

    [[nodiscard]] constexpr Index tap(const Window& window, Index position) const {
        const Index row = position / window.width.kernel;
        return first + row / window.height.kernel * depth + row % window.height.kernel * height +
               position % window.width.kernel * width;
    }
};
ZANT_FIELDS(Filters, first, group, output, input, depth, height, width)

/// A convolution, before an algorithm is chosen. Every algorithm reads the input, packed weights and an optional bias.
struct Convolution {
    Window window;
    Index outputs = 0;
    Index groups = 1;
    Filters filters;

    [[nodiscard]] constexpr double flops() const {
        const Index per_output = window.taps() * (window.channels / groups);
        return 2 * static_cast<double>(window.outputs() * outputs) * static_cast<double>(per_output);
    }
};
ZANT_FIELDS(Convolution, window, outputs, groups, filters)

}  // namespace zant::inline ZANT_TARGET::detail
