// Direct convolution on bytes, and matrix products on bytes, which are its pointwise case.
//
//     for each spatial tile:                       its input is packed as unsigned bytes, unless it can be read in
//     place
//       for each group:
//         for each block of output channels:       their scales, bias and zero point terms are prepared once
//           for each block of about 48 pixels:
//             multiply, requantize, run the tail
//
// Those preparations are why the channels are outside the pixels here, and inside them in direct_conv.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "indirection.hpp"
#include "integer_tile.hpp"
#include "pack_bytes.hpp"

// It has never run on a real processor, so the user must ask for it.
#if defined(ZANT_SIMD_AMX) && defined(ZANT_AMX_INT8)
#define ZANT_BYTES_ON_AMX 1
#include "integer_amx.hpp"
#endif

namespace zant::inline ZANT_TARGET::detail {

/// The product of two matrices as a pointwise convolution: each row of `a` is a pixel.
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
    /// Output channels of a group in each work item: see `ChannelSplit`.
    Index item_columns = 0;

    static constexpr IntegerConvKernel plan(Convolution conv, const IntegerForm& form) {
        // The reasons are those of `DirectConvKernel::plan`.
        constexpr Index pointwise_pixels = 96;
        constexpr Index windowed_pixels = 240;
        constexpr Index few_channels = 64;
        constexpr Index bytes_in_l1 = 6 << 10;
        constexpr Index bytes_in_l2 = 64 << 10;
        const Index item_columns =
            conv.split_work({.pixels = conv.window.taps() == 1 ? pointwise_pixels : windowed_pixels,
                             .input_elements = conv.window.channels < few_channels ? bytes_in_l1 : bytes_in_l2});
        return {conv, form, item_columns};
    }

    /// How many neighbouring taps make one segment.
    [[nodiscard]] constexpr Index joined() const {
        return conv.groups == 1 && conv.window.width.dilation == 1 ? conv.window.width.kernel : 1;
    }
    [[nodiscard]] constexpr Index segments() const { return conv.window.taps() / joined(); }
    /// A segment is padded to whole words, with weights of 0.
    [[nodiscard]] constexpr Index segment_bytes() const { return round_up(joined() * conv.group_inputs(), 4); }
    /// The rows of a panel.
    [[nodiscard]] constexpr Index depth_words() const { return segments() * segment_bytes() / 4; }

    // Packed weights, in words:
    //     [group][panel][segment][word of it][16]
    //     a panel of one column of ones, if the weights have zero points
    //     the sum of each output channel's weights
    //     the slack, whose first word says whether all weights are within `largest_small_weight`
    [[nodiscard]] constexpr Index ones_at() const { return depth_words() * conv.outputs; }
    [[nodiscard]] constexpr Index sums_at() const { return ones_at() + (form.has_weight_zeros ? depth_words() : 0); }
    [[nodiscard]] constexpr Index small_at() const { return sums_at() + conv.outputs; }
    [[nodiscard]] constexpr Index packed_floats() const { return small_at() + packing_slack; }
    [[nodiscard]] constexpr auto packing() const {
        return conv.packing(form.signed_weights, form.has_weight_zeros, joined());
    }

    template <class = void>
    ZANT_NOINLINE void pack(const void* weights, float* to) const {
        __builtin_memset(to, 0, static_cast<std::size_t>(packed_floats() * float_bytes));
        const Filters filters = conv.filters;
        const IntegerForm own = form;
        const Panels panels{to, depth_words(), conv.group_outputs()};
        for (Index output = pack_adjacent(static_cast<const std::uint8_t*>(weights), to); output < conv.outputs;
             ++output) {
            const Index group = output / panels.columns;
            const Index column = output % panels.columns;
            const auto* const filter =
                static_cast<const std::uint8_t*>(weights) + group * filters.group + column * filters.output;
            const std::uint32_t sum =
                pack_column(to + group * panels.depth * panels.columns + panels.offset(column), panels.stride(column),
                            [=](Index tap, Index input) { return own.shifted(filter[tap + input * filters.input]); });
            store_as(reinterpret_cast<std::byte*>(to), sums_at() + output, sum);
        }
        store_as(reinterpret_cast<std::byte*>(to), small_at(), std::uint32_t{are_small(to, ones_at())});
        if (form.has_weight_zeros)
            pack_column(to + ones_at(), 1, [](Index /*tap*/, Index /*input*/) { return std::int8_t{1}; });
    }

    /// Whether all weights in so many words are within `largest_small_weight`.
    static bool are_small(const float* words, Index count) {
        // The compiler vectorizes a group of a known size.
        constexpr Index group = 256;
        const auto* const bytes = reinterpret_cast<const std::uint8_t*>(words);
        std::uint8_t largest = 0;
        const auto look_at = [&](Index i) ZANT_LAMBDA_INLINE {
            const auto raised = static_cast<std::uint8_t>(bytes[i] + largest_small_weight);
            largest = raised > largest ? raised : largest;
        };
        Index first = 0;
        for (; first + group <= count * float_bytes && largest <= 2 * largest_small_weight; first += group) {
            for (Index i = 0; i < group; ++i) look_at(first + i);
        }
        for (; first < count * float_bytes && largest <= 2 * largest_small_weight; ++first) look_at(first);
        return largest <= 2 * largest_small_weight;
    }

    /// Packs whole panels a vector at a time, where the weights are the rows of a matrix. Returns how many columns.
    template <class = void>
    Index pack_adjacent(const std::uint8_t* weights, float* to) const {
        if (conv.groups > 1 || conv.window.taps() > 1 || conv.filters.output != 1) return 0;
        const Index columns = Panels::first_of_panel(conv.outputs);
        const Index inputs = conv.window.channels;
        const Index step = conv.filters.input;
        const Panels panels{to, depth_words(), conv.outputs};
        const std::uint32_t sign = form.signed_weights ? 0 : 0x80;
        for (Index column = 0; column < columns; column += lanes) {
            const std::uint8_t* const from = weights + conv.filters.first + column;
            float* next = to + panels.offset(column);
            Words sum{};
            for (Index k = 0; k < inputs; k += 4, next += panel_width) {
                Words word{};
                ZANT_UNROLL
                for (Index i = 0; i < 4; ++i) {
                    if (k + i >= inputs) continue;
                    const Words weight = widen(from + (k + i) * step) ^ sign;
                    word |= weight << static_cast<unsigned>(8 * i);
                    sum += (weight ^ 0x80U) - 0x80U;
                }
                store_words(next, word);
            }
            store_words(to + sums_at() + column, sum);
        }
        return columns;
    }

    /// Packs one output channel from `weight(offset of the tap, input channel)`, and returns the sum of its weights.
    template <class Weight>
    std::uint32_t pack_column(float* column, Index stride, Weight weight) const {
        auto* const bytes = reinterpret_cast<std::int8_t*>(column);
        const Index inputs = conv.group_inputs();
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

    /// To be read in place, the input must be unsigned, and each segment dense and a whole number of words.
    [[nodiscard]] constexpr bool packs_input() const {
        const Window& window = conv.window;
        return form.signed_input || window.is_padded() || !window.is_channels_last() ||
               joined() * conv.group_inputs() % 4 != 0 || (joined() > 1 && window.width.step != window.channels);
    }

    [[nodiscard]] constexpr ChannelSplit split() const { return {conv.group_outputs(), item_columns}; }
    [[nodiscard]] constexpr Index items() const { return conv.window.tiles() * split().items_per_tile(); }
    [[nodiscard]] constexpr double flops() const { return conv.flops(); }

    // Scratch: [indirection][initial sums, if the weights have zero points][packed input]
    [[nodiscard]] constexpr Index starts_at() const { return indirection_floats(conv.window, segments()); }
    [[nodiscard]] constexpr Index input_at() const {
        // One row is the sink's own, and a register tile may read 8 beyond the block.
        const Index rows = 1 + lesser(block_rows, conv.window.box_rows * conv.window.box_columns) + 8;
        return starts_at() + (form.has_weight_zeros ? rows * block_columns : 0);
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return input_at() + (packs_input() ? conv.window.packed_size() / float_bytes : 0);
    }

    /// This and its callees are templates so that only a unit that runs the kernel instantiates its tiles.
    template <class = void>
    void run(const Call& call, Range items) const {
        run_with(call, call.input(integer_input::packed), items);
    }

    template <class = void>
    void run_with(const Call& call, const float* weights, Range items) const {
        const Window& window = conv.window;
        IntegerSink sink{call, form};
        const bool packs = packs_input();
        const PixelStrides strides = window.strides(packs);
        const Indirection indirection = make_indirection(window, strides, {segment_bytes(), joined()}, call.scratch);
        const auto* const input = call.input<std::uint8_t>(integer_input::x);
        auto* const packed = reinterpret_cast<std::uint8_t*>(call.scratch + input_at());
        for_each_tile(window, split(), items, [&](const SpatialTile& tile, Range columns) ZANT_LAMBDA_INLINE {
            if (packs) pack_bytes(window, input, tile, packed, strides, sink.padding(), form.input_sign());
            run_tile(call, weights, sink, tile, packs ? packed : input + window.first_input(tile), indirection,
                     columns);
        });
    }

    /// Computes `columns` of each group's output channels. `input` is where the tile's first window begins.
    template <class = void>
    void run_tile(const Call& call, const float* packed, IntegerSink& sink, const SpatialTile& tile,
                  const std::uint8_t* input, const Indirection& indirection, Range columns) const {
        const Index pixels = tile.rows * tile.columns;
        const Index first_pixel = conv.window.first_pixel(tile);
        const Index outputs = conv.group_outputs();
        const Index depth = depth_words();
        const Index inputs = conv.group_inputs();
        const Index window_size = conv.window.taps() * inputs;
        float* const starts = call.scratch + starts_at();
        const float* const weight_sums = packed + sums_at();
        const Index count = columns.end - columns.begin;
        // Blocks have three panels where that divides the channels and four would leave a narrow block.
        const Index width =
            count % (3 * panel_width) == 0 && count % block_columns != 0 ? 3 * panel_width : block_columns;
        const bool is_small = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(packed), small_at()) != 0;
        // NOLINTNEXTLINE(misc-redundant-expression): the two differ only on some instruction sets.
        const auto by_vectors = is_small ? multiply_bytes<SmallWeightArithmetic> : multiply_bytes<ByteArithmetic>;
#if defined(ZANT_BYTES_ON_AMX)
        const HeldTiles held;
        const auto multiply_block = [&](const ByteMultiplication& product, Index column, Index own,
                                        const SumTarget& target) {
            AmxInstructions tiles;
            held&& suits_amx(product) ? multiply_bytes_by_amx(product, column, own, target, tiles)
                                      : by_vectors(product, column, own, target);
        };
#else
        const auto multiply_block = by_vectors;
#endif
        ByteMultiplication m{{}, indirection.segments, {}};
        const auto sum_inputs = [&](const InitialSums& start, const SumTarget& target) {
            multiply_block({m.left, m.segments, {packed + ones_at(), depth, 1}, start}, 0, 1, target);
        };
        for (Index group = 0; group < conv.groups; ++group) {
            m.right = {packed + group * depth * outputs, depth, outputs};
            for (Index column = columns.begin; column < columns.end; column += width) {
                Block block{0, 0, group * outputs + column, lesser(width, columns.end - column)};
                sink.select(block.column, block.columns, weight_sums);
                for (Index pixel = 0; pixel < pixels; pixel += block.rows) {
                    block.row = first_pixel + pixel;
                    block.rows = rows_per_block(pixels - pixel);
                    m.left = {input + group * inputs, indirection.pixels + pixel, block.rows};
                    m.start = sink.start(block, window_size, true, starts, sum_inputs);
                    const SumTarget target = sink.open(block);
                    multiply_block(m, column, block.columns, target);
                    sink.close(block, target);
                }
            }
        }
    }
};
ZANT_FIELDS(IntegerConvKernel, conv, form, item_columns)

}  // namespace zant::inline ZANT_TARGET::detail
