// The arithmetic on bytes of Helium, the vector extension of the Cortex-M55 and M85. One instruction adds the products
// of 16 bytes to a sum in a general register. See micro_plain.hpp for the members.
#pragma once

#include <cstdint>

#include "micro_dsp.hpp"

namespace zant::inline ZANT_TARGET::detail {

namespace helium {

#if defined(ZANT_SIMD_HELIUM)

// Assembly and not <arm_mve.h>: with that, GCC 12 advances each pointer in an instruction of its own.

using Bytes [[gnu::vector_size(16)]] = std::int8_t;
using Words [[gnu::vector_size(16)]] = std::int32_t;

ZANT_INLINE Bytes load_bytes(const std::int8_t*& from) {
    Bytes x;
    asm volatile("vldrb.u8 %q0, [%1], #16" : "=w"(x), "+r"(from) : : "memory");
    return x;
}

ZANT_INLINE void store_bytes(std::int8_t* to, Bytes x) {
    asm volatile("vstrb.8 %q0, [%1]" : : "w"(x), "r"(to) : "memory");
}

ZANT_INLINE Bytes all_bytes(std::int32_t value) {
    Bytes x;
    asm("vdup.8 %q0, %1" : "=w"(x) : "r"(value));
    return x;
}

ZANT_INLINE Bytes flipped(Bytes x, SignFlip flip) { return x ^ all_bytes(flip); }

ZANT_INLINE Bytes larger(Bytes a, Bytes b) {
    asm("vmax.s8 %q0, %q0, %q1" : "+w"(a) : "w"(b));
    return a;
}

ZANT_INLINE std::int32_t dot(std::int32_t sum, Bytes a, Bytes b) {
    asm volatile("vmladava.s8 %0, %q1, %q2" : "+Te"(sum) : "w"(a), "w"(b));
    return sum;
}

ZANT_INLINE Words all_words(std::int32_t value) {
    Words x;
    asm("vdup.32 %q0, %1" : "=w"(x) : "r"(value));
    return x;
}

template <Index At = 0>
ZANT_INLINE Words load_words(const MicroWord* from) {
    Words x;
    asm volatile("vldrw.u32 %q0, [%1, %2]" : "=w"(x) : "r"(from), "i"(4 * At) : "memory");
    return x;
}

template <Index At>
ZANT_INLINE void store_words(MicroWord* to, Words x) {
    asm volatile("vstrw.32 %q0, [%1, %2]" : : "w"(x), "r"(to), "i"(4 * At) : "memory");
}

/// Four bytes from `from + At`, as words.
template <Index At>
ZANT_INLINE Words widen(const std::int8_t* from, SignFlip flip) {
    Words x;
    asm volatile("vldrb.s32 %q0, [%1, %2]" : "=w"(x) : "l"(from), "i"(At) : "memory");
    return __builtin_constant_p(flip) && flip == 0 ? x : x ^ all_words(flip);
}

ZANT_INLINE Words widen_next(const std::int8_t*& from) {
    Words x;
    asm volatile("vldrb.s32 %q0, [%1], #4" : "=w"(x), "+l"(from) : : "memory");
    return x;
}

ZANT_INLINE Words add_product(Words sum, Words a, Words b) {
    asm volatile("vmul.i32 %q1, %q1, %q2\n\tvadd.i32 %q0, %q0, %q1" : "+w"(sum), "+w"(a) : "w"(b));
    return sum;
}

ZANT_INLINE Words add_product(Words sum, Words a, std::int32_t b) {
    asm("vmla.s32 %q0, %q1, %2" : "+w"(sum) : "w"(a), "r"(b));
    return sum;
}

ZANT_INLINE void round_four(const MicroWord* sums, const MicroWord* multipliers, std::int32_t offset, int shift,
                            std::int8_t* to) {
    Words x = load_words(sums);
    asm volatile(
        "vmulh.s32 %q0, %q0, %q1\n\t"
        "vadd.i32 %q0, %q0, %2\n\t"
        "vshl.s32 %q0, %3\n\t"
        "vqmovnb.s32 %q0, %q0\n\t"
        "vqmovnb.s16 %q0, %q0\n\t"
        "vstrb.32 %q0, [%4]"
        : "+w"(x)
        : "w"(load_words(multipliers)), "r"(offset), "r"(-shift), "l"(to)
        : "memory");
}

/// The loop's last turn takes only the bytes that are left.
ZANT_INLINE void copy(std::int8_t* to, const std::int8_t* from, Index count) {
    Bytes x;
    asm volatile(
        "wlstp.8 lr, %3, 2f\n"
        "1:\tvldrb.u8 %q0, [%2], #16\n\t"
        "vstrb.8 %q0, [%1], #16\n\t"
        "letp lr, 1b\n"
        "2:"
        : "=&w"(x), "+r"(to), "+r"(from)
        : "r"(count)
        : "lr", "memory");
}

#else

struct Bytes {
    std::int8_t lane[16];
};
using Words = PlainUnit::Sums;

ZANT_INLINE Bytes load_bytes(const std::int8_t*& from) {
    Bytes x{};
    for (std::int8_t& lane : x.lane) lane = *from++;
    return x;
}

ZANT_INLINE void store_bytes(std::int8_t* to, Bytes x) { __builtin_memcpy(to, x.lane, sizeof x); }

ZANT_INLINE Bytes flipped(Bytes x, SignFlip flip) {
    for (std::int8_t& lane : x.lane) lane = static_cast<std::int8_t>(lane ^ flip);
    return x;
}

ZANT_INLINE Bytes all_bytes(std::int32_t value) { return flipped({}, value); }

ZANT_INLINE Bytes larger(Bytes a, Bytes b) {
    for (Index i = 0; i < 16; ++i) a.lane[i] = a.lane[i] < b.lane[i] ? b.lane[i] : a.lane[i];
    return a;
}

ZANT_INLINE std::int32_t dot(std::int32_t sum, Bytes a, Bytes b) {
    for (Index i = 0; i < 16; ++i) sum = wrapping_fma(a.lane[i], b.lane[i], sum);
    return sum;
}

ZANT_INLINE Words all_words(std::int32_t value) { return PlainUnit::all(value); }

template <Index At>
ZANT_INLINE Words load_words(const MicroWord* from) {
    return PlainUnit::load_sums(from + At);
}

template <Index At>
ZANT_INLINE void store_words(MicroWord* to, Words x) {
    PlainUnit::store_sums(to + At, x);
}

template <Index At>
ZANT_INLINE Words widen(const std::int8_t* from, SignFlip flip) {
    return {from[At] ^ flip, from[At + 1] ^ flip, from[At + 2] ^ flip, from[At + 3] ^ flip};
}

ZANT_INLINE Words widen_next(const std::int8_t*& from) {
    from += 4;
    return widen<0>(from - 4, 0);
}

ZANT_INLINE Words add_product(Words sum, Words a, Words b) {
    for (Index i = 0; i < 4; ++i) sum.lane[i] += a.lane[i] * b.lane[i];
    return sum;
}

ZANT_INLINE Words add_product(Words sum, Words a, std::int32_t b) { return add_product(sum, a, all_words(b)); }

ZANT_INLINE void round_four(const MicroWord* sums, const MicroWord* multipliers, std::int32_t offset, int shift,
                            std::int8_t* to) {
    DspUnit::round_four(sums, multipliers, offset, shift, to);
}

ZANT_INLINE void copy(std::int8_t* to, const std::int8_t* from, Index count) { DspUnit::copy(to, from, count); }

#endif

}  // namespace helium

struct HeliumUnit : DspUnit {
    static constexpr Index chunk = 16;
    static constexpr Index step = 16;
    using Chunk = helium::Bytes;
    struct Staged {
        std::int8_t bytes[chunk];
    };

    ZANT_INLINE static Chunk load(const std::int8_t*& from) { return helium::load_bytes(from); }
    ZANT_INLINE static Chunk load_staged(const Staged*& from) {
        const auto* bytes = reinterpret_cast<const std::int8_t*>(from);
        const Chunk x = load(bytes);
        from = reinterpret_cast<const Staged*>(bytes);
        return x;
    }
    ZANT_INLINE static void stage(const std::int8_t*& from, SignFlip flip, Staged* to) {
        helium::store_bytes(to->bytes, helium::flipped(load(from), flip));
    }

    ZANT_INLINE static std::int32_t dot(std::int32_t sum, Chunk a, Chunk b) { return helium::dot(sum, a, b); }

    static constexpr Index lanes = 8;
    struct Sums {
        helium::Words low;
        helium::Words high;
    };

    ZANT_INLINE static Sums all(std::int32_t x) { return {helium::all_words(x), helium::all_words(x)}; }
    ZANT_INLINE static Sums load_sums(const MicroWord* from) {
        return {helium::load_words<0>(from), helium::load_words<4>(from)};
    }
    ZANT_INLINE static void store_sums(MicroWord* to, const Sums& sums) {
        helium::store_words<0>(to, sums.low);
        helium::store_words<4>(to, sums.high);
    }

    ZANT_INLINE static void add_products(Sums& sums, const std::int8_t* x, SignFlip flip, const std::int8_t*& weights) {
        sums.low = helium::add_product(sums.low, helium::widen<0>(x, flip), helium::widen_next(weights));
        sums.high = helium::add_product(sums.high, helium::widen<4>(x, flip), helium::widen_next(weights));
    }

    ZANT_INLINE static void add_scaled(Sums& sums, const std::int8_t* x, SignFlip flip, std::int32_t factor) {
        sums.low = helium::add_product(sums.low, helium::widen<0>(x, flip), factor);
        sums.high = helium::add_product(sums.high, helium::widen<4>(x, flip), factor);
    }

    using Bytes = helium::Bytes;
    ZANT_INLINE static Bytes lowest_bytes() { return helium::all_bytes(INT8_MIN); }
    ZANT_INLINE static Bytes larger(Bytes best, const std::int8_t* x, SignFlip flip) {
        return helium::larger(best, helium::flipped(load(x), flip));
    }
    ZANT_INLINE static void store_bytes(std::int8_t* to, Bytes x, SignFlip flip) {
        helium::store_bytes(to, helium::flipped(x, flip));
    }

    ZANT_INLINE static void round_four(const MicroWord* sums, const MicroWord* multipliers, std::int32_t offset,
                                       int shift, std::int8_t* to) {
        helium::round_four(sums, multipliers, offset, shift, to);
    }

    ZANT_INLINE static void copy(std::int8_t* to, const std::int8_t* from, Index count) {
        helium::copy(to, from, count);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
