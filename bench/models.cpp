// Whole models: compiled, in the walker, and in ONNX Runtime's C++ API.
#include "models.hpp"

#include <zant/onnx.hpp>

namespace bench {
namespace {

/// A model with random inputs, after one run.
struct Loaded {
    zant::OnnxModel model;
    zant::Session session{model};
    std::vector<zant::Tensor> inputs{};
    std::vector<zant::Tensor> outputs{};
    double flops = 0;
};

std::shared_ptr<Loaded> load(const std::string& path) {
    auto loaded = std::make_shared<Loaded>(Loaded{zant::load_onnx(path)});
    std::vector<zant::detail::InputFacts> facts;
    for (const zant::Port& port : loaded->model.inputs()) {
        if (port.has_default) continue;
        const zant::Shape shape = port.shape.value_or(zant::Shape{-1});
        loaded->inputs.push_back(
            zant::Tensor::borrow(random_floats(std::max<zant::Index>(shape.product(), 0)).get(), shape).clone());
        facts.push_back({true, shape, {}});
    }
    loaded->session.run(loaded->inputs, loaded->outputs);
    for (const auto& step : zant::detail::Introspection::specialize(loaded->model, facts)->plan.steps) {
        loaded->flops += step->kernel_type->flops(step->kernel.data());
    }
    return loaded;
}

}  // namespace

void enter_contests() {
    for (const CompiledModel& compiled : compiled_models()) {
        const std::shared_ptr<Loaded> loaded = load(compiled.path);
        const Contest contest{compiled.name, loaded->flops};
        enter(contest, "compiled", [=]() -> Call {
            std::vector<float*> tensors;
            for (const auto* list : {&loaded->inputs, &loaded->outputs}) {
                for (const zant::Tensor& tensor : *list) tensors.push_back(tensor.values<float>().data());
            }
            return [tensors, predict = compiled.predict,
                    arena = random_floats(static_cast<zant::Index>(compiled.arena_bytes / sizeof(float)))] {
                if (predict(arena.get(), tensors.data()) != 0)
                    throw zant::Error{"the compiled model declined its inputs"};
            };
        });
        enter(contest, "walker",
              [=]() -> Call { return [=] { loaded->session.run(loaded->inputs, loaded->outputs); }; });
#if defined(ZANT_BENCH_ONNXRUNTIME)
        enter(contest, "ONNX Runtime", [=] { return prepare_onnxruntime(compiled.path); });
#endif
    }
}

}  // namespace bench
