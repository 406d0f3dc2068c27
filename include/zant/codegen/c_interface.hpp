// Prints a compiled model's C interface: NAME.h, and NAME.cpp with the weights.
#pragma once

#include <string>

#include "../graph/named_sizes.hpp"
#include "../graph/program.hpp"
#include "c_files.hpp"
#include "variants.hpp"

namespace zant::inline ZANT_TARGET::detail {

class CInterface {
public:
    ZANT_COLD CInterface(const Specialization& specialization, const std::vector<Port>& inputs,
                         const std::vector<Port>& outputs, std::string name)
        : CInterface{std::move(name), specialization.plan.arena_bytes()} {
        const Plan& plan = specialization.plan;
        for (std::size_t i = 0, given = 0; i < inputs.size(); ++i) {
            const bool is_given = specialization.inputs[i].is_given;
            inputs_ += (is_given ? add_tensor("input", given++, inputs[i], plan.inputs[i]) : "nullptr") + ", ";
        }
        for (std::size_t i = 0; i < outputs.size(); ++i)
            outputs_ += add_tensor("output", i, outputs[i], plan.outputs[i]) + ", ";
    }

    /// For a model with bounded sizes. `bounds` has the inputs, and then the outputs.
    ZANT_COLD CInterface(const NamedSizes::Maxima& maxima, const std::vector<PortBounds>& bounds, Index arena_bytes,
                         const std::vector<Port>& inputs, const std::vector<Port>& outputs, std::string name)
        : CInterface{std::move(name), arena_bytes} {
        for (std::size_t i = 0; i < maxima.size(); ++i) {
            size_parameters_ += text(", size_t size_", i);
            sizes_ += text(i == 0 ? "" : ", ", "size_", i);
            macros_ += text("\n// ", comment_text(maxima[i].first), "\n#define ", macro_, "_SIZE_", i, "_MAX ",
                            maxima[i].second, "\n");
        }
        for (std::size_t i = 0, given = 0; i < inputs.size(); ++i)
            inputs_ += (inputs[i].has_default ? "nullptr" : add_tensor("input", given++, inputs[i], bounds[i])) + ", ";
        for (std::size_t i = 0; i < outputs.size(); ++i)
            outputs_ += add_tensor("output", i, outputs[i], bounds[inputs.size() + i]) + ", ";
    }

    [[nodiscard]] ZANT_COLD std::string header() const {
        const std::string shape_declaration = text(
            "\n// Writes an output's shape for these sizes, unless `shape` is null. Returns its rank, or -1 if there "
            "is "
            "no such\n// output or the model does not take the sizes.\n",
            shape_signature(), ";\n");
        return c_header(
            macro_, text("#define ", macro_, "_ARENA_BYTES ", arena_bytes_, "\n", macros_),
            text("size_t ", name_, "_arena_bytes(void);\n\n",
                 "// Runs the model. The arena is aligned to 64 bytes and keeps nothing between calls; calls at the "
                 "same time need\n"
                 "// one each. Tensors are dense, in ONNX's layout, and no output overlaps another tensor.\n"
                 "// Returns 0; 1 for a null or misaligned pointer; 2 if an index in the data is out of range.\n",
                 is_bounded() ? "// Returns 3 for a size beyond its maximum, or for sizes that the model rejects.\n"
                              : "",
                 signature(), ";\n", is_bounded() ? shape_declaration : ""));
    }

    [[nodiscard]] ZANT_COLD std::string source(const WeightBlock& weights) const {
        return c_source(
            name_, macro_,
            text("static_assert(", name_, "_model::Network::arena_bytes <= ", macro_,
                 "_ARENA_BYTES, \"this zant needs a larger arena: run zant compile again\");\n\n", "size_t ", name_,
                 "_arena_bytes(void) { return ", macro_, "_ARENA_BYTES; }\n\n", signature(), " {\n", "    if (",
                 arena_bytes_ > 0 ? "arena == nullptr || " : "", "reinterpret_cast<uintptr_t>(arena) % 64 != 0",
                 null_checks_, ") return 1;\n", "    const void* const inputs[]{", inputs_,
                 "nullptr};\n    void* const outputs[]{", outputs_, "nullptr};\n", call()),
            weights);
    }

private:
    ZANT_COLD CInterface(std::string name, Index arena_bytes)
        : name_{std::move(name)}, macro_{macro_prefix(name_)}, arena_bytes_{arena_bytes} {}

    [[nodiscard]] bool is_bounded() const { return !sizes_.empty(); }

    [[nodiscard]] std::string signature() const {
        return text("int ", name_, "_predict(void* arena", size_parameters_, parameters_, ")");
    }

    [[nodiscard]] std::string shape_signature() const {
        return text("int ", name_, "_output_shape(size_t output", size_parameters_, ", size_t* shape)");
    }

    /// The end of NAME_predict, and what follows it.
    [[nodiscard]] ZANT_COLD std::string call() const {
        if (!is_bounded())
            return text("    return ", macro_, "_RUN(arena, weights(), inputs, outputs) ? 0 : 2;\n}\n\n");
        const std::string sizes = text("    const size_t sizes[]{", sizes_, "};\n");
        return text(sizes, "    return ", macro_, "_RUN(arena, weights(), sizes, inputs, outputs);\n}\n\n",
                    shape_signature(), " {\n", sizes, "    return ", name_,
                    "_model::Network::output_shape(output, sizes, shape);\n}\n\n");
    }

    ZANT_COLD std::string add_tensor(std::string_view role, std::size_t position, const Port& port,
                                     const TensorType& tensor) {
        const Shape& shape = tensor.shape;
        if (shape.product() > 0) null_checks_ += text(" || ", role, "_", position, " == nullptr");
        return add_parameter(role, position, port, tensor.type,
                             {text("_RANK ", shape.size()), text("_SHAPE ", shape.empty() ? "{1}" : literal(shape)),
                              text("_SIZE ", shape.product())});
    }

    /// Whether it may be null depends on the sizes, so the steps check that.
    ZANT_COLD std::string add_tensor(std::string_view role, std::size_t position, const Port& port,
                                     const PortBounds& bounds) {
        return add_parameter(role, position, port, bounds.type,
                             {text("_MAX_RANK ", bounds.rank), text("_MAX_SIZE ", bounds.elements)});
    }

    /// Returns the parameter's name. The model's own names appear only in comments.
    ZANT_COLD std::string add_parameter(std::string_view role, std::size_t position, const Port& port, ElementType type,
                                        std::initializer_list<std::string> definitions) {
        std::string parameter = text(role, "_", position);
        parameters_ += text(role == "input" ? ", const " : ", ", c_type_of(type), "* ", parameter);
        const std::string define = text("#define ", macro_, role == "input" ? "_INPUT_" : "_OUTPUT_", position);
        macros_ += text("\n// ", comment_text(port.name), ", ", type, "\n");
        for (const std::string& definition : definitions) macros_ += text(define, definition, "\n");
        if (port.scale != 0) {
            macros_ +=
                text(define, "_SCALE (", literal(port.scale), ")\n", define, "_ZERO_POINT (", port.zero_point, ")\n");
        }
        return parameter;
    }

    std::string name_;
    std::string macro_;
    Index arena_bytes_;
    std::string size_parameters_;
    std::string sizes_;
    std::string parameters_;
    std::string null_checks_;
    std::string macros_;
    std::string inputs_;
    std::string outputs_;
};

}  // namespace zant::inline ZANT_TARGET::detail
