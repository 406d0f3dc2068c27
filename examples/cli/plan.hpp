// zant plan
#pragma once

#include <cctype>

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
    return layout.rank() > 2 && layout.strides[1] == 1 ? "channels-last, in a larger tensor" : "in a larger tensor";
}

ZANT_COLD inline PlanReport describe(const zant::detail::Specialization& specialization, Index threads) {
    const zant::detail::Plan& plan = specialization.plan;
    PlanReport report{{}, plan.arena_bytes(threads), plan.scratch_bytes * threads, plan.peak_bytes, 0, {}};
    for (const Tensor& constant : plan.constants) report.weight_bytes += std::ssize(constant.bytes());
    for (const auto& step : plan.steps) {
        const zant::Shape& shape = step->result.shape;
        report.steps.push_back({step->name,
                                step->rewritten,
                                algorithm_name(step->kernel_type->name),
                                {},
                                text(step->type),
                                {shape.begin(), shape.end()},
                                layout_name(step->result),
                                shape.product() * zant::detail::size_of(step->type),
                                step->traffic,
                                step->kernel_type->flops(step->kernel.data())});
        for (const Index source : step->sources) report.steps.back().nodes.push_back(plan.sources[source].name);
    }
    if (specialization.rest) {
        for (const zant::detail::SourceNode& node : specialization.rest->source().nodes)
            report.deferred.push_back(node.name);
    }
    return report;
}

inline int plan_command(const Request& request) {
    const zant::OnnxModel model = load(request.model, request);
    print(describe(*zant::detail::Introspection::specialize(model, input_shapes(model, request)), request.threads),
          request.json);
    return 0;
}

}  // namespace cli
