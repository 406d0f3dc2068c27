// Results that must be exact: those of float64 and float16, and those that are later rounded or compared.
#pragma once

#include "net_operators.hpp"
#include "single_node.hpp"

namespace zant::test::single {

inline constexpr int float16_code = 10;
inline constexpr int float64_code = 11;
inline constexpr int bfloat16_code = 16;

/// A TensorProto of a type that `Tensor` lacks.
template <class T>
std::string stored_as(int code, const Shape& shape, const std::vector<T>& values) {
    return wire::tensor_header(code, shape) +
           wire::bytes(9, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

inline std::string doubles(const Shape& shape, const std::vector<double>& values) {
    return stored_as(float64_code, shape, values);
}

/// Checks the output "y" for the input "x", with and without fusion, and with "x" as a constant.
inline void check_y(const OnnxBuilder& model, const Tensor& x, const Tensor& wanted) {
    const auto fed = OnnxBuilder{model}.input("x", x.shape(), x.type()).output("y").bytes();
    for (const bool fuse : {true, false})
        CHECK(difference(Session{load_onnx(fed, {.fuse = fuse})}.run({x})[0], wanted) == "");
    const auto folded = OnnxBuilder{model}.initializer("x", x).output("y").bytes();
    CHECK(difference(Session{load_onnx(folded)}.run({})[0], wanted) == "");
}

TEST_CASE("a size times a float64 is exact") {
    OnnxBuilder model;
    model.initializer("factor", doubles({}, {0.7})).node("Shape", {"x"}, {"size"});
    model.node("Cast", {"size"}, {"real"}, {{"to", float64_code}}).node("Mul", {"real", "factor"}, {"scaled"});
    model.node("Floor", {"scaled"}, {"whole"}).node("Cast", {"whole"}, {"y"}, {{"to", 7}});
    check_y(model, scrambled(float32, {90}), list({62}));
}

TEST_CASE("operators on float64 keep its digits") {
    constexpr std::int64_t a = 16'777'217;
    constexpr std::int64_t b = 1'700'000'001;
    const auto gives = [&](const char* op_type, const OnnxBuilder::Names& inputs, const Integers& wanted,
                           const OnnxBuilder::Attributes& attributes = {}) {
        INFO(op_type);
        OnnxBuilder model;
        model.initializer("two", doubles({1}, {2})).initializer("c", doubles({3}, {a - 1, b + 0.5, 1}));
        model.initializer("one", list({1})).initializer("all", list({-1}));
        model.node("CastLike", {"x", "c"}, {"d"}).node(op_type, inputs, {"e"}, attributes);
        model.node("Reshape", {"e", "all"}, {"flat"}).node("Cast", {"flat"}, {"y"}, {{"to", 7}});
        check_y(model, list({a, b, -a}), list(wanted));
    };
    gives("Identity", {"d"}, {a, b, -a});
    gives("Sub", {"d", "c"}, {1, 0, -a - 1});
    gives("Mean", {"d", "d", "d"}, {a, b, -a});
    gives("Mod", {"d", "two"}, {1, 1, -1}, {{"fmod", 1}});
    gives("Max", {"d", "c"}, {a, b, 1});
    gives("Greater", {"d", "c"}, {1, 0, 0});
    gives("Abs", {"d"}, {a, b, a});
    gives("Ceil", {"c"}, {a - 1, b + 1, 1});
    gives("Sigmoid", {"d"}, {1, 1, 0});
    gives("Clip", {"d", "two"}, {a, b, 2});
    gives("Concat", {"two", "d"}, {2, a, b, -a}, {{"axis", 0}});
    gives("Gather", {"d", "one"}, {b});
    gives("ReduceSum", {"d"}, {b});
    gives("ReduceMin", {"d"}, {-a});
    gives("ArgMin", {"d"}, {2});
    gives("MatMul", {"two", "two"}, {4});
}

TEST_CASE("a float64 that was computed in float32 may be cast back, but not rounded") {
    OnnxBuilder model;
    model.node("Cast", {"x"}, {"d"}, {{"to", float64_code}}).node("Softmax", {"d"}, {"s"}).node("Neg", {"s"}, {"n"});
    check_y(OnnxBuilder{model}.node("Cast", {"n"}, {"y"}, {{"to", 1}}), reals({3, 3}), reals({-0.5F, -0.5F}));
    model.input("x", {2}).node("Floor", {"n"}, {"y"}).output("y");
    nets::check_error([&] { load_onnx(model.bytes()).prepare({{2}}); }, "(Floor): input 0 is float64");

    OnnxBuilder pooled;
    pooled.input("x", {1, 1, 2}).node("Cast", {"x"}, {"d"}, {{"to", float64_code}}).output("indices");
    pooled.node("MaxPool", {"d"}, {"y", "indices"}, {{"kernel_shape", {2}}});
    nets::check_error([&] { load_onnx(pooled.bytes()).prepare({{1, 1, 2}}); }, "pools float64");
}

TEST_CASE("a Cast to float16 or bfloat16 rounds") {
    constexpr float huge = std::numeric_limits<float>::infinity();
    OneNode{"Cast", {reals({2049, 2051, 65519, 65520, 0x1p-25F, 0x1.8p-25F, -huge})}, {{"to", float16_code}}}.gives(
        reals({2048, 2052, 65504, huge, 0, 0x1p-24F, -huge}));
    OneNode{"Cast", {reals({257, 259, 3.4e38F})}, {{"to", bfloat16_code}}}.gives(reals({256, 260, huge}));
}

TEST_CASE("float16 arithmetic is rounded where an integer depends on it") {
    OnnxBuilder model;
    model.initializer("one", stored_as<std::uint16_t>(float16_code, {}, {0x3C00}))
        .node("CastLike", {"x", "one"}, {"h"});
    model.node("Add", {"h", "one"}, {"once"}).node("Add", {"once", "one"}, {"twice"});
    // From 2048 on float16 has only even integers, and 2049 is rounded down each time.
    check_y(model.node("Cast", {"twice"}, {"y"}, {{"to", 7}}), reals({5, 2048}), list({7, 2048}));
}

TEST_CASE("an exponent that float32 lacks still decides the sign") {
    OneNode{"Pow", {reals({-1, -2}), list({16'777'217, 3})}}.gives(reals({-1, -8}));
    OneNode{"Pow", {reals({-1}), scalar<std::int32_t>(INT32_MAX)}}.gives(reals({-1}));
}

TEST_CASE("no rewrite changes a result that is then rounded or compared") {
    const Tensor x = reals({41, 82, 83}).reshaped({3, 1});
    OnnxBuilder divided;
    divided.initializer("w", reals({1}).reshaped({1, 1})).initializer("c", scalar(41.0F));
    divided.initializer("one", scalar(1.0F)).node("MatMul", {"x", "w"}, {"m"}).node("Div", {"m", "c"}, {"d"});
    const auto then = [&](const char* op_type, const OnnxBuilder::Names& inputs,
                          const OnnxBuilder::Attributes& attributes = {}) {
        return OnnxBuilder{divided}
            .node("Transpose", {"d"}, {"t"})
            .node("Abs", {"t"}, {"a"})
            .node(op_type, inputs, {"y"}, attributes);
    };
    check_y(then("Floor", {"a"}), x, reals({1, 2, 2}).reshaped({1, 3}));
    check_y(then("Cast", {"a"}, {{"to", 7}}), x, list({1, 2, 2}).reshaped({1, 3}));
    check_y(then("Equal", {"a", "one"}), x, make_tensor<bool>({1, 3}, {true, false, false}));
    const OnnxBuilder branch = OnnxBuilder{}.node("Floor", {"a"}, {"f"}).output("f");
    check_y(then("If", {"yes"}, {{"then_branch", branch}, {"else_branch", branch}}).initializer("yes", scalar(true)), x,
            reals({1, 2, 2}).reshaped({1, 3}));

    // The rule for Rsqrt, whose result is an estimate.
    check_y(OnnxBuilder{}.node("Sqrt", {"x"}, {"s"}).node("Reciprocal", {"s"}, {"r"}).node("Floor", {"r"}, {"y"}),
            reals({1, 0.25F, 0.0625F}), reals({1, 2, 4}));

    // 0.1 * 10 is 1 in float32, but a fused multiply-add would see what that rounding drops.
    OnnxBuilder contracted;
    contracted.initializer("tenth", scalar(0.1F)).initializer("less_one", scalar(-1.0F));
    contracted.node("Mul", {"x", "tenth"}, {"m"}).node("Add", {"m", "less_one"}, {"a"}).node("Sign", {"a"}, {"y"});
    check_y(contracted, reals({10}), reals({0}));

    // The same with the scales of an integer product.
    OnnxBuilder quantized;
    quantized.initializer("tenth", scalar(0.1F)).initializer("w", make_tensor<std::int8_t>({1, 1}, {10}));
    quantized.node("DequantizeLinear", {"x", "tenth"}, {"a"}).node("DequantizeLinear", {"w", "tenth"}, {"b"});
    check_y(quantized.node("MatMul", {"a", "b"}, {"m"}).node("Ceil", {"m"}, {"y"}),
            make_tensor<std::int8_t>({1, 1}, {10}), reals({1}).reshaped({1, 1}));
}

TEST_CASE("the average of equal integers is that integer") {
    OneNode{"AveragePool", {scrambled(float32, {1, 1, 42}, 1, 1)}, {{"kernel_shape", {41}}}}.gives(
        reals({1, 1}).reshaped({1, 1, 2}));
}

TEST_CASE("QLinearConv and QGemm add a bias that cancels the sum as an integer") {
    constexpr Index depth = 600;
    const auto all = [](ElementType type, const Shape& shape, double value) {
        return tabulate(type, shape, [&](const Dims& /*place*/) { return value; });
    };
    const Tensor one = scalar(1.0F);
    const Tensor zero = scalar<std::uint8_t>(0);
    const Tensor weight_zero = scalar<std::int8_t>(0);
    const Tensor bias = make_tensor<std::int32_t>({1}, {7 - 255 * 127 * depth});
    const Shape image{1, depth, 1, 1};
    OneNode{"QLinearConv",
            {all(uint8, image, 255), one, zero, all(int8, image, 127), one, weight_zero, one, zero, bias}}
        .gives(all(uint8, {1, 1, 1, 1}, 7));

    OnnxBuilder model;
    model.opset(1, "com.microsoft").initializer("one", one).initializer("bias", bias);
    model.initializer("w", all(int8, {depth, 1}, 127)).node("QGemm", {"x", "one", "", "w", "one", "", "bias"}, {"y"});
    check_y(model.in_domain("com.microsoft"), all(uint8, {1, depth}, 255), all(float32, {1, 1}, 7));
}

TEST_CASE("QLinearAveragePool counts the cells that ceil_mode adds") {
    OnnxBuilder model;
    model.opset(1, "com.microsoft").initializer("one", scalar(1.0F)).initializer("zero", scalar<std::uint8_t>(0));
    model.node("QLinearAveragePool", {"x", "one", "zero", "one", "zero"}, {"y"},
               {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}, {"ceil_mode", 1}, {"count_include_pad", 1}});
    check_y(model.in_domain("com.microsoft"), scrambled(uint8, {1, 1, 3, 3}, 100, 100),
            make_tensor<std::uint8_t>({1, 1, 2, 2}, {100, 50, 50, 25}));
}

TEST_CASE("Resize keeps a whole coordinate whole, and interpolates integers") {
    OneNode{"Resize",
            {reals({0, 1, 2, 3, 4, 5, 6}), {}, reals({1.5F})},
            {{"coordinate_transformation_mode", "half_pixel_symmetric"}, {"nearest_mode", "floor"}}}
        .gives(reals({0, 0, 1, 2, 2, 3, 4, 4, 5, 6}));
    const Tensor bytes = make_tensor<std::uint8_t>({2}, {0, 255});
    OneNode{"Resize", {bytes, {}, {}, list({4})}, {{"mode", "linear"}}}.gives(
        make_tensor<std::uint8_t>({4}, {0, 64, 191, 255}));
    // The cubic filter overshoots to -26.9 and 281.9 at the ends.
    OneNode{"Resize", {bytes, {}, {}, list({4})}, {{"mode", "cubic"}}}.gives(
        make_tensor<std::uint8_t>({4}, {0, 58, 197, 255}));
}

TEST_CASE("Reshape infers a size of an empty tensor from the sizes that are not 0") {
    const Tensor empty{float32, {0, 10}};
    OneNode{"Reshape", {empty, list({0, 2, -1})}}.gives(Tensor{float32, {0, 2, 5}});
    OneNode{"Reshape", {empty, list({0, 3, -1})}}.is_declined("cannot reshape");
    OneNode{"Reshape", {empty, list({0, -1})}, {{"allowzero", 1}}}.is_declined("cannot reshape");
}

TEST_CASE("what no output needs may be unsupported") {
    const std::string strings = wire::tensor_header(8, {1}) + wire::bytes(6, "cat");
    const OnnxBuilder taken =
        OnnxBuilder{}.node("Relu", {"x"}, {"r"}, {{"__tag", 1}}).node("Det", {"x"}, {"d"}).output("r");
    const OnnxBuilder other = OnnxBuilder{}.node("Det", {"x"}, {"d"}).output("d");
    OnnxBuilder model;
    model.initializer("labels", strings).node("Identity", {"labels"}, {"copy"}).node("Det", {"x"}, {"unread"});
    model.node("Constant", {}, {"text"}, {{"value", 4, wire::bytes(5, strings)}});
    model.node("If", {"flag"}, {"y"}, {{"then_branch", taken}, {"else_branch", other}});
    check_y(OnnxBuilder{model}.initializer("flag", scalar(true)), reals({1, -1}), reals({1, 0}));

    model.input("x", {1}).input("flag", {}, boolean).output("y");
    nets::check_error([&] { Session{load_onnx(model.bytes())}.run({reals({1}), scalar(true)}); }, "\"Det\": 1 node");
    nets::check_error([&] { load_onnx(OnnxBuilder{model}.output("copy").bytes()); },
                      "\"labels\": the element type string");
    nets::check_error([&] { load_onnx(OnnxBuilder{model}.output("text").bytes()); }, "(Constant): attribute \"value\"");
}

TEST_CASE("sparse initializers and constants become dense") {
    const auto sparse = [](const Tensor& indices) {
        return wire::bytes(1, wire::bytes(8, "w") + wire::tensor(reals({5, 7}))) +
               wire::bytes(2, wire::tensor(indices)) + wire::integer(3, 2) + wire::integer(3, 3);
    };
    const OnnxBuilder model = OnnxBuilder{}.node("Add", {"x", "w"}, {"y"});
    const Tensor wanted = reals({1, 6, 1, 1, 1, 8}).reshaped({2, 3});
    for (const Tensor& indices : {list({1, 5}), list({0, 1, 1, 2}).reshaped({2, 2})}) {
        check_y(OnnxBuilder{model}.graph_fields(wire::bytes(15, sparse(indices))), scalar(1.0F), wanted);
        check_y(
            OnnxBuilder{model}.node("Constant", {}, {"w"}, {{"sparse_value", 11, wire::bytes(22, sparse(indices))}}),
            scalar(1.0F), wanted);
    }
    const auto declines = [&](const Tensor& indices, const Limits& limits, const char* cause) {
        const auto bytes =
            OnnxBuilder{model}.graph_fields(wire::bytes(15, sparse(indices))).input("x", {}).output("y").bytes();
        nets::check_error([&] { load_onnx(bytes, {.limits = limits}); }, cause);
    };
    declines(list({1, 6}), {}, "the index 6 is out of range");
    declines(list({1}), {}, "do not fit 2 values");
    declines(list({1, 5}), {.memory_bytes = 20}, "Limits::memory_bytes");
}

}  // namespace zant::test::single

namespace zant::test::nets {

TEST_CASE("only the last layer before a rounding gives up its rewrites") {
    Net net;
    const auto whole = [&](const Shape& shape) {
        return fused::map([](double v) { return std::round(8 * v); }, net.random.array(shape));
    };
    const Expr sums = conv(net.input(whole({1, 16, 12, 12})), net.constant(whole({16, 16, 3, 3})), 1);
    // With Winograd's algorithm some sums would fall just below their integer.
    net.check({net.node("Floor", {sums}, sums.value)});

    const Expr first = conv(net.input(Shape{1, 4, 5, 5}), net.constant(Shape{4, 4, 1, 1})) * 3;
    const Expr last = conv(first * sigmoid(first), net.constant(Shape{4, 4, 1, 1})) * 3;
    CHECK(net.steps({net.node("Floor", {last}, last.value)}, true) == "Conv2D, Silu | Conv2D, Mul, Floor");
}

}  // namespace zant::test::nets
