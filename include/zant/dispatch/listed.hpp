// The kernels and loops that are compiled for each instruction set. A walker that uses another does not compile.
#pragma once

#include "../fusion/standard.hpp"
#include "../kernels/byte_pool.hpp"
#include "../kernels/copy.hpp"
#include "../kernels/cumulative_sum.hpp"
#include "../kernels/double_map.hpp"
#include "../kernels/dynamic_range.hpp"
#include "../kernels/fourier.hpp"
#include "../kernels/frame_conv.hpp"
#include "../kernels/gather.hpp"
#include "../kernels/integer_reduce.hpp"
#include "../kernels/interpolate.hpp"
#include "../kernels/lookup.hpp"
#include "../kernels/non_zero.hpp"
#include "../kernels/pack.hpp"
#include "../kernels/pad.hpp"
#include "../kernels/pool_indices.hpp"
#include "../kernels/random.hpp"
#include "../kernels/ranking.hpp"
#include "../kernels/recurrent.hpp"
#include "../kernels/rotary.hpp"
#include "../kernels/sample.hpp"
#include "../kernels/stream/any_steps.hpp"
#include "../kernels/transfer.hpp"
#include "../kernels/typed_map.hpp"
#include "../kernels/wrapping_product.hpp"
#include "../lowering/lower_bf16.hpp"
#include "../lowering/lower_integers.hpp"
#include "../lowering/lower_narrow_product.hpp"
#include "peak.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class... Kernels>
List<PackKernel<Kernels>...> packers_of(List<Kernels...> /*kernels*/);

/// These alone are also compiled for the instruction sets that add only integer instructions.
using IntegerKernels = Join<KernelsOf<IntegerAnchor>, List<Int4ProductKernel, LookupKernel>>;

/// Compiled only for the baseline, and for the instruction sets that add bfloat16, which have nothing else.
using Bf16Kernels = List<Bf16ProductKernel, PackKernel<Bf16ProductKernel>>;
using Bf16Loops = List<UsableBf16>;

using FloatKernelsWithWeights =
    Join<KernelsOf<ConvAnchor>, KernelsOf<ProductAnchor>, List<Float16ProductKernel, FrameConvKernel, RecurrentKernel>>;

/// Those that the walker runs on row-major tensors, without a lowering.
using DenseKernels =
    List<CumulativeSumKernel, FourierKernel, GridSampleKernel, NonZeroKernel, RandomKernel, RoiAlignKernel>;

using ListedKernels =
    Join<FloatKernelsWithWeights, decltype(packers_of(Join<FloatKernelsWithWeights, KernelsOf<IntegerAnchor>>{})),
         List<ArgExtremeKernel, AttentionKernel, AveragePoolKernel, ByteMaxPoolKernel, CopyKernel, DoubleMapKernel,
              DynamicRangeKernel, GatherKernel, IntegerReduceKernel, InterpolateKernel, MapKernel, MaxPoolKernel,
              NormalizeKernel, PadKernel, PoolIndicesKernel, ReduceKernel, RotaryKernel, ScatterKernel, SoftmaxKernel,
              TopKKernel, TypedMapKernel, WrappingProductKernel>,
         DenseKernels, List<PackKernel<Int4ProductKernel>>, IntegerKernels>;

/// The loops that an entry of a vocabulary brings.
template <class Op>
auto loops_of(std::type_identity<Op> /*entry*/) {
    if constexpr (Anchor<Op>) {
        return List<>{};
    } else {
        return List<Written<Op>>{};
    }
}

template <class Pattern, class Op>
auto loops_of(std::type_identity<Rule<Pattern, Op>> /*entry*/) {
    return loops_of(std::type_identity<Op>{});
}

template <class... Spelled>
auto loops_of(std::type_identity<Fuse<Spelled...>> /*entry*/) {
    using Whole = AfterRules<Standard, Written<Spelled...>>;
    using Tail = decltype(Stage<Whole>::Tail::of(std::declval<Whole>()));
    return std::conditional_t<(Tail::size > 1), List<Tail>, List<>>{};
}

template <class... Entries>
Join<decltype(loops_of(std::type_identity<Entries>{}))...> loops_of(List<Entries...> /*vocabulary*/);

/// Operators that the walker's translation uses although the vocabulary does not list them.
using UnnamedOperators = List<CastFloat16, DequantizeLinear, Mod, MulAdd, QuantizeLinear, RoundToFloat16, Where,
                              onnx_ops::IsInf, onnx_ops::IsNaN>;

using ListedLoops = Join<decltype(loops_of(Join<Standard, UnnamedOperators>{})),
                         List<IntegerTransfer, MultiplyAdds, NativeTarget, stream::FrameSteps<>>>;

template <class T, class... Types>
constexpr bool is_among(List<Types...> /*list*/) {
    return (std::is_same_v<T, Types> || ...);
}

template <class T>
inline constexpr bool is_listed =
    is_among<T>(ListedKernels{}) || is_among<T>(ListedLoops{}) || is_among<T>(Join<Bf16Kernels, Bf16Loops>{});

}  // namespace zant::inline ZANT_TARGET::detail
