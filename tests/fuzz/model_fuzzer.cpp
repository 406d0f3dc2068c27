// Any bytes, read as ONNX or as TFLite, give a well-formed graph or a zant::Error.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <zant/io/model_file.hpp>

#include "../support/source_invariants.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    // Low enough that a model within them stays under libFuzzer's own limits.
    const zant::Limits limits{.memory_bytes = 1 << 24, .nodes = 10'000};
    zant::detail::SourceGraph graph;
    try {
        graph = zant::detail::read_model(std::as_bytes(std::span{data, size}), std::nullopt, limits);
    } catch (const zant::Error&) {
        return 0;
    }
    if (!graph.captures.empty() || !zant::test::is_well_formed(graph)) std::abort();
    return 0;
}
