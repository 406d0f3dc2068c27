// What the tests of io/ share.
#pragma once

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>
#include <zant/io/file.hpp>

#include "../support/onnx_builder.hpp"

/// Checks that an expression throws `zant::Error` with this text in its message.
#define CHECK_DECLINES(expression, cause) \
    CHECK_THROWS_WITH_AS(expression, doctest::Contains{std::string{cause}.c_str()}, zant::Error)

namespace zant::test::io {

/// A new, empty folder that is removed at the end of the scope.
class TemporaryFolder {
public:
    TemporaryFolder() {
        std::random_device random;
        while (path_.empty() || !std::filesystem::create_directory(path_)) {
            path_ = std::filesystem::temp_directory_path() / detail::text("zant-test-", random());
        }
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
    [[nodiscard]] Index entry_count() const { return std::distance(std::filesystem::directory_iterator{path_}, {}); }

private:
    std::filesystem::path path_;
};

template <class T>
std::vector<T> elements(const Tensor& tensor) {
    const auto values = tensor.values<T>();
    return {values.begin(), values.end()};
}

/// The values as a little-endian machine stores them.
template <class T>
std::string raw(const std::vector<T>& values) {
    return std::string{detail::as_chars(std::as_bytes(std::span{values}))};
}

/// A copy with up to three bytes changed.
inline std::vector<std::byte> mutated(std::vector<std::byte> bytes, std::mt19937& random) {
    for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
        const auto position = random() % bytes.size();
        bytes[position] = static_cast<std::byte>(random() % 256);
    }
    return bytes;
}

}  // namespace zant::test::io
