// LSTM, GRU and RNN layers of a stream. The gates stay in registers from the product to the new state.
//
//     for each group of frames:
//       project their inputs, W x + biases, into scratch
//       for each of those frames:
//         for each panel of hidden units:
//           add R h for all the gates of those units, and update the cell (kernels/recurrent_cells.hpp)
#pragma once

#include "../../kernels/recurrent_cells.hpp"
#include "../../simd/math.hpp"
#include "sums.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The recurrent weights of `Gates` gates. A panel holds all the gates of some units: [panel][k][vector][gate][lane].
template <Index Gates, Index Hidden>
struct GateMatrix {
    static constexpr Index vectors = ceil_div(Hidden, lanes);
    /// The registers for a panel's sums. Of 16 vector registers, that leaves 4 for the operands.
    static constexpr Index most_sums = lanes == 1 ? 4 : 12;
    /// The chains of multiply-adds that keep two units busy when each takes four cycles.
    static constexpr Index chains = 8;
    /// The vectors of hidden units in a panel. The last panel may have fewer.
    static constexpr Index panel_vectors = even_part(vectors, most_sums / Gates);
    static constexpr Index floats = Hidden * Gates * row_floats(Hidden);

    /// `weights` is [gate][unit][k].
    static constexpr void pack(const float* weights, float* to) {
        for (Index first = 0; first < vectors; first += panel_vectors) {
            const Index count = lesser(panel_vectors, vectors - first) * Gates * lanes;
            for (Index k = 0; k < Hidden; ++k) {
                for (Index i = 0; i < count; ++i) {
                    const Index unit = (first + i / (Gates * lanes)) * lanes + i % lanes;
                    *to++ = unit < Hidden ? weights[(i / lanes % Gates * Hidden + unit) * Hidden + k] : 0;
                }
            }
        }
    }

    /// Calls `finish(gates, unit)` for each vector of units, where a gate is `start(gate, unit)` plus its product.
    ZANT_INLINE static void multiply(const float* state, const float* packed, auto start, auto finish) {
        constexpr Index whole = vectors / panel_vectors * panel_vectors * lanes;
        ZANT_NO_UNROLL
        for (Index first = 0; first < whole; first += panel_vectors * lanes)
            multiply_panel<panel_vectors>(state, packed, first, start, finish);
        if constexpr (vectors % panel_vectors > 0)
            multiply_panel<vectors % panel_vectors>(state, packed, whole, start, finish);
    }

private:
    template <Index Count>
    ZANT_INLINE static void multiply_panel(const float* state, const float* packed, Index first, auto start,
                                           auto finish) {
        Sums<1, Count * Gates, accumulators_for(Count * Gates, Hidden, chains)> sums{
            [&](Index v) ZANT_LAMBDA_INLINE { return start(v % Gates, first + v / Gates * lanes); }};
        sums.template add<Hidden>(state, packed + first * Gates * Hidden);
        ZANT_UNROLL
        for (Index v = 0; v < Count; ++v) {
            Floats gates[Gates];
            ZANT_UNROLL
            for (Index gate = 0; gate < Gates; ++gate) gates[gate] = sums.total(0, v * Gates + gate);
            finish(gates, first + v * lanes);
        }
    }
};

/// The `Functions` of a `CellUpdate` in a stream: ONNX's defaults. `clip` bounds the gates' sums, and not the cell.
template <bool Clips>
struct DefaultFunctions {
    float clip;

    [[nodiscard]] ZANT_INLINE Floats clipped(Floats x) const { return Clips ? clamp(x, -clip, clip) : x; }
    [[nodiscard]] ZANT_INLINE static Floats held(Floats cell) { return cell; }
    [[nodiscard]] ZANT_INLINE Floats gate(Floats x) const { return sigmoid(clipped(x)); }
    [[nodiscard]] ZANT_INLINE Floats value(Index i, Floats x) const { return tanh(i == 2 ? x : clipped(x)); }
};

/// A recurrent layer. Its state is its last output, followed by an LSTM's cell. Gates are in ONNX's order.
template <Cell Kind, Index Depth, Index Hidden, bool Clips>
struct RecurFrames : FrameKernel {
    static constexpr Index gates = gates_of(Kind);
    static constexpr Index width = row_floats(Hidden);
    /// Without `linear_before_reset`, a GRU's last gate needs all of the reset state, and is a product of its own.
    static constexpr Index early_gates = Kind == Cell::gru_reset_first ? 2 : gates;

    using Projection = FrameMatrix<1, Depth, gates * width>;
    using Early = GateMatrix<early_gates, Hidden>;
    using Late = GateMatrix<1, Hidden>;

    /// Packed weights: [W and biases][R of the early gates][a GRU's last gate: its R, or the bias before its reset]
    static constexpr Index last_offset = Projection::floats + Early::floats;
    static constexpr Index weight_floats =
        last_offset + (Kind == Cell::gru ? width : (gates - early_gates) * Late::floats);
    static constexpr Index state_floats = (gates == 4 ? 2 : 1) * width;
    /// The projections of a group of frames, and a GRU's reset state.
    static constexpr Index scratch_floats = (frames_together * gates + 1) * width;

    float clip = 0;

    /// Packs ONNX's W, R and B.
    static constexpr void pack(const float* const* arrays, float* to) {
        const auto row_of = [](Index column) { return column / width * Hidden + column % width; };
        const auto bias = [&](Index column) -> float {
            if (column % width >= Hidden) return 0;
            const bool stays_apart = Kind == Cell::gru && column >= 2 * width;
            return arrays[2][row_of(column)] + (stays_apart ? 0 : arrays[2][gates * Hidden + row_of(column)]);
        };
        Projection::pack(to, bias, [&](Index /*tap*/, Index k, Index column) {
            return column % width < Hidden ? arrays[0][row_of(column) * Depth + k] : 0;
        });
        Early::pack(arrays[1], to + Projection::floats);
        if constexpr (Kind == Cell::gru_reset_first) Late::pack(arrays[1] + 2 * Hidden * Hidden, to + last_offset);
        if constexpr (Kind == Cell::gru) {
            for (Index i = 0; i < width; ++i) to[last_offset + i] = i < Hidden ? arrays[2][5 * Hidden + i] : 0;
        }
    }

    template <class Tail>
    ZANT_NOINLINE void run(const FrameCall& call, const Tail& tail) const {
        const float* state = call.state;
        for (Index first = 0; first < call.frames; first += frames_together) {
            const Index count = lesser(frames_together, call.frames - first);
            project(call, first, count);
            ZANT_NO_UNROLL
            for (Index i = 0; i < count; ++i) {
                float* const next = call.y + (first + i) * width;
                advance(call, call.scratch + i * gates * width, state, next);
                state = next;
            }
        }
        copy_frames<width, 0, 0, width>(state, call.state, 1);
        tail.template in_place<Hidden>(call.y, call.frames);
    }

private:
    /// Projects only a few frames at a time, since the results for a whole block would push the weights out of L1.
    ZANT_INLINE static void project(const FrameCall& call, Index first, Index count) {
        for_each_group(count, [&]<Index Rows>(Index frame) ZANT_LAMBDA_INLINE {
            const float* const x = call.x + (first + frame) * row_floats(Depth);
            float* const to = call.scratch + frame * gates * width;
            Projection::template multiply<Rows>(
                call.weights, [x](Index /*tap*/) ZANT_LAMBDA_INLINE { return x; },
                [to](Floats sum, Index row, Index column)
                    ZANT_LAMBDA_INLINE { store(to + row * gates * width + column, sum); });
        });
    }

    /// One frame: computes the `next` state from `state` and the projection of the input.
    ZANT_INLINE void advance(const FrameCall& call, const float* projected, const float* state, float* next) const {
        const float* const early = call.weights + Projection::floats;
        const float* const last = call.weights + last_offset;
        const auto start = [&](Index gate, Index unit) ZANT_LAMBDA_INLINE {
            return load(Kind == Cell::gru && gate == 2 ? last + unit : projected + gate * width + unit);
        };
        // A GRU has no cell, and keeps its update gate in `next` until the new state replaces it.
        float* const memory = gates == 4 ? call.state + width : next;
        const CellUpdate<DefaultFunctions<Clips>> update{{clip}, state, next, memory};
        float* const reset_state = call.scratch + frames_together * gates * width;
        Early::multiply(state, early, start, [&](const Floats* sums, Index unit) ZANT_LAMBDA_INLINE {
            if constexpr (Kind == Cell::rnn) {
                update.rnn(unit, sums[0]);
            } else if constexpr (Kind == Cell::gru) {
                update.gru(unit, sums, load(projected + 2 * width + unit));
            } else if constexpr (Kind == Cell::gru_reset_first) {
                update.gru_first_half(unit, sums, reset_state);
            } else {
                const auto no_peephole = [](Index /*gate*/, Floats sum, Floats /*cell*/) { return sum; };
                update.lstm(unit, sums, Kind == Cell::coupled_lstm, no_peephole);
            }
        });
        if constexpr (Kind == Cell::gru_reset_first) {
            Late::multiply(
                reset_state, last, [&](Index /*gate*/, Index unit) ZANT_LAMBDA_INLINE { return start(2, unit); },
                [&](const Floats* sums, Index unit) ZANT_LAMBDA_INLINE { update.gru_second_half(unit, sums[0]); });
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
