// Turns a model's layers from types into a `Network`.
//
//     Model<Layers...>  --Flat-->  List<Entries...>  --handler-->  a function for each entry  --describe-->  Network
//
// Flattening replaces nested layers (Residual, Concat, Scope) with their contents and markers around them. Each entry's
// handler then makes the calls to the `Builder` that add it to the network.
#pragma once

#include <string_view>
#include <type_traits>

#include "attention_layers.hpp"
#include "shapes.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Written>
struct Flattening {
    using Type = List<Written>;
};

template <class... Written>
struct Flattening<List<Written...>> {
    using Type = Join<typename Flattening<Written>::Type...>;
};

template <class Written>
    requires requires { typename Written::Expansion; }
struct Flattening<Written> : Flattening<typename Written::Expansion> {};

/// The layers as one flat list of entries.
template <class... Written>
using Flat = typename Flattening<List<Written...>>::Type;

/// An entry that is a `Layer` or a `Dense`, and so has a name and options.
template <class Written>
concept Named = requires { typename Written::Spelled; };

template <class Written>
concept IsDense = Written::takes_any_rank;

/// An entry's operator as it is spelled, its name and its options. A bare operator has no name and default options.
template <class Written>
struct Parts {
    using Spelled = std::conditional_t<std::is_same_v<Written, AddForked>, Add, Written>;
    static constexpr std::string_view name{};
    static constexpr typename Defaults<Spelled>::Options options{};
};

template <Named Written>
struct Parts<Written> : Written {};

template <class Written>
using OperatorOf = OpOf<typename Parts<Written>::Spelled>;

/// The entry's operator with its attributes. Weights are parameters of the network, so its views stay empty.
template <class Written>
constexpr OperatorOf<Written> object_of() {
    using Op = OperatorOf<Written>;
    constexpr auto options = Parts<Written>::options;
    if constexpr (Convolves<Op>) {
        return {.attributes = attributes_of(options)};
    } else if constexpr (std::is_same_v<Op, Gemm>) {
        return {.attributes = {options.alpha, options.beta, options.transA, options.transB}};
    } else if constexpr (Recurs<Op>) {
        return {.attributes = options};
    } else if constexpr (Multiplies<Op>) {
        return {};
    } else if constexpr (std::is_same_v<decltype(options), const LearnedOptions<Op>>) {
        return options.attributes;
    } else {
        return Op{options};
    }
}

/// The operands that an `On<...>` names.
template <class Spelled>
inline constexpr Sources sources_of;

template <class Op, class... Operands>
inline constexpr Sources sources_of<On<Op, Operands...>> = [] {
    Sources sources{.count = 0};
    [[maybe_unused]] const auto add = [&]<class Spelled> {
        const Index position = lesser(sources.count++, max_arity - 1);
        if constexpr (requires { Spelled::operand; }) sources.operands[position] = Spelled::operand;
        if constexpr (requires { Spelled::wanted; }) sources.names[position] = Spelled::wanted;
    };
    (add.template operator()<Operands>(), ...);
    return sources;
}();

/// A variable, so that the compiler evaluates it once for each operator.
template <class Op>
inline constexpr Link link_for = link_of<Op>();

/// Adds the node of an entry that is an operator, with the parameters that it learns.
template <class Written>
constexpr void add_operator(Builder& builder) {
    using Op = OperatorOf<Written>;
    constexpr const Sources& sources = sources_of<typename Parts<Written>::Spelled>;
    constexpr const auto& options = Parts<Written>::options;
    constexpr bool has_learned_operands = std::is_same_v<decltype(options), const LearnedOptions<Op>&>;
    constexpr bool learns = Named<Written> && (Multiplies<Op> ? sources.count < 2 : has_learned_operands);
    Node node = builder.open(link_for<Op>, Anchor<Op>, sources, learns ? 1 : arity_of<Op>() + Multiplies<Op>);
    if (builder.fault) return;
    if constexpr (Convolves<Op> || Multiplies<Op> || Pools<Op> || AlongAxes<Op> || Composite<Op>) {
        constexpr Op op = object_of<Written>();
        if constexpr (Convolves<Op>) {
            learn_filters(builder, node, options, spatial_rank(op, builder.input_shape(node)), Op::is_transposed);
        } else if constexpr (std::is_same_v<Op, Gemm>) {
            set_factors(builder, node, options, learns, !IsDense<Written>);
        } else if constexpr (Multiplies<Op>) {
            set_factors(builder, node, {.channels = options.channels, .bias = arity_of<Op>() == 2}, learns, false);
        } else if constexpr (Recurs<Op>) {
            learn_recurrence(builder, node, op, builder.input_shape(node));
        }
        add_anchor(builder, node, op);
    } else if constexpr (Attends<Op>) {
        builder.fault.report("write it as On<MatMul, Q, K>, Softmax, On<MatMul, Last, V>, which becomes one step");
    } else if constexpr (requires { Op::needs_stream; }) {
        builder.fault.report("it needs a model that begins with Stream<Frames, Channels>");
    } else if constexpr (Anchor<Op>) {
        builder.fault.report("a model has no kernel for this anchor");
    } else if constexpr (std::is_same_v<Op, QuantizeLinear> || std::is_same_v<Op, DequantizeLinear>) {
        add_conversion(builder, node, options);
    } else if constexpr (learns) {
        add_learned(builder, node, options.axis, options.shape);
    } else {
        add_elementwise(builder, node);
    }
}

/// An entry with its type erased, so that one loop can build the network.
struct EntryHandler {
    /// What messages call the entry. It is empty for entries that cannot fail.
    std::string_view type;
    void (*add)(Builder& builder);
    std::string_view name{};
};

template <class Written>
consteval EntryHandler make_handler() {
    if constexpr (requires { Written::kept; }) {
        return {"", [](Builder& builder) { builder.keep(); }, Written::kept};
    } else if constexpr (requires { Written::wanted; }) {
        return {"From", [](Builder& builder) { builder.continue_from(Written::wanted); }};
    } else if constexpr (requires { Written::prefix; }) {
        return {"", [](Builder& builder) { builder.enter_scope(); }, Written::prefix};
    } else if constexpr (std::is_same_v<OperatorOf<Written>, Flatten>) {
        return {"Flatten", [](Builder& builder) { add_flatten(builder, Parts<Written>::options.axis); },
                Parts<Written>::name};
    } else if constexpr (arity_of<OperatorOf<Written>>() > 0) {
        return {IsDense<Written> ? "Dense" : label_of<OperatorOf<Written>>(), add_operator<Written>,
                Parts<Written>::name};
    } else {
        return {short_name(qualified_name<Written>()),
                [](Builder& builder) { builder.fault.report("it is neither a layer nor an operator"); }};
    }
}

/// Ends a Residual: adds its input to the current value.
constexpr void add_forked(Builder& builder) {
    Node node = builder.open(link_for<Add>, false, sources_of<Add>, 1);
    node.link.operands[1] = builder.close_fork();
    add_elementwise(builder, node);
}

template <class Written>
inline constexpr EntryHandler handler = make_handler<Written>();

template <Index... Sizes>
inline constexpr EntryHandler handler<zant::Input<Sizes...>>{"Input",
                                                             [](Builder& builder) { builder.input({Sizes...}); }};
template <class T, Index... Sizes>
inline constexpr EntryHandler handler<InputOf<T, Sizes...>>{
    "Input", [](Builder& builder) { builder.input({Sizes...}, element_type_of<T>()); }};
template <Index... Sizes>
inline constexpr EntryHandler handler<Reshape<Sizes...>>{"Reshape",
                                                         [](Builder& builder) { add_reshape(builder, {Sizes...}); }};
template <Index... Axes>
inline constexpr EntryHandler handler<Transpose<Axes...>>{"Transpose",
                                                          [](Builder& builder) { add_transpose(builder, {Axes...}); }};
template <Index Axis>
inline constexpr EntryHandler handler<JoinBranches<Axis>>{"Concat",
                                                          [](Builder& builder) { builder.join_branches(Axis); }};
template <>
inline constexpr EntryHandler handler<zant::Output>{"Output", [](Builder& builder) { builder.output(); }};
template <>
inline constexpr EntryHandler handler<NoWinograd>{"", [](Builder& builder) { builder.winograd = false; }};
template <>
inline constexpr EntryHandler handler<Fork>{"", [](Builder& builder) { builder.fork(); }};
template <>
inline constexpr EntryHandler handler<AddForked>{"Residual", add_forked};
template <>
inline constexpr EntryHandler handler<EndBranch>{"", [](Builder& builder) { builder.end_branch(); }};
template <>
inline constexpr EntryHandler handler<LeaveScope>{"", [](Builder& builder) { builder.leave_scope(); }};

/// Builds the network. It stops at the first fault, which it leaves in the network with the name of the layer.
template <Index Entries>
constexpr Network<Entries> describe(const EntryHandler* const* handlers) {
    Network<Entries> network;
    const Index first = Entries > 0 && handlers[0]->type == "CompiledFor" ? 1 : 0;
    if (Entries == first || (handlers[first]->type != "Input" && handlers[first]->type != "Stream")) {
        network.fault.report("a model begins with the shape of its input, as in Input<1, 3, 32, 32>");
        return network;
    }
    Builder builder{network};
    Index culprit = 0;
    for (Index i = 0; i < Entries && !builder.fault; culprit = i++) {
        builder.begin_entry(handlers[i]->type, handlers[i]->name);
        handlers[i]->add(builder);
    }
    if (!builder.fault) culprit = builder.finish();
    if (builder.fault) network.fault = fault_in_layer(network.entries.items, culprit, builder.fault);
    for (Index id = 0; id < network.nodes.size && !network.fault; ++id) fuse_attention(network.nodes.items, id);
    return network;
}

/// The handler of `Written` in a model whose first entry is `First`. A model of streams has handlers of its own.
template <class First, class Written>
inline constexpr const EntryHandler* handler_in = &handler<Written>;

/// A model's `network`, and the types of its entries.
template <class Entries>
struct Description;

template <class... Entries>
struct Description<List<Entries...>> {
    using First = At<0, Entries..., void>;
    static constexpr const EntryHandler* handlers[]{handler_in<First, Entries>..., nullptr};
    static constexpr Network<sizeof...(Entries)> network = describe<sizeof...(Entries)>(handlers);

    template <Index Position>
    using EntryAt = At<Position, Entries...>;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
