// A quantized network whose sizes leave a remainder in every loop of the microcontrollers' kernels.
#pragma once

#include <cmath>
#include <string>

#include "../support/onnx_builder.hpp"
#include "../support/random.hpp"

namespace zant::test {

class OddNetwork {
public:
    OnnxBuilder model() {
        model_.input("bytes", {1, 3, 23, 19}, ElementType::uint8)
            .initializer("step", make_tensor<float>({}, {0.03125F}))
            .initializer("unsigned", make_tensor<std::uint8_t>({}, {121}))
            .initializer("signed", make_tensor<std::int8_t>({}, {-9}))
            .node("DequantizeLinear", {"bytes", "step", "unsigned"}, {"x"});
        const OnnxBuilder::Attributes padded{{"pads", {1, 1, 1, 1}}};
        const std::string stem = layer("Conv", {"x", weights({21, 3, 3, 3})}, padded, "unsigned");
        const std::string spread =
            layer("Conv", {stem, weights({21, 1, 3, 3})}, {{"group", 21}, {"pads", {1, 0, 1, 1}}, {"strides", {2, 1}}});
        const std::string pooled = layer("MaxPool", {spread}, {{"kernel_shape", {2, 3}}, {"strides", {1, 2}}});
        const std::string mixed = layer("Conv", {pooled, weights({13, 21, 1, 1})});
        const std::string wide = layer("Conv", {mixed, weights({13, 1, 5, 2})},
                                       {{"group", 13}, {"pads", {2, 1, 2, 1}}, {"dilations", {1, 2}}});
        const std::string product = layer("Mul", {layer("Add", {mixed, wide}, {}, "unsigned"), layer("Tanh", {mixed})});
        const std::string mean =
            layer("AveragePool", {product}, {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, padded[0]});
        model_.node("Flatten", {mean}, {"flat"});
        const std::string logits = layer("Gemm", {"flat", weights({37, 13 * 6 * 4})}, {{"transB", 1}});
        layer("Softmax", {logits});
        return model_.output(mean + "_bytes", ElementType::int8)
            .output(logits + "_bytes", ElementType::int8)
            .output(last_name() + "_bytes", ElementType::int8);
    }

private:
    [[nodiscard]] std::string last_name() const { return "v" + std::to_string(names_); }

    std::string weights(const Shape& shape) {
        ++names_;
        const std::string name = last_name();
        const Tensor bytes{ElementType::int8, shape};
        for (std::int8_t& byte : bytes.values<std::int8_t>())
            byte = static_cast<std::int8_t>(random_.between(-127, 127));
        const Tensor scales{ElementType::float32, {shape[0]}};
        for (float& scale : scales.values<float>())
            scale = static_cast<float>(random_.between(5, 12)) / 900 /
                    std::sqrt(static_cast<float>(shape.product(1, shape.size())));
        model_.initializer(name + "_bytes", bytes).initializer(name + "_scale", scales);
        model_.node("DequantizeLinear", {name + "_bytes", name + "_scale"}, {name}, {{"axis", 0}});
        return name;
    }

    /// A node whose result is quantized with the zero point `zero`.
    std::string layer(const char* op_type, const OnnxBuilder::Names& inputs,
                      const OnnxBuilder::Attributes& attributes = {}, const char* zero = "signed") {
        ++names_;
        const std::string name = last_name();
        model_.initializer(name + "_scale", make_tensor<float>({}, {0.012F / (1 + static_cast<float>(names_) / 5)}))
            .node(op_type, inputs, {name + "_real"}, attributes)
            .node("QuantizeLinear", {name + "_real", name + "_scale", zero}, {name + "_bytes"})
            .node("DequantizeLinear", {name + "_bytes", name + "_scale", zero}, {name});
        return name;
    }

    fused::Random random_{5};
    OnnxBuilder model_;
    int names_ = 0;
};

}  // namespace zant::test
