// Floats that give away any access outside their view: the pages around them fault, and the gaps hold sentinels.
#pragma once

#include <cstddef>
#include <vector>
#include <zant/core/view.hpp>

#include "random.hpp"

namespace zant::test::fused {

/// NCHW, channels last, or any other order; dense, or sliced, stepped or reversed along some axes.
Layout random_layout(Random& random, const Shape& shape, Index constant_axis = -1);

/// Where each element lies, in row-major order.
std::vector<Index> offsets_of(const Layout& layout);

void write(const View<float>& view, const Array& array);
Array read(const View<const float>& view);

class GuardedTensor {
public:
    /// The view ends at a guard page, or else begins at one. All of it holds the sentinel, which is a NaN.
    GuardedTensor(const Layout& layout, bool ends_at_guard);
    GuardedTensor(const GuardedTensor&) = delete;
    GuardedTensor& operator=(const GuardedTensor&) = delete;
    ~GuardedTensor();

    [[nodiscard]] const View<float>& view() const { return view_; }

    /// Any later write faults.
    void freeze();

    /// Whether everything outside the view still holds the sentinel.
    [[nodiscard]] bool has_intact_gaps() const;

private:
    float* floats_ = nullptr;
    std::size_t bytes_ = 0;
    View<float> view_;
};

}  // namespace zant::test::fused
