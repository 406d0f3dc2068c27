// MaxPool and AveragePool.
#pragma once

#include "../../kernels/byte_pool.hpp"
#include "../../kernels/pool_indices.hpp"
#include "along_axes.hpp"
#include "conv.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct PoolNode : Primitive {
    Spatial spatial;
    bool averages = false;
    bool counts_padding = false;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        if (averages) {
            emitter.emit_anchor(PoolAnchor<AveragePoolKernel>{spatial, {{}, counts_padding}}, node);
        } else {
            emitter.emit_anchor(PoolAnchor<MaxPoolKernel>{spatial}, node);
        }
    }
};

struct ByteMaxPoolNode : Primitive {
    Spatial spatial;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Traversal traversal = by_pixels(spatial.rank + 2);
        Placed x = emitter.input(node.inputs[0]);
        if (x.layout.strides[1] != 1) x = emitter.input(node.inputs[0], traversal.order);
        const Placed y = emitter.placement().choose(node.output(), traversal.order, Fit::same_inner_axis);
        // The kernel writes channels side by side. If the result has been given another layout, it goes by a temporary.
        const bool needs_copy = y.shape()[1] > 1 && y.layout.strides[1] != 1;
        const Placed target = needs_copy ? emitter.placement().temporary(y.type, dense(y.shape(), traversal.order)) : y;
        emitter.emit_over(ByteMaxPoolKernel{spatial.window(x.layout), x.type == ElementType::int8}, traversal, {target},
                          {x});
        emitter.copy(target, y);
    }
};

struct PoolIndicesNode : Primitive {
    PoolIndicesKernel kernel;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.row_major_input(node.inputs[0]);
        emitter.emit_into(kernel, emitter.row_major_output(node.output()), {x});
    }
};

ZANT_COLD inline PoolNode read_pool(const Import& in, const Shape& image, bool averages) {
    const PoolAttributes attributes{to_dims(in.attribute("kernel_shape").ints),
                                    to_dims(in.integers("strides")),
                                    to_dims(in.integers("pads")),
                                    to_dims(in.integers("dilations")),
                                    read_auto_pad(in),
                                    in.flag("ceil_mode"),
                                    in.flag("count_include_pad")};
    PoolNode node;
    node.spatial = checked(resolve_pool, image, attributes);
    node.averages = averages;
    node.counts_padding = attributes.count_include_pad;
    node.is_anchor = node.writes_once = true;
    node.label = averages ? AveragePool::onnx_name : MaxPool::onnx_name;
    return node;
}

/// A pool whose window is the whole image becomes a reduction.
ZANT_COLD inline ValueId pool(Builder& builder, ValueId x, const PoolNode& node) {
    const auto is_whole = [](const Axis& axis) {
        return axis.kernel == axis.input && axis.output == 1 && !axis.is_padded();
    };
    if (std::all_of(node.spatial.axes, node.spatial.axes + node.spatial.rank, is_whole)) {
        return node.averages ? along_axes(builder, x, GlobalAveragePool{}) : along_axes(builder, x, GlobalMaxPool{});
    }
    const Shape image = builder.shape(x);
    return builder.add(node, {x}, ElementType::float32, node.spatial.output_shape(image[0], image[1]));
}

ZANT_COLD inline void import_max_pool(Import& in) {
    const Shape image = in.shape(0);
    const PoolNode node = read_pool(in, image, false);
    if (in.type(0) == float64_type && in.wants_output(1))
        fail("zant pools float64 in float32, which could give other indices");
    if (is_byte(in.type(0))) {
        ByteMaxPoolNode on_bytes;
        on_bytes.spatial = node.spatial;
        on_bytes.label = "IntegerMaxPool";
        in.output(in.builder.add(on_bytes, {in.input(0)}, in.type(0), node.spatial.output_shape(image[0], image[1])));
    } else {
        in.output(pool(in, in.float_input(0), node));
    }
    if (!in.wants_output(1)) return;
    PoolIndicesNode indices;
    indices.kernel.planes = image[0] * image[1];
    indices.kernel.column_major = in.flag("storage_order");
    std::copy_n(node.spatial.axes, 3, indices.kernel.axes);
    in.output(in.builder.add(indices, {cast(in, in.input(0), ElementType::float32)}, ElementType::int64,
                             node.spatial.output_shape(image[0], image[1])),
              1);
}

inline constexpr OperatorEntry pool_operators[]{
    {"MaxPool", import_max_pool},
    {"AveragePool", [](Import& in) { in.output(pool(in, in.float_input(0), read_pool(in, in.shape(0), true))); }},
};

}  // namespace zant::inline ZANT_TARGET::detail
