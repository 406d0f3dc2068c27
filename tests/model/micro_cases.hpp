// Models for a microcontroller against plain loops. Scales are powers of two, and their kernels round halves upwards.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <zant/microcontroller.hpp>

#include "quantized_cases.hpp"

namespace zant::test::fused {

inline Array rounded_up(const Array& x, const QuantizeLinear& op) {
    const Array steps = map([](double value) { return std::floor(value + 0.5); }, x / scalar(op.scale));
    return clip(steps + scalar(op.zero_point), op.min, op.max);
}

// clang-format off
template <detail::network::Name Name, Index Channels, Index Group = 1>
using Padded3x3 = Layer<Conv2D, Name, {.channels = Channels, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}, .group = Group}>;

using InvertedResidual = List<FromSigned, Residual<Layer<Conv2D, "expand", {.channels = 24}>, Relu6, ToUnsigned,
                                                   FromUnsigned, Padded3x3<"each", 24, 24>, Relu, ToSigned,
                                                   FromSigned, Layer<Conv2D, "project", {.channels = 4}>, ToUnsigned, FromUnsigned>, ToSigned>;

template <Microcontroller Core, class Block>
using MicroNet = Model<CompiledFor<Core>, InputOf<std::int8_t, 1, 16, 8, 3>, Transpose<0, 3, 1, 2>,
                       FromSigned, Padded3x3<"stem", 4>, ToSigned, Block,
                       FromSigned, Layer<MaxPool, "pool", {.kernel_shape = {2, 2}, .strides = {2, 2}}>, ToSigned, Output,
                       FromSigned, GlobalAveragePool, ToSigned, Flatten,
                       FromSigned, Dense<"out", 5>, ToSigned, Output,
                       FromSigned, Softmax>;
// clang-format on

template <class Net>
void check_micro_net() {
    const CodedSpecimen net{Net{}, std::int8_t{}, std::int8_t{}, std::int8_t{}, float{}};
    const auto through = [](const Array& x, const QuantizeLinear& op) { return real(rounded_up(x, op), op); };
    constexpr ConvAttributes same{.pads = {1, 1, 1, 1}};
    Array x{{1, 3, 16, 8}};
    for (Index i = 0; i < x.size(); ++i) x.values[i % 3 * 128 + i / 3] = net.input.values[i];
    x = through(net.conv("stem", real(x, signed_code), same), signed_code);
    Array y = through(clip(net.conv("expand", x), 0, 6), unsigned_code);
    y = through(relu(net.conv("each", y, {.pads = same.pads, .group = 24})), signed_code);
    y = through(through(net.conv("project", y), unsigned_code) + x, signed_code);
    y = reference::max_pool(y, {{2, 2}, {2, 2}});
    net.gives(0, rounded_up(y, signed_code));
    y = reference::without_axes(through(reference::mean(y, {2, 3}), signed_code), {2, 3});
    y = reference::matmul(y, reference::transpose(net["out.weight"])) * net["out.scale"] + net["out.bias"];
    net.gives(1, rounded_up(y, signed_code));
    net.gives(2, reference::softmax(through(y, signed_code), 1), 1e-6);
}

TEST_CASE("a model for a microcontroller runs on its kernels, whole and in strips") {
    using Whole = MicroNet<Microcontroller::cortex_m55, InvertedResidual>;
    using InStrips = MicroNet<Microcontroller::cortex_m4, Strips<2, InvertedResidual>>;
    static_assert(Whole::steps[2] == "MicroDepthwise" && Whole::steps[4] == "MicroAdd");
    static_assert(InStrips::steps[1] == "MicroStrips" && InStrips::steps[2] == "MicroMaxPool");
    static_assert(InStrips::arena_bytes < Whole::arena_bytes);
    check_micro_net<Whole>();
    check_micro_net<InStrips>();
}

TEST_CASE("the compiler packs a microcontroller's weights to the same bits, also where those spell a NaN") {
    using Net = Model<CompiledFor<Microcontroller::cortex_m4>, InputOf<std::int8_t, 4, 8>, FromSigned, Dense<"fc", 2>,
                      ToSigned>;
    static constexpr std::int8_t weights[2][8]{{1, 0, -128, 127, 5, 6, -120, -1}, {-1, -1, -1, -1, 1, 0, 0, 0}};
    static constexpr float scales[]{0.01F, 0.02F};
    static constexpr float bias[]{-0.5F, 3};
    static constexpr Net::Weights early = Net::pack(weights, scales, bias);
    Net::Weights late{};
    Net::pack_into(late, weights, scales, bias);
    using Bits = std::array<std::uint32_t, sizeof late / sizeof(float)>;
    CHECK(std::bit_cast<Bits>(early) == std::bit_cast<Bits>(late));
}

}  // namespace zant::test::fused
