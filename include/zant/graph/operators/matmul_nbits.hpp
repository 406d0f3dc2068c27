// ONNX Runtime's MatMulNBits: Y = A B + bias, where B = (codes - zero point) * scale.
//
// Each of B's N columns has K codes, in blocks with a scale and a zero point each. Codes and zero points are packed
// into bytes from the low bits up, and each block, or column of zero points, begins a new byte.
#pragma once

#include "matmul.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: A, the codes, the scales, and optional zero points as floats.
struct Int4ProductNode : Primitive {
    Int4ProductAnchor anchor;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.row_major_input(node.inputs[0]);
        const OperandLayouts operands{.x = x.layout, .result = emitter.graph()[node.output()].shape};
        const auto lowered = lower(anchor, operands, portable_target, LoweringOptions{});
        const Int4ProductKernel& kernel = lowered.choice.parameters;
        SmallVector<Placed> inputs{x, emitter.packed(kernel, emitter.row_major_input(node.inputs[1])), {}, {}};
        for (Index i = 2; i < 4 && node.input(i) != no_value; ++i)
            inputs[i] = emitter.packed(kernel.parameter_packer(), emitter.row_major_input(node.inputs[i]));
        emitter.emit(kernel, lowered.traversal, inputs);
    }
};

/// The first `count` numbers of `bits` bits in each row of a matrix of bytes, as floats.
ZANT_COLD inline ValueId unpacked_bits(Builder& builder, ValueId bytes, Index bits, Index count) {
    const Shape shape = builder.shape(bytes);
    const Index per_byte = 8 / bits;
    ValueId numbers = cast(builder, bytes, ElementType::float32);
    if (per_byte > 1) {
        const auto base = static_cast<float>(1 << bits);
        const float shifts[]{1, 1 / base, 1 / base / base, 1 / base / base / base};
        const ValueId column = reshape(builder, numbers, concatenated(shape, {1}));
        numbers = apply<Floor>(builder, {apply<Mul>(builder, {column, builder.constant({per_byte}, shifts)})});
        numbers = apply<Mod>(builder, {numbers, builder.scalar(base)});
    }
    return narrow(builder, reshape(builder, numbers, {shape[0], shape[1] * per_byte}), 1, 0, count);
}

/// An input with the elements of `shape`, whose axes files join in several ways.
ZANT_COLD inline ValueId input_as(const Import& in, Index position, ElementType type, const Shape& shape,
                                  const char* what) {
    checked_bytes(type, shape);
    if (in.shape(position).product() != shape.product())
        fail("the ", what, " are ", in.shape(position), ", but K, N, bits and block_size need ", shape);
    return reshape(in, in.input(position, type), shape);
}

ZANT_COLD inline void import_matmul_nbits(Import& in) {
    const auto size = [&](const char* name) {
        if (in.integer(name) < 1 || in.integer(name) > INT32_MAX / 8) fail(name, " is ", in.integer(name));
        return static_cast<Index>(in.integer(name));
    };
    const Index depth = size("K");
    const Index columns = size("N");
    const Index block = size("block_size");
    const Index bits = in.find("bits") != nullptr ? size("bits") : 4;
    if (bits != 2 && bits != 4 && bits != 8) fail("bits is ", bits, ", but zant takes 2, 4 or 8");
    if (in.has_input(4)) fail("g_idx is not supported; quantize the model without reordering its rows (act_order)");
    if (in.integer("weight_prepacked", 0) != 0) fail("its weights are packed for a GPU");
    const ValueId x = in.float_input(0);
    const Shape result = checked(product_shape, in.shape(0), Shape{depth, columns});

    const Index blocks = ceil_div(depth, block);
    const Index bytes = ceil_div(block * bits, 8);
    const ValueId codes = input_as(in, 1, ElementType::uint8, {columns, blocks, bytes}, "weights");
    const ValueId scales = input_as(in, 2, ElementType::float32, {columns, blocks, 1}, "scales");
    ValueId zeros = no_value;
    if (in.has_input(3) && in.type(3) == ElementType::uint8) {
        zeros = input_as(in, 3, ElementType::uint8, {columns, ceil_div(blocks * bits, 8)}, "zero points");
        zeros = reshape(in, unpacked_bits(in, zeros, bits, blocks), {columns, blocks, 1});
    } else if (in.has_input(3)) {
        zeros = input_as(in, 3, ElementType::float32, {columns, blocks, 1}, "zero points");
    }

    ValueId y = no_value;
    if (bits == 4) {
        Int4ProductNode node;
        node.anchor = {block, static_cast<Index>(in.integer("accuracy_level", 0))};
        node.is_anchor = node.writes_once = true;
        y = in.builder.add(node, {x, codes, scales, zeros}, ElementType::float32, result);
    } else {
        // The other widths have no kernel, and become float weights.
        ValueId b = unpacked_bits(in, reshape(in, codes, {columns * blocks, bytes}), bits, block);
        if (zeros == no_value) zeros = in.builder.scalar(static_cast<float>(1 << (bits - 1)));
        b = apply<Mul>(in, {apply<Sub>(in, {reshape(in, b, {columns, blocks, block}), zeros}), scales});
        b = narrow(in, reshape(in, b, {columns, blocks * block}), 1, 0, depth);
        y = matmul(in, x, b, no_value, {.transB = true});
    }
    in.output(in.has_input(5) ? apply<Add>(in, {y, input_as(in, 5, ElementType::float32, {columns}, "biases")}) : y);
}

inline constexpr OperatorEntry matmul_nbits_operators[]{
    {"MatMulNBits", import_matmul_nbits, 6, "com.microsoft"},
};

}  // namespace zant::inline ZANT_TARGET::detail
