#pragma once

#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <zant/simd/amx.hpp>

namespace zant::test::fused {

inline float from_bf16(std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); }

/// AMX as Intel's manual defines it, in the shapes that `TileShapes` gives to LDTILECFG.
class AmxModel {
public:
    template <int Tile>
    void zero() {
        std::memset(words_[Tile], 0, sizeof words_[Tile]);
    }

    template <int Tile>
    void load(detail::TileRows from) {
        for (Index row = 0; row < rows(Tile); ++row)
            std::memcpy(words_[Tile][row], static_cast<const char*>(from.first) + row * from.stride, row_bytes(Tile));
    }

    template <int Tile>
    void store(void* to, Index stride) const {
        for (Index row = 0; row < rows(Tile); ++row)
            std::memcpy(static_cast<char*>(to) + row * stride, words_[Tile][row], row_bytes(Tile));
    }

    template <detail::AmxFactors Factors, int Sums, int Left, int Right>
    void add_product() {
        add_product(Factors, Sums, Left, Right);
    }

private:
    [[nodiscard]] Index rows(int tile) const { return shapes_[48 + tile]; }
    [[nodiscard]] Index row_bytes(int tile) const { return shapes_[16 + 2 * tile] + 256 * shapes_[17 + 2 * tile]; }

    static std::uint32_t added(detail::AmxFactors factors, std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
        if (factors == detail::AmxFactors::bf16) {
            const float pair = from_bf16(a) * from_bf16(b) + from_bf16(a >> 16U) * from_bf16(b >> 16U);
            return std::bit_cast<std::uint32_t>(std::bit_cast<float>(sum) + pair);
        }
        for (unsigned shift = 0; shift < 32; shift += 8)
            sum += static_cast<std::uint32_t>(static_cast<std::uint8_t>(a >> shift) *
                                              static_cast<std::int8_t>(b >> shift));
        return sum;
    }

    ZANT_NOINLINE void add_product(detail::AmxFactors factors, int sums, int left, int right) {
        REQUIRE((shapes_[0] == 1 && sums != left && sums != right && left != right));
        REQUIRE(
            (rows(sums) == rows(left) && row_bytes(sums) == row_bytes(right) && row_bytes(left) == 4 * rows(right)));
        for (Index m = 0; m < rows(sums); ++m) {
            for (Index n = 0; n < row_bytes(sums) / 4; ++n) {
                for (Index k = 0; k < rows(right); ++k)
                    words_[sums][m][n] = added(factors, words_[sums][m][n], words_[left][m][k], words_[right][k][n]);
            }
        }
    }

    std::array<std::uint8_t, 64> shapes_ = std::bit_cast<std::array<std::uint8_t, 64>>(detail::TileShapes{});
    std::uint32_t words_[8][16][16]{};
};

}  // namespace zant::test::fused
