// Prints a stream: its steps as constants in NAME.hpp, and its C interface in NAME.h and NAME.cpp.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "../graph/stream/stream_plan.hpp"
#include "c_files.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

class StreamCode {
public:
    /// The stream's own weights, and then those of each ordinary plan in it.
    WeightBlock weights;

    ZANT_COLD StreamCode(const StreamPlan& plan, std::string name)
        : plan_{&plan}, name_{std::move(name)}, macro_{macro_prefix(name_)} {
        const std::span<const std::byte> own = std::as_bytes(std::span{plan.weights});
        weights.bytes.assign(own.begin(), own.end());
        std::string list;
        for (std::size_t i = 0; i < plan.steps.size(); ++i) {
            add_step(*plan.steps[i], text("step_", i));
            list += text(i % 10 == 0 ? ",\n    step_" : ", step_", i);
        }
        steps_ += text("inline constexpr StreamLayout layout", literal(plan.layout),
                       ";\n\nusing Network = FrameStepList<layout", list, ">;\n");
        for (const StreamPort& port : plan.inputs) add_port("input", &port - plan.inputs.data(), port);
        for (const StreamPort& port : plan.outputs) add_port("output", &port - plan.outputs.data(), port);
    }

    [[nodiscard]] ZANT_COLD std::string steps_header(const std::vector<std::string>& includes) const {
        return header_text(headers_, includes, name_, "using namespace zant::detail::stream;\n\n" + steps_);
    }

    [[nodiscard]] ZANT_COLD std::string header() const {
        const auto define = [&](const char* what, Index value) { return text("#define ", macro_, what, value, "\n"); };
        return c_header(
            macro_,
            text(define("_ARENA_BYTES ", plan_->arena_bytes), define("_STATE_BYTES ", plan_->state_bytes),
                 "// A call takes a multiple of this many frames. A tensor has its _FRAMES for each such multiple, or "
                 "with 0 one frame.\n",
                 define("_FRAME_MULTIPLE ", plan_->layout.unit_frames),
                 "// By how many frames of the input the outputs are late.\n", define("_LATENCY ", plan_->latency),
                 macros_),
            text("size_t ", name_, "_arena_bytes(void);\nsize_t ", name_, "_state_bytes(void);\n\n",
                 "// Takes the next `frames` of a signal; their channels are interleaved. The state is zeros at the "
                 "signal's start.\n"
                 "// The arena keeps nothing between calls. Both are aligned to 64 bytes.\n"
                 "// Returns 0; 1 for a null or misaligned pointer; 3 if `frames` is no multiple of the above.\n",
                 signature(), ";\n"));
    }

    [[nodiscard]] ZANT_COLD std::string source() const {
        return c_source(
            name_, macro_,
            text("size_t ", name_, "_arena_bytes(void) { return ", macro_, "_ARENA_BYTES; }\nsize_t ", name_,
                 "_state_bytes(void) { return ", macro_, "_STATE_BYTES; }\n\n", signature(),
                 " {\n    if (frames == 0) return 0;\n    if (arena == nullptr || state == nullptr", null_checks_,
                 ") return 1;\n    if ((reinterpret_cast<uintptr_t>(arena) | reinterpret_cast<uintptr_t>(state)) % 64 "
                 "!= 0) return 1;\n",
                 "    if (frames % ", macro_,
                 "_FRAME_MULTIPLE != 0 || frames > PTRDIFF_MAX) return 3;\n    float* const tensors[]{", tensors_,
                 "};\n    ", macro_,
                 "_RUN(arena, weights(), state, static_cast<ptrdiff_t>(frames), tensors);\n    return 0;\n}\n\n"),
            weights);
    }

private:
    [[nodiscard]] ZANT_COLD std::string signature() const {
        return text("int ", name_, "_process(void* arena, void* state, size_t frames", parameters_, ")");
    }

    ZANT_COLD void add_port(std::string_view role, Index position, const StreamPort& port) {
        const bool is_input = role == "input";
        const std::string name = text(role, "_", position);
        const std::string define = text("#define ", macro_, is_input ? "_INPUT_" : "_OUTPUT_", position);
        macros_ += text("\n// ", comment_text(port.name), "\n", define, "_CHANNELS ", port.channels, "\n", define,
                        "_FRAMES ", port.frames, "\n");
        parameters_ += text(is_input ? ", const" : ",", " float* ", name);
        null_checks_ += text(" || ", name, " == nullptr");
        tensors_ += text(tensors_.empty() ? "" : ", ", is_input ? text("const_cast<float*>(", name, ")") : name);
    }

    /// Prints the ordinary plan of an `EachFrame` step, and returns its type.
    ZANT_COLD std::string add_frame_plan(const Plan& plan, const std::string& name) {
        const WeightBlock own{plan};
        const Index offset = round_up(std::ssize(weights.bytes), alignment);
        weights.bytes.resize(offset);
        weights.bytes.insert(weights.bytes.end(), own.bytes.begin(), own.bytes.end());
        // The plan's scratch is fixed here, as NAME.h fixes that of a whole model.
        steps_ += text("namespace ", name, "_plan {\n\n", steps_text(plan, own, headers_),
                       "static_assert(Network::arena_bytes <= ", plan.arena_bytes(),
                       ", \"this zant needs a larger arena: run zant compile again\");\n\n}  // namespace ", name,
                       "_plan\n\n");
        return text("FramePlan<", name, "_plan::Network, ", offset, ">");
    }

    ZANT_COLD void add_step(const PlannedFrameStep& step, const std::string& name) {
        std::string type;
        std::string kernel;
        step.kernel.visit([&]<class Kernel>(const Kernel& own) {
            type = short_name(qualified_name<Kernel>());
            kernel = literal(own);
        });
        if (step.frame_plan) type += ", " + add_frame_plan(*step.frame_plan, name);
        if (step.tail.rest.size() > 0) type += ", " + type_text(step.tail.rest);
        steps_ += text(sources_text(plan_->names, step.sources), "inline constexpr FrameStep<", type, "> ", name, "{\n",
                       wrapped("    .kernel = " + unqualified(kernel)), operators_text(step.tail),
                       wrapped("    .wiring = " + unqualified(literal(step.wiring))), "};\n\n");
    }

    const StreamPlan* plan_;
    std::string name_;
    std::string macro_;
    std::set<std::string> headers_{"<zant/model/stream/frame_step.hpp>"};
    std::string steps_;
    std::string macros_;
    std::string parameters_;
    std::string null_checks_;
    std::string tensors_;
};

}  // namespace zant::inline ZANT_TARGET::detail::stream
