// The arithmetic on bytes of Arm's DSP extension, which the Cortex-M4, M7 and M33 have. A register holds two 16-bit
// integers, and one instruction adds the products of two such pairs to a sum. See micro_plain.hpp for the members.
#pragma once

#include <cstdint>

#include "micro_plain.hpp"

namespace zant::inline ZANT_TARGET::detail {

namespace dsp {

/// Four bytes, widened to 16 bits: bytes 0 and 2 in one register, and 1 and 3 in the other.
struct Pairs {
    std::uint32_t even;
    std::uint32_t odd;
};

/// The same in memory.
struct [[gnu::may_alias]] StoredPairs {
    std::uint32_t even;
    std::uint32_t odd;
};

#if defined(ZANT_SIMD_DSP)

// The statements are volatile to keep their order. The compiler would move the loads up, and run out of registers.

ZANT_INLINE Pairs widened(std::uint32_t bytes) {
    Pairs pairs;
    asm volatile("sxtb16 %0, %1" : "=r"(pairs.even) : "r"(bytes));
    asm volatile("sxtb16 %0, %1, ror #8" : "=r"(pairs.odd) : "r"(bytes));
    return pairs;
}

ZANT_INLINE Pairs load_pairs(const StoredPairs*& from) {
    Pairs pairs;
    asm volatile("ldrd %0, %1, [%2], #8" : "=&r"(pairs.even), "=&r"(pairs.odd), "+r"(from) : : "memory");
    return pairs;
}

ZANT_INLINE std::int32_t add_low_product(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    asm volatile("smlabb %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

ZANT_INLINE std::int32_t add_high_product(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    asm volatile("smlatt %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

ZANT_INLINE std::int32_t add_both_products(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    asm volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

ZANT_INLINE std::uint32_t larger_bytes(std::uint32_t a, std::uint32_t b) {
    std::uint32_t result = 0;
    asm("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}

ZANT_INLINE std::int8_t rounded(std::int32_t sum, std::int32_t multiplier, std::int32_t offset, int shift) {
    asm("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(sum), "r"(multiplier), "r"(offset));
    asm("ssat %0, #8, %1" : "=r"(sum) : "r"(sum >> shift) : "cc");
    return static_cast<std::int8_t>(sum);
}

#else

ZANT_INLINE Pairs widened(std::uint32_t bytes) {
    const auto half = [=](unsigned byte) -> std::uint32_t {
        return static_cast<std::uint16_t>(static_cast<std::int8_t>(bytes >> 8 * byte));
    };
    return {half(0) | half(2) << 16U, half(1) | half(3) << 16U};
}

ZANT_INLINE Pairs load_pairs(const StoredPairs*& from) {
    const StoredPairs* const at = from++;
    return {at->even, at->odd};
}

ZANT_INLINE std::int32_t add_low_product(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    return wrapping_fma(static_cast<std::int16_t>(a), static_cast<std::int16_t>(b), sum);
}

ZANT_INLINE std::int32_t add_high_product(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    return add_low_product(sum, a >> 16U, b >> 16U);
}

ZANT_INLINE std::int32_t add_both_products(std::int32_t sum, std::uint32_t a, std::uint32_t b) {
    return add_high_product(add_low_product(sum, a, b), a, b);
}

ZANT_INLINE std::uint32_t larger_bytes(std::uint32_t a, std::uint32_t b) {
    std::uint32_t result = 0;
    for (unsigned bit = 0; bit < 32; bit += 8)
        result |= (static_cast<std::int8_t>(a >> bit) < static_cast<std::int8_t>(b >> bit) ? b : a) & 0xFFU << bit;
    return result;
}

ZANT_INLINE std::int8_t rounded(std::int32_t sum, std::int32_t multiplier, std::int32_t offset, int shift) {
    return PlainUnit::round(sum, multiplier, offset, shift);
}

#endif

/// Four bytes at any address.
ZANT_INLINE std::uint32_t load_word(const std::int8_t* from) {
    std::uint32_t bytes = 0;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

ZANT_INLINE void store_word(std::int8_t* to, std::uint32_t bytes) { __builtin_memcpy(to, &bytes, sizeof bytes); }

ZANT_INLINE std::uint32_t in_each_byte(SignFlip flip) {
    return (static_cast<std::uint32_t>(flip) & 0x80U) * 0x01010101U;
}

}  // namespace dsp

struct DspUnit : PlainUnit {
    static constexpr Index chunk = 4;
    static constexpr Index step = 8;
    using Chunk = dsp::Pairs;
    /// Inputs are widened once, and weights at each use.
    using Staged = dsp::StoredPairs;
    static constexpr std::int32_t staged_offset = 0;

    ZANT_INLINE static Chunk load(const std::int8_t*& from) {
        from += chunk;
        return dsp::widened(dsp::load_word(from - chunk));
    }
    ZANT_INLINE static Chunk load_staged(const Staged*& from) { return dsp::load_pairs(from); }
    ZANT_INLINE static void stage(const std::int8_t*& from, SignFlip flip, Staged* to) {
        Chunk pairs = dsp::widened(dsp::load_word(from) ^ dsp::in_each_byte(flip));
        to->even = pairs.even;
        to->odd = pairs.odd;
        from += chunk;
    }

    ZANT_INLINE static std::int32_t dot(std::int32_t sum, Chunk a, Chunk b) {
        return dsp::add_both_products(dsp::add_both_products(sum, a.even, b.even), a.odd, b.odd);
    }

    ZANT_INLINE static void add_products(Sums& sums, const std::int8_t* x, SignFlip flip, const std::int8_t*& weights) {
        Chunk a = dsp::widened(dsp::load_word(x) ^ dsp::in_each_byte(flip));
        Chunk b = load(weights);
        sums.lane[0] = dsp::add_low_product(sums.lane[0], a.even, b.even);
        sums.lane[2] = dsp::add_high_product(sums.lane[2], a.even, b.even);
        sums.lane[1] = dsp::add_low_product(sums.lane[1], a.odd, b.odd);
        sums.lane[3] = dsp::add_high_product(sums.lane[3], a.odd, b.odd);
    }

    using Bytes = std::uint32_t;
    ZANT_INLINE static Bytes lowest_bytes() { return dsp::in_each_byte(INT8_MIN); }
    ZANT_INLINE static Bytes larger(Bytes best, const std::int8_t* x, SignFlip flip) {
        return dsp::larger_bytes(best, dsp::load_word(x) ^ dsp::in_each_byte(flip));
    }
    ZANT_INLINE static void store_bytes(std::int8_t* to, Bytes x, SignFlip flip) {
        dsp::store_word(to, x ^ dsp::in_each_byte(flip));
    }

    ZANT_INLINE static std::int8_t round(std::int32_t sum, std::int32_t multiplier, std::int32_t offset, int shift) {
        return dsp::rounded(sum, multiplier, offset, shift);
    }

    ZANT_INLINE static void round_four(const MicroWord* sums, const MicroWord* multipliers, std::int32_t offset,
                                       int shift, std::int8_t* to) {
        ZANT_UNROLL
        for (Index i = 0; i < 4; i += 2) {
            // Read before a byte is stored, so that each two are one load.
            const std::int32_t factors[]{sums[i], sums[i + 1], multipliers[i], multipliers[i + 1]};
            to[i] = round(factors[0], factors[2], offset, shift);
            to[i + 1] = round(factors[1], factors[3], offset, shift);
        }
    }

    ZANT_INLINE static void copy(std::int8_t* to, const std::int8_t* from, Index count) {
        for (; count >= chunk; count -= chunk, to += chunk, from += chunk) {
            dsp::store_word(to, dsp::load_word(from));
            asm("" : "+r"(to));
        }
        PlainUnit::copy(to, from, count);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
