// The anchors that have headers of their own, against plain loops.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>
#include <zant/argmax.hpp>
#include <zant/fused.hpp>
#include <zant/recurrent.hpp>
#include <zant/resize.hpp>

#include "../support/recurrence.hpp"
#include "../support/trial.hpp"

#define CHECK_ERROR(expression, message) CHECK_THROWS_WITH_AS(expression, message, zant::Error)

namespace zant::test::fused {
namespace {

double source_of(Index position, double from, double to, Resize::Coordinates coordinates) {
    const auto at = static_cast<double>(position);
    if (coordinates == Resize::Coordinates::asymmetric) return at * from / to;
    if (coordinates == Resize::Coordinates::align_corners) return to > 1 ? at * (from - 1) / (to - 1) : 0;
    return (at + 0.5) * from / to - 0.5;
}

Array resized(Array x, const Shape& sizes, const Resize& op) {
    for (Index axis = 0; axis < sizes.size(); ++axis) {
        Shape shape = x.shape;
        shape[axis] = sizes[axis];
        Array y{shape};
        for (Index i = 0; i < y.size(); ++i) {
            Dims position = position_of(i, shape);
            const double at = source_of(position[axis], static_cast<double>(x.shape[axis]),
                                        static_cast<double>(sizes[axis]), op.coordinate_transformation_mode);
            const auto read = [&](double source) {
                position[axis] = std::clamp<Index>(static_cast<Index>(source), 0, x.shape[axis] - 1);
                return x.at(position);
            };
            const double low = std::floor(at);
            y.values[i] = op.mode == Resize::Mode::nearest ? read(std::ceil(at - 0.5))
                                                           : std::lerp(read(low), read(low + 1), at - low);
        }
        x = y;
    }
    return x;
}

TEST_CASE("Resize interpolates to sizes") {
    run_trials(48, [](Trial& trial) {
        const Index most = trial.is_large() ? 60 : 9;
        const Array x = trial.array({trial.size(3), trial.size(20), trial.size(most), trial.size(most)});
        constexpr std::array choices{Resize::Coordinates::half_pixel, Resize::Coordinates::asymmetric,
                                     Resize::Coordinates::align_corners};
        Resize op{.sizes = x.shape,
                  .mode = Resize::Mode::linear,
                  .coordinate_transformation_mode = choices[trial.between(0, 2)]};
        for (Index axis = 0; axis < 4; ++axis) {
            if (trial.one_in(axis < 2 ? 4 : 2)) op.sizes[axis] = trial.size(axis < 2 ? 4 : most);
        }
        trial.note("sizes", op.sizes);
        const Array addend = trial.array(trial.narrowed(op.sizes));
        trial.check(Fuse<Resize, Relu, Add>{op}, {x, addend}, relu(resized(x, op.sizes, op)) + addend, 5e-5);
    });
}

TEST_CASE("Resize and Upsample repeat elements by scales") {
    run_trials(16, [](Trial& trial) {
        const Array x = trial.array({trial.size(2), trial.size(20), trial.size(9), trial.size(9)});
        const Array y = resized(x, {x.shape[0], x.shape[1], 2 * x.shape[2], 3 * x.shape[3]}, {});
        trial.check(Fuse<Resize>{Resize{.scales = {3, 2}, .axes = {-1, 2}}}, {x}, y);
        trial.check(Unfused<Upsample, Relu>{Upsample{.scales = {1, 1, 2, 3}}}, {x}, relu(y));
    });
}

template <class Op, Index Gates>
void check_recurrent(Trial& trial) {
    const RecurrentAttributes attributes{.direction = static_cast<Direction>(trial.between(0, 2)),
                                         .layout = trial.between(0, 1),
                                         .linear_before_reset = trial.one_in(2)};
    const Index directions = attributes.direction == Direction::bidirectional ? 2 : 1;
    const Index hidden = trial.among({1, 5, 16, 37, 70});
    const Array x = trial.array({trial.size(trial.is_large() ? 60 : 5), trial.size(4), trial.size(20)});
    const Array w = trial.weights({directions, Gates * hidden, x.shape[2]}, x.shape[2]);
    const Array r = trial.weights({directions, Gates * hidden, hidden}, 4 * hidden);
    const bool has_bias = !trial.one_in(4);
    const Array b = trial.array({directions, 2 * Gates * hidden}) * scalar(has_bias ? 1 : 0);
    const Array y = reference::recur(x, w, r, b, attributes);
    const Op op{trial.place("W", w), trial.place("R", r), has_bias ? trial.place("B", b) : View<const float>{},
                attributes};
    const Array addend = trial.array(trial.narrowed(y.shape));
    trial.check(Fuse<Op, Relu, Add>{op}, {x, addend}, relu(y) + addend, 2e-5);
}

TEST_CASE("recurrent layers follow ONNX's formulas") {
    run_trials(24, check_recurrent<LSTM, 4>);
    run_trials(24, check_recurrent<GRU, 3>);
    run_trials(24, check_recurrent<RNN, 1>);
}

template <class Op, int Sign>
void check_positions(Trial& trial) {
    const Array x = map([](double value) { return std::round(3 * value); },
                        trial.array({trial.size(20), trial.size(40), trial.size(40)}));
    const Op op{.axis = trial.between(0, 2), .keepdims = trial.one_in(2), .select_last_index = trial.one_in(2)};
    const Shape kept = detail::reduced_shape(x.shape, {op.axis}, true);
    const Shape shape = detail::reduced_shape(x.shape, {op.axis}, op.keepdims);
    std::vector<std::int64_t> memory(shape.product());
    const View<std::int64_t> y{memory.data(), detail::dense(shape, trial.permutation(shape.size()))};
    Fuse<Op>{op}(trial.place("x", x), y);
    Index wrong = 0;
    for (Index i = 0; i < shape.product(); ++i) {
        Dims best = position_of(i, kept);
        for (Dims next = best; next[op.axis] < x.shape[op.axis]; ++next[op.axis]) {
            const double gain = Sign * (x.at(next) - x.at(best));
            if (gain > 0 || (gain == 0 && op.select_last_index)) best = next;
        }
        wrong += memory[detail::offset_of(i, shape, y.layout.strides, shape.size())] == best[op.axis] ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("ArgMax and ArgMin write positions") {
    run_trials(32, check_positions<ArgMax, 1>);
    run_trials(32, check_positions<ArgMin, -1>);
}

View<float> zeros(const Shape& shape) {
    static std::array<float, 256> memory{};
    return view(memory, shape);
}

TEST_CASE("ArgMax declines views that do not fit") {
    std::array<std::int64_t, 3> y{};
    CHECK_ERROR(Fuse<ArgMax>{}(zeros({2, 3}), view(y, {3})), "ArgMax: the result is 1x3, but the output view is 3");
    CHECK_ERROR(Fuse<ArgMax>{}(zeros({0, 3}), view(y, {1, 3})), "ArgMax: axis 0 of 0x3 has no elements to choose from");
}

TEST_CASE("Resize declines attributes that do not fit") {
    const auto resize = [](const Resize& op) { Fuse<Resize>{op}(zeros({2, 3}), zeros({4, 6})); };
    CHECK_ERROR(resize({}), "Resize: it needs either scales or sizes");
    CHECK_ERROR(resize({.scales = {2}}), "Resize: there are 1 scales for 2 axes of 2x3");
    CHECK_ERROR(resize({.sizes = {4, -6}}), "Resize: cannot resize axis 1 of 2x3 to -6");
    CHECK_ERROR(resize({.scales = {2, 2}, .axes = {1, -1}}), "Resize: axis 1 is named twice");
    CHECK_ERROR(resize({.scales = {2, 3}}), "Resize: the result is 4x9, but the output view is 4x6");
}

TEST_CASE("a recurrent layer declines tensors that do not fit") {
    const auto run = [](const GRU& op, const Shape& x) {
        Fuse<GRU, Relu, Add>{op}(zeros(x), zeros({}), zeros({x[0], 1, x[1], 2}));
    };
    const GRU sound{zeros({1, 6, 3}), zeros({1, 6, 2})};
    CHECK_NOTHROW(run(sound, {0, 1, 3}));
    CHECK_NOTHROW(run(sound, {2, 0, 3}));
    CHECK_ERROR(run({}, {5, 1, 3}), "GRU: W or R is missing; pass them to the chain's constructor");
    CHECK_ERROR(run(sound, {5, 1, 4}), "GRU: W expects 3 features, but X is 5x1x4");
    CHECK_ERROR(run({sound.weights, zeros({1, 8, 2})}, {5, 1, 3}), "GRU: R is 1x8x2, but must be 1x6x2");
    CHECK_ERROR(run({sound.weights, sound.recurrence, zeros({6})}, {5, 1, 3}), "GRU: B is 6, but must be 1x12");
}

}  // namespace
}  // namespace zant::test::fused
