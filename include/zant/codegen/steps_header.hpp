// Prints a plan's steps as constants: NAME.hpp. Each kernel's ZANT_FIELDS gives its members and its header.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "../model/step.hpp"
#include "spelling.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A plan's constants as one block of read-only memory, in which equal ones lie once.
struct WeightBlock {
    std::vector<Index> offsets;
    std::vector<std::byte> bytes;

    WeightBlock() = default;

    ZANT_COLD explicit WeightBlock(const Plan& plan) {
        std::unordered_map<std::string_view, Index> known;
        for (const Tensor& constant : plan.constants) {
            const std::string_view own{static_cast<const char*>(constant.data()), constant.bytes().size()};
            if (const auto found = known.find(own); found != known.end()) {
                offsets.push_back(found->second);
                continue;
            }
            bytes.resize(round_up(std::ssize(bytes), weight_alignment(std::ssize(constant.bytes()))));
            offsets.push_back(known[own] = std::ssize(bytes));
            bytes.insert(bytes.end(), constant.bytes().begin(), constant.bytes().end());
        }
    }
};

ZANT_COLD inline std::string address_text(const Address& address, const WeightBlock& weights) {
    const std::string offset = address.offset == 0 ? "" : text(", ", address.offset);
    switch (address.space) {
        case Address::Space::arena: return text("in_arena(", address.offset, ")");
        case Address::Space::constant: return text("in_weights(", weights.offsets[address.index] + address.offset, ")");
        case Address::Space::input: return text("in_input(", address.index, offset, ")");
        case Address::Space::output: return text("in_output(", address.index, offset, ")");
        case Address::Space::absent: break;
    }
    return "Address{}";
}

/// Breaks an initializer before members, so that its lines stay short.
ZANT_COLD inline std::string wrapped(std::string line) {
    constexpr std::size_t width = 116;
    for (std::size_t start = 0; line.size() - start > width;) {
        const std::size_t gap = line.rfind(", .", start + width);
        if (gap == std::string::npos || gap <= start) break;
        line.replace(gap + 1, 1, "\n        ");
        start = gap + 2;
    }
    return line + ",\n";
}

ZANT_COLD inline std::string step_type_text(const PlannedStep& step) {
    const Tail& tail = step.tail;
    std::string result = "Step<" + unqualified(portable_name(step.kernel_type->name));
    if (tail.activation > 0 || tail.rest.size() > 0)
        result += ", " + (tail.activation > 0 ? type_text(tail.in_registers) : "NoActivation");
    if (tail.rest.size() > 0) result += ", " + type_text(tail.rest);
    return result + ">";
}

/// The initializers of a step's activation and tail.
ZANT_COLD inline std::string operators_text(const Tail& tail) {
    std::string result;
    if (tail.activation > 0) result += wrapped("    .activation = " + object_text(tail.in_registers));
    if (tail.rest.size() > 0) {
        std::string objects;
        for (const Instance& instance : tail.rest.instances)
            objects += text(objects.empty() ? "" : ", ", object_text(instance));
        result += wrapped(text("    .tail = ", type_text(tail.rest), "{", objects, "}"));
    }
    return result;
}

ZANT_COLD inline std::string header_of(const PlannedStep& step) {
    std::string path = step.kernel_type->header(step.kernel.data());
    std::ranges::replace(path, '\\', '/');
    return text("<zant/", path.substr(path.rfind("kernels/")), ">");
}

/// A comment that names the nodes which a step stands for.
ZANT_COLD inline std::string sources_text(const Plan& plan, const Indices& sources) {
    std::string result;
    for (const Index source : sources)
        result += text("//   ", comment_text(plan.sources[source].name), " ",
                       comment_text(plan.sources[source].op_type), "\n");
    return result;
}

ZANT_COLD inline std::string step_text(const Plan& plan, std::size_t position, const WeightBlock& weights) {
    const PlannedStep& step = *plan.steps[position];
    std::string result = text("// ", step.name(), " -> ", step.result.shape, "\n", sources_text(plan, step.sources));
    result += text("inline constexpr ", step_type_text(step), " step_", position, "{\n",
                   wrapped("    .kernel = " + unqualified(step.kernel_type->literal(step.kernel.data()))),
                   operators_text(step.tail));
    std::string addresses;
    for (const Address& address : step.tensors)
        addresses += text(addresses.empty() ? "" : ", ", address_text(address, weights));
    return text(result, wrapped("    .grid = " + literal(step.grid)), "    .tensors = {", addresses, "}};\n\n");
}

/// The text of NAME.hpp around `body`. `includes` are the headers that declare the user's own operators, and `shared`
/// stands outside the instruction set's namespace.
ZANT_COLD inline std::string header_text(std::set<std::string> headers, const std::vector<std::string>& includes,
                                         const std::string& name, const std::string& body,
                                         const std::string& shared = {}) {
    for (const char* header : {"model/step", "ops/activations", "ops/functions", "ops/quantize"})
        headers.insert(text("<zant/", header, ".hpp>"));
    for (const std::string& include : includes) headers.insert('"' + include + '"');
    if (body.find("onnx_ops::") != std::string::npos) headers.insert("<zant/ops/onnx_ops.hpp>");
    std::string result = "// Written by zant compile: the model as a list of steps.\n#pragma once\n\n";
    for (const std::string& header : headers) result += "#include " + header + "\n";
    return text(result, "\nstatic_assert(zant::detail::step_format >= ", step_format,
                ", \"a later zant wrote this file: update the headers\");\n",
                "static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, \"the weights are little-endian\");\n\n",
                "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n",
                "// Two plug-ins whose models have the same name would otherwise share these constants.\n",
                "#ifdef __ELF__\n#pragma GCC visibility push(hidden)\n#endif\n\n", shared, "namespace ", name,
                "_model::inline ZANT_TARGET {\n\nusing namespace zant;\nusing namespace zant::detail;\n\n", body,
                "\n}  // namespace ", name,
                "_model::inline ZANT_TARGET\n\n#ifdef __ELF__\n#pragma GCC visibility pop\n#endif\n#pragma GCC "
                "diagnostic pop\n");
}

/// A plan's steps, and their list `Network`. Adds the `headers` of their kernels.
ZANT_COLD inline std::string steps_text(const Plan& plan, const WeightBlock& weights, std::set<std::string>& headers) {
    std::string steps;
    std::string list;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
        headers.insert(header_of(*plan.steps[i]));
        steps += step_text(plan, i, weights);
        list += text(i % 10 == 0 ? ",\n    step_" : ", step_", i);
    }
    return text(steps, "using Network = StepList<", plan.tensor_bytes, list, ">;\n");
}

/// The text of NAME.hpp for one plan.
ZANT_COLD inline std::string steps_header(const Plan& plan, const WeightBlock& weights, const std::string& name,
                                          const std::vector<std::string>& includes) {
    std::set<std::string> headers;
    const std::string steps = steps_text(plan, weights, headers);
    return header_text(std::move(headers), includes, name, steps);
}

}  // namespace zant::inline ZANT_TARGET::detail
