// How the layers of a `Model` are spelled, besides the bare operators and the `On<...>` of a chain.
#pragma once

#include <string_view>
#include <type_traits>

#include "../fusion/wiring.hpp"
#include "../ops/composite.hpp"
#include "../ops/conv.hpp"
#include "../ops/matmul.hpp"
#include "../ops/pool.hpp"
#include "../ops/quantize.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail::network {

/// A string literal as a template argument.
struct Name {
    static constexpr std::size_t capacity = 64;
    char text[capacity]{};

    template <std::size_t Size>
    constexpr Name(const char (&literal)[Size]) {  // NOLINT(google-explicit-constructor): "conv1" is a name.
        static_assert(Size <= capacity, "zant: a name has at most 63 characters");
        for (std::size_t i = 0; i < Size; ++i) text[i] = literal[i];
    }
};

/// The options of a convolution `Layer`: the sizes of its weights that the input does not give, and its attributes.
struct ConvOptions {
    Index channels = 0;
    /// If empty, 1 along every axis.
    Dims kernel_shape{};
    Dims strides{};
    Dims pads{};
    Dims dilations{};
    Index group = 1;
    AutoPad auto_pad = AutoPad::notset;
    Dims output_padding{};
    Dims output_shape{};
    bool bias = true;
    bool winograd = true;
};

struct GemmOptions {
    Index channels = 0;
    float alpha = 1;
    float beta = 1;
    bool transA = false;
    bool transB = false;
    bool bias = true;
};

struct MatMulOptions {
    Index channels = 0;
};

/// The options of an elementwise `Layer`, whose operands after the first are learned. They have one value for each
/// index of `axis`, unless `shape` is given.
template <class Op>
struct LearnedOptions {
    Index axis = 1;
    Dims shape{};
    Op attributes{};
};

/// The options that a `Layer` of this operator takes, with their defaults.
template <class Spelled>
consteval auto default_options() {
    using Op = OpOf<Spelled>;
    if constexpr (Convolves<Op>) {
        return ConvOptions{};
    } else if constexpr (Multiplies<Op>) {
        return std::conditional_t<std::is_same_v<Op, Gemm>, GemmOptions, MatMulOptions>{};
    } else if constexpr (Pools<Op> || Recurs<Op>) {
        return Op{}.attributes;
    } else if constexpr (Spelling<Spelled>::is_bare && arity_of<Op>() > 1) {
        return LearnedOptions<Op>{};
    } else {
        return Op{};
    }
}

template <class Spelled>
struct Defaults {
    using Options = decltype(default_options<Spelled>());
};

// The markers that Residual, Concat and Scope put around their contents in the flat list of layers.
struct Fork {};
struct AddForked {};
struct EndBranch {};
template <Index Axis>
struct JoinBranches {};
template <Name Prefix>
struct EnterScope {
    static constexpr std::string_view prefix = Prefix.text;
};
struct LeaveScope {};

}  // namespace detail::network

/// The shape of one of the model's inputs. They come first, and the layers begin with the first of them.
template <Index... Sizes>
struct Input {};

/// An `Input` of 8- or 16-bit integers, for a DequantizeLinear to read.
template <detail::QuantizedElement T, Index... Sizes>
struct InputOf {};

/// Makes the value at this point the model's next output. The last value is one in any case.
struct Output {};

/// An operator with a name and options. It learns what it needs besides its input, as NAME.weight and NAME.bias.
template <class Op, detail::network::Name LayerName,
          typename detail::network::Defaults<Op>::Options Options = detail::network::default_options<Op>()>
struct Layer {
    using Spelled = Op;
    static constexpr std::string_view name = LayerName.text;
    static constexpr typename detail::network::Defaults<Op>::Options options = Options;
};

/// y = x weight^T + bias along the last axis, with a weight of `Channels` x K as in PyTorch's Linear.
template <detail::network::Name LayerName, Index Channels>
struct Dense {
    using Spelled = Gemm;
    static constexpr std::string_view name = LayerName.text;
    static constexpr detail::network::GemmOptions options{.channels = Channels, .transB = true};
    static constexpr bool takes_any_rank = true;
};

/// Makes a matrix, whose rows are numbered by the axes before `axis`.
struct Flatten {
    Index axis = 1;
};

/// As in ONNX, 0 keeps a size and -1 takes what is left.
template <Index... Sizes>
struct Reshape {};

/// Without a permutation, reverses the axes.
template <Index... Permutation>
struct Transpose {};

/// y = x + Layers(x).
template <class... Layers>
struct Residual {
    using Expansion = List<detail::network::Fork, Layers..., detail::network::AddForked>;
};

/// Gives the value to each branch, a layer or a `List` of them, and joins the results along `Axis`.
template <Index Axis, class... Branches>
struct Concat {
    using Expansion =
        List<detail::network::Fork, List<Branches, detail::network::EndBranch>..., detail::network::JoinBranches<Axis>>;
};

/// Puts "PREFIX." before the names of its layers, so that one block can be used several times.
template <detail::network::Name Prefix, class... Layers>
struct Scope {
    using Expansion = List<detail::network::EnterScope<Prefix>, Layers..., detail::network::LeaveScope>;
};

/// Names the value at this point. The inputs have the names "input_0", "input_1" and so on.
template <detail::network::Name ValueName>
struct Keep {
    static constexpr std::string_view kept = ValueName.text;
};

/// The value that last got this name. It is an operand in `On<...>`, or a layer after which the model goes on from
/// there.
template <detail::network::Name ValueName>
struct From {
    static constexpr std::string_view wanted = ValueName.text;
};

/// The convolutions after it are computed directly. Winograd's algorithm is faster, but takes up to 4x the weights.
struct NoWinograd {};

}  // namespace zant::inline ZANT_TARGET
