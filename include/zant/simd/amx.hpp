// A block of a product of bfloat16 on Intel's AMX, which has eight registers of 16 rows by 64 bytes, its *tiles*.
//
//     for each two panels:                                 right
//       for each 32 terms:                                 6   7
//         load two tiles of each factor           left 4   0   1     the sums
//         add their four products                      5   2   3
#pragma once

#include <cstdint>

#include "bf16_block.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The operand of LDTILECFG. Every tile has its full size.
struct alignas(64) TileShapes {
    std::uint8_t palette = 1;
    std::uint8_t reserved[15]{};
    std::uint16_t row_bytes[16]{64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t rows[16]{16, 16, 16, 16, 16, 16, 16, 16};
};

/// `Tiles` has the instructions. It is a parameter so that the tests can pass a model of them.
template <bool TwoDown, bool TwoAcross, class Tiles>
ZANT_INLINE void multiply_amx_tiles(const Bf16Block& block, Index panel, Tiles& tiles) {
    constexpr Index right_stride = Bf16Block::panel_width * float_bytes;
    constexpr Index sums_stride = Bf16Block::most_columns * float_bytes;
    // Copies, since the compiler must assume that the instructions write any memory.
    const Index depth = block.depth;
    const Index left_stride = block.left_stride * 2;
    const std::uint16_t* const left[]{block.left, block.left_at(TwoDown ? Bf16Block::row_step : 0)};
    const float* const right[]{block.right_at(panel), block.right_at(TwoAcross ? panel + 1 : panel)};

    tiles.template zero<0>();
    if constexpr (TwoAcross) tiles.template zero<1>();
    if constexpr (TwoDown) tiles.template zero<2>();
    if constexpr (TwoDown && TwoAcross) tiles.template zero<3>();
    // Tiles are not renamed, so each is loaded just before its first use, when its last reader is furthest behind.
    for (Index k = 0, at = 0; k < depth; k += Bf16Block::depth_step) {
        tiles.template load<4>(left[0] + k, left_stride);
        tiles.template load<6>(right[0] + at, right_stride);
        tiles.template add_product<0, 4, 6>();
        if constexpr (TwoAcross) {
            tiles.template load<7>(right[1] + at, right_stride);
            tiles.template add_product<1, 4, 7>();
        }
        if constexpr (TwoDown) {
            tiles.template load<5>(left[1] + k, left_stride);
            tiles.template add_product<2, 5, 6>();
            if constexpr (TwoAcross) tiles.template add_product<3, 5, 7>();
        }
        at += Bf16Block::panel_floats(Bf16Block::depth_step);
    }
    float* const sums = block.sums_at(0, panel);
    constexpr Index down = Bf16Block::row_step * Bf16Block::most_columns;
    tiles.template store<0>(sums, sums_stride);
    if constexpr (TwoAcross) tiles.template store<1>(sums + Bf16Block::panel_width, sums_stride);
    if constexpr (TwoDown) tiles.template store<2>(sums + down, sums_stride);
    if constexpr (TwoDown && TwoAcross) tiles.template store<3>(sums + down + Bf16Block::panel_width, sums_stride);
}

template <class Tiles>
ZANT_NOINLINE void multiply_by_amx(const Bf16Block& block, Tiles& tiles) {
    const auto across = [&]<bool TwoDown>() ZANT_LAMBDA_INLINE {
        Index panel = 0;
        for (; panel + 2 <= block.panels; panel += 2) multiply_amx_tiles<TwoDown, true>(block, panel, tiles);
        if (panel < block.panels) multiply_amx_tiles<TwoDown, false>(block, panel, tiles);
    };
    if (block.rows > Bf16Block::row_step) {
        across.template operator()<true>();
    } else {
        across.template operator()<false>();
    }
}

#if defined(ZANT_SIMD_AMX)

/// Linux kills a process that uses the tiles without asking. It refuses if it is older than 5.16, or if a thread has a
/// signal stack that is too small to save them on.
inline bool may_use_amx() {
    static const bool granted = [] {
        // arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA), without the names of <unistd.h>.
        constexpr long request_permission = 0x1023;
        constexpr long tile_data = 18;
        long call_then_result = 158;
        asm volatile("syscall"
                     : "+a"(call_then_result)
                     : "D"(request_permission), "S"(tile_data)
                     : "rcx", "r11", "memory");
        return call_then_result == 0;
    }();
    return granted;
}

/// Not the intrinsics: GCC 12's do not tell the optimizer which memory they read. Strides are in bytes.
struct AmxInstructions {
    ZANT_INLINE static void configure() {
        static constexpr TileShapes shapes;
        asm volatile("{ldtilecfg (%0)|ldtilecfg [%0]}" : : "r"(&shapes) : "memory");
    }

    /// Spares the system 8 KiB of state at each switch of threads.
    ZANT_INLINE static void release() { asm volatile("tilerelease" : : : "memory"); }

    template <int Tile>
    ZANT_INLINE static void zero() {
        asm volatile("{tilezero %%tmm%c0|tilezero tmm%c0}" : : "n"(Tile));
    }

    template <int Tile>
    ZANT_INLINE static void load(const void* from, Index stride) {
        asm volatile("{tileloadd (%1,%2,1), %%tmm%c0|tileloadd tmm%c0, [%1+%2*1]}"
                     :
                     : "n"(Tile), "r"(from), "r"(stride)
                     : "memory");
    }

    template <int Tile>
    ZANT_INLINE static void store(void* to, Index stride) {
        asm volatile("{tilestored %%tmm%c0, (%1,%2,1)|tilestored [%1+%2*1], tmm%c0}"
                     :
                     : "n"(Tile), "r"(to), "r"(stride)
                     : "memory");
    }

    template <int Sums, int Left, int Right>
    ZANT_INLINE static void add_product() {
        asm volatile("{tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0|tdpbf16ps tmm%c0, tmm%c1, tmm%c2}"
                     :
                     : "n"(Sums), "n"(Left), "n"(Right));
    }
};

#endif

}  // namespace zant::inline ZANT_TARGET::detail
