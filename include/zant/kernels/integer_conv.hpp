// Convolution on bytes, and matrix products, which are its pointwise case.
#pragma once

#include <cstddef>
#include <cstdint>

#include "integer_tile.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The product of `a` and `b`, two matrices.
constexpr Convolution product_as_convolution(const Layout& a, const Layout& b) {
    Convolution conv;
    conv.window.channels = a.shape[1];
    conv.window.channel_step = a.shape[1] > 1 ? a.strides[1] : 1;
    conv.window.width = {.input = a.shape[0], .step = a.strides[0], .output = a.shape[0]};
    conv.outputs = b.shape[1];
    conv.filters.input = b.strides[0];
    conv.filters.output = b.strides[1];
    return conv;
}

/// Its inputs are those of `integer_input`. The convolution is not a transposed one.
struct IntegerConvKernel {
    static constexpr bool uses_sink = true;

    Convolution conv;
    IntegerForm form;
    /// Small images have few boxes, so their output channels are shared out too.
    Index item_columns = 0;

    static constexpr IntegerConvKernel plan(Convolution conv, const IntegerForm& form) {
        Window& window = conv.window;
        window.join_pointwise_rows();
        window.choose_boxes(window.taps() == 1 ? 96 : 240, window.channels < 64 ? 6 << 10 : 64 << 10);
        const Index per_group = greater(conv.outputs / conv.groups, 1);
        return {conv, form, window.boxes() < 8 ? lesser(per_group, block_columns) : per_group};
    }

    [[nodiscard]] constexpr Index group_inputs() const { return conv.window.channels / conv.groups; }
    [[nodiscard]] constexpr Index group_outputs() const { return conv.outputs / conv.groups; }

    /// How many taps of a row make one segment. Zero weights fill its last quad.
    [[nodiscard]] constexpr Index joined() const {
        return conv.groups == 1 && conv.window.width.dilation == 1 ? conv.window.width.kernel : 1;
    }
    [[nodiscard]] constexpr Index segments() const { return conv.window.taps() / joined(); }
    [[nodiscard]] constexpr Index segment_bytes() const { return round_up(joined() * group_inputs(), 4); }
    [[nodiscard]] constexpr Index quads() const { return segments() * segment_bytes() / 4; }

    // Packed: each group's panels; a column of ones, if the weights have zero points; the columns' sums; and in the
    // slack, whether all weights are small.
    [[nodiscard]] constexpr Index ones_at() const { return quads() * conv.outputs; }
    [[nodiscard]] constexpr Index sums_at() const { return ones_at() + (form.has_weight_zeros ? quads() : 0); }
    [[nodiscard]] constexpr Index small_at() const { return sums_at() + conv.outputs; }
    [[nodiscard]] constexpr Index packed_floats() const { return small_at() + packing_slack; }

    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes));
        const Filters filters = conv.filters;
        const IntegerForm own = form;
        const Panels panels{to, quads(), group_outputs()};
        for (Index output = 0; output < conv.outputs; ++output) {
            const Index group = output / panels.columns;
            const Index column = output % panels.columns;
            const auto* const filter =
                static_cast<const std::uint8_t*>(weights) + group * filters.group + column * filters.output;
            const std::uint32_t sum =
                pack_column(to + group * panels.depth * panels.columns + panels.offset(column), panels.stride(column),
                            [=](Index tap, Index input) { return own.shifted(filter[tap + input * filters.input]); });
            store_as(reinterpret_cast<std::byte*>(to), sums_at() + output, sum);
        }
        const auto* const bytes = reinterpret_cast<const std::int8_t*>(to);
        const Index size = ones_at() * float_bytes;
        Index small = 0;
        while (small < size && bytes[small] >= -largest_small_weight && bytes[small] <= largest_small_weight) ++small;
        store_as(reinterpret_cast<std::byte*>(to), small_at(), std::uint32_t{small == size});
        if (form.has_weight_zeros)
            pack_column(to + ones_at(), 1, [](Index /*tap*/, Index /*input*/) { return std::int8_t{1}; });
    }

    /// Returns the column's sum.
    template <class Weight>
    std::uint32_t pack_column(float* column, Index stride, Weight weight) const {
        auto* const bytes = reinterpret_cast<std::int8_t*>(column);
        const Index inputs = group_inputs();
        std::uint32_t sum = 0;
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index at = conv.filters.tap(conv.window, tap);
            const Index first = tap / joined() * segment_bytes() + tap % joined() * inputs;
            for (Index k = first; k < first + inputs; ++k) {
                const std::int8_t value = weight(at, k - first);
                bytes[(k & -4) * stride + (k & 3)] = value;
                sum += static_cast<std::uint32_t>(value);
            }
        }
        return sum;
    }

    /// In place, the input must be unsigned, and a segment's quads must be its own elements.
    [[nodiscard]] constexpr bool staged() const {
        const Window& window = conv.window;
        return form.signed_input || window.is_padded() || !window.is_channels_last() ||
               joined() * group_inputs() % 4 != 0 || (joined() > 1 && window.width.step != window.channels);
    }

    [[nodiscard]] constexpr Index shares() const { return ceil_div(group_outputs(), item_columns); }
    [[nodiscard]] constexpr Index items() const { return conv.window.boxes() * shares(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    // Scratch: the segments' offsets, the pixels', the starts of a block, and the patch.
    [[nodiscard]] constexpr Index pixels_at() const { return floats_for<Index>(segments()); }
    [[nodiscard]] constexpr Index starts_at() const {
        return pixels_at() + floats_for<Index>(conv.window.box_rows * conv.window.box_columns);
    }
    [[nodiscard]] constexpr Index patch_at() const {
        const Index rows = lesser(block_rows, conv.window.box_rows * conv.window.box_columns);
        return starts_at() + (form.has_weight_zeros ? (rows + 9) * block_columns : 0);
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        const Window& window = conv.window;
        return patch_at() + (staged() ? window.patch_floats(window.box_rows, window.box_columns) / float_bytes : 0);
    }

    void run(const Call& call, Range items) const {
        const Window& window = conv.window;
        IntegerSink sink{call, form};
        const Patch patch =
            staged() ? window.staged_patch(nullptr, window.box_rows, window.box_columns)
                     : Patch{nullptr, window.depth.dilation * window.depth.step, window.height.step, window.width.step};
        window.list_taps(patch, joined(), 1, 0, reinterpret_cast<Index*>(call.scratch));
        window.list_pixels(patch, reinterpret_cast<Index*>(call.scratch + pixels_at()));

        const Index columns = group_outputs();
        const auto* const input = call.input<std::uint8_t>(integer_input::x);
        auto* const staging = reinterpret_cast<std::uint8_t*>(call.scratch + patch_at());
        const bool stages = staged();
        Box box = window.box(items.begin / shares());
        Index column = items.begin % shares() * item_columns;
        for (Index item = items.begin; item < items.end; box = window.box_after(box), column = 0) {
            Index last = column;
            for (; item < items.end && last < columns; ++item) last = lesser(last + item_columns, columns);
            if (stages) stage_bytes(input, box, patch, sink.padding(), staging);
            run_box(call, sink, box, stages ? staging : input + window.first_input(box), {column, last});
        }
    }

    void run_box(const Call& call, IntegerSink& sink, const Box& box, const std::uint8_t* patch, Range columns) const {
        const float* const packed = call.input(integer_input::packed);
        const float* const weight_sums = packed + sums_at();
        const Index pixels = box.rows * box.columns;
        const Index first_pixel = conv.window.first_pixel(box);
        const Index outputs = group_outputs();
        const Index depth = quads();
        // Blocks of three panels, where those of four would leave a narrow one.
        const Index width =
            (columns.end - columns.begin) % 48 == 0 && (columns.end - columns.begin) % 64 != 0 ? 48 : block_columns;
        IntegerMultiplication m{};
        m.segments = {reinterpret_cast<const Index*>(call.scratch), segments(), segment_bytes()};
        m.has_small_weights = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(packed), small_at()) != 0;
        for (Index group = 0; group < conv.groups; ++group) {
            m.left = patch + group * group_inputs();
            m.right = {packed + group * depth * outputs, depth, outputs};
            for (Index column = columns.begin; column < columns.end; column += width) {
                Block block{0, 0, group * outputs + column, lesser(width, columns.end - column)};
                sink.select(block.column, block.columns, weight_sums);
                for (Index pixel = 0; pixel < pixels; pixel += block.rows) {
                    block.row = first_pixel + pixel;
                    block.rows = rows_per_block(pixels - pixel);
                    m.offsets = reinterpret_cast<const Index*>(call.scratch + pixels_at()) + pixel;
                    m.start = form.has_weight_zeros ? start_with_weight_zeros(call, sink, m, block) : sink.start();
                    m.target = sink.open(block);
                    multiply_integers(m, block.rows, column, block.columns);
                    sink.close(block, m.target);
                }
            }
        }
    }

    ZANT_NOINLINE SumStart start_with_weight_zeros(const Call& call, const IntegerSink& sink, IntegerMultiplication m,
                                                   const Block& block) const {
        float* const first = call.scratch + starts_at();
        float* const sums = first + block_columns;
        sink.start_window_sums(first, conv.window.taps() * group_inputs());
        m.right = {call.input(integer_input::packed) + ones_at(), quads(), 1};
        m.start = {first, 0};
        m.target = {reinterpret_cast<std::uint8_t*>(sums), block_columns * float_bytes};
        multiply_integers(m, block.rows, 0, 1);
        return sink.start(sums, block, true);
    }

    /// Copies the input under `box` to `to`, unsigned and channels last, with `padding` wherever there is none.
    ZANT_NOINLINE void stage_bytes(const std::uint8_t* input, const Box& box, const Patch& patch, std::uint8_t padding,
                                   std::uint8_t* to) const {
        const Window& window = conv.window;
        const Index channels = window.channels;
        const Index span = window.width.span(box.columns);
        const Index left = window.width.origin(box.x);
        const Index before = clamped(-left, 0, span);
        const Index count = greater(lesser(left + span, window.width.input) - left - before, 0);
        const auto pad = [&](std::uint8_t* at, Index pixels) {
            if (pixels > 0) __builtin_memset(at, padding, static_cast<std::size_t>(pixels * channels));
        };
        for (Index tap = 0; tap < window.depth.kernel; ++tap) {
            const Index z = input_at(window.depth, window.depth.origin(box.plane) + tap * window.depth.dilation);
            for (Index row = 0; row < window.height.span(box.rows); ++row) {
                const Index y = input_at(window.height, window.height.origin(box.y) + row);
                std::uint8_t* const line = to + tap * patch.plane_step + row * patch.row_step;
                const Index copied = z < 0 || y < 0 ? 0 : count;
                pad(line, before);
                pad(line + (before + copied) * channels, span - before - copied);
                if (copied > 0) {
                    const std::uint8_t* const from =
                        input + (box.image * window.batch_step + z * window.depth.step + y * window.height.step +
                                 (left + before) * window.width.step);
                    copy_byte_rect(byte_rect(from, window.width.step, window.channel_step),
                                   byte_rect(line + before * channels, channels, 1), copied, channels);
                }
                for (Index i = 0, size = span * channels; form.signed_input && i < size; i += byte_lanes) {
                    store_bytes(line + i, load_bytes(line + i, size - i) ^ std::uint8_t{0x80}, size - i);
                }
            }
        }
    }
};
ZANT_FIELDS(IntegerConvKernel, conv, form, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
