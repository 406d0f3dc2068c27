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

inline ElementType ranked_type(const Import& in) {
    return in.type(0) == float64_type ? ElementType::int64 : in.type(0);
}

ZANT_COLD inline void import_arg_extreme(Import& in, bool largest) {
    const ValueId x = numeric_input(in, 0);
    const Shape shape = in.shape(0);
    const Index axis = checked_axis(in.integer("axis", 0), shape);
    Fault fault;
    const ArgMax op{axis, in.flag("keepdims", true)};
    const Shape result = op.output_shape(shape, shape[axis] == 0 ? op.along(shape, fault) : Dims{axis});
    if (fault) fail(std::string_view{fault.text});
    const bool last = in.flag("select_last_index");
    const bool in_vectors = in.type(0) == ElementType::float32 && shape[axis] <= ArgExtremeKernel::longest_line;
    const ValueId positions = in_vectors
                                  ? find_positions(in, x, axis, 1, ArgExtremeKernel{{}, largest, last})
                                  : find_positions(in, x, axis, 1, TopKKernel{{}, ranked_type(in), 1, largest, last});
    in.output(reshape(in, positions, result));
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
        find_positions(in, x, axis, count, TopKKernel{{}, ranked_type(in), count, in.flag("largest", true)});
    in.output(gather(in, x, positions, element_axes(shape, in.builder.shape(positions), axis)));
    in.output(positions, 1);
}

inline constexpr OperatorEntry ranking_operators[]{
    {"ArgMax", [](Import& in) { import_arg_extreme(in, true); }},
    {"ArgMin", [](Import& in) { import_arg_extreme(in, false); }},
    {"TopK", import_top_k, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
