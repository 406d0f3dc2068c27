// `zant compile` without the rest of the program, for zant_add_model where no zant is installed.
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "compile.hpp"

namespace {

/// Reads just what zant_add_model writes.
cli::Request parse(const std::vector<std::string_view>& words) {
    if (words.size() < 6) cli::fail("usage: compile MODEL -o DIR --name NAME [--shape=NAME=SHAPE]... [--small]");
    cli::Request request;
    request.model = words[1];
    request.output = words[3];
    request.name = words[5];
    constexpr std::string_view shape = "--shape=";
    for (std::size_t i = 6; i < words.size(); ++i) {
        if (words[i] == "--small") {
            request.no_winograd = true;
        } else if (words[i].starts_with(shape)) {
            request.shapes.emplace_back(words[i].substr(shape.size()));
        } else {
            cli::fail("unknown option ", words[i]);
        }
    }
    return request;
}

}  // namespace

int main(int argc, char** argv) try {
    return cli::compile_command(parse({argv + 1, argv + argc}));
} catch (const std::exception& error) {
    std::fprintf(stderr, "zant: %s\n", error.what());
    return 2;
}
