#include <doctest/doctest.h>

#include <zant/fused.hpp>

#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

Shape random_map_shape(Trial& trial) {
    return trial.shape(trial.between(0, trial.one_in(8) ? max_rank : 4), trial.is_large() ? 80'000 : 3000);
}

TEST_CASE("a map of one tensor") {
    CHECK(run_trials(160, [](Trial& trial) {
        const Array x = trial.array(random_map_shape(trial));
        trial.check(Fuse<Relu>{}, {x}, relu(x), 0);
    }));
}

TEST_CASE("binary operators broadcast either operand") {
    CHECK(run_trials(400, [](Trial& trial) {
        const Shape shape = random_map_shape(trial);
        const Array a = trial.array(trial.narrowed(shape), -4, 4);
        const Array b = trial.array(trial.narrowed(shape), 0.5, 3);
        const Index chain = trial.between(0, 4);
        trial.note("chain", {chain});
        if (chain == 0) trial.check(Fuse<Add, Relu>{}, {a, b}, relu(a + b));
        if (chain == 1) trial.check(Fuse<Sub, Tanh>{}, {a, b}, tanh(a - b));
        if (chain == 2) trial.check(Fuse<Mul, Relu6>{}, {a, b}, clip(a * b, 0, 6));
        if (chain == 3) trial.check(Fuse<Div, Clip>{Clip{-1, 2}}, {a, b}, clip(a / b, -1, 2));
        if (chain == 4) trial.check(Unfused<Add, Relu>{}, {a, b}, relu(a + b));
    }));
}

TEST_CASE("a chain reads seven tensors") {
    run_trials(80, [](Trial& trial) {
        const Shape shape = random_map_shape(trial);
        Array x[7];
        for (Array& operand : x) operand = trial.array(trial.narrowed(shape));
        trial.check(Fuse<Add, Mul, Sub, MulAdd, Sub>{}, x, ((x[0] + x[1]) * x[2] - x[3]) * x[4] + x[5] - x[6]);
    });
}

TEST_CASE("a chain reads constants and earlier values") {
    run_trials(80, [](Trial& trial) {
        const Shape shape = random_map_shape(trial);
        const Array a = trial.array(trial.narrowed(shape));
        const Array b = trial.array(trial.narrowed(shape));
        const Array y = (scalar(2) - relu(a + b)) * (a + b) - a;
        using TwoMinus = On<Sub, Constant<2>, Last>;
        using TimesSum = On<Mul, Last, Result<0>>;
        using MinusInput = On<Sub, Last, Arg<0>>;
        trial.check(Fuse<Add, Relu, TwoMinus, TimesSum, MinusInput>{}, {a, b}, y);
        trial.check(Unfused<Add, Relu, TwoMinus, TimesSum, MinusInput>{}, {a, b}, y);
    });
}

}  // namespace
}  // namespace zant::test::fused
