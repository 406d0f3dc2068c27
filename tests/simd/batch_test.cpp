#include <doctest/doctest.h>

#include <numeric>
#include <zant/simd/batch.hpp>

#include "../support/formulas.hpp"
#include "../support/guarded_tensor.hpp"

namespace zant::test::fused {
namespace {

using detail::lanes;
using simd::Floats;

float lane_of(Floats x, Index lane) {
    float values[lanes];
    detail::store(values, x);
    return values[lane];
}

Floats as_number(simd::Mask mask) { return select(mask, 1, 0); }
double as_number(bool truth) { return truth ? 1 : 0; }

TEST_CASE("comparisons treat every value as floats do") {
    const auto check = [](const char* name, auto compare) { check_formula(name, compare, compare); };
    check("<", [](auto a, auto b) { return as_number(a < b); });
    check("<=", [](auto a, auto b) { return as_number(a <= b); });
    check(">", [](auto a, auto b) { return as_number(a > b); });
    check(">=", [](auto a, auto b) { return as_number(a >= b); });
    check("==", [](auto a, auto b) { return as_number(a == b); });
    check("!=", [](auto a, auto b) { return as_number(a != b); });
}

TEST_CASE("masks combine") {
    check_formula(
        "&", [](Floats a, Floats b) { return as_number((a > 0) & (b > 0)); },
        [](double a, double b) { return as_number(a > 0 && b > 0); });
    check_formula(
        "|", [](Floats a, Floats b) { return as_number((a > 0) | (b > 0)); },
        [](double a, double b) { return as_number(a > 0 || b > 0); });
}

TEST_CASE("partial loads and stores touch only their lanes") {
    for (Index count = 1; count <= lanes; ++count) {
        CAPTURE(count);
        const GuardedTensor source{detail::dense({count}), true};
        const GuardedTensor target{detail::dense({count}), count % 2 == 0};
        std::iota(source.view().data, source.view().data + count, 1.0F);
        const Floats x = detail::load_up_to(source.view().data, count);
        for (Index lane = 0; lane < lanes; ++lane) {
            CHECK(lane_of(x, lane) == static_cast<float>(lane < count ? lane + 1 : 0));
            CHECK(lane_of(detail::keep_first(1, count, 2), lane) == (lane < count ? 1.0F : 2.0F));
        }
        detail::store_up_to(target.view().data, x, count);
        CHECK(read(target.view()).values == read(source.view()).values);
        CHECK(target.has_intact_gaps());
    }
}

TEST_CASE("shuffles put each lane in its place") {
    constexpr Index stride = lanes + 3;
    float numbers[2 * lanes * stride];
    std::iota(std::begin(numbers), std::end(numbers), 0.0F);
    const Floats first = detail::load(numbers);
    const Floats second = detail::load(numbers + lanes);
    Floats columns[lanes];
    detail::load_transposed(numbers, stride, columns);
    for (Index lane = 0; lane < lanes; ++lane) {
        CHECK(lane_of(detail::evens(first, second), lane) == numbers[2 * lane]);
        CHECK(lane_of(detail::odds(first, second), lane) == numbers[2 * lane + 1]);
        CHECK(lane_of(detail::across_lanes(first, [](Floats a, Floats b) { return a + b; }), lane) ==
              std::accumulate(numbers, numbers + lanes, 0.0F));
        for (Index i = 0; i < lanes; ++i) CHECK(lane_of(columns[i], lane) == numbers[lane * stride + i]);
    }
}

}  // namespace
}  // namespace zant::test::fused
