// Convolutions and pools.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "reference.hpp"

namespace zant::test::fused::reference {
namespace {

using detail::concatenated;
using detail::part;

/// One spatial axis. A window stands at each of `windows` places over `pixels`.
struct Sweep {
    Index pixels = 0;
    Index windows = 0;
    Index kernel = 1;
    Index stride = 1;
    Index dilation = 1;
    Index before = 0;
    Index after = 0;

    [[nodiscard]] Index span() const { return (kernel - 1) * dilation + 1; }
    [[nodiscard]] Index covered() const { return (windows - 1) * stride + span(); }

    void pad_to_fit(AutoPad mode) {
        const Index total = std::max<Index>(covered() - pixels, 0);
        before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
        after = total - before;
    }
};

/// A tap of a window, and the pixel under it; each numbered in row-major order.
struct Contact {
    Index window;
    Index tap;
    Index pixel;
};

struct Geometry {
    Shape pixels;
    Shape windows;
    std::vector<Contact> contacts{{0, 0, 0}};

    void add(const Sweep& axis, bool with_padding = false) {
        std::vector<Contact> longer;
        const Index low = with_padding ? -axis.before : 0;
        const Index high = axis.pixels + (with_padding ? axis.after : 0);
        for (const Contact& outer : contacts) {
            for (Index window = 0; window < axis.windows; ++window) {
                for (Index tap = 0; tap < axis.kernel; ++tap) {
                    const Index pixel = window * axis.stride + tap * axis.dilation - axis.before;
                    if (pixel < low || pixel >= high) continue;
                    longer.push_back({outer.window * axis.windows + window, outer.tap * axis.kernel + tap,
                                      outer.pixel * axis.pixels + pixel});
                }
            }
        }
        contacts.swap(longer);
        pixels.push_back(axis.pixels);
        windows.push_back(axis.windows);
    }
};

Index entry(const Dims& values, Index position, Index fallback) { return values.empty() ? fallback : values[position]; }
bool is_same(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }
Shape spatial(const Shape& shape) { return part(shape, 2, shape.size()); }

Sweep read_axis(const Shape& kernel, const auto& attributes, Index i) {
    return {.kernel = kernel[i],
            .stride = entry(attributes.strides, i, 1),
            .dilation = entry(attributes.dilations, i, 1),
            .before = entry(attributes.pads, i, 0),
            .after = entry(attributes.pads, kernel.size() + i, 0)};
}

Geometry slide(const Shape& x, const Shape& kernel, const auto& attributes, bool ceil_mode, bool with_padding = false) {
    Geometry geometry;
    for (Index i = 0; i < kernel.size(); ++i) {
        Sweep axis = read_axis(kernel, attributes, i);
        axis.pixels = x[2 + i];
        const double steps = static_cast<double>(axis.before + axis.pixels + axis.after - axis.span()) /
                             static_cast<double>(axis.stride);
        axis.windows = static_cast<Index>(ceil_mode ? std::ceil(steps) : std::floor(steps)) + 1;
        if (ceil_mode && (axis.windows - 1) * axis.stride >= axis.before + axis.pixels) --axis.windows;
        if (is_same(attributes.auto_pad)) {
            axis.windows = detail::ceil_div(axis.pixels, axis.stride);
            axis.pad_to_fit(attributes.auto_pad);
        }
        geometry.add(axis, with_padding);
    }
    return geometry;
}

/// The spatial elements of one channel of one image, or of one filter.
auto* plane(auto& array, Index first, Index second) {
    return array.values.data() + (first * array.shape[1] + second) * spatial(array.shape).product();
}

Array pool(const Array& x, const PoolAttributes& attributes, double start, double (*combine)(double, double)) {
    const Geometry geometry = slide(x.shape, attributes.kernel_shape, attributes, attributes.ceil_mode);
    Array y{concatenated(part(x.shape, 0, 2), geometry.windows), start};
    for (Index channel = 0; channel < x.shape[0] * x.shape[1]; ++channel) {
        const double* from = plane(x, 0, channel);
        double* to = plane(y, 0, channel);
        for (const Contact& at : geometry.contacts) to[at.window] = combine(to[at.window], from[at.pixel]);
    }
    return y;
}

}  // namespace

Array conv(const Array& x, const Array& weights, const ConvAttributes& attributes) {
    const Geometry geometry = slide(x.shape, spatial(weights.shape), attributes, false);
    Array y{concatenated({x.shape[0], weights.shape[0]}, geometry.windows)};
    for (Index image = 0; image < y.shape[0]; ++image) {
        for (Index output = 0; output < y.shape[1]; ++output) {
            const Index group = output / (y.shape[1] / attributes.group);
            double* to = plane(y, image, output);
            for (Index input = 0; input < weights.shape[1]; ++input) {
                const double* from = plane(x, image, group * weights.shape[1] + input);
                const double* filter = plane(weights, output, input);
                for (const Contact& at : geometry.contacts) to[at.window] += from[at.pixel] * filter[at.tap];
            }
        }
    }
    return y;
}

Array conv_transpose(const Array& x, const Array& weights, const ConvAttributes& attributes) {
    // Here each input element has a window, over the output's pixels.
    Geometry geometry;
    for (Index i = 0; i < x.shape.size() - 2; ++i) {
        Sweep axis = read_axis(spatial(weights.shape), attributes, i);
        axis.windows = x.shape[2 + i];
        const Index extra = entry(attributes.output_padding, i, 0);
        axis.pixels = axis.covered() + extra - axis.before - axis.after;
        if (is_same(attributes.auto_pad) || !attributes.output_shape.empty()) {
            axis.pixels = entry(attributes.output_shape, i, axis.windows * axis.stride) - extra;
            axis.pad_to_fit(attributes.auto_pad);
            axis.pixels += extra;
        }
        geometry.add(axis);
    }
    Array y{concatenated({x.shape[0], weights.shape[1] * attributes.group}, geometry.pixels)};
    for (Index image = 0; image < x.shape[0]; ++image) {
        for (Index input = 0; input < x.shape[1]; ++input) {
            const Index group = input / (x.shape[1] / attributes.group);
            const double* from = plane(x, image, input);
            for (Index output = 0; output < weights.shape[1]; ++output) {
                double* to = plane(y, image, group * weights.shape[1] + output);
                const double* filter = plane(weights, input, output);
                for (const Contact& at : geometry.contacts) to[at.pixel] += from[at.window] * filter[at.tap];
            }
        }
    }
    return y;
}

Array max_pool(const Array& x, const PoolAttributes& attributes) {
    return pool(x, attributes, -std::numeric_limits<double>::infinity(),
                [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); });
}

Array average_pool(const Array& x, const PoolAttributes& attributes) {
    const Geometry geometry =
        slide(x.shape, attributes.kernel_shape, attributes, attributes.ceil_mode, attributes.count_include_pad);
    Array cells{geometry.windows};
    for (const Contact& at : geometry.contacts) ++cells.values[at.window];
    return pool(x, attributes, 0, [](double a, double b) { return a + b; }) /
           map([](double count) { return std::max(count, 1.0); }, cells);
}

}  // namespace zant::test::fused::reference
