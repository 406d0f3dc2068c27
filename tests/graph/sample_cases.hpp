// GridSample, AffineGrid and RoiAlign.
#pragma once

#include "formula_cases.hpp"

namespace zant::test::single {

/// The weight of a pixel that lies `distance` from the sample, for the mode with so many taps.
inline double tap_weight(int taps, double distance) {
    const double d = std::abs(distance);
    if (taps == 1) return d < 0.5 ? 1 : 0;
    if (taps == 2) return std::max(1 - d, 0.0);
    return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : (d < 2 ? ((-0.75 * d + 3.75) * d - 6) * d + 3 : 0);
}

/// The pixel that stands for `position`, or -1.
inline Index padded_pixel(const std::string& padding, Index position, Index size, bool aligned) {
    if (padding == "zeros") return position >= 0 && position < size ? position : -1;
    while (padding == "reflection" && size > 1 && (position < 0 || position >= size))
        position = position < 0 ? -position - (aligned ? 0 : 1) : 2 * size - position - (aligned ? 2 : 1);
    return std::clamp<Index>(position, 0, size - 1);
}

TEST_CASE("GridSample has every mode and padding, on one to three axes") {
    const std::pair<Shape, Shape> shapes[]{
        {{2, 19, 5}, {2, 7, 1}}, {{2, 1, 4, 6}, {2, 9, 31, 2}}, {{1, 3, 3, 1, 4}, {1, 2, 3, 2, 3}}};
    for (const auto& [image, points] : shapes) {
        const Tensor x = noise(image);
        const Tensor grid = noise(points, 3.7);
        const Index rank = points.back();
        for (int variant = 0; variant < 18; variant += rank == 1 ? 1 : 5) {
            const int taps = 1 << variant % 3;
            const char* const padding = std::array{"zeros", "border", "reflection"}[variant / 3 % 3];
            const bool aligned = variant >= 9;
            const char* const mode = std::array{"nearest", "linear", "cubic"}[variant % 3];
            INFO(detail::text(mode, ", ", padding, ", ", aligned));
            const OneNode node{
                "GridSample", {x, grid}, {{"mode", mode}, {"padding_mode", padding}, {"align_corners", aligned}}};
            const Shape shape = detail::concatenated(detail::part(image, 0, 2), detail::part(points, 1, rank + 1));
            check_near(
                node, shape,
                [&](Place place) {
                    const Dims point = detail::concatenated({place[0]}, detail::part(place, 2, rank + 2));
                    return sum_over(Dims::filled(rank, 4), [&](Place tap) {
                        Dims pixel = place;
                        double weight = 1;
                        for (Index axis = 0; axis < rank; ++axis) {
                            const Index size = x.shape()[2 + axis];
                            const double share = (at(grid, detail::concatenated(point, {rank - 1 - axis})) + 1) / 2;
                            const double center = aligned ? share * static_cast<double>(size - 1)
                                                          : share * static_cast<double>(size) - 0.5;
                            const double position = std::floor(center) + static_cast<double>(tap[axis] - 1);
                            weight *= tap_weight(taps, position - center);
                            pixel[2 + axis] = padded_pixel(padding, std::lround(position), size, aligned);
                        }
                        return detail::contains(pixel, -1) ? 0 : weight * at(x, pixel);
                    });
                },
                1e-5);
        }
    }
}

TEST_CASE("GridSample stays inside the image whatever the grid holds") {
    const Tensor x = make_tensor<float>({1, 1, 2}, {3, 5});
    const Tensor wild = make_tensor<float>({1, 5, 1}, {endless, -endless, 1e30F, -1e30F, not_a_number});
    OneNode{"GridSample", {x, wild}}.gives(make_tensor<float>({1, 1, 5}, {0, 0, 0, 0, not_a_number}));
    OneNode{"GridSample", {x, wild}, {{"padding_mode", "border"}}}.gives(
        make_tensor<float>({1, 1, 5}, {5, 3, 5, 3, not_a_number}));
    OneNode{"GridSample", {x, Tensor{float32, {1, 0, 1}}}}.gives(Tensor{float32, {1, 1, 0}});
    OneNode{"GridSample", {Tensor{float32, {1, 1, 0}}, wild}}.is_declined("must have 1 to");
    OneNode{"GridSample", {x, noise({1, 5, 2})}}.is_declined("the grid is 1x5x2");
    OneNode{"GridSample", {x, wild}, {{"mode", "area"}}}.is_declined("is not supported");
}

TEST_CASE("AffineGrid maps the pixels' coordinates") {
    for (const Integers& size : {Integers{2, 3, 4, 19}, Integers{2, 1, 2, 3, 5}}) {
        const Index rank = std::ssize(size) - 2;
        const Tensor theta = noise({2, rank, rank + 1});
        const Shape shape =
            detail::concatenated(detail::concatenated({2}, detail::part(detail::to_dims(size), 2, rank + 2)), {rank});
        for (const bool aligned : {false, true}) {
            check_near({"AffineGrid", {theta, list(size)}, {{"align_corners", aligned}}}, shape, [&](Place place) {
                return sum_over({rank + 1}, [&](Place column) {
                    const auto pixel = static_cast<double>(place[rank - column[0]]);
                    const auto pixels = static_cast<double>(shape[rank - column[0]]);
                    const double share = aligned ? pixel / (pixels - 1) : (pixel + 0.5) / pixels;
                    return at(theta, {place[0], place.back(), column[0]}) * (column[0] == rank ? 1 : 2 * share - 1);
                });
            });
        }
    }
    OneNode{"AffineGrid", {noise({1, 2, 3}), list({2, 1, 4, 4})}}.is_declined("must be 2x2x3");
    OneNode{"AffineGrid", {noise({1, 2, 3}), list({1, 1, -4, 4})}}.is_declined("negative size");
}

TEST_CASE("RoiAlign averages the samples of each bin") {
    const Tensor x = noise({2, 19, 5, 7});
    // Inside, over the edges, much larger than the image, and without an area.
    const Tensor boxes = make_tensor<float>({4, 4}, {1.1F, 2.3F, 9.2F, 7.9F, -5.3F, 3.1F, 19.7F, 14.9F, -150.1F, -90.3F,
                                                     140.7F, 77.7F, 4.1F, 4.3F, 4.1F, 4.3F});
    const Tensor images = list({1, 0, 1, 0});
    for (const int variant : {0, 1, 2, 3}) {
        const int ratio = variant / 2 * 2;
        const bool half_pixel = variant % 2 == 0;
        const OneNode node{
            "RoiAlign",
            {x, boxes, images},
            {{"output_height", 2}, {"output_width", 3}, {"spatial_scale", 0.5}, {"sampling_ratio", ratio}},
            half_pixel ? 16 : 10};
        check_near(
            node, {4, 19, 2, 3},
            [&](Place place) {
                // The mean weight of a pixel along one axis, over the bin's samples.
                const auto weight = [&](Index axis, Index pixel) {
                    const double start = at(boxes, {place[0], 1 - axis}) / 2;
                    const double extent = at(boxes, {place[0], 3 - axis}) / 2 - start;
                    const double bin = (half_pixel ? extent : std::max(extent, 1.0)) / (axis == 0 ? 2 : 3);
                    const double count = ratio > 0 ? ratio : std::ceil(bin);
                    const auto size = static_cast<double>(x.shape()[2 + axis]);
                    return sum_over({std::lround(count)}, [&](Place i) {
                        const double position =
                            start - (half_pixel ? 0.5 : 0) +
                            bin * (static_cast<double>(place[2 + axis]) + (static_cast<double>(i[0]) + 0.5) / count);
                        if (position < -1 || position > size) return 0.0;
                        return tap_weight(2, std::clamp(position, 0.0, size - 1) - static_cast<double>(pixel)) / count;
                    });
                };
                const auto image = static_cast<Index>(at(images, place[0]));
                return sum_over({5, 7}, [&](Place pixel) {
                    return at(x, {image, place[1], pixel[0], pixel[1]}) * weight(0, pixel[0]) * weight(1, pixel[1]);
                });
            },
            1e-5);
    }
    const auto one_box = [&](float reach, std::int64_t image) {
        return OneNode{"RoiAlign",
                       {make_tensor<float>({1, 1, 1, 1}, {-4}),
                        make_tensor<float>({1, 4}, {-reach, -reach, reach, reach}), list({image})},
                       {{"mode", "max"}}};
    };
    for (const float reach : {1e9F, 3e38F, endless, not_a_number})
        one_box(reach, 0).gives(make_tensor<float>({1, 1, 1, 1}, {0}));
    one_box(1, 1).is_declined("index 1 is out of range");
    one_box(1, -1).is_declined("index -1 is out of range");
    OneNode{"RoiAlign", {x, Tensor{float32, {0, 4}}, list({})}}.gives(Tensor{float32, {0, 19, 1, 1}});
    OneNode{"RoiAlign", {x, boxes, list({0})}}.is_declined("must be R x 4 and R");
    OneNode{"RoiAlign", {x, boxes, images}, {{"output_width", 0}}}.is_declined("output_width is 0");
}

}  // namespace zant::test::single
