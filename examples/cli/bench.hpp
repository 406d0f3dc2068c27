// zant bench
#pragma once

#include <algorithm>
#include <charconv>
#include <random>

#include "machine.hpp"
#include "plan.hpp"

namespace cli {

inline double median(std::vector<double>& samples) {
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::nth_element(samples.begin(), middle, samples.end());
    return *middle;
}

/// `--shape length=5..128` with one size of that range in its place: the one at `fraction` of the way. Any other option
/// stays as it is.
ZANT_COLD inline std::string within_range(const std::string& option, double fraction) {
    const std::size_t sign = option.rfind('=');
    const std::size_t dots = option.find("..", sign);
    if (dots == std::string::npos) return option;
    const auto number = [&](std::size_t begin, std::size_t end) {
        Index value = -1;
        return std::from_chars(option.data() + begin, option.data() + end, value).ptr == option.data() + end ? value
                                                                                                             : -1;
    };
    const Index least = number(sign + 1, dots);
    const Index most = number(dots + 2, option.size());
    if (least < 0 || most < least) fail("--shape ", in_quotes(option), " is no range; write it as length=5..128");
    const double beyond_least = fraction * (static_cast<double>(most - least) + 1);
    return text(option.substr(0, sign + 1), fraction < 1 ? least + static_cast<Index>(beyond_least) : most);
}

class Bench {
public:
    ZANT_COLD explicit Bench(const Request& request)
        : request_{&request}, model_{load(request.model, request)}, session_{model_, executor_of(request)} {
        const std::vector<InputFacts> largest = input_shapes(model_, with_sizes([] { return 1.0; }));
        specialization_ = zant::detail::Introspection::specialize(model_, largest);
        inputs_ = random_inputs(model_, largest);
        session_.run(inputs_, outputs_);
        const auto is_range = [](const std::string& option) { return within_range(option, 1) != option; };
        if (std::ranges::any_of(request.shapes, is_range)) draw_sizes();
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
    /// The request with one size for each range.
    [[nodiscard]] ZANT_COLD Request with_sizes(const std::function<double()>& fraction) const {
        Request sized = *request_;
        for (std::string& option : sized.shapes) option = within_range(option, fraction());
        return sized;
    }

    /// The calls then take turns among many sizes, each of which is a first part of the largest inputs.
    ZANT_COLD void draw_sizes() {
        // Far more than the model keeps plans for, so that the times include planning, as a program's would.
        constexpr int count = 256;
        std::minstd_rand engine;  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run gets the same sizes.
        for (int turn = 0; turn < count; ++turn) {
            const Request sized = with_sizes([&] { return std::uniform_real_distribution<>{}(engine); });
            std::string repeated_notes;
            const auto shapes = ShapeOptions{model_.inputs(), sized.shapes}.resolve(repeated_notes);
            std::vector<Tensor>& inputs = turns_.emplace_back(inputs_);
            for (std::size_t i = 0; i < inputs.size(); ++i) {
                if (shapes[i]) zant::detail::TensorAccess::retype(inputs[i], inputs[i].type(), *shapes[i]);
            }
        }
    }

    [[nodiscard]] bool goes_on(const char* activity, std::size_t samples, Clock::time_point start) const {
        const double seconds = seconds_since(start);
        show_progress(activity, request_->seconds > 0 ? seconds / request_->seconds : 1);
        return samples < 5 || (samples < 10'000'000 && seconds < request_->seconds);
    }

    double time_group(Index calls) {
        const Clock::time_point start = Clock::now();
        for (Index i = 0; i < calls; ++i)
            session_.run(turns_.empty() ? inputs_ : turns_[calls_++ % turns_.size()], outputs_);
        return seconds_since(start);
    }

    const Request* request_;
    zant::OnnxModel model_;
    zant::Session session_;
    std::shared_ptr<const zant::detail::Specialization> specialization_;
    std::vector<Tensor> inputs_;
    std::vector<std::vector<Tensor>> turns_;
    std::size_t calls_ = 0;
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
