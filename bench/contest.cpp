// Runs the contests and prints the table of ratios.
#include "contest.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <new>
#include <random>
#include <vector>

#include "../examples/cli/machine.hpp"

namespace bench {
namespace {

struct Entry {
    Contest contest;
    std::string contender;
    /// The best repetition; 0 if a filter left it out.
    double seconds = 0;
};

class Table : public benchmark::BenchmarkReporter {
public:
    static Table& instance() {
        static Table table;
        return table;
    }

    std::string add(const Contest& contest, const std::string& contender) {
        std::string name = contest.name + "/" + contender;
        positions_[name] = entries_.size();
        entries_.push_back({contest, contender});
        if (std::find(contenders_.begin(), contenders_.end(), contender) == contenders_.end())
            contenders_.push_back(contender);
        return name;
    }

    bool ReportContext(const Context& /*context*/) override { return true; }

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs) {
            if (run.run_type != Run::RT_Iteration || run.iterations == 0) continue;
            double& best = entries_[positions_[run.run_name.function_name]].seconds;
            const double seconds = run.real_accumulated_time / static_cast<double>(run.iterations);
            best = best == 0 ? seconds : std::min(best, seconds);
        }
        // The clock's speed changes, so the limits are measured all along.
        peak_flops_ = std::max(peak_flops_, cli::peak_flops());
        peak_bytes_ = std::max(peak_bytes_, cli::peak_bytes());
    }

    void Finalize() override {
        if (entries_.empty()) return;
        std::printf("%-52s %10s %16s %8s", "", (contenders_[0] + " us").c_str(), "rate", "of peak");
        for (std::size_t i = 1; i < contenders_.size(); ++i) std::printf(" %13s", contenders_[i].c_str());
        for (const Entry& entry : entries_) {
            if (entry.contender == contenders_[0] && entry.seconds > 0) print_row(entry);
        }
        std::printf(
            "\n\nRatios are a contender's time over the first's. Peak on %s: %.1f GFLOP/s; a copy of 4 MiB: %.1f "
            "GB/s.\n",
            ZANT_TARGET_NAME, peak_flops_ / 1e9, peak_bytes_ / 1e9);
    }

private:
    void print_row(const Entry& first) const {
        const Contest& contest = first.contest;
        const bool computes = contest.flops > 0;
        const double rate = (computes ? contest.flops : contest.bytes) / first.seconds;
        std::printf("\n%-52s %10.3f %8.1f %-7s %7.0f%%", contest.name.c_str(), first.seconds * 1e6, rate / 1e9,
                    computes ? "GFLOP/s" : "GB/s", 100 * rate / (computes ? peak_flops_ : peak_bytes_));
        for (std::size_t i = 1; i < contenders_.size(); ++i) {
            const auto found = positions_.find(contest.name + "/" + contenders_[i]);
            if (found == positions_.end() || entries_[found->second].seconds == 0) {
                std::printf(" %13s", "");
            } else {
                std::printf(" %12.2fx", entries_[found->second].seconds / first.seconds);
            }
        }
    }

    std::vector<Entry> entries_;
    std::vector<std::string> contenders_;
    std::map<std::string, std::size_t> positions_;
    double peak_flops_ = 0;
    double peak_bytes_ = 0;
};

}  // namespace

void enter(const Contest& contest, const std::string& contender, std::function<Call()> prepare) {
    const auto measure = [contest, prepare = std::move(prepare),
                          call = std::make_shared<Call>()](benchmark::State& state) {
        if (!*call) *call = prepare();
        (*call)();
        for ([[maybe_unused]] const auto iteration : state) (*call)();
        state.counters[contest.flops > 0 ? "FLOP/s" : "bytes/s"] = {contest.flops + contest.bytes,
                                                                    benchmark::Counter::kIsIterationInvariantRate};
    };
    benchmark::RegisterBenchmark(Table::instance().add(contest, contender).c_str(), measure)
        ->UseRealTime()
        ->MinTime(0.01);
}

std::shared_ptr<float> random_floats(std::ptrdiff_t count, float scale) {
    constexpr std::align_val_t line{64};
    std::shared_ptr<float> floats{static_cast<float*>(::operator new(count * sizeof(float), line)),
                                  [](float* data) { ::operator delete(data, line); }};
    std::minstd_rand engine;
    std::uniform_real_distribution<float> uniform{-0.5F * scale, 0.5F * scale};
    std::generate_n(floats.get(), count, [&] { return uniform(engine); });
    return floats;
}

}  // namespace bench

int main(int argc, char** argv) {
    // Defaults, which later flags override.
    std::string repetitions = "--benchmark_repetitions=25";
    std::string turns = "--benchmark_enable_random_interleaving=true";
    std::vector<char*> arguments{argv[0], repetitions.data(), turns.data()};
    arguments.insert(arguments.end(), argv + 1, argv + argc);
    int count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
    bench::enter_contests();
    benchmark::RunSpecifiedBenchmarks(&bench::Table::instance());
    benchmark::Shutdown();
}
