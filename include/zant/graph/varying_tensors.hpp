// Which tensors of a model change with its named sizes, as far as a sample of its graphs shows.
//
// A plan for one size folds a causal mask into a constant. Code for all sizes cannot store one for each, so the builder
// leaves such a tensor to steps. This decides only how compact that code is: a plan is right either way.
#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

class VaryingTensors {
public:
    enum class Change : std::uint8_t {
        none,
        /// A constant of a few elements, whose number stays the same. Arithmetic on shapes gives these.
        few_elements,
        /// Its shape, or the elements of a larger constant.
        whole
    };

    /// The names of the graph's values must outlive it.
    ZANT_COLD void observe(const Graph& graph) {
        constexpr Index few = 16;
        for (const Value& value : graph.values) {
            if (value.name.empty()) continue;
            Seen& first = seen_.try_emplace(value.name, Seen{value.shape, value.constant}).first->second;
            if (first.shape != value.shape) first.change = Change::whole;
            if (first.change == Change::none && differ(first.constant, value.constant))
                first.change = value.shape.product() <= few ? Change::few_elements : Change::whole;
        }
    }

    [[nodiscard]] ZANT_COLD Change of(std::string_view name) const {
        const auto found = seen_.find(name);
        return found == seen_.end() ? Change::none : found->second.change;
    }

private:
    struct Seen {
        Shape shape;
        Tensor constant;
        Change change = Change::none;
    };

    /// Weights share their memory, and so are not read.
    static bool differ(const Tensor& a, const Tensor& b) {
        return a && b && TensorAccess::memory(a) != TensorAccess::memory(b) &&
               !std::ranges::equal(a.bytes(), b.bytes());
    }

    std::unordered_map<std::string_view, Seen> seen_;
};

}  // namespace zant::inline ZANT_TARGET::detail
