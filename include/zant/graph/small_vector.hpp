// A list that needs no heap while it is short. Planning makes thousands of such lists for every new shape, and with
// std::vector it spent a third of its time in malloc.
#pragma once

#include <cstring>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <vector>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail {

// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion): T may be a pointer.
/// Has the members of std::vector that the walker uses. The first `Inline` elements lie in the object.
template <class T, std::size_t Inline = 4>
class SmallVector {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    using value_type = T;  // NOLINT(readability-identifier-naming)

    SmallVector() {}  // NOLINT(modernize-use-equals-default): a defaulted one would clear the storage.
    explicit SmallVector(std::size_t count, const T& value = {}) { resize(count, value); }
    SmallVector(std::initializer_list<T> list) { insert(end(), list.begin(), list.end()); }
    template <std::forward_iterator Iterator>
    SmallVector(Iterator first, Iterator last) {
        insert(end(), first, last);
    }
    // NOLINTNEXTLINE(google-explicit-constructor): it stands in for one.
    SmallVector(const std::vector<T>& list) { insert(end(), list.data(), list.data() + list.size()); }
    SmallVector(const SmallVector& other) { insert(end(), other.begin(), other.end()); }
    SmallVector(SmallVector&& other) noexcept { take(other); }
    ~SmallVector() { release(); }

    SmallVector& operator=(const SmallVector& other) {
        if (this == &other) return *this;
        clear();
        insert(end(), other.begin(), other.end());
        return *this;
    }

    SmallVector& operator=(SmallVector&& other) noexcept {
        if (this == &other) return *this;
        release();
        take(other);
        return *this;
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] T* data() { return data_; }
    [[nodiscard]] const T* data() const { return data_; }
    [[nodiscard]] T* begin() { return data_; }
    [[nodiscard]] const T* begin() const { return data_; }
    [[nodiscard]] T* end() { return data_ + size_; }
    [[nodiscard]] const T* end() const { return data_ + size_; }
    [[nodiscard]] auto rbegin() const { return std::reverse_iterator{end()}; }
    [[nodiscard]] auto rend() const { return std::reverse_iterator{begin()}; }
    T& operator[](std::size_t position) { return data_[position]; }
    const T& operator[](std::size_t position) const { return data_[position]; }
    [[nodiscard]] T& back() { return data_[size_ - 1]; }
    [[nodiscard]] const T& back() const { return data_[size_ - 1]; }

    void reserve(std::size_t count) {
        if (count > capacity_) grow(count);
    }

    void push_back(T value) {
        reserve(size_ + 1);
        data_[size_++] = value;
    }

    void pop_back() { --size_; }
    void clear() { size_ = 0; }

    void resize(std::size_t count, T value = {}) {
        reserve(count);
        for (std::size_t i = size_; i < count; ++i) data_[i] = value;
        size_ = count;
    }

    void assign(std::size_t count, T value) {
        clear();
        resize(count, value);
    }

    /// The elements must come from another list.
    template <std::forward_iterator Iterator>
    void insert(T* place, Iterator first, Iterator last) {
        for (T* next = open_gap(place - data_, std::distance(first, last)); first != last; ++first) *next++ = *first;
    }

    void insert(T* place, std::initializer_list<T> list) { insert(place, list.begin(), list.end()); }
    void insert(T* place, T value) { *open_gap(place - data_, 1) = value; }

    void erase(T* first, T* last) {
        std::memmove(first, last, (end() - last) * sizeof(T));
        size_ -= last - first;
    }

    void erase(T* place) { erase(place, place + 1); }

    friend bool operator==(const SmallVector& a, const SmallVector& b) {
        bool equal = a.size() == b.size();
        for (std::size_t i = 0; equal && i < a.size(); ++i) equal = a[i] == b[i];
        return equal;
    }

private:
    [[nodiscard]] T* own_storage() { return reinterpret_cast<T*>(storage_); }

    void release() {
        if (capacity_ > Inline) ::operator delete(data_);
    }

    ZANT_NOINLINE void take(SmallVector& other) {
        size_ = other.size_;
        capacity_ = other.capacity_;
        data_ = capacity_ > Inline ? other.data_ : own_storage();
        if (capacity_ == Inline) std::memcpy(storage_, other.storage_, size_ * sizeof(T));
        other.data_ = other.own_storage();
        other.size_ = 0;
        other.capacity_ = Inline;
    }

    ZANT_NOINLINE void grow(std::size_t least) {
        const std::size_t capacity = least > 2 * capacity_ ? least : 2 * capacity_;
        void* const larger = ::operator new(capacity * sizeof(T));
        std::memcpy(larger, data_, size_ * sizeof(T));
        release();
        data_ = static_cast<T*>(larger);
        capacity_ = capacity;
    }

    ZANT_NOINLINE T* open_gap(std::size_t position, std::size_t count) {
        reserve(size_ + count);
        if (position < size_) std::memmove(data_ + position + count, data_ + position, (size_ - position) * sizeof(T));
        size_ += count;
        return data_ + position;
    }

    T* data_ = own_storage();
    std::size_t size_ = 0;
    std::size_t capacity_ = Inline;
    alignas(T) std::byte storage_[Inline * sizeof(T)];
};
// NOLINTEND(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion)

using Indices = SmallVector<Index>;

}  // namespace zant::inline ZANT_TARGET::detail
