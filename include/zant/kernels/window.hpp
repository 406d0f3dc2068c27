// The geometry that convolution and pooling share: a window that slides over images, and the spatial tiles into which
// its outputs are cut.
//
// A *tap* is one position in the window. A *spatial tile* is a rectangle of output pixels that is computed as one piece
// of work. Its input is larger by a halo, because the windows at its edges reach beyond it.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How some neighbouring windows lie on one axis of the input. They cover `span` positions: `before` of padding, then
/// `count` inputs from input `first` on, and then padding again.
struct Overlap {
    Index span;
    Index before;
    Index first;
    Index count;
};

/// One spatial axis of a sliding window. `input`, `output` and `kernel` are sizes.
struct Axis {
    Index input = 1;
    /// From one input to the next in memory, in elements.
    Index step = 0;
    Index output = 1;
    Index kernel = 1;
    /// ONNX's stride: from one window to the next, in inputs.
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
    /// Whether each output reads one position, its own. With `spacing`, that position may be a zero between inputs.
    [[nodiscard]] constexpr bool is_pointwise() const {
        return kernel == 1 && stride == 1 && pad == 0 && input == output;
    }
    [[nodiscard]] constexpr bool is_single() const {
        return input == 1 && output == 1 && kernel == 1 && pad == 0 && spacing == 1;
    }

    /// Whether the windows of `outputs` outputs from `position` on touch no padding.
    [[nodiscard]] constexpr bool is_inside(Index position, Index outputs) const {
        return origin(position) >= 0 && origin(position) + span(outputs) <= input;
    }

    [[nodiscard]] constexpr Overlap overlap(Index position, Index outputs) const {
        const auto inputs_below = [&](Index at) {
            return spacing == 1 ? greater(at, 0) : ceil_div(greater(at, 0), spacing);
        };
        const Index first = inputs_below(origin(position));
        const Index end = lesser(inputs_below(origin(position) + span(outputs)), input);
        return {span(outputs), lesser(first * spacing - origin(position), span(outputs)), first,
                greater(end - first, 0)};
    }

    /// The input that stands at `position`, or -1 for padding and for the zeros between spaced inputs.
    [[nodiscard]] constexpr Index input_at(Index position) const {
        if (spacing > 1) position = position >= 0 && position % spacing == 0 ? position / spacing : -1;
        return position >= 0 && position < input ? position : -1;
    }

    /// The inputs under the window of one output. They are `dilation` apart.
    [[nodiscard]] constexpr Range inputs_under(Index position) const {
        const Range taps = taps_within(origin(position), 0, input);
        return {origin(position) + taps.begin * dilation, origin(position) + taps.end * dilation};
    }

    /// The taps of a window that begins at `first` which fall on positions `low` to `high - 1`.
    [[nodiscard]] constexpr Range taps_within(Index first, Index low, Index high) const {
        const Index before = greater(low - first, 0);
        const Index room = greater(high - first, 0);
        if (dilation == 1) return {before, lesser(kernel, room)};
        // Most windows lie inside, and are spared the divisions.
        if (before == 0 && room > (kernel - 1) * dilation) return {0, kernel};
        return {ceil_div(before, dilation), lesser(kernel, ceil_div(room, dilation))};
    }
};
ZANT_FIELDS(Axis, input, step, output, kernel, stride, dilation, pad, pad_after, spacing)

/// Whole rows of one plane of the output, or a part of one row. Either way, its pixels are consecutive in the result.
struct SpatialTile {
    Index image;
    Index plane;
    Index y;
    Index rows;
    Index x;
    Index columns;
};

/// How a kernel steps through the input of a spatial tile, which is either packed or read in place.
struct PixelStrides {
    /// From one tap along the depth to the next.
    Index plane;
    Index row;
    Index pixel;
};

/// The size that a kernel wants of its spatial tiles.
struct TileBudget {
    Index pixels;
    /// The tile has fewer pixels if its packed input would have more elements than this.
    Index input_elements;
};

/// A window over a batch of images with up to three spatial axes.
/// The axes fill from `width` outwards, and those of one element drop out, so a 1-D filter lies along `width`.
struct Window {
    Index batch = 1;
    Index batch_step = 0;
    Index channels = 1;
    Index channel_step = 1;
    Axis depth;
    Axis height;
    Axis width;
    /// The size of a spatial tile. Stored code knows these two by name.
    Index box_rows = 1;
    Index box_columns = 1;

    [[nodiscard]] constexpr Index taps() const { return depth.kernel * height.kernel * width.kernel; }
    /// The input's elements, and the output's pixels.
    [[nodiscard]] constexpr Index inputs() const { return batch * depth.input * height.input * width.input * channels; }
    [[nodiscard]] constexpr Index outputs() const { return batch * depth.output * height.output * width.output; }
    [[nodiscard]] constexpr bool is_padded() const {
        return depth.is_padded() || height.is_padded() || width.is_padded();
    }
    [[nodiscard]] constexpr bool is_spaced() const { return depth.spacing * height.spacing * width.spacing > 1; }
    [[nodiscard]] constexpr bool is_channels_last() const { return channel_step == 1 || channels == 1; }

    /// Whether an input of floats is too large for a core's own caches, and so worth prefetching.
    [[nodiscard]] constexpr bool is_large() const {
        constexpr Index cache_bytes = 1 << 20;
        return inputs() > cache_bytes / float_bytes;
    }

    /// The elements of the packed input of `rows` by `columns` outputs, with room to read a vector beyond them.
    [[nodiscard]] constexpr Index packed_size(Index rows, Index columns) const {
        return round_up(depth.kernel * height.span(rows) * width.span(columns) * channels + 16, 16);
    }
    [[nodiscard]] constexpr Index packed_size() const { return packed_size(box_rows, box_columns); }

    [[nodiscard]] constexpr PixelStrides packed_strides(Index rows, Index columns) const {
        const Index row = width.span(columns) * channels;
        return {height.span(rows) * row, row, channels};
    }

    /// The strides of a spatial tile's input: in scratch if it is packed, and otherwise in the image.
    [[nodiscard]] constexpr PixelStrides strides(bool is_packed) const {
        if (is_packed) return packed_strides(box_rows, box_columns);
        return {depth.dilation * depth.step, height.step, width.step};
    }

    /// Treats the image as one long row, if the window is 1x1 and the rows follow each other without a gap.
    constexpr void join_pointwise_rows() {
        if (!height.is_pointwise() || !width.is_pointwise() || is_spaced()) return;
        if (width.input == 1) width.step = height.step;
        if (height.step != width.input * width.step) return;
        width.input = width.output = width.input * height.input;
        height = Axis{};
    }

    ZANT_NOINLINE constexpr void choose_tiles(const TileBudget& budget) {
        // A tile does not shrink below one block of the register tile's rows.
        constexpr Index fewest = 48;
        const auto fits = [&](Index rows, Index columns) {
            return packed_size(rows, columns) <= budget.input_elements;
        };
        box_columns = greater(width.output, 1);
        // A row is cut only if it is more than twice the budget.
        if (packed_size(1, box_columns) > 2 * budget.input_elements || box_columns > 2 * budget.pixels) {
            // A tile is no narrower than the window, so that no input is packed more than twice.
            const Index window_columns = width.span(1) / width.stride;
            Index columns = greater(budget.pixels, round_up(window_columns, fewest));
            while (columns >= 2 * greater(fewest, window_columns) && !fits(1, columns))
                columns = round_up(columns / 2, fewest);
            box_columns = lesser(box_columns, columns);
        }
        box_rows = box_columns < width.output ? 1 : clamped(budget.pixels / box_columns, 1, greater(height.output, 1));
        while ((box_rows - 1) * box_columns >= fewest && !fits(box_rows, box_columns)) --box_rows;
        box_rows = even_size(height.output, box_rows);
    }

    /// The size of the fewest equal parts, none larger than `most`, that cover `size`.
    [[nodiscard]] static constexpr Index even_size(Index size, Index most) {
        return ceil_div(greater(size, 1), ceil_div(greater(size, 1), most));
    }

    [[nodiscard]] constexpr Index tiles() const {
        return batch * depth.output * ceil_div(height.output, box_rows) * ceil_div(width.output, box_columns);
    }

    [[nodiscard]] ZANT_NOINLINE constexpr SpatialTile tile(Index index) const {
        if (index == 0) return tile_at(0, 0, 0, 0);  // Spares a small layer the divisions.
        const Index across = ceil_div(width.output, box_columns);
        const Index down = ceil_div(height.output, box_rows);
        const Index plane = index / across / down;
        return tile_at(plane / depth.output, plane % depth.output, index / across % down * box_rows,
                       index % across * box_columns);
    }

    [[nodiscard]] constexpr SpatialTile tile_after(const SpatialTile& tile) const {
        if (tile.x + tile.columns < width.output) return tile_at(tile.image, tile.plane, tile.y, tile.x + tile.columns);
        if (tile.y + tile.rows < height.output) return tile_at(tile.image, tile.plane, tile.y + tile.rows, 0);
        return tile.plane + 1 < depth.output ? tile_at(tile.image, tile.plane + 1, 0, 0)
                                             : tile_at(tile.image + 1, 0, 0, 0);
    }

    [[nodiscard]] constexpr SpatialTile tile_at(Index image, Index plane, Index y, Index x) const {
        return {image, plane, y, lesser(box_rows, height.output - y), x, lesser(box_columns, width.output - x)};
    }

    /// The number of a tile's first pixel, among the output pixels of the whole batch.
    [[nodiscard]] constexpr Index first_pixel(const SpatialTile& tile) const {
        return ((tile.image * depth.output + tile.plane) * height.output + tile.y) * width.output + tile.x;
    }

    /// The offset in the input at which a tile's first window begins.
    [[nodiscard]] constexpr Index first_input(const SpatialTile& tile) const {
        return tile.image * batch_step + depth.origin(tile.plane) * depth.step + height.origin(tile.y) * height.step +
               width.origin(tile.x) * width.step;
    }
};
ZANT_FIELDS(Window, batch, batch_step, channels, channel_step, depth, height, width, box_rows, box_columns)

/// How the output channels of each spatial tile are cut into work items.
struct ChannelSplit {
    /// A layer with fewer spatial tiles than this cannot keep the threads busy, so it is also split by channel.
    static constexpr Index few_tiles = 8;

    Index channels = 1;
    Index per_item = 1;

    [[nodiscard]] constexpr Index items_per_tile() const { return ceil_div(channels, per_item); }

    /// Calls `function(tile, channels)` once for each tile that `items` touch, with the channels of all its items.
    ZANT_INLINE void for_each(Range items, auto function) const {
        Index tile = items.begin / items_per_tile();
        Index first = items.begin % items_per_tile() * per_item;
        for (Index item = items.begin; item < items.end; ++tile, first = 0) {
            Index last = first;
            for (; item < items.end && last < channels; ++item) last = lesser(last + per_item, channels);
            function(tile, Range{first, last});
        }
    }
};

/// The outer loop of convolutions and pools, on floats and on bytes: calls `function(tile, channels)` for `items`.
ZANT_INLINE void for_each_tile(const Window& window, const ChannelSplit& split, Range items, auto function) {
    SpatialTile tile = window.tile(items.begin / split.items_per_tile());
    split.for_each(items, [&](Index /*number*/, Range channels) ZANT_LAMBDA_INLINE {
        function(tile, channels);
        tile = window.tile_after(tile);
    });
}

constexpr double pooling_flops(const Window& window) {
    return static_cast<double>(window.outputs() * window.channels) * static_cast<double>(window.taps());
}

/// The strides of a convolution's weights, as [output channel][input channel of its group][depth][height][width].
struct Filters {
    /// The offset of tap 0. It is not 0 where the window is mirrored, as in a transposed convolution.
    Index first = 0;
    /// The step from group to group is separate, since a transposed convolution stores its groups along the input axis.
    Index group = 0;
    Index output = 0;
    Index input = 0;
    Index depth = 0;
    Index height = 0;
    Index width = 0;

    /// The offset of a tap, where taps are numbered in row-major order.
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
    /// Output channels, of all groups.
    Index outputs = 0;
    Index groups = 1;
    Filters filters;

    [[nodiscard]] constexpr Index group_inputs() const { return window.channels / groups; }
    [[nodiscard]] constexpr Index group_outputs() const { return outputs / groups; }
    [[nodiscard]] constexpr bool is_depthwise() const {
        return groups > 1 && groups == window.channels && groups == outputs;
    }

    /// What any packing of the weights depends on, and then `more`. The image's size is not among it.
    template <class... More>
    [[nodiscard]] constexpr auto packing(More... more) const {
        return Packing<13 + sizeof...(More)>{{outputs, groups, window.channels, window.depth.kernel,
                                              window.height.kernel, window.width.kernel, filters.first, filters.group,
                                              filters.output, filters.input, filters.depth, filters.height,
                                              filters.width, more...}};
    }
    /// The offset of an output channel's filter among the weights.
    [[nodiscard]] constexpr Index first_weight(Index output) const {
        return output / group_outputs() * filters.group + output % group_outputs() * filters.output;
    }

    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(window.outputs() * outputs) *
               static_cast<double>(window.taps() * group_inputs());
    }

    /// Cuts a direct convolution into spatial tiles, and returns how many output channels of a group an item takes.
    constexpr Index split_work(const TileBudget& budget) {
        window.join_pointwise_rows();
        window.choose_tiles(budget);
        const Index channels = greater(group_outputs(), 1);
        return window.tiles() < ChannelSplit::few_tiles ? lesser(channels, block_columns) : channels;
    }
};
ZANT_FIELDS(Convolution, window, outputs, groups, filters)

}  // namespace zant::inline ZANT_TARGET::detail
