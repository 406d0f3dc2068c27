// Elementwise float operators. The vocabulary has their formulas; this file reads their attributes, and the optional
// inputs of Clip.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Translates any operator of the vocabulary, by matching the node's attributes with its `attribute_names`.
ZANT_NOINLINE inline void import_from_vocabulary(Import& in, const Catalog::Named& named) {
    Instance instance = named.defaults;
    for (const SourceAttribute& attribute : in.node.attributes) {
        const auto known = std::find(named.attribute_names.begin(), named.attribute_names.end(), attribute.name);
        if (known == named.attribute_names.end())
            fail("the attribute ", in_quotes(attribute.name), " is not supported");
        instance.attributes[known - named.attribute_names.begin()] =
            attribute.ints.size() == 1 ? static_cast<float>(attribute.ints[0]) : in.real(attribute.name, 0);
    }
    const Index arity = instance.op->link.arity;
    if (std::ssize(in.inputs()) != arity) fail("it has ", in.inputs().size(), " inputs, but takes ", arity);
    for (Index i = 0; i < arity; ++i) static_cast<void>(in.float_input(i));
    in.output(elementwise(in, instance, in.inputs()));
}

/// Translates the node if it is a function of one float64 that `DoubleMapKernel` has.
ZANT_NOINLINE inline bool import_double_function(Import& in) {
    // In the order of `DoubleFunction`.
    constexpr std::string_view names[]{"Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Reciprocal",
                                       "Exp", "Log",  "Erf",   "Sin",  "Cos",   "Tanh", "Sigmoid"};
    const Index position = std::find(std::begin(names), std::end(names), in.node.op_type) - names;
    if (position == std::ssize(names) || in.inputs().size() != 1 || in.type(0) != float64_type) return false;
    const auto function = static_cast<DoubleFunction>(static_cast<Index>(DoubleFunction::abs) + position);
    in.output(double_map(in, function, in.input(0), float64_type));
    return true;
}

ZANT_NOINLINE inline void import_typed_clip(Import& in) {
    if (in.opset() < 12 && in.type(0) != float64_type)
        fail("the input is ", in.type(0), ", but must be float32 before opset 12");
    ValueId x = numeric_input(in, 0);
    if (in.has_input(1)) x = arithmetic(in, Operation::maximum, x, scalar_input(in, 1, in.type(0)));
    if (in.has_input(2)) x = arithmetic(in, Operation::minimum, x, scalar_input(in, 2, in.type(0)));
    in.output(x);
}

/// Constant bounds become attributes, and so can run in a kernel's registers.
ZANT_NOINLINE inline void import_float_clip(Import& in) {
    ValueId x = in.float_input(0);
    Clip clip{in.real("min", -unbounded), in.real("max", unbounded)};
    bool is_known = true;
    for (const Index position : {1, 2}) {
        if (!in.has_input(position)) continue;
        if (in.shape(position).product() != 1) fail("a bound is ", in.shape(position), ", but must be a scalar");
        const std::optional<float> bound = in.graph().scalar(in.float_input(position));
        (position == 1 ? clip.min : clip.max) = bound.value_or(0);
        is_known = is_known && bound;
    }
    if (!is_known) {
        if (in.has_input(1)) x = apply<Max>(in, {x, reshape(in, in.input(1), {})});
        if (in.has_input(2)) x = apply<Min>(in, {x, reshape(in, in.input(2), {})});
        in.output(x);
    } else {
        in.output(clip.min == 0 && clip.max == 6 ? apply<Relu6>(in, {x}) : apply(in, {x}, clip));
    }
}

ZANT_NOINLINE inline void import_clip(Import& in) {
    const bool in_floats = in.type(0) == ElementType::float32 || (in.type(0) == float64_type && in.opset() < 11);
    (in_floats ? import_float_clip : import_typed_clip)(in);
}

ZANT_NOINLINE inline void import_gelu(Import& in) {
    const bool by_tanh = in.choice("approximate", {"none", "tanh"}) == 1;
    in.output(by_tanh ? apply<GeluTanh>(in, {in.float_input(0)}) : apply<Gelu>(in, {in.float_input(0)}));
}

inline constexpr OperatorEntry elementwise_operators[]{
    {"Clip", import_clip, 3},
    {"Gelu", import_gelu},
};

}  // namespace zant::inline ZANT_TARGET::detail
