// Random causal graphs, on signals of the shape [1, channels, time]. No node names the signal's length.
#pragma once

#include "recurrent_cases.hpp"

namespace zant::test::nets {

/// Frames `start`, `start + step`, ... up to `end`, which counts from the signal's end unless it is 0.
inline Expr cut_in_time(const Expr& x, Index start, Index end, Index step = 1) {
    Net& net = *x.net;
    const Index frames = detail::ceil_div(x.shape()[2] + end - start, step);
    return net.node(
        "Slice",
        {x, net.integers({start}), net.integers({end < 0 ? end : INT32_MAX}), net.integers({2}), net.integers({step})},
        sliced(x.value, 2, start, frames, step));
}

/// A Reshape whose axis `time` is -1 in the file.
inline Expr reshape_open(const Expr& x, Shape shape, Index time) {
    const Array value = with_shape(x.value, shape);
    shape[time] = -1;
    return x.net->node("Reshape", {x, x.net->integers(shape)}, value);
}

inline Expr conv_in_time(const Expr& x, Index outputs, Index taps, const ConvAttributes& window) {
    Net& net = *x.net;
    const Index inputs = x.shape()[1] / window.group;
    const Expr w = net.constant(net.random.weights({outputs, inputs, taps}, inputs * taps));
    const Expr bias = net.random.one_in(4) ? Expr{} : net.constant(Shape{outputs});
    Array y = reference::conv(x.value, w.value, window);
    if (bias.net != nullptr) y = y + with_shape(bias.value, {outputs, 1});
    return net.node(
        "Conv", {x, w, bias}, y,
        {{"strides", window.strides}, {"pads", window.pads}, {"dilations", window.dilations}, {"group", window.group}});
}

class CausalGraph {
public:
    /// Every value has a whole number of frames for this many of the input.
    static constexpr Index most_stride = 12;
    static constexpr Index frames = 14 * most_stride;

    Net net;
    std::vector<Expr> signals;

    /// With `looks_ahead`, some windows reach into the future.
    CausalGraph(std::uint64_t seed, bool looks_ahead) : net{seed}, looks_ahead_{looks_ahead} {
        for (Index i = random().among({1, 1, 2}); i > 0; --i) {
            const Index channels = any_channels();
            signals.push_back(net.named_input(random().array({1, channels, frames}), {1, channels, "time"}));
        }
        for (Index i = random().between(2, 9); i > 0; --i)
            signals.push_back(any_layer(random().one_in(4) ? any_signal() : signals.back()));
    }

private:
    Random& random() { return net.random; }
    Index any_channels() { return random().among({1, 1, 2, 3, 8, 12, 21, 40}); }
    Expr any_signal() { return signals[random().between(0, std::ssize(signals) - 1)]; }

    /// A stride that leaves `x` whole frames.
    Index any_stride(const Expr& x) {
        const Index stride = random().between(2, 3);
        return x.shape()[2] / (frames / most_stride) % stride == 0 ? stride : 1;
    }

    Index any_upsampling(const Expr& x) { return x.shape()[2] > frames ? 1 : random().between(2, 3); }

    /// An earlier signal with as many frames as `x`, or `x` itself.
    Expr any_partner(const Expr& x) {
        const Expr other = any_signal();
        return other.shape()[2] == x.shape()[2] ? other : x;
    }

    Expr any_layer(const Expr& x) {
        const Index channels = x.shape()[1];
        switch (random().between(0, 15)) {
            case 0: return any_pool(x);
            case 1: return any_recurrence(x);
            case 2: return any_tail(upsampled(x));
            case 3: return any_tail(concat({x, any_partner(x)}, 1));
            case 4:
                return channels == 1 ? x
                                     : any_tail(split(x, 1, random().between(1, channels - 1))[random().between(0, 1)]);
            case 5: return any_tail(on_channels_last(x));
            case 6: return any_tail(random().one_in(2) ? softmax(x, 1) : x - mean(x, {1}));
            case 7: return regrouped(x);
            case 8: return any_tail(delayed(x));
            case 9: return cut_in_time(x, 0, 0, any_stride(x));
            case 10: return any_tail(random().one_in(2) ? x : repeated(x));
            case 11: return any_tail(over_spectrum(x));
            default: return any_tail(any_convolution(x));
        }
    }

    Expr any_tail(const Expr& x) {
        switch (random().between(0, 7)) {
            case 0: return unary("Tanh", x);
            case 1: return x * sigmoid(x);
            case 2: return relu(x * net.constant(Shape{x.shape()[1], 1}) + 0.25);
            case 3: return batch_norm(x);
            case 4:
            case 5: {
                const Expr other = any_partner(x);
                const bool fits = other.shape()[1] == x.shape()[1] || other.shape()[1] == 1;
                return unary("Tanh", x) * sigmoid(x) + (fits ? other : x);
            }
            default: return x;
        }
    }

    /// Each of the three ways in which exporters spell one.
    Expr any_convolution(const Expr& x) {
        const Index channels = x.shape()[1];
        const Index group = random().among({1, 1, 1, channels, channels % 2 == 0 ? 2 : 1});
        const Index outputs = group > 1 ? group * random().among({1, 1, 3}) : any_channels();
        const Index taps = random().among({1, 2, 3, 3, 5});
        const Index dilation = random().among({1, 1, 2, 7, 50});
        const Index stride = random().one_in(4) ? any_stride(x) : 1;
        const Index reach = (taps - 1) * dilation;
        const auto convolve = [&](const Expr& from, Index before, Index after) {
            return conv_in_time(
                from, outputs, taps,
                {.strides = {stride}, .pads = {before, after}, .dilations = {dilation}, .group = group});
        };
        if (looks_ahead_ && dilation < 7) return convolve(x, reach / 2, reach - reach / 2);
        const Index spelling = random().between(0, 2);
        // A strided window may end with the last frame of its stride.
        const Index before = std::max<Index>(reach - random().between(0, stride - 1), 0);
        if (spelling == 0)
            return convolve(pad(x, {0, 0, before}, {0, 0, 0}, random().one_in(3) ? net.number(0.5) : Expr{}), 0, 0);
        if (spelling == 1 || stride > 1 || reach == 0) return convolve(x, before, 0);
        const Expr both = convolve(x, reach, reach);
        return cut_in_time(random().one_in(2) ? both : relu(both), 0, -reach);
    }

    Expr any_pool(const Expr& x) {
        const bool averages = random().one_in(2);
        const Index stride = any_stride(x);
        const Index taps = random().between(stride, 4);
        const PoolAttributes window{{taps}, {stride}, {taps - stride, 0}, {}, AutoPad::notset, false, averages};
        Attributes attributes{
            {"kernel_shape", window.kernel_shape}, {"strides", window.strides}, {"pads", window.pads}};
        if (averages) attributes.emplace_back("count_include_pad", 1);
        return any_tail(net.node(averages ? "AveragePool" : "MaxPool", {x},
                                 (averages ? reference::average_pool : reference::max_pool)(x.value, window),
                                 attributes));
    }

    Expr upsampled(const Expr& x) {
        const Index stride = any_upsampling(x);
        const Index extra = random().between(0, 3);
        const Index early = looks_ahead_ ? extra / 2 : 0;
        const bool is_cut = early == 0 && extra > 0 && random().one_in(2);
        const ConvAttributes window{.strides = {stride}, .pads = {early, is_cut ? 0 : extra - early}};
        const Expr w = net.constant(random().weights({x.shape()[1], any_channels(), stride + extra}, x.shape()[1]));
        const Expr bias = net.constant(Shape{w.shape()[1]});
        const Expr y =
            net.node("ConvTranspose", {x, w, bias},
                     reference::conv_transpose(x.value, w.value, window) + with_shape(bias.value, {w.shape()[1], 1}),
                     {{"strides", window.strides}, {"pads", window.pads}});
        return is_cut ? cut_in_time(y, 0, -extra) : y;
    }

    Expr any_recurrence(const Expr& x) {
        const Index hidden = any_channels();
        RecurrentLayer layer;
        layer.gates = random().among({1, 3, 4});
        layer.variant = random().one_in(2);
        layer.unusual = random().one_in(5);
        const auto constant = [&](Array& array, const Shape& shape, Index terms, bool is_given) {
            array = is_given ? random().weights(shape, terms) : Array{shape};
            return is_given ? net.constant(array) : Expr{};
        };
        const Expr input = transpose(x, {2, 0, 1});
        layer.x = input.value;
        layer.lengths = Array{{1}, static_cast<double>(x.shape()[2])};
        const Index rows = layer.gates * hidden;
        const std::vector<Expr> inputs{
            input,
            constant(layer.w, {1, rows, x.shape()[1]}, x.shape()[1], true),
            constant(layer.r, {1, rows, hidden}, 4 * hidden, true),
            constant(layer.bias, {1, 2 * rows}, 4, !random().one_in(4)),
            {},
            constant(layer.initial_h, {1, 1, hidden}, 1, random().one_in(3)),
            constant(layer.initial_c, {1, 1, hidden}, 1, layer.gates == 4 && random().one_in(3)),
            constant(layer.peepholes, {1, 3 * hidden}, 4, layer.gates == 4 && random().one_in(5))};
        const char* const op_type = layer.gates == 1 ? "RNN" : (layer.gates == 3 ? "GRU" : "LSTM");
        const Expr y = net.node(op_type, inputs, layer.results()[0], layer.attributes());
        return any_tail(transpose(reshape_open(y, {x.shape()[2], 1, hidden}, 0), {1, 2, 0}));
    }

    Expr on_channels_last(const Expr& x) {
        Expr y = transpose(x, {0, 2, 1});
        if (random().one_in(2)) {
            const Expr scale = net.constant(Shape{x.shape()[1]});
            y = net.node("LayerNormalization", {y, scale}, standardized(y.value, {2}, 0.25) * scale.value,
                         {{"epsilon", 0.25}});
        }
        y = matmul(y, net.constant(random().weights({x.shape()[1], any_channels()}, x.shape()[1])));
        return transpose(y + net.constant(Shape{y.shape()[2]}), {0, 2, 1});
    }

    /// Frames become channels, or channels frames.
    Expr regrouped(const Expr& x) {
        const Index joined = any_stride(x);
        const Index parts = x.shape()[1] % 2 == 0 && x.shape()[2] <= frames && random().one_in(2) ? 2 : 1;
        const Shape shape{1, x.shape()[2] * parts / (parts > 1 ? 1 : joined),
                          x.shape()[1] / parts * (parts > 1 ? 1 : joined)};
        return transpose(reshape_open(transpose(x, {0, 2, 1}), shape, 1), {0, 2, 1});
    }

    Expr repeated(const Expr& x) {
        const Index times = any_upsampling(x);
        const Shape shape{1, x.shape()[1], times * x.shape()[2]};
        const Array value = tabulated(shape, [&](const Dims& at) { return x.value.at({0, at[1], at[2] / times}); });
        if (random().one_in(2)) return net.node("Resize", {x, {}, net.list({1, 1, static_cast<double>(times)})}, value);
        const Expr column = reshape_open(x, {1, shape[1], x.shape()[2], 1}, 2);
        return reshape_open(net.node("Tile", {column, net.integers({1, 1, 1, times})},
                                     with_shape(value, {1, shape[1], x.shape()[2], times})),
                            shape, 2);
    }

    Expr delayed(const Expr& x) {
        const Index delay = random().among({1, 4, 90});
        const Expr longer = random().one_in(2) ? pad(x, {0, 0, delay}, {0, 0, 0})
                                               : concat({net.constant(Array{{1, x.shape()[1], delay}, -0.5}), x}, 2);
        return cut_in_time(random().one_in(2) ? longer : sigmoid(longer), 0, -delay);
    }

    /// A convolution over frequencies and time, which is causal in time alone.
    Expr over_spectrum(const Expr& x) {
        const Index bins = x.shape()[1];
        const Expr image = reshape_open(x, {1, 1, bins, x.shape()[2]}, 3);
        const ConvAttributes window{.pads = {1, 1, 1, 0}};
        const Expr w = net.constant(random().weights({bins > 20 ? 1 : 2, 1, 3, 2}, 6));
        const Expr y =
            net.node("Conv", {image, w}, reference::conv(image.value, w.value, window), {{"pads", window.pads}});
        return reshape_open(y, {1, w.shape()[0] * bins, x.shape()[2]}, 2);
    }

    bool looks_ahead_;
};

}  // namespace zant::test::nets
