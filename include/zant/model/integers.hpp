// The step of a convolution or a product that reads bytes.
#pragma once

#include <cstdint>

#include "../fusion/quantized.hpp"
#include "stages.hpp"
#include "step.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// An integer kernel with all its constants in one array. `Table` is the chain after the rounding, if there is one.
template <class Inner, class Table>
struct IntegerLayerKernel {
    static constexpr bool uses_sink = true;

    Inner inner;
    Table table;
    DequantizeLinear input;
    /// Factors of the weights' scales and of the bias.
    float alpha = 1;
    float beta = 1;
    /// The scale of the rounded result, or 1.
    float step = 1;
    bool has_bias = true;

    [[nodiscard]] constexpr Index items() const { return inner.items(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return inner.scratch_floats(); }
    [[nodiscard]] constexpr double flops() const { return inner.flops(); }

    // After the packed bytes come the scales, the bias, the input's zero point, and the table.
    [[nodiscard]] constexpr Index bias_at() const { return inner.packed_floats() + inner.conv.outputs; }
    [[nodiscard]] constexpr Index zero_at() const { return bias_at() + inner.conv.outputs; }
    [[nodiscard]] constexpr Index packed_floats() const { return zero_at() + 1 + (Table::size > 0 ? 64 : 0); }

    /// From the weights, which are really bytes, their scales, and the bias.
    void pack(const float* const* arrays, float* to) const {
        inner.pack(arrays[0], to);
        for (Index i = 0; i < inner.conv.outputs; ++i) {
            to[inner.packed_floats() + i] = input.scale * arrays[1][i] * alpha / step;
            to[bias_at() + i] = has_bias && beta != 0 ? arrays[2][i] * beta / step : 0;
        }
        store_as(reinterpret_cast<std::byte*>(to), zero_at(), static_cast<std::int32_t>(input.zero_point));
        if constexpr (Table::size > 0)
            tabulate(table, inner.form.signed_rounding, reinterpret_cast<std::uint8_t*>(to + zero_at() + 1));
    }

    void run(Call call, Range items) const {
        auto* const packed = static_cast<float*>(call.inputs[1]);
        void* inputs[integer_input::table + 1]{call.inputs[0], packed};
        inputs[integer_input::x_zero] = packed + zero_at();
        inputs[integer_input::scales] = packed + inner.packed_floats();
        inputs[integer_input::bias] = packed + bias_at();
        if constexpr (Table::size > 0) inputs[integer_input::table] = packed + zero_at() + 1;
        call.inputs = inputs;
        run_kernel<Inner, NoActivation>(&inner, nullptr, call, items);
    }
};

template <class Op>
constexpr Convolution integer_convolution(const Op& op, const Job& job, const Place* places) {
    if constexpr (Convolves<Op>) {
        return convolution_of(op, job, places);
    } else {
        const GemmAttributes attributes = gemm_attributes(op);
        return product_as_convolution(*as_matrix(oriented(places[job.inputs[0]].layout, attributes.transA)),
                                      oriented(places[job.inputs[1]].layout, attributes.transB));
    }
}

/// `Drafted` has the stage as `Source`, its `head`, its `job` and the `places`.
template <class Drafted>
struct IntegerDraft {
    using Whole = typename Drafted::Source::Whole;
    static constexpr const Whole& whole = Drafted::Source::whole;
    static constexpr auto anchor = member<0>(whole.ops);
    static constexpr const Place& result = Drafted::places[Drafted::job.grid[0]];
    static constexpr Convolution conv = integer_convolution(anchor.op, Drafted::job, Drafted::places);

    /// Of the QuantizeLinear that the kernel does itself, with all that follows; or 0.
    static constexpr Index rounding = [] {
        constexpr Index position = requantization_position<Whole>();
        if constexpr (position > 0) {
            constexpr QuantizeLinear quantize = member<position>(whole.ops);
            if (gives_bytes(quantize) && quantize.scale > 0 && is_byte(result.type)) return position;
        }
        return Index{0};
    }();

    static constexpr auto kernel() {
        IntegerForm form{.signed_input = Drafted::places[Drafted::job.inputs[0]].type == ElementType::int8};
        float step = 1;
        if constexpr (rounding > 0) {
            Clip clamp;
            if constexpr (rounding == 2) clamp = member<1>(whole.ops).in_registers();
            form.round_to(member<rounding>(whole.ops), clamp);
            form.signed_result = result.type == ElementType::int8;
            step = member<rounding>(whole.ops).scale;
        }
        using Inner =
            std::conditional_t<IntegerDepthwiseKernel::suits(conv), IntegerDepthwiseKernel, IntegerConvKernel>;
        constexpr Index first = rounding > 0 ? rounding + 1 : Whole::size;
        const auto table = Section<Whole, first, Whole::size - first, true>::of(whole);
        const GemmAttributes factors = gemm_attributes(anchor.op);
        return IntegerLayerKernel<Inner, std::remove_const_t<decltype(table)>>{
            Inner::plan(conv, form),
            table,
            anchor.input,
            factors.alpha,
            factors.beta,
            step,
            Drafted::head.bias.is(Operand::Kind::argument)};
    }

    static constexpr auto step() {
        using Kernel = decltype(kernel());
        const Grid grid = grid_of(Drafted::job, Drafted::places, {Drafted::job.order, Traversal::Columns::last_axis});
        if constexpr (rounding > 0) {
            return Step<Kernel>{.kernel = kernel(), .grid = grid};
        } else {
            const auto tail = Stage<Whole>::Tail::of(whole);
            return Step<Kernel, NoActivation, std::remove_const_t<decltype(tail)>>{kernel(), {}, tail, grid};
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
