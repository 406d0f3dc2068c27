// The operators that repeat or reorder their input by a few views in a row.
#pragma once

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Repeats one axis at a time, from the last to the first, so that the largest copy has the longest contiguous rows.
ZANT_COLD inline void import_tile(Import& in) {
    Shape shape = in.shape(0);
    const Dims repeats = to_dims(in.known_integers(1));
    if (repeats.size() != shape.size()) fail("repeats has ", repeats.size(), " entries, but the input is ", shape);
    ValueId x = in.input(0);
    for (Index axis = shape.size() - 1; axis >= 0; --axis) {
        if (repeats[axis] == 1) continue;
        // The outer axes stay apart if the rank allows, since one of them may be a stream's time.
        const Shape outer = axis + 2 <= max_rank ? part(shape, 0, axis) : Shape{shape.product(0, axis)};
        const Index inner = shape.product(axis, shape.size());
        if (repeats[axis] < 0 || __builtin_mul_overflow(shape[axis], repeats[axis], &shape[axis])) {
            fail("cannot repeat axis ", axis, " of ", in.shape(0), " ", repeats[axis], " times");
        }
        checked_bytes(in.type(0), shape);
        x = reshape(
            in,
            expand(in, reshape(in, x, concatenated(outer, {1, inner})), concatenated(outer, {repeats[axis], inner})),
            shape);
    }
    in.output(x);
}

ZANT_COLD inline Index checked_block_size(const Import& in) {
    if (in.shape(0).size() != 4) fail("the input is ", in.shape(0), ", but must be N x C x H x W");
    const std::int64_t size = in.integer("blocksize");
    // The bound keeps every product with it from overflowing.
    if (size < 1 || size >= 1 << 15) fail("the blocksize ", size, " is out of range");
    return static_cast<Index>(size);
}

ZANT_COLD inline void import_depth_to_space(Import& in) {
    const Index block = checked_block_size(in);
    const Shape from = in.shape(0);
    if (from[1] % (block * block) != 0) fail("the channels of ", from, " do not fill blocks of ", block, "x", block);
    const Index channels = from[1] / (block * block);
    const bool is_depth_first = in.choice("mode", {"DCR", "CRD"}) == 0;
    const Shape split = is_depth_first ? Shape{from[0], block, block, channels, from[2], from[3]}
                                       : Shape{from[0], channels, block, block, from[2], from[3]};
    const ValueId moved = transpose(in, reshape(in, in.input(0), split),
                                    is_depth_first ? Dims{0, 3, 4, 1, 5, 2} : Dims{0, 1, 4, 2, 5, 3});
    in.output(reshape(in, moved, {from[0], channels, from[2] * block, from[3] * block}));
}

ZANT_COLD inline void import_space_to_depth(Import& in) {
    const Index block = checked_block_size(in);
    const Shape from = in.shape(0);
    if (from[2] % block != 0 || from[3] % block != 0) fail("cannot cut ", from, " into blocks of ", block, "x", block);
    const Index height = from[2] / block;
    const Index width = from[3] / block;
    const ValueId split = reshape(in, in.input(0), {from[0], from[1], height, block, width, block});
    in.output(reshape(in, transpose(in, split, {0, 3, 5, 1, 2, 4}), {from[0], from[1] * block * block, height, width}));
}

inline constexpr OperatorEntry rearrange_operators[]{
    {"Tile", import_tile, 2},
    {"DepthToSpace", import_depth_to_space},
    {"SpaceToDepth", import_space_to_depth},
};

}  // namespace zant::inline ZANT_TARGET::detail
