// A block of a product on Intel's AMX, which has eight registers of 16 rows by 64 bytes, its *tiles*.
//
//     for each two panels:                                 right
//       for each 64 bytes of terms:                        6   7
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

/// `bytes` are unsigned on the left and signed on the right, and have 32-bit integers as sums.
enum class AmxFactors : std::uint8_t { bf16, bytes };

/// Where the rows of a tile lie. The stride is in bytes.
struct TileRows {
    const void* first;
    Index stride;
};

/// One or two tiles of sums in each direction. The argument `tiles` has the instructions, so that the tests can pass a
/// model of them.
template <bool TwoDown, bool TwoAcross>
struct AmxSums {
    static constexpr Index stride = Bf16Block::most_columns * float_bytes;

    /// Calls `function.operator()<Tile>(offset)` with each tile's place among the block's sums.
    ZANT_INLINE static void for_each(auto function) {
        constexpr Index down = Bf16Block::row_step * Bf16Block::most_columns;
        function.template operator()<0>(0);
        if constexpr (TwoAcross) function.template operator()<1>(Bf16Block::panel_width);
        if constexpr (TwoDown) function.template operator()<2>(down);
        if constexpr (TwoDown && TwoAcross) function.template operator()<3>(down + Bf16Block::panel_width);
    }

    /// `left(i)` and `right(i)` find the first and the second tile of a factor. Tiles are not renamed, so each is
    /// loaded just before its first use, when its last reader is furthest behind.
    template <AmxFactors Factors>
    ZANT_INLINE static void add(auto& tiles, auto left, auto right) {
        tiles.template load<4>(left(0));
        tiles.template load<6>(right(0));
        tiles.template add_product<Factors, 0, 4, 6>();
        if constexpr (TwoAcross) {
            tiles.template load<7>(right(1));
            tiles.template add_product<Factors, 1, 4, 7>();
        }
        if constexpr (TwoDown) {
            tiles.template load<5>(left(1));
            tiles.template add_product<Factors, 2, 5, 6>();
            if constexpr (TwoAcross) tiles.template add_product<Factors, 3, 5, 7>();
        }
    }

    ZANT_INLINE static void store(auto& tiles, float* sums) {
        for_each([&]<int Tile>(Index offset) ZANT_LAMBDA_INLINE { tiles.template store<Tile>(sums + offset, stride); });
    }
};

/// Covers a block with calls of `function(AmxSums<...>{}, panel)`.
ZANT_INLINE void for_each_amx_sums(Index rows, Index panels, auto function) {
    const auto across = [&]<bool TwoDown>() ZANT_LAMBDA_INLINE {
        Index panel = 0;
        for (; panel + 2 <= panels; panel += 2) function(AmxSums<TwoDown, true>{}, panel);
        if (panel < panels) function(AmxSums<TwoDown, false>{}, panel);
    };
    if (rows > Bf16Block::row_step) {
        across.template operator()<true>();
    } else {
        across.template operator()<false>();
    }
}

template <class Tiles>
ZANT_NOINLINE void multiply_by_amx(const Bf16Block& given, Tiles& tiles) {
    // A copy, since the compiler must assume that the instructions write any memory.
    const Bf16Block block = given;
    for_each_amx_sums(block.rows, block.panels, [&](auto sums, Index panel) ZANT_LAMBDA_INLINE {
        sums.for_each([&]<int Tile>(Index /*offset*/) ZANT_LAMBDA_INLINE { tiles.template zero<Tile>(); });
        for (Index k = 0; k < block.depth; k += Bf16Block::depth_step) {
            sums.template add<AmxFactors::bf16>(
                tiles,
                [&](Index i) ZANT_LAMBDA_INLINE {
                    return TileRows{block.left_at(i * Bf16Block::row_step) + k, block.left_stride * 2};
                },
                [&](Index i) ZANT_LAMBDA_INLINE {
                    return TileRows{block.right_at(panel + i) + k * (Bf16Block::panel_width / 2),
                                    Bf16Block::panel_width * float_bytes};
                });
        }
        sums.store(tiles, block.sums_at(0, panel));
    });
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
    ZANT_INLINE static void load(TileRows rows) {
        asm volatile("{tileloadd (%1,%2,1), %%tmm%c0|tileloadd tmm%c0, [%1+%2*1]}"
                     :
                     : "n"(Tile), "r"(rows.first), "r"(rows.stride)
                     : "memory");
    }

    template <int Tile>
    ZANT_INLINE static void store(void* to, Index stride) {
        asm volatile("{tilestored %%tmm%c0, (%1,%2,1)|tilestored [%1+%2*1], tmm%c0}"
                     :
                     : "n"(Tile), "r"(to), "r"(stride)
                     : "memory");
    }

    template <AmxFactors Factors, int Sums, int Left, int Right>
    ZANT_INLINE static void add_product() {
        if constexpr (Factors == AmxFactors::bf16) {
            asm volatile("{tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0|tdpbf16ps tmm%c0, tmm%c1, tmm%c2}"
                         :
                         : "n"(Sums), "n"(Left), "n"(Right));
        } else {
            asm volatile("{tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0|tdpbusd tmm%c0, tmm%c1, tmm%c2}"
                         :
                         : "n"(Sums), "n"(Left), "n"(Right));
        }
    }
};

/// Holds this thread's tiles for its lifetime, if the system grants them.
class HeldTiles {
public:
    HeldTiles() {
        if (are_granted_) AmxInstructions::configure();
    }
    HeldTiles(const HeldTiles&) = delete;
    HeldTiles& operator=(const HeldTiles&) = delete;
    ~HeldTiles() {
        if (are_granted_) AmxInstructions::release();
    }

    explicit operator bool() const { return are_granted_; }

private:
    bool are_granted_ = may_use_amx();
};

#endif

}  // namespace zant::inline ZANT_TARGET::detail
