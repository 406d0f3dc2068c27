// A whole RNN, GRU or LSTM in one step: the projection of the inputs, and then the recurrence from a state of zeros.
#pragma once

#include "launch.hpp"
#include "product.hpp"
#include "recurrent.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are X and the packed weights. The result is the states of all time steps.
struct RecurrentLayerKernel {
    ProductKernel projection;
    /// The grid of the projection's result.
    Grid projected;
    RecurrentKernel recurrence;

    [[nodiscard]] constexpr Index columns() const {
        return recurrence.directions * recurrence.gates() * recurrence.hidden;
    }
    [[nodiscard]] constexpr Index state_floats() const {
        return recurrence.directions * recurrence.sequences * recurrence.hidden;
    }

    // Packed weights: [W][R][the sums of input and recurrent biases][`RecurrentKernel::extras`]
    [[nodiscard]] constexpr Index recurrence_offset() const { return round_up(projection.packed_floats(), 16); }
    [[nodiscard]] constexpr Index bias_offset() const {
        return recurrence_offset() + round_up(recurrence.packed_floats(), 16);
    }
    [[nodiscard]] constexpr Index extras_offset() const { return bias_offset() + columns(); }
    [[nodiscard]] constexpr Index packed_floats() const {
        return extras_offset() + recurrence.directions * recurrence.hidden;
    }

    /// `arrays` are ONNX's W, R and B, all dense. B may be null.
    constexpr void pack(const float* const* arrays, float* to) const {
        projection.pack(arrays[0], to);
        recurrence.pack(arrays[1], to + recurrence_offset());
        const Index width = recurrence.gates() * recurrence.hidden;
        const Index summed = recurrence.summed_biases();
        const auto given = [&](Index position) { return arrays[2] != nullptr ? arrays[2][position] : 0; };
        for (Index direction = 0; direction < recurrence.directions; ++direction) {
            for (Index i = 0; i < width; ++i) {
                const float recurrent = given((2 * direction + 1) * width + i);
                to[bias_offset() + direction * width + i] =
                    given(2 * direction * width + i) + (i < summed ? recurrent : 0);
                if (i >= summed) to[extras_offset() + direction * recurrence.hidden + i - summed] = recurrent;
            }
        }
    }

    // Scratch: [projections][final state][the scratch of whichever kernel is running]
    [[nodiscard]] constexpr Index state_offset() const { return round_up(projected.sizes.product(), 16); }
    [[nodiscard]] constexpr Index work_offset() const { return state_offset() + round_up(state_floats(), 16); }
    [[nodiscard]] constexpr Index scratch_floats() const {
        const Index product_floats = needs_of(projection, projected, 0, 0).scratch_bytes() / float_bytes;
        return work_offset() + greater(product_floats, recurrence.scratch_floats());
    }

    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] constexpr double flops() const { return projection.flops() + recurrence.flops(); }

    void run(const Call& call, Range /*items*/) const {
        auto* const packed = static_cast<float*>(call.inputs[1]);
        float* const work = call.scratch + work_offset();

        const NoActivation none;
        const Needs needs = needs_of(projection, projected, 0, 0);
        void* const factors[]{call.scratch, call.inputs[0], packed, packed + bias_offset()};
        Launch{run_kernel<ProductKernel, NoActivation>, &projection, &none, &projected, nullptr, 0, &needs}.run(
            factors, reinterpret_cast<std::byte*>(work), nullptr);

        void* inputs[RecurrentKernel::final_memory + 1]{call.scratch, packed + recurrence_offset()};
        if (recurrence.cell == Cell::gru) inputs[RecurrentKernel::extras] = packed + extras_offset();
        inputs[RecurrentKernel::all_states] = call.output();
        void* const final_state = call.scratch + state_offset();
        const Epilogue no_tail{nullptr, &final_state, nullptr, 0, nullptr, nullptr};
        recurrence.run({inputs, work, nullptr, no_tail, nullptr}, {0, recurrence.items()});

        finish_in_place(call.epilogue, {0, recurrence.steps * state_floats()});
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
