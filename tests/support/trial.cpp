#include "trial.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <thread>

namespace zant::test::fused {
namespace {

/// Prints a trial's notes when it touches a guard page; doctest prints no context after a signal.
class CrashReporter {
public:
    explicit CrashReporter(const Trial& trial) {
        current = &trial;
        struct sigaction action{};
        action.sa_handler = report;
        sigaction(SIGSEGV, &action, &previous);
    }
    CrashReporter(const CrashReporter&) = delete;
    CrashReporter& operator=(const CrashReporter&) = delete;
    ~CrashReporter() { sigaction(SIGSEGV, &previous, nullptr); }

private:
    /// On return the access faults again, now into the previous handler.
    static void report(int /*signal*/) {
        [[maybe_unused]] const auto written = ::write(STDERR_FILENO, current->notes().data(), current->notes().size());
        sigaction(SIGSEGV, &previous, nullptr);
    }

    static inline const Trial* current = nullptr;
    static inline struct sigaction previous{};
};

void on_threads(void* was_called, Index workers, Executor::Work work, const void* job) {
    *static_cast<bool*>(was_called) = true;
    std::vector<std::thread> threads;
    threads.reserve(workers);
    for (Index worker = 0; worker < workers; ++worker) threads.emplace_back(work, job, worker);
    for (std::thread& thread : threads) thread.join();
}

/// Shows for certain if a worker relies on an earlier one, where threads might hide it.
void backwards(void* was_called, Index workers, Executor::Work work, const void* job) {
    *static_cast<bool*>(was_called) = true;
    for (Index worker = workers - 1; worker >= 0; --worker) work(job, worker);
}

bool is_close(double result, double expected, double tolerance) {
    if (std::isnan(expected)) return std::isnan(result);
    if (std::isinf(expected)) return result == expected;
    return std::abs(result - expected) <= tolerance * (1 + std::abs(expected));
}

}  // namespace

Trial::Trial(Index number) : Random{static_cast<std::uint64_t>(number)}, number_{number} { note("trial", {number}); }

void Trial::note(const char* name, const Dims& values) { notes_.append(name).append(" " + to_text(values) + "\n"); }

void Trial::note_number(const char* name, double value) {
    notes_.append(name).append(" " + std::to_string(value) + "\n");
}

GuardedTensor& Trial::allocate(const char* name, const Layout& layout) {
    const bool ends_at_guard = !one_in(3);
    notes_.append(name).append(" " + to_text(layout.shape) + ", strides " + to_text(layout.strides));
    notes_.append(ends_at_guard ? ", before a guard page\n" : ", after a guard page\n");
    return tensors_.emplace_back(layout, ends_at_guard);
}

View<const float> Trial::place(const char* name, const Array& array) {
    GuardedTensor& tensor = allocate(name, random_layout(*this, array.shape, array.constant_axis));
    write(tensor.view(), array);
    tensor.freeze();
    return tensor.view();
}

void Trial::require_close(const Array& result, const Array& expected, double tolerance) const {
    for (Index i = 0; i < expected.size(); ++i) {
        if (is_close(result.values[i], expected.values[i], tolerance)) continue;
        FAIL(notes_ << "at " << to_text(position_of(i, expected.shape)) << " the result is " << result.values[i]
                    << ", which is off by " << result.values[i] - expected.values[i]);
    }
}

void Trial::check_subject(const Subject& subject) {
    Views inputs;
    for (const Array& input : subject.inputs) inputs.push_back(place("input", input));
    const GuardedTensor& output = allocate("output", random_layout(*this, subject.expected->shape));
    subject.call(subject.chain, Executor{}, inputs.data(), output.view());
    require_close(read(output.view()), *subject.expected, subject.tolerance);
    REQUIRE_MESSAGE(output.has_intact_gaps(), notes_);
    check_threads(subject, inputs, output.view());
    if (one_in(2)) check_overlap(subject, inputs);
}

void Trial::check_threads(const Subject& subject, const Views& inputs, const View<float>& alone) {
    const Executor executor{between(2, 7), one_in(2) ? on_threads : backwards, &used_threads_};
    note("again on threads", {executor.threads});
    const GuardedTensor& output = allocate("output", alone.layout);
    subject.call(subject.chain, executor, inputs.data(), output.view());
    require_close(read(output.view()), read(alone), 0);
    REQUIRE_MESSAGE(output.has_intact_gaps(), notes_);
}

void Trial::check_overlap(const Subject& subject, Views inputs) {
    const Index shared = between(0, std::ssize(inputs) - 1);
    const Layout input = random_layout(*this, inputs[shared].shape());
    const Shape& shape = subject.expected->shape;
    const bool is_in_place = input.shape == shape && !one_in(3);
    const Layout output = is_in_place ? input : random_layout(*this, shape);
    const Index shift = is_in_place || one_in(2) ? 0 : between(0, 20);
    note("again over input", {shared});
    note("with strides", input.strides);
    note("output strides", output.strides);
    note("output shift", {shift});
    const detail::Extent in = detail::extent_of(input);
    const detail::Extent out = detail::extent_of(output);
    const Index length = detail::greater(in.end - in.begin, shift + out.end - out.begin);
    float* const memory = allocate("memory", detail::dense({length})).view().data;
    const View<float> source{memory - in.begin, input};
    const View<float> target{memory + shift - out.begin, output};
    write(source, subject.inputs[shared]);
    inputs[shared] = source;
    subject.call(subject.chain, Executor{3, backwards, &used_threads_}, inputs.data(), target);
    require_close(read(target), *subject.expected, subject.tolerance);
}

bool run_trials(Index count, void (*body)(Trial& trial)) {
    bool used_threads = false;
    for (Index number = 0; number < count; ++number) {
        Trial trial{number};
        const CrashReporter reporter{trial};
        try {
            body(trial);
        } catch (const Error& error) {
            FAIL(trial.notes() << "declined: " << std::string{error.what()});
        }
        used_threads = used_threads || trial.used_threads();
    }
    return used_threads;
}

}  // namespace zant::test::fused
