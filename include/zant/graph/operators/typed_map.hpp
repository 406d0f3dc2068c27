// The primitive behind casts, comparisons and integer arithmetic, and what other operators build from it.
#pragma once

#include "../../kernels/typed_map.hpp"
#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An operation on up to three operands that broadcast, converted to the result's type.
struct TypedMapNode : Primitive {
    Operation operation = Operation::identity;

    bool describe(Recipe& recipe) const override {
        recipe.add(operation);
        return true;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const SmallVector<Placed> tensors = DoubleMapNode::place_map(emitter, node);
        TypedMapKernel kernel{{tensors[0].shape().product()}, operation, ElementType::int32, {}, std::ssize(tensors)};
        for (Index t = 0; t < kernel.tensors; ++t) {
            const ElementType own = kernel.types[t] = tensors[t].type;
            const bool is_wide = own == ElementType::float32 || own == ElementType::int64;
            if (t > 0 && (is_wide || operation == Operation::identity)) kernel.working = own;
        }
        // Bytes stay bytes, unless the result has room for a sum or a difference that a byte would lose.
        const auto is_bool = [](const Placed& x) { return x.type == ElementType::boolean; };
        const auto is_byte = [&](const Placed& x) { return is_bool(x) || x.type == ElementType::uint8; };
        if (std::all_of(tensors.begin(), tensors.end(), is_byte))
            kernel.working =
                std::all_of(tensors.begin() + 1, tensors.end(), is_bool) ? ElementType::boolean : ElementType::uint8;
        if (operation >= Operation::divide && operation <= Operation::real_power) kernel.working = ElementType::int64;
        if (operation >= Operation::shift_left) kernel.working = ElementType::int32;
        emitter.emit_over(kernel, {order_of(tensors[0].layout)}, tensors, {});
    }
};

/// Checks that the operands broadcast. Integers of different types may mix, and float64 with any type.
ZANT_COLD inline ValueId typed_map(Builder& builder, Operation operation, const ValueIds& operands,
                                   ElementType result) {
    const auto is_double = [&](ValueId id) { return builder.type(id) == float64_type; };
    if (result == float64_type || operation == Operation::real_power ||
        std::any_of(operands.begin(), operands.end(), is_double))
        return double_map(builder, operation, operands, result);
    TypedMapNode node;
    node.operation = operation;
    return builder.add(node, operands, result, broadcast_shape(builder, operands));
}

/// The result has the type of `a`.
ZANT_COLD inline ValueId arithmetic(Builder& builder, Operation operation, ValueId a, ValueId b) {
    return typed_map(builder, operation, {a, b}, builder.type(a));
}

ZANT_COLD inline ValueId compare(Builder& builder, Operation operation, ValueId a, ValueId b) {
    return typed_map(builder, operation, {a, b}, ElementType::boolean);
}

ZANT_COLD inline ValueId cast(Builder& builder, ValueId x, ElementType type) {
    if (builder.type(x) == type) return x;
    Graph& graph = builder.graph();
    const auto* source = graph.producer<TypedMapNode>(x);
    if (source != nullptr && source->operation == Operation::identity && builder.type(x) == ElementType::boolean &&
        type == ElementType::float32) {
        // IsNaN and IsInf are computed as floats. A Where that reads those is in one chain with them.
        const ValueId truth = graph.node_of(x).inputs[0];
        const auto* test = graph.producer<ElementwiseNode>(truth);
        if (test != nullptr && (test->is<onnx_ops::IsNaN>() || test->is<onnx_ops::IsInf>())) return truth;
    }
    if (source == nullptr || source->operation == Operation::identity || builder.type(x) != ElementType::boolean ||
        type == float64_type) {
        return typed_map(builder, Operation::identity, {x}, type);
    }
    // `x` is the result of a comparison, which can write its zeros and ones in any type. Repeating it with the new type
    // saves the Cast's pass over memory.
    const Node comparison = graph.node_of(x);
    const ValueId result = typed_map(builder, source->operation, comparison.inputs, type);
    if (graph[result].producer >= 0) {
        Indices& sources = graph.node_of(result).sources;
        sources.insert(sources.begin(), comparison.sources.begin(), comparison.sources.end());
    }
    return result;
}

/// A scalar of any type; an integer wraps around.
ZANT_COLD inline ValueId typed_scalar(Builder& builder, ElementType type, std::int64_t number) {
    if (type == ElementType::float32) return builder.scalar(static_cast<float>(number));
    if (type == float64_type) return cast(builder, builder.constant({}, &number), type);
    const Tensor tensor = builder.allocate(type, {});
    store_integer(type, tensor.bytes().data(), 0, number);
    return builder.constant(tensor);
}

/// A scalar of float64, or else of float32.
ZANT_COLD inline ValueId real_scalar(Builder& builder, ElementType type, double number) {
    if (type != float64_type) return builder.scalar(static_cast<float>(number));
    const Tensor tensor = builder.allocate(type, {});
    store_as(tensor.bytes().data(), 0, number);
    return builder.constant(tensor);
}

/// `condition` is bool, and the other two have one type. On float32 it is an operator of a chain, and so can be fused.
ZANT_COLD inline ValueId where(Builder& builder, ValueId condition, ValueId yes, ValueId no) {
    const ElementType type = builder.type(yes);
    if (type == ElementType::float32) return apply<Where>(builder, {cast(builder, condition, type), yes, no});
    return typed_map(builder, Operation::select, {condition, yes, no}, type);
}

/// Input `position`, which must hold numbers, not bool.
ZANT_COLD inline ValueId numeric_input(const Import& in, Index position) {
    if (in.type(position) == ElementType::boolean) fail("input ", position, " is bool, but must hold numbers");
    return in.input(position);
}

/// Input `position`, which must have one element, without its axes.
ZANT_COLD inline ValueId scalar_input(const Import& in, Index position, ElementType type) {
    if (in.shape(position).product() != 1)
        fail("input ", position, " is ", in.shape(position), ", but must be a scalar");
    return reshape(in, in.input(position, type), {});
}

/// The one element of an input that the plan depends on.
ZANT_COLD inline Tensor known_scalar(const Import& in, Index position, ElementType type) {
    static_cast<void>(scalar_input(in, position, type));
    return in.scope.require_known(in.input(position));
}

ZANT_COLD inline double known_real(const Import& in, Index position, ElementType type) {
    return DoubleMapKernel::read(type, known_scalar(in, position, type).bytes().data(), 0);
}

inline float known_float(const Import& in, Index position) {
    return known_scalar(in, position, ElementType::float32).values<float>()[0];
}

/// A size or an axis that is given as an input of one int64 or int32.
ZANT_COLD inline std::int64_t known_index(const Import& in, Index position) {
    static_cast<void>(scalar_input(in, position, in.type(position)));
    return in.known_integers(position)[0];
}

/// A float is rounded towards zero.
ZANT_COLD inline std::int64_t known_integer(const Import& in, Index position, ElementType type) {
    if (is_real(type)) return truncated_to_int64(known_real(in, position, type));
    return load_integer(type, known_scalar(in, position, type).bytes().data(), 0);
}

}  // namespace zant::inline ZANT_TARGET::detail
