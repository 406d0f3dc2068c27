// Reads files, and replaces them whole or not at all.
#pragma once

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#endif

#include "../graph/fail.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline std::string_view as_chars(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

ZANT_COLD inline std::string errno_text() { return std::generic_category().message(errno); }

// `create_file` fails if the name is taken. On Windows, fopen knows only the local code page, and not always "x".
#if defined(_WIN32)
inline std::FILE* open_file(const std::filesystem::path& path) { return _wfopen(path.c_str(), L"rb"); }

inline std::FILE* create_file(const std::filesystem::path& path) {
    const int descriptor = _wopen(path.c_str(), _O_CREAT | _O_EXCL | _O_WRONLY | _O_BINARY, _S_IREAD | _S_IWRITE);
    return descriptor < 0 ? nullptr : _fdopen(descriptor, "wb");
}
#else
inline std::FILE* open_file(const std::filesystem::path& path) { return std::fopen(path.c_str(), "rb"); }
inline std::FILE* create_file(const std::filesystem::path& path) { return std::fopen(path.c_str(), "wbx"); }
#endif

/// A regular file, open for reading. Its errors do not name the path; the caller adds it.
class InputFile {
public:
    ZANT_COLD explicit InputFile(const std::filesystem::path& path) {
        std::error_code error;
        const std::filesystem::file_status status = std::filesystem::status(path, error);
        if (error) fail("cannot open the file: ", error.message());
        if (std::filesystem::is_directory(status)) fail("this is a directory, not a file");
        // A pipe or a device may never end.
        if (!std::filesystem::is_regular_file(status)) fail("this is not a regular file");
        const std::uintmax_t size = std::filesystem::file_size(path, error);
        if (error) fail("cannot open the file: ", error.message());
        if (size > LONG_MAX) fail("the file is too large to address");
        size_ = static_cast<Index>(size);
        file_ = open_file(path);
        if (file_ == nullptr) fail("cannot open the file: ", errno_text());
    }
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;
    ~InputFile() { std::fclose(file_); }

    [[nodiscard]] Index size() const { return size_; }
    [[nodiscard]] std::FILE* stream() const { return file_; }

    [[nodiscard]] ZANT_COLD std::vector<std::byte> read(Index offset, Index count) const try {
        std::vector<std::byte> bytes(count);
        if (count > 0 && (std::fseek(file_, static_cast<long>(offset), SEEK_SET) != 0 ||
                          std::fread(bytes.data(), 1, bytes.size(), file_) != bytes.size())) {
            fail("cannot read the file: ", std::feof(file_) != 0 ? "it ended early" : errno_text());
        }
        return bytes;
    } catch (const std::bad_alloc&) {
        fail("there is not enough memory to read ", count, " bytes");
    }

private:
    std::FILE* file_ = nullptr;
    Index size_ = 0;
};

/// The whole file. Errors begin with the path.
ZANT_COLD inline std::vector<std::byte> read_file(const std::filesystem::path& path) try {
    const InputFile file{path};
    return file.read(0, file.size());
} catch (const Error& error) {
    fail(path.string(), ": ", error.what());
}

struct FileToWrite {
    std::filesystem::path path;
    std::span<const std::byte> bytes;
};

/// Lets a program's signal handler stop a write without leaving temporary files. The library installs no handler.
struct WriteInterruption {
    /// Once the handler sets this, writes fail. Files that are already being renamed are all renamed.
    std::atomic<int> signal = 0;
    /// If this is 0 after `signal` is set, there is no temporary file and none will be made.
    std::atomic<int> staged_files = 0;
};

inline constinit WriteInterruption write_interruption;

/// A file's new contents, in a temporary file beside it. `commit` renames that; otherwise the destructor removes it.
class StagedFile {
public:
    StagedFile() { ++write_interruption.staged_files; }
    StagedFile(const StagedFile&) = delete;
    StagedFile& operator=(const StagedFile&) = delete;
    ~StagedFile() {
        std::error_code ignored;
        if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
        --write_interruption.staged_files;
    }

    ZANT_COLD void stage(const FileToWrite& file) {
        std::error_code error;
        shown_path_ = file.path.string();
        if (write_interruption.signal != 0) decline("interrupted");
        destination_ = file.path;
        const std::filesystem::file_status old = std::filesystem::status(file.path, error);
        if (!std::filesystem::status_known(old)) decline(error.message());
        if (std::filesystem::exists(old)) {
            if (std::filesystem::is_directory(old)) decline("it is a directory");
            // Renaming would put a file in the place of a device or a pipe.
            if (!std::filesystem::is_regular_file(old)) decline("it is not a regular file");
            destination_ = std::filesystem::canonical(file.path, error);  // A symbolic link stays one.
            if (error) decline(error.message());
        }

        std::FILE* const stream = create_temporary();
        if (std::filesystem::exists(old)) std::filesystem::permissions(temporary_, old.permissions(), error);
        std::string cause;
        // In pieces, so that an interruption need not wait for a large file.
        for (std::span<const std::byte> rest = file.bytes; !rest.empty() && cause.empty();) {
            const std::size_t size = lesser(std::ssize(rest), 1 << 22);
            if (std::fwrite(rest.data(), 1, size, stream) != size) cause = errno_text();
            if (write_interruption.signal != 0) cause = "interrupted";
            rest = rest.subspan(size);
        }
        if (std::fclose(stream) != 0 && cause.empty()) cause = errno_text();
        if (!cause.empty()) decline(cause);
    }

    ZANT_COLD void commit() {
        std::error_code error;
        std::filesystem::rename(temporary_, destination_, error);
        if (error) decline(error.message());
        temporary_.clear();
    }

private:
    ZANT_COLD std::FILE* create_temporary() {
        // No number is tried twice, or each of many files would first try the names of all before it.
        static std::atomic<unsigned> next_number = 0;
        for (;;) {
            std::filesystem::path name = destination_.parent_path() / text(".zant-", next_number++, ".tmp");
            // Creation fails if another process has taken the name.
            if (std::FILE* const stream = create_file(name)) {
                temporary_ = std::move(name);
                return stream;
            }
            if (errno != EEXIST) decline(errno_text());
        }
    }

    [[noreturn]] void decline(std::string_view cause) const { fail(shown_path_, ": cannot write the file: ", cause); }

    std::string shown_path_;
    std::filesystem::path destination_;
    std::filesystem::path temporary_;
};

/// Replaces no file until the contents of all are written. The folders must exist.
ZANT_COLD inline void write_files(const std::vector<FileToWrite>& files) {
    std::vector<StagedFile> staged(files.size());
    for (std::size_t i = 0; i < files.size(); ++i) staged[i].stage(files[i]);
    for (StagedFile& file : staged) file.commit();
}

ZANT_COLD inline void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
    StagedFile file;
    file.stage({path, bytes});
    file.commit();
}

}  // namespace zant::inline ZANT_TARGET::detail
