// What `plan` and `bench` found, as plain data, and its two forms: a table and JSON.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace cli {

struct StepReport {
    std::string kernel;
    std::string rewritten;
    /// What the rules left of the operators that are fused to the kernel.
    std::string activation;
    std::string algorithm;
    std::vector<std::string> nodes;
    std::string tensor;
    std::string type;
    std::vector<std::ptrdiff_t> shape;
    std::string layout;
    std::ptrdiff_t bytes = 0;
    std::ptrdiff_t traffic = 0;
    double flops = 0;
    double median_ms = 0;
    double min_ms = 0;
};

/// The node is not `missed`, because `reason`.
struct MissReport {
    std::ptrdiff_t step = 0;
    std::string node;
    std::string op_type;
    std::string missed;
    std::string reason;
};

struct PlanReport {
    std::vector<StepReport> steps;
    std::ptrdiff_t arena_bytes = 0;
    std::ptrdiff_t scratch_bytes = 0;
    std::ptrdiff_t peak_bytes = 0;
    std::ptrdiff_t weight_bytes = 0;
    /// The nodes that are planned later, once a run has given the sizes they depend on.
    std::vector<std::string> deferred;
    std::optional<std::vector<MissReport>> near_misses{};
    /// Whether bfloat16 was asked for, whether the processor or an emulation offers it, and the steps that use it.
    bool wants_bf16 = false;
    bool has_bf16 = false;
    std::ptrdiff_t bf16_steps = 0;
};

struct Profile {
    PlanReport plan;
    double peak_flops = 0;
    double peak_bytes = 0;
};

struct BenchReport {
    double median_ms = 0;
    double min_ms = 0;
    std::ptrdiff_t calls = 0;
    std::optional<Profile> profile;
};

/// A name from a file as text that is safe to show.
std::string printable(const std::string& name);
/// The first few of some names.
std::string list_of(const std::vector<std::string>& names);

void print(const PlanReport& plan, bool as_json);
void print(const BenchReport& bench, bool as_json);

}  // namespace cli
