// What a stage hands to the `CallPlanner`: its tensors, its kernel and its tail, with their types erased so that the
// planner is compiled once for all chains.
#pragma once

#include "../kernels/copy.hpp"
#include "../kernels/map.hpp"
#include "../kernels/transfer.hpp"
#include "../lowering/lowered.hpp"
#include "../ops/quantize.hpp"
#include "call_plan.hpp"
#include "chain.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Raises the fault, if there is one, after the name of the operator that found it.
ZANT_COLD ZANT_NOINLINE inline void raise_if_any(std::string_view label, const Fault& fault) {
    Fault named;
    if (fault) named.report(label, ": ", fault.text);
    named.raise_if_any();
}

/// A tensor while a call is planned. The default is an absent one.
struct CallTensor {
    CallAddress address{};
    Layout layout{};
    ElementType type = ElementType::float32;

    /// Memory that the chain itself holds.
    static CallTensor at(const void* data, const Layout& layout = {}) {
        return {{CallAddress::fixed, reinterpret_cast<std::uintptr_t>(data)}, layout};
    }

    [[nodiscard]] const Shape& shape() const { return layout.shape; }
    explicit operator bool() const { return address.base != CallAddress::fixed || address.offset != 0; }
};

using CallTensors = std::span<const CallTensor>;

/// Elementwise operators as one loop, with their type erased. `inputs` says which of the stage's tensors they read.
struct TailCode {
    Pass::Function apply = nullptr;
    const void* operators = nullptr;
    const Bindings* inputs = nullptr;

    template <class Operators>
    static TailCode of([[maybe_unused]] const Operators& chain, [[maybe_unused]] const Bindings& bindings) {
        if constexpr (Operators::size > 0) return {Operators::apply, &chain, &bindings};
        return {};
    }
};

/// All of a stage but its anchor. The default is a bare anchor whose result is read within the same stage.
struct StageCall {
    /// By the number that the stage's `Arg`s give them.
    const CallTensor* tensors = nullptr;
    TailCode tail{};
    /// The same tail in two parts, for when an operand enlarges the result: before that operand, and from it on.
    TailCode gate{};
    TailCode enlarging{};
    ElementType type = ElementType::float32;
    /// The position of the last operator that reads the result.
    Index last_reader = 0;
    /// Whether the result must go to the call's output, or may pass through there if it fits.
    enum class Output : std::uint8_t { unused, required, optional } output = Output::unused;
};

template <class Kernel>
inline constexpr std::string_view name_of_kernel = short_name(qualified_name<Kernel>());

/// A kernel with its type erased.
struct KernelCall {
    Launch::Function function;
    const void* parameters;
    Index bytes;
    const void* activation;
    Needs (*needs)(const void* kernel, const Grid& grid, Index passes);
    bool writes_once;
    bool converts;
    std::string_view name;

    /// `activation` must outlive the plan.
    template <class Kernel, class Activation = NoActivation>
    static KernelCall of(const Kernel& kernel, const Activation& activation = no_activation,
                         Launch::Function function = run_kernel<Kernel, Activation>) {
        return {function,
                &kernel,
                sizeof kernel,
                &activation,
                needs_of_erased<Kernel>,
                WritesOnce<Kernel>,
                ConvertsIntegers<Kernel>,
                name_of_kernel<Kernel>};
    }

    template <class Kernel>
    ZANT_COLD static Needs needs_of_erased(const void* kernel, const Grid& grid, Index passes) {
        return needs_of(*static_cast<const Kernel*>(kernel), grid, passes, 0);
    }

    static constexpr NoActivation no_activation{};
};

/// The plan memory that one step of any of the kernels takes.
template <class... Kernels>
constexpr Index step_bytes(List<Kernels...> /*kernels*/) {
    Index largest = 0;
    ((largest = greater(largest, sizeof(Kernels))), ...);
    return Index{sizeof(CallStep)} + round_up(largest, alignof(CallStep));
}

inline constexpr Index copy_step_bytes = step_bytes(List<CopyKernel, MapKernel>{});

/// What moves tensors of integers. It is reached through pointers, so that a chain of floats compiles none of it.
struct IntegerCode {
    Epilogue::Transfer transfer;
    Launch::Function copy;
};

template <bool IsNeeded>
constexpr IntegerCode integer_code() {
    if constexpr (IsNeeded)
        return {transfer_integers, run_kernel<std::enable_if_t<IsNeeded, CopyKernel>, NoActivation>};
    return {};
}

}  // namespace zant::inline ZANT_TARGET::detail
