// Writes the ONNX models of these tests into a folder.
#include <filesystem>
#include <fstream>

#include "../support/onnx_builder.hpp"
#include "image_weights.hpp"
#include "odd_network.hpp"
#include "sequence_weights.hpp"
#include "voice_weights.hpp"

namespace zant::test {
namespace {

Tensor tensor_of(const fused::Array& array) {
    return make_tensor<float>(array.shape, {array.values.begin(), array.values.end()});
}

OnnxBuilder image() {
    const fused::ImageWeights weights;
    return OnnxBuilder{}
        .input("x", {"batch", 3, 16, 16})
        .initializer("stem", tensor_of(weights.stem))
        .initializer("stem_bias", tensor_of(weights.stem_bias))
        .initializer("body", tensor_of(weights.body))
        .initializer("head", tensor_of(weights.head))
        .initializer("head_bias", tensor_of(weights.head_bias))
        .node("Conv", {"x", "stem", "stem_bias"}, {"c"}, {{"pads", {1, 1, 1, 1}}})
        .node("Sigmoid", {"c"}, {"gate"})
        .node("Mul", {"c", "gate"}, {"s"})
        .node("Conv", {"s", "body"}, {"b"}, {{"pads", {1, 1, 1, 1}}})
        .node("Add", {"b", "s"}, {"sum"})
        .node("LeakyRelu", {"sum"}, {"r"}, {{"alpha", 0.25}})
        .node("MaxPool", {"r"}, {"pooled"}, {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}})
        .node("Flatten", {"pooled"}, {"flat"})
        .node("Gemm", {"flat", "head", "head_bias"}, {"logits"}, {{"transB", 1}})
        .node("LogSoftmax", {"logits"}, {"y"})
        .output("y")
        .output("pooled");
}

/// Has what changes with a length in a transformer: a part of a table, a causal mask, and the length as a number.
OnnxBuilder sequence() {
    const fused::SequenceWeights weights;
    return OnnxBuilder{}
        .input("x", {"batch", "length", 8})
        .initializer("positions", tensor_of(weights.positions))
        .initializer("projection", tensor_of(weights.projection))
        .initializer("zero", make_tensor<std::int64_t>({}, {0}))
        .initializer("one", make_tensor<std::int64_t>({}, {1}))
        .initializer("zeros", make_tensor<std::int64_t>({1}, {0}))
        .initializer("ones", make_tensor<std::int64_t>({1}, {1}))
        .node("Shape", {"x"}, {"shape"})
        .node("Gather", {"shape", "one"}, {"length"})
        .node("Unsqueeze", {"length", "zeros"}, {"end"})
        .node("Slice", {"positions", "zeros", "end"}, {"used"})
        .node("Add", {"x", "used"}, {"placed"})
        .node("MatMul", {"placed", "projection"}, {"projected"})
        .node("Relu", {"projected"}, {"features"})
        .node("Range", {"zero", "length", "one"}, {"columns"})
        .node("Unsqueeze", {"columns", "ones"}, {"rows"})
        .node("LessOrEqual", {"columns", "rows"}, {"is_past"})
        .node("Cast", {"is_past"}, {"mask"}, {{"to", 1}})
        .node("MatMul", {"mask", "features"}, {"sums"})
        .node("Cast", {"length"}, {"divisor"}, {{"to", 1}})
        .node("Div", {"sums", "divisor"}, {"y"})
        .output("y")
        .output("shape", ElementType::int64);
}

/// Rows of a table, doubled. Each name tries another way out of a comment.
OnnxBuilder hostile() {
    using namespace std::string_literals;
    const std::string indices = "*/\n#error escaped\n/*";
    const std::string table = "\"); int main() {} //\r#error escaped";
    const std::string rows = "int\0\xFF\xE2\x80\xA8"s;
    const std::string result = "ends in a backslash \\";
    return OnnxBuilder{}
        .input(indices, {2}, ElementType::int64)
        .initializer(table, make_tensor<float>({3, 2}, {1, 2, 3, 4, 5, 6}))
        .node("Gather", {table, indices}, {rows})
        .named(table + rows + indices + "?\?/")
        .node("Add", {rows, rows}, {result})
        .named(result)
        .output(result);
}

/// Has each kind of a stream's step: a stride, a look-ahead of one frame, a recurrence, an ordinary plan and
/// upsampling.
OnnxBuilder voice() {
    const fused::VoiceWeights weights;
    return OnnxBuilder{}
        .input("x", {"batch", 2, "samples"})
        .input("gain", {1, 3, 1})
        .initializer("down", tensor_of(weights.down))
        .initializer("w", tensor_of(weights.w))
        .initializer("r", tensor_of(weights.r))
        .initializer("up", tensor_of(weights.up))
        .initializer("one", make_tensor<std::int64_t>({1}, {1}))
        .node("Conv", {"x", "down"}, {"c"}, {{"strides", {2}}, {"pads", {1, 1}}})
        .node("Tanh", {"c"}, {"t"})
        .node("Transpose", {"t"}, {"sequence"}, {{"perm", {2, 0, 1}}})
        .node("GRU", {"sequence", "w", "r"}, {"all"}, {{"hidden_size", 5}})
        .node("Squeeze", {"all", "one"}, {"states"})
        .node("Softmax", {"states"}, {"mask"})
        .node("Transpose", {"mask"}, {"frames"}, {{"perm", {1, 2, 0}}})
        .node("ConvTranspose", {"frames", "up"}, {"wide"}, {{"strides", {2}}})
        .node("Mul", {"wide", "gain"}, {"y"})
        .output("y");
}

OnnxBuilder halves() {
    return OnnxBuilder{}
        .input("x", {2})
        .node("Cast", {"x"}, {"half"}, {{"to", 10}})
        .node("Cast", {"half"}, {"y"}, {{"to", 1}})
        .output("y");
}

OnnxBuilder times(float factor) {
    return OnnxBuilder{}
        .input("x", {1, 2})
        .initializer("w", make_tensor<float>({2, 1}, {factor, factor}))
        .node("MatMul", {"x", "w"}, {"y"})
        .output("y");
}

OnnxBuilder suppression() {
    return OnnxBuilder{}
        .input("boxes", {1, 4, 4})
        .input("scores", {1, 1, 4})
        .initializer("most", make_tensor<std::int64_t>({1}, {3}))
        .node("NonMaxSuppression", {"boxes", "scores", "most"}, {"kept"})
        .named("nms")
        .output("kept");
}

void write(const std::filesystem::path& path, const OnnxBuilder& model) {
    const std::vector<std::byte> bytes = model.bytes();
    std::ofstream file{path, std::ios::binary};
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

}  // namespace
}  // namespace zant::test

int main(int argc, char** argv) try {
    using namespace zant::test;
    if (argc != 2) throw zant::Error{"usage: write_models FOLDER"};
    const std::filesystem::path folder = argv[1];
    std::filesystem::create_directories(folder);
    write(folder / "image.onnx", image());
    write(folder / "sequence.onnx", sequence());
    write(folder / "voice.onnx", voice());
    write(folder / "odd.onnx", OddNetwork{}.model());
    write(folder / "halves.onnx", halves());
    write(folder / "hostile.onnx", hostile());
    write(folder / "double.onnx", times(2));
    write(folder / "triple.onnx", times(3));
    write(folder / "suppression.onnx", suppression());
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
