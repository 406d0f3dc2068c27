// NumPy's .npy format: a signature, a version, the header's length, the header, and the elements.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "file.hpp"
#include "npy_header.hpp"
#include "stored_type.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

/// Removes and returns the next bytes of a header.
ZANT_COLD inline std::string_view take_npy_bytes(std::string_view& rest, std::uint64_t count) {
    if (count > rest.size()) fail("the .npy file is truncated: it ends in its header");
    const std::string_view taken = rest.substr(0, static_cast<std::size_t>(count));
    rest.remove_prefix(taken.size());
    return taken;
}

/// Copies an array in Fortran order, where the first axis varies fastest, to `elements` in row-major order.
ZANT_NOINLINE inline void store_fortran_order(const NpyHeader& header, std::string_view stored, std::byte* elements) {
    const Shape& shape = header.shape;
    Dims strides;
    for (Index axis = 0; axis < shape.size(); ++axis) strides.push_back(shape.product(axis + 1, shape.size()));
    Dims index = Dims::filled(shape.size(), 0);
    Index position = 0;
    for (Index offset = 0; offset < std::ssize(stored); offset += header.type.size) {
        store_element(header.type, load_bits(stored.substr(offset, header.type.size), header.order), elements,
                      position);
        for (Index axis = 0; axis < shape.size(); ++axis) {
            position += strides[axis];
            if (++index[axis] < shape[axis]) break;
            position -= shape[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

ZANT_COLD inline Tensor parse_npy(std::span<const std::byte> bytes, const Limits& limits = {}) {
    std::string_view rest = as_chars(bytes);
    if (take_npy_bytes(rest, npy_signature.size()) != npy_signature) fail("this is not a .npy file");
    const int version = static_cast<std::uint8_t>(take_npy_bytes(rest, 2)[0]);
    if (version < 1 || version > 3) fail("the .npy format has versions 1 to 3, but this file claims ", version);
    const std::string_view length = take_npy_bytes(rest, version == 1 ? 2 : 4);
    const std::uint64_t header_bytes = load_bits(length, std::endian::little);
    const NpyHeader header = NpyHeaderParser{take_npy_bytes(rest, header_bytes)}.parse();

    const Index needed = stored_bytes(header.type, header.shape, limits);
    if (std::ssize(rest) < needed) {
        fail("the .npy file is truncated or damaged: the shape ", header.shape, " needs ", needed,
             " bytes, but the file holds ", rest.size());
    }
    // As numpy.load does, ignore what follows the array: padding, or more arrays that were saved to the same file.
    rest = rest.substr(0, needed);
    Tensor tensor{header.type.loaded, header.shape};
    if (header.fortran_order) {
        store_fortran_order(header, rest, tensor.bytes().data());
    } else {
        store_elements(header.type, rest, header.order, tensor.bytes().data());
    }
    return tensor;
}

ZANT_COLD inline std::string npy_dictionary(const Tensor& tensor) {
    const char* order = std::endian::native == std::endian::little ? "<" : ">";
    if (size_of(tensor.type()) == 1) order = "|";
    std::string_view name;
    for (const NpyType& type : npy_types) {
        if (type.code == static_cast<int>(tensor.type())) name = type.name;
    }
    std::string sizes;
    for (const Index size : tensor.shape()) sizes += text(sizes.empty() ? "" : ", ", size);
    if (tensor.shape().size() == 1) sizes += ',';
    return text("{'descr': '", order, name, "', 'fortran_order': False, 'shape': (", sizes, "), }");
}

/// The contents of a .npy file, in format version 1.0.
ZANT_COLD inline std::vector<std::byte> npy_bytes(const Tensor& tensor) {
    if (!tensor) fail("an absent tensor cannot be saved");
    constexpr Index preamble_bytes = 10;
    constexpr Index data_alignment = 64;
    std::string dictionary = npy_dictionary(tensor);
    dictionary.resize(round_up(preamble_bytes + std::ssize(dictionary) + 1, data_alignment) - preamble_bytes, ' ');
    dictionary.back() = '\n';

    std::string header{npy_signature};
    header += {1, 0, static_cast<char>(dictionary.size() % 256), static_cast<char>(dictionary.size() / 256)};
    header += dictionary;
    const std::span<const std::byte> elements = tensor.bytes();
    std::vector<std::byte> bytes(header.size() + elements.size());
    std::memcpy(bytes.data(), header.data(), header.size());
    if (!elements.empty()) std::memcpy(&bytes[header.size()], elements.data(), elements.size());
    return bytes;
}

}  // namespace zant::inline ZANT_TARGET::detail
