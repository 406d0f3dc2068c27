// `zant compile` for zant_add_model, where no zant is installed. Unlike the program, it needs no library but protozero.
#define ZANT_PORTABLE_BF16

#include <cstdio>
#include <exception>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

// From examples/cli. An installation has them beside this file.
#include "shapes.hpp"
#include "signals.hpp"

namespace {

/// Reads just what zant_add_model writes.
void compile(const std::vector<std::string>& words) {
    const char* const usage =
        "usage: compile MODEL -o DIR --name NAME [--shape=NAME=SIZES]... [--max=SIZE=N]... [--small] [--integer-io] "
        "[--precision=bf16] [--target=CORE] [--ram=BYTES] [--stream [--time=SIZE] [--latency]]";
    if (words.size() < 6) cli::fail(usage);
    zant::LoadOptions options;
    zant::CompileOptions code{words[5]};
    std::vector<std::string> shapes;
    std::vector<std::string> bounds;
    for (auto word = words.begin() + 6; word != words.end(); ++word) {
        if (*word == "--small") {
            options.winograd = false;
        } else if (*word == "--integer-io") {
            options.integer_io = true;
        } else if (*word == "--precision=bf16") {
            options.precision = zant::LoadOptions::Precision::bf16;
        } else if (word->starts_with("--target=")) {
            code.target = zant::detail::core_named(word->substr(word->find('=') + 1));
        } else if (word->starts_with("--ram=")) {
            code.ram_bytes = std::stol(word->substr(word->find('=') + 1));
        } else if (*word == "--stream") {
            code.stream.emplace();
        } else if (code.stream && word->starts_with("--time=")) {
            code.stream->time = word->substr(word->find('=') + 1);
        } else if (code.stream && *word == "--latency") {
            code.stream->latency = true;
        } else if (word->starts_with("--shape=")) {
            shapes.push_back(word->substr(word->find('=') + 1));
        } else if (word->starts_with("--max=")) {
            bounds.push_back(word->substr(word->find('=') + 1));
        } else {
            cli::fail(usage);
        }
    }
    const zant::OnnxModel model = zant::load_onnx(words[1], options);
    std::string notes;
    code.maxima = cli::parse_maxima(bounds);
    const cli::ShapeOptions given{model.inputs(), shapes};
    code.shapes = code.stream ? given.partly_open() : given.resolve(notes, code.maxima);
    const zant::detail::GeneratedCode generated = zant::detail::generate_cpp(model, code);
    zant::detail::write_generated(generated, words[3]);
    std::fputs(generated.report().c_str(), stdout);
    std::fputs(notes.c_str(), stderr);
}

}  // namespace

int main(int argc, char** argv) try {
    cli::handle_signals();
    compile({argv + 1, argv + argc});
    cli::end_if_signalled();
    return 0;
} catch (const std::exception& error) {
    cli::end_if_signalled();
    std::fprintf(stderr, "zant: %s\n", error.what());
    return 2;
}
