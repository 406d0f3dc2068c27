// What a kernel is, and what it is called with.
//
// A kernel is a literal struct of parameters without pointers, made by a constexpr function. Nothing in it depends on
// the instruction set, so the code generator can print it. It owns nothing, allocates nothing and throws nothing:
//
//     Index items() const;             the number of work items, which can run in any order and on any thread
//     Index scratch_floats() const;    the scratch memory that each thread needs
//     double flops() const;            an estimate of the work, which decides how many threads it is worth
//     void run(const Call&, Range items) const;
//
// A kernel with weights also has `packed_floats()`, `pack(weights, to)` and `packing()`. One that keeps its results in
// registers takes an activation as a third argument of `run`, stores `activation(sum)`, and writes through a `Sink`:
//
//     template <class Activation> void run(const Call&, Range items, const Activation&) const;
//
// One that writes through a `Sink` but leaves the activation to the tail has `static constexpr bool uses_sink = true`.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "epilogue.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What a kernel's `packing()` returns: every number on which its packed weights depend. The walker finds them again by
/// these. If its `packing_only_moves()`, the walker also drops the original weights, which it can read back. Weights
/// that are narrower than floats need an `unpack(packed, weights)` for that.
template <std::size_t Count>
struct Packing {
    Index numbers[Count];
};

/// An index in the data that a kernel found out of range.
struct BadIndex {
    bool found = false;
    std::int64_t index = 0;
    Index size = 0;
};

struct Call {
    /// The kernel's own tensors; an absent one is null.
    void* const* inputs;
    float* scratch;
    /// The `Sink`'s buffer.
    float* block;
    Epilogue epilogue;
    BadIndex* bad_index;

    template <class T = float>
    [[nodiscard]] const T* input(Index position) const {
        return static_cast<const T*>(inputs[position]);
    }

    template <class T = float>
    [[nodiscard]] T* output() const {
        return static_cast<T*>(epilogue.tensors[0]);
    }
};

/// The largest block that a kernel hands to a `Sink`.
inline constexpr Index block_rows = 72;
inline constexpr Index block_columns = 64;

/// How many of `rows` the next block takes. 48 is a multiple of the height of every register tile.
constexpr Index rows_per_block(Index rows) { return rows <= block_rows ? greater(rows, 1) : 48; }

/// Where a kernel writes a block of results: `open` it, fill it, and `close` it. A step without a tail writes straight
/// to its output. Any other writes to a buffer in L1, and `close` runs the tail from there.
class Sink {
public:
    explicit Sink(const Call& call) : call_{call}, direct_{call.epilogue.plan->direct} {}

    [[nodiscard]] bool direct() const { return direct_; }

    /// Returns the memory for `block`. Its column stride is 1.
    [[nodiscard]] Rect open(const Block& block) const {
        if (!direct_) return {call_.block, block.columns, 1};
        const Index stride = call_.epilogue.grid->strides[0][0];
        return {call_.output() + block.row * stride + block.column, stride, 1};
    }

    void close(const Block& block) const {
        if (!direct_) finish(call_.epilogue, open(block), block);
    }

private:
    const Call& call_;
    bool direct_;
};

/// The activation of a step that has none.
struct NoActivation {
    ZANT_INLINE Floats operator()(Floats x) const { return x; }
};

/// Whether an activation is more than a clamp, and so too much code to repeat for every register of every tile.
template <class Activation>
concept IsLong = requires { requires Activation::is_long; };

template <Index Count, class Activation>
ZANT_INLINE void activate(Floats (&sums)[Count], Activation activation) {
    ZANT_UNROLL
    for (Index i = 0; i < Count; ++i) sums[i] = activation(sums[i]);
}

/// Activates results that are already stored. One vector at a time is enough: interleaving several gains nothing.
template <class Activation>
ZANT_NOINLINE void activate(const Rect& results, Index rows, Index columns, Activation activation) {
    if constexpr (!std::is_same_v<Activation, NoActivation>) {
        if (results.row_stride == columns) columns *= std::exchange(rows, 1);
        for (Index row = 0; row < rows; ++row) {
            float* const x = results.data + row * results.row_stride;
            Index i = 0;
            for (; i + lanes <= columns; i += lanes) store(x + i, activation(load(x + i)));
            if (i < columns) store_first(x + i, activation(load_first(x + i, columns - i)), columns - i);
        }
    }
}

/// Fills `out` by calling `compute(activation)`. A long activation is held back, and applied to `out` afterwards.
template <class Activation>
ZANT_INLINE void compute_activated(const Rect& out, const Block& block, const Activation& activation, auto compute) {
    if constexpr (IsLong<Activation>) {
        compute(NoActivation{});
        activate(out, block.rows, block.columns, activation);
    } else {
        compute(activation);
    }
}

template <class Kernel>
concept TakesActivation =
    requires(const Kernel& kernel, const Call& call, Range items) { kernel.run(call, items, NoActivation{}); };

template <class Kernel>
concept UsesSink = TakesActivation<Kernel> || requires { requires Kernel::uses_sink; };

/// The floats of scratch, in whole cache lines, for a table of `count` entries made of pointers or indices.
template <class T>
constexpr Index floats_for(Index count) {
    // An entry is counted as on a 64-bit target, so that a plan is the same everywhere.
    return round_up(count * Index{sizeof(T) / sizeof(void*)} * 2, 16);
}

}  // namespace zant::inline ZANT_TARGET::detail
