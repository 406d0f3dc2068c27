// Steps that are known at compile time: what a `Model` lowers to, and what `zant compile` writes.
#pragma once

#include <cstddef>
#include <limits>

#include "../fusion/chain.hpp"
#include "../kernels/launch.hpp"
#include "../kernels/map.hpp"
#include "../kernels/small_dense.hpp"
#include "../kernels/transfer.hpp"
#include "../memory/address.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Generated code names the format that it was written in: the members of every kernel, and the packed weights.
inline constexpr int step_format = 2;

/// One launch of a kernel, with the activation that it applies in registers and the tail that runs on its results.
template <class Kernel, class Activation = NoActivation, class Tail = Chain<>>
struct Step {
    Kernel kernel{};
    Activation activation{};
    Tail tail{};
    Grid grid{};
    /// The grid's tensors, then the kernel's own.
    std::array<Address, max_step_tensors> tensors{};
};

/// What addresses are relative to, in one run.
struct Bases {
    std::byte* arena;
    std::byte* scratch;
    const std::byte* weights;
    const void* const* inputs;
    void* const* outputs;

    [[nodiscard]] ZANT_INLINE void* resolve(Address address) const {
        switch (address.space) {
            case Address::Space::arena: return arena + address.offset;
            case Address::Space::constant: return const_cast<std::byte*>(weights) + address.offset;
            case Address::Space::input:
                return static_cast<std::byte*>(const_cast<void*>(inputs[address.index])) + address.offset;
            case Address::Space::output: return static_cast<std::byte*>(outputs[address.index]) + address.offset;
            case Address::Space::absent: break;
        }
        return nullptr;
    }
};

/// Runs the constant step `S`. Its parts are constants of their own, so that only those in use take flash.
template <const auto& S>
struct StepRunner {
    static constexpr auto kernel = S.kernel;
    static constexpr auto activation = S.activation;
    static constexpr auto tail = S.tail;
    static constexpr Grid grid = S.grid;

    using Kernel = std::remove_const_t<decltype(kernel)>;
    using Activation = std::remove_const_t<decltype(activation)>;
    using Tail = std::remove_const_t<decltype(tail)>;

    static constexpr Needs needs = needs_of(kernel, grid, Tail::size > 0 ? 1 : 0, 0);

    static constexpr Epilogue::Transfer transfer = grid.converts() && !needs.tail.direct ? transfer_integers : nullptr;

    /// Whether the step is a small matrix product, which runs as code for its exact sizes, without a launch.
    static constexpr bool is_inlined = [] {
        if constexpr (std::is_same_v<Kernel, ProductKernel>) {
            return is_small_dense(kernel) && grid.tensors == 1 && !grid.converts() && grid.column_stride(0) == 1;
        }
        return false;
    }();

    /// A bare kernel reads none after the last that is present.
    static constexpr Index tensor_count = [] {
        Index count = max_step_tensors;
        while (IsBare<Kernel> && S.tensors[count - 1].space == Address::Space::absent) --count;
        return count;
    }();

    /// Returns false if an index in the data is out of range.
    ZANT_NOINLINE static bool run(const Bases& bases) {
        void* tensors[tensor_count];
        with_indices<tensor_count>([&]<std::size_t... I>()
                                       ZANT_LAMBDA_INLINE { ((tensors[I] = bases.resolve(address(I))), ...); });
        BadIndex bad_index;
        if constexpr (IsBare<Kernel>) {
            constexpr auto ops = kernel.ops();
            kernel.template run_on<kernel.unit, ops>(tensors);
        } else if constexpr (is_inlined) {
            run_small_dense(tensors);
        } else if constexpr (Tail::size > 0) {
            static constexpr Pass pass =
                only_pass(Tail::apply, &tail, Tail::arguments, !std::is_same_v<Kernel, MapKernel>);
            Launch{run_kernel<Kernel, Activation>, &kernel, &activation, &grid, &pass, 1, &needs, transfer}.run(
                tensors, bases.scratch, &bad_index);
        } else {
            Launch{run_kernel<Kernel, Activation>, &kernel, &activation, &grid, nullptr, 0, &needs, transfer}.run(
                tensors, bases.scratch, &bad_index);
        }
        return !bad_index.found;
    }

private:
    /// Consteval, so that the program holds the addresses that it uses as immediates, and not all of `S`.
    static consteval Address address(std::size_t position) { return S.tensors[position]; }

    ZANT_INLINE static void run_small_dense(void* const* tensors) {
        const auto finish = [](Floats sum) ZANT_LAMBDA_INLINE {
            const Floats activated = activation(sum);
            if constexpr (Tail::size > 0) return tail(&activated);
            return activated;
        };
        const auto floats = [&](Index position) { return static_cast<float*>(tensors[position]); };
        constexpr bool has_bias = S.tensors[3].space != Address::Space::absent;
        constexpr Index row_stride = kernel.rows > 1 ? grid.offset(0, 1, 0) : 0;
        ZANT_NO_UNROLL
        for (Index row = 0; row < kernel.rows; ++row) {
            small_dense<kernel, has_bias>(floats(1) + row * kernel.a.row, floats(2), floats(3),
                                          floats(0) + row * row_stride, finish);
        }
    }
};

/// A network as a flat list of steps. Its arena is `TensorBytes` of planned tensors, and then the scratch.
template <Index TensorBytes, const auto&... Steps>
struct StepList {
    static constexpr Index scratch_bytes = [] {
        Index most = 0;
        for (const Index bytes : {Index{0}, StepRunner<Steps>::needs.scratch_bytes()...}) most = greater(most, bytes);
        return most;
    }();
    static constexpr Index arena_bytes = TensorBytes + scratch_bytes;

    /// `arena` is aligned to 64 bytes. Returns false if an index in the data is out of range.
    static bool run(void* arena, const void* weights, const void* const* inputs, void* const* outputs) {
        auto* const memory = static_cast<std::byte*>(arena);
        [[maybe_unused]] const Bases bases{memory, memory + TensorBytes, static_cast<const std::byte*>(weights), inputs,
                                           outputs};
        bool sound = true;
        // A list and not a fold, which Clang limits to 256 terms.
        [[maybe_unused]] const bool results[]{true, (sound = sound && StepRunner<Steps>::run(bases))...};
        return sound;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
