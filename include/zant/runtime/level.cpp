// The kernels and loops for one instruction set. cmake/runtime.cmake compiles this once for each.
//
// Nothing here runs before the processor has been asked, and nothing may come from the standard library out of line:
// the linker could hand that copy to the other units.
#include "../dispatch/listed.hpp"
#include "../dispatch/names.hpp"
#include "../graph/catalog.hpp"

#ifndef ZANT_LEVEL
#define ZANT_LEVEL baseline
#define ZANT_LEVEL_HAS_BF16
#endif

namespace zant::inline ZANT_TARGET::detail {
namespace {

template <class Kernel, class... Activation>
void offer_kernel(dispatch::Offer offer, List<Activation...> /*activations*/) {
    (offer(name_of_code<Kernel, Activation>(), reinterpret_cast<dispatch::Function>(kernel_code<Kernel, Activation>)),
     ...);
}

template <class... Kernels>
void offer_kernels([[maybe_unused]] dispatch::Offer offer, List<Kernels...> /*kernels*/) {
    (offer_kernel<Kernels>(offer, std::conditional_t<TakesActivation<Kernels>, Activations, List<NoActivation>>{}),
     ...);
}

template <class... Loops>
void offer_loops(dispatch::Offer offer, List<Loops...> /*loops*/) {
    (offer(name_of_code<Loops>(), reinterpret_cast<dispatch::Function>(loop_code<Loops>)), ...);
}

}  // namespace
}  // namespace zant::inline ZANT_TARGET::detail

namespace zant::dispatch::levels {

Level ZANT_LEVEL;

void ZANT_LEVEL(Offer offer) {
    using namespace detail;
#if defined(ZANT_INTEGERS_ONLY)
    offer_kernels(offer, IntegerKernels{});
    offer_loops(offer, List<NativeTarget>{});
#elif !defined(ZANT_BF16_ONLY)
    offer_kernels(offer, ListedKernels{});
    offer_loops(offer, ListedLoops{});
#endif
#if defined(ZANT_LEVEL_HAS_BF16) || defined(ZANT_BF16_ONLY)
    offer_kernels(offer, Bf16Kernels{});
    offer_loops(offer, Bf16Loops{});
#endif
}

}  // namespace zant::dispatch::levels
