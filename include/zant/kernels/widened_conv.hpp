// Direct convolution on bytes for processors that multiply them as 16-bit integers. `IntegerConvKernel` widens both
// factors in its inner loop. Here the weights are widened when they are packed, and each spatial tile's input once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "integer_conv.hpp"
#include "pair_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`. There is one group, and the weights have no zero points.
struct WidenedConvKernel {
    static constexpr bool uses_sink = true;
    /// The bytes that fill the widest vector once they are widened.
    static constexpr Index widening_step = 32;

    /// It has the spatial tiles and the segments. It also runs in this kernel's place if packing finds all weights
    /// within `largest_small_weight`, since it is then the faster one.
    IntegerConvKernel narrow;

    static constexpr WidenedConvKernel plan(const Convolution& conv, const IntegerForm& form) {
        return {IntegerConvKernel::plan(conv, form)};
    }

    [[nodiscard]] constexpr Index items() const { return narrow.items(); }
    [[nodiscard]] constexpr double flops() const { return narrow.flops(); }

    /// A segment is padded to whole words, with weights of 0.
    [[nodiscard]] constexpr Index segment_words() const {
        return ceil_div(narrow.joined() * narrow.conv.window.channels, 2);
    }
    [[nodiscard]] constexpr Index depth_words() const { return narrow.segments() * segment_words(); }

    // Packed weights, in words: a cache line that begins with whether they are widened, and then those of `narrow`, or
    //     [panel][segment][word of it][16]
    //     the sum of each output channel's weights
    static constexpr Index weights_at = 16;
    [[nodiscard]] constexpr Index padded_outputs() const { return round_up(narrow.conv.outputs, panel_width); }
    [[nodiscard]] constexpr Index sums_at() const { return weights_at + depth_words() * padded_outputs(); }
    [[nodiscard]] constexpr Index packed_floats() const {
        return greater(sums_at() + padded_outputs(), weights_at + narrow.packed_floats());
    }
    [[nodiscard]] constexpr auto packing() const { return narrow.packing(); }

    template <class = void>
    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        const auto clear = [&] { __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes)); };
        clear();
        bool is_small = true;
        for (Index output = 0; output < narrow.conv.outputs; ++output)
            is_small = pack_filter(static_cast<const std::uint8_t*>(weights), output, to) && is_small;
        if (is_small) {
            clear();
            narrow.pack(weights, to + weights_at);
        }
        store_as(reinterpret_cast<std::byte*>(to), 0, std::uint32_t{!is_small});
    }

    /// Packs one output channel, and returns whether its weights are small.
    bool pack_filter(const std::uint8_t* weights, Index output, float* to) const {
        const Convolution conv = narrow.conv;
        const IntegerForm form = narrow.form;
        const Index joined = narrow.joined();
        const Index inputs = conv.window.channels;
        const Panels panels{to, depth_words(), padded_outputs()};
        auto* const column = reinterpret_cast<std::byte*>(to + weights_at + panels.offset(output));
        std::uint32_t sum = 0;
        Index large = 0;
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index at = output * conv.filters.output + conv.filters.tap(conv.window, tap);
            const Index first = tap / joined * 2 * segment_words() + tap % joined * inputs;
            for (Index k = first; k < first + inputs; ++k) {
                const std::int8_t weight = form.shifted(weights[at + (k - first) * conv.filters.input]);
                store_as(column, (k & -2) * panel_width + (k & 1), std::int16_t{weight});
                sum += static_cast<std::uint32_t>(weight);
                large += weight < -largest_small_weight || weight > largest_small_weight ? 1 : 0;
            }
        }
        store_as(reinterpret_cast<std::byte*>(to), sums_at() + output, sum);
        return large == 0;
    }

    // Scratch: [indirection][widened input][sums of a block]. The input is first packed as bytes, in the second half of
    // its place.
    [[nodiscard]] constexpr Index input_size() const {
        return round_up(narrow.conv.window.packed_size(), widening_step);
    }
    [[nodiscard]] constexpr Index block_at() const { return narrow.input_at() + input_size() / 2; }
    [[nodiscard]] constexpr Index block_row() const { return lesser(block_columns, padded_outputs()); }
    [[nodiscard]] constexpr Index scratch_floats() const { return block_at() + block_rows * block_row(); }

    template <class = void>
    void run(const Call& call, Range items) const {
        const float* const packed = call.input(integer_input::packed);
        if (load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(packed)) == 0) {
            narrow.run_with(call, packed + weights_at, items);
            return;
        }
        const Window& window = narrow.conv.window;
        IntegerSink sink{call, narrow.form, 0};
        const PixelStrides strides = window.strides(true);
        const Indirection indirection =
            make_indirection(window, {2 * strides.plane, 2 * strides.row, 2 * strides.pixel},
                             {segment_words() * float_bytes, narrow.joined()}, call.scratch);
        float* const halves = call.scratch + narrow.input_at();
        for_each_tile(window, narrow.split(), items, [&](const SpatialTile& tile, Range columns) ZANT_LAMBDA_INLINE {
            widen_input(call.input<std::uint8_t>(integer_input::x), tile, halves, sink.padding());
            run_tile(call, sink, tile, reinterpret_cast<const std::byte*>(halves), indirection, columns);
        });
    }

    template <class = void>
    ZANT_NOINLINE void widen_input(const std::uint8_t* input, const SpatialTile& tile, float* halves,
                                   std::uint8_t padding) const {
        const Window& window = narrow.conv.window;
        std::uint8_t* const bytes = reinterpret_cast<std::uint8_t*>(halves) + input_size();
        const std::uint8_t* from = bytes;
        Index size = input_size();
        // Input that is one dense run of whole steps needs no packing.
        const Index run = window.width.span(tile.columns) * window.channels;
        if (!narrow.packs_input() && window.depth.kernel * window.height.span(tile.rows) == 1 &&
            window.width.step == window.channels && run % widening_step == 0) {
            from = input + window.first_input(tile);
            size = run;
        } else {
            pack_bytes(window, input, tile, bytes, window.strides(true), padding, narrow.form.input_sign());
        }
        for (const std::uint8_t* const end = from + size; from != end; from += widening_step) {
            ZANT_UNROLL
            for (Index i = 0; i < widening_step; i += half_lanes, halves += lanes)
                store_words(halves, as_words(widen_to_halves(from + i)));
        }
    }

    template <class = void>
    void run_tile(const Call& call, IntegerSink& sink, const SpatialTile& tile, const std::byte* input,
                  const Indirection& indirection, Range columns) const {
        const float* const packed = call.input(integer_input::packed);
        const Index pixels = tile.rows * tile.columns;
        const Index first_pixel = narrow.conv.window.first_pixel(tile);
        const Index depth = depth_words();
        float* const sums = call.scratch + block_at();
        PairMultiplication m{{}, indirection.segments, nullptr, nullptr, nullptr, block_row()};
        for (Index column = columns.begin; column < columns.end; column += block_columns) {
            Block block{0, 0, column, lesser(block_columns, columns.end - column)};
            sink.select(column, block.columns, packed + sums_at());
            for (Index pixel = 0; pixel < pixels; pixel += block.rows) {
                block.row = first_pixel + pixel;
                block.rows = rows_per_block(pixels - pixel);
                m.left = {input, indirection.pixels + pixel, block.rows};
                for (Index done = 0; done < block.columns; done += panel_width) {
                    m.panel = packed + weights_at + (column + done) * depth;
                    m.start = sink.start().data + done;
                    m.sums = sums + done;
                    multiply_pairs(m, block.columns - done);
                }
                const SumTarget target = sink.open(block);
                write_sums<Words>(sums, m.sum_stride, block.rows, block.columns, target);
                sink.close(block, target);
            }
        }
    }
};
ZANT_FIELDS(WidenedConvKernel, narrow)

}  // namespace zant::inline ZANT_TARGET::detail
