// What goes into the lowering, and what comes out.
//
// The lowering is the one place where an anchor gets its kernel. `Fuse`, `Model` and the walker all call
//
//     lower(anchor, operands, target, options)
//
// which has an overload for each kind of anchor in this folder. It is constexpr, so `Model` runs it in the compiler.
// The walker builds its anchors from ONNX nodes. The other two start from an operator of ops/, and call
//
//     anchor_of(op, operands, fault)
//
// which checks the operands' shapes, sets `operands.result`, and returns the anchor.
#pragma once

#include <cstdint>
#include <optional>

#include "../core/list.hpp"
#include "../core/message.hpp"
#include "../kernels/grid.hpp"
#include "target.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The tensors of an anchor. The first four are in the order in which every kernel takes them.
struct OperandLayouts {
    Layout x{};
    /// A convolution's filters, a product's B, or attention's keys.
    Layout weights{};
    /// A bias, a product's C, or attention's mask.
    std::optional<Layout> addend{};
    /// Attention's V.
    Layout values{};
    Shape result{};
    ElementType x_type = ElementType::float32;
    /// Whether the weights are known before the run, so that packing them costs the run nothing.
    bool constant_weights = false;
};

/// `Fuse` chooses its kernel when it is called, so it compiles every candidate. By default it goes without those that
/// add more to each user's build than they gain. Each set has the kernels of those before it. `bf16` multiplies in
/// bfloat16 if the target does, and `emulated_bf16` in any case; these two need lower_bf16.hpp.
enum class KernelSet : std::uint8_t { quick_to_compile, all, bf16, emulated_bf16 };

constexpr bool has_bf16(KernelSet set) { return set >= KernelSet::bf16; }

template <KernelSet Set = KernelSet::all>
struct LoweringOptions {
    bool winograd = true;
    /// Whether the factors may be rounded to bfloat16, where the set and the target would.
    bool bf16 = true;
};

/// Tells apart the ways in which one tensor of weights can be packed. Kernels with equal forms read the same bytes.
using PackedForm = Dims;

/// The choice of an anchor that has one kernel. `ConvChoice` has the same members for several.
template <class Kernel>
struct OnlyKernel {
    using Kernels = List<Kernel>;
    /// The place of the chosen kernel in `Kernels`.
    static constexpr Index chosen = 0;

    Kernel parameters;

    template <Index Position>
    [[nodiscard]] constexpr const Kernel& kernel() const {
        return parameters;
    }

    /// Whether the kernel at `position` may be chosen for these weights, with some input or other.
    static constexpr bool is_candidate(Index /*position*/) { return true; }
    static constexpr PackedForm form(Index /*position*/) { return {}; }
};

/// One step. Its kernel has the parameters, packs the weights, and says how much scratch it takes.
template <class Choice>
struct Lowered {
    Choice choice;
    /// The order in which the kernel produces its result.
    Traversal traversal;
    /// If set, the kernel cannot read `x` as it lies, and is planned for a copy that is dense in this order.
    std::optional<Dims> input_order{};
    /// Whether the kernel reads what its `pack` makes of the weights, and not the weights themselves.
    bool packs = false;
    /// Whether the tensors after the weights may have any strides. Otherwise they must be dense.
    bool takes_strided_operands = false;
};

template <class Kernel>
using LoweredTo = Lowered<OnlyKernel<Kernel>>;

/// The kernels that the lowering chooses among for an anchor.
template <class Anchor, KernelSet Set = KernelSet::all>
using KernelsOf = typename decltype(lower(std::declval<Anchor>(), OperandLayouts{}, Target{}, LoweringOptions<Set>{})
                                        .choice)::Kernels;

/// Calls `function` with the kernel at `position` of the choice.
template <class Choice, class Function>
constexpr void visit_kernel(const Choice& choice, Index position, Function function) {
    with_indices<Choice::Kernels::size>(
        [&]<std::size_t... I> { ((position == Index{I} ? function(choice.template kernel<I>()) : void()), ...); });
}

/// The order for the result of elementwise operators: that of the first full-sized operand, so that a layout is kept.
ZANT_COLD ZANT_NOINLINE constexpr Dims elementwise_order(const Layout* operands, Index count, const Shape& result) {
    for (const Layout* operand = operands; operand != operands + count; ++operand) {
        if (operand->shape.product() == result.product()) return order_of(expanded(*operand, result));
    }
    return row_major_order(result.size());
}

}  // namespace zant::inline ZANT_TARGET::detail
