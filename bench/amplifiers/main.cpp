// Prints each contender's error, and enters it for blocks of 32, 64 and 256 frames. It runs in its build folder.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <zant/onnx.hpp>

#include "../contest.hpp"
#include "amplifiers.hpp"

namespace bench {
namespace {

struct Contender {
    const char* name;
    std::function<Amplifier(int block)> start;
};

Amplifier in_session(const char* path) {
    return [stream = zant::StreamSession{zant::load_onnx(path)}](const float* x, float* y, int frames) mutable {
        stream.process(frames, x, y);
    };
}

/// Over the second half of the signal, which has the sound.
double largest_error(const Amplifier& amplifier, int block, const std::vector<float>& x,
                     const std::vector<double>& exact) {
    std::vector<float> y(x.size());
    for (std::size_t i = 0; i < x.size(); i += block) amplifier(&x[i], &y[i], block);
    double error = 0;
    double peak = 0;
    for (std::size_t i = x.size() / 2; i < x.size(); ++i) {
        error = std::abs(y[i] - exact[i]) <= error ? error : std::abs(y[i] - exact[i]);
        peak = std::max(peak, std::abs(exact[i]));
    }
    return error / peak;
}

void enter_network(const std::string& network, double multiply_adds, const std::vector<Contender>& contenders) {
    const nlohmann::json signals = nlohmann::json::parse(std::ifstream{"signals.json"});
    const std::vector<float> x = signals.at("input");
    for (const Contender& contender : contenders) {
        std::printf("%s, %s: the largest error is %.1e of the peak\n", network.c_str(), contender.name,
                    largest_error(contender.start(64), 64, x, signals.at(network)));
        for (const int block : {32, 64, 256}) {
            enter({network + ", block of " + std::to_string(block), 2 * multiply_adds * block}, contender.name,
                  [=]() -> Call {
                      return [=, amplifier = contender.start(block), y = random_floats(block),
                              at = std::size_t{0}]() mutable {
                          amplifier(&x[x.size() / 2 + at], y.get(), block);
                          at = (at + block) % (x.size() / 2);
                      };
                  });
        }
    }
}

}  // namespace

void enter_contests() {
    enter_network("wavenet", 13'256,
                  {{"Generated", [](int) { return generated_wavenet(); }},
                   {"Model", [](int) { return wavenet_as_model("wavenet.onnx"); }},
                   {"Session", [](int) { return in_session("wavenet.onnx"); }},
                   {"NAM", [](int block) { return wavenet_in_nam("wavenet.nam", block, false); }},
                   {"NAM fast tanh", [](int block) { return wavenet_in_nam("wavenet.nam", block, true); }}});
    enter_network("lstm", lstm_units * (4 * (lstm_units + 1) + 1),
                  {{"Generated", [](int) { return generated_lstm(); }},
                   {"Model", [](int) { return lstm_as_model("lstm.onnx"); }},
                   {"Session", [](int) { return in_session("lstm.onnx"); }},
                   {"RTN Eigen", [](int) { return lstm_in_rtneural_eigen("lstm.json"); }},
                   {"RTN xsimd", [](int) { return lstm_in_rtneural_xsimd("lstm.json"); }}});
}

}  // namespace bench
