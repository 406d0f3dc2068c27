// A matrix product as `Fuse` holds it.
#pragma once

#include "../ops/matmul.hpp"
#include "kept_weights.hpp"

namespace zant::inline ZANT_TARGET::detail {

class PreparedProduct {
public:
    static constexpr Index most_weights = 2;

    explicit PreparedProduct(const MatMul& op) { keep(op.b); }
    explicit PreparedProduct(const FullyConnected& op) : operands_{2} { keep(op.b); }
    explicit PreparedProduct(const Gemm& op) : is_gemm_{true}, attributes_{op.attributes}, c_{op.c} { keep(op.b); }

    [[nodiscard]] Index missing_weights() const {
        return packed_.data() == nullptr && unpacked_.data() == nullptr ? 1 : 0;
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        Planned planned;
        plan(call, inputs, planned);
        return dense(planned.result);
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Planned planned;
        const ProductKernel kernel = plan(call, inputs, planned);
        call.launch(kernel, activation, planned);
    }

private:
    static Layout flipped_if(bool flip, const Layout& layout) {
        return flip && layout.rank() == 2 ? transposed(layout, {1, 0}) : layout;
    }

    ZANT_NOINLINE void keep(const Weights& given) {
        const RealWeights real{is_gemm_ ? "Gemm" : "MatMul", given, attributes_.transB ? 0 : given.layout.rank() - 1};
        const Input& b = real.view();
        if (is_absent(b)) return;
        b_ = b.layout;
        if (b_.rank() != 2) {
            unpacked_ = OwnedTensor{b};
            return;
        }
        const Layout matrix = flipped_if(attributes_.transB, b_);
        ProductKernel kernel = plan_product(dense({1, matrix.shape[0]}), matrix, dense({1, 1}), true);
        kernel.alpha = attributes_.alpha;
        packed_ = pack_weights(kernel, b.data);
    }

    ZANT_NOINLINE ProductKernel plan(const Invocation& call, AnchorInputs inputs, Planned& planned) const {
        const bool packed = packed_.data() != nullptr;
        const Input stored{packed_.floats(), b_};
        const Input* b = packed ? &stored : (unpacked_.data() != nullptr ? &unpacked_.view() : nullptr);
        const Input* c = operands_ == 2 ? inputs[1] : (c_.data() != nullptr ? &c_.view() : nullptr);
        AnchorInputs given = inputs.subspan(operands_);
        for (const Input** weights : {&b, &c}) {
            if (*weights != nullptr || given.empty() || (weights == &c && !is_gemm_)) continue;
            *weights = given.front();
            given = given.subspan(1);
        }
        Fault fault;
        if (b == nullptr) fault.report("B is missing; pass it to the chain's constructor, or in the call after A");
        if (!given.empty()) fault.report("the call has ", given.size(), " more tensors than the chain reads");
        call.check(fault);
        const Layout left = flipped_if(attributes_.transA, inputs[0]->layout);
        const Layout right = flipped_if(attributes_.transB, b->layout);
        if (is_gemm_ && (left.rank() != 2 || right.rank() != 2)) {
            fault.report("A and B must be matrices, but they are ", left.shape, " and ", right.shape);
        }
        const Shape result = product_shape(left.shape, right.shape, fault);
        if (c != nullptr && !broadcasts_to(c->shape(), result)) {
            fault.report("a bias of ", c->shape(), " does not broadcast to the product, ", result);
        }
        call.check(fault);
        if (attributes_.beta == 0) c = nullptr;
        PlannedProduct product = plan_matmul(left, right, c != nullptr ? &c->layout : nullptr, result, packed);
        product.kernel.alpha = attributes_.alpha;
        product.kernel.beta = c != nullptr ? attributes_.beta : 1;
        planned = {result,
                   product.traversal,
                   {inputs[0]->data, b->data, c != nullptr ? c->data : nullptr},
                   {inputs[0], packed ? nullptr : b, c}};
        return product.kernel;
    }

    std::size_t operands_ = 1;
    bool is_gemm_ = false;
    GemmAttributes attributes_;
    Layout b_;
    Buffer packed_;
    OwnedTensor unpacked_;
    OwnedTensor c_;
};

}  // namespace zant::inline ZANT_TARGET::detail
