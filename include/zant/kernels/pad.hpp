// Padding of any element type, in one pass that keeps the input's layout.
//
//     for each line of the result:     lines run along the last padded axis
//       find its line of the input, or fill it with the constant
//       copy that line, and write the padding at both of its ends
#pragma once

#include <cstddef>
#include <cstdint>

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

enum class PadMode : std::uint8_t { constant, reflect, edge, wrap };

/// The inputs are the tensor and the padding's value. The result is dense, and is written a line at a time.
struct PadKernel {
    PadMode mode = PadMode::constant;
    Index element_bytes = float_bytes;
    /// The input's axes in memory order, up to the last padded one, along which the lines run.
    Dims sizes;
    Dims strides;
    Dims before;
    Dims padded;
    /// The elements of the axes after that one. They are dense, and are copied as one unit.
    Index unit = 1;

    [[nodiscard]] constexpr Index items() const { return padded.product(0, padded.size() - 1); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    /// The input that stands at `position` of the result, or -1 for the constant.
    [[nodiscard]] constexpr Index source(Index axis, Index position) const {
        const Index size = sizes[axis];
        const Index at = position - before[axis];
        if (at >= 0 && at < size) return at;
        if (mode == PadMode::constant) return -1;
        if (mode == PadMode::edge || size == 1) return at < 0 ? 0 : size - 1;
        if (mode == PadMode::wrap) return (at % size + size) % size;
        const Index period = 2 * size - 2;
        const Index phase = magnitude(at) < period ? magnitude(at) : magnitude(at) % period;
        return lesser(phase, period - phase);
    }

    /// The few padded elements of a dense line of 4-byte elements: where each goes, and which of the line it is.
    struct ShortEnds {
        static constexpr Index most = 16;
        /// -1 for other lines.
        Index count = -1;
        Index to[most];
        Index from[most];
    };

    [[nodiscard]] ShortEnds short_ends() const {
        ShortEnds ends{};
        const Index units = padded.back() - sizes.back();
        if (element_bytes != float_bytes || strides.back() != unit || units * unit > ShortEnds::most) return ends;
        ends.count = units * unit;
        for (Index i = 0; i < ends.count; ++i) {
            ends.to[i] = i < before.back() * unit ? i : i + sizes.back() * unit;
            ends.from[i] = source(sizes.size() - 1, ends.to[i] / unit) * unit + i % unit;
        }
        return ends;
    }

    void write_float_lines(const float* from, const float* value, float* to, Index lines, const ShortEnds& ends) const {
        const Index from_step = lines > 1 ? strides[sizes.size() - 2] : 0;
        const Index to_step = padded.back() * unit;
        const Index first = before.back() * unit;
        const Index length = sizes.back() * unit;
        const bool is_constant = mode == PadMode::constant;
        for (; lines > 0; --lines, from += from_step, to += to_step) {
            copy_row(from, to + first, length);
            for (Index i = 0; i < ends.count; ++i)
                __builtin_memcpy(to + ends.to[i], is_constant ? value : from + ends.from[i], float_bytes);
        }
    }

    void run(const Call& call, Range lines) const {
        const Index last = sizes.size() - 1;
        const Index line_bytes = padded.back() * unit * element_bytes;
        Dims position = padded;
        for (Index axis = last - 1, rest = lines.begin; axis >= 0; rest /= padded[axis--])
            position[axis] = rest % padded[axis];
        const ShortEnds ends = short_ends();
        for (Index line = lines.begin; line < lines.end; ++line) {
            std::byte* to = call.output<std::byte>() + line * line_bytes;
            Index offset = 0;
            bool is_padding = false;
            for (Index axis = 0; axis < last; ++axis) {
                const Index at = source(axis, position[axis]);
                is_padding = is_padding || at < 0;
                offset += at * strides[axis];
            }
            if (is_padding) {
                fill_units(call.input<std::byte>(1), to, padded.back());
            } else if (ends.count >= 0) {
                // All lines up to the padding of the axis before, in one loop.
                const Index inside = last > 0 ? before[last - 1] + sizes[last - 1] - position[last - 1] : 1;
                const Index count = last > 0 && inside <= sizes[last - 1] ? clamped(inside, 1, lines.end - line) : 1;
                write_float_lines(call.input(0) + offset, call.input(1), reinterpret_cast<float*>(to), count, ends);
                line += count - 1;
                if (last > 0) position[last - 1] += count - 1;
            } else {
                write_line(call.input<std::byte>(0) + offset * element_bytes, call.input<std::byte>(1), to);
            }
            for (Index axis = last - 1; axis >= 0 && ++position[axis] == padded[axis]; --axis) position[axis] = 0;
        }
    }

    void write_line(const std::byte* from, const std::byte* value, std::byte* to) const {
        const Index bytes = unit * element_bytes;
        const Index step = strides.back() * element_bytes;
        const Index end = before.back() + sizes.back();
        const auto copy_units = [&](Index first, Index last) {
            for (Index i = first; i < last; ++i) {
                const std::byte* at = from + source(sizes.size() - 1, i) * step;
                if (bytes == float_bytes) {
                    __builtin_memcpy(to + i * bytes, at, float_bytes);
                } else {
                    __builtin_memcpy(to + i * bytes, at, static_cast<std::size_t>(bytes));
                }
            }
        };
        if (step == bytes) {
            __builtin_memcpy(to + before.back() * bytes, from, static_cast<std::size_t>(sizes.back() * bytes));
        } else {
            copy_units(before.back(), end);
        }
        if (mode == PadMode::constant) {
            fill_units(value, to, before.back());
            fill_units(value, to + end * bytes, padded.back() - end);
        } else {
            copy_units(0, before.back());
            copy_units(end, padded.back());
        }
    }

    void fill_units(const std::byte* value, std::byte* to, Index units) const {
        const Index count = units * unit;
        if (element_bytes == float_bytes) {
            fill(reinterpret_cast<float*>(to), count, load_one(reinterpret_cast<const float*>(value)));
        } else if (element_bytes == 1) {
            __builtin_memset(to, static_cast<int>(*value), static_cast<std::size_t>(count));
        } else {
            for (Index i = 0; i < count; ++i)
                __builtin_memcpy(to + i * element_bytes, value, static_cast<std::size_t>(element_bytes));
        }
    }
};
ZANT_FIELDS(PadKernel, mode, element_bytes, sizes, strides, before, padded, unit)

/// Pads `input`, which is not empty, to `result`. The axes of all three arguments are in memory order.
constexpr PadKernel plan_pad(const Layout& input, const Dims& before, const Shape& result, PadMode mode,
                             Index element_bytes) {
    PadKernel kernel;
    kernel.mode = mode;
    kernel.element_bytes = element_bytes;
    Index axes = input.rank();
    for (; axes > 1 && input.shape[axes - 1] == result[axes - 1]; --axes) {
        if (result[axes - 1] > 1 && input.strides[axes - 1] != kernel.unit) break;
        kernel.unit *= result[axes - 1];
    }
    kernel.sizes = part(input.shape, 0, axes);
    kernel.strides = part(input.strides, 0, axes);
    kernel.before = part(before, 0, axes);
    kernel.padded = part(result, 0, axes);
    return kernel;
}

}  // namespace zant::inline ZANT_TARGET::detail
