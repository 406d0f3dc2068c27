#include "allocations.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <new>

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define ZANT_KEEPS_OPERATOR_NEW
#endif
#endif

namespace {
thread_local std::size_t count = 0;
thread_local std::size_t total_bytes = 0;
}  // namespace

std::size_t zant::test::allocations() { return count; }
std::size_t zant::test::allocated_bytes() { return total_bytes; }

#if !defined(ZANT_KEEPS_OPERATOR_NEW)

namespace {

void* allocate(std::size_t bytes, std::size_t alignment = alignof(std::max_align_t)) {
    ++count;
    total_bytes += bytes;
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, bytes > 0 ? bytes : 1) == 0 ? memory : nullptr;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc{}; }

}  // namespace

void* operator new(std::size_t bytes) { return or_throw(allocate(bytes)); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return or_throw(allocate(bytes, static_cast<std::size_t>(alignment)));
}

// Out of line, or GCC sees free() meet a pointer from operator new and warns.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t alignment) noexcept {
    operator delete(memory, alignment);
}

TEST_CASE("allocations are counted") {
    const std::size_t before = zant::test::allocations();
    void* volatile memory = operator new(8);
    const std::size_t after = zant::test::allocations();
    operator delete(memory);
    CHECK(after == before + 1);
}

#endif
