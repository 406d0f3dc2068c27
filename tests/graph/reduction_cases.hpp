// The Reduce operators, ArgMax, ArgMin and TopK.
#pragma once

#include <algorithm>
#include <numeric>

#include "typed_cases.hpp"

namespace zant::test::single {

/// The elements of `x` that lie at `place` on all but `axes`.
inline std::vector<double> line_through(const Tensor& x, Dims place, const Dims& axes) {
    const Shape sizes = detail::permuted(x.shape(), axes);
    std::vector<double> line;
    for (Index i = 0; i < sizes.product(); ++i) {
        for (Index k = 0; k < axes.size(); ++k) place[axes[k]] = place_of(i, sizes)[k];
        line.push_back(at(x, place));
    }
    return line;
}

inline double reduced(const std::string& name, const std::vector<double>& line) {
    if (name == "ReduceMax") return *std::max_element(line.begin(), line.end());
    if (name == "ReduceMin") return *std::min_element(line.begin(), line.end());
    const double sum = std::accumulate(line.begin(), line.end(), 0.0);
    const double squares = std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
    if (name == "ReduceSum") return sum;
    if (name == "ReduceMean") return sum / static_cast<double>(line.size());
    return name == "ReduceL2" ? std::sqrt(squares) : squares;
}

TEST_CASE("reductions take any axes, type and layout") {
    for (const ElementType type : {float32, int32, int64}) {
        const Tensor x = scrambled(type, {3, 17, 4, 5});
        for (const char* name : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare", "ReduceL2"}) {
            for (const Dims& axes : {Dims{1}, Dims{3}, Dims{2, 3}, Dims{3, 0}, Dims{0, 1, 2, 3}}) {
                const Tensor y = tabulate(type, detail::reduced_shape(x.shape(), axes, true), [&](const Dims& place) {
                    return reduced(name, line_through(x, place, axes));
                });
                OneNode{name, {x, list({axes.begin(), axes.end()})}, {{"keepdims", 0}}}.gives(
                    y.reshaped(detail::reduced_shape(x.shape(), axes, false)));
            }
        }
    }
}

TEST_CASE("integer reductions of long lines, and of many side by side") {
    for (const ElementType type : {uint8, int16, int32, int64}) {
        const Tensor x = scrambled(type, {9, 333}, -70'000, 70'000);
        for (const char* name : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}) {
            for (const Index axis : {0, 1}) {
                OneNode{name, {x, list({axis})}}.gives(
                    tabulate(type, detail::reduced_shape(x.shape(), {axis}, true),
                             [&](const Dims& place) { return reduced(name, line_through(x, place, {axis})); }));
            }
        }
    }
    Integers factors(70, -1);
    factors[3] = factors[40] = factors[69] = 3;
    OneNode{"ReduceProd", {list(factors)}}.gives(list({-27}));
}

TEST_CASE("reductions of nothing and over no axes") {
    const auto of_nothing = [](const char* name, ElementType type) {
        return OneNode{name, {Tensor{type, {2, 0}}, list({1})}, {{"keepdims", 0}}};
    };
    of_nothing("ReduceMax", float32).gives(reals({-endless, -endless}));
    of_nothing("ReduceMax", int64).gives(list({INT64_MIN, INT64_MIN}));
    of_nothing("ReduceMin", uint8).gives(make_tensor<std::uint8_t>({2}, {255, 255}));
    of_nothing("ReduceMin", boolean).gives(make_tensor<bool>({2}, {true, true}));
    of_nothing("ReduceProd", int64).gives(list({1, 1}));
    of_nothing("ReduceMean", int64).gives(list({0, 0}));
    const OnnxBuilder::Attributes noop{{"noop_with_empty_axes", 1}};
    OneNode{"ReduceSumSquare", {list({-3, 2})}, noop}.gives(list({9, 4}));
    OneNode{"ReduceL2", {reals({-3, 2})}, noop}.gives(reals({3, 2}));
    OneNode{"ReduceProd", {list({-3, 2, 1LL << 60})}, {{"axes", {-1}}}, 13}.gives(list({-6 * (1LL << 60)}));
    OneNode{"ReduceSum", {scalar(2.0F)}}.gives(scalar(2.0F));
}

/// The positions of a line, the best first; of equal elements, the earlier.
inline std::vector<Index> ranked(const std::vector<double>& line, bool largest) {
    std::vector<Index> order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return line[a] == line[b] ? a < b : (line[a] > line[b]) == largest; });
    return order;
}

inline void check_ranking(const Tensor& x, Index axis, bool largest) {
    Shape shape = x.shape();
    const Index length = std::exchange(shape[axis], 1);
    for (const bool last : {false, true}) {
        const OneNode node{largest ? "ArgMax" : "ArgMin", {x}, {{"axis", axis}, {"select_last_index", last ? 1 : 0}}};
        node.gives(tabulate(int64, shape, [&](const Dims& place) {
            std::vector<double> line = line_through(x, place, {axis});
            if (last) std::reverse(line.begin(), line.end());
            const Index best = ranked(line, largest)[0];
            return static_cast<double>(last ? length - 1 - best : best);
        }));
    }
    for (const Index k : {Index{0}, Index{2}, length}) {
        shape[axis] = k;
        const Tensor positions = tabulate(int64, shape, [&](const Dims& place) {
            return static_cast<double>(ranked(line_through(x, place, {axis}), largest)[place[axis]]);
        });
        const Tensor values = tabulate(x.type(), shape, [&](Dims place) {
            place[axis] = static_cast<Index>(at(positions, place));
            return at(x, place);
        });
        OneNode{"TopK", {x, list({k})}, {{"axis", axis}, {"largest", largest ? 1 : 0}}}.gives({values, positions});
    }
}

TEST_CASE("ArgMax, ArgMin and TopK break ties by position") {
    for (const ElementType type : {float32, uint8, int64}) {
        for (Index axis = 0; axis < 3; ++axis) {
            for (const bool largest : {true, false}) check_ranking(scrambled(type, {3, 37, 5}, -9, -1), axis, largest);
        }
    }
}

TEST_CASE("ranking long lines, and many short ones") {
    for (const ElementType type : {float32, int16}) {
        for (const Index axis : {0, 1}) check_ranking(scrambled(type, {70, 5}, -20, 20), axis, type == float32);
        const Tensor x = scrambled(type, {700}, -200, 200);
        const std::vector<Index> order = ranked(line_through(x, {0}, {0}), true);
        for (const Index k : {1, 20, 65, 300}) {
            const Tensor values = tabulate(type, {k}, [&](const Dims& place) { return at(x, order[place[0]]); });
            OneNode{"TopK", {x, list({k})}}.gives({values, list({order.begin(), order.begin() + k})});
        }
    }
    const Tensor lowest = list(Integers(24, INT64_MIN)).reshaped({8, 3});
    OneNode{"TopK", {lowest, list({3})}}.gives(
        {lowest, tabulate(int64, {8, 3}, [](const Dims& place) { return static_cast<double>(place[1]); })});
}

TEST_CASE("NaN, infinities and zeros of either sign have their rank") {
    const Tensor x = reals({-0.0F, 0, not_a_number, -endless, not_a_number});
    OneNode{"ArgMax", {x}}.gives(list({2}));
    OneNode{"ArgMin", {x}, {{"select_last_index", 1}}}.gives(list({4}));
    OneNode{"ArgMax", {reals({-endless, -endless})}}.gives(list({0}));
    OneNode{"TopK", {x}, {{"k", 4}}, 9}.gives({reals({not_a_number, not_a_number, 0, 0}), list({2, 4, 0, 1})});
}

TEST_CASE("reductions and rankings that make no sense are declined") {
    const Tensor x = reals({1, 2});
    OneNode{"ReduceSum", {x, list({1})}}.is_declined("axis 1 is out of range");
    OneNode{"ReduceMean", {x}, {{"axes", {0}}}, 18}.is_declined("an input from then on");
    OneNode{"ReduceSum", {scalar(true)}}.is_declined("must hold numbers");
    OneNode{"ArgMax", {Tensor{float32, {0, 2}}}}.is_declined("no elements to choose from");
    OneNode{"TopK", {x, list({3})}}.is_declined("k is 3");
    OneNode{"TopK", {x, list({-1})}}.is_declined("k is -1");
    OneNode{"TopK", {x, list({1, 1})}}.is_declined("must be a scalar");
}

}  // namespace zant::test::single
