// The intermediate representation of the walker: a model for one set of input shapes, as a graph of values and nodes.
// ONNX's many operators are translated into a few kinds of node, the primitives.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "catalog.hpp"
#include "data_types.hpp"
#include "recipe.hpp"
#include "small_vector.hpp"
#include "tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

using ValueId = Index;
/// An absent optional input or output.
inline constexpr ValueId no_value = -1;
using ValueIds = SmallVector<ValueId>;

/// How integers of `type` stand for real numbers. The two values are scalars, or broadcast to the tensor.
struct Quantization {
    ElementType type;
    ValueId scale;
    ValueId zero_point;
};

/// A quantized tensor: its integers, and how to read them.
struct Quantized {
    ValueId integers;
    Quantization parameters;
    /// The DequantizeLinear and other ONNX nodes that a step makes needless by reading `integers` directly. The plan
    /// lists them with that step.
    Indices sources;
};

struct Value {
    ElementType type = ElementType::float32;
    Shape shape;
    /// The elements, if they are known before the model runs.
    Tensor constant;
    /// The node that computes it, or -1.
    Index producer = -1;
    /// The name of the ONNX tensor that it is, or of the first if it is several; empty for a value inside an ONNX node.
    std::string_view name{};
    /// If it is the result of a DequantizeLinear, the integers behind it. A convolution can read those instead.
    std::shared_ptr<const Quantized> origin{};
    /// The result of the last QuantizeLinear that read it, which an equal QuantizeLinear reuses.
    std::shared_ptr<const Quantized> quantized_to{};
    Precision precision = Precision::full;
    /// Whether it depends on constants alone, even if it is too large to be stored as one.
    bool is_fixed = false;
    /// Whether it is later rounded or compared, and so must be computed as the file spells it; see demand.hpp.
    bool must_be_exact = false;
};

class Emitter;
struct Node;

/// What a node computes: the base of every kind of node, which adds its attributes.
struct Primitive {
    Primitive() = default;
    Primitive(const Primitive&) = default;
    Primitive(Primitive&&) = default;
    Primitive& operator=(const Primitive&) = default;
    Primitive& operator=(Primitive&&) = default;
    virtual ~Primitive() = default;

    /// Emits the node's steps. `Emitter` itself knows the three primitives below.
    virtual void emit(Emitter& /*emitter*/, const Node& /*node*/) const {}

    /// Adds all its attributes to `recipe` and returns true, so that its result on constants is computed once for a
    /// model. Otherwise that is done for each plan.
    virtual bool describe(Recipe& /*recipe*/) const { return false; }

    /// The name of its step in a plan; by default that of the ONNX operator.
    std::string_view label;
    /// Whether its one float result can take a tail of elementwise operators.
    bool is_anchor = false;
    /// Whether its kernel `WritesOnce`, so that the tail may end in integers.
    bool writes_once = false;
    /// Whether its result changes from run to run, so that it is no constant even if all its inputs are.
    bool is_random = false;
    /// Tells the primitives' types apart without RTTI.
    const void* type = nullptr;
};

/// Its address identifies the type `T`. It is not const, so that no linker merges two of them.
template <class T>
inline char type_tag = 0;

struct Node {
    std::shared_ptr<Primitive> primitive;
    ValueIds inputs;
    ValueIds outputs;
    /// The ONNX nodes that it came from, by their place in `Plan::sources`.
    Indices sources;
    /// How many elementwise nodes have been folded into its weights.
    Index folds = 0;

    /// A rewrite that absorbs a node empties it.
    [[nodiscard]] bool is_alive() const { return primitive != nullptr; }
    [[nodiscard]] ValueId input(Index position) const {
        return position < std::ssize(inputs) ? inputs[position] : no_value;
    }
    [[nodiscard]] ValueId output() const { return outputs[0]; }

    template <class T>
    [[nodiscard]] T* as() const {
        return is_alive() && primitive->type == &type_tag<T> ? static_cast<T*>(primitive.get()) : nullptr;
    }
};

/// An elementwise operator of the vocabulary, on operands that broadcast. All its tensors are float32, except for the
/// input of DequantizeLinear and the result of QuantizeLinear.
struct ElementwiseNode : Primitive {
    Instance instance;

    bool describe(Recipe& recipe) const override {
        recipe.add(instance.op);
        recipe.add_bytes(instance.attributes.data(), instance.op->attribute_count * float_bytes);
        return true;
    }

    template <class Op>
    [[nodiscard]] bool is() const {
        return instance.op == &operator_of<Op>;
    }
};

/// The input's elements under other strides. Only a reshape can need a copy.
struct ViewNode : Primitive {
    enum class Kind : std::uint8_t { reshape, transpose, slice, expand };
    Kind kind = Kind::reshape;
    Dims permutation;
    Dims starts;
    Dims steps;

    bool describe(Recipe& recipe) const override {
        recipe.add(kind, permutation, starts, steps);
        return true;
    }
};

struct ConcatNode : Primitive {
    Index axis = 0;
    /// Where each input begins along the axis.
    Indices starts;

    bool describe(Recipe& recipe) const override {
        recipe.add(axis);
        return true;
    }
};

struct Graph {
    /// Who reads a value: a node and the position among its inputs.
    struct Use {
        Index node;
        Index position;
    };

    /// For each value, its readers.
    struct Uses {
        std::vector<Use> all;
        /// Where each value's readers end in `all`.
        std::vector<Index> ends;

        [[nodiscard]] std::size_t size() const { return ends.size(); }
        [[nodiscard]] std::span<const Use> operator[](ValueId id) const {
            return {all.data() + (id > 0 ? ends[id - 1] : 0), all.data() + ends[id]};
        }
    };

    std::vector<Value> values;
    /// In an order in which they can run.
    std::vector<Node> nodes;
    ValueIds inputs;
    ValueIds outputs;
    /// For each input that is a part of a larger buffer, that buffer's shape; see growing_caches.hpp.
    std::vector<Shape> input_rooms;
    /// For each value: its readers, and its position among `outputs` or -1. Only `prune` updates these two.
    Uses uses;
    Indices output_position;

    [[nodiscard]] const Value& operator[](ValueId id) const { return values[id]; }

    /// Whether one node reads the value once, and nothing else does.
    [[nodiscard]] bool is_private(ValueId id) const {
        return id < std::ssize(uses) && uses[id].size() == 1 && output_position[id] < 0;
    }

    /// The primitive that computes a value, if it is a `T`.
    template <class T>
    [[nodiscard]] T* producer(ValueId id) const {
        return id != no_value && values[id].producer >= 0 ? nodes[values[id].producer].as<T>() : nullptr;
    }

    [[nodiscard]] Node& node_of(ValueId id) { return nodes[values[id].producer]; }
    [[nodiscard]] const Node& node_of(ValueId id) const { return nodes[values[id].producer]; }

    /// The node that computes `id` takes over the place and the result of `follower`, its only reader.
    ZANT_NOINLINE void absorb_follower(ValueId id, Node& follower) {
        Node merged = std::exchange(node_of(id), {});
        merged.outputs = follower.outputs;
        for (const Index source : follower.sources) {
            if (merged.sources.empty() || merged.sources.back() != source) merged.sources.push_back(source);
        }
        follower = std::move(merged);
    }

    /// The value of a float constant with one element.
    [[nodiscard]] std::optional<float> scalar(ValueId id) const {
        const Tensor& constant = values[id].constant;
        if (constant.size() != 1 || constant.type() != ElementType::float32) return std::nullopt;
        return constant.values<float>()[0];
    }

    /// Empties the nodes that no output needs, and finds who reads what.
    ZANT_NOINLINE void prune() {
        // `ends` first counts each value's readers, then marks where they begin, and moves on as they are filed.
        uses.ends.assign(values.size(), 0);
        output_position.assign(values.size(), -1);
        for (Index i = std::ssize(outputs) - 1; i >= 0; --i) output_position[outputs[i]] = i;
        for (Index i = std::ssize(nodes) - 1; i >= 0; --i) {
            Node& node = nodes[i];
            if (node.outputs.empty()) continue;
            bool is_needed = false;
            for (const ValueId id : node.outputs)
                is_needed = is_needed || uses.ends[id] > 0 || output_position[id] >= 0;
            if (!is_needed || !node.is_alive()) node = {};
            for (const ValueId id : node.inputs) {
                if (id != no_value) ++uses.ends[id];
            }
        }
        Index total = 0;
        for (Index& count : uses.ends) count = std::exchange(total, total + count);
        uses.all.resize(total);
        for (Index i = 0; i < std::ssize(nodes); ++i) {
            for (const ValueId id : nodes[i].outputs) values[id].producer = i;
            for (Index position = 0; position < std::ssize(nodes[i].inputs); ++position) {
                if (const ValueId id = nodes[i].inputs[position]; id != no_value)
                    uses.all[uses.ends[id]++] = {i, position};
            }
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
