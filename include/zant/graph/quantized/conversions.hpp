// QuantizeLinear and DequantizeLinear as primitives. With one constant scale and zero point, each is a single
// elementwise operator, and fuses like any other.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "../../ops/quantize.hpp"
#include "../operators/resample.hpp"
#include "dynamic_range_node.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline std::optional<std::int64_t> integer_scalar(const Graph& graph, ValueId id) {
    const Tensor& constant = graph[id].constant;
    if (constant.size() != 1 || constant.type() == ElementType::float32) return std::nullopt;
    return load_integer(constant.type(), constant.bytes().data(), 0);
}

/// A node's list of ONNX nodes is copied only up to this length, or a long run of nodes would take quadratic memory.
inline constexpr Index most_copied_sources = 64;

/// Adds ONNX nodes to those that the plan lists with the node that computes `id`, if there is such a node.
ZANT_COLD inline void add_sources(Graph& graph, ValueId id, const Indices& sources) {
    if (graph[id].producer < 0) return;
    Indices& own = graph.node_of(id).sources;
    own.insert(own.end(), sources.end() - lesser(std::ssize(sources), most_copied_sources), sources.end());
}

/// A scale or a zero point of a tensor of `shape`, as a scalar or so that it broadcasts along `axis`.
ZANT_COLD inline ValueId along_axis(Builder& builder, ValueId id, const Shape& shape, std::int64_t axis,
                                    const char* what) {
    const Shape own = builder.shape(id);
    if (own.product() == 1) return reshape(builder, id, {});
    const Index resolved = checked_axis(axis, shape);
    if (own.empty() || own.product() != shape[resolved] || !contains(own, shape[resolved])) {
        fail("the ", what, " is ", own, ", but must have 1 element, or ", shape[resolved], " for axis ", resolved,
             " of ", shape);
    }
    return reshape(builder, id, concatenated({shape[resolved]}, Dims::filled(shape.size() - 1 - resolved, 1)));
}

/// A scale or a zero point with an element for each block of `size` along the axis, repeated to the full `shape`.
ZANT_COLD inline ValueId by_blocks(Builder& builder, ValueId id, const Shape& shape, std::int64_t axis,
                                   std::int64_t size, const char* what) {
    const Index resolved = checked_axis(axis, shape);
    Dims times = Dims::filled(shape.size(), 1);
    times[resolved] = static_cast<Index>(std::min<std::int64_t>(size, greater(shape[resolved], 1)));
    Shape wanted = shape;
    wanted[resolved] = ceil_div(shape[resolved], times[resolved]);
    if (builder.shape(id) != wanted)
        fail("the ", what, " is ", builder.shape(id), ", but blocks of ", size, " in ", shape, " need ", wanted);
    return narrow(builder, repeat_elements(builder, id, times), resolved, 0, shape[resolved]);
}

/// Declines constant scales that are zero or not finite. Scales that arrive at run time are not checked.
ZANT_COLD inline void check_scales(const Graph& graph, ValueId id) {
    Fault fault;
    for (const float scale : graph[id].constant.values<float>()) check_scale(scale, fault);
    fault.raise_if_any();
}

/// Where a node's inputs hold the parameters of a tensor. An absent zero point is 0.
struct ParameterInputs {
    Index scale;
    Index zero_point;
    /// The axis along which they may change, if any.
    std::optional<std::int64_t> axis{};
    std::int64_t block_size = 0;
};

/// Checks the parameters of a tensor of `type` and `shape`. A `scale` of -1 stands for 1.
ZANT_COLD inline Quantization read_quantization(const Import& in, ElementType type, const Shape& shape,
                                                const ParameterInputs& where) {
    const auto fitted = [&](ValueId id, const char* what) {
        if (where.block_size > 0) return by_blocks(in, id, shape, *where.axis, where.block_size, what);
        if (!where.axis && in.builder.shape(id).product() != 1)
            fail("the ", what, " is ", in.builder.shape(id), ", but must be a scalar");
        return along_axis(in, id, shape, where.axis.value_or(0), what);
    };
    Quantization result{type, in.builder.scalar(1), typed_scalar(in, type, 0)};
    if (where.scale >= 0) {
        check_scales(in.graph(), in.float_input(where.scale));
        result.scale = fitted(in.input(where.scale), "scale");
    }
    if (in.has_input(where.zero_point)) result.zero_point = fitted(in.input(where.zero_point, type), "zero point");
    return result;
}

/// The operator that dequantizes, if the parameters are known scalars.
ZANT_COLD inline std::optional<DequantizeLinear> as_attributes(const Graph& graph, const Quantization& parameters) {
    const std::optional<float> scale = graph.scalar(parameters.scale);
    const std::optional<std::int64_t> zero = integer_scalar(graph, parameters.zero_point);
    if (!scale || !zero) return std::nullopt;
    return DequantizeLinear{*scale, static_cast<float>(*zero)};
}

/// Whether both are the same known scalars.
ZANT_COLD inline bool are_equal(const Graph& graph, const Quantization& a, const Quantization& b) {
    const std::optional<DequantizeLinear> first = as_attributes(graph, a);
    const std::optional<DequantizeLinear> second = as_attributes(graph, b);
    return a.type == b.type && first && second && first->scale == second->scale &&
           first->zero_point == second->zero_point;
}

ZANT_COLD inline bool is_per_tensor(const Graph& graph, const Quantization& parameters) {
    return graph[parameters.scale].shape.empty() && graph[parameters.zero_point].shape.empty();
}

/// An elementwise node whose operand or result holds integers.
ZANT_COLD inline ValueId convert(Builder& builder, const Instance& instance, ValueId x, ElementType result) {
    ElementwiseNode node;
    node.instance = instance;
    return builder.add(node, {x}, result, builder.shape(x));
}

/// The result remembers its origin, so that a reader can take the integers instead.
ZANT_COLD inline ValueId dequantize(Builder& builder, const Quantized& x) {
    const Quantization& parameters = x.parameters;
    const std::optional<DequantizeLinear> op =
        is_quantized(parameters.type) ? as_attributes(builder.graph(), parameters) : std::nullopt;
    ValueId result = is_quantized(parameters.type) ? convert(builder, instance_of(op.value_or(DequantizeLinear{})),
                                                             x.integers, ElementType::float32)
                                                   : cast(builder, x.integers, ElementType::float32);
    if (!op) {
        result = apply<Sub>(builder, {result, cast_zero_point(builder, parameters.zero_point, ElementType::float32)});
        result = apply<Mul>(builder, {result, parameters.scale});
    }
    if (!builder.options().fuse) return result;
    add_sources(builder.graph(), result, x.sources);
    auto origin = std::make_shared<Quantized>(x);
    origin->sources.erase(origin->sources.begin(),
                          origin->sources.end() - lesser(std::ssize(x.sources), most_copied_sources));
    origin->sources.push_back(builder.source());
    builder.graph().values[result].origin = std::move(origin);
    return result;
}

ZANT_COLD inline ValueId quantize_directly(Builder& builder, ValueId x, const Quantization& parameters) {
    Graph& graph = builder.graph();
    const ElementType type = parameters.type;
    const std::optional<DequantizeLinear> known = as_attributes(graph, parameters);
    if (!known) {
        x = apply<Round>(builder, {apply<Div>(builder, {x, parameters.scale})});
        x = apply<Add>(builder, {x, cast_zero_point(builder, parameters.zero_point, ElementType::float32)});
        return convert(builder, instance_of(QuantizeLinear{1, 0, lowest_of(type), highest_of(type)}), x, type);
    }
    const std::shared_ptr<const Quantized> origin = graph[x].origin;
    if (!origin || !are_equal(graph, origin->parameters, parameters)) {
        return convert(builder,
                       instance_of(QuantizeLinear{known->scale, known->zero_point, lowest_of(type), highest_of(type)}),
                       x, type);
    }
    // This QuantizeLinear undoes the DequantizeLinear before it, so the result is the original integers. If those are
    // an input, a view is added, so that the plan has a node to list the two with.
    ValueId same = origin->integers;
    if (graph[same].producer < 0) same = add_view(builder, same, ViewNode{}, builder.shape(same));
    add_sources(graph, same, origin->sources);
    add_sources(graph, same, {builder.source()});
    return same;
}

/// Quantizes the inputs of a Concat instead of its result, if some were dequantized, so that no floats are stored.
ZANT_COLD inline ValueId quantize_concat_inputs(Builder& builder, ValueId x, const Quantization& parameters) {
    Graph& graph = builder.graph();
    Node concatenation = graph.node_of(x);
    if (std::none_of(concatenation.inputs.begin(), concatenation.inputs.end(),
                     [&](ValueId id) { return graph[id].origin != nullptr; })) {
        return quantize_directly(builder, x, parameters);
    }
    for (ValueId& id : concatenation.inputs) id = quantize_directly(builder, id, parameters);
    const ValueId result = concat(builder, concatenation.inputs, concatenation.as<ConcatNode>()->axis);
    add_sources(graph, result, concatenation.sources);
    return result;
}

/// Moves the QuantizeLinear in front of the Transposes and Reshapes that lead to `x`, so that it fuses with the step
/// that computes the elements. Unary operators between those views move with it.
ZANT_COLD inline ValueId quantize_before_views(Builder& builder, ValueId x, const Quantization& parameters) {
    // Bounds the search, so that planning stays linear.
    constexpr std::size_t longest = 8;
    Graph& graph = builder.graph();
    std::vector<Node> path;
    for (ValueId id = x; path.size() < longest && graph[id].producer >= 0 && !graph[id].origin;) {
        const Node& node = graph.node_of(id);
        const auto* view = node.as<ViewNode>();
        const bool passes = view != nullptr
                                ? view->kind == ViewNode::Kind::reshape || view->kind == ViewNode::Kind::transpose
                                : node.as<ElementwiseNode>() != nullptr && node.inputs.size() == 1;
        if (!passes || graph[node.inputs[0]].type != ElementType::float32) break;
        path.push_back(node);
        id = node.inputs[0];
    }
    while (!path.empty() && path.back().as<ViewNode>() == nullptr) path.pop_back();
    ValueId result = path.empty() ? no_value : path.back().inputs[0];
    if (result == no_value || graph[result].producer < 0 ||
        (!graph.node_of(result).primitive->writes_once && graph.producer<ElementwiseNode>(result) == nullptr)) {
        return quantize_directly(builder, x, parameters);
    }
    std::reverse(path.begin(), path.end());
    const auto repeat = [&](bool views) {
        for (const Node& node : path) {
            if ((node.as<ViewNode>() != nullptr) != views) continue;
            const Shape shape = builder.shape(views ? node.output() : result);
            result = builder.add_node(node.primitive, {result}, {{builder.type(result), shape}})[0];
            if (graph[result].producer >= 0) graph.node_of(result).sources = node.sources;
        }
    };
    repeat(false);
    result = quantize_directly(builder, result, parameters);
    repeat(true);
    return result;
}

/// Some quantizers give each reader of a tensor a QuantizeLinear of its own; those share one result.
ZANT_COLD inline ValueId quantize(Builder& builder, ValueId x, const Quantization& parameters) {
    Graph& graph = builder.graph();
    if (!builder.options().fuse || !as_attributes(graph, parameters)) return quantize_directly(builder, x, parameters);
    if (const Quantized* known = graph[x].quantized_to.get();
        known != nullptr && are_equal(graph, known->parameters, parameters)) {
        add_sources(graph, known->integers, {builder.source()});
        return known->integers;
    }
    const ValueId result = graph.producer<ConcatNode>(x) != nullptr ? quantize_concat_inputs(builder, x, parameters)
                                                                    : quantize_before_views(builder, x, parameters);
    graph.values[x].quantized_to = std::make_shared<Quantized>(Quantized{result, parameters, {}});
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail
