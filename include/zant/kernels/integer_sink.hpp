// What the integer kernels share: their inputs, the zero points' part in a sum, and the way from a sum to a result.
//
// The kernels multiply unsigned inputs by signed weights, and shift the other two types into those. With zero points a
// and b, the sum over a window of K elements is
//
//     sum (x - a)(w - b)  =  sum x w  -  a sum w  -  b (sum x - K a)
//
// The last two terms are where a sum starts. The weights' sums are packed with them.
#pragma once

#include <cstdint>

#include "../simd/bytes.hpp"
#include "transfer.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The positions of an integer kernel's inputs. Zero points are int32; all after the input's may be absent.
namespace integer_input {
inline constexpr Index x = 0;
inline constexpr Index packed = 1;
inline constexpr Index x_zero = 2;
/// These three have an element for each output channel. Without scales, the result is the int32 sum.
inline constexpr Index weight_zeros = 3;
inline constexpr Index scales = 4;
inline constexpr Index bias = 5;
/// 256 bytes that replace a rounded result.
inline constexpr Index table = 6;
}  // namespace integer_input

/// Up to this many products of bytes, a sum cannot pass 32 bits.
inline constexpr Index longest_integer_sum = INT32_MAX / (255 * 255);

struct IntegerForm {
    bool signed_input = false;
    bool signed_weights = true;
    /// Whether the weights' zero points differ from the middle of their type.
    bool has_weight_zeros = false;
    /// Whether sum * scale + bias is held between `low` and `high`, rounded, and added to `zero`, to give a byte.
    bool rounds = false;
    /// Of that byte, and of the table's if there is one.
    bool signed_rounding = false;
    bool signed_result = false;
    float low = 0;
    float high = 0;
    std::int32_t zero = 0;

    [[nodiscard]] constexpr std::uint8_t input_sign() const { return signed_input ? 0x80 : 0; }

    /// Takes a QuantizeLinear to bytes with a positive scale, which the scales and the bias are divided by, and a clamp
    /// before it.
    constexpr void round_to(const auto& quantize, const auto& clamp) {
        const auto held = [&](float bound) {
            const float least = quantize.min - quantize.zero_point;
            const float most = quantize.max - quantize.zero_point;
            const float steps = bound / quantize.scale;
            return steps < least ? least : (steps > most ? most : steps);
        };
        rounds = true;
        signed_rounding = signed_result = quantize.min < 0;
        low = held(clamp.min < clamp.max ? clamp.min : clamp.max);
        high = held(clamp.max);
        zero = static_cast<std::int32_t>(quantize.zero_point);
    }

    /// A stored weight as the kernels multiply by it.
    [[nodiscard]] constexpr std::int8_t shifted(std::uint8_t weight) const {
        return static_cast<std::int8_t>(signed_weights ? weight : weight ^ 0x80U);
    }
};
ZANT_FIELDS(IntegerForm, signed_input, signed_weights, has_weight_zeros, rounds, signed_rounding, signed_result, low,
            high, zero)

/// Whether scales or biases are so small that no sum overflows with them, which could make a NaN of it.
inline bool can_scale_sums(const auto& numbers) {
    bool small = true;
    for (const float number : numbers) small = small && number > -1e28F && number < 1e28F;
    return small;
}

/// Where a tile leaves its sums: as words, or with a `rounder` as bytes.
struct SumTarget {
    std::uint8_t* data;
    /// In bytes.
    Index stride;
    const ByteRounder* rounder = nullptr;
    /// From the block's first column on, in whole vectors.
    const float* scales = nullptr;
    const float* bias = nullptr;
};

/// What the sums start from, in whole vectors and whole tiles.
struct SumStart {
    const float* words;
    Index stride;
};

/// A tile's starts from `row` and `column` of its block on.
template <Index Height, Index Vectors>
ZANT_INLINE void start_sums(Sums (&sums)[Height * Vectors], const SumStart& start, Index row, Index column) {
    if (start.stride == 0) [[likely]] {
        ZANT_UNROLL
        for (Index i = 0; i < Height * Vectors; ++i)
            sums[i] = sums_from(load_words(start.words + column + i % Vectors * lanes));
        return;
    }
    const float* words = start.words + row * start.stride + column;
    ZANT_UNROLL
    for (Index r = 0; r < Height; ++r, words = untracked(words + start.stride)) {
        ZANT_UNROLL
        for (Index v = 0; v < Vectors; ++v) sums[r * Vectors + v] = sums_from(load_words(words + v * lanes));
    }
}

/// Writes the first `rows` rows of a tile from `row` and `column` of its block on. The last vector has `last` lanes.
template <Index Height, Index Vectors>
ZANT_INLINE void write_sums(const Sums (&sums)[Height * Vectors], const SumTarget& target, Index row, Index rows,
                            Index column, Index last) {
    const Index stride = target.stride;
    std::uint8_t* to = target.data + row * stride;
    if (target.rounder == nullptr) [[unlikely]] {
        ZANT_UNROLL
        for (Index r = 0; r < Height; ++r, to = untracked(to + stride)) {
            if (r >= rows) continue;
            ZANT_UNROLL
            for (Index v = 0; v < Vectors; ++v) {
                store_up_to(reinterpret_cast<float*>(to) + column + v * lanes, as_floats(total(sums[r * Vectors + v])),
                            lanes > 1 && v == Vectors - 1 ? last : lanes);
            }
        }
        return;
    }
    const float* const scales = target.scales + column;
    const float* const bias = target.bias + column;
    const ByteRounder round = *target.rounder;
    // Four vectors are rounded together, so whole rows of them go in groups.
    constexpr Index group = Vectors == 1 ? 4 : (Vectors == 2 ? 2 : 1);
    to += column;
    ZANT_UNROLL
    for (Index first = 0; first < Height; first += group) {
        Floats reals[4];
        ZANT_UNROLL
        for (Index i = 0; i < 4; ++i) {
            const Index at = lesser(first * Vectors + lesser(i, group * Vectors - 1), Height * Vectors - 1);
            reals[i] =
                fma(converted(total(sums[at])), load(scales + at % Vectors * lanes), load(bias + at % Vectors * lanes));
        }
        const Packed bytes = round(reals);
        ZANT_UNROLL
        for (Index r = 0; r < group; ++r, to = untracked(to + stride)) {
            if (first + r < Height && first + r < rows) store_quarters<Vectors>(to, bytes, r * Vectors, last);
        }
    }
}

/// A `Sink` for sums.
class IntegerSink {
public:
    // NOLINTNEXTLINE(*-member-init): `select` fills the arrays.
    IntegerSink(const Call& call, const IntegerForm& form)
        : rounder_{form.low, form.high, form.zero, static_cast<std::uint8_t>(form.signed_rounding ? 0x80 : 0)},
          call_{call},
          form_{form},
          padding_{static_cast<std::uint8_t>(load_as<std::int32_t>(call.input<std::byte>(integer_input::x_zero)))},
          x_zero_{(padding_ ^ std::uint32_t{form.input_sign()}) - left_offset} {}

    /// The input's zero point, as the input stores it.
    [[nodiscard]] std::uint8_t padding() const { return padding_; }

    /// Turns to at most `block_columns` columns. `weight_sums` is readable in whole vectors.
    ZANT_NOINLINE void select(Index column, Index columns, const float* weight_sums) {
        const float* const scales = call_.input(integer_input::scales);
        const float* const bias = call_.input(integer_input::bias);
        for (Index i = 0; i < columns; i += lanes) {
            store_words(start_ + i, load_words(weight_sums + column + i) * (0U - x_zero_));
            store(scales_ + i, scales != nullptr ? load_up_to(scales + column + i, columns - i) : 0);
            store(bias_ + i, bias != nullptr ? load_up_to(bias + column + i, columns - i) : 0);
        }
    }

    /// For weights without zero points.
    [[nodiscard]] SumStart start() const { return {start_, 0}; }

    /// Fills a row of a block with -K a, which the sums of a window's inputs start from.
    void start_window_sums(float* row, Index depth) const {
        for (Index i = 0; i < block_columns; i += lanes)
            store_words(row + i, all_words(0U - x_zero_ * static_cast<std::uint32_t>(depth)));
    }

    /// Turns the sums of the windows' inputs, in rows of `block_columns`, into starts. They may have one column only.
    ZANT_NOINLINE SumStart start(float* sums, const Block& block, bool one_column) const {
        const float* const zeros = call_.input(integer_input::weight_zeros) + block.column;
        for (float* row = sums; row != sums + block.rows * block_columns; row += block_columns) {
            const Words first = all_words(load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(row)));
            for (Index i = 0; i < block.columns; i += lanes) {
                const Words zero =
                    as_words(load_up_to(zeros + i, block.columns - i)) - (form_.signed_weights ? 0U : 128U);
                store_words(row + i, load_words(start_ + i) - zero * (one_column ? first : load_words(row + i)));
            }
        }
        return {sums, block_columns};
    }

    [[nodiscard]] SumTarget open(const Block& block) const {
        const Index size = form_.rounds ? 1 : float_bytes;
        SumTarget target{nullptr, block.columns * size, form_.rounds ? &rounder_ : nullptr, scales_, bias_};
        if (call_.epilogue.plan->direct) {
            target.stride = call_.epilogue.grid->strides[0][0] * size;
            target.data = call_.output<std::uint8_t>() + block.row * target.stride + block.column * size;
        } else {
            // Bytes stand at the end of the floats that they become.
            target.data =
                reinterpret_cast<std::uint8_t*>(call_.block) + block.rows * block.columns * (float_bytes - size);
        }
        return target;
    }

    ZANT_NOINLINE void close(const Block& block, const SumTarget& target) const {
        if (const auto* table = call_.input<std::uint8_t>(integer_input::table)) replace(block, target, table);
        if (!form_.rounds && call_.input(integer_input::scales) != nullptr) scale(block, target);
        if (call_.epilogue.plan->direct) return;
        if (form_.rounds)
            bytes_to_floats(target.data, form_.signed_result ? 0x80 : 0, call_.block, block.rows * block.columns);
        finish(call_.epilogue, {call_.block, block.columns, 1}, block);
    }

private:
    static void replace(const Block& block, const SumTarget& target, const std::uint8_t* table) {
        const bool is_dense = target.stride == block.columns;
        for (Index row = 0; row < (is_dense ? 1 : block.rows); ++row) {
            std::uint8_t* const bytes = target.data + row * target.stride;
            look_up(table, bytes, bytes, block.columns * (is_dense ? block.rows : 1));
        }
    }

    void scale(const Block& block, const SumTarget& target) const {
        for (Index i = 0; i < block.columns; i += lanes) {
            const Floats factor = load(scales_ + i);
            const Floats bias = load(bias_ + i);
            const Index count = block.columns - i;
            for (Index row = 0; row < block.rows; ++row) {
                float* const at = reinterpret_cast<float*>(target.data + row * target.stride) + i;
                store_up_to(at, fma(converted(as_words(load_up_to(at, count))), factor, bias), count);
            }
        }
    }

    alignas(alignment) float start_[block_columns];
    float scales_[block_columns];
    float bias_[block_columns];
    ByteRounder rounder_;
    const Call& call_;
    const IntegerForm& form_;
    std::uint8_t padding_;
    std::uint32_t x_zero_;
};

}  // namespace zant::inline ZANT_TARGET::detail
