// Adds nodes to a graph. A node whose inputs are all constant is folded instead.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "folding.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Builder {
public:
    Builder(Graph& graph, const PlanningContext& context) : graph_{&graph}, context_{&context} {}

    [[nodiscard]] Graph& graph() const { return *graph_; }
    [[nodiscard]] const Catalog& catalog() const { return *context_->catalog; }
    [[nodiscard]] const LoadOptions& options() const { return context_->options; }

    // These return copies, because adding a value to the graph may move the others.
    [[nodiscard]] Shape shape(ValueId id) const { return graph_->values[id].shape; }
    [[nodiscard]] Index rank(ValueId id) const { return graph_->values[id].shape.size(); }
    [[nodiscard]] ElementType type(ValueId id) const { return graph_->values[id].type; }
    [[nodiscard]] bool is_constant(ValueId id) const { return static_cast<bool>(graph_->values[id].constant); }

    /// Sets the ONNX node that new primitives belong to, by its position in `Plan::sources`.
    void set_source(Index source, bool must_be_exact = false) {
        source_ = source;
        must_be_exact_ = must_be_exact;
        varying_ = {};
    }
    [[nodiscard]] Index source() const { return source_; }

    /// In a plan for all sizes, notes how the current ONNX node depends on them; see varying_tensors.hpp.
    ZANT_NOINLINE void note_varying(const ValueIds& inputs, const std::vector<std::string>& outputs) {
        if (context_->varying == nullptr) return;
        using Change = VaryingTensors::Change;
        for (const std::string& name : outputs) varying_.sizes |= context_->varying->of(name) == Change::whole;
        varying_.results = varying_.sizes;
        for (const ValueId id : inputs) {
            if (id == no_value) continue;
            const Change change = context_->varying->of((*graph_)[id].name);
            varying_.results &= is_constant(id);
            varying_.sizes |= change == Change::whole;
            varying_.constants |= change != Change::none && is_constant(id);
        }
    }

    /// Whether the current node's sizes differ among the plans for all sizes, which then share its constants if they
    /// can.
    [[nodiscard]] bool has_varying_sizes() const { return varying_.sizes; }

    /// Computes a value after all, if it follows from constants and a plan for all sizes has left it to steps.
    ZANT_NOINLINE void catch_up(ValueId id) {
        if (context_->varying == nullptr || !(*graph_)[id].is_fixed) return;
        for (ValueIds open{id}; !open.empty();) {
            const Index producer = (*graph_)[open.back()].producer;
            if (producer < 0) {
                open.pop_back();
                continue;
            }
            const std::size_t waiting = open.size();
            for (const ValueId input : graph_->nodes[producer].inputs) {
                if (input != no_value && (*graph_)[input].producer >= 0) open.push_back(input);
            }
            if (open.size() == waiting) compute_now(producer);
        }
    }

    /// A view of a constant that does not count as one, so that nothing is folded from it.
    ZANT_NOINLINE ValueId unfoldable(ValueId constant) {
        const ValueId view = value(type(constant), shape(constant));
        graph_->values[view].is_fixed = true;
        graph_->values[view].precision = (*graph_)[constant].precision;
        append({make_primitive(ViewNode{}), {constant}, {view}, {}});
        return view;
    }

    ZANT_NOINLINE ValueId value(ElementType type, const Shape& shape) {
        check_size(checked_bytes(type, shape), "a tensor of ", shape);
        graph_->values.push_back({type, shape, {}});
        graph_->values.back().must_be_exact = must_be_exact_;
        return std::ssize(graph_->values) - 1;
    }

    ZANT_NOINLINE ValueId constant(const Tensor& tensor, Precision precision = Precision::full) {
        graph_->values.push_back({.type = tensor.type(),
                                  .shape = tensor.shape(),
                                  .constant = tensor,
                                  .precision = precision,
                                  .is_fixed = true});
        return std::ssize(graph_->values) - 1;
    }

    /// Memory for a constant that is about to be computed, counted against the limit.
    ZANT_NOINLINE Tensor allocate(ElementType type, const Shape& shape) {
        count_constant(type, shape);
        return {type, shape};
    }

    template <class T>
    ZANT_NOINLINE ValueId constant(const Shape& shape, const T* elements) {
        const Tensor tensor = allocate(element_type_of<T>(), shape);
        std::copy_n(elements, tensor.size(), tensor.values<T>().data());
        return constant(tensor);
    }

    ValueId scalar(float number) { return constant({}, &number); }

    /// Adds a node with one result.
    template <class P>
    ZANT_INLINE ValueId add(const P& primitive, ValueIds inputs, ElementType type, const Shape& shape) {
        return add_node(make_primitive(primitive), std::move(inputs), {{type, shape}})[0];
    }

    template <class P>
    ZANT_NOINLINE static std::shared_ptr<Primitive> make_primitive(const P& primitive) {
        // Converted to the base first, so that all primitives use one instantiation of shared_ptr's control block.
        std::unique_ptr<Primitive> copy{new P{primitive}};  // NOLINT(modernize-make-unique)
        copy->type = &type_tag<P>;
        return copy;
    }

    ZANT_NOINLINE ValueIds add_node(std::shared_ptr<Primitive> primitive, ValueIds inputs,
                                    const SmallVector<TensorType, 1>& results) {
        Node node{std::move(primitive), std::move(inputs), {}, {}};
        if (source_ >= 0) node.sources.push_back(source_);
        const bool is_random = node.primitive->is_random;
        const bool is_fixed = !is_random && std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
            return id == no_value || (*graph_)[id].is_fixed;
        });
        Index elements = 0;
        for (const TensorType& result : results) {
            node.outputs.push_back(value(result.type, result.shape));
            graph_->values.back().is_fixed = is_fixed;
            elements += result.shape.product();
        }
        ValueIds outputs = node.outputs;
        if (elements == 0) {
            for (const ValueId id : outputs) graph_->values[id].constant = allocate(type(id), shape(id));
        } else if (!is_random && !varying_.results && is_worth_folding(node, elements)) {
            fold(node);
        } else {
            // A constant operand would become a part of the tail's type, or of the weights before it.
            for (ValueId& id : node.inputs) {
                if (varying_.constants && node.as<ElementwiseNode>() != nullptr && is_constant(id)) id = unfoldable(id);
            }
            append(std::move(node));
        }
        return outputs;
    }

    /// Replaces a node whose inputs have since become constant by its results.
    ZANT_NOINLINE void compute_now(Index position) {
        const Node node = std::exchange(graph_->nodes[position], {});
        for (const ValueId id : node.outputs) graph_->values[id].producer = -1;
        fold(node);
    }

private:
    /// How many primitives an ONNX node may become on average before `Limits::nodes` counts as passed.
    static constexpr Index primitives_per_node = 16;

    /// What changes with the sizes in the current ONNX node.
    struct Varying {
        bool sizes = false;
        /// Its results, which would be constants.
        bool results = false;
        /// The constants that it reads.
        bool constants = false;
    };

    ZANT_NOINLINE void append(Node node) {
        if (std::ssize(graph_->nodes) >= primitives_per_node * options().limits.nodes)
            fail("the model expands past Limits::nodes");
        for (const ValueId id : node.outputs) graph_->values[id].producer = std::ssize(graph_->nodes);
        graph_->nodes.push_back(std::move(node));
    }

    void check_size(Index bytes, const char* what, const Shape& shape) const {
        if (bytes <= options().limits.memory_bytes) return;
        fail(what, shape, " would take ", bytes, " bytes, past Limits::memory_bytes, which is ",
             options().limits.memory_bytes);
    }

    void count_constant(ElementType type, const Shape& shape) {
        allocated_ += checked_bytes(type, shape);
        check_size(allocated_, "the constants computed up to one of ", shape);
    }

    /// A small constant that grows into a large one is cheaper to compute on each run than to store.
    [[nodiscard]] bool is_worth_folding(const Node& node, Index elements) const {
        Index given = 0;
        for (const ValueId id : node.inputs) {
            if (id != no_value && !is_constant(id)) return false;
            given += id != no_value ? shape(id).product() : 0;
        }
        // Results this small are always stored, and larger ones if they have at most so many times their inputs'
        // elements.
        constexpr Index small_elements = Index{1} << 16;
        constexpr Index most_growth = 4;
        return elements <= greater(small_elements, most_growth * given);
    }

    ZANT_NOINLINE void fold(const Node& node) {
        if (const auto* view = node.as<ViewNode>(); view != nullptr && view->kind == ViewNode::Kind::reshape) {
            graph_->values[node.output()].constant = (*graph_)[node.inputs[0]].constant.reshaped(shape(node.output()));
            return;
        }
        for (const ValueId id : node.outputs) count_constant(type(id), shape(id));
        fold_node(*graph_, node, *context_);
    }

    Graph* graph_;
    const PlanningContext* context_;
    Index source_ = -1;
    bool must_be_exact_ = false;
    Varying varying_;
    Index allocated_ = 0;
};

// The primitives that operators are written in. The caller has checked their arguments, unless a comment says that they
// check them.

ZANT_NOINLINE inline ValueId add_view(Builder& builder, ValueId input, const ViewNode& view, const Shape& shape) {
    return builder.add(view, {input}, builder.type(input), shape);
}

ZANT_NOINLINE inline ValueId reshape(Builder& builder, ValueId input, const Shape& shape) {
    if (shape == builder.shape(input)) return input;
    return add_view(builder, input, ViewNode{}, shape);
}

ZANT_NOINLINE inline ValueId transpose(Builder& builder, ValueId input, const Dims& permutation) {
    if (permutation == row_major_order(permutation.size())) return input;
    ViewNode view;
    view.kind = ViewNode::Kind::transpose;
    view.permutation = permutation;
    return add_view(builder, input, view, permuted(builder.shape(input), permutation));
}

ZANT_NOINLINE inline ValueId expand(Builder& builder, ValueId input, const Shape& shape) {
    checked_bytes(builder.type(input), shape);
    if (shape.product() == builder.shape(input).product()) return reshape(builder, input, shape);
    ViewNode view;
    view.kind = ViewNode::Kind::expand;
    return add_view(builder, input, view, shape);
}

ZANT_NOINLINE inline ValueId slice(Builder& builder, ValueId input, const Dims& starts, const Dims& steps,
                                   const Shape& shape) {
    if (shape == builder.shape(input) && steps == Dims::filled(shape.size(), 1)) return input;
    ViewNode view;
    view.kind = ViewNode::Kind::slice;
    view.starts = starts;
    view.steps = steps;
    return add_view(builder, input, view, shape);
}

/// `size` elements along `axis`, `step` apart from `start` on.
ZANT_NOINLINE inline ValueId narrow(Builder& builder, ValueId input, Index axis, Index start, Index size,
                                    Index step = 1) {
    Shape shape = builder.shape(input);
    Dims starts = Dims::filled(shape.size(), 0);
    Dims steps = Dims::filled(shape.size(), 1);
    shape[axis] = size;
    starts[axis] = start;
    steps[axis] = step;
    return slice(builder, input, starts, steps, shape);
}

/// Checks the shapes and types.
ZANT_NOINLINE inline ValueId concat(Builder& builder, const ValueIds& inputs, Index axis) {
    Shape shape = builder.shape(inputs[0]);
    const ElementType type = builder.type(inputs[0]);
    ConcatNode node;
    node.axis = axis;
    ValueIds pieces;
    Index length = 0;
    for (const ValueId id : inputs) {
        Shape other = builder.shape(id);
        const Index size = axis < other.size() ? std::exchange(other[axis], shape[axis]) : -1;
        if (other != shape || builder.type(id) != type) {
            fail("cannot join ", type, " ", shape, " and ", builder.type(id), " ", builder.shape(id), " along axis ",
                 axis);
        }
        if (size == 0) continue;
        pieces.push_back(id);
        node.starts.push_back(length);
        length += size;
        checked_bytes(type, {length});
    }
    shape[axis] = length;
    return pieces.size() == 1 ? pieces[0] : builder.add(node, pieces, type, shape);
}

/// Checks that the operands broadcast.
ZANT_NOINLINE inline Shape broadcast_shape(const Builder& builder, const ValueIds& operands) {
    Shape shape;
    for (const ValueId id : operands) {
        const std::optional<Shape> wider = broadcast_shapes(shape, builder.shape(id));
        if (!wider) fail("the shapes ", shape, " and ", builder.shape(id), " do not broadcast");
        shape = *wider;
    }
    return shape;
}

/// Checks that the operands are floats and broadcast.
ZANT_NOINLINE inline ValueId elementwise(Builder& builder, const Instance& instance, const ValueIds& operands) {
    for (const ValueId id : operands) {
        if (builder.type(id) != ElementType::float32) fail("an input is ", builder.type(id), ", but must be float32");
    }
    ElementwiseNode node;
    node.instance = instance;
    return builder.add(node, operands, ElementType::float32, broadcast_shape(builder, operands));
}

template <class Op>
ZANT_INLINE ValueId apply(Builder& builder, const ValueIds& operands, const Op& op = {}) {
    return elementwise(builder, instance_of(op), operands);
}

}  // namespace zant::inline ZANT_TARGET::detail
