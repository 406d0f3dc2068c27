// Who runs the parts of a step that can go in parallel.
#pragma once

#include "config.hpp"

namespace zant {

/// A number of threads and a way to start them. The default is the calling thread alone.
struct Executor {
    using Work = void (*)(const void* job, Index worker);

    Index threads = 1;
    /// Calls `work(job, worker)` once for each worker below `workers`, in any order, and returns when all have.
    /// Without it, OpenMP does that if the program is built with it, and otherwise the calling thread.
    void (*parallel_for)(void* pool, Index workers, Work work, const void* job) = nullptr;
    void* pool = nullptr;
    /// Treats denormal floats as zero on every thread while it works, and then restores that thread's mode.
    bool flush_denormals = false;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

inline void fork_join(const Executor& executor, Index workers, Executor::Work work, const void* job) {
    if (executor.parallel_for != nullptr) {
        executor.parallel_for(executor.pool, workers, work, job);
        return;
    }
#if defined(_OPENMP)
#pragma omp parallel for num_threads(static_cast<int>(executor.threads)) schedule(static, 1)
#endif
    for (Index worker = 0; worker < workers; ++worker) work(job, worker);
}

}  // namespace zant::inline ZANT_TARGET::detail
