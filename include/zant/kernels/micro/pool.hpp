// Pools on a microcontroller. Their windows have no dilation, and each has at least one input.
//
//     for each output pixel, and each few channels:
//       take the largest or the sum of the inputs under its window
#pragma once

#include <cstdint>

#include "rounding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The part of a window that lies inside the image.
struct PoolWindow {
    const std::int8_t* first;
    Index rows;
    Index columns;
    Index row_step;
    Index pixel_step;

    ZANT_INLINE PoolWindow(const MicroLayer& layer, const MicroCall& call, Index y, Index x)
        : row_step{layer.input_row()}, pixel_step{layer.channels} {
        const Range ys = layer.height.inputs_of({y, y + 1});
        const Range xs = layer.width.inputs_of({x, x + 1});
        first = call.row(layer, ys.begin) + xs.begin * pixel_step;
        rows = ys.end - ys.begin;
        columns = xs.end - xs.begin;
    }

    ZANT_INLINE void for_each(Index channel, auto take) const {
        for (Index row = 0; row < rows; ++row) {
            const std::int8_t* const inputs = first + row * row_step + channel;
            for (Index at = 0, end = columns * pixel_step; at != end; at += pixel_step) take(inputs + at);
        }
    }
};

/// Takes the channels from `channel` on, as far as whole chunks go. Returns the first that is left.
template <class Unit>
ZANT_INLINE Index take_largest(const PoolWindow& window, Index channel, SignFlip flip, std::int8_t* to) {
    for (; channel + Unit::chunk <= window.pixel_step; channel += Unit::chunk) {
        typename Unit::Bytes best = Unit::lowest_bytes();
        window.for_each(channel, [&](const std::int8_t* x) ZANT_LAMBDA_INLINE { best = Unit::larger(best, x, flip); });
        Unit::store_bytes(to + channel, best, flip);
    }
    return channel;
}

template <class Unit>
ZANT_NOINLINE void micro_max_pool(const MicroLayer& layer, const MicroCall& call) {
    const SignFlip flip = layer.flip();
    std::int8_t* to = call.y;
    for (Index y = call.rows.begin; y < call.rows.end; ++y) {
        for (Index x = 0; x < layer.width.output; ++x, to += layer.channels) {
            const PoolWindow window{layer, call, y, x};
            Index done = take_largest<Unit>(window, 0, flip, to);
            if constexpr (Unit::chunk > DspUnit::chunk) done = take_largest<DspUnit>(window, done, flip, to);
            if constexpr (Unit::chunk > 1) take_largest<PlainUnit>(window, done, flip, to);
        }
    }
}

/// What an average pool multiplies its inputs by, so that the scale of a small window's sum is well below 1.
constexpr std::int32_t pooling_gain(const MicroLayer& layer) { return layer.taps() <= 1024 ? 256 : 1; }

/// Its multiplier is that of a window with one input, and it divides that by their number. Workspace: [128 sums]
template <class Unit>
ZANT_NOINLINE void micro_average_pool(const MicroLayer& layer, const MicroCall& call) {
    constexpr Index most_columns = micro_tile * micro_columns;
    const SignFlip flip = layer.flip();
    const std::int32_t gain = pooling_gain(layer);
    auto* const sums = reinterpret_cast<MicroWord*>(call.work);
    MicroRounding rounding{layer, call.packed};
    const std::int32_t undivided = rounding.multipliers[0];
    MicroWord multipliers[micro_tile]{};
    rounding.multipliers = multipliers;
    std::int32_t divisor = 0;

    std::int8_t* to = call.y;
    for (Index y = call.rows.begin; y < call.rows.end; ++y) {
        for (Index x = 0; x < layer.width.output; ++x, to += layer.channels) {
            const PoolWindow window{layer, call, y, x};
            const auto inputs = static_cast<std::int32_t>(window.rows * window.columns);
            if (const auto count = layer.counts_padding ? static_cast<std::int32_t>(layer.taps()) : inputs;
                count != divisor) {
                divisor = count;
                for (MicroWord& multiplier : multipliers) multiplier = undivided / count;
            }
            const std::int32_t start = -call.packed[micro_header::x_zero] * inputs * gain;
            for (Index column = 0; column < layer.channels; column += most_columns) {
                const Index columns = lesser(most_columns, layer.channels - column);
                Index i = 0;
                for (; i + Unit::lanes <= columns; i += Unit::lanes) {
                    typename Unit::Sums group = Unit::all(start);
                    window.for_each(column + i, [&](const std::int8_t* at)
                                                    ZANT_LAMBDA_INLINE { Unit::add_scaled(group, at, flip, gain); });
                    Unit::store_sums(sums + i, group);
                }
                for (; i < columns; ++i) {
                    std::int32_t sum = start;
                    window.for_each(column + i,
                                    [&](const std::int8_t* at) ZANT_LAMBDA_INLINE { sum += (*at ^ flip) * gain; });
                    sums[i] = sum;
                }
                round_block<Unit>(rounding, {sums, 0, to + column, 0, 1, 0, columns});
            }
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
