// For kernels that finish their results in a buffer of their own, and not in registers.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Applies an activation to stored results. It hides the activation's type, so that a kernel is compiled once for all.
class AnyActivation {
public:
    template <class Activation>
    explicit AnyActivation(const Activation* activation)
        : activation_{activation}, apply_{[](const void* erased, const Rect& results, Index rows, Index columns) {
              activate(results, rows, columns, *static_cast<const Activation*>(erased));
          }} {}

    void operator()(const Rect& results, Index rows, Index columns) const {
        apply_(activation_, results, rows, columns);
    }

private:
    const void* activation_;
    void (*apply_)(const void* erased, const Rect& results, Index rows, Index columns);
};

/// A `Sink` for a range of consecutive results, which may span several rows of the grid.
class RangeSink {
public:
    /// `buffer` has room for the longest range. A dense output without a tail is written directly.
    RangeSink(const Call& call, float* buffer, const AnyActivation& activation)
        : call_{call},
          buffer_{call.epilogue.plan->direct && call.epilogue.grid->run() == 1 ? nullptr : buffer},
          activation_{activation} {}

    [[nodiscard]] float* open(Range range) const { return buffer_ != nullptr ? buffer_ : call_.output() + range.begin; }

    ZANT_NOINLINE void close(Range range) const {
        activation_({open(range), 0, 1}, 1, range.end - range.begin);
        if (buffer_ == nullptr) return;
        float* results = buffer_;
        for_each_block(*call_.epilogue.grid, range, [&](const Block& block) {
            finish(call_.epilogue, {results, block.columns, 1}, block);
            results += block.rows * block.columns;
        });
    }

private:
    const Call& call_;
    float* buffer_;
    AnyActivation activation_;
};

}  // namespace zant::inline ZANT_TARGET::detail
