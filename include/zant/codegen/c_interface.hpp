// Prints a compiled model's C interface: NAME.h, and NAME.cpp with the weights.
#pragma once

#include <cctype>
#include <string>

#include "../graph/program.hpp"
#include "steps_header.hpp"

namespace zant::inline ZANT_TARGET::detail {

class CInterface {
public:
    ZANT_COLD CInterface(const Specialization& specialization, const std::vector<Port>& inputs,
                         const std::vector<Port>& outputs, std::string name)
        : name_{std::move(name)}, macro_{name_}, arena_bytes_{specialization.plan.arena_bytes()} {
        for (char& letter : macro_) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
        const Plan& plan = specialization.plan;
        for (std::size_t i = 0, given = 0; i < inputs.size(); ++i) {
            const bool is_given = specialization.inputs[i].is_given;
            inputs_ += (is_given ? add_tensor("input", given++, inputs[i], plan.inputs[i]) : "nullptr") + ", ";
        }
        for (std::size_t i = 0; i < outputs.size(); ++i)
            outputs_ += add_tensor("output", i, outputs[i], plan.outputs[i]) + ", ";
    }

    [[nodiscard]] ZANT_COLD std::string header() const {
        return text("// Written by zant compile: the model's C interface.\n#ifndef ", macro_, "_ZANT_H\n#define ",
                    macro_, "_ZANT_H\n\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n#define ",
                    macro_, "_ARENA_BYTES ", arena_bytes_, "\n", macros_,
                    "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\nsize_t ", name_, "_arena_bytes(void);\n\n",
                    "// Runs the model. The arena is aligned to 64 bytes and keeps nothing between calls; calls at the "
                    "same time need\n"
                    "// one each. Tensors are dense, in ONNX's layout, and no output overlaps another tensor.\n"
                    "// Returns 0; 1 for a null or misaligned pointer; 2 if an index in the data is out of range.\n",
                    signature(), ";\n\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
    }

    [[nodiscard]] ZANT_COLD std::string source(const WeightBlock& weights) const {
        std::string result = text(
            "// Written by zant compile: the model's C interface and its packed weights.\n#include \"", name_,
            ".h\"\n\n#include \"", name_,
            ".hpp\"\n\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\nstatic const void* weights();\n\n",
            "// zant_add_model(... DISPATCH) puts a choice between instruction sets here.\n#ifndef ", macro_,
            "_RUN\n#define ", macro_, "_RUN ", name_, "_model::Network::run\n#endif\n\n", "static_assert(", name_,
            "_model::Network::arena_bytes <= ", macro_,
            "_ARENA_BYTES, \"this zant needs a larger arena: run zant compile again\");\n\n", "size_t ", name_,
            "_arena_bytes(void) { return ", macro_, "_ARENA_BYTES; }\n\n", signature(), " {\n", "    if (",
            arena_bytes_ > 0 ? "arena == nullptr || " : "", "reinterpret_cast<uintptr_t>(arena) % 64 != 0",
            null_checks_, ") return 1;\n", "    const void* const inputs[]{", inputs_,
            "nullptr};\n    void* const outputs[]{", outputs_, "nullptr};\n", "    return ", macro_,
            "_RUN(arena, weights(), inputs, outputs) ? 0 : 2;\n}\n\n",
            "alignas(64) static const char weight_bytes[] = \"\"");
        append_string_literal(result, weights.bytes);
        result += ";\n\nstatic const void* weights() { return weight_bytes; }\n";
        return result;
    }

private:
    [[nodiscard]] std::string signature() const {
        return text("int ", name_, "_predict(void* arena", parameters_, ")");
    }

    /// Returns the parameter's name. The model's own names appear only in comments.
    ZANT_COLD std::string add_tensor(std::string_view role, std::size_t position, const Port& port,
                                     const TensorType& tensor) {
        std::string parameter = text(role, "_", position);
        parameters_ += text(role == "input" ? ", const " : ", ", c_type_of(tensor.type), "* ", parameter);
        if (tensor.shape.product() > 0) null_checks_ += text(" || ", parameter, " == nullptr");
        const std::string define = text("#define ", macro_, role == "input" ? "_INPUT_" : "_OUTPUT_", position);
        macros_ +=
            text("\n// ", comment_text(port.name), ", ", tensor.type, "\n", define, "_RANK ", tensor.shape.size(), "\n",
                 define, "_SHAPE ", tensor.shape.empty() ? "{1}" : literal(tensor.shape), "\n", define, "_SIZE ",
                 tensor.shape.product(), "\n");
        if (port.scale != 0) {
            macros_ +=
                text(define, "_SCALE (", literal(port.scale), ")\n", define, "_ZERO_POINT (", port.zero_point, ")\n");
        }
        return parameter;
    }

    std::string name_;
    std::string macro_;
    Index arena_bytes_;
    std::string parameters_;
    std::string null_checks_;
    std::string macros_;
    std::string inputs_;
    std::string outputs_;
};

}  // namespace zant::inline ZANT_TARGET::detail
