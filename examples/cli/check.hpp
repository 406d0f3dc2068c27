// zant check
#pragma once

#include <optional>
#include <set>

#include "steps.hpp"

namespace cli {

/// `prefix_0.pb`, `prefix_1.pb`, ... as far as they go.
ZANT_COLD inline std::vector<std::string> numbered_files(const std::filesystem::path& folder, const char* prefix) {
    std::vector<std::string> files;
    for (;;) {
        const std::filesystem::path file = folder / text(prefix, "_", files.size(), ".pb");
        if (!std::filesystem::exists(file)) return files;
        files.push_back(file.string());
    }
}

/// A case's model, or an empty path.
ZANT_COLD inline std::filesystem::path model_in(const std::filesystem::path& folder) {
    for (const char* name : {"model.onnx", "model.tflite"}) {
        if (std::filesystem::exists(std::filesystem::symlink_status(folder / name))) return folder / name;
    }
    return {};
}

/// The first difference in a case's data sets, or "".
ZANT_COLD inline std::string check_case(const std::filesystem::path& folder, const Request& request) {
    const zant::OnnxModel model = zant::detail::for_core(zant::load_onnx(model_in(folder), options_of(request)),
                                                         zant::detail::core_named(request.target));
    zant::Session session{model, executor_of(request)};
    std::optional<StepCheck> steps;
    if (request.steps) steps.emplace(model_in(folder), request);
    std::set<std::filesystem::path> data_sets;
    for (const auto& entry : std::filesystem::directory_iterator{folder}) {
        if (entry.path().filename().string().starts_with("test_data_set_")) data_sets.insert(entry.path());
    }
    if (data_sets.empty()) fail("it has no folder test_data_set_0");
    for (const std::filesystem::path& data : data_sets) {
        const std::vector<Tensor> inputs = read_inputs(model, numbered_files(data, "input"), request);
        if (const std::string found = steps ? steps->run(inputs) : ""; !found.empty())
            return text(data.filename().string(), ", ", found);
        const std::vector<Tensor> outputs = session.run(inputs);
        const std::vector<std::string> expected = numbered_files(data, "output");
        if (expected.size() != outputs.size())
            fail(data.string(), " has ", expected.size(), " outputs, but the model has ", outputs.size());
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const std::string found = difference(outputs[i], zant::read_tensor(expected[i]), request);
            if (!found.empty()) return text(data.filename().string(), ", output ", i, ": ", found);
        }
    }
    return {};
}

/// A file has no expected results, so only its steps can be checked.
ZANT_COLD inline int check_file(Request request) {
    request.model = request.cases[0];
    const zant::OnnxModel model = load(request.model, request);
    StepCheck steps{request.model, request};
    const std::string found = steps.run(request.inputs.empty() ? random_inputs(model, input_shapes(model, request))
                                                               : read_inputs(model, request.inputs, request));
    clear_progress();
    std::puts((found.empty() ? text(steps.compared_steps(), " steps agree with the unfused run") : found).c_str());
    return found.empty() ? 0 : 1;
}

ZANT_COLD inline int check_command(const Request& request) {
    if (request.steps && request.cases.size() == 1 && !std::filesystem::is_directory(request.cases[0]))
        return check_file(request);
    if (!request.inputs.empty() || !request.shapes.empty())
        fail("--input and --shape go with --steps on one model; a case has its own inputs");
    std::set<std::filesystem::path> cases;
    for (const std::string& root : request.cases) {
        if (!std::filesystem::is_directory(root))
            fail(root, " is not a folder; one model alone can be checked with --steps");
        bool found = false;
        for (const auto& entry : std::filesystem::recursive_directory_iterator{root}) {
            if (entry.path().stem() != "model" || entry.path() != model_in(entry.path().parent_path())) continue;
            cases.insert(entry.path().parent_path());
            found = true;
        }
        if (!found) fail("there is no model.onnx or model.tflite in or below ", root);
    }
    Index differing = 0;
    Index declined = 0;
    double done = 0;
    for (const std::filesystem::path& folder : cases) {
        show_progress("Checking " + folder.filename().string(), done++ / static_cast<double>(cases.size()));
        try {
            const std::string found = check_case(folder, request);
            if (found.empty()) continue;
            clear_progress();
            std::printf("%s: %s\n", folder.string().c_str(), found.c_str());
            ++differing;
        } catch (const zant::Error& error) {
            clear_progress();
            const std::string cause = error.what();
            std::fprintf(stderr, "zant: %s%s\n",
                         cause.starts_with(folder.string()) ? "" : (folder.string() + ": ").c_str(), cause.c_str());
            ++declined;
        }
    }
    clear_progress();
    std::printf("%td of %zu cases hold, %td differ, %td were declined\n", std::ssize(cases) - differing - declined,
                cases.size(), differing, declined);
    if (differing > 0) return 1;
    return declined > 0 ? 2 : 0;
}

}  // namespace cli
