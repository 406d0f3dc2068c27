// A kernel's parameters together with the instantiations that can run them.
#pragma once

#include <memory>
#include <string>

#include "../kernels/launch.hpp"
#include "catalog.hpp"
#include "literal.hpp"
#include "numbers.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What the walker knows of a kernel's type.
struct KernelType {
    std::string_view name;
    bool takes_activation;
    bool writes_once;
    /// One for each of `Activations`.
    Code<Launch::Function> functions[Activations::size];
    Needs (*needs)(const void* kernel, const Grid& grid, Index passes, Index temporaries);
    double (*flops)(const void* kernel);
    std::string (*literal)(const void* kernel);
    void (*append_numbers)(Numbers& numbers, const void* kernel);
    /// The path of the file that defines it.
    const char* (*header)(const void* kernel);
};

template <class Kernel, class... Activation>
constexpr KernelType describe_kernel(List<Activation...> /*activations*/) {
    return {
        qualified_name<Kernel>(),
        TakesActivation<Kernel>,
        WritesOnce<Kernel>,
        {kernel_code<Kernel, std::conditional_t<TakesActivation<Kernel>, Activation, NoActivation>>...},
        [](const void* kernel, const Grid& grid, Index passes, Index temporaries) {
            return needs_of(*static_cast<const Kernel*>(kernel), grid, passes, temporaries);
        },
        [](const void* kernel) { return static_cast<const Kernel*>(kernel)->flops(); },
        [](const void* kernel) { return literal(*static_cast<const Kernel*>(kernel)); },
        [](Numbers& numbers, const void* kernel) { append_numbers(numbers, *static_cast<const Kernel*>(kernel)); },
        [](const void* kernel) { return visit_fields(*static_cast<const Kernel*>(kernel), [](const auto&...) {}); }};
}

template <class Kernel>
inline constexpr KernelType kernel_type_of = describe_kernel<Kernel>(Activations{});

/// Refers to a kernel's parameters for the length of a call.
struct AnyKernel {
    template <class Kernel>
    AnyKernel(const Kernel& kernel)  // NOLINT(google-explicit-constructor): any kernel is one.
        : type{&kernel_type_of<Kernel>}, parameters{&kernel}, bytes{sizeof kernel} {
        static_assert(std::is_trivially_copyable_v<Kernel>);
    }

    const KernelType* type;
    const void* parameters;
    Index bytes;
};

}  // namespace zant::inline ZANT_TARGET::detail
