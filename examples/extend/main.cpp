// Computes softsign(softsign(x W)) with the vocabulary of softsign.hpp, in each of zant's three ways.
#include <array>
#include <cstdio>
#include <zant/model.hpp>
#include <zant/onnx.hpp>

#include "softsign.hpp"

using namespace zant;

namespace {

using Row = std::array<float, 2>;

constexpr Row x{1, -2};
constexpr float w[2][2]{{5, 1}, {1, 1.5F}};

// The first Softsign is spelled out, and the rule finds it. `Result<0>` is the product.
using DivideProduct = On<Div, Result<0>, Last>;

Row with_fuse() {
    using Chain = FuseWith<Mine, MatMul, Abs, AddOne, DivideProduct, Softsign>;
    static_assert(Chain::name() == "MatMul, Softsign, Softsign");
    Row y{};
    Chain{MatMul{view(&w[0][0], {2, 2})}}(view(x, {1, 2}), view(y, {1, 2}));
    return y;
}

Row with_model() {
    using Net =
        ModelWith<Mine, Input<1, 2>, Layer<MatMul, "product", {.channels = 2}>, Abs, AddOne, DivideProduct, Softsign>;
    static_assert(Net::steps[0] == "MatMul, Softsign, Softsign");
    static constexpr Net::Weights weights = Net::pack(w);
    Net::Arena arena;
    Row y{};
    Net::run(weights, arena, x.data(), y.data());
    return y;
}

Row with_onnx(const char* path) {
    Row y{};
    const std::vector<Tensor> inputs{Tensor::borrow(x.data(), {1, 2})};
    std::vector<Tensor> outputs{Tensor::borrow(y.data(), {1, 2})};
    Session{load_onnx<Mine>(path)}.run(inputs, outputs);
    return y;
}

void print(const char* way, Row y) {
    std::printf("%s: %.4f %.4f\n", way, static_cast<double>(y[0]), static_cast<double>(y[1]));
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 2) throw Error{"usage: extend softsign.onnx"};
    print("Fuse", with_fuse());
    print("Model", with_model());
    print("ONNX", with_onnx(argv[1]));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "extend: %s\n", error.what());
    return 2;
}
