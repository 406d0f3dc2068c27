// The integer kernels, through chains. The scales are powers of two, so the results must be exact, ties included.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>
#include <zant/fused.hpp>
#include <zant/kernels/byte_pool.hpp>

#include "../support/layers.hpp"

namespace zant::test::fused {
namespace {

/// Integers in a random layout, in memory that holds nothing else, so that the sanitizers see any access past it.
template <class T>
struct Integers {
    Array values;
    std::vector<T> memory;
    View<T> view;

    static constexpr Dims whole_type{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};

    /// Half of the values are the ends, where a product would saturate.
    Integers(Random& random, const Shape& shape, const Dims& ends = whole_type)
        : Integers{random, random_layout(random, shape), ends} {}

    Integers(Random& random, const Layout& layout, const Dims& ends = whole_type)
        : values{layout.shape}, view{nullptr, layout} {
        const detail::Extent extent = detail::extent_of(view.layout);
        memory.assign(extent.end - extent.begin + 1, T{77});
        memory.shrink_to_fit();
        view.data = memory.data() + 1 - extent.begin;
        const std::vector<Index> offsets = offsets_of(view.layout);
        for (Index i = 0; i < values.size(); ++i) {
            view.data[offsets[i]] =
                static_cast<T>(random.one_in(2) ? random.among(ends) : random.between(ends[0], ends[1]));
            values.values[i] = view.data[offsets[i]];
        }
    }

    [[nodiscard]] T first() const { return static_cast<T>(values.values.empty() ? 0 : values.values.back()); }
};

Array quantized(const Array& x, const QuantizeLinear& op) {
    const auto nearest_even = [](double v) { return v - std::remainder(v, 1.0); };
    return clip(map(nearest_even, x / scalar(op.scale)) + scalar(op.zero_point), op.min, op.max);
}

Array restored(const Array& x, const auto& op) { return (x - scalar(op.zero_point)) * scalar(op.scale); }

/// On one thread and on several; a result may be `slack` steps off, and nothing else is written.
template <class T>
void require_result(Trial& trial, const Array& expected, double slack, const auto& chain, const auto&... inputs) {
    for (const Index threads : {1, 3}) {
        Integers<T> y{trial, expected.shape};
        std::vector<T> rest = y.memory;
        chain(Executor{.threads = threads}, inputs..., y.view);
        const std::vector<Index> offsets = offsets_of(y.view.layout);
        double worst = 0;
        for (Index i = 0; i < expected.size(); ++i) {
            worst = std::fmax(worst, std::fabs(y.view.data[offsets[i]] - expected.values[i]));
            rest[y.view.data - y.memory.data() + offsets[i]] = y.view.data[offsets[i]];
        }
        REQUIRE_MESSAGE(worst <= slack, trial.notes(), "output strides ", to_text(y.view.layout.strides));
        REQUIRE(rest == y.memory);
    }
}

/// Weights with a scale, and in some trials a zero point, for each index of `axis`.
template <class T>
struct RandomWeights {
    Integers<T> bytes;
    Integers<T> zeros;
    std::vector<float> scales;
    Array real;
    detail::Weights weights;

    /// The whole type, or about its middle either the most that pmaddubsw can take or one more.
    static Dims random_ends(Random& random) {
        if (random.one_in(2)) return Integers<T>::whole_type;
        const Index middle = std::is_signed_v<T> ? 0 : 128;
        return {middle - random.among({64, 64, 65}), middle + random.among({64, 64, 65})};
    }

    RandomWeights(Random& random, const Shape& shape, Index axis)
        : bytes{random, shape, random_ends(random)}, zeros{random, Shape{shape[axis]}} {
        Array factors{detail::concatenated({shape[axis]}, Dims::filled(shape.size() - axis - 1, 1))};
        for (double& factor : factors.values)
            factor = scales.emplace_back(static_cast<float>(random.among({1, 2, 4})) / 1024);
        const bool has_zeros = random.one_in(3);
        zeros.values.shape = factors.shape;
        real = (bytes.values - (has_zeros ? zeros.values : scalar(0))) * factors;
        weights = dequantized(bytes.view, view(scales, {shape[axis]}), has_zeros ? zeros.view : View<T>{});
    }
};

/// Sums past 2^24 round on their way to a float.
double slack_for(const Array& sums, double unit) {
    double largest = 0;
    for (const double sum : sums.values) largest = std::fmax(largest, std::fabs(sum));
    return largest / unit < 1 << 24 ? 0 : 1;
}

template <class X, class W, ConvKind Kind>
void check_integer_conv(Trial& trial) {
    const ConvLayer shapes = random_conv(trial, Kind);
    const Integers<X> x{trial, shapes.x.shape};
    const RandomWeights<W> w{trial, shapes.weights.shape(), 0};
    const DequantizeLinear dq{1.0F / 16, static_cast<float>(x.first())};
    Array bias = quantized(trial.array({w.real.shape[0]}), QuantizeLinear{1.0F / 64, std::int8_t{0}});
    const Conv2D conv{w.weights, trial.place("bias", bias), shapes.attributes};
    bias.shape = {bias.size(), 1, 1};
    const Array sums = reference::conv(restored(x.values, dq), w.real, conv.attributes) + bias;
    const QuantizeLinear q{static_cast<float>(trial.among({1, 8})) / 2, static_cast<X>(trial.between(0, 9))};
    const double slack = slack_for(sums, 1.0 / 16 / 1024);

    const Fuse<DequantizeLinear, Conv2D, Clip, QuantizeLinear> clamped{dq, conv, Clip{-30.25F, 1000}, q};
    require_result<X>(trial, quantized(clip(sums, -30.25, 1000), q), slack, clamped, x.view);

    const DequantizeLinear back{q.scale, q.zero_point};
    const QuantizeLinear last{q.scale * 2, static_cast<W>(5)};
    const Array rounded = restored(quantized(sums, q), q);
    const Fuse<DequantizeLinear, Conv2D, QuantizeLinear, DequantizeLinear, Abs, QuantizeLinear> tabled{dq, conv, q,
                                                                                                       back, last};
    require_result<W>(trial, quantized(relu(rounded) + relu(scalar(0) - rounded), last), slack, tabled, x.view);

    const Integers<W> skip{trial, trial.narrowed(sums.shape)};
    const Fuse<DequantizeLinear, Conv2D, On<DequantizeLinear, Arg<1>>, On<Add, Result<1>, Last>, QuantizeLinear>
        residual{dq, conv, back, q};
    require_result<X>(trial, quantized(sums + restored(skip.values, back), q), slack, residual, x.view, skip.view);
}

template <ConvKind Kind>
void check_both_signs(Trial& trial) {
    (trial.one_in(2) ? check_integer_conv<std::uint8_t, std::int8_t, Kind>
                     : check_integer_conv<std::int8_t, std::uint8_t, Kind>)(trial);
}

TEST_CASE("integer convolution") {
    run_trials(40, check_both_signs<ConvKind::dense>);
    run_trials(24, check_both_signs<ConvKind::pointwise>);
    run_trials(24, check_both_signs<ConvKind::grouped>);
    run_trials(24, check_both_signs<ConvKind::first_layer>);
    run_trials(24, check_both_signs<ConvKind::winograd>);
}

/// Runs a kernel by itself, whether or not this target would choose it, and requires its 32-bit sums to be exact.
template <class Kernel, class X, class W>
void require_sums(const Integers<X>& x, std::int32_t zero, const Integers<W>& w, const ConvAttributes& attributes) {
    using namespace detail;
    Fault fault;
    const ConvGeometry geometry = resolve_conv(x.view.shape(), w.view.shape(), nullptr, attributes, false, fault);
    const Kernel kernel = Kernel::plan(geometry.over(x.view.layout, w.view.layout),
                                       {.signed_input = std::is_signed_v<X>, .signed_weights = std::is_signed_v<W>});
    const Array expected =
        reference::conv(x.values - scalar(zero), w.values - scalar(std::is_signed_v<W> ? 0 : 128), attributes);
    if (expected.size() == 0) return;

    std::vector<float> packed(kernel.packed_floats());
    std::vector<float> scratch(kernel.scratch_floats(), -1.2345F);
    std::vector<std::int32_t> sums(expected.size());
    kernel.pack(w.view.data, packed.data());
    if constexpr (requires { &Kernel::unpack; }) {
        packed.resize(kernel.used_floats(packed.data()));
        packed.shrink_to_fit();
        std::vector<W> unpacked(w.values.size());
        if (kernel.packing_only_moves() && is_dense(w.view.layout, row_major_order(w.view.layout.rank()))) {
            kernel.unpack(packed.data(), unpacked.data());
            REQUIRE(std::equal(unpacked.begin(), unpacked.end(), w.view.data));
        }
    }
    void* const tensors[2 + integer_input::table]{sums.data(), x.view.data, packed.data(), &zero};
    Grid grid;
    grid.strides[0] = {expected.shape[1], 1};
    const TailPlan tail{.direct = true};
    kernel.run({tensors + 1, scratch.data(), nullptr, {&grid, tensors, nullptr, 0, &tail, nullptr}, nullptr},
               {0, kernel.items()});

    const std::vector<Index> offsets = offsets_of(dense(expected.shape, channels_last_order(expected.shape.size())));
    Index wrong = 0;
    for (Index i = 0; i < expected.size(); ++i) wrong += sums[offsets[i]] != expected.values[i] ? 1 : 0;
    REQUIRE_MESSAGE(wrong == 0, to_text(x.view.shape()), " by ", to_text(w.view.shape()));
}

/// The input of a depthwise kernel has its channels last.
template <class Kernel, ConvKind Kind, class X = std::uint8_t, class W = std::int8_t>
void check_sums(Trial& trial) {
    const ConvLayer layer = random_conv(trial, Kind, Kind == ConvKind::dense ? trial.between(1, 3) : 2);
    const Shape& shape = layer.x.shape;
    const bool is_channels_last = Kind == ConvKind::depthwise || Kind == ConvKind::depthwise_3x3 || trial.one_in(3);
    const Integers<X> x{trial, is_channels_last ? detail::dense(shape, detail::channels_last_order(shape.size()))
                                                : random_layout(trial, shape)};
    const Integers<W> w{trial, layer.weights.shape(), RandomWeights<W>::random_ends(trial)};
    require_sums<Kernel>(x, x.first(), w, layer.attributes);
}

/// The largest sums of either sign, with channels that just fill one slice, and with more.
template <Index Size>
void check_largest_winograd_sums(Trial& trial) {
    using Kernel = detail::IntegerWinogradKernel<Size>;
    for (const Index more : {Index{0}, Index{1}, Index{2}, 2 * Kernel::most_words + 1}) {
        const Index channels = 2 * Kernel::most_words + more;
        for (const Index input : {0, 255}) {
            const Integers<std::uint8_t> x{trial, Shape{1, channels, 3, 4}, {input, input}};
            require_sums<Kernel>(x, 255 - x.first(),
                                 Integers<std::int8_t>{trial, Shape{1, channels, 3, 3}, {-128, -128}}, {});
        }
    }
    require_sums<Kernel>(Integers<std::uint8_t>{trial, Shape{1, 231, 6, 7}}, 3,
                         Integers<std::int8_t>{trial, Shape{35, 231, 3, 3}}, {});
}

TEST_CASE("Winograd's algorithm on bytes is exact") {
    run_trials(24, check_sums<detail::IntegerWinogradKernel<4>, ConvKind::winograd>);
    run_trials(8, check_sums<detail::IntegerWinogradKernel<4>, ConvKind::winograd, std::int8_t, std::uint8_t>);
    run_trials(16, check_sums<detail::IntegerWinogradKernel<2>, ConvKind::winograd>);
    run_trials(1, check_largest_winograd_sums<4>);
    run_trials(1, check_largest_winograd_sums<2>);
}

TEST_CASE("convolutions that widen in their inner loop, or not at all, are exact") {
    using detail::IntegerConvKernel;
    run_trials(16, check_sums<IntegerConvKernel, ConvKind::dense>);
    run_trials(16, check_sums<IntegerConvKernel, ConvKind::pointwise>);
    run_trials(16, check_sums<IntegerConvKernel, ConvKind::pointwise, std::int8_t, std::uint8_t>);
    run_trials(24, check_sums<detail::IntegerDepthwiseKernel, ConvKind::depthwise>);
}

TEST_CASE("widened convolutions are exact") {
    using detail::WidenedConvKernel;
    run_trials(32, check_sums<WidenedConvKernel, ConvKind::dense>);
    run_trials(24, check_sums<WidenedConvKernel, ConvKind::pointwise>);
    run_trials(16, check_sums<WidenedConvKernel, ConvKind::first_layer, std::int8_t, std::uint8_t>);
}

TEST_CASE("products with half of the multiplications are exact") {
    run_trials(16, [](Trial& trial) {
        const Index kernel = trial.among({1, 1, 3});
        const Index channels = 4 * (kernel == 1 ? trial.between(16, 40) : trial.between(2, 6));
        const Integers<std::uint8_t> x{trial, Shape{1, channels, trial.between(1, 9), trial.between(1, 9)}};
        const Integers<std::int8_t> w{trial, Shape{trial.between(96, 140), channels, kernel, kernel}};
        require_sums<detail::WidenedConvKernel>(x, x.first(), w, {.pads = Dims::filled(4, kernel / 2)});
    });
}

/// Weights of about a quarter of what a quad may sum to, and here and there four of the same sign that form one.
template <class X>
void check_quads(Trial& trial) {
    const Index channels = 8 * trial.between(4, 20);
    const Index outputs = 16 * trial.between(2, 6) - trial.between(0, 3);
    Integers<std::int8_t> w{trial, detail::dense({outputs, channels, 1, 1}), {-32, 32}};
    for (Index left = trial.between(0, channels * outputs / 1024); left > 0; --left) {
        const Index first = 8 * trial.between(0, w.values.size() / 8 - 1) + trial.among({0, 2});
        const Index weight = trial.among({-128, -65, -64, -33, 32, 33, 64, 127});
        for (const Index k : {0, 1, 4, 5}) {
            w.view.data[first + k] = static_cast<std::int8_t>(k == 0 || !trial.one_in(3) ? weight : 32);
            w.values.values[first + k] = w.view.data[first + k];
        }
    }
    const Shape shape{1, channels, trial.between(1, 9), trial.between(1, 9)};
    const Index highest = std::numeric_limits<X>::max();
    const Integers<X> x{
        trial,
        trial.one_in(2) ? detail::dense(shape, detail::channels_last_order(4)) : random_layout(trial, shape),
        {highest - trial.among({1, 255}), highest}};
    require_sums<detail::WidenedConvKernel>(x, x.first(), w, {});
}

TEST_CASE("sums of four products in 16 bits are exact") {
    run_trials(32, check_quads<std::uint8_t>);
    run_trials(8, check_quads<std::int8_t>);
}

TEST_CASE("a single row's largest sums are exact") {
    run_trials(8, [](Trial& trial) {
        const Index channels = trial.between(30, 140);
        const Index weight = trial.among({-128, 127});
        require_sums<detail::IntegerConvKernel>(
            Integers<std::uint8_t>{trial, Shape{1, channels, 1, 1}, {255, 255}}, 0,
            Integers<std::int8_t>{trial, Shape{trial.between(1, 70), channels, 1, 1}, {weight, weight}}, {});
    });
}

TEST_CASE("depthwise sums of bytes in floats are exact") {
    using Kernel = detail::WidenedDepthwiseKernel;
    run_trials(40, check_sums<Kernel, ConvKind::depthwise>);
    run_trials(16, check_sums<Kernel, ConvKind::depthwise, std::int8_t, std::uint8_t>);
    run_trials(32, check_sums<Kernel, ConvKind::depthwise_3x3>);
    run_trials(16, check_sums<Kernel, ConvKind::depthwise_3x3, std::int8_t, std::uint8_t>);
    run_trials(4, [](Trial& trial) {
        const Layout image = detail::dense({1, 2, 1, Kernel::most_taps + 1}, detail::channels_last_order(4));
        require_sums<Kernel>(Integers<std::uint8_t>{trial, image, {254, 255}}, static_cast<int>(trial.among({0, 255})),
                             Integers<std::int8_t>{trial, Shape{2, 1, 1, Kernel::most_taps}, {-128, -127}},
                             {.group = 2});
    });
}

TEST_CASE("integer depthwise convolution") {
    run_trials(80, check_both_signs<ConvKind::depthwise>);
    run_trials(24, check_both_signs<ConvKind::depthwise_3x3>);
}

TEST_CASE("integer matrix products") {
    run_trials(48, [](Trial& trial) {
        const Index depth = trial.size(200);
        const Integers<std::uint8_t> a{trial, Shape{trial.size(3), trial.size(80), depth}};
        const RandomWeights<std::int8_t> b{trial, {depth, trial.size(150)}, 1};
        const DequantizeLinear dq{1.0F / 16, static_cast<float>(a.first())};
        const Array sums = reference::matmul(restored(a.values, dq), b.real);
        const QuantizeLinear q{1.0F / 64, std::int16_t{-3}};
        require_result<std::int16_t>(trial, quantized(sums, q), slack_for(sums, 1.0 / 16 / 1024),
                                     Fuse<DequantizeLinear, MatMul, QuantizeLinear>{dq, MatMul{b.weights}, q}, a.view);
    });
}

template <class X, class Y>
void check_requantization(Trial& trial) {
    const Integers<X> x{trial, trial.shape(trial.between(1, 4), trial.is_large() ? 20'000 : 2'000)};
    const DequantizeLinear dq{0.25F, static_cast<float>(x.first())};
    const QuantizeLinear q{0.5F, Y{3}};
    require_result<Y>(trial, quantized(relu(restored(x.values, dq)), q), 0,
                      Fuse<DequantizeLinear, Relu, QuantizeLinear>{dq, q}, x.view);
}

TEST_CASE("tables, and conversions of 8 and 16 bits") {
    run_trials(40, check_requantization<std::int8_t, std::uint8_t>);
    run_trials(24, check_requantization<std::uint8_t, std::int16_t>);
    run_trials(24, check_requantization<std::int16_t, std::int8_t>);
    run_trials(24, check_requantization<std::uint16_t, std::uint16_t>);
}

TEST_CASE("max pooling on bytes") {
    run_trials(40, [](Trial& trial) {
        const PoolLayer layer = random_pool(trial);
        const Integers<std::int8_t> x{trial, layer.x.shape};
        const auto pool = [&](const Executor& executor, const View<std::int8_t>& from, const View<std::int8_t>& to) {
            using namespace detail;
            // The kernel reads and writes channels last, so the planner copies on both sides of it.
            const Traversal traversal = by_pixels(from.layout.rank());
            Fault fault;
            const Window window =
                resolve_pool(from.shape(), layer.attributes, fault).window(dense(from.shape(), traversal.order));
            const LoweredTo<ByteMaxPoolKernel> lowered{{{window, true}}, traversal, traversal.order};
            const Argument arguments[]{{from.data, &from.layout, ElementType::int8},
                                       {to.data, &to.layout, ElementType::int8}};
            const Buffer memory{1 << 14};
            CallPlanner planner{{memory.data(), 1 << 14}, arguments, integer_code<true>()};
            CallTensor inputs[]{planner.argument(0)};
            planner.add_anchor(lowered, KernelCall::no_activation, to.shape(), inputs,
                               {.type = ElementType::int8, .output = StageCall::Output::required});
            planner.plan().run(arguments, Threads::of(executor));
        };
        require_result<std::int8_t>(trial, clip(reference::max_pool(x.values, layer.attributes), -128, 127), 0, pool,
                                    x.view);
    });
}

}  // namespace
}  // namespace zant::test::fused
