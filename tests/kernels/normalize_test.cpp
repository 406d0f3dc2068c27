#include <doctest/doctest.h>

#include <limits>
#include <zant/fused.hpp>

#include "../support/reference.hpp"
#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

Shape random_lines(Trial& trial, Index lowest_rank) {
    return trial.shape(trial.between(lowest_rank, 5), trial.is_large() ? 40'000 : 2000);
}

Index random_axis(Trial& trial, const Shape& shape) {
    const Index axis = trial.between(-shape.size(), shape.size() - 1);
    trial.note("axis", {axis});
    return axis;
}

Dims axes_to_end(Index first, const Shape& shape) {
    return detail::part(detail::row_major_order(shape.size()), first < 0 ? first + shape.size() : first, shape.size());
}

Array standardized(const Array& x, const Dims& axes, double epsilon) {
    return reference::normalize(x - reference::mean(x, axes), axes, epsilon);
}

/// Large, since a line of nearly equal values magnifies the rounding of its mean by 1 / sqrt(epsilon).
constexpr float wide_epsilon = 0.01F;

TEST_CASE("Softmax and LogSoftmax") {
    CHECK(run_trials(160, [](Trial& trial) {
        // Far from 0, exp() overflows or vanishes unless the largest value is taken off first.
        const auto center = static_cast<double>(trial.among({0, 0, 1000, -1000}));
        const auto spread = static_cast<double>(trial.among({1, 5, 100}));
        const Array x = trial.array(random_lines(trial, 1), center - spread, center + spread);
        const Index axis = random_axis(trial, x.shape);
        trial.check(Fuse<Softmax>{Softmax{axis}}, {x}, reference::softmax(x, axis));
        trial.check(Fuse<LogSoftmax>{LogSoftmax{axis}}, {x}, reference::log_softmax(x, axis));
    }));
}

TEST_CASE("Softmax along an outer axis of a wide tensor") {
    run_trials(24, [](Trial& trial) {
        const Array x =
            trial.array({2, trial.between(8, trial.is_large() ? 300 : 20), trial.between(126, 270)}, 90, 110);
        trial.check(Fuse<Softmax>{Softmax{1}}, {x}, reference::softmax(x, 1));
    });
}

#if !defined(__FAST_MATH__)
TEST_CASE("Softmax gives 0 for a masked element, and NaN for a line with NaN") {
    run_trials(40, [](Trial& trial) {
        Array x = trial.array(random_lines(trial, 1));
        x.constant_axis = -1;
        for (double& value : x.values) {
            if (trial.one_in(4)) value = -std::numeric_limits<double>::infinity();
            if (trial.one_in(200)) value = std::numeric_limits<double>::quiet_NaN();
        }
        const Index axis = random_axis(trial, x.shape);
        trial.check(Fuse<Softmax>{Softmax{axis}}, {x}, reference::softmax(x, axis));
        trial.check(Fuse<LogSoftmax>{LogSoftmax{axis}}, {x}, reference::log_softmax(x, axis));
    });
}
#endif

TEST_CASE("LayerNormalization, with its scale and bias") {
    CHECK(run_trials(160, [](Trial& trial) {
        const Array x = trial.array(random_lines(trial, 1));
        const Index axis = random_axis(trial, x.shape);
        const Array scale = trial.array(trial.narrowed(x.shape));
        const Array bias = trial.array(trial.narrowed(x.shape));
        trial.check(Fuse<LayerNormalization, MulAdd>{LayerNormalization{axis, wide_epsilon}}, {x, scale, bias},
                    standardized(x, axes_to_end(axis, x.shape), wide_epsilon) * scale + bias);
    }));
}

TEST_CASE("RMSNormalization") {
    run_trials(80, [](Trial& trial) {
        const Array x = trial.array(random_lines(trial, 1), -1, 3);
        const Index axis = random_axis(trial, x.shape);
        trial.check(Fuse<RMSNormalization>{RMSNormalization{axis}}, {x},
                    reference::normalize(x, axes_to_end(axis, x.shape), 1e-5));
    });
}

TEST_CASE("InstanceNormalization") {
    run_trials(80, [](Trial& trial) {
        const Array x = trial.array(random_lines(trial, 3));
        trial.check(Fuse<InstanceNormalization>{InstanceNormalization{wide_epsilon}}, {x},
                    standardized(x, axes_to_end(2, x.shape), wide_epsilon));
    });
}

TEST_CASE("the sums over a large, flat image do not drift") {
    run_trials(8, [](Trial& trial) {
        const Array x{{1, 3, 200, 200}, 0.7F};
        trial.check(Fuse<InstanceNormalization>{InstanceNormalization{1}}, {x}, Array{x.shape, 0}, 2e-5);
    });
}

TEST_CASE("a large mean does not cancel the variance") {
    run_trials(16, [](Trial& trial) {
        Array x{{2, 3, 64}};
        for (double& value : x.values) value = static_cast<float>(trial.between(999'000, 1'001'000)) / 1000;
        // Floats near 1000 are 6e-5 apart. Their squares are 0.06 apart, which would leave nothing of the variance.
        trial.check(Fuse<InstanceNormalization>{}, {x}, standardized(x, {2}, 1e-5), 1e-3);
    });
}

TEST_CASE("a constant line normalizes to zero") {
    run_trials(16, [](Trial& trial) {
        Array x{{2, 3, trial.between(1, 300)}};
        const double level = static_cast<float>(trial.between(999'000, 1'001'000)) / 1000;
        for (double& value : x.values) value = level;
        trial.check(Fuse<InstanceNormalization>{}, {x}, standardized(x, {2}, 1e-5), 1e-6);
    });
}

}  // namespace
}  // namespace zant::test::fused
