// Quantized graphs in both forms. The scales are powers of two, so the results must be exact, ties included.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

/// Integers, and how they stand for real numbers.
struct Coded {
    Expr integers;
    Expr scale;
    Expr zero;
    ElementType type;
};

inline double lowest(ElementType type) {
    return type == ElementType::int8 ? -128 : (type == ElementType::int16 ? -32768 : 0);
}
inline double highest(ElementType type) { return lowest(type) + (detail::size_of(type) == 1 ? 255 : 65535); }

inline Array whole_numbers(Random& random, const Shape& shape, ElementType type) {
    return tabulated(shape, [&](const Dims&) { return lowest(type) + static_cast<double>(random.between(0, 255)); });
}

inline ElementType any_byte(Random& random) { return random.one_in(2) ? ElementType::int8 : ElementType::uint8; }

inline Coded code(Net& net, double scale, double zero, ElementType type = ElementType::uint8) {
    return {{}, net.number(scale), net.constant(fused::scalar(zero), type), type};
}

inline Coded coded_input(Net& net, const Shape& shape, ElementType type = ElementType::uint8,
                         Stored how = Stored::row_major) {
    Coded x = code(net, 1.0 / 16, lowest(type) + 101, type);
    x.integers = stored_input(net, whole_numbers(net.random, shape, type), how, type);
    return x;
}

/// With parameters for each of `channels`, or for all if that is 0.
inline Coded coded_weights(Net& net, const Shape& shape, Index channels, ElementType type = ElementType::int8,
                           bool centred = true) {
    const Shape each = channels > 0 ? Shape{channels} : Shape{};
    const Array zeros = centred ? Array{each, lowest(type) + 128} : whole_numbers(net.random, each, type);
    return {net.constant(whole_numbers(net.random, shape, type), type),
            net.constant(tabulated(
                each, [&](const Dims&) { return std::ldexp(1.0, static_cast<int>(net.random.between(-9, -7))); })),
            net.constant(zeros, type), type};
}

/// A parameter, so that it broadcasts along `axis` of a tensor of `rank` axes.
inline Array along(const Expr& parameter, Index axis, Index rank) {
    if (parameter.shape().empty()) return parameter.value;
    return with_shape(parameter.value, detail::concatenated(parameter.shape(), Dims::filled(rank - 1 - axis, 1)));
}

inline Array centred(const Coded& x, Index axis = 0) {
    return x.integers.value - along(x.zero, axis, x.integers.shape().size());
}
inline Array real(const Coded& x, Index axis = 0) {
    return centred(x, axis) * along(x.scale, axis, x.integers.shape().size());
}

inline Array rounded(const Array& x, const Coded& to, Index axis = 0) {
    const Array steps =
        fused::map([](double v) { return std::nearbyint(v); }, x / along(to.scale, axis, x.shape.size()));
    return fused::clip(steps + along(to.zero, axis, x.shape.size()), lowest(to.type), highest(to.type));
}

inline Expr dq(const Coded& x, Index axis = 0) {
    return x.scale.net->node("DequantizeLinear", {x.integers, x.scale, x.zero}, real(x, axis), {{"axis", axis}});
}

inline Coded q(const Expr& x, Coded to, Index axis = 0) {
    to.integers = x.net->node("QuantizeLinear", {x, to.scale, to.zero}, rounded(x.value, to, axis), {{"axis", axis}});
    return to;
}

TEST_CASE("integer convolutions of every type, layout and zero point") {
    for (std::uint64_t seed = 0; seed < 48; ++seed) {
        Net net{seed};
        Random& random = net.random;
        const bool depthwise = seed % 3 == 0;
        const Index groups = depthwise ? random.among({2, 24, 70}) : random.among({1, 1, 2});
        const Index inputs = depthwise ? 1 : random.among({1, 3, 4, 17});
        const Index outputs = groups * (depthwise ? 1 : random.among({1, 8, 35, 66}));
        const Index size = random.among({1, 3, 5});
        const Coded x = coded_input(net, {random.between(1, 2), groups * inputs, 6, random.between(5, 20)},
                                    any_byte(random), all_storages[seed % 4]);
        const Coded w = coded_weights(net, {outputs, inputs, size, size}, random.one_in(3) ? 0 : outputs,
                                      any_byte(random), random.one_in(2));
        const Index margin = random.between(0, 2);
        const Index stride = random.between(1, 2);
        const ConvAttributes window{
            .strides = {stride, stride}, .pads = {margin, margin, margin, margin}, .group = groups};
        const Attributes attributes{{"strides", window.strides}, {"pads", window.pads}, {"group", groups}};
        const Coded y = code(net, 0.25, 7, any_byte(random));

        const Expr qdq = q(relu(conv(dq(x), dq(w), margin, stride, groups)), y).integers;
        CHECK(mentions(net.check({qdq}), "IntegerConv"));
        CHECK(!mentions(net.steps({qdq}, true), "uantize"));

        const Expr bias =
            net.constant(whole_numbers(random, {outputs}, ElementType::int8) * fused::scalar(50), ElementType::int32);
        const Array sums = reference::conv(centred(x), centred(w), window);
        const Array reals = (sums + along(bias, 1, 4)) * x.scale.value * along(w.scale, 1, 4);
        net.check(
            {net.node("ConvInteger", {x.integers, w.integers, x.zero, w.zero}, sums, attributes),
             net.node("QLinearConv", {x.integers, x.scale, x.zero, w.integers, w.scale, w.zero, y.scale, y.zero, bias},
                      rounded(reals, y), attributes)});
    }
}

TEST_CASE("integer products") {
    for (std::uint64_t seed = 0; seed < 16; ++seed) {
        Net net{seed};
        const Index depth = net.random.among({1, 7, 64});
        const Index columns = net.random.among({1, 20, 70});
        const Coded a =
            coded_input(net, {2, net.random.among({1, 9, 50}), depth}, any_byte(net.random), all_storages[seed % 4]);
        const Coded b = coded_weights(net, {depth, columns}, columns, any_byte(net.random), seed % 2 == 0);
        const Coded y = code(net, 0.125, 3, any_byte(net.random));
        CHECK(mentions(net.check({q(matmul(dq(a), dq(b, 1)), y).integers}), "IntegerMatMul"));

        const Coded batch = coded_input(net, {2, depth, columns}, any_byte(net.random));
        for (const Coded& right : {b, batch}) {
            net.check({net.node("MatMulInteger", {a.integers, right.integers, a.zero, right.zero},
                                reference::matmul(centred(a), centred(right, 1))),
                       net.node("QLinearMatMul",
                                {a.integers, a.scale, a.zero, right.integers, right.scale, right.zero, y.scale, y.zero},
                                rounded(reference::matmul(real(a), real(right, 1)), y))});
        }
    }
}

TEST_CASE("a zero point for each row, or for each column of each matrix") {
    Net net;
    const Coded a = coded_weights(net, {3, 5}, 3, ElementType::uint8, false);
    const Expr b = net.input(whole_numbers(net.random, {2, 5, 4}, ElementType::int8), ElementType::int8);
    const Expr zeros = net.input(whole_numbers(net.random, {2, 1, 4}, ElementType::int8), ElementType::int8);
    net.check({net.node("MatMulInteger", {a.integers, b, a.zero, zeros},
                        reference::matmul(centred(a), b.value - zeros.value))});
}

TEST_CASE("Gemm on bytes keeps alpha, beta and both transpositions") {
    Net net;
    const Coded a = coded_input(net, {6, 4});
    const Coded b = coded_weights(net, {5, 6}, 5);
    const Array product = reference::matmul(reference::transpose(real(a)), reference::transpose(real(b)));
    const Attributes attributes{{"alpha", 0.5}, {"beta", 2.0}, {"transA", 1}, {"transB", 1}};
    for (const Shape& shape : {Shape{5}, Shape{4, 1}, Shape{}}) {
        const Expr c = net.constant(shape);
        const Expr y =
            net.node("Gemm", {dq(a), dq(b), c}, product * fused::scalar(0.5) + c.value * fused::scalar(2), attributes);
        CHECK(net.check({y}).starts_with("IntegerMatMul"));
    }
}

TEST_CASE("what follows an integer convolution joins its step") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 6});
    const Coded w = coded_weights(net, {4, 4, 3, 3}, 4);
    const Expr sums = conv(dq(x), dq(w), 1);
    const Coded c = q(sums, code(net, 0.125, 131));
    const Coded gate = q(sigmoid(dq(c)), code(net, 1.0 / 256, 0));
    CHECK(net.check({q(dq(c) * dq(gate), code(net, 0.125, -99, ElementType::int8)).integers}) ==
          "IntegerConv + Lookup");
    CHECK(net.check({q(dq(c) + dq(x), code(net, 0.25, 9)).integers}) ==
          "IntegerConv, DequantizeLinear, DequantizeLinear, Add, QuantizeLinear");
    CHECK(net.check({q(sums, code(net, 0.125, 1, ElementType::int16)).integers}) == "IntegerConv, QuantizeLinear");
    CHECK(net.check({q(sums, code(net, -0.125, 131)).integers}) == "IntegerConv, QuantizeLinear");
    CHECK(net.check({c.integers, gate.integers}).starts_with("IntegerConv | Lookup"));
    CHECK(net.check({c.integers, sums}).starts_with("IntegerConv | QuantizeLinear"));
}

TEST_CASE("a scale and a shift along the channels fold into an integer anchor") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 4});
    const Coded y = code(net, 0.125, 131);
    const Expr terms = net.list({2, -0.5, 0, 1});
    const Expr by_channel = reshape(terms, {4, 1, 1});
    const Expr sums = conv(dq(x), dq(coded_weights(net, {4, 4, 3, 3}, 4)), 1);
    CHECK(net.check({q(relu(by_channel - sums * by_channel), y).integers}) == "IntegerConv");
    CHECK(net.check({batch_norm(sums)}) == "IntegerConv");
    CHECK(net.check({sums * terms}) == "IntegerConv, Mul");
    CHECK(net.check({q((matmul(dq(x), dq(coded_weights(net, {4, 4}, 4), 1)) + terms) / 2, y).integers}) ==
          "IntegerMatMul");
}

TEST_CASE("a result's scale may be so small that every sum saturates") {
    Net net;
    const Expr sums = conv(dq(coded_input(net, {1, 4, 6, 6})), dq(coded_weights(net, {4, 4, 3, 3}, 4)));
    net.check({q(sums + 0.3, code(net, std::ldexp(1.0, -145), 7)).integers});
}

TEST_CASE("a convolution between Transposes rounds in its own step") {
    Net net;
    const Coded x = coded_input(net, {1, 6, 6, 4});
    const Coded y = code(net, 0.125, 31);
    const Expr sums = conv(transpose(dq(x), {0, 3, 1, 2}), dq(coded_weights(net, {5, 4, 3, 3}, 5)));
    const Expr back = transpose(sums, {0, 2, 3, 1});
    CHECK(net.check({q(transpose(relu(sums), {0, 2, 3, 1}), y).integers}) == "IntegerConv");
    CHECK(net.check({q(relu(reshape(back, {16, 5})), y).integers}) == "IntegerConv");
    net.check({q(relu(back), y).integers, back});
}

TEST_CASE("weights keep a scale for each channel through Transposes and Reshapes") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 4});
    const Coded w = coded_weights(net, {4, 3, 3, 4}, 4, ElementType::uint8, false);
    CHECK(net.check({conv(dq(x), transpose(dq(w, 3), {3, 0, 1, 2}))}) == "IntegerConv");
    CHECK(net.check({conv(dq(x), reshape(dq(w), {4, 4, 3, 3}))}) == "IntegerConv");
    CHECK(net.check({matmul(dq(x), transpose(dq(coded_weights(net, {4, 4}, 4)), {1, 0}))}) == "IntegerMatMul");
    CHECK(!mentions(net.check({conv(dq(x), reshape(dq(w, 3), {4, 4, 3, 3}))}), "Integer"));
    CHECK(!mentions(net.check({conv(dq(x), transpose(dq(w), {3, 0, 1, 2}))}), "Integer"));
}

TEST_CASE("a Relu or a Concat needs no QuantizeLinear to pass bytes on") {
    Net net;
    const Coded a = coded_input(net, {1, 2, 6, 6});
    const Coded b = coded_input(net, {1, 2, 6, 6});
    const Coded w = coded_weights(net, {2, 4, 3, 3}, 2);
    CHECK(net.check({conv(concat({dq(a), dq(b)}, 1), dq(w))}) == "Copy | Copy | IntegerConv");
    CHECK(net.check({conv(relu(dq(coded_input(net, {1, 4, 6, 6}))), dq(w))}) == "Lookup | IntegerConv");
    CHECK(!mentions(net.check({conv(concat({dq(a), dq(q(dq(b), code(net, 0.25, 101)))}, 1), dq(w))}), "Integer"));
}

TEST_CASE("equal QuantizeLinear nodes on one tensor are one, and a Clip of their bytes is a table") {
    Net net;
    const Expr sums = conv(dq(coded_input(net, {1, 4, 6, 6})), dq(coded_weights(net, {4, 4, 3, 3}, 4)));
    const auto coded = [&](double zero) { return q(sums, code(net, 0.125, zero)).integers; };
    CHECK(net.check({coded(99), coded(99)}) == "IntegerConv | Copy");
    net.check({coded(99), coded(98)});
    const Expr bytes = coded(99);
    const auto bound = [&](double value) { return net.constant(fused::scalar(value), ElementType::uint8); };
    CHECK(net.check({net.node("Clip", {bytes, bound(64), bound(127)}, fused::clip(bytes.value, 64, 127))}) ==
          "IntegerConv + Lookup");
}

TEST_CASE("a convolution stays in floats where integers would not give its result") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 6});
    const Coded w = coded_weights(net, {4, 4, 3, 3}, 4);
    CHECK(!mentions(net.check({conv(dq(x), dq(w, 1))}), "Integer"));
    CHECK(
        !mentions(net.check({conv(dq({x.integers, w.scale, {net.constant(Array{{4}, 9}, x.type)}, x.type}, 1), dq(w))}),
                  "Integer"));
    CHECK(!mentions(net.check({conv(dq(coded_input(net, {1, 4, 6, 6}, ElementType::int16)), dq(w))}), "Integer"));

    // The sum of so many products passes 32 bits.
    Coded ones = code(net, 1, 0);
    ones.integers = net.input(Array{{1, 40'000}, 255}, ElementType::uint8);
    Coded column = ones;
    column.integers = net.constant(Array{{40'000, 1}, 255}, ElementType::uint8);
    CHECK(!mentions(net.check({matmul(dq(ones), dq(column))}), "Integer"));
}

TEST_CASE("a Pad folds into an integer convolution only if it adds the zero point") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 6});
    const Coded w = coded_weights(net, {4, 4, 3, 3}, 4);
    const auto padded = [&](const Expr& value, const Coded& to) {
        return net.check({conv(dq(q(pad(dq(x), {0, 0, 1, 2}, {0, 0, 2, 0}, value), to)), dq(w))});
    };
    CHECK(padded({}, x) == "IntegerConv");
    CHECK(mentions(padded(net.number(1), x), "Pad"));
    CHECK(mentions(padded({}, code(net, 0.25, 101)), "Pad"));
}

TEST_CASE("operators that only select work on the integers") {
    for (const ElementType type : {ElementType::uint8, ElementType::int8}) {
        Net net;
        const Coded x = coded_input(net, {2, 70, 7, 19}, type);
        const Expr pooled = pool("MaxPool", dq(x), 1);
        CHECK(!mentions(net.check({q(slice(transpose(pooled, {0, 2, 1, 3}), 2, 1, 20, 2), x).integers}), "uantize"));
        CHECK(!mentions(net.check({q(concat({dq(x), dq(q(dq(x), code(net, 0.25, 3)))}, 1), x).integers}), "uantize"));
        Coded negative = code(net, -0.25, 3, type);
        negative.integers = x.integers;
        CHECK(!mentions(net.check({pool("MaxPool", dq(negative))}), "Integer"));
    }
}

TEST_CASE("a round trip through integers rounds and saturates, and the other way round cancels") {
    Net net;
    const Expr x = net.input(tabulated(
        {2, 700}, [](const Dims& at) { return static_cast<double>(at[1] - 350) / (at[0] == 0 ? 4 : 0.125); }));
    for (const ElementType type : {ElementType::uint8, ElementType::int8, ElementType::uint16, ElementType::int16}) {
        const Coded y = q(x, code(net, type < ElementType::uint16 ? 0.5 : 1.0 / 32, 3, type));
        CHECK(net.check({dq(y)}) == "QuantizeLinear, DequantizeLinear");
        net.check({transpose(y.integers, {1, 0}), q(softmax(dq(y) * 0, 0), y).integers});
        const Coded z = coded_input(net, {3, 40}, type, Stored::backwards);
        CHECK(net.check({q(dq(z), z).integers}) == "Copy");
        CHECK(net.check({q(dq(z), code(net, 1.0 / 16, 2, type)).integers}) != "Copy");
    }
    net.check({dq(q(x, coded_weights(net, {1}, 700, ElementType::int8, false), 1), 1)});
}

TEST_CASE("dynamic quantization") {
    Net net;
    for (const double low : {-3.0, 0.0}) {
        Array values = net.random.array({5, 12}, low, 8);
        values.values[0] = low;
        values.values[1] = low + 255.0 / 16;
        const Coded form{
            {}, {&net, "", fused::scalar(1.0 / 16)}, {&net, "", fused::scalar(-low * 16)}, ElementType::uint8};
        const std::vector<Expr> x = net.nodes("DynamicQuantizeLinear", {net.input(values)},
                                              {rounded(values, form), form.scale.value, form.zero.value});
        const Coded w = coded_weights(net, {12, 9}, 9);
        const Expr sums = net.node("MatMulInteger", {x[0], w.integers, x[2], w.zero},
                                   reference::matmul(x[0].value - x[2].value, centred(w, 1)));
        CHECK(net.check({net.node("Cast", {sums}, sums.value, {{"to", 1}}) * (x[1] * w.scale)})
                  .ends_with("| IntegerMatMul, Mul"));
    }
    // The extremes may lie anywhere: in a whole group of vectors, in a last vector, or in a part of one.
    for (const Index position : {0, 37, 66, 74}) {
        Array values{{75}, 1};
        values.values[position] = -51;
        values.values[(position + 30) % 75] = 204;
        net.check(net.nodes("DynamicQuantizeLinear", {net.input(values)},
                            {values + fused::scalar(51), fused::scalar(1), fused::scalar(51)}));
    }
    const Array zeros{{4}};
    net.check(net.nodes("DynamicQuantizeLinear", {net.input(zeros)}, {zeros, fused::scalar(1), fused::scalar(0)}));
}

TEST_CASE("the QLinear operators of ONNX Runtime") {
    Net net;
    const Coded a = coded_input(net, {1, 4, 2, 4}, ElementType::int8);
    const Coded b = coded_input(net, {4, 1, 1}, ElementType::int8);
    const Coded y = code(net, 0.125, -3, ElementType::int8);
    const auto check = [&](const std::string& name, const std::vector<Expr>& inputs, const Array& reals,
                           const Attributes& attributes = {}) {
        net.check({net.node("com.microsoft." + name, inputs, rounded(reals, y), attributes)});
    };
    const std::vector<Expr> one{a.integers, a.scale, a.zero, y.scale, y.zero};
    const std::vector<Expr> two{a.integers, a.scale, a.zero, b.integers, b.scale, b.zero, y.scale, y.zero};
    check("QLinearAdd", two, real(a) + real(b));
    check("QLinearMul", two, real(a) * real(b));
    check("QLinearSigmoid", one, fused::sigmoid(real(a)));
    check("QLinearLeakyRelu", one, fused::map([](double v) { return v < 0 ? v / 4 : v; }, real(a)), {{"alpha", 0.25}});
    check("QLinearSoftmax", one, reference::softmax(real(a), 1), {{"axis", 1}, {"opset", 13}});
    check("QLinearGlobalAveragePool", one, reference::mean(real(a), {2, 3}));
    check("QLinearGlobalAveragePool", one, reference::mean(real(a), {1, 2}), {{"channels_last", 1}});
    check("QLinearAveragePool", one, reference::average_pool(real(a), {{2, 2}}), {{"kernel_shape", Dims{2, 2}}});
    const Array twice = tabulated({2, 4, 2, 4}, [&](const Dims& at) { return real(a).at(at); });
    check("QLinearConcat", {y.scale, y.zero, a.integers, a.scale, a.zero, a.integers, a.scale, a.zero}, twice,
          {{"axis", 0}});
    const Expr mask =
        net.input(tabulated({4}, [](const Dims& at) { return at[0] < 2 ? 1.0 : 0.0; }), ElementType::boolean);
    std::vector<Expr> choice = two;
    choice.insert(choice.begin(), mask);
    check("QLinearWhere", choice, real(a) * mask.value + real(b) * (fused::scalar(1) - mask.value));

    const Coded x = coded_input(net, {3, 6});
    const Coded w = coded_weights(net, {5, 6}, 5);
    const Expr c = net.list({900, -900, 0, 5000, 7}, ElementType::int32);
    const Array sums = reference::matmul(centred(x), reference::transpose(centred(w))) + c.value;
    check("QGemm", {x.integers, x.scale, x.zero, w.integers, w.scale, w.zero, c, y.scale, y.zero},
          sums * x.scale.value * w.scale.value * fused::scalar(2), {{"transB", 1}, {"alpha", 2.0}});
}

TEST_CASE("a dynamically quantized LSTM is the LSTM of its dequantized weights") {
    Net net;
    const Expr x = net.input(Shape{3, 2, 5});
    const Coded w = coded_weights(net, {1, 5, 8}, 8, ElementType::uint8, false);
    const Coded r = coded_weights(net, {1, 2, 8}, 1);
    const Array states{{3, 1, 2, 2}};
    const Expr floats = net.node("LSTM", {x, transpose(dq(w, 2), {0, 2, 1}), transpose(dq(r), {0, 2, 1})}, states);
    std::vector<Expr> inputs{
        x,       w.integers, r.integers, {}, {}, {}, {}, {}, reshape(w.scale, {1, 8}), reshape(w.zero, {1, 8}),
        r.scale, r.zero};
    net.check({net.node("com.microsoft.DynamicQuantizeLSTM", inputs, states) - floats});
    inputs[8] = w.scale;
    net.declines("input 8 is 8, but must be 1 or 1x8", "com.microsoft.DynamicQuantizeLSTM", inputs);
}

TEST_CASE("parameters that make no sense are declined") {
    Net net;
    const Coded x = coded_input(net, {1, 4, 6, 6});
    const Coded w = coded_weights(net, {5, 4, 3, 3}, 3);
    net.declines("(DequantizeLinear): a scale is 0", "DequantizeLinear", {x.integers, net.number(0)});
    net.declines("(QuantizeLinear): a scale is inf", "QuantizeLinear",
                 {net.input(Shape{2, 2}), net.list({1, endless})});
    net.declines("the scale is 3, but must have 1 element, or 4 for axis 1", "DequantizeLinear", {x.integers, w.scale});
    net.declines("is int8, but must be uint8", "DequantizeLinear", {x.integers, x.scale, w.zero});
    net.declines("or 5 for axis 0", "QLinearConv",
                 {x.integers, x.scale, x.zero, w.integers, w.scale, w.zero, x.scale, x.zero});
    net.declines("must be uint8 or int8", "MatMulInteger", {net.input(Shape{2, 2}), x.integers});
    net.declines("blocks of 4", "DequantizeLinear", {x.integers, w.scale}, {{"block_size", 4}});
}

TEST_CASE("integer_io hands the outer conversions to the caller") {
    Net net;
    const Expr x = net.input(Shape{12});
    const Coded first = q(reshape(x, {3, 4}), code(net, 1.0 / 64, -5, ElementType::int8));
    const Coded last = q(matmul(dq(first), dq(coded_weights(net, {4, 2}, 0))), code(net, 1.0 / 128, 99));
    const OnnxModel model = load_onnx(net.bytes({dq(last)}), {.integer_io = true});
    CHECK(model.inputs()[0].scale == 1.0F / 64);
    CHECK(model.inputs()[0].zero_point == -5);
    CHECK(model.outputs()[0].type == ElementType::uint8);
    CHECK(model.outputs()[0].zero_point == 99);
    const std::vector<Tensor> inputs{to_tensor(with_shape(first.integers.value, {12}), ElementType::int8)};
    CHECK(mismatch(Session{model}.run(inputs)[0], last.integers.value) == "");
    check_error([&] { load_onnx(net.bytes({relu(x)}), {.integer_io = true}); }, "none is quantized");
}

TEST_CASE("integer_io takes conversions that are repeated, shared, or without a zero point") {
    Net net;
    const Expr x = net.input(Shape{3, 4});
    const Expr scale = unary("Identity", net.number(1.0 / 64));
    const auto bytes = [&] { return net.node("QuantizeLinear", {x, scale}, rounded(x.value, code(net, 1.0 / 64, 0))); };
    const auto reals = [&](const Expr& of) {
        return net.node("DequantizeLinear", {of, scale}, of.value * scale.value);
    };
    const Expr first = bytes();
    const Expr y = reals(first);
    const Expr sum = y + reals(bytes());
    const OnnxModel model = load_onnx(net.bytes({transpose(y, {1, 0}), y, sum}), {.integer_io = true});
    const std::vector<Tensor> inputs{to_tensor(first.value, ElementType::uint8)};
    const std::vector<Tensor> got = Session{model}.run(inputs);
    CHECK(mismatch(got[0], transposed(first.value, {1, 0})) == "");
    CHECK(mismatch(got[1], first.value) == "");
    CHECK(mismatch(got[2], sum.value) == "");

    const OnnxModel unlike = load_onnx(net.bytes({y, q(x, code(net, 1.0 / 64, 1)).integers}), {.integer_io = true});
    CHECK(unlike.inputs()[0].type == ElementType::float32);
}

}  // namespace zant::test::nets
