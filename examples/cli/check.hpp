// zant check
#pragma once

#include <algorithm>
#include <cmath>
#include <set>

#include "inputs.hpp"

namespace cli {

/// How `got` differs from `want`, or "". Integers must be equal.
ZANT_COLD inline std::string difference(const Tensor& got, const Tensor& want, const Request& request) {
    if (got.type() != want.type() || got.shape() != want.shape()) {
        return text("it is ", got.type(), " ", got.shape(), ", but should be ", want.type(), " ", want.shape());
    }
    return zant::detail::visit_type(want.type(), [&]<class T>(T /*zero*/) {
        const std::span<T> actual = got.values<T>();
        const std::span<T> expected = want.values<T>();
        double squares = 0;
        for (const T value : expected)
            squares += std::isfinite(static_cast<double>(value)) ? std::pow(static_cast<double>(value), 2) : 0;
        const double atol =
            request.atol >= 0
                ? request.atol
                : 1e-6 + request.rtol * std::sqrt(squares / std::max(1.0, static_cast<double>(want.size())));
        Index count = 0;
        Index first = 0;
        for (Index i = 0; i < want.size(); ++i) {
            const auto a = static_cast<double>(actual[i]);
            const auto b = static_cast<double>(expected[i]);
            const bool is_close = std::isfinite(b) && std::abs(a - b) <= atol + request.rtol * std::abs(b);
            const bool is_tolerated = std::is_same_v<T, float> || (request.atol >= 0);
            if (actual[i] == expected[i] || (is_tolerated && is_close) || (std::isnan(a) && std::isnan(b))) continue;
            if (count++ == 0) first = i;
        }
        if (count == 0) return std::string{};
        return text(count, " of ", want.size(), " differ; [", first, "] is ", actual[first], ", but should be ",
                    expected[first]);
    });
}

/// `prefix_0.pb`, `prefix_1.pb`, ... as far as they go.
ZANT_COLD inline std::vector<std::string> numbered_files(const std::filesystem::path& folder, const char* prefix) {
    std::vector<std::string> files;
    for (;;) {
        const std::filesystem::path file = folder / text(prefix, "_", files.size(), ".pb");
        if (!std::filesystem::exists(file)) return files;
        files.push_back(file.string());
    }
}

/// The first difference in a case's data sets, or "".
ZANT_COLD inline std::string check_case(const std::filesystem::path& folder, const Request& request) {
    const zant::OnnxModel model = load(folder / "model.onnx", request);
    zant::Session session{model, executor_of(request)};
    std::set<std::filesystem::path> data_sets;
    for (const auto& entry : std::filesystem::directory_iterator{folder}) {
        if (entry.path().filename().string().starts_with("test_data_set_")) data_sets.insert(entry.path());
    }
    if (data_sets.empty()) fail("it has no folder test_data_set_0");
    for (const std::filesystem::path& data : data_sets) {
        const std::vector<Tensor> outputs = session.run(read_inputs(model, numbered_files(data, "input"), request));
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

ZANT_COLD inline int check_command(const Request& request) {
    std::set<std::filesystem::path> cases;
    for (const std::string& root : request.cases) {
        if (!std::filesystem::is_directory(root)) fail(root, " is not a folder");
        bool found = false;
        for (const auto& entry : std::filesystem::recursive_directory_iterator{root}) {
            if (entry.path().filename() != "model.onnx") continue;
            cases.insert(entry.path().parent_path());
            found = true;
        }
        if (!found) fail("there is no model.onnx in or below ", root);
    }
    Index differing = 0;
    Index declined = 0;
    for (const std::filesystem::path& folder : cases) {
        try {
            const std::string found = check_case(folder, request);
            if (found.empty()) continue;
            std::printf("%s: %s\n", folder.string().c_str(), found.c_str());
            ++differing;
        } catch (const zant::Error& error) {
            const std::string cause = error.what();
            std::fprintf(stderr, "zant: %s%s\n",
                         cause.starts_with(folder.string()) ? "" : (folder.string() + ": ").c_str(), cause.c_str());
            ++declined;
        }
    }
    std::printf("%td of %zu cases hold, %td differ, %td were declined\n", std::ssize(cases) - differing - declined,
                cases.size(), differing, declined);
    if (differing > 0) return 1;
    return declined > 0 ? 2 : 0;
}

}  // namespace cli
