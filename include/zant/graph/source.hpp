// An ONNX model as plain structs: what io/ reads, and what a plan is made from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data_types.hpp"
#include "tensor.hpp"

namespace zant::inline ZANT_TARGET {

/// A graph's input or output, as the file declares it.
struct Port {
    std::string name;
    ElementType type = ElementType::float32;
    /// Absent if even the rank is unknown; -1 where a size is symbolic or unknown.
    std::optional<Shape> shape;
    /// Per axis, the name of a symbolic size, or "".
    std::vector<std::string> symbols;
    /// Whether an initializer stands in when the caller gives nothing.
    bool has_default = false;
    /// In a quantized TFLite model, and where `LoadOptions::integer_io` dropped a conversion, an element q stands for
    /// (q - zero_point) * scale. Elsewhere 0.
    float scale = 0;
    std::int32_t zero_point = 0;
    /// Whether the file leaves the type of an output out. `type` is then only a guess.
    bool is_untyped = false;
    /// Whether it is a variable of a TFLite model: an output that the next call takes as its matching input.
    bool is_state = false;
};

namespace detail {

struct SourceGraph;

/// A tensor that the file stores.
struct SourceTensor {
    Tensor tensor;
    Precision precision = Precision::full;
    /// Why it could not be read. That is an error only if the model needs it.
    std::string defect{};

    void check() const {
        if (!defect.empty()) fail(defect);
    }
};

/// A single int or float is stored as a list of one.
struct SourceAttribute : SourceTensor {
    std::string name;
    std::vector<std::int64_t> ints;
    std::vector<float> floats;
    std::vector<std::string> strings;
    std::shared_ptr<SourceGraph> graph;
};

struct SourceNode {
    /// Never empty: an unnamed node is called after its operator and position.
    std::string name;
    std::string op_type;
    /// "" for the standard domain.
    std::string domain;
    /// The version of `domain` that holds for this node.
    std::int64_t opset = 0;
    /// "" stands for an absent optional input or output.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<SourceAttribute> attributes;
    /// Whether a result is later rounded or compared; see demand.hpp.
    bool must_be_exact = false;
};

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

/// Whether an operator's result has each element of its first input once, in another shape or order.
inline bool keeps_all_elements(std::string_view op_type) {
    return is_one_of(op_type, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"});
}

/// `node "conv_0" (Conv)`.
ZANT_COLD inline std::string node_label(const SourceNode& node) {
    const std::string op_type = in_quotes(node.op_type);
    return text("node ", in_quotes(node.name), " (", std::string_view{op_type}.substr(1, op_type.size() - 2), ")");
}

struct SourceInitializer : SourceTensor {
    std::string name;
};

/// Local functions are inlined, nodes are in topological order, and every name has one definition.
struct SourceGraph {
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<SourceInitializer> initializers;
    std::vector<SourceNode> nodes;
    /// In a subgraph, the names that it or its own subgraphs read from enclosing graphs.
    std::vector<std::string> captures;
    /// In the body of a loop, the outputs that the next turn rounds or compares; see demand.hpp.
    std::vector<std::string> exact_outputs{};
};

inline constexpr const char* no_sequence_ports =
    "sequences are not supported as inputs or outputs, only inside a graph; ConcatFromSequence makes a tensor of one";

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
