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
        window.join_pointwise_rows();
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

    [[nodiscard]] constexpr bool staged() const {
        return conv.window.is_padded() || !(conv.window.is_channels_last() || keeps_planes());
    }
    [[nodiscard]] constexpr Index shares() const { return ceil_div(group_outputs(), item_columns); }
    [[nodiscard]] constexpr Index items() const { return conv.window.boxes() * shares(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }
    /// Few channels in planes are staged as planes: interleaving them would cost more than the tile saves.
    [[nodiscard]] constexpr bool keeps_planes() const {
        return conv.window.channels < 8 && !conv.window.is_channels_last() && conv.window.width.step == 1;
    }

    /// Whether the input is more worth prefetching than the weights, and its rows are one dense run.
    [[nodiscard]] constexpr bool streams_input() const {
        const Window& window = conv.window;
        return window.is_large() && !staged() && depth() == window.width.stride * window.width.step &&
               window.taps() == 1 && packed_floats() <= 32 << 10;
    }

    /// Whether every element of a window has an offset of its own, since its dense pieces would be short.
    [[nodiscard]] constexpr bool gathers() const { return keeps_planes() || group_inputs() < 4; }
    [[nodiscard]] constexpr Index segment_floats() const {
        return floats_for<Index>(gathers() ? depth() : conv.window.taps());
    }
    [[nodiscard]] constexpr Index table_floats() const {
        return segment_floats() + floats_for<Index>(conv.window.box_rows * conv.window.box_columns);
    }

    [[nodiscard]] constexpr Index scratch_floats() const {
        const Window& window = conv.window;
        return table_floats() + (staged() ? window.patch_floats(window.box_rows, window.box_columns) : 0);
    }

    /// Where the windows of a box lie, relative to its patch.
    struct Tables {
        Segments segments;
        const Index* pixels;
        Index channel_step;
    };

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        const Index columns = group_outputs();
        Box box = conv.window.box(items.begin / shares());
        Index column = items.begin % shares() * item_columns;
        const Tables tables = make_tables(call);
        for (Index item = items.begin; item < items.end; box = conv.window.box_after(box), column = 0) {
            Index last = column;
            for (; item < items.end && last < columns; ++item) last = lesser(last + item_columns, columns);
            run_box(call, box, load_box(call, box), tables, {column, last}, activation);
        }
    }

    template <class Activation>
    void run_box(const Call& call, const Box& box, const float* patch, const Tables& tables, Range columns,
                 const Activation& activation) const {
        const Sink sink{call};
        const Index pixels = box.rows * box.columns;
        const Index first_pixel = conv.window.first_pixel(box);
        const Index inputs = group_inputs();
        const Index outputs = group_outputs();
        const Index rows = conv.window.taps() * inputs;
        const Index step = sink.direct() ? outputs : block_columns;
        const float* bias = call.input(2);
        const bool streams = streams_input();
        for (Index pixel = 0, count = 0; pixel < pixels; pixel += count) {
            count = rows_per_block(pixels - pixel);
            for (Index group = 0; group < conv.groups; ++group) {
                const Rows left{patch + group * inputs * tables.channel_step, tables.pixels + pixel, count};
                Multiplication m{
                    &left, tables.segments, {call.input(1) + group * rows * outputs, rows, outputs}, nullptr, 0};
                m.streams_left = streams;
                for (Index column = columns.begin; column < columns.end; column += step) {
                    const Block block{first_pixel + pixel, count, group * outputs + column,
                                      lesser(step, columns.end - column)};
                    if (bias != nullptr) m.start = bias + block.column;
                    multiply(m, column, block.columns, sink.open(block), activation);
                    sink.close(block);
                }
            }
        }
    }

    /// The window over one channel.
    [[nodiscard]] constexpr Window plane() const {
        Window window = conv.window;
        window.channels = window.channel_step = 1;
        return window;
    }

    /// Returns where the box's first window begins.
    ZANT_NOINLINE const float* load_box(const Call& call, const Box& box) const {
        const Window& window = conv.window;
        if (!staged()) return call.input(0) + window.first_input(box);
        const float* const scratch = call.scratch + table_floats();
        if (!keeps_planes()) {
            stage(window, call.input(0), box, window.staged_patch(scratch, window.box_rows, window.box_columns), 0);
            return scratch;
        }
        const Window single = plane();
        Patch patch = single.staged_patch(scratch, window.box_rows, window.box_columns);
        for (Index channel = 0; channel < window.channels;
             ++channel, patch.data += window.depth.kernel * patch.plane_step) {
            stage(single, call.input(0) + channel * window.channel_step, box, patch, 0);
        }
        return scratch;
    }

    [[nodiscard]] ZANT_NOINLINE Tables make_tables(const Call& call) const {
        const Window& window = conv.window;
        Patch patch{nullptr, window.depth.dilation * window.depth.step, window.height.step, window.width.step};
        Index channel_step = window.channel_step;
        if (staged()) {
            patch = (keeps_planes() ? plane() : window).staged_patch(nullptr, window.box_rows, window.box_columns);
            channel_step = keeps_planes() ? window.depth.kernel * patch.plane_step : 1;
        }
        auto* const pixels = reinterpret_cast<Index*>(call.scratch + segment_floats());
        window.list_pixels(patch, pixels);
        return {segments_of(patch, channel_step, reinterpret_cast<Index*>(call.scratch)), pixels, channel_step};
    }

    /// A row of taps is one segment where its pixels are neighbours in memory.
    Segments segments_of(const Patch& patch, Index channel_step, Index* offsets) const {
        const Window& window = conv.window;
        const Index across = window.width.dilation * patch.pixel_step;
        const Index pieces = gathers() ? group_inputs() : 1;
        const Index joined = !gathers() && across == group_inputs() ? window.width.kernel : 1;
        const Index count = window.list_taps(patch, joined, pieces, channel_step, offsets);
        return {offsets, count, gathers() ? 1 : joined * group_inputs()};
    }
};
ZANT_FIELDS(DirectConvKernel, conv, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
