// The worker threads behind an `Executor` that brings no pool of its own.
//
// A parallel loop is a few tasks. The calling thread offers task i to worker i, so that a worker meets the same part of
// the tensors from step to step, and runs task 0. It then takes back and runs every task that no worker has started.
// On a crowded machine a loop therefore takes about as long as on one thread.
//
// Every calling thread has workers of its own, which end when it does. Sessions on different threads share no lock, no
// static destructor races with them at exit, and the C library keeps a shared library loaded while it has workers.
//
// This uses pthreads and the compiler's atomics, since <thread> and <atomic> are slow to compile.
#pragma once

#include "config.hpp"

#if (defined(__unix__) || defined(__APPLE__)) && __has_include(<pthread.h>)
#include <pthread.h>
#include <sched.h>

#include <ctime>

// Before 2.34, glibc has threads only in programs that are built with -pthread, which -fopenmp implies.
#if !defined(__GLIBC__) || __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234 || defined(_REENTRANT)
#define ZANT_THREAD_POOL 1

namespace zant::inline ZANT_TARGET::detail {

/// The state of one worker. The worker and the calling thread take turns to set it and to wait for it.
class Mailbox {
public:
    static constexpr int idle = 1;
    static constexpr int offered = 2;
    static constexpr int running = 4;
    static constexpr int stopped = 8;

    void set(int state) {
        __atomic_store_n(&state_, state, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) == 0) return;
        // Once the lock is free, a thread that saw the old state is asleep, and cannot miss the broadcast.
        pthread_mutex_lock(&mutex_);
        pthread_mutex_unlock(&mutex_);
        pthread_cond_broadcast(&changed_);
    }

    /// Claims the offered task. Of the two threads that try, one succeeds.
    bool claim(int next_state) {
        int expected = offered;
        return __atomic_compare_exchange_n(&state_, &expected, next_state, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }

    /// `states` is one state or several, joined with `|`.
    [[nodiscard]] bool is(int states) const { return (__atomic_load_n(&state_, __ATOMIC_SEQ_CST) & states) != 0; }

    /// Polls for a short while, and then sleeps.
    void wait_for(int states, bool yield) {
        for (const long long deadline = now() + spin_nanoseconds; now() < deadline;) {
            if (is(states)) return;
            if (yield) sched_yield();
        }
        pthread_mutex_lock(&mutex_);
        __atomic_add_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
        while (!is(states)) pthread_cond_wait(&changed_, &mutex_);
        __atomic_sub_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
        pthread_mutex_unlock(&mutex_);
    }

private:
    /// Longer than most gaps between two steps, and much shorter than a time slice.
    static constexpr long long spin_nanoseconds = 200'000;

    static long long now() {
        timespec time{};
        clock_gettime(CLOCK_MONOTONIC, &time);
        return time.tv_sec * 1'000'000'000LL + time.tv_nsec;
    }

    int state_ = idle;
    int sleepers_ = 0;
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
};

class ThreadPool {
public:
    using Work = void (*)(const void* job, Index task);

    /// The pool has no destructor, so it can still be asked while the thread or the program ends.
    static ThreadPool& of_this_thread() {
        thread_local constinit ThreadPool pool;
        return pool;
    }

    /// Calls `work(job, task)` for each task below `tasks`, which is at least 1, and returns when all have ended.
    void run(Index tasks, Work work, const void* job) {
        if (serial_) {
            for (Index task = 0; task < tasks; ++task) work(job, task);
            return;
        }
        if (size_ < tasks - 1) grow(tasks - 1);
        serial_ = true;
        run_with_workers(tasks, work, job);
        serial_ = false;
    }

private:
    struct alignas(alignment) Worker {
        Work work = nullptr;
        const void* job = nullptr;
        Index task = 0;
        Worker* next = nullptr;
        Mailbox mailbox;
        pthread_t thread{};
    };

    /// No exception may leave while workers still read `job`.
    void run_with_workers(Index tasks, Work work, const void* job) const noexcept {
        const auto for_each_worker = [&](auto action) {
            for (Worker* worker = first_; worker != nullptr && worker->task < tasks; worker = worker->next)
                action(*worker);
        };
        for_each_worker([&](Worker& worker) {
            worker.work = work;
            worker.job = job;
            worker.mailbox.set(Mailbox::offered);
        });
        work(job, 0);
        // The tasks for which the system refused a thread.
        for (Index task = size_ + 1; task < tasks; ++task) work(job, task);
        for_each_worker([&](Worker& worker) {
            if (worker.mailbox.claim(Mailbox::idle)) work(job, worker.task);
        });
        // Without yielding, which would give another program a whole time slice at every step.
        for_each_worker([](Worker& worker) { worker.mailbox.wait_for(Mailbox::idle, /*yield=*/false); });
    }

    static void* serve(void* argument) {
        Worker& worker = *static_cast<Worker*>(argument);
        of_this_thread().serial_ = true;
        while (!worker.mailbox.is(Mailbox::stopped)) {
            // Yielding, since the calling thread may need this core.
            worker.mailbox.wait_for(Mailbox::offered | Mailbox::stopped, /*yield=*/true);
            if (!worker.mailbox.claim(Mailbox::running)) continue;
            worker.work(worker.job, worker.task);
            worker.mailbox.set(Mailbox::idle);
        }
        return nullptr;
    }

    ZANT_COLD void grow(Index size) {
        // A forked child has none of the parent's workers. It abandons their mailboxes, which may be locked.
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { of_this_thread() = {}; }); });
        thread_local const StopAtThreadExit stop;

        Worker** end = &first_;
        while (*end != nullptr) end = &(*end)->next;
        for (; size_ < size; ++size_) {
            auto* const worker = new Worker;
            worker->task = size_ + 1;
            if (pthread_create(&worker->thread, nullptr, serve, worker) != 0) {
                delete worker;
                return;
            }
            *end = worker;
            end = &worker->next;
        }
    }

    // NOLINTNEXTLINE(cppcoreguidelines-special-member-functions): the one object is never copied.
    struct StopAtThreadExit {
        ZANT_COLD ~StopAtThreadExit() {
            ThreadPool& pool = of_this_thread();
            // A task that calls exit() leaves the workers busy. They end with the process.
            if (pool.serial_) return;
            pool.serial_ = true;
            while (Worker* const worker = pool.first_) {
                worker->mailbox.set(Mailbox::stopped);
                pthread_join(worker->thread, nullptr);
                pool.first_ = worker->next;
                delete worker;
            }
        }
    };

    Worker* first_ = nullptr;
    Index size_ = 0;
    /// Set inside a task, so that a nested loop stays on its thread, and after the workers have stopped.
    bool serial_ = false;
};

}  // namespace zant::inline ZANT_TARGET::detail

#endif
#endif
