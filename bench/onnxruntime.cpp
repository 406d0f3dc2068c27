// ONNX Runtime's C++ API on one thread, with every optimization and with its tensors allocated once.
#if __has_include(<onnxruntime_cxx_api.h>)
#include <onnxruntime_cxx_api.h>

#include <algorithm>

#include "models.hpp"

namespace bench {
namespace {

class Runner {
public:
    explicit Runner(const std::string& path) : session_{environment_, path.c_str(), one_thread()}, binding_{session_} {
        const Ort::AllocatorWithDefaultOptions allocator;
        const auto allocate = [&](const Ort::TypeInfo& type) -> Ort::Value& {
            const auto info = type.GetTensorTypeAndShapeInfo();
            const std::vector<std::int64_t> shape = info.GetShape();
            Ort::Value& tensor =
                tensors_.emplace_back(Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size()));
            const auto count = static_cast<std::ptrdiff_t>(info.GetElementCount());
            std::copy_n(random_floats(count).get(), count, tensor.GetTensorMutableData<float>());
            return tensor;
        };
        for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
            binding_.BindInput(session_.GetInputNameAllocated(i, allocator).get(),
                               allocate(session_.GetInputTypeInfo(i)));
        }
        for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
            binding_.BindOutput(session_.GetOutputNameAllocated(i, allocator).get(),
                                allocate(session_.GetOutputTypeInfo(i)));
        }
    }

    void run() { session_.Run(options_, binding_); }

private:
    static Ort::SessionOptions one_thread() {
        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(1);
        return options;
    }

    Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
    Ort::Session session_;
    Ort::IoBinding binding_;
    Ort::RunOptions options_;
    std::vector<Ort::Value> tensors_;
};

}  // namespace

Call prepare_onnxruntime(const std::string& path) {
    return [runner = std::make_shared<Runner>(path)] { runner->run(); };
}

}  // namespace bench
#endif
