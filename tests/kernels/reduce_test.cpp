#include <doctest/doctest.h>

#include <limits>
#include <zant/fused.hpp>

#include "../support/reference.hpp"
#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

struct RandomReduction {
    Array x;
    /// As the operator gets them, and with "none" spelled out as all.
    Dims given_axes;
    Dims axes;
    bool keepdims;

    /// The values lie within `spread` of `center`.
    RandomReduction(Trial& trial, double center, double spread) : keepdims{trial.one_in(2)} {
        const Index rank = trial.between(0, 5);
        x = trial.array(trial.shape(rank, trial.is_large() ? 200'000 : 3000), center - spread, center + spread);
        for (const Index axis : trial.permutation(rank)) {
            if (trial.one_in(2)) given_axes.push_back(trial.one_in(2) ? axis : axis - rank);
        }
        axes = given_axes.empty() ? detail::row_major_order(rank) : given_axes;
        trial.note("axes", given_axes);
        trial.note("keepdims", {keepdims});
    }

    [[nodiscard]] Array shaped(const Array& y) const { return keepdims ? y : reference::without_axes(y, axes); }

    template <class Op>
    void check(Trial& trial, const Array& y, double tolerance = usual_tolerance) const {
        trial.check(Fuse<Op>{Op{given_axes, keepdims}}, {x}, shaped(y), tolerance);
    }
};

/// Sums of up to 200,000 terms of one sign.
constexpr double long_sum_tolerance = 2e-5;

TEST_CASE("ReduceSum, ReduceMean and ReduceSumSquare") {
    CHECK(run_trials(240, [](Trial& trial) {
        const RandomReduction reduction{trial, 0.5, 1};
        const Array& x = reduction.x;
        const Index kind = trial.between(0, 2);
        trial.note("sum, mean or squares", {kind});
        if (kind == 0) reduction.check<ReduceSum>(trial, reference::sum(x, reduction.axes), long_sum_tolerance);
        if (kind == 1) reduction.check<ReduceMean>(trial, reference::mean(x, reduction.axes), long_sum_tolerance);
        if (kind == 2)
            reduction.check<ReduceSumSquare>(trial, reference::sum(x * x, reduction.axes), long_sum_tolerance);
    }));
}

TEST_CASE("the statistics of each channel of a batch") {
    run_trials(40, [](Trial& trial) {
        const Array x = trial.array({trial.between(2, 5), trial.between(1, 20), trial.between(14, 70)});
        trial.check(Fuse<ReduceMean>{ReduceMean{{0, 2}}}, {x}, reference::mean(x, {0, 2}));
        trial.check(Fuse<ReduceMax>{ReduceMax{{0, 2}}}, {x}, reference::largest(x, {0, 2}), 0);
    });
}

TEST_CASE("ReduceProd") {
    run_trials(40, [](Trial& trial) {
        const RandomReduction reduction{trial, 1, 0.01};
        // Every factor adds a rounding of its own.
        const double tolerance = usual_tolerance + 1e-8 * static_cast<double>(reduction.x.size());
        reduction.check<ReduceProd>(trial, reference::product(reduction.x, reduction.axes), tolerance);
    });
}

TEST_CASE("ReduceMax and ReduceMin") {
    run_trials(80, [](Trial& trial) {
        // All of one sign, so that a lane of zeros would show.
        RandomReduction reduction{trial, trial.one_in(2) ? 2.0 : -2.0, 1};
        Array& x = reduction.x;
#if !defined(__FAST_MATH__)
        if (x.size() > 0 && x.constant_axis < 0 && trial.one_in(2)) {
            x.values[trial.between(0, x.size() - 1)] = std::numeric_limits<double>::quiet_NaN();
        }
#endif
        reduction.check<ReduceMax>(trial, reference::largest(x, reduction.axes), 0);
        reduction.check<ReduceMin>(trial, reference::smallest(x, reduction.axes), 0);
    });
}

TEST_CASE("global pools") {
    CHECK(run_trials(80, [](Trial& trial) {
        const Index rank = trial.between(3, 5);
        const Array x = trial.array(trial.shape(rank, trial.is_large() ? 200'000 : 3000));
        const Dims axes = detail::part(detail::row_major_order(rank), 2, rank);
        trial.check(Fuse<GlobalAveragePool>{}, {x}, reference::mean(x, axes));
        trial.check(Fuse<GlobalMaxPool>{}, {x}, reference::largest(x, axes), 0);
    }));
}

TEST_CASE("a reduction's tail reads another tensor") {
    CHECK(run_trials(120, [](Trial& trial) {
        const RandomReduction reduction{trial, 0, 1};
        const Array y = reduction.shaped(reference::largest(reduction.x, reduction.axes));
        const Array other = trial.array(trial.narrowed(y.shape));
        trial.check(Fuse<ReduceMax, Add, Relu>{ReduceMax{reduction.given_axes, reduction.keepdims}},
                    {reduction.x, other}, relu(y + other));
    }));
}

}  // namespace
}  // namespace zant::test::fused
