// A dense tensor whose element type is known at run time.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

#include "../core/dims.hpp"
#include "../core/element.hpp"
#include "../simd/float16.hpp"
#include "fail.hpp"
#include "tensor_memory.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

struct TensorAccess;

/// The bytes of a dense tensor. Declines negative sizes, and sizes whose strides would overflow.
ZANT_NOINLINE inline Index checked_bytes(ElementType type, const Shape& shape) {
    // The limit is far below that of `Index`, so that sizes cannot overflow when a kernel pads or packs the tensor.
    constexpr Index most = Index{1} << (sizeof(Index) == 8 ? 48 : 30);
    Index bytes = size_of(type);
    for (const Index size : shape) {
        if (size < 0) fail("the shape ", shape, " has a negative size");
        if (__builtin_mul_overflow(bytes, greater(size, 1), &bytes) || bytes > most) {
            fail("the shape ", shape, " is too large to address");
        }
    }
    return shape.product() == 0 ? 0 : bytes;
}

}  // namespace detail

/// Row-major elements in ONNX's layout. Copies share the elements, as copies of a `std::shared_ptr` do.
class Tensor {
public:
    /// The C++ type of float16 elements: their 16 `bits`.
    using Float16 = detail::Float16;

    /// No tensor: an absent input, or an output that `Session::run` is to allocate.
    Tensor() = default;

    /// Allocates uninitialized elements.
    ZANT_NOINLINE Tensor(ElementType type, const Shape& shape) : type_{type}, shape_{shape} {
        owner_ = std::make_shared<detail::TensorMemory>(detail::checked_bytes(type, shape));
    }

    /// Refers to the caller's memory, which must outlive the tensor. Constant memory may serve only as an input.
    template <class T>
    static Tensor borrow(T* data, const Shape& shape) {
        Tensor tensor;
        tensor.type_ = detail::element_type_of<std::remove_const_t<T>>();
        tensor.shape_ = shape;
        tensor.data_ = reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(data));
        tensor.borrowed_ = true;
        if (detail::checked_bytes(tensor.type_, shape) > 0 && data == nullptr) {
            detail::fail("a tensor of ", shape, " cannot borrow a null pointer");
        }
        return tensor;
    }

    explicit operator bool() const { return borrowed_ || owner_ != nullptr; }
    [[nodiscard]] ElementType type() const { return type_; }
    [[nodiscard]] const Shape& shape() const { return shape_; }
    [[nodiscard]] Index size() const { return *this ? shape_.product() : 0; }
    [[nodiscard]] bool is_borrowed() const { return borrowed_; }

    [[nodiscard]] void* data() const { return owner_ ? owner_->data() : data_; }

    [[nodiscard]] std::span<std::byte> bytes() const {
        return {static_cast<std::byte*>(data()), static_cast<std::size_t>(size() * detail::size_of(type_))};
    }

    /// The elements; `T` must be their type.
    template <class T>
    [[nodiscard]] std::span<T> values() const {
        constexpr ElementType asked = detail::element_type_of<std::remove_const_t<T>>();
        if (asked != type_) detail::fail("the tensor holds ", type_, ", not ", asked);
        return {static_cast<T*>(data()), static_cast<std::size_t>(size())};
    }

    /// The same elements under another shape.
    [[nodiscard]] ZANT_NOINLINE Tensor reshaped(const Shape& shape) const {
        detail::checked_bytes(type_, shape);
        if (shape.product() != size()) detail::fail("cannot reshape ", shape_, " to ", shape);
        Tensor result = *this;
        result.shape_ = shape;
        return result;
    }

    /// A tensor that owns a copy of the elements.
    [[nodiscard]] ZANT_NOINLINE Tensor clone() const {
        if (!*this) return {};
        Tensor result{type_, shape_};
        if (size() > 0) std::memcpy(result.data(), data(), bytes().size());
        return result;
    }

    /// The elements as float16 or float32, from either. A tensor that has the type already is not copied.
    [[nodiscard]] ZANT_NOINLINE Tensor converted(ElementType type) const {
        if (type == type_ || !*this) return *this;
        const bool narrows = type_ == ElementType::float32 && type == ElementType::float16;
        if (!narrows && (type_ != ElementType::float16 || type != ElementType::float32))
            detail::fail("a tensor converts only between float32 and float16, not from ", type_, " to ", type);
        Tensor result{type, shape_};
        if (narrows)
            detail::floats_to_float16(static_cast<const float*>(data()), static_cast<std::byte*>(result.data()),
                                      size());
        if (!narrows) detail::float16_to_floats(bytes().data(), static_cast<float*>(result.data()), size());
        return result;
    }

private:
    friend struct detail::TensorAccess;

    ElementType type_ = ElementType::float32;
    bool borrowed_ = false;
    Shape shape_;
    /// Only of borrowed memory.
    std::byte* data_ = nullptr;
    std::shared_ptr<detail::TensorMemory> owner_;
};

namespace detail {

/// What the walker does with tensors, and users do not.
struct TensorAccess {
    /// Null for borrowed memory.
    static TensorMemory* memory(const Tensor& tensor) { return tensor.owner_.get(); }

    static std::weak_ptr<TensorMemory> watch(const Tensor& tensor) { return tensor.owner_; }

    /// Whether another `Tensor` owns these elements too.
    static bool is_shared(const Tensor& tensor) { return tensor.owner_.use_count() > 1; }

    /// A tensor whose elements `filler` produces when they are first read.
    ZANT_COLD static Tensor deferred(ElementType type, const Shape& shape, std::unique_ptr<Filler> filler) {
        Tensor tensor;
        retype(tensor, type, shape);
        tensor.owner_ = std::make_shared<TensorMemory>(checked_bytes(type, shape), std::move(filler));
        return tensor;
    }

    /// The elements must have room for the new shape.
    static void retype(Tensor& tensor, ElementType type, const Shape& shape) {
        tensor.type_ = type;
        tensor.shape_ = shape;
    }
};

}  // namespace detail

}  // namespace zant::inline ZANT_TARGET
