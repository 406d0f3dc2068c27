// A `MicroLayer` as the kernel of a step.
#pragma once

#include <cstdint>

#include "../call.hpp"
#include "conv.hpp"
#include "depthwise.hpp"
#include "elementwise.hpp"
#include "pool.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A set of `MicroOp`, with a bit for each.
using MicroOps = unsigned;
inline constexpr MicroOps all_micro_ops = ~0U;
constexpr MicroOps only(MicroOp op) { return 1U << static_cast<unsigned>(op); }

/// Runs a layer whose operator is one of `Ops`. The code of the others takes no flash.
template <class Unit, MicroOps Ops>
ZANT_INLINE void run_layer(const MicroLayer& layer, const MicroCall& call) {
    using enum MicroOp;
    const auto is = [&](MicroOp op) ZANT_LAMBDA_INLINE { return Ops == only(op) || layer.op == op; };
    // clang-format off
    if constexpr ((Ops & only(convolve)) != 0) if (is(convolve)) micro_convolve<Unit>(layer, call);
    if constexpr ((Ops & only(multiply_rows)) != 0) if (is(multiply_rows)) micro_multiply_rows<Unit>(layer, call);
    if constexpr ((Ops & only(depthwise)) != 0) if (is(depthwise)) micro_depthwise<Unit>(layer, call);
    if constexpr ((Ops & only(max_pool)) != 0) if (is(max_pool)) micro_max_pool<Unit>(layer, call);
    if constexpr ((Ops & only(average_pool)) != 0) if (is(average_pool)) micro_average_pool<Unit>(layer, call);
    if constexpr ((Ops & only(add)) != 0) if (is(add)) micro_add<Unit>(layer, call);
    if constexpr ((Ops & only(multiply)) != 0) if (is(multiply)) micro_multiply<Unit>(layer, call);
    if constexpr ((Ops & only(softmax)) != 0) if (is(softmax)) micro_softmax<Unit>(layer, call);
    // clang-format on
}

/// The positions of a step's tensors. The workspace is one of them, so that it takes RAM only while the step runs.
namespace micro_tensor {
inline constexpr Index result = 0;
inline constexpr Index x = 1;
inline constexpr Index second = 2;
inline constexpr Index work = 3;
/// Of the first layer. Those of further layers follow.
inline constexpr Index packed = 4;
}  // namespace micro_tensor

/// How the walker runs a *bare* kernel. A constant step calls `run_on` for its own unit and operators instead, so it
/// needs no launch and no other code.
template <class Kernel>
ZANT_INLINE void run_on_any_unit(const Kernel& kernel, void* const* tensors) {
    if (kernel.unit == MicroUnit::helium) {
        kernel.template run_on<MicroUnit::helium, all_micro_ops>(tensors);
    } else if (kernel.unit == MicroUnit::dsp) {
        kernel.template run_on<MicroUnit::dsp, all_micro_ops>(tensors);
    } else {
        kernel.template run_on<MicroUnit::plain, all_micro_ops>(tensors);
    }
}

struct MicroKernel {
    static constexpr bool is_bare = true;
    MicroUnit unit = MicroUnit::plain;
    MicroLayer layer;

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return layer.flops(); }
    [[nodiscard]] constexpr MicroOps ops() const { return only(layer.op); }
    [[nodiscard]] constexpr Index work_bytes() const { return layer.work_bytes(sizes_of(unit)); }
    [[nodiscard]] constexpr Index lead() const { return layer.lead(); }

    template <MicroUnit Unit, MicroOps Ops>
    ZANT_NOINLINE void run_on(void* const* tensors) const {
        const auto bytes = [&](Index position) { return static_cast<std::int8_t*>(tensors[position]); };
        MicroCall call{bytes(micro_tensor::x),      0,
                       bytes(micro_tensor::second), bytes(micro_tensor::result),
                       {0, layer.height.output},    static_cast<const MicroWord*>(tensors[micro_tensor::packed]),
                       bytes(micro_tensor::work)};
        for (Index image = 0; image < layer.batch; ++image) {
            run_layer<UnitOf<Unit>, Ops>(layer, call);
            call.x += layer.height.input * layer.input_row();
            call.y += layer.height.output * layer.output_row();
        }
    }

    template <class Self = MicroKernel>
    void run(const Call& call, Range /*items*/) const {
        run_on_any_unit<Self>(*this, call.epilogue.tensors);
    }
};
ZANT_FIELDS(MicroKernel, unit, layer)

}  // namespace zant::inline ZANT_TARGET::detail
