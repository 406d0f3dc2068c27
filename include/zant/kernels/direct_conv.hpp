// Direct convolution, pointwise and grouped included: each output pixel is a row of the register tile.
#pragma once

#include "tile.hpp"
#include "window.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct DirectConvKernel {
    Convolution conv;
    /// Small images have few boxes, so their output channels are shared out too.
    Index item_columns = 0;

    static constexpr DirectConvKernel plan(Convolution conv) {
        Window& window = conv.window;
        Axis& height = window.height;
        Axis& width = window.width;
        if (height.is_pointwise() && width.is_pointwise() && !window.is_spaced() &&
            (width.input == 1 || height.step == width.input * width.step)) {
            if (width.input == 1) width.step = height.step;
            width.input = width.output = width.input * height.input;
            height = Axis{};
        }
        // A patch in L1 is worth more than long runs where a pixel takes little work.
        window.choose_boxes(window.taps() == 1 ? 96 : 384, window.channels < 16 ? 4 << 10 : 24 << 10);
        const Index per_group = greater(conv.outputs / conv.groups, 1);
        return {conv, window.boxes() < 8 ? lesser(per_group, block_columns) : per_group};
    }

    [[nodiscard]] constexpr Index group_inputs() const { return conv.window.channels / conv.groups; }
    [[nodiscard]] constexpr Index group_outputs() const { return conv.outputs / conv.groups; }
    [[nodiscard]] constexpr Index depth() const { return conv.window.taps() * group_inputs(); }
    [[nodiscard]] constexpr Index packed_floats() const { return depth() * conv.outputs + packing_slack; }

    /// For each group, panels whose rows are [tap][input channel].
    constexpr void pack(const float* weights, float* to) const {
        const Filters& filters = conv.filters;
        const Index inputs = group_inputs();
        for (Index group = 0; group < conv.groups; ++group) {
            for (Index first = 0; first < group_outputs(); first += panel_width) {
                const Index width = lesser(panel_width, group_outputs() - first);
                for (Index tap = 0; tap < conv.window.taps(); ++tap, to += inputs * width) {
                    const Index at = group * filters.group + first * filters.output + filters.tap(conv.window, tap);
                    pack_panels(to, inputs, width,
                                [&](Index k, Index n) { return weights[at + k * filters.input + n * filters.output]; });
                }
            }
        }
        clear_slack(to);
    }

    [[nodiscard]] constexpr bool staged() const { return conv.window.is_padded() || !conv.window.is_channels_last(); }
    [[nodiscard]] constexpr Index shares() const { return ceil_div(group_outputs(), item_columns); }
    [[nodiscard]] constexpr Index items() const { return conv.window.boxes() * shares(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }
    [[nodiscard]] constexpr Index table_floats() const { return floats_for<Index>(conv.window.taps()); }

    [[nodiscard]] constexpr Index scratch_floats() const {
        const Window& window = conv.window;
        return table_floats() + (staged() ? window.patch_floats(window.box_rows, window.box_columns) : 0);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Window& window = conv.window;
        const bool stages = staged();
        const Index columns = group_outputs();
        Box box = window.box(items.begin / shares());
        Index column = items.begin % shares() * item_columns;
        Patch patch = stages ? window.staged_patch(call.scratch + table_floats(), window.box_rows, window.box_columns)
                             : window.patch_in_place(call.input(0), box);
        const Segments segments = segments_of(patch, reinterpret_cast<Index*>(call.scratch));
        for (Index item = items.begin; item < items.end; box = window.box_after(box), column = 0) {
            if (stages) {
                stage(window, call.input(0), box, patch, 0);
            } else {
                patch = window.patch_in_place(call.input(0), box);
            }
            Index last = column;
            for (; item < items.end && last < columns; ++item) last = lesser(last + item_columns, columns);
            run_box(call, box, patch, segments, {column, last}, activation);
        }
    }

    template <class Activation>
    void run_box(const Call& call, const Box& box, const Patch& patch, const Segments& segments, Range columns,
                 const Activation& activation) const {
        const Sink sink{call};
        const Index pixels = box.rows * box.columns;
        const Index first_pixel = conv.window.first_pixel(box);
        const Index inputs = group_inputs();
        const Index outputs = group_outputs();
        const Index rows = conv.window.taps() * inputs;
        const Index step = sink.direct() ? outputs : block_columns;
        const float* bias = call.input(2);
        RowTable left;
        for (Index pixel = 0; pixel < pixels; pixel += left.count) {
            for (Index group = 0; group < conv.groups; ++group) {
                point_at_windows(left, patch, group * inputs, box, pixel);
                Multiplication m{&left, segments, {call.input(1) + group * rows * outputs, rows, outputs}, nullptr, 0};
                for (Index column = columns.begin; column < columns.end; column += step) {
                    const Block block{first_pixel + pixel, left.count, group * outputs + column,
                                      lesser(step, columns.end - column)};
                    if (bias != nullptr) m.start = bias + block.column;
                    multiply(m, column, block.columns, sink.open(block), activation);
                    sink.close(block);
                }
            }
        }
    }

    /// The next block of a box's pixels.
    void point_at_windows(RowTable& left, const Patch& patch, Index channel, const Box& box, Index pixel) const {
        const Index count = rows_per_block(box.rows * box.columns - pixel);
        const Index across = conv.window.width.stride * patch.pixel_step;
        const Index down = conv.window.height.stride * patch.row_step;
        Index y = pixel < box.columns ? 0 : pixel / box.columns;
        for (Index done = 0, x = pixel - y * box.columns; done < count; x = 0, ++y) {
            const float* window = patch.data + channel + y * down + x * across;
            for (const Index end = lesser(count, done + box.columns - x); done < end; window += across) {
                left.rows[done++] = window;
            }
        }
        left.end_at(count);
    }

    /// A row of taps is one segment where its pixels are neighbours in memory, as in a first layer's 3 channels.
    Segments segments_of(const Patch& patch, Index* offsets) const {
        const Window& window = conv.window;
        const Index across = window.width.dilation * patch.pixel_step;
        const Index joined = across == group_inputs() ? window.width.kernel : 1;
        Index count = 0;
        for (Index z = 0; z < window.depth.kernel && group_inputs() > 0; ++z) {
            for (Index y = 0; y < window.height.kernel; ++y) {
                for (Index x = 0; x < window.width.kernel; x += joined) {
                    offsets[count++] = z * patch.plane_step + y * window.height.dilation * patch.row_step + x * across;
                }
            }
        }
        return {offsets, count, joined * group_inputs()};
    }
};
ZANT_FIELDS(DirectConvKernel, conv, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
