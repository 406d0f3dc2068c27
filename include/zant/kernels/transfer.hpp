// Lets a tail, which computes in floats, read and write integers of 8 and 16 bits, and float16.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../simd/float16.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The bit that turns an element of `type` into an unsigned one of the same order.
constexpr std::uint32_t sign_bit_of(ElementType type) {
    return type == ElementType::int8 ? 0x80U : (type == ElementType::int16 ? 0x8000U : 0U);
}

/// `sign` is the `sign_bit_of` the bytes' type. It may run in place, if the bytes end where the floats do.
ZANT_INLINE void bytes_to_floats(const std::uint8_t* from, std::uint32_t sign, float* to, Index count) {
    Index i = 0;
    for (; lanes > 1 && sign == 0 && i + 4 * lanes <= count; i += 4 * lanes) {
        ZANT_UNROLL
        for (Index v = 0; v < 4 * lanes; v += lanes) store(to + i + v, converted(widen(from + i + v)));
    }
    for (; i + lanes <= count; i += lanes) store(to + i, converted((widen(from + i) ^ sign) - sign));
    if (i < count) store_first(to + i, converted((widen(from + i, count - i) ^ sign) - sign), count - i);
}

ZANT_INLINE void floats_to_bytes(const float* from, std::uint8_t* to, Index count) {
    Index i = 0;
    for (; lanes > 1 && i + 4 * lanes <= count; i += 4 * lanes) {
        const auto bits = [&](Index v) ZANT_LAMBDA_INLINE { return rounded_bits(load(from + i + v * lanes)); };
        narrow_four(to + i, {bits(0), bits(1), bits(2), bits(3)});
    }
    for (; i + lanes <= count; i += lanes) narrow(to + i, rounded_bits(load(from + i)));
    if (i < count) narrow(to + i, rounded_bits(load_first(from + i, count - i)), count - i);
}

/// Calls `function(i)` for each `i` below `count`, mostly in groups that the compiler vectorizes.
ZANT_INLINE void in_groups(Index count, auto function) {
    constexpr Index group = 2 * lanes;
    Index first = 0;
    for (; first + group <= count; first += group) {
        for (Index i = 0; i < group; ++i) function(first + i);
    }
    for (; first < count; ++first) function(first);
}

ZANT_NOINLINE inline void halves_to_floats(const std::byte* __restrict from, std::uint32_t sign, float* __restrict to,
                                           Index count) {
    in_groups(count, [=](Index i) ZANT_LAMBDA_INLINE {
        to[i] = static_cast<float>(static_cast<std::int32_t>((load_as<std::uint16_t>(from, i) ^ sign) - sign));
    });
}

ZANT_NOINLINE inline void floats_to_halves(const float* __restrict from, std::byte* __restrict to, Index count) {
    // The floats are whole numbers already, so the sum is exact even under -ffast-math.
    in_groups(count, [=](Index i) ZANT_LAMBDA_INLINE {
        store_as(to, i, static_cast<std::uint16_t>(__builtin_bit_cast(std::uint32_t, from[i] + integer_rounder)));
    });
}

/// Converts `integers` to `floats` or, if it `writes`, the reverse. Both have a column stride of 1.
ZANT_NOINLINE inline void convert_rows(ElementType type, RawRect integers, Rect floats, Index rows, Index columns,
                                       bool writes) {
    if (integers.row_stride == columns && floats.row_stride == columns) columns *= std::exchange(rows, 1);
    const Index size = size_of(type);
    const std::uint32_t sign = sign_bit_of(type);
    for (Index row = 0; row < rows; ++row) {
        std::byte* const own = integers.data + row * integers.row_stride * size;
        float* const real = floats.data + row * floats.row_stride;
        if (type == ElementType::float16) {
            writes ? floats_to_float16(real, own, columns) : float16_to_floats(own, real, columns);
        } else if (size == 2) {
            writes ? floats_to_halves(real, own, columns) : halves_to_floats(own, sign, real, columns);
        } else if (writes) {
            floats_to_bytes(real, reinterpret_cast<std::uint8_t*>(own), columns);
        } else {
            bytes_to_floats(reinterpret_cast<const std::uint8_t*>(own), sign, real, columns);
        }
    }
}

/// The same for integers with any strides.
ZANT_NOINLINE inline void convert_strided(ElementType type, RawRect integers, Rect floats, Index rows, Index columns,
                                          bool writes) {
    std::byte buffer[2 * tail_buffer_floats];
    const RawRect dense{buffer, columns, 1};
    if (!writes) copy_raw_rect(size_of(type), integers, dense, rows, columns);
    convert_rows(type, dense, floats, rows, columns, writes);
    if (writes) copy_raw_rect(size_of(type), dense, integers, rows, columns);
}

/// An `Epilogue::Transfer`.
inline void transfer_integers(const Epilogue& step, Index tensor, const Block& block, Rect floats) {
    const ElementType type = step.grid->types[tensor];
    const RawRect own = raw_rect(step, tensor, size_of(type), block);
    (own.column_stride == 1 ? convert_rows : convert_strided)(type, own, floats, block.rows, block.columns,
                                                              tensor == 0);
}

/// The same function as a type, which is how dispatch/ names code.
struct IntegerTransfer {
    static void apply(const Epilogue& step, Index tensor, const Block& block, Rect floats) {
        transfer_integers(step, tensor, block, floats);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
