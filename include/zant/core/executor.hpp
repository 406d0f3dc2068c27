// How many threads a step may use, and which pool provides them.
#pragma once

#include "config.hpp"
#include "thread_pool.hpp"

namespace zant {

/// A number of threads and a way to start them. The default is the calling thread alone.
struct Executor {
    using Work = void (*)(const void* job, Index worker);

    Index threads = 1;
    /// Calls `work(job, worker)` once for each worker below `workers`, in any order, and returns when all have.
    /// Without it, zant's own pool does that. On Windows OpenMP does, if the program is built with it.
    void (*parallel_for)(void* pool, Index workers, Work work, const void* job) = nullptr;
    void* pool = nullptr;
    /// Treats denormal floats as zero on every thread while it works, and then restores that thread's mode.
    bool flush_denormals = false;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

/// Calls `work(job, task)` for each task below `tasks`, on the executor's threads.
inline void fork_join(const Executor& executor, Index tasks, Executor::Work work, const void* job) {
    if (tasks == 1) {
        work(job, 0);
    } else if (executor.parallel_for != nullptr) {
        executor.parallel_for(executor.pool, tasks, work, job);
    } else {
#if defined(ZANT_THREAD_POOL)
        ThreadPool::of_this_thread().run(tasks, work, job);
#else
// A DLL cannot join threads while it unloads, so Windows has no pool of ours.
#if defined(_OPENMP)
#pragma omp parallel for num_threads(static_cast<int>(executor.threads)) schedule(static, 1)
#endif
        for (Index task = 0; task < tasks; ++task) work(job, task);
#endif
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
