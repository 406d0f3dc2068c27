// Lets a decoder's cache grow in place.
//
// Such a model has an output that is an input with something appended. When that output comes back as the input, the
// session keeps the cache in a buffer with room to spare, and a run writes only the new part:
//
//     [head 0: past | new | room ][head 1: past | new | room ] ...
//
// The caller still gets an ordinary dense tensor, but its elements are only copied out of the buffer if they are read.
// Nothing is ever overwritten, so older tensors keep their elements.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "plan.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The part of a cache's buffer that one tensor stands for.
class CachePrefix final : public Filler {
public:
    CachePrefix(Tensor buffer, const Shape& shape, Index axis)
        : buffer_{std::move(buffer)}, shape_{shape}, axis_{axis} {}

    void fill(std::byte* elements) const override { copy_prefix(buffer_, shape_, axis_, elements, shape_[axis_]); }

    /// Copies the part `shape` of `from` into dense memory whose `axis` has the size `room`.
    ZANT_COLD static void copy_prefix(const Tensor& from, const Shape& shape, Index axis, std::byte* to, Index room) {
        const Index step = shape.product(axis + 1, shape.size()) * size_of(from.type());
        for (Index line = 0; line < shape.product(0, axis); ++line) {
            std::memcpy(to + line * room * step, from.bytes().data() + line * from.shape()[axis] * step,
                        shape[axis] * step);
        }
    }

private:
    Tensor buffer_;
    Shape shape_;
    Index axis_;
};

class GrowingCaches {
public:
    /// Decides which inputs the next run reads from a buffer, and returns the inputs with the buffers in their places.
    std::span<const Tensor> place(std::span<const Tensor> inputs, const std::vector<Tensor>& outputs) {
        placed_.clear();
        rooms_.clear();
        for (Cache& cache : caches_) {
            if (!prepare(cache, inputs, outputs)) continue;
            if (placed_.empty()) placed_.assign(inputs.begin(), inputs.end());
            placed_[cache.append.input] = cache.buffer;
            rooms_.resize(inputs.size());
            rooms_[cache.append.input] = cache.buffer.shape();
        }
        return placed_.empty() ? inputs : placed_;
    }

    /// The shape of the buffer that an input lies in, or no axes if it is dense.
    [[nodiscard]] Shape room(Index input) const { return input < std::ssize(rooms_) ? rooms_[input] : Shape{}; }

    /// After a run of `plan`: makes the outputs that it has left in buffers, and notes which may come back.
    void finish(const Plan& plan, std::vector<Tensor>& outputs) {
        caches_.resize(plan.appends.size());
        for (std::size_t i = 0; i < caches_.size(); ++i) {
            const Append& append = plan.appends[i];
            Cache& cache = caches_[i];
            const auto& [type, shape] = plan.outputs[append.output];
            if (cache.append.input != append.input) cache = {};
            cache.append = append;
            cache.buffer = append.is_in_place ? placed_[append.input] : Tensor{};
            cache.growth = shape[append.axis] - plan.inputs[append.input].shape[append.axis];
            if (append.is_in_place) {
                auto prefix = std::make_unique<CachePrefix>(cache.buffer, shape, append.axis);
                outputs[append.output] = TensorAccess::deferred(type, shape, std::move(prefix));
            }
            cache.latest = TensorAccess::watch(outputs[append.output]);
            cache.shape = shape;
        }
        placed_.clear();
    }

private:
    struct Cache {
        Append append{};
        /// The last run's output, which alone may be appended to, and how much longer it was than its input.
        std::weak_ptr<TensorMemory> latest{};
        Shape shape{};
        Index growth = 0;
        /// Where that output's elements lie, unless it is dense.
        Tensor buffer{};
        /// How many outputs in a row the caller has read. For such a caller the buffer only adds a copy.
        int reads = 0;
    };

    ZANT_COLD static bool prepare(Cache& cache, std::span<const Tensor> inputs, const std::vector<Tensor>& outputs) {
        constexpr int most_reads = 2;
        constexpr Index least_room = 32;
        const Append& append = cache.append;
        const Tensor buffer = std::exchange(cache.buffer, {});
        const std::shared_ptr<TensorMemory> latest = cache.latest.lock();
        if (!latest || append.input >= std::ssize(inputs)) return false;
        const Tensor& input = inputs[append.input];
        if (TensorAccess::memory(input) != latest.get() || input.shape() != cache.shape) return false;
        const Index length = cache.shape[append.axis];
        if (append.output < std::ssize(outputs)) {
            // Memory that the caller offers for the output must be written.
            const Tensor& offered = outputs[append.output];
            const bool is_longer = offered.shape().size() > append.axis && offered.shape()[append.axis] > length;
            if (offered.is_borrowed() || is_longer) return false;
        }
        // Once the elements have been read they may have been changed too, so the buffer no longer counts.
        const bool is_in_buffer = buffer && !latest->is_present();
        if (latest->filler() != nullptr) cache.reads = is_in_buffer ? 0 : cache.reads + 1;
        if (cache.reads >= most_reads) return false;
        if (is_in_buffer && length + cache.growth <= buffer.shape()[append.axis]) {
            cache.buffer = buffer;
            return true;
        }
        Shape room = cache.shape;
        room[append.axis] = greater(2 * length, least_room);
        Tensor larger{input.type(), room};
        CachePrefix::copy_prefix(is_in_buffer ? buffer : input, cache.shape, append.axis, larger.bytes().data(),
                                 room[append.axis]);
        cache.buffer = std::move(larger);
        return true;
    }

    std::vector<Cache> caches_;
    /// Both are empty while no input lies in a buffer.
    std::vector<Tensor> placed_;
    std::vector<Shape> rooms_;
};

}  // namespace zant::inline ZANT_TARGET::detail
