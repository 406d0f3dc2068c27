// `Fuse`, `Model` and the walker must arrive at the same step for the same chain: the same instantiation of
// `run_kernel`, with the same parameters, over the same grid.
#pragma once

#include <cstdint>
#include <set>
#include <zant/fused.hpp>
#include <zant/model.hpp>

#include "net.hpp"

namespace zant::test::doors {

using detail::Link;
using detail::Links;
using detail::Operand;
using detail::text;
using detail::network::ConvOptions;

/// A chain's input, and the options of its anchor if it has one. `x` is given in the order in which it lies in memory.
struct Case {
    Dims x;
    bool is_channels_last = false;
    ConvOptions options{};

    [[nodiscard]] constexpr Layout input() const {
        return is_channels_last ? detail::transposed(detail::dense(x), {0, 3, 1, 2}) : detail::dense(x);
    }
};

template <auto... Values>
struct Cases {};

constexpr ConvOptions padded(Index channels, Index group = 1) {
    return {.channels = channels, .kernel_shape = {3, 3}, .pads = {1, 1, 1, 1}, .group = group};
}

// Template arguments are numbers, since a struct as one would fill every symbol and message.
inline constexpr Case cases[]{
    {{1, 3, 20, 40}, false, {.channels = 16, .kernel_shape = {3, 3}, .strides = {2, 2}}},
    {{2, 9, 7, 24}, true, {.channels = 40}},
    {{1, 9, 9, 24}, true, padded(24, 24)},
    {{1, 28, 28, 32}, true, padded(32)},
    {{1, 4, 4, 128}, true, padded(128)},
    // Sums of this many bytes would not be exact in floats.
    {{1, 8, 270, 1}, false, {.channels = 8, .kernel_shape = {260, 1}, .group = 8}},
    {{1, 70}, false, {.channels = 33}},
    {{100, 24}, false, {.channels = 16}},
    {{5, 37}},
    {{1, 6, 6, 3}, true},
    {{1, 1, 1, 64}, true, padded(64)},
    {{1, 2, 16, 32}, false, padded(2, 2)},
};
using ConvCases = Cases<0, 1, 2, 3, 4, 5, 10, 11>;
using ProductCases = Cases<6, 7>;
using MapCases = Cases<8, 9>;

/// What a door has planned. `parameters` and `function` are compared by the walker's description of the kernel.
struct Found {
    detail::Launch::Function function;
    const void* parameters;
    detail::Grid grid;
};

/// The tensors of a chain in one case. All hold zeros, but for the scales.
struct Tensors {
    Case given;
    Shape weights;
    Shape result;
    bool has_byte_weights;
    std::vector<float> zeros = std::vector<float>(1 << 18);
    std::vector<float> ones = std::vector<float>(256, 1);

    [[nodiscard]] detail::Weights weights_view() const {
        if (!has_byte_weights) return view(zeros, weights);
        return dequantized(view(reinterpret_cast<const std::int8_t*>(zeros.data()), weights),
                           view(ones, {given.options.channels}));
    }
};

template <class Op>
constexpr bool has(Links links) {
    return std::ranges::any_of(links, detail::is<Op>);
}

constexpr Shape weights_shape(const Case& given, Links links) {
    const Index inputs = given.input().shape[1];
    const ConvOptions& options = given.options;
    if (has<Gemm>(links)) return {inputs, options.channels};
    if (!has<Conv2D>(links)) return {};
    return detail::concatenated({options.channels, inputs / options.group},
                                options.kernel_shape.empty() ? Dims{1, 1} : options.kernel_shape);
}

constexpr Shape result_shape(const Case& given, Links links) {
    const Shape x = given.input().shape;
    detail::Fault fault;
    if (has<Gemm>(links)) return {x[0], given.options.channels};
    if (!has<Conv2D>(links)) return x;
    return detail::resolve_conv(x, weights_shape(given, links), nullptr, attributes_of(given.options), false, fault)
        .output_shape(x);
}

constexpr bool is_bytes(Links links, Index argument) {
    return detail::is_read_as(true, links, Operand::argument(argument));
}

/// Adds the anchor's weights and bias, and returns its attributes.
inline OnnxBuilder::Attributes add_weights(OnnxBuilder& builder, const Tensors& tensors, bool is_conv) {
    const ConvOptions& options = tensors.given.options;
    const auto zeros = [](const Shape& shape) { return fused::Array{shape}; };
    builder.initializer("bias", nets::to_tensor(zeros({options.channels})));
    if (tensors.has_byte_weights) {
        builder.initializer("bytes", nets::to_tensor(zeros(tensors.weights), ElementType::int8));
        builder.initializer("scales", nets::to_tensor(zeros({options.channels}) + fused::scalar(1)));
        builder.node("DequantizeLinear", {"bytes", "scales"}, {"weights"}, {{"axis", is_conv ? 0 : 1}});
    } else {
        builder.initializer("weights", nets::to_tensor(zeros(tensors.weights)));
    }
    if (!is_conv) return {};
    return {{"strides", Dims(options.strides.empty() ? Dims{1, 1} : options.strides)},
            {"pads", Dims(options.pads.empty() ? Dims{0, 0, 0, 0} : options.pads)},
            {"group", options.group}};
}

/// Writes the chain as ONNX nodes, and plans those.
inline std::shared_ptr<const detail::Specialization> through_walker(const Tensors& tensors, Links links,
                                                                    std::span<const std::string_view> labels) {
    OnnxBuilder builder;
    builder.opset(21);
    std::vector<Tensor> inputs;
    for (Index i = 0; i < detail::count_arguments(links); ++i) {
        inputs.emplace_back(is_bytes(links, i) ? ElementType::uint8 : ElementType::float32,
                            i == 0 ? tensors.given.x : tensors.result);
        builder.input(i == 0 ? "stored" : text("x", i), inputs.back().shape(), inputs.back().type());
    }
    builder.node("Transpose", {"stored"}, {"x0"},
                 {{"perm", Dims(tensors.given.is_channels_last ? Dims{0, 3, 1, 2}
                                                               : detail::row_major_order(tensors.given.x.size()))}});
    for (const int number : {0, 1, 6}) builder.initializer(text(number), nets::to_tensor(fused::scalar(number)));

    for (Index i = 0; i < detail::size_of(links); ++i) {
        std::vector<std::string> operands;
        for (const Operand& operand : std::span{links[i].operands}.first(links[i].arity))
            operands.push_back(text(operand.is(Operand::Kind::result) ? "y" : "x", operand.index));
        std::string op{labels[i]};
        OnnxBuilder::Attributes attributes;
        if (links[i].is_anchor) attributes = add_weights(builder, tensors, op == "Conv2D");
        if (links[i].is_anchor) operands.insert(operands.end(), {"weights", "bias"});
        if (op == "Relu6") operands.insert(operands.end(), {"0", "6"});
        if (op.ends_with("Linear")) operands.emplace_back("1");
        builder.node(op == "Conv2D" ? "Conv" : (op == "Relu6" ? "Clip" : op), operands, {text("y", i)}, attributes);
    }
    return nets::plan_of(load_onnx(builder.output(text("y", detail::size_of(links) - 1)).bytes()), inputs);
}

/// `Planned` is what the call leaves in the chain; the last step does the chain's work.
template <class... Spelled>
void through_fuse(Tensors& tensors, const std::function<void(const Found&)>& use) {
    static constexpr auto links = detail::wired<Spelled...>;
    using Chain = FuseWith<Extend<Standard, AllKernels>, Spelled...>;
    const View<const float> bias = view(tensors.zeros, {tensors.given.options.channels});
    const Chain chain = [&] {
        if constexpr (has<Conv2D>(links))
            return Chain{Conv2D{tensors.weights_view(), bias, attributes_of(tensors.given.options)}};
        else if constexpr (has<Gemm>(links))
            return Chain{Gemm{tensors.weights_view(), bias}};
        else
            return Chain{};
    }();
    std::vector<float> output(tensors.result.product());
    const auto input = [&]<Index Position> {
        using Element = std::conditional_t<is_bytes(links, Position), std::uint8_t, float>;
        return View<const Element>{reinterpret_cast<const Element*>(tensors.zeros.data()),
                                   Position == 0 ? tensors.given.input() : detail::dense(tensors.result)};
    };
    using Result = std::conditional_t<has<QuantizeLinear>(links), std::uint8_t, float>;
    detail::with_indices<detail::count_arguments(links)>([&]<std::size_t... I> {
        chain(input.template operator()<I>()..., view(reinterpret_cast<Result*>(output.data()), tensors.result));
    });
    const detail::CallStep* step = kept_plan(chain).plan.steps;
    while (step->next != nullptr) step = step->next;
    use({step->launch.function, step->launch.kernel, step->grid});
}

template <class Spelled, Index Number>
struct AsLayer : std::type_identity<Spelled> {};
template <Index Number>
struct AsLayer<Conv2D, Number> : std::type_identity<Layer<Conv2D, "anchor", cases[Number].options>> {};
template <Index Number>
struct AsLayer<Gemm, Number> : std::type_identity<Layer<Gemm, "anchor", {.channels = cases[Number].options.channels}>> {
};

template <bool IsBytes, Index... Sizes>
using InputFor = std::conditional_t<IsBytes, InputOf<std::uint8_t, Sizes...>, Input<Sizes...>>;

template <Index Number, Index Position, class... Spelled>
auto input_layer() {
    static constexpr auto links = detail::wired<Spelled...>;
    static constexpr Shape shape = Position == 0 ? cases[Number].x : result_shape(cases[Number], links);
    return detail::with_indices<shape.size()>(
        []<std::size_t... I> { return InputFor<is_bytes(links, Position), shape[I]...>{}; });
}

template <const auto& Step>
Found found_in() {
    using Runner = detail::StepRunner<Step>;
    return {detail::run_kernel<typename Runner::Kernel, typename Runner::Activation>, &Runner::kernel, Runner::grid};
}

template <Index Number, class... Spelled>
Found through_model() {
    const auto net = detail::with_indices<detail::count_arguments(detail::wired<Spelled...>)>([]<std::size_t... I> {
        using Turn = std::conditional_t<cases[Number].is_channels_last, Transpose<0, 3, 1, 2>, List<>>;
        return Model<decltype(input_layer<Number, I, Spelled...>())..., Turn,
                     typename AsLayer<Spelled, Number>::type...>{};
    });
    using Planned = decltype(constant_steps(net));
    return found_in<Planned::template At<Planned::names.size() - 1>::step>();
}

inline void check_same(const detail::PlannedStep& walkers, const Found& other, const char* door) {
    const detail::KernelType& type = *walkers.kernel_type;
    INFO(std::string{door}, " differs from the walker's ", std::string{type.name}, " in ", walkers.name(), ", ",
         text(walkers.result.shape));
    REQUIRE(bool{other.function == walkers.launch.function});
    CHECK(type.literal(other.parameters) == type.literal(walkers.kernel.data()));
    CHECK(detail::literal(other.grid) == detail::literal(walkers.grid));
}

/// Adds the name of each kernel that it meets to `met`.
template <class... Spelled, auto... Numbers>
void check_chain(Cases<Numbers...> /*cases*/, std::set<std::string>& met) {
    static constexpr auto links = detail::wired<Spelled...>;
    static constexpr std::string_view labels[]{detail::label_of<detail::OpOf<Spelled>>()...};
    // A `Model` has tables only beside integer layers, which the last test case covers.
    constexpr bool is_table =
        detail::MapsIntegers<detail::Written<Spelled...>> && !has<Conv2D>(links) && !has<Gemm>(links);
    for (const auto& [number, model] : {std::pair{Numbers, through_model<Numbers, Spelled...>()}...}) {
        Tensors tensors{cases[number], weights_shape(cases[number], links), result_shape(cases[number], links),
                        is_bytes(links, 0)};
        const auto planned = through_walker(tensors, links, labels);
        const detail::PlannedStep& step = *planned->plan.steps.back();
        met.insert(detail::portable_name(step.kernel_type->name));
        through_fuse<Spelled...>(tensors, [&](const Found& found) { check_same(step, found, "Fuse"); });
        if (!is_table) check_same(step, model, "Model");
    }
}

/// A chain as it is listed, and between the conversions that make it one of bytes.
template <class... Spelled>
void check_entry(std::type_identity<Fuse<Spelled...>> /*entry*/, std::set<std::string>& met) {
    static constexpr auto links = detail::wired<Spelled...>;
    using Own =
        std::conditional_t<has<Conv2D>(links), ConvCases, std::conditional_t<has<Gemm>(links), ProductCases, MapCases>>;
    check_chain<Spelled...>(Own{}, met);
    if constexpr (!has<QuantizeLinear>(links))
        check_chain<DequantizeLinear, Spelled..., QuantizeLinear>(
            std::conditional_t<links[0].is_anchor, Own, Cases<9>>{}, met);
}

TEST_CASE("every chain of the catalog gets the same step through all three doors") {
    std::set<std::string> met;
    [&]<class... Entries>(List<Entries...>) {
        (check_entry(std::type_identity<Entries>{}, met), ...);
    }(detail::StandardCatalog{});

    // The cases must reach every kernel that the lowering can choose for these anchors.
    [&]<class... Kernels>(List<Kernels...>) {
        for (const std::string_view name : {detail::qualified_name<Kernels>()...}) {
            const bool widens = name.find("IntegerWinograd") < name.size() || name.find("Widened") < name.size();
            const bool is_chosen_here = !widens || detail::native_target.widens_bytes;
            CHECK_MESSAGE(met.contains(detail::portable_name(name)) == is_chosen_here, std::string{name});
        }
    }(detail::Join<detail::KernelsOf<detail::ConvAnchor>, detail::KernelsOf<detail::IntegerAnchor>,
                   detail::KernelsOf<detail::ProductAnchor>>{});
}

TEST_CASE("beside an integer layer, a Model looks bytes up as the walker does") {
    using Chain = List<DequantizeLinear, Sqrt, Reciprocal, QuantizeLinear>;
    using Planned =
        decltype(constant_steps(Model<InputOf<std::uint8_t, 5, 37>, Chain, DequantizeLinear, Dense<"next", 2>>{}));
    constexpr auto links = detail::wired<DequantizeLinear, Sqrt, Reciprocal, QuantizeLinear>;
    constexpr std::string_view labels[]{"DequantizeLinear", "Sqrt", "Reciprocal", "QuantizeLinear"};
    const auto planned = through_walker({cases[8], {}, cases[8].x, true}, links, labels);
    check_same(*planned->plan.steps.back(), found_in<Planned::At<0>::step>(), "Model");
}

}  // namespace zant::test::doors
