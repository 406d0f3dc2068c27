// The kernels of microcontrollers, through their plain twins. tests/examples runs their own instructions under QEMU.
#pragma once

#include "quantized_cases.hpp"

namespace zant::test::nets {

inline constexpr Microcontroller micro_units[]{Microcontroller::cortex_m0plus, Microcontroller::cortex_m4,
                                               Microcontroller::cortex_m55};

/// Checks that every byte is within `tolerance` of what it should be, on each unit. Returns the last one's plan.
inline auto check_micro(const Net& net, const Expr& output, double tolerance,
                        const detail::Target::Strips& strips = {}) {
    const OnnxModel model = load_onnx(net.bytes({output}));
    std::shared_ptr<const detail::Specialization> planned;
    for (const Microcontroller core : micro_units) {
        const OnnxModel own = detail::for_core(model, core, strips);
        planned = plan_of(own, net.inputs());
        Session session{own};
        session.run(net.inputs());
        // The second run finds the first one's leftovers in the arena.
        const Tensor got = session.run(net.inputs())[0];
        double worst = 0;
        for (Index i = 0; i < got.size(); ++i) {
            const auto byte = static_cast<double>(detail::load_integer(got.type(), got.bytes().data(), i));
            worst = std::max(worst, std::abs(byte - output.value.values[i]));
        }
        CHECK_MESSAGE(worst <= tolerance, "off by ", worst, " on ", detail::core_names[static_cast<int>(core)], " in ",
                      net.steps({output}, true));
    }
    return planned;
}

inline std::string names_of(const detail::Plan& plan) {
    std::string names;
    for (const auto& step : plan.steps) names += step->name() + " ";
    return names;
}

/// A layer must give the byte that is nearest to the real number.
inline void check_nearest(const Expr& real, const Coded& to, const std::string& kernel) {
    const Array steps = fused::clip(real.value / to.scale.value + to.zero.value, lowest(to.type), highest(to.type));
    const Expr bytes = real.net->node("QuantizeLinear", {real, to.scale, to.zero}, steps);
    const std::string planned = names_of(check_micro(*real.net, bytes, 0.502)->plan);
    CHECK_MESSAGE(mentions(planned, kernel), planned);
}

inline Coded any_code(Net& net, double scale) {
    const ElementType type = any_byte(net.random);
    const double own = scale * net.random.array({}, 0.7, 1.4).values[0];
    return code(net, own, lowest(type) + static_cast<double>(net.random.between(0, 160)), type);
}

inline Expr any_clamp(const Expr& x) {
    const Index kind = x.net->random.between(0, 2);
    return kind == 0 ? x : (kind == 1 ? relu(x) : clip(x, -1.3, 2.6));
}

inline Expr any_conv(Net& net, const Expr& x, Index outputs, Index groups, ConvAttributes window, const Dims& kernel) {
    window.group = groups;
    const Coded w = coded_weights(net, {outputs, x.shape()[1] / groups, kernel[0], kernel[1]},
                                  net.random.one_in(3) ? 0 : outputs, any_byte(net.random));
    // A whole number of the products' units, as quantizers write it. The input's scale is 1 / 16.
    const Expr bias = net.constant(whole_numbers(net.random, {outputs}, ElementType::int8) * w.scale.value);
    const Expr weights = dq(w);
    return net.node(
        "Conv", {x, weights, bias}, reference::conv(x.value, weights.value, window) + along(bias, 1, 4),
        {{"strides", window.strides}, {"pads", window.pads}, {"dilations", window.dilations}, {"group", groups}});
}

inline ConvAttributes any_window(Random& random) {
    return {.strides = {random.between(1, 3), random.between(1, 2)},
            .pads = {random.between(0, 2), random.between(0, 3), random.between(0, 2), random.between(0, 1)},
            .dilations = {random.among({1, 1, 2}), random.among({1, 1, 2})}};
}

TEST_CASE("a microcontroller's convolutions and products give the nearest byte") {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        Net net{seed};
        Random& random = net.random;
        // The smallest steps make scales above a quarter, which are rounded another way.
        const Coded y = any_code(net, random.one_in(8) ? 0.0005 : 0.06);
        if (seed % 4 == 3) {
            const Index depth = random.among({1, 8, 16, 45});
            const Index rows = random.among({1, 2, 7});
            const Coded w = coded_weights(net, {depth, random.among({2, 8, 39})}, 0, any_byte(random));
            check_nearest(any_clamp(matmul(dq(coded_input(net, {rows, depth}, any_byte(random))), dq(w))), y,
                          rows < 3 ? "MicroMatMul" : "MicroConv");
            continue;
        }
        const bool is_depthwise = seed % 4 == 2;
        const Index groups = is_depthwise ? random.among({3, 8, 21, 136}) : random.among({1, 1, 2});
        const Index inputs = groups * (is_depthwise ? 1 : random.among({1, 3, 4, 16, 17}));
        const Index outputs = groups * (is_depthwise ? 1 : random.among({2, 8, 35}));
        const Expr x = dq(coded_input(net, {random.among({1, 1, 2}), inputs, 7, random.between(5, 9)}, any_byte(random),
                                      all_storages[seed / 4 % 4]));
        const bool is_pointwise = random.one_in(4);
        const Dims kernel = is_pointwise ? Dims{1, 1} : Dims{random.among({2, 3, 3}), random.among({1, 3, 3})};
        const ConvAttributes window = is_pointwise ? ConvAttributes{{1, 1}, {0, 0, 0, 0}, {1, 1}} : any_window(random);
        check_nearest(any_clamp(any_conv(net, x, outputs, groups, window, kernel)), y,
                      is_depthwise ? "MicroDepthwise" : "MicroConv");
    }
}

TEST_CASE("a channel whose weights are nothing beside its bias keeps that bias") {
    Net net;
    Coded w = coded_weights(net, {3, 20, 1, 1}, 3);
    w.scale = net.list({0x1p-8, 0x1p-40, 0x1p-70});
    const Expr x = dq(coded_input(net, {1, 20, 3, 3}, ElementType::int8));
    const Expr bias = net.list({0, 2.25, -5.5});
    const Expr weights = dq(w);
    check_nearest(net.node("Conv", {x, weights, bias}, reference::conv(x.value, weights.value, {}) + along(bias, 1, 4)),
                  code(net, 0.1, 3, ElementType::int8), "MicroConv");
}

TEST_CASE("a microcontroller's pools, sums, products and Softmax give the nearest byte") {
    for (std::uint64_t seed = 0; seed < 42; ++seed) {
        Net net{seed};
        Random& random = net.random;
        const Shape shape{random.among({1, 2}), random.among({3, 8, 21, 133}), 5, random.between(3, 6)};
        const Coded x = coded_input(net, shape, any_byte(random), Stored::channels_last);
        const Coded y = any_code(net, 0.07);
        const Shape pixel{shape[1], 1, 1};
        Coded other = any_code(net, 0.05);
        const Array bytes = whole_numbers(random, random.one_in(3) ? pixel : shape, other.type);
        other.integers = random.one_in(3) ? net.constant(bytes, other.type) : net.input(bytes, other.type);
        switch (seed % 7) {
            case 0:
                check_nearest(pool("MaxPool", dq(x), random.between(0, 1), false, random.one_in(2)), x, "MicroMaxPool");
                break;
            case 1:
                check_nearest(any_clamp(pool("AveragePool", dq(x), 1, random.one_in(2))), y, "MicroAveragePool");
                break;
            case 2:
                check_nearest(mean(dq(x), random.one_in(2) ? Dims{2, 3} : Dims{1}, random.one_in(2)),
                              any_code(net, 0.01), "MicroAveragePool");
                break;
            case 3: check_nearest(any_clamp(dq(x) + dq(other)), y, "MicroAdd"); break;
            case 4: check_nearest(any_clamp(dq(other) - dq(x)), y, "MicroAdd"); break;
            case 5: check_nearest(any_clamp(dq(x) * dq(other)), any_code(net, 0.3), "MicroMul"); break;
            default:
                check_nearest(softmax(dq(x), random.between(1, 3)), code(net, 1.0 / 256, -128, ElementType::int8),
                              "MicroSoftmax");
        }
    }
}

/// Scales are powers of two here, so the only rounding is the last, and that takes halves upwards.
inline Coded round_up_to(const Expr& x, Coded to) {
    const Array steps = fused::map([](double v) { return std::floor(v + 0.5); }, x.value / to.scale.value);
    to.integers = x.net->node("QuantizeLinear", {x, to.scale, to.zero},
                              fused::clip(steps + to.zero.value, lowest(to.type), highest(to.type)));
    return to;
}

TEST_CASE("results overwrite their inputs and layers run in strips, and no byte changes") {
    Index saved_by_strips = 0;
    for (std::uint64_t seed = 0; seed < 16; ++seed) {
        Net net{seed};
        Random& random = net.random;
        Coded x = coded_input(net, {1, 3, random.between(30, 40), random.between(9, 14)}, any_byte(random),
                              Stored::channels_last);
        Coded earlier = x;
        for (Index layer = 0; layer < 7; ++layer) {
            const Shape shape = x.integers.shape();
            const ElementType type = any_byte(random);
            const Coded y = code(net, 1.0 / 16, lowest(type) + 128, type);
            const Index kind = shape[2] < 5 || shape[3] < 5 ? 0 : random.between(0, 4);
            const ConvAttributes same{{1, 1}, {1, 1, 1, 1}, {1, 1}};
            const Coded before = x;
            if (earlier.integers.shape() == shape && layer > 0) {
                x = round_up_to(dq(x) + dq(earlier), y);
            } else if (kind == 0) {
                x = round_up_to(
                    any_conv(net, dq(x), random.among({3, 8, 16}), 1, {{1, 1}, {0, 0, 0, 0}, {1, 1}}, {1, 1}), y);
            } else if (kind == 1) {
                x = round_up_to(pool("MaxPool", dq(x), 1), x);
            } else {
                const Index groups = kind == 2 ? shape[1] : (shape[1] % 2 == 0 && kind == 3 ? 2 : 1);
                x = round_up_to(any_conv(net, dq(x), kind == 2 ? groups : 8, groups,
                                         random.one_in(2) ? same : any_window(random), {3, 3}),
                                y);
            }
            earlier = random.one_in(2) ? before : Coded{};
        }
        const Index whole = check_micro(net, x.integers, 0)->plan.arena_bytes();
        saved_by_strips += whole - check_micro(net, x.integers, 0, {1, 1})->plan.arena_bytes();
        check_micro(net, x.integers, 0, {random.between(1, 2000), random.between(2, 4)});
    }
    CHECK(saved_by_strips > 0);
}

TEST_CASE("a limit on the RAM takes the plan that fits, or gives the least") {
    Net net;
    Coded x = coded_input(net, {1, 4, 40, 40}, ElementType::int8, Stored::channels_last);
    for (const Index outputs : {16, 16, 16, 1})
        x = round_up_to(any_conv(net, dq(x), outputs, 1, {{1, 1}, {1, 1, 1, 1}, {1, 1}}, {3, 3}),
                        code(net, 1.0 / 16, 0, ElementType::int8));
    const OnnxModel model = load_onnx(net.bytes({x.integers}));
    const auto arena = [&](Index limit) {
        return detail::generate_cpp(model, {.target = Microcontroller::cortex_m4, .ram_bytes = limit}).arena_bytes;
    };
    // Each inner tensor has 25,600 bytes, and its reader's result overwrites it.
    CHECK(arena(0) < 30'000);
    CHECK(arena(30'000) == arena(0));
    CHECK(arena(20'000) <= 20'000);
    CHECK(arena(10'000) < arena(20'000));
    Index least = 0;
    try {
        arena(1000);
    } catch (const Error& error) {
        least = std::stol(std::strrchr(error.what(), ' '));
    }
    CHECK(arena(least) == least);
    check_error([&] { arena(least - 1); }, "the least arena that zant finds has");
    check_error([&] { detail::generate_cpp(model, {.ram_bytes = 1000}); }, "needs a target");
}

}  // namespace zant::test::nets
