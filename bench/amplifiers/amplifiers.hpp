// The contenders. Each function returns an amplifier at the start of its signal.
#pragma once

#include <functional>
#include <string>

namespace bench {

using Amplifier = std::function<void(const float* x, float* y, int frames)>;

inline constexpr int lstm_units = 40;

Amplifier generated_wavenet();
Amplifier generated_lstm();

/// These take an ONNX file.
Amplifier wavenet_as_model(const std::string& path);
Amplifier lstm_as_model(const std::string& path);

/// A call has at most `block` frames.
[[gnu::visibility("default")]] Amplifier wavenet_in_nam(const std::string& path, int block, bool fast_tanh);

/// These take the weights as JSON, with PyTorch's names.
[[gnu::visibility("default")]] Amplifier lstm_in_rtneural_eigen(const std::string& path);
[[gnu::visibility("default")]] Amplifier lstm_in_rtneural_xsimd(const std::string& path);

}  // namespace bench
