// Direct convolution on bytes for processors that multiply them as 16-bit integers. `IntegerConvKernel` widens both
// factors in its inner loop. Here the weights are widened when they are packed, and each spatial tile's input once.
//
// The lowering does not see the weights. So packing has the last word, and keeps them as bytes if they are small enough
// for a faster product.
#pragma once

#include <cstddef>
#include <cstdint>

#include "crossed_tile.hpp"
#include "integer_conv.hpp"
#include "quad_tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Its inputs are those of `integer_input`. There is one group, and the weights have no zero points.
struct WidenedConvKernel {
    static constexpr bool uses_sink = true;
    /// The bytes that fill the widest vector once they are widened.
    static constexpr Index widening_step = 32;

    enum class Packing : std::uint32_t {  // NOLINT(performance-enum-size): it is stored as a word.
        /// All weights are within `largest_small_weight`, and `narrow` runs in this kernel's place.
        small,
        widened,
        /// As `narrow` packs them, and then the extra rows of quad_tile.hpp.
        quads,
    };

    /// It has the spatial tiles and the segments.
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

    /// Whether widened weights take the tile of crossed_tile.hpp. With fewer outputs or a shorter sum, the terms that
    /// it must take away would cost as much as it gains.
    [[nodiscard]] constexpr bool crosses() const {
        constexpr Index least_outputs = 96;
        constexpr Index least_words = 32;
        return narrow.joined() * narrow.conv.window.channels % 4 == 0 && narrow.conv.outputs >= least_outputs &&
               depth_words() >= least_words;
    }

    /// Whether the tile of quad_tile.hpp is worth trying. It computes whole panels.
    [[nodiscard]] constexpr bool may_take_quads() const {
        constexpr Index least_words = 8;
        return narrow.segments() == 1 && narrow.depth_words() % 2 == 0 && narrow.depth_words() >= least_words &&
               7 * padded_outputs() <= 8 * narrow.conv.outputs;
    }

    // Packed weights, in words: a cache line that begins with their `Packing`, and then those of `narrow`, or
    //     [panel][segment][word of it][16]
    //     the sum of each output channel's weights
    //     each output channel's own term, if it `crosses`
    static constexpr Index weights_at = 16;
    [[nodiscard]] constexpr Index padded_outputs() const { return round_up(narrow.conv.outputs, panel_width); }
    [[nodiscard]] constexpr Index sums_at() const { return weights_at + depth_words() * padded_outputs(); }
    [[nodiscard]] constexpr Index terms_at() const { return sums_at() + padded_outputs(); }
    [[nodiscard]] constexpr Index extras_at() const { return weights_at + narrow.packed_floats(); }
    [[nodiscard]] constexpr Index packed_floats() const { return greater(terms_at() + padded_outputs(), extras_at()); }
    [[nodiscard]] constexpr auto packing() const { return narrow.packing(); }

    template <class = void>
    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        const auto clear = [&] { __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes)); };
        clear();
        narrow.pack(weights, to + weights_at);
        const Packing chosen = choose_packing(to + weights_at);
        if (chosen == Packing::quads) {
            separate_extra_rows(to + weights_at, narrow.depth_words(), narrow.conv.outputs, packed_floats(),
                                to + extras_at());
        } else if (chosen == Packing::widened) {
            clear();
            for (Index output = 0; output < narrow.conv.outputs; ++output)
                pack_filter(static_cast<const std::uint8_t*>(weights), output, to);
            for (Index column = 0; column < padded_outputs() && crosses(); column += panel_width)
                find_column_terms(to + weights_at + column * depth_words(), depth_words(), to + terms_at() + column);
        }
        store_as(reinterpret_cast<std::byte*>(to), 0, chosen);
    }

    /// How much of its room `pack` has used. The walker keeps only that.
    [[nodiscard]] Index used_floats(const float* packed) const {
        const auto* const bytes = reinterpret_cast<const std::byte*>(packed);
        const auto chosen = load_as<Packing>(bytes);
        if (chosen != Packing::quads) return chosen == Packing::small ? extras_at() : packed_floats();
        const Index extra_words = load_as<std::int32_t>(bytes, extras_at() + padded_outputs() / panel_width);
        return lesser(extras_at() + extra_words + packing_slack, packed_floats());
    }

    /// Whether `unpack` serves: it is written for the products, which hold most of such weights.
    [[nodiscard]] constexpr bool packing_only_moves() const { return narrow.conv.window.taps() == 1; }

    ZANT_COLD void unpack(const float* packed, void* weights) const {
        const Convolution& conv = narrow.conv;
        const auto* const bytes = reinterpret_cast<const std::byte*>(packed);
        const auto chosen = load_as<Packing>(bytes);
        const auto weight = [&](Index k, Index output) -> std::uint8_t& {
            return static_cast<std::uint8_t*>(
                weights)[conv.filters.first + output * conv.filters.output + k * conv.filters.input];
        };
        const Panels wide{packed, depth_words(), padded_outputs()};
        const Panels panels{packed, narrow.depth_words(), conv.outputs};
        for (Index output = 0; output < conv.outputs; ++output) {
            for (Index k = 0; k < conv.window.channels; ++k) {
                const Index half = 2 * (weights_at + wide.offset(output) + k / 2 * panel_width) + k % 2;
                const Index byte = 4 * (weights_at + panels.offset(output) + k / 4 * panels.stride(output)) + k % 4;
                const auto stored = chosen == Packing::widened
                                        ? static_cast<std::uint8_t>(load_as<std::int16_t>(bytes, half))
                                        : load_as<std::uint8_t>(bytes, byte);
                weight(k, output) = static_cast<std::uint8_t>(narrow.form.shifted(stored));
            }
            if (chosen != Packing::quads) continue;
            const auto extra = [&](Index at) -> Index { return load_as<std::int32_t>(bytes, extras_at() + at); };
            const Index panel = output / panel_width;
            for (Index row = extra(panel); row < extra(panel + 1); row += extra_row_words) {
                const Index first = 4 * (extras_at() + row + 1 + output % panel_width);
                for (Index i = 0; i < 4 && extra(row) + i < conv.window.channels; ++i)
                    weight(extra(row) + i, output) += load_as<std::uint8_t>(bytes, first + i);
            }
        }
    }

    /// `bytes` are the packed weights of `narrow`.
    [[nodiscard]] Packing choose_packing(float* bytes) const {
        const bool is_small = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(bytes), narrow.small_at()) != 0;
        // With more extra rows than one for so many rows, the other ways are as fast. So few always have room.
        const Index rows_per_extra = is_small ? 10 : 5;
        const Index most = narrow.depth_words() * padded_outputs() / panel_width / rows_per_extra;
        // The portable kernels try it too, which lets any processor test it.
        if ((has_byte_pair_products || !multiplies_bytes_as_halves) && may_take_quads() &&
            separate_extra_rows(bytes, narrow.depth_words(), narrow.conv.outputs, most, nullptr) <= most) {
            return Packing::quads;
        }
        return is_small ? Packing::small : Packing::widened;
    }

    /// Widens one output channel.
    void pack_filter(const std::uint8_t* weights, Index output, float* to) const {
        const Convolution conv = narrow.conv;
        const IntegerForm form = narrow.form;
        const Index joined = narrow.joined();
        const Index inputs = conv.window.channels;
        const Panels panels{to, depth_words(), padded_outputs()};
        auto* const column = reinterpret_cast<std::byte*>(to + weights_at + panels.offset(output));
        std::uint32_t sum = 0;
        for (Index tap = 0; tap < conv.window.taps(); ++tap) {
            const Index at = output * conv.filters.output + conv.filters.tap(conv.window, tap);
            const Index first = tap / joined * 2 * segment_words() + tap % joined * inputs;
            for (Index k = first; k < first + inputs; ++k) {
                const std::int8_t weight = form.shifted(weights[at + (k - first) * conv.filters.input]);
                store_as(column, (k & -2) * panel_width + (k & 1), std::int16_t{weight});
                sum += static_cast<std::uint32_t>(weight);
            }
        }
        store_as(reinterpret_cast<std::byte*>(to), sums_at() + output, sum);
    }

    // Scratch: [indirection][widened input][sums of a block][each pixel's own term]. The input is first packed as
    // bytes, in the second half of its place.
    [[nodiscard]] constexpr Index input_size() const {
        return round_up(narrow.conv.window.packed_size(), widening_step);
    }
    [[nodiscard]] constexpr Index block_at() const { return narrow.input_at() + input_size() / 2; }
    [[nodiscard]] constexpr Index block_row() const { return lesser(block_columns, padded_outputs()); }
    [[nodiscard]] constexpr Index row_terms_at() const { return block_at() + block_rows * block_row(); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return row_terms_at() + round_up(narrow.conv.window.box_rows * narrow.conv.window.box_columns, 16);
    }

    template <class = void>
    void run(const Call& call, Range items) const {
        const float* const packed = call.input(integer_input::packed);
        const auto chosen = load_as<Packing>(reinterpret_cast<const std::byte*>(packed));
        if (chosen == Packing::small) {
            narrow.run_with(call, packed + weights_at, items);
            return;
        }
        const Window& window = narrow.conv.window;
        IntegerSink sink{call, narrow.form, 0};
        const bool widens = chosen == Packing::widened;
        const bool packs = widens || narrow.packs_input();
        const Index size = widens ? 2 : 1;
        const PixelStrides strides = window.strides(packs);
        const Indirection indirection = make_indirection(
            window, {size * strides.plane, size * strides.row, size * strides.pixel},
            {widens ? segment_words() * float_bytes : narrow.segment_bytes(), narrow.joined()}, call.scratch);
        const auto* const input = call.input<std::uint8_t>(integer_input::x);
        float* const place = call.scratch + narrow.input_at();
        for_each_tile(window, narrow.split(), items, [&](const SpatialTile& tile, Range columns) ZANT_LAMBDA_INLINE {
            auto* const bytes = reinterpret_cast<std::uint8_t*>(place);
            if (widens) {
                widen_input(input, tile, place, sink.padding());
            } else if (packs) {
                pack_bytes(window, input, tile, bytes, strides, sink.padding(), narrow.form.input_sign());
            }
            const std::uint8_t* const first = packs ? bytes : input + window.first_input(tile);
            run_tile(call, sink, tile, reinterpret_cast<const std::byte*>(first), indirection, columns, widens);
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
                  const Indirection& indirection, Range columns, bool widens) const {
        const float* const packed = call.input(integer_input::packed);
        const Index pixels = tile.rows * tile.columns;
        const Index first_pixel = narrow.conv.window.first_pixel(tile);
        const Panels panels{packed + weights_at, widens ? depth_words() : narrow.depth_words(),
                            widens ? padded_outputs() : narrow.conv.outputs};
        const float* const weight_sums = packed + (widens ? sums_at() : weights_at + narrow.sums_at());
        const float* const extras = packed + extras_at();
        const bool is_crossed = widens && crosses();
        float* const row_terms = call.scratch + row_terms_at();
        if (is_crossed) find_row_terms({input, indirection.pixels, pixels}, indirection.segments, row_terms);
        float* const sums = call.scratch + block_at();
        PairMultiplication m{{}, indirection.segments, nullptr, nullptr, nullptr, block_row()};
        for (Index column = columns.begin; column < columns.end; column += block_columns) {
            Block block{0, 0, column, lesser(block_columns, columns.end - column)};
            sink.select(column, block.columns, weight_sums);
            if (is_crossed) sink.lower_start(block.columns, packed + terms_at() + column);
            for (Index pixel = 0; pixel < pixels; pixel += block.rows) {
                block.row = first_pixel + pixel;
                block.rows = rows_per_block(pixels - pixel);
                m.left = {input, indirection.pixels + pixel, block.rows};
                for (Index done = 0; done < block.columns; done += panel_width) {
                    m.panel = panels.data + (column + done) * panels.depth;
                    m.start = sink.start().data + done;
                    m.sums = sums + done;
                    if (!widens) {
                        multiply_quads(m, {panels, extras, column + done});
                    } else if (is_crossed) {
                        multiply_crossed(m, row_terms + pixel);
                    } else {
                        multiply_pairs(m, block.columns - done);
                    }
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
