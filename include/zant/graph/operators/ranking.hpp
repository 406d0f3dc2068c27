// ArgMax, ArgMin and TopK.
#pragma once

#include "../../ops/arg_extreme.hpp"
#include "along_axes.hpp"
#include "gather.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The `count` positions that `kernel` finds in each line along `axis`. A float64 is ranked by an int64 key.
template <class Kernel>
ZANT_COLD ValueId find_positions(Builder& builder, ValueId x, Index axis, Index count, const Kernel& kernel) {
    if (builder.type(x) == float64_type) x = double_map(builder, DoubleFunction::sort_key, x, ElementType::int64);
    Shape shape = builder.shape(x);
    shape[axis] = count;
    AlongAxesNode<Kernel> node;
    node.axes = {axis};
    node.kernel = kernel;
    node.is_anchor = false;  // No tail can follow int64.
    return builder.add(node, {x}, ElementType::int64, shape);
}

constexpr ElementType ranked_type(ElementType type) { return type == float64_type ? ElementType::int64 : type; }

/// The position of the largest or the smallest element of each line along `axis`, which stays with a size of 1.
ZANT_COLD inline ValueId extreme_positions(Builder& builder, ValueId x, Index axis, bool largest, bool last) {
    const ElementType type = builder.type(x);
    if (type == ElementType::float32 && builder.shape(x)[axis] <= ArgExtremeKernel::longest_line)
        return find_positions(builder, x, axis, 1, ArgExtremeKernel{{}, largest, last});
    return find_positions(builder, x, axis, 1, TopKKernel{{}, ranked_type(type), 1, largest, last});
}

ZANT_COLD inline void import_arg_extreme(Import& in, bool largest) {
    const ValueId x = numeric_input(in, 0);
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", 0), shape);
    Fault fault;
    const ArgMax op{axis, in.flag("keepdims", true)};
    const Shape result = op.output_shape(shape, shape[axis] == 0 ? op.along(shape, fault) : Dims{axis});
    if (fault) fail(std::string_view{fault.text});
    in.output(reshape(in, extreme_positions(in, x, axis, largest, in.flag("select_last_index")), result));
}

/// The results are sorted whether or not that is asked for.
ZANT_COLD inline void import_top_k(Import& in) {
    const ValueId x = numeric_input(in, 0);
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", -1), shape);
    const std::int64_t k = in.opset() < 10 ? in.integer("k") : known_integer(in, 1, ElementType::int64);
    if (k < 0 || k > shape[axis])
        fail("k is ", k, ", but axis ", axis, " of ", shape, " has ", shape[axis], " elements");
    const auto count = static_cast<Index>(k);
    const ValueId positions =
        find_positions(in, x, axis, count, TopKKernel{{}, ranked_type(in.type(0)), count, in.flag("largest", true)});
    in.output(gather(in, x, positions, element_axes(shape, in.builder.shape(positions), axis)));
    in.output(positions, 1);
}

inline constexpr OperatorEntry ranking_operators[]{
    {"ArgMax", [](Import& in) { import_arg_extreme(in, true); }},
    {"ArgMin", [](Import& in) { import_arg_extreme(in, false); }},
    {"TopK", import_top_k, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
