// All the input shapes that a model can have while its named sizes stay within given maxima.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "input_check.hpp"
#include "translation.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Each size runs from 0 to its maximum. Combinations are numbered in row-major order, the last size fastest.
class NamedSizes {
public:
    using Maxima = std::vector<std::pair<std::string, Index>>;

    /// Declines a name that no input has, and an open size that has no maximum. `ports` must outlive it.
    ZANT_COLD NamedSizes(const std::vector<Port>& ports, Maxima maxima) : ports_{&ports}, maxima_{std::move(maxima)} {
        std::vector<char> is_used(maxima_.size());
        for (const Port& port : ports) {
            if (port.has_default) continue;
            if (!port.shape) fail("input ", in_quotes(port.name), " is of any shape, so its sizes have no names");
            for (Index axis = 0; axis < port.shape->size(); ++axis) {
                if ((*port.shape)[axis] >= 0) continue;
                if (position(port, axis) < 0) {
                    fail("input ", in_quotes(port.name), " is ", declared_shape(port), ", but axis ", axis,
                         " has no maximum");
                }
                is_used[position(port, axis)] = 1;
            }
        }
        for (std::size_t i = 0; i < maxima_.size(); ++i) {
            const auto& [name, most] = maxima_[i];
            if (is_used[i] == 0) fail("no input has a size named ", in_quotes(name), ", or it is given twice");
            if (most < 0) fail("the maximum of ", in_quotes(name), " is ", most);
        }
    }

    [[nodiscard]] const Maxima& maxima() const { return maxima_; }

    /// How many combinations there are. It is a double, since it may be vast.
    [[nodiscard]] double count() const {
        double product = 1;
        for (const auto& entry : maxima_) product *= static_cast<double>(entry.second) + 1;
        return product;
    }

    [[nodiscard]] ZANT_COLD std::vector<Index> sizes(Index combination) const {
        std::vector<Index> result(maxima_.size());
        for (Index i = std::ssize(result) - 1; i >= 0; --i) {
            result[i] = combination % (maxima_[i].second + 1);
            combination /= maxima_[i].second + 1;
        }
        return result;
    }

    /// One for each input. Those that have a default take it.
    [[nodiscard]] ZANT_COLD std::vector<InputFacts> inputs(const std::vector<Index>& sizes) const {
        std::vector<InputFacts> result(ports_->size());
        for (std::size_t i = 0; i < result.size(); ++i) {
            const Port& port = (*ports_)[i];
            if (port.has_default) continue;
            result[i] = {true, *port.shape, {}};
            for (Index axis = 0; axis < port.shape->size(); ++axis) {
                if (result[i].shape[axis] < 0) result[i].shape[axis] = sizes[position(port, axis)];
            }
        }
        return result;
    }

private:
    /// Among the maxima, or -1.
    [[nodiscard]] ZANT_COLD Index position(const Port& port, Index axis) const {
        for (Index i = 0; i < std::ssize(maxima_) && axis < std::ssize(port.symbols); ++i) {
            if (!port.symbols[axis].empty() && maxima_[i].first == port.symbols[axis]) return i;
        }
        return -1;
    }

    const std::vector<Port>* ports_;
    Maxima maxima_;
};

}  // namespace zant::inline ZANT_TARGET::detail
