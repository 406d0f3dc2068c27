// Products with weights of 4 and 16 bits, against plain loops.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>
#include <zant/nbits.hpp>

#include "../support/float16.hpp"
#include "../support/reference.hpp"
#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

using onnx_ops::MatMulNBits;

Index narrow_rows(Trial& trial) { return trial.is_large() ? trial.between(60, 110) : trial.size(30); }

/// Moves each block of each row to whole steps, the largest of which is 127. Rounding it to bytes then changes nothing.
void put_on_steps(Trial& trial, Array& x, Index block) {
    const Index depth = x.shape.back();
    for (Index first = 0; first < x.size();) {
        const Index count = detail::lesser(block, depth - first % depth);
        const double step = trial.one_in(9) ? 0 : std::ldexp(1, -static_cast<int>(trial.between(7, 10)));
        const bool is_extreme = trial.one_in(4);
        for (Index i = 0; i < count; ++i)
            x.values[first + i] = step * static_cast<double>(is_extreme ? 127 : trial.between(-127, 127));
        x.values[first + trial.between(0, count - 1)] = step * (trial.one_in(2) ? 127 : -127);
        first += count;
    }
    x.constant_axis = -1;
}

TEST_CASE("MatMulNBits, with any block, depth and zero points") {
    CHECK(run_trials(160, [](Trial& trial) {
        const Index block = trial.among({2, 6, 16, 24, 32, 32, 40, 128});
        const Index depth = trial.one_in(2) ? block * trial.between(1, 4) : trial.size(200);
        const Index columns = trial.size(150);
        const Index blocks = detail::ceil_div(depth, block);
        const Index level = trial.among({0, 4});
        trial.note("block, depth, columns, level", {block, depth, columns, level});
        const Array scales = trial.array({columns, blocks}, -0.02, 0.02);
        const bool has_zeros = trial.one_in(2);
        const Array zeros = has_zeros ? trial.array({columns, blocks}, 0, 15) : Array{{columns, blocks}, 8};
        // The largest codes and inputs together fill the sums of 16 bits.
        const Index least = trial.among({0, 0, 15});
        std::vector<std::uint8_t> codes(columns * blocks * block / 2);
        for (std::uint8_t& pair : codes)
            pair = static_cast<std::uint8_t>(trial.between(least, 15) * 16 + trial.between(least, 15));
        Array b{{depth, columns}};
        for (Index i = 0; i < b.size(); ++i) {
            const Index k = i / columns;
            const Index n = i % columns;
            const int pair = codes[(n * blocks * block + k) / 2];
            b.values[i] = ((k % 2 == 0 ? pair % 16 : pair / 16) - zeros.at({n, k / block})) * scales.at({n, k / block});
        }
        Array x = trial.array(trial.one_in(8) ? Shape{depth} : Shape{trial.between(1, 2), narrow_rows(trial), depth});
        if (level == 4) put_on_steps(trial, x, block);
        const Array bias = trial.array({columns});
        const MatMulNBits op{view(codes, {columns, blocks, block / 2}), trial.place("scales", scales),
                             has_zeros ? trial.place("zero points", zeros) : View<const float>{}, depth, level};
        trial.check(Fuse<MatMulNBits, Add, Relu>{op}, {x, bias}, relu(reference::matmul(x, b) + bias), 2e-5);
    }));
}

TEST_CASE("MatMulNBits rounds its input only at accuracy level 4") {
    const std::uint8_t codes[]{0x98};
    const float scale[]{2};
    const float x[]{127, 2.6F};
    using Chain = Fuse<MatMulNBits, Relu>;
    float y[1]{};
    for (const Index level : {0, 1, 2, 3, 4}) {
        const MatMulNBits op{.codes = view(codes, {1, 1, 1}), .scales = view(scale, {1, 1}), .accuracy_level = level};
        Chain{op}(view(x, {2}), view(y, {1}));
        CHECK(y[0] == doctest::Approx(level == 4 ? 6 : 5.2).epsilon(1e-4));
    }
    CHECK_THROWS_WITH_AS(Chain(MatMulNBits{view(codes, {1, 1, 1}), view(x, {1, 2})}),
                         "MatMulNBits: the scales and the zero points must be 1x1", Error);
    CHECK_THROWS_AS(Chain(MatMulNBits{view(codes, {1, 1, 1}), view(scale, {1, 1}), {}, 3}), Error);
    CHECK_THROWS_AS(Chain(MatMulNBits{}), Error);
}

TEST_CASE("a product with float16 weights") {
    run_trials(60, [](Trial& trial) {
        const Index rows = narrow_rows(trial);
        const Index depth = trial.size(100);
        const Index columns = trial.size(200);
        const bool is_transposed = trial.one_in(2);
        trial.note("rows, depth, columns", {rows, depth, columns});
        const detail::Float16ProductKernel kernel{rows, depth, columns, is_transposed ? 1 : columns,
                                                  is_transposed ? depth : 1};
        std::vector<std::uint16_t> weights(depth * columns);
        Array b{{depth, columns}};
        for (Index i = 0; i < b.size(); ++i) {
            const auto bits = static_cast<std::uint16_t>(trial.between(0, 0x3800) + trial.among({0, 0x8000}));
            weights[i / columns * kernel.b_row + i % columns * kernel.b_column] = bits;
            b.values[i] = float16_value(bits);
        }
        std::vector<float> packed(kernel.packed_floats());
        kernel.pack(weights.data(), packed.data());
        const Array a = trial.array({rows, depth});
        std::vector<float> x(a.size());
        std::ranges::transform(a.values, x.begin(), [](double value) { return static_cast<float>(value); });
        std::vector<float> y(rows * columns);

        const Layout result = detail::dense({rows, columns});
        const detail::Grid grid = detail::make_grid({{0, 1}, detail::Traversal::Columns::last_axis}, &result, 1);
        const detail::Needs needs = detail::needs_of(kernel, grid, 0, 0);
        const detail::Buffer scratch{needs.scratch_bytes()};
        void* const tensors[]{y.data(), x.data(), packed.data()};
        const auto function = detail::run_kernel<detail::Float16ProductKernel, detail::NoActivation>;
        detail::Launch{function, &kernel, nullptr, &grid, nullptr, 0, &needs}.run(tensors, scratch.data(), nullptr);
        const Array wanted = reference::matmul(a, b);
        double worst = 0;
        for (Index i = 0; i < wanted.size(); ++i) worst = std::max(worst, std::abs(y[i] - wanted.values[i]));
        REQUIRE(worst < usual_tolerance);
    });
}

}  // namespace
}  // namespace zant::test::fused
