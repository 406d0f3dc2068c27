#if __has_include(<NAM/get_dsp.h>)
#include <NAM/activations.h>
#include <NAM/get_dsp.h>

#include "amplifiers.hpp"

namespace bench {
namespace {

/// Later versions take a pointer for each channel.
void process(auto& model, float* x, float* y, int frames) {
    if constexpr (requires { model.process(&x, &y, frames); }) {
        model.process(&x, &y, frames);
    } else {
        model.process(x, y, frames);
    }
}

}  // namespace

Amplifier wavenet_in_nam(const std::string& path, int block, bool fast_tanh) {
    using nam::activations::Activation;
    fast_tanh ? Activation::enable_fast_tanh() : Activation::disable_fast_tanh();
    const std::shared_ptr<nam::DSP> model = nam::get_dsp(std::filesystem::path{path});
    model->Reset(48'000, block);
    return [model](const float* x, float* y, int frames) { process(*model, const_cast<float*>(x), y, frames); };
}

}  // namespace bench
#endif
