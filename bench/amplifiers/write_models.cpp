// Writes both networks as ONNX models of whole signals into the current folder, and in signals.json a signal with what
// each makes of it in double precision.
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "../../tests/support/onnx_builder.hpp"
#include "../../tests/support/random.hpp"
#include "../../tests/support/recurrence.hpp"
#include "../../tests/support/reference.hpp"
#include "amplifiers.hpp"

namespace bench {
namespace {

using namespace zant;
using namespace zant::test::fused;
using nlohmann::json;
using test::OnnxBuilder;

Tensor floats_of(const Array& array) {
    return test::make_tensor<float>(array.shape, {array.values.begin(), array.values.end()});
}

void write_model(const char* path, const OnnxBuilder& model) {
    const std::vector<std::byte> bytes = model.bytes();
    std::ofstream{path, std::ios::binary}.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

/// A plucked string, after more silence than the WaveNet remembers: Neural Amp Modeler starts as if after silence.
Array plucked_string() {
    constexpr int silence = 4096;
    Array x{{1, 1, 2 * silence}};
    for (int i = 0; i < silence; ++i) {
        const double phase = 0.0144 * i;
        x.values[silence + i] =
            static_cast<float>(std::exp(-i / 3000.0) * (0.3 * std::sin(phase) + 0.1 * std::sin(3 * phase)));
    }
    return x;
}

class WaveNetWriter {
public:
    struct Signal {
        std::string name;
        Array value;
    };

    explicit WaveNetWriter(const json& file)
        : arrays_(file.at("config").at("layers")), weights_(file.at("weights").get<std::vector<float>>()) {}

    Array write(const Array& samples) {
        const Signal signal{"signal", samples};
        model_.input(signal.name, {1, 1, "time"});
        Signal x = signal;
        Signal head;
        for (std::size_t i = 0; i < arrays_.size(); ++i) {
            const json& array = arrays_[i];
            const Index channels = array.at("channels");
            x = conv(detail::text(i, ".in"), x, channels, false);
            for (const Index dilation : array.at("dilations")) {
                const std::string block = detail::text(i, ".", dilation, ".");
                const Signal filtered = conv(block + "filter", x, channels, true, 3, dilation);
                const Signal sum = add(block + "sum", filtered, conv(block + "condition", signal, channels, false));
                const Signal z{block + "z", tanh(sum.value)};
                model_.node("Tanh", {sum.name}, {z.name});
                head = head.name.empty() ? z : add(block + "head", head, z);
                x = add(block + "x", x, conv(block + "mix", z, channels, true));
            }
            // The file's last weight scales the result.
            const bool is_last = i + 1 == arrays_.size();
            scale_ = is_last ? weights_.back() : 1;
            head =
                conv(detail::text(i, ".head"), head, is_last ? 1 : arrays_[i + 1].at("channels").get<Index>(), is_last);
        }
        if (taken_ + 1 != weights_.size()) throw Error{"this is no standard WaveNet"};
        write_model("wavenet.onnx", model_.output(head.name));
        return head.value;
    }

private:
    Array take(const std::string& name, const Shape& shape) {
        Array array{shape};
        for (double& value : array.values) value = scale_ * weights_.at(taken_++);
        model_.initializer(name, floats_of(array));
        return array;
    }

    Signal conv(const std::string& name, const Signal& x, Index channels, bool has_bias, Index taps = 1,
                Index dilation = 1) {
        const ConvAttributes causal{.pads = {(taps - 1) * dilation, 0}, .dilations = {dilation}};
        Array y = reference::conv(x.value, take(name + ".weight", {channels, x.value.shape[1], taps}), causal);
        if (has_bias) {
            Array bias = take(name + ".bias", {channels});
            bias.shape = {channels, 1};
            y = y + bias;
        }
        model_.node("Conv", {x.name, name + ".weight", has_bias ? name + ".bias" : ""}, {name},
                    {{"pads", causal.pads}, {"dilations", causal.dilations}});
        return {name, y};
    }

    Signal add(const std::string& name, const Signal& a, const Signal& b) {
        model_.node("Add", {a.name, b.name}, {name});
        return {name, a.value + b.value};
    }

    json arrays_;
    std::vector<float> weights_;
    std::size_t taken_ = 0;
    float scale_ = 1;
    OnnxBuilder model_;
};

/// The rows of an LSTM's gates, from ONNX's order to PyTorch's.
json in_pytorch_order(const Array& gates, Index columns, Index first = 0) {
    json rows;
    for (const Index gate : {0, 2, 3, 1}) {
        for (Index unit = 0; unit < lstm_units; ++unit) {
            const auto row = gates.values.begin() + (first + gate * lstm_units + unit) * std::max<Index>(columns, 1);
            rows.push_back(columns == 0 ? json(*row) : json(std::vector<double>(row, row + columns)));
        }
    }
    return rows;
}

/// Its weights are random.
Array write_lstm(Array x) {
    constexpr Index rows = Index{4} * lstm_units;
    Random random{1};
    const Array w = random.array({1, rows, 1});
    const Array r = random.weights({1, rows, lstm_units}, lstm_units);
    const Array b = random.weights({1, 2 * rows}, lstm_units);
    const Array out = random.weights({1, lstm_units}, lstm_units);
    const Array out_bias = random.array({1});
    write_model("lstm.onnx", OnnxBuilder{}
                                 .input("signal", {"time", 1, 1})
                                 .initializer("lstm.weight", floats_of(w))
                                 .initializer("lstm.recurrence", floats_of(r))
                                 .initializer("lstm.bias", floats_of(b))
                                 .initializer("out.weight", floats_of(out))
                                 .initializer("out.bias", floats_of(out_bias))
                                 .node("LSTM", {"signal", "lstm.weight", "lstm.recurrence", "lstm.bias"}, {"all"},
                                       {{"hidden_size", lstm_units}})
                                 .node("Flatten", {"all"}, {"rows"})
                                 .node("Gemm", {"rows", "out.weight", "out.bias"}, {"out"}, {{"transB", 1}})
                                 .node("Flatten", {"signal"}, {"dry"})
                                 .node("Add", {"dry", "out"}, {"y"})
                                 .output("y"));
    std::ofstream{"lstm.json"} << json{
        {"lstm.weight_ih_l0", in_pytorch_order(w, 1)}, {"lstm.weight_hh_l0", in_pytorch_order(r, lstm_units)},
        {"lstm.bias_ih_l0", in_pytorch_order(b, 0)},   {"lstm.bias_hh_l0", in_pytorch_order(b, 0, rows)},
        {"out.weight", json::array({out.values})},     {"out.bias", out_bias.values}};
    x.shape = {x.size(), 1, 1};
    Array states = reference::recur(x, w, r, b, {.hidden_size = lstm_units});
    states.shape = {x.size(), 1, lstm_units};
    return x + reference::matmul(states, reference::transpose(out)) + out_bias;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
    using namespace bench;
    if (argc != 2) throw Error{"usage: write_amplifiers WAVENET.nam"};
    const Array x = plucked_string();
    std::ofstream{"signals.json"} << json{
        {"input", x.values},
        {"wavenet", WaveNetWriter{json::parse(std::ifstream{argv[1]})}.write(x).values},
        {"lstm", write_lstm(x).values}};
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
