// One seeded, random case of a kernel's test. If it fails or crashes, it prints everything that it chose.
#pragma once

#include <cstddef>
#include <list>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include <zant/core/executor.hpp>

#include "guarded_tensor.hpp"

namespace zant::test::fused {

/// For results near 1, of sums in any order.
inline constexpr double usual_tolerance = 5e-6;

class Trial : public Random {
public:
    explicit Trial(Index number);

    /// Some trials should have enough work for several threads, and to outgrow the kernels' blocks.
    [[nodiscard]] bool is_large() const { return number_ % 8 == 7; }
    [[nodiscard]] bool used_threads() const { return used_threads_; }
    [[nodiscard]] const std::string& notes() const { return notes_; }

    void note(const char* name, const Dims& values);
    void note_number(const char* name, double value);

    /// A read-only copy of `array` in a random layout, which lasts as long as the trial.
    View<const float> place(const char* name, const Array& array);

    /// Requires that `chain` gives `expected`, within `tolerance * (1 + |expected|)`, from views in random layouts;
    /// the same bits on several threads; and `expected` again where the output lies over an input.
    template <class Chain, std::size_t Count>
    void check(const Chain& chain, const Array (&inputs)[Count], const Array& expected,
               double tolerance = usual_tolerance) {
        const auto call = [](const void* erased, const Executor& executor, const View<const float>* views,
                             const View<float>& output) {
            [&]<std::size_t... I>(std::index_sequence<I...>) {
                (*static_cast<const Chain*>(erased))(executor, views[I]..., output);
            }(std::make_index_sequence<Count>{});
        };
        check_subject({static_cast<const void*>(&chain), call, inputs, &expected, tolerance});
    }

private:
    struct Subject {
        const void* chain;
        void (*call)(const void* chain, const Executor& executor, const View<const float>* inputs,
                     const View<float>& output);
        std::span<const Array> inputs;
        const Array* expected;
        double tolerance;
    };
    using Views = std::vector<View<const float>>;

    GuardedTensor& allocate(const char* name, const Layout& layout);
    void check_subject(const Subject& subject);
    void check_threads(const Subject& subject, const Views& inputs, const View<float>& alone);
    void check_overlap(const Subject& subject, Views inputs);
    void require_close(const Array& result, const Array& expected, double tolerance) const;

    Index number_;
    bool used_threads_ = false;
    std::string notes_;
    std::list<GuardedTensor> tensors_;
};

/// Runs trials 0 to `count - 1` until one fails. Returns whether any ran on several threads.
bool run_trials(Index count, void (*body)(Trial& trial));

}  // namespace zant::test::fused
