// Owned, aligned memory.
#pragma once

#include <cstddef>
#include <new>

#include "config.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Uninitialized bytes, aligned to a cache line. It is no std::vector, since the linker would merge the functions of
/// that type from units of different instruction sets.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Index bytes) { reserve(bytes); }
    Buffer(const Buffer& other) {
        if (other.data_ == nullptr) return;
        reserve(other.size_);
        __builtin_memcpy(data_, other.data_, static_cast<std::size_t>(size_));
    }
    Buffer& operator=(const Buffer& other) { return *this = Buffer{other}; }  // NOLINT(*-assign*, cert-oop54-cpp)
    Buffer(Buffer&& other) noexcept { swap(other); }
    Buffer& operator=(Buffer&& other) noexcept {
        swap(other);
        return *this;
    }
    ZANT_NOINLINE ~Buffer() { ::operator delete(data_, std::align_val_t{alignment}); }

    /// Grows to at least `bytes`; growing drops the contents.
    void reserve(Index bytes) {
        if (bytes <= size_ && data_ != nullptr) return;
        void* fresh = ::operator new(static_cast<std::size_t>(bytes), std::align_val_t{alignment});
        ::operator delete(data_, std::align_val_t{alignment});
        data_ = static_cast<std::byte*>(fresh);
        size_ = bytes;
    }

    [[nodiscard]] std::byte* data() const { return data_; }
    [[nodiscard]] float* floats() const { return reinterpret_cast<float*>(data_); }
    [[nodiscard]] Index size() const { return size_; }

private:
    void swap(Buffer& other) noexcept {
        std::byte* const data = data_;
        const Index size = size_;
        data_ = other.data_;
        size_ = other.size_;
        other.data_ = data;
        other.size_ = size;
    }

    std::byte* data_ = nullptr;
    Index size_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
