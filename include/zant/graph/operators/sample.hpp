// GridSample, the AffineGrid that often feeds it, and RoiAlign.
#pragma once

#include "../../kernels/sample.hpp"
#include "dense_kernel.hpp"
#include "generators.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Adds a kernel that takes its first input and gives its result channels-last. `shape` is the result's, in ONNX's
/// order.
ZANT_COLD inline ValueId sample_image(Builder& builder, const DenseKernelNode& node, ValueIds inputs,
                                      const Shape& shape) {
    const Shape image = builder.shape(inputs[0]);
    checked_bytes(ElementType::float32, shape);
    for (const Index size : part(image, 2, image.size())) {
        if ((size == 0 && shape.product() > 0) || size > longest_sampled_axis)
            fail("the image is ", image, ", but must have 1 to ", longest_sampled_axis, " pixels along each axis");
    }
    const Dims order = channels_last_order(shape.size());
    inputs[0] = transpose(builder, inputs[0], order);
    return transpose(builder, builder.add(node, std::move(inputs), ElementType::float32, permuted(shape, order)),
                     inverse(order));
}

/// Integers of 8 or 16 bits are interpolated in float32, and cast back.
ZANT_COLD inline void import_grid_sample(Import& in) {
    const Shape image = in.shape(0);
    const Shape grid = in.shape(1);
    const Index rank = image.size() - 2;
    if (rank < 1 || rank > 3) fail("the input is ", image, ", but must be N x C x 1 to 3 spatial axes");
    if (grid.size() != image.size() || grid[0] != image[0] || grid.back() != rank)
        fail("the grid is ", grid, ", but must be ", image[0], " x the result's ", rank, " spatial axes x ", rank);
    // Opset 20 renamed bilinear and bicubic.
    constexpr Index taps[]{2, 2, 1, 4, 4};
    GridSampleKernel kernel{image[0], grid.product(1, rank + 1), image[1], rank};
    for (Index axis = 0; axis < rank; ++axis) kernel.sizes[axis] = image[rank + 1 - axis];
    kernel.taps = taps[in.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
    kernel.padding = static_cast<SamplePadding>(in.choice("padding_mode", {"zeros", "border", "reflection"}));
    kernel.align_corners = in.flag("align_corners");
    const ValueId x =
        size_of(in.type(0)) < float_bytes ? cast(in, in.input(0), ElementType::float32) : in.float_input(0);
    const Shape shape = concatenated(part(image, 0, 2), part(grid, 1, rank + 1));
    in.output(cast(in, sample_image(in, dense_kernel(kernel), {x, in.float_input(1)}, shape), in.type(0)));
}

/// Starts from theta's last column, and adds each axis's coordinates times its column. The coordinate is axis 1 until
/// the end, so that the long rows are innermost.
ZANT_COLD inline void import_affine_grid(Import& in) {
    const Shape image = to_dims(in.known_integers(1));
    const Index rank = image.size() - 2;
    if (rank != 2 && rank != 3) fail("the size is ", image, ", but must be N x C x 2 or 3 spatial axes");
    if (const Shape wanted{image[0], rank, rank + 1}; in.shape(0) != wanted)
        fail("theta is ", in.shape(0), ", but must be ", wanted);
    const auto column = [&](Index position) {
        return reshape(in, narrow(in, in.float_input(0), 2, position, 1),
                       concatenated({image[0], rank}, Dims::filled(rank, 1)));
    };
    ValueId grid = column(rank);
    for (Index axis = 0; axis < rank; ++axis) {
        // From -1 to 1 is from the first pixel's middle to the last one's, or else from edge to edge.
        const Index size = image[2 + axis];
        const ValueId steps =
            cast(in, integer_range(in, ElementType::int64, size, 1 - std::int64_t{greater(size, 0)}, 2),
                 ElementType::float32);
        const auto reach = static_cast<float>(greater(in.flag("align_corners") ? size - 1 : size, 1));
        const ValueId coordinates = reshape(in, apply<Div>(in, {steps, in.builder.scalar(reach)}),
                                            concatenated({size}, Dims::filled(rank - 1 - axis, 1)));
        grid = apply<MulAdd>(in, {coordinates, column(rank - 1 - axis), grid});
    }
    in.output(transpose(in, grid, channels_last_order(rank + 2)));
}

ZANT_COLD inline void import_roi_align(Import& in) {
    const Shape image = in.shape(0);
    const Index regions = in.shape(2).product();
    if (image.size() != 4) fail("the input is ", image, ", but must be N x C x H x W");
    if (in.shape(2).size() != 1 || in.shape(1) != Shape{regions, 4})
        fail("rois is ", in.shape(1), " and batch_indices ", in.shape(2), ", but they must be R x 4 and R");
    const auto count = [&](const char* name, std::int64_t least, std::int64_t most) {
        const std::int64_t value = in.integer(name, least);
        if (value < least || value > most) fail(name, " is ", value, ", but must be from ", least, " to ", most);
        return static_cast<Index>(value);
    };
    // A bin takes the square of the ratio in samples.
    constexpr std::int64_t largest_ratio = 256;
    const bool half_pixel = in.find("coordinate_transformation_mode") != nullptr
                                ? in.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0
                                : in.opset() >= 16;
    const RoiAlignKernel kernel{.batch = image[0],
                                .height = image[2],
                                .width = image[3],
                                .channels = image[1],
                                .regions = regions,
                                .rows = count("output_height", 1, longest_sampled_axis),
                                .columns = count("output_width", 1, longest_sampled_axis),
                                .sampling_ratio = count("sampling_ratio", 0, largest_ratio),
                                .scale = in.real("spatial_scale", 1),
                                .half_pixel = half_pixel,
                                .takes_largest = in.choice("mode", {"avg", "max"}) == 1};
    in.output(sample_image(in, dense_kernel(kernel),
                           {in.float_input(0), in.float_input(1), in.input(2, ElementType::int64)},
                           {regions, image[1], kernel.rows, kernel.columns}));
}

inline constexpr OperatorEntry sample_operators[]{
    {"GridSample", import_grid_sample, 2},
    {"AffineGrid", import_affine_grid, 2},
    {"RoiAlign", import_roi_align, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
