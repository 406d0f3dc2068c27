#include <doctest/doctest.h>

#include <bit>
#include <cstdint>
#include <vector>
#include <zant/simd/float16.hpp>

#include "../support/float16.hpp"

namespace zant::test {
namespace {

TEST_CASE("every float16 widens exactly") {
    std::vector<std::uint16_t> all(0x10000);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::uint16_t>(i);
    std::vector<float> wide(all.size());
    // In two uneven parts, so that both end in part of a vector.
    detail::float16_to_floats(reinterpret_cast<const std::byte*>(all.data()), wide.data(), 21);
    detail::float16_to_floats(reinterpret_cast<const std::byte*>(&all[21]), &wide[21], 0x10000 - 21);
    Index wrong = 0;
    for (const std::uint32_t bits : all) {
        const auto got = std::bit_cast<std::uint32_t>(wide[bits]);
        const std::uint32_t size = bits & 0x7FFFU;
        const auto finite = static_cast<float>(float16_value(static_cast<std::uint16_t>(size)));
        const std::uint32_t wanted = size < 0x7C00U ? std::bit_cast<std::uint32_t>(finite) : 0x7F800000U;
        const bool is_right = size > 0x7C00U ? (got & 0x7FFFFFFFU) > wanted : got == (wanted | (bits - size) << 16U);
        wrong += is_right ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("a float narrows to the nearest float16, and a tie to the even one") {
    std::vector<std::uint32_t> given{0x7F800000U, 0xFF800000U, 0x7F7FFFFFU, 0x7FC00000U, 1};
    std::vector<std::uint32_t> wanted{0x7C00U, 0xFC00U, 0x7C00U, 0x7E00U, 0};
    for (std::uint32_t low = 0; low < 0x7C00U; ++low) {
        const double below = float16_value(static_cast<std::uint16_t>(low));
        const double above = float16_value(static_cast<std::uint16_t>(low + 1));
        const std::uint32_t sign = low % 3 == 0 ? 0x8000U : 0;
        const auto tie = std::bit_cast<std::uint32_t>(static_cast<float>((below + above) / 2));
        for (const std::uint32_t bits :
             {std::bit_cast<std::uint32_t>(static_cast<float>(below)), tie - 1, tie, tie + 1})
            given.push_back(bits | sign << 16U);
        for (const std::uint32_t bits : {low, low, low + low % 2, low + 1}) wanted.push_back(bits | sign);
    }
    std::vector<float> floats(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) floats[i] = std::bit_cast<float>(given[i]);
    std::vector<std::uint16_t> got(given.size());
    detail::floats_to_float16(floats.data(), reinterpret_cast<std::byte*>(got.data()), std::ssize(got));
    Index wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i) wrong += got[i] == wanted[i] ? 0 : 1;
    CHECK(wrong == 0);
}

}  // namespace
}  // namespace zant::test
