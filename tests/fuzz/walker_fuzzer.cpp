// Any bytes that read as a model run, or give a zant::Error.
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>
#include <zant/onnx.hpp>

namespace {

using zant::Index;

/// Small numbers of both signs, which also serve as sizes, axes and indices.
zant::Tensor make_input(const zant::Port& port, std::span<const std::uint8_t> noise) {
    zant::Shape shape = port.shape.value_or(zant::Shape{2, 3});
    for (Index& size : shape) size = size < 0 ? 2 : size;
    if (zant::detail::checked_bytes(port.type, shape) > (1 << 16)) throw zant::Error{"too large to be quick"};
    const zant::Tensor tensor{port.type == zant::ElementType::float16 ? zant::ElementType::float32 : port.type, shape};
    zant::detail::visit_type(tensor.type(), [&]<class T>(T /*zero*/) {
        std::size_t position = 0;
        for (T& value : tensor.values<T>()) value = static_cast<T>(noise[position++ * 7 % noise.size()] % 6 - 1);
    });
    return tensor.converted(port.type);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::span bytes{data, size};
    try {
        const zant::OnnxModel model =
            zant::load_onnx(std::as_bytes(bytes), {.limits = {.memory_bytes = 1 << 20, .nodes = 1000}});
        std::vector<zant::Tensor> inputs;
        for (const zant::Port& port : model.inputs())
            inputs.push_back(port.has_default ? zant::Tensor{} : make_input(port, bytes));
        zant::Session{model}.run(inputs);
    } catch (const zant::Error&) {
        return 0;
    }
    return 0;
}
