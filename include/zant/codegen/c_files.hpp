// What NAME.h and NAME.cpp have around a model's functions.
#pragma once

#include <cctype>
#include <string>

#include "steps_header.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline std::string macro_prefix(std::string name) {
    for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    return name;
}

ZANT_COLD inline std::string c_header(const std::string& macro, const std::string& macros,
                                      const std::string& declarations) {
    return text("// Written by zant compile: the model's C interface.\n#ifndef ", macro, "_ZANT_H\n#define ", macro,
                "_ZANT_H\n\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n", macros,
                "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n", declarations,
                "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

/// The `definitions` may call `weights()`, and run the steps with the macro NAME_RUN.
ZANT_COLD inline std::string c_source(const std::string& name, const std::string& macro, const std::string& definitions,
                                      const WeightBlock& weights) {
    std::string result =
        text("// Written by zant compile: the model's C interface and its packed weights.\n#include \"", name,
             ".h\"\n\n#include \"", name,
             ".hpp\"\n\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\nstatic const void* weights();\n\n",
             "// zant_add_model(... DISPATCH) puts a choice between instruction sets here.\n#ifndef ", macro,
             "_RUN\n#define ", macro, "_RUN ", name, "_model::Network::run\n#endif\n\n", definitions,
             "alignas(64) static const char weight_bytes[] = \"\"");
    append_string_literal(result, weights.bytes);
    result += ";\n\nstatic const void* weights() { return weight_bytes; }\n";
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail
