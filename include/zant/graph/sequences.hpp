// ONNX's sequences while a graph is translated. Their lengths are known then, so a sequence is only a list of values,
// and takes no step. A value that no node reads stands for it.
#pragma once

#include <unordered_map>
#include <vector>

#include "graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Sequences {
public:
    explicit Sequences(Graph& graph) : graph_{&graph} {}

    [[nodiscard]] bool contains(ValueId id) const { return !lists_.empty() && list_of_.contains(id); }

    /// Valid until a sequence is added.
    [[nodiscard]] ZANT_COLD std::span<const ValueId> elements(ValueId id) const {
        return {lists_[list_of_.at(id)].data(), static_cast<std::size_t>(length(id))};
    }

    ZANT_COLD ValueId add(ValueIds values) {
        lists_.push_back(std::move(values));
        return whole(std::ssize(lists_) - 1);
    }

    /// A longer sequence shares the list of the shorter one if it can, so that a chain of them takes linear memory.
    ZANT_COLD ValueId appended(ValueId id, ValueId element) {
        Index list = list_of_.at(id);
        if (length(id) < std::ssize(lists_[list])) list = list_of_.at(add({elements(id).begin(), elements(id).end()}));
        lists_[list].push_back(element);
        return whole(list);
    }

private:
    [[nodiscard]] Index length(ValueId id) const { return (*graph_)[id].shape[0]; }

    /// The value's shape has the length, and then a size that no tensor has.
    ZANT_COLD ValueId whole(Index list) {
        graph_->values.push_back({ElementType::uint8, {std::ssize(lists_[list]), -1}, {}});
        const ValueId id = std::ssize(graph_->values) - 1;
        list_of_[id] = list;
        return id;
    }

    Graph* graph_;
    std::vector<ValueIds> lists_;
    std::unordered_map<ValueId, Index> list_of_;
};

}  // namespace zant::inline ZANT_TARGET::detail
