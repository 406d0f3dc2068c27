// Products of bytes on a model of AMX and, in a unit that is compiled for it, on its instructions.
#include <cstring>
#include <vector>
#include <zant/kernels/integer_amx.hpp>

#include "../support/guarded_tensor.hpp"
#include "../support/random.hpp"
#include "amx_model.hpp"

namespace zant::test::fused {
namespace {

/// The weights and the sums end at a guard page.
void check_byte_block(std::uint64_t seed, auto& tiles) {
    using namespace detail;
    Random random{seed};
    const Index rows = random.between(8, block_rows);
    const Index segments = random.among({1, 1, 3, 9});
    const Index length = 4 * random.between(ceil_div(AmxSteps::words, segments), 300 / segments);
    const Index depth = segments * length;
    const Index first = random.among({0, 48});
    const Index count = random.between(1, block_columns);
    const auto any_list = [&](Index size, Index low, Index high) {
        std::vector<Index> list(size);
        for (Index& value : list) value = random.between(low, high);
        return list;
    };
    const std::vector<Index> row_offsets = any_list(rows, 0, 200);
    const std::vector<Index> segment_offsets = any_list(segments, 0, 200);
    const std::vector<Index> weights = any_list(depth * (first + count), -128, 127);
    std::vector<std::uint8_t> x(400 + length);
    for (std::uint8_t& byte : x) byte = static_cast<std::uint8_t>(random.between(0, 255));
    std::int32_t start[block_columns];
    for (std::int32_t& sum : start) sum = static_cast<std::int32_t>(random.between(-99'999, 99'999));

    const GuardedTensor packed{dense({depth / 4 * (first + count) + packing_slack}), true};
    const Panels panels{packed.view().data, depth / 4, first + count};
    for (Index i = 0; i < std::ssize(weights); ++i) {
        const Index k = i % depth;
        const Index word = panels.offset(i / depth) + k / 4 * panels.stride(i / depth);
        store_as(reinterpret_cast<std::byte*>(packed.view().data), 4 * word + k % 4,
                 static_cast<std::int8_t>(weights[i]));
    }
    const ByteMultiplication m{{x.data(), row_offsets.data(), rows},
                               {segment_offsets.data(), segments, length},
                               panels,
                               {reinterpret_cast<const float*>(start), 0}};
    REQUIRE(suits_amx(m));
    const GuardedTensor sums{dense({rows, count}), true};
    multiply_bytes_by_amx(m, first, count, {reinterpret_cast<std::uint8_t*>(sums.view().data), count * float_bytes},
                          tiles);

    Index wrong = 0;
    for (Index i = 0; i < rows * count; ++i) {
        Index sum = start[i % count];
        for (Index k = 0; k < depth; ++k)
            sum += x[row_offsets[i / count] + segment_offsets[k / length] + k % length] *
                   weights[(first + i % count) * depth + k];
        wrong += load_as<std::int32_t>(reinterpret_cast<const std::byte*>(sums.view().data), i) == sum ? 0 : 1;
    }
    CHECK_MESSAGE(wrong == 0, "seed ", seed);
}

TEST_CASE("a block of bytes on AMX has the exact sums") {
    for (std::uint64_t seed = 0; seed < 24; ++seed) {
        AmxModel model;
        check_byte_block(seed, model);
#if defined(ZANT_SIMD_AMX)
        detail::AmxInstructions tiles;
        if (const detail::HeldTiles held; held) check_byte_block(seed, tiles);
#endif
    }
}

}  // namespace
}  // namespace zant::test::fused
