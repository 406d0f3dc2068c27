// How the walker reaches the code of a kernel or of a tail's loop.
//
// As a rule it is compiled with the walker. Under ZANT_DISPATCH the walker holds only its name, and asks runtime/ for
// the form that suits the processor when it makes a plan.
#pragma once

#include "../kernels/launch.hpp"
#include "../lowering/target.hpp"

#if defined(ZANT_DISPATCH)
#include "listed.hpp"
#include "names.hpp"
#endif

namespace zant::inline ZANT_TARGET::detail {

#if defined(ZANT_DISPATCH)

template <class Function>
struct Code {
    dispatch::Name name;
    /// Of code that is the same for every instruction set.
    Function direct = nullptr;

    // NOLINTNEXTLINE(google-explicit-constructor): it stands in for the pointer.
    operator Function() const { return direct != nullptr ? direct : reinterpret_cast<Function>(dispatch::find(name)); }
};

template <class Owner, class Variant = void>
consteval dispatch::Name listed_name() {
    static_assert(is_listed<Owner>, "zant: add this kernel or operator to dispatch/listed.hpp");
    return name_of_code<Owner, Variant>();
}

template <class Kernel, class Activation>
inline constexpr Code<Launch::Function> kernel_code{listed_name<Kernel, Activation>()};

template <IsBare Kernel, class Activation>
inline constexpr Code<Launch::Function> kernel_code<Kernel, Activation>{{}, run_kernel<Kernel, Activation>};

template <class Loop>
inline constexpr Code<decltype(&Loop::apply)> loop_code{listed_name<Loop>()};

ZANT_COLD inline const char* instruction_set() { return dispatch::instruction_set(); }

#else

template <class Function>
using Code = Function;

template <class Kernel, class Activation>
inline constexpr Launch::Function kernel_code = run_kernel<Kernel, Activation>;

template <class Loop>
inline constexpr auto loop_code = &Loop::apply;

/// The instruction set that the walker's kernels run on.
inline const char* instruction_set() { return ZANT_TARGET_NAME; }

#endif

/// The processor that the walker's kernels run on.
ZANT_COLD inline Target running_target() { return static_cast<Target (*)()>(loop_code<NativeTarget>)(); }

}  // namespace zant::inline ZANT_TARGET::detail
