// A call of a chain: it runs the plan that the chain has kept, or makes a new one.
#pragma once

#include "call_planner.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A chain with its type erased.
struct ChainCall {
    const void* chain;
    void (*plan)(const void* chain, CallPlanner& planner);
    IntegerCode integers;
    KeptPlan* kept;
    std::span<std::byte> kept_memory;

    /// Runs the kept plan if it serves, and otherwise a new one, which is kept unless another thread is using that.
    ZANT_NOINLINE void run(Arguments arguments, Threads threads) const {
        if (__atomic_test_and_set(&kept->is_busy, __ATOMIC_ACQUIRE)) {
            make_plan({workspace(Workspace::plan, std::ssize(kept_memory)), kept_memory.size()}, arguments)
                .run(arguments, threads);
            return;
        }
        const Release release{kept};
        if (!kept->plan.serves(arguments)) {
            // Planning overwrites the old steps, and may throw before it has made new ones.
            kept->plan = {};
            kept->plan = make_plan(kept_memory, arguments);
            ++kept->times_planned;
        }
        kept->plan.run(arguments, threads);
    }

private:
    // NOLINTNEXTLINE(*-special-member-functions): it lives in one scope.
    struct Release {
        KeptPlan* kept;
        ~Release() { __atomic_clear(&kept->is_busy, __ATOMIC_RELEASE); }
    };

    [[nodiscard]] ZANT_COLD ZANT_NOINLINE CallPlan make_plan(std::span<std::byte> memory, Arguments arguments) const {
        CallPlanner planner{memory, arguments, integers};
        plan(chain, planner);
        return planner.plan();
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
