// zant plan
#pragma once

#include <algorithm>
#include <cctype>
#include <tuple>
#include <zant/graph/explain/chain_misses.hpp>
#include <zant/graph/explain/rewrite_misses.hpp>

#include "dot.hpp"
#include "inputs.hpp"
#include "report.hpp"

namespace cli {

/// "direct conv" for `DirectConvKernel`, "winograd<4>" for `WinogradKernel<4>`.
ZANT_COLD inline std::string algorithm_name(std::string_view qualified) {
    std::string_view name = zant::detail::short_name(qualified);
    if (name.ends_with("Kernel")) name.remove_suffix(6);
    std::string result;
    for (const char letter : name) {
        if (std::isupper(letter) != 0 && !result.empty()) result += ' ';
        result += static_cast<char>(std::tolower(letter));
    }
    const std::size_t arguments = qualified.find('<');
    if (arguments != std::string_view::npos && std::isdigit(qualified[arguments + 1]) != 0)
        result += text("<", qualified.substr(arguments + 1, 1), ">");
    return result;
}

ZANT_COLD inline std::string layout_name(const zant::Layout& layout) {
    using namespace zant::detail;
    if (is_row_major(layout)) return "row-major";
    if (is_dense(layout, channels_last_order(layout.rank()))) return "channels-last";
    if (is_dense(layout, order_of(layout))) return "transposed";
    return layout.rank() > 2 && layout.strides[1] == 1 ? "channels-last slice" : "slice";
}

/// The operators after the anchor, or all of an elementwise chain.
ZANT_COLD inline std::string activation_name(const zant::detail::PlannedStep& step) {
    const std::string& anchor = step.label.anchor;
    if (anchor.empty()) return step.label.operators.size() > 1 ? step.rewritten() : "";
    return step.tail.type_names.empty() ? "" : step.rewritten().substr(anchor.size() + 2);
}

ZANT_COLD inline PlanReport describe(const zant::detail::Specialization& specialization, Index threads) {
    const zant::detail::Plan& plan = specialization.plan;
    PlanReport report{{}, plan.arena_bytes(threads), plan.scratch_bytes * threads, plan.peak_bytes, 0, {}};
    for (const Tensor& constant : plan.constants) report.weight_bytes += std::ssize(constant.bytes());
    report.has_bf16 = plan.target.bf16 != zant::detail::Bf16Unit::none;
    for (const auto& step : plan.steps) {
        if (step->kernel_type->name == zant::detail::qualified_name<zant::detail::Bf16ProductKernel>())
            ++report.bf16_steps;
        const zant::Shape& shape = step->result.shape;
        report.steps.push_back({step->name(),
                                step->rewritten(),
                                activation_name(*step),
                                algorithm_name(step->kernel_type->name),
                                {},
                                step->tensor,
                                text(step->type),
                                {shape.begin(), shape.end()},
                                layout_name(step->result),
                                shape.product() * zant::detail::size_of(step->type),
                                step->traffic,
                                step->kernel_type->flops(step->kernel.data())});
        for (const Index source : step->sources) report.steps.back().nodes.emplace_back(plan.sources[source].name);
    }
    if (const zant::detail::Remainder* rest = specialization.rest.get()) {
        const std::vector<zant::detail::SourceNode>& nodes = rest->graph->nodes;
        for (const zant::detail::SubgraphCall& call : specialization.calls) report.deferred.push_back(call.node->name);
        for (const Index position : rest->deferred) report.deferred.push_back(nodes[position].name);
        for (Index i = rest->next; i < std::ssize(nodes); ++i) report.deferred.push_back(nodes[i].name);
    }
    return report;
}

ZANT_COLD inline std::vector<MissReport> near_misses(const zant::detail::Inspection& inspection) {
    std::vector<zant::detail::NearMiss> misses;
    zant::detail::ChainMisses::find(inspection, misses);
    zant::detail::RewriteMisses::find(inspection, misses);
    std::vector<MissReport> reports;
    for (const auto& [source, missed, reason] : misses) {
        const zant::detail::Plan::Source& node = inspection.plan().sources[source];
        reports.push_back(
            {inspection.step_of(source), std::string{node.name}, std::string{node.op_type}, missed, reason});
    }
    std::ranges::sort(reports, {}, [](const MissReport& miss) { return std::tie(miss.step, miss.node, miss.missed); });
    return reports;
}

ZANT_COLD inline int plan_command(const Request& request) {
    const zant::OnnxModel model = load(request.model, request);
    const zant::detail::Inspection inspection{model, input_shapes(model, request)};
    clear_progress();
    if (request.dot) {
        std::fputs(DotWriter{inspection}.write().c_str(), stdout);
        return 0;
    }
    PlanReport report = describe(inspection.specialization(), request.threads);
    report.wants_bf16 = precision_of(request) != zant::LoadOptions::Precision::float32;
    if (request.explain) report.near_misses = near_misses(inspection);
    print(report, request.json);
    return 0;
}

}  // namespace cli
