// The operators whose results are known once the shapes are.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_NOINLINE inline void import_constant(Import& in) {
    if (in.node.attributes.size() != 1) fail("a Constant has exactly one attribute, not ", in.node.attributes.size());
    const SourceAttribute& attribute = in.node.attributes[0];
    const auto shape = [&](std::size_t count) {
        return attribute.name.ends_with('s') || count != 1 ? Shape{count} : Shape{};
    };
    if (attribute.name.ends_with("value") && attribute.tensor) {
        in.output(in.builder.constant(attribute.tensor, attribute.precision));
    } else if (attribute.name.starts_with("value_float")) {
        in.output(in.builder.constant(shape(attribute.floats.size()), attribute.floats.data()));
    } else if (attribute.name.starts_with("value_int")) {
        in.output(in.builder.constant(shape(attribute.ints.size()), attribute.ints.data()));
    } else {
        fail("a constant given as ", in_quotes(attribute.name), " is not supported");
    }
}

ZANT_NOINLINE inline void import_shape(Import& in) {
    const Shape shape = in.shape(0);
    const auto resolve = [&](std::int64_t axis) {
        return std::clamp<std::int64_t>(axis < 0 ? axis + shape.size() : axis, 0, shape.size());
    };
    const std::int64_t start = resolve(in.integer("start", 0));
    const std::int64_t end = std::max(start, resolve(in.integer("end", shape.size())));
    const SmallVector<std::int64_t> sizes(shape.begin() + start, shape.begin() + end);
    in.output(in.builder.constant({sizes.size()}, sizes.data()));
}

inline constexpr OperatorEntry constant_operators[]{
    {"Constant", import_constant, 0},
    {"Shape", import_shape},
};

}  // namespace zant::inline ZANT_TARGET::detail
