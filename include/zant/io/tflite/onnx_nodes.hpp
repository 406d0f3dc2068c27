// Builds a `SourceGraph` node by node. Its arguments are plain structs, so that the many calls compile to little code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "../../graph/limits.hpp"
#include "../../graph/source.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

/// A value of the graph.
enum class Id : Index { none = -1 };  // NOLINT(performance-enum-size): it is a position.

/// An attribute of a node: integers, a float or a word.
struct Attribute {
    const char* name;
    Dims integers{};
    float real = 0;
    const char* word = nullptr;

    Attribute(const char* key, const Dims& values) : name{key}, integers{values} {}
    Attribute(const char* key, std::integral auto value) : name{key}, integers{value} {}
    Attribute(const char* key, float value) : name{key}, real{value} {}
    Attribute(const char* key, const char* value) : name{key}, word{value} {}
};

using Attributes = std::initializer_list<Attribute>;

class OnnxNodes {
public:
    SourceGraph graph;
    /// The name of the nodes that are added next.
    std::string label;

    ZANT_COLD explicit OnnxNodes(const Limits& limits) : limits_{limits} {}

    [[nodiscard]] const Limits& limits() const { return limits_; }
    [[nodiscard]] const std::string& name_of(Id id) const { return names_[static_cast<Index>(id)]; }

    /// A new value. It gets a number after its name if another has that name already.
    ZANT_COLD ZANT_NOINLINE Id value(std::string_view wanted) {
        std::string name{wanted};
        while (name.empty() || !taken_.insert(name).second) name += text("#", names_.size());
        spend(std::ssize(name));
        names_.push_back(std::move(name));
        return Id{std::ssize(names_) - 1};
    }

    ZANT_COLD ZANT_NOINLINE void initialize(Id id, const Tensor& tensor) {
        spend(std::ssize(tensor.bytes()));
        SourceInitializer& entry = graph.initializers.emplace_back();
        entry.name = name_of(id);
        entry.tensor = tensor;
    }

    ZANT_COLD ZANT_NOINLINE Id constant(const Tensor& tensor) {
        const Id id = value(label);
        initialize(id, tensor);
        return id;
    }

    /// A list of int64.
    ZANT_COLD ZANT_NOINLINE Id integers(const Dims& values) {
        const Tensor tensor{ElementType::int64, {values.size()}};
        std::copy(values.begin(), values.end(), static_cast<std::int64_t*>(tensor.data()));
        return constant(tensor);
    }

    ZANT_COLD ZANT_NOINLINE Id scalar(float number) { return constant(Tensor::borrow(&number, {}).clone()); }

    /// Adds a node with the given results.
    ZANT_COLD ZANT_NOINLINE void add(const char* op_type, std::span<const Id> inputs, std::span<const Id> outputs,
                                     Attributes attributes = {}) {
        constexpr std::int64_t opset = 21;
        if (std::ssize(graph.nodes) >= limits_.nodes) fail("the model expands past Limits::nodes");
        SourceNode& node = graph.nodes.emplace_back();
        node.name = label;
        node.op_type = op_type;
        node.opset = opset;
        for (const Id id : inputs) {
            node.inputs.push_back(id == Id::none ? "" : name_of(id));
            spend(std::ssize(node.inputs.back()) + Index{sizeof(std::string)});
        }
        for (const Id id : outputs) node.outputs.push_back(name_of(id));
        for (const Attribute& given : attributes) {
            SourceAttribute& attribute = node.attributes.emplace_back();
            attribute.name = given.name;
            attribute.ints.assign(given.integers.begin(), given.integers.end());
            if (given.word != nullptr) attribute.strings.emplace_back(given.word);
            if (given.word == nullptr && given.integers.empty()) attribute.floats.push_back(given.real);
        }
    }

    /// Adds a node with one result.
    ZANT_COLD ZANT_NOINLINE Id node(const char* op_type, std::span<const Id> inputs, Attributes attributes = {}) {
        const Id result = value(label);
        add(op_type, inputs, {&result, 1}, attributes);
        return result;
    }

    ZANT_COLD ZANT_NOINLINE Id node(const char* op_type, std::initializer_list<Id> inputs, Attributes attributes = {}) {
        return node(op_type, std::span{inputs.begin(), inputs.size()}, attributes);
    }

    ZANT_COLD ZANT_NOINLINE Id transpose(Id x, const Dims& permutation) {
        return node("Transpose", {x}, {{"perm", permutation}});
    }

    /// As in ONNX, 0 keeps a size.
    ZANT_COLD ZANT_NOINLINE Id reshape(Id x, const Shape& shape) { return node("Reshape", {x, integers(shape)}); }

    ZANT_COLD ZANT_NOINLINE Id cast(Id x, ElementType type) {
        return node("Cast", {x}, {{"to", static_cast<int>(type)}});
    }

    ZANT_COLD ZANT_NOINLINE Id slice(Id x, Index axis, Index begin, Index end, Index step = 1) {
        return node("Slice", {x, integers({begin}), integers({end}), integers({axis}), integers({step})});
    }

private:
    /// A small file can name one large tensor many times.
    ZANT_COLD void spend(Index bytes) {
        if (bytes > limits_.memory_bytes - spent_)
            fail("the model takes more than Limits::memory_bytes, which is ", limits_.memory_bytes);
        spent_ += bytes;
    }

    Limits limits_;
    std::vector<std::string> names_;
    std::unordered_set<std::string> taken_;
    Index spent_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
