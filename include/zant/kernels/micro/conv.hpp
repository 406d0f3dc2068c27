// Convolutions and fully connected layers on a microcontroller.
//
//     for each 4 output pixels:          their windows are *staged*: copied side by side, in the unit's own form
//       for each 32 output channels:
//         for each of them:              4 sums in registers, so a weight is read from flash once for 4 pixels
//         round the 4 x 32 sums
//
// A fully connected layer has one pixel, so its register tile is 4 channels instead, and it reads its input in place.
#pragma once

#include <cstdint>

#include "rounding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Multiplies four staged windows by `columns` filters of `depth` bytes. The sums of a pixel are one row of `sums`.
template <class Unit>
ZANT_NOINLINE void multiply_staged(const typename Unit::Staged* staged, const std::int8_t* weights, Index depth,
                                   const MicroWord* starts, MicroWord* sums, Index columns) {
    const typename Unit::Staged* const end = staged + micro_tile * depth / Unit::chunk;
    for (const MicroWord* const last = sums + columns; sums != last; ++sums) {
        const std::int32_t start = *starts++;
        std::int32_t tile[micro_tile]{start, start, start, start};
        const typename Unit::Staged* x = staged;
        do {
            ZANT_UNROLL
            for (Index k = 0; k < Unit::step / Unit::chunk; ++k) {
                // Not const, or GCC 12 keeps it in memory.
                typename Unit::Chunk w = Unit::load(weights);
                ZANT_UNROLL
                for (std::int32_t& sum : tile) sum = Unit::dot(sum, Unit::load_staged(x), w);
            }
        } while (x != end);
        ZANT_UNROLL
        for (Index pixel = 0; pixel < micro_tile; ++pixel) sums[pixel * micro_columns] = tile[pixel];
    }
}

/// Stages `count` bytes, at least one, of a pixel's window. Returns where its next chunk goes.
template <class Unit>
ZANT_INLINE auto stage_bytes(const std::int8_t* from, Index count, SignFlip flip, typename Unit::Staged* to) {
    const std::int8_t* const end = from + count;
    do {
        Unit::stage(from, flip, to);
        to += micro_tile;
    } while (from < end);
    return to;
}

/// Stages four pixels that lie one after the other.
template <class Unit>
ZANT_NOINLINE void stage_pixels(const std::int8_t* from, Index channels, SignFlip flip, typename Unit::Staged* to) {
    ZANT_UNROLL
    for (Index i = 0; i < micro_tile; ++i) stage_bytes<Unit>(from + i * channels, channels, flip, to + i);
}

/// Stages the windows of a group of channels.
template <class Unit>
class WindowStager {
public:
    using Staged = typename Unit::Staged;

    /// `spare` has room for one row of a window of padding, and then, if the taps are not whole chunks, for one window.
    ZANT_INLINE WindowStager(const MicroLayer& layer, const MicroCall& call, std::int8_t* spare)
        : layer_{layer}, call_{call}, inputs_{layer.channels / layer.groups}, padding_{spare} {
        fill_with_padding(layer, call, spare, layer.width.kernel * inputs_);
    }

    /// `first` counts the output pixels of the call's rows.
    ZANT_NOINLINE void stage(Index first, Index count, Index group, Staged* to) const {
        Index y = call_.rows.begin + first / layer_.width.output;
        Index x = first % layer_.width.output;
        for (Index i = 0; i < count; ++i) {
            stage_window(y, x, group, to + i);
            if (++x < layer_.width.output) continue;
            x = 0;
            ++y;
        }
    }

private:
    ZANT_INLINE void stage_window(Index y, Index x, Index group, Staged* to) const {
        const SignFlip flip = layer_.flip();
        if (inputs_ % Unit::chunk == 0) {
            for_each_run(y, x, group, [&](const std::int8_t* from, Index count) ZANT_LAMBDA_INLINE {
                to = stage_bytes<Unit>(from, count, flip, to);
            });
            return;
        }
        std::int8_t* const window = padding_ + layer_.width.kernel * inputs_;
        std::int8_t* end = window;
        for_each_run(y, x, group, [&](const std::int8_t* from, Index count) ZANT_LAMBDA_INLINE {
            Unit::copy(end, from, count);
            end += count;
        });
        stage_bytes<Unit>(window, end - window, flip, to);
    }

    /// Calls `take(bytes, count)` for the parts of a window, in order.
    ZANT_INLINE void for_each_run(Index y, Index x, Index group, auto take) const {
        const MicroAxis height = layer_.height;
        const MicroAxis width = layer_.width;
        const Index inputs = inputs_;
        const Index left = width.origin(x);
        const Index row_bytes = layer_.input_row();
        Index row = height.origin(y);
        const bool has_dense_rows = layer_.groups == 1 && width.dilation == 1;
        if (has_dense_rows && width.is_inside(x) && height.is_inside(y)) [[likely]] {
            const std::int8_t* const first = call_.row(layer_, row) + left * inputs;
            for (Index i = 0; i < height.kernel; ++i)
                take(first + i * height.dilation * row_bytes, width.kernel * inputs);
            return;
        }
        for (Index rows = height.kernel; rows > 0; --rows, row += height.dilation) {
            for (Index tap = 0, taps = 0; tap < width.kernel; tap += taps) {
                const Index column = left + tap * width.dilation;
                const bool exists = height.has(row) && width.has(column);
                // A run ends at an edge of the image.
                taps = width.kernel - tap;
                if (height.has(row) && column < width.input)
                    taps = has_dense_rows ? lesser(taps, exists ? width.input - column : -column) : 1;
                take(exists ? call_.row(layer_, row) + column * layer_.channels + group * inputs : padding_,
                     taps * inputs);
            }
        }
    }

    const MicroLayer& layer_;
    const MicroCall& call_;
    Index inputs_;
    std::int8_t* padding_;
};

/// Workspace: [4 x 32 sums][4 staged windows][the stager's spare bytes]
template <class Unit>
ZANT_NOINLINE void micro_convolve(const MicroLayer& layer, const MicroCall& call) {
    const Index depth = round_up(layer.depth(), Unit::step);
    const Index filters = layer.outputs / layer.groups;
    auto* const sums = reinterpret_cast<MicroWord*>(call.work);
    auto* const staged = reinterpret_cast<typename Unit::Staged*>(sums + micro_tile * micro_columns);
    const WindowStager<Unit> stager{layer, call,
                                    reinterpret_cast<std::int8_t*>(staged + micro_tile * depth / Unit::chunk)};
    const MicroRounding rounding{layer, call.packed};
    const MicroWord* const starts = call.packed + layer.starts_at();
    const auto* const weights = reinterpret_cast<const std::int8_t*>(call.packed + layer.weights_at());

    // Windows of one pixel that follow each other need no search. Their last chunk may reach into the next pixel.
    const auto is_plain = [](const MicroAxis& axis) {
        return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output && axis.pad == 0;
    };
    const bool is_pointwise = is_plain(layer.height) && is_plain(layer.width) && layer.groups == 1;
    const Index pixels = (call.rows.end - call.rows.begin) * layer.width.output;
    const Index plain_pixels =
        is_pointwise ? pixels - (ceil_div(round_up(layer.channels, Unit::chunk), layer.channels) - 1) : 0;

    SumBlock block{sums, micro_columns, nullptr, layer.outputs, 0, 0, 0};
    for (Index pixel = 0; pixel < pixels; pixel += micro_tile) {
        block.rows = lesser(micro_tile, pixels - pixel);
        for (Index group = 0; group < layer.groups; ++group) {
            if (pixel + micro_tile <= plain_pixels) {
                stage_pixels<Unit>(call.row(layer, call.rows.begin) + pixel * layer.channels, layer.channels,
                                   layer.flip(), staged);
            } else {
                stager.stage(pixel, block.rows, group, staged);
            }
            const Index end = (group + 1) * filters;
            for (block.column = group * filters; block.column < end; block.column += micro_columns) {
                block.columns = lesser(micro_columns, end - block.column);
                block.to = call.y + pixel * layer.outputs + block.column;
                multiply_staged<Unit>(staged, weights + block.column * depth, depth, starts + block.column, sums,
                                      block.columns);
                round_block<Unit>(rounding, block);
            }
        }
    }
}

/// Multiplies one row of `depth` signed bytes by `columns` filters, which it rounds up to a multiple of four.
template <class Unit>
ZANT_NOINLINE void multiply_row(const std::int8_t* row, const std::int8_t* weights, Index depth,
                                const MicroWord* starts, MicroWord* sums, Index columns) {
    const std::int8_t* const end = row + depth;
    for (const MicroWord* const last = sums + columns; sums < last; sums += micro_tile, starts += micro_tile) {
        std::int32_t tile[micro_tile]{starts[0], starts[1], starts[2], starts[3]};
        const std::int8_t* x = row;
        do {
            ZANT_UNROLL
            for (Index k = 0; k < Unit::step / Unit::chunk; ++k) {
                typename Unit::Chunk inputs = Unit::load(x);
                ZANT_UNROLL
                for (std::int32_t& sum : tile) sum = Unit::dot(sum, Unit::load(weights), inputs);
            }
        } while (x != end);
        ZANT_UNROLL
        for (Index i = 0; i < micro_tile; ++i) sums[i] = tile[i];
    }
}

/// Workspace: [32 sums][a signed copy of the row, if that is unsigned or not whole steps]
template <class Unit>
ZANT_NOINLINE void micro_multiply_rows(const MicroLayer& layer, const MicroCall& call) {
    const Index depth = round_up(layer.channels, Unit::step);
    auto* const sums = reinterpret_cast<MicroWord*>(call.work);
    const MicroRounding rounding{layer, call.packed};
    const auto* const weights = reinterpret_cast<const std::int8_t*>(call.packed + layer.weights_at());
    for (Index y = call.rows.begin; y < call.rows.end; ++y) {
        const std::int8_t* row = call.row(layer, y);
        if (layer.unsigned_input || depth != layer.channels) {
            auto* const copy = reinterpret_cast<std::int8_t*>(sums + micro_columns);
            for (Index i = 0; i < layer.channels; ++i) copy[i] = static_cast<std::int8_t>(row[i] ^ layer.flip());
            row = copy;
        }
        std::int8_t* const to = call.y + (y - call.rows.begin) * layer.outputs;
        for (Index column = 0; column < layer.outputs; column += micro_columns) {
            const Index columns = lesser(micro_columns, layer.outputs - column);
            multiply_row<Unit>(row, weights + column * depth, depth, call.packed + layer.starts_at() + column, sums,
                               columns);
            round_block<Unit>(rounding, {sums, 0, to + column, 0, 1, column, columns});
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
