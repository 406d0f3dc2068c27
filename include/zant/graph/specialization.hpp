// A plan, what it is for, and what follows it.
//
// Most models are one plan. A graph is cut where a node needs what only a run can give:
//
//     plan  ->  calls of subgraphs, if any  ->  the remainder's plan  ->  ...  ->  a plan that writes the outputs
//
// A call runs the body of a Loop or a Scan, or a branch of an If that has a cut of its own. The subgraph is a remainder
// of which nothing has run yet, and so is planned and cut in the same way.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "bundle.hpp"
#include "plan.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An input as far as it is known: `tensor` is empty when only the shape is.
struct InputFacts {
    bool is_given = false;
    Shape shape;
    Tensor tensor;
    /// The shape of the buffer that steps find it in, if that is larger; see growing_caches.hpp.
    Shape room{};
};

/// The nodes of a graph that have not run yet, and the values that they start from. Names are `SourceValues`' slots.
struct Remainder {
    struct Constant {
        Index slot = 0;
        Tensor tensor;
        Precision precision = Precision::full;
    };

    const SourceGraph* graph = nullptr;
    /// How many plans of this graph come before.
    Index depth = 0;
    /// The nodes are `deferred`, and all from `next` on.
    Indices deferred;
    Index next = 0;
    /// The name of each value in the bundle that it is run on, or -1.
    Indices slots;
    std::vector<Constant> constants;
};

/// The axis along which a Scan takes an input apart, or along which a result of each turn is stacked.
struct ScanAxis {
    std::int64_t axis = 0;
    bool is_reversed = false;
};

/// The operands are [trip count, of a Loop][carried][scanned][captures], and the body's inputs match them.
/// The body's outputs are [carried][stacked]. A Loop's condition is its first carried value.
struct SubgraphCall {
    enum class Kind : std::uint8_t { branch, loop, scan };

    Kind kind = Kind::branch;
    Index carried = 0;
    bool obeys_condition = false;
    /// The carried sequences to which the body only appends. It is given an empty one in their place, so that its plan
    /// does not depend on their length.
    Indices growing;
    std::vector<ScanAxis> scanned;
    std::vector<ScanAxis> stacked;

    const SourceNode* node = nullptr;
    std::shared_ptr<const Remainder> body;
    Handover operands;
};

struct Specialization {
    Plan plan;
    /// A tensor is kept only where the plan depends on its elements.
    std::vector<InputFacts> inputs;
    /// Unless this is a model's first plan: what it begins, and the values that its inputs make up.
    std::shared_ptr<const Remainder> from;
    std::vector<ValueForm> forms;

    /// Null if the graph ends here. It runs on `handover`, followed by the results of the `calls`.
    std::shared_ptr<const Remainder> rest;
    /// At the end of a subgraph, its outputs.
    Handover handover;
    std::vector<SubgraphCall> calls;
    /// The first node that the plan leaves out.
    const SourceNode* cut = nullptr;

    [[nodiscard]] bool serves(Index position, bool is_given, const Shape& shape, const Tensor& tensor,
                              const Shape& room) const {
        const InputFacts& own = inputs[position];
        if (own.is_given != is_given || (is_given && own.shape != shape) || own.room != room) return false;
        return !own.tensor || (tensor && std::ranges::equal(own.tensor.bytes(), tensor.bytes()));
    }

    [[nodiscard]] bool serves(std::span<const InputFacts> all) const {
        for (Index i = 0; i < std::ssize(all); ++i) {
            if (!serves(i, all[i].is_given, all[i].shape, all[i].tensor, all[i].room)) return false;
        }
        return true;
    }

    [[nodiscard]] ZANT_NOINLINE bool serves(const Remainder& remainder, const Bundle& values) const {
        if (from.get() != &remainder || forms != values.forms) return false;
        for (Index i = 0; i < std::ssize(inputs); ++i) {
            const Tensor& tensor = values.tensors[i];
            if (tensor.type() != plan.inputs[i].type || !serves(i, true, tensor.shape(), tensor, inputs[i].room))
                return false;
        }
        return true;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
