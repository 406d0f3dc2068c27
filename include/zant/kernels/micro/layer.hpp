// A layer of a quantized network on a microcontroller: its geometry, and the layout of its constants and its workspace.
//
// These kernels share no loops with those for desktops. A microcontroller has no cache to tile for and little RAM, so
// they go through an image in the order in which it lies, a few pixels at a time. That lets a result overwrite its own
// input, and lets several layers run in strips of rows. They use no floats, and no `Grid` or tail.
//
// Every tensor is dense bytes with its channels last. A layer computes 32-bit sums, and rounding.hpp makes bytes of
// them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "../../simd/micro_helium.hpp"
#include "../../simd/micro_unit.hpp"
#include "../grid.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <MicroUnit Kind>
using UnitOf = std::conditional_t<Kind == MicroUnit::helium, HeliumUnit,
                                  std::conditional_t<Kind == MicroUnit::dsp, DspUnit, PlainUnit>>;

/// What packing and planning need to know of a unit.
struct UnitSizes {
    Index chunk;
    Index step;
    Index lanes;
    Index staged_bytes;
    std::int32_t staged_offset;
};

template <class Unit>
inline constexpr UnitSizes sizes_of_unit{Unit::chunk, Unit::step, Unit::lanes, sizeof(typename Unit::Staged),
                                         Unit::staged_offset};

constexpr UnitSizes sizes_of(MicroUnit unit) {
    if (unit == MicroUnit::helium) return sizes_of_unit<HeliumUnit>;
    return unit == MicroUnit::dsp ? sizes_of_unit<DspUnit> : sizes_of_unit<PlainUnit>;
}

/// One axis of a window, with the meanings of `Axis`.
struct MicroAxis {
    Index input = 1;
    Index output = 1;
    Index kernel = 1;
    Index stride = 1;
    Index dilation = 1;
    Index pad = 0;

    [[nodiscard]] ZANT_INLINE constexpr Index origin(Index position) const { return position * stride - pad; }
    [[nodiscard]] ZANT_INLINE constexpr Index span(Index outputs = 1) const {
        return (outputs - 1) * stride + (kernel - 1) * dilation + 1;
    }
    [[nodiscard]] ZANT_INLINE constexpr bool has(Index position) const { return position >= 0 && position < input; }
    [[nodiscard]] ZANT_INLINE constexpr bool is_inside(Index position) const {
        return origin(position) >= 0 && origin(position) + span() <= input;
    }
    /// The inputs from the first that these outputs read to the last.
    [[nodiscard]] constexpr Range inputs_of(Range outputs) const {
        return {clamped(origin(outputs.begin), 0, input), clamped(origin(outputs.end - 1) + span(), 0, input)};
    }
};
ZANT_FIELDS(MicroAxis, input, output, kernel, stride, dilation, pad)

/// `convolve` takes four pixels at a time, and `multiply_rows` one, as a fully connected layer has.
enum class MicroOp : std::uint8_t {
    convolve,
    multiply_rows,
    depthwise,
    max_pool,
    average_pool,
    add,
    multiply,
    softmax
};

/// The packed constants of a layer begin with these words. Zero points are those of signed bytes.
namespace micro_header {
inline constexpr Index x_zero = 0;
inline constexpr Index result_zero = 1;
/// A sum stands for sum * multiplier / 2^shift steps of the result.
inline constexpr Index shift = 2;
inline constexpr Index words = 3;
}  // namespace micro_header

/// A register tile has four sums, and a convolution rounds this many channels at a time.
inline constexpr Index micro_tile = 4;
inline constexpr Index micro_columns = 32;

struct MicroLayer {
    MicroOp op = MicroOp::convolve;
    bool unsigned_input = false;
    /// Of the second operand of `add` and `multiply`. With `broadcasts` it is one pixel, which serves for all.
    bool unsigned_second = false;
    bool broadcasts = false;
    /// Whether all channels share one multiplier.
    bool has_one_scale = false;
    /// Whether each result goes through a table: for an activation, a narrower clamp, or an unsigned type.
    bool has_table = false;
    /// ONNX's count_include_pad.
    bool counts_padding = false;
    Index batch = 1;
    MicroAxis height;
    MicroAxis width;
    Index channels = 1;
    Index outputs = 1;
    Index groups = 1;

    [[nodiscard]] ZANT_INLINE constexpr SignFlip flip() const { return unsigned_input ? INT8_MIN : 0; }
    [[nodiscard]] ZANT_INLINE constexpr Index taps() const { return height.kernel * width.kernel; }
    [[nodiscard]] ZANT_INLINE constexpr Index input_row() const { return width.input * channels; }
    [[nodiscard]] ZANT_INLINE constexpr Index output_row() const { return width.output * outputs; }
    [[nodiscard]] constexpr bool has_weights() const { return op <= MicroOp::depthwise; }
    [[nodiscard]] constexpr bool has_second() const { return op == MicroOp::add || op == MicroOp::multiply; }

    /// The terms of one sum.
    [[nodiscard]] constexpr Index depth() const { return taps() * (channels / groups); }

    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(batch * height.output * output_row()) *
               static_cast<double>(has_weights() ? depth() : taps());
    }

    // Packed constants, in words: [header][the table, if any][multipliers][starts][weights]
    //
    // A *start* is what a channel's sum begins with: its bias, less the part of the input's zero point. The layers
    // without weights keep their own constants in the place of the starts. Weights are bytes:
    //     convolve         [output][depth, padded to the unit's step]
    //     multiply_rows    [4 outputs][chunk of that depth][output][byte]
    //     depthwise        [the unit's lanes][tap][lane]
    [[nodiscard]] ZANT_INLINE constexpr Index multipliers_at() const {
        return micro_header::words + (has_table ? 64 : 0);
    }
    [[nodiscard]] ZANT_INLINE constexpr Index starts_at() const {
        return multipliers_at() + (has_one_scale ? micro_tile : outputs);
    }
    [[nodiscard]] ZANT_INLINE constexpr Index weights_at() const { return starts_at() + round_up(outputs, micro_tile); }

    [[nodiscard]] constexpr Index packed_words(const UnitSizes& unit) const {
        switch (op) {
            case MicroOp::convolve: return weights_at() + outputs * round_up(depth(), unit.step) / 4;
            case MicroOp::multiply_rows:
                return weights_at() + round_up(outputs, micro_tile) * round_up(depth(), unit.step) / 4;
            case MicroOp::depthwise: return weights_at() + round_up(outputs, unit.lanes) * taps() / 4;
            case MicroOp::softmax: return starts_at() + 256;
            default: return starts_at() + 3;
        }
    }

    /// How many pixels a depthwise layer rounds at a time.
    [[nodiscard]] constexpr Index depthwise_pixels() const { return greater(micro_tile * micro_columns / channels, 1); }

    /// Each kernel's file has the layout of its workspace.
    [[nodiscard]] constexpr Index work_bytes(const UnitSizes& unit) const {
        // A pointer is counted as on a 64-bit target, so that a plan is the same everywhere.
        constexpr Index pointer_bytes = 8;
        const Index padded = round_up(depth(), unit.step);
        switch (op) {
            case MicroOp::convolve:
                return 4 * micro_tile * micro_columns + micro_tile * padded / unit.chunk * unit.staged_bytes +
                       width.kernel * (channels / groups) + (channels / groups % unit.chunk != 0 ? padded : 0);
            case MicroOp::multiply_rows: return 4 * micro_columns + (unsigned_input || padded != channels ? padded : 0);
            case MicroOp::depthwise: return pointer_bytes * taps() + 4 * depthwise_pixels() * channels + channels;
            case MicroOp::max_pool: return 0;
            default: return 4 * micro_tile * micro_columns;
        }
    }

    /// How far below its input the result must begin to overwrite none of it too early, in bytes. The whole result's
    /// size says that the two cannot overlap.
    [[nodiscard]] constexpr Index lead() const {
        const Index result = batch * height.output * output_row();
        if (op >= MicroOp::add) return 0;
        if (batch > 1) return result;
        // How many pixels, from a pixel on, may be written before its input is last read. A convolution copies its
        // inputs first, but once for each group, and a depthwise layer rounds only whole pixels.
        Index ahead = op == MicroOp::convolve || op == MicroOp::depthwise ? 0 : 1;
        if (op == MicroOp::convolve && groups > 1) ahead = micro_tile;
        const auto first_input = [&](Index y, Index x) {
            return clamped(height.origin(y), 0, height.input) * input_row() +
                   clamped(width.origin(x), 0, width.input) * channels;
        };
        Index most = 0;
        for (Index y = 0; y < height.output; ++y) {
            for (Index x = 0; x < width.output; ++x)
                most = greater(most, (y * width.output + x + ahead) * outputs - first_input(y, x));
        }
        return lesser(most, result);
    }
};
ZANT_FIELDS(MicroLayer, op, unsigned_input, unsigned_second, broadcasts, has_one_scale, has_table, counts_padding,
            batch, height, width, channels, outputs, groups)

/// A call of a layer for some rows of one image.
struct MicroCall {
    /// Row `first_row` of the input. The rows before it need not exist.
    const std::int8_t* x;
    Index first_row;
    /// These two are at the first of `rows`.
    const std::int8_t* second;
    std::int8_t* y;
    Range rows;
    const MicroWord* packed;
    std::int8_t* work;

    [[nodiscard]] ZANT_INLINE const std::int8_t* row(const MicroLayer& layer, Index position) const {
        return x + (position - first_row) * layer.input_row();
    }
};

/// Fills `count` bytes with the input's zero point, as the input stores it.
ZANT_INLINE void fill_with_padding(const MicroLayer& layer, const MicroCall& call, std::int8_t* to, Index count) {
    __builtin_memset(to, call.packed[micro_header::x_zero] ^ layer.flip(), static_cast<std::size_t>(count));
}

}  // namespace zant::inline ZANT_TARGET::detail
