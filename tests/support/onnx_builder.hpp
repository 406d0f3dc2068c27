// Writes ONNX models for tests:
//
//     OnnxBuilder{}
//         .input("x", {"batch", 3, 8, 8})
//         .initializer("w", weights)
//         .node("Conv", {"x", "w"}, {"c"}, {{"strides", {2, 2}}, {"auto_pad", "VALID"}}).named("stem")
//         .node("LeakyRelu", {"c"}, {"y"}, {{"alpha", 0.1}})
//         .output("y")
//         .bytes();
//
// The field numbers are written out, so that a wrong one in the reader's schema cannot cancel itself.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <zant/graph/tensor.hpp>

namespace zant::test {

/// A tensor with these elements: `make_tensor<float>({2}, {1, 2})`.
template <class T>
Tensor make_tensor(const Shape& shape, const std::vector<T>& values) {
    Tensor tensor{detail::element_type_of<T>(), shape};
    if (std::ssize(values) != tensor.size()) detail::fail(values.size(), " values do not fill ", shape);
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
}

inline std::vector<std::byte> to_bytes(std::string_view text) {
    const auto bytes = std::as_bytes(std::span{text});
    return {bytes.begin(), bytes.end()};
}

/// Single protobuf fields. A message is their concatenation.
namespace wire {

inline std::string integer(std::uint32_t tag, std::int64_t value) {
    std::string field;
    protozero::pbf_writer{field}.add_int64(tag, value);
    return field;
}

inline std::string real(std::uint32_t tag, float value) {
    std::string field;
    protozero::pbf_writer{field}.add_float(tag, value);
    return field;
}

inline std::string bytes(std::uint32_t tag, const std::string& value) {
    std::string field;
    protozero::pbf_writer{field}.add_bytes(tag, value);
    return field;
}

inline std::string strings(std::uint32_t tag, const std::vector<std::string>& values) {
    std::string fields;
    for (const std::string& value : values) fields += bytes(tag, value);
    return fields;
}

/// A TensorProto without a name or data.
inline std::string tensor_header(int data_type, const Shape& shape) {
    std::string message;
    for (const Index size : shape) message += integer(1, size);
    return message + integer(2, data_type);
}

inline std::string tensor(const Tensor& value) {
    const std::string raw{reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size()};
    return tensor_header(static_cast<int>(value.type()), value.shape()) + bytes(9, raw);
}

}  // namespace wire

// NOLINTBEGIN(google-explicit-constructor): these types exist so that plain braces convert.

/// `{1, 3, "height", "width"}`, or a `Shape`.
struct OnnxShape {
    struct Size {
        Size(std::integral auto size) : message{wire::integer(1, size)} {}
        /// "" leaves the size unknown and unnamed.
        Size(const char* symbol) : message{*symbol == '\0' ? "" : wire::bytes(2, symbol)} {}
        std::string message;
    };

    OnnxShape(std::initializer_list<Size> sizes) {
        for (const Size& size : sizes) message += wire::bytes(1, size.message);
    }
    OnnxShape(const Shape& shape) {
        for (const Index size : shape) message += wire::bytes(1, Size{size}.message);
    }

    std::string message;
};

class OnnxBuilder;

/// `{"axis", 1}`, `{"alpha", 0.5}`, `{"mode", "edge"}`, `{"pads", {1, 1}}`, `{"value", tensor}` or `{"body", builder}`.
struct OnnxAttribute {
    /// The value of a single attribute or one of a list.
    struct Value {
        Value(std::integral auto value) : type{2}, single{wire::integer(3, value)}, listed{wire::integer(8, value)} {}
        Value(std::floating_point auto value)
            : type{1},
              single{wire::real(2, static_cast<float>(value))},
              listed{wire::real(7, static_cast<float>(value))} {}
        Value(const std::string& value) : type{3}, single{wire::bytes(4, value)}, listed{wire::bytes(9, value)} {}
        Value(const char* value) : Value{std::string{value}} {}
        int type;
        std::string single;
        std::string listed;
    };

    OnnxAttribute(const std::string& name, const Value& value) : OnnxAttribute{name, value.type, value.single} {}
    OnnxAttribute(const std::string& name, std::initializer_list<Value> values)
        : OnnxAttribute(name, std::vector<Value>(values)) {}
    template <class T>
    OnnxAttribute(const std::string& name, const std::vector<T>& values) : message{wire::bytes(1, name)} {
        const int type = values.empty() ? 2 : Value{values[0]}.type;
        for (const T& value : values) {
            if (Value{value}.type != type) detail::fail("the list ", name, " mixes types");
            message += Value{value}.listed;
        }
        message += wire::integer(20, type + 5);  // FLOATS, INTS and STRINGS lie five after FLOAT, INT and STRING.
    }
    template <std::same_as<Shape> Sizes>
    OnnxAttribute(const std::string& name, const Sizes& values)
        : OnnxAttribute(name, std::vector<Index>(values.begin(), values.end())) {}
    OnnxAttribute(const std::string& name, const Tensor& value)
        : OnnxAttribute{name, 4, wire::bytes(5, wire::tensor(value))} {}
    OnnxAttribute(const std::string& name, const OnnxBuilder& subgraph);
    /// An AttributeProto.AttributeType, and any fields.
    OnnxAttribute(const std::string& name, int type, const std::string& fields)
        : message{wire::bytes(1, name) + fields + wire::integer(20, type)} {}

    /// Inside a function, takes its value from the call's attribute `referred`.
    static OnnxAttribute reference(const std::string& name, const std::string& referred) {
        return {name, 0, wire::bytes(21, referred)};
    }

    std::string message;
};

// NOLINTEND(google-explicit-constructor)

/// A model, a subgraph or the body of a function. It checks nothing, so that it can write broken models too.
class OnnxBuilder {
public:
    using Names = std::vector<std::string>;
    using Attributes = std::vector<OnnxAttribute>;

    /// The standard opset of a model that sets none.
    static constexpr int default_opset = 17;
    /// The domain of `function` and `call`.
    static constexpr const char* function_domain = "local";

    OnnxBuilder& opset(std::int64_t version, const std::string& domain = "") {
        opsets_.push_back(wire::bytes(1, domain) + wire::integer(2, version));
        has_standard_opset_ = has_standard_opset_ || domain.empty() || domain == "ai.onnx";
        return *this;
    }

    OnnxBuilder& input(const std::string& name, const OnnxShape& shape, ElementType type = ElementType::float32) {
        return port(input_tag, name, element_type(type) + wire::bytes(2, shape.message));
    }
    /// Of unknown rank.
    template <std::same_as<ElementType> Type>
    OnnxBuilder& input(const std::string& name, Type type) {
        return port(input_tag, name, element_type(type));
    }
    /// Without a type, as in a function.
    OnnxBuilder& input(const std::string& name) { return port(input_tag, name, ""); }

    OnnxBuilder& output(const std::string& name, const OnnxShape& shape, ElementType type = ElementType::float32) {
        return port(output_tag, name, element_type(type) + wire::bytes(2, shape.message));
    }
    template <std::same_as<ElementType> Type>
    OnnxBuilder& output(const std::string& name, Type type) {
        return port(output_tag, name, element_type(type));
    }
    OnnxBuilder& output(const std::string& name) { return port(output_tag, name, ""); }

    OnnxBuilder& initializer(const std::string& name, const Tensor& value) {
        return initializer(name, wire::tensor(value));
    }
    /// From a TensorProto.
    OnnxBuilder& initializer(const std::string& name, const std::string& message) {
        return graph_fields(wire::bytes(5, wire::bytes(8, name) + message));
    }

    OnnxBuilder& node(const std::string& op_type, const Names& inputs, const Names& outputs,
                      const Attributes& attributes = {}) {
        nodes_.push_back(wire::strings(1, inputs) + wire::strings(2, outputs) + wire::bytes(4, op_type) +
                         attribute_fields(5, attributes));
        return *this;
    }

    /// These three amend the last node.
    OnnxBuilder& named(const std::string& name) { return node_fields(wire::bytes(3, name)); }
    OnnxBuilder& in_domain(const std::string& domain) { return node_fields(wire::bytes(7, domain)); }
    OnnxBuilder& node_fields(const std::string& fields) {
        nodes_.back() += fields;
        return *this;
    }

    OnnxBuilder& function(const std::string& name, const OnnxBuilder& body, const Attributes& defaults = {},
                          const std::string& overload = "") {
        if (functions_.empty()) opset(1, function_domain);
        functions_.push_back(wire::bytes(1, name) + wire::strings(4, body.inputs_) + wire::strings(5, body.outputs_) +
                             wire::strings(7, body.nodes_) + wire::strings(9, body.opsets_) +
                             wire::bytes(10, function_domain) + attribute_fields(11, defaults) +
                             wire::bytes(13, overload));
        return *this;
    }

    OnnxBuilder& call(const std::string& name, const Names& inputs, const Names& outputs,
                      const Attributes& attributes = {}) {
        return node(name, inputs, outputs, attributes).in_domain(function_domain);
    }

    /// Adds any fields to the GraphProto.
    OnnxBuilder& graph_fields(const std::string& fields) {
        graph_ += fields;
        return *this;
    }

    /// The GraphProto.
    [[nodiscard]] std::string graph() const { return wire::strings(1, nodes_) + wire::bytes(2, "test") + graph_; }

    /// The ModelProto.
    [[nodiscard]] std::vector<std::byte> bytes() const {
        std::string model = wire::integer(1, 10) + wire::bytes(7, graph()) + wire::strings(8, opsets_);
        if (!has_standard_opset_) model += wire::bytes(8, wire::integer(2, default_opset));
        return to_bytes(model + wire::strings(25, functions_));
    }

private:
    static constexpr std::uint32_t input_tag = 11;
    static constexpr std::uint32_t output_tag = 12;

    static std::string element_type(ElementType type) { return wire::integer(1, static_cast<int>(type)); }

    static std::string attribute_fields(std::uint32_t tag, const Attributes& attributes) {
        std::string fields;
        for (const OnnxAttribute& attribute : attributes) fields += wire::bytes(tag, attribute.message);
        return fields;
    }

    OnnxBuilder& port(std::uint32_t tag, const std::string& name, const std::string& tensor_type) {
        (tag == input_tag ? inputs_ : outputs_).push_back(name);
        const std::string type = tensor_type.empty() ? "" : wire::bytes(2, wire::bytes(1, tensor_type));
        return graph_fields(wire::bytes(tag, wire::bytes(1, name) + type));
    }

    Names inputs_;
    Names outputs_;
    std::vector<std::string> nodes_;
    std::vector<std::string> opsets_;
    std::vector<std::string> functions_;
    std::string graph_;
    bool has_standard_opset_ = false;
};

inline OnnxAttribute::OnnxAttribute(const std::string& name, const OnnxBuilder& subgraph)
    : OnnxAttribute{name, 5, wire::bytes(6, subgraph.graph())} {}

}  // namespace zant::test
