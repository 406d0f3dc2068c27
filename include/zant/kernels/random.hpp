// Random numbers, by the Threefry-2x32 generator of Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3".
//
// It has no state: it encrypts an element's position with a key that is made of the seed and the number of the run. So
// any thread can compute any element, and the instruction set changes at most the rounding of a normal one.
#pragma once

#include <cstdint>

#include "../simd/trigonometry.hpp"
#include "map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What `Call::bad_index` points to in the walker, which alone counts its runs.
struct NumberedRun : BadIndex {
    std::uint64_t number = 0;
    /// Differs from session to session.
    std::uint64_t entropy = 0;
};

/// A group of 64-bit counters, each in two words. The loops over them are plain, and the compiler vectorizes them.
struct Threefry {
    static constexpr Index group = 32;

    std::uint32_t low[group];
    std::uint32_t high[group];

    /// Twenty rounds, with a part of the key added before the first and after every fourth.
    ZANT_NOINLINE void encrypt(std::uint64_t key) {
        constexpr std::uint32_t parity = 0x1BD11BDA;
        constexpr std::uint32_t rotations[2][4]{{13, 15, 26, 6}, {17, 29, 16, 24}};
        const auto first = static_cast<std::uint32_t>(key);
        const auto second = static_cast<std::uint32_t>(key >> 32U);
        const std::uint32_t keys[]{first, second, first ^ second ^ parity};
        for (std::uint32_t turn = 0;; ++turn) {
            const std::uint32_t to_low = keys[turn % 3];
            const std::uint32_t to_high = keys[(turn + 1) % 3] + turn;
            for (Index i = 0; i < group; ++i) {
                low[i] += to_low;
                high[i] += to_high;
            }
            if (turn == 5) return;
            for (const std::uint32_t bits : rotations[turn % 2]) {
                for (Index i = 0; i < group; ++i) {
                    low[i] += high[i];
                    high[i] = (high[i] << bits | high[i] >> (32 - bits)) ^ low[i];
                }
            }
        }
    }
};

/// Fills its dense result with multiples of 2^-24 from 0 up to, but not including, 1; or with standard normal numbers.
struct RandomKernel {
    Elements elements;
    std::int64_t seed = 0;
    /// Whether each session has other numbers, as it does when the file gives no seed.
    bool uses_entropy = false;
    bool is_normal = false;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 40 * static_cast<double>(elements.count); }

    void run(const Call& call, Range items) const {
        constexpr Index group = Threefry::group;
        const auto& now = *static_cast<const NumberedRun*>(call.bad_index);
        Threefry words{{static_cast<std::uint32_t>(now.number)}, {static_cast<std::uint32_t>(now.number >> 32U)}};
        words.encrypt(static_cast<std::uint64_t>(seed) ^ (uses_entropy ? now.entropy : 0));
        const std::uint64_t key = std::uint64_t{words.high[0]} << 32U | words.low[0];

        const Range range = elements.of(items);
        for (Index first = range.begin; first < range.end; first += 2 * group) {
            const auto position = static_cast<std::uint64_t>(first / 2);
            for (Index i = 0; i < group; ++i) {
                words.low[i] = static_cast<std::uint32_t>(position) + static_cast<std::uint32_t>(i);
                words.high[i] = static_cast<std::uint32_t>(position >> 32U);
            }
            words.encrypt(key);
            float fractions[2 * group];
            for (Index i = 0; i < group; ++i) {
                fractions[i] = static_cast<float>(static_cast<std::int32_t>(words.low[i] >> 8U)) * 0x1p-24F;
                fractions[group + i] = static_cast<float>(static_cast<std::int32_t>(words.high[i] >> 8U)) * 0x1p-24F;
            }
            for (Index i = 0; is_normal && i < group; i += lanes) make_normal(fractions + i, fractions + group + i);
            copy_row(fractions, call.output() + first, lesser(2 * group, range.end - first));
        }
    }

    /// The Box-Muller transform: a point at the distance sqrt(-2 log(1 - u)), and v turns around, has two independent
    /// normal coordinates. The half angle is small enough for a short series.
    ZANT_INLINE static void make_normal(float* u, float* v) {
        const Floats radius = sqrt(-2 * log(1 - load(u)));
        const auto [sine, cosine] = SineAndCosine{(load(v) - 0.5F) * (2 * quarter_turn)};
        store(u, radius * (cosine * cosine - sine * sine));
        store(v, radius * (2 * sine * cosine));
    }
};
ZANT_FIELDS(RandomKernel, elements, seed, uses_entropy, is_normal)

}  // namespace zant::inline ZANT_TARGET::detail
