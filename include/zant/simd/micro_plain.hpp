// The arithmetic on bytes of a core without any SIMD, such as the Cortex-M0+.
//
// This *unit*, and those of micro_dsp.hpp and micro_helium.hpp, have the same members, and the kernels of
// kernels/micro/ are written in them. The other two use their instructions where the compiler targets those, and
// otherwise plain C++ with the same results.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An int32 in memory of any declared type, because weights are string literals and an arena is an array of bytes.
using MicroWord [[gnu::may_alias]] = std::int32_t;

/// 0, or -128 for unsigned inputs. The exclusive or with it makes a byte signed, and lowers its value by 128.
using SignFlip = std::int32_t;

/// a * b + c in 32 bits. A tile also multiplies the stale inputs of the pixels that it lacks, which may overflow.
ZANT_INLINE constexpr std::int32_t wrapping_fma(std::int32_t a, std::int32_t b, std::int32_t c) {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) * static_cast<std::uint32_t>(b) +
                                     static_cast<std::uint32_t>(c));
}

ZANT_INLINE constexpr std::int8_t saturated_byte(std::int32_t x) {
    if (x == static_cast<std::int8_t>(x)) [[likely]]
        return static_cast<std::int8_t>(x);
    return x < 0 ? INT8_MIN : INT8_MAX;
}

struct PlainUnit {
    // Dot products take `chunk` bytes of each factor at a time, and their loops `step` bytes in each turn.
    static constexpr Index chunk = 1;
    static constexpr Index step = 4;
    using Chunk = std::int32_t;

    /// A chunk of inputs as a convolution keeps it for all its filters. Here it is unsigned, and so larger by
    /// `staged_offset`, because this core's load of a signed byte takes no constant offset.
    using Staged = std::uint8_t;
    static constexpr std::int32_t staged_offset = 128;

    // The loads advance their pointers.
    ZANT_INLINE static Chunk load(const std::int8_t*& from) { return *from++; }
    ZANT_INLINE static Chunk load_staged(const Staged*& from) { return *from++; }
    ZANT_INLINE static void stage(const std::int8_t*& from, SignFlip flip, Staged* to) {
        *to = static_cast<Staged>(*from++ ^ (flip ^ 0x80));
    }

    ZANT_INLINE static std::int32_t dot(std::int32_t sum, Chunk a, Chunk b) {
#if defined(__thumb__) && !defined(__thumb2__)
        // The same as below. GCC would pass each product through one of the registers that cannot be multiplied.
        asm volatile(".syntax unified\n\tmuls %1, %2, %1\n\tadds %0, %0, %1" : "+l"(sum), "+l"(a) : "l"(b) : "cc");
        return sum;
#else
        return wrapping_fma(a, b, sum);
#endif
    }

    // Depthwise layers, pools and sums of tensors take `lanes` channels at a time.
    static constexpr Index lanes = 4;
    struct Sums {
        std::int32_t lane[lanes];
    };

    ZANT_INLINE static Sums all(std::int32_t x) { return {x, x, x, x}; }
    ZANT_INLINE static Sums load_sums(const MicroWord* from) { return {from[0], from[1], from[2], from[3]}; }
    ZANT_INLINE static void store_sums(MicroWord* to, const Sums& sums) {
        ZANT_UNROLL
        for (Index i = 0; i < lanes; ++i) to[i] = sums.lane[i];
    }

    /// Adds the products of `lanes` inputs and as many weights, and advances `weights`.
    ZANT_INLINE static void add_products(Sums& sums, const std::int8_t* x, SignFlip flip, const std::int8_t*& weights) {
        ZANT_UNROLL
        for (Index i = 0; i < lanes; ++i) sums.lane[i] = dot(sums.lane[i], x[i] ^ flip, weights[i]);
        weights += lanes;
    }

    ZANT_INLINE static void add_scaled(Sums& sums, const std::int8_t* x, SignFlip flip, std::int32_t factor) {
        ZANT_UNROLL
        for (Index i = 0; i < lanes; ++i) sums.lane[i] += (x[i] ^ flip) * factor;
    }

    // Max pools take `chunk` channels at a time.
    using Bytes = std::int32_t;
    ZANT_INLINE static Bytes lowest_bytes() { return INT8_MIN; }
    ZANT_INLINE static Bytes larger(Bytes best, const std::int8_t* x, SignFlip flip) {
        return best < (*x ^ flip) ? *x ^ flip : best;
    }
    ZANT_INLINE static void store_bytes(std::int8_t* to, Bytes x, SignFlip flip) {
        *to = static_cast<std::int8_t>(x ^ flip);
    }

    /// The byte nearest to (sum * multiplier / 2^32 + offset) / 2^shift from below.
    ZANT_INLINE static std::int8_t round(std::int32_t sum, std::int32_t multiplier, std::int32_t offset, int shift) {
        // This core has no long multiplication, so the high word is put together from halves.
        const std::int32_t a = sum & 0xFFFF;
        const std::int32_t b = multiplier & 0xFFFF;
        const auto low =
            static_cast<std::int32_t>(static_cast<std::uint32_t>(a) * static_cast<std::uint32_t>(b) >> 16U);
        const std::int32_t first = (sum >> 16) * b + low;
        const std::int32_t second = a * (multiplier >> 16) + (first & 0xFFFF);
        return saturated_byte(((sum >> 16) * (multiplier >> 16) + (first >> 16) + (second >> 16) + offset) >> shift);
    }

    ZANT_INLINE static void round_four(const MicroWord* sums, const MicroWord* multipliers, std::int32_t offset,
                                       int shift, std::int8_t* to) {
        ZANT_NO_UNROLL
        for (Index i = 0; i < 4; ++i) to[i] = round(sums[i], multipliers[i], offset, shift);
    }

    /// `to` may overlap the source from below. The small C libraries' memcpy goes byte by byte and is a call away.
    ZANT_INLINE static void copy(std::int8_t* to, const std::int8_t* from, Index count) {
        for (Index i = 0; i < count; ++i) {
            to[i] = from[i];
            // Keeps the compiler from making it that call again.
            asm("" : "+r"(i));
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
