// A model with state, which takes one block of a mono signal at each call.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace bench {

using Process = std::function<void(const float* x, float* y)>;

/// The first input and output are the signal. Each further output is the next call's input at the same position.
Process stream_in_onnxruntime(std::span<const std::byte> model);

}  // namespace bench
