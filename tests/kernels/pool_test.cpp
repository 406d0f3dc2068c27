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
