// Vectors of bytes: loads and stores, rounding from floats, table look-ups and transpositions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail {

using native::Bytes;

inline constexpr Index byte_lanes = sizeof(Bytes);

/// Loads a vector from at most `count` bytes. `count` is positive.
ZANT_INLINE Bytes load_bytes(const std::uint8_t* from, Index count) {
    Bytes x{};
    if (byte_lanes == 1 || count >= byte_lanes) {
        __builtin_memcpy(&x, from, sizeof x);
        return x;
    }
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    return native::load_first_bytes(from, count);
#else
    __builtin_memcpy(&x, from, static_cast<std::size_t>(count));
    return x;
#endif
}

ZANT_INLINE void store_bytes(std::uint8_t* to, Bytes x, Index count) {
    if (byte_lanes == 1 || count >= byte_lanes) {
        __builtin_memcpy(to, &x, sizeof x);
        return;
    }
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    native::store_first_bytes(to, x, count);
#else
    __builtin_memcpy(to, &x, static_cast<std::size_t>(count));
#endif
}

ZANT_INLINE Bytes larger(Bytes a, Bytes b) { return a < b ? b : a; }

/// Four vectors of floats, rounded to bytes. Each vector becomes one quarter of it.
using RoundedBytes [[gnu::vector_size(4 * lanes)]] = std::uint8_t;

/// Stores the low byte of each lane of four vectors.
ZANT_INLINE void narrow_four(std::uint8_t* to, const Words (&x)[4]) {
#if defined(ZANT_SIMD_HAS_LOW_BYTES)
    store_bytes(to, native::pack_low_bytes(x), byte_lanes);
#else
    ZANT_UNROLL
    for (Index i = 0; i < 4; ++i) narrow(to + i * lanes, x[i]);
#endif
}

/// Stores `Count` quarters of `x`, from quarter `first` on. Of the last of them, it stores at most `last` bytes.
template <Index Count>
ZANT_INLINE void store_quarters(std::uint8_t* to, RoundedBytes x, Index first, Index last) {
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    const Index count = (Count - 1) * lanes + lesser(last, lanes);
    if constexpr (Count > 2) {
        native::store_first_bytes(to, x, count);
    } else {
        native::store_part_of<Count>(to, x, first, count);
    }
#else
    const auto* const from = reinterpret_cast<const std::uint8_t*>(&x) + first * lanes;
    if (lanes == 1 || last >= lanes) [[likely]] {
        __builtin_memcpy(to, from, Count * lanes);
        return;
    }
    std::uint8_t bytes[Count * lanes];
    __builtin_memcpy(bytes, from, sizeof bytes);
    copy_few_bytes(bytes, to, (Count - 1) * lanes + last);
#endif
}

/// Requantizes: clamps floats to [low, high], rounds them to the nearest even integer, and adds the zero point. The
/// result must fit a byte; `sign` is 0x80 if that byte is signed, and otherwise 0.
class ByteRounder {
#if defined(ZANT_SIMD_HAS_PACK)
public:
    // `pack_rounded` saturates to unsigned bytes, so signed results are raised by 128 and flipped back afterwards.
    ZANT_INLINE ByteRounder(Floats low, Floats high, std::int32_t zero, std::uint8_t sign)
        : high_{high},
          zero_{all_words(static_cast<std::uint32_t>(zero + sign) * 0x10001U)},
          least_{native::pack_rounded({low.raw, low.raw, low.raw, low.raw}, zero_)},
          signs_{Bytes{} + sign} {}

    ZANT_INLINE RoundedBytes operator()(const Floats (&x)[4]) const {
        // A float that is too low saturates on its way to a byte, so the lower bound is applied once, to the bytes.
        const auto held = [&](Index i) ZANT_LAMBDA_INLINE { return at_most(x[i], high_).raw; };
        return RoundedBytes(larger(native::pack_rounded({held(0), held(1), held(2), held(3)}, zero_), least_) ^ signs_);
    }

private:
    Floats high_;
    Words zero_;
    Bytes least_;
    Bytes signs_;
#else
public:
    ZANT_INLINE ByteRounder(Floats low, Floats high, std::int32_t zero, std::uint8_t /*sign*/)
        : low_{low}, high_{high}, zero_{all_words(static_cast<std::uint32_t>(zero))} {}

    ZANT_INLINE RoundedBytes operator()(const Floats (&x)[4]) const {
        RoundedBytes bytes{};
        ZANT_UNROLL
        for (Index i = 0; i < 4; ++i)
            narrow(reinterpret_cast<std::uint8_t*>(&bytes) + i * lanes, rounded_bits(clamp(x[i], low_, high_)) + zero_);
        return bytes;
    }

private:
    Floats low_;
    Floats high_;
    Words zero_;
#endif
};

/// to[i] = table[from[i]], for a table of 256 bytes. `from` and `to` may be the same.
ZANT_INLINE void look_up(const std::uint8_t* table, const std::uint8_t* from, std::uint8_t* to, Index count) {
    Index i = 0;
#if defined(ZANT_SIMD_HAS_BYTE_MASKS)
    for (; i < count; i += byte_lanes)
        store_bytes(to + i, native::look_up(table, load_bytes(from + i, count - i)), count - i);
#elif defined(ZANT_SIMD_HAS_LOOKUP)
    // Without masks, a part of a vector goes faster byte by byte.
    for (; i + byte_lanes <= count; i += byte_lanes)
        store_bytes(to + i, native::look_up(table, load_bytes(from + i, byte_lanes)), byte_lanes);
#endif
    for (; i + 8 <= count; i += 8) {
        ZANT_UNROLL
        for (Index j = 0; j < 8; ++j) to[i + j] = table[from[i + j]];
    }
    for (; i < count; ++i) to[i] = table[from[i]];
}

/// Whether the two shuffles below are faster than a loop.
inline constexpr bool shuffles_bytes = lanes > 1;

using Sixteen [[gnu::vector_size(16)]] = std::uint8_t;

/// Writes 16 pixels of three channels from their planes.
ZANT_INLINE void interleave_three(const std::byte* from, Index plane_step, std::byte* to) {
    Sixteen x[3];
    ZANT_UNROLL
    for (Index i = 0; i < 3; ++i) __builtin_memcpy(&x[i], from + i * plane_step, 16);
    const Sixteen a = __builtin_shufflevector(x[0], x[1], 0, 16, 0, 1, 17, 0, 2, 18, 0, 3, 19, 0, 4, 20, 0, 5);
    const Sixteen b = __builtin_shufflevector(x[0], x[1], 21, 0, 6, 22, 0, 7, 23, 0, 8, 24, 0, 9, 25, 0, 10, 26);
    const Sixteen c = __builtin_shufflevector(x[0], x[1], 0, 11, 27, 0, 12, 28, 0, 13, 29, 0, 14, 30, 0, 15, 31, 0);
    const Sixteen y[3]{__builtin_shufflevector(a, x[2], 0, 1, 16, 3, 4, 17, 6, 7, 18, 9, 10, 19, 12, 13, 20, 15),
                       __builtin_shufflevector(b, x[2], 0, 21, 2, 3, 22, 5, 6, 23, 8, 9, 24, 11, 12, 25, 14, 15),
                       __builtin_shufflevector(c, x[2], 26, 1, 2, 27, 4, 5, 28, 7, 8, 29, 10, 11, 30, 13, 14, 31)};
    ZANT_UNROLL
    for (Index i = 0; i < 3; ++i) __builtin_memcpy(to + i * 16, &y[i], 16);
}

/// Transposes 16 x 16 bytes, in four rounds that each zip row i with row i + 8. The two copies of `x` alternate.
ZANT_INLINE void transpose_sixteen(const std::byte* from, Index from_step, std::byte* to, Index to_step) {
    Sixteen x[2][16];
    ZANT_UNROLL
    for (Index i = 0; i < 16; ++i) __builtin_memcpy(&x[0][i], from + i * from_step, 16);
    ZANT_UNROLL
    for (Index step = 0; step < 32; ++step) {
        const Sixteen a = x[step / 8 % 2][step % 8];
        const Sixteen b = x[step / 8 % 2][step % 8 + 8];
        Sixteen* const next = &x[1 - step / 8 % 2][step % 8 * 2];
        next[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        next[1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
    ZANT_UNROLL
    for (Index i = 0; i < 16; ++i) __builtin_memcpy(to + i * to_step, &x[0][i], 16);
}

}  // namespace zant::inline ZANT_TARGET::detail
