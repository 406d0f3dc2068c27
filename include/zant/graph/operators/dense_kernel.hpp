// The primitive for a kernel whose parameters follow from shapes alone, because all its tensors are row-major. An
// operator that wants another order transposes before and after, which moves nothing if the tensor already lies so.
#pragma once

#include <cstring>
#include <string>

#include "../import.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct DenseKernelNode : Primitive {
    /// Its parameters lie in `storage`, and are pointed to only when it is emitted.
    AnyKernel kernel;
    std::int64_t storage[16]{};

    explicit DenseKernelNode(const AnyKernel& original) : kernel{original} {
        std::memcpy(storage, kernel.parameters, kernel.bytes);
        kernel.parameters = nullptr;
    }

    /// By the parameters' text, since their bytes include padding.
    ZANT_COLD bool describe(Recipe& recipe) const override {
        const std::string parameters = kernel.type->literal(storage);
        recipe.add(kernel.type, parameters.size());
        recipe.add_bytes(parameters.data(), parameters.size());
        return true;
    }

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        SmallVector<Placed> inputs;
        inputs.reserve(node.inputs.size());
        for (const ValueId id : node.inputs) inputs.push_back(emitter.row_major_input(id));
        AnyKernel own = kernel;
        own.parameters = storage;
        emitter.emit_into(own, emitter.row_major_output(node.output()), inputs);
    }
};

template <class Kernel>
ZANT_INLINE DenseKernelNode dense_kernel(const Kernel& kernel) {
    static_assert(sizeof kernel <= sizeof(DenseKernelNode::storage), "zant: the kernel has too many parameters");
    return DenseKernelNode{AnyKernel{kernel}};
}

}  // namespace zant::inline ZANT_TARGET::detail
