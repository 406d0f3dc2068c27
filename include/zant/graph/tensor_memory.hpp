// The memory that copies of a `Tensor` share.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "../core/buffer.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A way to produce a tensor's elements when they are first read.
struct Filler {
    Filler() = default;
    Filler(const Filler&) = delete;
    Filler& operator=(const Filler&) = delete;
    virtual ~Filler() = default;

    virtual void fill(std::byte* elements) const = 0;

    /// How many fillers may be running at once, since one reads the tensors of others.
    [[nodiscard]] virtual int depth() const { return 1; }
};

/// With a `Filler`, the elements need not be present: reading them produces them.
class TensorMemory {
public:
    /// Only elements of this size are worth dropping from memory, or computing late.
    static constexpr Index large_bytes = 32 << 10;
    /// Room beyond such elements, so that the memory of released weights can take packed ones, which are a little
    /// longer.
    static constexpr Index slack_bytes = 64;

    explicit TensorMemory(Index bytes) : bytes_{bytes}, is_present_{true} {
        if (bytes > small_bytes) buffer_.reserve(bytes < large_bytes ? bytes : bytes + slack_bytes);
    }
    TensorMemory(Index bytes, std::unique_ptr<Filler> filler) : bytes_{bytes}, filler_{std::move(filler)} {}

    [[nodiscard]] std::byte* data() {
        if (!is_present()) fill();
        return bytes_ > small_bytes ? buffer_.data() : small_;
    }

    [[nodiscard]] Index capacity() const { return bytes_; }
    [[nodiscard]] bool is_present() const { return is_present_.load(std::memory_order_acquire); }
    [[nodiscard]] const Filler* filler() const { return filler_.get(); }

private:
    friend class ConstantStore;

    ZANT_COLD ZANT_NOINLINE void fill() {
        const std::lock_guard lock{mutex_};
        if (is_present()) return;
        if (bytes_ > small_bytes) buffer_.reserve(bytes_);
        filler_->fill(bytes_ > small_bytes ? buffer_.data() : small_);
        is_present_.store(true, std::memory_order_release);
    }

    /// Scalars and shapes, of which planning makes many, need no memory of their own.
    static constexpr Index small_bytes = 48;

    alignas(std::max_align_t) std::byte small_[small_bytes];
    Index bytes_;
    Buffer buffer_;
    std::unique_ptr<Filler> filler_;
    std::atomic<bool> is_present_ = false;
    std::mutex mutex_;

    // These two belong to the `ConstantStore`.
    /// Stands for these bytes in a recipe; 0 until they are used in one.
    std::int64_t serial_ = 0;
    /// How many more times they may be dropped from memory.
    int releases_left_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
