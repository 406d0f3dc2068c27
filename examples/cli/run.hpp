// zant run
#pragma once

#include <charconv>
#include <set>

#include "inputs.hpp"

namespace cli {

inline std::string output_name(std::size_t position) { return text("output_", position, ".npy"); }

/// Names the files in `folder` that look like outputs but come after the model's `count`. They are the user's, so they
/// stay.
ZANT_COLD inline void warn_of_stale_outputs(const std::filesystem::path& folder, std::size_t count) {
    std::set<std::size_t> stale;
    // The outputs are written by now, so a folder that cannot be listed is no failure.
    std::error_code error;
    for (std::filesystem::directory_iterator entry{folder, error}; !error && entry != end(entry);
         entry.increment(error)) {
        const std::string name = entry->path().filename().string();
        std::size_t position = 0;
        std::from_chars(name.data() + (name.find('_') + 1), name.data() + name.size(), position);
        if (position >= count && name == output_name(position)) stale.insert(position);
    }
    if (stale.empty()) return;
    std::string files = (folder / output_name(*stale.begin())).string();
    if (stale.size() > 1) files = text(stale.size(), " files from ", files, " to ", output_name(*stale.rbegin()));
    clear_progress();
    std::fputs(text("zant: warning: ", files, stale.size() > 1 ? " are" : " is", " left from earlier; this model has ",
                    count, count == 1 ? " output\n" : " outputs\n")
                   .c_str(),
               stderr);
}

ZANT_COLD inline int run_command(const Request& request) {
    // A file says its own type, so it can have the one that ONNX gives the output.
    const zant::OnnxModel model = load(request.model, request, true);
    const std::vector<Tensor> inputs = read_inputs(model, request.inputs, request);
    show_progress("Running " + std::filesystem::path{request.model}.filename().string());
    std::vector<std::vector<std::byte>> contents;
    for (const Tensor& output : zant::Session{model, executor_of(request)}.run(inputs))
        contents.push_back(zant::detail::npy_bytes(output));
    const std::filesystem::path folder = request.output;
    std::vector<zant::detail::FileToWrite> files;
    files.reserve(contents.size());
    for (const std::vector<std::byte>& bytes : contents) files.push_back({folder / output_name(files.size()), bytes});
    std::filesystem::create_directories(folder);
    zant::detail::write_files(files);
    warn_of_stale_outputs(folder, files.size());
    return 0;
}

}  // namespace cli
