// Keeps what planning computes from constants, so that it is computed once for a model and not once for each shape.
//
// Folded and packed weights are filed under their recipe: the operation, and the serial numbers of its operands. A
// large result is only computed when it is read. So a new shape follows the recipes from the file's weights to the
// packed ones without touching an element, and whatever lies on that way can be dropped from memory:
//
//     the file's weights  ->  times a folded scale  ->  packed
//     kept                    dropped; computed again if another packing is needed
//
//     the file's weights  ->  packed
//     dropped; read back from the packed ones if another packing is needed
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "recipe.hpp"
#include "source.hpp"

namespace zant::inline ZANT_TARGET::detail {

class ConstantStore {
public:
    /// Held while a plan is made.
    [[nodiscard]] std::mutex& mutex() { return mutex_; }

    /// Gives one of the file's tensors a serial number. A tensor that has none is recognized by its bytes.
    void adopt(const Tensor& tensor) {
        // Weights that are read back more often than this are evidently needed as they are.
        constexpr int most_releases = 4;
        TensorMemory* const own = memory_of(tensor);
        if (own == nullptr || own->serial_ != 0) return;
        own->serial_ = ++serials_;
        own->releases_left_ = most_releases;
    }

    ZANT_NOINLINE void adopt_all(const SourceGraph& graph) {
        for (const SourceInitializer& initializer : graph.initializers) adopt(initializer.tensor);
        for (const SourceNode& node : graph.nodes) {
            for (const SourceAttribute& attribute : node.attributes) {
                adopt(attribute.tensor);
                if (attribute.graph) adopt_all(*attribute.graph);
            }
        }
    }

    /// Begins the recipe that `add`, `find` and `keep` work on.
    Recipe& begin(const void* operation) {
        recipe_.clear();
        operands_.clear();
        recipe_.add(operation);
        return recipe_;
    }

    /// Adds an operand, which may be absent.
    ZANT_NOINLINE void add(const Tensor& operand) {
        // Shorter than a serial number would take to find.
        constexpr Index spelled_bytes = 64;
        recipe_.add(static_cast<bool>(operand), operand.type(), operand.shape());
        if (operand.size() == 0) return;
        if (byte_size(operand) <= spelled_bytes) {
            recipe_.add_bytes(operand.data(), byte_size(operand));
            return;
        }
        operands_.push_back(identified(operand));
        recipe_.add(memory_of(operands_.back())->serial_);
    }

    /// The result of the recipe, or no tensor.
    ZANT_NOINLINE Tensor find() {
        const auto found = entries_.find(recipe_.bytes());
        if (found == entries_.end()) return {};
        found->second.last_use = plans_;
        return found->second.result;
    }

    /// A recipe that `find` did not know, set aside while its result is computed.
    struct Missing {
        std::string recipe;
        std::vector<Tensor> operands;
    };

    [[nodiscard]] ZANT_NOINLINE Missing missing() const { return {recipe_.bytes(), operands_}; }

    ZANT_NOINLINE void keep(Missing missing, const Tensor& result) {
        adopt(result);
        Entry& entry = entries_[std::move(missing.recipe)] = {result, std::move(missing.operands), plans_};
        if (memory_of(result)->filler() != nullptr) operands_of_[memory_of(result)->serial_] = &entry.operands;
    }

    /// A tensor with these bytes that has a serial number: one that is known already, or else `tensor`.
    ZANT_NOINLINE Tensor identified(const Tensor& tensor) {
        if (const TensorMemory* own = memory_of(tensor); own != nullptr && own->serial_ != 0) return tensor;
        const std::string_view bytes = bytes_of(tensor);
        const std::size_t hash = std::hash<std::string_view>{}(bytes);
        for (auto [entry, end] = by_bytes_.equal_range(hash); entry != end; ++entry) {
            if (entry->second.result.type() != tensor.type() || bytes_of(entry->second.result) != bytes) continue;
            entry->second.last_use = plans_;
            return entry->second.result.reshaped(tensor.shape());
        }
        Tensor own = tensor.is_borrowed() ? tensor.clone() : tensor;
        memory_of(own)->serial_ = ++serials_;
        by_bytes_.emplace(hash, Entry{own, {}, plans_});
        return own;
    }

    /// A tensor that steps read. It stays in memory, since they run without the mutex.
    ZANT_NOINLINE Tensor pinned(const Tensor& tensor) {
        Tensor own = identified(tensor);
        static_cast<void>(own.data());
        memory_of(own)->releases_left_ = 0;
        return own;
    }

    /// Drops weights that have been packed from memory, and what they were folded from, as far as they can be had
    /// again. `unpacker` may be null. Nobody may hold a pointer to their elements.
    ZANT_NOINLINE void release(const Tensor& weights, std::unique_ptr<Filler> unpacker = nullptr) {
        TensorMemory* const own = memory_of(weights);
        if (own == nullptr || own->capacity() < TensorMemory::large_bytes || own->releases_left_ == 0 ||
            !own->is_present())
            return;
        if (!own->filler_) own->filler_ = std::move(unpacker);
        if (!own->filler_) return;
        --own->releases_left_;
        own->is_present_ = false;
        if (spare_.size() == most_spare) spare_.erase(spare_.begin());
        spare_.push_back(std::exchange(own->buffer_, {}));
        if (const auto found = operands_of_.find(own->serial_); found != operands_of_.end()) {
            for (const Tensor& operand : *found->second) release(operand);
        }
    }

    /// Memory for packed weights. That of released ones is taken if it fits, since fresh pages are slow to come by.
    ZANT_NOINLINE Tensor allocate(Index floats) {
        for (auto buffer = spare_.begin(); buffer != spare_.end(); ++buffer) {
            const Index excess = buffer->size() - floats * float_bytes;
            if (excess < 0 || excess > TensorMemory::slack_bytes) continue;
            Tensor tensor{ElementType::float32, {0}};
            TensorAccess::retype(tensor, ElementType::float32, {floats});
            memory_of(tensor)->bytes_ = floats * float_bytes;
            memory_of(tensor)->buffer_ = std::move(*buffer);
            spare_.erase(buffer);
            return tensor;
        }
        // The largest weights decide the peak, so nothing is held back while they are packed.
        const auto is_much_smaller = [&](const Buffer& buffer) { return 4 * buffer.size() < floats * float_bytes; };
        if (std::all_of(spare_.begin(), spare_.end(), is_much_smaller)) spare_.clear();
        return {ElementType::float32, {floats}};
    }

    void free_spare_memory() { spare_.clear(); }

    /// Counts a plan. From time to time it forgets what no plan holds, and none of the latest has asked for.
    ZANT_NOINLINE void sweep() {
        constexpr Index latest = 8;
        if (++plans_ % latest != 0) return;
        const auto is_old = [&](const Entry& entry) { return entry.last_use < plans_ - latest; };
        // A result holds its operands, whose serial numbers are lower. So from the highest on, whole chains go at once.
        std::vector<std::pair<std::int64_t, const std::string*>> old;
        for (const auto& [recipe, entry] : entries_) {
            if (is_old(entry)) old.emplace_back(memory_of(entry.result)->serial_, &recipe);
        }
        std::sort(old.begin(), old.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
        for (const auto& [serial, recipe] : old) {
            const auto found = entries_.find(*recipe);
            if (TensorAccess::is_shared(found->second.result)) continue;
            operands_of_.erase(serial);
            entries_.erase(found);
        }
        std::erase_if(by_bytes_, [&](const auto& pair) {
            return is_old(pair.second) && !TensorAccess::is_shared(pair.second.result);
        });
    }

    /// How many constants it knows.
    [[nodiscard]] std::size_t size() const { return entries_.size() + by_bytes_.size(); }

private:
    struct Entry {
        Tensor result;
        /// Held so that they keep their serial numbers for as long as the result is in use.
        std::vector<Tensor> operands;
        Index last_use = 0;
    };

    static TensorMemory* memory_of(const Tensor& tensor) { return TensorAccess::memory(tensor); }
    static Index byte_size(const Tensor& tensor) { return tensor.size() * size_of(tensor.type()); }
    static std::string_view bytes_of(const Tensor& tensor) {
        return {static_cast<const char*>(tensor.data()), tensor.bytes().size()};
    }

    /// About the weights of one layer of a transformer.
    static constexpr std::size_t most_spare = 6;

    std::mutex mutex_;
    std::vector<Buffer> spare_;
    std::unordered_map<std::string, Entry> entries_;
    std::unordered_multimap<std::size_t, Entry> by_bytes_;
    /// By the serial number of a result that is computed when it is read.
    std::unordered_map<std::int64_t, const std::vector<Tensor>*> operands_of_;
    Recipe recipe_;
    std::vector<Tensor> operands_;
    std::int64_t serials_ = 0;
    Index plans_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
