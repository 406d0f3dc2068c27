// zant run
#pragma once

#include "inputs.hpp"

namespace cli {

ZANT_COLD inline int run_command(const Request& request) {
    const zant::OnnxModel model = load(request.model, request);
    const std::vector<Tensor> inputs = read_inputs(model, request.inputs, request);
    const std::vector<InputFacts> shapes = given_shapes(model, request);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!shapes[i].is_given || !inputs[i] || shapes[i].shape == inputs[i].shape()) continue;
        fail("--shape gives ", shapes[i].shape, " for input ", in_quotes(model.inputs()[i].name), ", but its file is ",
             inputs[i].shape());
    }
    show_progress("Running " + std::filesystem::path{request.model}.filename().string());
    std::vector<std::vector<std::byte>> contents;
    for (const Tensor& output : zant::Session{model, executor_of(request)}.run(inputs))
        contents.push_back(zant::detail::npy_bytes(output));
    const std::filesystem::path folder = request.output;
    std::vector<zant::detail::FileToWrite> files;
    files.reserve(contents.size());
    for (const std::vector<std::byte>& bytes : contents)
        files.push_back({folder / text("output_", files.size(), ".npy"), bytes});
    std::filesystem::create_directories(folder);
    zant::detail::write_files(files);
    return 0;
}

}  // namespace cli
