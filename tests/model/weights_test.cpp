// A hand-written model takes its weights from an ONNX file.
#include <doctest/doctest.h>

#include <array>
#include <zant/io/model_weights.hpp>
#include <zant/model.hpp>

#include "../support/onnx_builder.hpp"

namespace zant::test {
namespace {

using Net = Model<Input<1, 2>, Scope<"head", Dense<"fc", 2>>, Layer<MulAdd, "norm">>;
using Pair = std::array<float, 2>;

Tensor pair(float a, float b) { return make_tensor<float>({2}, {a, b}); }
Tensor matrix() { return make_tensor<float>({2, 2}, {1, 2, 3, 4}); }

/// Without the matrix, and with a norm that changes nothing.
OnnxBuilder others() {
    OnnxBuilder file;
    file.input("x", {1, 2}).output("x").initializer("head.fc.bias", pair(100, 200));
    return file.initializer("norm.weight", make_tensor<float>({1, 2, 1}, {1, 1})).initializer("norm.bias", pair(0, 0));
}

Pair run_with(const OnnxBuilder& file) {
    Net::Weights weights;
    load_weights<Net>(weights, file.bytes());
    Net::Arena arena;
    Pair y{};
    Net::run(weights, arena, Pair{1, 10}, y);
    return y;
}

TEST_CASE("initializers are found by name") {
    CHECK(run_with(others().initializer("head.fc.weight", matrix())) == Pair{121, 243});
}

TEST_CASE("a renamed matrix is found through its node, and turned if the file has it the other way round") {
    const auto read_by = [](const char* op_type, const OnnxBuilder::Attributes& attributes) {
        return others().initializer("w_7", matrix()).node(op_type, {"x", "w_7"}, {"y"}, attributes).named("head.fc");
    };
    CHECK(run_with(read_by("Gemm", {{"transB", 1}})) == Pair{121, 243});
    CHECK(run_with(read_by("MatMul", {})) == Pair{131, 242});
}

TEST_CASE("a BatchNormalization's statistics are folded into its MulAdd") {
    OnnxBuilder file = others();
    file.initializer("head.fc.weight", matrix()).initializer("mean", pair(21, 43)).initializer("var", pair(3, 15));
    file.node("BatchNormalization", {"x", "norm.weight", "norm.bias", "mean", "var"}, {"y"}, {{"epsilon", 1.0}});
    CHECK(run_with(file) == Pair{50, 50});
}

TEST_CASE("missing and misshapen weights are declined") {
    CHECK_THROWS_WITH_AS(
        run_with(others()),
        R"(there is no initializer "head.fc.weight", nor a node "head.fc" that reads one in its place)", Error);
    CHECK_THROWS_WITH_AS(run_with(others().initializer("head.fc.weight", matrix().reshaped({4, 1}))),
                         R"("head.fc.weight" is 4x1, but layer "head.fc" needs 2x2)", Error);
    CHECK_THROWS_WITH_AS(run_with(others().initializer("head.fc.weight", make_tensor<int>({2, 2}, {1, 2, 3, 4}))),
                         R"("head.fc.weight" is int32, not float32)", Error);
}

}  // namespace
}  // namespace zant::test
