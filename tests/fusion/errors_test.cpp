// What a chain declines at run time, and the words that it uses.
#include <doctest/doctest.h>

#include <array>
#include <zant/fused.hpp>

#define CHECK_ERROR(expression, message) CHECK_THROWS_WITH_AS(expression, message, zant::Error)

namespace zant::test::fused {
namespace {

View<const float> in(const Shape& shape) {
    static constexpr std::array<float, 1024> memory{};
    return view(memory, shape);
}

View<float> out(const Shape& shape) {
    static std::array<float, 1024> memory{};
    return view(memory, shape);
}

void convolve(const Shape& x, const Shape& weights, const ConvAttributes& attributes = {}, const Shape& y = {1}) {
    Fuse<Conv2D>{Conv2D{in(weights), {}, attributes}}(in(x), out(y));
}

TEST_CASE("a view that does not fit its memory is declined") {
    std::array<float, 6> six{};
    CHECK_ERROR(view(six, {2, 4}), "a view of 2x4 reaches past the 6 elements given");
    CHECK_ERROR(view(six, {2}, {-1}), "a view of 2 reaches past the 6 elements given");
    CHECK_ERROR(view(six, {2, -3}), "a view cannot have the shape 2x-3");
    CHECK_ERROR(view(six, {2, 3}, {1}), "a view of 2x3 needs 2 strides, not 1");
    CHECK_ERROR(Dims::filled(max_rank + 1, 1), "a tensor has more axes than ZANT_MAX_RANK, which you may raise");
}

TEST_CASE("a chain of several stages names the one that does not fit") {
    const Fuse<Softmax, Add, MatMul> chain;
    CHECK_ERROR(chain(in({2, 3}), in({3}), out({2, 4})),
                "MatMul: the call lacks 1 of the weights that the constructor did not get");
    CHECK_ERROR(chain(in({2, 3}), in({3, 4}), in({3, 4}), in({3}), out({2, 4})),
                "MatMul: the call has 1 more tensors than the chain reads");
    CHECK_ERROR(chain(in({2, 3}), in({3, 4}), in({2}), out({2, 4})), "Softmax: the shapes 2x3 and 2 do not broadcast");
    CHECK_ERROR(chain(in({2, 3}), in({2, 4}), in({3}), out({2, 4})),
                "MatMul: cannot multiply 2x3 by 2x4: 3 columns meet 2 rows");
    CHECK_ERROR(chain(in({2, 3}), in({3, 4}), in({3}), out({2, 3})),
                "MatMul: the result is 2x4, but the output view is 2x3");
}

TEST_CASE("a map declines views that do not fit each other") {
    const Fuse<Add, Relu> chain;
    CHECK_ERROR(chain(in({2, 3}), in({2}), out({2, 3})), "Add: the shapes 2x3 and 2 do not broadcast");
    CHECK_ERROR(chain(in({3}), in({}), out({2, 3})), "Add: the result is 3, but the output view is 2x3");
    CHECK_ERROR(chain(in({2, 3}), in({3}), out({3})), "Add: the result is 2x3, but the output view is 3");
    CHECK_ERROR(chain(in({3}), in({3}), view(out({1}).data, {3}, {0})), "Add: the output view has a stride of 0");
    CHECK_ERROR(chain(in({3}), View<float>{nullptr, in({3}).layout}, out({3})), "Add: a view of 3 has a null pointer");
}

TEST_CASE("a convolution declines weights that make no sense") {
    CHECK_ERROR(Fuse<Conv2D>{}, "Conv2D: the weights are missing; pass them to the chain's constructor");
    CHECK_ERROR(convolve({1, 3, 8, 8}, {4, 3}),
                "Conv2D: the weights are 4x3, but must have two channel axes and 1 to 3 spatial axes, none empty");
    CHECK_ERROR(convolve({1, 3, 8, 8}, {4, 1, 3, 3}, {.group = 3}),
                "Conv2D: group is 3, which does not divide the weights 4x1x3x3");
    CHECK_ERROR((Fuse<Conv2D>{Conv2D{in({4, 3, 3, 3}), in({3})}}),
                "Conv2D: the bias is 3, but the weights give 4 output channels");
}

TEST_CASE("a convolution declines attributes that make no sense") {
    const auto with = [](const ConvAttributes& attributes) { convolve({1, 3, 8, 8}, {4, 3, 3, 3}, attributes); };
    CHECK_ERROR(with({.strides = {0, 1}}), "Conv2D: strides holds 0; it must be from 1 to 16777216");
    CHECK_ERROR(with({.pads = {1, 1}}), "Conv2D: pads has 2 values, but 4 are needed");
    CHECK_ERROR(with({.pads = {0, 0, -1, 0}}), "Conv2D: pads holds -1; it must be from 0 to 16777216");
    CHECK_ERROR(with({.dilations = {1, 1 << 30}}), "Conv2D: dilations holds 1073741824; it must be from 1 to 16777216");
    CHECK_ERROR(with({.group = 0}), "Conv2D: group is 0, which does not divide the weights 4x3x3x3");
    const Fuse<ConvTranspose> cropped{ConvTranspose{in({1, 1, 2}), {}, {.pads = {2, 2}}}};
    CHECK_ERROR(cropped(in({1, 1, 2}), out({1})), "ConvTranspose: the padding leaves no output along axis 2");
}

TEST_CASE("a convolution declines views that do not fit its weights") {
    const Shape weights{4, 3, 3, 3};
    CHECK_ERROR(convolve({1, 8, 8, 3}, weights),
                "Conv2D: the weights expect 3 input channels, but the input is 1x8x8x3. "
                "Shapes are in ONNX's order, NCHW; this looks like NHWC.");
    CHECK_ERROR(convolve({3, 8, 8}, weights),
                "Conv2D: the weights 4x3x3x3 need an input of 4 axes, but it is 3x8x8. Is the batch axis missing?");
    CHECK_ERROR(convolve({1, 3, 2, 8}, weights),
                "Conv2D: the window spans 3 along axis 2, but the input is 1x3x2x8 and the padding adds only 0");
    CHECK_ERROR(convolve({1, 3, 8, 8}, weights, {}, {1, 4, 8, 8}),
                "Conv2D: the result is 1x4x6x6, but the output view is 1x4x8x8");
    const Fuse<Conv2D, Add, Relu> block{Conv2D{in(weights)}};
    CHECK_ERROR(block(in({1, 3, 8, 8}), in({4}), out({1, 4, 6, 6})),
                "Conv2D: an operand of 4 does not broadcast to the result, 1x4x6x6");
}

TEST_CASE("a product declines factors that do not fit") {
    const Fuse<MatMul> matmul;
    CHECK_ERROR(matmul(in({2, 3}), in({4, 5}), out({2, 5})),
                "MatMul: cannot multiply 2x3 by 4x5: 3 columns meet 4 rows");
    CHECK_ERROR(matmul(in({2, 1, 3}), in({3, 3, 1}), out({1})),
                "MatMul: cannot multiply 2x1x3 by 3x3x1: their batch axes do not broadcast");
    CHECK_ERROR(matmul(in({}), in({3}), out({3})),
                "MatMul: a matrix product takes no scalars, but its operands are a scalar and 3");
    CHECK_ERROR(matmul(in({2, 3}), out({2, 3})),
                "MatMul: B is missing; pass it to the chain's constructor, or in the call after A");
    CHECK_ERROR(matmul(in({2, 3}), in({3, 3}), in({3}), out({2, 3})),
                "MatMul: the call has 1 more tensors than the chain reads");
    const Fuse<Gemm> gemm;
    CHECK_ERROR(gemm(in({3}), in({3, 4}), out({4})), "Gemm: A and B must be matrices, but they are 3 and 3x4");
    CHECK_ERROR(gemm(in({2, 3}), in({3, 4}), in({2}), out({2, 4})),
                "Gemm: a bias of 2 does not broadcast to the product, 2x4");
}

TEST_CASE("pools and reductions decline axes that the input lacks") {
    CHECK_ERROR(Fuse<MaxPool>{}(in({1, 3, 8, 8}), out({1})),
                "MaxPool: the kernel has 0 spatial axes, but the input is 1x3x8x8");
    CHECK_ERROR(Fuse<GlobalAveragePool>{}(in({2, 3}), out({2, 3})),
                "GlobalAveragePool: the input is 2x3, but must be N x C x at least one spatial axis");
    CHECK_ERROR(Fuse<ReduceSum>{ReduceSum{{-3}}}(in({2, 3}), out({1})), "ReduceSum: axis -3 is out of range for 2x3");
    CHECK_ERROR(Fuse<Softmax>{}(in({}), out({})), "Softmax: axis -1 is out of range for a scalar");
}

TEST_CASE("an unfused chain declines the same views") {
    CHECK_ERROR((Unfused<Add, Relu>{}(in({2, 3}), in({2}), out({2, 3}))), "Add: the shapes 2x3 and 2 do not broadcast");
    CHECK_ERROR((Unfused<MatMul, Add>{}(in({2, 3}), in({3, 4}), in({2}), out({2, 4}))),
                "Add: the shapes 2x4 and 2 do not broadcast");
}

}  // namespace
}  // namespace zant::test::fused
