// Any bytes, as .npy or TensorProto, give a zant::Error or a tensor that survives being saved and read again.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <zant/io/tensor_file.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace zant::detail;
    zant::Tensor tensor;
    try {
        tensor = parse_tensor(std::as_bytes(std::span{data, size}));
    } catch (const zant::Error&) {
        return 0;
    }
    const zant::Tensor again = parse_npy(npy_bytes(tensor));
    if (again.type() != tensor.type() || again.shape() != tensor.shape()) std::abort();
    if (as_chars(again.bytes()) != as_chars(tensor.bytes())) std::abort();
    return 0;
}
