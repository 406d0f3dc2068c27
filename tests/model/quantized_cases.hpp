// Quantized models against plain loops. Scales are powers of two, so that nothing rounds but QuantizeLinear.
#pragma once

#include <cstdint>
#include <memory>

#include "specimen.hpp"

namespace zant::test::fused {

inline Array rounded(const Array& x, const QuantizeLinear& op) {
    const Array steps = map([](double value) { return std::nearbyint(value); }, x / scalar(op.scale));
    return clip(steps + scalar(op.zero_point), op.min, op.max);
}

inline Array real(const Array& q, const QuantizeLinear& op) { return (q - scalar(op.zero_point)) * scalar(op.scale); }

/// Runs a model of one input on small whole numbers.
class CodedSpecimen {
public:
    Array input;

    template <class Net, class In, class... Out>
    CodedSpecimen(Net /*net*/, In /*input*/, Out... /*outputs*/) : CodedSpecimen{Net::parameters} {
        const auto weights = std::make_unique<typename Net::Weights>();
        const auto arena = std::make_unique<typename Net::Arena>();
        detail::with_indices<Net::parameters.size()>(
            [&]<std::size_t... I> { Net::pack_into(*weights, stored<Net::parameters[I].type>(I)...); });
        input = whole_numbers(Net::input_shapes[0], std::is_signed_v<In> ? -100 : 0, 120) /
                scalar(std::is_integral_v<In> ? 1 : 64);
        const std::vector<In> x = converted<In>(input);
        [&]<std::size_t... I>(std::index_sequence<I...>) {
            [&](auto... y) {
                Net::run(*weights, *arena, x.data(), y.data()...);
                (outputs_.emplace_back(y.begin(), y.end()), ...);
            }(std::vector<Out>(Net::output_shapes[I].product())...);
        }(std::index_sequence_for<Out...>{});
    }

    const Array& operator[](const std::string& name) const {
        return parameters_.at(std::find(names_.begin(), names_.end(), name) - names_.begin());
    }

    [[nodiscard]] Array conv(const std::string& layer, const Array& x, const ConvAttributes& attributes = {}) const {
        return reference::conv(x, (*this)[layer + ".weight"], attributes) * per_channel((*this)[layer + ".scale"]) +
               per_channel((*this)[layer + ".bias"]);
    }

    void gives(std::size_t position, const Array& expected, double tolerance = 0) const {
        const std::vector<double>& actual = outputs_.at(position);
        REQUIRE(std::ssize(actual) == expected.size());
        Index wrong = 0;
        for (Index i = 0; i < expected.size(); ++i)
            wrong += std::abs(actual[i] - expected.values[i]) <= tolerance ? 0 : 1;
        CHECK_MESSAGE(wrong == 0, "in output ", position);
        // A result that saturates everywhere would prove nothing.
        CHECK(std::count(actual.begin(), actual.end(), actual[0]) < expected.size() * 3 / 4);
    }

private:
    explicit CodedSpecimen(std::span<const detail::network::Parameter> parameters) {
        for (const auto& parameter : parameters) {
            const Array values = whole_numbers(parameter.shape, -128, 127);
            names_.emplace_back(parameter.name());
            if (parameter.name().ends_with("scale")) {
                parameters_.push_back(whole_numbers(parameter.shape, 1, 2) / scalar(512));
            } else {
                parameters_.push_back(parameter.type == ElementType::int8 ? values : values / scalar(64));
            }
        }
    }

    Array whole_numbers(const Shape& shape, Index low, Index high) {
        Array result{shape};
        for (double& value : result.values) value = static_cast<double>(random_.between(low, high));
        return result;
    }

    template <class T>
    static std::vector<T> converted(const Array& array) {
        std::vector<T> result(array.values.size());
        for (std::size_t i = 0; i < result.size(); ++i) result[i] = static_cast<T>(array.values[i]);
        return result;
    }

    template <ElementType Type>
    [[nodiscard]] auto stored(std::size_t position) const {
        return converted<std::conditional_t<Type == ElementType::int8, std::int8_t, float>>(parameters_[position]);
    }

    Random random_{2};
    std::vector<Array> parameters_;
    std::vector<std::string> names_;
    std::vector<std::vector<double>> outputs_;
};

inline constexpr QuantizeLinear unsigned_code{0.125F, std::uint8_t{60}};
inline constexpr QuantizeLinear signed_code{0.0625F, std::int8_t{-20}};

// clang-format off
using ToUnsigned = Layer<QuantizeLinear, "q", unsigned_code>;
using ToSigned = Layer<QuantizeLinear, "q", signed_code>;
using FromUnsigned = Layer<DequantizeLinear, "dq", {0.125F, 60}>;
using FromSigned = Layer<DequantizeLinear, "dq", {0.0625F, -20}>;

TEST_CASE("convolutions and products after DequantizeLinear run on bytes") {
    using Net = Model<InputOf<std::uint8_t, 1, 6, 7, 9>,
                      FromUnsigned, Layer<Conv2D, "each", {.channels = 6, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}, .group = 6}>, Relu6, ToSigned,
                      FromSigned, Layer<Conv2D, "wide", {.channels = 21, .kernel_shape = {3, 2}, .strides = {2, 2}}>, ToUnsigned,
                      FromUnsigned, Abs, ToSigned, Output,
                      Flatten, FromSigned, Dense<"fc", 10>>;
    static_assert(has_steps<Net>({"Copy", "IntegerConv, Relu6, QuantizeLinear",
                                  "IntegerConv, QuantizeLinear, DequantizeLinear, Abs, QuantizeLinear", "Copy", "Copy", "IntegerMatMul"}));
    static_assert(Net::parameters[0].type == ElementType::int8 && Net::parameters[1].name() == "each.scale");
    static_assert(Net::output_types[0] == ElementType::int8 && Net::output_types[1] == ElementType::float32);
    const CodedSpecimen net{Net{}, std::uint8_t{}, std::int8_t{}, float{}};
    Array q = rounded(clip(net.conv("each", real(net.input, unsigned_code), {.pads = {1, 1, 1, 1}, .group = 6}), 0, 6), signed_code);
    q = rounded(net.conv("wide", real(q, signed_code), {.strides = {2, 2}}), unsigned_code);
    q = rounded(map([](double x) { return std::abs(x); }, real(q, unsigned_code)), signed_code);
    net.gives(0, q);
    const Array sums = reference::matmul(reshape(real(q, signed_code), {1, q.size()}), reference::transpose(net["fc.weight"]));
    net.gives(1, sums * net["fc.scale"] + net["fc.bias"]);
}

TEST_CASE("a quantized residual, joined bytes, and float kernels between conversions") {
    using Net = Model<Input<2, 5, 4, 6>, ToSigned, Keep<"x">,
                      Concat<1, List<FromSigned, Layer<Conv2D, "a", {.channels = 5}>,
                                     Layer<On<DequantizeLinear, From<"x">>, "dq", {0.0625F, -20}>, On<Add, Result<0>, Last>, ToUnsigned>,
                                List<FromSigned, Residual<Layer<Conv2D, "b", {.channels = 5}>>, ToUnsigned>>,
                      FromUnsigned, Layer<MaxPool, "pool", {.kernel_shape = {2, 2}}>, ToSigned, Output,
                      Transpose<0, 2, 1, 3>, FromSigned, Layer<MatMul, "c", {.channels = 3}>,
                      Layer<ReduceSum, "sum", {.axes = {1}}>, Layer<QuantizeLinear, "q", QuantizeLinear{0.25F, std::int16_t{3}}>>;
    static_assert(Net::steps[1] == "IntegerConv, DequantizeLinear, Add, QuantizeLinear");
    const CodedSpecimen net{Net{}, float{}, std::int8_t{}, std::int16_t{}};
    const Array x = real(rounded(net.input, signed_code), signed_code);
    Array q = rounded(join(1, {net.conv("a", x) + x, net.conv("b", x) + x}), unsigned_code);
    q = rounded(reference::max_pool(real(q, unsigned_code), {{2, 2}}), signed_code);
    net.gives(0, q);
    const Array y = reference::matmul(permute(real(q, signed_code), {0, 2, 1, 3}), net["c.weight"]) * net["c.scale"];
    net.gives(1, rounded(reference::sum(y, {1}), QuantizeLinear{0.25F, std::int16_t{3}}));
}
// clang-format on

TEST_CASE("scales that overflow a float in steps of the result still saturate, or leave the bias") {
    constexpr QuantizeLinear tiny{1e-30F, std::uint8_t{100}};
    using Net = Model<InputOf<std::uint8_t, 1, 2>, DequantizeLinear, Dense<"fc", 6>, Layer<QuantizeLinear, "q", tiny>>;
    const std::int8_t bytes[6][2]{{1, -1}, {1, 0}, {-1, 0}, {0, 0}, {1, 1}, {1, 1}};
    const float scales[]{1e9F, 1e9F, 1e9F, 1e9F, 1e9F, 1e9F};
    // The last two are a little more, and a little less, than the 6e9 that the products give.
    const float bias[]{0, 0, 0, 5e-30F, -6.1e9F, -5.9e9F};
    const auto weights = Net::pack(bytes, scales, bias);
    Net::Arena arena;
    const std::uint8_t x[]{3, 3};
    std::array<std::uint8_t, 6> y{};
    Net::run(weights, arena, x, y);
    CHECK(y == std::array<std::uint8_t, 6>{100, 255, 0, 105, 0, 255});
}

TEST_CASE("a stage from bytes to bytes is a table, and a result takes the place of a dying operand") {
    using Net = Model<InputOf<std::int8_t, 1, 4, 8, 8>, FromSigned, Abs, ToUnsigned, Output, FromUnsigned,
                      Layer<Conv2D, "c", {.channels = 3}>>;
    const CodedSpecimen net{Net{}, std::int8_t{}, std::uint8_t{}, float{}};
    const Array q = rounded(map([](double x) { return std::abs(x); }, real(net.input, signed_code)), unsigned_code);
    net.gives(0, q);
    net.gives(1, net.conv("c", real(q, unsigned_code)));

    // The second stage adds to the first one's result where that lies, so one tensor is all that the arena holds.
    using Reusing = Model<Input<64, 64>, Input<64, 8>, Softmax, Keep<"a">, From<"input_1">,
                          Layer<MatMul, "m", {.channels = 64}>, Relu, On<Add, Last, From<"a">>, ReduceSum>;
    static_assert(Reusing::arena_bytes < std::size_t{2} * 64 * 64 * sizeof(float) + 8192);
}

}  // namespace zant::test::fused
