// The operators that are checked against a formula in double precision: tests and bits, running sums, Einsum, the
// norms, and those that compute indices.
#pragma once

#include <map>

#include "reduction_cases.hpp"

namespace zant::test::single {

using Place = const Dims&;

/// Floats without a pattern, from -`reach` to `reach`.
inline Tensor noise(const Shape& shape, double reach = 1) {
    const Tensor whole = scrambled(float32, shape, -9973, 9973);
    return tabulate(float32, shape, [&](Place place) { return at(whole, place) / 9973 * reach; });
}

/// As `OneNode::gives`, within `tolerance` times the largest result.
inline void check_near(const OneNode& node, const Shape& shape, const std::function<double(Dims)>& element,
                       double tolerance = 2e-6) {
    const Tensor wanted = tabulate(float32, shape, element);
    for (const Feed feed : {Feed::row_major, Feed::channels_last, Feed::all_constant}) {
        INFO(detail::text(node.op_type, " to ", shape, " with feed ", static_cast<int>(feed)));
        const Tensor got = node.run(feed)[0];
        REQUIRE(detail::text(got.shape()) == detail::text(shape));
        double largest = 0;
        for (Index i = 0; i < got.size(); ++i) largest = std::max(largest, std::abs(at(wanted, i)));
        Index wrong = 0;
        for (Index i = 0; i < got.size(); ++i)
            wrong += std::abs(at(got, i) - at(wanted, i)) <= tolerance * largest ? 0 : 1;
        CHECK(wrong == 0);
    }
}

/// The sum of `term` over all places of `shape`.
inline double sum_over(const Shape& shape, const std::function<double(Dims)>& term) {
    double sum = 0;
    for (Index i = 0; i < shape.product(); ++i) sum += term(place_of(i, shape));
    return sum;
}

inline Dims moved(Dims place, Index axis, Index position) {
    place[axis] = position;
    return place;
}

TEST_CASE("IsNaN and IsInf find their values, and a Where after them is in their step") {
    const Tensor x = reals({not_a_number, endless, -endless, 3e38F, 0});
    const auto truths = [](const std::vector<bool>& values) { return make_tensor<bool>({5}, values); };
    OneNode{"IsNaN", {x}}.gives(truths({true, false, false, false, false}));
    OneNode{"IsInf", {x}}.gives(truths({false, true, true, false, false}));
    OneNode{"IsInf", {x}, {{"detect_positive", 0}}}.gives(truths({false, false, true, false, false}));
    OneNode{"IsNaN", {list({1})}}.is_declined("must be float32");

    OnnxBuilder model;
    model.input("x", {5}).initializer("one", scalar(1.0F)).node("IsNaN", {"x"}, {"bad"});
    const OnnxModel mended = load_onnx(model.node("Where", {"bad", "one", "x"}, {"y"}).output("y").bytes());
    CHECK(difference(Session{mended}.run({x})[0], reals({1, endless, -endless, 3e38F, 0})) == "");
    CHECK(detail::Introspection::specialize(mended, {{true, {5}, {}}})->plan.steps.size() == 1);

    // 3e38 squared is finite as a float64.
    OnnxBuilder wide;
    wide.input("x", {5}).node("Cast", {"x"}, {"d"}, {{"to", 11}}).node("Mul", {"d", "d"}, {"square"});
    wide.node("IsInf", {"square"}, {"y"}).output("y");
    CHECK(difference(Session{load_onnx(wide.bytes())}.run({x})[0], truths({false, true, true, false, false})) == "");
}

TEST_CASE("operators on bits take every integer type") {
    for (const ElementType type : {uint8, int8, uint16, int16, int32, int64}) {
        const Tensor a = scrambled(type, {3, 5, 71}, -2'000'000'000, 2'000'000'000);
        const Tensor b = scrambled(type, {5, 1}, -70'000, 70'000);
        const auto bits = [&](const char* name, const Tensor& right,
                              std::int64_t (*formula)(std::int64_t, std::int64_t),
                              const OnnxBuilder::Attributes& attributes = {}) {
            OneNode{name, {a, right}, attributes}.gives(tabulate(type, a.shape(), [&](Place place) {
                return static_cast<double>(
                    formula(std::llround(at(a, place)), right ? std::llround(at(right, place)) : 0));
            }));
        };
        bits("BitwiseAnd", b, [](std::int64_t p, std::int64_t q) { return p & q; });
        bits("BitwiseOr", b, [](std::int64_t p, std::int64_t q) { return p | q; });
        bits("BitwiseXor", b, [](std::int64_t p, std::int64_t q) { return p ^ q; });
        bits("BitwiseNot", {}, [](std::int64_t p, std::int64_t /*q*/) { return ~p; });
        if (type != uint8 && type != uint16) continue;
        const Tensor counts = scrambled(type, {71}, 0, 34);
        bits("BitShift", counts, [](std::int64_t p, std::int64_t q) { return p << q; }, {{"direction", "LEFT"}});
        bits("BitShift", counts, [](std::int64_t p, std::int64_t q) { return p >> q; }, {{"direction", "RIGHT"}});
        OneNode{"BitShift", {a, counts}}.is_declined("direction is missing");
    }
    OneNode{"Xor", {make_tensor<bool>({2, 1}, {false, true}), make_tensor<bool>({2}, {false, true})}}.gives(
        make_tensor<bool>({2, 2}, {false, true, true, false}));
    OneNode{"BitwiseOr", {reals({1}), reals({1})}}.is_declined("must hold integers");
    OneNode{"BitShift", {list({1}), list({1})}, {{"direction", "LEFT"}}}.is_declined("must be uint8 or uint16");
    OneNode{"Shrink", {list({-5, -2, 0, 2, 5})}, {{"lambd", 2.0}, {"bias", 1.0}}}.gives(list({-4, 0, 0, 0, 4}));
}

TEST_CASE("CumSum runs along any axis, in both directions") {
    for (const ElementType type : {float32, int8, int32, int64}) {
        for (const Shape& shape : {Shape{3, 1, 19}, Shape{2, 3, 350}, Shape{2, 0, 3}}) {
            const Tensor x = scrambled(type, shape);
            for (Index variant = 0; variant < 12; variant += type == float32 ? 1 : 5) {
                const Index axis = variant % 3;
                const Index exclusive = variant / 3 % 2;
                const Index reverse = variant / 6;
                if (shape[axis] > 100) continue;
                OneNode{"CumSum", {x, scalar<std::int64_t>(axis - 3)}, {{"exclusive", exclusive}, {"reverse", reverse}}}
                    .gives(tabulate(type, shape, [&](Place place) {
                        return sum_over({shape[axis]}, [&](Place i) {
                            const Index behind = reverse != 0 ? i[0] - place[axis] : place[axis] - i[0];
                            return behind >= exclusive ? at(x, moved(place, axis, i[0])) : 0;
                        });
                    }));
            }
        }
    }
    OneNode{"CumSum", {reals({1}), list({1})}}.is_declined("axis 1 is out of range");
    OneNode{"CumSum", {reals({1}), list({0, 0})}}.is_declined("must be a scalar");
}

TEST_CASE("Einsum sums the products over every choice of its letters") {
    struct Case {
        const char* equation;
        /// The same without an ellipsis. The result is last.
        std::vector<std::string> terms;
    };
    // An operand's `o` is a `b` of one element, which broadcasts.
    const std::map<char, Index> sizes{{'a', 2}, {'b', 3}, {'c', 5}, {'d', 4}, {'B', 2}, {'o', 1}, {'u', 1}, {'z', 0}};
    const auto shape_of = [&](const std::string& term) {
        Shape shape;
        for (const char letter : term) shape.push_back(sizes.at(letter));
        return shape;
    };
    const Case cases[]{{"abc,adc->abd", {"abc", "adc", "abd"}},
                       {"cb, Bc", {"cb", "Bc", "Bb"}},
                       {"...c,...cd", {"abc", "ocd", "abd"}},
                       {"a...a->...a", {"abca", "bca"}},
                       {"bbab->ab", {"bbab", "ab"}},
                       {"ab,bc,cd->da", {"ab", "bc", "cd", "da"}},
                       {"ab,ab->a", {"ab", "ab", "a"}},
                       {"au,cd->cua", {"au", "cd", "cua"}},
                       {"ab,->", {"ab", "", ""}},
                       {"az,zb", {"az", "zb", "ab"}},
                       {"zb,bc", {"zb", "bc", "cz"}}};
    for (const auto& [equation, terms] : cases) {
        INFO(std::string{equation});
        const std::string& result = terms.back();
        std::string summed;
        for (const auto& entry : sizes) {
            const auto has = [&](const std::string& term) { return term.find(entry.first) != std::string::npos; };
            if (!has(result) && std::any_of(terms.begin(), terms.end(), has)) summed += entry.first;
        }
        const std::string letters = result + summed;
        for (const ElementType type : {float32, int64}) {
            OneNode node{"Einsum", {}, {{"equation", equation}}};
            for (std::size_t i = 0; i + 1 < terms.size(); ++i)
                node.inputs.push_back(scrambled(type, shape_of(terms[i])));
            const std::vector<std::string>& operands = terms;
            node.gives(tabulate(type, shape_of(result), [&](Place place) {
                return sum_over(shape_of(summed), [&](Place rest) {
                    const Dims all = detail::concatenated(place, rest);
                    double product = 1;
                    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
                        Dims own;
                        for (const char letter : operands[i])
                            own.push_back(all[static_cast<Index>(letters.find(letter))]);
                        product *= at(node.inputs[i], own);
                    }
                    return product;
                });
            }));
        }
    }
    for (const auto& [equation, cause] : {std::pair{"ab", "a term for each"},
                                          {"ab,a", "does not fit input 1"},
                                          {"ab,bc", "must have the size 3"},
                                          {"aa,bc", "must have the size 2"},
                                          {"ab,a1", "must consist of letters"},
                                          {"......,ab", "at most one ellipsis"},
                                          {"ab,ab->c", "no input has"},
                                          {"ab,ab->aa", "a letter twice"}}) {
        OneNode{"Einsum", {noise({2, 3}), noise({2, 3})}, {{"equation", equation}}}.is_declined(cause);
    }
}

TEST_CASE("the reductions of a function") {
    const Tensor x = noise({3, 19, 4}, 200);
    const auto along = [&](Place place, const std::function<double(double)>& term) {
        return sum_over({19}, [&](Place i) { return term(at(x, moved(place, 1, i[0]))); });
    };
    check_near({"ReduceL1", {x, list({1})}}, {3, 1, 4},
               [&](Place place) { return along(place, [](double v) { return std::abs(v); }); });
    check_near({"ReduceLogSumExp", {x}, {{"axes", Dims{-2}}}, 13}, {3, 1, 4},
               [&](Place place) { return std::log(along(place, [](double v) { return std::exp(v); })); });
    check_near({"ReduceLogSum", {reals({1, 2, 4})}, {{"keepdims", 0}}}, {},
               [](Place /*place*/) { return std::log(7); });
    OneNode{
        "ReduceLogSumExp", {make_tensor<float>({2, 2}, {-endless, -endless, endless, 1}), list({1})}, {{"keepdims", 0}}}
        .gives(reals({-endless, endless}));
    OneNode{"ReduceLogSumExp", {Tensor{float32, {0}}}}.gives(reals({-endless}));
    OneNode{"ReduceLogSumExp", {list({1000, 1000, 1000})}}.gives(list({1001}));
    OneNode{"ReduceL1", {list({-3, 4})}}.gives(list({7}));
    OneNode{"ReduceL1", {reals({-3, 4})}, {{"noop_with_empty_axes", 1}}}.gives(reals({3, 4}));
}

TEST_CASE("GroupNormalization, LpNormalization and LRN") {
    const Tensor x = noise({2, 12, 3, 5}, 3);
    for (const int opset : {18, 21}) {
        const Tensor scale = noise({opset < 21 ? 3 : 12}, 2);
        const Tensor bias = noise(scale.shape());
        check_near({"GroupNormalization", {x, scale, bias}, {{"num_groups", 3}}, opset}, x.shape(), [&](Place place) {
            const auto member = [&](Place i) { return at(x, {place[0], place[1] / 4 * 4 + i[0], i[1], i[2]}); };
            const double mean = sum_over({4, 3, 5}, member) / 60;
            const double variance = sum_over({4, 3, 5}, [&](Place i) { return std::pow(member(i) - mean, 2); }) / 60;
            const Index own = opset < 21 ? place[1] / 4 : place[1];
            return (at(x, place) - mean) / std::sqrt(variance + 1e-5) * at(scale, own) + at(bias, own);
        });
    }
    for (const int p : {1, 2}) {
        check_near({"LpNormalization", {x}, {{"p", p}, {"axis", 1}}}, x.shape(), [&](Place place) {
            const auto power = [&](Place i) { return std::pow(std::abs(at(x, moved(place, 1, i[0]))), p); };
            return at(x, place) / std::pow(sum_over({12}, power), 1.0 / p);
        });
        OneNode{"LpNormalization", {reals({0, 0})}, {{"p", p}}}.gives(reals({0, 0}));
    }
    for (const int size : {1, 4, 5, 99}) {
        const double beta = size == 5 ? 0.75 : 0.625;
        check_near({"LRN", {x}, {{"size", size}, {"alpha", 0.5}, {"beta", beta}, {"bias", 2.0}}}, x.shape(),
                   [&](Place place) {
                       const double squares = sum_over({12}, [&](Place i) {
                           const bool is_near = i[0] >= place[1] - (size - 1) / 2 && i[0] <= place[1] + size / 2;
                           return is_near ? std::pow(at(x, moved(place, 1, i[0])), 2) : 0;
                       });
                       return at(x, place) / std::pow(2 + 0.5 / size * squares, beta);
                   });
    }
    const Tensor empty{float32, {0, 12, 3}};
    OneNode{"LRN", {empty}, {{"size", 3}}}.gives(empty);
    OneNode{"GroupNormalization", {empty, noise({12}), noise({12})}, {{"num_groups", 3}}}.gives(empty);
    OneNode{"GroupNormalization", {x, noise({12}), noise({12})}, {{"num_groups", 5}}}.is_declined("does not divide");
    OneNode{"GroupNormalization", {x, noise({3}), noise({3})}, {{"num_groups", 3}}}.is_declined("must be 12");
    OneNode{"LpNormalization", {x}, {{"p", 3}}}.is_declined("must be 1 or 2");
    OneNode{"LRN", {x}, {{"size", 0}}}.is_declined("must be positive");
}

TEST_CASE("Hardmax, ReverseSequence and MaxUnpool") {
    const Tensor x = make_tensor<float>({1, 2, 3}, {1, 7, 7, 9, 2, 7});
    OneNode{"Hardmax", {x}}.gives(make_tensor<float>({1, 2, 3}, {0, 1, 0, 1, 0, 0}));
    OneNode{"Hardmax", {x}, {{"axis", 1}}}.gives(make_tensor<float>({1, 2, 3}, {0, 1, 1, 1, 0, 0}));
    OneNode{"Hardmax", {x}, {}, 11}.gives(make_tensor<float>({1, 2, 3}, {0, 0, 0, 1, 0, 0}));
    OneNode{"Hardmax", {Tensor{float32, {2, 0}}}}.gives(Tensor{float32, {2, 0}});

    const Tensor sequences = scrambled(int16, {4, 4, 3});
    const Integers lengths{4, 0, 1, 3};
    for (const Index time : {0, 1}) {
        OneNode{"ReverseSequence", {sequences, list(lengths)}, {{"time_axis", time}, {"batch_axis", 1 - time}}}.gives(
            tabulate(int16, sequences.shape(), [&](Place place) {
                const Index length = lengths[place[1 - time]];
                return at(sequences, place[time] < length ? moved(place, time, length - 1 - place[time]) : place);
            }));
    }
    OneNode{"ReverseSequence", {sequences, list({1, 5, 1, 1})}}.is_declined("out of range");
    OneNode{"ReverseSequence", {sequences, list({1, -1, 1, 1})}}.is_declined("out of range");
    OneNode{"ReverseSequence", {sequences, list(lengths)}, {{"time_axis", 1}}}.is_declined("one must be 0");

    const Tensor pooled = make_tensor<float>({1, 2, 2}, {1, 2, 3, 4});
    const OnnxBuilder::Attributes window{{"kernel_shape", Dims{2}}, {"strides", Dims{2}}};
    const Tensor places = list({1, 2, 4, 7}).reshaped({1, 2, 2});
    OneNode{"MaxUnpool", {pooled, places, list({1, 2, 4})}, window}.gives(
        make_tensor<float>({1, 2, 4}, {0, 1, 2, 0, 3, 0, 0, 4}));
    OneNode{"MaxUnpool", {pooled, places, list({1, 2, 5})}, window}.is_declined("engines disagree");
    OneNode{"MaxUnpool", {pooled, list({1, 2, 4, 8}).reshaped({1, 2, 2})}, window}.is_declined(
        "index 8 is out of range");
}

TEST_CASE("Col2Im adds overlapping blocks") {
    for (const Index rank : {1, 2, 3}) {
        const auto first = [&](const Dims& dims) { return detail::part(dims, 0, rank); };
        const Dims image = first({5, 4, 3});
        const Dims block = first({2, 3, 2});
        const Dims strides = first({2, 1, 1});
        const Dims dilations = first({2, 1, 2});
        const Dims pads = detail::concatenated(first({2, 1, 0}), first({0, 1, 1}));
        const Dims blocks = first({3, 4, 2});
        const Tensor x = scrambled(float32, {2, 2 * block.product(), blocks.product()});
        OneNode node{"Col2Im",
                     {x, list({image.begin(), image.end()}), list({block.begin(), block.end()})},
                     {{"strides", strides}, {"dilations", dilations}, {"pads", pads}}};
        node.gives(tabulate(float32, detail::concatenated({2, 2}, image), [&](Place place) {
            return sum_over({block.product(), blocks.product()}, [&](Place i) {
                for (Index axis = 0; axis < rank; ++axis) {
                    const Index position =
                        place_of(i[0], block)[axis] * dilations[axis] + place_of(i[1], blocks)[axis] * strides[axis];
                    if (position - pads[axis] != place[2 + axis]) return 0.0;
                }
                return at(x, {place[0], place[1] * block.product() + i[0], i[1]});
            });
        }));
        node.inputs[0] = Tensor{float32, moved(x.shape(), 0, 0)};
        node.gives(Tensor{float32, detail::concatenated({0, 2}, image)});
        node.inputs[0] = noise(moved(x.shape(), 2, 1));
        node.is_declined("for this image and block");
    }
}

}  // namespace zant::test::single
