// LSTM, GRU and RNN layers of a stream. The gates stay in registers from the product to the new state.
//
//     for each group of frames:
//       project their inputs, W x + biases, into scratch
//       for each of those frames:
//         for each few vectors of hidden units:
//           add R h for all the gates of those units, and update the cell (kernels/recurrent_cells.hpp)
#pragma once

#include "../../simd/math.hpp"
#include "../recurrent_cells.hpp"
#include "convolution.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// The recurrent weights of some gates, as [panel][k][gate][unit]. A small layer is one panel, so that L1 holds it with
/// no padding. The tiles of a larger one read whole cache lines.
struct GateMatrix {
    Index gates;
    Index hidden;

    [[nodiscard]] constexpr Index width() const { return hidden <= 48 ? round_up(hidden, 8) : 32; }
    [[nodiscard]] constexpr Index panel_floats() const { return hidden * gates * width(); }
    /// With room to read a whole vector from the last row.
    [[nodiscard]] constexpr Index floats() const {
        return round_up(ceil_div(hidden, width()) * panel_floats() + 8, widest_lanes);
    }

    /// `weights` is [gate][unit][k].
    constexpr void pack(const float* weights, float* to) const {
        float* const end = to + floats();
        for (Index first = 0; first < hidden; first += width()) {
            for (Index k = 0; k < hidden; ++k) {
                for (Index i = 0; i < gates * width(); ++i) {
                    const Index unit = first + i % width();
                    *to++ = unit < hidden ? weights[(i / width() * hidden + unit) * hidden + k] : 0;
                }
            }
        }
        while (to != end) *to++ = 0;
    }

    /// Calls `finish(gates, unit)` for each vector of units, where a gate is `start(gate, unit)` plus its product.
    template <Index Gates>
    ZANT_INLINE void multiply(const float* state, const float* packed, auto start, auto finish) const {
        // Of 16 vector registers, 12 sums leave 4 for the operands.
        constexpr Index most_vectors = lesser((lanes == 1 ? 4 : 12) / Gates, 4);
        const Index tile = even_part(ceil_div(lesser(width(), hidden), lanes), most_vectors);
        ZANT_NO_UNROLL
        for (Index panel = 0; panel < hidden; panel += width(), packed += panel_floats()) {
            const Index vectors = ceil_div(lesser(width(), hidden - panel), lanes);
            ZANT_NO_UNROLL
            for (Index v = 0; v < vectors; v += tile) {
                const auto run_if = [&]<Index Count>() ZANT_LAMBDA_INLINE {
                    if (Count <= tile && Count == lesser(tile, vectors - v))
                        multiply_tile<Gates, Count>(state, packed + v * lanes, panel + v * lanes, start, finish);
                };
                with_indices<most_vectors>([&]<std::size_t... I>()
                                               ZANT_LAMBDA_INLINE { (run_if.template operator()<I + 1>(), ...); });
            }
        }
    }

private:
    template <Index Gates, Index Count>
    ZANT_INLINE void multiply_tile(const float* state, const float* packed, Index first, auto start,
                                   auto finish) const {
        // The chains of multiply-adds that keep two units busy when each takes four cycles.
        constexpr Index chains = 8;
        FrameSums<1, Count * Gates, accumulators_for(Count * Gates, chains)> sums{
            [&](Index v) ZANT_LAMBDA_INLINE { return start(v % Gates, first + v / Gates * lanes); }};
        sums.add(state, 0, hidden, packed, Gates * width(),
                 [&](Index v) ZANT_LAMBDA_INLINE { return v % Gates * width() + v / Gates * lanes; });
        ZANT_UNROLL
        for (Index v = 0; v < Count; ++v) {
            Floats own[Gates];
            ZANT_UNROLL
            for (Index gate = 0; gate < Gates; ++gate) own[gate] = sums.total(0, v * Gates + gate);
            finish(own, first + v * lanes);
        }
    }
};

/// The `Functions` of a `CellUpdate` in a stream: ONNX's defaults. A positive `clip` bounds the gates' sums, and a
/// positive `cell_clip` the cell.
struct DefaultFunctions {
    float clip;
    float cell_clip;

    [[nodiscard]] ZANT_INLINE static Floats within(Floats x, float bound) {
        return bound > 0 ? clamp(x, -bound, bound) : x;
    }
    [[nodiscard]] ZANT_INLINE Floats held(Floats cell) const { return within(cell, cell_clip); }
    [[nodiscard]] ZANT_INLINE Floats gate(Floats x) const { return sigmoid(within(x, clip)); }
    [[nodiscard]] ZANT_INLINE Floats value(Index i, Floats x) const { return tanh(i == 2 ? x : within(x, clip)); }
};

/// A recurrent layer. Its state is its last output, followed by an LSTM's cell. Gates are in ONNX's order.
struct RecurFrames {
    Cell cell = Cell::rnn;
    Index depth = 1;
    Index hidden = 1;
    float clip = 0;
    float cell_clip = 0;
    /// Whether it takes its state from the weights at the signal's start. Otherwise the state's zeros serve.
    bool restarts = false;

    /// One for each cell; a coupled LSTM shares that of the other.
    static constexpr Index forms = 4;
    [[nodiscard]] constexpr Index form() const { return lesser(static_cast<Index>(cell), forms - 1); }

    [[nodiscard]] constexpr Index gates() const { return gates_of(cell); }
    /// The floats of one gate among the projections, and of one part of the state.
    [[nodiscard]] constexpr Index gate_floats() const { return round_up(hidden, 8); }
    [[nodiscard]] constexpr Index part_floats() const { return round_up(hidden, widest_lanes); }

    [[nodiscard]] constexpr ConvolveFrames projection() const { return {{1, depth}, gates() * gate_floats()}; }
    /// Without `linear_before_reset`, a GRU's last gate needs all of the reset state, and is a product of its own.
    [[nodiscard]] constexpr GateMatrix early() const { return {cell == Cell::gru_reset_first ? 2 : gates(), hidden}; }
    [[nodiscard]] constexpr GateMatrix late() const { return {1, hidden}; }

    // Packed weights:
    //     [W and biases][R of the early gates][the initial state][a GRU's last gate: its R, or the bias before its
    //     reset]
    [[nodiscard]] constexpr Index initial_at() const { return projection().weight_floats() + early().floats(); }
    [[nodiscard]] constexpr Index last_at() const { return initial_at() + (restarts ? state_floats() : 0); }
    [[nodiscard]] constexpr Index weight_floats() const {
        return last_at() + (cell == Cell::gru ? part_floats() : (cell == Cell::gru_reset_first ? late().floats() : 0));
    }
    [[nodiscard]] constexpr Index state_floats() const { return (gates() == 4 ? 2 : 1) * part_floats(); }
    /// A GRU's reset state, and the projections of a group of frames, with room to read a whole vector of the last.
    [[nodiscard]] constexpr Index scratch_floats() const {
        return part_floats() + most_together * round_up(projection().columns, widest_lanes) + widest_lanes;
    }

    /// `w` and `r` are ONNX's. `bias(row)` has the biases that are added before a gate, and `late_bias(unit)` the one
    /// that a `gru` adds before its reset. `initial(part, unit)` is the state.
    constexpr void pack(float* to, const float* w, const float* r, auto bias, auto late_bias, auto initial) const {
        const auto row_of = [&](Index column) {
            return column % gate_floats() < hidden ? column / gate_floats() * hidden + column % gate_floats() : -1;
        };
        projection().pack(
            to, [&](Index column) { return row_of(column) < 0 ? 0 : bias(row_of(column)); },
            [&](Index /*tap*/, Index k, Index column) {
                return row_of(column) < 0 ? 0 : w[row_of(column) * depth + k];
            });
        early().pack(r, to + projection().weight_floats());
        for (Index i = 0; i < state_floats() && restarts; ++i)
            to[initial_at() + i] = i % part_floats() < hidden ? initial(i / part_floats(), i % part_floats()) : 0;
        if (cell == Cell::gru_reset_first) late().pack(r + 2 * hidden * hidden, to + last_at());
        for (Index i = 0; i < part_floats() && cell == Cell::gru; ++i)
            to[last_at() + i] = i < hidden ? late_bias(i) : 0;
    }

    /// With a `Projection` of -1, that part's form is not a constant.
    template <Index Form, Index Projection = -1, class Tail>
    ZANT_INLINE void run(const FrameCall& given, const Tail& tail) const {
        const FrameCall call = given;
        const Index row = row_floats(hidden);
        float* const projected = call.scratch + part_floats();
        const float* state = call.state;
        for (Index first = 0; first < call.frames; first += frames_together) {
            // Only a few frames at a time, since the results for a whole block would push the weights out of L1.
            const Index count = lesser(frames_together, call.frames - first);
            const FrameCall part{
                count, call.x + first * row_floats(depth), projected, call.weights, nullptr, nullptr, {}, 0, 0, 0};
            if constexpr (Projection < 0) {
                run_any_form(projection(), part, NoTail{});
            } else {
                projection().run<Projection>(part, NoTail{});
            }
            ZANT_NO_UNROLL
            for (Index i = 0; i < count; ++i) {
                if (restarts && first + i == call.start) {
                    for (Index k = 0; k < state_floats(); k += lanes)
                        store(call.state + k, load(call.weights + initial_at() + k));
                    state = call.state;
                }
                float* const next = call.y + (first + i) * row;
                advance<static_cast<Cell>(Form)>(call, projected + i * row_floats(projection().columns), state, next);
                state = next;
            }
        }
        for (Index k = 0; k < row; k += lanes) store(call.state + k, load(state + k));
        tail.in_place(call.y, call.frames, hidden);
    }

    /// One frame: computes the `next` state from `state` and the projection of the input.
    template <Cell Kind>
    ZANT_INLINE void advance(const FrameCall& call, const float* projected, const float* state, float* next) const {
        const float* const last = call.weights + last_at();
        const auto start = [&](Index gate, Index unit) ZANT_LAMBDA_INLINE {
            return load(Kind == Cell::gru && gate == 2 ? last + unit : projected + gate * gate_floats() + unit);
        };
        // A GRU has no cell, and keeps its update gate in `next` until the new state replaces it.
        const CellUpdate<DefaultFunctions> update{
            {clip, cell_clip}, state, next, Kind == Cell::lstm ? call.state + part_floats() : next};
        float* const reset_state = call.scratch;
        constexpr Index early_gates = Kind == Cell::gru_reset_first ? 2 : gates_of(Kind);
        early().template multiply<early_gates>(
            state, call.weights + projection().weight_floats(), start,
            [&](const Floats* sums, Index unit) ZANT_LAMBDA_INLINE {
                if constexpr (Kind == Cell::rnn) {
                    update.rnn(unit, sums[0]);
                } else if constexpr (Kind == Cell::gru) {
                    update.gru(unit, sums, load(projected + 2 * gate_floats() + unit));
                } else if constexpr (Kind == Cell::gru_reset_first) {
                    update.gru_first_half(unit, sums, reset_state);
                } else {
                    const auto no_peephole = [](Index /*gate*/, Floats sum, Floats /*cell*/) { return sum; };
                    update.lstm(unit, sums, cell == Cell::coupled_lstm, no_peephole);
                }
            });
        if constexpr (Kind == Cell::gru_reset_first) {
            late().template multiply<1>(
                reset_state, last, [&](Index /*gate*/, Index unit) ZANT_LAMBDA_INLINE { return start(2, unit); },
                [&](const Floats* sums, Index unit) ZANT_LAMBDA_INLINE { update.gru_second_half(unit, sums[0]); });
        }
    }
};
ZANT_FIELDS(RecurFrames, cell, depth, hidden, clip, cell_clip, restarts)

template <RecurFrames Kernel, class Tail>
ZANT_NOINLINE void run_recurrence(const FrameCall& call, const Tail& tail) {
    Kernel.template run<Kernel.form(), Kernel.projection().form()>(call, tail);
}

}  // namespace zant::inline ZANT_TARGET::detail::stream
