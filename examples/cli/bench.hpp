// zant bench
#pragma once

#include <algorithm>

#include "machine.hpp"
#include "plan.hpp"

namespace cli {

inline double median(std::vector<double>& samples) {
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::nth_element(samples.begin(), middle, samples.end());
    return *middle;
}

class Bench {
public:
    ZANT_COLD explicit Bench(const Request& request)
        : request_{&request}, model_{load(request.model, request)}, session_{model_, executor_of(request)} {
        const std::vector<InputFacts> facts = input_shapes(model_, request);
        specialization_ = zant::detail::Introspection::specialize(model_, facts);
        inputs_ = random_inputs(model_, facts);
        session_.run(inputs_, outputs_);
    }

    BenchReport time_calls() {
        // A short call is timed in groups, or the clock would be much of what is measured.
        constexpr double shortest_sample = 5e-6;
        Index group = 1;
        while (std::min(time_group(group), time_group(group)) < shortest_sample) group *= 2;
        std::vector<double> samples;
        for (const Clock::time_point start = Clock::now(); goes_on("Timing calls", samples.size(), start);) {
            samples.push_back(1e3 * time_group(group) / static_cast<double>(group));
        }
        return {median(samples), *std::min_element(samples.begin(), samples.end()), std::ssize(samples) * group, {}};
    }

    Profile time_steps() {
        const auto threads = static_cast<double>(request_->threads);
        Profile profile{describe(*specialization_, request_->threads), threads * peak_flops(), threads * peak_bytes()};
        std::vector<std::vector<double>> samples(profile.plan.steps.size());
        std::size_t runs = 0;
        for (const Clock::time_point start = Clock::now(); runs < 10'000 && goes_on("Timing steps", runs, start);
             ++runs) {
            Clock::time_point before = Clock::now();
            zant::detail::Introspection::run(session_, inputs_, outputs_, [&](Index step) {
                samples[step].push_back(1e3 * seconds_since(before));
                before = Clock::now();
            });
        }
        for (std::size_t i = 0; i < samples.size(); ++i) {
            profile.plan.steps[i].median_ms = median(samples[i]);
            profile.plan.steps[i].min_ms = *std::min_element(samples[i].begin(), samples[i].end());
        }
        return profile;
    }

private:
    [[nodiscard]] bool goes_on(const char* activity, std::size_t samples, Clock::time_point start) const {
        const double seconds = seconds_since(start);
        show_progress(activity, request_->seconds > 0 ? seconds / request_->seconds : 1);
        return samples < 5 || (samples < 10'000'000 && seconds < request_->seconds);
    }

    double time_group(Index calls) {
        const Clock::time_point start = Clock::now();
        for (Index i = 0; i < calls; ++i) session_.run(inputs_, outputs_);
        return seconds_since(start);
    }

    const Request* request_;
    zant::OnnxModel model_;
    zant::Session session_;
    std::shared_ptr<const zant::detail::Specialization> specialization_;
    std::vector<Tensor> inputs_;
    std::vector<Tensor> outputs_;
};

inline int bench_command(const Request& request) {
    Bench bench{request};
    BenchReport report = bench.time_calls();
    if (request.profile) report.profile = bench.time_steps();
    clear_progress();
    print(report, request.json);
    return 0;
}

}  // namespace cli
