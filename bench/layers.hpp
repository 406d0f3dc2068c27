// Layer shapes from real networks.
#pragma once

#include <cstddef>
#include <string>

#include "contest.hpp"

namespace bench {

using Index = std::ptrdiff_t;

/// A square convolution with "same" padding. Images of three channels come as planes, the others channels last.
struct ConvLayer {
    const char* network;
    Index inputs;
    Index outputs;
    Index size;
    Index kernel;
    Index stride = 1;
    Index groups = 1;
    bool winograd = true;

    [[nodiscard]] Index output_size() const { return (size - 1) / stride + 1; }
    [[nodiscard]] Index weights() const { return outputs * inputs / groups * kernel * kernel; }

    [[nodiscard]] Contest contest(const std::string& chain) const {
        const auto number = [](Index value) { return std::to_string(value); };
        return {chain + " " + number(kernel) + "x" + number(kernel) + (stride > 1 ? "s2" : "") +
                    (groups > 1 ? "dw " : " ") + number(inputs) + ">" + number(outputs) + "@" + number(size) + " " +
                    network,
                2.0 * static_cast<double>(weights() * output_size() * output_size())};
    }
};

inline constexpr ConvLayer conv_layers[]{
    {"YOLOv8n, direct", 64, 64, 80, 3, 1, 1, false},
    {"ResNet-18, direct", 128, 128, 28, 3, 1, 1, false},
    {"YOLOv8n", 64, 64, 80, 3},
    {"YOLOv8n", 16, 16, 160, 3},
    {"YOLOv8n", 64, 128, 80, 3, 2},
    {"EfficientNet", 3, 32, 224, 3, 2},
    {"EfficientNet", 16, 96, 112, 1},
    {"YOLOX", 32, 32, 104, 1},
    {"YOLOX", 64, 64, 104, 3, 1, 64},
    {"EfficientNet", 144, 144, 56, 5, 2, 144},
};

struct DenseLayer {
    const char* network;
    Index rows;
    Index depth;
    Index columns;

    [[nodiscard]] Contest contest(const std::string& chain) const {
        return {chain + " " + std::to_string(rows) + "x" + std::to_string(depth) + "x" + std::to_string(columns) + " " +
                    network,
                2.0 * static_cast<double>(rows * depth * columns)};
    }
};

inline constexpr DenseLayer dense_layers[]{
    {"large", 1024, 1024, 1024},
    {"MiniLM", 128, 384, 1536},
    {"PointNet", 4096, 64, 128},
    {"policy", 1, 512, 256},
};

/// Enters oneDNN beside the chains that it has post-ops for.
void enter_onednn();

}  // namespace bench
