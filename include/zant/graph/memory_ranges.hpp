// Finds whether a tensor overlaps any of many others, without comparing it with each.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `Less` orders addresses; the tests count its calls.
template <class Less = std::less<>>
class MemoryRanges {
public:
    void reserve(std::size_t tensors) { ranges_.reserve(tensors); }

    /// Allocates only for more tensors than ever before.
    void assign(std::span<const Tensor> tensors) {
        ranges_.clear();
        for (const Tensor& tensor : tensors) {
            if (tensor.size() > 0) ranges_.push_back(range_of(tensor));
        }
        std::sort(ranges_.begin(), ranges_.end(), [](Range a, Range b) { return Less{}(a.begin, b.begin); });
        for (std::size_t i = 1; i < ranges_.size(); ++i)
            ranges_[i].end = std::max(ranges_[i].end, ranges_[i - 1].end, Less{});
    }

    [[nodiscard]] bool overlaps(const Tensor& tensor) const {
        const Range own = range_of(tensor);
        const auto after = std::partition_point(ranges_.begin(), ranges_.end(),
                                                [&](Range range) { return Less{}(range.begin, own.end); });
        return after != ranges_.begin() && Less{}(own.begin, after[-1].end);
    }

private:
    struct Range {
        const std::byte* begin;
        const std::byte* end;
    };

    static Range range_of(const Tensor& tensor) {
        return {tensor.bytes().data(), tensor.bytes().data() + tensor.bytes().size()};
    }

    /// Sorted by `begin`. Each `end` is the furthest that this range or an earlier one reaches.
    std::vector<Range> ranges_;
};

}  // namespace zant::inline ZANT_TARGET::detail
