// The steps that a call of a chain runs, and the record of which views they were planned for.
//
// A chain plans its first call, and keeps the plan. The plan holds no pointer to the caller's memory, so it serves
// every later call whose views have the same layouts and overlap in the same way.
#pragma once

#include <cstdint>
#include <span>

#include "../core/buffer.hpp"
#include "../kernels/launch.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A view that the caller passed. The last of a call is the output.
struct Argument {
    const void* data;
    const Layout* layout;
    ElementType type;
};

using Arguments = std::span<const Argument>;

/// How an argument lies relative to the output.
enum class Aliasing : std::uint8_t { none, same_elements, other };

/// Two views that interleave, as different channels of one channels-last image do, count as `none`.
ZANT_NOINLINE inline Aliasing aliasing_of(const Argument& a, const Argument& b) {
    const Extent in_a = extent_of(*a.layout);
    const Extent in_b = extent_of(*b.layout);
    const Index size = size_of(a.type);
    const Index other_size = size_of(b.type);
    const auto bytes =
        static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data));
    if (bytes + in_b.begin * other_size >= in_a.end * size || bytes + in_b.end * other_size <= in_a.begin * size)
        return Aliasing::none;
    if (size != other_size) return Aliasing::other;
    if (bytes == 0 && same_places(*a.layout, *b.layout)) return Aliasing::same_elements;

    // The length of a view's dense runs, if all its other strides are multiples of `period`.
    const auto run = [](const Layout& layout, Index period) {
        Index length = 1;
        for (Index axis = 0; axis < layout.rank(); ++axis) {
            if (layout.strides[axis] % period != 0)
                length += (layout.shape[axis] - 1) * magnitude(layout.strides[axis]);
            if (layout.strides[axis] < 0) return period;
        }
        return length;
    };
    for (const Index period : a.layout->strides) {
        if (period <= 1) continue;
        const Index phase = (bytes / size % period + period) % period;
        if (run(*a.layout, period) <= phase && phase + run(*b.layout, period) <= period) return Aliasing::none;
    }
    return Aliasing::other;
}

/// What a plan assumes about one argument.
struct Assumption {
    Layout layout{};
    ElementType type;
    Aliasing aliasing;
    bool is_null;
    /// Whether the plan also depends on the value of this one float, and then its bits.
    bool is_value_known = false;
    std::uint32_t bits = 0;

    [[nodiscard]] bool holds_for(const Argument& argument, const Argument& output) const {
        return argument.type == type && argument.layout->shape == layout.shape &&
               argument.layout->strides == layout.strides && (argument.data == nullptr) == is_null &&
               (&argument == &output || aliasing_of(argument, output) == aliasing) &&
               (!is_value_known || load_as<std::uint32_t>(static_cast<const std::byte*>(argument.data)) == bits);
    }
};

/// Where a step finds a tensor: `offset` bytes after the start of an argument or of the thread's workspace.
struct CallAddress {
    /// An absent tensor, and memory that the chain itself holds, count from address 0.
    static constexpr Index fixed = -2;
    static constexpr Index workspace = -1;

    /// One of those two, or the argument's position.
    Index base = fixed;
    std::uintptr_t offset = 0;
};

/// A step with its kernel chosen. The kernel's parameters follow it in the plan's memory.
struct CallStep {
    /// The grid's tensors and the kernel's own; an integer kernel has the most.
    static constexpr Index most_tensors = 1 + max_operands + 7;

    /// For tests and debuggers: "DirectConvKernel".
    std::string_view kernel_name;
    Launch launch;
    Grid grid;
    Needs needs;
    Pass pass;
    CallAddress tensors[most_tensors];
    Index tensor_count = 0;
    const CallStep* next = nullptr;
};

enum class Workspace : std::uint8_t { tensors, plan };

/// Memory that the calling thread keeps between calls, so a chain allocates only when it meets a larger size.
ZANT_NOINLINE inline std::byte* workspace(Workspace purpose, Index bytes) {
    thread_local Buffer buffers[2];
    Buffer& buffer = buffers[static_cast<int>(purpose)];
    buffer.reserve(bytes);
    return buffer.data();
}

/// Runs a step on an executor's threads. It is reached through a pointer, so that a program which passes no executor
/// compiles no thread pool.
struct Threads {
    const Executor* executor = nullptr;
    void (*run)(const Launch& launch, void* const* tensors, std::byte* scratch, const Executor& executor) = nullptr;

    static Threads of(const Executor& executor) {
        return {&executor, [](const Launch& launch, void* const* tensors, std::byte* scratch, const Executor& given) {
                    launch.run(tensors, scratch, nullptr, given);
                }};
    }
};

struct CallPlan {
    std::span<Assumption> assumptions{};
    const CallStep* steps = nullptr;
    /// The workspace is the values between the steps, and then each thread's scratch.
    Index value_bytes = 0;
    Index scratch_bytes = 0;
    Index most_workers = 1;

    [[nodiscard]] bool serves(Arguments arguments) const {
        bool holds = assumptions.size() == arguments.size();
        for (std::size_t i = 0; holds && i < arguments.size(); ++i)
            holds = assumptions[i].holds_for(arguments[i], arguments.back());
        return holds;
    }

    ZANT_NOINLINE void run(Arguments arguments, Threads threads) const {
        const Index workers = threads.executor != nullptr ? clamped(threads.executor->threads, 1, most_workers) : 1;
        std::byte* const memory = workspace(Workspace::tensors, value_bytes + scratch_bytes * workers);
        for (const CallStep* step = steps; step != nullptr; step = step->next) {
            void* tensors[CallStep::most_tensors];
            for (Index i = 0; i < step->tensor_count; ++i) {
                const auto [base, offset] = step->tensors[i];
                const void* start = base == CallAddress::fixed ? nullptr : memory;
                // Kernels step through an empty input without reading it, which a null pointer does not allow.
                if (base >= 0 && arguments[base].data != nullptr) start = arguments[base].data;
                // NOLINTNEXTLINE(performance-no-int-to-ptr): no arithmetic is allowed on a null pointer.
                tensors[i] = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(start) + offset);
            }
            if (threads.executor != nullptr) {
                threads.run(step->launch, tensors, memory + value_bytes, *threads.executor);
            } else {
                step->launch.run(tensors, memory + value_bytes, nullptr);
            }
        }
    }
};

/// The plan that a chain keeps.
struct KeptPlan {
    CallPlan plan;
    /// Set while a call uses or replaces the plan. A second thread that calls meanwhile makes a plan of its own.
    bool is_busy = false;
    Index times_planned = 0;
};

/// A plan points into its chain, so a chain that is copied or moved starts without one.
// NOLINTBEGIN(*-member-init, *-special-member-functions, *-self-assignment, *-use-equals-default,
// bugprone-copy-constructor-init)
template <Index Bytes>
struct KeptPlanWithMemory : KeptPlan {
    alignas(CallStep) std::byte memory[Bytes];

    KeptPlanWithMemory() {}
    KeptPlanWithMemory(const KeptPlanWithMemory& /*other*/) noexcept : KeptPlan{} {}
    KeptPlanWithMemory& operator=(const KeptPlanWithMemory& /*other*/) noexcept {
        plan = {};
        return *this;
    }
};
// NOLINTEND(*-member-init, *-special-member-functions, *-self-assignment, *-use-equals-default,
// bugprone-copy-constructor-init)

}  // namespace zant::inline ZANT_TARGET::detail
