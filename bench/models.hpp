// A model that is both a file and compiled into this program. Its inputs and outputs are floats of fixed shapes.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "contest.hpp"

namespace bench {

struct CompiledModel {
    std::string name;
    std::string path;
    std::size_t arena_bytes;
    /// Takes the inputs and then the outputs.
    int (*predict)(void* arena, float* const* tensors);
};

/// The build writes this function, from ZANT_BENCH_MODELS.
std::vector<CompiledModel> compiled_models();

template <auto Predict>
int spread_tensors(void* arena, float* const* tensors) {
    return [&]<class... Tensors>(int (*)(void*, Tensors...)) {
        return [&]<std::size_t... I>(std::index_sequence<I...>) {
            return Predict(arena, tensors[I]...);
        }(std::index_sequence_for<Tensors...>{});
    }(Predict);
}

Call prepare_onnxruntime(const std::string& path);

}  // namespace bench
