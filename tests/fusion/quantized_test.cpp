// Quantized chains beside the kernels' own tests: the rules, several stages, `Unfused`, and what is declined.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <zant/fused.hpp>

namespace zant::test::fused {
namespace {

static_assert(std::same_as<Rewritten<DequantizeLinear, Conv2D, Sigmoid, Mul, QuantizeLinear>,
                           List<OnIntegers<Conv2D>, Silu, QuantizeLinear>>);
static_assert(std::same_as<Rewritten<DequantizeLinear, MatMul, Add>, List<OnIntegers<MatMul>, Add>>);

// The reals are -1, 0, 1.5, 4, and the matrix is [[1, -2], [0.5, 3]] with a scale for each column.
constexpr std::array<std::uint8_t, 4> coded_rows{8, 10, 13, 18};
constexpr DequantizeLinear halves{0.5F, 10};
constexpr std::array<std::int8_t, 4> coded_matrix{2, -2, 1, 3};
constexpr std::array<float, 2> column_scales{0.5F, 1};
constexpr std::array<float, 4> real_matrix{1, -2, 0.5F, 3};

MatMul coded_product() { return {dequantized(view(coded_matrix, {2, 2}), view(column_scales, {2}))}; }

template <class T>
std::array<T, 4> on_coded_rows(const auto& chain) {
    std::array<T, 4> y{};
    chain(view(coded_rows, {2, 2}), view(y, {2, 2}));
    return y;
}

TEST_CASE("a quantized product gives one result fused, unfused, and with float weights") {
    // The product is -1, 2, 3.5, 9.
    const QuantizeLinear q{2, std::int8_t{-1}};
    const std::array<std::int8_t, 4> expected{-1, 0, 1, 3};
    for (const MatMul& product : {coded_product(), MatMul{view(real_matrix, {2, 2})}}) {
        CHECK(on_coded_rows<std::int8_t>(Fuse<DequantizeLinear, MatMul, QuantizeLinear>{halves, product, q}) ==
              expected);
        CHECK(on_coded_rows<std::int8_t>(Unfused<DequantizeLinear, MatMul, QuantizeLinear>{halves, product, q}) ==
              expected);
    }
}

TEST_CASE("attention keeps the quantized weights of its products") {
    const std::array<float, 4> x{-1, 0, 1.5F, 4};
    std::array<float, 4> y{};
    const Fuse<MatMul, Softmax, MatMul> attend{coded_product(), coded_product()};
    attend(view(x, {2, 2}), view(y, {2, 2}));
    // The scores are -1, 2, 3.5, 9.
    const std::array<double, 4> expected{0.523713, 2.762871, 0.502035, 2.979649};
    for (std::size_t i = 0; i < y.size(); ++i) CHECK(y[i] == doctest::Approx(expected[i]));
}

TEST_CASE("Gemm on bytes") {
    const std::array<float, 2> c{10, 20};
    const Gemm gemm{dequantized(view(coded_matrix, {2, 2}), 0.5F, 1), view(c, {2}), {2, 0.5F, true, true}};
    // A' is [[-1, 1.5], [0, 4]], and B' is [[0.5, 0], [-1.5, 1]].
    CHECK(on_coded_rows<float>(Fuse<DequantizeLinear, Gemm>{halves, gemm}) == std::array<float, 4>{-0.5F, 13, -7, 18});
}

TEST_CASE("bytes pass between the stages of a chain, and out of any anchor") {
    const Fuse<DequantizeLinear, MatMul, QuantizeLinear, DequantizeLinear, MatMul> twice{
        halves, coded_product(), QuantizeLinear{1}, DequantizeLinear{}, coded_product()};
    // Between them: 0, 2, 4, 9.
    CHECK(on_coded_rows<float>(twice) == std::array<float, 4>{1, 6, 8.5F, 19});

    const Fuse<DequantizeLinear, Softmax, QuantizeLinear> softmax{halves, QuantizeLinear{0.01F}};
    CHECK(on_coded_rows<std::uint8_t>(softmax) == std::array<std::uint8_t, 4>{27, 73, 8, 92});
}

TEST_CASE("a result's scale may be so small that every sum saturates") {
    const std::array<float, 2> c{-2, -5};
    const Fuse<DequantizeLinear, Gemm, QuantizeLinear> chain{halves, Gemm{coded_product().b, view(c, {2})},
                                                             QuantizeLinear{1e-44F}};
    CHECK(on_coded_rows<std::uint8_t>(chain) == std::array<std::uint8_t, 4>{0, 0, 255, 255});
}

TEST_CASE("a table may run in place") {
    std::array<std::uint8_t, 4> x = coded_rows;
    Fuse<DequantizeLinear, Square, QuantizeLinear>{halves, QuantizeLinear{0.25F}}(view(x, {4}), view(x, {4}));
    CHECK(x == std::array<std::uint8_t, 4>{4, 0, 9, 64});
}

TEST_CASE("parameters that make no sense are declined") {
    using doctest::Contains;
    using Product = Fuse<DequantizeLinear, MatMul, QuantizeLinear>;
    CHECK_THROWS_WITH(Product(halves, coded_product(), QuantizeLinear{0}), Contains{"QuantizeLinear: a scale is 0"});
    CHECK_THROWS_WITH(Product(MatMul{dequantized(view(coded_matrix, {2, 2}), view(real_matrix, {4}))}),
                      Contains{"the scales are 4, but the weights give 2"});
    CHECK_THROWS_WITH(on_coded_rows<std::int8_t>(Product{coded_product()}),
                      Contains{"0 to 255, but the output is int8"});
    CHECK_THROWS_WITH(on_coded_rows<std::uint8_t>(Product{DequantizeLinear{1, -3}, coded_product()}),
                      Contains{"the zero point is -3, which is no value of uint8"});
}

}  // namespace
}  // namespace zant::test::fused
