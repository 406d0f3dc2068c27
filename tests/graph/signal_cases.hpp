// Fourier transforms, their windows and filters, and random numbers.
#pragma once

#include <complex>
#include <numbers>

#include "formula_cases.hpp"

namespace zant::test::single {

/// Part `part` of the sum of signal(t) exp(2 pi i t frequency / length) over a period.
inline double fourier_sum(Index length, Index frequency, Index part,
                          const std::function<std::complex<double>(Index)>& signal) {
    std::complex<double> sum;
    for (Index t = 0; t < length; ++t)
        sum += signal(t) * std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(t * frequency % length) /
                                               static_cast<double>(length));
    return part == 0 ? sum.real() : sum.imag();
}

/// The point of `x` at `place`, but at `t` along axis 1; zero past the end.
inline std::complex<double> point_of(const Tensor& x, Place place, Index t) {
    if (t >= x.shape()[1]) return 0;
    const Dims own = moved(moved(place, 1, t), x.shape().size() - 1, 0);
    return {at(x, own), x.shape().back() == 2 ? at(x, moved(own, own.size() - 1, 1)) : 0};
}

TEST_CASE("the exporters' formula for a phase is atan2 on a spectrum, and is taken literally elsewhere") {
    const auto phases = [](const char* op_type, const Tensor& x) {
        OnnxBuilder builder;
        builder.input("x", x.shape()).initializer("zero", scalar(0.0F));
        builder.initializer("pi", scalar(std::numbers::pi_v<float>)).node(op_type, {"x"}, {"bins"});
        builder.node("Split", {"bins"}, {"re", "im"}, {{"axis", 2}}).node("Div", {"im", "re"}, {"slope"});
        builder.node("Atan", {"slope"}, {"angle"}).node("Greater", {"im", "zero"}, {"above"});
        builder.node("Add", {"angle", "pi"}, {"more"}).node("Sub", {"angle", "pi"}, {"less"});
        builder.node("Where", {"above", "more", "less"}, {"turned"}).node("Less", {"re", "zero"}, {"left"});
        builder.node("Where", {"left", "turned", "angle"}, {"phase"}).output("phase");
        return Session{load_onnx(builder.bytes())}.run({x})[0];
    };
    const Tensor bins = reals({-2, 0, -1, 1, 0, 0, -1, -1}).reshaped({1, 4, 2});
    const Tensor of_spectrum = phases("DFT", reals({-1, -1, 0, 0}).reshaped({1, 4, 1}));
    for (Index k = 0; k < 4; ++k)
        CHECK(at(of_spectrum, k) == doctest::Approx(std::atan2(at(bins, 2 * k + 1), at(bins, 2 * k))));
    const Tensor literal = phases("Identity", bins);
    CHECK(at(literal, 0) == doctest::Approx(-std::numbers::pi));
    CHECK(std::isnan(at(literal, 2)));
}

TEST_CASE("DFT takes every length, in both directions") {
    // Each radix, their products, and the primes past them. The input is now shorter and now longer than the length.
    for (const Index length : {1, 2, 3, 8, 20, 31, 37, 64, 74, 105}) {
        const Index signals = length <= 20 ? 17 : 1;
        const Tensor real = noise({2, length + length % 3 - length / 2 % 2, signals, 1});
        const Tensor both = noise(moved(real.shape(), 3, 2));
        const Tensor size = scalar<std::int64_t>(length);
        const Tensor axis = scalar<std::int64_t>(1);
        const auto transform = [&](const Tensor& x, Index sign) {
            return [&x, sign, length](Place place) {
                const double sum =
                    fourier_sum(length, sign * place[1], place[3], [&](Index t) { return point_of(x, place, t); });
                return sign > 0 ? sum / static_cast<double>(length) : sum;
            };
        };
        check_near({"DFT", {both, size, axis}}, {2, length, signals, 2}, transform(both, -1));
        check_near({"DFT", {both, size}, {{"inverse", 1}}, 17}, {2, length, signals, 2}, transform(both, 1));
        check_near({"DFT", {real, size, axis}, {{"onesided", 1}}}, {2, length / 2 + 1, signals, 2},
                   transform(real, -1));
        check_near(
            {"DFT", {both, size, axis}, {{"onesided", 1}, {"inverse", 1}}}, {2, length, signals, 1}, [&](Place place) {
                const auto mirrored = [&](Index t) {
                    return 2 * t <= length ? point_of(both, place, t) : std::conj(point_of(both, place, length - t));
                };
                return fourier_sum(length, place[1], 0, mirrored) / static_cast<double>(length);
            });
    }
    OneNode{"DFT", {Tensor{float32, {0, 4, 1}}}}.gives(Tensor{float32, {0, 4, 2}});
    OneNode{"DFT", {Tensor{float32, {1, 0, 1}}, list({1})}}.gives(make_tensor<float>({1, 1, 2}, {0, 0}));
    OneNode{"DFT", {noise({1, 4, 3})}}.is_declined("a last axis of 1");
    OneNode{"DFT", {noise({1, 4, 1}), list({0})}}.is_declined("length is 0");
    OneNode{"DFT", {noise({1, 4, 1}), {}, list({-1})}}.is_declined("cannot be transformed");
    OneNode{"DFT", {noise({1, 4, 2})}, {{"onesided", 1}}}.is_declined("takes a real one");
}

TEST_CASE("a long DFT turns an impulse into a wave") {
    for (const Index length : {4096, 4099}) {
        const Tensor x =
            tabulate(float32, {2, length, 1}, [](Place place) { return place[1] == 1000 + place[0] ? 1 : 0; });
        check_near({"DFT", {x}}, {2, length, 2}, [&](Place place) {
            const double angle =
                -2 * std::numbers::pi * static_cast<double>((1000 + place[0]) * place[1]) / static_cast<double>(length);
            return place[2] == 0 ? std::cos(angle) : std::sin(angle);
        });
    }
}

TEST_CASE("STFT transforms each windowed frame") {
    for (const Index length : {20, 37}) {
        for (const Index parts : {1, 2}) {
            const Tensor x = noise({2, 99, parts});
            const Tensor window = parts == 1 ? noise({length}) : Tensor{};
            const Shape shape{2, (99 - length) / 4 + 1, parts == 1 ? length / 2 + 1 : length, 2};
            check_near({"STFT", {x, list({4}), window, list({length})}, {{"onesided", 2 - parts}}}, shape,
                       [&](Place place) {
                           return fourier_sum(length, -place[2], place[3], [&](Index t) {
                               return point_of(x, {place[0], 0, 0}, 4 * place[1] + t) * (window ? at(window, t) : 1);
                           });
                       });
        }
    }
    const Tensor x = noise({1, 8, 1});
    OneNode{"STFT", {Tensor{float32, {0, 8, 1}}, list({2}), noise({4})}}.gives(Tensor{float32, {0, 3, 3, 2}});
    OneNode{"STFT", {x, list({0}), noise({4})}}.is_declined("frame_step is 0");
    OneNode{"STFT", {x, list({1}), noise({9})}}.is_declined("the signal only 8");
    OneNode{"STFT", {x, list({1}), noise({4}), list({5})}}.is_declined("the window is 4");
}

TEST_CASE("windows and mel filters at the edges of their sizes") {
    OneNode{"HannWindow", {list({0})}}.gives(reals({}));
    OneNode{"BlackmanWindow", {list({1})}, {{"periodic", 0}}}.gives(reals({1}));
    OneNode{"HannWindow", {list({5})}, {{"periodic", 0}}}.gives(reals({0, 0.5F, 1, 0.5F, 0}));
    OneNode{"HammingWindow", {list({-1})}}.is_declined("the size is -1");
    // The corners are 0, 922 and 3056 Hz, and a bin is 8000 / 17 Hz wide.
    OneNode mel{"MelWeightMatrix", {list({1}), list({16}), list({8000}), scalar(0.0F), scalar(8000.0F)}};
    mel.gives(make_tensor<float>({9, 1}, {0, 1, 0.8F, 0.6F, 0.4F, 0.2F, 0, 0, 0}));
    mel.inputs[4] = scalar(80000.0F);
    mel.is_declined("half the sample rate");
}

TEST_CASE("Threefry gives its authors' known answers") {
    detail::Threefry words{{0, 0x243F6A88}, {0, 0x85A308D3}};
    detail::Threefry other = words;
    words.encrypt(0);
    other.encrypt(0x0370734413198A2E);
    CHECK((words.low[0] == 0x6B200159 && words.high[0] == 0x99BA4EFE));
    CHECK((other.low[1] == 0xC4923A9C && other.high[1] == 0x483DF7A0));
}

/// Kolmogorov and Smirnov's distance from a distribution, times the root of the count. By chance it passes 2 once in
/// 1500 times.
inline double distance_from(const Tensor& x, double (*distribution)(double)) {
    std::vector<float> sorted(x.values<float>().begin(), x.values<float>().end());
    std::sort(sorted.begin(), sorted.end());
    const auto count = static_cast<double>(x.size());
    double worst = 0;
    for (Index i = 0; i < x.size(); ++i)
        worst = std::max(worst, std::abs(distribution(sorted[i]) - static_cast<double>(i) / count));
    return worst * std::sqrt(count);
}

TEST_CASE("random numbers follow their distribution, and differ from run to run") {
    const Shape shape{3, 10'001};
    for (const bool is_normal : {false, true}) {
        OneNode node{"RandomUniform", {}, {{"shape", shape}, {"seed", 7.0}, {"low", -1.0}, {"high", 3.0}}};
        if (is_normal) node = {"RandomNormal", {}, {{"shape", shape}, {"seed", 7.0}, {"mean", 1.0}, {"scale", 2.0}}};
        std::vector<Tensor> none;
        const OnnxModel model = node.model(Feed::row_major, 1, none);
        Session session{model};
        Session threaded{model, {.threads = 3}};
        const Tensor runs[]{session.run(none)[0], session.run(none)[0]};
        for (const Tensor& x : runs) {
            CHECK(difference(threaded.run(none)[0], x) == "");
            CHECK(distance_from(
                      x, is_normal ? +[](double v) { return std::erfc((1 - v) / std::sqrt(8.0)) / 2; }
                                   : +[](double v) { return (v + 1) / 4; }) < 2);
        }
        // Both have a mean of 1 and a variance of at most 4, so these sums have a deviation of at most 4 sqrt(30000) =
        // 693.
        for (const Index lag : {0, 1, 32, 64}) {
            const auto product = [&](Place i) {
                return (at(runs[lag == 0 ? 1 : 0], i[0]) - 1) * (at(runs[0], i[0] + lag) - 1);
            };
            CHECK(std::abs(sum_over({shape.product() - lag}, product)) < 2500);
        }
    }
}

TEST_CASE("random operators are never constants, and without a seed no two agree") {
    OnnxBuilder builder;
    builder.initializer("like", noise({40})).node("RandomNormalLike", {"like"}, {"a"}).node("Neg", {"a"}, {"b"});
    builder.node("RandomNormalLike", {"like"}, {"c"}).node("Neg", {"c"}, {"d"}).output("b").output("d");
    const OnnxModel model = load_onnx(builder.bytes());
    Session session{model};
    const std::vector<Tensor> first = session.run({});
    CHECK(difference(first[0], first[1]) != "");
    CHECK(difference(first[0], session.run({})[0]) != "");
    CHECK(difference(first[0], Session{model}.run({})[0]) != "");
    CHECK_THROWS_WITH_AS(detail::generate_cpp(model, {}), doctest::Contains("cannot draw new random numbers"), Error);

    OneNode{"RandomUniformLike", {Tensor{int64, {2, 0}}}, {{"dtype", 1}}}.gives(Tensor{float32, {2, 0}});
    OneNode{"RandomUniformLike", {list({1})}}.is_declined("must be a float type");
    OneNode{"RandomUniformLike", {reals({1})}, {{"low", 2.0}}}.is_declined("no uniform distribution");
    OneNode{"RandomNormal", {}, {{"shape", Dims{-1}}}}.is_declined("negative size");
    OneNode{"RandomNormal", {}}.is_declined("shape is missing");
}

TEST_CASE("seeded numbers go on when a model is planned again, also after a size from the data") {
    OnnxBuilder builder;
    builder.input("sizes", {"n"}, int64)
        .node("ReduceMax", {"sizes"}, {"size"})
        .node("ConstantOfShape", {"size"}, {"zeros"});
    const OnnxModel model =
        load_onnx(builder.node("RandomUniformLike", {"zeros"}, {"y"}, {{"seed", 1.0}}).output("y").bytes());
    Session steady{model};
    Session changing{model};
    const Tensor first = steady.run({list({9})})[0];
    CHECK(difference(changing.run({list({9})})[0], first) == "");
    const Tensor second = steady.run({list({9})})[0];
    CHECK(difference(second, first) != "");
    CHECK(difference(changing.run({list({9, 2})})[0], second) == "");
}

}  // namespace zant::test::single
