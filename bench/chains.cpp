// Every chain, fused and unfused.
#include <zant/fused.hpp>

#include "layers.hpp"

namespace bench {
namespace {

using namespace zant;

/// `prepare` takes the chain's class as a template argument.
template <class... Ops, class Prepare>
void enter_both(const Contest& contest, Prepare prepare) {
    enter(contest, "fused", [=] { return prepare.template operator()<Fuse<Ops...>>(); });
    enter(contest, "unfused", [=] { return prepare.template operator()<Unfused<Ops...>>(); });
}

Shape weights_shape(const ConvLayer& layer) {
    return {layer.outputs, layer.inputs / layer.groups, layer.kernel, layer.kernel};
}

ConvAttributes attributes_of(const ConvLayer& layer) {
    return {.strides = Dims::filled(2, layer.stride),
            .pads = Dims::filled(4, layer.kernel / 2),
            .group = layer.groups,
            .winograd = layer.winograd};
}

template <bool ReadsSecond, class... Ops>
void enter_conv(const char* name, const ConvLayer& layer) {
    enter_both<Conv2D, Ops...>(layer.contest(name), [=]<class Chain>() -> Call {
        const Shape input{1, layer.inputs, layer.size, layer.size};
        const Shape output{1, layer.outputs, layer.output_size(), layer.output_size()};
        const auto chain = std::make_shared<Chain>(
            Conv2D{view(random_floats(layer.weights(), 0.2F).get(), weights_shape(layer)),
                   view(random_floats(layer.outputs).get(), {layer.outputs}), attributes_of(layer)});
        return [=, x = random_floats(input.product()), other = random_floats(output.product()),
                y = random_floats(output.product())] {
            const View<float> image = layer.inputs == 3 ? nchw(x.get(), input) : nhwc(x.get(), input);
            if constexpr (ReadsSecond) {
                (*chain)(image, nhwc(other.get(), output), nhwc(y.get(), output));
            } else {
                (*chain)(image, nhwc(y.get(), output));
            }
        };
    });
}

void enter_dense(const DenseLayer& layer) {
    const Shape input{layer.rows, layer.depth};
    const Shape weights{layer.depth, layer.columns};
    const Shape output{layer.rows, layer.columns};
    enter_both<Gemm, Relu>(layer.contest("Gemm,Relu"), [=]<class Chain>() -> Call {
        const auto chain = std::make_shared<Chain>(Gemm{view(random_floats(weights.product()).get(), weights),
                                                        view(random_floats(layer.columns).get(), {layer.columns})});
        return [=, x = random_floats(input.product()), y = random_floats(output.product())] {
            (*chain)(view(x.get(), input), view(y.get(), output));
        };
    });
    enter_both<MatMul, Add>(layer.contest("MatMul,Add"), [=]<class Chain>() -> Call {
        const auto chain = std::make_shared<Chain>(MatMul{view(random_floats(weights.product()).get(), weights)});
        return [=, x = random_floats(input.product()), bias = random_floats(layer.columns),
                y = random_floats(output.product())] {
            (*chain)(view(x.get(), input), view(bias.get(), {layer.columns}), view(y.get(), output));
        };
    });
}

/// MobileNetV2's block: expand six times, filter each channel, project, and add the input.
void enter_inverted_residual(Index channels, Index size) {
    const Index wide = 6 * channels;
    const Shape shape{1, channels, size, size};
    const Contest contest{"InvertedResidual " + std::to_string(channels) + "@" + std::to_string(size),
                          2.0 * static_cast<double>((2 * channels + 9) * wide * size * size)};
    enter_both<Conv2D, Relu6, Conv2D, Relu6, Conv2D, On<Add, Last, Arg<0>>>(contest, [=]<class Chain>() -> Call {
        const auto weights = random_floats(wide * channels, 0.2F);
        const auto chain = std::make_shared<Chain>(
            Conv2D{view(weights.get(), {wide, channels, 1, 1})},
            Conv2D{view(weights.get(), {wide, 1, 3, 3}), {}, {.pads = {1, 1, 1, 1}, .group = wide}},
            Conv2D{view(weights.get(), {channels, wide, 1, 1})});
        return [=, x = random_floats(shape.product()), y = random_floats(shape.product())] {
            (*chain)(nhwc(x.get(), shape), nhwc(y.get(), shape));
        };
    });
}

/// A transformer's MLP, four times as wide as its tokens, with the residual.
void enter_mlp(Index tokens, Index width) {
    const Shape shape{tokens, width};
    const Contest contest{"MLP " + std::to_string(tokens) + "x" + std::to_string(width),
                          16.0 * static_cast<double>(tokens * width * width)};
    enter_both<Gemm, Gelu, Gemm, On<Add, Last, Arg<0>>>(contest, [=]<class Chain>() -> Call {
        const auto weights = random_floats(4 * width * width, 0.1F);
        const auto chain = std::make_shared<Chain>(Gemm{view(weights.get(), {width, 4 * width})},
                                                   Gemm{view(weights.get(), {4 * width, width})});
        return [=, x = random_floats(shape.product()), y = random_floats(shape.product())] {
            (*chain)(view(x.get(), shape), view(y.get(), shape));
        };
    });
}

/// Bytes that are the same in every run.
template <class T>
std::shared_ptr<T> random_bytes(Index count) {
    const std::shared_ptr<float> floats = random_floats(count, 255);
    auto* const bytes = reinterpret_cast<T*>(floats.get());
    for (Index i = 0; i < count; ++i) bytes[i] = static_cast<T>(static_cast<int>(floats.get()[i]));
    return {floats, bytes};
}

constexpr DequantizeLinear dequantize{0.02F, 120};
constexpr QuantizeLinear quantize{0.05F, std::uint8_t{110}};

/// Unfused, the convolution runs on floats between the two conversions.
template <class... Ops>
void enter_quantized_conv(const char* name, const ConvLayer& layer) {
    enter_both<DequantizeLinear, Conv2D, Ops..., QuantizeLinear>(layer.contest(name), [=]<class Chain>() -> Call {
        const Shape input{1, layer.inputs, layer.size, layer.size};
        const Shape output{1, layer.outputs, layer.output_size(), layer.output_size()};
        const auto weights = random_bytes<std::int8_t>(layer.weights());
        const auto bias = random_floats(layer.outputs);
        const auto chain =
            std::make_shared<Chain>(dequantize,
                                    Conv2D{dequantized(view(weights.get(), weights_shape(layer)), 0.001F),
                                           view(bias.get(), {layer.outputs}), attributes_of(layer)},
                                    quantize);
        return [=, x = random_bytes<std::uint8_t>(input.product()), y = random_bytes<std::uint8_t>(output.product())] {
            (*chain)(layer.inputs == 3 ? nchw(x.get(), input) : nhwc(x.get(), input), nhwc(y.get(), output));
        };
    });
}

void enter_quantized_dense(const DenseLayer& layer) {
    enter_both<DequantizeLinear, MatMul, QuantizeLinear>(layer.contest("DQ,MatMul,Q"), [=]<class Chain>() -> Call {
        const auto weights = random_bytes<std::int8_t>(layer.depth * layer.columns);
        const auto chain = std::make_shared<Chain>(
            dequantize, MatMul{dequantized(view(weights.get(), {layer.depth, layer.columns}), 0.001F)}, quantize);
        return [=, x = random_bytes<std::uint8_t>(layer.rows * layer.depth),
                y = random_bytes<std::uint8_t>(layer.rows * layer.columns)] {
            (*chain)(view(x.get(), {layer.rows, layer.depth}), view(y.get(), {layer.rows, layer.columns}));
        };
    });
}

template <Index Inputs, class... Ops>
void enter_quantized_elementwise(const std::string& name) {
    constexpr Index count = Index{64} * 112 * 112;
    enter_both<DequantizeLinear, Ops..., QuantizeLinear>(
        {name + " 64@112", 0, (Inputs + 1) * count}, []<class Chain>() -> Call {
            return [chain = std::make_shared<Chain>(dequantize, quantize), a = random_bytes<std::uint8_t>(count),
                    b = random_bytes<std::uint8_t>(count), y = random_bytes<std::uint8_t>(count)] {
                if constexpr (Inputs == 2) {
                    (*chain)(view(a.get(), {count}), view(b.get(), {count}), view(y.get(), {count}));
                } else {
                    (*chain)(view(a.get(), {count}), view(y.get(), {count}));
                }
            };
        });
}

/// On the feature maps of a ResNet's first block, which are larger than any L2 together, and of a later one.
template <Index Inputs, class... Ops>
void enter_elementwise(const std::string& name) {
    for (const Index size : {112, 14}) {
        const Shape shape{1, 64, size, size};
        const Contest contest{name + " 64@" + std::to_string(size), 0,
                              static_cast<double>((Inputs + 1) * shape.product() * 4)};
        enter_both<Ops...>(contest, [=]<class Chain>() -> Call {
            const auto a = random_floats(shape.product());
            // Positive, for the roots.
            for (Index i = 0; i < shape.product(); ++i) a.get()[i] += 1;
            return [=, chain = Chain{}, b = random_floats(shape.product()), y = random_floats(shape.product())] {
                if constexpr (Inputs == 2) {
                    chain(view(b.get(), shape), view(a.get(), shape), view(y.get(), shape));
                } else {
                    chain(view(a.get(), shape), view(y.get(), shape));
                }
            };
        });
    }
}

}  // namespace

void enter_contests() {
    for (const ConvLayer& layer : conv_layers) enter_conv<false, Sigmoid, Mul>("Conv,Sigmoid,Mul", layer);
    enter_conv<true, Sigmoid, On<Mul, Last, Arg<1>>>("Conv,Sigmoid,Mul(other)", {"YOLOX", 32, 32, 104, 1});
    enter_conv<true, Add, Relu>("Conv,Add,Relu", {"ResNet-18", 64, 64, 56, 3});
    for (const DenseLayer& layer : dense_layers) enter_dense(layer);
    enter_inverted_residual(24, 56);
    enter_inverted_residual(64, 14);
    enter_mlp(128, 384);
    enter_elementwise<2, Add, Relu>("Add,Relu");
    enter_elementwise<2, Sub, Tanh>("Sub,Tanh");
    enter_elementwise<2, Mul, Relu6>("Mul,Relu6");
    enter_elementwise<2, Div, Clip>("Div,Clip");
    enter_elementwise<1, Sqrt, Reciprocal>("Sqrt,Reciprocal");
    for (const ConvLayer& layer : conv_layers) {
        if (layer.winograd) enter_quantized_conv<Relu>("DQ,Conv,Relu,Q", layer);
    }
    enter_quantized_conv<Sigmoid, Mul>("DQ,Conv,Sigmoid,Mul,Q", {"YOLOX", 32, 32, 104, 1});
    for (const DenseLayer& layer : dense_layers) enter_quantized_dense(layer);
    enter_quantized_elementwise<1, Sigmoid>("DQ,Sigmoid,Q");
    enter_quantized_elementwise<2, On<DequantizeLinear, Arg<1>>, On<Add, Result<0>, Last>, Relu>("DQ,DQ,Add,Relu,Q");
#if defined(ZANT_BENCH_ONEDNN)
    enter_onednn();
#endif
}

}  // namespace bench
