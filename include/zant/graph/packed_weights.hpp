// Packs constant weights once for a model, and lets go of the originals.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>

#include "../kernels/pack.hpp"
#include "../kernels/panels.hpp"
#include "constant_store.hpp"
#include "erased_kernel.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Packs by the code of a `PackKernel`, and so on the instruction set that the steps run on.
ZANT_COLD inline void run_packing(const KernelType& type, const void* kernel, const void* weights, float* to) {
    void* const tensors[]{to, const_cast<void*>(weights)};
    Call call{};
    call.epilogue.tensors = tensors;
    call.inputs = tensors + 1;
    static_cast<Launch::Function>(type.functions[0])(kernel, nullptr, call, {0, 1});
}

/// Refers to a `PackKernel`, with its type erased.
struct Packer {
    template <class Kernel>
    ZANT_COLD explicit Packer(const PackKernel<Kernel>& step) : kernel{step}, floats{step.kernel.packed_floats()} {
        const auto numbers = step.kernel.packing();
        packing.add_bytes(static_cast<const void*>(&numbers), sizeof numbers);
        if constexpr (requires { &Kernel::packing_only_moves; }) only_moves = step.kernel.packing_only_moves();
        if constexpr (requires { &Kernel::used_floats; })
            used_floats = [](const void* erased, const float* packed) {
                return static_cast<const PackKernel<Kernel>*>(erased)->kernel.used_floats(packed);
            };
        if constexpr (requires { &Kernel::unpack; })
            unpack = [](const void* erased, const float* from, void* to) {
                static_cast<const PackKernel<Kernel>*>(erased)->kernel.unpack(from, to);
            };
    }

    AnyKernel kernel;
    Index floats;
    /// Of a kernel that may need fewer than `floats`, depending on the weights.
    Index (*used_floats)(const void* kernel, const float* packed) = nullptr;
    /// Of a kernel whose weights are narrower than floats.
    void (*unpack)(const void* kernel, const float* packed, void* weights) = nullptr;
    /// All that the packed bytes depend on, beside the weights.
    Recipe packing;
    /// Whether each weight is found unchanged among the packed ones.
    bool only_moves = false;
};

/// Reads weights back from their packed form. To learn where each went, it packs their positions in their place.
class Unpacker final : public Filler {
public:
    /// Positions are packed as the bits of ordinary floats, so that no processor takes them for denormals.
    static constexpr std::uint32_t first_position = 0x20000000;
    static constexpr Index most_weights = 0x20000000;

    ZANT_COLD Unpacker(const Packer& packer, Tensor packed, Index count)
        : kernel_{packer.kernel.bytes},
          type_{packer.kernel.type},
          unpack_{packer.unpack},
          packed_{std::move(packed)},
          count_{count} {
        std::memcpy(kernel_.data(), packer.kernel.parameters, packer.kernel.bytes);
    }

    ZANT_COLD void fill(std::byte* elements) const override {
        if (unpack_ != nullptr) {
            unpack_(kernel_.data(), packed_.values<const float>().data(), elements);
            return;
        }
        auto* const weights = reinterpret_cast<float*>(elements);
        for (Index i = 0; i < count_; ++i)
            weights[i] = std::bit_cast<float>(first_position + static_cast<std::uint32_t>(i));
        const Buffer positions{packed_.size() * float_bytes};
        run_packing(*type_, kernel_.data(), weights, positions.floats());
        const std::span<const float> values = packed_.values<const float>();
        for (Index i = 0; i < std::ssize(values); ++i) {
            const auto position = std::bit_cast<std::uint32_t>(positions.floats()[i]);
            // Padding is zero.
            if (position >= first_position) weights[position - first_position] = values[i];
        }
    }

private:
    Buffer kernel_;
    const KernelType* type_;
    decltype(Packer::unpack) unpack_;
    Tensor packed_;
    Index count_;
};

/// The weights that begin `offset` bytes into `weights`, in the form that `packer` makes. With `releases`, which needs
/// the packer to read every element once, the original leaves memory if it can be had again.
ZANT_COLD inline Tensor pack_once(ConstantStore& store, const Packer& packer, const Tensor& weights, Index offset,
                                  bool releases) {
    Recipe& recipe = store.begin(packer.kernel.type);
    recipe.add(packer.floats, offset);
    recipe.add_bytes(packer.packing.bytes().data(), packer.packing.bytes().size());
    store.add(weights);
    if (Tensor known = store.find()) return known;

    ConstantStore::Missing missing = store.missing();
    Tensor packed = store.allocate(packer.floats);
    auto* const floats = static_cast<float*>(packed.data());
    run_packing(*packer.kernel.type, packer.kernel.parameters, weights.bytes().data() + offset, floats);
    if (packer.used_floats != nullptr) {
        const Index used = packer.used_floats(packer.kernel.parameters, floats);
        if (used < packer.floats) packed = Tensor::borrow(floats, {used}).clone();
    }
    store.keep(std::move(missing), packed);
    if (!releases) return packed;
    const Index count = weights.size();
    const bool is_whole = packer.floats == count + packing_slack && count <= Unpacker::most_weights;
    std::unique_ptr<Filler> unpacker;
    if (packer.only_moves && (is_whole || packer.unpack != nullptr))
        unpacker = std::make_unique<Unpacker>(packer, store.pinned(packed), count);
    store.release(weights, std::move(unpacker));
    return packed;
}

}  // namespace zant::inline ZANT_TARGET::detail
