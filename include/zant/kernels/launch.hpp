// Runs a step: gives its kernel scratch memory, and splits the kernel's work items among threads.
#pragma once

#include "../core/executor.hpp"
#include "../simd/denormals.hpp"
#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The work and the scratch memory of a step.
struct Needs {
    /// Pieces of work that can run in any order, on any thread.
    Index items = 0;
    /// The most threads that the step has enough work for.
    Index workers = 1;
    /// The kernel's own scratch.
    Index kernel_floats = 0;
    /// The buffer in which the kernel hands a block of results to the tail.
    Index block_floats = 0;
    TailPlan tail{};

    /// The scratch of one thread.
    [[nodiscard]] constexpr Index scratch_bytes() const {
        return (kernel_floats + block_floats + tail.scratch_floats()) * float_bytes;
    }
};

/// Whether a kernel's output may have any strides, and be one of its tail's operands. The other kernels write a dense
/// output in their own order, and the tail reads it back.
template <class Kernel>
concept WritesOnce = UsesSink<Kernel> || requires { requires Kernel::writes_once; };

/// Whether a kernel is one of kernels/micro/, which take no grid and no scratch.
template <class Kernel>
concept IsBare = requires { requires Kernel::is_bare; };

struct MapKernel;

/// Whether a step of this kernel converts the integers of its grid from and to floats. Others move them as they are.
template <class Kernel>
concept ConvertsIntegers = UsesSink<Kernel> || std::is_same_v<Kernel, MapKernel>;

/// Completes a kernel's own needs with those of its tail.
ZANT_COLD ZANT_NOINLINE constexpr Needs with_tail(Needs needs, double flops, bool uses_sink, const Grid& grid,
                                                  Index passes, Index temporaries) {
    // Waking a thread takes about as long as this many operations; moving an element counts as several.
    constexpr double flops_per_thread = 250'000;
    constexpr double flops_per_element = 16;
    const Index elements = grid.sizes.product();
    const double threads = (flops + flops_per_element * static_cast<double>(elements)) / flops_per_thread;
    needs.workers = threads < static_cast<double>(needs.items) ? greater(static_cast<Index>(threads), 1) : needs.items;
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

/// A step that is ready to run. The types of its kernel and activation are known only to `function`.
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

    /// `tensors` holds the output and the tail's operands, and then the kernel's own inputs.
    [[nodiscard]] ZANT_INLINE Call call(void* const* tensors, std::byte* scratch, BadIndex* bad_index) const {
        auto* floats = reinterpret_cast<float*>(scratch);
        float* block = floats + needs->kernel_floats;
        const Epilogue epilogue{grid, tensors, passes, pass_count, &needs->tail, block + needs->block_floats, transfer};
        return {tensors + grid->tensors, floats, block, epilogue, bad_index};
    }

    ZANT_INLINE void run(void* const* tensors, std::byte* scratch, BadIndex* bad_index) const {
        if (needs->items > 0) function(kernel, activation, call(tensors, scratch, bad_index), {0, needs->items});
    }

    /// `scratch` has a part for each thread. The items are the same for any number of threads, and so are the results.
    ZANT_INLINE void run(void* const* tensors, std::byte* scratch, BadIndex* bad_index,
                         const Executor& executor) const {
        const Index tasks = greater(lesser(executor.threads, needs->workers), 1);
        if (tasks == 1 && !executor.flush_denormals) {
            run(tensors, scratch, bad_index);
        } else if (needs->items > 0) {
            run_tasks({this, tensors, scratch, bad_index, tasks}, executor);
        }
    }

private:
    /// A step whose items are split into `tasks` equal ranges.
    struct Job {
        const Launch* launch;
        void* const* tensors;
        std::byte* scratch;
        BadIndex* bad_index;
        Index tasks;
        FloatMode mode = 0;
    };

    static void run_task(const void* erased, Index task) {
        const Job& job = *static_cast<const Job*>(erased);
        const ScopedFloatMode mode{job.mode};
        const Launch& launch = *job.launch;
        const Index items = launch.needs->items;
        const Call call = launch.call(job.tensors, job.scratch + task * launch.needs->scratch_bytes(), job.bad_index);
        launch.function(launch.kernel, launch.activation, call,
                        {items * task / job.tasks, items * (task + 1) / job.tasks});
    }

    /// Every task computes in the caller's floating-point mode, whatever its own thread's is. Denormals are flushed
    /// only inside a task, since a pool may start threads here, and a new thread inherits its parent's mode.
    ZANT_NOINLINE static void run_tasks(Job job, const Executor& executor) {
        job.mode = float_mode() | (executor.flush_denormals ? flush_denormals_bits : 0);
        fork_join(executor, job.tasks, run_task, &job);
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
