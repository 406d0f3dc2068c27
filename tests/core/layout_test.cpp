#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>
#include <zant/core/view.hpp>

#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

constexpr std::array<float, 120> image_memory{};

static_assert(nchw(image_memory, {2, 3, 4, 5}).layout.strides == Dims{60, 20, 5, 1});
static_assert(nhwc(image_memory, {2, 3, 4, 5}).layout.strides == Dims{60, 1, 15, 3});
static_assert(nhwc(image_memory, {2, 3, 4, 5}).shape() == Shape{2, 3, 4, 5});
static_assert(view(image_memory, {}).shape().product() == 1);

static_assert(detail::broadcast_shapes({3, 1}, {2, 1, 4}) == Shape{2, 3, 4});
static_assert(detail::broadcast_shapes({1}, {0}) == Shape{0});
static_assert(!detail::broadcast_shapes({3}, {0}));
static_assert(detail::broadcasts_to({3, 1}, {2, 3, 4}));
static_assert(!detail::broadcasts_to({1, 3}, {3}));

/// The elements of `shape`, dealt out to other axes.
Shape regrouped(Trial& trial, const Shape& shape) {
    Shape result = Dims::filled(trial.between(1, 5), 1);
    Index left = shape.product();
    for (Index& size : result) {
        size = std::max<Index>(trial.size(left), 1);
        while (left % size != 0) ++size;
        left /= size;
    }
    result[result.size() - 1] *= left;
    return result;
}

TEST_CASE("a layout is reshaped exactly when strides can express it") {
    run_trials(2000, [](Trial& trial) {
        const Layout layout = random_layout(trial, trial.shape(trial.between(0, 4), 200));
        const Shape shape = regrouped(trial, layout.shape);
        trial.note("from", layout.shape);
        trial.note("strides", layout.strides);
        trial.note("to", shape);
        const std::vector<Index> offsets = offsets_of(layout);
        Layout only_candidate = detail::dense(shape);
        for (Index axis = 0; axis < shape.size() && !offsets.empty(); ++axis) {
            if (shape[axis] > 1) only_candidate.strides[axis] = offsets[only_candidate.strides[axis]];
        }
        const std::optional<Layout> result = detail::reshaped(layout, shape);
        REQUIRE_MESSAGE(result.has_value() == (offsets_of(only_candidate) == offsets), trial.notes());
        if (result) REQUIRE_MESSAGE(offsets_of(*result) == offsets, trial.notes());
    });
}

TEST_CASE("an extent spans the lowest and the highest element") {
    run_trials(200, [](Trial& trial) {
        const Layout layout = random_layout(trial, trial.shape(trial.between(0, 4), 200));
        const std::vector<Index> offsets = offsets_of(layout);
        const detail::Extent extent = detail::extent_of(layout);
        CHECK(extent.begin == (offsets.empty() ? 0 : std::ranges::min(offsets)));
        CHECK(extent.end == (offsets.empty() ? 0 : std::ranges::max(offsets) + 1));
    });
}

}  // namespace
}  // namespace zant::test::fused
