// Reads tensors whose data lie in files beside the model.
#pragma once

#include <bit>
#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "file.hpp"
#include "foreign_format.hpp"
#include "onnx_schema.hpp"
#include "stored_type.hpp"
#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The `external_data` entries of a TensorProto.
struct ExternalRange {
    std::string_view location;
    Index offset = 0;
    /// 0 if the file does not say.
    Index length = 0;
};

ZANT_COLD inline ExternalRange external_range(std::string_view tensor_message) {
    ExternalRange range;
    for (WireField entry{tensor_message}; entry.next(proto::Tensor::external_data);) {
        const std::string_view key = bytes_field(entry.bytes(), proto::Entry::key);
        const std::string_view value = bytes_field(entry.bytes(), proto::Entry::value);
        if (key == "location") range.location = value;
        if (key != "offset" && key != "length") continue;
        Index& number = key == "offset" ? range.offset : range.length;
        const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
        if (error != std::errc{} || end != value.data() + value.size() || number < 0) {
            fail("the ", key, " of its external data, ", in_quotes(value), ", is not a number of bytes");
        }
    }
    if (range.location.empty()) fail("its external data has no location");
    return range;
}

class ExternalData {
public:
    ExternalData(std::optional<std::filesystem::path> folder, const Limits& limits)
        : folder_{std::move(folder)}, limits_{limits} {}

    ZANT_COLD Tensor read(std::string_view tensor_message, const StoredType& type, const Shape& shape) {
        const Index bytes = stored_bytes(type, shape, limits_);
        const ExternalRange range = external_range(tensor_message);
        try {
            if (range.length != 0 && range.length != bytes) {
                fail("the length is ", range.length, " bytes, but the shape ", shape, " needs ", bytes);
            }
            const std::filesystem::path path = resolve(range.location);
            const InputFile file{path};
            check_extent(file, range.offset, bytes);
            count_bytes(path, file.size(), bytes);

            Tensor tensor{type.loaded, shape};
            for (Index done = 0; done < bytes; done += chunk_bytes) {
                const auto chunk = file.read(range.offset + done, lesser(chunk_bytes, bytes - done));
                store_elements(type, as_chars(chunk), std::endian::little, tensor.bytes().data(), done / type.size);
            }
            return tensor;
        } catch (const Error& error) {
            fail("external data ", in_quotes(range.location), ": ", error.what());
        }
    }

private:
    static constexpr Index chunk_bytes = Index{1} << 16;

    /// Checks only the text of the location, and follows symbolic links, because download caches link the model and its
    /// data to files elsewhere.
    [[nodiscard]] ZANT_COLD std::filesystem::path resolve(std::string_view location) const {
        if (!folder_) fail("bytes in memory have no folder to look in; load the model from its path");
        const std::filesystem::path relative = std::filesystem::path{location}.lexically_normal();
        if (location.find('\0') != std::string_view::npos || relative.has_root_path() || *relative.begin() == "..") {
            fail("the file must be inside the model's folder");
        }
        return *folder_ / relative;
    }

    ZANT_COLD static void check_extent(const InputFile& file, Index offset, Index bytes) {
        // A Git LFS pointer is longer than a small tensor, so its text could pass for weights.
        constexpr Index longest_lfs_pointer = 1024;
        if (file.size() <= longest_lfs_pointer) {
            const auto contents = file.read(0, file.size());
            if (as_chars(contents).starts_with(lfs_signature)) decline_foreign_format(as_chars(contents), "the data");
        }
        if (bytes > file.size() - offset) {
            fail("the tensor needs ", bytes, " bytes at offset ", offset, ", but the file has only ", file.size());
        }
    }

    /// Tensors may overlap, so without a bound a small file could fill any memory.
    ZANT_COLD void count_bytes(const std::filesystem::path& path, Index file_size, Index bytes) {
        Index& read = bytes_read_[path.string()];
        repeated_bytes_ += greater(0, bytes - (file_size - read));
        read += lesser(bytes, file_size - read);
        if (repeated_bytes_ > limits_.memory_bytes) {
            fail("overlapping tensors repeat more than Limits::memory_bytes, ", limits_.memory_bytes, " bytes");
        }
    }

    std::optional<std::filesystem::path> folder_;
    Limits limits_;
    std::unordered_map<std::string, Index> bytes_read_;
    Index repeated_bytes_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
