// Names the files that people pass by mistake.
#pragma once

#include <cstddef>
#include <string_view>

#include "../graph/fail.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr std::string_view lfs_signature = "version https://git-lfs";

struct ForeignFormat {
    std::size_t offset;
    std::string_view signature;
    const char* description;
};

/// Says what `bytes` are instead of `expected`, if their start tells. Call it only once parsing has failed: protobuf
/// has no signature, so a sound file may resemble one of these by chance.
ZANT_COLD inline void decline_foreign_format(std::string_view bytes, std::string_view expected) {
    using namespace std::string_view_literals;
    static constexpr const char* pickle = "a Python pickle, such as an old PyTorch checkpoint; export it from Python";
    static constexpr ForeignFormat formats[]{
        {0, lfs_signature, "a Git LFS pointer; fetch the real file with `git lfs pull`"},
        {0, "PK\x03\x04",
         "a zip archive, such as a PyTorch checkpoint, a Keras model or NumPy's .npz; export a model to ONNX "
         "(torch.onnx.export), and save an array with numpy.save"},
        {0, "\x80\x02", pickle},
        {0, "\x80\x03", pickle},
        {0, "\x80\x04", pickle},
        {0, "\x80\x05", pickle},
        {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX with tf2onnx"},
        {0, "\x93NUMPY", "a NumPy array (.npy)"},
        {0, "\x89PNG", "a PNG image"},
        {0, "\xFF\xD8\xFF", "a JPEG image"},
        {0, "\x1F\x8B", "a gzip archive; unpack it first"},
        {0, "GGUF", "a GGUF model"},
        {4, "TFL3", "a TensorFlow Lite (TFLite) model, and this needs ONNX; tf2onnx converts it"},
        {4, "ORTM", "a model in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
        {4, "\0\0\0\0{\""sv, "a safetensors file, which holds weights but no graph"},
    };
    if (bytes.empty()) fail("the file is empty");
    for (const auto& [offset, signature, description] : formats) {
        if (bytes.size() > offset && bytes.substr(offset).starts_with(signature)) {
            fail("this is not ", expected, " but ", description);
        }
    }

    const std::size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");  // Blanks and UTF-8's byte order mark.
    if (start == std::string_view::npos) return;
    for (const char* const opening : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"}) {
        if (bytes.substr(start).starts_with(opening)) {
            fail("this is not ", expected, " but an HTML page; download the raw file, not the page that shows it");
        }
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
