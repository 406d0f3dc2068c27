// One time step of an RNN, GRU or LSTM cell, for one sequence.
#pragma once

#include "recurrent_activation.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Every row here holds `hidden` floats. The state's rows lie in scratch and have room for whole vectors, so that the
/// path from one time step to the next has no partial store.
struct CellStep {
    Index hidden;
    /// ONNX's f, g and h.
    const CellActivation* activations;
    /// The input's share of each gate, with the biases.
    const float* projected;
    /// The recurrent weights, a row-major matrix for each gate; used if `products` is null.
    const float* weights;
    /// The recurrent share of each gate, where a matrix product has computed it already.
    const float* products;
    Index product_stride;
    /// An LSTM's peepholes, or the bias that a GRU adds before its reset; or null.
    const float* extra;
    const float* state;
    float* next;
    /// An LSTM's cell, or a GRU's update gate between the halves of a step.
    float* memory;

    [[nodiscard]] ZANT_INLINE Floats row_of(const float* rows, Index row, Index j) const {
        return load_up_to(rows + row * hidden + j, hidden - j);
    }

    /// Adds `x` times the weights of the gates from `first` on.
    template <Index Gates>
    ZANT_INLINE void add_products(const float* x, Index first, Index j, Floats (&sums)[Gates]) const {
        if (products != nullptr) {
            ZANT_UNROLL
            for (Index g = 0; g < Gates; ++g)
                sums[g] = sums[g] + load_up_to(products + (first + g) * product_stride + j, hidden - j);
            return;
        }
        const Index matrix = hidden * hidden;
        const float* row = weights + first * matrix + j;
        ZANT_NO_UNROLL
        for (Index k = 0; k < hidden; ++k, row += hidden) {
            const Floats factor = load_one(x + k);
            ZANT_UNROLL
            for (Index g = 0; g < Gates; ++g) sums[g] = fma(factor, load(row + g * matrix), sums[g]);
        }
    }

    ZANT_INLINE void rnn(Index j) const {
        Floats sum[]{row_of(projected, 0, j)};
        add_products(state, 0, j, sum);
        store(next + j, activations[0].as_value(sum[0]));
    }

    /// The gates are input, output, forget and cell. If `couples`, it forgets as much as it takes in.
    ZANT_INLINE void lstm(Index j, bool couples) const {
        Floats sums[]{row_of(projected, 0, j), row_of(projected, 1, j), row_of(projected, 2, j),
                      row_of(projected, 3, j)};
        add_products(state, 0, j, sums);
        const auto gate = [&](Index g, Floats cell) ZANT_LAMBDA_INLINE {
            return activations[0].as_gate(extra != nullptr ? fma(row_of(extra, g, j), cell, sums[g]) : sums[g]);
        };
        const Floats before = load(memory + j);
        const Floats input = gate(0, before);
        const Floats cell =
            fma(couples ? 1 - input : gate(2, before), before, input * activations[1].as_value(sums[3]));
        store(memory + j, cell);
        store(next + j, gate(1, cell) * activations[2].as_value(cell));
    }

    /// With `linear_before_reset`. The gates are update, reset and hidden.
    ZANT_INLINE void gru(Index j) const {
        Floats sums[]{row_of(projected, 0, j), row_of(projected, 1, j), extra != nullptr ? row_of(extra, 0, j) : 0};
        add_products(state, 0, j, sums);
        const Floats reset = activations[0].as_gate(sums[1]);
        finish_gru(j, activations[0].as_gate(sums[0]), fma(reset, sums[2], row_of(projected, 2, j)));
    }

    /// Without it, the last product needs all of the reset state, so a step has two halves.
    ZANT_INLINE void gru_reset(Index j, float* reset_state) const {
        Floats sums[]{row_of(projected, 0, j), row_of(projected, 1, j)};
        add_products(state, 0, j, sums);
        store(memory + j, activations[0].as_gate(sums[0]));
        store(reset_state + j, activations[0].as_gate(sums[1]) * load(state + j));
    }

    ZANT_INLINE void gru_update(Index j, const float* reset_state) const {
        Floats sum[]{row_of(projected, 2, j)};
        add_products(reset_state, 2, j, sum);
        finish_gru(j, load(memory + j), sum[0]);
    }

    ZANT_INLINE void finish_gru(Index j, Floats update, Floats candidate) const {
        store(next + j, fma(1 - update, activations[1].as_value(candidate), update * load(state + j)));
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
