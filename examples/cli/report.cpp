#include "report.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <nlohmann/json.hpp>

namespace cli {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

/// Bytes that are not UTF-8 become U+FFFD, and control characters are escaped.
std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string fixed(double value, int decimals) {
    char digits[400];
    std::snprintf(digits, sizeof digits, "%.*f", decimals, value);
    return digits;
}

/// The field's abbreviations keep a quantized model's table narrow.
std::string abridged(std::string chain) {
    for (const auto& [name, brief] : {std::pair{"DequantizeLinear", "DQ"}, std::pair{"QuantizeLinear", "Q"}}) {
        for (std::size_t at = chain.find(name); at != std::string::npos; at = chain.find(name, at))
            chain.replace(at, std::strlen(name), brief);
    }
    return chain;
}

std::string shape_of(const StepReport& step) {
    std::string result;
    for (const std::ptrdiff_t size : step.shape) result += (result.empty() ? "" : "x") + std::to_string(size);
    return (result.empty() ? "scalar" : result) + (step.type == "float32" ? "" : " " + step.type);
}

/// `alignments` has an `l` or an `r` for each column. A very long cell shifts its own row, and not all.
void print_table(const std::vector<Row>& rows, std::string_view alignments) {
    constexpr std::size_t widest = 36;
    std::vector<std::size_t> widths(alignments.size());
    for (const Row& row : rows) {
        for (std::size_t i = 0; i + 1 < row.size(); ++i)
            widths[i] = std::max(widths[i], std::min(row[i].size(), widest));
    }
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const int width = static_cast<int>(widths[i]) * (alignments[i] == 'l' ? -1 : 1);
            std::printf("%*s%s", width, row[i].c_str(), i + 1 < row.size() ? "  " : "\n");
        }
    }
}

Json json_of(const PlanReport& plan, bool timed) {
    Json steps = Json::array();
    for (const StepReport& step : plan.steps) {
        steps.push_back({{"kernel", step.kernel},
                         {"rewritten", step.rewritten},
                         {"activation", step.activation},
                         {"algorithm", step.algorithm},
                         {"nodes", step.nodes},
                         {"tensor", step.tensor},
                         {"type", step.type},
                         {"shape", step.shape},
                         {"layout", step.layout},
                         {"bytes", step.bytes},
                         {"flops", step.flops}});
        if (timed) steps.back().update({{"median_ms", step.median_ms}, {"min_ms", step.min_ms}});
    }
    Json json{{"steps", steps},
              {"arena_bytes", plan.arena_bytes},
              {"scratch_bytes", plan.scratch_bytes},
              {"peak_bytes", plan.peak_bytes},
              {"weight_bytes", plan.weight_bytes},
              {"precision", plan.bf16_steps > 0 ? "bf16" : "float32"},
              {"deferred_nodes", plan.deferred}};
    if (!plan.near_misses) return json;
    Json& misses = json["near_misses"] = Json::array();
    for (const MissReport& miss : *plan.near_misses)
        misses.push_back({{"step", miss.step}, {"node", miss.node}, {"missed", miss.missed}, {"reason", miss.reason}});
    return json;
}

void print_misses(const std::vector<MissReport>& misses) {
    std::puts(misses.empty() ? "\nNo near-misses." : "\nNear-misses:");
    for (const MissReport& miss : misses) {
        std::printf("%4td  node \"%s\" (%s) is not %s,\n      because %s.\n", miss.step, printable(miss.node).c_str(),
                    printable(miss.op_type).c_str(), miss.missed.c_str(), miss.reason.c_str());
    }
}

void print_profile(const Profile& profile) {
    double total = 0;
    for (const StepReport& step : profile.plan.steps) total += step.median_ms;
    std::vector<Row> rows{
        {"step", "kernel", "algorithm", "shape", "us", "share", "GFLOP/s", "GB/s", "of limit", "first node"}};
    for (const StepReport& step : profile.plan.steps) {
        const double seconds = std::max(step.median_ms, 1e-6) / 1e3;
        const double flops = step.flops / seconds;
        const double bytes = static_cast<double>(step.traffic) / seconds;
        rows.push_back({std::to_string(rows.size() - 1), abridged(step.kernel), step.algorithm, shape_of(step),
                        fixed(step.median_ms * 1e3, 2), fixed(100 * step.median_ms / total, 1) + "%",
                        fixed(flops / 1e9, 1), fixed(bytes / 1e9, 1),
                        fixed(100 * std::max(flops / profile.peak_flops, bytes / profile.peak_bytes), 0) + "%",
                        step.nodes.empty() ? "" : printable(step.nodes[0])});
    }
    print_table(rows, "rlllrrrrrl");
    std::printf(
        "\nLimits: %.1f GFLOP/s of multiply-adds, %.1f GB/s for a copy of 4 MiB. Winograd's saved work counts as "
        "done.\n",
        profile.peak_flops / 1e9, profile.peak_bytes / 1e9);
}

}  // namespace

std::string printable(const std::string& name) {
    const std::string quoted = dumped(name);
    return quoted.substr(1, quoted.size() - 2);
}

std::string list_of(const std::vector<std::string>& names) {
    constexpr std::size_t most = 6;
    std::string result;
    for (std::size_t i = 0; i < std::min(names.size(), most); ++i) result += (i == 0 ? "" : ", ") + printable(names[i]);
    return names.size() > most ? result + " and " + std::to_string(names.size() - most) + " more" : result;
}

void print(const PlanReport& plan, bool as_json) {
    if (as_json) {
        std::puts(dumped(json_of(plan, false)).c_str());
        return;
    }
    std::vector<Row> rows{{"step", "kernel", "activation", "algorithm", "shape", "layout", "bytes", "nodes"}};
    for (const StepReport& step : plan.steps) {
        rows.push_back({std::to_string(rows.size() - 1), abridged(step.kernel),
                        step.activation.empty() ? "-" : abridged(step.activation), step.algorithm, shape_of(step),
                        step.layout, std::to_string(step.bytes), list_of(step.nodes)});
    }
    print_table(rows, "rlllllrl");
    std::printf("\n%zu step%s; an arena of %td bytes, %td of them scratch; %td bytes of weights\n", plan.steps.size(),
                plan.steps.size() == 1 ? "" : "s", plan.arena_bytes, plan.scratch_bytes, plan.weight_bytes);
    if (plan.has_bf16) {
        std::printf("Steps that multiply in bf16: %td\n", plan.bf16_steps);
    } else if (plan.wants_bf16) {
        std::printf("Runs in float32: this processor, build or system has no faster products of bf16\n");
    }
    if (!plan.deferred.empty())
        std::printf("Planned later, since they loop or their sizes depend on the data: %s\n",
                    list_of(plan.deferred).c_str());
    if (plan.near_misses) print_misses(*plan.near_misses);
}

void print(const BenchReport& bench, bool as_json) {
    if (as_json) {
        Json json{{"median_ms", bench.median_ms}, {"min_ms", bench.min_ms}, {"calls", bench.calls}};
        if (bench.profile) {
            json["steps"] = json_of(bench.profile->plan, true)["steps"];
            json["peak_flops"] = bench.profile->peak_flops;
            json["peak_bytes_per_second"] = bench.profile->peak_bytes;
        }
        std::puts(dumped(json).c_str());
        return;
    }
    if (bench.profile) print_profile(*bench.profile);
    std::printf("median %.4g ms, fastest %.4g ms, over %td calls\n", bench.median_ms, bench.min_ms, bench.calls);
}

}  // namespace cli
