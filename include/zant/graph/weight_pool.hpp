// Lets the plans of one model share their constants.
#pragma once

#include <cstring>
#include <functional>
#include <string_view>
#include <unordered_map>

#include "tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Each plan folds and packs its own constants, so equal ones can be recognized only by their bytes.
class WeightPool {
public:
    /// A tensor with the same bytes: one that is in use already, or else `tensor`.
    ZANT_COLD Tensor intern(const Tensor& tensor) {
        const std::string_view bytes = bytes_of(tensor);
        // Only the two ends of a large tensor are hashed. A candidate is then compared in full.
        constexpr std::size_t sample = 4096;
        const std::hash<std::string_view> hash;
        const std::size_t key = bytes.size() <= 2 * sample
                                    ? hash(bytes)
                                    : hash(bytes.substr(0, sample)) * 31 + hash(bytes.substr(bytes.size() - sample));
        for (auto [entry, end] = tensors_.equal_range(key); entry != end; ++entry) {
            if (entry->second.data() == tensor.data() && entry->second.bytes().size() == bytes.size())
                return entry->second;
            if (bytes_of(entry->second) == bytes) return entry->second;
        }
        return tensors_.emplace(key, tensor)->second;
    }

    /// Frees what only the pool still holds.
    ZANT_COLD void sweep() {
        std::erase_if(tensors_, [](const auto& entry) { return !entry.second.is_shared(); });
    }

private:
    static std::string_view bytes_of(const Tensor& tensor) {
        return {static_cast<const char*>(tensor.data()), tensor.bytes().size()};
    }

    std::unordered_multimap<std::size_t, Tensor> tensors_;
};

}  // namespace zant::inline ZANT_TARGET::detail
