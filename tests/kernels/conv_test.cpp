#include <doctest/doctest.h>

#include <zant/fused.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

/// The bare kernel, and the same with an activation in its registers.
template <ConvKind Kind>
void check_conv(Trial& trial) {
    const ConvLayer layer = random_conv(trial, Kind);
    if (trial.one_in(2)) {
        trial.check(Fuse<Conv2D>{layer.as<Conv2D>()}, {layer.x}, layer.y, layer.tolerance);
    } else {
        trial.check(Fuse<Conv2D, Sigmoid, Mul>{layer.as<Conv2D>()}, {layer.x}, silu(layer.y), layer.tolerance);
    }
}

/// Runs one algorithm, whatever the lowering would choose.
template <class Algorithm>
void convolve_by(const ConvLayer& layer, const Executor& executor, const View<const float>& x, const View<float>& y) {
    using namespace detail;
    Fault fault;
    const ConvGeometry geometry =
        resolve_conv(x.shape(), layer.weights.shape(), nullptr, layer.attributes, false, fault);
    const ConvRequest request{geometry.over(x.layout, layer.weights.layout), {.vector_floats = 16}, true};
    REQUIRE((Algorithm::takes(request) && Algorithm::cost(request) < unsuitable));
    const auto kernel = Algorithm::plan(request);
    PackedWeights packed;
    packed.add({}, kernel, layer.weights.data);
    const OwnedTensor bias{layer.bias};

    const Argument arguments[]{{x.data, &x.layout, ElementType::float32}, {y.data, &y.layout, ElementType::float32}};
    const Buffer memory{1 << 14};
    CallPlanner planner{{memory.data(), 1 << 14}, arguments, {}};
    const CallTensor inputs[]{planner.argument(0), packed.find({}), bias.tensor()};
    const Index rank = x.layout.rank();
    const bool makes_planes = order_needed_by<Algorithm>(request) == ChannelOrder::planes;
    planner.add_kernel(KernelCall::of(kernel), makes_planes ? Traversal{row_major_order(rank)} : by_pixels(rank),
                       y.shape(), inputs, {.output = StageCall::Output::required});
    planner.plan().run(arguments, Threads::of(executor));
}

/// A window whose dilation and padding may be as large as the image, so that many taps meet no input.
template <class Algorithm>
void check_wide_window(Trial& trial, Index groups, Index inputs, Index outputs, Index most_stride) {
    const Index rank = trial.among({1, 2, 2, 2, 3});
    const Index work = groups * inputs * outputs * (rank == 1 ? 4 : 12);
    const Shape image = trial.shape(rank, detail::clamped((trial.is_large() ? 4'000'000 : 200'000) / work, 4, 6000));
    Shape filters{groups * outputs, inputs};
    ConvAttributes attributes{.pads = Dims::filled(2 * rank, 0), .group = groups};
    for (Index i = 0; i < rank; ++i) {
        filters.push_back(trial.between(i == rank - 1 ? 2 : 1, rank == 3 ? 3 : 7));
        attributes.strides.push_back(trial.between(1, trial.one_in(2) ? 1 : most_stride));
        attributes.dilations.push_back(trial.one_in(2) ? 1 : trial.between(1, image[i] + 1));
        const Index span = (filters.back() - 1) * attributes.dilations[i] + 1;
        attributes.pads[i] = trial.between(0, span / 2 + 1);
        attributes.pads[rank + i] =
            detail::greater(trial.between(0, span / 2 + 1), span - image[i] - attributes.pads[i]);
    }
    trial.note("strides", attributes.strides);
    trial.note("dilations", attributes.dilations);
    trial.note("pads", attributes.pads);
    const Array weights = trial.weights(filters, filters.product() / filters[0]);
    Array bias = trial.array({filters[0]});
    ConvLayer layer{trial.array(detail::concatenated({trial.between(1, 2), groups * inputs}, image)),
                    trial.place("weights", weights), trial.place("bias", bias), attributes, Array{Shape{}}};
    bias.shape = detail::concatenated(bias.shape, Dims::filled(rank, 1));
    layer.y = reference::conv(layer.x, weights, attributes) + bias;
    const auto convolve = [&](const Executor& executor, const View<const float>& x, const View<float>& y) {
        convolve_by<Algorithm>(layer, executor, x, y);
    };
    trial.check(convolve, {layer.x}, layer.y);
}

/// Layers that upsample by much, or to few channels, as vocoders and segmentation heads do.
void check_upsampling(Trial& trial) {
    const Index rank = trial.between(1, 2);
    const Index groups = trial.among({1, 1, 2});
    const Index inputs = trial.among({1, 3, 9, 260});
    Shape filters{groups * inputs, trial.among({1, 1, 2, 3, 21})};
    ConvAttributes attributes{.pads = Dims::filled(2 * rank, 0), .group = groups};
    for (Index i = 0; i < rank; ++i) {
        attributes.strides.push_back(trial.between(2, rank == 1 ? 40 : 5));
        filters.push_back(trial.between(1, 3 * attributes.strides[i]));
        attributes.pads[i] = trial.between(0, filters.back() - 1);
    }
    trial.note("strides", attributes.strides);
    trial.note("pads", attributes.pads);
    const Array weights = trial.weights(filters, inputs * filters.product(2, 2 + rank));
    const Shape image = trial.shape(rank, detail::clamped(300'000 / weights.size(), 2, 1500));
    const Array x = trial.array(detail::concatenated({1, groups * inputs}, image));
    trial.check(Fuse<ConvTranspose>{ConvTranspose{trial.place("weights", weights), {}, attributes}}, {x},
                reference::conv_transpose(x, weights, attributes));
}

/// Up to four weights for each input channel, on planes: the last layer of a mask head.
void check_thin_upsampling(Trial& trial) {
    const Index rows = trial.between(1, 2);
    const Index columns = trial.between(1, 4 / rows);
    const Shape filters{trial.among({2, 7, 24, 260}), trial.between(1, 4 / rows / columns), rows, columns};
    const ConvAttributes attributes{.strides = {trial.between(1, 2), trial.between(2, 3)},
                                    .pads = {0, trial.between(0, 1), 0, 0}};
    const Array weights = trial.weights(filters, filters[0] * rows * columns);
    const Array x = trial.array({1, filters[0], trial.between(1, 4), trial.between(32, 90)});
    const Fuse<ConvTranspose> chain{ConvTranspose{trial.place("weights", weights), {}, attributes}};
    const auto convolve = [&](const Executor& executor, const View<const float>& from, const View<float>& y) {
        const detail::OwnedTensor planes{from};
        chain(executor, view(planes.data(), from.shape()), y);
    };
    trial.check(convolve, {x}, reference::conv_transpose(x, weights, attributes));
}

template <Index Size>
void check_winograd(Trial& trial) {
    const ConvLayer layer = random_conv(trial, ConvKind::winograd);
    const auto convolve = [&](const Executor& executor, const View<const float>& x, const View<float>& y) {
        convolve_by<detail::conv_algorithm::Winograd<Size>>(layer, executor, x, y);
    };
    trial.check(convolve, {layer.x}, layer.y, layer.tolerance);
}

void check_planar(Trial& trial) {
    const Index kernel = trial.among({3, 3, 5});
    const Shape filters{trial.between(2, 32), trial.between(1, 4), trial.between(1, 5), kernel};
    const Array weights = trial.array(filters);
    const Array bias = trial.array({filters[0]});
    ConvLayer layer{trial.array({trial.between(1, 2), filters[1], trial.between(9, 14),
                                 trial.between(34, trial.is_large() ? 200 : 50)}),
                    trial.place("weights", weights),
                    trial.place("bias", bias),
                    {.strides = {trial.between(1, 3), kernel == 3 ? trial.between(1, 2) : 1},
                     .pads = {trial.size(3), trial.size(4) - 1, trial.size(3) - 1, trial.size(4) - 1},
                     .dilations = {trial.between(1, 2), 1}},
                    Array{{}}};
    Array shift = bias;
    shift.shape = {filters[0], 1, 1};
    layer.y = reference::conv(layer.x, weights, layer.attributes) + shift;
    const auto convolve = [&](const Executor& executor, const View<const float>& x, const View<float>& y) {
        const detail::OwnedTensor planes{x};
        convolve_by<detail::conv_algorithm::Planar>(layer, executor,
                                                    x.layout.strides[3] == 1 ? x : view(planes.data(), x.shape()), y);
    };
    trial.check(convolve, {layer.x}, layer.y);
}

TEST_CASE("direct convolution") { CHECK(run_trials(160, check_conv<ConvKind::dense>)); }
TEST_CASE("pointwise convolution") { CHECK(run_trials(120, check_conv<ConvKind::pointwise>)); }
TEST_CASE("grouped convolution") { CHECK(run_trials(120, check_conv<ConvKind::grouped>)); }
TEST_CASE("depthwise convolution") { CHECK(run_trials(320, check_conv<ConvKind::depthwise>)); }
TEST_CASE("depthwise 3x3 convolution") { CHECK(run_trials(160, check_conv<ConvKind::depthwise_3x3>)); }
TEST_CASE("a first layer, with few input channels") { CHECK(run_trials(80, check_conv<ConvKind::first_layer>)); }
TEST_CASE("3x3 convolution by the cheaper algorithm") { CHECK(run_trials(80, check_conv<ConvKind::winograd>)); }
TEST_CASE("a first layer on planes") { CHECK(run_trials(64, check_planar)); }
TEST_CASE("Winograd F(2,3)") { CHECK(run_trials(80, check_winograd<2>)); }
TEST_CASE("Winograd F(4,3)") { CHECK(run_trials(80, check_winograd<4>)); }

TEST_CASE("convolution tap by tap") {
    CHECK(run_trials(100, [](Trial& trial) {
        check_wide_window<detail::conv_algorithm::Tapwise<true>>(
            trial, trial.among({1, 1, 3}), trial.one_in(8) ? 270 : 1 + trial.size(20), trial.size(80), 3);
    }));
}

TEST_CASE("convolution with vectors along the rows") {
    CHECK(run_trials(160, [](Trial& trial) {
        check_wide_window<detail::conv_algorithm::Rowwise>(trial, trial.size(5), trial.size(4), trial.size(4), 2);
    }));
}

TEST_CASE("transposed convolution with long strides") { CHECK(run_trials(80, check_upsampling)); }

TEST_CASE("transposed convolution to few values") { CHECK(run_trials(40, check_thin_upsampling)); }

TEST_CASE("convolution along one axis") {
    CHECK(run_trials(120, [](Trial& trial) {
        const ConvLayer layer = random_conv_of_any_kind(trial, 1);
        trial.check(Fuse<Conv1D>{layer.as<Conv1D>()}, {layer.x}, layer.y, layer.tolerance);
    }));
}

TEST_CASE("convolution along three axes") {
    CHECK(run_trials(120, [](Trial& trial) {
        const ConvLayer layer = random_conv_of_any_kind(trial, 3);
        trial.check(Fuse<Conv3D>{layer.as<Conv3D>()}, {layer.x}, layer.y, layer.tolerance);
    }));
}

TEST_CASE("transposed convolution") {
    CHECK(run_trials(240, [](Trial& trial) {
        const ConvLayer layer = random_conv_transpose(trial);
        trial.check(Fuse<ConvTranspose>{layer.as<ConvTranspose>()}, {layer.x}, layer.y, layer.tolerance);
    }));
}

TEST_CASE("a convolution's tail reads other tensors") {
    CHECK(run_trials(240, [](Trial& trial) {
        const ConvLayer layer = random_conv_of_any_kind(trial);
        const auto conv = layer.as<Conv2D>();
        const Array other = trial.array(trial.narrowed(layer.y.shape));
        const Index chain = trial.between(0, 3);
        trial.note("chain", {chain});
        if (chain == 0) {
            trial.check(Fuse<Conv2D, Add, Relu>{conv}, {layer.x, other}, relu(layer.y + other), layer.tolerance);
        } else if (chain == 1) {
            trial.check(Unfused<Conv2D, Sigmoid, Mul, Add>{conv}, {layer.x, other}, silu(layer.y) + other,
                        layer.tolerance);
        } else if (chain == 2) {
            trial.check(Fuse<Conv2D, Sigmoid, Mul, Add>{conv}, {layer.x, other}, silu(layer.y) + other,
                        layer.tolerance);
        } else {
            trial.check(Fuse<Conv2D, Sigmoid, On<Mul, Last, Arg<1>>>{conv}, {layer.x, other}, sigmoid(layer.y) * other,
                        layer.tolerance);
        }
    }));
}

}  // namespace
}  // namespace zant::test::fused
