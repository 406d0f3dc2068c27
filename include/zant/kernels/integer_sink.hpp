// What the integer kernels share: their inputs, the zero points' part in a sum, and the way from a sum to a result.
//
// The kernels multiply unsigned inputs x by signed weights w; signed inputs and unsigned weights are shifted by 128.
// With zero points a and b, the sum over a window of K elements is
//
//     sum (x - a)(w - b)  =  sum x w  -  a sum w  -  b (sum x - K a)
//
// The inner loop computes only the first term, and the other two are the value that it starts from. `sum w` is packed
// with the weights. `sum x` is needed only if b is not 0, and takes a second product, with weights that are all 1.
#pragma once

#include <cstdint>

#include "../simd/bytes.hpp"
#include "tile.hpp"
#include "transfer.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The positions of an integer kernel's inputs. Zero points are int32. Those after `x_zero` may be absent.
namespace integer_input {
inline constexpr Index x = 0;
inline constexpr Index packed = 1;
inline constexpr Index x_zero = 2;
/// These three have an element for each output channel. Without scales, the result is the int32 sum.
inline constexpr Index weight_zeros = 3;
inline constexpr Index scales = 4;
inline constexpr Index bias = 5;
/// A table of 256 bytes, through which each requantized result is passed: any activation, and its own quantization.
inline constexpr Index table = 6;
}  // namespace integer_input

/// Up to this many products of bytes, a sum cannot pass 32 bits.
inline constexpr Index longest_integer_sum = INT32_MAX / (255 * 255);

/// The types of an integer kernel's tensors, and how it requantizes.
struct IntegerForm {
    bool signed_input = false;
    bool signed_weights = true;
    /// Whether the weights' zero points differ from the middle of their type.
    bool has_weight_zeros = false;
    /// Whether the result is a byte: round(clamp(sum * scale + bias, low, high)) + zero.
    bool rounds = false;
    /// Whether that byte is signed, and whether the final one is. They differ only if there is a table.
    bool signed_rounding = false;
    bool signed_result = false;
    float low = 0;
    float high = 0;
    std::int32_t zero = 0;

    [[nodiscard]] constexpr std::uint8_t input_sign() const { return signed_input ? 0x80 : 0; }

    /// Requantizes as `clamp` followed by `quantize` would, which is a QuantizeLinear to bytes with a positive scale.
    /// The caller divides the kernel's scales and bias by that scale.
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

/// Where a tile leaves its sums: as 32-bit integers or, given a `rounder`, requantized to bytes.
struct SumTarget {
    static constexpr Index widest = dot_vectors;
    std::uint8_t* data;
    /// In bytes.
    Index stride;
    const ByteRounder* rounder = nullptr;
    /// These begin at the block's first column, and are readable in whole vectors.
    const float* scales = nullptr;
    const float* bias = nullptr;

    /// Writes a tile, of which only the part `at` is wanted.
    template <Index Height, Index Vectors, class Sum>
    ZANT_INLINE void write(const Sum (&sums)[Height * Vectors], const Block at) const {
        const Index last_lanes = at.columns - (Vectors - 1) * lanes;
        const Index step = stride;
        std::uint8_t* to = data + at.row * step;
        if (rounder == nullptr) [[unlikely]] {
            ZANT_UNROLL
            for (Index r = 0; r < Height; ++r, to = untracked(to + step)) {
                if (r >= at.rows) continue;
                ZANT_UNROLL
                for (Index v = 0; v < Vectors; ++v) {
                    store_up_to(reinterpret_cast<float*>(to) + at.column + v * lanes,
                                as_floats(whole(sums[r * Vectors + v])),
                                lanes > 1 && v == Vectors - 1 ? last_lanes : lanes);
                }
            }
            return;
        }
        // These are copies, which the compiler need not load again after each store of bytes.
        const float* const factors = scales + at.column;
        const float* const terms = bias + at.column;
        const ByteRounder round = *rounder;
        // The rounder takes four vectors, so a narrow tile gives it several rows. Spare places repeat the last vector.
        constexpr Index rows_together = 4 / Vectors;
        to += at.column;
        ZANT_UNROLL
        for (Index first = 0; first < Height; first += rows_together) {
            Floats reals[4];
            ZANT_UNROLL
            for (Index i = 0; i < 4; ++i) {
                const Index sum = lesser(first * Vectors + i, lesser(first + rows_together, Height) * Vectors - 1);
                const Index column = sum % Vectors * lanes;
                reals[i] = fma(real(sums[sum]), load(factors + column), load(terms + column));
            }
            const RoundedBytes bytes = round(reals);
            ZANT_UNROLL
            for (Index r = 0; r < rows_together; ++r, to = untracked(to + step)) {
                if (first + r < Height && first + r < at.rows)
                    store_quarters<Vectors>(to, bytes, r * Vectors, last_lanes);
            }
        }
    }

private:
    // A tile holds its sums as `Sums`, as `Words`, or as floats with whole values.
    ZANT_INLINE static Words whole(Words sum) { return sum; }
    ZANT_INLINE static Words whole(Floats sum) { return truncated(sum); }
    ZANT_INLINE static Words whole(const auto& sum) { return total(sum); }
    ZANT_INLINE static Floats real(Floats sum) { return sum; }
    ZANT_INLINE static Floats real(const auto& sum) { return converted(whole(sum)); }
};

/// Writes a block of sums that lie in memory as `Words` or `Floats`. It reads whole vectors, and an even number of
/// rows.
///
/// Requantizing is a long chain of instructions. After a short register tile it stalls the next one, whereas here the
/// chains of many sums overlap.
template <class Sum>
ZANT_NOINLINE void write_sums(const float* from, Index stride, Index rows, Index columns, const SumTarget target) {
    const auto write_columns = [&]<Index Height, Index Vectors>(const SumTarget& to, Index column,
                                                                Index count) ZANT_LAMBDA_INLINE {
        ZANT_NO_UNROLL
        for (Index row = 0; row < rows; row += Height) {
            Sum sums[Height * Vectors];
            ZANT_UNROLL
            for (Index i = 0; i < Height * Vectors; ++i) {
                const float* const at = from + (row + i / Vectors) * stride + column + i % Vectors * lanes;
                sums[i] = __builtin_bit_cast(Sum, load_words(at));
            }
            to.write<Height, Vectors>(sums, {row, rows - row, 0, count});
        }
    };
    const auto write = [&]<Index Height, Index Vectors>(Index column, Index count) ZANT_LAMBDA_INLINE {
        if (target.rounder == nullptr) {
            write_columns.template operator()<Height, Vectors>({target.data + column * float_bytes, target.stride},
                                                               column, count);
            return;
        }
        // The compiler keeps these copies in registers, where it would load the originals after each store of bytes.
        const ByteRounder rounder = *target.rounder;
        float scaling[2][Vectors * lanes];
        ZANT_UNROLL
        for (Index i = 0; i < Vectors * lanes; i += lanes) {
            store(scaling[0] + i, load(target.scales + column + i));
            store(scaling[1] + i, load(target.bias + column + i));
        }
        write_columns.template operator()<Height, Vectors>(
            {target.data + column, target.stride, &rounder, scaling[0], scaling[1]}, column, count);
    };
    Index column = 0;
    for (; column + 4 * lanes <= columns; column += 4 * lanes) write.template operator()<1, 4>(column, 4 * lanes);
    for (; column + lanes < columns; column += 2 * lanes)
        write.template operator()<2, 2>(column, lesser(2 * lanes, columns - column));
    if (column < columns) write.template operator()<2, 1>(column, columns - column);
}

/// The `Sink` of integer kernels. A kernel calls `select` for some output channels, and then for each block of them
/// `start`, `open` and `close`.
class IntegerSink {
public:
    /// The kernel multiplies unsigned inputs that are lowered by `offset`.
    // NOLINTNEXTLINE(*-member-init): `select` fills the arrays.
    IntegerSink(const Call& call, const IntegerForm& form, std::uint32_t offset = input_offset)
        : rounder_{form.low, form.high, form.zero, static_cast<std::uint8_t>(form.signed_rounding ? 0x80 : 0)},
          call_{call},
          form_{form},
          padding_{static_cast<std::uint8_t>(load_as<std::int32_t>(call.input<std::byte>(integer_input::x_zero)))},
          x_zero_{(padding_ ^ std::uint32_t{form.input_sign()}) - offset} {}

    /// The input's zero point, as the input stores it.
    [[nodiscard]] std::uint8_t padding() const { return padding_; }

    /// Prepares for up to `block_columns` output channels. `weight_sums` is readable in whole vectors.
    ZANT_NOINLINE void select(Index column, Index columns, const float* weight_sums) {
        const float* const scales = call_.input(integer_input::scales);
        const float* const bias = call_.input(integer_input::bias);
        for (Index i = 0; i < columns; i += lanes) {
            store_words(start_ + i, load_words(weight_sums + column + i) * (0U - x_zero_));
            store(scales_ + i, scales != nullptr ? load_up_to(scales + column + i, columns - i) : 0);
            store(bias_ + i, bias != nullptr ? load_up_to(bias + column + i, columns - i) : 0);
        }
    }

    /// Takes a word from each selected channel's start. `terms` is readable in whole vectors.
    void lower_start(Index columns, const float* terms) {
        for (Index i = 0; i < columns; i += lanes)
            store_words(start_ + i, load_words(start_ + i) - load_words(terms + i));
    }

    /// What the sums start from, if the weights have no zero points.
    [[nodiscard]] InitialSums start() const { return {start_, 0}; }

    /// Returns what the block's sums start from. The other arguments matter only if the weights have zero points.
    /// `sum_inputs(start, target)` then multiplies the block's windows, of `depth` elements, by ones. With `one_column`
    /// it gives one sum for each row, and otherwise one for each channel. `scratch` has `block.rows + 1` rows of 64.
    ZANT_INLINE InitialSums start(const Block& block, Index depth, bool one_column, float* scratch,
                                  auto sum_inputs) const {
        if (!form_.has_weight_zeros) [[likely]]
            return start();
        for (Index i = 0; i < block_columns; i += lanes)
            store_words(scratch + i, all_words(0U - x_zero_ * static_cast<std::uint32_t>(depth)));
        float* const sums = scratch + block_columns;
        sum_inputs(InitialSums{scratch, 0},
                   SumTarget{reinterpret_cast<std::uint8_t*>(sums), block_columns * float_bytes});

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
            // The tail needs floats. Bytes go at the end of its buffer, so that `close` can widen them in place.
            target.data =
                reinterpret_cast<std::uint8_t*>(call_.block) + block.rows * block.columns * (float_bytes - size);
        }
        return target;
    }

    ZANT_NOINLINE void close(const Block& block, const SumTarget& target) const {
        if (const auto* table = call_.input<std::uint8_t>(integer_input::table)) apply_table(block, target, table);
        if (!form_.rounds && call_.input(integer_input::scales) != nullptr) dequantize(block, target);
        if (call_.epilogue.plan->direct) return;
        if (form_.rounds)
            bytes_to_floats(target.data, form_.signed_result ? 0x80 : 0, call_.block, block.rows * block.columns);
        finish(call_.epilogue, {call_.block, block.columns, 1}, block);
    }

private:
    static void apply_table(const Block& block, const SumTarget& target, const std::uint8_t* table) {
        const bool is_dense = target.stride == block.columns;
        for (Index row = 0; row < (is_dense ? 1 : block.rows); ++row) {
            std::uint8_t* const bytes = target.data + row * target.stride;
            look_up(table, bytes, bytes, block.columns * (is_dense ? block.rows : 1));
        }
    }

    void dequantize(const Block& block, const SumTarget& target) const {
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
