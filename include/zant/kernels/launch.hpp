// Gives a kernel its scratch memory and its share of the threads.
#pragma once

#include "../core/executor.hpp"
#include "../simd/denormals.hpp"
#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What running a step takes, apart from its tensors.
struct Needs {
    Index items = 0;
    /// The most threads that the work is worth.
    Index workers = 1;
    Index kernel_floats = 0;
    Index block_floats = 0;
    TailPlan tail{};

    /// For each thread.
    [[nodiscard]] constexpr Index scratch_bytes() const {
        return (kernel_floats + block_floats + tail.scratch_floats()) * float_bytes;
    }
};

/// Whether a kernel's output may have any strides, and be one of its tail's operands. The other kernels write a dense
/// output in their own order, and the tail reads it back.
template <class Kernel>
concept WritesOnce = UsesSink<Kernel> || requires { requires Kernel::writes_once; };

/// Completes a kernel's own needs with those of its tail.
ZANT_NOINLINE constexpr Needs with_tail(Needs needs, double flops, bool uses_sink, const Grid& grid, Index passes,
                                        Index temporaries) {
    // Waking a thread takes about as long as this many operations; moving an element counts as several.
    constexpr double worth_a_thread = 250'000;
    constexpr double per_element = 16;
    const Index elements = grid.sizes.product();
    const double shares = (flops + per_element * static_cast<double>(elements)) / worth_a_thread;
    needs.workers = shares < static_cast<double>(needs.items) ? greater(static_cast<Index>(shares), 1) : needs.items;
    needs.tail = plan_tail(grid, passes, temporaries);
    if (uses_sink && !needs.tail.direct)
        needs.block_floats = round_up(lesser(block_rows * block_columns, elements), 16);
    return needs;
}

template <class Kernel>
constexpr Needs needs_of(const Kernel& kernel, const Grid& grid, Index passes, Index temporaries) {
    if (grid.sizes.product() == 0) return {};
    return with_tail({.items = kernel.items(), .kernel_floats = round_up(kernel.scratch_floats(), 16)}, kernel.flops(),
                     UsesSink<Kernel>, grid, passes, temporaries);
}

/// A step with its types erased.
struct Launch {
    using Function = void (*)(const void* kernel, const void* activation, const Call& call, Range items);

    Function function = nullptr;
    const void* kernel = nullptr;
    const void* activation = nullptr;
    const Grid* grid = nullptr;
    const Pass* passes = nullptr;
    Index pass_count = 0;
    const Needs* needs = nullptr;
    Epilogue::Transfer transfer = nullptr;

    /// `tensors` are the grid's and then the kernel's own.
    [[nodiscard]] ZANT_INLINE Call call(void* const* tensors, std::byte* scratch, BadIndex* bad_index) const {
        auto* floats = reinterpret_cast<float*>(scratch);
        float* block = floats + needs->kernel_floats;
        const Epilogue epilogue{grid, tensors, passes, pass_count, &needs->tail, block + needs->block_floats, transfer};
        return {tensors + grid->tensors, floats, block, epilogue, bad_index};
    }

    ZANT_INLINE void run(void* const* tensors, std::byte* scratch, BadIndex* bad_index) const {
        if (needs->items > 0) function(kernel, activation, call(tensors, scratch, bad_index), {0, needs->items});
    }

    /// `scratch` serves every thread. The items are the same for any number of threads, and so are the results.
    ZANT_INLINE void run(void* const* tensors, std::byte* scratch, BadIndex* bad_index,
                         const Executor& executor) const {
        const Index workers = lesser(executor.threads, needs->workers);
        if (workers <= 1) {
            run(tensors, scratch, bad_index);
        } else {
            run_in_parallel({this, tensors, scratch, bad_index, workers, executor.flush_denormals}, executor);
        }
    }

private:
    struct Job {
        const Launch* launch;
        void* const* tensors;
        std::byte* scratch;
        BadIndex* bad_index;
        Index workers;
        bool flush_denormals;
    };

    static void work(const void* erased, Index worker) {
        const Job& job = *static_cast<const Job*>(erased);
        const FlushDenormals mode{job.flush_denormals};
        const Launch& launch = *job.launch;
        const Index items = launch.needs->items;
        const Call call = launch.call(job.tensors, job.scratch + worker * launch.needs->scratch_bytes(), job.bad_index);
        launch.function(launch.kernel, launch.activation, call,
                        {items * worker / job.workers, items * (worker + 1) / job.workers});
    }

    ZANT_NOINLINE static void run_in_parallel(const Job& job, const Executor& executor) {
        fork_join(executor, job.workers, work, &job);
    }
};

/// The instantiation behind a step: `Fuse`, `Model`, generated code and the walker all arrive here.
template <class Kernel, class Activation>
ZANT_NOINLINE void run_kernel(const void* kernel, const void* activation, const Call& call, Range items) {
    if constexpr (TakesActivation<Kernel>) {
        static_cast<const Kernel*>(kernel)->run(call, items, *static_cast<const Activation*>(activation));
    } else {
        static_cast<const Kernel*>(kernel)->run(call, items);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
