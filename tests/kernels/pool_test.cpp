#include <doctest/doctest.h>

#include <limits>
#include <zant/fused.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

TEST_CASE("MaxPool") {
    CHECK(run_trials(240, [](Trial& trial) {
        const auto [x, attributes] = random_pool(trial);
        trial.check(Fuse<MaxPool>{MaxPool{attributes}}, {x}, reference::max_pool(x, attributes), 0);
    }));
}

TEST_CASE("AveragePool, with an activation in its registers") {
    CHECK(run_trials(240, [](Trial& trial) {
        const auto [x, attributes] = random_pool(trial);
        trial.check(Fuse<AveragePool, Clip>{AveragePool{attributes}, Clip{-0.5F, 0.75F}}, {x},
                    clip(reference::average_pool(x, attributes), -0.5, 0.75));
    }));
}

TEST_CASE("pools over long rows, and with large windows") {
    CHECK(run_trials(40, [](Trial& trial) {
        const Index kernel = trial.between(2, 13);
        const PoolAttributes attributes{.kernel_shape = {trial.between(1, 5), kernel},
                                        .strides = {trial.between(1, 2), trial.among({1, 1, 2, 3})},
                                        .pads = {0, trial.between(0, kernel - 1), 0, trial.between(0, kernel - 1)}};
        const Index channels = trial.among({1, 3, 20});
        const Array x = trial.array({1, channels, trial.between(5, 9), trial.between(kernel, 4000 / channels)});
        trial.check(Fuse<MaxPool>{MaxPool{attributes}}, {x}, reference::max_pool(x, attributes), 0);
        trial.check(Fuse<AveragePool, Clip>{AveragePool{attributes}, Clip{-0.5F, 0.75F}}, {x},
                    clip(reference::average_pool(x, attributes), -0.5, 0.75));
    }));
}

TEST_CASE("a pool's tail reads another tensor") {
    CHECK(run_trials(120, [](Trial& trial) {
        const auto [x, attributes] = random_pool(trial);
        const Array y = reference::max_pool(x, attributes);
        const Array other = trial.array(trial.narrowed(y.shape));
        trial.check(Fuse<MaxPool, Add, Relu>{MaxPool{attributes}}, {x, other}, relu(y + other));
    }));
}

#if !defined(__FAST_MATH__)
TEST_CASE("a NaN in a window makes its maximum NaN") {
    run_trials(40, [](Trial& trial) {
        auto [x, attributes] = random_pool(trial);
        x.constant_axis = -1;
        for (double& value : x.values) value = trial.one_in(20) ? std::numeric_limits<double>::quiet_NaN() : value;
        trial.check(Fuse<MaxPool>{MaxPool{attributes}}, {x}, reference::max_pool(x, attributes), 0);
    });
}
#endif

}  // namespace
}  // namespace zant::test::fused
