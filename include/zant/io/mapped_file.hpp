// A file's bytes, of which only the part that is being read takes memory.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "file.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Where the system cannot map the file, it is read whole.
class MappedFile {
public:
    ZANT_COLD explicit MappedFile(const InputFile& file) {
#if __has_include(<sys/mman.h>)
        const auto size = static_cast<std::size_t>(file.size());
        if (void* const first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.stream()), 0);
            first != MAP_FAILED) {
            mapped_ = {static_cast<std::byte*>(first), size};
            return;
        }
#endif
        copy_ = file.read(0, file.size());
    }
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile() {
#if __has_include(<sys/mman.h>)
        if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
#endif
    }

    [[nodiscard]] std::span<const std::byte> bytes() const {
        return mapped_.empty() ? std::span<const std::byte>{copy_} : mapped_;
    }

    /// Gives the memory behind a part of `bytes` back to the system. The part can still be read.
    ZANT_COLD void let_go([[maybe_unused]] std::string_view part) const {
#if defined(MADV_DONTNEED)
        if (mapped_.empty()) return;
        const Index page = sysconf(_SC_PAGESIZE);
        const Index begin = part.data() - as_chars(mapped_).data();
        const Index first = begin / page * page;
        const Index end = (begin + std::ssize(part)) / page * page;
        if (first < end) madvise(mapped_.data() + first, static_cast<std::size_t>(end - first), MADV_DONTNEED);
#endif
    }

private:
    std::span<std::byte> mapped_;
    std::vector<std::byte> copy_;
};

}  // namespace zant::inline ZANT_TARGET::detail
