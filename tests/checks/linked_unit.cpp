#include "linked_unit.hpp"

#include <zant/fused.hpp>

namespace zant::test::fused {
namespace {

void run_unit(const Executor& executor, const View<const float>& x, const View<const float>& weights,
              const View<const float>& b, const View<float>& y) {
    const detail::Buffer memory{y.shape().product() * detail::float_bytes};
    const View<float> between = nhwc(memory.floats(), y.shape());
    Fuse<Conv2D, Sigmoid, Mul>{Conv2D{weights}}(executor, x, between);
    Unfused<MatMul, Tanh>{}(executor, between, b, y);
    Fuse<Softmax>{}(executor, y, y);
}

/// Never called: it is here for its symbols.
[[gnu::used]] void use_other_heads(const View<const float>& x, const View<const std::int8_t>& bytes,
                                   const View<std::uint8_t>& codes, const View<float>& y) {
    Fuse<MatMul, Mul, Softmax, MatMul>{}(x, x, x, x, y);
    Fuse<DequantizeLinear, Gemm, QuantizeLinear>{Gemm{dequantized(bytes, 1)}}(bytes, codes);
    Fuse<DequantizeLinear, Abs, QuantizeLinear>{}(bytes, codes);
}

}  // namespace

#if defined(ZANT_SIMD_AVX2)
const LinkedUnit avx2_unit{simd::Floats::lanes, run_unit};
#else
const LinkedUnit sse2_unit{simd::Floats::lanes, run_unit};
#endif

}  // namespace zant::test::fused
