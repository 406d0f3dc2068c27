// The copies of its weights that a prepared anchor keeps.
#pragma once

#include <span>

#include "channels.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An anchor's operands, and then the weights that came with the call.
using AnchorInputs = std::span<const Input* const>;

/// Whether weights were left out. An empty tensor may have a null pointer too.
constexpr bool is_absent(const Input& weights) { return weights.data == nullptr && weights.shape().product() != 0; }

/// A dense copy of a view, so that the caller's array need not outlive the chain.
class OwnedTensor {
public:
    OwnedTensor() = default;
    explicit OwnedTensor(const Input& source) {
        if (!is_absent(source)) assign(source);
    }

    [[nodiscard]] const Input& view() const { return view_; }
    [[nodiscard]] const float* data() const { return view_.data; }

private:
    ZANT_NOINLINE void assign(const Input& source) {
        memory_.reserve(source.shape().product() * float_bytes);
        view_ = {memory_.floats(), dense(source.shape())};
        copy_view(source, {memory_.floats(), view_.layout});
    }
    Buffer memory_;
    Input view_;
};

template <class Kernel>
Buffer pack_weights(const Kernel& kernel, const float* weights) {
    Buffer packed{kernel.packed_floats() * float_bytes};
    kernel.pack(weights, packed.floats());
    return packed;
}

}  // namespace zant::inline ZANT_TARGET::detail
