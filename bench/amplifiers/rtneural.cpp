// RTNeural's model with sizes at compile time, which is its fastest. This is compiled for each backend.
#if __has_include(<RTNeural/RTNeural.h>)
#include <RTNeural/RTNeural.h>

#include <fstream>

#include "amplifiers.hpp"

bench::Amplifier bench::LSTM_IN_RTNEURAL(const std::string& path) {
    using namespace RTNeural;
    const auto model =
        std::make_shared<ModelT<float, 1, 1, LSTMLayerT<float, 1, lstm_units>, DenseT<float, lstm_units, 1>>>();
    const nlohmann::json weights = nlohmann::json::parse(std::ifstream{path});
    torch_helpers::loadLSTM<float>(weights, "lstm.", model->get<0>());
    torch_helpers::loadDense<float>(weights, "out.", model->get<1>());
    model->reset();
    return [model](const float* x, float* y, int frames) {
        for (int i = 0; i < frames; ++i) y[i] = x[i] + model->forward(x + i);
    };
}
#endif
