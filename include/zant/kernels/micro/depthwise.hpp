// Depthwise convolution on a microcontroller.
//
//     for each output pixel:             a list points to the input under each tap, or to a pixel of padding
//       for each few channels:           their sums stay in registers over all taps
//       round the sums, once there are about 128
//
// The next pixel of a row keeps the list and moves an offset, unless one of the two touches the padding.
#pragma once

#include <cstdint>

#include "rounding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs of a window's taps, which each begin `offset` bytes beyond their pointer.
struct TapList {
    using Pointer [[gnu::may_alias]] = const std::int8_t*;
    Pointer* taps;
    Index count;
    Index offset;
};

/// The sums of a pixel's first `channels`, which are whole lanes. `Taps` is their number, or 0 for any.
template <class Unit, Index Taps>
ZANT_NOINLINE void multiply_taps(const TapList& list, const std::int8_t* weights, const MicroWord* starts,
                                 MicroWord* sums, Index channels, SignFlip flip) {
    const TapList::Pointer* const taps = list.taps;
    const Index count = list.count;
    for (Index at = list.offset, end = at + channels; at != end; at += Unit::lanes) {
        typename Unit::Sums group = Unit::load_sums(starts);
        if constexpr (Taps > 0) {
            ZANT_UNROLL
            for (Index tap = 0; tap < Taps; ++tap) Unit::add_products(group, taps[tap] + at, 0, weights);
        } else {
            for (Index tap = 0; tap < count; ++tap) Unit::add_products(group, taps[tap] + at, flip, weights);
        }
        Unit::store_sums(sums, group);
        starts += Unit::lanes;
        sums += Unit::lanes;
    }
}

/// Points the list at the window of a pixel. Returns whether that lies all inside the image.
ZANT_NOINLINE inline bool list_taps(const MicroLayer& layer, const MicroCall& call, Index y, Index x,
                                    const std::int8_t* padding, TapList::Pointer* tap) {
    const MicroAxis width = layer.width;
    const Index channels = layer.channels;
    for (Index row = layer.height.origin(y), rows = layer.height.kernel; rows > 0;
         --rows, row += layer.height.dilation) {
        // A row of padding has no columns.
        const auto columns = static_cast<std::size_t>(layer.height.has(row) ? width.input : 0);
        const std::int8_t* const first = columns > 0 ? call.row(layer, row) : padding;
        Index column = width.origin(x);
        for (const TapList::Pointer* const end = tap + width.kernel; tap != end; ++tap, column += width.dilation)
            *tap = static_cast<std::size_t>(column) < columns ? first + column * channels : padding;
    }
    return layer.height.is_inside(y) && width.is_inside(x);
}

/// Workspace: [the list][the sums of a few pixels][a pixel of padding]
template <class Unit>
ZANT_NOINLINE void micro_depthwise(const MicroLayer& layer, const MicroCall& call) {
    const Index channels = layer.channels;
    const Index whole = channels & -Unit::lanes;
    const Index most_pixels = layer.depthwise_pixels();
    TapList list{reinterpret_cast<TapList::Pointer*>(call.work), layer.taps(), 0};
    auto* const first_sums = reinterpret_cast<MicroWord*>(list.taps + list.count);
    auto* const padding = reinterpret_cast<std::int8_t*>(first_sums + most_pixels * channels);
    fill_with_padding(layer, call, padding, channels);
    const MicroRounding rounding{layer, call.packed};
    const MicroWord* const starts = call.packed + layer.starts_at();
    const auto* const weights = reinterpret_cast<const std::int8_t*>(call.packed + layer.weights_at());
    const auto multiply = list.count == 9 && !layer.unsigned_input ? multiply_taps<Unit, 9> : multiply_taps<Unit, 0>;
    // The last pixel of a row whose window ends inside the image, times the stride.
    const Index last_inside = layer.width.input + layer.width.pad - layer.width.span();

    SumBlock block{first_sums, channels, call.y, channels, 0, 0, channels};
    const auto round = [&] {
        round_block<Unit>(rounding, block);
        block.to += block.rows * channels;
        block.rows = 0;
    };
    for (Index y = call.rows.begin; y < call.rows.end; ++y) {
        bool is_inside = false;
        for (Index x = 0; x < layer.width.output; ++x) {
            if (is_inside && x * layer.width.stride <= last_inside) {
                list.offset += layer.width.stride * channels;
            } else {
                list.offset = 0;
                is_inside = list_taps(layer, call, y, x, padding, list.taps);
            }
            MicroWord* const sums = first_sums + block.rows * channels;
            multiply(list, weights, starts, sums, whole, layer.flip());
            for (Index channel = whole; channel < channels; ++channel) {
                const std::int8_t* const own = weights + whole * list.count + (channel - whole);
                std::int32_t sum = starts[channel];
                for (Index tap = 0; tap < list.count; ++tap)
                    sum += (list.taps[tap][list.offset + channel] ^ layer.flip()) * own[tap * Unit::lanes];
                sums[channel] = sum;
            }
            if (++block.rows == most_pixels) round();
        }
    }
    round();
}

}  // namespace zant::inline ZANT_TARGET::detail
