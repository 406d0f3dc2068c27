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
};

/// With a `Filler`, the elements need not be present: reading them produces them.
class TensorMemory {
public:
    explicit TensorMemory(Index bytes) : bytes_{bytes}, buffer_{bytes}, is_present_{true} {}
    TensorMemory(Index bytes, std::unique_ptr<Filler> filler) : bytes_{bytes}, filler_{std::move(filler)} {}

    [[nodiscard]] std::byte* data() {
        if (!is_present()) fill();
        return buffer_.data();
    }

    [[nodiscard]] Index capacity() const { return bytes_; }
    [[nodiscard]] bool is_present() const { return is_present_.load(std::memory_order_acquire); }
    [[nodiscard]] const Filler* filler() const { return filler_.get(); }

private:
    friend class ConstantStore;

    ZANT_COLD ZANT_NOINLINE void fill() {
        const std::lock_guard lock{mutex_};
        if (is_present()) return;
        buffer_.reserve(bytes_);
        filler_->fill(buffer_.data());
        is_present_.store(true, std::memory_order_release);
    }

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
