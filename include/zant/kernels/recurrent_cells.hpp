// The formulas of RNN, GRU and LSTM cells: from the sums of the gates to the new state. The kernel of graphs
// (recurrent.hpp) and that of streams (model/stream/recurrence.hpp) differ only in how they compute the sums.
#pragma once

#include <cstdint>

#include "../simd/batch.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `gru` is the one with `linear_before_reset`, and `coupled_lstm` the one with `input_forget`.
enum class Cell : std::uint8_t { rnn, gru, gru_reset_first, lstm, coupled_lstm };

constexpr Index gates_of(Cell cell) { return cell == Cell::rnn ? 1 : (cell >= Cell::lstm ? 4 : 3); }

/// One time step of one sequence. Each function updates the vector of hidden units from `unit` on. It takes the sums of
/// the gates in ONNX's order, each W x + R h + biases, where h is the state.
///
/// `Functions` supplies ONNX's f, g and h: `gate(x)` is f, usually a sigmoid, and `value(i, x)` is the i-th of the
/// three in a place where it is usually tanh. `held(cell)` keeps an LSTM's cell within its bound, if it has one.
template <class Functions>
struct CellUpdate {
    Functions functions;
    // These rows have room for whole vectors, so that no partial store delays the next time step.
    const float* state;
    float* next;
    /// An LSTM's cell, or a GRU's update gate between the two halves of a step.
    float* memory;

    ZANT_INLINE void rnn(Index unit, Floats sum) const { store(next + unit, functions.value(0, sum)); }

    /// The gates are input, output, forget and cell. `peephole(gate, sum, cell)` returns the sum with its peephole
    /// term. A coupled cell forgets as much as it takes in.
    ZANT_INLINE void lstm(Index unit, const Floats* sums, bool is_coupled, auto peephole) const {
        const auto gate = [&](Index i, Floats cell)
                              ZANT_LAMBDA_INLINE { return functions.gate(peephole(i, sums[i], cell)); };
        const Floats before = load(memory + unit);
        const Floats input = gate(0, before);
        const Floats kept = (is_coupled ? 1 - input : gate(2, before)) * before;
        const Floats cell = functions.held(fma(input, functions.value(1, sums[3]), kept));
        store(memory + unit, cell);
        store(next + unit, gate(1, cell) * functions.value(2, cell));
    }

    /// The gates are update, reset and candidate. With `linear_before_reset`, the reset gate scales only the recurrent
    /// part of the candidate, so `sums[2]` is that part, and `projected` is the input's.
    ZANT_INLINE void gru(Index unit, const Floats* sums, Floats projected) const {
        const Floats reset = functions.gate(sums[1]);
        blend(unit, functions.gate(sums[0]), fma(reset, sums[2], projected));
    }

    /// Without it, the reset gate scales the state before the candidate's product, so a step has two halves. This one
    /// must have run for all units before the caller multiplies `reset_state` for the second.
    ZANT_INLINE void gru_first_half(Index unit, const Floats* sums, float* reset_state) const {
        store(memory + unit, functions.gate(sums[0]));
        store(reset_state + unit, functions.gate(sums[1]) * load(state + unit));
    }

    ZANT_INLINE void gru_second_half(Index unit, Floats candidate) const {
        blend(unit, load(memory + unit), candidate);
    }

    ZANT_INLINE void blend(Index unit, Floats update, Floats candidate) const {
        store(next + unit, fma(1 - update, functions.value(1, candidate), update * load(state + unit)));
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
