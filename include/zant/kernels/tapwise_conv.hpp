// A convolution as one matrix product for each tap, over only those pixels where the tap meets an input. So it neither
// packs nor multiplies padding, or the zeros between the inputs of a transposed convolution.
//
//     for each spatial tile, and each chunk of up to 64 output channels:
//       sums = bias                                    in scratch: [row][pixel][channel of the chunk]
//       for each slice of up to 256 input channels:
//         for each bundle of taps:                     packed weights: [chunk][slice][bundle][panels of a matrix]
//           for each block of about 48 pixels that the bundle meets:
//             multiply, and add the products to the sums that they belong to
//       activate, run the tail
//
// A *bundle* is one tap as a rule. A transposed convolution with few output channels would leave its vectors empty, so
// there it is a row or a plane of taps, which stand side by side as the matrix's columns. The sums then have a margin,
// for the products that fall outside the tile.
#pragma once

#include "multiply.hpp"
#include "own_buffer.hpp"
#include "thin_product.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Where a bundle meets the input, along one axis: `count` inputs from `input` on, which are a stride apart, add to the
/// outputs from `output` on, which are a spacing apart.
struct Meeting {
    Index count;
    Index input;
    /// Counted from the first of the outputs that were asked for. Below 0 it lies in the margin.
    Index output;
};

/// The meeting of the `joined` taps that end with `tap`, for `count` outputs from `first` on.
ZANT_NOINLINE constexpr Meeting meeting_of(const Axis& axis, Index tap, Index joined, Index first, Index count) {
    const auto steps_to = [](Index distance, Index step) { return ceil_div(greater(distance, 0), step); };
    const Index shift = tap * axis.dilation - axis.pad;
    if (axis.stride > 1) {
        const Index begin = greater(first, steps_to(-shift, axis.stride));
        const Index end = lesser(first + count, steps_to(axis.input - shift, axis.stride));
        return {greater(end - begin, 0), begin * axis.stride + shift, begin - first};
    }
    const Index begin = steps_to(first + shift - (joined - 1), axis.spacing);
    const Index end = lesser(axis.input, steps_to(first + count + shift, axis.spacing));
    return {greater(end - begin, 0), begin, begin * axis.spacing - shift - first};
}

/// Some of the pixels that a bundle meets: the offset of each in the input, and among the sums.
struct MetPixels {
    Index count;
    Index inputs[block_rows];
    Index sums[block_rows];
};

/// Adds `length` products of each pixel to its sums. Both may be read a vector beyond their ends.
ZANT_NOINLINE inline void add_products(const MetPixels& pixels, const float* products, Index length, float* sums) {
    // A load that overlaps a recent store waits for it. So neighbouring pixels are added far apart in time, and a short
    // remainder float by float.
    constexpr Index gap = 4;
    constexpr Index most_single = 2;
    const Index count = pixels.count;
    const Index rest = length % lanes;
    const Index whole = length - rest;
    const bool masks_rest = rest > most_single;
    for (Index first = 0; first < gap && (whole > 0 || masks_rest); ++first) {
        for (Index p = first; p < count; p += gap) {
            const float* const from = products + p * block_columns;
            float* const to = sums + pixels.sums[p];
            for (Index i = 0; i < whole; i += lanes) store(to + i, load(to + i) + load(from + i));
            if (masks_rest) store(to + whole, load(to + whole) + keep_first(load(from + whole), rest, 0));
        }
    }
    for (Index i = whole; i < length && !masks_rest; ++i) {
        for (Index p = 0; p < count; ++p) sums[pixels.sums[p] + i] += products[p * block_columns + i];
    }
}

/// The same for a depthwise convolution, whose products are those of each channel with its weight.
ZANT_NOINLINE inline void add_weighted(const MetPixels& pixels, const float* input, const float* weights,
                                       Index channels, float* sums) {
    for (Index p = 0; p < pixels.count; ++p) {
        const float* const from = input + pixels.inputs[p];
        float* const to = sums + pixels.sums[p];
        Index i = 0;
        for (; i + lanes <= channels; i += lanes) store(to + i, fma(load(from + i), load(weights + i), load(to + i)));
        if (const Index rest = channels - i)
            store_first(to + i, fma(load_first(from + i, rest), load(weights + i), load(to + i)), rest);
    }
}

/// The inputs are the image, the packed weights and an optional bias. A depthwise one's image is channels last.
struct TapwiseConvKernel {
    /// A panel of so many rows stays in L1.
    static constexpr Index slice_inputs = 256;

    Convolution conv;
    /// The size of a bundle. Each is 1, or the window's size.
    Index joined_rows = 1;
    Index joined_columns = 1;

    ZANT_COLD static constexpr TapwiseConvKernel plan(const Convolution& conv) {
        const auto can_join = [&](const Axis& axis, Index columns) {
            const bool fills_tiles = columns >= block_columns || (columns > panel_width && columns % panel_width == 0);
            return conv.window.is_spaced() && !conv.is_depthwise() && axis.dilation == 1 && !fills_tiles;
        };
        TapwiseConvKernel kernel{conv};
        if (can_join(conv.window.width, conv.group_outputs())) kernel.joined_columns = conv.window.width.kernel;
        if (can_join(conv.window.height, conv.group_outputs() * kernel.joined_columns))
            kernel.joined_rows = conv.window.height.kernel;
        kernel.choose_tiles();
        return kernel;
    }

    ZANT_COLD constexpr void choose_tiles() {
        // The sums should stay in L2, but it matters more that each tap meets a whole block of pixels.
        constexpr Index sums_in_l2 = 32 << 10;
        constexpr Index most_sums = 256 << 10;
        constexpr Index block = 48;
        // The inputs that reach two tiles are multiplied for both, so a tile is several times as large as that overlap.
        constexpr Index overlaps = 8;
        Window& window = conv.window;
        const Index spread = lesser(window.height.spacing, most_sums) * lesser(window.width.spacing, most_sums);
        const Index channels = lesser(chunked_channels(), block_columns);
        const Index for_threads = greater(window.outputs() * chunks() / ChannelSplit::few_tiles, 2 * block * spread);
        const Index pixels = lesser(clamped(block * spread, sums_in_l2 / channels, most_sums / channels), for_threads);
        window.box_columns =
            Window::even_size(window.width.output, greater(pixels, overlaps * (joined_columns - window.width.spacing)));
        const Index rows = greater(pixels / window.box_columns, overlaps * (joined_rows - window.height.spacing));
        window.box_rows = Window::even_size(window.height.output, greater(rows, 1));
        window.box_rows = clamped(round_up(window.box_rows, window.height.spacing), 1, window.height.output);
    }

    /// A chunk lies within one group, except in a depthwise convolution.
    [[nodiscard]] constexpr Index chunked_channels() const {
        return conv.is_depthwise() ? conv.outputs : conv.group_outputs();
    }
    [[nodiscard]] constexpr Index chunks() const {
        return conv.outputs / chunked_channels() * ceil_div(chunked_channels(), block_columns);
    }
    [[nodiscard]] constexpr Range chunk(Index number) const {
        const Index size = chunked_channels();
        const Index per_group = ceil_div(size, block_columns);
        const Index first = number / per_group * size + number % per_group * block_columns;
        return {first, lesser(first + block_columns, (number / per_group + 1) * size)};
    }

    [[nodiscard]] constexpr Index packed_floats() const {
        return conv.window.taps() * conv.group_inputs() * conv.outputs + packing_slack;
    }
    [[nodiscard]] constexpr auto packing() const { return conv.packing(joined_rows, joined_columns); }
    [[nodiscard]] static constexpr bool packing_only_moves() { return true; }

    /// A bundle's columns are in the order of the sums that they add to, which is that of its taps backwards.
    ZANT_COLD constexpr void pack(const float* weights, float* to) const {
        const Window& window = conv.window;
        const Filters& filters = conv.filters;
        const Index across = window.width.kernel / joined_columns;
        const Index joined = joined_rows * joined_columns;
        for (Index number = 0; number < chunks(); ++number) {
            const auto [first, end] = chunk(number);
            const Index channels = end - first;
            for (Index input = 0; input < conv.group_inputs(); input += slice_inputs) {
                const Index depth = lesser(slice_inputs, conv.group_inputs() - input);
                for (Index bundle = 0; bundle < window.taps() / joined; ++bundle) {
                    const Index last_tap = ((bundle / across + 1) * joined_rows - 1) * window.width.kernel +
                                           (bundle % across + 1) * joined_columns - 1;
                    const Index columns = joined * channels;
                    for (Index column = 0; column < columns; ++column) {
                        const Index tap = column / channels;
                        const Index channel = first + column % channels;
                        const Index at = filters.tap(window, last_tap) - tap / joined_columns * filters.height -
                                         tap % joined_columns * filters.width + conv.first_weight(channel);
                        const Panels panels{nullptr, depth, columns};
                        for (Index k = 0; k < depth; ++k)
                            to[panels.offset(column) + k * panels.stride(column)] =
                                weights[at + (input + k) * filters.input];
                    }
                    to += depth * columns;
                }
            }
        }
        clear_slack(to);
    }

    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * chunks(); }

    /// How many pairs of a pixel and a tap are multiplied.
    [[nodiscard]] ZANT_COLD constexpr double meetings() const {
        const auto along = [](const Axis& axis) {
            Index count = 0;
            for (Index tap = 0; tap < axis.kernel; ++tap) count += meeting_of(axis, tap, 1, 0, axis.output).count;
            return static_cast<double>(count);
        };
        const Window& window = conv.window;
        return static_cast<double>(window.batch) * along(window.depth) * along(window.height) * along(window.width);
    }
    [[nodiscard]] constexpr double flops() const {
        return 2 * meetings() * static_cast<double>(conv.group_inputs() * conv.outputs);
    }

    // Scratch: [products][the offsets of a slice's channels][sums, with their margin]
    [[nodiscard]] constexpr Index row_pixels() const { return conv.window.box_columns + 2 * (joined_columns - 1); }
    [[nodiscard]] constexpr Index sum_pixels() const {
        return (conv.window.box_rows + 2 * (joined_rows - 1)) * row_pixels();
    }
    [[nodiscard]] constexpr Index offsets_at() const { return lesser(block_rows, sum_pixels()) * block_columns; }
    [[nodiscard]] constexpr Index sums_at() const {
        return offsets_at() + floats_for<Index>(lesser(conv.group_inputs(), slice_inputs));
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return sums_at() + sum_pixels() * lesser(chunked_channels(), block_columns) + packing_slack;
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        run_tiles(call, items, AnyActivation{&activation});
    }

    /// This and what it calls are templates so that only a unit that runs the kernel compiles them.
    template <class Activate>
    ZANT_NOINLINE void run_tiles(const Call& call, Range items, const Activate& activate_sums) const {
        const Window& window = conv.window;
        auto* const offsets = reinterpret_cast<Index*>(call.scratch + offsets_at());
        for (Index i = 0; i < lesser(conv.group_inputs(), slice_inputs); ++i) offsets[i] = i * window.channel_step;
        for (Index item = items.begin; item < items.end; ++item) {
            const SpatialTile tile = window.tile(item / chunks());
            const auto [first, end] = chunk(item % chunks());
            const Index channels = end - first;
            const Index row_step = row_pixels() * channels;
            float* const sums =
                call.scratch + sums_at() + (joined_rows - 1) * row_step + (joined_columns - 1) * channels;
            start_sums(call, first, channels, tile.rows + 2 * (joined_rows - 1));
            add_taps(call, tile, {first, end}, sums);
            // Whole rows without a margin follow each other, among the sums and in the result.
            const Index rows = row_pixels() == window.width.output && joined_columns == 1 ? tile.rows : 1;
            for (Index y = 0; y < tile.rows; y += rows) {
                const Rect results{sums + y * row_step, channels, 1};
                const Block block{window.first_pixel(tile) + y * window.width.output, rows * tile.columns, first,
                                  channels};
                activate_sums(results, block.rows, channels);
                finish(call.epilogue, results, block);
            }
        }
    }

    /// Fills `rows` of the sums with the bias, by copying ever longer runs of what is filled already.
    void start_sums(const Call& call, Index first, Index channels, Index rows) const {
        constexpr Index longest_run = 1024;
        float* const sums = call.scratch + sums_at();
        const Index count = rows * row_pixels() * channels;
        for (Index i = 0; i < channels; ++i)
            sums[i] = call.input(2) != nullptr ? load_one(call.input(2) + first + i) : 0;
        for (Index done = channels, run = channels; done < count; done += run) {
            if (done <= longest_run) run = done;
            copy_row(sums, sums + done, lesser(run, count - done));
        }
        fill(sums + count, packing_slack, 0);
    }

    void add_taps(const auto& call, const SpatialTile& tile, Range chunk, float* sums) const {
        const Window& window = conv.window;
        const Index channels = chunk.end - chunk.begin;
        const Index inputs = conv.group_inputs();
        const float* const image = call.input(0) + tile.image * window.batch_step +
                                   chunk.begin / conv.group_outputs() * inputs * window.channel_step;
        const float* weights = call.input(1) + chunk.begin * window.taps() * inputs;
        for (Index input = 0; input < inputs; input += slice_inputs) {
            Panels matrix{nullptr, lesser(slice_inputs, inputs - input), joined_rows * joined_columns * channels};
            for (Index z = 0; z < window.depth.kernel; ++z) {
                const Meeting plane = meeting_of(window.depth, z, 1, tile.plane, 1);
                for (Index y = joined_rows - 1; y < window.height.kernel; y += joined_rows) {
                    const Meeting down = meeting_of(window.height, y, joined_rows, tile.y, tile.rows);
                    for (Index x = joined_columns - 1; x < window.width.kernel; x += joined_columns) {
                        matrix.data = std::exchange(weights, weights + matrix.depth * matrix.columns);
                        if (plane.count == 0 || down.count == 0) continue;
                        const Meeting across = meeting_of(window.width, x, joined_columns, tile.x, tile.columns);
                        add_bundle(image + plane.input * window.depth.step + input * window.channel_step, matrix, down,
                                   across, channels, call.scratch, sums);
                    }
                }
            }
        }
    }

    /// A bundle of very few columns would leave its vectors empty. On planes they can run along the rows instead.
    // NOLINTBEGIN(readability-non-const-parameter): the product writes through its `Rect`.
    ZANT_NOINLINE void add_thin_bundle(const auto* input, const Panels& matrix, const Meeting& down,
                                       const Meeting& across, Index channels, float* products, float* sums) const {
        // NOLINTEND(readability-non-const-parameter)
        const Axis& height = conv.window.height;
        const Index row_step = row_pixels() * channels;
        const Index pixel_step = conv.window.width.spacing * channels;
        const Index run = joined_columns * channels;
        const Index longest = lesser(offsets_at() / ThinProduct::most_rows, across.count);
        for (Index y = 0; y < down.count; ++y) {
            const float* const row =
                input + (down.input + y * height.stride) * height.step + across.input * conv.window.width.step;
            for (Index x = 0; x < across.count; x += longest) {
                const Index count = lesser(longest, across.count - x);
                ThinProduct{input_rect(matrix.data, 1, matrix.columns),
                            input_rect(row + x, conv.window.channel_step, 1),
                            {products, count, 1},
                            matrix.columns,
                            matrix.depth,
                            count,
                            1,
                            false}
                    .compute();
                float* const first =
                    sums + (down.output + y * height.spacing) * row_step + across.output * channels + x * pixel_step;
                for (Index column = 0; column < matrix.columns; ++column) {
                    float* const to = first + column / run * row_step + column % run;
                    for (Index i = 0; i < count; ++i) to[i * pixel_step] += products[column * count + i];
                }
            }
        }
    }

    void add_bundle(const auto* input, const Panels& matrix, const Meeting& down, const Meeting& across, Index channels,
                    float* products, float* sums) const {
        const auto* const channel_offsets = reinterpret_cast<const Index*>(products + offsets_at());
        const Segments segments = conv.window.is_channels_last() ? Segments{channel_offsets, 1, matrix.depth}
                                                                 : Segments{channel_offsets, matrix.depth, 1};
        const Axis& height = conv.window.height;
        const Axis& width = conv.window.width;
        const Index row_step = row_pixels() * channels;
        const Index run = joined_columns * channels;
        if (lanes > 1 && matrix.columns <= ThinProduct::most_rows && !conv.is_depthwise() &&
            width.stride * width.step == 1 && across.count >= 2 * lanes) {
            add_thin_bundle(input, matrix, down, across, channels, products, sums);
            return;
        }
        MetPixels pixels;  // NOLINT(*-member-init): only the first `count` are read.
        for (Index left = down.count * across.count, y = 0, x = 0; left > 0; left -= pixels.count) {
            pixels.count = rows_per_block(left);
            for (Index p = 0; p < pixels.count; ++p) {
                pixels.inputs[p] =
                    (down.input + y * height.stride) * height.step + (across.input + x * width.stride) * width.step;
                pixels.sums[p] =
                    (down.output + y * height.spacing) * row_step + (across.output + x * width.spacing) * channels;
                if (++x == across.count) x = 0, ++y;
            }
            if (conv.is_depthwise()) {
                add_weighted(pixels, input, matrix.data, channels, sums);
                continue;
            }
            const Multiplication<float> m{{input, pixels.inputs, pixels.count}, segments, matrix};
            for (Index first = 0; first < matrix.columns; first += block_columns) {
                const Index end = lesser(first + block_columns, matrix.columns);
                // Whole vectors are stored faster, and the products have room for them.
                multiply(m, first, round_up(end - first, lanes), {products, block_columns, 1}, NoActivation{});
                // Each row of the bundle's taps adds to another row of the sums.
                for (Index column = first, length = 0; column < end; column += length) {
                    length = lesser(run - column % run, end - column);
                    add_products(pixels, products + (column - first), length,
                                 sums + column / run * row_step + column % run);
                }
            }
        }
    }
};
ZANT_FIELDS(TapwiseConvKernel, conv, joined_rows, joined_columns)

}  // namespace zant::inline ZANT_TARGET::detail
