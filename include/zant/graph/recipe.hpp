// Says how a constant is computed, so that it can be found again without computing it.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "../core/dims.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A list of numbers. Equal recipes give equal elements.
class Recipe {
public:
    template <class... Parts>
    ZANT_INLINE void add(const Parts&... parts) {
        (add_one(parts), ...);
    }

    ZANT_NOINLINE void add_bytes(const void* bytes, std::size_t size) {
        bytes_.append(static_cast<const char*>(bytes), size);
    }

    void clear() { bytes_.clear(); }
    [[nodiscard]] const std::string& bytes() const { return bytes_; }

private:
    template <class T>
        requires std::is_scalar_v<T>
    ZANT_INLINE void add_one(T number) {
        add_bytes(static_cast<const void*>(&number), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    }

    void add_one(const Dims& dims) {
        add_one(static_cast<char>(dims.size()));
        add_bytes(dims.begin(), dims.size() * sizeof(Index));
    }

    std::string bytes_;
};

}  // namespace zant::inline ZANT_TARGET::detail
