#include "guarded_tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <new>

namespace zant::test::fused {
namespace {

constexpr std::uint32_t sentinel = 0x7FC5A5A5;

/// Wide enough that an access a whole row too far still lands in it.
constexpr std::size_t guard_bytes = 1 << 20;

Dims random_order(Random& random, Index rank) {
    switch (random.between(0, 4)) {
        case 0: return random.permutation(rank);
        case 1:
        case 2: return detail::channels_last_order(rank);
        default: return detail::row_major_order(rank);
    }
}

}  // namespace

Layout random_layout(Random& random, const Shape& shape, Index constant_axis) {
    const Dims order = random_order(random, shape.size());
    const bool is_dense = random.one_in(2);
    Layout layout{shape, shape};
    Index stride = !is_dense && random.one_in(4) ? random.between(2, 3) : 1;
    for (Index i = order.size() - 1; i >= 0; --i) {
        const Index axis = order[i];
        layout.strides[axis] = !is_dense && random.one_in(10) ? -stride : stride;
        stride *= std::max<Index>(shape[axis], 1);
        if (!is_dense && random.one_in(2)) stride += random.size(std::min<Index>(2 * stride, 40));
    }
    if (constant_axis >= 0) layout.strides[constant_axis] = 0;
    return layout;
}

std::vector<Index> offsets_of(const Layout& layout) {
    std::vector<Index> offsets{0};
    for (Index axis = 0; axis < layout.rank(); ++axis) {
        std::vector<Index> longer;
        for (const Index offset : offsets) {
            for (Index i = 0; i < layout.shape[axis]; ++i) longer.push_back(offset + i * layout.strides[axis]);
        }
        offsets.swap(longer);
    }
    return offsets;
}

void write(const View<float>& view, const Array& array) {
    auto value = array.values.begin();
    for (const Index offset : offsets_of(view.layout)) view.data[offset] = static_cast<float>(*value++);
}

Array read(const View<const float>& view) {
    Array array{view.shape()};
    auto value = array.values.begin();
    for (const Index offset : offsets_of(view.layout)) *value++ = view.data[offset];
    return array;
}

GuardedTensor::GuardedTensor(const Layout& layout, bool ends_at_guard) {
    const detail::Extent extent = detail::extent_of(layout);
    const Index count = detail::round_up(extent.end - extent.begin + 1, sysconf(_SC_PAGESIZE) / detail::float_bytes);
    bytes_ = count * sizeof(float);
    void* const mapping = mmap(nullptr, bytes_ + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc{};
    floats_ = static_cast<float*>(mapping) + guard_bytes / sizeof(float);
    mprotect(floats_, bytes_, PROT_READ | PROT_WRITE);
    std::fill_n(floats_, count, std::bit_cast<float>(sentinel));
    view_ = {ends_at_guard ? floats_ + count - extent.end : floats_ - extent.begin, layout};
}

GuardedTensor::~GuardedTensor() { munmap(floats_ - guard_bytes / sizeof(float), bytes_ + 2 * guard_bytes); }

void GuardedTensor::freeze() { mprotect(floats_, bytes_, PROT_READ); }

bool GuardedTensor::has_intact_gaps() const {
    std::vector<float> gaps(floats_, floats_ + bytes_ / sizeof(float));
    for (const Index offset : offsets_of(view_.layout)) {
        gaps[view_.data - floats_ + offset] = std::bit_cast<float>(sentinel);
    }
    return std::ranges::all_of(gaps, [](float value) { return std::bit_cast<std::uint32_t>(value) == sentinel; });
}

}  // namespace zant::test::fused
