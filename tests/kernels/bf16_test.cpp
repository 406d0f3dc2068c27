// With the flags of a processor that multiplies bfloat16 these tests run its instructions, and otherwise their twin.
#include "../support/bf16.hpp"

#include <doctest/doctest.h>

#include <bit>
#include <cstring>
#include <zant/bf16.hpp>
#include <zant/fused.hpp>

#include "../support/reference.hpp"
#include "../support/trial.hpp"
#include "amx_model.hpp"

namespace zant::test::fused {
namespace {

using detail::Bf16Block;

TEST_CASE("floats are rounded to the nearest bfloat16, and nothing beyond them is written") {
    Random random{1};
    for (Index count = 1; count < 100; ++count) {
        std::vector<float> values;
        values.reserve(count);
        for (Index i = 0; i < count; ++i) {
            // Nine significant bits make every second value a tie.
            const Index digits = random.one_in(2) ? random.between(-511, 511) : random.between(-9'999'999, 9'999'999);
            values.push_back(std::ldexp(static_cast<float>(digits), static_cast<int>(random.between(-100, 100))));
        }
        std::vector<std::uint16_t> rounded(count + 40, 7);
        detail::round_to_bf16(values.data(), rounded.data(), count);
        for (Index i = 0; i < count; ++i) REQUIRE(from_bf16(rounded[i]) == nearest_bf16(values[i]));
        for (Index i = count; i < std::ssize(rounded); ++i) REQUIRE(rounded[i] == 7);
    }
    // The infinities, the largest float, and NaNs whose payload would be cut off or carry into the sign.
    constexpr std::uint32_t edges[][2]{
        {0x7F800000, 0x7F80}, {0xFF800000, 0xFF80}, {0x7F7FFFFF, 0x7F80}, {0x7F800001, 0x7FC0}, {0x7FFFFFFF, 0x7FFF}};
    for (const auto& [given, wanted] : edges) {
        float values[35];
        std::uint16_t rounded[35];
        for (float& value : values) std::memcpy(&value, &given, sizeof value);
        detail::round_to_bf16(values, rounded, 35);
        for (const std::uint16_t bits : rounded) REQUIRE(bits == wanted);
    }
}

/// Every tensor has the least size that a block may assume, and ends at a guard page.
void check_bf16_block(Trial& trial) {
    const Index rows = trial.between(1, Bf16Block::most_rows);
    const Index depth = trial.size(130);
    const Index columns = 16 * trial.between(1, 4);
    trial.note("rows, depth, columns", {rows, depth, columns});
    const Array a = in_bf16(trial.array({rows, depth}));
    const Array b = in_bf16(trial.weights({depth, columns}, depth));
    const Array expected = reference::matmul(a, b);

    const Index height = detail::round_up(rows, 16);
    const Index terms = detail::round_up(depth, 32);
    const GuardedTensor left{detail::dense({height * terms / 2}), true};
    const GuardedTensor right{detail::dense({columns * terms / 2}), true};
    const auto put = [](const GuardedTensor& tensor, Index position, double value) {
        const auto bits = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> 16U);
        detail::store_as(reinterpret_cast<std::byte*>(tensor.view().data), position, bits);
    };
    for (Index k = 0; k < terms; ++k) {
        for (Index m = 0; m < rows; ++m) put(left, m * terms + k, k < depth ? a.values[m * depth + k] : 0);
        for (Index n = 0; n < columns; ++n)
            put(right, n / 16 * terms * 16 + k / 2 * 32 + n % 16 * 2 + k % 2,
                k < depth ? b.values[k * columns + n] : 0);
    }

    void (*const ways[])(const Bf16Block&){[](const Bf16Block& block) { detail::Bf16Multiplier{}(block); },
                                           detail::native::multiply_bf16,
                                           [](const Bf16Block& block) {
                                               AmxModel tiles;
                                               detail::multiply_by_amx(block, tiles);
                                           }};
    for (const auto& way : ways) {
        const GuardedTensor sums{detail::dense({height, Bf16Block::most_columns}), true};
        way({reinterpret_cast<const std::uint16_t*>(left.view().data), terms, rows, right.view().data, columns / 16,
             depth, sums.view().data});
        const Array found = read(sums.view());
        Index right_ones = 0;
        for (Index i = 0; i < expected.size(); ++i) {
            const double error = found.values[i / columns * Bf16Block::most_columns + i % columns] - expected.values[i];
            right_ones += std::abs(error) < usual_tolerance ? 1 : 0;
        }
        REQUIRE_MESSAGE(right_ones == expected.size(), trial.notes(), "way ", &way - ways);
    }
}

TEST_CASE("a block of bfloat16, by this unit's instructions and by a model of AMX") {
    run_trials(60, check_bf16_block);
}

/// Runs the kernel, whatever the lowering would choose.
void convolve_in_bf16(const Conv2D& op, const View<const float>& weights, const Executor& executor,
                      const View<const float>& given, const View<float>& y) {
    using namespace detail;
    const Index rank = y.layout.rank();
    const GuardedTensor copy{dense(given.shape(), channels_last_order(rank)), true};
    fused::write(copy.view(), fused::read(given));
    const View<const float> x = given.layout.strides[1] == 1 ? given : copy.view();

    Fault fault;
    const ConvGeometry geometry = resolve_conv(x.shape(), weights.shape(), nullptr, op.attributes, false, fault);
    const auto kernel = Bf16ProductKernel::plan(geometry.over(x.layout, weights.layout));
    const GuardedTensor packed{dense({kernel.packed_floats()}), true};
    kernel.pack(weights.data, packed.view().data);
    const OwnedTensor bias{op.bias};

    const Argument arguments[]{{x.data, &x.layout, ElementType::float32}, {y.data, &y.layout, ElementType::float32}};
    const Buffer memory{1 << 14};
    CallPlanner planner{{memory.data(), 1 << 14}, arguments, {}};
    const CallTensor inputs[]{planner.argument(0), CallTensor::at(packed.view().data), bias.tensor()};
    planner.add_kernel(KernelCall::of(kernel), by_pixels(rank), y.shape(), inputs,
                       {.output = StageCall::Output::required});
    planner.plan().run(arguments, Threads::of(executor));
}

void check_bf16_conv(Trial& trial) {
    const Index rank = trial.among({1, 2, 2, 2, 3});
    const Index groups = trial.among({1, 1, 1, 3});
    const Index inputs = trial.size(trial.is_large() ? 200 : 40);
    const bool is_pointwise = trial.one_in(3);
    Shape filters{groups * trial.size(trial.is_large() ? 150 : 80), inputs};
    for (Index i = 0; i < rank; ++i) filters.push_back(is_pointwise ? 1 : trial.between(1, rank == 3 ? 2 : 4));
    const Shape image =
        trial.shape(rank, detail::clamped((trial.is_large() ? 1'500'000 : 100'000) / filters.product(), 4, 400));
    ConvAttributes attributes{.pads = Dims::filled(2 * rank, 0), .group = groups};
    for (Index i = 0; i < rank; ++i) {
        attributes.strides.push_back(trial.among({1, 1, 1, 2, 3}));
        attributes.dilations.push_back(trial.among({1, 1, 1, 2, 5}));
        const Index span = (filters[2 + i] - 1) * attributes.dilations[i] + 1;
        if (trial.one_in(2)) attributes.pads[i] = trial.between(0, span / 2 + 1);
        attributes.pads[rank + i] = detail::greater(trial.between(0, span / 2), span - image[i] - attributes.pads[i]);
    }
    trial.note("strides", attributes.strides);
    trial.note("dilations", attributes.dilations);
    trial.note("pads", attributes.pads);
    const Array weights = trial.weights(filters, filters.product() / filters[0]);
    Array x = trial.array(detail::concatenated({trial.between(1, 2), groups * inputs}, image));
#if !defined(__FAST_MATH__)
    // It must reach only the windows that cover it, and not meet the zeros that fill a row.
    if (x.size() > 0 && x.constant_axis < 0 && trial.one_in(3)) x.values[trial.between(0, x.size() - 1)] = HUGE_VAL;
#endif
    Array y = reference::conv(in_bf16(x), in_bf16(weights), attributes);
    Conv2D op{{}, {}, attributes};
    if (!trial.one_in(4)) {
        Array bias = trial.array({filters[0]});
        op.bias = trial.place("bias", bias);
        bias.shape = detail::concatenated(bias.shape, Dims::filled(rank, 1));
        y = y + bias;
    }
    const View<const float> placed = trial.place("weights", weights);
    const auto convolve = [&](const Executor& executor, const View<const float>& input, const View<float>& output) {
        convolve_in_bf16(op, placed, executor, input, output);
    };
    trial.check(convolve, {x}, y);
}

TEST_CASE("a convolution in bfloat16 is that of the rounded factors") { CHECK(run_trials(160, check_bf16_conv)); }

}  // namespace
}  // namespace zant::test::fused
