// The default executor: its threads, their floating-point mode, and fork.
#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <thread>
#include <vector>
#include <zant/fused.hpp>

namespace zant::test::threads {
namespace {

template <class Task>
void run_tasks(Index count, const Task& task) {
    const Executor::Work work = [](const void* job, Index number) { (*static_cast<const Task*>(job))(number); };
    detail::fork_join({.threads = count}, count, work, &task);
}

/// Runs tasks that wait for each other, so each needs a thread of its own. Returns those threads.
template <std::size_t Count>
std::array<std::thread::id, Count> meet() {
    std::array<std::thread::id, Count> threads;
    std::atomic<std::size_t> arrived = 0;
    run_tasks(Count, [&](Index task) {
        threads[task] = std::this_thread::get_id();
        ++arrived;
        while (arrived < Count) std::this_thread::yield();
    });
    return threads;
}

/// Whether `test` returns true in a child process, and does not hang.
template <class Test>
bool holds_in_child(Test test) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(test() ? 0 : 1);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

/// Enough elements for several threads.
constexpr Index all = 1 << 18;

/// How many of `all` products a * b have exactly these bits.
Index count_products(const Executor& executor, float a, float b, std::uint32_t bits) {
    constexpr Index size = all;
    const std::vector<float> left(size, a);
    const std::vector<float> right(size, b);
    std::vector<float> y(size, -1);
    Fuse<Mul>{}(executor, view(left, {size}), view(right, {size}), view(y, {size}));
    return std::ranges::count(y, bits, [](float value) { return std::bit_cast<std::uint32_t>(value); });
}

/// 2^-100 * 2^-40 is a denormal with these bits.
constexpr std::uint32_t denormal_bits = 1U << 9;

Index count_denormals(const Executor& executor) { return count_products(executor, 0x1p-100F, 0x1p-40F, denormal_bits); }

TEST_CASE("every task runs once, also when loops are nested or run side by side") {
    std::atomic<int> wrong = 0;
    const auto loops = [&] {
        for (Index round = 0; round < 300; ++round) {
            const Index count = 1 + round % 7;
            std::array<std::array<int, 2>, 7> calls{};
            run_tasks(count, [&](Index outer) { run_tasks(2, [&](Index inner) { ++calls[outer][inner]; }); });
            for (Index i = 0; i < 7; ++i)
                wrong += calls[i] != (i < count ? std::array{1, 1} : std::array{0, 0}) ? 1 : 0;
            // Long enough for the workers to fall asleep.
            if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds{1});
        }
    };
    std::array callers{std::thread{loops}, std::thread{loops}, std::thread{loops}};
    for (std::thread& caller : callers) caller.join();
    CHECK(wrong == 0);
}

TEST_CASE("a task goes to the same worker each time") {
    const auto first = meet<3>();
    const auto second = meet<3>();
    CHECK(first[0] == std::this_thread::get_id());
    // The calling thread is in task 0 until the others have started, so it takes none of them back.
    CHECK(first == second);
}

std::atomic<int> held_workers = 0;

TEST_CASE("the calling thread does not wait for a worker that gets no processor time") {
    CHECK(holds_in_child([] {
        pthread_t worker{};
        std::atomic<bool> started = false;
        run_tasks(2, [&](Index task) {
            if (task == 1) worker = pthread_self();
            if (task == 1) started = true;
            while (!started) std::this_thread::yield();
        });
        // Once it sleeps it holds no lock. A handler that never returns then stands for a busy core.
        std::this_thread::sleep_for(std::chrono::milliseconds{100});
        std::signal(SIGUSR1, [](int /*number*/) {
            ++held_workers;
            for (;;) pause();
        });
        pthread_kill(worker, SIGUSR1);
        while (held_workers == 0) std::this_thread::yield();
        int calls = 0;
        for (int round = 0; round < 100; ++round) run_tasks(2, [&](Index /*task*/) { ++calls; });
        return calls == 200;
    }));
}

TEST_CASE("a child that is forked after a parallel loop gets workers of its own") {
    meet<2>();
    CHECK(holds_in_child([] {
        const auto threads = meet<3>();
        return threads[0] != threads[1] && count_denormals({.threads = 2}) == all &&
               holds_in_child([] { return count_denormals({.threads = 2}) == all; });
    }));
    CHECK(count_denormals({.threads = 2}) == all);
}

#if defined(__SSE2__) || defined(__aarch64__)

bool flushes() {
    const volatile float small = 0x1p-100F;
    return std::bit_cast<std::uint32_t>(small * 0x1p-40F) == 0;
}

TEST_CASE("flush_denormals holds for its own call and for nothing after it") {
    // On a new thread, so that the call which flushes is the one that starts the workers.
    std::thread{[] {
        for (const Index threads : {4, 1}) {
            CHECK(count_products({.threads = threads, .flush_denormals = true}, 0x1p-100F, 0x1p-40F, 0) == all);
            CHECK(count_denormals({.threads = threads}) == all);
            CHECK(!flushes());
        }
    }}.join();
}

TEST_CASE("threads that the caller's pool starts during a call do not inherit flush_denormals") {
    const auto start_threads = [](void* /*pool*/, Index workers, Executor::Work work, const void* job) {
        for (Index worker = 0; worker < workers; ++worker) {
            std::thread{[&] {
                work(job, worker);
                CHECK(!flushes());
            }}.join();
        }
    };
    const Executor executor{.threads = 2, .parallel_for = start_threads, .flush_denormals = true};
    CHECK(count_products(executor, 0x1p-100F, 0x1p-40F, 0) == all);
}

TEST_CASE("workers round as the calling thread does") {
    const auto on_other_thread = [](void* /*pool*/, Index workers, Executor::Work work, const void* job) {
        std::thread{[&] {
            std::fesetround(FE_TOWARDZERO);
            for (Index worker = 0; worker < workers; ++worker) work(job, worker);
            CHECK(std::fegetround() == FE_TOWARDZERO);
        }}.join();
    };
    // (1 + 2^-23)^2 is just above 1 + 2^-22.
    const float x = 0x1.000002p0F;
    std::fesetround(FE_UPWARD);
    const Index rounded_up = count_products({.threads = 2, .parallel_for = on_other_thread}, x, x, 0x3F800003);
    std::fesetround(FE_TONEAREST);
    CHECK(rounded_up == all);
}

#endif

}  // namespace
}  // namespace zant::test::threads
