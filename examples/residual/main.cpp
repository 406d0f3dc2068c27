// Gives the hand-written network the weights of its ONNX twin, and compares it with the twin as zant compiles it.
#include <array>
#include <cmath>
#include <cstdio>
#include <zant/io/model_weights.hpp>

#include "network.hpp"
#include "twin.h"

using residual::Network;

int main(int argc, char** argv) try {
    if (argc != 2) throw zant::Error{"usage: residual residual.onnx"};
    static Network::Weights weights;
    zant::load_weights<Network>(weights, argv[1]);

    std::array<float, Network::input_shapes[0].product()> image{};
    for (std::size_t i = 0; i < image.size(); ++i) image[i] = std::sin(static_cast<float>(i));

    static Network::Arena arena;
    std::array<float, 10> logits{};
    Network::run(weights, arena, image, logits);

    alignas(64) static std::byte twin_arena[TWIN_ARENA_BYTES];
    std::array<float, TWIN_OUTPUT_0_SIZE> twin_logits{};
    bool same = twin_predict(twin_arena, image.data(), twin_logits.data()) == 0;

    for (const std::string_view step : Network::steps) std::printf("%s\n", std::string{step}.c_str());
    std::printf("arena: %zu bytes\nlogits:", Network::arena_bytes);
    for (std::size_t i = 0; i < logits.size(); ++i) {
        std::printf(" %.3f", logits[i]);
        same = same && std::abs(logits[i] - twin_logits[i]) < 1e-4F;
    }
    std::printf("\nthe twin %s\n", same ? "agrees" : "differs");
    return same ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
