// oneDNN with post-ops, on one thread and in the layouts that it prefers. Versions 2 and 3 spell some calls
// differently.
#if __has_include(<oneapi/dnnl/dnnl.hpp>)
#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>

#include "layers.hpp"

namespace bench {
namespace {

using dnnl::memory;

memory::desc any_layout(const memory::dims& shape) { return {shape, memory::data_type::f32, memory::format_tag::any}; }

template <class Primitive, class... Arguments>
Call prepare(dnnl::algorithm activation, float alpha, const Arguments&... arguments) {
    const dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::post_ops post_ops;
    dnnl::primitive_attr attributes;
#if DNNL_VERSION_MAJOR < 3
    post_ops.append_eltwise(1, activation, alpha, 0);
    attributes.set_post_ops(post_ops);
    const typename Primitive::primitive_desc chosen{
        {dnnl::prop_kind::forward_inference, arguments...}, attributes, engine};
#else
    post_ops.append_eltwise(activation, alpha, 0);
    attributes.set_post_ops(post_ops);
    const typename Primitive::primitive_desc chosen{engine, dnnl::prop_kind::forward_inference, arguments...,
                                                    attributes};
#endif
    const auto filled = [&](const memory::desc& layout) {
        memory tensor{layout, engine};
        const auto count = static_cast<Index>(layout.get_size() / sizeof(float));
        std::copy_n(random_floats(count, 0.2F).get(), count, static_cast<float*>(tensor.get_data_handle()));
        return tensor;
    };
    const std::unordered_map<int, memory> tensors{{DNNL_ARG_SRC, filled(chosen.src_desc())},
                                                  {DNNL_ARG_WEIGHTS, filled(chosen.weights_desc())},
                                                  {DNNL_ARG_BIAS, filled(chosen.bias_desc())},
                                                  {DNNL_ARG_DST, filled(chosen.dst_desc())}};
    return [engine, tensors, primitive = Primitive{chosen}, stream = dnnl::stream{engine}]() mutable {
        primitive.execute(stream, tensors);
        stream.wait();
    };
}

}  // namespace

void enter_onednn() {
    for (const ConvLayer& layer : conv_layers) {
        enter(layer.contest("Conv,Sigmoid,Mul"), "oneDNN", [=] {
            memory::dims weights{layer.outputs / layer.groups, layer.inputs / layer.groups, layer.kernel, layer.kernel};
            if (layer.groups > 1) weights.insert(weights.begin(), layer.groups);
            const memory::dims pads{layer.kernel / 2, layer.kernel / 2};
            return prepare<dnnl::convolution_forward>(
                dnnl::algorithm::eltwise_swish, 1, dnnl::algorithm::convolution_direct,
                any_layout({1, layer.inputs, layer.size, layer.size}), any_layout(weights), any_layout({layer.outputs}),
                any_layout({1, layer.outputs, layer.output_size(), layer.output_size()}),
                memory::dims{layer.stride, layer.stride}, pads, pads);
        });
    }
    for (const DenseLayer& layer : dense_layers) {
        enter(layer.contest("Gemm,Relu"), "oneDNN", [=] {
            return prepare<dnnl::inner_product_forward>(
                dnnl::algorithm::eltwise_relu, 0, any_layout({layer.rows, layer.depth}),
                any_layout({layer.columns, layer.depth}), any_layout({layer.columns}),
                any_layout({layer.rows, layer.columns}));
        });
    }
}

}  // namespace bench
#endif
