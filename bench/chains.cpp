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

template <bool ReadsSecond, class... Ops>
void enter_conv(const char* name, const ConvLayer& layer) {
    enter_both<Conv2D, Ops...>(layer.contest(name), [=]<class Chain>() -> Call {
        const Shape input{1, layer.inputs, layer.size, layer.size};
        const Shape output{1, layer.outputs, layer.output_size(), layer.output_size()};
        const Index pad = layer.kernel / 2;
        const auto chain = std::make_shared<Chain>(
            Conv2D{view(random_floats(layer.weights(), 0.2F).get(),
                        {layer.outputs, layer.inputs / layer.groups, layer.kernel, layer.kernel}),
                   view(random_floats(layer.outputs).get(), {layer.outputs}),
                   {.strides = {layer.stride, layer.stride},
                    .pads = {pad, pad, pad, pad},
                    .group = layer.groups,
                    .winograd = layer.winograd}});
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
            return [=, b = random_floats(shape.product()), y = random_floats(shape.product())] {
                if constexpr (Inputs == 2) {
                    Chain{}(view(b.get(), shape), view(a.get(), shape), view(y.get(), shape));
                } else {
                    Chain{}(view(a.get(), shape), view(y.get(), shape));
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
    enter_elementwise<2, Add, Relu>("Add,Relu");
    enter_elementwise<2, Sub, Tanh>("Sub,Tanh");
    enter_elementwise<2, Mul, Relu6>("Mul,Relu6");
    enter_elementwise<2, Div, Clip>("Div,Clip");
    enter_elementwise<1, Sqrt, Reciprocal>("Sqrt,Reciprocal");
#if defined(ZANT_BENCH_ONEDNN)
    enter_onednn();
#endif
}

}  // namespace bench
