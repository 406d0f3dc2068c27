// Makes the constants of a microcontroller's layer from real scales. kernels/micro/layer.hpp has their layout.
#pragma once

#include <cstdint>

#include "lower_micro.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The nearest integer; halves go away from zero.
constexpr std::int32_t nearest_word(double x) { return static_cast<std::int32_t>(x < 0 ? x - 0.5 : x + 0.5); }
constexpr double absolute(double x) { return x < 0 ? -x : x; }

/// Any sum but 0 saturates from the bound on. A NaN becomes 0, so that it reaches no conversion to an integer.
constexpr double held_scale(double scale) {
    constexpr double bound = 512;
    return scale > bound ? bound : (scale < -bound ? -bound : (absolute(scale) > 0 ? scale : 0));
}

/// How a layer's rounded sums become its result: `form` has the clamp and the type, and `table` may follow.
struct MicroEnding {
    IntegerForm form;
    const std::uint8_t* table = nullptr;

    /// The kernels round to signed bytes.
    [[nodiscard]] constexpr std::int32_t zero() const { return form.zero - (form.signed_rounding ? 0 : 128); }
    [[nodiscard]] constexpr std::int32_t lowest() const { return nearest_word(form.low) + zero(); }
    [[nodiscard]] constexpr std::int32_t highest() const { return nearest_word(form.high) + zero(); }
    [[nodiscard]] constexpr bool is_plain() const {
        return form.signed_rounding && lowest() == INT8_MIN && highest() == INT8_MAX;
    }

    /// Sets what the layer's constants depend on. A layer with weights may have one scale too.
    constexpr void complete(MicroLayer& layer) const {
        layer.has_table = layer.op != MicroOp::max_pool && (table != nullptr || !is_plain());
        layer.has_one_scale = !layer.has_weights();
    }

    [[nodiscard]] constexpr std::uint8_t operator()(std::int8_t rounded) const {
        const auto bits =
            static_cast<std::uint8_t>(clamped(rounded, lowest(), highest()) + (form.signed_rounding ? 0 : 128));
        return table != nullptr ? table[bits] : bits;
    }
};

/// One output channel as the kernels compute it: (sum + bias) * scale, with weights that are multiplied by `shrinkage`.
struct IntegerChannel {
    double scale = 0;
    std::int32_t bias = 0;
    double shrinkage = 1;

    /// `real` is in steps of the result.
    constexpr explicit IntegerChannel(const ChannelScaling& real) : scale{real.scale} {
        // With the products of `longest_integer_sum`, a sum still fits a word.
        constexpr double largest_bias = 1e9;
        // A channel whose weights are tiny beside its bias gets coarser ones, as TFLite's converter gives it.
        if (const double least = absolute(real.bias) / largest_bias; absolute(scale) < least) {
            shrinkage = scale / least;
            scale = least;
        }
        if (absolute(scale) > 0 && absolute(real.bias) > 0) bias = nearest_word(real.bias / scale);
        scale = held_scale(scale);
    }
};

/// Writes the constants of one layer, in order. `to` has `packed_words` floats, whose bits are the words.
class MicroPacker {
public:
    constexpr MicroPacker(const MicroLayer& layer, MicroUnit unit, const MicroEnding& ending, float* to)
        : layer_{layer}, unit_{sizes_of(unit)}, ending_{ending}, to_{to} {
        for (Index i = 0; i < layer.packed_words(unit_); ++i) to[i] = 0;
    }

    /// `scaling(output)` is in steps of the result. `weight(output, position)` is signed, and a filter's positions run
    /// as its window lies in memory.
    constexpr void pack_weights(float x_zero, auto scaling, auto weight) {
        double largest = 0;
        for (Index n = 0; n < layer_.outputs; ++n) {
            const double scale = absolute(IntegerChannel{scaling(n)}.scale);
            largest = scale > largest ? scale : largest;
        }
        begin(x_zero, largest);
        const Index depth = layer_.depth();
        const std::int32_t offset =
            signed_zero(x_zero, layer_.unsigned_input) + (layer_.op == MicroOp::convolve ? unit_.staged_offset : 0);
        for (Index n = 0; n < layer_.outputs; ++n) {
            const IntegerChannel channel{scaling(n)};
            set_multiplier(n, channel.scale);
            std::int32_t start = channel.bias;
            for (Index k = 0; k < depth; ++k) {
                const std::int32_t own =
                    channel.shrinkage == 1 ? weight(n, k) : nearest_word(weight(n, k) * channel.shrinkage);
                start -= offset * own;
                set_byte(4 * layer_.weights_at() + place_of(n, k, depth), own);
            }
            set_word(layer_.starts_at() + n, start);
        }
    }

    /// `a` and `b` are the operands, and `step` is the result's scale. In a sum, a negative scale subtracts. That of a
    /// Softmax is positive.
    constexpr void pack_weightless(const DequantizeLinear& a, const DequantizeLinear& b, double step) {
        if (layer_.has_second()) pack_pair(a, b, step);
        if (layer_.op == MicroOp::softmax) pack_softmax(a.scale, step);
        if (layer_.op == MicroOp::average_pool)
            begin_with_one_scale(a.zero_point, a.scale / step / pooling_gain(layer_));
    }

private:
    constexpr void pack_pair(const DequantizeLinear& a, const DequantizeLinear& b, double step) {
        const std::int32_t b_zero = signed_zero(b.zero_point, layer_.unsigned_second);
        if (layer_.op == MicroOp::multiply) {
            begin_with_one_scale(a.zero_point, double{a.scale} * b.scale / step);
            set_word(layer_.starts_at(), b_zero);
            return;
        }
        // The larger factor has 21 bits, so that the sum of two products fits a word.
        const double larger = absolute(a.scale) > absolute(b.scale) ? absolute(a.scale) : absolute(b.scale);
        const double unit = larger > 0 ? larger / (1 << 21) : 1;
        begin_with_one_scale(a.zero_point, unit / step);
        const std::int32_t first = nearest_word(a.scale / unit);
        const std::int32_t second = nearest_word(b.scale / unit);
        set_word(layer_.starts_at(), first);
        set_word(layer_.starts_at() + 1, second);
        set_word(layer_.starts_at() + 2, -first * signed_zero(a.zero_point, layer_.unsigned_input) - second * b_zero);
    }

    constexpr void pack_softmax(double x_scale, double result_scale) {
        const auto first = static_cast<std::int32_t>(INT32_MAX / layer_.channels);
        begin_with_one_scale(0, 1 / result_scale / first);
        // exp(-x_scale), as the power of a number so near to 1 that three terms of its series are exact.
        constexpr int halvings = 20;
        const double small = (x_scale < 64 ? x_scale : 64) / (1 << halvings);
        double ratio = 1 - small + small * small / 2;
        for (int i = 0; i < halvings; ++i) ratio *= ratio;
        double power = first;
        for (Index distance = 0; distance < 256 && power >= 0.5; ++distance, power *= ratio)
            set_word(layer_.starts_at() + distance, nearest_word(power));
    }

    static constexpr std::int32_t signed_zero(float zero, bool is_unsigned) {
        return static_cast<std::int32_t>(zero) - (is_unsigned ? 128 : 0);
    }

    /// Writes the header and the table. The shift gives the `largest` scale a multiplier of 31 bits.
    constexpr void begin(float x_zero, double largest) {
        int shift = largest_micro_shift;
        while (largest * unit_of(shift) >= INT32_MAX) --shift;
        multiplier_unit_ = unit_of(shift);
        set_word(micro_header::x_zero, signed_zero(x_zero, layer_.unsigned_input));
        set_word(micro_header::result_zero, ending_.zero());
        set_word(micro_header::shift, shift);
        for (Index i = 0; i < 256 && layer_.has_table; ++i)
            set_byte(4 * micro_header::words + i, ending_(static_cast<std::int8_t>(i)));
    }

    constexpr void begin_with_one_scale(float x_zero, double scale) {
        begin(x_zero, absolute(held_scale(scale)));
        set_multiplier(0, held_scale(scale));
    }

    static constexpr double unit_of(int shift) { return static_cast<double>(std::int64_t{1} << shift); }

    constexpr void set_multiplier(Index output, double scale) {
        for (Index i = 0; i < (layer_.has_one_scale ? micro_tile : 1); ++i)
            set_word(layer_.multipliers_at() + (layer_.has_one_scale ? i : output),
                     nearest_word(scale * multiplier_unit_));
    }

    /// Where a weight lies among the packed ones.
    [[nodiscard]] constexpr Index place_of(Index output, Index position, Index depth) const {
        if (layer_.op == MicroOp::depthwise)
            return (output / unit_.lanes * depth + position) * unit_.lanes + output % unit_.lanes;
        const Index padded = round_up(depth, unit_.step);
        if (layer_.op == MicroOp::convolve) return output * padded + position;
        const Index own = output % micro_tile;
        return (output - own) * padded + (position / unit_.chunk * micro_tile + own) * unit_.chunk +
               position % unit_.chunk;
    }

    constexpr void set_word(Index position, std::int32_t word) { to_[position] = __builtin_bit_cast(float, word); }

    /// Each byte is set once. Words are little-endian.
    constexpr void set_byte(Index position, std::int32_t byte) {
        const auto bits = __builtin_bit_cast(std::uint32_t, to_[position / 4]) |
                          (static_cast<std::uint32_t>(byte) & 0xFFU) << position % 4 * 8;
        to_[position / 4] = __builtin_bit_cast(float, bits);
    }

    MicroLayer layer_;
    UnitSizes unit_;
    MicroEnding ending_;
    float* to_;
    double multiplier_unit_ = 0;
};

/// Reads dense weights in ONNX's layout as `pack_weights` takes them.
struct FilterOrder {
    Index output;
    Index input;
    Index inputs;

    constexpr FilterOrder(const IntegerAnchor& anchor, const Shape& weights) {
        const bool is_transposed = !anchor.geometry && !anchor.transB;
        inputs = weights[is_transposed ? 0 : 1];
        output = is_transposed ? 1 : weights.product(1, weights.size());
        input = is_transposed ? weights[1] : output / inputs;
    }

    [[nodiscard]] constexpr Index operator()(Index filter, Index position) const {
        return filter * output + position % inputs * input + position / inputs;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
