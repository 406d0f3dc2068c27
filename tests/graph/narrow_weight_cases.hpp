// Models with tensors of float16, and with weights of 2 to 8 bits in blocks.
#pragma once

#include "../support/float16.hpp"
#include "net_operators.hpp"
#include "precision_cases.hpp"
#include "size_cases.hpp"

namespace zant::test::narrow {

using nets::Array;
using nets::Expr;
using nets::Net;
using enum ElementType;
namespace reference = fused::reference;

/// Random numbers of float16 below 1/4, as a tensor and as their values.
struct Halves {
    Tensor tensor;
    Array value;

    Halves(fused::Random& random, const Shape& shape) : tensor{float16, shape}, value{shape} {
        for (Index i = 0; i < value.size(); ++i) {
            const auto bits = static_cast<std::uint16_t>(random.between(0x2400, 0x33FF) + random.among({0, 0x8000}));
            tensor.values<Tensor::Float16>()[i].bits = bits;
            value.values[i] = float16_value(bits);
        }
    }

    [[nodiscard]] std::string message() const {
        return wire::tensor_header(10, value.shape) + wire::bytes(9, std::string{detail::as_chars(tensor.bytes())});
    }
};

inline Array flipped(const Array& matrix) {
    return nets::tabulated({matrix.shape[1], matrix.shape[0]}, [&](Dims at) { return matrix.at({at[1], at[0]}); });
}

/// Checks the first output, which is `type`, with and without fusion. Returns the fused plan.
inline auto check_output(const OnnxBuilder& model, const std::vector<Tensor>& inputs, const Array& wanted,
                         ElementType type) {
    for (const bool fuse : {true, false}) {
        const Tensor got = Session{load_onnx(model.bytes(), {.fuse = fuse})}.run(inputs)[0];
        REQUIRE(got.type() == type);
        REQUIRE(got.shape() == wanted.shape);
        if (type == float32) CHECK(nets::mismatch(got, wanted) == "");
        Index wrong = 0;
        for (Index i = 0; i < got.size() && type == float16; ++i) {
            const double error = float16_value(got.values<Tensor::Float16>()[i].bits) - wanted.values[i];
            wrong += std::abs(error) <= 1e-5 + std::abs(wanted.values[i]) / 2048 ? 0 : 1;
        }
        CHECK(wrong == 0);
    }
    return nets::plan_of(load_onnx(model.bytes()), inputs);
}

inline Index weight_bytes(const detail::Specialization& planned) {
    Index bytes = 0;
    for (const Tensor& constant : planned.plan.constants) bytes += std::ssize(constant.bytes());
    return bytes;
}

TEST_CASE("float16 inputs and outputs are converted inside the steps that read and write them") {
    fused::Random random{1};
    const Halves x{random, {3, 37}};
    const Halves z{random, {3, 37}};
    OnnxBuilder model;
    model.input("x", {3, 37}, float16).input("z", {3, 37}, float16);
    model.node("Add", {"x", "z"}, {"s"}).node("Relu", {"s"}, {"r"}).node("Transpose", {"r"}, {"t"});
    const std::vector inputs{x.tensor, z.tensor};
    const Array sum = fused::relu(x.value + z.value);
    CHECK(check_output(OnnxBuilder{model}.output("r", float16), inputs, sum, float16)->plan.steps.size() == 1);
    check_output(OnnxBuilder{model}.output("t", float16), inputs, flipped(sum), float16);
    const Array joined =
        nets::tabulated({6, 37}, [&](Dims at) { return at[0] < 3 ? x.value.at(at) : sum.at({at[0] - 3, at[1]}); });
    const OnnxBuilder appending =
        OnnxBuilder{model}.node("Concat", {"x", "r"}, {"c"}, {{"axis", 0}}).output("c", float16);
    CHECK(check_output(appending, inputs, joined, float16)->plan.appends.size() == 1);
    check_output(OnnxBuilder{model}.output("x", float16), inputs, x.value, float16);
    check_output(OnnxBuilder{model}.node("Cast", {"x"}, {"c"}, {{"to", 1}}).output("c", float32), inputs, x.value,
                 float32);

    // An output without a type is float32, unless the caller asks for ONNX's.
    check_output(model.output("r"), inputs, sum, float32);
    CHECK(Session{load_onnx(model.bytes(), {.float16_outputs = true})}.run(inputs)[0].type() == float16);
    nets::check_error([&] { Session{load_onnx(model.bytes())}.run({x.tensor.converted(float32), z.tensor}); },
                      "must be float16, but it is float32");
    CHECK(nets::same_bits(x.tensor.converted(float32).converted(float16), x.tensor));
    nets::check_error([&] { static_cast<void>(x.tensor.converted(int16)); }, "not from float16 to int16");
}

TEST_CASE("a float16 input may decide a size") {
    OnnxBuilder model;
    for (const char* name : {"start", "limit", "step"}) model.input(name, {}, float16);
    const auto number = [](float value) { return single::scalar(value).converted(float16); };
    check_output(model.node("Range", {"start", "limit", "step"}, {"y"}).output("y", float16),
                 {number(1), number(2.5F), number(0.5F)},
                 nets::tabulated({3}, [](Dims at) { return 1 + static_cast<double>(at[0]) / 2; }), float16);
}

TEST_CASE("large float16 weights stay float16 for products and for Gather") {
    fused::Random random{2};
    const Halves w{random, {128, 192}};
    const Halves bias{random, {128}};
    const Halves x{random, {5, 128}};
    const Halves z{random, {192, 14}};
    const auto with = [&](const Tensor& input) {
        return OnnxBuilder{}.initializer("w", w.message()).input("x", input.shape(), input.type());
    };
    const auto stays_narrow = [&](OnnxBuilder model, const Tensor& input, const Array& wanted, ElementType type) {
        CHECK(weight_bytes(*check_output(model.output("y", type), {input}, wanted, type)) < 3 * w.value.size());
    };
    const Array product = reference::matmul(x.value, w.value);
    stays_narrow(with(x.tensor).node("MatMul", {"x", "w"}, {"y"}), x.tensor, product, float16);
    const Tensor wide = nets::to_tensor(x.value);
    stays_narrow(with(wide).node("Cast", {"w"}, {"c"}, {{"to", 1}}).node("MatMul", {"x", "c"}, {"y"}), wide, product,
                 float32);

    const Array other = reference::matmul(flipped(z.value), flipped(w.value));
    OnnxBuilder gemm = with(z.tensor).initializer("c", bias.message());
    gemm.node("Gemm", {"x", "w", "c"}, {"y"}, {{"transA", 1}, {"transB", 1}, {"alpha", 0.5F}, {"beta", 2.0F}});
    stays_narrow(gemm, z.tensor, other * fused::scalar(0.5) + bias.value * fused::scalar(2), float16);
    OnnxBuilder tied = with(z.tensor).node("Transpose", {"x"}, {"a"}).node("Transpose", {"w"}, {"b"});
    stays_narrow(tied.node("MatMul", {"a", "b"}, {"y"}), z.tensor, other, float16);

    const single::Integers ids{127, 0, 33};
    const Array rows = nets::tabulated({3, 192}, [&](Dims at) { return -w.value.at({ids[at[0]], at[1]}); });
    stays_narrow(with(single::list(ids)).node("Gather", {"w", "x"}, {"g"}).node("Neg", {"g"}, {"y"}), single::list(ids),
                 rows, float16);

    // Any other reader gets float32, and B may come at run time.
    const Halves row{random, {192}};
    check_output(with(row.tensor).node("Mul", {"w", "x"}, {"y"}).output("y"), {row.tensor}, w.value * row.value,
                 float32);
    OnnxBuilder fed;
    fed.input("x", {5, 128}, float16).input("w", {128, 192}, float16).node("MatMul", {"x", "w"}, {"y"});
    check_output(fed.output("y", float16), {x.tensor, w.tensor}, product, float16);
}

inline Array random_codes(fused::Random& random, const Shape& shape, Index low, Index high) {
    return nets::tabulated(shape, [&](const Dims& /*at*/) { return static_cast<double>(random.between(low, high)); });
}

/// Packs the last axis into bytes, from the low bits up.
inline Array packed_codes(const Array& codes, Index bits) {
    Shape shape = codes.shape;
    const Index length = shape.back();
    shape[shape.size() - 1] = detail::ceil_div(length * bits, 8);
    Array bytes{shape};
    for (Index i = 0; i < codes.size(); ++i) {
        const Index code = static_cast<Index>(codes.values[i]) & ((1 << bits) - 1);
        bytes.values[i / length * shape.back() + i % length * bits / 8] +=
            static_cast<double>(code << (i % length * bits % 8));
    }
    return bytes;
}

TEST_CASE("MatMulNBits in every form of its inputs") {
    for (std::uint64_t seed = 0; seed < 18; ++seed) {
        Net net{seed};
        const Index bits = seed < 12 ? 4 : (seed < 15 ? 2 : 8);
        const Index block = net.random.among({16, 32, 128});
        const Index depth = net.random.between(1, 150);
        const Index columns = net.random.between(1, 70);
        const Index blocks = detail::ceil_div(depth, block);
        const Array codes = random_codes(net.random, {columns, blocks, block}, 0, (1 << bits) - 1);
        const Array scales = net.random.array({columns, blocks}, -0.05, 0.05);
        Array zeros{{columns, blocks}, static_cast<double>(1 << (bits - 1))};
        if (seed % 3 == 1) zeros = random_codes(net.random, zeros.shape, 0, (1 << bits) - 1);
        if (seed % 3 == 2) zeros = net.random.array(zeros.shape, 0, 3);
        const Array b = nets::tabulated({depth, columns}, [&](Dims at) {
            const Dims place{at[1], at[0] / block};
            return (codes.at({at[1], at[0] / block, at[0] % block}) - zeros.at(place)) * scales.at(place);
        });
        const auto weights = [&](const Array& value, ElementType type) {
            return seed % 4 == 3 ? net.input(value, type) : net.constant(value, type);
        };
        std::vector<Expr> inputs{net.input(Shape{2, 3, depth}),
                                 weights(packed_codes(codes, bits), uint8),
                                 weights(scales, float32),
                                 {},
                                 {},
                                 {}};
        if (seed % 3 != 0)
            inputs[3] = seed % 3 == 1 ? weights(packed_codes(zeros, bits), uint8) : weights(zeros, float32);
        Array y = reference::matmul(inputs[0].value, b);
        if (seed % 2 == 0) y = y + (inputs[5] = net.constant(Shape{columns})).value;
        const auto sizes = [&](Index k, Index width) {
            return nets::Attributes{{"K", k}, {"N", columns}, {"bits", width}, {"block_size", block}};
        };
        const std::string op = "com.microsoft.MatMulNBits";
        const Expr product = net.node(op, inputs, y, sizes(depth, bits));
        const std::string steps = net.check({net.node("Relu", {product}, fused::relu(y))});
        if (bits == 4 && seed % 4 != 3)
            CHECK(steps == (seed % 2 == 0 ? "MatMulNBits, Add, Relu" : "MatMulNBits, Relu"));
        if (seed > 0) continue;
        net.declines("bits is 3, but", op, inputs, sizes(depth, 3));
        net.declines("K is 0", op, inputs, sizes(0, 4));
        net.declines("cannot multiply", op, inputs, sizes(depth + 1, 4));
        net.declines("the weights are", op, inputs, sizes(depth, 8));
        net.declines("the scales are", op, {inputs[0], inputs[1], inputs[0]}, sizes(depth, 4));
        net.declines("g_idx", op, {inputs[0], inputs[1], inputs[2], {}, inputs[1]}, sizes(depth, 4));
    }
}

/// A TensorProto of int4 or uint4.
inline std::string four_bit_message(Array codes, bool is_signed, bool is_raw = true) {
    std::string message = wire::tensor_header(is_signed ? 22 : 21, codes.shape);
    codes.shape = {codes.size()};
    std::string bytes;
    for (const double pair : packed_codes(codes, 4).values) {
        if (is_raw) bytes += static_cast<char>(static_cast<int>(pair));
        if (!is_raw) message += wire::integer(5, static_cast<int>(pair));
    }
    return is_raw ? message + wire::bytes(9, bytes) : message;
}

TEST_CASE("4-bit weights that are dequantized in blocks stay packed") {
    for (std::uint64_t seed = 0; seed < 16; ++seed) {
        fused::Random random{seed};
        const bool is_signed = seed % 2 == 0;
        const bool has_zeros = seed / 2 % 2 == 0;
        const bool is_gemm = seed / 4 % 2 == 0;
        // Blocks across the columns fit no kernel.
        const bool is_along_depth = seed < 12;
        const Index block = random.among({7, 32, 64, 500});
        const Index axis = is_gemm == is_along_depth ? 1 : 0;
        const Shape shape = is_gemm ? Shape{63, 101} : Shape{101, 63};
        Shape blocks = shape;
        blocks[axis] = detail::ceil_div(shape[axis], block);
        const Index low = is_signed ? -8 : 0;
        const Array codes = random_codes(random, shape, low, low + 15);
        const Array zeros = has_zeros ? random_codes(random, blocks, low, low + 15) : Array{blocks};
        const Array scales = random.array(blocks, 0.01, 0.05);
        const Array b = nets::tabulated(shape, [&](Dims at) {
            const double code = codes.at(at);
            at[axis] /= block;
            return (code - zeros.at(at)) * scales.at(at);
        });
        const Array x = random.array({3, 101});
        const Array bias = random.array({63});
        OnnxBuilder model;
        model.opset(21).input("x", x.shape).output("y").initializer("q", four_bit_message(codes, is_signed));
        model.initializer("s", nets::to_tensor(scales)).initializer("c", nets::to_tensor(bias));
        model.initializer("z", four_bit_message(zeros, is_signed, false));
        model.node("DequantizeLinear", {"q", "s", has_zeros ? "z" : ""}, {"w"},
                   {{"axis", axis}, {"block_size", block}});
        if (is_gemm) model.node("Gemm", {"x", "w", "c"}, {"y"}, {{"transB", 1}});
        if (!is_gemm) model.node("MatMul", {"x", "w"}, {"m"}).node("Add", {"m", "c"}, {"y"});
        const auto planned =
            check_output(model, {nets::to_tensor(x)}, reference::matmul(x, is_gemm ? flipped(b) : b) + bias, float32);
        CHECK((weight_bytes(*planned) < 2 * b.size()) == is_along_depth);
    }
}

TEST_CASE("narrow weights leave memory once they are packed, and can be read back") {
    fused::Random random{3};
    const Halves halves{random, {200, 90}};
    const Tensor codes = nets::to_tensor(random_codes(random, {700, 10, 10}, 0, 255), uint8);
    for (const bool is_half : {true, false}) {
        OnnxBuilder builder;
        OnnxBuilder product;
        builder.opset(21).opset(1, "com.microsoft").input("x", {2, 200}).input("is_product", OnnxShape{}, boolean);
        if (is_half) {
            builder.initializer("w", halves.message());
            product.node("MatMul", {"x", "w"}, {"p"});
        } else {
            builder.initializer("w", codes).initializer("s", nets::to_tensor(Array{{700, 10}, 1}));
            product.node("MatMulNBits", {"x", "w", "s"}, {"p"}, {{"K", 200}, {"N", 700}, {"block_size", 20}});
            product.in_domain("com.microsoft");
        }
        builder.output("y").node("If", {"is_product"}, {"y"},
                                 {{"then_branch", product.output("p")},
                                  {"else_branch", OnnxBuilder{}.node("Identity", {"w"}, {"same"}).output("same")}});
        const OnnxModel model = load_onnx(builder.bytes(), {.float16_outputs = true});
        const Tensor x = nets::to_tensor(Array{{2, 200}, 1});
        Session{model}.run({x, single::scalar(true)});
        CHECK(!nets::is_in_memory(model, 0));
        CHECK(nets::same_bits(Session{model}.run({x, single::scalar(false)})[0], is_half ? halves.tensor : codes));
    }
}

TEST_CASE("QuantizeLinear to 4 bits saturates there") {
    using single::reals;
    for (const bool is_signed : {true, false}) {
        OnnxBuilder model;
        model.opset(21).initializer("s", single::scalar(2.0F));
        model.initializer("stored", four_bit_message(fused::scalar(1), is_signed)).node("Identity", {"stored"}, {"z"});
        model.node("QuantizeLinear", {"x", "s", "z"}, {"q"}).node("DequantizeLinear", {"q", "s", "z"}, {"y"});
        single::check_y(model, reals({-100, -5, 5, 100}), is_signed ? reals({-18, -4, 4, 12}) : reals({-2, -2, 4, 28}));
    }
}

}  // namespace zant::test::narrow
