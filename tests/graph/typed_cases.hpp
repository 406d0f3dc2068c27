// Casts, comparisons, Where and integer arithmetic.
#pragma once

#include <algorithm>
#include <limits>

#include "single_node.hpp"

namespace zant::test::single {

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float endless = std::numeric_limits<float>::infinity();

TEST_CASE("Cast converts between all types") {
    for (const ElementType from : all_types) {
        const Tensor x = scrambled(from, {3, 11, 37}, -70'000, 70'000);
        for (const ElementType to : all_types) {
            const Tensor y = tabulate(to, x.shape(), [&](const Dims& place) { return at(x, place); });
            OneNode{"Cast", {x}, {{"to", static_cast<int>(to)}}}.gives(y);
        }
    }
}

TEST_CASE("Cast from float saturates, and NaN becomes 0 or true") {
    const Tensor x = reals({not_a_number, endless, -endless, 0x1p31F, -0x1p31F, 0x1p63F, -1.9F, 0.5F, -0.0F});
    OneNode{"Cast", {x}, {{"to", 6}}}.gives(
        make_tensor<std::int32_t>({9}, {0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, INT32_MAX, -1, 0, 0}));
    OneNode{"Cast", {x}, {{"to", 7}}}.gives(list({0, INT64_MAX, INT64_MIN, 1LL << 31, INT32_MIN, INT64_MAX, -1, 0, 0}));
    OneNode{"Cast", {x}, {{"to", 2}}}.gives(make_tensor<std::uint8_t>({9}, {0, 255, 0, 255, 0, 255, 255, 0, 0}));
    OneNode{"Cast", {x}, {{"to", 9}}}.gives(
        make_tensor<bool>({9}, {true, true, true, true, true, true, true, true, false}));
    OneNode{"Cast", {list({1LL << 40, 0})}, {{"to", 9}}}.gives(make_tensor<bool>({2}, {true, false}));
}

TEST_CASE("Cast to a type that zant lacks is declined") {
    OneNode{"Cast", {reals({1})}, {{"to", 8}}}.is_declined("element type string");
    OneNode{"Cast", {reals({1})}, {{"to", 13}}}.is_declined("element type uint64");
}

TEST_CASE("binary operators broadcast on every type") {
    struct Binary {
        const char* name;
        bool gives_bool;
        double (*formula)(double, double);
    };
    const Binary operators[]{
        {"Add", false, [](double a, double b) { return a + b; }},
        {"Sub", false, [](double a, double b) { return a - b; }},
        {"Mul", false, [](double a, double b) { return a * b; }},
        {"Max", false, [](double a, double b) { return std::max(a, b); }},
        {"Min", false, [](double a, double b) { return std::min(a, b); }},
        {"Equal", true, [](double a, double b) { return a == b ? 1.0 : 0.0; }},
        {"Less", true, [](double a, double b) { return a < b ? 1.0 : 0.0; }},
        {"GreaterOrEqual", true, [](double a, double b) { return a >= b ? 1.0 : 0.0; }},
    };
    const Shape shapes[][3]{{{2, 16, 32}, {2, 16, 32}, {2, 16, 32}},
                            {{9, 1, 67}, {3, 1}, {9, 3, 67}},
                            {{}, {5}, {5}},
                            {{0, 3}, {3}, {0, 3}}};
    for (const ElementType type : numeric_types) {
        for (const Binary& op : operators) {
            for (const auto& shape : shapes) {
                const Tensor a = scrambled(type, shape[0]);
                const Tensor b = scrambled(type, shape[1], -3, 20);
                OneNode{op.name, {a, b}}.gives(
                    tabulate(op.gives_bool ? boolean : type, shape[2],
                             [&](const Dims& place) { return op.formula(at(a, place), at(b, place)); }));
            }
        }
    }
}

TEST_CASE("logic on long tensors of bool") {
    const Tensor a = scrambled(boolean, {3, 3001}, 0, 1);
    const Tensor b = scrambled(boolean, {3001}, 0, 1);
    OneNode{"And", {a, b}}.gives(tabulate(boolean, a.shape(), [&](const Dims& p) { return at(a, p) * at(b, p); }));
    OneNode{"Or", {a, b}}.gives(tabulate(boolean, a.shape(), [&](const Dims& p) { return at(a, p) + at(b, p); }));
    OneNode{"Not", {a}}.gives(tabulate(boolean, a.shape(), [&](const Dims& p) { return 1 - at(a, p); }));
}

TEST_CASE("Where chooses on every type, also in threads") {
    for (const ElementType type : all_types) {
        const Tensor mask = scrambled(boolean, {3, 1, 131}, 0, 1);
        const Tensor yes = scrambled(type, {3, 101, 131});
        const Tensor no = scrambled(type, {101, 1});
        OneNode{"Where", {mask, yes, no}}.gives(
            tabulate(type, yes.shape(), [&](const Dims& place) { return at(at(mask, place) != 0 ? yes : no, place); }));
    }
    OneNode{"Where", {make_tensor<bool>({2}, {true, false}), reals({1, not_a_number}), scalar(-endless)}}.gives(
        reals({1, -endless}));
}

TEST_CASE("integer arithmetic wraps around and never traps") {
    const Tensor a = list({INT64_MIN, 7, -7, 7, -7, INT64_MAX});
    const Tensor b = list({-1, 0, 2, -2, -2, 2});
    OneNode{"Div", {a, b}}.gives(list({INT64_MIN, 0, -3, -3, 3, INT64_MAX / 2}));
    OneNode{"Mod", {a, b}}.gives(list({0, 0, 1, -1, -1, 1}));
    OneNode{"Mod", {a, b}, {{"fmod", 1}}}.gives(list({0, 0, -1, 1, -1, 1}));
    OneNode{"Mul", {a, b}}.gives(list({INT64_MIN, 0, -14, -14, 14, -2}));
    OneNode{"Abs", {a}}.gives(list({INT64_MIN, 7, 7, 7, 7, INT64_MAX}));
    OneNode{"Neg", {a}}.gives(list({INT64_MIN, -7, 7, -7, 7, -INT64_MAX}));
    OneNode{"Sign", {b}}.gives(list({-1, 0, 1, -1, -1, 1}));
    OneNode{"Relu", {b}}.gives(list({0, 0, 2, 0, 0, 2}));
    OneNode{"PRelu", {b, list({3})}}.gives(list({-3, 0, 2, -6, -6, 2}));
    OneNode{"Clip", {a, {}, scalar<std::int64_t>(3)}}.gives(list({INT64_MIN, 3, -7, 3, -7, 3}));
    OneNode{"Div", {scalar<std::int32_t>(INT32_MIN), scalar<std::int32_t>(-1)}}.gives(scalar<std::int32_t>(INT32_MIN));
    OneNode{"Abs", {scalar<std::uint8_t>(200)}}.gives(scalar<std::uint8_t>(200));
    OneNode{"Pow", {list({3, 2, -1, -1, 0, 2}), list({39, -1, -3, -2, 0, 64})}}.gives(
        list({4052555153018976267, 0, -1, 1, 1, 0}));
    OneNode{"Pow", {list({16, -4, 2}), reals({0.5F, 0.5F, 99})}}.gives(list({4, 0, INT64_MAX}));
}

TEST_CASE("integer MatMul takes batches and vectors") {
    for (const ElementType type : {int8, int32, int64}) {
        for (const Index columns : {6, 32, 70}) {
            const Tensor a = scrambled(type, {2, 1, 3, 4}, -70'000, 70'000);
            const Tensor b = scrambled(type, {5, 4, columns}, -70'000, 70'000);
            OneNode{"MatMul", {a, b}}.gives(tabulate(type, {2, 5, 3, columns}, [&](const Dims& p) {
                double sum = 0;
                for (Index k = 0; k < 4; ++k) sum += at(a, Dims{p[0], 0, p[2], k}) * at(b, Dims{p[1], k, p[3]});
                return sum;
            }));
        }
    }
    OneNode{"MatMul", {Tensor{int64, {2, 0}}, Tensor{int64, {0}}}}.gives(list({0, 0}));
    const Tensor matrix = list({1, 2, 3, 4}).reshaped({2, 2});
    OneNode{"MatMul", {list({1, 10}), matrix}}.gives(list({31, 42}));
    OneNode{"MatMul", {matrix, list({1, 10})}}.gives(list({21, 43}));
    OneNode{"MatMul", {list({1, 2}), list({1, 10})}}.gives(scalar<std::int64_t>(21));
}

TEST_CASE("a comparison and the Cast after it are one step") {
    OnnxBuilder builder;
    builder.input("x", {4}, int64).initializer("two", list({2})).output("y");
    builder.node("Equal", {"x", "two"}, {"same"}).node("Cast", {"same"}, {"y"}, {{"to", 1}});
    const OnnxModel model = load_onnx(builder.bytes());
    CHECK(difference(Session{model}.run({list({2, 1, 2, 1LL << 33 | 2})})[0], reals({1, 0, 1, 0})) == "");
    const auto planned = detail::Introspection::specialize(model, {{true, {4}, {}}});
    REQUIRE(planned->plan.steps.size() == 1);
    CHECK(planned->plan.steps[0]->sources.size() == 2);
}

TEST_CASE("elementwise nodes with wrong operands are declined") {
    const Tensor flag = scalar(true);
    OneNode{"Add", {list({1}), reals({1})}}.is_declined("input 1 is float32, but must be int64");
    OneNode{"Add", {flag, flag}}.is_declined("must hold numbers");
    OneNode{"Less", {flag, flag}}.is_declined("must hold numbers");
    OneNode{"And", {list({1}), flag}}.is_declined("must be bool");
    OneNode{"Equal", {list({1, 2}), list({1, 2, 3})}}.is_declined("do not broadcast");
    OneNode{"Where", {flag, list({1})}}.is_declined("input 2 is missing");
    OneNode{"Mod", {reals({1}), reals({1})}}.is_declined("fmod must be 1");
    OneNode{"Max", {list({1}), {}, list({1})}}.is_declined("input 1 is missing");
    OneNode{"Clip", {list({1}), list({1, 2})}}.is_declined("must be a scalar");
}

}  // namespace zant::test::single
