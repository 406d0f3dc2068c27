// Builds the `Network` of a model of streams. It wraps the handlers of describe.hpp in the checks that a stream needs:
// every value is frames x channels, and no layer's result may depend on where a block ends.
#pragma once

#include "../../ops/recurrent_op.hpp"
#include "../describe.hpp"
#include "stream_layers.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

constexpr void add_causal_conv(Builder& builder, Node node, const CausalConv1D& op) {
    Fault& fault = builder.fault;
    const Shape x = builder.input_shape(node);
    check_channels(op.channels, fault);
    if (op.kernel_size < 1 || op.dilation < 1) fault.report("kernel_size and dilation must be at least 1");
    if (op.group != 1 && (op.group != x[1] || op.group != op.channels)) {
        fault.report("group is ", op.group, ", but must be 1, or else equal both the ", x[1], " input and the ",
                     op.channels, " output channels");
    }
    if (fault) return;
    node.shape = {x[0], op.channels};
    node.weights = builder.learn({op.channels, x[1] / op.group, op.kernel_size}, Learned::Form::exact, false);
    if (op.bias) node.bias = builder.learn({op.channels}, Learned::Form::exact, true);
    builder.add(node);
}

template <Recurs Op>
constexpr void add_recurrence(Builder& builder, Node node, const Op& op) {
    const Shape x = builder.input_shape(node);
    if (op.attributes.direction != Direction::forward) builder.fault.report("a stream can only be read forward");
    learn_recurrence(builder, node, op, {1, 1, x[1]});
    node.shape = {x[0], op.attributes.hidden_size};
    builder.add(node);
}

/// Checks the node that was added last, in the ways that do not depend on its operator.
constexpr void check_frames(Builder& builder) {
    const Node& node = builder.node_of(builder.current());
    if (node.shape.size() != 2 || node.shape[0] != builder.shape(Operand::result(0))[0])
        builder.fault.report("it gives ", node.shape, ", but in a stream every value is frames x channels");
    if (node.type != ElementType::float32) builder.fault.report("a stream holds floats");
    if (node.kind == Node::Kind::concat && node.axis != 1) builder.fault.report("streams are joined along axis 1");
    if (node.kind == Node::Kind::anchor && !node.link.operands[0].is(Operand::Kind::result))
        builder.fault.report("it reads only constants");
    if (!node.weights.is(Operand::Kind::none) && !node.weights.is(Operand::Kind::argument))
        builder.fault.report("in a stream, a product's weights must be learned");
    for (const Operand& operand : node.link.operands) {
        const Shape shape = builder.shape(operand);
        if (operand.is(Operand::Kind::argument) && shape.product() != shape.back())
            builder.fault.report("it learns ", shape, ", but in a stream all frames share their parameters");
    }
}

template <class Written>
constexpr void add_stream_operator(Builder& builder) {
    using Op = OperatorOf<Written>;
    constexpr Op op = object_of<Written>();
    constexpr const Sources& sources = sources_of<typename Parts<Written>::Spelled>;
    Fault& fault = builder.fault;
    if constexpr (Recurs<Op> || std::is_same_v<Op, CausalConv1D>) {
        const Node node = builder.open(link_for<Op>, true, sources, 1);
        if (!node.link.operands[0].is(Operand::Kind::result)) fault.report("it reads only constants");
        if (fault) return;
        if constexpr (Recurs<Op>) {
            add_recurrence(builder, node, op);
        } else {
            add_causal_conv(builder, node, op);
        }
    } else if constexpr (Anchor<Op> && !Multiplies<Op> && !AlongAxes<Op>) {
        fault.report("a stream has no kernel for it", Convolves<Op> ? ". Use CausalConv1D" : "");
    } else {
        if constexpr (AlongAxes<Op>) {
            if (op.along(builder.shape(builder.current()), fault) != Dims{1})
                fault.report("in a stream it must work along axis 1, the channels");
        } else if constexpr (std::is_same_v<Op, Gemm>) {
            if (op.attributes.transA) fault.report("transA would mix the frames of a stream");
        }
        if (!fault) add_operator<Written>(builder);
    }
}

template <class Written>
constexpr void add_to_stream(Builder& builder) {
    if constexpr (handler<Written>.type == "Input") {
        builder.fault.report("if one input is a Stream, all must be");
    } else if constexpr (Anchor<OperatorOf<Written>>) {
        add_stream_operator<Written>(builder);
    } else {
        handler<Written>.add(builder);
    }
    if (builder.fault) return;
    const Node::Kind kind = builder.node_of(builder.current()).kind;
    if (kind == Node::Kind::reshape || kind == Node::Kind::transpose)
        builder.fault.report("in a stream every value is frames x channels");
    check_frames(builder);
}

template <class Written>
inline constexpr EntryHandler stream_handler{handler<Written>.type, add_to_stream<Written>, handler<Written>.name};

template <Index Frames, Index Channels>
inline constexpr EntryHandler stream_handler<Stream<Frames, Channels>>{
    "Stream", [](Builder& builder) {
        builder.input({Frames, Channels});
        if (!builder.fault && builder.shape(Operand::result(0))[0] != Frames)
            builder.fault.report("all streams must have the same number of frames");
    }};

template <Index Frames, Index Channels, class Written>
inline constexpr const EntryHandler* handler_in<Stream<Frames, Channels>, Written> = &stream_handler<Written>;

}  // namespace zant::inline ZANT_TARGET::detail::network
