// A stream in ONNX Runtime's C++ API, on one thread. Two bindings take turns, so the state is never copied between
// calls.
#if __has_include(<onnxruntime_cxx_api.h>)
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "streams.hpp"

namespace bench {
namespace {

class StreamRunner {
public:
    explicit StreamRunner(std::span<const std::byte> model)
        : session_{environment_, model.data(), model.size(), one_thread()} {
        const Ort::AllocatorWithDefaultOptions allocator;
        for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
            const std::size_t first = tensors_.size();
            add_zeros(session_.GetInputTypeInfo(i));
            add_zeros(session_.GetOutputTypeInfo(i));
            for (std::size_t turn = 0; turn < 2; ++turn) {
                const std::size_t swap = i > 0 ? turn : 0;
                bindings_[turn].BindInput(session_.GetInputNameAllocated(i, allocator).get(), tensors_[first + swap]);
                bindings_[turn].BindOutput(session_.GetOutputNameAllocated(i, allocator).get(),
                                           tensors_[first + 1 - swap]);
            }
        }
        frames_ = tensors_[0].GetTensorTypeAndShapeInfo().GetElementCount();
        x_ = tensors_[0].GetTensorMutableData<float>();
        y_ = tensors_[1].GetTensorData<float>();
    }

    void run(const float* x, float* y) {
        std::copy_n(x, frames_, x_);
        session_.Run(options_, bindings_[calls_++ % 2]);
        std::copy_n(y_, frames_, y);
    }

private:
    static Ort::SessionOptions one_thread() {
        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(1);
        return options;
    }

    void add_zeros(const Ort::TypeInfo& type) {
        const auto info = type.GetTensorTypeAndShapeInfo();
        const std::vector<std::int64_t> shape = info.GetShape();
        tensors_.push_back(
            Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions{}, shape.data(), shape.size()));
        std::fill_n(tensors_.back().GetTensorMutableData<float>(), info.GetElementCount(), 0.0F);
    }

    Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
    Ort::Session session_;
    Ort::IoBinding bindings_[2]{Ort::IoBinding{session_}, Ort::IoBinding{session_}};
    Ort::RunOptions options_;
    std::vector<Ort::Value> tensors_;
    float* x_ = nullptr;
    const float* y_ = nullptr;
    std::size_t frames_ = 0;
    std::size_t calls_ = 0;
};

}  // namespace

Process stream_in_onnxruntime(std::span<const std::byte> model) {
    return [runner = std::make_shared<StreamRunner>(model)](const float* x, float* y) { runner->run(x, y); };
}

}  // namespace bench
#endif
