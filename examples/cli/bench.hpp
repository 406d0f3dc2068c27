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
        std::vector<InputFacts> facts = input_shapes(model_, request);
        // Planning first declines a shape that is too large before its memory is filled.
        specialization_ = zant::detail::Introspection::specialize(model_, facts);
        std::minstd_rand engine;  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run times the same data.
        for (std::size_t i = 0; i < facts.size(); ++i) {
            inputs_.push_back(facts[i].is_given ? random_tensor(model_.inputs()[i].type, facts[i].shape, engine)
                                                : Tensor{});
        }
        session_.run(inputs_, outputs_);
    }

    BenchReport time_calls() {
        // A short call is timed in groups, or the clock would be much of what is measured.
        constexpr double shortest_sample = 5e-6;
        Index group = 1;
        while (std::min(time_group(group), time_group(group)) < shortest_sample) group *= 2;
        std::vector<double> samples;
        for (const Clock::time_point start = Clock::now(); goes_on(samples.size(), start);) {
            samples.push_back(1e3 * time_group(group) / static_cast<double>(group));
        }
        return {median(samples), *std::min_element(samples.begin(), samples.end()), std::ssize(samples) * group, {}};
    }

    Profile time_steps() {
        const auto threads = static_cast<double>(request_->threads);
        Profile profile{describe(*specialization_, request_->threads), threads * peak_flops(), threads * peak_bytes()};
        std::vector<std::vector<double>> samples(profile.plan.steps.size());
        std::size_t runs = 0;
        for (const Clock::time_point start = Clock::now(); runs < 10'000 && goes_on(runs, start); ++runs) {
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
    [[nodiscard]] bool goes_on(std::size_t samples, Clock::time_point start) const {
        return samples < 5 || (samples < 10'000'000 && seconds_since(start) < request_->seconds);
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
    print(report, request.json);
    return 0;
}

}  // namespace cli
