// `zant compile` for zant_add_model, where no zant is installed. Unlike the program, it needs no library but protozero.
#include <charconv>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>
#include <zant/onnx.hpp>

namespace {

using zant::detail::fail;
using zant::detail::in_quotes;

/// Takes NAME=1x3x224x224.
void set_shape(const zant::OnnxModel& model, std::string_view argument, zant::CompileOptions& options) {
    const std::size_t sign = argument.rfind('=');
    std::size_t position = 0;
    while (position < model.inputs().size() && model.inputs()[position].name != argument.substr(0, sign)) ++position;
    if (sign == std::string_view::npos || position == model.inputs().size())
        fail("the shape ", in_quotes(argument), " must begin with an input's name and =");

    zant::Shape& shape = options.shapes[position].emplace();
    const char* const end = argument.data() + argument.size();
    for (const char* next = argument.data() + sign; next != end && sign + 1 < argument.size();) {
        zant::Index size = -1;
        next = std::from_chars(next + 1, end, size).ptr;
        if (size < 0 || (next != end && *next != 'x')) fail(in_quotes(argument), " has no shape such as 1x3x224x224");
        shape.push_back(size);
    }
}

/// Reads just what zant_add_model writes.
void compile(const std::vector<std::string_view>& words) {
    if (words.size() < 6) fail("usage: compile MODEL -o DIR --name NAME [--shape=NAME=SHAPE]... [--small]");
    const bool small = words.back() == "--small";
    const zant::OnnxModel model = zant::load_onnx(words[1], {.winograd = !small});

    zant::CompileOptions options{std::string{words[5]}};
    for (const zant::Port& port : model.inputs()) {
        std::optional<zant::Shape> shape = port.has_default ? std::nullopt : port.shape;
        // A symbolic first axis is a batch of 1.
        if (shape && !shape->empty() && (*shape)[0] < 0) (*shape)[0] = 1;
        options.shapes.push_back(shape && !zant::detail::contains(*shape, -1) ? shape : std::nullopt);
    }
    for (std::size_t i = 6; i < words.size() - (small ? 1 : 0); ++i)
        set_shape(model, words[i].substr(words[i].find('=') + 1), options);
    zant::compile_to_cpp(model, words[3], options);
}

}  // namespace

int main(int argc, char** argv) try {
    compile({argv + 1, argv + argc});
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "zant: %s\n", error.what());
    return 2;
}
