// The dot product of 4-bit codes and signed bytes, four of each in a word.
#pragma once

#include "words.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How many times `NibbleArithmetic::add` may add to one sum: 8 * 2 * 15 * 127 fits in 16 bits.
inline constexpr Index most_nibble_steps = 8;

/// `add` adds to each lane the sum over i < 4 of (codes.byte[i] - input_offset) * inputs.byte[i]. A code is at most 15,
/// and an input from -127 to 127.
#if defined(ZANT_SIMD_HAS_SMALL_PRODUCTS)
struct NibbleArithmetic {
    ZANT_INLINE static Words start() { return Words{}; }
    ZANT_INLINE static Words codes(Words x) { return x; }
    ZANT_INLINE static Words inputs(Words x) { return x; }

    /// The sums stay in pairs of 16 bits, which saves one instruction in three.
    ZANT_INLINE static Words add(Words sums, Words codes, Words inputs) {
#if defined(ZANT_SIMD_AVX512)
        const auto pairs = native::Halves(_mm512_maddubs_epi16(__m512i(codes), __m512i(inputs)));
#else
        const auto pairs = native::Halves(_mm256_maddubs_epi16(__m256i(codes), __m256i(inputs)));
#endif
        native::Halves result = native::Halves(sums) + pairs;
        // Keeps the steps in their order. GCC 12 would compute the products first, and spill the sums.
        asm volatile("" : "+v"(result));
        return Words(result);
    }

    ZANT_INLINE static Words finish(Words sums) {
        return native::pair_products(native::Halves(sums), native::Halves{} + 1);
    }
};
#else
struct NibbleArithmetic {
    ZANT_INLINE static Sums start() { return sums_from(Words{}); }
    ZANT_INLINE static DotOperand codes(Words x) { return dot_inputs(x); }
    ZANT_INLINE static DotOperand inputs(Words x) { return dot_weights(x); }
    ZANT_INLINE static Sums add(const Sums& sums, const DotOperand& codes, const DotOperand& inputs) {
        return add_products(sums, codes, inputs);
    }
    ZANT_INLINE static Words finish(const Sums& sums) { return total(sums); }
};
#endif

}  // namespace zant::inline ZANT_TARGET::detail
