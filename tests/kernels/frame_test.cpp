#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <vector>
#include <zant/frame.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

/// RGB or BGR, with or without a fourth byte and padded rows; or any other layout.
Layout frame_layout(Random& random, const Shape& shape) {
    if (random.one_in(4)) return random_layout(random, shape);
    const Index pixel = random.between(shape[1], 4);
    const Index row = shape[3] * pixel + random.between(0, 5);
    return {shape, {shape[2] * row, random.among({1, -1}), row, pixel}};
}

TEST_CASE("a first convolution converts a frame of bytes") {
    run_trials(60, [](Trial& trial) {
        const Index channels = trial.between(1, 4);
        const Array weights = trial.weights({trial.size(40), channels, trial.size(5), trial.size(5)}, 27);
        const Shape shape{trial.between(1, 2), channels, trial.between(5, 12),
                          trial.between(5, trial.is_large() ? 900 : 40)};
        const ConvAttributes attributes{
            .strides = {trial.between(1, 2), trial.between(1, 3)},
            .pads = {trial.between(0, 2), trial.between(0, 2), trial.between(0, 2), trial.between(0, 2)}};
        const FrameConv2D op{
            {trial.place("weights", weights), {}, attributes}, {124, 116, 104, 7}, {0.017F, 0.018F, -0.016F, 0.01F}};

        const Layout layout = frame_layout(trial, shape);
        const detail::Extent extent = detail::extent_of(layout);
        std::vector<std::uint8_t> memory(extent.end - extent.begin);
        for (std::uint8_t& byte : memory) byte = static_cast<std::uint8_t>(trial.between(0, 255));
        const View<const std::uint8_t> frame{memory.data() - extent.begin, layout};
        const std::vector<Index> offsets = offsets_of(layout);
        Array x{shape};
        for (Index i = 0; i < x.size(); ++i) {
            const Index channel = position_of(i, shape)[1];
            x.values[i] = (frame.data[offsets[i]] - static_cast<double>(op.mean[channel])) * op.scale[channel];
        }

        const Array y = reference::conv(x, weights, attributes);
        const Fuse<FrameConv2D, Add> chain{op};
        const auto on_frame = [&](const Executor& executor, const View<const float>& other, const View<float>& result) {
            chain(executor, frame, other, result);
        };
        const Array other = trial.array(y.shape);
        trial.check(on_frame, {other}, y + other);
    });
}

}  // namespace
}  // namespace zant::test::fused
