// Pad, Resize, and MaxPool's indices.
#pragma once

#include "net_operators.hpp"

namespace zant::test::nets {

inline Array whole_numbers(Net& net, const Shape& shape) {
    return fused::map([](double v) { return std::floor(v); }, net.random.array(shape, 0, 100));
}

TEST_CASE("Pad takes every mode, element size and layout in one step") {
    std::uint64_t seed = 0;
    for (const ElementType type : {ElementType::float32, ElementType::uint8, ElementType::int16, ElementType::int64}) {
        for (const std::string mode : {"constant", "reflect", "edge", "wrap"}) {
            for (const Stored how : all_storages) {
                Net net{++seed};
                const Expr x = stored_input(net, whole_numbers(net, {2, 3, 1, 11}), how, type);
                const auto amounts = [&] {
                    return Dims{net.random.among({0, 0, 1}), net.random.among({0, 0, 7}), net.random.among({0, 2}),
                                net.random.among({0, 1, mode == "constant" ? -4 : 25})};
                };
                const Dims before = amounts();
                const std::string steps =
                    net.check({pad(x, before, amounts(), net.input(fused::scalar(7), type), mode)});
                CHECK(std::ranges::count(steps, '|') <= 1);
            }
        }
    }
}

TEST_CASE("Pad at its edges") {
    Net net;
    const Expr x = net.input(Shape{2, 3});
    net.check({pad(x, {0, -5}, {0, 4}, net.number(2)), pad(x, {0, 4}, {0, -5}), pad(x, {-1, 0}, {-1, 1})});
    const Expr along_last = pad(x, {0, 1}, {0, 2});
    net.check({net.node("Pad", {x, net.integers({1, 2}), {}, net.integers({-1})}, along_last.value)});
    net.declines("pads has 2 values, but 2 axes of 2x3 need 4", "Pad", {x, net.integers({1, 1})});
    net.declines("crop more than axis 1", "Pad", {x, net.integers({0, -2, 0, -2})});
    net.declines("which is empty", "Pad", {x, net.integers({0, -3, 0, 1})}, {{"mode", "edge"}});
    net.declines("too large", "Pad", {x, net.integers({0, Index{1} << 62, 0, Index{1} << 62})});
    net.declines("must be a scalar", "Pad", {x, net.integers({0, 1, 0, 1}), x});
    net.declines("\"mirror\" is not supported", "Pad", {x, net.integers({0, 1, 0, 1})}, {{"mode", "mirror"}});

    Net old{1, 9};
    const Expr value = old.node("Pad", {old.input(x.value)}, pad(x, {0, 1}, {1, 0}, net.number(1.5)).value,
                                {{"pads", {0, 1, 1, 0}}, {"value", 1.5}});
    old.check({value});
}

/// One axis resized to `size`; `source` gives each output's coordinate in the input.
inline Array resized(const Array& x, Index axis, Index size, bool linear,
                     double (*source)(double at, double input, double output)) {
    Shape shape = x.shape;
    shape[axis] = size;
    return tabulated(shape, [&](Dims at) {
        const auto input = static_cast<double>(x.shape[axis]);
        const double where =
            std::clamp(source(static_cast<double>(at[axis]), input, static_cast<double>(size)), 0.0, input - 1);
        const auto read = [&](double position) {
            at[axis] = static_cast<Index>(position);
            return x.at(at);
        };
        const double fraction = linear ? where - std::floor(where) : 0;
        return (1 - fraction) * read(std::floor(where)) + fraction * read(std::ceil(where));
    });
}

inline double half_pixel(double at, double input, double output) { return (at + 0.5) * input / output - 0.5; }
inline double align_corners(double at, double input, double output) { return at * (input - 1) / (output - 1); }
inline double asymmetric(double at, double input, double output) { return at * input / output; }

TEST_CASE("linear Resize takes any layout, and a tail") {
    for (const Stored how : all_storages) {
        Net net;
        const Expr x = stored_input(net, net.random.array({2, 21, 5, 9}), how);
        for (const auto& [name, source] :
             {std::pair{"half_pixel", &half_pixel}, {"align_corners", &align_corners}, {"asymmetric", &asymmetric}}) {
            const Index width = source == &half_pixel ? 4 : 23;
            const Expr y = net.node("Resize", {x, {}, {}, net.integers({width, 12})},
                                    resized(resized(x.value, 2, 12, true, source), 3, width, true, source),
                                    {{"mode", "linear"}, {"axes", {-1, 2}}, {"coordinate_transformation_mode", name}});
            CHECK(mentions(net.check({y + net.input(y.shape())}), "Resize, Add"));
        }
    }
}

TEST_CASE("nearest Resize is a copy where it repeats, and takes integers") {
    const Attributes down{{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
    for (const ElementType type : {ElementType::float32, ElementType::uint8}) {
        Net net;
        const Expr x = stored_input(net, whole_numbers(net, {1, 3, 5, 7}), Stored::channels_last, type);
        const auto to = [&](Index height, Index width) {
            return resized(resized(x.value, 2, height, false, asymmetric), 3, width, false, asymmetric);
        };
        CHECK(net.check({net.node("Resize", {x, {}, net.list({1, 1, 2, 3})}, to(10, 21))}) == "Copy");
        net.check({net.node("Resize", {x, {}, {}, net.integers({1, 3, 13, 4})}, to(13, 4), down)});
        net.check({net.node("Resize", {x, {}, {}, net.integers({1, 3, 4, 3})}, to(4, 3), down)});
    }
}

TEST_CASE("Resize's other filters, and crops") {
    Net net;
    Array ramp{{4}};
    ramp.values = {0, 1, 2, 3};
    const Expr x = net.input(ramp);
    const auto gives = [&](const std::vector<double>& values, const Expr& roi, const Attributes& attributes) {
        net.check(
            {net.node("Resize", {x, roi, {}, net.integers({values.size()})}, net.list(values).value, attributes)});
    };
    gives({0.625, 2.375}, {}, {{"mode", "linear"}, {"antialias", 1}});
    gives({5.0 / 7, 16.0 / 7}, {}, {{"mode", "linear"}, {"antialias", 1}, {"exclude_outside", 1}});
    gives({0.40625, 2.59375}, {}, {{"mode", "cubic"}});
    gives({0, 2}, {}, {});
    gives({1, 3}, {}, {{"nearest_mode", "round_prefer_ceil"}});
    gives({9, 0, 1.5, 3, 9}, net.list({-0.5, 1.5}),
          {{"mode", "linear"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}, {"extrapolation_value", 9.0}});
}

TEST_CASE("a Resize that makes no sense is declined") {
    Net net;
    const Expr x = net.input(Shape{2, 3});
    net.declines("0 scales for 2 axes", "Resize", {x});
    net.declines("3 sizes for 2 axes", "Resize", {x, {}, {}, net.integers({1, 2, 3})});
    net.declines("both scales and sizes", "Resize", {x, {}, net.list({1, 2}), net.integers({2, 6})});
    net.declines("an axis of 3 by -2", "Resize", {x, {}, net.list({1, -2})});
    net.declines("an axis of 3 by inf", "Resize", {x, {}, net.list({1, endless})});
    net.declines("axis 1 of 2x3 to -1", "Resize", {x, {}, {}, net.integers({2, -1})});
    net.declines("Limits::memory_bytes", "Resize", {x, {}, net.list({1e6, 1e6})});
    net.declines("roi has 0 values", "Resize", {x, {}, net.list({1, 2})},
                 {{"coordinate_transformation_mode", "tf_crop_and_resize"}});
    net.declines("must hold numbers", "Resize", {net.list({1, 0}, ElementType::boolean), {}, net.list({2})},
                 {{"mode", "linear"}});
}

TEST_CASE("MaxPool gives indices in either order, also of bytes") {
    for (const ElementType type : {ElementType::float32, ElementType::uint8, ElementType::int8}) {
        for (const bool column_major : {false, true}) {
            Net net;
            const Expr x = stored_input(net, whole_numbers(net, {2, 3, 4, 7}), Stored::channels_last, type);
            const Array y = reference::max_pool(x.value, {{2, 3}, {2, 2}, {0, 1, 0, 1}});
            const Array indices = tabulated(y.shape, [&](const Dims& at) {
                for (Index tap = 0;; ++tap) {
                    const Index row = 2 * at[2] + tap / 3;
                    const Index column = 2 * at[3] - 1 + tap % 3;
                    if (column < 0 || column > 6 || x.value.at({at[0], at[1], row, column}) != y.at(at)) continue;
                    const Index within = column_major ? column * 4 + row : row * 7 + column;
                    return static_cast<double>((at[0] * 3 + at[1]) * 28 + within);
                }
            });
            net.check(net.nodes("MaxPool", {x}, {y, indices},
                                {{"kernel_shape", {2, 3}},
                                 {"strides", {2, 2}},
                                 {"pads", {0, 1, 0, 1}},
                                 {"storage_order", column_major}}));
        }
    }
}

}  // namespace zant::test::nets
